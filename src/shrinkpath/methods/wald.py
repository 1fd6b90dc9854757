"""Tests and intervals from estimates, their covariance and its degrees of freedom."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from shrinkpath.linalg.arrays import Indices, Matrix, Stack, Vector

# A combination that takes less of its variance from a coefficient does not involve it.
_NEGLIGIBLE = 1e-12


class FTest(NamedTuple):
    """An F statistic, its p-value, and its numerator and denominator degrees of freedom.

    If the dispersion is known, the latter are infinite: `statistic * df[0]` is then chi-squared.
    """

    statistic: Any
    p_value: Any
    df: tuple[int, Any]

    @classmethod
    def of(cls, statistic: Vector, count: int, df: Any) -> "FTest":
        if df == np.inf:
            return cls(statistic, special.chdtrc(count, count * statistic), (count, df))
        return cls(statistic, special.fdtrc(count, df, statistic), (count, df))


class Estimates(NamedTuple):
    """Arrays of one shape. `se` is NaN where there is no test."""

    coef: Any
    se: Any
    df: Any

    @property
    def t(self) -> Any:
        return ratio(self.coef, self.se)

    @property
    def p_values(self) -> Any:
        return 2 * special.stdtr(self.df, -np.abs(self.t))

    def margin(self, level: float) -> Any:
        return special.stdtrit(self.df, (1 + level) / 2) * self.se

    def limits(self, level: float) -> Any:
        """With a last axis for the lower and the upper one."""
        margin = self.margin(level)
        return np.stack((self.coef - margin, self.coef + margin), axis=-1)


@dataclass(frozen=True)
class Wald:
    """The `estimated` coefficients of response r have covariance `scale[r]^2 * root @ root.T`."""

    coef: Matrix
    """(responses, 1 + p), with the intercept first. NaN where there is no finite estimate."""
    estimated: Indices
    """(k,) positions among those."""
    root: Stack
    """(responses, k, k), or (1, k, k) if they share it."""
    scale: Vector
    df: Any
    """One number if only `scale` is estimated. If `root` is too, one for each coefficient, which
    is NaN where the data say nothing of its variance.
    """

    @property
    def estimates(self) -> Estimates:
        se, df = np.full((2, *self.coef.shape), np.nan)
        se[:, self.estimated] = self.scale[:, None] * np.linalg.norm(self.root, axis=2)
        df[:, self.estimated] = self.df
        return Estimates(self.coef, np.where((df > 0) & ~np.isnan(self.coef), se, np.nan), df)

    def test(self, contrasts: Matrix) -> FTest:
        """That these independent combinations of the estimated coefficients, (q, k), are all 0."""
        count, df = len(contrasts), self.df
        if count and np.ndim(df):
            df = self._joint_df(contrasts)
        involved = contrasts.any(axis=0)
        values = self.coef[:, self.estimated[involved]] @ contrasts[:, involved].T
        if not count or not df > 0 or np.isnan(values).any():
            return FTest.of(np.full(len(self.coef), np.nan), count, np.nan)
        # pinv, unlike solve, accepts the zero covariance of a constant response.
        roots = contrasts @ self.root
        sizes = np.linalg.norm(roots, axis=2, keepdims=True)
        sizes[sizes == 0] = 1.0
        scores = np.linalg.pinv(roots / sizes) @ (values[..., None] / sizes)
        return FTest.of(ratio((scores**2).sum(axis=(1, 2)), count * self.scale**2), count, df)

    def _joint_df(self, contrasts: Matrix) -> float:
        """From Hotelling's T-squared, with a Wishart matrix as variable as the covariance."""
        variances = (self.root**2).sum(axis=(0, 2))
        df, count = blended_df(contrasts**2 * variances, self.df), len(contrasts)
        wishart = count * (count + 1) / ((df**-0.5).sum() ** 2 + (1 / df).sum())
        spare = wishart - count + 1
        return float(matching_df(count, spare, wishart / spare)) if spare > 0 else np.nan


def blended_df(variances: Matrix, df: Vector) -> Vector:
    """For each row's sum of estimated variances, as if their errors were fully correlated."""
    shares = ratio(variances, variances.sum(axis=1, keepdims=True))
    return ratio(1.0, np.where(shares <= _NEGLIGIBLE, 0.0, shares / df).sum(axis=1))


def matching_df(count: int, df: Any, factor: Any) -> Any:
    """The denominator df of the F distribution that has the 5% point of `factor * F(count, df)`.

    Statistics and standard errors can then keep their textbook values.
    """
    return special.fdtridfd(count, 0.95, factor * special.fdtri(count, df, 0.95))


def ratio(numerator: Any, denominator: Any) -> Any:
    """Infinite or NaN after an exact fit or for a constant response."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.divide(numerator, denominator)
