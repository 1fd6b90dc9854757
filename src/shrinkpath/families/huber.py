"""Squared error for small residuals and absolute error for large ones (ESL 10.6)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkpath.families.base import Family, require_between
from shrinkpath.families.derivatives import HUBER, Form
from shrinkpath.linalg.arrays import Matrix, Vector
from shrinkpath.runtime.records import record

# The median absolute value of a standard normal, to the digits that R's rlm uses.
_NORMAL_MEDIAN = 0.6745


@record("huber")
@dataclass(frozen=True)
class Huber(Family):
    """A loss that outliers in y cannot dominate.

    It is ``r**2`` for a residual r up to ``delta = threshold * scale``, and
    ``2 * delta * abs(r) - delta**2`` beyond.

    Parameters
    ----------
    threshold : float, default 1.345
        In standard deviations of the noise. The default is 95% efficient if the noise is normal.
    scale : float, optional
        That standard deviation. By default it is the median absolute residual over 0.6745, as in
        R's `rlm`, and a fitted model has it as `family_.scale`.
    """

    threshold: float = 1.345
    scale: float | None = None
    name = "huber"
    loss_name = "Huber loss"

    def __post_init__(self) -> None:
        require_between("threshold", self.threshold, 0, np.inf)
        if self.scale is not None:
            require_between("scale", self.scale, 0, np.inf)

    @property
    def delta(self) -> float:
        assert self.scale is not None, "the scale has to be estimated first"
        return self.threshold * self.scale

    @property
    def form(self) -> Form:
        return Form(HUBER, float(self.delta))

    def start(self, y: Matrix, shares: Vector, offset: Any) -> Vector:
        return np.array([weighted_median(y[0] - offset, shares)])


def robust_scale(residuals: Vector, shares: Vector) -> float:
    """The standard deviation of normal noise with this median absolute residual."""
    return weighted_median(np.abs(residuals), shares) / _NORMAL_MEDIAN


def weighted_median(values: Vector, shares: Vector) -> float:
    """Whole weights give the median of the repeated values."""
    if shares.min() == shares.max():
        return float(np.median(values))
    order = values.argsort()
    below = shares[order].cumsum()
    middle = below.searchsorted(below[-1] * (0.5 + np.array([-1e-12, 1e-12])))
    return float(values[order[middle]].mean())
