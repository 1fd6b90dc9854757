"""The singular value decomposition of a design, from its smaller side."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.linalg import eigh

from shrinkpath.linalg.arrays import EPSILON, Indices, Matrix, Vector
from shrinkpath.linalg.conditioning import LARGEST_SAFE_CONDITION

# A direction this much shorter than the longest still has nine digits when measured again.
_SHORTEST_REMEASURED = 1e-5
_MOST_REMEASURED_CELLS = 2**20


class Correlates(Protocol):
    def correlate(self, vectors: Matrix) -> Matrix:
        """`vectors @ Z`"""


@dataclass(frozen=True)
class Spectrum:
    """Z = U diag(singular) V', without the directions that are only rounding noise."""

    singular: Vector
    """(rank,) descending."""
    projection: Matrix
    """(responses, rank): Y U."""
    leftover: Vector
    """(responses,): the error of least squares on these directions."""
    left: Matrix | None
    """(m, rank): U, unless the decomposition came from the Gram matrix."""
    right: Matrix | None
    """(rank, p): V', unless the data are wide."""

    def expand(self, design: Correlates, coordinates: Matrix) -> Matrix:
        """`coordinates @ V'`: coefficients of the columns, from those of the leading directions."""
        count = coordinates.shape[1]
        if self.right is not None:
            return coordinates @ self.right[:count]
        assert self.left is not None
        return design.correlate((coordinates / self.singular[:count]) @ self.left[:, :count].T)


def from_columns(
    take: Callable[[Indices], Matrix], Y: Matrix, norms: Vector, rank_tol: Vector, rank: int
) -> Spectrum:
    """At most `rank` directions, without squaring."""
    # Small singular values of columns in mixed units stay accurate if long columns come first.
    order = np.argsort(-norms, kind="stable")
    left, singular, shuffled = np.linalg.svd(take(order), full_matrices=False)
    right = np.empty_like(shuffled)
    right[:, order] = shuffled
    real = np.flatnonzero(singular > np.sqrt(right**2 @ rank_tol**2))[:rank]
    return _from_left(Y, singular[real], left[:, real], right[real])


def from_gram(
    gram: Matrix, correlation: Matrix, variance: Vector, count: int | None = None
) -> Spectrum | None:
    """All directions or the leading `count`, unless squaring has blurred one of them."""
    singular, vectors, unsafe = _eigenpairs(gram, count)
    if not len(singular) or unsafe.size:
        return None
    projection = correlation @ vectors / singular
    leftover = np.maximum(variance - (projection**2).sum(axis=1), 0.0)
    return Spectrum(singular, projection, leftover, None, np.ascontiguousarray(vectors.T))


def singular_values(gram: Matrix) -> Vector:
    """From a Gram matrix alone, descending, without those that squaring has lost in rounding."""
    squares = np.linalg.eigvalsh(gram)[::-1]
    return np.sqrt(squares[squares > len(gram) * EPSILON * squares[0]])


def from_outer(
    outer: Matrix, design: Correlates, Y: Matrix, rank_tol: Vector, rank: int
) -> Spectrum | None:
    """At most `rank` directions from ZZ', unless squaring has blurred a real direction."""
    singular, vectors, unsafe = _eigenpairs(outer)
    if len(singular) < rank:
        # Measure the short directions again, unsquared. Repeated rows leave some truly empty.
        if unsafe.shape[1] * len(rank_tol) > _MOST_REMEASURED_CELLS:
            pieces = np.array_split(
                unsafe.T, 1 + unsafe.shape[1] * len(rank_tol) // _MOST_REMEASURED_CELLS
            )
            if any((np.abs(design.correlate(piece)) > rank_tol).any() for piece in pieces):
                return None
        else:
            rotation, short, right = np.linalg.svd(design.correlate(unsafe.T), full_matrices=False)
            real = short > np.sqrt(right**2 @ rank_tol**2)
            if (short[real] < _SHORTEST_REMEASURED * singular.max(initial=0.0)).any():
                return None
            singular = np.append(singular, short[real])
            vectors = np.hstack((vectors, unsafe @ rotation[:, real]))
    return _from_left(Y, singular[:rank], np.ascontiguousarray(vectors[:, :rank]), None)


def _eigenpairs(product: Matrix, count: int | None = None) -> tuple[Vector, Matrix, Matrix]:
    """The singular values and vectors that squaring left accurate, and the other vectors."""
    if count is None:  # SciPy would hold the GIL
        squares, vectors = np.linalg.eigh(product)
    else:
        squares, vectors = eigh(product, subset_by_index=(len(product) - count, len(product) - 1))
    squares, vectors = squares[::-1], vectors[:, ::-1]
    safe = np.count_nonzero(squares * LARGEST_SAFE_CONDITION > squares.max(initial=0.0))
    return np.sqrt(squares[:safe]), np.ascontiguousarray(vectors[:, :safe]), vectors[:, safe:]


def _from_left(Y: Matrix, singular: Vector, left: Matrix, right: Matrix | None) -> Spectrum:
    projection = Y @ left
    leftover = ((Y - projection @ left.T) ** 2).sum(axis=1)
    return Spectrum(singular, projection, leftover, left, right)
