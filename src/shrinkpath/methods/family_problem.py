"""A family's loss on the rows of a design, posed for the solver, and the path that results."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, fields, replace

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.model_matrix import ModelMatrix, restore
from shrinkpath.design.sample import Sample, dense
from shrinkpath.design.standardizer import Models
from shrinkpath.design.stream import StreamedSample
from shrinkpath.families.base import Family
from shrinkpath.families.gaussian import GAUSSIAN
from shrinkpath.families.huber import Huber, robust_scale
from shrinkpath.linalg.arrays import Indices, Matrix, Stack, Vector
from shrinkpath.methods.path import (
    DesignPath,
    NotApplicable,
    Predictor,
    require_room,
)
from shrinkpath.penalties.base import Penalty
from shrinkpath.penalties.elastic_net import ElasticNetPenalty
from shrinkpath.solvers.loss import Loss
from shrinkpath.solvers.proximal_newton import ProximalNewton
from shrinkpath.solvers.streamed_loss import StreamedLoss, centres, in_shared_columns
from shrinkpath.solvers.wide_loss import WideLoss, reads_design

_log = logging.getLogger("shrinkpath.solver")

_MOST_RESCALINGS = 100


@dataclass(frozen=True)
class FamilyPath(DesignPath):
    """Its `error` is the weighted mean deviance, and it predicts eta, with the offset.

    `per_fit["fixed"]`, (m, responses, fixed), has the coefficients of the intercept and of the
    centred kept columns at unit length.
    """

    family: Family = GAUSSIAN
    """With any scale that was estimated."""

    def models(self, design: Design) -> Models:
        models = restore(design, self.columns, self.coef, self.per_fit["fixed"])
        if models.intercept.shape[1] > 1:  # only differences between classes count
            models.intercept[:] -= models.intercept.mean(axis=1, keepdims=True)
        return models

    def predictor(self, design: Design) -> Predictor:
        models = self.models(design)

        def predict(sample: Sample, rows: Indices) -> Stack:
            eta = models.predict(sample, rows)
            return eta if sample.offset is None else eta + sample.offset[rows]

        return predict


class FamilyProblem:
    """A family's loss on the rows of a design, and on all of its columns or these."""

    def __init__(
        self,
        design: Design,
        family: Family,
        columns: Indices | None = None,
        data: ModelMatrix | None = None,
        sparse_fits: bool = False,
    ) -> None:
        """`data` spares a copy of the rows to a caller that fits many subsets of one design.

        With `sparse_fits`, wide data needs no copy at all.
        """
        if not family.is_smooth:
            raise NotApplicable(f"The {family} family fits only Lasso, GLM and stepwise.")
        self.is_wide = sparse_fits and reads_design(design)
        self.design, self.data = design, data or ModelMatrix(design, copies=not self.is_wide)
        self.family = with_scale(family, design, None if self.is_wide else self.data)
        self.columns, self.basis = np.arange(design.p), np.empty((0, 0))
        self.matrix, self.norms, f = self.data.matrix, self.data.norms, design.n_fixed
        if columns is not None and len(columns) < design.p:
            held = np.append(np.arange(f), f + columns)
            self.columns, self.matrix, self.norms = columns, self.matrix[:, held], self.norms[held]

    def rotate(self, whiten: bool) -> None:
        """Go over to the principal components, of which wide data has few."""
        f, n = self.design.n_fixed, self.design.n
        self.design.budget.require(5 * n * len(self.norms), f"Decomposing {n:,} rows")
        whole = self.matrix if isinstance(self.matrix, np.ndarray) else dense(self.matrix)
        units = self.norms[f:] if whiten else np.ones(1)
        if len(self.design.standardizer.kept):
            weighted = whole[:, f:] * np.sqrt(self.data.shares)[:, None]
        else:  # the same columns, on few rows if they are tall
            weighted = self.design.take(self.columns)
        _, singular, right = np.linalg.svd(weighted / units, full_matrices=False)
        real = singular > 1e-13 * singular.max(initial=0.0)
        sizes = np.ones(real.sum()) if whiten else singular[real]
        self.basis = right[real] / units * (sizes / singular[real])[:, None]
        self.matrix = np.hstack((whole[:, :f], whole[:, f:] @ self.basis.T))
        self.norms = np.append(self.norms[:f], sizes)

    @property
    def width(self) -> int:
        return len(self.norms) - self.design.n_fixed

    def solver(self, penalty: Penalty) -> ProximalNewton:
        solver, design, f = self.held_solver(penalty), self.design, self.design.n_fixed
        if not isinstance(design.sample, StreamedSample):
            return solver
        assert not self.basis.size
        units = np.eye(len(solver.loss.entries))
        shape = len(units), len(self.data.Y), len(self.norms)
        coef = solver.loss.by_response(units).reshape(shape)
        return on_stream(solver, restore(design, self.columns, coef[..., f:], coef[..., :f]))

    def held_solver(self, penalty: Penalty) -> ProximalNewton:
        """On the rows that are in memory, which of a stream are a few."""
        data = self.data
        given = self.family, self.matrix, data.Y, data.shares, data.offset, np.arange(0)
        loss = WideLoss(*given, self.design) if self.is_wide else Loss(*given)
        return pose_solver(self.design, loss, self.norms, penalty)

    def path(
        self, penalty: Penalty, alphas: Vector | Callable[[float, float], Vector], count_df: bool
    ) -> FamilyPath:
        """`alphas` may be a function of the largest useful one and of the loss's curvature."""
        solver, f, responses = self.solver(penalty), self.design.n_fixed, len(self.data.Y)
        top, gradient = 0.0, np.zeros(len(solver.penalty.factors))
        if callable(alphas) or alphas.any() or penalty.thresholds is not None:
            top, gradient = solver.null_fit()
        alphas = alphas(top, solver.curvature) if callable(alphas) else alphas
        require_room(alphas, responses * min(self.width, self.design.n))
        positions, found, deviance, df = solver.path(alphas, top, gradient, count_df)
        _log.debug("%d fits of %d columns by proximal_newton", len(alphas), self.width)

        of_entry, response = np.divmod(solver.loss.entries[positions], responses)
        used = np.union1d(np.arange(f), of_entry)
        coef = np.zeros((len(alphas), responses, len(used)))
        coef[:, response, used.searchsorted(of_entry)] = found
        columns = self.columns if self.basis.size else self.columns[used[f:] - f]
        if self.basis.size:
            coef = np.dstack((coef[..., :f], coef[..., f:] @ self.basis[used[f:] - f]))
        fixed = self.data.split(columns, coef)
        if responses > 1:
            fixed -= fixed.mean(axis=1, keepdims=True)
            for row in np.flatnonzero((alphas == 0) & solver.is_unbounded):
                coef[row] -= coef[row].mean(axis=0)
                df[row] = min(df[row], (responses - 1) * min(self.width, self.design.rank_bound))
        fits = alphas, columns, coef[..., f:], deviance, df, {"fixed": fixed}
        return FamilyPath(*fits, solvers=("proximal_newton",), family=self.family)


