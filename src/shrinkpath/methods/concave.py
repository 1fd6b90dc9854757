"""MCP and SCAD (ESL 3.8.5), which have many stationary points where the problem is not convex.

To make the answer at an alpha independent of the other alphas asked for, the path goes down one
ladder, which is the default grid continued. Any other alpha is a step from the rung above it.
"""

from dataclasses import dataclass

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.penalty_options import factors_of
from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.methods.penalised import PenalisedMethod
from shrinkpath.penalties.base import Penalty, is_real
from shrinkpath.penalties.concave import MCPPenalty
from shrinkpath.solvers.newton import active_set_newton, newton_path
from shrinkpath.solvers.problem import Fit, Solution, WorkingSet
from shrinkpath.solvers.working_set import concatenate, is_screened

# Wide data is fitted almost exactly once alpha has fallen to this share of the top.
_WIDE_END, _TALL_END, _LOWEST_RUNG = 0.05, 1e-4, 1e-10
# A step from a rung first tries the columns that are this close to entering there.
_CLOSE = 0.8
_AT_ONCE = 32


@dataclass(frozen=True, eq=False)
class Concave(PenalisedMethod):
    kind: type[MCPPenalty]
    gamma: float

    def penalty(self, design: Design) -> Penalty:
        return self.kind(factors_of(design), self.gamma)

    def grid(self, design: Design, top: float) -> Vector:
        return ladder(design, top)[:100]

    def solve(
        self, design: Design, penalty: Penalty, start: Fit, alphas: Vector, count_df: bool
    ) -> Solution:
        steps = ladder(design, start.alpha)
        above = rung_above(steps, alphas)
        rungs = newton_path(design, penalty, steps[: above[-1] + 1], start, False)
        if np.array_equal(rungs.fits.alphas, alphas):
            found = rungs
        elif is_screened(design):
            found = _step_down(design, penalty, rungs, above, alphas)
        else:
            starts = np.zeros((len(alphas), design.p))
            starts[:, rungs.columns] = rungs.fits.coef[above]
            found = active_set_newton(WorkingSet(design), penalty, starts, alphas)
        return found._replace(df=np.count_nonzero(found.fits.coef, axis=1).astype(float))

    def _most_active(self, design: Design) -> int:
        return design.rank_bound


def ladder(design: Design, top: float) -> Vector:
    # Telling whether tall data repeats its rows would take a copy of it.
    wide = design.interpolates if design.copyable else design.rank_bound < design.p
    fall = np.log(_WIDE_END if wide else _TALL_END) / 99
    return top * np.exp(fall * np.arange(np.log(_LOWEST_RUNG) / fall if top else 1))


def rung_above(rungs: Vector, alphas: Vector) -> Indices:
    return np.maximum(np.searchsorted(-rungs, -alphas, side="right") - 1, 0)


def _step_down(
    design: Design, penalty: Penalty, rungs: Solution, above: Indices, alphas: Vector
) -> Solution:
    """Each step has a working set of its own, which grows until no other column would enter."""
    norms, found = design.standardizer.norms, []
    on_rungs = WorkingSet(design, rungs.columns).residuals(rungs.fits.coef[above])

    def step(row: int, start: Vector, gradient: Vector) -> tuple[Solution, Matrix]:
        near = penalty.screening_score(gradient, norms) > _CLOSE * alphas[row]
        chosen = WorkingSet(
            design, np.flatnonzero((start != 0) | (near & is_real(design, gradient)))
        )
        fit = active_set_newton(chosen, penalty, start[chosen.columns], alphas[[row]])
        return fit, chosen.residuals(fit.fits.coef)

    def spread(fit: Solution, row: int) -> Vector:
        coef = np.zeros(design.p)
        coef[fit.columns] = fit.fits.coef[row]
        return coef

    for first in range(0, len(alphas), _AT_ONCE):
        rows = range(len(alphas))[first : first + _AT_ONCE]
        gradients = design.correlate(on_rungs[rows])
        steps = [step(i, spread(rungs, above[i]), gradients[i - first]) for i in rows]
        gradients = design.correlate(np.vstack([residual for _, residual in steps]))
        for row, (fit, _), gradient in zip(rows, steps, gradients, strict=True):
            while True:
                enters = penalty.screening_score(gradient, norms) > alphas[row]
                enters[fit.columns] = False
                if not (enters & is_real(design, gradient)).any():
                    break
                fit, residual = step(row, spread(fit, 0), gradient)
                gradient = design.correlate(residual)[0]
            found.append(fit)
    return concatenate(found)
