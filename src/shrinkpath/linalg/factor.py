"""Updates of a triangular factor as columns enter and leave a model.

The matrix is a rotation of the data's columns. With k columns in the model, its first k columns
are upper triangular (R), and its first k rows hold every other column's part inside the model.
Rows below, where they are kept, hold what the model leaves unexplained.
"""

import math

import numpy as np

from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.linalg.kernel import kernel, subroutine


@subroutine
def dot(a: Vector, b: Vector) -> float:
    """The inner product over the length of `a`."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@subroutine
def add_multiple(target: Vector, factor: float, source: Vector) -> None:
    for i in range(len(target)):
        target[i] += factor * source[i]


@subroutine
def fill(target: Vector, value: float) -> None:
    for i in range(len(target)):
        target[i] = value


@subroutine
def gather(target: Vector, source: Vector, positions: Indices) -> None:
    for j in range(len(target)):
        target[j] = source[np.uint64(positions[j])]


@subroutine
def add_rows(target: Vector, factors: Vector, matrix: Matrix, top: int, left: int) -> None:
    """Add `factors @ matrix[top:, left:]` to `target`, over the lengths of the two vectors."""
    whole = len(factors) - len(factors) % 4
    # Four rows a sweep, so that loads and stores of the target do not set the pace.
    for i in range(0, whole, 4):
        a, b = matrix[top + i, left:], matrix[top + i + 1, left:]
        c, d = matrix[top + i + 2, left:], matrix[top + i + 3, left:]
        fa, fb, fc, fd = factors[i], factors[i + 1], factors[i + 2], factors[i + 3]
        for j in range(len(target)):
            target[j] += fa * a[j] + fb * b[j] + fc * c[j] + fd * d[j]
    for i in range(whole, len(factors)):
        add_multiple(target, factors[i], matrix[top + i, left:])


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
def unexplained(matrix: Matrix, k: int, column: int) -> float:
    """The norm of a column's part outside a model of k columns."""
    total = 0.0
    for i in range(k, len(matrix)):
        total += matrix[i, column] ** 2
    return math.sqrt(total)


@subroutine
def reflect(matrix: Matrix, k: int, stop: int, work: Vector) -> None:
    """Bring column k into the model by a Householder reflection of columns `k:stop`.

    `work` needs an entry for each row and each column.
    """
    n_rows = len(matrix)
    norm = math.copysign(unexplained(matrix, k, k), -matrix[k, k])
    normal, projection = work[: n_rows - k], work[n_rows : n_rows + stop - k - 1]
    for i in range(k, n_rows):
        normal[i - k] = matrix[i, k]
        matrix[i, k] = 0.0
    normal[0] -= norm
    matrix[k, k] = norm
    fill(projection, 0.0)
    add_rows(projection, normal, matrix, k, k + 1)
    factor = 1.0 / (norm * normal[0])
    for i in range(k, n_rows):
        add_multiple(matrix[i, k + 1 : stop], factor * normal[i - k], projection)


@subroutine
def move_to_end(values: Vector | Indices, first: int, last: int) -> None:
    """Move entry `first` to position `last`, shifting those between."""
    moved, window = values[first], values[first : last + 1]
    for j in range(last - first):
        window[j] = window[j + 1]
    values[last] = moved


@subroutine
def retire(matrix: Matrix, position: int, k: int, stop: int) -> None:
    """Take a column out of a model of k, by Givens rotations of the columns before `stop`.

    The column ends at position k - 1, and the columns after it move up.
    """
    for i in range(position + 1):
        move_to_end(matrix[i], position, k - 1)
    for i in range(position, k - 1):
        move_to_end(matrix[i + 1], i, k - 1)
        upper, lower = matrix[i, i:stop], matrix[i + 1, i:stop]
        lower[k - 1 - i] = 0.0
        length = math.sqrt(upper[0] ** 2 + lower[0] ** 2)
        cosine, sine = upper[0] / length, lower[0] / length
        for j in range(len(upper)):
            above, below = upper[j], lower[j]
            upper[j] = cosine * above + sine * below
            lower[j] = cosine * below - sine * above
        lower[0] = 0.0


@subroutine
def back_substitute(matrix: Matrix, k: int, values: Vector) -> None:
    """Overwrite `values[:k]` with inverse(R) times them."""
    for i in range(k - 1, -1, -1):
        values[i] = (values[i] - dot(matrix[i, i + 1 : k], values[i + 1 :])) / matrix[i, i]


@subroutine
def forward_substitute(matrix: Matrix, k: int, values: Vector) -> None:
    """Overwrite `values[:k]` with inverse(R') times them."""
    for i in range(k):
        values[i] /= matrix[i, i]
        add_multiple(values[i + 1 : k], -values[i], matrix[i, i + 1 :])


def independent_factor(rows: Matrix, floor: Vector) -> tuple[Indices, Indices, Matrix]:
    """Factor the first `len(floor)` columns in order, passing over those that add nothing.

    Returns the independent columns, the dependent ones, and the rotated matrix with its columns
    in that order. Columns past `len(floor)`, such as responses, are rotated along.
    """
    matrix = np.array(rows, order="C")
    order = np.arange(len(floor))
    rank = _factor_in_order(matrix, floor, order, np.empty(sum(matrix.shape)))
    return order[:rank], order[rank:], matrix


@kernel
def _factor_in_order(matrix: Matrix, floor: Vector, order: Indices, work: Vector) -> int:
    rank = 0
    for column in range(len(floor)):
        if unexplained(matrix, rank, column) > floor[column]:
            swap_columns(matrix, len(matrix), rank, column)
            order[rank], order[column] = order[column], order[rank]
            if unexplained(matrix, rank + 1, rank) > 0:
                reflect(matrix, rank, matrix.shape[1], work)
            rank += 1
    return rank
