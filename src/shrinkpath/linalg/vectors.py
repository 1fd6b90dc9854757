"""Loops over vectors and rows, for kernels."""

import numpy as np

from shrinkpath.linalg.arrays import Floats, Indices, Matrix, Vector
from shrinkpath.runtime.kernel import subroutine


@subroutine
def dot(a: Floats, b: Floats) -> float:
    """The inner product over the length of `a`."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@subroutine
def add_multiple(target: Floats, scale: float, source: Floats) -> None:
    for i in range(len(target)):
        target[i] += scale * source[i]


@subroutine
def fill(target: Floats, value: float) -> None:
    for i in range(len(target)):
        target[i] = value


@subroutine
def copy(target: Floats, source: Floats) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@subroutine
def gather(target: Vector, source: Vector, positions: Indices) -> None:
    for j in range(len(target)):
        target[j] = source[np.uint64(positions[j])]


@subroutine
def add_rows(target: Vector, scales: Vector, matrix: Matrix, top: int, left: int) -> None:
    """Add `scales @ matrix[top:, left:]` to `target`, over the lengths of the two vectors."""
    whole = len(scales) - len(scales) % 4
    # Four rows a sweep, so that loads and stores of the target do not set the pace.
    for i in range(0, whole, 4):
        a, b = matrix[top + i, left:], matrix[top + i + 1, left:]
        c, d = matrix[top + i + 2, left:], matrix[top + i + 3, left:]
        fa, fb, fc, fd = scales[i], scales[i + 1], scales[i + 2], scales[i + 3]
        for j in range(len(target)):
            target[j] += fa * a[j] + fb * b[j] + fc * c[j] + fd * d[j]
    for i in range(whole, len(scales)):
        add_multiple(target, scales[i], matrix[top + i, left:])


@subroutine
def multiply_rows(target: Vector, matrix: Matrix, vector: Vector) -> None:
    """Fill `target` with `matrix @ vector`, over the lengths of the two vectors."""
    whole = len(target) - len(target) % 4
    for i in range(0, whole, 4):
        a, b, c, d = matrix[i], matrix[i + 1], matrix[i + 2], matrix[i + 3]
        ta = tb = tc = td = 0.0
        for j in range(len(vector)):
            ta += a[j] * vector[j]
            tb += b[j] * vector[j]
            tc += c[j] * vector[j]
            td += d[j] * vector[j]
        target[i], target[i + 1], target[i + 2], target[i + 3] = ta, tb, tc, td
    for i in range(whole, len(target)):
        target[i] = dot(vector, matrix[i])


@subroutine
def swap_columns(matrix: Matrix, n_rows: int, a: int, b: int) -> None:
    for i in range(n_rows):
        matrix[i, a], matrix[i, b] = matrix[i, b], matrix[i, a]


@subroutine
def move_to_end(values: Vector | Indices, first: int, last: int) -> None:
    """Move entry `first` to position `last`, shifting those between."""
    moved, window = values[first], values[first : last + 1]
    for j in range(last - first):
        window[j] = window[j + 1]
    values[last] = moved
