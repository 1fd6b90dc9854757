"""Forward stagewise regression by steps of finite size (ESL 3.3.3 and 3.8.1)."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.linalg.simd.lanes import LANES, largest, load, padded, spread, store, where_greater
from shrinkpath.methods.path import DesignPath, Method
from shrinkpath.runtime.kernel import kernel
from shrinkpath.runtime.threads import checkpoint

# A path records each early step, and then steps that lie this factor apart.
_EVERY_STEP_UNTIL = 400
_SPACING = 1.02
# Unless told how many steps to take, a run ends after this many updates of a gradient.
_DEFAULT_WORK = 5e7
_FEWEST_DEFAULT_STEPS = 2000
_WORK_PER_CALL = 1e8
# A full step that moves the fit by less than this share of the response is the end.
_CONVERGED = 1e-11
# On very wide data each step reads all of X, and by this point only noise is left to fit.
_CONVERGED_WHEN_WIDE = 1e-4
_TIE = 1e-12
_CACHED_ENTRIES = 2**21
_FETCHED_TOGETHER = 8
# The steps to come are foreseen on one in this many columns, for at most so many steps.
_COLUMNS_PER_CANDIDATE = 50
_STEPS_FORESEEN = 12
_STEPS, _USED, _RECORDED = range(3)
_PAUSED, _ENDED, _DONE, _NEEDS_PRODUCTS = range(4)


def recorded_steps(last: int) -> Indices:
    """The steps up to `last` that a path keeps: a number that grows with its logarithm."""
    n_spaced = math.ceil(math.log(max(last / _EVERY_STEP_UNTIL, 1), _SPACING))
    spaced = (_EVERY_STEP_UNTIL * _SPACING ** np.arange(n_spaced)).astype(np.int64)
    steps = np.append(np.arange(_EVERY_STEP_UNTIL), spaced)
    return np.append(steps[steps < last], last)


def _default_steps(design: Design) -> int:
    return max(_FEWEST_DEFAULT_STEPS, int(_DEFAULT_WORK / (design.p + 32)))


@dataclass(frozen=True)
class Stagewise(Method):
    """Move the coefficient of the column most correlated with the residual, and no other."""

    step: float | None = None
    """How far. None is all the way to the column's own least-squares fit of the residual."""

    def first_values(self, design: Design, count: int) -> Vector:
        return recorded_steps(_default_steps(design))[:count].astype(float)

    def path(self, design: Design, values: Vector | None = None) -> DesignPath:
        p = design.p
        marks = (
            recorded_steps(_default_steps(design)) if values is None else values.astype(np.int64)
        )
        products = _Products(design)
        # The next step goes to the column whose gradient, times its weight, is largest.
        gradient, weight, current = np.zeros((3, products.rows.shape[1]))
        gradient[:p] = design.correlation[0]
        weight[:p] = 1 / design.standardizer.norms if self.step is None else 1.0
        used = np.empty(min(p, marks[-1]), dtype=np.int64)
        records = np.zeros((len(marks), len(used)))
        state, is_used = np.zeros(3, dtype=np.int64), np.zeros(p, dtype=np.int64)
        costly = values is None and self.step is None and len(products.rows) < p
        negligible = (_CONVERGED_WHEN_WIDE if costly else _CONVERGED) * math.sqrt(
            design.variance[0]
        )

        status = _PAUSED
        while status not in (_ENDED, _DONE):
            checkpoint()
            status = _advance(
                gradient, weight, current, products.rows, products.row_of, self.step or 0.0,
                negligible, marks, records, used, is_used, state,
            )  # fmt: skip
            if status == _NEEDS_PRODUCTS:
                products.fetch(gradient[:p], weight[:p])

        steps, n_used, count = state
        if status == _ENDED and (count == 0 or marks[count - 1] < steps):
            records[count, :n_used] = current[used[:n_used]]
            marks, count = np.append(marks[:count], steps), count + 1
        columns, coef = used[:n_used], records[:count, :n_used]
        residuals = design.Y[0] - coef @ design.take(columns).T
        error = np.einsum("ij,ij->i", residuals, residuals)
        df = np.minimum(np.count_nonzero(coef, axis=1), design.rank_bound).astype(float)
        cut_short = values is None and status == _DONE
        path = DesignPath(
            marks[:count].astype(float), columns, coef[:, None], error, df, {}, {}, cut_short
        )
        return path.at_counts(values)


