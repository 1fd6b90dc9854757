"""Whether cross-products keep enough digits, and their factor if they do."""

import numpy as np

from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.linalg.blas import reciprocal_condition
from shrinkpath.linalg.cholesky import cholesky
from shrinkpath.linalg.vectors import fill
from shrinkpath.runtime.kernel import kernel, subroutine

# Squaring a matrix whose Gram matrix has this condition number still leaves nine digits.
LARGEST_SAFE_CONDITION = 1e7


def safe_cholesky(gram: Matrix, order: Indices, scales: Vector, size: int) -> Matrix | None:
    """`size` rows whose Gram matrix is `rescaled(gram, order, scales)`, if that is safe.

    The first `size` columns must be well conditioned, and the others must depend on them.
    """
    rows = np.empty((size, len(order)))
    work, integers = np.empty(3 * size + 1), np.empty(size + 1, dtype=np.int64)
    reciprocal = _scale_and_factor(gram, order, scales, rows, work, integers)
    return rows if reciprocal * LARGEST_SAFE_CONDITION > 1 else None


def rescaled(gram: Matrix, order: Indices, scales: Vector) -> Matrix:
    """The Gram matrix of the columns in `order`, each times its scale."""
    result = np.empty((len(order), len(order)))
    _rescale(gram, order, scales, result)
    return result


@kernel
def _rescale(gram: Matrix, order: Indices, scales: Vector, result: Matrix) -> None:
    for i in range(len(order)):
        _rescale_row(gram, order, scales, i, result[i])


@kernel
def _scale_and_factor(
    gram: Matrix, order: Indices, scales: Vector, rows: Matrix, work: Vector, integers: Indices
) -> float:
    """Fill `rows`. Returns the reciprocal condition number, or 0 if singular."""
    size, width = rows.shape
    norm = 0.0
    for i in range(size):
        row, total = rows[i], 0.0
        _rescale_row(gram, order, scales, i, row)
        for j in range(size):
            total += abs(row[j])
        norm = max(norm, total)
        fill(row[:i], 0.0)
    if size == 0 or not cholesky(rows, 0, size, width):
        return 0.0
    return reciprocal_condition(rows, size, norm, work, integers)


@subroutine
def _rescale_row(gram: Matrix, order: Indices, scales: Vector, i: int, target: Vector) -> None:
    source, scale = gram[order[i]], scales[i]
    for j in range(len(order)):
        target[j] = source[np.uint64(order[j])] * (scale * scales[j])
