"""Follow the piecewise-linear path of LAR or the lasso from one knot to the next.

With active columns A, signs s and R'R = Z_A'Z_A, let z = inv(R') Z_A'y, u = inv(R') (s * factors)
and W = inv(R') Z_A'Z. Until the active set changes,

    coefficients(alpha) = inv(R) (z - alpha u)
    gradient(alpha) = (Z'y - W'z) + alpha W'u = remainder + alpha * rate.

One matrix holds [R W z u], so a column enters by one new row and leaves by Givens rotations. The
new row comes from the Gram matrix or, when that would lose digits, from a Householder reflection.
"""

import math

import numpy as np

from shrinkpath.linalg.arrays import NOISE, Indices, Matrix, Stack, Vector
from shrinkpath.linalg.cholesky import cholesky
from shrinkpath.linalg.conditioning import LARGEST_SAFE_CONDITION
from shrinkpath.linalg.qr_update import qr_delete, reflect, unexplained
from shrinkpath.linalg.vectors import (
    add_multiple,
    add_rows,
    fill,
    gather,
    move_to_end,
    swap_columns,
)
from shrinkpath.runtime.kernel import kernel, subroutine
from shrinkpath.runtime.threads import checkpoint
from shrinkpath.solvers.problem import Fit, Fits, Penalty, WorkingSet

# Events this close, relatively, tie. The lowest column goes first, which cannot cycle (Murty).
_TIE = 1e-12
# A coefficient whose effect is below this share of the response is zero.
_NEGLIGIBLE = 1e-13
_WORK_PER_CALL = 5e8

# Rows of the table of columns. Those before _COEF move with their column.
_REMAINDER, _RATE, _FACTOR, _SIGN, _NORM, _RANK_TOL, _COEF, _SLOPE, _EVENT = range(9)
# Entries of the state that lasts between kernel calls.
_ALPHA, _SIZE, _RECORDED, _ENTRIES, _STALLS, _REPEAT = range(6)
_PAUSED, _FINISHED, _FULL, _ENOUGH, _IMPRECISE, _CYCLING = range(6)
_NO_GRAM, _NO_TARGETS = np.empty((0, 0)), np.empty(0)


def trace(
    chosen: WorkingSet,
    penalty: Penalty,
    start: Fit,
    targets: Vector | None,
    *,
    most_entries: int,
    most_fits: int,
    drops: bool = True,
    resumed: bool = False,
) -> Fits:
    """The solutions after `start` at the `targets`, or at every knot if there are none.

    Stops early, with at least one solution, once `most_entries` columns have entered. Without
    `drops` this is LAR. If `resumed`, `start` is a knot that the caller already has.
    """
    m, width = len(chosen.y), len(chosen)
    by_gram = chosen.by_gram or (not chosen.complete and width <= max(8 * m, 2048))
    most_active = min(chosen.design.rank_bound, width)
    limits = (drops, penalty.positive, most_active, most_entries)
    scales = (chosen.y_norm, float(chosen.design.standardizer.response_tol[0]))
    capacity = min(most_fits, 2 * most_active + 8 if targets is None else len(targets))
    what = f"The path of {width:,} columns"
    chosen.design.budget.require((6 * capacity + m) * width, what)
    grid = _NO_TARGETS if targets is None else targets

    for gram in (chosen.gram, _NO_GRAM) if by_gram else (_NO_GRAM,):
        factor, order, table = _lay_out(chosen, penalty, start, len(gram) > 0, most_active)
        state = np.array([start.alpha, np.count_nonzero(start.signs), 0, 0, 0, resumed], float)
        work = np.empty(m + width + 2)
        alphas, records = np.empty(capacity), np.zeros((capacity, 3, width))
        status = _begin(factor, gram, order, table, int(state[_SIZE]), work)
        while status == _PAUSED:
            checkpoint()
            status = _advance(
                factor, gram, order, table, state, work, grid, alphas, records, *limits, *scales
            )
            if status == _FULL and targets is None and len(alphas) < most_fits:
                more = min(len(alphas), most_fits - len(alphas))
                alphas = np.concatenate((alphas, np.empty(more)))
                records = np.concatenate((records, np.zeros((more, 3, width))))
                status = _PAUSED
        if status not in (_IMPRECISE, _CYCLING):
            count = int(state[_RECORDED])
            return Fits(alphas[:count], records[:count, 0], records[:count, 1], records[:count, 2])
    raise FloatingPointError("the path cannot be followed through a tie that rounding has blurred")


def _lay_out(
    chosen: WorkingSet, penalty: Penalty, start: Fit, by_gram: bool, most_active: int
) -> tuple[Matrix, Indices, Matrix]:
    """The factor's storage, the order of its columns (active ones first) and their table."""
    width = len(chosen)
    order = (start.signs == 0).argsort(kind="stable")
    columns = chosen.columns[order]
    table = np.zeros((_EVENT + 1, width))
    table[_FACTOR] = penalty.factors[columns]
    table[_SIGN] = start.signs[order]
    table[_NORM] = chosen.norms[order]
    table[_RANK_TOL] = chosen.design.rank_tol[columns]
    if by_gram:
        table[_REMAINDER] = chosen.correlation[order]
        return np.empty((most_active, width + 2)), order, table
    factor = np.empty((len(chosen.y), width + 2))
    factor[:, :width] = chosen.design.take(columns)
    factor[:, width] = chosen.y
    return factor, order, table


