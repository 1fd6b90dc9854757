"""The solver for any penalty: sweeps find the active set, and Newton steps finish.

Each round checks the optimality conditions, sweeps the blocks that break them, and takes a Newton
step on the coefficients at which the penalty is smooth. Both moves lower the objective.
"""

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.routing import LARGEST_DENSIFIED
from shrinkpath.design.stacked import StackedDesign
from shrinkpath.linalg.arrays import EPSILON, NOISE, Indices, Matrix, Vector
from shrinkpath.linalg.conditioning import LARGEST_SAFE_CONDITION
from shrinkpath.penalties.base import Expansion, Parameters, Penalty
from shrinkpath.penalties.separable import change, expand, kkt_violation
from shrinkpath.runtime.kernel import kernel, subroutine
from shrinkpath.runtime.threads import checkpoint
from shrinkpath.solvers.columns import GRAM, Columns, combine, correlate
from shrinkpath.solvers.coordinate_descent import sweep
from shrinkpath.solvers.group_newton import group_newton
from shrinkpath.solvers.hessian import FLATTEST_OVER_ROWS, Hessian, solve, trace_of_hat, update
from shrinkpath.solvers.kkt_check import count_violations, rounding
from shrinkpath.solvers.problem import (
    NO_MATRIX,
    Fit,
    Fits,
    Solution,
    SparseSet,
    StackedSet,
    WorkingSet,
    unsolved,
)
from shrinkpath.solvers.working_set import solve_path, with_stepping_stones

_MOST_ROUNDS, _MOST_SPARSE_ROUNDS = 5000, 200
# The check is blunt where terms this many times y cancel, so such a fit gets further steps.
_CANCELLING, _POLISHING_STEPS = 100, 2
_WORK_PER_CALL = 2e9
# With fewer rows the active set stays small, and factors are quick.
_FEWEST_SPARSE_ROWS = 1000


def is_large_and_sparse(design: Design) -> bool:
    large = design.n > _FEWEST_SPARSE_ROWS and design.n * design.p > LARGEST_DENSIFIED
    return large and design.sparse_columns is not None


def newton_path(
    design: Design, penalty: Penalty, alphas: Vector, start: Fit, count_df: bool, fall: float = 0.5
) -> Solution:
    """The solutions at `alphas`, from any `start`, in steps of at least `fall` times the last."""
    steps = with_stepping_stones(start.alpha, alphas, fall)

    def solver(chosen: WorkingSet, start: Fit, done: int, entries: int, most: int) -> Solution:
        targets = steps[done : done + most]
        return active_set_newton(chosen, penalty, start.coef, targets, count_df, entries)

    if isinstance(design, StackedDesign):
        return solve_path(design, penalty, start, solver, len(steps), StackedSet).at(alphas)
    tried: tuple[str, ...] = ()
    if is_large_and_sparse(design):
        try:
            return solve_path(design, penalty, start, solver, len(steps), SparseSet).at(alphas)
        except FloatingPointError:  # too close to dependent for conjugate gradients
            tried = ("conjugate_gradients (stalled)",)
    found = solve_path(design, penalty, start, solver, len(steps)).at(alphas)
    return found._replace(solvers=tried + found.solvers) if tried else found


def active_set_newton(
    chosen: WorkingSet, penalty: Penalty, start: Vector, alphas: Vector,
    count_df: bool = False, most_entries: int = 2**62,
) -> Solution:  # fmt: skip
    """The solutions on these columns, each begun from the one before, and their df if wanted.

    Stops early, with at least one solution, once `most_entries` columns have entered. For a
    separable penalty, `start` may instead have a row to begin each solution from.
    """
    if not penalty.separable:
        return group_newton(chosen, penalty, start, alphas, count_df, most_entries)
    starts, start = (start, start[0]) if start.ndim == 2 else (NO_MATRIX, start)
    width, size = len(chosen), int(np.count_nonzero(start))
    over_rows, by_gram = _choose_forms(chosen, penalty, size, alphas[-1])
    hessian, columns = Hessian.empty(chosen, over_rows), chosen.kernel_columns(by_gram)
    work, residual = np.empty((9, width)), np.empty(len(columns.origin))
    work[0], parameters = start, penalty.on(chosen.columns)
    problem = columns, parameters, hessian, work, residual, chosen.norms, np.arange(width)
    coef, df = np.empty((len(alphas), width)), np.zeros(len(alphas))
    most_rounds = _MOST_SPARSE_ROUNDS if chosen.is_sparse else _MOST_ROUNDS + 20 * width
    round_work = 1e4 + (hessian.factor.size + len(residual)) * width / 3 + 200 * len(columns.values)
    rounds, progress = min(1 + int(_WORK_PER_CALL / round_work), most_rounds), np.zeros(5, np.int64)
    wanted = count_df, penalty.thresholds is None, size + min(most_entries, width + 1), rounds
    while not _take_rounds(*problem, chosen.y_norm, alphas, starts, coef, df, progress, *wanted):
        checkpoint()
        if progress[1] >= most_rounds:
            raise unsolved(alphas[progress[0]])
    count, name = progress[0], "conjugate_gradients" if chosen.is_sparse else "active_set_newton"
    fits = Fits.without_slopes(alphas[:count], coef[:count])
    return Solution(chosen.columns, fits, chosen.errors(fits.coef), df[:count], (name,))


