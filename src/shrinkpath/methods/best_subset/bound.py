"""The backward side of the search: the RSS with every free column in, which no subset beats.

Dropping column j raises it by b_j^2 / V_jj, where V is the inverse Gram matrix. A node holds b and
the diagonal of V. It builds a whole column of V only to drop it, from the root's V and the drops
since. The diagonal starts a little too large, so that rounding can only weaken a bound.
"""

import math

from shrinkpath.linalg.arrays import Matrix, Vector
from shrinkpath.linalg.blas import add_gram, householder_qr, invert_triangle
from shrinkpath.linalg.cholesky import cholesky
from shrinkpath.linalg.simd.lanes import (
    LANES,
    largest,
    load,
    spread,
    spread_entry,
    store,
    total,
    where_greater,
)
from shrinkpath.linalg.vectors import fill
from shrinkpath.methods.best_subset.screen import N_SCREEN_ROWS, rounding
from shrinkpath.runtime.kernel import inlined

# Further rows of a node's table, indexed by column. URGENCY scales a column's cost when choosing
# where to branch, and is NaN once the column is decided. For SURE_COST, see `joint_cost`.
COEF, VARIANCE, URGENCY, SURE_COST, N_ROWS = range(N_SCREEN_ROWS, N_SCREEN_ROWS + 5)

# Dependent columns cost nothing to drop, and would blunt every bound below. They are decided first,
# so that the tasks split off later start without the dependence.
_DEPENDENT_VARIANCE = 1e13
_PANEL = 32


@inlined
def start_bound(
    inverse: Matrix,
    table: Matrix,
    vectors: Matrix,
    rank_tol: Vector,
    columns: Matrix,
    square: Matrix,
) -> float:
    """Fill V and the root's rows from its columns, which the response follows in `vectors`.

    Returns the bound. `columns` and `square` are working space, shaped like `vectors` and V.
    """
    m, n_rows, width = len(rank_tol), vectors.shape[1], len(inverse)
    for j in range(m + 1):
        for i in range(n_rows):
            columns[j, i] = vectors[j, i]
    householder_qr(columns, min(1 + m // 4, _PANEL), inverse.reshape(-1), square.reshape(-1))
    for i in range(m):
        for j in range(i, m):
            inverse[i, j] = columns[j, i]
        # A dependent column is taken to stand out by `rank_tol`, which only adds to the span.
        inverse[i, i] = math.copysign(max(abs(columns[i, i]), rank_tol[i]), columns[i, i])
    invert_triangle(inverse, m)

    fill(table[COEF], 0.0)
    for i in range(m):
        for j in range(width):
            square[i, j] = inverse[j, i] if j <= i else 0.0
            table[COEF, j] += square[i, j] * columns[m, i]
    fill(inverse.reshape(-1), 0.0)
    add_gram(square, m, 1.0, inverse)
    fill(table[URGENCY], math.nan)
    for j in range(m):
        for i in range(j):
            inverse[j, i] = inverse[i, j]
        table[VARIANCE, j] = inverse[j, j] * (1 + rounding(m, n_rows))
        # Dropping a collinear column makes its partners dearer, which its own cost does not show.
        dependent = inverse[j, j] > _DEPENDENT_VARIANCE
        table[URGENCY, j] = 1e100 if dependent else math.sqrt(math.sqrt(inverse[j, j]))
    return columns[m, m] ** 2


@inlined
def start_joint_cost(inverse: Matrix, table: Matrix, m: int, work: Matrix) -> None:
    """Find a multiple of V's diagonal that exceeds V, as a Cholesky factor of the excess proves."""
    multiple, proven = 1.1, False
    while not proven and multiple < m:  # m itself always serves
        multiple *= 1.1 + m / 1000  # fewer tries where each is dear
        for i in range(m):
            for j in range(i, m):
                work[i, j] = -inverse[i, j]
            work[i, i] += 0.999 * multiple * inverse[i, i]
        proven = cholesky(work, 0, m, m)
    for j in range(m):
        table[SURE_COST, j] = 1 / (multiple * table[VARIANCE, j])


@inlined
def joint_cost(table: Matrix) -> tuple[float, float]:
    """The sum and the largest of what the free columns cost at least, whichever others go too.

    Dropping a set costs b' inverse(V) b over that set. If the root's V is below a diagonal matrix
    D, so is that of every node, and the cost is at least the sum of b_j^2 / D_jj.
    """
    width, zero = table.shape[1], spread(0.0)
    sums, highest = zero, zero
    for j in range(0, width, LANES):
        coef = load(table, COEF * width + j)
        cost = coef * coef * load(table, SURE_COST * width + j)
        cost = where_greater(load(table, URGENCY * width + j), zero, cost, zero)
        sums = sums + cost
        highest = where_greater(cost, highest, cost, highest)
    return total(sums), largest(highest)


@inlined
def drop_cost(table: Matrix, column: int) -> float:
    return table[COEF, column] ** 2 / table[VARIANCE, column]


@inlined
def drop(inverse: Matrix, table: Matrix, drops: Matrix, n_drops: int, column: int) -> None:
    """Update b and V's diagonal for the loss of `column`, and record it as drop `n_drops`."""
    width = table.shape[1]
    scale = 1 / math.sqrt(table[VARIANCE, column])
    shift = spread(table[COEF, column] * scale)
    for j in range(0, width, LANES):
        shared = load(inverse, column * width + j)
        for row in range(0, n_drops * width, width):
            shared = shared - load(drops, row + j) * spread_entry(drops, row + column)
        shared = shared * spread(scale)
        store(drops, n_drops * width + j, shared)
        store(table, COEF * width + j, load(table, COEF * width + j) - shared * shift)
        store(table, VARIANCE * width + j, load(table, VARIANCE * width + j) - shared * shared)


@inlined
def costliest(table: Matrix, numbers: Vector) -> int:
    """The free column that costs most to drop, or -1. `numbers` counts from zero."""
    width, none = table.shape[1], spread(-1.0)
    highest, columns = none, none
    for j in range(0, width, LANES):
        coef = load(table, COEF * width + j)
        cost = coef * coef / load(table, VARIANCE * width + j) * load(table, URGENCY * width + j)
        columns = where_greater(cost, highest, load(numbers, j), columns)
        highest = where_greater(cost, highest, cost, highest)
    return int(largest(where_greater(spread(largest(highest)), highest, none, columns)))


@inlined
def inherit_bound(table: Matrix, new_table: Matrix) -> None:
    width = table.shape[1]
    for at in range(COEF * width, N_ROWS * width, LANES):
        store(new_table, at, load(table, at))
