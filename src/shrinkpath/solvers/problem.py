"""The columns that a penalised problem is being solved on, and its solutions."""

import math
from typing import Any, NamedTuple

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.stacked import StackedDesign
from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.linalg.simd.transpose import mirror
from shrinkpath.linalg.vectors import gather
from shrinkpath.runtime.kernel import kernel
from shrinkpath.runtime.lazy import lazy
from shrinkpath.runtime.threads import parallel_map
from shrinkpath.solvers.columns import DENSE, GRAM, SPARSE, Columns

NO_MATRIX = np.empty((0, 0))
_GRAM_COLUMNS = 96


def unsolved(alpha: float) -> FloatingPointError:
    return FloatingPointError(
        f"no fit at alpha={alpha:g} meets the optimality conditions: "
        "the columns are too close to dependent for so small a penalty"
    )


class Fit(NamedTuple):
    """The solution at one penalty."""

    alpha: float
    coef: Vector
    signs: Vector
    """Of the gradient for active columns, and 0 for the rest."""

    @classmethod
    def of(cls, alpha: float, coef: Vector) -> "Fit":
        return cls(alpha, coef, np.sign(coef))


class Fits(NamedTuple):
    """Solutions at falling penalties, a row each."""

    alphas: Vector
    coef: Matrix
    signs: Matrix
    slopes: Matrix
    """How fast the coefficients grow as the penalty falls. Zero unless the path is linear."""

    @classmethod
    def without_slopes(cls, alphas: Vector, coef: Matrix) -> "Fits":
        return cls(alphas, coef, np.sign(coef), np.zeros(coef.shape))

    def first(self, count: int) -> "Fits":
        return Fits(*(array[:count] for array in self))


class Solution(NamedTuple):
    columns: Indices
    fits: Fits
    error: Vector
    df: Vector
    solvers: tuple[str, ...]
    """The algorithms that ran, in order."""

    def at(self, alphas: Vector) -> "Solution":
        """Only the solutions at these penalties."""
        if len(alphas) == len(self.df):
            return self
        rows = np.searchsorted(-self.fits.alphas, -alphas)
        fits = Fits(*(array[rows] for array in self.fits))
        return Solution(self.columns, fits, self.error[rows], self.df[rows], self.solvers)


class WorkingSet:
    """Some columns of a design, or all of them."""

    is_sparse, n_responses = False, 1
    fewest_candidates = 128
    """How many inactive columns a batch of solutions may draw on, at the least."""
    _last: tuple[Matrix, Matrix] = np.full((1, 1), np.nan), NO_MATRIX

    def __init__(
        self, design: Design, columns: Indices | None = None, previous: "WorkingSet | None" = None
    ) -> None:
        """Columns that `previous` holds are taken over from it, with their inner products."""
        self.design = design
        self.complete = columns is None
        self.columns = np.arange(design.p) if columns is None else columns
        self.y, self.y_norm = design.Y[0], math.sqrt(design.variance[0])
        self.by_gram = self.complete and design.well_conditioned
        """Whether gradients come from the Gram matrix, or from residuals."""
        self._known: tuple[Matrix, Indices] = NO_MATRIX, self.columns[:0]
        if columns is not None and previous is not None:
            unplaced = np.zeros(design.p, dtype=bool)
            unplaced[columns] = True
            still = unplaced[previous.columns].nonzero()[0]
            unplaced[previous.columns] = False
            new = unplaced.nonzero()[0]
            self.columns = np.concatenate((previous.columns[still], new))
            self.vectors = np.empty((len(columns), len(self.y)))
            previous.vectors.take(still, axis=0, out=self.vectors[: len(still)], mode="clip")
            self.vectors[len(still) :] = design.take(new).T
            if "gram" in previous.__dict__:
                self._known = previous.gram, still
        self.norms = design.standardizer.norms[self.columns]

    def __len__(self) -> int:
        return len(self.columns)

    @lazy
    def vectors(self) -> Matrix:
        """The columns, one per row."""
        self.design.budget.require(2 * len(self) * len(self.y), f"A copy of {len(self):,} columns")
        columns = self.design.Z if self.complete else self.design.take(self.columns)
        return np.ascontiguousarray(columns.T)

    @lazy
    def gram(self) -> Matrix:
        if self.complete:
            return self.design.gram
        (previous, still), gram = self._known, np.empty((len(self), len(self)))

        def add_columns(first: int) -> None:
            earlier = self.vectors[: first + _GRAM_COLUMNS]
            np.matmul(earlier, earlier[first:].T, out=gram[: len(earlier), first : len(earlier)])

        firsts = range(len(still), len(self), _GRAM_COLUMNS)[::-1]
        parallel_map(add_columns, firsts, (len(self) - len(still)) * self.vectors.size / 4)
        _carry_over(gram, previous, still)
        mirror(gram)
        del self._known
        return gram

    @lazy
    def correlation(self) -> Vector:
        return self.design.correlation[0] if self.complete else self.vectors @ self.y

    def kernel_columns(self, by_gram: bool) -> Columns:
        if by_gram:
            return Columns(GRAM, self.gram, self.correlation, self.gram.diagonal().copy())
        return Columns(DENSE, self.vectors, self.y, np.vecdot(self.vectors, self.vectors))

    def kernel_problem(self) -> tuple[Columns, Matrix]:
        """The columns in their quickest form, and the residual of b = 0 for each response."""
        columns = self.kernel_columns(self.by_gram and len(self) <= len(self.y))
        return columns, columns.origin[None]

    def vectors_of(self, some: Indices) -> Matrix:
        """Some of the columns that kernels read, one per row."""
        return self.design.take(self.columns[some]).T if self.is_sparse else self.vectors[some]

    def gram_of(self, some: Indices) -> Matrix:
        if self.by_gram:
            return self.gram[some][:, some]
        vectors = self.vectors_of(some)
        return vectors @ vectors.T

    def residuals(self, coef: Matrix) -> Matrix:
        """A solver and then the check of its fits ask for the same, so the last are kept."""
        if self.complete:  # there is no check
            return self._residuals(coef)
        if not np.array_equal(coef, self._last[0]):
            self._last = coef.copy(), self._residuals(coef)
        return self._last[1]

    def _residuals(self, coef: Matrix) -> Matrix:
        if not self.complete:
            return self.y - coef @ self.vectors
        if len(self) <= len(self.y):
            return self.y - coef @ self.design.Z.T
        used = (coef != 0).any(axis=0).nonzero()[0]  # of wide data, few
        return self.y - coef[:, used] @ self.design.take(used).T

    def errors(self, coef: Matrix) -> Vector:
        """The mean squared residual of each row of `coef`."""
        residuals = self.residuals(coef)
        return np.vecdot(residuals, residuals)

    def gradients_and_errors(self, coef: Matrix) -> tuple[Matrix, Vector]:
        """For each row of `coef`, every column's product with the residual, and the residual's."""
        if self.by_gram:
            gradients = self.correlation - coef @ self.gram
            explained = np.vecdot(coef, gradients) + coef @ self.correlation
            return gradients, self.y_norm**2 - explained
        residuals = self.residuals(coef)
        gradients = residuals @ (self.design.Z if self.complete else self.vectors.T)
        return gradients, np.vecdot(residuals, residuals)


