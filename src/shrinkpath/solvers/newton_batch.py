"""The proximal Newton loop: a batch of penalties shares each pass over the rows, and one Hessian.

A step minimises a quadratic model through an *anchor*: some coefficients and their gradient. The
first anchor is extrapolated from earlier solutions. Later ones mix the fit's own points, which
corrects an old Hessian as conjugate gradients would. A new one is made when that is cheaper.
"""

import math
from typing import NamedTuple

import numpy as np

from shrinkpath.linalg.arrays import NOISE, Indices, Matrix, Stack, Vector
from shrinkpath.linalg.vectors import add_multiple, copy, dot
from shrinkpath.penalties.base import Parameters
from shrinkpath.penalties.dispatch import change, kkt_violation
from shrinkpath.runtime.kernel import inlined, kernel, subroutine
from shrinkpath.solvers.model_step import Model, minimise, pose
from shrinkpath.solvers.row_sums import Rows, Space, fill_sums

FINISHED, FAILED, PAUSED, WANTS_HESSIAN, WANTS_STEPS, WANTS_SUMS = range(6)
"""Why `advance` returns. The caller does what it wants, and calls again."""
STATUS, FIRST, STOP, PENDING, SIZE, _STEP, _EXACT, _STRAYS, _DEBT, HESSIANS = range(10)
"""The entries of `Batch.counts`."""
CURVATURE, DAMPING = range(2)
"""The entries of `Batch.scales`."""

_MOST_STEPS, _REMEMBERED = 1000, 6
# With a Hessian of its own, a fit would take about this many steps.
_FEWEST_STEPS = 3
# Curvature can underflow. More than this would share a coefficient among copies of a column.
FLATTEST = 1e-15


class Task(NamedTuple):
    """A row of `points` has coefficients, the gradient there, and the value of the loss."""

    penalty: Parameters
    norms: Vector
    alphas: Vector
    """For each point. NaN marks a known point that is no solution."""
    limits: Vector
    """The violation of optimality that is allowed, for a column of unit length."""
    points: Matrix
    residual_size: float
    offset_size: float
    least_curvature: float
    ridge: float
    """The share of its diagonal that is added to each Hessian."""
    price: float
    """Of a Hessian, in steps of one fit. If 0, every step has its own and starts from its fit."""
    most_active: int


class Batch(NamedTuple):
    """Fits `FIRST` to `STOP` are under way, each in a slot."""

    counts: Indices
    scales: Vector
    pending: Indices
    """The slots of the unfinished fits. `trials` and `sums` follow this order."""
    trials: Matrix
    sums: Matrix
    anchors: Matrix
    foreseen: Matrix
    """The model's gradient at the trial."""
    excess: Vector
    """The largest violation of optimality, over what is allowed."""
    history: Stack
    """A point has its coefficients, gradient and the model's error in that. The first is the last
    trial, and the rest are differences of such points, conjugate to each other."""
    depths: Indices
    centre: Matrix
    """Where the Hessian is wanted."""
    hessian: Stack
    squares: Vector
    work: Vector

    @classmethod
    def empty(cls, task: Task, slots: int, known: int, hessians: int) -> "Batch":
        k, width = len(task.norms), len(task.penalty.factors)
        counts = np.zeros(HESSIANS + 1, np.int64)
        counts[: SIZE + 1] = PAUSED, known, known, 0, min(slots, 2)
        return cls(
            counts=counts,
            scales=np.array([task.least_curvature, 1.0]),
            pending=np.empty(slots, np.int64),
            trials=np.empty((slots, k)),
            sums=np.empty((slots, k + 1)),
            anchors=np.empty((slots, 2 * k)),
            foreseen=np.empty((slots, k)),
            excess=np.empty(slots),
            history=np.empty((slots, _REMEMBERED + 1, 3 * k)),
            depths=np.empty(slots, np.int64),
            centre=np.empty((1, k)),
            hessian=np.empty((hessians, k, k)),
            squares=task.least_curvature * task.norms[k - width :] ** 2,
            work=np.empty(3 * k),
        )


