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
from shrinkpath.streaming.blocks import CHANGED, Block, Blocks, Container, has_rows, in_memory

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
        X = whole.X
        if X.ndim != 2:
            raise ValueError(f"X must have rows and columns, but it has {X.ndim} dimension(s).")
        parts, lengths = _partitions(X)
        Container.__init__(self, whole, sum(lengths), X.shape[1])
        others = [self._cut(name, lengths) for name in Block._fields[2:]]
        spans = pairwise(accumulate(lengths, initial=0))
        self.lengths = [length for length in lengths if length]
        self.blocks = [
            dask.delayed(_block)(start, stop, *arguments)
            for (start, stop), *arguments in zip(spans, parts, *others, strict=True)
            if stop > start
        ]

    def _cut(self, argument: str, lengths: list[int]) -> list[Any]:
        """The argument's share for each partition of X."""
        given = getattr(self.whole, argument)
        if dask.is_dask_collection(given):
            parts, own = _partitions(given)
        elif has_rows(given := in_memory(given)):
            self._require_rows(len(given), argument)
            rows, spans = getattr(given, "iloc", given), pairwise(accumulate(lengths, initial=0))
            return [dask.delayed(rows[start:stop], traverse=False) for start, stop in spans]
        else:
            return [given] * len(lengths)
        self._require_rows(sum(own), argument)
        if own == lengths:
            return parts
        starts = list(accumulate(own, initial=0))
        return [
            dask.delayed(_join)(
                [
                    dask.delayed(_slice)(part, max(start - first, 0), stop - first)
                    for part, (first, end) in zip(parts, pairwise(starts), strict=True)
                    if max(start, first) < min(stop, end)
                ]
            )
            for start, stop in pairwise(accumulate(lengths, initial=0))
        ]

    def collect(self) -> Block:
        if not self.is_small:
            raise TooLarge(NEEDS_ROWS)
        return Block(0, *map(in_memory, self.whole[1:]))

    def map(self, function: Callable[[Any], Any], shape: tuple[int, ...]) -> Any:
        """A Dask array, so that the results too stay with the workers."""
        X = self.whole.X
        # Wrong columns are refused now, not when the result is computed.
        function(np.empty((0, self.n_columns)) if isinstance(X, da.Array) else X._meta)
        parts = zip(self._results(lambda block: function(block.X)), self.lengths, strict=True)
        arrays = [da.from_delayed(part, (length, *shape), np.float64) for part, length in parts]
        return da.concatenate(arrays or [da.empty((0, *shape))])


def _partitions(collection: Any) -> tuple[list[Any], list[int]]:
    """Its delayed blocks of whole rows, and their lengths. A frame has to be counted."""
    if not isinstance(collection, da.Array):
        return collection.to_delayed(), collection.map_partitions(len).compute().tolist()
    if np.isnan(collection.shape).any():
        collection = collection.copy().compute_chunk_sizes()
    whole_rows = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
    return whole_rows.to_delayed().ravel().tolist(), list(whole_rows.chunks[0])


def _slice(part: Any, start: int, stop: int) -> Any:
    return getattr(part, "iloc", part)[start:stop]


def _join(parts: list[Any]) -> Any:
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    import pandas as pd

    return pd.concat(parts)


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
