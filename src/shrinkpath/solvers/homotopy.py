"""Follow the piecewise-linear path of LAR or the lasso from one knot to the next.

With active columns A, signs s and R'R = Z_A'Z_A, let z = inv(R') Z_A'y, u = inv(R') (s * factors)
and W = inv(R') Z_A'Z. Until the active set changes,

    coefficients(alpha) = inv(R) (z - alpha u)
    gradient(alpha) = (Z'y - W'z) + alpha W'u = remainder + alpha * rate.

One matrix holds [R W z u], so a column enters by one new row and leaves by Givens rotations. The
new row comes from the Gram matrix or, when that would lose digits, from a Householder reflection.
"""

import math
from typing import NamedTuple

import numpy as np

from shrinkpath.linalg.arrays import NOISE, Indices, Matrix, Vector
from shrinkpath.linalg.cholesky import cholesky
from shrinkpath.linalg.conditioning import LARGEST_SAFE_CONDITION
from shrinkpath.linalg.qr_update import qr_delete, reflect, unexplained
from shrinkpath.linalg.vectors import add_multiple, add_rows, gather, move_to_end, swap_columns
from shrinkpath.penalties.base import Penalty
from shrinkpath.runtime.kernel import kernel, subroutine
from shrinkpath.runtime.threads import checkpoint
from shrinkpath.solvers.problem import NO_MATRIX, Fit, Fits, WorkingSet

# Events this close, relatively, tie. The lowest column goes first, which cannot cycle (Murty).
_TIE = 1e-12
# A coefficient whose effect is below this share of the response is zero.
_NEGLIGIBLE = 1e-13
_WORK_PER_CALL = 5e8
_PAUSED, _FINISHED, _FULL, _ENOUGH, _IMPRECISE, _CYCLING = range(6)


class _Table(NamedTuple):
    """An entry for each column, in the order of the factor."""

    carried: Matrix
    """The next six as its rows, for moving a column."""
    remainder: Vector
    rate: Vector
    penalty_factor: Vector
    sign: Vector
    norm: Vector
    rank_tol: Vector
    coef: Vector
    slope: Vector
    event: Vector


def lars_homotopy(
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
    design, m, width = chosen.design, len(chosen.y), len(chosen)
    by_gram = chosen.by_gram or (not chosen.complete and width <= max(8 * m, 2048))
    most_active = min(design.rank_bound, width)
    scales = chosen.y_norm, float(design.standardizer.response_tol[0])
    limits = drops, penalty.positive, most_active, most_entries
    capacity = min(most_fits, 2 * most_active + 8 if targets is None else len(targets))
    design.budget.require((6 * capacity + m) * width, f"The path of {width:,} columns")
    factors, rank_tol = penalty.factors[chosen.columns], design.rank_tol[chosen.columns]
    described = factors, np.ascontiguousarray(start.signs), chosen.norms, rank_tol
    grid = np.empty(0) if targets is None else targets

    for gram in (chosen.gram, NO_MATRIX) if by_gram else (NO_MATRIX,):
        # The active columns come first.
        order, storage = (start.signs == 0).argsort(kind="stable"), np.zeros((9, width))
        factor = np.empty((most_active if len(gram) else m, width + 2))
        if not len(gram):
            factor[:, :width], factor[:, width] = design.take(chosen.columns[order]), chosen.y
        k, work = int(np.count_nonzero(start.signs)), np.empty(m + width + 2)
        alpha, counts = np.array([start.alpha]), np.array([k, 0, 0, 0, resumed], np.int64)
        fits = Fits(np.empty(capacity), *[np.zeros((capacity, width)) for _ in range(3)])
        path = factor, gram, order, storage
        correlation = chosen.correlation if len(gram) else np.zeros(width)
        status = _PAUSED if _begin(*path, correlation, *described, k, work) else _IMPRECISE
        while status == _PAUSED:
            checkpoint()
            status = _advance(*path, alpha, counts, work, grid, fits, *limits, *scales)
            if status == _FULL and targets is None and len(fits.alphas) < most_fits:
                more = min(len(fits.alphas), most_fits - len(fits.alphas))
                fits = Fits(*(np.concatenate((a, np.zeros_like(a[:more]))) for a in fits))
                status = _PAUSED
        if status not in (_IMPRECISE, _CYCLING):
            return fits if counts[1] == len(fits.alphas) else fits.first(counts[1])
    raise FloatingPointError("the path cannot be followed through a tie that rounding has blurred")


@subroutine
def _name_rows(a: Matrix) -> _Table:
    return _Table(a[:6], a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8])


