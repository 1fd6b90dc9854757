"""Solve with Z'Z + diag(curvature), over the columns that a Newton step may move.

It is factored over those columns or, if they outnumber the rows, over the rows (Woodbury).
Thousands of sparse columns are not factored at all, but solved by conjugate gradients.
"""

import math
from typing import NamedTuple

import numpy as np

from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.linalg.cholesky import INVERTED_AT_ONCE, cholesky, inverse_diagonal
from shrinkpath.linalg.qr_update import back_substitute, forward_substitute, qr_delete
from shrinkpath.linalg.routines import add_gram
from shrinkpath.linalg.vectors import add_multiple, dot, fill, gather, move_to_end
from shrinkpath.runtime.kernel import inlined, subroutine
from shrinkpath.solvers.columns import SPARSE, Columns, combine, correlate
from shrinkpath.solvers.problem import NO_MATRIX, WorkingSet

# A coefficient whose penalty curves this much more than its loss is left to the sweeps.
STIFF = 1e9
# The least curvature, relative to the loss. Woodbury's identity divides by it. Steps start from
# the true gradient, so raising it does not change the answer.
_FLATTEST, FLATTEST_OVER_ROWS = 1e-14, 1e-11
_BLOCK_ROWS = 128
# The active set may yet change, so conjugate gradients stop at this share of the first residual.
_FORCING, _MOST_PRODUCTS = 1e-4, 100


class Hessian(NamedTuple):
    factor: Matrix
    gram: Matrix
    """Empty if the rows are to be used."""
    outer: Matrix
    """The sum of the columns' outer products, each times its `weight`."""
    block: Matrix
    work: Matrix
    active: Indices
    """Begins with the columns that may move, in the factor's order."""
    curvature: Vector
    """What the factor was made for. Infinite for the columns that it lacks."""
    ridge: Vector
    """What it holds in place of that, so as to be positive definite."""
    weight: Vector

    @classmethod
    def empty(cls, chosen: WorkingSet, over_rows: bool) -> "Hessian":
        width, m = len(chosen), len(chosen.y)
        size = 0 if chosen.is_sparse else m if over_rows else width
        chosen.design.budget.require(3 * size**2, f"Newton steps on {width:,} columns")
        gram = chosen.gram if size and not over_rows else NO_MATRIX
        outer = np.zeros((m, m)) if over_rows else NO_MATRIX
        # Conjugate gradients take three vectors and a residual.
        shape = (_BLOCK_ROWS, len(outer)) if size else (4, width + m + chosen.design.n_fixed)
        space = np.empty(shape), np.empty((size, INVERTED_AT_ONCE)), np.empty(width, np.int64)
        by_column = np.empty(width), np.empty(width), np.zeros(width)
        by_column[0].fill(np.inf)
        return cls(np.empty((size, size)), gram, outer, *space, *by_column)


@subroutine
def update(hessian: Hessian, columns: Columns, curvature: Vector, k: int, alpha: float) -> int:
    """Bring a factor of k columns up to date, and return their new number."""
    active, known, squares = hessian.active, hessian.curvature, columns.squares
    changed = 0
    for j in range(len(known)):
        curvature[j] = curvature[j] if curvature[j] < STIFF * squares[j] else np.inf
        changed += curvature[j] != known[j]
    if changed == 0:
        return k
    # A negative curvature that had to be raised may be borne now, which only a new factor can tell.
    raised, altered = False, 0
    for j in active[:k]:
        raised |= known[j] < min(hessian.ridge[j], 0.0)
        altered += curvature[j] != known[j] and curvature[j] < np.inf
    if not raised and changed <= 8 + k // 4 and altered <= k // 24 and len(hessian.gram):
        for i in range(k - 1, -1, -1):
            if curvature[active[i]] != known[active[i]]:
                known[active[i]] = np.inf
                qr_delete(hessian.factor, i, k, k)
                move_to_end(active, i, k - 1)
                k -= 1
        for j in range(len(known)):
            if known[j] == np.inf and curvature[j] < np.inf:
                floor = _FLATTEST * squares[j] if curvature[j] >= 0 else -np.inf
                active[k], hessian.ridge[j] = j, max(curvature[j], floor)
                if not _append(hessian, k):
                    break
                k += 1
            known[j] = curvature[j]
        else:
            return k

    k = 0
    for j in range(len(known)):
        active[k], known[j] = j, curvature[j]
        k += curvature[j] < np.inf
    size = min(k, len(hessian.factor))
    least = FLATTEST_OVER_ROWS if 0 < size < k else -np.inf
    while least < 100:
        for j in range(len(known)):
            floor = least if known[j] < 0 else max(least, _FLATTEST)
            hessian.ridge[j] = max(known[j], floor * squares[j])
        if 0 < size < k:
            _fill_over_rows(hessian, columns.dense, alpha if alpha > 0 else 1.0)
        else:
            _fill_over_columns(hessian, columns.dense, size)
        if cholesky(hessian.factor, 0, size, size):
            break
        least = 100 * max(least, _FLATTEST)
    return k


