"""Several classes, with a linear predictor for each."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkpath.families.base import Family, Values
from shrinkpath.families.derivatives import MULTINOMIAL, Form
from shrinkpath.linalg.arrays import Matrix, Vector
from shrinkpath.runtime.records import record


@record("multinomial")
@dataclass(frozen=True)
class Multinomial(Family):
    """y has a 0/1 response for each class. The probabilities are proportional to exp(eta)."""

    name = "multinomial"
    form = Form(MULTINOMIAL)
    link_name = "logit"
    has_classes = True
    has_dispersion = False

    def link(self, mean: Values) -> Values:
        logarithms = np.log(mean)
        return logarithms - logarithms.mean(axis=-2, keepdims=True)

    def inverse_link(self, eta: Values) -> Values:
        odds = np.exp(eta - eta.max(axis=-2, keepdims=True))
        return odds / odds.sum(axis=-2, keepdims=True)

    def start(self, y: Matrix, shares: Vector, offset: Any) -> Vector:
        return self.link(np.maximum(y @ shares, shares.min() / 2)[:, None])[:, 0]
