"""MCP and SCAD, where `shape` is gamma and a column's level is alpha * factor_j.

The slope of each is the level up to a knee (0 for MCP, the level for SCAD), and then falls in a
straight line to 0 at gamma times the level.
"""

import math

import numpy as np

from shrinkpath.linalg.arrays import Vector
from shrinkpath.penalties.base import Expansion, Parameters, Penalty
from shrinkpath.runtime.kernel import subroutine

MCP, SCAD = 2, 3


class MCPPenalty(Penalty):
    kind = MCP

    def screening_score(self, gradient: Vector, norms: Vector, slack: float = 0.0) -> Vector:
        return (np.abs(gradient) + slack * norms) / self.factors

    @property
    def thresholds(self) -> Vector:
        return self.factors


class SCADPenalty(MCPPenalty):
    kind = SCAD


@subroutine
def _concavity(penalty: Parameters) -> float:
    return 1 / (penalty.shape - (penalty.kind == SCAD))


@subroutine
def _slope(level: float, gamma: float, concavity: float, size: float) -> float:
    return min(max((gamma * level - size) * concavity, 0.0), level)


@subroutine
def prox(
    penalty: Parameters, alpha: float, block: int, square: float, b: Vector, z: Vector
) -> None:
    """A column too short to make this convex takes a shorter step, which still descends."""
    gamma, concavity = penalty.shape, _concavity(penalty)
    steep = max(square, 1.001 * concavity)
    for j in range(penalty.starts[block], penalty.starts[block + 1]):
        level, target = alpha * penalty.factors[j], b[j] + (z[j] - b[j]) * (square / steep)
        on_ramp = (steep * abs(target) - gamma * level * concavity) / (steep - concavity)
        size = min(max(abs(target) - level / steep, on_ramp), abs(target))
        z[j] = math.copysign(size, target) if size > 0 else 0.0


@subroutine
def expand(penalty: Parameters, alpha: float, b: Vector, expansion: Expansion) -> None:
    (slope, curvature, low, high), concavity = expansion, _concavity(penalty)
    for j in range(len(b)):
        level = alpha * penalty.factors[j]
        size = _slope(level, penalty.shape, concavity, abs(b[j]))
        slope[j] = math.copysign(size, b[j])
        curvature[j] = np.inf if b[j] == 0 else -concavity if 0 < size < level else 0.0
        low[j], high[j] = -np.inf if b[j] < 0 else 0.0, np.inf if b[j] > 0 else 0.0


@subroutine
def kkt_violation(
    penalty: Parameters, alpha: float, b: Vector, gradient: Vector, squares: Vector, out: Vector
) -> None:
    concavity = _concavity(penalty)
    for j in range(len(b)):
        size = _slope(alpha * penalty.factors[j], penalty.shape, concavity, abs(b[j]))
        slope = math.copysign(size, b[j])
        out[j] = abs(gradient[j]) - size if b[j] == 0 else abs(gradient[j] - slope)


@subroutine
def change(penalty: Parameters, alpha: float, old: Vector, new: Vector) -> float:
    gamma, concavity, total = penalty.shape, _concavity(penalty), 0.0
    for j in range(len(old)):
        level, before, after = alpha * penalty.factors[j], abs(old[j]), abs(new[j])
        knee, end = level if penalty.kind == SCAD else 0.0, gamma * level
        total += level * (min(after, knee) - min(before, knee))
        before, after = min(max(before, knee), end), min(max(after, knee), end)
        total += (after - before) * _slope(level, gamma, concavity, (before + after) / 2)
    return total
