"""The loss of rows that are not held. Each pass over them serves many fits, of many folds."""

import contextvars
import queue
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from shrinkpath.design.sample import Sample, dense
from shrinkpath.design.standardizer import Models
from shrinkpath.design.stream import StreamedSample
from shrinkpath.design.sufficient_stats import merge
from shrinkpath.families.base import Family
from shrinkpath.linalg.arrays import Indices, Matrix, Stack, Vector
from shrinkpath.runtime.memory import require_memory
from shrinkpath.solvers.loss import Loss

Result = TypeVar("Result")

_HESSIAN_CELLS_PER_PASS = 2**22
_channel: contextvars.ContextVar["queue.SimpleQueue[Any] | None"] = contextvars.ContextVar(
    "channel", default=None
)


class Question(NamedTuple):
    """About the rows of some folds, in the columns that all folds share: ones, and centred X."""

    family: Family
    folds: tuple[int, ...]
    coef: Matrix
    """(fits, columns * responses)"""
    wants_hessians: bool = False


def centres(sample: StreamedSample) -> Vector:
    return merge(sample.folds).mean[: sample.X.shape[1]]


def in_shared_columns(models: Models, centre: Vector) -> Matrix:
    """As `Question.coef`."""
    coef = np.zeros((len(models.coef), 1 + len(centre), models.coef.shape[1]))
    coef[:, 0] = models.intercept + models.coef @ centre[models.columns]
    coef[:, 1 + models.columns] = models.coef.swapaxes(1, 2)
    return coef.reshape(len(coef), coef.shape[1] * coef.shape[2])


def ask(sample: StreamedSample, question: Question) -> Any:
    """For each fit, weighted sums: its Hessian, or its gradient and then half its deviance."""
    if (channel := _channel.get()) is None:
        return _answer(sample, [question])[0]
    reply: Future[Any] = Future()
    channel.put((question, reply))
    return reply.result()


def in_lockstep(sample: StreamedSample, tasks: Sequence[Callable[[], Result]]) -> list[Result]:
    """Run the tasks side by side. Once all are waiting in `ask`, one pass answers them."""
    channel: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def run(task: Callable[[], Result]) -> Result:
        _channel.set(channel)
        try:
            return task()
        finally:
            channel.put(None)

    with ThreadPoolExecutor(len(tasks), "lockstep") as pool:
        futures = [pool.submit(contextvars.copy_context().run, run, task) for task in tasks]
        running, waiting = len(tasks), list[tuple[Question, Future[Any]]]()
        try:
            while running:
                if (message := channel.get()) is None:
                    running -= 1
                else:
                    waiting.append(message)
                if waiting and len(waiting) == running:
                    answers = _answer(sample, [question for question, _ in waiting])
                    for answer in answers[::-1]:
                        waiting.pop()[1].set_result(answer)
        finally:  # after a failed pass or Ctrl-C, no task may be left waiting
            for _, reply in waiting:
                reply.cancel()
            while running:
                if (message := channel.get()) is None:
                    running -= 1
                else:
                    message[1].cancel()
    return [future.result() for future in futures]


def _answer(sample: StreamedSample, questions: list[Question]) -> list[Any]:
    cells = sum(len(q.coef) * q.coef.shape[1] ** (1 + q.wants_hessians) for q in questions)
    require_memory(8 * cells, "The Hessians of the folds", "Use fewer columns or folds.")
    return sample.reduce_folds(partial(_of_block, centres(sample), questions), _add)


def _add(first: list[Any], second: list[Any]) -> list[Any]:
    return [a + b for a, b in zip(first, second, strict=True)]


def _of_block(centre: Vector, questions: list[Question], block: Sample, folds: Any) -> list[Any]:
    """`folds` has the fold of each row that counts."""
    rows = block.rows
    matrix, Y = np.ones((len(rows), 1 + len(centre))), np.ascontiguousarray(block.Y[rows].T)
    np.subtract(dense(block.block(rows)), centre, out=matrix[:, 1:])
    offset, answers = None if block.offset is None else block.offset[rows], []
    for family, own, coef, wants_hessians in questions:
        weights = block.weights_of(rows) * np.isin(folds, own)
        loss = Loss(family, matrix, Y, weights, offset, np.arange(coef.shape[1]))
        if not len(rows):
            size = coef.shape[1]
            answers.append(np.zeros((len(coef), *((size, size) if wants_hessians else [1 + size]))))
        elif wants_hessians:
            answers.append(np.array(list(loss.hessians(coef))))
        else:
            answers.append(loss.evaluate(coef))
    return answers


@dataclass(frozen=True)
class StreamedLoss(Loss):
    """The rows that it holds are a few of the stream's. They serve only to start from."""

    holds_rows = False
    sample: StreamedSample
    folds: tuple[int, ...]
    shared: Matrix
    """A row for each entry: the model with that coefficient at 1, as in `Question.coef`."""

    def on(self, positions: Indices) -> Loss:
        return replace(super().on(positions), shared=self.shared[positions])  # type: ignore[call-arg]

    def evaluate(self, coef: Matrix) -> Matrix:
        sums = self._ask(coef, False)
        return np.column_stack((sums[:, :-1] @ self.shared.T, sums[:, -1]))

    def gradients(self, part: Loss, positions: Indices, coef: Matrix) -> Matrix:
        whole = np.zeros((len(coef), len(self.entries)))
        whole[:, positions] = coef
        return self.evaluate(whole)[:, :-1]

    def hessian(self, coef: Vector) -> Matrix:
        return next(self.hessians(coef[None]))

    def hessians(self, coef: Matrix) -> Iterator[Matrix]:
        count = max(_HESSIAN_CELLS_PER_PASS // self.shared.shape[1] ** 2, 1)
        for first in range(0, len(coef), count):
            yield from self.shared @ self._ask(coef[first : first + count], True) @ self.shared.T

    def _ask(self, coef: Matrix, wants_hessians: bool) -> Stack:
        question = Question(self.family, self.folds, coef @ self.shared, wants_hessians)
        weight = sum(self.sample.folds[fold].weight for fold in self.folds)
        return ask(self.sample, question) / weight
