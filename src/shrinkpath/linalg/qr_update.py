"""Updates of a triangular factor as columns enter and leave a model.

The matrix is a rotation of the data's columns. With k columns in the model, its first k columns
are upper triangular (R), and its first k rows hold every other column's part inside the model.
Rows below, where they are kept, hold what the model leaves unexplained.
"""

import math

import numpy as np

from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.linalg.vectors import (
    add_multiple,
    add_rows,
    dot,
    fill,
    move_to_end,
    swap_columns,
)
from shrinkpath.runtime.kernel import kernel, subroutine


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
    scale = 1.0 / (norm * normal[0])
    for i in range(k, n_rows):
        add_multiple(matrix[i, k + 1 : stop], scale * normal[i - k], projection)


@subroutine
def qr_delete(matrix: Matrix, position: int, k: int, stop: int) -> None:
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


def independent_factor(rows: Matrix, rank_tol: Vector) -> tuple[Indices, Indices, Matrix]:
    """Factor the first `len(rank_tol)` columns in order, passing over those that add nothing.

    Returns the independent columns, the dependent ones, and the rotated matrix with its columns
    in that order. Columns past `len(rank_tol)`, such as responses, are rotated along.
    """
    matrix = np.array(rows, order="C")
    order = np.arange(len(rank_tol))
    rank = _factor_in_order(matrix, rank_tol, order, np.empty(sum(matrix.shape)))
    return order[:rank], order[rank:], matrix


@kernel
def _factor_in_order(matrix: Matrix, rank_tol: Vector, order: Indices, work: Vector) -> int:
    rank = 0
    for column in range(len(rank_tol)):
        if unexplained(matrix, rank, column) > rank_tol[column]:
            swap_columns(matrix, len(matrix), rank, column)
            order[rank], order[column] = order[column], order[rank]
            if unexplained(matrix, rank + 1, rank) > 0:
                reflect(matrix, rank, matrix.shape[1], work)
            rank += 1
    return rank
