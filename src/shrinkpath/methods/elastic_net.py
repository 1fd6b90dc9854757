"""The lasso (ESL 3.4.2) and the elastic net, exact at any penalty."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.options import DesignOptions
from shrinkpath.linalg.arrays import NOISE, Matrix, Vector
from shrinkpath.methods.lar import knots, path_start
from shrinkpath.methods.path import DesignPath, Method, penalty_grid, require_room
from shrinkpath.methods.ridge import Ridge
from shrinkpath.runtime.kernel import kernel
from shrinkpath.solvers.coordinate_descent import is_large_and_sparse, sweep_path
from shrinkpath.solvers.homotopy import trace
from shrinkpath.solvers.momentum import iterate_path
from shrinkpath.solvers.newton import descend
from shrinkpath.solvers.problem import Fit, Fits, Penalty, Solution, WorkingSet, miss
from shrinkpath.solvers.working_set import Batch, concatenate, is_screened, solve_path

# With this few columns, Newton steps need no nearby solution to start from.
_MOST_SOLVED_AT_ONCE = 32


@dataclass(frozen=True, eq=False)
class ElasticNet(Method):
    l1_ratio: float = 1.0
    positive: bool = False
    penalised = True

    def pose(self, options: DesignOptions) -> DesignOptions:
        """An unpenalised column still has its sign limit, so it cannot then simply be kept."""
        return options if self.positive else super().pose(options)

    def path(self, design: Design, values: Vector | None = None) -> DesignPath:
        return self._path(design, values, count_df=True)

    def fold_paths(self, design: Design, values: Vector) -> list[DesignPath]:
        return [self._path(design, values, count_df=False)]

    def alpha_for_bound(self, design: Design, bound: float, relative: bool) -> float:
        """The lasso penalty at which sum factor_j |b_j| is `bound`, or that share of its last."""
        penalty = self._penalty(design)
        columns, fits, _, _ = knots(design, penalty, drops=True)
        norms = np.maximum.accumulate(np.abs(fits.coef) @ penalty.factors[columns])
        return float(np.interp(bound * norms[-1] if relative else bound, norms, fits.alphas))

    def _per_fit(self, fits: Fits) -> dict[str, Any]:
        """What a subclass needs to know of the lasso's solutions."""
        return {}

    def _penalty(self, design: Design) -> Penalty:
        given = design.options.penalty_factors
        factors = np.array(given)[design.standardizer.columns] if given else np.ones(design.p)
        return Penalty(factors, self.l1_ratio, self.positive)

    def _path(self, design: Design, values: Vector | None, count_df: bool) -> DesignPath:
        penalty = self._penalty(design)
        start = path_start(design, penalty)
        if values is None and self.l1_ratio == 0:
            values = Ridge(per_weight=True).grid(design)
        elif values is None:
            values = penalty_grid(start.alpha / self.l1_ratio, 2 if design.interpolates else 4)
        require_room(values, design.rank_bound if self.l1_ratio == 1 else design.p)
        columns, fits, error, df = _solve(design, penalty, start, values, count_df)
        settings = {"l1_ratio": self.l1_ratio}
        return DesignPath(
            values, columns, fits.coef[:, None], error, df, self._per_fit(fits), settings
        )


def _solve(
    design: Design, penalty: Penalty, start: Fit, alphas: Vector, count_df: bool
) -> Solution:
    """Use whichever solver is quickest here. All end on the optimality conditions."""
    lasso, found = penalty.l1_ratio == 1, None
    if is_large_and_sparse(design) and alphas[-1] > 0:
        steps = _with_stepping_stones(start.alpha / max(penalty.l1_ratio, 1e-3), alphas)
        found = sweep_path(design, penalty, start, steps)
    elif lasso or not count_df:
        found = iterate_path(design, penalty, alphas)
    if found is not None:
        return found.at(alphas)
    return (
        _lasso(design, penalty, start, alphas)
        if lasso
        else _mixed(design, penalty, start, alphas, count_df)
    )


