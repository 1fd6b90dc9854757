"""Sources of rows that are read a block at a time."""

import functools
import sys
from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from shrinkpath.design.stream import NEEDS_ROWS
from shrinkpath.encoding.surprises import reported_once
from shrinkpath.runtime.memory import require_memory
from shrinkpath.runtime.progress import stage
from shrinkpath.streaming.base import CHANGED, Block, Blocks, Container, has_few_rows, has_rows

__all__ = ["Block", "Blocks", "as_container", "block_height", "collected", "is_small", "map_rows"]

Result = TypeVar("Result")

BLOCK_CELLS = 2**21
MOST_COLLECTED_CELLS = 2**24
"""A local source up to this size is simply read whole, so that nothing is refused."""
ROWS_PER_COLUMN = 8
"""In a shorter block, merging its summaries would cost more than making them."""
COPIES_IN_MEMORY = 3
"""A table that is read whole exists as a frame, as numbers and encoded."""


def block_height(n_columns: int) -> int:
    return max(BLOCK_CELLS // max(n_columns, 1), ROWS_PER_COLUMN * n_columns)


def is_small(n_rows: int, n_columns: int) -> bool:
    return has_few_rows(n_rows, n_columns) or n_rows * n_columns <= MOST_COLLECTED_CELLS


class _Local(Container):
    """Read in order by this process."""

    @abstractmethod
    def _pieces(self, height: int) -> Iterator[dict[str, Any]]:
        """X, and the arguments that are computed with it, in pieces of about this many rows."""

    @property
    def is_small(self) -> bool:
        return is_small(self.n_rows, self.n_columns)

    def _results(self, function: Callable[[Block], Result]) -> Iterator[Result]:
        others = {name: getattr(self.whole, name) for name in Block._fields[2:]}
        sliced = [name for name, value in others.items() if has_rows(value)]
        for name in sliced:
            self._require_rows(len(others[name]), name)
        start = 0
        with stage("Reading", self.n_rows) as advance:
            for piece in self._pieces(block_height(self.n_columns)):
                X = piece["X"]
                at = slice(start, start + len(X))
                cut = {name: getattr(others[name], "iloc", others[name])[at] for name in sliced}
                if len(X):
                    yield Block(start, **others | cut | piece).apply(function)
                start = at.stop
                advance(len(X))
        if start != self.n_rows:
            raise ValueError(CHANGED)

    def reduce(
        self, function: Callable[[Block], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        return functools.reduce(combine, self._results(function))

    def map(self, function: Callable[[Any], Any], shape: tuple[int, ...]) -> Any:
        values = np.empty((self.n_rows, *shape))
        for start, some in self._results(lambda block: (block.start, function(block.X))):
            values[start : start + len(some)] = some
        return values


class _Mapped(_Local):
    """A memory-mapped array, read front to back instead of once for each fold."""

    def _pieces(self, height: int) -> Iterator[dict[str, Any]]:
        X = np.asarray(self.whole.X)
        return ({"X": X[start : start + height]} for start in range(0, self.n_rows, height))

    def collect(self) -> Block:
        return self.whole


class _Lazy(_Local):
    """A polars query, and those of the other arguments."""

    def __init__(self, whole: Block) -> None:
        from shrinkpath.streaming.queries import Queries

        arguments = {name: getattr(whole, name) for name in Block._fields[1:]}
        queries = {name: value for name, value in arguments.items() if _is_query(value)}
        self.queries = Queries(queries)
        self.keeps_order = self.queries.keeps_order
        others = {
            name: held(value, name) for name, value in arguments.items() if name not in queries
        }
        lengths = self.queries.lengths()
        super().__init__(Block(0, whole.X, **others), lengths["X"], len(whole.X.collect_schema()))
        for name, length in lengths.items():
            self._require_rows(length, name)
        self.queries.require_paired()
        if separate := [name for name, value in others.items() if has_rows(value)]:
            self.require_order("X", f"those of {separate[0]}")

    def require_order(self, name: str, other: str) -> None:
        self.queries.require_order(name, other)

    def _pieces(self, height: int) -> Iterator[dict[str, Any]]:
        return self.queries.batches(height)

    def collect(self) -> Block:
        if not self.is_small:
            what = f"Holding all {self.n_rows:,} rows"
            require_memory(COPIES_IN_MEMORY * self.n_rows * self.n_columns, what, NEEDS_ROWS)
        return self.whole._replace(**self.queries.collect())


def as_container(whole: Block) -> Container | Block:
    """For an X that is in memory, the block with the other arguments in memory too."""
    X = whole.X
    if type(X) is not np.ndarray:
        if _is_query(X):
            return _Lazy(whole)
        if _is_dask(X):
            from shrinkpath.streaming.cluster import Partitioned

            arguments = zip(whole[2:], Block._fields[2:], strict=True)
            others = [value if _is_dask(value) else held(value, name) for value, name in arguments]
            return Partitioned(Block(0, X, *others))
    whole = Block(0, X, *map(held, whole[2:], Block._fields[2:]))
    return _Mapped(whole, *X.shape) if isinstance(X, np.memmap) and X.ndim == 2 else whole


def map_rows(function: Callable[[Any], Any], X: Any, shape: tuple[int, ...]) -> Any:
    """`function(X)`, block by block if X is not in memory. Each row gives this shape."""
    if type(X) is np.ndarray or isinstance(container := as_container(Block(0, X)), Block):
        return function(X)
    container.require_order("X", "their results")
    with reported_once():
        return container.map(function, shape)


def collected(X: Any, *others: Any, in_order: bool = False) -> tuple[Any, ...]:
    """X and then y, the weights and the groups in memory, with their rows paired.

    Too many rows are refused. So are rows of no fixed order, if the caller returns a result for
    each: it says so with `in_order`, or by passing X alone.
    """
    whole = as_container(Block(0, X, *others))
    if isinstance(whole, Container):
        if in_order or not others:
            whole.require_order("X", "their results")
        whole = whole.collect()
    return whole[1 : 2 + len(others)]


def held(value: Any, name: str) -> Any:
    """In memory, if it is computed apart from X."""
    if value is None or type(value) is np.ndarray:
        return value
    if _is_query(value):
        from shrinkpath.streaming.queries import Queries

        queries = Queries({name: value})
        queries.require_order(name, "those of X")
        return queries.collect()[name]
    if _is_dask(value):
        from shrinkpath.streaming.cluster import computed_apart

        return computed_apart(value, name)
    return value


def _is_query(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("polars"), "LazyFrame", ()))


def _is_dask(value: Any) -> bool:
    """An xarray object has Dask's methods even when its values are in memory."""
    lazy = hasattr(type(value), "__dask_graph__") and "dask" in sys.modules
    return lazy and sys.modules["dask"].is_dask_collection(value)
