"""The simplex method for sums of weighted absolute residuals (Barrodale and Roberts).

A vertex fits as many rows exactly as there are columns: its basis. A pivot frees one of them, and
follows that edge to its lowest point, where another row's residual reaches zero.
"""

import math
from typing import NamedTuple

import numpy as np

from shrinkpath.linalg.arrays import Indices, InputMatrix, Matrix, Vector
from shrinkpath.linalg.vectors import dot
from shrinkpath.runtime.kernel import kernel, subroutine

OPTIMAL, UNFINISHED, UNBOUNDED = range(3)
TIE = 1e-40
"""Residuals of zero are given distinct values of about this size, so that no pivots cycle."""
# A row that moves less than this, relative to its length and the edge's, does not move.
_SMALLEST_PIVOT = 1e-11


class Rows(NamedTuple):
    """Row i costs `above[i]` per unit of a positive residual, and `below[i]` of a negative one."""

    above: Vector
    below: Vector
    lengths: Vector
    residuals: Vector
    sides: Vector
    """The sign of each residual. It is 0 in the basis, and either sign for another exact fit."""


@kernel
def pivot(
    A: InputMatrix,
    rows: Rows,
    basis: Indices,
    edges: Matrix,
    gradient: Vector,
    tolerance: float,
    most: int,
    work: Matrix,
    order: Indices,
) -> int:
    """Make up to `most` pivots, updating `rows`, `basis`, `edges` and `gradient`.

    `edges` is the inverse of `A[basis].T`. `gradient` is the sum of the other rows, each times its
    side's cost and sign. `work` is (3, rows) and `order` is (rows,).
    """
    above, below, lengths, residuals, sides = rows
    moves, steps = work[0], work[1]
    for _ in range(most):
        k = _steepest_edge(rows, basis, edges, gradient, tolerance)
        if k < 0:
            return OPTIMAL
        edge, leaving = edges[k], basis[k]
        multiplier = dot(edge, gradient)
        sign = 1.0 if multiplier > 0 else -1.0
        length = math.sqrt(dot(edge, edge))
        # Less its rounding, so that an edge which levels out does not seem to fall for ever.
        descent = abs(multiplier) - (below[leaving] if sign > 0 else above[leaving])
        descent -= tolerance * length
        for i in range(len(A)):
            move = dot(A[i], edge)
            moves[i] = move if abs(move) > _SMALLEST_PIVOT * length * lengths[i] else 0.0
        last = _lowest_point(rows, sign, descent, work, order)
        if last < 0 and descent <= 0:  # a level edge may be followed either way
            sign = -sign
            last = _lowest_point(rows, sign, descent, work, order)
        if last < 0:
            return UNBOUNDED

        for i in order[: last + 1]:
            _set_side(A, rows, gradient, i, 0.0 if i == order[last] else -sides[i])
        _set_side(A, rows, gradient, leaving, -sign)
        for i in range(len(A)):
            residual = residuals[i] - sign * steps[last] * moves[i]
            tie = sides[i] * TIE * (1 + (i * i * 7919 + 31 * i) % 104729 / 104729)
            residuals[i] = residual if residual * sides[i] > 0 else tie
        basis[k] = order[last]
        _exchange(edges, k, A[basis[k]])
    return UNFINISHED


@kernel
def line_search(rows: Rows, descent: float, work: Matrix, order: Indices) -> int:
    """Go to the lowest point of a line, on which residuals fall by `work[0]` and cost by `descent`.

    Returns how many residuals changed sign. The step is left in `work[1, 0]`.
    """
    last = _lowest_point(rows, 1.0, descent, work, order)
    work[1, 0] = step = work[1, last] if last >= 0 else 0.0
    for i in range(len(order)):
        rows.residuals[i] -= step * work[0, i]
    for i in order[: last + 1]:
        rows.sides[i] = -rows.sides[i]
    return last + 1


@subroutine
def _steepest_edge(
    rows: Rows, basis: Indices, edges: Matrix, gradient: Vector, tolerance: float
) -> int:
    """-1 if none descends. Rows that cost nothing only hold a starting point, so they go first."""
    best, steepest = -1, tolerance
    for k in range(len(basis)):
        above, below = rows.above[basis[k]], rows.below[basis[k]]
        multiplier = dot(edges[k], gradient)
        slope = max(multiplier - below, -multiplier - above) / math.sqrt(dot(edges[k], edges[k]))
        slope += 2 * tolerance * (above + below == 0)
        if slope > steepest:
            best, steepest = k, slope
    return best


@subroutine
def _lowest_point(rows: Rows, sign: float, descent: float, work: Matrix, order: Indices) -> int:
    """List the rows that cross zero, in `order`, up to where the cost no longer falls.

    Returns the place of the last, or -1 if there is none. Their steps are left in `work[1]`. The
    point is a weighted median of the steps, so partitioning finds it.
    """
    moves, steps, gains, count = work[0], work[1], work[2], 0
    for i in range(len(order)):
        order[count], steps[count] = i, sign * rows.residuals[i] / moves[i]
        gains[count] = (rows.above[i] + rows.below[i]) * rows.sides[i] * sign * moves[i]
        count += gains[count] > 0
    low, high = 0, count
    while low < high:
        split, passed, at, equal = steps[(low + high) // 2], 0.0, low, False
        for _ in range(2):  # those below the split, and then those equal to it
            first = at
            for i in range(at, high):
                step, gain, row = steps[i], gains[i], order[i]
                steps[i], gains[i], order[i] = steps[at], gains[at], order[at]
                steps[at], gains[at], order[at] = step, gain, row
                at += (step == split) if equal else (step < split)
            for i in range(first, at):
                passed += gains[i]
                if equal and passed >= descent:
                    return i
            if at > low and passed >= descent:
                break
            equal = True
        if passed >= descent and at > low:
            high = at
        elif at == count or at <= low:
            return -1
        elif at == high:  # only rounding keeps these gains from reaching it
            return high - 1
        else:
            low, descent = at, descent - passed
    return -1


@subroutine
def _set_side(A: InputMatrix, rows: Rows, gradient: Vector, i: int, side: float) -> None:
    old, above, below = rows.sides[i], rows.above[i], rows.below[i]
    change = side * (above if side > 0 else below) - old * (above if old > 0 else below)
    rows.sides[i] = side
    for j in range(len(gradient)):
        gradient[j] += change * A[i, j]


@subroutine
def _exchange(edges: Matrix, k: int, row: Vector) -> None:
    """Update the inverse for a new k-th row of the basis."""
    edge = edges[k]
    scale = 1 / dot(edge, row)
    for j in range(len(edge)):
        edge[j] *= scale
    for other in range(len(edges)):
        if other != k:
            target = edges[other]
            share = dot(target, row)
            for j in range(len(edge)):
                target[j] -= share * edge[j]


def multipliers(rows: Rows) -> Vector:
    """The slope of each row's cost in its residual, and 0 in the basis."""
    return (np.maximum(rows.sides, 0) * (rows.above + rows.below)) - np.abs(rows.sides) * rows.below
