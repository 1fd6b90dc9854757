"""Systems in Z'Z + diag(ridge), factored over the rows by Woodbury's identity.

Z is given as `vectors`, a column per row. Entry i of `ridge` belongs to column `active[i]`.
"""

import math

from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.linalg.routines import add_gram
from shrinkpath.linalg.vectors import fill
from shrinkpath.runtime.kernel import subroutine

BLOCK_ROWS = 256


@subroutine
def fill_over_rows(
    matrix: Matrix, vectors: Matrix, active: Indices, ridge: Vector, block: Matrix
) -> None:
    """Fill the upper triangle with Z diag(1 / ridge) Z'. The identity is the caller's to add."""
    for i in range(len(matrix)):
        fill(matrix[i], 0.0)
    for start in range(0, len(active), len(block)):
        size = min(len(block), len(active) - start)
        for i in range(size):
            source, target = vectors[active[start + i]], block[i]
            scale = 1 / math.sqrt(ridge[start + i])
            for j in range(len(target)):
                target[j] = scale * source[j]
        add_gram(block, size, 1.0, matrix)
