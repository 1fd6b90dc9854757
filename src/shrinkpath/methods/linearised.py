"""Near its minimum any loss is a weighted sum of squares, so least squares can give its tests."""

from collections.abc import Callable
from dataclasses import replace
from operator import add

import numpy as np
from scipy import special

from shrinkpath.design.base import Design
from shrinkpath.design.sample import Sample
from shrinkpath.design.structure import Structure
from shrinkpath.families.base import Family
from shrinkpath.families.huber import Huber
from shrinkpath.families.quantile import Quantile
from shrinkpath.linalg.arrays import Matrix, Vector

Step = Callable[[Vector, Vector, Vector], tuple[Vector, Vector]]
"""From y, the linear predictor and the weights: each row's curvature, and its residual."""

# A row keeps this share of a typical curvature, so that the columns keep their rank.
_LEAST_CURVATURE = 1e-13
_NORMAL_IQR = 1.34


def linear_predictor(sample: Sample, estimates: Matrix) -> Matrix:
    """(responses, rows), for estimates of shape (responses, 1 + p)."""

    def of_slab(part: Sample) -> list[Matrix]:
        eta = (part.X @ estimates[:, 1:].T).T + estimates[:, :1]
        return [eta if part.offset is None else eta + part.offset]

    return np.hstack(sample.reduce(of_slab, add))


def working_sample(sample: Sample, eta: Vector, step: Step, structure: Structure) -> Sample:
    """The sample whose least-squares fit is one more Newton step from this linear predictor."""
    weights = np.ones(len(eta)) if sample.weights is None else sample.weights
    curvature, residual = step(sample.Y[:, 0], eta, weights)
    response = residual / curvature
    response += eta if sample.offset is None else eta - sample.offset
    return Sample(sample.X, response[:, None], weights * curvature, structure)


def frozen_structure(design: Design) -> Structure:
    """The structure with this design's reference levels and fill values, whatever the weights."""
    structure, references = design.sample.structure, design.standardizer.references
    return replace(structure, missing=structure.missing[:0], references=references)


def fisher_step(family: Family, typical: float) -> Step:
    """With the expected curvature, the residual sum of squares is Pearson's statistic."""
    least = _LEAST_CURVATURE * family.fisher_weights(family.link(np.array([typical])))

    def step(y: Vector, eta: Vector, weights: Vector) -> tuple[Vector, Vector]:
        return np.maximum(family.fisher_weights(eta), least), family.residual(y, eta)

    return step


def newton_step(family: Family) -> Step:
    return lambda y, eta, weights: (family.curvature(y, eta), family.residual(y, eta))


def huber_step(family: Huber, design: Design, eta: Vector, n_coef: int) -> Step:
    """Huber's pseudo-observations, with his correction for small samples, as in R's `rlm`."""
    rows = np.flatnonzero(np.abs(design.sample.Y[:, 0] - eta) <= family.delta)
    near = max(design.sample.weights_of(rows).sum() / design.weight, 1 / design.n)
    factor = (1 + n_coef * (1 - near) / (near * max(design.n - 1, 1))) / near
    return lambda y, eta, weights: (np.ones(len(y)), factor * family.residual(y, eta))


def density_step(family: Quantile, sample: Sample, eta: Vector) -> Step | None:
    """Powell's kernel estimate of the noise's density at the quantile, if there is any noise.

    Its bandwidth is Hall and Sheather's. A weight is the reciprocal of the noise's scale.
    """
    level, rows = family.level, sample.rows
    eta = eta[rows]
    residuals = (sample.Y[rows, 0] - eta) * sample.weights_of(rows)
    rounding = 1e-12 * float(np.abs(eta).max() * sample.weights_of(rows).max())
    deviation, between = residuals.std(ddof=1), _interquartile_range(residuals)
    if not deviation > rounding:
        return None
    z = special.ndtri(level)
    density = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    span = np.cbrt(1.5 * (special.ndtri(0.975) * density) ** 2 / (2 * z**2 + 1) / len(rows))
    while span >= min(level, 1 - level):
        span /= 2
    spread = min(deviation, between / _NORMAL_IQR) if between > rounding else deviation
    width = spread * (special.ndtri(level + span) - special.ndtri(level - span))

    def step(y: Vector, eta: Vector, weights: Vector) -> tuple[Vector, Vector]:
        residuals = (y - eta) * weights
        kernel = np.maximum(np.exp(-((residuals / width) ** 2) / 2), _LEAST_CURVATURE)
        curvature = np.maximum(weights, 1e-300) * kernel / (width * np.sqrt(2 * np.pi))
        return curvature, np.where(residuals < -rounding, level - 1, level)

    return step


def _interquartile_range(values: Vector) -> float:
    """Sorting is quicker than `np.quantile`, which partitions once for each end of each."""
    places = np.array([0.25, 0.75]) * (len(values) - 1)
    return float(np.ptp(np.interp(places, np.arange(len(values)), np.sort(values))))


def typical_response(design: Design) -> float:
    """The size of the first response: above 0, and below 1 if it marks a class."""
    standardizer = design.standardizer
    mean = standardizer.centre[len(standardizer.deviations)]
    return float(abs(mean) or standardizer.response_norms[0]) / 2 or 0.5
