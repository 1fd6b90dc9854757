"""alpha * sum over groups of (1 - l1_ratio) |factor_g| |b_g| + l1_ratio sum factor_j |b_j|.

|.| of a group is the Euclidean norm, and `shape` is l1_ratio. A group's columns may be scattered.
"""

import math

import numpy as np

from shrinkpath.linalg.arrays import Indices, Vector
from shrinkpath.penalties.base import Expansion, Parameters, Penalty
from shrinkpath.runtime.kernel import inlined, kernel, subroutine
from shrinkpath.runtime.lazy import lazy

KIND = 4


class GroupPenalty(Penalty):
    """`blocks` has the group of each column, numbered from 0 in any order."""

    kind = KIND
    separable = False

    def screening_score(self, gradient: Vector, norms: Vector, slack: float = 0.0) -> Vector:
        scores = np.empty(len(gradient))
        _entry_alphas(self._on_all, np.ascontiguousarray(gradient), norms, slack, scores)
        return scores

    @property
    def thresholds(self) -> Vector:
        return self.factors

    def on(self, columns: Indices) -> Parameters:
        assert self.blocks is not None
        members = self.blocks[columns].argsort(kind="stable")
        starts = super().on(columns[members]).starts
        return Parameters(KIND, starts, self.factors[columns], float(self.shape), members=members)

    @lazy
    def _on_all(self) -> Parameters:
        return self.on(np.arange(len(self.factors)))


@kernel
def _entry_alphas(
    penalty: Parameters, gradient: Vector, norms: Vector, slack: float, scores: Vector
) -> None:
    """Solve |soft-thresholded gradient| = alpha * weight. Newton steps rise to the root."""
    for block in range(len(penalty.starts) - 1):
        group, alpha = members(penalty, block), 0.0
        weight = group_weight(penalty, 1.0, group)
        for _ in range(100 if penalty.shape else 1):
            square = rate = 0.0
            for j in group:
                l1 = penalty.shape * penalty.factors[j]
                size = max(abs(gradient[j]) + slack * norms[j] - alpha * l1, 0.0)
                square, rate = square + size**2, rate + size * l1
            step = (math.sqrt(square) - alpha * weight) / (rate / math.sqrt(square) + weight)
            if not step > 1e-16 * alpha:
                break
            alpha += step
        for j in group:
            scores[j] = alpha


@inlined
def members(penalty: Parameters, block: int) -> Indices:
    return penalty.members[penalty.starts[block] : penalty.starts[block + 1]]


@subroutine
def norm(values: Vector, group: Indices) -> float:
    total = 0.0
    for j in group:
        total += values[np.uint64(j)] ** 2
    return math.sqrt(total)


@subroutine
def group_weight(penalty: Parameters, alpha: float, group: Indices) -> float:
    return alpha * (1 - penalty.shape) * norm(penalty.factors, group)


@subroutine
def prox(
    penalty: Parameters, alpha: float, block: int, square: float, b: Vector, z: Vector
) -> None:
    group, l1 = members(penalty, block), alpha * penalty.shape / square
    for j in group:
        z[j] = math.copysign(max(abs(z[j]) - l1 * penalty.factors[j], 0.0), z[j])
    share = 1 - group_weight(penalty, alpha, group) / (square * norm(z, group))
    for j in group:
        z[j] = share * z[j] + 0.0 if share > 0 else 0.0


@subroutine
def expand(penalty: Parameters, alpha: float, b: Vector, expansion: Expansion) -> None:
    """The curvature is that across the group's direction. Along it there is none."""
    (slope, curvature, low, high), l1 = expansion, alpha * penalty.shape
    for block in range(len(penalty.starts) - 1):
        group = members(penalty, block)
        size, weight = norm(b, group), group_weight(penalty, alpha, group)
        for j in group:
            held = size == 0 or (l1 > 0 and b[j] == 0)
            curvature[j] = np.inf if held else weight / size
            slope[j] = math.copysign(l1 * penalty.factors[j], b[j])
            slope[j] += 0.0 if held else curvature[j] * b[j]
            low[j] = 0.0 if l1 > 0 and b[j] >= 0 else -np.inf
            high[j] = 0.0 if l1 > 0 and b[j] <= 0 else np.inf


@subroutine
def kkt_violation(
    penalty: Parameters, alpha: float, b: Vector, gradient: Vector, squares: Vector, out: Vector
) -> None:
    for block in range(len(penalty.starts) - 1):
        group = members(penalty, block)
        size, weight = norm(b, group), group_weight(penalty, alpha, group)
        for j in group:
            l1 = alpha * penalty.shape * penalty.factors[j]
            if b[j] == 0:
                out[j] = max(abs(gradient[j]) - l1, 0.0)
            else:
                out[j] = abs(gradient[j] - math.copysign(l1, b[j]) - weight / size * b[j])
        if size == 0:
            share = 1 - weight / norm(out, group)
            for j in group:
                out[j] = share * out[j] if share > 0 else 0.0


@subroutine
def change(penalty: Parameters, alpha: float, old: Vector, new: Vector) -> float:
    total = 0.0
    for block in range(len(penalty.starts) - 1):
        group, squares = members(penalty, block), 0.0
        for j in group:
            squares += (new[j] - old[j]) * (new[j] + old[j])
            total += alpha * penalty.shape * penalty.factors[j] * (abs(new[j]) - abs(old[j]))
        if squares != 0:
            sizes = norm(old, group) + norm(new, group)
            total += group_weight(penalty, alpha, group) * squares / sizes
    return total
