"""The group lasso (ESL 3.8.4), and the multi-task lasso: its groups run across the responses."""

import math
from dataclasses import dataclass, replace

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.penalty_options import factors_of, groups_of
from shrinkpath.design.stacked import StackedDesign
from shrinkpath.linalg.arrays import Vector
from shrinkpath.methods.elastic_net import ElasticNet
from shrinkpath.methods.path import DesignPath
from shrinkpath.methods.penalised import PenalisedMethod
from shrinkpath.methods.ridge import Ridge
from shrinkpath.penalties.base import Penalty
from shrinkpath.penalties.group import GroupPenalty
from shrinkpath.solvers.newton import newton_path
from shrinkpath.solvers.problem import Fit, Fits, Solution
from shrinkpath.solvers.working_set import concatenate

# A group is slow to turn, so Newton steps need a nearby solution to start from.
_FALL = 0.7


@dataclass(frozen=True, eq=False)
class GroupLasso(PenalisedMethod):
    l1_ratio: float = 0.0

    def penalty(self, design: Design) -> Penalty:
        labels, groups = np.unique(groups_of(design), return_inverse=True)
        if len(labels) == design.p * len(design.Y) or self.l1_ratio == 1:
            return ElasticNet().penalty(design)
        return GroupPenalty(factors_of(design), self.l1_ratio, blocks=groups)

    def solve(
        self, design: Design, penalty: Penalty, start: Fit, alphas: Vector, count_df: bool
    ) -> Solution:
        if penalty.separable:
            return ElasticNet().solve(design, penalty, start, alphas, count_df)
        if alphas[-1] > 0:
            return newton_path(design, penalty, alphas, start, count_df, _FALL)
        end = _least_squares(design)
        if len(alphas) == 1:
            return end
        return concatenate([self.solve(design, penalty, start, alphas[:-1], count_df), end])


class MultiTaskLasso(GroupLasso):
    """Its df are those of one response, on average."""

    def penalty(self, design: Design) -> Penalty:
        if not isinstance(design, StackedDesign):
            return ElasticNet().penalty(design)
        r = len(design.inner.Y)
        factors = factors_of(design) / math.sqrt(r)
        return GroupPenalty(factors, 0.0, blocks=np.arange(design.p) // r)

    def grid(self, design: Design, top: float) -> Vector:
        return super().grid(design.inner if isinstance(design, StackedDesign) else design, top)

    def first_values(self, design: Design, count: int) -> Vector:
        return super().first_values(StackedDesign(design) if len(design.Y) > 1 else design, count)

    def _path(self, design: Design, values: Vector | None, count_df: bool) -> DesignPath:
        if (r := len(design.Y)) == 1:
            return super()._path(design, values, count_df)
        path = super()._path(StackedDesign(design), values, count_df)
        columns, places = np.unique(path.columns // r, return_inverse=True)
        coef = np.zeros((len(path.df), r, len(columns)))
        coef[:, path.columns % r, places] = path.coef[:, 0]
        return replace(path, columns=columns, coef=coef, df=path.df / r)


def _least_squares(design: Design) -> Solution:
    inner = design.inner if isinstance(design, StackedDesign) else design
    path = Ridge().path(inner, np.zeros(1))
    fits = Fits.without_slopes(path.values, path.coef.mT.reshape(1, design.p))
    return Solution(np.arange(design.p), fits, path.error, len(inner.Y) * path.df, ())
