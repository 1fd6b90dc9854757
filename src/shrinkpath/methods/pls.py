"""Partial least squares (ESL 3.5.2): the components of NIPALS, without deflating the columns.

Each weight vector is the leading left singular vector of Z'R, where R holds the residuals. In exact
arithmetic it is orthogonal to the earlier ones. Enforcing that, and the same of the scores, keeps
late components as accurate as early ones.
"""

import math
from dataclasses import dataclass

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import NOISE, Indices, Matrix, Stack, Vector
from shrinkpath.linalg.blas import eigenvectors
from shrinkpath.linalg.vectors import add_multiple, add_rows, dot, fill, multiply_rows
from shrinkpath.methods import row_space
from shrinkpath.methods.components import (
    ComponentMethod,
    Directions,
    accumulate,
    counts_reached,
    share_explained,
    sign_of_largest,
)
from shrinkpath.methods.path import DesignPath
from shrinkpath.runtime.kernel import kernel, subroutine
from shrinkpath.runtime.threads import checkpoint

# Two passes over the rows for each component beat a decomposition while they stay in the cache.
_MOST_CACHED_CELLS = 2**17
# Beyond it, decomposing m rows costs as much as m / this many components.
_ROWS_PER_COMPONENT = 40
# The df divide by each coordinate of the response, so none may be rounding noise.
_SMALLEST_COORDINATE = 1e-8
_WORK_PER_CALL = 5e8
_DIAGONAL = np.empty((0, 0))


@dataclass(frozen=True)
class PartialLeastSquares(ComponentMethod):
    """Where it skips the decomposition, its df are NaN: see `degrees_of_freedom`."""

    def path(self, design: Design, values: Vector | None = None) -> DesignPath:
        count = self._wanted(design, values)
        found, diagonal = self.directions(design, count), self.decomposes(design, count)
        counts = counts_reached(len(found.gains), values)
        fitted = accumulate(found.gains, found.scores)[counts]
        if diagonal:
            spectrum = design.spectrum
            error = spectrum.leftover.sum() + ((spectrum.projection - fitted) ** 2).sum(axis=(1, 2))
            variances = found.scores**2 @ spectrum.singular**2
            df = degrees_of_freedom(design, len(found.gains))[counts]
        else:
            error = ((design.Y - fitted) ** 2).sum(axis=(1, 2))
            variances = (design.correlate(found.scores) ** 2).sum(axis=1)
            df = np.full(len(counts), np.nan)
        coef = _coefficients(design, found, counts, diagonal)
        details = {"x_explained": share_explained(design, variances)[counts]}
        return DesignPath(counts.astype(float), np.arange(design.p), coef, error, df, details)

    def fold_paths(self, design: Design, values: Vector) -> list[DesignPath]:
        count, m = self._wanted(design, values), design.Y.shape[1]
        costly = m * design.p > _MOST_CACHED_CELLS and count * _ROWS_PER_COMPONENT > m
        diagonal = design.has_spectrum or (costly and design.p > m) or not design.copyable
        found = _directions(design, count, diagonal)
        counts = counts_reached(len(found.gains), values)
        if diagonal and row_space.applies(design):
            return [row_space.path_of(design, counts.astype(float), _coordinates(found, counts))]
        coef = _coefficients(design, found, counts, diagonal)
        unknown = np.full(len(counts), np.nan)
        return [DesignPath(counts.astype(float), np.arange(design.p), coef, unknown, unknown)]

    def directions(self, design: Design, count: int) -> Directions:
        return _directions(design, count, self.decomposes(design, count))

    def signs(self, weights: Matrix, gains: Matrix) -> Vector:
        return sign_of_largest(gains)


def _times(stack: Stack, matrix: Matrix) -> Stack:
    m, responses, k = stack.shape
    return (stack.reshape(m * responses, k) @ matrix).reshape(m, responses, matrix.shape[1])


def _directions(design: Design, count: int, diagonal: bool) -> Directions:
    if diagonal:
        return _extract_diagonal(design, design.spectrum.projection, count)
    return _extract(design.Z, design.standardizer.norms, design.rank_tol, design.Y, design, count)


def _coordinates(found: Directions, counts: Indices) -> Stack:
    return _times(accumulate(found.gains, found.mixing)[counts], found.weights)


def _coefficients(design: Design, found: Directions, counts: Indices, diagonal: bool) -> Stack:
    coordinates = _coordinates(found, counts)
    if not diagonal:
        return coordinates
    m, responses, rank = coordinates.shape
    coef = design.spectrum.expand(design, coordinates.reshape(m * responses, rank))
    return coef.reshape(m, responses, design.p)


def degrees_of_freedom(design: Design, count: int) -> Vector:
    """Stein's estimate, the sum of d fitted / d y, for 0 to `count` components of one response.

    The residual is Q(ZZ') y for the polynomial Q that makes it orthogonal to the scores T.
    Differentiating that condition gives d residual / d y = (I - 2 TT') Q(ZZ').
    """
    counts, rank = np.arange(count + 1.0), len(design.spectrum.singular)
    if len(design.Y) > 1 or count == 0:
        return counts
    y = design.spectrum.projection
    y = np.copysign(np.maximum(np.abs(y), _SMALLEST_COORDINATE * np.linalg.norm(y)), y)
    found = _extract_diagonal(design, y, count)
    polynomial = 1 - (found.gains * found.scores).cumsum(axis=0) / y
    leverage = (found.scores**2).cumsum(axis=0)
    df = np.full(count + 1, float(rank))
    df[0], df[1 : len(leverage) + 1] = 0.0, rank - (polynomial * (1 - 2 * leverage)).sum(axis=1)
    # The estimate is noisy, and a wild value must not win under AIC or GCV.
    return np.clip(df, counts, rank)


