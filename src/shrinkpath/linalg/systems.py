"""One large positive definite system, factored on all cores."""

import math

import numpy as np
from scipy.linalg.lapack import dlange, dpocon, dpotrs

from shrinkpath.linalg.arrays import Matrix, Vector
from shrinkpath.linalg.cholesky import (
    PANEL,
    cholesky,
    inverse_diagonal,
    solve_transposed,
)
from shrinkpath.linalg.conditioning import LARGEST_SAFE_CONDITION
from shrinkpath.runtime.kernel import kernel
from shrinkpath.runtime.threads import parallel_map


def cholesky_factor(matrix: Matrix, least: float = 0.0) -> float:
    """Overwrite the upper triangle with R, where R'R is the matrix, and give its condition number.

    That is infinite if there is no R. `least` is a lower bound on the eigenvalues. If it proves the
    matrix safe, the result is only an upper bound.
    """
    size, total = len(matrix), float(matrix.trace())
    safe = total < least * LARGEST_SAFE_CONDITION
    norm = total if safe else dlange("1", matrix.T)
    for top in range(0, size, PANEL):
        if not _factor_panel(matrix, top, min(top + PANEL, size)):
            return math.inf
    reciprocal = least / total if safe else dpocon(matrix.T, norm, "L")[0]
    return 1 / reciprocal if reciprocal > 0 else math.inf


def solve(R: Matrix, rows: Matrix) -> Matrix:
    """`rows @ inverse(R'R)`"""
    return dpotrs(R.T, rows.T, lower=True)[0].T


def trace_of_inverse(R: Matrix) -> float:
    """Of R'R."""
    size, diagonal = len(R), np.empty(len(R))

    def task(start: int) -> None:
        _invert(R, start, diagonal[start : start + PANEL], np.empty((size, PANEL)))

    parallel_map(task, range(0, size, PANEL), size**3 / 6)
    return float(diagonal.sum())


def _factor_panel(matrix: Matrix, top: int, bottom: int) -> bool:
    if not _factor_rows(matrix, top, bottom):
        return False
    firsts = range(bottom, len(matrix), PANEL)
    work = len(firsts) * PANEL**2 * bottom
    parallel_map(lambda first: _solve_rows(matrix, top, bottom, first), firsts, work)
    return True


@kernel
def _factor_rows(matrix: Matrix, top: int, bottom: int) -> bool:
    return cholesky(matrix, top, bottom, bottom)


@kernel
def _solve_rows(matrix: Matrix, top: int, bottom: int, first: int) -> None:
    solve_transposed(matrix, matrix, 0, top, bottom, first, min(first + PANEL, len(matrix)))


@kernel
def _invert(R: Matrix, start: int, diagonal: Vector, work: Matrix) -> None:
    inverse_diagonal(R, len(R), start, diagonal, work)