@kernel
def advance(task: Task, batch: Batch, model: Model, rows: Rows, space: Space, steps: int) -> int:
    """Take some steps. Without any `rows`, or any slots in `model`, it asks for their work."""
    counts, n, k = batch.counts, len(rows.shares), len(task.norms)
    for _ in range(steps):
        status = counts[STATUS]
        if status in (WANTS_SUMS, PAUSED):
            wants_hessian = status == WANTS_SUMS and _judge(task, batch)
            status = WANTS_HESSIAN if wants_hessian else WANTS_STEPS
            status = status if counts[PENDING] else _next_batch(task, batch)
            status = counts[STATUS] = (
                FAILED if counts[PENDING] and counts[_STEP] >= _MOST_STEPS else status
            )
        elif status == WANTS_HESSIAN:
            status = counts[STATUS] = WANTS_STEPS
            _condition(task, batch)
            if len(model.factors):
                pose(model, batch.hessian[0], batch.squares)
        else:
            status = counts[STATUS] = WANTS_SUMS
            y_norm = task.residual_size / math.sqrt(batch.scales[CURVATURE])
            for i in range(counts[PENDING] if len(model.factors) else 0):
                slot, trial = batch.pending[i], batch.trials[i]
                row, anchor = counts[FIRST] + slot, batch.anchors[slot]
                near = batch.trials[i - 1] if i and not counts[_STEP] else task.points[row]
                for j in range(k):
                    trial[j] = anchor[j] if anchor[j] * near[j] > 0 else near[j]
                alphas, foreseen = task.alphas[row : row + 1], batch.foreseen[slot]
                minimise(model, slot, task.penalty, alphas, y_norm, anchor, trial, foreseen)
        if status < PAUSED or not (len(model.factors) if status == WANTS_STEPS else n):
            return status
        if status != WANTS_STEPS:
            fits = counts[PENDING] if status == WANTS_SUMS else 0
            coef = batch.trials[:fits] if fits else batch.centre
            fill_sums(rows, 0, n, coef, batch.sums[:fits], batch.hessian, space)
    return PAUSED


