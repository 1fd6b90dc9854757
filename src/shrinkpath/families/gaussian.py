"""Squared error."""

from dataclasses import dataclass

import numpy as np

from shrinkpath.families.base import Family, Values
from shrinkpath.families.derivatives import HUBER, Form
from shrinkpath.runtime.records import record


@record("gaussian")
@dataclass(frozen=True)
class Gaussian(Family):
    """It has its formulas in NumPy too, so that squared error compiles no kernel for them."""

    name = "gaussian"
    loss_name = "squared error"
    form = Form(HUBER, np.inf)

    def deviance(self, y: Values, eta: Values) -> Values:
        return (y - eta) ** 2

    def residual(self, y: Values, eta: Values) -> Values:
        return y - eta

    def curvature(self, y: Values, eta: Values) -> Values:
        return np.ones_like(eta)


GAUSSIAN = Gaussian()
