"""The lasso (ESL 3.4.2) and the elastic net, exact at any penalty."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.dataset import Dataset
from shrinkpath.design.options import DesignOptions
from shrinkpath.design.penalty_options import bounds_of, factors_of
from shrinkpath.linalg.arrays import Matrix, Vector
from shrinkpath.methods.lar import homotopy_work, knots
from shrinkpath.methods.penalised import PenalisedMethod
from shrinkpath.methods.ridge import Ridge
from shrinkpath.penalties.base import Parameters, Penalty
from shrinkpath.penalties.elastic_net import ElasticNetPenalty, kkt_violation
from shrinkpath.runtime.kernel import kernel
from shrinkpath.solvers.coordinate_descent import coordinate_descent
from shrinkpath.solvers.homotopy import lars_homotopy
from shrinkpath.solvers.kkt_check import count_violations, rounding
from shrinkpath.solvers.newton import active_set_newton, is_large_and_sparse, newton_path
from shrinkpath.solvers.problem import Fit, Solution, WorkingSet
from shrinkpath.solvers.working_set import (
    concatenate,
    is_screened,
    solve_path,
    with_stepping_stones,
)

# With this few columns, Newton steps need no nearby solution to start from.
_MOST_SOLVED_AT_ONCE = 32
# The homotopy gathers rounding along its path, and may end up with this many times that of one fit.
_DRIFT = 100


@dataclass(frozen=True, eq=False)
class ElasticNet(PenalisedMethod):
    l1_ratio: float = 1.0
    positive: bool = False

    def pose(self, options: DesignOptions) -> DesignOptions:
        """An unpenalised column still has its sign limit, so it cannot then simply be kept."""
        return options if self.positive else super().pose(options)

    def work(self, dataset: Dataset) -> float:
        return homotopy_work(dataset) if self.l1_ratio == 1 else dataset.fit_work

    def alpha_for_bound(self, design: Design, bound: float, relative: bool) -> float:
        """The lasso penalty at which sum factor_j |b_j| is `bound`, or that share of its last."""
        penalty = self.penalty(design)
        columns, fits, *_ = knots(design, penalty, drops=True)
        norms = np.maximum.accumulate(np.abs(fits.coef) @ penalty.factors[columns])
        return float(np.interp(bound * norms[-1] if relative else bound, norms, fits.alphas))

    def penalty(self, design: Design) -> ElasticNetPenalty:
        bounds, positive = bounds_of(design), self.positive
        # The homotopy can follow these two cases.
        if bounds is not None and np.isposinf(bounds[1]).all():
            positive = not bounds[0].any()
            bounds = None if positive or np.isinf(bounds[0]).all() else bounds
        return ElasticNetPenalty(factors_of(design), self.l1_ratio, positive, bounds=bounds)

    def grid(self, design: Design, top: float) -> Vector:
        return super().grid(design, top) if self.l1_ratio else Ridge(per_weight=True).grid(design)

    def solve(
        self, design: Design, penalty: Penalty, start: Fit, alphas: Vector, count_df: bool
    ) -> Solution:
        return _solve(design, penalty, start, alphas, count_df)

    @property
    def settings(self) -> dict[str, float]:
        return {"l1_ratio": self.l1_ratio}

    def _most_active(self, design: Design) -> int:
        return design.rank_bound if self.l1_ratio == 1 else design.p


def _solve(
    design: Design, penalty: Penalty, start: Fit, alphas: Vector, count_df: bool
) -> Solution:
    """Use whichever solver is quickest here. All end on the same optimality check."""
    fall = 0.0 if design.well_conditioned and design.p <= _MOST_SOLVED_AT_ONCE else 0.5
    if penalty.bounds is not None:
        smooth = design.well_conditioned and penalty.shape == 0  # so any start will do
        return newton_path(design, penalty, alphas, start, count_df, 0.0 if smooth else fall)
    lasso = penalty.shape == 1
    if (lasso or not count_df) and (found := coordinate_descent(design, penalty, alphas)):
        return found
    if lasso and not (is_large_and_sparse(design) and alphas[-1] > 0):
        return _lasso(design, penalty, start, alphas)
    if alphas[-1] > 0:
        return newton_path(design, penalty, alphas, start, count_df, fall)
    # With no penalty there is no ridge term either, so this is the end of the lasso path.
    limit = replace(penalty, shape=1.0)
    end = _lasso(design, limit, Fit.of(*limit.null_fit(design)), alphas[-1:])
    if len(alphas) == 1:
        return end
    return concatenate([newton_path(design, penalty, alphas[:-1], start, count_df, fall), end])


def _lasso(design: Design, penalty: Penalty, start: Fit, wanted: Vector) -> Solution:
    """By the homotopy. Newton steps repair any fit that rounding has led astray."""
    alphas = with_stepping_stones(start.alpha, wanted, 0.85) if is_screened(design) else wanted

    def solver(chosen: WorkingSet, start: Fit, done: int, entries: int, most: int) -> Solution:
        targets, solvers = alphas[done : done + most], ("lars_homotopy", "active_set_newton")
        fits = lars_homotopy(chosen, penalty, start, targets, most_entries=entries, most_fits=most)
        gradients, error = chosen.gradients_and_errors(fits.coef)
        faults, df = np.empty(len(error)), np.empty(len(error))
        coef, parameters = fits.coef, penalty.on(chosen.columns)
        work = np.empty(len(chosen))
        _check(parameters, targets, coef, gradients, chosen.norms, chosen.y_norm, work, faults, df)
        for row in (drifted := faults.nonzero()[0]):
            found = active_set_newton(chosen, penalty, np.nan_to_num(coef[row]), targets[[row]])
            fits.coef[row], fits.signs[row] = found.fits.coef[0], found.fits.signs[0]
            error[row], df[row] = found.error[0], np.count_nonzero(found.fits.coef)
        return Solution(chosen.columns, fits, error, df, solvers if len(drifted) else solvers[:1])

    return solve_path(design, penalty, start, solver, len(alphas)).at(wanted)


@kernel
def _check(
    penalty: Parameters,
    alphas: Vector,
    coef: Matrix,
    gradients: Matrix,
    norms: Vector,
    y_norm: float,
    violations: Vector,
    faults: Vector,
    sizes: Vector,
) -> None:
    """Count each fit's violations and its non-zeros. `violations` is work space."""
    for i in range(len(coef)):
        b, gradient = coef[i], gradients[i]
        kkt_violation(penalty, alphas[i], b, gradient, norms, violations)
        faults[i] = count_violations(violations, norms, _DRIFT * rounding(b, norms, y_norm))
        size = 0
        for j in range(len(b)):
            size += b[j] != 0
        sizes[i] = size
