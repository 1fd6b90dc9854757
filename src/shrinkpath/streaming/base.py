"""What every source of blocks provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from shrinkpath.encoding.messages import renumbered
from shrinkpath.encoding.surprises import starting_at
from shrinkpath.tuning.fold_assignment import RUN

Result = TypeVar("Result")

CHANGED = "The data changed between two readings. Give a source of fixed rows in a fixed order."


def unmatched(first: str, second: str, how_to_hold: str) -> ValueError:
    return ValueError(
        f"The rows of {first} cannot be matched with {second}, as a join, sort or grouping may "
        f"return them in another order each time. {how_to_hold}"
    )


def has_few_rows(n_rows: int, n_columns: int) -> bool:
    """Whether summaries would gain nothing over the rows."""
    return n_rows <= max(RUN, 2 * n_columns)


def has_rows(argument: Any) -> bool:
    """As opposed to names of columns, a number or None."""
    if isinstance(argument, list | tuple | range) or type(argument).__name__ == "Index":
        return len(argument) > RUN or not all(isinstance(item, str) for item in argument)
    return len(getattr(argument, "shape", ())) > 0


class Block(NamedTuple):
    """Consecutive rows of the arguments of a fit. Names of columns pass through as they are."""

    start: int
    X: Any
    y: Any = None
    sample_weight: Any = None
    groups: Any = None

    def apply(self, function: Callable[["Block"], Result]) -> Result:
        """Errors give a row's position among all the rows."""
        with renumbered(lambda row: self.start + row), starting_at(self.start):
            return function(self)


class Blocks(ABC):
    """Rows that can be gone over any number of times."""

    merges_spellings = False
    """Whether levels that differ only in case or spacing are one, as in a text file."""
    keeps_order = True
    """False if two readings may give the rows in different orders."""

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

    def require_order(self, name: str, other: str) -> None:
        """Raise unless something that is computed apart can be paired with the rows."""

    @abstractmethod
    def collect(self) -> Block:
        """All the rows at once."""

    @abstractmethod
    def map(self, function: Callable[[Any], Any], shape: tuple[int, ...]) -> Any:
        """An array of `function` of the rows of X, which gives this shape for each row."""

    def _require_rows(self, length: int, argument: str) -> None:
        if length != self.n_rows:
            raise ValueError(f"X has {self.n_rows} rows, but {argument} has {length}.")
