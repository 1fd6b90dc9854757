"""The singular value decomposition of a design, from its smaller side."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from shrinkpath.linalg.arrays import EPSILON, Matrix, Vector
from shrinkpath.linalg.conditioning import LARGEST_SAFE_CONDITION

if TYPE_CHECKING:
    from shrinkpath.design.base import Design

# A direction this much shorter than the longest still has nine digits when measured again.
_SHORTEST_REMEASURED = 1e-5
_MOST_REMEASURED_CELLS = 2**20
_NOTHING = np.empty((0, 0))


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
    if rank < design.p and (found := _row_eigenpairs(design)):
        return _from_left(design, *found, right=None)
    singular, vectors, unsafe = _eigenpairs(design.gram if design.well_conditioned else _NOTHING)
    if len(singular) and not unsafe.size:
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


def singular_values(gram: Matrix) -> Vector:
    """From a Gram matrix alone, descending, without those that squaring has lost in rounding."""
    squares = np.linalg.eigvalsh(gram)[::-1]
    return np.sqrt(squares[squares > len(gram) * EPSILON * squares[0]])


def _row_eigenpairs(design: "Design") -> tuple[Vector, Matrix] | None:
    """Singular values and left vectors, unless squaring has blurred a real direction."""
    singular, vectors, unsafe = _eigenpairs(design.short_gram)
    if len(singular) < design.rank_bound:
        # Measure the short directions again, unsquared. Repeated rows leave some truly empty.
        if unsafe.shape[1] * design.p > _MOST_REMEASURED_CELLS:
            pieces = np.array_split(
                unsafe.T, 1 + unsafe.shape[1] * design.p // _MOST_REMEASURED_CELLS
            )
            if any((np.abs(design.correlate(piece)) > design.floor).any() for piece in pieces):
                return None
        else:
            turn, short, right = np.linalg.svd(design.correlate(unsafe.T), full_matrices=False)
            real = short > np.sqrt(right**2 @ design.floor**2)
            if (short[real] < _SHORTEST_REMEASURED * singular.max(initial=0.0)).any():
                return None
            singular = np.append(singular, short[real])
            vectors = np.hstack((vectors, unsafe @ turn[:, real]))
    return singular[: design.rank_bound], np.ascontiguousarray(vectors[:, : design.rank_bound])


def _eigenpairs(product: Matrix) -> tuple[Vector, Matrix, Matrix]:
    """The singular values and vectors that squaring left accurate, and the other vectors."""
    squares, vectors = np.linalg.eigh(product)
    squares, vectors = squares[::-1], vectors[:, ::-1]
    count = np.count_nonzero(squares * LARGEST_SAFE_CONDITION > squares.max(initial=0.0))
    return np.sqrt(squares[:count]), np.ascontiguousarray(vectors[:, :count]), vectors[:, count:]


def _from_left(design: "Design", singular: Vector, left: Matrix, right: Matrix | None) -> Spectrum:
    projection = design.Y @ left
    leftover = ((design.Y - projection @ left.T) ** 2).sum(axis=1)
    return Spectrum(singular, projection, leftover, left, right)