@kernel
def _begin(
    factor: Matrix, gram: Matrix, order: Indices, table: Matrix, k: int, work: Vector
) -> int:
    """Factor the first k columns, and work out the others' gradients."""
    width = len(order)
    if len(gram) == 0:
        for i in range(k):
            reflect(factor, i, width + 1, work)
            _join(factor, table, i)
        _refresh_remainders(factor, table, k, work)
        return _PAUSED
    if k == 0:
        return _PAUSED
    for i in range(k):
        gather(factor[i, i:width], gram[order[i]], order[i:])
        factor[i, width] = table[_REMAINDER, i]
    if not cholesky(factor, 0, k, width + 1):
        return _IMPRECISE
    for i in range(k):
        _join(factor, table, i)
    return _PAUSED


@kernel
def _advance(
    factor: Matrix,
    gram: Matrix,
    order: Indices,
    table: Matrix,
    state: Vector,
    work: Vector,
    targets: Vector,
    alphas: Vector,
    records: Stack,
    drops: bool,
    positive: bool,
    most_active: int,
    most_entries: int,
    y_norm: float,
    y_floor: float,
) -> int:
    """Take steps, recording solutions in `alphas` and `records`, and say why it stopped."""
    width, by_rows = len(order), len(gram) == 0
    for _ in range(1 + int(_WORK_PER_CALL / (1 + factor.size))):
        alpha, k, count = state[_ALPHA], int(state[_SIZE]), int(state[_RECORDED])
        _solve_segment(factor, table, k, alpha)
        residual = unexplained(factor, k, width) if by_rows else y_norm
        noise = NOISE * residual if k < most_active and residual > y_floor else np.inf
        _time_entries(table, k, alpha, noise, positive)
        _time_drops(table, k, alpha, 10 * _NEGLIGIBLE * y_norm if drops else np.inf)
        while True:
            column = _first_event(table[_EVENT], order)
            if column < k or not by_rows:
                break
            outside = unexplained(factor, k, column)
            real = abs(table[_REMAINDER, column]) > NOISE * outside * y_norm
            if real and outside > table[_RANK_TOL, column]:
                break
            table[_EVENT, column] = 0.0
        knot = table[_EVENT, column] if column >= 0 else 0.0
        tied = knot >= alpha * (1 - _TIE)
        knot = alpha if tied else knot

        seen = state[_REPEAT] > 0 and knot >= alpha * (1 - 1e-9)
        while count < len(alphas):
            at = targets[count] if len(targets) else knot
            if seen or at < knot * (1 - _TIE):
                break
            alphas[count] = at
            _record(records[count], table, order, k, alpha - at, _NEGLIGIBLE * y_norm, drops)
            if 0 <= column < k and at == knot:
                records[count, 0, order[column]] = 0.0
            count, seen = count + 1, len(targets) == 0
        recorded_now = count > state[_RECORDED]
        state[_ALPHA], state[_RECORDED] = knot, count
        state[_REPEAT] = 1.0 if count == len(alphas) else 0.0
        if column < 0:
            return _FINISHED
        if count == len(alphas):
            return _FULL
        if recorded_now and state[_ENTRIES] >= most_entries:
            return _ENOUGH

        state[_STALLS] = state[_STALLS] + 1 if tied else 0.0
        if state[_STALLS] > 100 + 20 * width:
            return _CYCLING
        if column < k:
            _leave(factor, order, table, column, k)
            state[_SIZE] -= 1
        else:
            if not _enter(factor, gram, order, table, column, k, work):
                return _IMPRECISE
            state[_SIZE] += 1
            state[_ENTRIES] += 1
        if by_rows:
            _refresh_remainders(factor, table, int(state[_SIZE]), work)
    return _PAUSED


@subroutine
def _solve_segment(factor: Matrix, table: Matrix, k: int, alpha: float) -> None:
    """Back-substitute for the coefficients at `alpha` and their slopes, in one sweep of R."""
    width = table.shape[1]
    for i in range(k - 1, -1, -1):
        row, coef, slope = factor[i, i + 1 : k], table[_COEF, i + 1 :], table[_SLOPE, i + 1 :]
        coef_sum = slope_sum = 0.0
        for j in range(len(row)):
            coef_sum += row[j] * coef[j]
            slope_sum += row[j] * slope[j]
        z, u, reciprocal = factor[i, width], factor[i, width + 1], 1.0 / factor[i, i]
        table[_COEF, i] = (z - alpha * u - coef_sum) * reciprocal
        table[_SLOPE, i] = (u - slope_sum) * reciprocal


