"""Scores that need no held-out rows: AIC, BIC, Mallows' Cp and generalised cross-validation."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import Vector
from shrinkpath.methods.generalised import for_family
from shrinkpath.methods.least_squares import LeastSquares
from shrinkpath.methods.path import DesignPath, NotApplicable
from shrinkpath.tuning.scores import Scores


def information(criterion: str, deviance: Any, n_parameters: Any, n: int) -> Any:
    """The deviance plus the price of the parameters: log n each for "bic", and otherwise 2."""
    return deviance + n_parameters * (math.log(n) if criterion == "bic" else 2.0)


def profile_deviance(rss: Any, n: int) -> Any:
    """-2 log likelihood of normal noise whose variance is estimated, less a constant."""
    return n * np.log(rss / n)


def exact_fit_error(design: Design) -> float:
    """Errors up to this are an exact fit and rounding."""
    standardizer = design.standardizer
    if design.sample.family.link_name != "identity":  # its deviance is not in the units of y
        return 1e-300
    tolerances = np.maximum(1e-12 * standardizer.response_norms, standardizer.response_tol)
    return max(float(tolerances @ tolerances), 1e-300)


def score_path(
    path: DesignPath, design: Design, criterion: str, noise_variance: float | None
) -> Scores:
    mean = scorer(design, criterion, noise_variance)(path.error, path.df)
    return Scores(mean, np.full(len(mean), np.nan), 0.0, np.empty((0, len(mean))))


def scorer(
    design: Design, criterion: str, noise_variance: float | None
) -> Callable[[Vector, Vector], Vector]:
    """From the errors and df of fits to their scores.

    Weights count as precisions here, so n is the number of rows.
    """
    n, responses, family = design.n, len(design.Y), design.sample.family
    least, fixed = exact_fit_error(design), design.n_fixed
    if criterion == "cp" and family.has_dispersion:
        noise_variance = noise_variance or estimate_noise(design)
    # The df of a multinomial fit count the coefficients of all classes.
    outputs = responses - 1 if family.name == "multinomial" else 1

    def score(error: Vector, df: Vector) -> Vector:
        error, used = np.maximum(error, least), df + fixed * outputs
        rss = error * design.weight
        if criterion != "gcv" and not family.has_dispersion:
            return information(criterion, rss / (noise_variance or 1.0), used, n)
        if criterion != "gcv" and noise_variance is not None:
            return information(criterion, rss / noise_variance - n * responses, responses * used, n)
        # A fit that spends every row says nothing of its own error.
        spare = n - used / outputs
        if criterion == "gcv":
            unknown = np.full(len(error), np.inf)
            return np.divide(error * n**2, spare**2, out=unknown, where=spare > 1e-8)
        mean = information(criterion, profile_deviance(rss, n * responses), responses * used, n)
        return np.where(spare > 1e-8, mean, np.inf)

    return score


def estimate_noise(design: Design) -> float:
    """From the residuals of the unpenalised fit on all columns."""
    if design.rank_bound == design.p:
        sample, method = design.sample, LeastSquares()
        full = (method if sample.is_least_squares else for_family(method, sample.family)).path(
            design
        )
        if (spare := design.n - design.n_fixed - full.df[0]) > 0:
            error = max(full.error[0], exact_fit_error(design))
            return error * design.weight / (spare * len(design.Y))
    raise NotApplicable(
        f"Cp needs the noise variance, which n = {design.n} rows cannot estimate beside "
        f"p = {design.p + len(design.standardizer.kept)} columns. Give noise_variance, or use "
        'criterion="cv".'
    )
