"""Mixtures of t distributions."""

from typing import NamedTuple

import numpy as np
from scipy import special

from shrinkpath.linalg.arrays import Matrix, Vector

_MOST_STEPS = 60
# Newton's steps converge quadratically, so after one this small the error is its square.
_SETTLED = 1e-4


class Mixture(NamedTuple):
    """One for each row of `means`, with the same weights."""

    weights: Vector
    means: Matrix
    variances: Matrix
    """The squared scales."""
    df: float
    """Infinite for normal distributions."""

    def deviations(self) -> Vector:
        shifts = self.means - (self.means @ self.weights)[:, None]
        return np.sqrt(
            t_variance(self.variances @ self.weights, self.df) + shifts**2 @ self.weights
        )

    def quantiles(self, probabilities: Vector) -> Matrix:
        """(rows, probabilities)"""
        result = np.repeat((self.means @ self.weights)[:, None], len(probabilities), axis=1)
        spread = np.flatnonzero(self.variances.min(axis=1) > 0)
        means, scales = self.means[spread], np.sqrt(self.variances[spread])
        for column, probability in zip(result.T, probabilities, strict=True):
            # By symmetry, so that a tail near 1 keeps its digits.
            side, tail = (1, probability) if probability <= 0.5 else (-1, 1 - probability)
            column[spread] = side * (self._lower(side * means, scales, tail) if tail else -np.inf)
        return result

    def _lower(self, means: Matrix, scales: Matrix, tail: float) -> Vector:
        """By Newton's method on the logarithm of the tail, kept between bounds by bisection."""
        own = means + special.stdtrit(self.df, tail) * scales
        low, high, found = own.min(axis=1), own.max(axis=1), own @ self.weights
        size, active = scales @ self.weights, np.flatnonzero(low < high)
        for _ in range(_MOST_STEPS):
            if not len(active):
                break
            at, scale = found[active], scales[active]
            scores = (at[:, None] - means[active]) / scale
            below = special.stdtr(self.df, scores) @ self.weights
            low[active] = np.where(below < tail, at, low[active])
            high[active] = np.where(below < tail, high[active], at)
            with np.errstate(all="ignore"):
                step = (
                    np.log(tail / below) * below / ((self._density(scores) / scale) @ self.weights)
                )
            inside = (low[active] <= at + step) & (at + step <= high[active])
            found[active] = np.where(inside, at + step, (low[active] + high[active]) / 2)
            active = active[~inside | (np.abs(step) > _SETTLED * size[active])]
        return found

    def _density(self, scores: Matrix) -> Matrix:
        if self.df == np.inf:
            return np.exp(-(scores**2) / 2) / np.sqrt(2 * np.pi)
        constant = np.sqrt(self.df) * special.beta(self.df / 2, 0.5)
        return np.exp(-(self.df + 1) / 2 * np.log1p(scores**2 / self.df)) / constant


def t_variance(squared_scales: Matrix, df: float) -> Matrix:
    if df > 2:
        return squared_scales / (1 - 2 / df)
    return np.where(squared_scales == 0, 0.0, np.copysign(np.inf, squared_scales))
