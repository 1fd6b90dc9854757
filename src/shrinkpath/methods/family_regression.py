"""An unpenalised fit of any family, with all that its tests and intervals need."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.routing import whole_design
from shrinkpath.design.stream import unsplit
from shrinkpath.families.base import Family, LogLinear
from shrinkpath.families.huber import Huber
from shrinkpath.families.quantile import Quantile
from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.methods import linearised
from shrinkpath.methods.coef_covariance import CoefCovariance
from shrinkpath.methods.regression import Regression
from shrinkpath.methods.sandwich import Sandwich
from shrinkpath.methods.separation import Separation
from shrinkpath.methods.wald import FTest, ratio
from shrinkpath.runtime.records import record


@record("family-regression")
@dataclass(frozen=True, kw_only=True)
class FamilyRegression(Regression):
    """The fields of `Regression` are those of the weighted least squares that stands in for it."""

    family: Family
    deviance: float
    null_deviance: float
    separation: Separation | None

    @classmethod
    def around(cls, regression: Regression, **own: Any) -> Self:
        return cls(**{f.name: getattr(regression, f.name) for f in fields(Regression)} | own)

    @property
    def noise(self) -> Vector:
        """The dispersion."""
        return np.ones(1) if self.family.has_classes else self.rss / self.noise_df

    @property
    def noise_df(self) -> float:
        """Separated rows are fitted exactly, so they say nothing of the dispersion."""
        if self.family.has_classes:
            return np.inf
        lost = self.separation.n_rows - self.separation.n_directions if self.separation else 0
        return self.df_resid - lost if self.df_resid > lost else np.nan

    @property
    def n_predictors(self) -> int:
        """How many coefficients each column has that are free to vary."""
        return max(len(self.estimates) - 1, 1)

    @property
    def r2(self) -> Vector:
        return 1 - ratio(np.array([self.deviance]), self.null_deviance)

    @property
    def adjusted_r2(self) -> Vector:
        return 1 - (1 - self.r2) * (self.n - self.is_centred) / (self.df_resid or np.nan)

    @property
    def finite_estimates(self) -> Matrix:
        unbounded = self.separation is not None and self.separation.unbounded
        return np.where(unbounded, np.nan, self.estimates)

    @property
    def has_deviance_tests(self) -> bool:
        """Whether a rise in deviance, over the dispersion, has a known distribution."""
        likelihood = self.family.has_classes or isinstance(self.family, LogLinear)
        return likelihood and self.sandwich is None

    @property
    def overall_test(self) -> FTest:
        if not self.has_deviance_tests or self.constant is not None:
            return super().overall_test
        fall = np.array([self.null_deviance - self.deviance])
        return self.test_of_rise(fall, self.rank * self.n_predictors)


def linearised_regression(
    design: Design,
    family: Family,
    estimates: Matrix,
    eta: Vector,
    kind: str | None,
    groups: Indices | None,
) -> Regression:
    """For a family with one linear predictor, `eta`. `kind` is that of any sandwich."""
    n_coef, step = design.n_fixed + len(design.ordered_factor[0]), None
    if isinstance(family, Quantile):
        step = linearised.density_step(family, design.sample, eta)
    elif isinstance(family, Huber) and kind is None:
        step = linearised.huber_step(family, design, eta, n_coef)
    elif isinstance(family, Huber):
        step = linearised.newton_step(family)
    else:
        step = linearised.fisher_step(family, linearised.typical_response(design))
    if step is None:
        return replace(Regression.in_order(design, polish=False), estimates=estimates)

    structure = linearised.frozen_structure(design)
    sample = linearised.working_sample(design.sample, eta, step, structure)
    working = whole_design(unsplit(sample), design.options)
    regression = replace(Regression.in_order(working, polish=False), estimates=estimates)
    if kind is not None:
        return regression.robust(kind, sample, groups)
    if isinstance(family, Quantile) and regression.has_tests and n_coef:
        return replace(regression, sandwich=_kernel_sandwich(design, family, regression))
    return regression


def _kernel_sandwich(design: Design, family: Quantile, regression: Regression) -> Sandwich:
    """Every row's score has the variance level * (1 - level), times its squared weight."""
    bread, sample = regression.covariance, design.sample
    assert bread is not None
    if sample.weights is not None:
        structure = linearised.frozen_structure(design)
        squared = replace(sample, weights=sample.weights**2, structure=structure)
        design = whole_design(unsplit(squared), design.options)
    scores = _gram_in_basis(CoefCovariance.of(design), bread)
    meat, k = family.level * (1 - family.level) * scores, len(scores)
    return Sandwich("kernel", design.n, meat[None], np.full(k, regression.df_resid), np.ones(k))


def _gram_in_basis(own: CoefCovariance, basis: CoefCovariance) -> Matrix:
    """X'WX of one design, for the columns that `basis.scores` makes of X."""
    rows = np.zeros((own.rank, len(own.centre)))
    rows[:, own.columns] = own.rows[:, : len(own.columns)]
    scores = rows[:, basis.estimated] @ basis.root
    if own.intercept_variance:
        centre = basis.scores(own.centre[None]) / np.sqrt(own.intercept_variance)
        scores = np.vstack((centre, np.column_stack((np.zeros(own.rank), scores))))
    return scores.T @ scores
