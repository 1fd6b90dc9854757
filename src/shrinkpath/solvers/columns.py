"""A working set's columns as kernels read them: by their Gram matrix, dense or sparse."""

from typing import NamedTuple

import numpy as np

from shrinkpath.linalg.arrays import Indices, Indices32, Matrix, Vector
from shrinkpath.linalg.vectors import add_multiple, dot, fill, multiply_rows
from shrinkpath.runtime.kernel import inlined, subroutine

GRAM, DENSE, SPARSE = range(3)


class Columns(NamedTuple):
    """Kernels keep a *residual*: y - Z b if DENSE, and Z' times that if GRAM.

    If SPARSE, it is y less the columns as stored, preceded by its coordinates in the design's
    fixed directions.
    """

    form: int
    dense: Matrix
    """A row for each column: of the Gram matrix, of Z', or its loadings on the fixed directions."""
    origin: Vector
    """The residual of b = 0."""
    squares: Vector
    """The diagonal of the Gram matrix."""
    base: Vector = np.empty(0)
    """If not empty, the b whose residual is `origin`."""
    starts: Indices32 = np.empty(0, np.int32)
    rows: Indices32 = np.empty(0, np.int32)
    values: Vector = np.empty(0)


@inlined
def gradient_of(columns: Columns, j: int, residual: Vector) -> float:
    """Column j's product with the residual."""
    total = residual[j] if columns.form == GRAM else dot(columns.dense[j], residual)
    if columns.form == SPARSE:
        total = -total
        for entry in range(np.uint64(columns.starts[j]), np.uint64(columns.starts[j + 1])):
            total += columns.values[entry] * residual[np.uint32(columns.rows[entry])]
    return total


@inlined
def subtract(columns: Columns, j: int, step: float, residual: Vector) -> None:
    """Update the residual after coefficient j moves by `step`."""
    add_multiple(residual[: columns.dense.shape[1]], -step, columns.dense[j])
    if columns.form == SPARSE:
        for entry in range(np.uint64(columns.starts[j]), np.uint64(columns.starts[j + 1])):
            residual[np.uint32(columns.rows[entry])] -= step * columns.values[entry]


@subroutine
def combine(columns: Columns, b: Vector, share: float, residual: Vector) -> None:
    """Fill `residual` with that of b, for this `share` of y."""
    fill(residual, 0.0)
    add_multiple(residual, share, columns.origin)
    # Dense columns go four at a time, so that loads and stores of the residual do not set the pace.
    waiting, j1, j2, j3, s1, s2, s3 = 0, 0, 0, 0, 0.0, 0.0, 0.0
    for j in range(len(b)):
        step = b[j] - columns.base[j] if len(columns.base) else b[j]
        if step == 0:
            continue
        if columns.form == SPARSE:
            subtract(columns, j, step, residual)
        elif waiting < 3:
            waiting, j1, j2, j3, s1, s2, s3 = waiting + 1, j, j1, j2, step, s1, s2
        else:
            _subtract_four(columns.dense, (j, j1, j2, j3), (step, s1, s2, s3), residual)
            waiting, s1, s2, s3 = 0, 0.0, 0.0, 0.0
    if waiting:
        _subtract_four(columns.dense, (j1, j1, j2, j3), (0.0, s1, s2, s3), residual)


@subroutine
def _subtract_four(
    dense: Matrix, rows: tuple[int, ...], steps: tuple[float, ...], residual: Vector
) -> None:
    a, b, c, d = dense[rows[0]], dense[rows[1]], dense[rows[2]], dense[rows[3]]
    for i in range(len(a)):
        residual[i] -= steps[0] * a[i] + steps[1] * b[i] + steps[2] * c[i] + steps[3] * d[i]


@subroutine
def correlate(columns: Columns, residual: Vector, which: Indices, gradient: Vector) -> None:
    """Fill these entries of `gradient`, which for GRAM must be the residual itself."""
    if columns.form == DENSE and len(which) == len(gradient):
        multiply_rows(gradient, columns.dense, residual)
    elif columns.form != GRAM:
        for j in which:
            gradient[j] = gradient_of(columns, j, residual)
