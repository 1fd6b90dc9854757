"""The adaptive lasso, MCP and SCAD under a family, where they need more than another loss."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.routing import whole_design
from shrinkpath.families.base import Family
from shrinkpath.linalg.arrays import Vector
from shrinkpath.methods.adaptive import ROWS_PER_COLUMN, AdaptiveLasso, first_alpha, ridge_alpha
from shrinkpath.methods.concave import Concave, ladder, rung_above
from shrinkpath.methods.family_inference import estimates_of
from shrinkpath.methods.family_problem import FamilyPath, FamilyProblem
from shrinkpath.methods.generalised import Generalised, for_family
from shrinkpath.methods.least_squares import LeastSquares
from shrinkpath.methods.path import DesignPath, Method
from shrinkpath.methods.penalised import PenalisedMethod
from shrinkpath.methods.separation import find_separation, may_be_separated
from shrinkpath.penalties.base import Penalty
from shrinkpath.penalties.elastic_net import ElasticNetPenalty
from shrinkpath.solvers.proximal_newton import ProximalNewton, Solutions

# With fewer rows than this for each column, classes are often separable.
_ROWS_PER_COLUMN_OF_CLASSES = 10


@dataclass(frozen=True, eq=False)
class _Given(PenalisedMethod):
    given: Penalty

    def penalty(self, design: Design) -> Penalty:
        return self.given


class GeneralisedAdaptive(Generalised):
    """The first fit has the family's loss too. With several classes, a column has one weight."""

    method: AdaptiveLasso

    def _path(self, design: Design, values: Vector | None, count_df: bool) -> DesignPath:
        problem, ridge = FamilyProblem(design, self.family), ElasticNetPenalty(np.ones(design.p), 0)
        method, unit = Generalised(_Given(ridge), problem.family), problem.solver(ridge).curvature
        rows = _ROWS_PER_COLUMN_OF_CLASSES if self.family.has_classes else ROWS_PER_COLUMN
        alpha = first_alpha(design, rows)
        (first,) = method.fold_paths(design, np.array([alpha * unit]))
        if not alpha and design.p and _is_separated(design, first):
            (first,) = method.fold_paths(design, np.array([ridge_alpha(design) * unit]))
        sizes = np.zeros(design.p)
        sizes[first.columns] = np.linalg.norm(first.coef[0], axis=0)
        lasso = Generalised(_Given(self.method.weighted(design, sizes)), problem.family)
        return lasso._path(design, values, count_df)


def _is_separated(design: Design, fit: DesignPath) -> bool:
    """Whether an unpenalised fit is on its way to infinity, so that its sizes mean nothing."""
    assert isinstance(fit, FamilyPath)
    estimates = estimates_of(design, fit)
    if not may_be_separated(design, fit.family, estimates):
        return False
    options = LeastSquares().pose(replace(design.options, keep=()))
    alone = whole_design(design.dataset.alone(design.subset), options)
    return find_separation(alone, fit.family, estimates) is not None


class _DownTheLadder(ProximalNewton):
    """Follows the rule in `concave`, so that a fit does not depend on the other alphas."""

    def path(self, wanted: Vector, top: float, gradient: Vector, count_df: bool) -> Solutions:
        rungs = ladder(self.design, top)
        above, loss = rung_above(rungs, wanted), self.loss
        found = super().path(rungs[: above[-1] + 1], top, gradient, False)
        if np.array_equal(rungs[: above[-1] + 1], wanted):
            return found
        steps = []
        for row, alpha in zip(above, wanted[:, None], strict=True):
            self.start = np.zeros(len(self.start))
            self.start[found.positions] = found.coef[row]
            (gradient,) = loss.correlate(loss.family.residual(loss.Y, self._predict(self.start)))
            steps.append(super().path(alpha, 0.0, gradient[self.n_fixed :], False))
        return Solutions.joined(steps, self.n_fixed)


class _ConcaveProblem(FamilyProblem):
    def solver(self, penalty: Penalty) -> ProximalNewton:
        plain = super().solver(penalty)
        return _DownTheLadder(self.design, plain.loss, plain.penalty, plain.norms, plain.start)


class GeneralisedConcave(Generalised):
    def _path(self, design: Design, values: Vector | None, count_df: bool) -> DesignPath:
        problem = _ConcaveProblem(design, self.family, sparse_fits=True)
        penalty = self.method.penalty(design)
        grid = (lambda top, _: self.method.grid(design, top)) if values is None else values
        path = problem.path(penalty, grid, False)
        return replace(path, df=np.count_nonzero(path.coef, axis=(1, 2)).astype(float))


@for_family.register
def _adaptive(method: AdaptiveLasso, family: Family) -> Method:
    return GeneralisedAdaptive(method, family)


@for_family.register
def _concave(method: Concave, family: Family) -> Method:
    return GeneralisedConcave(method, family)
