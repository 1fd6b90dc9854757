"""Coordinate descent for large sparse designs, run until the optimality conditions hold.

With thousands of active columns of a few entries each, a sweep over them costs far less than one
update of a dense factor. Sweeps are sped up by Anderson's extrapolation of the last few.
"""

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.routing import LARGEST_DENSIFIED
from shrinkpath.design.sparse import compressed
from shrinkpath.linalg.arrays import Indices, InputVector, Matrix, Positions, Vector
from shrinkpath.runtime.kernel import kernel, subroutine
from shrinkpath.runtime.threads import checkpoint
from shrinkpath.solvers.problem import ITERATED_TOLERANCE, Fit, Fits, Penalty, Solution, WorkingSet
from shrinkpath.solvers.working_set import Batch, solve_path

# With fewer rows the active set stays small, and the exact solvers are quick.
_FEWEST_ROWS = 1000
_SWEEPS_PER_ROUND = 6
# Past this many at one penalty, the columns are too dependent for coordinate descent.
_MOST_ROUNDS = 2000
# Columns whose gradient is within this share of its limit are swept too.
_NEARLY = 0.9


def is_large_and_sparse(design: Design) -> bool:
    large = design.n > _FEWEST_ROWS and design.n * design.p > LARGEST_DENSIFIED
    return large and design.sparse_columns is not None


class _Stalled(Exception):
    """The columns are too close to dependent for coordinate descent."""


def sweep_path(design: Design, penalty: Penalty, start: Fit, alphas: Vector) -> Solution | None:
    """The solutions at `alphas`, or None if the sweeps stall."""

    def solver(chosen: WorkingSet, start: Fit, done: int, entries: int, most: int) -> Batch:
        problem, targets = _Problem(design, chosen.columns, penalty), alphas[done : done + most]
        coef, errors = [start.coef], []
        for row, alpha in enumerate(targets):
            guess = coef[-1].copy()
            if row >= 2:
                # Between knots the path is straight, or nearly so.
                ahead = (alpha - targets[row - 1]) / (targets[row - 1] - targets[row - 2])
                guess += min(ahead, 2.0) * (coef[-1] - coef[-2])
                guess[guess * coef[-1] <= 0] = 0.0
            errors.append(problem.solve(alpha, guess))
            coef.append(guess)
            if np.count_nonzero(guess) >= np.count_nonzero(start.coef) + entries:
                break
        fits = Fits.without_slopes(targets[: len(errors)], np.array(coef[1:]))
        ridge = np.outer(fits.alphas * (1 - penalty.l1_ratio), problem.factors)
        # The trace of the hat matrix if the columns were orthogonal. It is exact for the lasso.
        df = (problem.squares / (problem.squares + ridge)).sum(axis=1, where=fits.coef != 0)
        return Batch(fits, np.array(errors), df)

    try:
        return solve_path(design, penalty, start, solver, len(alphas), False, _SparseSet)
    except _Stalled:
        return None


class _SparseSet(WorkingSet):
    """Makes no dense copy of its columns."""

    fewest_candidates = 2048

    def __init__(self, design: Design, columns: Indices, previous: WorkingSet | None) -> None:
        super().__init__(design, np.sort(columns))

    def residuals(self, coef: Matrix) -> Matrix:
        design = self.design.sparse_columns
        assert design is not None
        inside = coef @ design.loadings[:, self.columns].T
        return self.y - (design.stored[:, self.columns] @ coef.T).T + inside @ design.directions


