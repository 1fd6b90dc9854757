"""The sampling distribution of least-squares coefficients (ESL 3.2)."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.linalg.qr_update import independent_factor
from shrinkpath.runtime.lazy import lazy
from shrinkpath.runtime.records import record


@record("coef-covariance")
@dataclass(frozen=True)
class CoefCovariance:
    """What standard errors, intervals and F tests need of a design of all the sample's rows.

    Variances are in units of the noise variance.
    """

    columns: Indices
    """The user's columns that vary, independent ones first."""
    rows: Matrix
    """(rank, columns + responses): rows whose Gram matrix is X'WX, and the explained part of Y."""
    rank_tol: Vector
    """For each of `columns`, the unexplained norm below which it depends on others."""
    centre: Vector
    """Of all the user's columns."""
    intercept_variance: float
    """Of the fit at the centre: 1 / total weight, or 0 without an intercept."""

    @classmethod
    def of(cls, design: Design) -> "CoefCovariance":
        independent, dependent, rotated = design.ordered_factor
        standardizer, order = design.standardizer, np.concatenate((independent, dependent))
        units = np.sqrt(design.weight) * np.concatenate(
            (standardizer.scale[order], [1.0] * len(design.Y))
        )
        return cls(
            standardizer.columns[order],
            rotated[: len(independent)] * units,
            standardizer.rank_tol[order] * units[: design.p],
            standardizer.centre[: len(standardizer.deviations)],
            design.options.fit_intercept / design.weight,
        )

    @property
    def rank(self) -> int:
        return len(self.rows)

    @property
    def estimated(self) -> Indices:
        return self.columns[: self.rank]

    @lazy
    def root(self) -> Matrix:
        """(rank, rank): the covariance of the `estimated` coefficients is `root @ root.T`."""
        return solve_triangular(self.rows[:, : self.rank], np.eye(self.rank))

    def variance_at(self, X: Matrix) -> Vector:
        """Of the fitted value at each row."""
        scores = (X[:, self.estimated] - self.centre[self.estimated]) @ self.root
        return self.intercept_variance + np.einsum("ij,ij->i", scores, scores)

    def loss_without(self, dropped: Indices) -> tuple[Vector, int]:
        """How much each response's RSS rises, and the rank falls, without these columns."""
        stay = np.flatnonzero(~np.isin(self.columns, dropped))
        reduced = np.hstack((self.rows[:, stay], self.rows[:, len(self.columns) :]))
        independent, _, rotated = independent_factor(reduced, self.rank_tol[stay])
        rank = len(independent)
        return (rotated[rank:, len(stay) :] ** 2).sum(axis=0), self.rank - rank