@kernel
def _begin(
    factor: Matrix, gram: Matrix, order: Indices, storage: Matrix, correlation: Vector,
    factors: Vector, signs: Vector, norms: Vector, rank_tol: Vector, k: int, work: Vector,
) -> bool:  # fmt: skip
    """Fill the table and factor the first k columns. False if the Gram matrix cannot do that."""
    width, table = len(order), _name_rows(storage)
    for i in range(width):
        j = order[i]
        table.remainder[i], table.penalty_factor[i] = correlation[j], factors[j]
        table.sign[i], table.norm[i], table.rank_tol[i] = signs[j], norms[j], rank_tol[j]
    for i in range(k):
        if len(gram):
            gather(factor[i, i:width], gram[order[i]], order[i:])
            factor[i, width] = table.remainder[i]
        else:
            reflect(factor, i, width + 1, work)
    if len(gram) and not cholesky(factor, 0, k, width + 1):
        return False
    for i in range(k):
        _join(factor, table, i)
    return True


@kernel
def _advance(
    factor: Matrix, gram: Matrix, order: Indices, storage: Matrix, position: Vector,
    counts: Indices, work: Vector, targets: Vector, fits: Fits, drops: bool, positive: bool,
    most_active: int, most_entries: int, y_norm: float, y_floor: float,
) -> int:  # fmt: skip
    """Take steps from the alpha in `position`, fill rows of `fits`, and say why it stopped."""
    width, by_rows, alphas, status = len(order), len(gram) == 0, fits.alphas, _PAUSED
    table, alpha = _name_rows(storage), position[0]
    k, count, entries, stalls, repeated = counts
    for _ in range(1 + int(_WORK_PER_CALL / (1 + factor.size))):
        if by_rows:
            _refresh_remainders(factor, table, k, work)
        _solve_segment(factor, table, k, alpha)
        residual = unexplained(factor, k, width) if by_rows else y_norm
        noise = NOISE * residual if k < most_active and residual > y_floor else np.inf
        _time_entries(table, k, alpha, noise, positive)
        _time_drops(table, k, alpha, 10 * _NEGLIGIBLE * y_norm if drops else np.inf)
        while True:
            column = _first_event(table.event, order)
            if column < k or not by_rows:
                break
            outside = unexplained(factor, k, column)
            real = abs(table.remainder[column]) > NOISE * outside * y_norm
            if real and outside > table.rank_tol[column]:
                break
            table.event[column] = 0.0
        knot = table.event[column] if column >= 0 else 0.0
        tied = knot >= alpha * (1 - _TIE)
        knot = alpha if tied else knot

        seen, earlier = repeated > 0 and knot >= alpha * (1 - 1e-9), count
        while count < len(alphas):
            at = targets[count] if len(targets) else knot
            if seen or at < knot * (1 - _TIE):
                break
            alphas[count] = at
            _record(fits, count, table, order, k, alpha - at, _NEGLIGIBLE * y_norm, drops)
            if 0 <= column < k and at == knot:
                fits.coef[count, order[column]] = 0.0
            count, seen = count + 1, len(targets) == 0
        alpha, repeated, stalls = knot, int(count == len(alphas)), stalls + 1 if tied else 0
        if column < 0 or repeated:
            status = _FINISHED if column < 0 else _FULL
        elif count > earlier and entries >= most_entries:
            status = _ENOUGH
        elif stalls > 100 + 20 * width:
            status = _CYCLING
        elif column < k:
            _leave(factor, order, table, column, k)
            k -= 1
        elif _enter(factor, gram, order, table, column, k, work):
            k, entries = k + 1, entries + 1
        else:
            status = _IMPRECISE
        if status != _PAUSED:
            break
    position[0] = alpha
    counts[0], counts[1], counts[2], counts[3], counts[4] = k, count, entries, stalls, repeated
    return status


@subroutine
def _solve_segment(factor: Matrix, table: _Table, k: int, alpha: float) -> None:
    """Back-substitute for the coefficients at `alpha` and their slopes, in one sweep of R."""
    width = len(table.rate)
    for i in range(k - 1, -1, -1):
        row, coef, slope = factor[i, i + 1 : k], table.coef[i + 1 :], table.slope[i + 1 :]
        coef_sum = slope_sum = 0.0
        for j in range(len(row)):
            coef_sum += row[j] * coef[j]
            slope_sum += row[j] * slope[j]
        z, u, reciprocal = factor[i, width], factor[i, width + 1], 1.0 / factor[i, i]
        table.coef[i] = (z - alpha * u - coef_sum) * reciprocal
        table.slope[i] = (u - slope_sum) * reciprocal


