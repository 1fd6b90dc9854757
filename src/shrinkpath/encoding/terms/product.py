"""Interactions."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from shrinkpath.encoding.sparse import is_sparse
from shrinkpath.encoding.terms.base import Rows, Term, describe_term
from shrinkpath.encoding.terms.factor import Factor
from shrinkpath.encoding.terms.number import require_finite
from shrinkpath.linalg.arrays import IndexMatrix
from shrinkpath.runtime.lazy import lazy
from shrinkpath.runtime.memory import require_memory


@dataclass(frozen=True, eq=False)
class Product(Term):
    """Each product of one column from each part, with the last part varying fastest."""

    of: tuple[Term, ...]
    omitted: IndexMatrix | None = None
    """Combinations of levels that get no column, with a level for each factor among the parts."""

    kind = "product"

    @property
    def parts(self) -> tuple[Term, ...]:
        return self.of

    def with_parts(self, parts: tuple[Term, ...]) -> Term:
        return replace(self, of=parts)

    @property
    def name(self) -> str:
        return ":".join(part.name for part in self.of)

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for part in self.of for name in part.inputs))

    @property
    def column_names(self) -> list[str]:
        names = [part.column_names for part in self.of]
        return [":".join(map(list.__getitem__, names, picks)) for picks in self.picks.T.tolist()]

    @property
    def width(self) -> int:
        return self.picks.shape[1]

    @property
    def n_entries(self) -> int:
        return math.prod(part.n_entries for part in self.of)

    @property
    def _shape(self) -> list[int]:
        return [part.width for part in self.of]

    @lazy
    def picks(self) -> IndexMatrix:
        """(parts, columns): the column of each part that each of its columns takes."""
        require_memory(2 * len(self.of) * math.prod(self._shape), f"The term {self.name!r}")
        kept = np.ones(self._shape, dtype=bool)
        if self.omitted is not None:
            levels = iter(self.omitted.T)
            kept[tuple(next(levels) if isinstance(p, Factor) else slice(None) for p in self.of)] = 0
        return np.array(kept.nonzero())

    def transform(self, rows: Rows) -> Any:
        for part in self.of:
            if part not in rows.computed:
                rows.computed[part] = part.transform(rows)
        blocks = [rows.computed[part] for part in self.of]
        with np.errstate(over="ignore", invalid="ignore"):
            if any(map(is_sparse, blocks)):
                every = functools.reduce(_row_kronecker, map(sparse.csr_array, blocks))
                columns = every[:, np.ravel_multi_index(tuple(self.picks), self._shape)]
                require_finite(columns.sum(axis=1)[:, None], self.name)
            else:
                picked = (block[:, at] for block, at in zip(blocks, self.picks, strict=True))
                columns = functools.reduce(np.multiply, picked)
                require_finite(columns, self.name)
        return columns

    def describe(self) -> dict[str, Any]:
        omitted = [] if self.omitted is None else self.omitted.tolist()
        return {"of": [describe_term(part) for part in self.of], "omitted": omitted}

    @classmethod
    def restore(cls, saved: dict[str, Any], term: Callable[[Any], Term]) -> Term:
        parts, omitted = tuple(map(term, saved["of"])), np.array(saved["omitted"], dtype=np.int64)
        widths = [part.width for part in parts if isinstance(part, Factor)]
        if len(omitted) and not (
            omitted.shape[1:] == (len(widths),) and ((omitted >= 0) & (omitted < widths)).all()
        ):
            raise ValueError("the levels that a product omits are wrong")
        return cls(parts, omitted if len(omitted) else None)


def _row_kronecker(left: Any, right: Any) -> Any:
    """The Kronecker product of each row of one CSR array with that row of the other."""
    n_right = np.diff(right.indptr).astype(np.int64)
    counts = np.diff(left.indptr) * n_right
    starts = np.concatenate(([0], counts.cumsum()))
    require_memory(6 * int(starts[-1]), "The columns of a product")
    row = np.repeat(np.arange(len(counts)), counts)
    first, second = np.divmod(np.arange(starts[-1]) - starts[row], n_right[row])
    first, second = first + left.indptr[row], second + right.indptr[row]
    columns = left.indices[first].astype(np.int64) * right.shape[1] + right.indices[second]
    shape = len(counts), left.shape[1] * right.shape[1]
    return sparse.csr_array((left.data[first] * right.data[second], columns, starts), shape=shape)