def on_stream(solver: ProximalNewton, units: Models) -> ProximalNewton:
    """Make the solver use all rows of the stream. `units` has a model for each entry, set to 1."""
    design, held = solver.design, solver.loss
    assert isinstance(design.sample, StreamedSample)
    given = {field.name: getattr(held, field.name) for field in fields(held)}
    shared = in_shared_columns(units, centres(design.sample))
    solver.loss = StreamedLoss(
        **given, sample=design.sample, folds=design.subset.folds, shared=shared
    )
    return solver


def pose_solver(design: Design, loss: Loss, norms: Vector, penalty: Penalty) -> ProximalNewton:
    """For all columns of the loss's matrix, with any intercept first. It fills in the entries."""
    f, responses = len(norms) - len(penalty.factors), len(loss.Y)
    start, offset = np.zeros((len(norms), responses)), 0.0 if loss.offset is None else loss.offset
    if design.options.fit_intercept:
        start[0] = loss.family.start(loss.Y, loss.shares, offset)
    varies = np.ones(start.shape, dtype=bool)
    if responses > 1:  # only differences between classes count
        commonest = (loss.Y @ loss.shares).argmax()
        start -= start[:, [commonest]]
        varies[:f, commonest] = False
    loss, penalty = replace(loss, entries=np.flatnonzero(varies)), _repeated(penalty, responses)
    return ProximalNewton(design, loss, penalty, norms[loss.entries // responses], start[varies])


def lacks_scale(family: Family) -> bool:
    return isinstance(family, Huber) and family.scale is None


def with_scale(family: Family, design: Design, data: ModelMatrix | None = None) -> Family:
    """The family with any scale that it lacks estimated from the design's rows.

    It is the robust scale of the residuals of the fit that it gives. That fit is unpenalised if
    the rows are enough, and otherwise a lasso that admits little noise.
    """
    if not lacks_scale(family):
        return family
    assert isinstance(family, Huber)
    data = data or ModelMatrix(design)
    n = round(1 / (data.shares @ data.shares)) if design.dataset.holds_rows else design.n
    tall, norms = n > 2 * (design.p + design.n_fixed), design.standardizer.norms
    penalty = ElasticNetPenalty(norms, 0.0 if tall else 1.0)
    level = 0.0 if tall else np.sqrt(np.log(design.p + 1) / n)
    y = data.Y[0] - (0.0 if data.offset is None else data.offset)
    residuals = y - data.has_intercept * family.start(y[None], data.shares, 0.0)
    # Where most rows are fitted exactly the scale would vanish, and with it the loss.
    least = 1e-6 * float(np.abs(residuals) @ data.shares) or 1.0
    scale, coef = max(robust_scale(residuals, data.shares), 1e3 * least), None
    for _ in range(_MOST_RESCALINGS):
        solver = FamilyProblem(design, replace(family, scale=scale), None, data).held_solver(
            penalty
        )
        top, gradient = solver.null_fit()
        solver.start = solver.start if coef is None else coef
        fit = solver.path(np.array([level * scale]), top if coef is None else 0.0, gradient, False)
        coef = np.zeros(len(solver.start))
        coef[fit.positions] = fit.coef[0]
        residuals = y - data.matrix @ coef
        floor = max(least, 1e-3 * float(np.abs(residuals) @ data.shares))
        before, scale = scale, max(robust_scale(residuals, data.shares), floor)
        if abs(scale - before) <= 1e-9 * scale:
            break
    return replace(family, scale=scale)


def _repeated(penalty: Penalty, count: int) -> Penalty:
    """For `count` coefficients of each column. A block then spans all of them."""
    arrays: dict[str, Matrix] = {
        field.name: value.repeat(count, axis=-1)
        for field in fields(penalty)
        if count > 1 and isinstance(value := getattr(penalty, field.name), np.ndarray)
    }
    return replace(penalty, **arrays)  # type: ignore[arg-type]
