"""Solve the elastic net at given penalties by Newton steps on an active set.

Each step goes to the optimum for the current columns and signs. Columns whose sign would flip
leave, and columns that break the optimality conditions enter, until none does. The Hessian is
factored over the active columns or, when those outnumber the rows, over the rows (Woodbury).
"""

import math

import numpy as np

from shrinkpath.linalg.arrays import NOISE, Indices, Matrix, Vector
from shrinkpath.linalg.cholesky import INVERTED_AT_ONCE, cholesky, inverse_diagonal
from shrinkpath.linalg.qr_update import back_substitute, forward_substitute, qr_delete
from shrinkpath.linalg.routines import add_gram
from shrinkpath.linalg.vectors import add_multiple, dot, fill, gather, move_to_end, multiply_rows
from shrinkpath.runtime.kernel import kernel, subroutine
from shrinkpath.runtime.threads import checkpoint
from shrinkpath.solvers.problem import Fit, Fits, Penalty, WorkingSet

# Dropping all flipped columns at once is quick but can cycle. After this many steps they leave
# one at a time, which lowers the objective every time and so must end.
_BOLD_STEPS = 12
_SMALLEST_PIVOT = 1e-14
_WORK_PER_CALL = 2e9
_BLOCK_ROWS = 64

# Rows of the table of columns.
_COEF, _SIGN, _GRADIENT, _CORRELATION, _FACTOR, _NORM, _STEP, _COUNTED = range(8)
_NOTHING = np.empty((0, 0))


def descend(
    chosen: WorkingSet,
    penalty: Penalty,
    start: Fit,
    targets: Vector,
    *,
    most_entries: int,
    count_df: bool = False,
) -> tuple[Fits, Vector]:
    """The solutions at the `targets`, each begun from the one before, and their df if wanted.

    Stops early, with at least one solution, once `most_entries` columns have entered.
    """
    m, width = len(chosen.y), len(chosen)
    table = np.zeros((_COUNTED + 1, width))
    table[_COEF], table[_SIGN] = start.coef, np.sign(start.coef)
    table[_CORRELATION], table[_NORM] = chosen.correlation, chosen.norms
    table[_FACTOR] = factors = penalty.factors[chosen.columns]

    size = np.count_nonzero(start.coef)
    smallest_ridge = targets[-1] * (1 - penalty.l1_ratio) * factors
    over_rows = (size > m or width > max(4 * m, 2048)) and bool(
        (smallest_ridge > 1e-10 * chosen.norms**2).all()
    )
    hessian = np.empty((m, m) if over_rows else (width, width))
    products = np.zeros((m, m)) if over_rows else chosen.gram
    vectors = _NOTHING if chosen.by_gram and not over_rows else chosen.vectors
    block, active = np.empty((_BLOCK_ROWS, m)), np.empty(width, dtype=np.int64)
    work = np.empty((len(hessian), INVERTED_AT_ONCE))

    coef, df = np.empty((len(targets), width)), np.zeros(len(targets))
    progress = np.zeros(2, dtype=np.int64)
    per_call = 1 + int(_WORK_PER_CALL / (1 + len(hessian) ** 3))
    while progress[0] < len(targets) and (progress[1] < most_entries or progress[0] == 0):
        checkpoint()
        stop = min(progress[0] + per_call, len(targets))
        if not _solve_targets(
            *(hessian, products, vectors, chosen.y, table, active, block, work, targets[:stop]),
            *(coef, df, progress, penalty.l1_ratio, chosen.y_norm, most_entries),
            *(penalty.positive, over_rows, count_df),
        ):
            raise FloatingPointError(
                f"no fit at alpha={targets[progress[0]]:g} meets the optimality conditions: "
                "the columns are too close to dependent for so small a penalty"
            )
    count = progress[0]
    return Fits.without_slopes(targets[:count], coef[:count]), df[:count]


