"""Kernels that work with the columns of curves and pairs, without ever holding them for all rows.

`values[j]` has the functions of input j at its knots, followed by rows of zeros, and
`positions[j]` has the rows' places among those knots. A row of `blocks` is a `Block`.
"""

import numpy as np

from shrinkpath.linalg.arrays import IndexMatrix, Indices, Matrix, Stack, Vector
from shrinkpath.linalg.routines import add_product
from shrinkpath.linalg.simd.lanes import LANES, load, spread, store
from shrinkpath.linalg.vectors import add_multiple, dot, fill
from shrinkpath.methods.additive.basis import MOST_KNOTS
from shrinkpath.runtime.kernel import inlined, kernel, subroutine

# fmt: off


@subroutine
def _interpolate(values: Stack, j: int, position: float, function: int) -> float:
    below = np.uint64(position)
    lower: float = values[j, below, function]
    return lower + (position - below) * (values[j, below + np.uint64(1), function] - lower)


@inlined
def _write_row(row: int, linear: Matrix, roots: Vector, positions: Matrix, values: Stack,
               blocks: IndexMatrix, target: Vector) -> None:
    """The columns of the blocks and then the linear ones, times the root of the row's weight.

    Whole vectors are stored. What spills over is overwritten by what follows.
    """
    at = 0
    for block in range(len(blocks)):
        a, b, height, width = blocks[block, 0], blocks[block, 1], blocks[block, 2], blocks[block, 3]
        by, scale, below = blocks[block, 4], roots[row], int(positions[b, row])
        if by >= 0:
            scale *= _interpolate(values, by, positions[by, row], 0)
        fraction = spread(positions[b, row] - below)
        start = (b * values.shape[1] + below) * MOST_KNOTS
        for i in range(height):
            first = spread(scale * _interpolate(values, a, positions[a, row], i))
            for k in range(0, width, LANES):
                lower, upper = load(values, start + k), load(values, start + MOST_KNOTS + k)
                store(target, at + k, first * (lower + fraction * (upper - lower)))
            at += width
    rest = target[at:]
    for j in range(linear.shape[1]):
        rest[j] = linear[row, j] * roots[row]


@kernel
def add_cross_products(linear: Matrix, roots: Vector, positions: Matrix, values: Stack,
                       blocks: IndexMatrix, start: int, stop: int, wanted: IndexMatrix,
                       products: Matrix, chunk: Matrix) -> None:
    """Add those of rows `start:stop` to each (top, bottom, left, right) rectangle in `wanted`.

    The rows of `chunk` need a vector to spare.
    """
    for first in range(start, stop, len(chunk)):
        rows = chunk[: min(len(chunk), stop - first)]
        for i in range(len(rows)):
            _write_row(first + i, linear, roots, positions, values, blocks, rows[i])
        for k in range(len(wanted)):
            add_product(products, rows, rows, 1.0,
                        wanted[k, 0], wanted[k, 1], wanted[k, 2], wanted[k, 3])


@inlined
def _tabulate(left: Matrix, right: Matrix, coef: Vector, height: int, width: int, surface: Matrix,
              work: Vector) -> None:
    """A block's sum at every two knots of its inputs."""
    for u in range(len(left)):
        line = work[:width]
        fill(line, 0.0)
        for i in range(height):
            add_multiple(line, left[u, i], coef[i * width :])
        for v in range(len(right)):
            surface[u, v] = dot(line, right[v])


@kernel
def add_blocks(positions: Matrix, values: Stack, n_knots: Indices, blocks: IndexMatrix,
               coef: Matrix, fitted: Matrix, surface: Matrix, work: Vector) -> None:
    """Add to each row of `fitted` the blocks' columns times that row of `coef`."""
    one = np.uint64(1)
    for fit in range(len(coef)):
        at, total = 0, fitted[fit]
        for block in range(len(blocks)):
            a, b, by = blocks[block, 0], blocks[block, 1], blocks[block, 4]
            height, width = blocks[block, 2], blocks[block, 3]
            _tabulate(values[a][: n_knots[a] + 2], values[b][: n_knots[b] + 2], coef[fit, at:],
                      height, width, surface, work)
            at += height * width
            for row in range(len(total)):
                u, v = np.uint64(positions[a, row]), np.uint64(positions[b, row])
                s, t = positions[a, row] - u, positions[b, row] - v
                near = surface[u, v] + t * (surface[u, v + one] - surface[u, v])
                far = surface[u + one, v] + t * (surface[u + one, v + one] - surface[u + one, v])
                scale = 1.0 if by < 0 else _interpolate(values, by, positions[by, row], 0)
                total[row] += scale * (near + s * (far - near))
