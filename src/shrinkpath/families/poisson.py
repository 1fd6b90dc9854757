"""Counts."""

from dataclasses import dataclass

import numpy as np

from shrinkpath.families.base import LogLinear, Values, exp
from shrinkpath.runtime.records import record


@record("poisson")
@dataclass(frozen=True)
class Poisson(LogLinear):
    """y need not be whole, so rates with weights serve as well as counts with exposures."""

    name = "poisson"
    has_dispersion = False

    def deviance(self, y: Values, eta: Values) -> Values:
        return self.deviance_and_residual(y, eta)[0]

    def residual(self, y: Values, eta: Values) -> Values:
        return y - exp(eta)

    def deviance_and_residual(self, y: Values, eta: Values) -> tuple[Values, Values]:
        residual = y - exp(eta)
        deviance = np.log(y + (y == 0)) - eta
        deviance *= y
        deviance -= residual
        deviance *= 2
        return deviance, residual

    def curvature(self, y: Values, eta: Values) -> Values:
        return exp(eta)

    def variance(self, mean: Values) -> Values:
        return mean
