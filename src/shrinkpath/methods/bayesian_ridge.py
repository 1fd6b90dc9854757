"""The posterior under a Gaussian prior (ESL Exercise 3.6), with variances by marginal likelihood.

Along the design's singular directions the response has independent coordinates, of variance
prior * d^2 + noise. Every other direction that the intercept and the kept columns leave has the
noise alone. So the likelihood is a sum, and a function of one ratio, alpha = noise / prior.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import brentq

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import Matrix, Vector
from shrinkpath.methods.path import DesignPath, Method
from shrinkpath.methods.ridge import Ridge
from shrinkpath.runtime.lazy import lazy
from shrinkpath.runtime.records import record

_SEARCH_STEP = 0.5
# A ratio this far, in logarithm, beyond every d^2 is as good as zero or infinite.
_SEARCH_MARGIN = 25.0
_TIE = 1e-9
# The posterior of the ratio is summed over these nodes, where it is above exp(-14) of its peak.
_NODES, _NEGLIGIBLE_COST, _ZOOMS = 48, 28.0, 4


@dataclass(frozen=True)
class BayesianRidge(Method):
    noise: float | None = None
    prior: float | None = None
    penalised = True

    def path(self, design: Design, values: Vector | None = None) -> DesignPath:
        alpha, noise, prior = Evidence.of(design, self.noise, self.prior).maximise()
        settings = {"noise_variance": noise, "prior_variance": prior}
        return replace(Ridge().path(design, np.array([alpha])), settings=settings)


@record("evidence")
@dataclass(frozen=True)
class Evidence:
    """-2 log marginal likelihood, less a constant, against the logarithm of alpha."""

    noise: float | None
    prior: float | None
    squares: Vector
    """The d^2."""
    projection: Vector
    """Of the response on each direction."""
    count: int
    """Of the directions that the intercept and the kept columns leave."""
    leftover: float
    total: float
    n: int
    weight: float

    @classmethod
    def of(cls, design: Design, noise: float | None, prior: float | None) -> "Evidence":
        spectrum, weight, count = design.spectrum, design.weight, design.n - design.n_fixed
        squares, root = weight * spectrum.singular**2, math.sqrt(weight)
        floor = float(design.standardizer.response_tol[0]) ** 2
        leftover = weight * max(float(spectrum.leftover[0]), floor) if count > len(squares) else 0.0
        sums = leftover, weight * float(design.variance[0])
        return cls(
            noise, prior, squares, root * spectrum.projection[0], count, *sums, design.n, weight
        )

    @lazy
    def signal(self) -> Vector:
        return self.projection**2

    @property
    def has_doubt(self) -> bool:
        """Whether a variance is unknown, and there is a spread to estimate it from."""
        return None in (self.noise, self.prior) and self.total > 0 and self.count > 0

    def nodes(self) -> tuple[Vector, Vector, Vector]:
        """Values of alpha, their posterior probabilities, and the noise variance at each.

        As for the Bayesian lasso, the share of signal in the variance of y has a uniform prior. If
        neither variance is given the logarithm of the noise variance has a flat one, and the
        noise variance here is the scale of its posterior.
        """
        if not len(self.squares):
            return np.ones(1), np.ones(1), np.array([self._without_signal()[1]])
        grid, even = self._grid(), math.log(self.squares.sum() / self.n)
        for zoom in range(_ZOOMS + 1):
            costs = self._cost(grid) + 4 * np.logaddexp(0.0, grid - even) - 2 * grid
            if zoom < _ZOOMS:
                inside = np.flatnonzero(costs <= costs.min() + _NEGLIGIBLE_COST)
                ends = grid.take([inside[0] - 1, inside[-1] + 1], mode="clip")
                grid = np.linspace(ends[0], ends[1], _NODES)
        alphas, weights = np.exp(grid), np.exp((costs.min() - costs) / 2)
        return alphas, weights / weights.sum(), np.broadcast_to(self._parts(alphas)[2], _NODES)

    def means(self, alphas: Vector) -> Matrix:
        """(alphas, directions): the posterior mean of the coefficients."""
        return np.sqrt(self.squares) * self.projection / np.add.outer(alphas, self.squares)

    def maximise(self) -> tuple[float, float, float]:
        """alpha, the noise variance and the prior variance."""
        noise, prior = self.noise, self.prior
        if noise is not None and prior is not None:
            return noise / prior, noise, prior
        if self.total == 0 or not len(self.squares):
            return self._without_signal()
        grid = self._grid()
        costs = self._cost(grid)
        best = int(costs.argmin())
        ends = costs[[0, -1]] <= costs[best] + _TIE
        if ends[1] and prior is None:
            return self._without_signal()
        if ends[0] and noise is None and self.count == len(self.squares):
            return 0.0, 0.0, prior or float((self.signal / self.squares).mean())
        found, low, high = grid[best], grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
        if self._slope(low) < 0 < self._slope(high):
            found = brentq(self._slope, low, high, xtol=1e-13)
        alpha = math.exp(found)
        estimate = float(self._parts(alpha)[2])
        return alpha, estimate, prior or estimate / alpha

    def _without_signal(self) -> tuple[float, float, float]:
        noise = self.noise or self.total / max(self.count, 1)
        return noise / self.prior if self.prior else math.inf, noise, self.prior or 0.0

    def _grid(self) -> Vector:
        """Covers every ratio that the d^2, the residual or a given variance could call for."""
        smallest, largest = math.log(self.squares[-1]), math.log(self.squares[0])
        marks = [smallest, largest]
        for noise in filter(None, (self.noise, self.leftover / self.count)):
            marks.append(math.log(noise) + smallest - math.log(self.total))
        for noise in filter(None, (self.leftover / self.count, self.total) if self.prior else ()):
            marks.append(math.log(noise) - math.log(self.prior or 1.0))
        low, high = max(min(marks) - _SEARCH_MARGIN, -600), min(max(marks) + _SEARCH_MARGIN, 600)
        return np.arange(low, high + _SEARCH_STEP, _SEARCH_STEP)

    def _parts(self, alpha: Any) -> tuple[Any, Any, Any]:
        """What each direction shrinks by, the penalised RSS, and the noise variance.

        For an array of ratios, each has a last axis that follows them.
        """
        removed = alpha / np.add.outer(self.squares, alpha)
        rss = self.leftover + self.signal.dot(removed)
        return removed, rss, self.noise or (self.prior * alpha if self.prior else rss / self.count)

    def _cost(self, logarithms: Vector) -> Vector:
        with np.errstate(all="ignore"):
            removed, rss, noise = self._parts(np.exp(logarithms))
            if self.noise is not None:
                rss = self.signal @ removed  # the rest is a constant, which may swamp this
            costs = self.count * np.log(noise) - np.log(removed).sum(axis=0) + rss / noise
        return np.where(np.isfinite(costs), costs, np.inf)

    def _slope(self, logarithm: float) -> float:
        removed, rss, noise = self._parts(math.exp(logarithm))
        slope = (1 - removed).dot(removed * self.signal - noise) / noise
        return slope if self.prior is None else slope + self.count - rss / noise
