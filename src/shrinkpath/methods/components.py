"""What the regressions on a few derived directions (ESL 3.5) have in common."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import Indices, Matrix, Stack, Vector
from shrinkpath.methods.path import Method
from shrinkpath.methods.ridge import SMALLEST_FACTORED


class Directions(NamedTuple):
    """k components of columns Z, a row each."""

    weights: Matrix
    """(k, columns), orthonormal."""
    scores: Matrix
    """(k, rows), orthonormal: `mixing @ weights @ Z.T`."""
    mixing: Matrix
    """(k, k), lower triangular."""
    gains: Matrix
    """(k, responses): `scores @ Y.T`."""


class Components(NamedTuple):
    """k components of a design, scaled as is customary: by weights of unit length."""

    weights: Matrix
    """(k, p): each acts on what the earlier components leave of the columns."""
    rotations: Matrix
    """(k, p): each gives the same scores from the columns themselves."""
    x_loadings: Matrix
    """(k, p)"""
    y_loadings: Matrix
    """(k, responses)"""
    variances: Vector
    """(k,): the mean square of the scores."""
    residual_moments: tuple[float, float]
    """The traces of the covariance matrix of what is left of the columns, and of its square."""


@dataclass(frozen=True)
class ComponentMethod(Method):
    most: int | None = None
    """Where the method's own sequence ends, if the components have not run out before."""

    @abstractmethod
    def directions(self, design: Design, count: int) -> Directions:
        """Up to `count`, of Z or, if it `decomposes`, of the diagonal matrix of its spectrum."""

    def first_values(self, design: Design, count: int) -> Vector:
        return np.arange(min(count, self._wanted(design, None) + 1), dtype=float)

    def decomposes(self, design: Design, count: int) -> bool:
        few = count > 0 and design.p >= max(SMALLEST_FACTORED, 8 * count)
        # In mixed units, what the components leave is lost in the rounding of the Gram matrix.
        safe = design.well_conditioned and design.options.standardize
        return design.has_spectrum or not (design.options.single_fit and few and safe)

    @abstractmethod
    def signs(self, weights: Matrix, gains: Matrix) -> Vector:
        """What fixes the sign of each component."""

    def components(self, design: Design, count: int) -> Components:
        weights, scores, mixing, gains = self.directions(design, count)
        if self.decomposes(design, count):
            spectrum = design.spectrum
            loadings = scores * spectrum.singular
            left = np.diag(spectrum.singular**2) - loadings.T @ loadings
            if count >= len(left):  # only rounding is left
                left[:] = 0.0
            weights, loadings = np.split(spectrum.expand(design, np.vstack((weights, loadings))), 2)
        else:
            loadings = design.correlate(scores)
            left = design.gram - loadings.T @ loadings
        moments = max(float(left.trace()), 0.0), float(np.vdot(left, left))

        signs = self.signs(weights, gains)[:, None]
        precision = mixing.diagonal()[:, None] * signs
        return Components(
            weights * signs,
            (mixing / precision) @ weights,
            loadings * precision,
            gains * precision,
            mixing.diagonal() ** -2.0,
            moments,
        )

    def _wanted(self, design: Design, values: Vector | None) -> int:
        asked = self.most if values is None else values[-1]
        return design.rank_bound if asked is None else int(min(asked, design.rank_bound))


def accumulate(gains: Matrix, vectors: Matrix) -> Stack:
    """(k + 1, responses, length): the sums of the first 0 to k vectors, each times its gains."""
    sums = np.zeros((len(gains) + 1, gains.shape[1], vectors.shape[1]))
    np.multiply(gains[:, :, None], vectors[:, None], out=sums[1:])
    return np.cumsum(sums, axis=0, out=sums)


def counts_reached(available: int, values: Vector | None) -> Indices:
    """The number of components behind each fit, of which there can be only so many."""
    if values is None:
        return np.arange(available + 1)
    return np.minimum(values, available).astype(np.int64)


def share_explained(design: Design, variances: Vector) -> Vector:
    """Of the variance of the columns, by none of the components, by the first, and so on."""
    return np.append(0.0, variances.cumsum() / total_variance(design))


def total_variance(design: Design) -> float:
    """Of the columns."""
    if design.has_spectrum:
        return float(design.spectrum.singular @ design.spectrum.singular)
    return design.gram.trace()


def sign_of_largest(rows: Matrix) -> Vector:
    if not rows.size:
        return np.ones(len(rows))
    return np.copysign(1.0, rows[np.arange(len(rows)), np.abs(rows).argmax(axis=1)])
