"""Additive models of any smooth family.

Penalties and pairs are learnt from the weighted least-squares problem of a Newton step, as in
penalised quasi-likelihood. With those in hand, the penalised deviance is minimised exactly.
"""

from dataclasses import dataclass, fields
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.sample import Sample
from shrinkpath.design.subsample import draw
from shrinkpath.families.base import Family
from shrinkpath.families.gaussian import GAUSSIAN
from shrinkpath.linalg.arrays import Indices, Matrix, Stack, Vector
from shrinkpath.methods.additive.expansion import Block, CrossProducts, Expansion
from shrinkpath.methods.additive.method import Additive, AdditivePath, Shared, most_rows
from shrinkpath.methods.additive.training import Learnt, Training
from shrinkpath.methods.family_problem import pose_solver, with_scale
from shrinkpath.methods.generalised import for_family
from shrinkpath.methods.path import Method, NotApplicable, Predictor
from shrinkpath.penalties.elastic_net import ElasticNetPenalty
from shrinkpath.runtime.memory import require_memory
from shrinkpath.solvers.loss import Loss

# The prior variance of each line in the first fit, and of a kept column, over that of the noise.
_FIRST_VARIANCE, _KEPT_VARIANCE = 0.1, 1e6
# A row with less curvature than this share of the mean would have a wild working response.
_LEAST_CURVATURE = 0.02
# Such a fit costs about this many of squared error.
_COST = 4


@dataclass(frozen=True, kw_only=True)
class ReweightedPath(AdditivePath):
    family: Family

    def predictor(self, design: Design) -> Predictor:
        without = super().predictor(design)

        def predict(sample: Sample, rows: Indices) -> Stack:
            return without(sample, rows) + (0.0 if sample.offset is None else sample.offset[rows])

        return predict


@dataclass(frozen=True)
class Reweighted(Additive):
    family: Family = GAUSSIAN

    def _width(self, sample: Sample) -> int:
        return super()._width(sample) * sample.Y.shape[1]

    def _fit(self, shared: Shared, design: Design, alphas: Vector, with_df: bool) -> AdditivePath:
        family, expansion = with_scale(self.family, design), shared.expansion
        rows = _TrainingRows(design, expansion, family)
        key = family, design.subset.key
        if (pilot := shared.pilots.get(key)) is None:
            step = rows.step(rows.first_fit())
            pilot = rows.fits(step, step.training.additive(), np.ones(1), is_rough=True).coef[0]
            if not len(design.subset.loose):
                shared.pilots[key] = pilot
        step = rows.step(pilot)
        learnt = step.training.additive()
        if self.pairs:
            learnt = step.training.with_pairs(learnt, self.barred, len(rows.Y))
        learnt = step.training.pruned(learnt)
        coef, deviance = rows.fits(step, learnt, alphas)
        coef[..., -1] -= expansion.centre[-len(rows.Y) :]  # which predictions add
        df = np.full((len(alphas), len(learnt.prior.kind)), np.nan)
        if with_df:
            df = step.training.fits(learnt, alphas, True).df * max(len(rows.Y) - 1, 1)
        return ReweightedPath(
            *(alphas, np.arange(coef.shape[2]), coef, deviance, df.sum(axis=1), {"term_df": df}),
            expansion=expansion,
            pairs=learnt.pairs,
            family=family,
        )


class _Step(NamedTuple):
    training: Training
    curvature: float
    """The mean, which the training set's weights are divided by."""


class _Fits(NamedTuple):
    coef: Stack
    deviance: Vector


