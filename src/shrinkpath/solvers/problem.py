"""The penalised problem, the columns that it is being solved on, and its solutions."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.linalg.simd.transpose import mirror
from shrinkpath.linalg.vectors import gather
from shrinkpath.runtime.kernel import kernel, subroutine
from shrinkpath.runtime.lazy import lazy
from shrinkpath.runtime.threads import parallel_map

# The solvers that iterate end when the optimality conditions hold to this, on the same scale.
ITERATED_TOLERANCE = 2e-13
_GRAM_COLUMNS = 96


@dataclass(frozen=True)
class Penalty:
    """alpha * sum factors_j (l1_ratio |b_j| + (1 - l1_ratio) b_j^2 / 2), for a design's columns.

    A factor may be 0 only with `positive`: otherwise such a column is a kept one.
    """

    factors: Vector
    l1_ratio: float = 1.0
    positive: bool = False


class Fit(NamedTuple):
    """The solution at one penalty."""

    alpha: float
    coef: Vector
    signs: Vector
    """Of the gradient for active columns, and 0 for the rest."""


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


class Solution(NamedTuple):
    columns: Indices
    fits: Fits
    error: Vector
    df: Vector

    def at(self, alphas: Vector) -> "Solution":
        """Only the solutions at these penalties."""
        if len(alphas) == len(self.df):
            return self
        rows = np.searchsorted(-self.fits.alphas, -alphas)
        fits = Fits(*(array[rows] for array in self.fits))
        return Solution(self.columns, fits, self.error[rows], self.df[rows])


@subroutine
def miss(coef: float, gradient: float, bound: float, positive: bool) -> float:
    """By how much one column breaks the optimality conditions. `gradient` is net of the ridge."""
    if coef == 0:
        return (gradient if positive else abs(gradient)) - bound
    return abs(gradient - (bound if coef > 0 else -bound))


class WorkingSet:
    """Some columns of a design, or all of them."""

    fewest_candidates = 128
    """How many inactive columns a batch of solutions may draw on, at the least."""

    def __init__(
        self, design: Design, columns: Indices | None = None, previous: "WorkingSet | None" = None
    ) -> None:
        """Columns that `previous` holds are taken over from it, with their inner products."""
        self.design = design
        self.complete = columns is None
        self.columns = np.arange(design.p) if columns is None else columns
        self.norms = design.standardizer.norms[self.columns]
        self.y = design.Y[0]
        self.y_norm = float(np.sqrt(design.variance[0]))
        self.by_gram = self.complete and design.well_conditioned
        """Whether gradients come from the Gram matrix, or from residuals."""
        self._known: tuple[Matrix, Indices] = np.empty((0, 0)), self.columns[:0]
        if columns is not None and previous is not None:
            unplaced = np.zeros(design.p, dtype=bool)
            unplaced[columns] = True
            still = unplaced[previous.columns].nonzero()[0]
            unplaced[previous.columns] = False
            new = unplaced.nonzero()[0]
            self.columns = np.concatenate((previous.columns[still], new))
            self.norms = design.standardizer.norms[self.columns]
            self.vectors = np.empty((len(columns), len(self.y)))
            previous.vectors.take(still, axis=0, out=self.vectors[: len(still)], mode="clip")
            self.vectors[len(still) :] = design.take(new).T
            if "gram" in previous.__dict__:
                self._known = previous.gram, still

    def __len__(self) -> int:
        return len(self.columns)

    @lazy
    def vectors(self) -> Matrix:
        """The columns, one per row."""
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

    def residuals(self, coef: Matrix) -> Matrix:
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


@kernel
def _carry_over(gram: Matrix, previous: Matrix, still: Indices) -> None:
    """Fill the start of the upper triangle from the `previous` matrix."""
    for i in range(len(still)):
        gather(gram[i, i : len(still)], previous[still[i]], still[i:])