class SparseSet(WorkingSet):
    """Makes no dense copy of its columns."""

    is_sparse, fewest_candidates = True, 2048

    def __init__(self, design: Design, columns: Indices | None = None, previous: object = None):
        super().__init__(design, None if columns is None else np.sort(columns))
        assert design.sparse_columns is not None
        stored, self._directions, loadings = design.sparse_columns
        self._stored, self._loadings = stored[:, self.columns], loadings.T[self.columns]

    def kernel_columns(self, by_gram: bool) -> Columns:
        stored, loadings, fixed = self._stored, self._loadings.copy(), len(self._directions)
        squares = np.add.reduceat(stored.data**2, stored.indptr[:-1]) - (loadings**2).sum(axis=1)
        squares = np.maximum(squares, self.design.rank_tol[self.columns] ** 2)
        starts, rows = stored.indptr.astype(np.int32), stored.indices.astype(np.int32) + fixed
        origin = np.append(np.zeros(fixed), self.y)
        return Columns(SPARSE, loadings, origin, squares, origin[:0], starts, rows, stored.data)

    def _residuals(self, coef: Matrix) -> Matrix:
        return self.y - (self._stored @ coef.T).T + coef @ self._loadings @ self._directions


class StackedSet(WorkingSet):
    """Holds each column of a `StackedDesign` once for all the responses."""

    def __init__(self, design: Design, columns: Indices | None = None, previous: Any = None):
        assert isinstance(design, StackedDesign)
        self.n_responses = r = len(design.inner.Y)
        self.fewest_candidates *= r
        own = None if columns is None else np.unique(columns // r)
        self._inner = WorkingSet(design.inner, own, None if previous is None else previous._inner)
        stacked = (r * self._inner.columns[:, None] + np.arange(r)).ravel()
        super().__init__(design, None if columns is None else stacked)

    def kernel_problem(self) -> tuple[Columns, Matrix]:
        columns, inner = self._inner.kernel_problem()[0], self._inner.design
        return columns, np.ascontiguousarray(inner.correlation if columns.form == GRAM else inner.Y)

    def vectors_of(self, some: Indices) -> Matrix:
        return self._inner.vectors[some]

    def gram_of(self, some: Indices) -> Matrix:
        return self._inner.gram_of(some)

    def _residuals(self, coef: Matrix) -> Matrix:
        r, vectors = self.n_responses, self._inner.vectors
        by_response = coef.reshape(len(coef), len(vectors), r).mT.reshape(
            len(coef) * r, len(vectors)
        )
        return self.y - (by_response @ vectors).reshape(len(coef), -1)


@kernel
def _carry_over(gram: Matrix, previous: Matrix, still: Indices) -> None:
    """Fill the start of the upper triangle from the `previous` matrix."""
    for i in range(len(still)):
        gather(gram[i, i : len(still)], previous[still[i]], still[i:])
