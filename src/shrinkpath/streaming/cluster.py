"""Blocks that Dask computes: on the current client's workers, or else on local threads."""

import functools
import operator
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any, TypeVar

import dask
import dask.array as da
import numpy as np

from shrinkpath.design.stream import NEEDS_ROWS
from shrinkpath.runtime.memory import TooLarge
from shrinkpath.runtime.progress import stage
from shrinkpath.runtime.threads import cores
from shrinkpath.streaming.base import CHANGED, Block, Blocks, Container, has_rows, unmatched
from shrinkpath.streaming.partitions import ADVICE, Parts, partition, shuffles_of

Result = TypeVar("Result")

# A task merges this many results, which it holds all at once.
_FAN_IN = 4


class Tasks(Blocks):
    """Blocks that exist only where their tasks run. Results merge there too, in a tree."""

    def __init__(self, blocks: Sequence[Any]) -> None:
        """Each item is a delayed `Block`."""
        self.blocks = blocks

    @classmethod
    def of(cls, loaders: Sequence[Callable[[], Block]]) -> "Tasks":
        return cls([dask.delayed(operator.call)(loader) for loader in loaders])

    def _results(self, function: Callable[[Block], Any]) -> list[Any]:
        # As one node of the graph, the function and its data are sent once.
        shared = dask.delayed([function], traverse=False)
        return [dask.delayed(_run)(shared, block) for block in self.blocks]

    def reduce(
        self, function: Callable[[Block], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        level = self._results(function)
        while len(level) > 1:
            level = [
                dask.delayed(_merge)(combine, *level[start : start + _FAN_IN])
                for start in range(0, len(level), _FAN_IN)
            ]
        with stage("Summarising partitions", None):
            return level[0].compute()


class Partitioned(Tasks, Container):
    """A Dask array or frame."""

    def __init__(self, whole: Block) -> None:
        X = _collection(whole.X)
        if X.ndim == 1 and not isinstance(X, da.Array):
            X = X.to_frame()
        if X.ndim != 2:
            raise ValueError(f"X must have rows and columns, but it has {X.ndim} dimension(s).")
        others = {name: getattr(whole, name) for name in Block._fields[2:]}
        lazy = {name: _collection(v) for name, v in others.items() if dask.is_dask_collection(v)}
        held = {name: v for name, v in others.items() if name not in lazy and has_rows(v)}
        parts = partition({"X": X} | lazy, held)
        self.keeps_order = not parts["X"].shuffles
        lengths = parts["X"].lengths
        Container.__init__(self, whole._replace(X=X), sum(lengths), X.shape[1])

        spans = list(pairwise(accumulate(lengths, initial=0)))
        shares = {name: [value] * len(spans) for name, value in others.items()}
        for name, value in held.items():
            self._require_rows(len(value), name)
            shares[name] = [dask.delayed(_slice(value, *span), traverse=False) for span in spans]
        for name in lazy:
            self._require_rows(sum(parts[name].lengths), name)
            shares[name] = _recut(parts[name], lengths)
        self.lazy = ["X", *lazy]
        self.lengths = [length for length in lengths if length]
        self.blocks = [
            dask.delayed(_block)(*span, *arguments)
            for span, *arguments in zip(spans, parts["X"].delayed, *shares.values(), strict=True)
            if span[1] > span[0]
        ]

    def require_order(self, name: str, other: str) -> None:
        if not self.keeps_order:
            raise unmatched(name, other, ADVICE)

    def collect(self) -> Block:
        if not self.is_small:
            raise TooLarge(NEEDS_ROWS)
        if not self.blocks:
            return Block(*dask.compute(*self.whole))
        blocks = dask.compute(*self.blocks)
        joined = {name: _join([getattr(block, name) for block in blocks]) for name in self.lazy}
        return self.whole._replace(**joined)

    def map(self, function: Callable[[Any], Any], shape: tuple[int, ...]) -> Any:
        """A Dask array, so that the results too stay with the workers."""
        X = self.whole.X
        # Wrong columns are refused now, not when the result is computed.
        function(np.empty((0, self.n_columns)) if isinstance(X, da.Array) else X._meta)
        parts = zip(self._results(lambda block: function(block.X)), self.lengths, strict=True)
        arrays = [da.from_delayed(part, (length, *shape), np.float64) for part, length in parts]
        return da.concatenate(arrays or [da.empty((0, *shape))])


def computed_apart(value: Any, name: str) -> Any:
    """An argument whose rows have to match those of an X that Dask does not compute."""
    if shuffles_of(value):
        raise unmatched(name, "those of X", ADVICE)
    return value.compute()


def _collection(value: Any) -> Any:
    """The Dask array in an xarray object, or else the value itself."""
    return value if hasattr(value, "to_delayed") else da.asarray(value)


def _recut(parts: Parts, lengths: list[int]) -> list[Any]:
    if parts.lengths == lengths:
        return parts.delayed
    own = list(pairwise(accumulate(parts.lengths, initial=0)))
    return [
        dask.delayed(_join)(
            [
                dask.delayed(_slice)(part, max(start - first, 0), stop - first)
                for part, (first, end) in zip(parts.delayed, own, strict=True)
                if max(start, first) < min(stop, end)
            ]
        )
        for start, stop in pairwise(accumulate(lengths, initial=0))
    ]


def _slice(part: Any, start: int, stop: int) -> Any:
    return getattr(part, "iloc", part)[start:stop]


def _join(parts: list[Any]) -> Any:
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    from dask.dataframe.dispatch import concat  # pandas' would make differing categories text

    return concat(parts)


def _block(start: int, stop: int, X: Any, *others: Any) -> Block:
    if X.shape[0] != stop - start:
        raise ValueError(CHANGED)
    return Block(start, X, *others)


def _run(shared: list[Callable[[Block], Result]], block: Block) -> Result:
    with cores(1):
        return block.apply(shared[0])


def _merge(combine: Callable[[Result, Result], Result], *results: Result) -> Result:
    with cores(1):
        return functools.reduce(combine, results)
