"""`active_set_newton` for the group penalty, whose second derivative is not diagonal.

It also changes at every step, so no factor lasts, and conjugate gradients find the steps instead.
Where those stall, `group_hessian` factors after all. Several responses are stacked, as in
`StackedDesign`.
"""

from typing import NamedTuple

import numpy as np

from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.linalg.vectors import add_multiple, fill
from shrinkpath.penalties.base import Expansion, Parameters, Penalty
from shrinkpath.penalties.group import change, expand, kkt_violation, members, norm, prox
from shrinkpath.runtime.kernel import kernel, subroutine
from shrinkpath.runtime.threads import checkpoint
from shrinkpath.solvers.columns import Columns, gradient_of, subtract
from shrinkpath.solvers.group_hessian import degrees_of_freedom, newton_step
from shrinkpath.solvers.group_steps import Steps, find_step
from shrinkpath.solvers.hessian import STIFF
from shrinkpath.solvers.kkt_check import count_violations, rounding
from shrinkpath.solvers.problem import Fits, Solution, WorkingSet, unsolved

_MOST_ROUNDS, _MOST_ROUGH_ROUNDS = 2000, 12
_WORK_PER_CALL = 2e9
_MOST_PRODUCTS = 300
# Conjugate gradients stop at this share of the first residual, or at the second once a step has
# gone as foreseen.
_FORCING, _LATER_FORCING = 1e-2, 3e-5
_PAUSED, _FINISHED, _STALLED = range(3)
# How a step went: in part, as foreseen, or until a coefficient stopped at zero.
_PARTLY, _WHOLLY, _STOPPED = range(3)


class _State(NamedTuple):
    """The vectors have an entry for each coefficient."""

    residuals: Matrix
    """A row for each response, as `Columns` describes."""
    b: Vector
    gradient: Vector
    step: Vector
    old_b: Vector
    old_gradient: Vector
    excess: Vector
    unit: Vector
    """b over the norm of its group, which for a held coefficient is 0."""
    stiffness: Vector
    """For each block, the most that the loss has been seen to curve in it."""


def group_newton(
    chosen: WorkingSet, penalty: Penalty, start: Vector, alphas: Vector, count_df: bool,
    most_entries: int,
) -> Solution:  # fmt: skip
    width, parameters = len(chosen), penalty.on(chosen.columns)
    columns, origins = chosen.kernel_problem()
    state = _State(np.zeros(origins.shape), *np.zeros((8, width)))
    state.b[:], expansion = start, Expansion(*np.empty((4, width)))
    coef, progress = np.empty((len(alphas), width)), np.zeros(3, np.int64)
    most_active = int(np.count_nonzero(start)) + min(most_entries, width + 1)
    work = 1e4 + _MOST_PRODUCTS * len(origins) * (columns.dense.size + len(columns.values))
    steps = Steps.empty(columns, origins)
    problem = columns, origins, parameters, state, steps, expansion, chosen.norms, chosen.y_norm
    wanted = alphas, coef, progress, most_active, 1 + int(_WORK_PER_CALL / work)
    stalls = status = 0
    while (status := _take_rounds(*problem, *wanted, status == _STALLED, stalls > 2)) != _FINISHED:
        checkpoint()
        if progress[1] >= _MOST_ROUNDS:
            raise unsolved(alphas[progress[0]])
        if status == _STALLED:
            stalls += 1
            slope = state.gradient - expansion.slope
            state.step[:] = newton_step(chosen, penalty, state.unit, expansion.curvature, slope)
    fits = Fits.without_slopes(alphas[: progress[0]], coef[: progress[0]])
    df = degrees_of_freedom(chosen, penalty, fits) if count_df else np.zeros(progress[0])
    return Solution(chosen.columns, fits, chosen.errors(fits.coef), df, ("group_newton",))


