"""A loss and a penalty on a working set. It does for the Newton loop what a kernel cannot."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import NOISE, Indices, Matrix, Vector
from shrinkpath.linalg.simd.transpose import mirror
from shrinkpath.penalties.base import Penalty
from shrinkpath.penalties.elastic_net import ElasticNetPenalty
from shrinkpath.runtime.memory import require_memory
from shrinkpath.runtime.threads import checkpoint
from shrinkpath.solvers import newton_batch as loop
from shrinkpath.solvers.loss import NO_ROWS, Loss
from shrinkpath.solvers.model_step import Model
from shrinkpath.solvers.problem import unsolved
from shrinkpath.solvers.quadratic_model import QuadraticModel
from shrinkpath.solvers.row_sums import Space
from shrinkpath.solvers.sparse_model import SparseModel

_MOST_FACTORED_SPARSE = 1000
_LARGEST_BATCH, _LARGEST_STREAMED_BATCH, _MOST_FACTOR_CELLS = 16, 32, 2**21
# Rows with more cells than this do not stay in the cache, and are shared among threads.
_MOST_CACHED_CELLS, _MOST_UNTHREADED_CELLS = 2**17, 2**19
_WORK_PER_CALL = 2e9
# Where no kink holds a coefficient, this share of the diagonal bounds a step along a dependence.
_RIDGE = 1e-11


class Problem(NamedTuple):
    """The penalty applies to the last entries of the loss. The first ones are *fixed*."""

    design: Design
    loss: Loss
    penalty: Penalty
    norms: Vector
    """The size of each entry's column."""
    largest_norm: float
    """Among the columns, if each were scaled as the penalty scales them."""
    residual_size: float
    offset_size: float
    curvature: float
    """The loss's mean, at the start."""


