"""Prediction limits under a log link, where the spread of the response grows with its mean.

Limits have the shape (rows, 2), and means (rows, 1).
"""

import numpy as np

from shrinkpath.families.base import Family
from shrinkpath.linalg.arrays import Matrix, Vector


def extended(limits: Matrix, means: Matrix, centres: Vector, family: Family) -> Matrix:
    """Beyond the outer bands, as with a larger exposure, errors follow the family's variance.

    Only the gamma keeps its shape as the mean falls. The others stay as wide as the lowest band.
    """

    def deviation(mean: Matrix) -> Matrix:
        mean = np.maximum(mean, 1e-100)
        return mean / np.sqrt(family.fisher_weights(np.log(mean)))

    nearest = means.clip(centres[0] if family.name == "gamma" else 0.0, centres[-1])
    return np.maximum(means + (limits - means) * (deviation(means) / deviation(nearest)), 0.0)


def widened_in_logarithm(limits: Matrix, means: Matrix, unknown: Matrix) -> Matrix:
    """`unknown` is the margin, in the linear predictor, for what each row lacks."""
    with np.errstate(divide="ignore", invalid="ignore"):
        wider = means * np.exp([-1, 1] * np.hypot(np.log(limits / means), unknown))
    return np.where((unknown > 0) & (means > 0) & (limits > 0), wider, limits)
