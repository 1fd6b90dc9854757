"""alpha * sum factor_j (l1_ratio |b_j| + (1 - l1_ratio) b_j^2 / 2), where `shape` is l1_ratio."""

import math

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import Matrix, Vector
from shrinkpath.linalg.bounded import bounded_lstsq
from shrinkpath.penalties.base import Expansion, Parameters, Penalty
from shrinkpath.runtime.kernel import subroutine
from shrinkpath.runtime.lazy import lazy

KIND = 0
# No alpha empties a ridge fit, so it starts where it would with this l1_ratio.
_NEARLY_RIDGE = 1e-3
# Stands for the gradient in a direction that a bound forbids.
_BARRED = 1e200


class ElasticNetPenalty(Penalty):
    """A factor may be 0 only with bounds or `positive`: otherwise such a column is a kept one."""

    kind = KIND

    def screening_score(self, gradient: Vector, norms: Vector, slack: float = 0.0) -> Vector:
        size = gradient if self.positive else np.abs(gradient)
        if self.bounds is not None:
            low, high = self.bounds
            rises, falls = high > np.maximum(low, 0), low < np.minimum(high, 0)
            size = np.maximum(*np.where((rises, falls), (gradient, -gradient), -_BARRED))
        return (size + slack * norms if slack else size) / self._lasso_factors

    @lazy
    def _lasso_factors(self) -> Vector:
        limited = self.positive or self.bounds is not None
        factors = np.where(self.factors, self.factors, np.inf) if limited else self.factors
        return factors * (self.shape or _NEARLY_RIDGE)

    @property
    def thresholds(self) -> Vector | None:
        return self.shape * self.factors if self.shape else None

    def least_curvature(self, alpha: float) -> Vector:
        return alpha * (1 - self.shape) * self.factors

    def limits(self) -> Matrix | None:
        """`bounds`, of which `positive` is a case."""
        return np.repeat([[0.0], [np.inf]], len(self.factors), 1) if self.positive else self.bounds

    def null_fit(self, design: Design) -> tuple[float, Vector]:
        if (bounds := self.limits()) is None or (self.bounds is None and self.factors.all()):
            return super().null_fit(design)
        free = np.flatnonzero(self.factors == 0)
        coef = np.where(self.factors == 0, 0.0, np.clip(0.0, *bounds))
        held = np.flatnonzero(coef)
        rest, columns = design.Y[0] - design.take(held) @ coef[held], design.take(free)
        coef[free] = bounded_lstsq(columns, rest, design.standardizer.norms[free], bounds[:, free])
        gradient = design.correlate((rest - columns @ coef[free])[None])[0]
        gradient[free] = 0.0
        return self._first_entry(design, gradient), coef


@subroutine
def _limits(penalty: Parameters, j: int) -> tuple[float, float]:
    if len(penalty.bounds):
        return penalty.bounds[j, 0], penalty.bounds[j, 1]
    return 0.0 if penalty.positive else -np.inf, np.inf


@subroutine
def prox(
    penalty: Parameters, alpha: float, block: int, square: float, b: Vector, z: Vector
) -> None:
    for j in range(penalty.starts[block], penalty.starts[block + 1]):
        weight, (low, high) = alpha * penalty.factors[j], _limits(penalty, j)
        size = square * abs(z[j]) - weight * penalty.shape
        size /= square + weight * (1 - penalty.shape)
        z[j] = min(max(math.copysign(size, z[j]) if size > 0 else 0.0, low), high)


@subroutine
def expand(penalty: Parameters, alpha: float, b: Vector, expansion: Expansion) -> None:
    slope, curvature, low, high = expansion
    l1, l2 = alpha * penalty.shape, alpha * (1 - penalty.shape)
    if not (len(penalty.bounds) or penalty.positive):
        for j in range(len(b)):
            value, factor = b[j], penalty.factors[j]
            kinked = penalty.shape * factor > 0
            low[j] = 0.0 if kinked & (value >= 0) else -np.inf
            high[j] = 0.0 if kinked & (value <= 0) else np.inf
            slope[j] = factor * (math.copysign(l1, value) + l2 * value)
            curvature[j] = np.inf if kinked & (value == 0) else factor * l2
        return
    for j in range(len(b)):
        least, most = _limits(penalty, j)
        kinked = penalty.shape * penalty.factors[j] > 0
        low[j] = max(least, 0.0) if kinked and b[j] >= 0 else least
        high[j] = min(most, 0.0) if kinked and b[j] <= 0 else most
        slope[j] = penalty.factors[j] * (math.copysign(l1, b[j]) + l2 * b[j])
        curvature[j] = penalty.factors[j] * l2 if low[j] < b[j] < high[j] else np.inf


@subroutine
def kkt_violation(
    penalty: Parameters, alpha: float, b: Vector, gradient: Vector, squares: Vector, out: Vector
) -> None:
    l1, l2 = alpha * penalty.shape, alpha * (1 - penalty.shape)
    if not (len(penalty.bounds) or penalty.positive):  # a loop without limits is vectorised
        for j in range(len(b)):
            smooth, weight = gradient[j] - penalty.factors[j] * l2 * b[j], penalty.factors[j] * l1
            moving = abs(smooth - math.copysign(weight, b[j]))
            out[j] = abs(smooth) - weight if b[j] == 0 else moving
        return
    for j in range(len(b)):
        factor, (low, high) = penalty.factors[j], _limits(penalty, j)
        # How fast the objective falls as the coefficient goes up, and as it goes down.
        smooth = gradient[j] - factor * l2 * b[j]
        up = smooth - factor * (l1 if b[j] >= 0 else -l1) if b[j] < high else -np.inf
        down = -smooth - factor * (l1 if b[j] <= 0 else -l1) if b[j] > low else -np.inf
        out[j] = max(up, down) if low <= b[j] <= high else np.inf


@subroutine
def change(penalty: Parameters, alpha: float, old: Vector, new: Vector) -> float:
    total = 0.0
    for j in range(len(old)):
        rate = penalty.shape + (1 - penalty.shape) * (abs(new[j]) + abs(old[j])) / 2
        total += penalty.factors[j] * rate * (abs(new[j]) - abs(old[j]))
    return alpha * total