@kernel
def _take_rounds(
    columns: Columns, origins: Matrix, penalty: Parameters, state: _State, steps: Steps,
    expansion: Expansion, norms: Vector, y_norm: float, alphas: Vector, coef: Matrix,
    progress: Indices, most_active: int, rounds: int, has_step: bool, impatient: bool,
) -> int:  # fmt: skip
    """Fill rows of `coef`. `progress` has their number, the rounds since, and how a step went."""
    b, gradient, step, excess = state.b, state.gradient, state.step, state.excess
    _refresh(columns, origins, state)
    for _ in range(rounds):
        done = progress[0]
        alpha, noise, solved = alphas[done], rounding(b, norms, y_norm), False
        if not has_step:
            kkt_violation(penalty, alpha, b, gradient, norms, excess)
            solved = count_violations(excess, norms, noise) == 0
        if solved:
            size = 0
            for j in range(len(b)):
                coef[done, j], size = b[j], size + (b[j] != 0)
            progress[0], progress[1], progress[2] = done + 1, 0, _PARTLY
            if done + 1 == len(alphas) or size >= most_active:
                return _FINISHED
            if done == 0:
                continue
            alpha = alphas[done + 1]
            _extrapolate(alphas[: done + 2], coef, step)
        elif not has_step:
            progress[1] += 1
            # After a stop, a sweep would bring the same coefficient back to block the next step.
            if progress[2] != _STOPPED and _sweep(columns, penalty, alpha, state):
                progress[2] = _PARTLY
        expand(penalty, alpha, b, expansion)
        for block in range(len(penalty.starts) - 1):
            group, stiff = members(penalty, block), True
            length = norm(b, group)
            for j in group:
                stiff &= STIFF * norms[j] ** 2 < expansion.curvature[j]
            for j in group:
                expansion.curvature[j] = np.inf if stiff else expansion.curvature[j]
                state.unit[j] = b[j] / length if expansion.curvature[j] < np.inf else 0.0
        if not (solved or has_step):
            _correlate(columns, state.residuals, expansion.curvature, False, gradient)
            forcing = _LATER_FORCING if progress[2] == _WHOLLY else _FORCING
            most = _MOST_PRODUCTS // 10 if impatient else _MOST_PRODUCTS
            rough = not impatient and progress[1] <= _MOST_ROUGH_ROUNDS
            problem = steps, columns, penalty, expansion, state.unit, gradient
            if not find_step(*problem, noise, forcing, most, rough, step):
                return _STALLED
        outcome = _search(columns, origins, penalty, alpha, state, expansion, norms, noise, solved)
        progress[2], has_step = _PARTLY if solved else outcome, False
    return _PAUSED


@subroutine
def _extrapolate(alphas: Vector, coef: Matrix, step: Vector) -> None:
    """Guess the move to the last alpha, by a parabola through three solutions or else a line."""
    last = len(alphas) - 2
    third = max(last - 2, 0)
    near, far = alphas[last] - alphas[last - 1], alphas[last - 1] - alphas[third]
    ahead = max(alphas[last + 1] - alphas[last], 2 * near)
    for j in range(len(step)):
        slope = (coef[last, j] - coef[last - 1, j]) / near
        step[j] = ahead * slope
        if last > 1 and coef[third, j] != 0:
            bend = (slope - (coef[last - 1, j] - coef[third, j]) / far) / (near + far)
            step[j] += ahead * (ahead + near) * bend


@subroutine
def _subtract_all(columns: Columns, values: Vector, residuals: Matrix) -> None:
    r = len(residuals)
    for j in range(len(columns.squares)):
        for k in range(r):
            if values[j * r + k] != 0:
                subtract(columns, j, values[j * r + k], residuals[k])


@subroutine
def _correlate(
    columns: Columns, residuals: Matrix, curvature: Vector, everywhere: bool, gradient: Vector
) -> None:
    """Fill `gradient` `everywhere`, or where the curvature is finite."""
    r = len(residuals)
    for j in range(len(columns.squares)):
        for k in range(r):
            if everywhere or curvature[j * r + k] < np.inf:
                gradient[j * r + k] = gradient_of(columns, j, residuals[k])


