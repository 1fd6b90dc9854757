"""Branch and bound below one node, for a limited amount of work.

A node has fixed terms, which are in all its models, and free ones. It branches on the free term
that costs most to drop: first fixing it, which gives a node one size up, and then dropping it,
which changes the node in place. Each new node screens all additions of one or two columns, so it
lives on only if its bound leaves hope for a model at least three sizes up, or for a group.
"""

import math

from shrinkpath.linalg.arrays import IndexMatrix, Indices, Matrix, Stack, Vector
from shrinkpath.linalg.factor import dot
from shrinkpath.linalg.gram_schmidt import project_out
from shrinkpath.linalg.kernel import kernel, subroutine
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
    MODEL,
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

# What a node counts: free columns, terms and groups; the largest size it might still improve; the
# columns dropped since the root; and the term whose turn it is to be dropped, or -1.
_COLUMNS, _TERMS, _GROUPS, _LAST, _DROPS, _DUE, N_COUNTS = range(7)
# The role of a column in a node that is left for later. Zero means dropped.
FIXED, FREE = 1, 2
# Unfinished work is split into this many further parts at the root, to keep threads busy.
FAN_OUT = 16
# The work of a node apart from its matrix, in units of one update of an entry.
_NODE_WORK = 900


@subroutine
def _leave(roles: Indices, table: Matrix, m: int, term_of: Indices, fixed: Indices) -> None:
    """Describe a node, so that a later task can start from it."""
    for position in range(m):
        roles[int(table[COLUMN, position])] = FREE
    for position in range(len(fixed)):
        for column in range(fixed[position], term_stop(term_of, fixed[position])):
            roles[column] = FIXED


@kernel
def explore(
    vectors: Matrix,
    floor: Vector,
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
    sums: Matrix,
    inverse: Matrix,
    drops: Matrix,
    recipes: Matrix,
    numbers: Vector,
) -> int:
    """Improve the leaders `norms` and `members` from one node, and return the work done.

    `vectors` holds the node's free columns, the response, and then its fixed columns. After
    `allowance`, the nodes still open are written to the rows of `unfinished`. The later arguments
    are working space; an empty `inverse` asks for a search without bounds. A `haste` above 1
    exaggerates the bounds by that factor: it finds good models quickly, and proves nothing.
    """
    fits = Fits(
        vectors, floor, term_of, stack, directions, residuals,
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

    node, first = counts[root], 0
    node[_COLUMNS], node[_LAST], node[_DUE] = n_free, len(norms) - 1, -1
    while first < n_free:
        stop = term_stop(term_of, first)
        node[_TERMS] += 1
        node[_GROUPS] += stop > first + 1
        first = stop
    rss, bounds = sums[0], sums[1]
    pairs = node[_LAST] > root + 1
    rss[root] = start_screen(products[root], tables[root], vectors, floor[:n_free], term_of, pairs)
    if bounded:
        bound = start_bound(inverse, tables[root], vectors, floor[:n_free], recipes)
        bounds[root] = bound + (haste - 1) * (bound - least * least)
        start_joint_cost(inverse, tables[root], n_free, drops, stack[MODEL])

    offer_work = 2 * _NODE_WORK + 8 * vectors.shape[1] * len(norms)
    work, size, n_left, fanned = 0, root, 0, 0
    promising = True
    while size >= root:
        node, table = counts[size], tables[size]
        m, due = node[_COLUMNS], node[_DUE]
        bound = bounds[size] + (haste * drop_cost(table, due) if due >= 0 and bounded else 0.0)
        last = min(node[_LAST], size + node[_TERMS])
        while last > size and bound > limits[last]:
            last -= 1
        node[_LAST] = last

        if promising:
            promising, pairs = False, last > size + 1
            work += 4 * m * m * pairs + offer_work * offer_neighbours(
                fits, products[size], table, m if last > size else 0, size, rss[size], pairs
            )
        if last <= size + (0 if node[_GROUPS] else 2):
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

        if bounded and not node[_GROUPS]:
            # A model of size `last` drops all but `last - size` of the free columns.
            cost, dearest = joint_cost(table)
            bound = bounds[size] + cost
            while last > size + 2 and bound - (last - size) * dearest > limits[last]:
                last -= 1
            node[_LAST] = last
            if last == size + 2:
                size -= 1
                continue

        spent = work > allowance and node[_COLUMNS] < n_free  # a task always branches once
        if spent and (size > root or fanned == FAN_OUT or last <= size + 3):
            _leave(unfinished[n_left], table, m, term_of, chosen[root:size])
            n_left += 1
            size -= 1
            continue

        # Choose a term, and move its columns behind the free ones.
        first = costliest(table, numbers) if bounded and last > size + 2 else -1
        position = m
        while first < 0:
            position -= 1
            column = int(table[COLUMN, position])
            if last > size + 2 or term_of[column + 1] == term_of[column]:
                first = column
        while term_of[first - 1] == term_of[first]:
            first -= 1
        width = term_stop(term_of, first) - first
        for column in range(first, first + width):
            move_back(products[size], table, node[_COLUMNS], column, m - 1)
            table[URGENCY, column] = math.nan
            m -= 1
        chosen[size] = node[_DUE] = first
        node[_COLUMNS] = m
        node[_TERMS] -= 1
        node[_GROUPS] -= width > 1
        if spent:
            _leave(unfinished[n_left], table, m, term_of, chosen[root : size + 1])
            n_left, fanned = n_left + 1, fanned + 1
            continue

        # Fix it. The largest models need the products within the term, but no others.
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
            promising = fix_last(
                products[source], tables[source], products[child], tables[child],
                needed, position, inverse_pivot, remaining - limits[child + 2],
            )  # fmt: skip
            source = child
            work += _NODE_WORK + (position - needed) ** 2 // 2
        if adds_something:
            # A single column's neighbours one size up were among its parent's pairs.
            promising = width > 1 or (promising and last > child + 1)
            for count in range(_DUE):
                counts[child, count] = node[count]
            counts[child, _DUE] = -1
            rss[child], bounds[child] = remaining, bounds[size]
            if bounded:
                inherit_bound(table, tables[child])
            size = child
    return work