def _lasso(design: Design, penalty: Penalty, start: Fit, wanted: Vector) -> Solution:
    alphas = _with_stepping_stones(start.alpha, wanted, 0.85) if is_screened(design) else wanted

    def solver(chosen: WorkingSet, start: Fit, done: int, entries: int, most: int) -> Batch:
        targets = alphas[done : done + most]
        fits = trace(chosen, penalty, start, targets, most_entries=entries, most_fits=most)
        coef, factors = np.ascontiguousarray(fits.coef), penalty.factors[chosen.columns]
        gradients, error = chosen.gradients_and_errors(coef)
        faults, df = np.empty(len(error)), np.empty(len(error))
        _check(coef, gradients, targets, factors, chosen.norms, chosen.y_norm, penalty.positive,
               faults, df)  # fmt: skip
        for row in faults.nonzero()[0]:
            drifted = Fit(targets[row], np.nan_to_num(coef[row]), fits.signs[row])
            repaired = descend(chosen, penalty, drifted, targets[row : row + 1], most_entries=1)[0]
            fits.coef[row], fits.signs[row] = repaired.coef[0], repaired.signs[0]
            error[row], df[row] = chosen.errors(repaired.coef)[0], np.count_nonzero(repaired.coef)
        return Batch(fits, error, df)

    return solve_path(design, penalty, start, solver, len(alphas), ends_at_zero=False).at(wanted)


def _mixed(
    design: Design, penalty: Penalty, start: Fit, alphas: Vector, count_df: bool
) -> Solution:
    top = start.alpha / max(penalty.l1_ratio, 1e-3)
    steps = alphas[alphas > 0]
    if not design.well_conditioned or design.p > _MOST_SOLVED_AT_ONCE:
        steps = _with_stepping_stones(top, steps)
    solver = partial(_newton_batch, penalty, steps, count_df)
    parts = [solve_path(design, penalty, start, solver, len(steps), False)] if len(steps) else []
    if alphas[-1] == 0:
        # With no penalty there is no ridge term either, so this is the end of the lasso path.
        parts.append(_lasso(design, replace(penalty, l1_ratio=1.0), start, alphas[-1:]))
    return (parts[0] if len(parts) == 1 else concatenate(parts)).at(alphas)


def _newton_batch(
    penalty: Penalty,
    alphas: Vector,
    count_df: bool,
    chosen: WorkingSet,
    start: Fit,
    done: int,
    entries: int,
    most: int,
) -> Batch:
    targets = alphas[done : done + most]
    fits, df = descend(chosen, penalty, start, targets, most_entries=entries, count_df=count_df)
    return Batch(fits, chosen.errors(fits.coef), df)


def _with_stepping_stones(top: float, alphas: Vector, fall: float = 0.5) -> Vector:
    """`alphas`, and enough others that each is at least `fall` times the one before.

    Newton steps and working sets need a nearby solution. The stones also lead to the right one
    among the many exact fits of wide data at alpha 0.
    """
    previous = np.minimum(np.concatenate(([top], alphas[:-1])), top)
    stones = [
        np.geomspace(high, low, 1 + math.ceil(math.log(low / high, fall)))[1:-1]
        for gap in np.flatnonzero(alphas < fall * previous)
        for high, low in [(previous[gap], max(alphas[gap], 1e-12 * previous[gap]))]
    ]
    return np.unique(np.concatenate([alphas, *stones]))[::-1].copy() if stones else alphas


@kernel
def _check(
    coef: Matrix,
    gradients: Matrix,
    alphas: Vector,
    factors: Vector,
    norms: Vector,
    y_norm: float,
    positive: bool,
    faults: Vector,
    sizes: Vector,
) -> None:
    """Count each fit's columns that break the lasso's optimality conditions, and its non-zeros."""
    for i in range(len(coef)):
        b, gradient = coef[i], gradients[i]
        noise = y_norm
        for j in range(len(b)):
            noise += abs(b[j]) * norms[j]
        noise *= 100 * NOISE
        broken = size = 0
        for j in range(len(b)):
            missed = miss(b[j], gradient[j], alphas[i] * factors[j], positive)
            broken += not missed <= noise * norms[j]
            size += b[j] != 0
        faults[i], sizes[i] = broken, size