@subroutine
def _time_entries(table: _Table, k: int, alpha: float, noise: float, positive: bool) -> None:
    """The penalty at which each inactive column's gradient meets its bound, or 0."""
    remainder, rate, events = table.remainder[k:], table.rate[k:], table.event[k:]
    factors, norms = table.penalty_factor[k:], table.norm[k:]
    for j in range(len(events)):
        excess = remainder[j] if positive else abs(remainder[j])
        closing = factors[j] - (rate[j] if remainder[j] > 0 else -rate[j])
        meets = excess / closing if closing * alpha > excess else alpha
        events[j] = meets if excess > noise * norms[j] else 0.0


@subroutine
def _time_drops(table: _Table, k: int, alpha: float, noise: float) -> None:
    """The penalty at which each active coefficient reaches zero, or 0."""
    coef, slope, events = table.coef, table.slope, table.event
    signs, norms = table.sign, table.norm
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
    fits: Fits,
    row: int,
    table: _Table,
    order: Indices,
    k: int,
    fall: float,
    noise: float,
    signed: bool,
) -> None:
    for i in range(k):
        value = table.coef[i] + fall * table.slope[i]
        size = value * table.sign[i] if signed else abs(value)
        column = np.uint64(order[i])
        fits.coef[row, column] = value if size * table.norm[i] > noise else 0.0
        fits.signs[row, column] = table.sign[i]
        fits.slopes[row, column] = table.slope[i]


@subroutine
def _enter(
    factor: Matrix, gram: Matrix, order: Indices, table: _Table, column: int, k: int, work: Vector
) -> bool:
    """Make `column` active. False if the Gram matrix cannot tell it from the active columns."""
    width = len(order)
    swap_columns(factor, k if len(gram) else len(factor), k, column)
    swap_columns(table.carried, len(table.carried), k, column)
    order[k], order[column] = order[column], order[k]
    table.sign[k] = math.copysign(1.0, table.remainder[k])
    if len(gram) == 0:
        reflect(factor, k, width + 1, work)
    else:
        row = factor[k, k:width]
        gather(row, gram[order[k]], order[k:])
        for i in range(k):
            work[i] = -factor[i, k]
        add_rows(row, work[:k], factor, 0, k)
        if row[0] * LARGEST_SAFE_CONDITION <= table.norm[k] ** 2:
            return False
        reciprocal = 1.0 / math.sqrt(row[0])
        for j in range(len(row)):
            row[j] *= reciprocal
        factor[k, width] = table.remainder[k] * reciprocal
    _join(factor, table, k)
    return True


@subroutine
def _join(factor: Matrix, table: _Table, k: int) -> None:
    """Extend u by the new row k, and pass that row on to the later columns' gradients."""
    width = len(table.rate)
    u = (table.sign[k] * table.penalty_factor[k] - table.rate[k]) / factor[k, k]
    factor[k, width + 1] = u
    add_multiple(table.rate[k:], u, factor[k, k:])
    add_multiple(table.remainder[k:], -factor[k, width], factor[k, k:])


@subroutine
def _leave(factor: Matrix, order: Indices, table: _Table, column: int, k: int) -> None:
    width, last = len(order), k - 1
    qr_delete(factor, column, k, width + 2)
    move_to_end(order, column, last)
    for row in range(len(table.carried)):
        move_to_end(table.carried[row], column, last)
    table.remainder[last] = 0.0
    table.rate[last] = table.sign[last] * table.penalty_factor[last]
    add_multiple(table.rate[last:], -factor[last, width + 1], factor[last, last:])
    add_multiple(table.remainder[last:], factor[last, width], factor[last, last:])


@subroutine
def _refresh_remainders(factor: Matrix, table: _Table, k: int, work: Vector) -> None:
    """Recompute them from the unexplained parts, which is accurate even when those are tiny."""
    for i in range(k, len(factor)):
        work[i] = factor[i, len(table.rate)]
    for j in range(k, len(table.rate)):
        table.remainder[j] = 0.0
    add_rows(table.remainder[k:], work[k : len(factor)], factor, k, k)
