"""Any penalised method with a family's deviance in place of the residual sum of squares."""

from dataclasses import dataclass, replace
from functools import partial, singledispatch

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.dataset import Dataset
from shrinkpath.design.options import DesignOptions
from shrinkpath.families.base import Family
from shrinkpath.families.quantile import Quantile
from shrinkpath.linalg.arrays import Vector
from shrinkpath.methods.bounded import BoundedRidge
from shrinkpath.methods.elastic_net import ElasticNet
from shrinkpath.methods.family_problem import FamilyPath, FamilyProblem
from shrinkpath.methods.least_squares import Empty, LeastSquares
from shrinkpath.methods.path import (
    DesignPath,
    Method,
    NotApplicable,
    grid_decades,
    penalty_grid,
)
from shrinkpath.methods.penalised import PenalisedMethod
from shrinkpath.methods.quantile.fits import quantile_lasso
from shrinkpath.methods.relaxed import Relaxed
from shrinkpath.methods.ridge import Ridge
from shrinkpath.methods.shared_passes import with_other_folds
from shrinkpath.methods.unpenalised import Null, Unpenalised
from shrinkpath.penalties.base import Penalty
from shrinkpath.penalties.elastic_net import ElasticNetPenalty
from shrinkpath.solvers.newton import is_large_and_sparse

# A ridge grid starts from a fit with about this many df.
_RIDGE_MARGIN = 1e-3
_PASSES_PER_PATH = 500.0


@dataclass(frozen=True, eq=False)
class Generalised(Method):
    """Minimises half the mean deviance plus the penalty of `method`."""

    method: PenalisedMethod
    family: Family
    per_weight: bool = True
    """Whether the penalty is set against the mean deviance, or as in `Ridge` against its sum."""
    penalised = True

    def pose(self, options: DesignOptions) -> DesignOptions:
        return replace(self.method.pose(options), needs="columns")

    def work(self, dataset: Dataset) -> float:
        n, p = dataset.sample.X.shape
        return _PASSES_PER_PATH * n * p

    def path(self, design: Design, values: Vector | None = None) -> DesignPath:
        return self._path(design, values, count_df=True)

    def fold_paths(self, design: Design, values: Vector) -> list[DesignPath]:
        fit = partial(self._path, values=values, count_df=False)
        return [with_other_folds(design, fit, (self, values.tobytes()))]

    def _path(self, design: Design, values: Vector | None, count_df: bool) -> DesignPath:
        if isinstance(self.family, Quantile):
            exact = quantile_lasso(design, self.family, self.method.penalty(design), values)
            exact = replace(exact, settings=self.method.settings)
            return FamilyPath(**vars(exact), family=self.family)
        problem, penalty = self._problem(design)
        unit = 1.0 if self.per_weight else design.weight
        alphas = partial(_grid, design, penalty) if values is None else values / unit
        path = problem.path(penalty, alphas, count_df)
        settings = self.method.settings if self.per_weight else {}
        values = path.values * unit if values is None else values
        return replace(path, values=values, settings=settings)

    def first_values(self, design: Design, count: int) -> Vector | None:
        if type(self) is not Generalised or not self.family.is_smooth:
            return None
        problem, penalty = self._problem(design)
        solver, unit = problem.solver(penalty), 1.0 if self.per_weight else design.weight
        return unit * _grid(design, penalty, solver.null_fit()[0], solver.curvature)[:count]

    def _problem(self, design: Design) -> tuple[FamilyProblem, Penalty]:
        penalty = self.method.penalty(design)
        problem = FamilyProblem(design, self.family, sparse_fits=penalty.thresholds is not None)
        plain = penalty.bounds is None and not penalty.positive and (penalty.factors == 1).all()
        stored = is_large_and_sparse(design) and len(design.Y) == 1
        if _is_ridge(penalty) and design.rank_bound < design.p and plain and not stored:
            problem.rotate(whiten=False)
            penalty = replace(penalty, factors=np.ones(problem.width))
        return problem, penalty


def _is_ridge(penalty: Penalty) -> bool:
    return isinstance(penalty, ElasticNetPenalty) and penalty.shape == 0


def _grid(design: Design, penalty: Penalty, top: float, curvature: float) -> Vector:
    decades = grid_decades(design)
    if not _is_ridge(penalty) or top == 0:
        return penalty_grid(top, decades)
    largest = curvature * (design.standardizer.norms**2).sum() / _RIDGE_MARGIN
    return penalty_grid(largest, decades + np.log10(design.rank_bound / _RIDGE_MARGIN))


def streams(method: Method) -> bool:
    """Whether a method that `for_family` gave can do without the rows in memory."""
    return (
        isinstance(method, Null | Generalised)
        and type(method) in (Null, Generalised)
        and method.family.is_smooth
    )


@singledispatch
def for_family(method: Method, family: Family) -> Method:
    """The method that minimises the family's deviance where this one minimises the RSS."""
    raise NotApplicable("This method minimises squared error, and takes no offset.")


@for_family.register
def _penalised(method: PenalisedMethod, family: Family) -> Method:
    return Generalised(method, family)


@for_family.register
def _relaxed(method: Relaxed, family: Family) -> Method:
    raise NotApplicable("relax=True refits by least squares, so it takes no family or offset.")


@for_family.register
def _ridge(method: Ridge | BoundedRidge, family: Family) -> Method:
    per_weight = isinstance(method, Ridge) and method.per_weight
    return Generalised(ElasticNet(0.0), family, per_weight)


@for_family.register
def _least_squares(method: LeastSquares, family: Family) -> Method:
    return Unpenalised(family)


@for_family.register
def _empty(method: Empty, family: Family) -> Method:
    return Null(family)
