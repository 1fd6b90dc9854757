"""From an unpenalised fit of any family to its tests."""

from dataclasses import replace
from operator import add

import numpy as np
from scipy import special

from shrinkpath.design.base import Design
from shrinkpath.design.sample import Sample
from shrinkpath.families.base import Family
from shrinkpath.families.gamma import Gamma
from shrinkpath.families.poisson import Poisson
from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.methods.class_contrasts import ClassContrasts, contrast_root
from shrinkpath.methods.family_problem import FamilyPath
from shrinkpath.methods.family_regression import FamilyRegression, linearised_regression
from shrinkpath.methods.linearised import linear_predictor
from shrinkpath.methods.regression import Regression
from shrinkpath.methods.separation import find_separation


def estimates_of(design: Design, fit: FamilyPath) -> Matrix:
    """(responses, 1 + p), with the intercept first. Classes are set against the first."""
    columns, coef, intercept = fit.models(design)
    estimates = np.zeros((len(design.Y), 1 + len(design.standardizer.deviations)))
    estimates[:, 0], estimates[:, 1 + columns] = intercept[0], coef[0]
    return estimates - estimates[0] if len(estimates) > 1 else estimates


def family_regression(
    design: Design, fit: FamilyPath, null_deviance: float, kind: str | None, groups: Indices | None
) -> FamilyRegression:
    """`design` has all the rows of its sample. `kind` is that of the sandwich, if one is wanted."""
    family, estimates = fit.family, estimates_of(design, fit)
    deviance = float(fit.error[0]) * design.weight
    own = {"family": family, "deviance": deviance, "null_deviance": null_deviance}
    eta = linear_predictor(design.sample, estimates)
    own |= {"estimates": estimates, "separation": find_separation(design, family, estimates, eta)}
    if design.rank_bound < design.p:
        rank, unknown = design.rank_bound, np.full(1, np.nan)
        nothing = Regression(estimates, design.n, rank, 0, unknown, unknown, None, unknown)
        return FamilyRegression.around(nothing, **own)
    if len(estimates) == 1:
        regression = linearised_regression(design, family, estimates, eta[0], kind, groups)
        return FamilyRegression.around(regression, **own)
    plain = Regression.in_order(design, polish=False)
    assert plain.covariance is not None
    root = contrast_root(design.sample, plain.covariance, estimates)
    contrasts = ClassContrasts.around(replace(plain, constant=None), root=root, **own)
    return contrasts if kind is None else contrasts.robust(kind, design.sample, groups)


def log_likelihood(design: Design, family: Family, deviance: float) -> float:
    """As in R, for the families that are not Gaussian. NaN for those that have none."""

    def total(of_y: Vector, part: Sample) -> float:
        return float(of_y.sum() if part.weights is None else of_y @ part.weights)

    def saturated(part: Sample) -> float:
        y = part.Y[:, 0]
        if y.max() < len(y) and np.array_equal(counts := y.astype(np.int64), y):
            y, times = np.arange(counts.max() + 1), np.bincount(counts, part.weights)
            return float((special.xlogy(y, y) - y - special.gammaln(y + 1)) @ times)
        return total(special.xlogy(y, y) - y - special.gammaln(y + 1), part)

    if family.has_classes:
        return -deviance / 2
    if isinstance(family, Poisson):
        return design.sample.reduce(saturated, add) - deviance / 2
    if isinstance(family, Gamma) and deviance > 0:
        shape = design.weight / deviance
        logs = design.sample.reduce(lambda part: total(np.log(part.Y[:, 0]), part), add)
        return design.weight * (shape * np.log(shape) - shape - special.gammaln(shape) - 0.5) - logs
    return np.nan
