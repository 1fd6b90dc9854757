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
from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.methods.coordinates import Coordinates
from shrinkpath.methods.path import DesignPath, Method
from shrinkpath.methods.ridge import Ridge
from shrinkpath.runtime.records import record

_SEARCH_STEP = 0.5
# A ratio this far, in logarithm, beyond every d^2 is as good as zero or infinite.
_SEARCH_MARGIN = 25.0
_TIE = 1e-9


@dataclass(frozen=True)
class BayesianRidge(Method):
    noise: float | None = None
    prior: float | None = None
    penalised = True

    def path(self, design: Design, values: Vector | None = None) -> DesignPath:
        alpha, noise, prior = _Evidence(design, self.noise, self.prior).maximise()
        settings = {"noise_variance": noise, "prior_variance": prior}
        return replace(Ridge().path(design, np.array([alpha])), settings=settings)


class _Evidence:
    """-2 log marginal likelihood, less a constant, against the logarithm of alpha."""

    def __init__(self, design: Design, noise: float | None, prior: float | None) -> None:
        spectrum, weight = design.spectrum, design.weight
        self.noise, self.prior = noise, prior
        self.squares = weight * spectrum.singular**2
        self.signal = weight * spectrum.projection[0] ** 2
        self.count = design.n - design.n_fixed
        self.spare = self.count - len(self.squares)
        floor = float(design.standardizer.response_tol[0]) ** 2
        self.leftover = weight * max(float(spectrum.leftover[0]), floor) if self.spare else 0.0
        self.total = weight * float(design.variance[0])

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
        if ends[0] and noise is None and not self.spare:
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


@record("gaussian-posterior")
@dataclass(frozen=True)
class GaussianPosterior:
    """The posterior's spread, in space that grows with p times the rank."""

    coordinates: Coordinates
    directions: Matrix
    """(rank, p): orthonormal, in the design's columns."""
    variances: Vector
    """Along each of them."""
    unseen_variance: float
    """Along any direction in which the rows do not vary: the prior's."""
    fixed_variance: float
    """Along each orthonormal kept column."""
    intercept_variance: float
    """Of the fit at the centre."""

    @classmethod
    def of(cls, design: Design, alpha: float, noise: float, prior: float) -> "GaussianPosterior":
        spectrum, fixed = design.spectrum, noise / design.weight
        rank, directions = len(spectrum.singular), spectrum.right
        return cls(
            Coordinates.of(design),
            spectrum.expand(design, np.eye(rank)) if directions is None else directions,
            noise / (design.weight * spectrum.singular**2 + alpha),
            prior if rank < design.p else 0.0,
            fixed,
            fixed * design.options.fit_intercept,
        )

    def variance_at(self, X: Matrix) -> Vector:
        """Of the fitted value at each row."""
        return self.intercept_variance + self._variance_of(X - self.coordinates.centre)

    def coef_variances(self) -> Vector:
        coordinates, squares = self.coordinates, self.directions**2
        unseen = self.unseen_variance * np.maximum(1 - squares.sum(axis=0), 0.0)
        variances = (self.variances @ squares + unseen) / coordinates.scale**2
        variances = coordinates.in_user_order(variances)
        variances[coordinates.others] = self._variance_of(self._units(coordinates.others))
        return variances

    def covariance(self) -> Matrix:
        root = self._root(np.eye(len(self.coordinates.centre)))
        return root @ root.T

    def _units(self, columns: Indices) -> Matrix:
        return (columns[:, None] == np.arange(len(self.coordinates.centre))).astype(float)

    def _variance_of(self, changes: Matrix) -> Vector:
        root = self._root(changes)
        return np.einsum("ij,ij->i", root, root)

    def _root(self, changes: Matrix) -> Matrix:
        """How the fit's response to each change loads on independent standard normals."""
        free, kept = np.hsplit(self.coordinates.of_changes(changes), [self.directions.shape[1]])
        scores = free @ self.directions.T
        parts = [scores * np.sqrt(self.variances), kept * math.sqrt(self.fixed_variance)]
        if self.unseen_variance:
            parts.append((free - scores @ self.directions) * math.sqrt(self.unseen_variance))
        return np.hstack(parts)
