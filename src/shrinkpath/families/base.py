"""What a solver, a metric or an estimator may ask of a loss."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkpath.families.derivatives import (
    CURVATURE,
    DEVIANCE,
    LARGEST_EXPONENT,
    RESIDUAL,
    Form,
    tabulate,
)
from shrinkpath.linalg.arrays import Matrix, Vector

Values = NDArray[np.float64]


class Unsuited(NamedTuple):
    """The first response that a family cannot take."""

    row: int
    advice: str


@dataclass(frozen=True)
class Family(ABC):
    """A loss of the response y and the linear predictor eta. A fit minimises half its deviance.

    Functions work entry by entry and broadcast. Only the multinomial has several responses, one
    for each class, and it takes them along the last axis but one: (..., classes, rows).
    """

    name: ClassVar[str]
    link_name: ClassVar[str] = "identity"
    loss_name: ClassVar[str] = "deviance"
    has_classes: ClassVar[bool] = False
    """Whether y holds 0/1 marks of classes."""
    has_dispersion: ClassVar[bool] = True
    """Whether the likelihood has a scale to estimate. Otherwise the deviance is -2 log of it."""
    is_smooth: ClassVar[bool] = True

    def link(self, mean: Values) -> Values:
        return mean

    def inverse_link(self, eta: Values) -> Values:
        return eta

    @property
    @abstractmethod
    def form(self) -> Form:
        """Which of the formulas in `derivatives` are this family's."""

    def deviance(self, y: Values, eta: Values) -> Values:
        """The unit deviance. A row's is the sum over its responses."""
        return tabulate(self.form, DEVIANCE, y, eta)

    def residual(self, y: Values, eta: Values) -> Values:
        """Minus the derivative in eta of half the deviance: y less its mean, for most."""
        return tabulate(self.form, RESIDUAL, y, eta)

    def curvature(self, y: Values, eta: Values) -> Values:
        """The second derivative in eta of half the deviance: the weights of a Newton step."""
        return tabulate(self.form, CURVATURE, y, eta)

    def fisher_weights(self, eta: Values) -> Values:
        """The expected curvature, on which standard errors rest."""
        return self.curvature(self.inverse_link(eta), eta)

    def start(self, y: Matrix, shares: Vector, offset: Any) -> Vector:
        """For each row of y, a finite intercept at or near that of the model with no column."""
        return (y - offset) @ shares

    def unsuited(self, y: Vector) -> Unsuited | None:
        return None

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class LogLinear(Family):
    """The mean is exp(eta), and the variance is proportional to a power of the mean."""

    link_name = "log"

    def link(self, mean: Values) -> Values:
        with np.errstate(divide="ignore"):
            return np.log(mean)

    def inverse_link(self, eta: Values) -> Values:
        """It never overflows, so a wild fit has a huge loss and not an undefined one."""
        return np.exp(np.minimum(eta, LARGEST_EXPONENT))

    def start(self, y: Matrix, shares: Vector, offset: Any) -> Vector:
        highest = np.max(offset)
        exposure = np.exp(offset - highest + np.zeros(len(shares))) @ shares
        return np.log(np.where(y.any(axis=1), y @ shares, 0.5 / len(shares)) / exposure) - highest

    def unsuited(self, y: Vector) -> Unsuited | None:
        advice = f'The {self} family needs values of 0 or more. Use family="gaussian" or "huber".'
        return first(y < 0, advice)


def first(wrong: NDArray[np.bool_], advice: str) -> Unsuited | None:
    return Unsuited(int(wrong.argmax()), advice) if wrong.any() else None


def require_between(name: str, value: Any, low: float, high: float) -> None:
    real = isinstance(value, int | float | np.integer | np.floating) and not isinstance(value, bool)
    if not real or not low < value < high:
        span = f"above {low:g}" if high == np.inf else f"between {low:g} and {high:g}"
        raise ValueError(f"{name} must be a number {span}, not {value!r}.")