def _choose_forms(chosen: WorkingSet, penalty: Penalty, k: int, alpha: float) -> tuple[bool, bool]:
    """Whether to factor over the rows, and whether the Gram matrix gives good enough gradients."""
    m, width = len(chosen.y), len(chosen)
    if chosen.is_sparse or (chosen.by_gram and width <= m):
        return False, chosen.by_gram
    least = (penalty.least_curvature(alpha)[chosen.columns] / chosen.norms**2).min(initial=np.inf)
    crowded = width > max(4 * m, 2048) or (k > m and least > 10 * FLATTEST_OVER_ROWS)
    over_rows = width > m and (crowded or penalty.thresholds is None)
    return over_rows, not over_rows and width < least * LARGEST_SAFE_CONDITION


@subroutine
def take_rounds(
    columns: Columns, penalty: Parameters, hessian: Hessian, work: Matrix, residual: Vector,
    norms: Vector, every: Indices, y_norm: float, alphas: Vector, starts: Matrix, coef: Matrix,
    df: Vector, progress: Indices, count_df: bool, thorough: bool, most_active: int,
    rounds: int,
) -> bool:  # fmt: skip
    """Fill rows of `coef` and `df` from the b in `work[0]`, and say whether that is done.

    `progress` begins with the number of solutions, and of rounds since the last of them.
    `thorough` sweeps come after every full step and skip nothing, which finds better local optima.
    """
    b, old_b, old_gradient, excess, finished = work[0], work[1], work[2], work[3], False
    expansion = Expansion(work[4], work[5], work[6], work[7])
    gradient = residual if columns.form == GRAM else work[8]
    done, spent, polished, k, again = progress
    moved = True
    for _ in range(rounds):
        if moved:
            combine(columns, b, 1.0, residual)
            correlate(columns, residual, every, gradient)
            moved = False
        alpha, noise, solved = alphas[done], rounding(b, norms, y_norm), False
        # A new alpha, or a coefficient that has stopped, calls for a Newton step `again` at once.
        if not again:
            kkt_violation(penalty, alpha, b, gradient, columns.squares, excess)
            solved = count_violations(excess, norms, noise) == 0
            if solved and noise > _CANCELLING * NOISE * y_norm and polished < _POLISHING_STEPS:
                solved, polished = False, polished + 1
            if not solved:
                sweep(columns, penalty, alpha, b, residual, excess, thorough)
        if count_df or not solved:
            expand(penalty, alpha, b, expansion)
            k = update(hessian, columns, expansion.curvature, k, alpha)
        active, step = hessian.active[:k], excess[:k]
        if solved:
            size = 0
            for j in range(len(b)):
                coef[done, j], size = b[j], size + (b[j] != 0)
            df[done] = trace_of_hat(hessian, columns, step) if count_df else 0.0
            done, spent, polished, again = done + 1, 0, 0, 1
            if finished := done == len(alphas) or size >= most_active:
                break
            for j in range(len(b) if len(starts) else 0):
                b[j], moved = starts[done, j], True
            continue

        if not again:
            correlate(columns, residual, active, gradient)
        for i in range(k):
            step[i] = gradient[np.uint64(active[i])] - expansion.slope[np.uint64(active[i])]
        solve(hessian, columns, step, noise)
        for j in range(len(b)):
            old_b[j], old_gradient[j] = b[j], gradient[j]
        # Take the longest share of the step that lowers the objective.
        first_stop, length = 2.0, 1.0
        for attempt in range(60):
            first_stop = min(first_stop, _move(b, old_b, active, step, length, expansion))
            combine(columns, b, 1.0, residual)
            correlate(columns, residual, every, gradient)
            # The loss is quadratic, so its mean gradient gives its change without cancellation.
            rise = change(penalty, alpha, old_b, b)
            for j in range(len(b)):
                move, mean = b[j] - old_b[j], (old_gradient[j] + gradient[j]) / 2
                rise -= move * mean + abs(move) * norms[j] * (noise / 16)
            if rise <= 0:
                break
            skip = length > first_stop and (attempt >= 8 or length / 2 < first_stop)
            length = 0.0 if attempt == 58 else first_stop if skip else length / 2
        spent, again = spent + 1, int(first_stop <= length and not (thorough and length == 1))
    progress[0], progress[1], progress[2] = done, spent, polished
    progress[3], progress[4] = k, again
    return finished


_take_rounds = kernel(take_rounds)


@subroutine
def _move(
    b: Vector, start: Vector, active: Indices, step: Vector, length: float, expansion: Expansion
) -> float:
    """Each coefficient stops where its expansion ends. Returns the length at the first stop."""
    first_stop = np.inf
    for i in range(len(active)):
        j = np.uint64(active[i])
        trial = start[j] + length * step[i] if length > 0 else start[j]
        b[j] = trial
        if trial < expansion.low[j] or trial > expansion.high[j]:
            b[j] = expansion.low[j] if step[i] < 0 else expansion.high[j]
            # A little further, so that it gets there whatever the rounding.
            first_stop = min(first_stop, (1 + 4 * EPSILON) * (b[j] - start[j]) / step[i])
    return first_stop