@inlined
def _next_batch(task: Task, batch: Batch) -> int:
    counts, k = batch.counts, len(task.norms)
    while not counts[PENDING]:
        active = 0
        for b in task.points[counts[STOP] - 1, :k]:
            active += b != 0
        if counts[STOP] == len(task.alphas) or active > task.most_active:
            return FINISHED
        _begin(task, batch)
    if counts[HESSIANS] and counts[_DEBT] < task.price:
        return WANTS_STEPS
    middle = batch.pending[counts[PENDING] // 2]
    copy(batch.centre[0], batch.anchors[middle])
    counts[_EXACT] = counts[PENDING] == 1
    for j in range(k):
        counts[_EXACT] &= batch.centre[0, j] == task.points[counts[FIRST] + middle, j]
    return WANTS_HESSIAN


@inlined
def _begin(task: Task, batch: Batch) -> None:
    """The next batch is larger if one Hessian served the last."""
    counts, alphas, points = batch.counts, task.alphas, task.points
    if counts[FIRST] < counts[STOP]:
        size = counts[SIZE] // 2 if counts[_STRAYS] > 1 else counts[SIZE] * (2 - counts[_STRAYS])
        counts[SIZE] = min(max(size, 1), len(batch.pending))
    first, last = counts[STOP], counts[STOP] - 1
    counts[FIRST], counts[STOP] = first, min(first + counts[SIZE], len(alphas))
    counts[_STEP] = counts[_STRAYS] = counts[_EXACT] = 0
    for row in range(first, counts[STOP]):
        slot, anchor = row - first, batch.anchors[row - first]
        copy(points[row], points[last])
        batch.excess[slot], batch.depths[slot] = _excess(task, batch, row), 0
        if batch.excess[slot] <= 1:
            continue
        batch.pending[counts[PENDING]] = slot
        counts[PENDING] += 1
        copy(anchor, points[last])
        # A parabola through solutions as far apart as the new one is ahead, or else a line.
        gap = max(min(slot + 1, last // 2), 1)
        second, third = max(last - gap, 0), max(last - 2 * gap, 0)
        ahead, back = alphas[row] - alphas[last], alphas[second] - alphas[last]
        further = alphas[third] - alphas[last]
        if task.price and back > 0 and -ahead < 8 * back:
            near, far = ahead / back, ahead * (ahead - back) / (further * (further - back))
            if further > back and far < 4:
                near -= far * further / back
                add_multiple(anchor, far, points[third])
                add_multiple(anchor, -far, points[last])
            add_multiple(anchor, near, points[second])
            add_multiple(anchor, -near, points[last])


@inlined
def _judge(task: Task, batch: Batch) -> bool:
    """Keep the trials that lower the objective. True if the next steps need a new Hessian."""
    counts, k = batch.counts, len(task.norms)
    f, left, remaining, is_stuck = k - len(batch.squares), 0, 0.0, False
    for i in range(counts[PENDING]):
        slot, trial, sums = batch.pending[i], batch.trials[i], batch.sums[i]
        row, before = counts[FIRST] + slot, batch.excess[slot]
        point = task.points[row]
        rise = sums[k] - point[-1] + change(task.penalty, task.alphas[row], point[f:k], trial[f:])
        # The loss moves with eta by the residual, however large the coefficients are.
        size = _size(task, point)
        rounding = abs(point[-1]) + size * (4 * task.residual_size + _noise(task, batch, size))
        if rise <= NOISE * rounding:
            copy(point[:k], trial)
            copy(point[k:], sums)
            batch.excess[slot] = _excess(task, batch, row)
            if i == 0:
                batch.scales[DAMPING] = max(batch.scales[DAMPING] / 3, 1.0)
            if batch.excess[slot] <= 1:
                continue
            _mix(batch, slot, point, task.price > 0)
        else:
            copy(batch.anchors[slot], point)
            batch.depths[slot] = 0
            is_stuck |= i == 0
            batch.scales[DAMPING] *= 4.0 if i == 0 and counts[_EXACT] else 1.0
        batch.pending[left] = slot
        left += 1
        gain = math.log(before / batch.excess[slot])
        remaining += math.log(batch.excess[slot]) / gain if gain > 1e-3 else 1e3
    counts[_STEP] += 1
    counts[_DEBT] += left if counts[_STEP] >= _FEWEST_STEPS else 0
    counts[PENDING], counts[_EXACT] = left, 0
    is_slow = counts[_STEP] > 1 and remaining > task.price + _FEWEST_STEPS * left
    if not left or not (is_stuck or is_slow or task.price == 0):
        return False
    # The first fit can insist on its own Hessian, so it always gets on.
    counts[_EXACT] = is_stuck or left == 1 or counts[_STRAYS] > 1
    counts[_STRAYS] += 1
    slot = batch.pending[0 if counts[_EXACT] else left // 2]
    copy(batch.centre[0], task.points[counts[FIRST] + slot])
    copy(batch.anchors[slot], task.points[counts[FIRST] + slot])
    batch.depths[slot] = 0
    return True


@subroutine
def _mix(batch: Batch, slot: int, point: Vector, remembers: bool) -> None:
    """Anchor the slot's next step at the best point that its remembered points span."""
    history, mixed, k = batch.history[slot], batch.work, batch.foreseen.shape[1]
    copy(mixed[: 2 * k], point)
    copy(mixed[2 * k :], point[k:])
    add_multiple(mixed[2 * k :], -1.0, batch.foreseen[slot])
    depth = batch.depths[slot] if remembers else 0
    for j in range(k if depth else 0):  # past a kink, the errors are no longer comparable
        depth = depth if np.sign(mixed[j]) == np.sign(history[0, j]) else 0
    if depth:
        depth = 1 if depth > _REMEMBERED else depth
        new = history[depth]
        copy(new, mixed)
        add_multiple(new, -1.0, history[0])
        for old in history[1:depth]:
            add_multiple(new, -dot(old[:k], new[2 * k :]) / dot(old[:k], old[2 * k :]), old)
        depth = depth if dot(new[:k], new[2 * k :]) < 0 else 0
    copy(history[0], mixed)
    for old in history[1 : depth + 1]:
        add_multiple(mixed, -dot(old[:k], mixed[2 * k :]) / dot(old[:k], old[2 * k :]), old)
    copy(batch.anchors[slot], mixed)
    batch.depths[slot] = depth + 1


@inlined
def _condition(task: Task, batch: Batch) -> None:
    """Damp a new Hessian, and keep it positive definite."""
    counts, scales, norms = batch.counts, batch.scales, task.norms
    counts[HESSIANS], counts[_DEBT] = counts[HESSIANS] + 1, 0
    if not len(batch.hessian):
        return
    hessian, largest = batch.hessian[0], task.least_curvature
    for j in range(len(norms)):
        largest = max(largest, hessian[j, j] / norms[j] ** 2)
    # It sets the rounding that is allowed, which a wild extrapolation must not loosen.
    scales[CURVATURE] = largest if counts[_EXACT] else min(largest, 2 * scales[CURVATURE])
    # Fixed coefficients may separate some rows. With this much more curvature, they stay put in a
    # direction whose gradient is already within the limit, instead of drifting off along the path.
    allowed = task.limits[counts[FIRST]] / max(task.residual_size, 1e-300)
    for j in range(len(norms)):
        least = FLATTEST + allowed * (j < len(norms) - len(batch.squares))
        hessian[j, j] += task.ridge * hessian[j, j] + least * largest * norms[j] ** 2
        if scales[DAMPING] > 1:
            add_multiple(hessian[j, j:], scales[DAMPING] - 1, hessian[j, j:])


@subroutine
def _size(task: Task, coef: Vector) -> float:
    size = task.offset_size
    for j in range(len(task.norms)):
        size += abs(coef[j]) * task.norms[j]
    return size


@subroutine
def _noise(task: Task, batch: Batch, size: float) -> float:
    """The rounding error of a gradient, for a column of unit length."""
    return 4 * NOISE * (task.residual_size + batch.scales[CURVATURE] * size)


@subroutine
def _excess(task: Task, batch: Batch, row: int) -> float:
    point, k, work = task.points[row], len(task.norms), batch.work
    f, worst = k - len(batch.squares), 0.0
    coef, gradient = point[f:k], point[k + f : 2 * k]
    kkt_violation(task.penalty, task.alphas[row], coef, gradient, batch.squares, work[f:k])
    for j in range(f):
        work[j] = abs(point[k + j])
    for j in range(k):
        violation = work[j] / task.norms[j]
        worst = max(worst, violation) if violation == violation else np.inf
    # The bound on rounding is generous, so a limit a little below it is worth a few steps.
    limit, noise = task.limits[row], _noise(task, batch, _size(task, point))
    is_worth_trying = limit > noise / 100 and batch.counts[_STEP] < 3 * _FEWEST_STEPS
    return worst / (limit if is_worth_trying else max(limit, noise, 1e-300))
