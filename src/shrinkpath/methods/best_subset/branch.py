"""Branch and bound below one node, for a limited amount of work.

A node has fixed terms, which are in all its models, and free ones. It branches on the free term
that costs most to drop: first fixing it, which gives a node one size up, and then dropping it,
which changes the node in place. Each new node screens all additions of one or two columns, so it
lives on only if its bound leaves hope for a model at least three sizes up, or for a group.
"""

import math

from shrinkpath.linalg.arrays import IndexMatrix, Indices, Matrix, Stack, Vector
from shrinkpath.linalg.gram_schmidt import project_out
from shrinkpath.linalg.vectors import dot
from shrinkpath.methods.best_subset.bound import (
    URGENCY,
    costliest,
    drop,
    drop_cost,
    inherit_bound,
    joint_cost,
    start_bound,
    start_joint_cost,
)
from shrinkpath.methods.best_subset.confirm import (
    CHOSEN,
    USED,
    Fits,
    factor,
    offer_neighbours,
    term_stop,
)
from shrinkpath.methods.best_subset.leaders import set_limits
from shrinkpath.methods.best_subset.screen import (
    COLUMN,
    DIAGONAL,
    GRADIENT,
    fix_last,
    move_back,
    start_screen,
)
from shrinkpath.runtime.kernel import inlined, kernel, subroutine

# What a node counts: free columns, terms and groups; the largest size it might still improve; the
# columns dropped since the root; and the term to be dropped next, or -1.
_COLUMNS, _TERMS, _GROUPS, _LAST, _DROPS, _DUE, N_COUNTS = range(7)
# The role of a column in a node that is left for later. Zero means dropped.
FIXED, FREE = 1, 2
# Unfinished work is split into this many further parts at the root, to keep threads busy.
FAN_OUT = 16
# The work of a node apart from its matrix, in units of one update of an entry.
_NODE_WORK = 1600


@subroutine
def _leave(roles: Indices, table: Matrix, m: int, term_of: Indices, fixed: Indices) -> None:
    """Describe a node, so that a later task can start from it."""
    for position in range(m):
        roles[int(table[COLUMN, position])] = FREE
    for position in range(len(fixed)):
        for column in range(fixed[position], term_stop(term_of, fixed[position])):
            roles[column] = FIXED


@inlined
def _count_terms(node: Indices, term_of: Indices) -> int:
    """Count the root's free terms and groups. Returns the most columns that one has."""
    first, widest = 0, 1
    while first < node[_COLUMNS]:
        stop = term_stop(term_of, first)
        node[_TERMS] += 1
        node[_GROUPS] += stop > first + 1
        first, widest = stop, max(widest, stop - first)
    return widest


@inlined
def _last_by_joint_cost(
    table: Matrix, node: Indices, limits: Vector, bound: float, size: int, lowest: int, widest: int
) -> int:
    """Give up the node's largest sizes, as far as all the drops that they need rule them out."""
    cost, dearest = joint_cost(table)
    last = node[_LAST]
    while last > lowest:
        n_staying = min((last - size) * widest, last - size + node[_COLUMNS] - node[_TERMS])
        if not bound + cost - n_staying * dearest > limits[last]:
            break
        last -= 1
    node[_LAST] = last
    return last


@inlined
def _take_term(
    products: Vector, table: Matrix, node: Indices, term_of: Indices, numbers: Vector, depth: int
) -> int:
    """Choose the term to branch on, and move its columns behind the free ones.

    With only `depth` 2 or less to go, the models left to try all hold a group.
    """
    m = position = node[_COLUMNS]
    first = costliest(table, numbers) if len(numbers) and depth > 2 else -1
    while first < 0:
        position -= 1
        column = int(table[COLUMN, position])
        if depth > 2 or term_of[column + 1] == term_of[column]:
            first = column
    while term_of[first - 1] == term_of[first]:
        first -= 1
    for column in range(first, term_stop(term_of, first)):
        node[_COLUMNS] -= 1
        move_back(products, table, m, column, node[_COLUMNS])
        table[URGENCY, column] = math.nan
    node[_TERMS] -= 1
    node[_GROUPS] -= node[_COLUMNS] < m - 1
    node[_DUE] = first
    return first


