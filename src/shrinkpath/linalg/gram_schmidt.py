"""Modified Gram-Schmidt, for the many small projections that subset searches make."""

import math

from shrinkpath.linalg.arrays import Matrix, Vector
from shrinkpath.linalg.vectors import add_multiple, dot
from shrinkpath.runtime.kernel import subroutine


@subroutine
def project_out(vector: Vector, directions: Matrix) -> None:
    """Remove from `vector` its part along each of the orthonormal (or zero) rows."""
    for i in range(len(directions)):
        add_multiple(vector, -dot(vector, directions[i]), directions[i])


@subroutine
def orthonormalise(vector: Vector, directions: Matrix, rank_tol: float) -> bool:
    """Make `vector` the next direction, or zero if it adds no more than `rank_tol`."""
    project_out(vector, directions)
    norm = math.sqrt(dot(vector, vector))
    scale = 1 / norm if norm > rank_tol else 0.0
    for i in range(len(vector)):
        vector[i] *= scale
    return norm > rank_tol
