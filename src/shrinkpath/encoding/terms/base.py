"""What every kind of term provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from shrinkpath.encoding.sparse import is_sparse
from shrinkpath.linalg.arrays import Indices, Matrix, Vector


@dataclass(frozen=True)
class Rows:
    """Some rows of a model's inputs, before any term is applied."""

    numbers: NDArray[Any]
    """A column for each numeric input, with NaN for missing values."""
    codes: Mapping[int, Indices]
    """For each categorical input, the position of each row's level, or -1 if it is unseen."""
    places: Mapping[str, int]
    """Each input's column of `numbers`, or its key in `codes`."""
    weights: Vector | None = None
    positions: Indices | None = None
    """Of these rows among all, if they are not the first."""
    computed: dict["Term", Any] = field(default_factory=dict)
    """The columns of terms that several products share."""

    def __len__(self) -> int:
        return len(self.numbers)

    def column(self, name: str) -> Vector:
        return np.ascontiguousarray(self.numbers[:, self.places[name]], dtype=np.float64)


class Summary(Protocol):
    """What a term needs to know of some rows."""

    def merge(self, later: Self) -> Self: ...


class Term(ABC):
    """Some columns that are made from some inputs, and enter or leave a subset together.

    A term is immutable. One that has something to learn summarises each block of rows, and then
    `learn` makes a new term from the merged summaries.
    """

    kind: ClassVar[str]
    """Its tag in a saved model."""

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def inputs(self) -> tuple[str, ...]: ...

    @property
    @abstractmethod
    def column_names(self) -> list[str]: ...

    @property
    @abstractmethod
    def width(self) -> int: ...

    @abstractmethod
    def transform(self, rows: Rows) -> Any:
        """(rows, width): dense, or a CSR array if it involves a factor."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """Its fields, as JSON can hold them."""

    @classmethod
    @abstractmethod
    def restore(cls, saved: dict[str, Any], term: Callable[[Any], "Term"]) -> "Term":
        """From `describe`. `term` gives the term for a description or for an input's name."""

    @property
    def n_entries(self) -> int:
        """How many of its columns a row fills."""
        return self.width

    @property
    def parts(self) -> tuple["Term", ...]:
        """The terms that it is a product of."""
        return (self,)

    def with_parts(self, parts: tuple["Term", ...]) -> "Term":
        return parts[0]

    def is_learnt(self, imputes: bool) -> bool:
        return True

    def summarise(self, rows: Rows) -> Summary:
        raise NotImplementedError

    def learn(self, summary: Any) -> "Term":
        raise NotImplementedError

    def write(self, rows: Rows, zeros: Matrix) -> None:
        """Overwrite `zeros` with its columns."""
        columns = self.transform(rows)
        zeros[:] = columns.toarray() if is_sparse(columns) else columns

    def combine(self, rows: Rows, coef: NDArray[Any]) -> NDArray[Any]:
        """`transform(rows) @ coef`"""
        return self.transform(rows) @ coef


def describe_term(term: Term) -> dict[str, Any]:
    return {"kind": term.kind, **term.describe()}


def saved_knots(saved: dict[str, Any]) -> tuple[Vector, Matrix]:
    """A curve's knots, and its columns at them."""
    knots, values = saved_numbers(saved["knots"], 1), saved_numbers(saved["values"], 2)
    if not len(values) == len(knots) > 1 or (np.diff(knots) <= 0).any():
        raise ValueError(f"the knots of a {saved['kind']} are wrong")
    return knots, values


def saved_numbers(values: Any, ndim: int) -> NDArray[np.float64]:
    numbers = np.array(values, dtype=np.float64)
    if numbers.ndim != ndim or not numbers.size or not np.isfinite(numbers).all():
        raise ValueError("the numbers of a term are wrong")
    return numbers
