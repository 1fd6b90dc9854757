"""Kernels that work with the columns of curves and pairs, without ever holding them for all rows.

`values[j]` has the functions of input j at its knots, followed by rows of zeros, and
`positions[j]` has the rows' places among those knots. A row of `blocks` is two inputs and a count
for each. It stands for every product of their leading functions, the second varying fastest.
"""

import numpy as np

from shrinkpath.linalg.arrays import IndexMatrix, Indices, Matrix, Stack, Vector
from shrinkpath.linalg.routines import add_product
from shrinkpath.linalg.vectors import add_multiple, dot, fill
from shrinkpath.runtime.kernel import inlined, kernel, subroutine

# fmt: off


@subroutine
def _interpolate(target: Vector, values: Matrix, position: float, scale: float) -> None:
    below = np.uint64(position)
    upper = (position - below) * scale
    lower, above = scale - upper, below + np.uint64(1)
    for k in range(len(target)):
        target[k] = lower * values[below, k] + upper * values[above, k]


@inlined
def _write_row(row: int, linear: Matrix, roots: Vector, positions: Matrix, values: Stack,
               blocks: IndexMatrix, work: Vector, target: Vector) -> None:
    """The columns of the blocks and then the linear ones, times the root of the row's weight."""
    at = 0
    for block in range(len(blocks)):
        a, b, height, width = blocks[block, 0], blocks[block, 1], blocks[block, 2], blocks[block, 3]
        _interpolate(work[:height], values[a], positions[a, row], roots[row])
        for i in range(height):
            _interpolate(target[at : at + width], values[b], positions[b, row], work[i])
            at += width
    rest = target[at:]
    for j in range(linear.shape[1]):
        rest[j] = linear[row, j] * roots[row]


@kernel
def add_cross_products(linear: Matrix, roots: Vector, positions: Matrix, values: Stack,
                       blocks: IndexMatrix, start: int, stop: int, wanted: IndexMatrix,
                       products: Matrix, chunk: Matrix, work: Vector) -> None:
    """Add those of rows `start:stop` to each (top, bottom, left, right) rectangle in `wanted`."""
    for first in range(start, stop, len(chunk)):
        rows = chunk[: min(len(chunk), stop - first)]
        for i in range(len(rows)):
            _write_row(first + i, linear, roots, positions, values, blocks, work, rows[i])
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
            a, b = blocks[block, 0], blocks[block, 1]
            height, width = blocks[block, 2], blocks[block, 3]
            _tabulate(values[a][: n_knots[a] + 2], values[b][: n_knots[b] + 2], coef[fit, at:],
                      height, width, surface, work)
            at += height * width
            for row in range(len(total)):
                u, v = np.uint64(positions[a, row]), np.uint64(positions[b, row])
                s, t = positions[a, row] - u, positions[b, row] - v
                near = surface[u, v] + t * (surface[u, v + one] - surface[u, v])
                far = surface[u + one, v] + t * (surface[u + one, v + one] - surface[u + one, v])
                total[row] += near + s * (far - near)