@kernel
def explore(
    vectors: Matrix,
    rank_tol: Vector,
    term_of: Indices,
    n_free: int,
    norms: Matrix,
    members: IndexMatrix,
    smallest: int,
    rank: int,
    least: float,
    allowance: int,
    haste: float,
    unfinished: IndexMatrix,
    stack: IndexMatrix,
    directions: Matrix,
    residuals: Matrix,
    limits: Vector,
    products: Matrix,
    tables: Stack,
    counts: IndexMatrix,
    rss: Vector,
    bounds: Vector,
    inverse: Matrix,
    drops: Matrix,
    columns: Matrix,
    numbers: Vector,
) -> int:
    """Improve the leaders `norms` and `members` from one node, and return the work done.

    `vectors` holds the node's free columns, the response, and then its fixed columns. After
    `allowance`, the nodes still open are written to the rows of `unfinished`. The later arguments
    are working space; an empty `inverse` asks for a search without bounds. A `haste` above 1
    exaggerates the bounds by that factor: it finds good models quickly, and proves nothing.
    """
    fits = Fits(
        vectors, rank_tol, term_of, stack, directions, residuals,
        norms, members, limits, smallest, rank, least,
    )  # fmt: skip
    set_limits(limits, norms, smallest, rank, least)
    chosen, bounded = stack[CHOSEN], len(inverse) > 0

    root, first = 0, n_free + 1
    while first < len(vectors):
        chosen[root], first, root = first, term_stop(term_of, first), root + 1
    if not factor(fits, root):
        return 0
    for column in range(n_free + 1):
        project_out(vectors[column], directions[: stack[USED, root]])

    node = counts[root]
    node[_COLUMNS], node[_LAST], node[_DUE] = n_free, len(norms) - 1, -1
    widest = _count_terms(node, term_of)
    pairs = node[_LAST] > root + 1
    rss[root] = start_screen(
        products[root], tables[root], vectors, rank_tol[:n_free], term_of, pairs
    )
    if bounded:
        bound = start_bound(inverse, tables[root], vectors, rank_tol[:n_free], columns, drops)
        bounds[root] = bound + (haste - 1) * (bound - least * least)
        start_joint_cost(inverse, tables[root], n_free, drops)

    offer_work = _NODE_WORK + 16 * vectors.shape[1] * len(norms)
    work, size, n_left, fanned = 0, root, 0, 0
    check_singles = check_pairs = True
    while size >= root:
        node, table = counts[size], tables[size]
        m, due = node[_COLUMNS], node[_DUE]
        bound = bounds[size] + (haste * drop_cost(table, due) if due >= 0 and bounded else 0.0)
        last = min(node[_LAST], size + node[_TERMS])
        while last > size and bound > limits[last]:
            last -= 1
        node[_LAST] = last

        if check_pairs or check_singles:
            pairs = check_pairs and last > size + 1
            n_offers = offer_neighbours(
                fits, products[size], table, m if last > size else 0, size, rss[size], pairs
            )
            work += 4 * m * m * pairs + offer_work * n_offers
            check_pairs = check_singles = False
        screened = size + (0 if node[_GROUPS] else 2)
        if last <= screened:
            size -= 1
            continue

        if due >= 0:
            node[_DUE] = -1
            stop = term_stop(term_of, due)
            for column in range(due, stop if bounded else due):
                bounds[size] += haste * drop_cost(table, column)
                drop(inverse, table, drops, node[_DROPS], column)
                node[_DROPS] += 1
            if stop > due + 1:
                continue

        if bounded:
            last = _last_by_joint_cost(table, node, limits, bounds[size], size, screened, widest)
            if last == screened:
                size -= 1
                continue

        spent = work > allowance and node[_COLUMNS] < n_free  # a task always branches once
        if spent and (size > root or fanned == FAN_OUT or last <= size + 3):
            _leave(unfinished[n_left], table, m, term_of, chosen[root:size])
            n_left += 1
            size -= 1
            continue

        chosen[size] = _take_term(products[size], table, node, term_of, numbers, last - size)
        m, width = node[_COLUMNS], m - node[_COLUMNS]
        if spent:
            _leave(unfinished[n_left], table, m, term_of, chosen[root : size + 1])
            n_left, fanned = n_left + 1, fanned + 1
            continue

        # Fix the term. The largest models need the products within the term, but no others.
        source, child, remaining = size, size + 1, rss[size]
        needed = 0 if last > child else m
        adds_something = True
        for offset in range(width):
            position = m + width - 1 - offset
            pivot, inverse_pivot = tables[source, DIAGONAL, position], 0.0
            if pivot > 0 and remaining > -math.inf:
                inverse_pivot = 1 / pivot
                remaining -= tables[source, GRADIENT, position] ** 2 * inverse_pivot
            else:
                work += offer_work
                adds_something = factor(fits, child)
                if not adds_something:
                    break
                direction = directions[stack[USED, size] + offset]
                if dot(direction, direction) > 0:
                    remaining = -math.inf  # too close to dependent to screen: QR must fit all
            check_pairs = fix_last(
                products[source], tables[source], products[child], tables[child],
                needed, position, inverse_pivot, remaining - limits[child + 2],
            )  # fmt: skip
            source = child
            work += _NODE_WORK + (position - needed) ** 2 // 2
        if adds_something:
            # A single column's neighbours one size up were among its parent's pairs.
            check_singles, check_pairs = width > 1, check_pairs and last > child + 1
            for count in range(_DUE):
                counts[child, count] = node[count]
            counts[child, _DUE] = -1
            rss[child], bounds[child] = remaining, bounds[size]
            if bounded:
                inherit_bound(table, tables[child])
            size = child
    return work
