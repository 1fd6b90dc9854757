"""Scores that need no held-out rows: AIC, BIC, Mallows' Cp and generalised cross-validation."""

import math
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
    """Weights count as precisions here, so n is the number of rows."""
    n, responses, family = design.n, len(design.Y), design.sample.family
    error = np.maximum(path.error, exact_fit_error(design))
    rss, used = error * design.weight, path.df + design.n_fixed
    # A fit that spends every row says nothing of its own error.
    spare = np.maximum(n - used, 0.0)
    mean: Vector
    if family.name == "multinomial":  # its df count the coefficients of all classes
        used = path.df + design.n_fixed * (responses - 1)
        spare = np.maximum(n - used / (responses - 1), 0.0)
    if criterion != "gcv" and not family.has_dispersion:
        mean = information(criterion, rss / (noise_variance or 1.0), used, n)
    elif criterion == "gcv":
        mean = np.divide(
            error * n**2, spare**2, out=np.full(len(error), np.inf), where=spare > 1e-8
        )
    elif criterion == "cp" or noise_variance is not None:
        deviance = rss / (noise_variance or estimate_noise(design)) - n * responses
        mean = information(criterion, deviance, responses * used, n)
    else:
        deviance = profile_deviance(rss, n * responses)
        mean = np.where(spare > 1e-8, information(criterion, deviance, responses * used, n), np.inf)
    return Scores(mean, np.full(len(mean), np.nan), 0.0, np.empty((0, len(mean))))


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
