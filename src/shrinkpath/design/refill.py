"""Each training set fills missing values with its own means, so nothing leaks from other rows.

The encoded columns hold one fill value for all folds. A training set moves it by adding a multiple
of the indicator, the *refill*. All moments here are of the columns of [X Y].
"""

import numpy as np

from shrinkpath.design.sample import Sample
from shrinkpath.linalg.arrays import NOISE, Indices, Vector

NO_REFILL = np.empty(0)
# A fill value this close to the mean, in standard deviations, is that mean summed in another order.
_SAME_MEAN = 1e-10
# What cancelling leaves of a variance or a mean.
_CANCELLED = 1e-13


def find_refill(sample: Sample, origin: Vector, offset: Vector, variance: Vector) -> Vector:
    """What to add to each fill value. Exactly 0 for the rows that it was learnt from."""
    filled, flags = sample.structure.missing.T
    observed = 1 - (origin + offset)[flags]
    excess = origin[filled] - sample.fill_values + offset[filled]
    rounding = _SAME_MEAN * np.sqrt(variance[filled]) + NOISE * np.abs(sample.fill_values)
    moves = (observed > 0) & (np.abs(excess) > rounding)
    return np.divide(excess, observed, out=np.zeros(len(flags)), where=moves)


def clear_constants(
    sample: Sample, origin: Vector, offset: Vector, variance: Vector, before: Vector
) -> Indices:
    """The columns that the refill made constant. Clears their rounding from the new moments.

    `before` is the variance without the refill.
    """
    filled = sample.structure.missing[:, 0]
    constant = variance[filled] <= _CANCELLED * before[filled]
    zero = np.abs(origin + offset)[filled] <= _CANCELLED * np.abs(sample.fill_values)
    variance[filled[constant]] = 0.0
    offset[filled[constant & zero]] = -origin[filled[constant & zero]]
    return filled[constant]
