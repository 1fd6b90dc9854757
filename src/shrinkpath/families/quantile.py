"""Quantiles of the response."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkpath.families.base import Family, Values, require_between
from shrinkpath.families.derivatives import Form
from shrinkpath.linalg.arrays import Matrix, Vector
from shrinkpath.runtime.records import record


@record("quantile")
@dataclass(frozen=True)
class Quantile(Family):
    """The loss ``level * r`` for a residual r above 0, and ``(level - 1) * r`` below.

    The deviance is twice that, which for the median is the absolute error.

    Parameters
    ----------
    level : float, default 0.5
        The share of responses that should lie below the prediction.
    """

    level: float = 0.5
    name = "quantile"
    loss_name = "quantile loss"
    is_smooth = False

    def __post_init__(self) -> None:
        require_between("level", self.level, 0, 1)

    @property
    def form(self) -> Form:
        raise TypeError("The quantile loss has a kink, so Newton steps cannot minimise it.")

    def deviance(self, y: Values, eta: Values) -> Values:
        return 2 * (y - eta) * self.residual(y, eta)

    def residual(self, y: Values, eta: Values) -> Values:
        return self.level - (y < eta).astype(np.float64)

    def curvature(self, y: Values, eta: Values) -> Values:
        return np.zeros_like(eta)

    def start(self, y: Matrix, shares: Vector, offset: Any) -> Vector:
        weights = None if shares.min() == shares.max() else shares  # weights need a full sort
        return np.quantile(y - offset, self.level, axis=1, weights=weights, method="inverted_cdf")
