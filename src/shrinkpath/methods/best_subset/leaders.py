"""The best models met so far, of every size.

`norms[k]` holds the residual norms of the leaders of size k, best first, for a response of unit
length. `members[k * n_best + place]` starts with that leader's k terms, ascending.
"""

import math

from shrinkpath.linalg.arrays import IndexMatrix, Indices, Matrix, Vector
from shrinkpath.runtime.kernel import inlined, kernel, subroutine

# Residual norms this close are equal to rounding, and the earlier terms win.
TIE = 1e-13


@inlined
def _compare(model: Indices, other: Indices) -> int:
    for i in range(len(model)):
        if model[i] != other[i]:
            return model[i] - other[i]
    return 0


@subroutine
def admit(norms: Matrix, members: IndexMatrix, norm: float, model: Indices) -> bool:
    """Rank `model` among the leaders of its size. False if that changes nothing."""
    size, n_best = len(model), norms.shape[1]
    top, place = size * n_best, n_best
    for candidate in range(n_best - 1, -1, -1):
        order = _compare(model, members[top + candidate])
        if order == 0 and norms[size, candidate] < math.inf:
            return False
        if norm < norms[size, candidate] + (TIE if order < 0 else -TIE):
            place = candidate
    for row in range(n_best - 1, place - 1, -1):
        norms[size, row] = norms[size, row - 1] if row > place else norm
        for i in range(size):
            members[top + row, i] = members[top + row - 1, i] if row > place else model[i]
    return place < n_best


@subroutine
def set_limits(limits: Vector, norms: Matrix, smallest: int, rank: int, least: float) -> None:
    """For each size, the RSS above which a model is of no interest.

    Once a model fits as well as all columns do (norm `least`), so do its countless supersets, as
    do all models that reach the `rank`. Such ties are not searched.
    """
    saturated = False
    for size in range(len(norms)):
        worst = norms[size, norms.shape[1] - 1]
        settled = (saturated or size == rank) and worst <= least + TIE
        limits[size] = -math.inf if settled or size < smallest else (worst + TIE) ** 2
        saturated = saturated or norms[size, 0] <= least + TIE


@kernel
def merge(
    norms: Matrix, members: IndexMatrix, sizes: Indices, new_norms: Vector, new_members: IndexMatrix
) -> None:
    """Admit the leaders that another part of the search has found."""
    for row in range(len(sizes)):
        admit(norms, members, new_norms[row], new_members[row, : sizes[row]])
