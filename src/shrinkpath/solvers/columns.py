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
    for j in range(len(b)):
        step = b[j] - columns.base[j] if len(columns.base) else b[j]
        if step != 0:
            subtract(columns, j, step, residual)


@subroutine
def correlate(columns: Columns, residual: Vector, which: Indices, gradient: Vector) -> None:
    """Fill these entries of `gradient`, which for GRAM must be the residual itself."""
    if columns.form == DENSE and len(which) == len(gradient):
        multiply_rows(gradient, columns.dense, residual)
    elif columns.form != GRAM:
        for j in which:
            gradient[j] = gradient_of(columns, j, residual)