class _Products:
    """Rows of the Gram matrix: all of them, or for wide data those most likely to be needed."""

    def __init__(self, design: Design) -> None:
        self.design = design
        self._correlate: Callable[[Matrix], Matrix] = design.correlate
        p = design.p
        capacity = min(p, max(design.Y.shape[1], _CACHED_ENTRIES // max(p, 1), 2))
        self.rows = np.zeros((capacity, padded(p)))
        self.row_of, self.column_of = np.full(p, -1), np.full(capacity, -1)
        if capacity == p:
            self.rows[:, :p], self.row_of = design.gram, np.arange(p)
        elif design.copyable:
            # A run fetches dozens of times, and standardising X anew would cost most of each.
            self._correlate = design.take(np.arange(p)).__rmatmul__

    def fetch(self, gradient: Vector, weight: Vector) -> None:
        """Let the absent columns that are due soonest replace the present ones of lowest score."""
        score = np.abs(gradient) * weight
        count = min(_FETCHED_TOGETHER, len(self.rows) // 2, len(score) - len(self.rows))
        absent = np.flatnonzero(self.row_of < 0)
        # Among ties, the earliest is the one that the search is waiting for.
        awaited = absent[(score[absent] >= score.max() * (1 - _TIE)).argmax()]
        # Looking ahead saves fetches, which repays it once they read a large table.
        if self.design.copyable and len(score) * self.design.Y.shape[1] > _CACHED_ENTRIES:
            foreseen = self._foresee(gradient, weight, score)[::-1]
            score[foreseen] = score.max() * (2 + np.arange(len(foreseen)))
        score[awaited] = math.inf
        wanted = absent[np.argpartition(-score[absent], count - 1)[:count]]
        rows = np.where(self.column_of < 0, -1.0, score[self.column_of]).argsort()[:count]
        self.row_of[self.column_of[rows][self.column_of[rows] >= 0]] = -1
        self.row_of[wanted], self.column_of[rows] = rows, wanted
        self.rows[rows, : len(score)] = self._correlate(self.design.take(wanted).T)

    def _foresee(self, gradient: Vector, weight: Vector, score: Vector) -> list[int]:
        """The columns that full steps would move next, if only those of high score could move."""
        count = len(score) // _COLUMNS_PER_CANDIDATE
        near = np.argpartition(-score, count)[: count + 1]
        block, gradient, weight = self.design.take(near), gradient[near], weight[near]
        moved = []
        for _ in range(_STEPS_FORESEEN):
            best = (np.abs(gradient) * weight).argmax()
            products = block[:, best] @ block
            gradient -= gradient[best] / products[best] * products
            moved.append(int(near[best]))
        return moved


@kernel
def _advance(
    gradient: Vector,
    weight: Vector,
    coef: Vector,
    products: Matrix,
    row_of: Indices,
    step: float,
    negligible: float,
    marks: Indices,
    records: Matrix,
    used: Indices,
    is_used: Indices,
    state: Indices,
) -> int:
    """Take steps (full ones if `step` is 0), record the `marks`, and say why it stopped."""
    width, zero = len(gradient), spread(0.0)
    row, change = 0, 0.0
    for _ in range(2 + int(_WORK_PER_CALL / (width + 32))):
        highest = zero
        for j in range(0, width, LANES):
            updated = load(gradient, j) - spread(change) * load(products, row * width + j)
            store(gradient, j, updated)
            size = where_greater(updated, zero, updated, zero - updated) * load(weight, j)
            highest = where_greater(size, highest, size, highest)
        change = 0.0

        if state[_STEPS] == marks[state[_RECORDED]]:
            for i in range(state[_USED]):
                records[state[_RECORDED], i] = coef[used[i]]
            state[_RECORDED] += 1
            if state[_RECORDED] == len(marks):
                return _DONE
        enough, column = largest(highest) * (1 - _TIE), 0
        if not enough > 0:
            return _ENDED
        while abs(gradient[column]) * weight[column] < enough:
            column += 1
        row = row_of[column]
        if row < 0:
            return _NEEDS_PRODUCTS

        square, slope = products[row, column], gradient[column]
        # A fixed step lowers the error only while the full step is over half as long.
        if abs(slope) <= max(0.5 * step * square * (1 + 1e-9), negligible * math.sqrt(square)):
            return _ENDED
        change = math.copysign(step, slope) if step > 0 else slope / square
        coef[column] += change
        state[_STEPS] += 1
        if not is_used[column]:
            is_used[column], used[state[_USED]] = 1, column
            state[_USED] += 1
    for j in range(width):
        gradient[j] -= change * products[row, j]
    return _PAUSED
