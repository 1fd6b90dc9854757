"""Forward and backward selection of single columns, from a well-conditioned Gram matrix alone.

Both are a Cholesky factorisation that picks its pivots by c_j^2 / A_jj, updating A and c as it
goes. With A the Gram matrix and c the gradient, that is the gain of adding column j, and forward
selection takes the largest. With A its inverse and c the coefficients, it is the loss of dropping
column j, and backward selection takes the smallest. Either costs a fraction of `ActiveModel`'s
orthogonal updates, which other designs need.
"""

import math

import numpy as np
from scipy.linalg.lapack import dtrtri

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.linalg.vectors import add_rows, swap_columns
from shrinkpath.methods.path import DesignPath
from shrinkpath.runtime.kernel import kernel
from shrinkpath.runtime.threads import checkpoint

_WORK_PER_CALL = 1e9


def applies(design: Design) -> bool:
    return design.well_conditioned and design.p > 0 and bool(np.diff(design.terms).all())


def entry_order(design: Design, count: int, tie: float) -> Indices:
    """The first `count` columns that forward selection adds."""
    return _pivots(design.gram, design.correlation[0], min(count, design.p), 1, tie)


def exit_order(design: Design, tie: float) -> Indices:
    """All columns, as backward selection drops them."""
    root = _inverse_root(design.gram)
    inverse = root.T @ root
    return _pivots(inverse, inverse @ design.correlation[0], design.p, -1, tie)


def nested_fits(design: Design, columns: Indices) -> DesignPath:
    """Least squares on none of `columns`, on the first, on the first two, and so on."""
    coef, error = np.zeros((len(columns) + 1, len(columns))), np.zeros(len(columns) + 1)
    if len(columns):
        root = _inverse_root(design.gram.take(columns, axis=0).take(columns, axis=1))
        effects = root @ design.correlation[0, columns]
        np.cumsum(root * effects[:, None], axis=0, out=coef[1:])
        np.cumsum(effects**2, out=error[1:])
    counts = np.arange(len(error), dtype=float)
    return DesignPath(counts, columns, coef[:, None], design.variance[0] - error, counts)


def _inverse_root(gram: Matrix) -> Matrix:
    """inverse(R'), where R'R is the Gram matrix."""
    return dtrtri(np.linalg.cholesky(gram).T, overwrite_c=True)[0].T


def _pivots(A: Matrix, c: Vector, count: int, sign: int, tie: float) -> Indices:
    p = len(c)
    order, rows = np.arange(p), np.empty((count, p))
    diagonal, c, work = A.diagonal().copy(), c.copy(), np.empty(p)
    steps = math.ceil(_WORK_PER_CALL / p**2)
    for first in range(0, count, steps):
        checkpoint()
        _factor(A, rows, order, diagonal, c, work, first, min(first + steps, count), sign, tie)
    return order[:count]


@kernel
def _factor(
    A: Matrix,
    rows: Matrix,
    order: Indices,
    diagonal: Vector,
    c: Vector,
    work: Vector,
    first: int,
    stop: int,
    sign: int,
    tie: float,
) -> None:
    """Compute these rows of the factor, and update A's `diagonal` and `c` to match."""
    p = len(order)
    for k in range(first, stop):
        best, pivot = -math.inf, -1
        for j in range(k, p):
            work[j] = sign * abs(c[j]) / math.sqrt(diagonal[j])
            best = max(best, work[j])
        for j in range(k, p):
            if work[j] >= best - tie and (pivot < 0 or sign * order[j] < sign * order[pivot]):
                pivot = j
        swap_columns(rows, k, k, pivot)
        diagonal[k], diagonal[pivot] = diagonal[pivot], diagonal[k]
        c[k], c[pivot] = c[pivot], c[k]
        order[k], order[pivot] = order[pivot], order[k]

        for i in range(k):
            work[i] = -rows[i, k]
        for j in range(k + 1, p):
            rows[k, j] = A[order[k], order[j]]
        add_rows(rows[k, k + 1 :], work[:k], rows, 0, k + 1)
        scale = 1 / math.sqrt(diagonal[k])
        effect = c[k] * scale
        for j in range(k + 1, p):
            rows[k, j] *= scale
            diagonal[j] -= rows[k, j] ** 2
            c[j] -= rows[k, j] * effect
