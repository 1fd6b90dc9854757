"""Posteriors of the coefficients, and their intervals."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import Indices, Matrix, Stack, Vector
from shrinkpath.methods.bayesian_ridge import Evidence
from shrinkpath.methods.coordinates import Coordinates
from shrinkpath.methods.mixture import Mixture, t_variance
from shrinkpath.methods.path import DesignPath
from shrinkpath.runtime.lazy import lazy
from shrinkpath.runtime.records import record


class _Nodes(NamedTuple):
    """The normal or t posterior at each ratio of the variances. The first axis follows them."""

    weights: Vector
    shifts: Matrix
    """Of the mean along each direction, from the one that is reported."""
    variances: Matrix
    unseen: Vector
    fixed: Vector
    noise: Vector
    df: float


@record("gaussian-posterior")
@dataclass(frozen=True)
class GaussianPosterior:
    """Under a normal prior, in space that grows with p times the rank.

    The fields are at the likeliest variances, and `evidence` has what is known of others.
    """

    mean: Vector
    """(1 + p,), with the intercept first."""
    coordinates: Coordinates
    directions: Matrix
    """(rank, p): orthonormal, in the design's columns."""
    variances: Vector
    """Along each of them."""
    unseen_variance: float
    """Along any direction in which the rows do not vary: the prior's."""
    fixed_variance: float
    """Along each orthonormal kept column, and of the intercept at the centre."""
    noise_variance: float
    alpha: float
    has_intercept: bool
    evidence: Evidence | None = None

    @classmethod
    def of(
        cls, design: Design, path: DesignPath, mean: Vector, evidence: Evidence
    ) -> "GaussianPosterior":
        noise, prior = path.settings["noise_variance"], path.settings["prior_variance"]
        spectrum, fixed, alpha = design.spectrum, noise / design.weight, float(path.values[0])
        rank, directions = len(spectrum.singular), spectrum.right
        return cls(
            mean,
            Coordinates.of(design),
            spectrum.expand(design, np.eye(rank)) if directions is None else directions,
            noise / (evidence.squares + alpha),
            prior if rank < design.p else 0.0,
            fixed,
            noise,
            alpha,
            design.options.fit_intercept,
            evidence if evidence.has_doubt else None,
        )

    @lazy
    def _nodes(self) -> _Nodes:
        if (evidence := self.evidence) is None:
            unseen, fixed, noise = np.c_[
                [self.unseen_variance, self.fixed_variance, self.noise_variance]
            ]
            variances = self.variances[None]
            return _Nodes(np.ones(1), 0 * variances, variances, unseen, fixed, noise, np.inf)
        alphas, weights, noise = evidence.nodes()
        return _Nodes(
            weights,
            evidence.means(alphas) - evidence.means(np.array([self.alpha])),
            noise[:, None] / np.add.outer(alphas, evidence.squares),
            noise / alphas * (len(self.directions) < self.directions.shape[1]),
            noise / evidence.weight,
            noise,
            evidence.count if evidence.noise is None and evidence.prior is None else np.inf,
        )

    @property
    def cells_per_row(self) -> int:
        return len(self.mean) + 8 * len(self._nodes.weights)

    def row_quantiles(self, X: Matrix, noise_shares: Vector, tails: Vector) -> Matrix:
        nodes, fit = self._nodes, self._of_changes(X - self.coordinates.centre)
        more = self.has_intercept * nodes.fixed + np.outer(noise_shares, nodes.noise)
        centre = X @ self.mean[1:] + self.mean[0]
        return centre[:, None] + fit._replace(variances=fit.variances + more).quantiles(tails)

    def coef_quantiles(self, tails: Vector) -> Matrix:
        intercept = self.row_quantiles(np.zeros((1, len(self.mean) - 1)), np.zeros(1), tails)
        return np.vstack((intercept, self.mean[1:, None] + self._of_coef().quantiles(tails)))

    @lazy
    def coef_sd(self) -> Vector:
        return self._of_coef().deviations()

    def covariance(self) -> Matrix:
        nodes = self._nodes
        scores, kept, unseen = self._parts(np.eye(len(self.coordinates.centre)))
        weights, shifts = nodes.weights, nodes.shifts - nodes.weights @ nodes.shifts
        within = np.hstack(
            (
                scores * np.sqrt(weights @ nodes.variances),
                kept * np.sqrt(weights @ nodes.fixed),
                unseen * np.sqrt(weights @ nodes.unseen),
            )
        )
        between = scores @ shifts.T * np.sqrt(weights)
        return t_variance(within @ within.T, nodes.df) + between @ between.T

    def _of_coef(self) -> Mixture:
        nodes, coordinates, squares = self._nodes, self.coordinates, self.directions**2
        unseen = np.outer(np.maximum(1 - squares.sum(axis=0), 0.0), nodes.unseen)
        scale = coordinates.scale[:, None]
        means = coordinates.in_user_order((nodes.shifts @ self.directions).T / scale)
        variances = coordinates.in_user_order(((nodes.variances @ squares).T + unseen) / scale**2)
        others = self._of_changes(self._units(coordinates.others))
        means[coordinates.others], variances[coordinates.others] = others.means, others.variances
        return Mixture(nodes.weights, means, variances, nodes.df)

    def _units(self, columns: Indices) -> Matrix:
        return (columns[:, None] == np.arange(len(self.coordinates.centre))).astype(float)

    def _of_changes(self, changes: Matrix) -> Mixture:
        """The fit's response to each change of the columns, less that of `mean`."""
        nodes, (scores, kept, unseen) = self._nodes, self._parts(changes)
        variances = scores**2 @ nodes.variances.T + np.outer(np.vecdot(kept, kept), nodes.fixed)
        variances += np.outer(np.vecdot(unseen, unseen), nodes.unseen)
        return Mixture(nodes.weights, scores @ nodes.shifts.T, variances, nodes.df)

    def _parts(self, changes: Matrix) -> tuple[Matrix, Matrix, Matrix]:
        """Of each change: along the directions, along the kept columns, and the rest."""
        free, kept = np.hsplit(self.coordinates.of_changes(changes), [self.directions.shape[1]])
        scores = free @ self.directions.T
        rest = free - scores @ self.directions if self._nodes.unseen.any() else free[:, :0]
        return scores, kept, rest


