"""Least squares on a few columns, within bounds."""

import numpy as np
from scipy.optimize import lsq_linear, nnls

from shrinkpath.linalg.arrays import NOISE, Matrix, Vector


def bounded_lstsq(columns: Matrix, y: Vector, norms: Vector, bounds: Matrix) -> Vector:
    """`bounds` is (2, k). A coefficient within rounding of a bound is exactly there."""
    (low, high), size = bounds, np.linalg.norm(y) or 1.0
    coef, free = low.copy(), low < high
    units = size / norms[free]
    scaled, rest = columns[:, free] / norms[free], (y - columns[:, ~free] @ low[~free]) / size
    if not free.any():
        return coef
    if not low.any() and np.isinf(high).all():
        coef[free] = units * nnls(scaled, rest, maxiter=100 * len(low))[0]
    else:
        limits, steps = tuple(bounds[:, free] / units), 100 * len(low)
        coef[free] = units * lsq_linear(scaled, rest, limits, "bvls", NOISE, max_iter=steps).x
    near = 10 * NOISE * size / norms
    return np.where(coef <= low + near, low, np.where(coef >= high - near, high, coef))
