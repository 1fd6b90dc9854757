"""Solve at all penalties at once by gradient steps with momentum, if the columns allow it.

One matrix product advances every penalty, at many times the speed per multiplication of a factor
update. The number of steps grows with the root of the condition number, so this wins only on
large designs that are close to orthogonal. It ends when the optimality conditions hold.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.linalg import eigvalsh_tridiagonal

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import Mask, Matrix, Vector
from shrinkpath.runtime.kernel import kernel
from shrinkpath.runtime.threads import checkpoint, parallel_map
from shrinkpath.solvers.problem import ITERATED_TOLERANCE, Fits, Penalty, Solution, miss

_LANCZOS_STEPS, _STEPS_PER_ESTIMATE = 12, 4
_FEWEST_STEPS = 12
# A matrix product multiplies about this many times faster than the sweeps of the exact solvers.
_PRODUCT_SPEEDUP = 8


def iterate_path(design: Design, penalty: Penalty, alphas: Vector) -> Solution | None:
    """The solutions at `alphas`, or None if an exact solver would be quicker."""
    if not design.well_conditioned or design.p < 100 or len(design.standardizer.references):
        return None
    gram, correlation, norms = design.gram, design.correlation[0], design.standardizer.norms
    l1 = np.outer(alphas * penalty.l1_ratio, penalty.factors)
    sizes = (np.abs(correlation) > l1).sum(axis=1).astype(float)
    # The lasso factors once along its path, and the elastic net once at each penalty.
    exact = sizes[-1] ** 2 * design.p / 3 if penalty.l1_ratio == 1 else (sizes**3).sum() / 10
    budget = _PRODUCT_SPEEDUP * exact / (len(alphas) + 8) / design.p**2
    if budget < _FEWEST_STEPS:
        return None
    for low, high in _eigenvalue_ranges(gram, norms):
        momentum = ((math.sqrt(high) - math.sqrt(low)) / (math.sqrt(high) + math.sqrt(low))) ** 2
        if momentum ** (budget / 2) > ITERATED_TOLERANCE:
            return None

    steps = 4 / ((math.sqrt(high) + math.sqrt(low)) * norms) ** 2
    tolerance = ITERATED_TOLERANCE * math.sqrt(design.variance[0]) * norms
    columns = np.array([correlation, penalty.factors, steps, tolerance])
    coef, error = np.empty((len(alphas), design.p)), np.empty(len(alphas))

    def solve(rows: np.ndarray) -> bool:
        now, before = np.zeros((2, len(rows), design.p))
        for _ in range(2 * int(budget)):
            checkpoint()
            products, done = now @ gram, np.empty(len(rows), dtype=bool)
            mix = (penalty.l1_ratio, penalty.positive, momentum)
            _step(now, before, products, columns, alphas[rows], *mix, done)
            now, before = before, now
            if done.any():
                found = coef[rows[done]] = before[done]
                explained = np.einsum("ij,ij->i", found, 2 * correlation - products[done])
                error[rows[done]] = design.variance[0] - explained
                rows, now, before = rows[~done], now[~done], before[~done]
                if not len(rows):
                    return True
        return False

    halves = [np.arange(first, len(alphas), 2) for first in range(min(2, len(alphas)))]
    if not all(parallel_map(solve, halves)):
        return None
    df = np.count_nonzero(coef, axis=1).astype(float)
    return Solution(np.arange(design.p), Fits.without_slopes(alphas, coef), error, df)


def _eigenvalue_ranges(gram: Matrix, norms: Vector) -> Iterator[tuple[float, float]]:
    """Of the Gram matrix at unit diagonal, by Lanczos, whose estimates widen from the inside."""
    vector = np.cos(np.arange(len(gram)) ** 2)
    vector, previous = vector / np.linalg.norm(vector), np.zeros(len(gram))
    diagonal: list[float] = []
    beside = [0.0]
    while len(diagonal) < _LANCZOS_STEPS and (not diagonal or beside[-1] > 1e-8):
        image = gram @ (vector / norms) / norms - beside[-1] * previous
        diagonal.append(image @ vector)
        image -= diagonal[-1] * vector
        beside.append(float(np.linalg.norm(image)))
        vector, previous = image / (beside[-1] or 1.0), vector
        if len(diagonal) % _STEPS_PER_ESTIMATE == 0 or beside[-1] <= 1e-8:
            values = eigvalsh_tridiagonal(diagonal, beside[1:-1])
            margin = 0.03 * (values[-1] - values[0])
            yield max(values[0] - margin, values[0] / 2, 1e-12), values[-1] + margin


@kernel
def _step(
    now: Matrix,
    before: Matrix,
    products: Matrix,
    columns: Matrix,
    alphas: Vector,
    l1_ratio: float,
    positive: bool,
    momentum: float,
    done: Mask,
) -> None:
    """Mark the rows of `now` that are optimal, and overwrite `before` with the next iterates."""
    correlation, factors, steps, tolerance = columns[0], columns[1], columns[2], columns[3]
    for i in range(len(now)):
        b, old, product, broken = now[i], before[i], products[i], False
        for j in range(len(b)):
            l1, l2 = alphas[i] * l1_ratio * factors[j], alphas[i] * (1 - l1_ratio) * factors[j]
            gradient = correlation[j] - product[j]
            broken |= not miss(b[j], gradient - l2 * b[j], l1, positive) <= tolerance[j]
            target = b[j] + steps[j] * gradient + momentum * (b[j] - old[j])
            size = (target if positive else abs(target)) - steps[j] * l1
            size = size / (1 + steps[j] * l2) if size > steps[j] * tolerance[j] / 2 else 0.0
            old[j] = size if target > 0 else -size
        done[i] = not broken