@subroutine
def _time_entries(table: Matrix, k: int, alpha: float, noise: float, positive: bool) -> None:
    """The penalty at which each inactive column's gradient meets its bound, or 0."""
    remainder, rate, events = table[_REMAINDER, k:], table[_RATE, k:], table[_EVENT, k:]
    factors, norms = table[_FACTOR, k:], table[_NORM, k:]
    for j in range(len(events)):
        excess = remainder[j] if positive else abs(remainder[j])
        closing = factors[j] - (rate[j] if remainder[j] > 0 else -rate[j])
        meets = excess / closing if closing * alpha > excess else alpha
        events[j] = meets if excess > noise * norms[j] else 0.0


@subroutine
def _time_drops(table: Matrix, k: int, alpha: float, noise: float) -> None:
    """The penalty at which each active coefficient reaches zero, or 0."""
    coef, slope, events = table[_COEF], table[_SLOPE], table[_EVENT]
    signs, norms = table[_SIGN], table[_NORM]
    for j in range(k):
        overshoot = -signs[j] * (coef[j] + alpha * slope[j])
        closing = -signs[j] * slope[j]
        meets = overshoot / closing if closing * alpha > overshoot else alpha
        events[j] = meets if overshoot * norms[j] > noise else 0.0


@subroutine
def _first_event(events: Vector, order: Indices) -> int:
    """The position of the next column to enter or leave, or -1 at the end of the path."""
    # Non-negative doubles sort like their bits, and a maximum of integers vectorises.
    bits, largest = events.view(np.int64), 0
    for j in range(len(bits)):
        largest = max(largest, bits[j])
    if largest == 0:
        return -1
    threshold, first = largest - int(_TIE * 2**52), 2**62
    for j in range(len(bits)):
        first = min(first, (order[j] << 31) + j if bits[j] >= threshold else 2**62)
    return first & (2**31 - 1)


@subroutine
def _record(
    record: Matrix, table: Matrix, order: Indices, k: int, fall: float, noise: float, signed: bool
) -> None:
    for i in range(k):
        value = table[_COEF, i] + fall * table[_SLOPE, i]
        size = value * table[_SIGN, i] if signed else abs(value)
        column = np.uint64(order[i])
        record[0, column] = value if size * table[_NORM, i] > noise else 0.0
        record[1, column] = table[_SIGN, i]
        record[2, column] = table[_SLOPE, i]


@subroutine
def _enter(
    factor: Matrix, gram: Matrix, order: Indices, table: Matrix, column: int, k: int, work: Vector
) -> bool:
    """Make `column` active. False if the Gram matrix cannot tell it from the active columns."""
    width = len(order)
    swap_columns(factor, k if len(gram) else len(factor), k, column)
    swap_columns(table, _COEF, k, column)
    order[k], order[column] = order[column], order[k]
    table[_SIGN, k] = math.copysign(1.0, table[_REMAINDER, k])
    if len(gram) == 0:
        reflect(factor, k, width + 1, work)
    else:
        row = factor[k, k:width]
        gather(row, gram[order[k]], order[k:])
        for i in range(k):
            work[i] = -factor[i, k]
        add_rows(row, work[:k], factor, 0, k)
        if row[0] * LARGEST_SAFE_CONDITION <= table[_NORM, k] ** 2:
            return False
        reciprocal = 1.0 / math.sqrt(row[0])
        for j in range(len(row)):
            row[j] *= reciprocal
        factor[k, width] = table[_REMAINDER, k] * reciprocal
    _join(factor, table, k)
    return True


@subroutine
def _join(factor: Matrix, table: Matrix, k: int) -> None:
    """Extend u by the new row k, and pass that row on to the later columns' gradients."""
    width = table.shape[1]
    u = (table[_SIGN, k] * table[_FACTOR, k] - table[_RATE, k]) / factor[k, k]
    factor[k, width + 1] = u
    add_multiple(table[_RATE, k:], u, factor[k, k:])
    add_multiple(table[_REMAINDER, k:], -factor[k, width], factor[k, k:])


@subroutine
def _leave(factor: Matrix, order: Indices, table: Matrix, column: int, k: int) -> None:
    width, last = len(order), k - 1
    qr_delete(factor, column, k, width + 2)
    move_to_end(order, column, last)
    for row in range(_COEF):
        move_to_end(table[row], column, last)
    table[_REMAINDER, last] = 0.0
    table[_RATE, last] = table[_SIGN, last] * table[_FACTOR, last]
    add_multiple(table[_RATE, last:], -factor[last, width + 1], factor[last, last:])
    add_multiple(table[_REMAINDER, last:], factor[last, width], factor[last, last:])


@subroutine
def _refresh_remainders(factor: Matrix, table: Matrix, k: int, work: Vector) -> None:
    """Recompute them from the unexplained parts, which is accurate even when those are tiny."""
    for i in range(k, len(factor)):
        work[i] = factor[i, table.shape[1]]
    fill(table[_REMAINDER, k:], 0.0)
    add_rows(table[_REMAINDER, k:], work[k : len(factor)], factor, k, k)