@inlined
def _append(hessian: Hessian, k: int) -> bool:
    """Add column `active[k]` to the factor. False if it depends on the others."""
    j, column = hessian.active[k], hessian.work.reshape(-1)[:k]
    gather(column, hessian.gram[j], hessian.active)
    forward_substitute(hessian.factor, k, column)
    for i in range(k):
        hessian.factor[i, k] = column[i]
    pivot = hessian.gram[j, j] + hessian.ridge[j] - dot(column, column)
    hessian.factor[k, k] = math.sqrt(pivot)
    return pivot > _FLATTEST * hessian.gram[j, j]


@inlined
def _fill_over_columns(hessian: Hessian, vectors: Matrix, size: int) -> None:
    for i in range(size):
        row, later = hessian.factor[i, i:size], hessian.active[i:]
        if len(hessian.gram):
            gather(row, hessian.gram[later[0]], later)
        else:
            for j in range(len(row)):
                row[j] = dot(vectors[later[0]], vectors[later[j]])
        row[0] += hessian.ridge[later[0]]


@inlined
def _fill_over_rows(hessian: Hessian, vectors: Matrix, alpha: float) -> None:
    """I + Z inverse(ridge) Z'. Ridges in proportion to alpha leave most of `outer` as it was."""
    outer, weight, block, ridge = hessian.outer, hessian.weight, hessian.block, hessian.ridge
    afresh, reciprocal = False, 1 / alpha
    for j in range(len(weight)):
        error = abs(weight[j] * ridge[j] * reciprocal - 1)
        afresh |= (weight[j] > 0) & (error > 1e-14) & (ridge[j] < np.inf)
    if afresh:
        fill(outer.reshape(-1), 0.0)
        fill(weight, 0.0)
    filled, sign = 0, 1.0
    for j in range(len(weight)):
        if (weight[j] > 0) != (ridge[j] < np.inf):
            change = alpha / ridge[j] - weight[j]
            if filled == len(block) or (filled and change * sign < 0):
                add_gram(block, filled, sign, outer)
                filled = 0
            fill(block[filled], 0.0)
            add_multiple(block[filled], math.sqrt(abs(change)), vectors[j])
            weight[j], filled, sign = weight[j] + change, filled + 1, math.copysign(1.0, change)
    if filled:
        add_gram(block, filled, sign, outer)
    for i in range(len(outer)):
        row, source = hessian.factor[i, i:], outer[i, i:]
        for j in range(len(row)):
            row[j] = source[j] * reciprocal
        row[0] += 1.0


@inlined
def solve(hessian: Hessian, columns: Columns, step: Vector, noise: float) -> None:
    """Overwrite `step`, which follows the order of `active`, with the inverse times it."""
    active, size = hessian.active[: len(step)], min(len(step), len(hessian.factor))
    if columns.form == SPARSE:
        _conjugate_gradients(hessian, columns, step, noise)
        return
    values, over_rows = hessian.block[0] if size < len(step) else step, size < len(step)
    if over_rows:
        fill(values, 0.0)
        for i in range(len(step)):
            add_multiple(values, step[i] / hessian.ridge[active[i]], columns.dense[active[i]])
    forward_substitute(hessian.factor, size, values)
    back_substitute(hessian.factor, size, values)
    for i in range(len(step) if over_rows else 0):
        step[i] = (step[i] - dot(values, columns.dense[active[i]])) / hessian.ridge[active[i]]


@inlined
def _conjugate_gradients(hessian: Hessian, columns: Columns, step: Vector, noise: float) -> None:
    block, ridge, squares, width = hessian.block, hessian.ridge, columns.squares, len(hessian.ridge)
    left, direction, product = block[0][:width], block[1][:width], block[2][:width]
    image, active = block[3][: len(columns.origin)], hessian.active[: len(step)]
    size, goal = np.inf, len(step) * noise**2 / 36  # then the largest of so many is below the noise
    fill(direction, 0.0)
    for i in range(len(active)):
        left[active[i]], step[i] = step[i], 0.0
    for _ in range(_MOST_PRODUCTS):
        before, size = size, 0.0
        for j in active:
            size += left[j] ** 2 / (squares[j] + abs(ridge[j]))
        if size <= goal:
            return
        goal, curvature = max(goal, _FORCING**2 * size if before == np.inf else 0.0), 0.0
        for j in active:
            direction[j] = left[j] / (squares[j] + abs(ridge[j])) + size / before * direction[j]
        combine(columns, direction, 0.0, image)
        correlate(columns, image, active, product)
        for j in active:
            product[j] = ridge[j] * direction[j] - product[j]
            curvature += product[j] * direction[j]
        for i in range(len(active) if curvature > 0 else 0):
            step[i] += size / curvature * direction[active[i]]
            left[active[i]] -= size / curvature * product[active[i]]
        if not curvature > 1e3 * _FLATTEST * size:  # along a dependence, until a column leaves
            return


@inlined
def trace_of_hat(hessian: Hessian, columns: Columns, work: Vector) -> float:
    """The degrees of freedom of `len(work)` active columns. Sparse ones count as orthogonal."""
    size, df = min(len(work), len(hessian.factor)), 0.0
    inverse_diagonal(hessian.factor, size, 0, work[:size], hessian.work)
    for i in range(len(work)):
        j = hessian.active[i]
        if columns.form == SPARSE:
            df += columns.squares[j] / (columns.squares[j] + hessian.curvature[j])
        elif i < size:
            df += 1 - work[i] * (1.0 if size < len(work) else hessian.ridge[j])
    return max(df, 0.0)
