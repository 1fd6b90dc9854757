"""Positive amounts whose spread is proportional to their size."""

from dataclasses import dataclass

import numpy as np

from shrinkpath.families.base import LogLinear, Unsuited, Values, exp, first
from shrinkpath.linalg.arrays import Vector
from shrinkpath.runtime.records import record


@record("gamma")
@dataclass(frozen=True)
class Gamma(LogLinear):
    name = "gamma"

    def deviance(self, y: Values, eta: Values) -> Values:
        return self.deviance_and_residual(y, eta)[0]

    def residual(self, y: Values, eta: Values) -> Values:
        return self.curvature(y, eta) - 1

    def deviance_and_residual(self, y: Values, eta: Values) -> tuple[Values, Values]:
        excess = np.log(y) - eta
        residual = exp(excess) - 1
        return 2 * np.abs(residual - excess), residual

    def curvature(self, y: Values, eta: Values) -> Values:
        return exp(np.log(y) - eta)

    def variance(self, mean: Values) -> Values:
        return mean**2

    def unsuited(self, y: Vector) -> Unsuited | None:
        advice = 'The gamma family needs values above 0. For zeros too, use family="tweedie".'
        negative = 'The gamma family needs values above 0. Use family="gaussian" or "huber".'
        return first(y < 0, negative) or first(y == 0, advice)
