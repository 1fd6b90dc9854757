"""Solve with a symmetric matrix plus each of many multiples of the identity.

Its tridiagonal form serves them all, and costs a third as much as its eigenvectors.
"""

import numpy as np
from scipy.linalg.lapack import dptsv

from shrinkpath.linalg.arrays import Matrix, Stack, Vector
from shrinkpath.linalg.blas import bind
from shrinkpath.runtime.kernel import kernel

_LEFT = _LOWER = ord("L")
_BLOCK = 64
_dsytrd, _dormtr = bind("lapack", "dsytrd"), bind("lapack", "dormtr")


def shifted_solve(matrix: Matrix, rows: Matrix, shifts: Vector) -> Stack:
    """`rows @ inverse(matrix + shift I)` for each shift. All must be positive definite."""
    size, reflectors, rotated = len(matrix), matrix.copy(), rows.copy()
    diagonal, beside, scales = np.empty((3, size))
    work = np.empty(_BLOCK * (max(size, len(shifts) * len(rows)) + 2 * _BLOCK))
    _reduce(reflectors, diagonal, beside, scales, work)
    _rotate(reflectors, scales, ord("T"), rotated, work)
    solutions = np.zeros((len(shifts), *rows.shape))
    for i in np.flatnonzero(np.isfinite(shifts)):
        solutions[i] = dptsv(diagonal + shifts[i], beside[:-1], rotated.T)[2].T
    _rotate(reflectors, scales, ord("N"), solutions.reshape(-1, size), work)
    return solutions


@kernel
def _reduce(matrix: Matrix, diagonal: Vector, beside: Vector, scales: Vector, work: Vector) -> None:
    size = len(matrix)
    _dsytrd((_LOWER, size, matrix, size, diagonal, beside, scales, work, len(work), 0))


@kernel
def _rotate(reflectors: Matrix, scales: Vector, form: int, rows: Matrix, work: Vector) -> None:
    m, n = rows.shape
    _dormtr((_LEFT, _LOWER, form, n, m, reflectors, n, scales, rows, n, work, len(work), 0))
