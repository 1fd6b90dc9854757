"""Any smooth loss plus any penalty, by a sequence of penalised least-squares problems.

Each step minimises a quadratic model of the loss plus the penalty. On tall data a batch of
penalties shares each pass over the rows and one Hessian, which BFGS updates fit to each of them.
On wide data the steps use a working set, and the other columns are checked for a batch at once.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import NOISE, Indices, Matrix, Vector
from shrinkpath.penalties.base import Parameters, Penalty
from shrinkpath.penalties.dispatch import change, kkt_violation
from shrinkpath.penalties.elastic_net import ElasticNetPenalty
from shrinkpath.runtime.kernel import kernel
from shrinkpath.solvers.loss import Loss, Point
from shrinkpath.solvers.quadratic_model import QuadraticModel
from shrinkpath.solvers.sparse_model import SparseModel
from shrinkpath.solvers.working_set import with_stepping_stones

# The violation of optimality that is allowed, as a share of the penalty.
_ON_A_PATH, _ALONE, _ON_THE_WAY = 2e-7, 1e-11, 1e-3
_MOST_STEPS = 1000
_MOST_UNSCREENED, _FEWEST_CANDIDATES, _FITS_PER_CHECK = 200, 48, 8
# What a step costs in Python, counted in multiplications.
_STEP_WORK, _LARGEST_BATCH = 3e6, 16
# This share of its diagonal covers the error of a Hessian in single precision.
_ROUGH = 1e-5
_EMPTYING_ALPHA = 1e100
_MOST_FACTORED_SPARSE = 1000
# Curvature can underflow. More than this would share a coefficient among copies of a column.
_FLATTEST = 1e-15

Model = QuadraticModel | SparseModel


class Solutions(NamedTuple):
    positions: Indices
    """Among the loss's entries, those that are fixed or that any fit uses."""
    coef: Matrix
    deviance: Vector
    """The weighted mean."""
    df: Vector


