"""The factor R of a matrix R'R, and solutions with it, a block of rows at a time."""

from shrinkpath.linalg.arrays import Matrix, Vector
from shrinkpath.linalg.routines import HEIGHT, add_product, factor_block, substitute
from shrinkpath.linalg.vectors import fill
from shrinkpath.runtime.kernel import inlined, subroutine

INVERTED_AT_ONCE = 24
# What a panel of rows needs from this many rows and columns above it stays in the cache.
PANEL, _DEPTH, _BREADTH = 4 * INVERTED_AT_ONCE, 128, 10 * INVERTED_AT_ONCE


@subroutine
def cholesky(matrix: Matrix, start: int, size: int, stop: int) -> bool:
    """Overwrite rows `start:size` of the upper triangle with R's. False if there is no R.

    The rows above hold R's already. Columns `size:stop` are multiplied by inverse(R'). Zeros below
    the diagonal stay zero.
    """
    for panel in range(start, size, PANEL):
        end = min(panel + PANEL, size)
        _subtract_above(matrix, matrix, 0, panel, end, panel, stop)
        for top in range(panel, end, HEIGHT):
            bottom, known = min(top + HEIGHT, end), matrix[panel:top]
            add_product(matrix, known, known, -1.0, top, bottom, top, stop)
            if not factor_block(matrix, top, bottom):
                return False
            for i in range(top, bottom):
                fill(matrix[i, (panel if panel else top) : i], 0.0)
            substitute(matrix, matrix, top, bottom, bottom, stop)
    return True


@subroutine
def solve_transposed(
    R: Matrix, values: Matrix, zeros: int, start: int, size: int, first: int, stop: int
) -> None:
    """Solve R'x = `values[:, first:stop]` in place, for rows `start:size`.

    The rows above are solved already. The first `zeros` of them count as zero, and are not read.
    """
    for panel in range(start, size, PANEL):
        end = min(panel + PANEL, size)
        _subtract_above(R, values, zeros, panel, end, first, stop)
        for top in range(panel, end, HEIGHT):
            bottom, known = min(top + HEIGHT, end), values[panel:top]
            add_product(values, R[panel:top], known, -1.0, top, bottom, first, stop)
            substitute(R, values, top, bottom, first, stop)


@inlined
def _subtract_above(
    R: Matrix, values: Matrix, zeros: int, top: int, bottom: int, first: int, stop: int
) -> None:
    """Take from `values[top:bottom, first:stop]` what the solved rows `zeros:top` account for."""
    for left in range(first, stop, _BREADTH):
        right = min(left + _BREADTH, stop)
        for above in range(zeros, top, _DEPTH):
            below = min(above + _DEPTH, top)
            known = values[above:below]
            add_product(values, R[above:below], known, -1.0, top, bottom, left, right)


@subroutine
def inverse_diagonal(R: Matrix, size: int, start: int, diagonal: Vector, work: Matrix) -> None:
    """Fill `diagonal` with that of inverse(R'R), from entry `start`. `work` needs `size` rows."""
    for done in range(0, len(diagonal), work.shape[1]):
        sums, first = diagonal[done : done + work.shape[1]], start + done
        fill(work[first:size].reshape(-1), 0.0)
        for j in range(len(sums)):
            work[first + j, j] = 1.0
        solve_transposed(R, work, first, first, size, 0, len(sums))
        fill(sums, 0.0)
        for i in range(first, size):
            for j in range(len(sums)):
                sums[j] += work[i, j] ** 2
