"""The user's rows, as numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from shrinkpath.design.structure import Structure
from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.linalg.lazy import lazy


def dense(X: Any) -> Matrix:
    """A new C-ordered array of doubles."""
    return X.toarray(order="C") if sparse.issparse(X) else np.array(X, dtype=np.float64, order="C")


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

    @lazy
    def rows(self) -> Indices:
        """The rows that count: those of positive weight."""
        return np.arange(len(self.Y)) if self.weights is None else np.flatnonzero(self.weights)

    @lazy
    def kernel_weights(self) -> Vector:
        """The weights as kernels take them: empty if there are none."""
        return np.empty(0) if self.weights is None else np.array(self.weights, dtype=np.float64)

    @lazy
    def gap_values(self) -> Vector:
        """What each column of `structure.gaps` holds in its gaps."""
        return np.array(
            [self.X[self.X[:, [flag]].argmax(), column] for column, flag in self.structure.gaps]
        )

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

    @property
    def kernel_ready(self) -> bool:
        X = self.X
        return (
            not self.is_sparse
            and X.dtype == np.float64
            and X.flags.c_contiguous
            and X.flags.aligned
        )

    @lazy
    def kernel_X(self) -> Matrix:
        """X as kernels take it, copied only if it is not so already."""
        return self.X if self.kernel_ready else dense(self.X)

    def block(self, rows: Indices | slice) -> Any:
        """These rows of X, sparse if it is."""
        return (self.by_rows if self.is_sparse else self.X)[rows]

    def slab(self, start: int, stop: int) -> "Sample":
        weights = None if self.weights is None else self.weights[start:stop]
        return Sample(self.block(slice(start, stop)), self.Y[start:stop], weights, self.structure)

    def restricted(self, rows: Indices) -> "Sample":
        """This sample with no weight outside `rows`."""
        weights = np.bincount(rows, self.weights_of(rows), minlength=len(self.Y)).astype(float)
        return Sample(self.X, self.Y, weights, self.structure)

    def weights_of(self, rows: Indices) -> Vector:
        return np.ones(len(rows)) if self.weights is None else self.weights[rows]