class ProximalNewton:
    """The penalty applies to the last entries of the loss. The first ones are *fixed*: free of it.

    `start` is any point of finite loss, and `norms` has the size of each entry's column.
    """

    def __init__(
        self, design: Design, loss: Loss, penalty: Penalty, norms: Vector, start: Vector
    ) -> None:
        self.design, self.loss, self.penalty, self.norms = design, loss, penalty, norms
        self.n_fixed = f = len(norms) - len(penalty.factors)
        self.start, self.batch_size = start.copy(), 2
        if penalty.bounds is not None:
            self.start[f:] = np.clip(start[f:], *penalty.bounds)
        self.may_be_sparse = len(loss.Y) == 1 and penalty.separable
        self.free = np.flatnonzero(penalty.factors == 0)
        self.is_unbounded = penalty.bounds is None and not penalty.positive
        self.is_net = isinstance(penalty, ElasticNetPenalty)

        eta = self._predict(self.start)
        shares, family = loss.shares, loss.family
        self.residual_size = math.sqrt((family.residual(loss.Y, eta[0]) ** 2 @ shares).max())
        self.curvature = float((family.curvature(loss.Y, eta[0]) @ shares).max())
        self.offset_size = 0.0 if loss.offset is None else math.sqrt(loss.offset**2 @ shares)

    def null_fit(self) -> tuple[float, Vector]:
        """The largest useful alpha and the gradient there. Paths then start from that fit."""
        chosen = _Subproblem(self, self._needed(self.start))
        (point,) = chosen.solve(self.start, np.array([_EMPTYING_ALPHA]), np.zeros(1))
        self.start[chosen.positions] = point.coef
        gradient, norms = self._gradients(chosen, [point])[0], self.norms[self.n_fixed :]
        real = np.abs(gradient) > 10 * chosen.noise(point.coef) * norms
        real[self.free] = False
        scores = self.penalty.screening_score(gradient, norms)
        return float(scores.max(where=real, initial=0.0)), gradient

    def path(self, wanted: Vector, top: float, gradient: Vector, count_df: bool) -> Solutions:
        """The solutions at these falling alphas, given what `null_fit` returns."""
        penalty, f, p = self.penalty, self.n_fixed, len(self.penalty.factors)
        screened = p > _MOST_UNSCREENED and penalty.thresholds is not None
        alphas = with_stepping_stones(top, wanted, 0.7 if screened and top > 0 else 0.0)
        is_wanted = np.isin(alphas, wanted)
        tolerances = np.where(is_wanted, _ON_A_PATH if len(wanted) > 1 else _ALONE, _ON_THE_WAY)
        coef, done, needed = self.start.copy(), 0, self._needed(self.start)
        found: list[tuple[Indices, Point, float]] = []
        scores = penalty.screening_score(gradient, self.norms[f:])
        while done < len(alphas):
            columns, at = np.arange(p), slice(done, len(alphas))
            if screened and (size := len(needed) + max(_FEWEST_CANDIDATES, len(needed) // 2)) < p:
                scores[needed] = np.inf
                columns = penalty.whole_blocks(np.sort(np.argpartition(scores, -size)[-size:]))
                at = slice(done, done + _FITS_PER_CHECK)
            chosen = _Subproblem(self, columns)
            try:
                points = chosen.solve(coef, alphas[at], tolerances[at])
            except FloatingPointError:
                if not chosen.is_sparse:
                    raise
                self.may_be_sparse = False  # too close to dependent for conjugate gradients
                continue
            good, outsiders = len(points), columns[:0]
            if len(columns) < p:
                good, outsiders, scores = self._check(chosen, points, alphas[at])
            kept = np.flatnonzero(is_wanted[done : done + good])
            if count_df:
                counted = chosen.counted([points[i] for i in kept], alphas[done + kept])
            else:
                counted = [(points[i], 0.0) for i in kept]
            found += [(chosen.positions, *pair) for pair in counted]
            # A fit that lacked some columns is still the best place to go on from.
            done, coef = done + good, np.zeros(len(coef))
            coef[chosen.positions] = points[min(good, len(points) - 1)].coef
            needed = np.union1d(self._needed(coef) if good else columns, outsiders)
        return _gather(found, f)

    def ridge_fits(self, alpha: float, factors: Matrix) -> list[Point]:
        """For a ridge penalty: the solution with each row of `factors` in place of its own."""
        chosen, points = _Subproblem(self, np.arange(factors.shape[1])), []
        point, model = chosen.begin(self.start)
        for row in factors:
            chosen.parameters = chosen.parameters._replace(factors=row.copy())
            tolerance = np.array([_ON_A_PATH * min(row.min(initial=1.0), 1.0)])
            (point,), model, _ = chosen.solve_batch(point, model, np.array([alpha]), tolerance)
            points.append(point)
        return points

    def _check(
        self, chosen: "_Subproblem", points: list[Point], alphas: Vector
    ) -> tuple[int, Indices, Vector]:
        """How many fits hold for all columns, and which columns enter the next, by what scores."""
        norms = self.norms[self.n_fixed :]
        for row, gradient in enumerate(self._gradients(chosen, points)):
            scores = self.penalty.screening_score(gradient, norms, -chosen.noise(points[row].coef))
            broken = scores > alphas[row]
            broken[chosen.columns] = False
            if broken.any():
                entering, most = np.flatnonzero(broken), len(chosen.columns)
                return row, entering[np.argsort(-scores[entering])[:most]], scores
        return len(points), chosen.columns[:0], scores

    def _gradients(self, chosen: "_Subproblem", points: list[Point]) -> Matrix:
        coef = np.array([point.coef for point in points])
        return self.loss.gradients(chosen.loss, chosen.positions, coef)[:, self.n_fixed :]

    def _needed(self, coef: Vector) -> Indices:
        active = np.flatnonzero(coef[self.n_fixed :])
        return self.penalty.whole_blocks(np.union1d(active, self.free))

    def _predict(self, coef: Vector) -> Matrix:
        used = np.flatnonzero(coef)
        return self.loss.on(used).predict(coef[None, used])


class _Subproblem:
    """The problem on the fixed entries and some `columns` of the penalty."""

    def __init__(self, whole: ProximalNewton, columns: Indices) -> None:
        self.whole, self.columns, self.penalty = whole, columns, whole.penalty
        self.positions = np.append(np.arange(whole.n_fixed), whole.n_fixed + columns)
        self.loss, self.norms = whole.loss.on(self.positions), whole.norms[self.positions]
        self.parameters, self.curvature = self.penalty.on(columns), whole.curvature
        stored = self.loss.is_sparse and len(columns) > _MOST_FACTORED_SPARSE
        self.is_sparse = stored and whole.may_be_sparse
        self.is_rough = False
        """Whether the columns are so clearly independent that a rough Hessian serves a batch."""
        self.squares = self.curvature * self.norms[whole.n_fixed :] ** 2
        self.largest_norm = self.norms[whole.n_fixed :].max(initial=0.0) or 1.0

    def begin(self, start: Vector) -> tuple[Point, Model]:
        (point,) = self.loss.evaluate(start[None, self.positions])
        self.first_model = self._model(point)
        return point, self.first_model

    def solve(self, start: Vector, alphas: Vector, tolerances: Vector) -> list[Point]:
        first, model = self.begin(start)
        points, whole, n, k = [first], self.whole, len(self.loss.shares), len(self.positions)
        # A step costs about k^3 / 3 multiplications besides its pass, and a Hessian n k^2 / 2.
        largest = int(np.clip(n * k**2 / (k**3 + _STEP_WORK), 1, _LARGEST_BATCH))
        if not (holds_rows := self.loss.holds_rows):  # then passes are all that counts
            largest = whole.batch_size = 2 * _LARGEST_BATCH
        elif isinstance(model, SparseModel):
            largest = 1
        elif largest > 1 and len(alphas) > 1:
            self.is_rough = model.are_independent(np.arange(len(self.columns)), 100 * _ROUGH)
        while (done := len(points) - 1) < len(alphas):
            size = min(whole.batch_size, largest)
            at = slice(done, done + size)
            batch, model, strays = self.solve_batch(points[-1], model, alphas[at], tolerances[at])
            points += batch
            # Where passes are dear, the Hessians of stray fits share one.
            whole.batch_size = max(size - strays, 2) if strays and holds_rows else 2 * size
        return points[1:]

    def solve_batch(
        self, start: Point, model: Model, alphas: Vector, tolerances: Vector
    ) -> tuple[list[Point], Model, int]:
        """The solutions, a model at the last, and how many Hessians single fits needed."""
        m, f = len(alphas), self.whole.n_fixed
        limits = tolerances * np.minimum(alphas / self.largest_norm, self.whole.residual_size)
        points, models, damping, is_exact = [start] * m, [model] * m, [1.0] * m, [False] * m
        excess = [self._excess(start, *pair) for pair in zip(alphas, limits, strict=True)]
        slow, strays = 0.1 if m == 1 and self.loss.holds_rows else 0.5, 0
        for step in range(_MOST_STEPS):
            if not (pending := [i for i in range(m) if not excess[i] <= 1]):
                return points, models[-1], strays
            if step == 0:
                trials = self._minimise(model, start, alphas[pending])
            else:
                if step == 1:
                    middle = pending[len(pending) // 2]
                    models, is_exact[middle] = (
                        [self._model(points[middle], self.is_rough)] * m,
                        True,
                    )
                trials = np.empty((len(pending), len(start.coef)))
                for trial, i in zip(trials, pending, strict=True):
                    damped = models[i] if damping[i] == 1 else models[i].scaled(damping[i])
                    trial[:] = self._minimise(damped, points[i], alphas[i : i + 1])
            stalled = []
            for i, new in zip(pending, self.loss.evaluate(trials), strict=True):
                old, before = points[i], excess[i]
                rise = _change(self.parameters, alphas[i], old.coef[f:], new.coef[f:])
                # The loss moves with eta by the residual, however large the coefficients are.
                rounding = 4 * self.whole.residual_size * self._size(old.coef) + abs(old.value)
                rounding = NOISE * (rounding + self.noise(old.coef) * self._size(old.coef))
                if new.value - old.value + rise <= rounding:
                    points[i], excess[i] = new, self._excess(new, alphas[i], limits[i])
                    damping[i], is_exact[i] = max(damping[i] / 2, 1.0), False
                if step == 0 or excess[i] <= 1:
                    continue
                if is_exact[i]:
                    damping[i] *= 4
                elif excess[i] > slow * before:
                    stalled.append(i)
                else:
                    models[i] = models[i].updated(old, new)
            for i, exact in zip(stalled, self._models([points[i] for i in stalled]), strict=True):
                models[i], is_exact[i], strays = exact, True, strays + 1
        raise FloatingPointError(
            f"no fit at alpha={alphas[pending[0]]:g} meets the optimality conditions: "
            "the columns are too close to dependent for so small a penalty"
        )

    def _minimise(self, model: Model, point: Point, alphas: Vector) -> Matrix:
        return model.minimise(point, self.penalty, alphas, self._ridges(alphas[0]))

    def _ridges(self, alpha: float) -> Vector | None:
        """The penalty's curvature, if it has nothing else at this alpha or below."""
        plain = alpha == 0 or (self.whole.is_net and self.penalty.shape == 0)
        return self.parameters.factors if plain and self.whole.is_unbounded else None

    def _model(self, point: Point, rough: bool = False) -> Model:
        if self.is_sparse:
            return SparseModel(self.whole.design, self.columns, self.loss)
        return self._model_of(self.loss.hessian(point.coef, rough), rough)

    def _models(self, points: list[Point]) -> Iterator[Model]:
        if self.is_sparse:
            return map(self._model, points)
        return map(self._model_of, self.loss.hessians(np.array([point.coef for point in points])))

    def _model_of(self, hessian: Matrix, rough: bool = False) -> QuadraticModel:
        squares = self.norms**2
        self.curvature = (hessian.diagonal() / squares).max(initial=self.whole.curvature)
        floor = _FLATTEST * self.curvature * squares
        hessian.flat[:: len(hessian) + 1] += floor + rough * _ROUGH * hessian.diagonal()
        y_norm = self.whole.residual_size / math.sqrt(self.curvature)
        model = QuadraticModel(self.whole.design, self.columns, hessian, y_norm)
        self.squares = model.norms**2
        return model

    def counted(self, points: list[Point], alphas: Vector) -> list[tuple[Point, float]]:
        """Solutions and their df. Of the lasso's many, one whose columns are independent."""
        f, penalty, pairs = self.whole.n_fixed, self.penalty, zip(points, alphas, strict=True)
        if not self.whole.is_net or penalty.shape < 1 or penalty.bounds is not None:
            models = self._models(points)
            return [(at, next(models).df(at, penalty, a, self._ridges(a))) for at, a in pairs]
        used = np.flatnonzero(np.any([point.coef[f:] for point in points], axis=0))
        if isinstance(model := self.first_model, QuadraticModel) and not model.are_independent(
            used
        ):
            points = [self._without_dependence(model, *pair) for pair in pairs]
        return [(point, float(np.count_nonzero(point.coef[f:]))) for point in points]

    def _without_dependence(self, model: QuadraticModel, point: Point, alpha: float) -> Point:
        coef = model.without_dependence(point.coef)
        if coef is point.coef:
            return point
        # Columns that are only close to dependent would move the fit.
        step = coef - point.coef
        moved = Point(coef, point.value, point.gradient - model.hessian @ step)
        limit = _ON_A_PATH * alpha / self.largest_norm
        return moved if self._excess(moved, alpha, limit) <= 2 else point

    def _size(self, coef: Vector) -> float:
        return float(np.abs(coef) @ self.norms) + self.whole.offset_size

    def noise(self, coef: Vector) -> float:
        """The rounding error of a gradient, for a column of unit length."""
        return 4 * NOISE * (self.whole.residual_size + self.curvature * self._size(coef))

    def _excess(self, point: Point, alpha: float, limit: float) -> float:
        """The largest violation of optimality, over what is allowed."""
        work = np.empty(len(self.columns))
        worst = _worst_violation(
            self.parameters, alpha, point.coef, point.gradient, self.squares, self.norms, work
        )
        return worst / max(limit, self.noise(point.coef), 1e-300)


def _gather(found: list[tuple[Indices, Point, float]], n_fixed: int) -> Solutions:
    used = [positions[point.coef != 0] for positions, point, _ in found]
    every = np.unique(np.concatenate([np.arange(n_fixed), *used]))
    coef = np.zeros((len(found), len(every)))
    for row, some, (_, point, _) in zip(coef, used, found, strict=True):
        row[every.searchsorted(some)] = point.coef[point.coef != 0]
    values, df = np.array([(point.value, df) for _, point, df in found]).T
    return Solutions(every, coef, np.maximum(2 * values, 0.0), df)


@kernel
def _worst_violation(
    penalty: Parameters, alpha: float, coef: Vector, gradient: Vector, squares: Vector,
    norms: Vector, work: Vector,
) -> float:  # fmt: skip
    """For columns of unit length. The fixed coefficients come first."""
    f, worst = len(coef) - len(work), 0.0
    kkt_violation(penalty, alpha, coef[f:], gradient[f:], squares, work)
    for j in range(len(coef)):
        violation = (abs(gradient[j]) if j < f else work[j - f]) / norms[j]
        worst = max(worst, violation) if violation == violation else np.inf
    return worst


@kernel
def _change(penalty: Parameters, alpha: float, old: Vector, new: Vector) -> float:
    return change(penalty, alpha, old, new)
