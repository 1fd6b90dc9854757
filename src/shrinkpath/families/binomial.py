"""Two classes: logistic regression (ESL 4.4)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit

from shrinkpath.families.base import Family, Unsuited, Values, first
from shrinkpath.linalg.arrays import Matrix, Vector
from shrinkpath.runtime.records import record


@record("binomial")
@dataclass(frozen=True)
class Binomial(Family):
    """y is 1 for the second class and 0 for the first."""

    name = "binomial"
    link_name = "logit"
    has_classes = True
    has_dispersion = False

    def link(self, mean: Values) -> Values:
        return logit(mean)

    def inverse_link(self, eta: Values) -> Values:
        return expit(eta)

    def deviance(self, y: Values, eta: Values) -> Values:
        return self.deviance_and_residual(y, eta)[0]

    def residual(self, y: Values, eta: Values) -> Values:
        return self.deviance_and_residual(y, eta)[1]

    def deviance_and_residual(self, y: Values, eta: Values) -> tuple[Values, Values]:
        # In terms of the odds against the row's own class, nothing cancels or overflows.
        sign = 2 * y - 1
        against = eta * -sign
        odds = np.exp(np.minimum(against, 700.0))
        deviance = np.maximum(np.log1p(odds), against)
        deviance *= 2
        odds /= odds + 1
        odds *= sign
        return deviance, odds

    def curvature(self, y: Values, eta: Values) -> Values:
        odds = np.exp(-np.abs(eta))
        return odds / (1 + odds) ** 2

    def variance(self, mean: Values) -> Values:
        return mean * (1 - mean)

    def start(self, y: Matrix, shares: Vector, offset: Any) -> Vector:
        mean = np.clip(y @ shares, shares.min() / 2, 1 - max(shares.min() / 2, 1e-15))
        return logit(mean) - np.sum(offset * shares)

    def unsuited(self, y: Vector) -> Unsuited | None:
        advice = 'The binomial family needs two classes. For more, use family="multinomial".'
        return first((y != 0) & (y != 1), advice)
