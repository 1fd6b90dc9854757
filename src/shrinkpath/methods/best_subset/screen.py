"""The forward side of the search: which models just above a node could beat the leaders.

A node holds the cross-products of its free columns and the response, given its fixed columns.
Their diagonal starts a little too small. That outweighs the rounding of every later step, so an
RSS from here is never above the true one, however ill-conditioned the columns are. The screen
thus only ever errs by passing a model on, to be fitted by QR.

The cross-products are a strict lower triangle in strips `LANES` columns wide, NaN elsewhere. The
free columns are the first `m` positions. All else is in the rows of the node's `table`.
"""

import math

from shrinkpath.linalg.arrays import EPSILON, Indices, Matrix, Vector
from shrinkpath.linalg.simd.lanes import (
    LANES,
    largest,
    load,
    padded,
    spread,
    spread_entry,
    store,
    where_greater,
)
from shrinkpath.linalg.vectors import dot
from shrinkpath.runtime.kernel import inlined, subroutine

# Rows of a table. SCANNED is 0 for a term of one column, and NaN for what the scan passes over.
DIAGONAL, GRADIENT, SCANNED, COLUMN, PIVOT_ROW, SLACK = range(6)
N_SCREEN_ROWS = 6


@inlined
def rounding(n_columns: int, n_rows: int) -> float:
    """The share of a diagonal that outweighs the rounding in forming and factoring a matrix."""
    return 2 * EPSILON * (n_columns + n_rows)


@subroutine
def _at(i: int, j: int, width: int) -> int:
    return (j & -LANES) * width + i * LANES + (j & (LANES - 1))


@inlined
def start_screen(
    products: Vector,
    table: Matrix,
    vectors: Matrix,
    rank_tol: Vector,
    term_of: Indices,
    pairs: bool,
) -> float:
    """Fill the root from its columns, which the response follows in `vectors`. Returns its RSS.

    Without `pairs`, only the products within a term are formed.
    """
    m, width = len(rank_tol), table.shape[1]
    shrink = 1 - rounding(m, vectors.shape[1])
    for i in range(m):
        grouped = term_of[i - 1] == term_of[i] or term_of[i + 1] == term_of[i]
        table[DIAGONAL, i] = shrink * dot(vectors[i], vectors[i]) - rank_tol[i] ** 2
        table[GRADIENT, i] = dot(vectors[i], vectors[m])
        table[SCANNED, i] = math.nan if grouped else 0.0
        table[COLUMN, i] = i
        for j in range(padded(i + 1) if pairs or grouped else 0):
            wanted = j < i and (pairs or term_of[j] == term_of[i])
            products[_at(i, j, width)] = dot(vectors[i], vectors[j]) if wanted else math.nan
    return shrink * dot(vectors[m], vectors[m])


@inlined
def move_back(products: Vector, table: Matrix, m: int, column: int, target: int) -> None:
    """Swap `column` into position `target`, which is not before its own."""
    width, position = table.shape[1], target
    while table[COLUMN, position] != column:
        position -= 1
    if position == target:
        return
    for row in range(PIVOT_ROW):
        table[row, position], table[row, target] = table[row, target], table[row, position]
    for j in range(m):
        if j != position and j != target:
            a = _at(max(j, position), min(j, position), width)
            b = _at(max(j, target), min(j, target), width)
            products[a], products[b] = products[b], products[a]


@subroutine
def fix_last(
    products: Vector,
    table: Matrix,
    new_products: Vector,
    new_table: Matrix,
    first: int,
    m: int,
    inverse_pivot: float,
    room: float,
) -> bool:
    """Write the node that also fixes position m, for positions `first:m`. May work in place.

    Returns whether adding two of them could lower its RSS by `room`: see `could_gain`.
    """
    width, zero = table.shape[1], spread(0.0)
    gain, per_room = spread(table[GRADIENT, m]), spread(1 / room)
    strips = range(first & -LANES, m, LANES)
    for j in strips:
        shared = load(products, j * width + m * LANES)
        multiple = shared * spread(inverse_pivot)
        diagonal = load(table, DIAGONAL * width + j) - multiple * shared
        gradient = load(table, GRADIENT * width + j) - multiple * gain
        scanned = load(table, SCANNED * width + j)
        slack = diagonal - gradient * gradient * per_room
        store(new_table, DIAGONAL * width + j, diagonal)
        store(new_table, GRADIENT * width + j, gradient)
        store(new_table, SCANNED * width + j, scanned)
        store(new_table, COLUMN * width + j, load(table, COLUMN * width + j))
        store(new_table, PIVOT_ROW * width + j, shared)
        store(new_table, SLACK * width + j, where_greater(slack, zero, slack, zero) + scanned)

    worst = spread(-1.0)
    for j in strips:
        multiple = load(new_table, PIVOT_ROW * width + j) * spread(inverse_pivot)
        gradient = load(new_table, GRADIENT * width + j) * per_room
        slack = load(new_table, SLACK * width + j)
        for i in range(j + 1, m):
            at = j * width + i * LANES
            product = load(products, at) - multiple * spread_entry(new_table, PIVOT_ROW * width + i)
            store(new_products, at, product)
            cross = product - gradient * spread_entry(new_table, GRADIENT * width + i)
            excess = cross * cross - slack * spread_entry(new_table, SLACK * width + i)
            worst = where_greater(excess, worst, excess, worst)
    return not room > 0 or largest(worst) >= 0


@subroutine
def could_gain(products: Vector, table: Matrix, i: int, j: int, room: float) -> bool:
    """Whether adding positions i and j < i, or i alone if j is i, could lower the RSS by `room`.

    It cannot if their cross-products, bordered by the gradient and `room`, are positive definite.
    """
    share = table[GRADIENT, i] / room
    slack = table[DIAGONAL, i] - table[GRADIENT, i] * share
    if not (room > 0 and slack > 0):
        return True
    if i == j:
        return False
    cross = products[_at(i, j, table.shape[1])] - table[GRADIENT, j] * share
    return not cross**2 < slack * (table[DIAGONAL, j] - table[GRADIENT, j] ** 2 / room)
