"""Whether cross-products keep enough digits, and their factor if they do."""

import numpy as np

from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.linalg.blas import (
    reciprocal_condition,
)
from shrinkpath.linalg.cholesky import cholesky
from shrinkpath.linalg.kernel import kernel

# Squaring a matrix whose Gram matrix has this condition number still leaves nine digits.
LARGEST_SAFE_CONDITION = 1e7


def safe_cholesky(
    gram: Matrix, order: Indices, factors: Vector, size: int
) -> tuple[Matrix, Matrix] | None:
    """Reorder and rescale `gram`, and factor it if its leading block is well conditioned.

    Columns past `size` must depend on the leading ones. Returns the new Gram matrix and `size`
    rows that reproduce it.
    """
    width = len(order)
    scaled, rows = np.empty((width, width)), np.empty((size, width))
    work, integers = np.empty(3 * size + 1), np.empty(size + 1, dtype=np.int64)
    reciprocal = _scale_and_factor(gram, order, factors, scaled, rows, work, integers)
    return (scaled, rows) if reciprocal * LARGEST_SAFE_CONDITION > 1 else None


@kernel
def _scale_and_factor(
    gram: Matrix,
    order: Indices,
    factors: Vector,
    scaled: Matrix,
    rows: Matrix,
    work: Vector,
    integers: Indices,
) -> float:
    """Fill `scaled` and `rows`. Returns the reciprocal condition number, or 0 if singular."""
    size, width = rows.shape
    norm = 0.0
    for i in range(width):
        source, target = gram[order[i]], scaled[i]
        for j in range(width):
            target[j] = source[np.uint64(order[j])] * (factors[i] * factors[j])
        if i < size:
            total = 0.0
            for j in range(size):
                total += abs(target[j])
            norm = max(norm, total)
            for j in range(width):
                rows[i, j] = target[j] if j >= i else 0.0
    if size == 0 or not cholesky(rows, 0, size, width):
        return 0.0
    return reciprocal_condition(rows, size, norm, work, integers)
