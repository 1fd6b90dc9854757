"""A least-squares fit of some rows, with all that its tests and intervals need."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special
from scipy.linalg import null_space, solve_triangular

from shrinkpath.design.base import Design
from shrinkpath.design.sample import Sample
from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.methods.coef_covariance import CoefCovariance
from shrinkpath.methods.refinement import refine
from shrinkpath.methods.sandwich import Fit, Sandwich
from shrinkpath.methods.wald import Estimates, FTest, Wald, blended_df, ratio
from shrinkpath.runtime.lazy import lazy
from shrinkpath.runtime.records import record

# Two more passes buy the last digits. Large, well-conditioned data has nine without them.
_ALWAYS_REFINED_CELLS = 2**12
# Columns span a constant if they leave less than this share of its square.
_SPANNED = 1e-9
# A decomposition of wide data leaves less than this share of the squares of an exact fit.
_EXACT = 1e-16
# Wide data whose rows repeat is factored for its tests only up to this many multiplications.
_MOST_WIDE_WORK = 2e9
# Noise is clearly unequal if a robust variance is this far off, and significantly so.
_UNEQUAL_RATIO, _UNEQUAL_LEVEL = 1.2, 0.01


@record("regression")
@dataclass(frozen=True)
class Regression:
    """Vectors have an entry for each response."""

    estimates: Matrix
    """(responses, 1 + p), with the intercept first."""
    n: int
    rank: int
    """Of the columns, without the intercept."""
    df_resid: int
    rss: Vector
    total: Vector
    """The RSS of a constant if the model spans one, and otherwise the sum of squares of y."""
    covariance: CoefCovariance | None
    """None if many models fit the rows exactly."""
    rounding: Vector
    """The RSS of a fit that is exact but for rounding."""
    constant: Vector | None = None
    """If columns stand in for the intercept, their coefficients that give a constant."""
    sandwich: Sandwich | None = None

    @classmethod
    def of(cls, design: Design, fitted: Matrix | None = None, rank: int = -1) -> "Regression":
        """`fitted` and `rank` are those of the design's own fit, if that is at hand."""
        if not design.interpolates:
            return cls.in_order(design, fitted)
        (total, rounding), free = _sums_of_squares(design), design.n - design.n_fixed
        rank = len(design.spectrum.singular) if rank < 0 else rank
        rss = design.weight * design.spectrum.leftover if rank < free else 0 * total
        if (rss > _EXACT * total).any() and design.n * design.p * rank <= _MOST_WIDE_WORK:
            return cls.in_order(design)  # the smallest of many fits has no covariance
        if fitted is None:
            fitted = np.full((len(rss), 1 + len(design.standardizer.deviations)), np.nan)
        return cls(fitted, design.n, rank, free - rank, rss, total, None, rounding)

    @classmethod
    def in_order(
        cls, design: Design, fitted: Matrix | None = None, polish: bool = True
    ) -> "Regression":
        """The fit without the columns that depend on earlier ones. It refines `fitted` in place.

        Without `polish`, that is done only where the design has lost digits.
        """
        standardizer, free = design.standardizer, design.n - design.n_fixed
        total, rounding = _sums_of_squares(design)
        covariance = CoefCovariance.of(design)
        rank, constant = covariance.rank, None
        rss = design.weight * (design.ordered_factor[2][rank:, design.p :] ** 2).sum(axis=0)
        fitted = _solve(design, covariance) if fitted is None else fitted
        small = math.prod(design.sample.X.shape) <= _ALWAYS_REFINED_CELLS
        if not design.well_conditioned or (polish and small):
            _refine(design, covariance, fitted)
        if not design.options.fit_intercept:
            ones = math.sqrt(design.weight) * covariance.scores(standardizer.frequencies[None])[0]
            if ones @ ones > 1 - _SPANNED:
                level = np.outer(ones, ones @ covariance.explained) / (ones @ ones)
                total = rss + ((covariance.explained - level) ** 2).sum(axis=0)
                constant = covariance.root @ ones
        return cls(fitted, design.n, rank, free - rank, rss, total, covariance, rounding, constant)

    def robust(self, kind: str, sample: Sample, groups: Indices | None) -> "Regression":
        """With a sandwich covariance. `sample` has the rows that were fitted."""
        if self.covariance is None or not self.df_resid or not len(self.covariance.positions):
            return self
        fit = Fit(self.covariance, self.estimates, self.noise, self.rounding)
        return replace(self, sandwich=Sandwich.of(kind, fit, sample, groups))

    @property
    def has_tests(self) -> bool:
        return self.covariance is not None and self.df_resid > 0

    @property
    def is_centred(self) -> bool:
        """Whether the model spans a constant."""
        return self.n > self.df_resid + self.rank or self.constant is not None

    @property
    def noise(self) -> Vector:
        return self.rss / (self.df_resid or np.nan)

    @property
    def noise_df(self) -> float:
        return self.df_resid

    @property
    def finite_estimates(self) -> Matrix:
        return self.estimates

    @property
    def r2(self) -> Vector:
        return 1 - ratio(self.rss, self.total)

    @property
    def adjusted_r2(self) -> Vector:
        return 1 - ratio(self.noise * (self.n - self.is_centred), self.total)

    @lazy
    def wald(self) -> Wald:
        covariance, sandwich, coef = self.covariance, self.sandwich, self.finite_estimates
        if covariance is None:
            return Wald(coef, np.arange(0), np.empty((1, 0, 0)), self.noise, np.nan)
        at, root = covariance.positions, covariance.full_root
        if sandwich is None:
            return Wald(coef, at, root[None], np.sqrt(self.noise), self.noise_df)
        ones = np.ones(len(self.rss))
        return Wald(coef, at, root @ sandwich.root, ones, sandwich.effective_df)

    def test_without(self, dropped: Indices) -> FTest:
        assert self.covariance is not None
        return self.wald.test(self.covariance.contrasts(dropped))

    def test_of_rise(self, rise: Vector, lost: int) -> FTest:
        """The classical test of a smaller model, whose RSS is this much higher."""
        statistic = ratio(np.maximum(rise, 0.0), (lost or np.nan) * self.noise)
        return FTest.of(statistic, lost, self.noise_df)

    @property
    def overall_test(self) -> FTest:
        """Against a constant if the model spans one, and otherwise against zero."""
        if self.sandwich is None or self.covariance is None:
            return self.test_of_rise(self.total - self.rss, self.rank - (self.constant is not None))
        if self.constant is None:
            return self.test_without(self.covariance.columns)
        errors = np.linalg.norm(self.covariance.root, axis=1)
        return self.wald.test(null_space([self.constant / errors]).T / errors)

    def at(self, X: Matrix, noise_shares: Matrix) -> Estimates:
        """The fit at these rows, (rows, responses), with these multiples of the noise added."""
        assert self.covariance is not None
        centre = X @ self.estimates[:, 1:].T + self.estimates[:, 0]
        scores, noise = self.covariance.scores(X), noise_shares * self.noise
        if self.sandwich is None:
            variance = np.outer(np.vecdot(scores, scores), self.noise)
            return Estimates(centre, np.sqrt(variance + noise), self.noise_df)
        variance = ((scores @ self.sandwich.root) ** 2).sum(axis=2).T
        # Each score belongs to a column, less what the earlier ones explain.
        own_df = self.sandwich.effective_df
        df = blended_df(scores**2, np.where(own_df > 0, own_df, self.df_resid))[:, None]
        total = variance + noise
        df = ratio(total**2, variance**2 / df + noise**2 / self.df_resid)
        return Estimates(centre, np.sqrt(total), np.where(df > 0, df, self.df_resid))

    @property
    def noise_is_unequal(self) -> bool:
        """Whether a robust variance differs from the classical one by more than chance would."""
        if self.sandwich is None:
            return False
        at, df = self.wald.estimated, self.sandwich.df
        classical = replace(self, sandwich=None).wald.estimates.se
        ratios = ratio(self.wald.estimates.se, classical)[:, at] ** 2 / self.sandwich.bias
        below = special.chdtr(df, df * ratios)
        significant = np.minimum(below, 1 - below) < _UNEQUAL_LEVEL / (2 * ratios.size)
        large = (ratios > _UNEQUAL_RATIO) | (ratios < 1 / _UNEQUAL_RATIO)
        return bool((significant & large)[self.rss > self.n * self.rounding].any())


def _sums_of_squares(design: Design) -> tuple[Vector, Vector]:
    """Of the responses, and of their rounding errors."""
    standardizer, weight = design.standardizer, design.weight
    return weight * standardizer.response_norms**2, weight * standardizer.response_tol**2


def _solve(design: Design, covariance: CoefCovariance) -> Matrix:
    p = len(covariance.centre)
    fitted: Any = np.zeros((len(design.Y), 1 + p))
    slopes = solve_triangular(covariance.rows[:, : covariance.rank], covariance.explained)
    fitted[:, 1 + covariance.estimated] = slopes.T
    fitted[:, 0] = design.standardizer.centre[p:] - fitted[:, 1:] @ covariance.centre
    return fitted


def _refine(design: Design, covariance: CoefCovariance, fitted: Matrix) -> None:
    used = np.concatenate(([0], 1 + covariance.estimated))
    for response in design.variance.nonzero()[0] if covariance.rank else ():
        fit = fitted[response, used]
        refine(design.sample, covariance, int(response), fit)
        fitted[response, used] = fit
