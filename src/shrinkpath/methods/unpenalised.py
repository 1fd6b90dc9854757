"""Maximum likelihood under a family, and the null model."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.model_matrix import ModelMatrix
from shrinkpath.design.options import DesignOptions
from shrinkpath.design.standardizer import Models
from shrinkpath.families.base import Family
from shrinkpath.families.quantile import Quantile
from shrinkpath.linalg.arrays import Indices, Vector
from shrinkpath.methods.family_problem import FamilyPath, FamilyProblem, on_stream, pose_solver
from shrinkpath.methods.least_squares import LeastSquares
from shrinkpath.methods.path import (
    Method,
)
from shrinkpath.methods.quantile.fits import quantile_fit
from shrinkpath.penalties.elastic_net import ElasticNetPenalty
from shrinkpath.solvers.loss import Loss

_ZERO = np.zeros(1)


@dataclass(frozen=True)
class Unpenalised(Method):
    """Maximum likelihood. A column that depends on earlier ones is left out."""

    family: Family

    def pose(self, options: DesignOptions) -> DesignOptions:
        return LeastSquares().pose(options)

    def path(self, design: Design, values: Vector | None = None) -> FamilyPath:
        return unpenalised_fit(design, self.family)


@dataclass(frozen=True)
class Null(Method):
    """The model with no free column."""

    family: Family

    def path(self, design: Design, values: Vector | None = None) -> FamilyPath:
        return unpenalised_fit(design, self.family, np.arange(0))


def unpenalised_fit(
    design: Design, family: Family, columns: Indices | None = None, data: ModelMatrix | None = None
) -> FamilyPath:
    """The fit on these independent columns, ascending, or on as many as are independent.

    Where no finite fit exists, it stops once the gradient is lost in rounding.
    """
    if isinstance(family, Quantile):
        return FamilyPath(**vars(quantile_fit(design, family, columns, data)), family=family)
    if columns is None and design.rank_bound == design.p:
        columns = np.sort(design.ordered_factor[0])
    problem = FamilyProblem(design, family, columns, data)
    if problem.width and not design.well_conditioned:
        problem.rotate(whiten=True)
    path = problem.path(ElasticNetPenalty(np.ones(problem.width), 0.0), _ZERO, count_df=False)
    df = min(problem.width, design.rank_bound) * max(len(design.Y) - 1, 1)
    return replace(path, df=np.array([float(df)]))


def null_deviance(design: Design, family: Family) -> float:
    """The weighted sum, for the model with the offset and any intercept alone."""
    sample, rows = design.dataset.held.sample, design.dataset.held.rows(design.subset)
    Y, weights, f = sample.Y[rows].T, sample.weights_of(rows), int(design.options.fit_intercept)
    shares = weights / weights.sum()
    offset = np.zeros(len(rows)) if sample.offset is None else sample.offset[rows]
    if not family.is_smooth:
        eta = f * family.start(Y, shares, offset)[:, None] + offset
        return float((family.deviance(Y, eta) @ weights).sum())
    loss = Loss(family, np.ones((len(rows), f)), Y, shares, offset, np.arange(0))
    solver = pose_solver(design, loss, np.ones(f), ElasticNetPenalty(np.empty(0), 0.0))
    if not design.dataset.holds_rows:
        intercepts = np.eye(len(Y))[solver.loss.entries]
        solver = on_stream(solver, Models(rows[:0], np.empty((*intercepts.shape, 0)), intercepts))
    return float(solver.path(_ZERO, 0.0, np.empty(0), False).deviance[0]) * design.weight