class _Problem:
    def __init__(self, design: Design, columns: Indices, penalty: Penalty) -> None:
        self.y, self.penalty, self.factors = design.Y[0], penalty, penalty.factors[columns]
        assert design.sparse_columns is not None
        stored = design.sparse_columns.stored[:, columns]
        self.loadings = np.ascontiguousarray(design.sparse_columns.loadings.T[columns])
        self.arrays = (*compressed(stored), self.loadings)
        squares = np.add.reduceat(stored.data**2, stored.indptr[:-1])
        self.squares = np.maximum(
            squares - (self.loadings**2).sum(axis=1), design.rank_tol[columns] ** 2
        )
        self.tolerance = (
            ITERATED_TOLERANCE * np.sqrt(design.variance[0]) * design.standardizer.norms[columns]
        )
        self.near = np.zeros(len(columns), dtype=bool)
        """The columns that were at or close to their limit when last checked."""

    def solve(self, alpha: float, coef: Vector) -> float:
        """Move `coef` to the optimum, and return its error."""
        penalty, gradient = self.penalty, np.empty(len(coef))
        l1, l2 = (alpha * mix * self.factors for mix in (penalty.l1_ratio, 1 - penalty.l1_ratio))
        settled = True
        for _ in range(_MOST_ROUNDS):
            checkpoint()
            if settled:
                chosen = np.flatnonzero((coef != 0) | self.near)
                table = np.array([a[chosen] for a in (coef, l1, l2, self.squares, self.tolerance)])
                history = np.empty((_SWEEPS_PER_ROUND + 1, len(chosen)))
                state = self._residual(chosen, table[0])
            settled = not _sweep(*self.arrays, chosen, table, *state, penalty.positive, history)
            if not settled:
                state = self._extrapolate(chosen, table, history, state)
                continue
            coef[chosen] = table[0]
            residual, inside = self._residual(chosen, table[0])
            _gradients(*self.arrays, residual, inside, gradient)
            pull = gradient if penalty.positive else np.abs(gradient)
            self.near = pull > _NEARLY * l1
            miss = np.where(coef == 0, pull - l1, np.abs(gradient - l1 * np.sign(coef) - l2 * coef))
            if (miss <= 4 * self.tolerance).all():
                return _error(residual, inside)
        raise _Stalled

    def _residual(self, chosen: Indices, coef: Vector) -> tuple[Vector, Vector]:
        """y less the columns as stored, and that vector's coordinates in the fixed directions."""
        residual, inside = self.y.copy(), np.zeros(self.loadings.shape[1])
        _subtract_columns(*self.arrays, chosen, coef, residual, inside)
        return residual, inside

    def _extrapolate(
        self, chosen: Indices, table: Matrix, history: Matrix, state: tuple[Vector, Vector]
    ) -> tuple[Vector, Vector]:
        """Move to the mix of the last sweeps whose steps cancel best, if that is no worse."""
        steps = np.diff(history, axis=0)
        products = steps @ steps.T
        products += 1e-14 * products.trace() * np.eye(len(products))
        mix = np.linalg.solve(products, np.ones(len(products)))
        coef, l1, l2 = table[:3]
        trial = coef + (mix / mix.sum()) @ (history[1:] - coef)
        trial[trial * coef <= 0] = 0.0
        # The objective's change is formed from the move, lest it vanish in rounding.
        move, (residual, inside) = trial - coef, state
        shift, inside_shift = np.zeros_like(residual), np.zeros_like(inside)
        _subtract_columns(*self.arrays, chosen, move, shift, inside_shift)
        change = shift @ residual - inside_shift @ inside + _error(shift, inside_shift) / 2
        if change + move @ (l1 * np.sign(coef) + l2 * (coef + move / 2)) > 0:
            return state
        table[0] = trial
        return residual + shift, inside + inside_shift


def _error(residual: Vector, inside: Vector) -> float:
    return max(float(residual @ residual - inside @ inside), 0.0)


@subroutine
def _gradient(
    starts: Positions,
    rows: Positions,
    values: InputVector,
    loadings: Matrix,
    j: int,
    residual: Vector,
    inside: Vector,
) -> float:
    total = 0.0
    for entry in range(np.uint64(starts[j]), np.uint64(starts[j + 1])):
        total += values[entry] * residual[np.uint64(np.uint32(rows[entry]))]
    for k in range(len(inside)):
        total -= loadings[j, k] * inside[k]
    return total


@subroutine
def _subtract(
    starts: Positions,
    rows: Positions,
    values: InputVector,
    loadings: Matrix,
    j: int,
    step: float,
    residual: Vector,
    inside: Vector,
) -> None:
    for entry in range(np.uint64(starts[j]), np.uint64(starts[j + 1])):
        residual[np.uint64(np.uint32(rows[entry]))] -= step * values[entry]
    for k in range(len(inside)):
        inside[k] -= step * loadings[j, k]


@kernel
def _gradients(
    starts: Positions,
    rows: Positions,
    values: InputVector,
    loadings: Matrix,
    residual: Vector,
    inside: Vector,
    gradient: Vector,
) -> None:
    for j in range(len(gradient)):
        gradient[j] = _gradient(starts, rows, values, loadings, j, residual, inside)


@kernel
def _subtract_columns(
    starts: Positions,
    rows: Positions,
    values: InputVector,
    loadings: Matrix,
    chosen: Indices,
    coef: Vector,
    residual: Vector,
    inside: Vector,
) -> None:
    for i in range(len(chosen)):
        if coef[i] != 0:
            _subtract(starts, rows, values, loadings, chosen[i], coef[i], residual, inside)


@kernel
def _sweep(
    starts: Positions,
    rows: Positions,
    values: InputVector,
    loadings: Matrix,
    chosen: Indices,
    table: Matrix,
    residual: Vector,
    inside: Vector,
    positive: bool,
    history: Matrix,
) -> bool:
    """Fill `history` with the coefficients before and after each sweep. False once they rest."""
    coef, l1, l2, squares, tolerance = table[0], table[1], table[2], table[3], table[4]
    for sweep in range(1, len(history)):
        moving = False
        for i in range(len(chosen)):
            history[sweep - 1, i] = coef[i]
            pull = _gradient(starts, rows, values, loadings, chosen[i], residual, inside)
            pull += squares[i] * coef[i]
            size = max((pull if positive else abs(pull)) - l1[i], 0.0) / (squares[i] + l2[i])
            new = size if pull > 0 else -size
            step = new - coef[i]
            if step != 0:
                _subtract(starts, rows, values, loadings, chosen[i], step, residual, inside)
                moving |= abs(step) * (squares[i] + l2[i]) > tolerance[i]
            history[sweep, i] = coef[i] = new
        if not moving:
            return False
    return True