@record("sampled-posterior")
@dataclass(frozen=True)
class SampledPosterior:
    mean: Vector
    draws: Stack
    """(chains, draws, 1 + p), with the intercept first."""
    noise_draws: Matrix

    @property
    def _pooled(self) -> Matrix:
        return self.draws.reshape(self.noise_draws.size, -1)

    @property
    def cells_per_row(self) -> int:
        return max(self._pooled.shape)

    def row_quantiles(self, X: Matrix, noise_shares: Vector, tails: Vector) -> Matrix:
        draws = self._pooled
        # Evenly spaced normal scores, in a fixed shuffle, vary less than random ones.
        ranks = np.random.default_rng(0).permutation(len(draws))
        noise = np.sqrt(self.noise_draws.ravel()) * special.ndtri((ranks + 0.5) / len(draws))
        outcomes = X @ draws[:, 1:].T + draws[:, 0] + np.outer(np.sqrt(noise_shares), noise)
        return np.quantile(outcomes, tails, axis=1).T

    def coef_quantiles(self, tails: Vector) -> Matrix:
        return np.quantile(self._pooled, tails, axis=0).T

    @property
    def coef_sd(self) -> Vector:
        return self._pooled[:, 1:].std(axis=0, ddof=1)

    def covariance(self) -> Matrix:
        return np.atleast_2d(np.cov(self._pooled[:, 1:], rowvar=False))


Posterior = GaussianPosterior | SampledPosterior
