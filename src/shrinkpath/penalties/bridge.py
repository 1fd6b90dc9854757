"""alpha * sum factor_j |b_j|^q, where `shape` is q and is not 1."""

import math

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import Vector
from shrinkpath.penalties.base import Expansion, Parameters, Penalty, is_real
from shrinkpath.runtime.kernel import subroutine

KIND = 1
LARGEST_EXPONENT = 280
# For q > 1 no alpha gives the empty fit. The largest useful one explains this share of y.
_EXPLAINED = 1e-3
_UNDERFLOW = 1e-300


class BridgePenalty(Penalty):
    kind = KIND

    def screening_score(self, gradient: Vector, norms: Vector, slack: float = 0.0) -> Vector:
        """For q < 1."""
        q, squares = self.shape, norms**2
        jumps = (np.abs(gradient) + slack * norms) / squares * (2 * (1 - q) / (2 - q))
        return squares * jumps ** (2 - q) / (2 * (1 - q) * self.factors)

    def null_fit(self, design: Design) -> tuple[float, Vector]:
        if self.shape < 1:
            return super().null_fit(design)
        return 10.0 ** min(self.top_exponent(design), LARGEST_EXPONENT), np.zeros(design.p)

    def top_exponent(self, design: Design) -> float:
        """log10 of an alpha so large that b_j is near (gradient_j / (alpha q))^(1 / (q - 1))."""
        q, gradient = self.shape, design.correlation[0]
        sizes = np.abs(gradient[is_real(design, gradient)])
        if not (largest := sizes.max(initial=0.0)):
            return -math.inf
        total = largest * ((sizes / largest) ** (q / (q - 1))).sum()
        share = total / (_EXPLAINED * design.variance[0])
        return math.log10(largest / q) + (q - 1) * math.log10(share)


@subroutine
def prox(
    penalty: Parameters, alpha: float, block: int, square: float, b: Vector, z: Vector
) -> None:
    for j in range(penalty.starts[block], penalty.starts[block + 1]):
        size = _shrink(abs(z[j]), alpha * penalty.factors[j] / square, penalty.shape, abs(b[j]))
        z[j] = math.copysign(size, z[j]) + 0.0


@subroutine
def _shrink(target: float, weight: float, q: float, x: float) -> float:
    """The global minimiser of (x - target)^2 / 2 + weight x^q over x >= 0, from the guess x."""
    if q == 1.5:  # the default, and a quadratic in the root of x
        half = 0.75 * weight
        return (target / (half + math.hypot(half, math.sqrt(target)))) ** 2 if target > 0 else 0.0
    if q < 1:
        if target <= _threshold(weight, q, x):
            return 0.0
        x = ceiling = target
    else:
        ceiling = min(target, (target / (weight * q)) ** (1 / (q - 1)))
        if ceiling < _UNDERFLOW:
            return 0.0
        x = x if x > 0 else ceiling
    # Newton's method on log(x + weight q x^(q - 1)), which is convex and near linear in log x.
    for _ in range(100):
        x = min(x, ceiling)
        slope = weight * q * x ** (q - 1)
        step = math.log(target / (x + slope)) * (x + slope) / (x + (q - 1) * slope)
        x *= math.exp(step)
        if abs(step) < 1e-8:
            break
    return x


@subroutine
def _threshold(weight: float, q: float, x: float) -> float:
    """For q < 1, the target up to which 0 is best. At a tie x stays, lest rounding toggle it."""
    jump = (2 * weight * (1 - q)) ** (1 / (2 - q))
    return jump * (2 - q) / (2 * (1 - q)) * (1 + (1e-12 if x == 0 else -1e-12))


@subroutine
def _power(size: float, q: float) -> float:
    """size^(q - 1), where 0 stands for anything that underflows."""
    size = max(size, _UNDERFLOW)
    return math.sqrt(size) if q == 1.5 else size ** (q - 1)


@subroutine
def expand(penalty: Parameters, alpha: float, b: Vector, expansion: Expansion) -> None:
    (slope, curvature, low, high), q = expansion, penalty.shape
    for j in range(len(b)):
        size = alpha * penalty.factors[j] * q * _power(abs(b[j]), q)
        slope[j] = math.copysign(size, b[j])
        curvature[j] = (q - 1) * size / abs(b[j]) if b[j] != 0 else (0.0 if q > 2 else np.inf)
        low[j] = -np.inf if b[j] < 0 or q > 2 else 0.0
        high[j] = np.inf if b[j] > 0 or q > 2 else 0.0


@subroutine
def kkt_violation(
    penalty: Parameters, alpha: float, b: Vector, gradient: Vector, squares: Vector, out: Vector
) -> None:
    q = penalty.shape
    for j in range(len(b)):
        weight, square = alpha * penalty.factors[j], squares[j]
        slope = weight * q * _power(abs(b[j]), q)
        if q < 1 and abs(b[j] + gradient[j] / square) <= _threshold(weight / square, q, b[j]):
            out[j] = 0.0 if b[j] == 0 else np.inf
        elif b[j] == 0:
            out[j] = abs(gradient[j]) - (slope if q > 1 else 0.0)
        else:
            out[j] = abs(gradient[j] - math.copysign(slope, b[j]))


@subroutine
def change(penalty: Parameters, alpha: float, old: Vector, new: Vector) -> float:
    q, total = penalty.shape, 0.0
    for j in range(len(old)):
        before, after = abs(old[j]), abs(new[j])
        if after != before:
            value, ratio = before * _power(before, q), (after - before) / before
            step = (
                value * math.expm1(q * math.log1p(ratio)) if abs(ratio) < 0.5 else after**q - value
            )
            total += penalty.factors[j] * step
    return alpha * total
