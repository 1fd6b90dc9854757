"""The singular value decomposition of a design, from its smaller side."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from shrinkpath.linalg.arrays import Matrix, Vector
from shrinkpath.linalg.qr import LARGEST_SAFE_CONDITION

if TYPE_CHECKING:
    from shrinkpath.design.base import Design


@dataclass(frozen=True)
class Spectrum:
    """Z = U diag(singular) V', without the directions that are only rounding noise."""

    singular: Vector
    """(rank,) descending."""
    projection: Matrix
    """(responses, rank): Y U."""
    leftover: Vector
    """(responses,): the error of least squares."""
    left: Matrix | None
    """(m, rank): U, unless the decomposition came from the Gram matrix."""
    right: Matrix | None
    """(rank, p): V', unless the data are wide."""

    def expand(self, design: "Design", coordinates: Matrix) -> Matrix:
        """`coordinates @ V'`: coefficients of the columns, from those of the leading directions."""
        count = coordinates.shape[1]
        if self.right is not None:
            return coordinates @ self.right[:count]
        assert self.left is not None
        return design.correlate((coordinates / self.singular[:count]) @ self.left[:, :count].T)


def decompose(design: "Design") -> Spectrum:
    rank = design.rank_bound
    if rank < design.p and (found := _leading_eigenpairs(design.outer, rank)):
        return _from_left(design, *found, right=None)
    if design.well_conditioned and (found := _leading_eigenpairs(lambda: design.gram, design.p)):
        singular, vectors = found
        projection = design.correlation @ vectors / singular
        leftover = np.maximum(design.variance - (projection**2).sum(axis=1), 0.0)
        return Spectrum(singular, projection, leftover, None, np.ascontiguousarray(vectors.T))

    # Small singular values of columns in mixed units stay accurate if long columns come first.
    order = np.argsort(-design.basis.norms, kind="stable")
    left, singular, shuffled = np.linalg.svd(design.take(order), full_matrices=False)
    right = np.empty_like(shuffled)
    right[:, order] = shuffled
    real = np.flatnonzero(singular > np.sqrt(right**2 @ design.floor**2))[:rank]
    return _from_left(design, singular[real], left[:, real], right[real])


def _leading_eigenpairs(product: Callable[[], Matrix], count: int) -> tuple[Vector, Matrix] | None:
    """Singular values and vectors from a cross-product, if squaring left them accurate."""
    if count == 0:
        return None
    squares, vectors = np.linalg.eigh(product())
    squares, vectors = squares[::-1][:count], vectors[:, ::-1][:, :count]
    if squares[-1] * LARGEST_SAFE_CONDITION <= squares[0]:
        return None
    return np.sqrt(squares), np.ascontiguousarray(vectors)


def _from_left(design: "Design", singular: Vector, left: Matrix, right: Matrix | None) -> Spectrum:
    projection = design.Y @ left
    leftover = ((design.Y - projection @ left.T) ** 2).sum(axis=1)
    return Spectrum(singular, projection, leftover, left, right)
