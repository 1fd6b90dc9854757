"""Fit by QR the models that the screen passes on, and rank them. Only these fits are reported."""

import math
from typing import NamedTuple

from shrinkpath.linalg.arrays import IndexMatrix, Indices, Matrix, Vector
from shrinkpath.linalg.gram_schmidt import orthonormalise, project_out
from shrinkpath.linalg.vectors import dot
from shrinkpath.methods.best_subset.leaders import admit, set_limits
from shrinkpath.methods.best_subset.screen import COLUMN, SCANNED, could_gain
from shrinkpath.runtime.kernel import inlined, subroutine

# Rows of `stack`. A term is named by its first column.
CHOSEN, FACTORED, USED, MODEL = range(4)
N_STACK_ROWS = 4


class Fits(NamedTuple):
    """A Gram-Schmidt factor that follows the search, and the leaders that it feeds.

    Successive models share most of their terms, and only the rest is factored anew.
    """

    vectors: Matrix
    rank_tol: Vector
    term_of: Indices
    stack: IndexMatrix
    """By position in the model: the term chosen, the term factored, the directions before it."""
    directions: Matrix
    """One for each factored column: of unit length, or zero if the column adds nothing."""
    residuals: Matrix
    """Of the response, after each number of terms."""
    norms: Matrix
    members: IndexMatrix
    limits: Vector
    smallest: int
    rank: int
    least: float


@subroutine
def term_stop(term_of: Indices, first: int) -> int:
    stop = first + 1
    while term_of[stop] == term_of[first]:
        stop += 1
    return stop


@subroutine
def factor(fits: Fits, size: int) -> bool:
    """Factor the first `size` chosen terms. False if one adds nothing to those before it."""
    stack, directions, residuals = fits.stack, fits.directions, fits.residuals
    for position in range(size):
        first, start = stack[CHOSEN, position], stack[USED, position]
        if stack[FACTORED, position] == first:
            continue
        stack[FACTORED, position] = stack[FACTORED, position + 1] = -1
        used = start
        for column in range(first, term_stop(fits.term_of, first)):
            direction = directions[used]
            for i in range(len(direction)):
                direction[i] = fits.vectors[column, i]
            if orthonormalise(direction, directions[:used], fits.rank_tol[column]):
                stack[FACTORED, position] = first
            used += 1
        if stack[FACTORED, position] < 0:
            return False
        stack[USED, position + 1] = used
        for i in range(residuals.shape[1]):
            residuals[position + 1, i] = residuals[position, i]
        project_out(residuals[position + 1], directions[start:used])
    return True


@subroutine
def offer(fits: Fits, size: int) -> bool:
    """Rank the model of the first `size` chosen terms. False if one of them adds nothing."""
    if not factor(fits, size):
        return False
    rss = dot(fits.residuals[size], fits.residuals[size])
    if rss <= fits.limits[size]:
        model = fits.stack[MODEL, :size]
        for count in range(size):
            term, place = fits.term_of[fits.stack[CHOSEN, count]], count
            while place > 0 and model[place - 1] > term:
                model[place] = model[place - 1]
                place -= 1
            model[place] = term
        if admit(fits.norms, fits.members, math.sqrt(rss), model):
            set_limits(fits.limits, fits.norms, fits.smallest, fits.rank, fits.least)
    return True


@inlined
def offer_neighbours(
    fits: Fits, products: Vector, table: Matrix, m: int, size: int, rss: float, pairs: bool
) -> int:
    """Offer a node's fixed terms, and with them each free column or pair that could gain.

    Returns the number of models offered.
    """
    chosen, limits, offered = fits.stack[CHOSEN], fits.limits, 0
    if not rss > limits[size]:
        offer(fits, size)
    for i in range(m):
        if table[SCANNED, i] != 0:
            continue
        chosen[size] = int(table[COLUMN, i])
        if could_gain(products, table, i, i, rss - limits[size + 1]):
            offered += 1
            if not offer(fits, size + 1):
                table[SCANNED, i] = math.nan
                continue
        for j in range(i if pairs else 0):
            if could_gain(products, table, i, j, rss - limits[size + 2]) and table[SCANNED, j] == 0:
                chosen[size + 1] = int(table[COLUMN, j])
                offered += 1
                offer(fits, size + 2)
    return offered