class Subproblem:
    """The problem on the fixed entries and some `columns` of the penalty.

    A *point* is a row with coefficients, the gradient there, and the value of the loss.
    """

    def __init__(self, whole: Problem, columns: Indices, may_be_sparse: bool) -> None:
        self.whole, self.columns, self.penalty = whole, columns, whole.penalty
        self.n_fixed = f = len(whole.norms) - len(whole.penalty.factors)
        self.positions = np.concatenate((np.arange(f), f + columns))
        self.loss, self.norms = whole.loss.on(self.positions), whole.norms[self.positions]
        self.parameters, self.curvature = self.penalty.on(columns), whole.curvature
        many = self.loss.is_sparse and len(columns) > _MOST_FACTORED_SPARSE
        self.is_sparse = many and may_be_sparse and len(self.loss.Y) == 1 and self.penalty.separable
        self.is_net = isinstance(self.penalty, ElasticNetPenalty)
        self._hessian: Matrix | None = None

    def evaluate(self, coef: Matrix) -> Matrix:
        return np.hstack((coef, self.loss.evaluate(coef)))

    def noise(self, point: Vector) -> float:
        """The rounding error of a gradient, for a column of unit length."""
        size = float(np.abs(point[: len(self.norms)]) @ self.norms) + self.whole.offset_size
        return 4 * NOISE * (self.whole.residual_size + self.curvature * size)

    def solve(
        self, known: Matrix, alphas: Vector, tolerances: Vector, most_entries: int = 2**31
    ) -> Matrix:
        """The points that follow the `known` ones, with which `alphas` begins.

        Tolerances are shares of the penalty. It stops once `most_entries` columns have entered.
        """
        whole, loss, f, k = self.whole, self.loss, self.n_fixed, len(self.norms)
        points, limits = np.empty((len(alphas), 2 * k + 1)), np.zeros(len(alphas))
        points[: len(known)], wanted = known, alphas[len(known) :]
        scaled = wanted / whole.largest_norm
        limits[len(known) :] = tolerances * np.minimum(scaled, whole.residual_size)
        slots, price, work = self._costs(len(wanted))
        task = loop.Task(
            self.parameters, self.norms, alphas, limits, points, whole.residual_size,
            whole.offset_size, whole.curvature, _RIDGE * self._is_ridge(wanted[0]), price,
            int(np.count_nonzero(known[-1, :k])) + most_entries,
        )  # fmt: skip
        steps_inside = self.penalty.separable and not self.is_sparse
        sums_inside = loss.holds_rows and not loss.is_sparse
        sums_inside = sums_inside and loss.matrix.size <= _MOST_UNTHREADED_CELLS
        if not self.is_sparse:
            what = f"Newton steps on {k:,} coefficients"
            require_memory((4 + slots) * k**2, what, "Use a larger alpha, or the lasso.")
        hessians = 0 if self.is_sparse else min(len(loss.Y), 2)
        batch = loop.Batch.empty(task, slots, len(known), hessians)
        batch.counts[loop.SIZE] = slots if not loss.holds_rows else batch.counts[loop.SIZE]
        model = Model.empty(f, k - f, slots) if steps_inside else Model.empty(0, 0, 0)
        rows = loss.rows if sums_inside else NO_ROWS
        arguments = task, batch, model, rows, Space.empty(rows, slots, True)
        steps, counts, posed = 3 + int(_WORK_PER_CALL / work), batch.counts, 0
        while (status := loop.advance(*arguments, steps)) != loop.FINISHED:
            checkpoint()
            pending = batch.pending[: counts[loop.PENDING]]
            if status == loop.WANTS_SUMS:
                batch.sums[: len(pending)] = loss.evaluate(batch.trials[: len(pending)])
            elif status == loop.WANTS_HESSIAN:
                batch.hessian[:1] = 0.0 if self.is_sparse else loss.hessian(batch.centre[0])
            elif status == loop.WANTS_STEPS:
                if counts[loop.HESSIANS] > posed:
                    outside, posed = self._outside_model(batch), counts[loop.HESSIANS]
                for trial, slot in zip(batch.trials, pending.tolist(), strict=False):
                    row, anchor = counts[loop.FIRST] + slot, batch.anchors[slot]
                    trial[:], batch.foreseen[slot] = outside.minimise(
                        anchor[:k], anchor[k:], points[row, :k], self.penalty, alphas[row]
                    )
            elif status == loop.FAILED:
                raise unsolved(alphas[counts[loop.FIRST] + pending[0]])
        self.curvature = batch.scales[loop.CURVATURE]
        if counts[loop.HESSIANS] and hessians:
            self._hessian = batch.hessian[0]
        return points[len(known) : counts[loop.STOP]]

    def _costs(self, fits: int) -> tuple[int, float, float]:
        """The most fits in a batch, the price of a Hessian, and its multiplications."""
        loss, k = self.loss, len(self.norms)
        n, cells, responses = len(loss.shares), loss.matrix.size, len(loss.Y)
        hessian = 1e4 + min(responses, 2) * n * k**2 * 0.6 + 8 * cells + k**3 / 3
        if self.is_sparse:
            return 1, 0.0, hessian
        room = min(max(_MOST_FACTOR_CELLS // max(k, 1) ** 2, 1), fits)
        if not loss.holds_rows:  # then passes are all that counts
            slots = min(4 * room, fits, _LARGEST_STREAMED_BATCH)
            return slots, float(slots), hessian
        slots = (
            min(room, _LARGEST_BATCH, max(n // (k or 1), 1)) if cells > _MOST_CACHED_CELLS else 1
        )
        step = 3e4 + cells * (2 * responses + 6 / slots) + 60 * n * responses + 8 * k**2
        return slots, hessian / step, hessian + slots * step

    def _is_ridge(self, alpha: float) -> bool:
        """Whether the penalty is quadratic, at this alpha and below."""
        is_unbounded = self.penalty.bounds is None and not self.penalty.positive
        return is_unbounded and (alpha == 0 or (self.is_net and self.penalty.shape == 0))

    def _outside_model(self, batch: loop.Batch) -> QuadraticModel | SparseModel:
        if self.is_sparse:
            damping = batch.scales[loop.DAMPING]
            return SparseModel(self.whole.design, self.columns, self.loss, damping)
        mirror(batch.hessian[0])
        return self._model(batch.hessian[0].copy())

    def _model(self, hessian: Matrix) -> QuadraticModel:
        y_norm = self.whole.residual_size / math.sqrt(self.curvature)
        hessian.flat[:: len(hessian) + 1] += loop.FLATTEST * self.curvature * self.norms**2
        return QuadraticModel(self.whole.design, self.columns, hessian, y_norm)

    def count_df(self, points: Matrix, alphas: Vector, tolerance: float) -> Vector:
        """Where the lasso has many solutions, it moves to one whose columns are independent."""
        f, k, penalty = self.n_fixed, len(self.norms), self.penalty
        if self.is_net and penalty.shape == 1 and penalty.bounds is None:
            if not self.is_sparse and len(points):
                self._remove_dependence(points, alphas, tolerance)
            return np.count_nonzero(points[:, f:k], axis=1).astype(float)
        models: Iterator[QuadraticModel | SparseModel]
        if self.is_sparse:
            models = (SparseModel(self.whole.design, self.columns, self.loss) for _ in points)
        else:
            models = map(self._model, self.loss.hessians(points[:, :k].copy()))
        return np.array([
            model.df(point[:k], point[k:-1], penalty, alpha, self._is_ridge(alpha))
            for model, point, alpha in zip(models, points, alphas, strict=True)
        ])  # fmt: skip

    def _remove_dependence(self, points: Matrix, alphas: Vector, tolerance: float) -> None:
        f, k = self.n_fixed, len(self.norms)
        if not len(used := np.flatnonzero(points[:, f:k].any(axis=0))):
            return
        hessian = (
            self.loss.hessian(points[0, :k].copy()) if self._hessian is None else self._hessian
        )
        mirror(hessian)
        held = np.concatenate((np.arange(f), f + used))
        model = QuadraticModel(self.whole.design, used, hessian[held].take(held, axis=1), 1.0)
        if model.are_independent():
            return
        coef = np.zeros((len(points), k))
        coef[:, held] = [model.without_dependence(point[held]) for point in points]
        if not len(moved := np.flatnonzero((coef != points[:, :k]).any(axis=1))):
            return
        # Columns that are only close to dependent would move the fit.
        for row, new in zip(moved, self.evaluate(coef[moved]), strict=True):
            shift = np.abs((new - points[row])[k:-1] / self.norms).max()
            if shift <= max(
                tolerance * alphas[row] / self.whole.largest_norm, self.noise(new) / 100
            ):
                points[row] = new
