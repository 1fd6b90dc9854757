"""Sources of rows that are read a block at a time."""

import functools
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from shrinkpath.design.stream import NEEDS_ROWS
from shrinkpath.encoding.messages import renumbered
from shrinkpath.encoding.surprises import reported_once
from shrinkpath.runtime.memory import require_memory
from shrinkpath.runtime.progress import stage
from shrinkpath.tuning.fold_assignment import RUN

Result = TypeVar("Result")

BLOCK_CELLS = 2**21
MOST_COLLECTED_CELLS = 2**24
"""A local source up to this size is simply read whole, so that nothing is refused."""
ROWS_PER_COLUMN = 8
"""In a shorter block, merging its summaries would cost more than making them."""
COPIES_IN_MEMORY = 3
"""A table that is read whole exists as a frame, as numbers and encoded."""
CHANGED = "The data changed between two readings. Give a source whose rows stay the same."


def block_height(n_columns: int) -> int:
    return max(BLOCK_CELLS // max(n_columns, 1), ROWS_PER_COLUMN * n_columns)


def has_few_rows(n_rows: int, n_columns: int) -> bool:
    """Whether summaries would gain nothing over the rows."""
    return n_rows <= max(RUN, 2 * n_columns)


def is_small(n_rows: int, n_columns: int) -> bool:
    return has_few_rows(n_rows, n_columns) or n_rows * n_columns <= MOST_COLLECTED_CELLS


class Block(NamedTuple):
    """Consecutive rows of the arguments of a fit. Names of columns pass through as they are."""

    start: int
    X: Any
    y: Any = None
    sample_weight: Any = None
    groups: Any = None

    def apply(self, function: Callable[["Block"], Result]) -> Result:
        """Errors give a row's position among all the rows."""
        with renumbered(lambda row: self.start + row):
            return function(self)


class Blocks(ABC):
    """Rows that can be gone over any number of times."""

    merges_spellings = False
    """Whether levels that differ only in case or spacing are one, as in a text file."""

    @abstractmethod
    def reduce(
        self, function: Callable[[Block], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        """Combine `function` of each block that has rows, keeping their order."""


class Container(Blocks):
    """An array or frame of known shape, and the arguments that go with its rows."""

    def __init__(self, whole: Block, n_rows: int, n_columns: int) -> None:
        self.whole, self.n_rows, self.n_columns = whole, n_rows, n_columns

    @property
    def is_small(self) -> bool:
        """Whether to collect the rows even for a fit that does not need them."""
        return has_few_rows(self.n_rows, self.n_columns)

    @abstractmethod
    def collect(self) -> Block:
        """All the rows at once."""

    @abstractmethod
    def map(self, function: Callable[[Any], Any], shape: tuple[int, ...]) -> Any:
        """An array of `function` of the rows of X, which gives this shape for each row."""

    def _require_rows(self, length: int, argument: str) -> None:
        if length != self.n_rows:
            raise ValueError(f"X has {self.n_rows} rows, but {argument} has {length}.")


class _Local(Container):
    """Read in order by this process."""

    @abstractmethod
    def _pieces(self, height: int) -> Iterator[Any]:
        """X in pieces of about this many rows."""

    @property
    def is_small(self) -> bool:
        return is_small(self.n_rows, self.n_columns)

    def _results(self, function: Callable[[Block], Result]) -> Iterator[Result]:
        others = {name: in_memory(getattr(self.whole, name)) for name in Block._fields[2:]}
        sliced = [name for name, value in others.items() if has_rows(value)]
        for name in sliced:
            self._require_rows(len(others[name]), name)
        start = 0
        with stage("Reading", self.n_rows) as advance:
            for X in self._pieces(block_height(self.n_columns)):
                at = slice(start, start + len(X))
                cut = {name: getattr(others[name], "iloc", others[name])[at] for name in sliced}
                if len(X):
                    yield Block(start, X, **others | cut).apply(function)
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

    def _pieces(self, height: int) -> Iterator[Any]:
        X = np.asarray(self.whole.X)
        return (X[start : start + height] for start in range(0, self.n_rows, height))

    def collect(self) -> Block:
        return self.whole


class _Lazy(_Local):
    """A polars query."""

    def __init__(self, whole: Block) -> None:
        import polars as pl

        query = whole.X
        super().__init__(
            whole, query.select(pl.len()).collect().item(), len(query.collect_schema())
        )

    def _pieces(self, height: int) -> Iterator[Any]:
        return iter(self.whole.X.collect_batches(chunk_size=height))

    def collect(self) -> Block:
        if not self.is_small:
            what = f"Holding all {self.n_rows:,} rows"
            require_memory(COPIES_IN_MEMORY * self.n_rows * self.n_columns, what, NEEDS_ROWS)
        return Block(0, *map(in_memory, self.whole[1:]))


def as_container(X: Any, *others: Any) -> Container | None:
    """None for data that is in memory. `others` are y, the weights and the groups."""
    if type(X) is np.ndarray:
        return None
    whole = Block(0, X, *others)
    if isinstance(X, np.memmap):
        return _Mapped(whole, *X.shape) if X.ndim == 2 else None
    if _is_query(X):
        return _Lazy(whole)
    if hasattr(type(X), "__dask_graph__"):
        from shrinkpath.streaming.cluster import Partitioned

        return Partitioned(whole)
    return None


def map_rows(function: Callable[[Any], Any], X: Any, shape: tuple[int, ...]) -> Any:
    """`function(X)`, block by block if X is not in memory. Each row gives this shape."""
    container = as_container(X)
    if container is None:
        return function(X)
    with reported_once():
        return container.map(function, shape)


def collected(X: Any, *others: Any) -> tuple[Any, ...]:
    """The arguments in memory, or an error if X has too many rows for that."""
    container = as_container(X, *others)
    return (X, *others) if container is None else container.collect()[1 : 2 + len(others)]


def has_rows(argument: Any) -> bool:
    """As opposed to names of columns, a number or None."""
    if isinstance(argument, list | tuple | range) or type(argument).__name__ == "Index":
        return len(argument) > RUN or not all(isinstance(item, str) for item in argument)
    return len(getattr(argument, "shape", ())) > 0


def _is_query(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("polars"), "LazyFrame", ()))


def in_memory(value: Any) -> Any:
    if hasattr(type(value), "__dask_graph__"):
        return value.compute()
    return value.collect() if _is_query(value) else value
