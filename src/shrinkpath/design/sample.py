"""The user's rows, as numbers."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from shrinkpath.design.structure import Structure
from shrinkpath.families.base import Family
from shrinkpath.families.gaussian import GAUSSIAN
from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.runtime.lazy import lazy
from shrinkpath.runtime.memory import require_memory
from shrinkpath.runtime.threads import parallel_map

Result = TypeVar("Result")

_SLAB_CELLS = 2**18
_ONE = np.ones(1)


def dense(X: Any) -> Matrix:
    """A new C-ordered array of doubles."""
    return X.toarray(order="C") if sparse.issparse(X) else np.array(X, dtype=np.float64, order="C")


def _is_kernel_ready(X: Any) -> bool:
    return X.dtype == np.float64 and X.flags.c_contiguous and X.flags.aligned


class OutOfRange(ValueError):
    """A column's sum of squares is not finite, or too small to represent."""

    def __init__(self, column: int) -> None:
        super().__init__(column)
        self.column = column
        """Its position among the columns of X followed by the responses."""


@dataclass(frozen=True)
class Sample:
    X: Any
    """(n, p): an array of any numeric type and layout, or a canonical CSR or CSC array of doubles.

    It is never written to.
    """
    Y: Matrix
    """(n, responses)"""
    weights: Vector | None
    structure: Structure
    positions: Indices | None = None
    """Where each row stood in the user's input, if some were left out."""
    family: Family = GAUSSIAN
    """Whose responses Y holds. For classes those are 0/1 marks."""
    offset: Vector | None = None
    """A known part of each row's linear predictor."""

    @property
    def is_least_squares(self) -> bool:
        return self.family.name == "gaussian" and self.offset is None

    @lazy
    def class_codes(self) -> Indices:
        """If the family has classes, each row's."""
        return self.Y.argmax(axis=1) if self.Y.shape[1] > 1 else self.Y[:, 0].astype(np.int64)

    @lazy
    def rows(self) -> Indices:
        """The rows that count: those of positive weight."""
        return np.arange(len(self.Y)) if self.weights is None else np.flatnonzero(self.weights)

    @lazy
    def count(self) -> int:
        return len(self.rows)

    @lazy
    def log_weights(self) -> float:
        return 0.0 if self.weights is None else float(np.log(self.weights[self.rows]).sum())

    @lazy
    def kernel_weights(self) -> Vector:
        """The weights as kernels take them: empty if there are none."""
        return np.empty(0) if self.weights is None else np.array(self.weights, dtype=np.float64)

    @lazy
    def fill_values(self) -> Vector:
        """What each column of `structure.missing` holds where a value is missing."""
        filled, flags = self.structure.missing.T
        if self.is_sparse:
            return self.X[self.X[:, flags].tocsc().argmax(axis=0), filled]
        return self.X[[self.X[:, flag].argmax() for flag in flags], filled]

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.X, np.ndarray)

    @lazy
    def by_rows(self) -> Any:
        """Sparse X in CSR format."""
        return self.X.tocsr()

    @lazy
    def by_columns(self) -> Any:
        return self.X.tocsc()

    @lazy
    def kernel_ready(self) -> bool:
        return not self.is_sparse and _is_kernel_ready(self.X)

    @property
    def in_fortran_order(self) -> bool:
        """Whether kernels can take its transpose, as they can that of most data frames."""
        return not self.is_sparse and _is_kernel_ready(self.X.T)

    @lazy
    def kernel_X(self) -> Matrix:
        """X as kernels take it, copied only if it is not so already."""
        if self.kernel_ready:
            return self.X
        require_memory(self.X.shape[0] * self.X.shape[1], "A copy of X in double precision")
        return dense(self.X)

    def block(self, rows: Indices | slice) -> Any:
        """These rows of X, sparse if it is."""
        return (self.by_rows if self.is_sparse else self.X)[rows]

    def submatrix(self, rows: Indices, columns: Indices) -> Matrix:
        """A dense copy of these rows and columns of X."""
        if self.is_sparse:
            return dense(self.block(rows)[:, columns])
        if 8 * len(columns) > self.X.shape[1]:
            # `take` is quicker than indexing, but would copy all of X in any other layout.
            block = self.X.take(rows, axis=0) if self.kernel_ready else self.X[rows]
            return block.take(columns, axis=1).astype(np.float64, copy=False)
        return self.X[rows[:, None], columns].astype(np.float64, copy=False)

    @property
    def _suits_blas(self) -> bool:
        return self.kernel_ready or self.in_fortran_order

    def products(self, coef: Matrix, rows: Indices, columns: Indices) -> Matrix:
        """`coef @ submatrix(rows, columns).T`, without a copy of most of a large X."""
        if self.is_sparse:
            return coef @ self.block(rows)[:, columns].T
        cells = len(rows) * len(columns)
        if cells <= _SLAB_CELLS or 2 * cells <= self.X.size or not self._suits_blas:
            return coef @ self.submatrix(rows, columns).T
        spread = np.zeros((len(coef), self.X.shape[1]))
        spread[:, columns] = coef
        with np.errstate(invalid="ignore", over="ignore"):  # in rows that were not asked for
            return (spread @ self.X.T).take(rows, axis=1)

    def slab(self, start: int, stop: int) -> "Sample":
        weights = None if self.weights is None else self.weights[start:stop]
        offset = None if self.offset is None else self.offset[start:stop]
        X, Y = self.block(slice(start, stop)), self.Y[start:stop]
        return Sample(X, Y, weights, self.structure, None, self.family, offset)

    def reduce(
        self, function: Callable[["Sample"], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        """Combine `function` of each slab of rows."""
        height = max(1, _SLAB_CELLS // self.X.shape[1])
        if len(self.Y) <= height and self.kernel_ready:
            return function(self)
        starts = range(0, len(self.Y), height)
        found = parallel_map(lambda start: function(self.slab(start, start + height)), starts)
        return functools.reduce(combine, found)

    def restricted(self, rows: Indices) -> "Sample":
        """This sample with no weight outside `rows`."""
        weights = np.bincount(rows, self.weights_of(rows), minlength=len(self.Y)).astype(float)
        return Sample(self.X, self.Y, weights, self.structure, None, self.family, self.offset)

    def weights_of(self, rows: Indices) -> Vector:
        return _ONE.repeat(len(rows)) if self.weights is None else self.weights[rows]
