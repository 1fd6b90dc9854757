"""Any penalised method with a family's deviance in place of the residual sum of squares."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial, singledispatch

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.dataset import Dataset
from shrinkpath.design.model_matrix import ModelMatrix, restore
from shrinkpath.design.options import DesignOptions
from shrinkpath.design.sample import Sample, dense
from shrinkpath.design.standardizer import Models
from shrinkpath.design.stream import StreamedSample
from shrinkpath.families.base import Family
from shrinkpath.families.gaussian import GAUSSIAN
from shrinkpath.families.huber import Huber, robust_scale
from shrinkpath.families.quantile import Quantile
from shrinkpath.linalg.arrays import Indices, Matrix, Stack, Vector
from shrinkpath.methods.bounded import BoundedRidge
from shrinkpath.methods.elastic_net import ElasticNet
from shrinkpath.methods.least_squares import Empty, LeastSquares
from shrinkpath.methods.path import (
    DesignPath,
    Method,
    NotApplicable,
    Predictor,
    penalty_grid,
    require_room,
)
from shrinkpath.methods.penalised import PenalisedMethod
from shrinkpath.methods.quantile.fits import quantile_fit, quantile_lasso
from shrinkpath.methods.relaxed import Relaxed
from shrinkpath.methods.ridge import Ridge
from shrinkpath.methods.shared_passes import with_other_folds
from shrinkpath.penalties.base import Penalty
from shrinkpath.penalties.elastic_net import ElasticNetPenalty
from shrinkpath.solvers.loss import Loss
from shrinkpath.solvers.newton import is_large_and_sparse
from shrinkpath.solvers.proximal_newton import ProximalNewton
from shrinkpath.solvers.streamed_loss import StreamedLoss, centres, in_shared_columns
from shrinkpath.solvers.wide_loss import WideLoss, reads_design

_log = logging.getLogger("shrinkpath.solver")

_ZERO = np.zeros(1)
# A ridge grid starts from a fit with about this many df.
_RIDGE_MARGIN = 1e-3
_MOST_RESCALINGS = 100
_PASSES_PER_PATH = 500.0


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
        return _streamed(solver, restore(design, self.columns, coef[..., f:], coef[..., :f]))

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


def _streamed(solver: ProximalNewton, units: Models) -> ProximalNewton:
    """Turn it to all rows of the stream. `units` has each entry at 1, and the others at 0."""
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
    decades = 2 if design.rank_bound < design.p else 4
    if not _is_ridge(penalty) or top == 0:
        return penalty_grid(top, decades)
    largest = curvature * (design.standardizer.norms**2).sum() / _RIDGE_MARGIN
    return penalty_grid(largest, decades + np.log10(design.rank_bound / _RIDGE_MARGIN))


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
        solver = _streamed(solver, Models(rows[:0], np.empty((*intercepts.shape, 0)), intercepts))
    return float(solver.path(_ZERO, 0.0, np.empty(0), False).deviance[0]) * design.weight


def streams(method: Method) -> bool:
    """Whether a method that `for_family` gave can do without the rows in memory."""
    return (
        isinstance(method, Null | Generalised)
        and type(method) in (Null, Generalised)
        and method.family.is_smooth
    )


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
