"""What the limits of T-squared and Q rest on: held-out rows or, without those, normal theory."""

import numpy as np
from scipy import special

from shrinkpath.design.base import Design
from shrinkpath.design.options import DesignOptions
from shrinkpath.design.sample import Sample, dense
from shrinkpath.tuning.bands import evenly

# A copy this large costs little beside the fit. Part of the rows serves only if it is many.
_MOST_ENTRIES, _MOST_ROWS, _FEWEST_OF_MORE, _FEWEST_ROWS = 2**18, 1000, 250, 20


def excerpt(design: Design) -> tuple[Sample, DesignOptions] | None:
    """A copy of the rows to hold out in turn. None for a stream, or too few or too wide rows."""
    sample = design.sample
    most = min(_MOST_ENTRIES // sample.X.shape[1], _MOST_ROWS)
    if not isinstance(sample.Y, np.ndarray) or design.n < _FEWEST_ROWS:
        return None
    if most < min(design.n, _FEWEST_OF_MORE):
        return None
    rows = sample.rows[evenly(design.n, most)]
    weights = None if sample.weights is None else sample.weights[rows]
    return Sample(
        dense(sample.block(rows)), sample.Y[rows], weights, sample.structure
    ), design.options


def normal_t_squared(level: float, k: int, n: int, spare: int) -> float:
    """For k components of n rows, which leave `spare` degrees of freedom."""
    if k == 0:
        return 0.0
    inflation = 1 + (n - spare - k) / n
    return float(inflation * k * (spare + k) / (spare + 1) * special.fdtri(k, spare + 1, level))


def normal_q(
    level: float, k: int, n: int, spare: int, moments: tuple[float, float], p: int
) -> float:
    """The quantile of a scaled chi-square with the residuals' mean and variance (Box).

    It is widened because the components were fitted to the training rows.
    """
    mean, spread = moments
    if spare < 2:
        return np.inf
    # Few rows make the residuals look more correlated than they are: take out that bias.
    lumpiness = (spread / mean**2 - 1 / spare) * spare**2 / ((spare - 1) * (spare + 2))
    lumpiness = max(lumpiness, 1 / p)
    # Error in the loadings multiplies a new row's residual by 1 plus its leverage.
    inflation = (1 + (n - spare - k) / n) * (1 + k / (spare - 1))
    degrees = 1 / (lumpiness * (1 + 1 / spare) + k / (spare * (spare + k)))
    return float(mean * n / spare * inflation * special.chdtri(degrees, 1 - level) / degrees)
