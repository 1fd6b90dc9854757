"""alpha * sum factor_j (l1_ratio |b_j| + (1 - l1_ratio) b_j^2 / 2), where `shape` is l1_ratio."""

import math

import numpy as np
from scipy.optimize import nnls

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import NOISE, Vector
from shrinkpath.penalties.base import Expansion, Parameters, Penalty
from shrinkpath.runtime.kernel import subroutine

KIND = 0
# No alpha empties a ridge fit, so it starts where it would with this l1_ratio.
_NEARLY_RIDGE = 1e-3


class ElasticNetPenalty(Penalty):
    """A factor may be 0 only with `positive`: otherwise such a column is a kept one."""

    kind = KIND

    def screening_score(self, gradient: Vector, norms: Vector, slack: float = 0.0) -> Vector:
        size = gradient if self.positive else np.abs(gradient)
        factors = np.where(self.factors, self.factors, np.inf) if self.positive else self.factors
        return (size + slack * norms if slack else size) / (factors * (self.shape or _NEARLY_RIDGE))

    @property
    def thresholds(self) -> Vector | None:
        return self.shape * self.factors if self.shape else None

    def least_curvature(self, alpha: float) -> Vector:
        return alpha * (1 - self.shape) * self.factors

    def null_fit(self, design: Design) -> tuple[float, Vector]:
        if not self.positive or self.factors.all():
            return super().null_fit(design)
        coef, free = np.zeros(design.p), np.flatnonzero(self.factors == 0)
        columns = design.take(free) / design.standardizer.norms[free]
        weights = nnls(columns, design.Y[0], maxiter=100 * len(free))[0]
        weights[weights <= 10 * NOISE * np.sqrt(design.variance[0])] = 0.0
        coef[free] = weights / design.standardizer.norms[free]
        return self._first_entry(design, design.correlate(design.Y - columns @ weights)[0]), coef


@subroutine
def prox(
    penalty: Parameters, alpha: float, block: int, square: float, b: Vector, z: Vector
) -> None:
    for j in range(penalty.starts[block], penalty.starts[block + 1]):
        weight = alpha * penalty.factors[j]
        size = square * (z[j] if penalty.positive else abs(z[j])) - weight * penalty.shape
        size /= square + weight * (1 - penalty.shape)
        z[j] = math.copysign(size, z[j]) if size > 0 else 0.0


@subroutine
def expand(penalty: Parameters, alpha: float, b: Vector, expansion: Expansion) -> None:
    slope, curvature, low, high = expansion
    l1, l2 = alpha * penalty.shape, alpha * (1 - penalty.shape)
    for j in range(len(b)):
        slope[j] = penalty.factors[j] * (math.copysign(l1, b[j]) + l2 * b[j])
        curvature[j] = penalty.factors[j] * l2 if b[j] != 0 else np.inf
        low[j], high[j] = -np.inf if b[j] < 0 else 0.0, np.inf if b[j] > 0 else 0.0


@subroutine
def kkt_violation(
    penalty: Parameters, alpha: float, b: Vector, gradient: Vector, squares: Vector, out: Vector
) -> None:
    l1, l2 = alpha * penalty.shape, alpha * (1 - penalty.shape)
    for j in range(len(b)):
        factor, size = penalty.factors[j], gradient[j] if penalty.positive else abs(gradient[j])
        slope = factor * (math.copysign(l1, b[j]) + l2 * b[j])
        out[j] = size - l1 * factor if b[j] == 0 else abs(gradient[j] - slope)


@subroutine
def change(penalty: Parameters, alpha: float, old: Vector, new: Vector) -> float:
    total = 0.0
    for j in range(len(old)):
        rate = penalty.shape + (1 - penalty.shape) * (abs(new[j]) + abs(old[j])) / 2
        total += penalty.factors[j] * rate * (abs(new[j]) - abs(old[j]))
    return alpha * total