@subroutine
def _refresh(columns: Columns, origins: Matrix, state: _State) -> None:
    fill(state.residuals.reshape(-1), 0.0)
    add_multiple(state.residuals.reshape(-1), 1.0, origins.reshape(-1))
    _subtract_all(columns, state.b, state.residuals)
    _correlate(columns, state.residuals, state.b, True, state.gradient)


@subroutine
def _sweep(columns: Columns, penalty: Parameters, alpha: float, state: _State) -> bool:
    """A proximal step in each block that has some excess. True if the active set changed."""
    b, old, before, z, r = (
        state.b,
        state.old_b,
        state.old_gradient,
        state.step,
        len(state.residuals),
    )
    changed = False
    for block in range(len(penalty.starts) - 1):
        group, wanted = members(penalty, block), False
        for j in group:
            wanted |= state.excess[j] > 0
        if not wanted:
            continue
        stiffness = state.stiffness[block]
        for j in group:
            old[j], before[j] = b[j], gradient_of(columns, j // r, state.residuals[j % r])
            stiffness = max(stiffness, columns.squares[j // r])
        # The step descends if the loss curves less than twice as much along it as was assumed.
        for _ in range(60):
            for j in group:
                z[j] = old[j] + before[j] / stiffness
            prox(penalty, alpha, block, stiffness, old, z)
            for j in group:
                subtract(columns, j // r, z[j] - b[j], state.residuals[j % r])
                b[j] = z[j]
            bend = length = most = 0.0
            for j in group[: len(group) if len(group) > r else 0]:
                after = gradient_of(columns, j // r, state.residuals[j % r])
                bend += (b[j] - old[j]) * (before[j] - after)
                length, most = length + (b[j] - old[j]) ** 2, most + columns.squares[j // r]
            if bend <= 1.5 * stiffness * length or stiffness >= most:
                break
            stiffness *= 1.5
        state.stiffness[block] = stiffness
        for j in group:
            changed |= (b[j] == 0) != (old[j] == 0)
    return changed


@subroutine
def _search(
    columns: Columns, origins: Matrix, penalty: Parameters, alpha: float, state: _State,
    expansion: Expansion, norms: Vector, noise: float, is_guess: bool,
) -> int:  # fmt: skip
    """Take the longest share of the step that lowers the objective, and say how that went.

    A group that would pass through zero stops there, and so does a coefficient at its own kink.
    """
    b, old, step, first_stop, length = state.b, state.old_b, state.step, 2.0, 1.0
    for j in range(len(b)):
        old[j], state.old_gradient[j] = b[j], state.gradient[j]
    for attempt in range(60):
        for block in range(len(penalty.starts) - 1):
            group, size, along = members(penalty, block), 0.0, 0.0
            for j in group:
                size, along = size + state.unit[j] * old[j], along + state.unit[j] * step[j]
            stop = -size / along if along < 0 else np.inf
            for j in group:
                moves = expansion.curvature[j] < np.inf and length > 0
                kinked = expansion.low[j] == 0 or expansion.high[j] == 0
                own = min(stop, -old[j] / step[j]) if kinked and old[j] * step[j] < 0 else stop
                first_stop = min(first_stop, own)
                b[j] = old[j] if not moves else old[j] + length * step[j] if length < own else 0.0
        _refresh(columns, origins, state)
        # The loss is quadratic, so its mean gradient gives its change without cancellation.
        rise = change(penalty, alpha, old, b)
        for j in range(len(b)):
            move, mean = b[j] - old[j], (state.old_gradient[j] + state.gradient[j]) / 2
            rise -= move * mean + abs(move) * norms[j] * (noise / 16)
        if rise <= 0:
            break
        skip = length > first_stop and (attempt >= 8 or length / 2 < first_stop)
        length = 0.0 if is_guess or attempt == 58 else first_stop if skip else length / 2
    return _STOPPED if first_stop <= length else _WHOLLY if length == 1 else _PARTLY