def _extract_diagonal(design: Design, Y: Matrix, count: int) -> Directions:
    singular = np.ascontiguousarray(design.spectrum.singular)
    return _extract(_DIAGONAL, singular, np.zeros(len(singular)), Y, design, count)


def _extract(
    Z: Matrix, norms: Vector, rank_tol: Vector, Y: Matrix, design: Design, count: int
) -> Directions:
    """Up to `count` components. An empty Z stands for the diagonal matrix of `norms`."""
    (responses, m), p = Y.shape, len(norms)
    count = min(count, p)
    found = Directions(
        np.empty((count, p)),
        np.empty((count, m)),
        np.zeros((count, count)),
        np.empty((count, responses)),
    )
    residuals, noise = np.array(Y, order="C"), NOISE * np.sqrt(design.variance)
    products, square = np.empty((responses, p)), np.empty((responses, responses))
    blur, work = np.empty(count), np.empty(2 * count + 4 * responses)
    per_call = 1 + int(_WORK_PER_CALL / (1 + responses * Z.size + count * (m + p)))
    k = stop = 0
    while k == stop < count:
        checkpoint()
        stop = min(k + per_call, count)
        k = _add_components(
            Z, norms, rank_tol, residuals, noise, *found, products, square, blur, work, k, stop
        )
    return Directions(found.weights[:k], found.scores[:k], found.mixing[:k, :k], found.gains[:k])


@kernel
def _add_components(
    Z: Matrix,
    norms: Vector,
    rank_tol: Vector,
    residuals: Matrix,
    noise: Vector,
    weights: Matrix,
    scores: Matrix,
    mixing: Matrix,
    gains: Matrix,
    products: Matrix,
    square: Matrix,
    blur: Vector,
    work: Vector,
    first: int,
    stop: int,
) -> int:
    """Fill rows `first:stop` of the directions, updating `residuals`. Returns how many there are.

    `blur` holds, for each weight vector, the squared score that rounding alone could give it.
    """
    for k in range(first, stop):
        if not _correlate(Z, norms, residuals, noise, products):
            return k
        weight, score = weights[k], scores[k]
        overlap, scratch = work[:k], work[k:]
        _leading_direction(products, square, scratch, weight)
        if _orthonormalise(weight, weights, overlap, scratch) == 0:
            return k
        if len(Z):
            multiply_rows(score, Z, weight)
        else:
            for j in range(len(score)):
                score[j] = norms[j] * weight[j]
        length = _orthonormalise(score, scores, overlap, scratch)

        row = mixing[k, : k + 1]
        add_rows(row, overlap, mixing, 0, 0)
        row[k] = -1.0
        total = 0.0
        for j in range(len(weight)):
            total += (weight[j] * rank_tol[j]) ** 2
        blur[k], total = total, 0.0
        for i in range(k + 1):
            total += row[i] ** 2 * blur[i]
            row[i] /= -length
        if length * length <= total:
            return k
        for response in range(len(residuals)):
            gains[k, response] = dot(score, residuals[response])
            add_multiple(residuals[response], -gains[k, response], score)
    return stop


@subroutine
def _correlate(
    Z: Matrix, norms: Vector, residuals: Matrix, noise: Vector, products: Matrix
) -> bool:
    """Fill `products` with `residuals @ Z`. False if all are rounding: that is least squares."""
    real = False
    for response in range(len(residuals)):
        product, residual, limit = products[response], residuals[response], noise[response]
        if len(Z):
            fill(product, 0.0)
            add_rows(product, residual, Z, 0, 0)
        else:
            for j in range(len(norms)):
                product[j] = norms[j] * residual[j]
        for j in range(len(norms)):
            real |= abs(product[j]) > limit * norms[j]
    return real


@subroutine
def _leading_direction(rows: Matrix, square: Matrix, work: Vector, direction: Vector) -> None:
    """A multiple of the first right singular vector of `rows`."""
    count = len(rows)
    square[0, 0] = 1.0
    if count > 1:
        for a in range(count):
            for b in range(a, count):
                square[a, b] = dot(rows[a], rows[b])
        eigenvectors(square, work)
    fill(direction, 0.0)
    add_rows(direction, square[count - 1], rows, 0, 0)


@subroutine
def _orthonormalise(vector: Vector, basis: Matrix, overlap: Vector, scratch: Vector) -> float:
    """Against the first `len(overlap)` rows of `basis`, whose parts in it go to `overlap`.

    Returns the length of what was left.
    """
    step = scratch[: len(overlap)]
    fill(overlap, 0.0)
    square = dot(vector, vector)
    for _ in range(4):
        multiply_rows(step, basis, vector)
        for i in range(len(step)):
            overlap[i] += step[i]
            step[i] = -step[i]
        add_rows(vector, step, basis, 0, 0)
        before, square = square, dot(vector, vector)
        # Rounding spoils the result only where most of the vector has cancelled.
        if square >= 0.25 * before:
            break
    length = math.sqrt(square)
    reciprocal = 1 / length
    for j in range(len(vector)):
        vector[j] *= reciprocal
    return length
