"""The triangular factor of any number of rows, taken in a block at a time.

The reflections of eight columns are applied to the rest together, as two matrix products.
"""

import math
from collections.abc import Iterable

import numpy as np

from shrinkpath.linalg.arrays import Matrix, Vector
from shrinkpath.linalg.routines import add_product, substitute
from shrinkpath.linalg.simd.lanes import LANES, aligned_empty, padded
from shrinkpath.linalg.simd.transpose import transpose
from shrinkpath.linalg.vectors import add_multiple, dot, fill
from shrinkpath.runtime.kernel import inlined, kernel, strict_subroutine
from shrinkpath.runtime.threads import checkpoint

_HEIGHT = 264  # a block of sufficient statistics and the row for its mean, in whole vectors
# The square of a smaller number may underflow.
_TINY = 1e-140


def qr_r(blocks: Iterable[Matrix], width: int) -> Matrix:
    """The R of a QR factorisation of all these blocks of rows, which are left as they are."""
    R, stride = np.zeros((width, width)), padded(width)
    rows, products = aligned_empty(_HEIGHT, stride), aligned_empty(LANES, stride)
    panel = aligned_empty(LANES, _HEIGHT), aligned_empty(_HEIGHT, LANES), np.empty((LANES, LANES))
    for block in blocks:
        for top in range(0, len(block), _HEIGHT):
            checkpoint()
            some = rows[: len(block) - top]
            some[:, :width] = block[top : top + _HEIGHT]
            _extend(R, some, *panel, products)
    return R


@kernel
def _extend(
    R: Matrix, rows: Matrix, normals: Matrix, transposed: Matrix, overlaps: Matrix, products: Matrix
) -> None:
    """Update R for more rows, which it overwrites."""
    count, width = len(rows), len(R)
    for top in range(0, width, LANES):
        size = min(LANES, width - top)
        transpose(normals[:size], 0, rows, top)
        _reflect_panel(R, top, normals[:size], count, overlaps)
        first = top + size
        if first == width:
            return
        transpose(transposed[:count], 0, normals, 0)
        for i in range(size):
            fill(products[i, first:], 0.0)
            add_multiple(products[i, first:width], 1.0, R[top + i, first:])
        add_product(products, transposed[:count], rows, 1.0, 0, size, first, width)
        substitute(overlaps, products, 0, size, first, width)
        for i in range(size):
            add_multiple(R[top + i, first:], -1.0, products[i, first:])
        add_product(rows, normals, products, -1.0, 0, count, first, width)


@inlined
def _reflect_panel(R: Matrix, top: int, columns: Matrix, count: int, overlaps: Matrix) -> None:
    """Fold each of `columns` into R, and leave in its place the normal of that reflection.

    A normal also has a 1 in its row of R. `overlaps` gets their inner products, halved on the
    diagonal: the reflections together are I - normals inverse(overlaps) normals'.
    """
    for j in range(len(columns)):
        normal, row = columns[j, :count], R[top + j, top:]
        length, shrink, overlaps[j, j] = _length(normal), 0.0, math.inf
        if length > _TINY**2:
            pivot = -math.copysign(math.hypot(row[j], length), row[j])
            shrink, overlaps[j, j] = 1 / (row[j] - pivot), pivot / (pivot - row[j])
            row[j] = pivot
        for i in range(count):
            normal[i] *= shrink
        for k in range(j):
            overlaps[k, j] = dot(normal, columns[k])
        for k in range(j + 1, len(columns)):
            step = (row[k] + dot(normal, columns[k])) / overlaps[j, j]
            row[k] -= step
            add_multiple(columns[k, :count], -step, normal)


@strict_subroutine
def _length(vector: Vector) -> float:
    length = math.sqrt(dot(vector, vector))
    if length > _TINY:
        return length
    total = 0.0
    for value in vector:
        total += (value / _TINY) ** 2
    return math.sqrt(total) * _TINY
