"""Sweeps of proximal steps, a block of coefficients at a time.

They settle which coefficients are active, for Newton steps to finish. Many columns that are close
to orthogonal need no finishing: there, one matrix product serves the sweeps at all penalties, at
many times the speed per multiplication of updating a Cholesky factor.
"""

from itertools import pairwise

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import NOISE, Indices, Matrix, Vector
from shrinkpath.penalties.base import Parameters, Penalty
from shrinkpath.penalties.separable import kkt_violation, prox
from shrinkpath.runtime.kernel import kernel, subroutine
from shrinkpath.runtime.threads import checkpoint, parallel_map
from shrinkpath.solvers.columns import GRAM, Columns, gradient_of, subtract
from shrinkpath.solvers.kkt_check import count_violations
from shrinkpath.solvers.problem import Fits, Solution, WorkingSet

_PANEL = 96
_FEWEST_SWEEPS, _TRIAL_SWEEPS = 12, 4
# Counted in multiplications of a factor update: one of a matrix product, and one proximal step.
_PRODUCT_COST, _STEP_COST = 1 / 8, 150


@subroutine
def sweep(
    columns: Columns, penalty: Parameters, alpha: float, b: Vector, residual: Vector,
    excess: Vector, everywhere: bool,
) -> None:  # fmt: skip
    """Update b and the residual `everywhere`, or where `excess` is positive. Overwrites that."""
    by_column = len(penalty.starts) > len(b) and not everywhere
    for block in range(len(penalty.starts) - 1):
        if by_column and not excess[block] > 0:
            continue
        first, stop = penalty.starts[block], penalty.starts[block + 1]
        wanted, square = everywhere, 0.0  # the trace bounds the loss's curvature in the block
        for j in range(first, stop):
            wanted |= excess[j] > 0
            square += columns.squares[j]
        if wanted:
            for j in range(first, stop):
                excess[j] = b[j] + gradient_of(columns, j, residual) / square
            prox(penalty, alpha, block, square, b, excess)
            for j in range(first, stop):
                subtract(columns, j, excess[j] - b[j], residual)
                b[j] = excess[j]


def coordinate_descent(design: Design, penalty: Penalty, alphas: Vector) -> Solution | None:
    """Solutions with their sizes as df, or None if factoring would be quicker."""
    p, thresholds = design.p, penalty.thresholds if design.p >= 100 and penalty.separable else None
    if thresholds is None or not design.well_conditioned or len(design.standardizer.references):
        return None
    gram, correlation, norms = design.gram, design.correlation[0], design.standardizer.norms
    sizes = (np.abs(correlation) > np.outer(alphas, thresholds)).sum(axis=1).astype(float)
    # A penalty that curves needs a new factor at each alpha.
    work = (sizes**3).sum() / 30 if penalty.least_curvature(1).any() else sizes[-1] ** 2 * p / 3
    budget = work / (len(alphas) + 8) / (p * (_PRODUCT_COST * p + _STEP_COST))
    if budget < _FEWEST_SWEEPS:
        return None
    chosen, coef, panels = WorkingSet(design), np.zeros((len(alphas), p)), []
    starts = penalty.on(chosen.columns).starts
    for first, stop in pairwise(np.unique(starts[starts.searchsorted([*range(0, p, _PANEL), p])])):
        at = slice(first, stop)
        columns = Columns(GRAM, gram[at, at].copy(), correlation[at], gram.diagonal()[at].copy())
        panels.append((at, columns, penalty.on(chosen.columns[at])))

    def keeps_pace(rows: Indices, pace: float, sweeps: int) -> bool:
        """Sweep while the largest violation falls fast enough to vanish in `pace` sweeps."""
        allowed = np.inf  # the first sweep, from zero, says nothing of the pace
        for done in range(sweeps):
            checkpoint()
            b, worst = coef[rows], np.zeros(len(rows))
            scales = chosen.y_norm + np.abs(b) @ norms
            for at, columns, parameters in panels:
                gradients, work = correlation[at] - b @ gram[at].T, np.empty(at.stop - at.start)
                fits = alphas[rows], b, at.start, gradients
                _sweep_rows(columns, parameters, norms[at], *fits, scales, worst, work)
            coef[rows], rows = b, rows[worst > 0]
            allowed = worst.max(initial=0) if done < 2 else allowed * NOISE ** (1 / pace)
            if not len(rows) or worst.max() > allowed:
                return not len(rows)
        return True

    trial, halves = np.array([len(alphas) - 1]), [np.arange(i, len(alphas), 2) for i in (0, 1)]
    quick = keeps_pace(trial, budget, _TRIAL_SWEEPS)
    if not quick or not all(parallel_map(lambda rows: keeps_pace(rows, 2 * budget, 2**62), halves)):
        return None
    fits, df = Fits.without_slopes(alphas, coef), np.count_nonzero(coef, axis=1).astype(float)
    return Solution(chosen.columns, fits, chosen.errors(coef), df, ("coordinate_descent",))


@kernel
def _sweep_rows(
    columns: Columns, penalty: Parameters, norms: Vector, alphas: Vector, coef: Matrix, first: int,
    gradients: Matrix, scales: Vector, worst: Vector, excess: Vector,
) -> None:  # fmt: skip
    """Sweep one panel of each fit. `worst` keeps its largest violation, relative to its scale."""
    for i in range(len(coef)):
        b = coef[i, first : first + len(norms)]
        kkt_violation(penalty, alphas[i], b, gradients[i], columns.squares, excess)
        if count_violations(excess, norms, NOISE * scales[i]):
            for j in range(len(b)):
                worst[i] = max(worst[i], excess[j] / (norms[j] * scales[i]))
            sweep(columns, penalty, alphas[i], b, gradients[i], excess, False)
