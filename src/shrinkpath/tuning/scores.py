"""Estimates of prediction error along a path, and the rules that pick a fit from them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shrinkpath.linalg.arrays import Matrix, Stack, Vector
from shrinkpath.runtime.records import record

_TIE = 1e-10


class Scores(NamedTuple):
    """For each fit of a path. Lower is better."""

    mean: Vector
    se: Vector
    tolerance: float
    """Differences below this are rounding."""
    folds: Matrix
    """(folds, m): the mean squared error in each fold, if there were folds."""
    predicted: Sequence[Stack] = ()
    """For each fold, `HeldOut.predicted`. Empty unless every fold has that."""

    def minimum(self) -> int:
        """The simplest fit whose score equals the lowest."""
        lowest = self.mean[self.mean.argmin()]
        return int((self.mean <= lowest + _TIE * abs(lowest) + self.tolerance).argmax())

    def one_se(self) -> int:
        """The simplest fit within one standard error of the minimum."""
        best = self.minimum()
        se = 0.0 if math.isnan(self.se[best]) else self.se[best]
        return int((self.mean <= self.mean[best] + se).argmax())

    def followed_by(self, more: "Scores") -> "Scores":
        mean, se = np.append(self.mean, more.mean), np.append(self.se, more.se)
        predicted = [np.vstack(pair) for pair in zip(self.predicted, more.predicted, strict=False)]
        return Scores(mean, se, self.tolerance, np.hstack((self.folds, more.folds)), predicted)


def mean_and_se(errors: Matrix, weights: Vector) -> tuple[Vector, Vector]:
    """Of the folds' errors (a row each), weighted by the folds' weights."""
    shares = weights / weights.sum()
    mean = shares @ errors
    if len(shares) < 2:
        return mean, np.full(len(mean), np.nan)
    return mean, np.sqrt(shares @ (errors - mean) ** 2 / (len(shares) - 1))


@record("curve")
@dataclass(frozen=True)
class Curve:
    """How each fit of a path scored, simplest first.

    Attributes
    ----------
    values : ndarray
        The tuned parameter, as in `path_.values`.
    mean : ndarray
        The held-out mean squared error, or the `criterion`.
    se : ndarray
        Its standard error, or NaN where the criterion has none.
    best, one_se : float
        The value with the lowest score, and the simplest within one standard error of that.
    criterion : str
    """

    values: Vector
    mean: Vector
    se: Vector
    best: float
    one_se: float
    criterion: str