class _TrainingRows:
    def __init__(self, design: Design, expansion: Expansion, family: Family) -> None:
        sample, dataset = design.sample, design.dataset
        used = draw(sample, dataset.rows(design.subset), most_rows(sample) / sample.count)
        self.design, self.expansion, self.family = design, expansion, family
        self.rows, self.Y = expansion.read(sample, used), np.ascontiguousarray(sample.Y[used].T)
        self.shares = self.rows.weights / self.rows.weights.sum()
        self.offset = np.zeros(len(used)) if sample.offset is None else sample.offset[used]
        self.is_kept = np.isin(expansion.columns, design.options.keep)
        self._held: tuple[tuple[Block, ...], Matrix] | None = None

    def first_fit(self) -> Matrix:
        """The coefficients of a rough ridge fit with straight lines."""
        variance = np.where(self.is_kept, _KEPT_VARIANCE, _FIRST_VARIANCE)
        lines = self._solve(self._columns(()), variance[None], None, is_rough=True).coef[0]
        return np.pad(lines, [(0, 0), (sum(curve.size for curve in self.expansion.curves), 0)])

    def step(self, coef: Matrix) -> _Step:
        """The least-squares problem of a step from a fit without pairs.

        All classes share each row's weight.
        """
        family, linear = self.family, self.rows.linear.copy()
        eta = self.expansion.combine(self.rows, (), coef) + self.offset
        if family.name == "huber":  # as in its pseudo-data, with the outliers pulled in
            curvature = np.full(len(linear), family.curvature(self.Y, eta)[0] @ self.shares)
        else:
            curvature = family.fisher_weights(eta).max(axis=0)
        curvature = np.maximum(curvature, _LEAST_CURVATURE * (curvature @ self.shares))
        linear[:, -len(eta) :] = (eta - self.offset + family.residual(self.Y, eta) / curvature).T
        weights = self.shares * curvature
        rows = self.rows._replace(linear=linear, weights=weights)
        products = CrossProducts(self.expansion, rows, [len(linear)])
        return _Step(Training(products, [0], self.design.options), float(weights.sum()))

    def fits(self, step: _Step, learnt: Learnt, alphas: Vector, is_rough: bool = False) -> _Fits:
        variances = step.training.variances(learnt, alphas)
        variances[:, variances.shape[1] - len(self.is_kept) :][:, self.is_kept] = _KEPT_VARIANCE
        blocks = *learnt.pairs, *self.expansion.curves
        return self._solve(self._columns(blocks), variances, step.curvature, is_rough)

    def _columns(self, blocks: tuple[Block, ...]) -> Matrix:
        """Any intercept's, those of the blocks, and then the linear ones."""
        if self._held is None or self._held[0] != blocks:
            self._held, n, f = None, len(self.shares), int(self.design.options.fit_intercept)
            edges = list(accumulate((block.size for block in blocks), initial=f))
            require_memory(3 * n * (edges[-1] + len(self.is_kept)), f"The curves of {n:,} rows")
            matrix = np.empty((n, edges[-1] + len(self.is_kept)))
            matrix[:, :f], matrix[:, edges[-1] :] = 1.0, self.rows.linear[:, : len(self.is_kept)]
            for block, edge in zip(blocks, edges, strict=False):
                matrix[:, edge : edge + block.size] = self.expansion.columns_of(self.rows, block)
            self._held = blocks, matrix
        return self._held[1]

    def _solve(
        self, matrix: Matrix, variances: Matrix, curvature: float | None, is_rough: bool
    ) -> _Fits:
        """A ridge fit for each row of `variances`. The intercept is returned last."""
        n, f = len(matrix), int(self.design.options.fit_intercept)
        norms = np.sqrt(np.einsum("i,ij,ij->j", self.shares, matrix, matrix))
        loss = Loss(self.family, matrix, self.Y, self.shares, self.offset, np.arange(0))
        penalty = ElasticNetPenalty(np.ones(variances.shape[1]), 0.0)
        solver = pose_solver(self.design, loss, norms, penalty)
        with np.errstate(divide="ignore"):
            factors = (1 / (variances * (norms[f:] > 0))).repeat(len(self.Y), axis=1)
        alpha = (curvature or solver.curvature) / n
        _, found, deviance, _ = solver.ridge_fits(alpha, factors, is_rough)
        by_response = solver.loss.by_response(found).reshape(len(found), len(self.Y), -1)
        intercept = by_response[..., :f].sum(axis=2, keepdims=True)
        if len(self.Y) > 1:
            intercept -= intercept.mean(axis=1, keepdims=True)
        coef = np.dstack((by_response[..., f:], intercept))
        return _Fits(np.ascontiguousarray(coef), deviance)


@for_family.register
def _additive(method: Additive, family: Family) -> Method:
    if not family.is_smooth:
        raise NotApplicable(f"The {family} family has no additive model. Use GLM with spline().")
    given = {field.name: getattr(method, field.name) for field in fields(method)}
    return Reweighted(**given, family=family).among(_COST)