@kernel
def _solve_targets(
    hessian: Matrix,
    products: Matrix,
    vectors: Matrix,
    y: Vector,
    table: Matrix,
    active: Indices,
    block: Matrix,
    work: Matrix,
    targets: Vector,
    coef: Matrix,
    df: Vector,
    progress: Indices,
    l1_ratio: float,
    y_norm: float,
    most_entries: int,
    positive: bool,
    over_rows: bool,
    count_df: bool,
) -> bool:
    """Fill rows of `coef` and `df`. `progress` counts the solutions and the entries so far.

    `products` is the Gram matrix or, if `over_rows`, the sum of the active columns' outer
    products over their factors, which is kept up to date here.
    """
    width = table.shape[1]
    b, signs, step = table[_COEF], table[_SIGN], table[_STEP]
    gradient, factors, norms = table[_GRADIENT], table[_FACTOR], table[_NORM]
    _update_gradient(products, vectors, y, table, block[0])
    for target in range(progress[0], len(targets)):
        l1, l2 = targets[target] * l1_ratio, targets[target] * (1 - l1_ratio)
        k = 0
        for j in range(width):
            if signs[j] != 0:
                active[k], k = j, k + 1
        size_before, stale, solved = k, True, False
        for iteration in range(200 + 20 * width):
            if stale:
                _factor(hessian, products, vectors, table, active, k, l2, block, over_rows)
            for i in range(k):
                j = active[i]
                step[i] = gradient[j] - factors[j] * (l1 * signs[j] + l2 * b[j])
            _solve(hessian, vectors, table, active, k, l2, block[0], over_rows)

            length = 1.0
            for i in range(k if iteration >= _BOLD_STEPS else 0):
                j = active[i]
                if signs[j] * (b[j] + step[i]) < 0:
                    length = min(length, -b[j] / step[i])
            size = k
            for i in range(size - 1, -1, -1):
                j = active[i]
                if signs[j] * step[i] < 0 and -b[j] / step[i] <= length:
                    b[j] = signs[j] = 0.0
                    move_to_end(active, i, k - 1)
                    if not over_rows:
                        qr_delete(hessian, i, k, k)
                    k -= 1
                else:
                    b[j] += length * step[i]
            _update_gradient(products, vectors, y, table, block[0])
            stale = over_rows and k < size
            if k < size:
                continue

            noise = y_norm
            for j in range(width):
                noise += abs(b[j]) * norms[j]
            noise *= NOISE
            solved = True
            for j in range(width):
                if signs[j] != 0:
                    pull = factors[j] * (l1 * signs[j] + l2 * b[j])
                    solved &= abs(gradient[j] - pull) <= noise * norms[j]
            settled = solved
            for j in range(width if settled or iteration < _BOLD_STEPS else 0):
                pull = gradient[j] if positive else abs(gradient[j])
                if signs[j] == 0 and pull - l1 * factors[j] > 2 * noise * norms[j]:
                    signs[j], solved, stale = math.copysign(1.0, gradient[j]), False, over_rows
                    active[k], k = j, k + 1
                    if not over_rows and not _append(hessian, products, table, active, k - 1, l2):
                        break
            if solved:
                break
        if not solved:
            return False

        for j in range(width):
            coef[target, j] = b[j]
        if count_df and k > 0:
            diagonal = block[0] if over_rows else step[:k]
            inverse_diagonal(hessian, len(diagonal), 0, diagonal, work)
            trace = 0.0
            for i in range(len(diagonal)):
                trace += diagonal[i] * (1.0 if over_rows else factors[active[i]])
            df[target] = max(len(diagonal) - l2 * trace, 0.0)
        progress[0] += 1
        progress[1] += max(k - size_before, 0)
        if progress[1] >= most_entries:
            break
    return True


@subroutine
def _update_gradient(
    gram: Matrix, vectors: Matrix, y: Vector, table: Matrix, residual: Vector
) -> None:
    b, gradient = table[_COEF], table[_GRADIENT]
    target, rows = (residual, vectors) if len(vectors) else (gradient, gram)
    fill(target, 0.0)
    add_multiple(target, 1.0, y if len(vectors) else table[_CORRELATION])
    for j in range(len(b)):
        if b[j] != 0:
            add_multiple(target, -b[j], rows[j])
    multiply_rows(gradient[: len(vectors)], vectors, residual)


@subroutine
def _factor(
    hessian: Matrix,
    products: Matrix,
    vectors: Matrix,
    table: Matrix,
    active: Indices,
    k: int,
    l2: float,
    block: Matrix,
    over_rows: bool,
) -> None:
    if over_rows:
        _update_outer_products(products, vectors, table, block)
    size, jitter = len(hessian) if over_rows else k, 0.0
    # A singular Hessian is nudged. Steps start from the true gradient, so the answer is not.
    while size > 0 and jitter < 1:
        for i in range(size):
            row = hessian[i, i:size]
            if over_rows:
                source = products[i, i:]
                for j in range(len(row)):
                    row[j] = source[j]
            else:
                gather(row, products[active[i]], active[i:])
            row[0] += jitter * row[0] + l2 * (1.0 if over_rows else table[_FACTOR, active[i]])
        if cholesky(hessian, 0, size, size):
            return
        jitter = max(10 * jitter, _SMALLEST_PIVOT)


@subroutine
def _update_outer_products(products: Matrix, vectors: Matrix, table: Matrix, block: Matrix) -> None:
    for change in (1.0, -1.0):
        filled = 0
        for j in range(len(vectors)):
            if abs(table[_SIGN, j]) - table[_COUNTED, j] == change:
                table[_COUNTED, j] += change
                fill(block[filled], 0.0)
                add_multiple(block[filled], 1 / math.sqrt(table[_FACTOR, j]), vectors[j])
                filled += 1
            if filled == len(block) or (filled > 0 and j == len(vectors) - 1):
                add_gram(block, filled, change, products)
                filled = 0


@subroutine
def _append(
    hessian: Matrix, gram: Matrix, table: Matrix, active: Indices, k: int, l2: float
) -> bool:
    """Add column `active[k]` to the factor. False if it depends on the others.

    Its pivot is then tiny, so the next step runs along the dependence until a column leaves.
    """
    j, column = active[k], table[_STEP, :k]
    gather(column, gram[j], active)
    forward_substitute(hessian, k, column)
    for i in range(k):
        hessian[i, k] = column[i]
    diagonal = gram[j, j] + l2 * table[_FACTOR, j]
    pivot = diagonal - dot(column, column)
    hessian[k, k] = math.sqrt(max(pivot, _SMALLEST_PIVOT * diagonal))
    return pivot > 100 * _SMALLEST_PIVOT * diagonal


@subroutine
def _solve(
    hessian: Matrix,
    vectors: Matrix,
    table: Matrix,
    active: Indices,
    k: int,
    l2: float,
    image: Vector,
    over_rows: bool,
) -> None:
    """Overwrite the step with the inverse Hessian times it."""
    step, factors = table[_STEP], table[_FACTOR]
    if over_rows:
        fill(image, 0.0)
        for i in range(k):
            add_multiple(image, step[i] / factors[active[i]], vectors[active[i]])
    size, values = (len(hessian), image) if over_rows else (k, step)
    forward_substitute(hessian, size, values)
    back_substitute(hessian, size, values)
    if over_rows:
        for i in range(k):
            step[i] = (step[i] - dot(image, vectors[active[i]])) / (l2 * factors[active[i]])
