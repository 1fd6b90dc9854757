"""The sampling distribution of least-squares coefficients (ESL 3.2)."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import null_space, solve_triangular

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import Indices, Mask, Matrix, Vector
from shrinkpath.runtime.lazy import lazy
from shrinkpath.runtime.records import record

# A dependent column involves another if that makes up more than this share of its length.
_INVOLVED = 1e-7
# A new row breaks a dependence if it is off by more than these shares of a column's standard
# deviation and of the numbers summed.
_BROKEN, _ROUNDING = 1e-6, 1e-12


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
            standardizer.centre[: len(standardizer.deviations)],
            design.options.fit_intercept / design.weight,
        )

    @property
    def rank(self) -> int:
        return len(self.rows)

    @property
    def estimated(self) -> Indices:
        return self.columns[: self.rank]

    @property
    def dependent(self) -> Indices:
        return self.columns[self.rank :]

    @property
    def explained(self) -> Matrix:
        """(rank, responses): the fitted values, in an orthonormal basis of the columns."""
        return self.rows[:, len(self.columns) :]

    @lazy
    def root(self) -> Matrix:
        """(rank, rank): the covariance of the `estimated` coefficients is `root @ root.T`."""
        return solve_triangular(self.rows[:, : self.rank], np.eye(self.rank))

    @lazy
    def positions(self) -> Indices:
        """Of the intercept, if there is one, and the `estimated` columns, among [1 X]."""
        return np.append(0, 1 + self.estimated)[not self.intercept_variance :]

    @lazy
    def full_root(self) -> Matrix:
        """As `root`, for the coefficients at `positions`."""
        if not self.intercept_variance:
            return self.root
        root = np.zeros((1 + self.rank, 1 + self.rank))
        root[0], root[1:, 1:] = self.scores(np.zeros((1, len(self.centre))))[0], self.root
        return root

    def scores(self, X: Matrix) -> Matrix:
        """The rows in an orthonormal basis of the constant, if there is one, and the columns."""
        scores = (X[:, self.estimated] - self.centre[self.estimated]) @ self.root
        if not self.intercept_variance:
            return scores
        return np.column_stack((np.full(len(X), np.sqrt(self.intercept_variance)), scores))

    @lazy
    def aliasing(self) -> Matrix:
        """(rank, dependent): each dependent column as a combination of the estimated ones."""
        return self.root @ self.rows[:, self.rank : len(self.columns)]

    @lazy
    def _lengths(self) -> Vector:
        return np.linalg.norm(self.rows[:, : len(self.columns)], axis=0)

    @lazy
    def _involvement(self) -> Matrix:
        """`aliasing` for columns of length 1, without its rounding errors."""
        shares = self.aliasing * self._lengths[: self.rank, None] / self._lengths[self.rank :]
        return np.where(np.abs(shares) > _INVOLVED, shares, 0.0)

    @property
    def confounded(self) -> Indices:
        """The estimated columns whose coefficients take in those of dependent ones."""
        return self.estimated[self._involvement.any(axis=1)]

    def contrasts(self, dropped: Indices) -> Matrix:
        """The combinations of the coefficients at `positions` that are 0 without these columns.

        There are fewer of them than columns if dependent ones that stay can stand in.
        """
        is_dropped = np.isin(self.columns, dropped)
        own = np.flatnonzero(is_dropped[: self.rank])
        stand_ins = self._involvement[own][:, ~is_dropped[self.rank :]]
        basis = null_space(stand_ins.T, _INVOLVED).T if stand_ins.any() else np.eye(len(own))
        contrasts = np.zeros((len(basis), len(self.positions)))
        contrasts[:, own + bool(self.intercept_variance)] = basis * self._lengths[own]
        return contrasts

    def undetermined(self, X: Matrix, constant: Indices, deviations: Vector) -> Mask:
        """The rows that break a dependence among the columns, or move a `constant` one."""
        changes, sizes = X - self.centre, np.abs(X) + np.abs(self.centre)
        off = changes[:, self.dependent] - changes[:, self.estimated] @ self.aliasing
        summed = sizes[:, self.dependent] + sizes[:, self.estimated] @ np.abs(self.aliasing)
        broken = np.abs(off) > _BROKEN * deviations[self.dependent] + _ROUNDING * summed
        moved = np.abs(changes[:, constant]) > _ROUNDING * sizes[:, constant]
        return broken.any(axis=1) | moved.any(axis=1)
