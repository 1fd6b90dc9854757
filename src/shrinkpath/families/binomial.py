"""Two classes: logistic regression (ESL 4.4)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit

from shrinkpath.families.base import Family, Unsuited, Values, first
from shrinkpath.families.derivatives import BINOMIAL, Form
from shrinkpath.linalg.arrays import Matrix, Vector
from shrinkpath.runtime.records import record


@record("binomial")
@dataclass(frozen=True)
class Binomial(Family):
    """y is 1 for the second class and 0 for the first."""

    name = "binomial"
    form = Form(BINOMIAL)
    link_name = "logit"
    has_classes = True
    has_dispersion = False

    def link(self, mean: Values) -> Values:
        return logit(mean)

    def inverse_link(self, eta: Values) -> Values:
        return expit(eta)

    def start(self, y: Matrix, shares: Vector, offset: Any) -> Vector:
        mean = np.clip(y @ shares, shares.min() / 2, 1 - max(shares.min() / 2, 1e-15))
        return logit(mean) - np.sum(offset * shares)

    def unsuited(self, y: Vector) -> Unsuited | None:
        advice = 'The binomial family needs two classes. For more, use family="multinomial".'
        return first((y != 0) & (y != 1), advice)
