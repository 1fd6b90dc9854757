"""The term of a categorical input."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from shrinkpath.encoding.categorical import Categorical
from shrinkpath.encoding.terms.base import Rows, Term
from shrinkpath.linalg.arrays import Indices, Matrix
from shrinkpath.runtime.memory import require_memory


@dataclass(frozen=True, eq=False)
class Factor(Term):
    """A 0/1 column for each level. A row with an unseen level gets the levels' shares."""

    input: str
    categorical: Categorical
    reference: int | None = None
    """The level that the others are measured from, unless each fit may choose."""

    kind = "factor"

    @property
    def name(self) -> str:
        return self.input

    @property
    def inputs(self) -> tuple[str, ...]:
        return (self.input,)

    @property
    def column_names(self) -> list[str]:
        return [f"{self.input}[{label}]" for label in self.categorical.labels]

    @property
    def width(self) -> int:
        return len(self.categorical.levels)

    @property
    def n_entries(self) -> int:
        return 1

    def _codes(self, rows: Rows) -> Indices:
        return rows.codes[rows.places[self.input]]

    def transform(self, rows: Rows) -> Any:
        codes, levels = self._codes(rows), np.arange(self.width)
        require_memory(3 * self.width * int((codes < 0).sum()), f"Unseen levels of {self.input!r}")
        # A row for each level, and then one for an unseen level.
        values = np.concatenate((np.ones(self.width), self.categorical.shares))
        starts = np.append(levels, [self.width, 2 * self.width])
        return sparse.csr_array((values, np.tile(levels, 2), starts))[codes]

    def write(self, rows: Rows, zeros: Matrix) -> None:
        codes = self._codes(rows)
        zeros[np.arange(len(codes)), codes] = 1
        zeros[codes < 0] = self.categorical.shares

    def combine(self, rows: Rows, coef: NDArray[Any]) -> NDArray[Any]:
        return np.concatenate((coef, [self.categorical.shares @ coef]))[self._codes(rows)]

    def describe(self) -> dict[str, Any]:
        return {"of": self.input, "reference": self.reference}

    @classmethod
    def restore(cls, saved: dict[str, Any], term: Callable[[Any], Term]) -> Term:
        factor, reference = term(str(saved["of"])), saved["reference"]
        if not isinstance(factor, cls) or reference not in (None, *range(factor.width)):
            raise ValueError(f"the factor {saved['of']!r} is wrong")
        return replace(factor, reference=reference)
