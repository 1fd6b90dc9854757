"""Descend on |y - Z b|^2 / 2 + alpha * sum |b_j|^q, for q other than 1.

Sweeps of exact one-coordinate minimisers alternate with Newton steps on the coefficients that
are away from zero. Both lower the objective. The sweeps settle which coefficients those are and
prove the end, and the Newton steps get there however correlated the columns.
"""

import math

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import NOISE, Indices, Matrix, Vector
from shrinkpath.linalg.cholesky import INVERTED_AT_ONCE, cholesky, inverse_diagonal
from shrinkpath.linalg.qr_update import back_substitute, forward_substitute
from shrinkpath.linalg.ridged import BLOCK_ROWS, fill_over_columns, fill_over_rows
from shrinkpath.linalg.vectors import add_multiple, dot, fill
from shrinkpath.runtime.kernel import kernel, subroutine
from shrinkpath.runtime.threads import checkpoint

_MOST_ROUNDS = 5000
_CANCELLING, _FINAL_STEPS, _SETTLED = 100.0, 6, 1e-10
_WORK_PER_CALL = 2e9
# A coefficient whose penalty curves this much more than its loss is left to the sweeps.
_STIFF = 1e9
# The least curvature of a penalty, relative to the loss. Woodbury's identity divides by it.
_FLATTEST, _FLATTEST_OVER_ROWS = 1e-14, 1e-11

# Rows of the table of columns. All but the first follow the order of the active ones.
_SQUARE, _SIZE, _CURVATURE, _RIDGE, _STEP, _MOVE = range(6)
_NO_GRAM = np.empty((0, 0))


class Descent:
    """The problem on some columns of a design, or all of them."""

    def __init__(self, design: Design, q: float, columns: Indices | None = None) -> None:
        Z = design.take(np.arange(design.p) if columns is None else columns)
        self.vectors, self.y, self.q = np.ascontiguousarray(Z.T), design.Y[0], q
        m, width = Z.shape
        self.gram = Z.T @ Z if width <= m else _NO_GRAM
        self.table = np.empty((_MOVE + 1, width))
        self.table[_SQUARE] = np.einsum("ij,ij->j", Z, Z)
        size = min(m, width)
        self.work = (
            np.empty((size, size)),
            np.empty((BLOCK_ROWS if width > m else 1, m)),
            np.empty(m),
            np.empty(width, dtype=np.int64),
            np.empty((size, INVERTED_AT_ONCE)),
        )
        self.rounds_per_call = min(1 + int(_WORK_PER_CALL / (1 + Z.size * size)), _MOST_ROUNDS)
        self.outcome = np.zeros(2)

    def residuals(self, coef: Matrix) -> Matrix:
        return self.y - coef @ self.vectors

    def run(self, b: Vector, alpha: float, count_df: bool = False) -> tuple[float, float]:
        """Move `b` to the optimum below it. Returns its error and, if wanted, its df."""
        problem = self.vectors, self.gram, self.y, alpha, self.q
        for _ in range(0, _MOST_ROUNDS, self.rounds_per_call):
            checkpoint()
            if _descend(
                *problem, b, self.table, *self.work, self.rounds_per_call, count_df, self.outcome
            ):
                return self.outcome[0], self.outcome[1]
        raise FloatingPointError(
            f"no fit at alpha={alpha:g} meets the optimality conditions: "
            "the columns are too close to dependent for so small a penalty"
        )


def entry_penalties(pulls: Matrix, squares: Vector, q: float) -> Matrix:
    """For q < 1, the penalty below which a column with this |z'residual| and |z|^2 leaves zero."""
    jumps = pulls / squares * (2 * (1 - q) / (2 - q))
    return squares * jumps ** (2 - q) / (2 * (1 - q))


@kernel
def _descend(
    vectors: Matrix,
    gram: Matrix,
    y: Vector,
    alpha: float,
    q: float,
    b: Vector,
    table: Matrix,
    hessian: Matrix,
    block: Matrix,
    residual: Vector,
    positions: Indices,
    work: Matrix,
    rounds: int,
    count_df: bool,
    outcome: Vector,
) -> bool:
    """Update `b`. If it gets to the end, say so and put the error and the df in `outcome`."""
    fill(residual, 0.0)
    add_multiple(residual, 1.0, y)
    for j in range(len(b)):
        if b[j] != 0:
            add_multiple(residual, -b[j], vectors[j])
    y_norm = math.sqrt(dot(y, y))
    for _ in range(rounds):
        largest_move, total = _sweep(vectors, table[_SQUARE], residual, b, alpha, q)
        done = largest_move <= NOISE * (y_norm + total)
        # Sweeps are blind to directions in which large coefficients cancel, so those get more
        # Newton steps. A step that a zero blocked is retaken at once, or the sweep would undo it.
        again, spare = not done or count_df or total > _CANCELLING * y_norm, _FINAL_STEPS
        size = k = 0
        while again:
            k = _gather_active(b, table, alpha, q, positions)
            active, image = positions[:k], block[0]
            size = _factor(hessian, gram, vectors, table, active, block)
            if size == 0:
                break
            _newton_step(hessian, size, vectors, table, active, residual, b, q, image)
            again = _search_line(vectors, table, active, residual, b, alpha, q, image)
            if done:
                spare -= 1
                again = spare > 0 and dot(image, image) > (_SETTLED * y_norm) ** 2
        if done:
            outcome[0] = dot(residual, residual)
            outcome[1] = _trace_of_hat(hessian, table, size, k, work) if size and count_df else 0.0
            return True
    return False


@subroutine
def _sweep(
    vectors: Matrix, squares: Vector, residual: Vector, b: Vector, alpha: float, q: float
) -> tuple[float, float]:
    """Minimise over each coefficient in turn. Returns the largest move, and sum |b_j| |z_j|."""
    largest = total = 0.0
    for j in range(len(b)):
        target = b[j] + dot(residual, vectors[j]) / squares[j]
        new = math.copysign(_shrink(abs(target), alpha / squares[j], q, abs(b[j])), target)
        norm = math.sqrt(squares[j])
        total += abs(new) * norm
        if new != b[j]:
            largest = max(largest, abs(new - b[j]) * norm)
            add_multiple(residual, b[j] - new, vectors[j])
            b[j] = new + 0.0
    return largest, total


@subroutine
def _shrink(target: float, weight: float, q: float, x: float) -> float:
    """The global minimiser of (x - target)^2 / 2 + weight x^q over x >= 0, from the guess x."""
    if q == 1.5:  # the default, and a quadratic in the root of x
        half = 0.75 * weight
        return (target / (half + math.hypot(half, math.sqrt(target)))) ** 2 if target > 0 else 0.0
    if q < 1:
        jump = (2 * weight * (1 - q)) ** (1 / (2 - q))
        # At a tie the coefficient stays as it is, so that rounding cannot toggle it.
        if target <= jump * (2 - q) / (2 * (1 - q)) * (1 + (1e-12 if x == 0 else -1e-12)):
            return 0.0
        ceiling = target
        x = x if x > jump else target
    else:
        ceiling = min(target, (target / (weight * q)) ** (1 / (q - 1)))
        if ceiling < 1e-300:
            return 0.0
        x = x if x > 0 else ceiling
    # Newton's method on log(x + weight q x^(q - 1)), which is convex and near linear in log x.
    for _ in range(100):
        x = min(x, ceiling)
        pull = weight * q * x ** (q - 1)
        step = math.log(target / (x + pull)) * (x + pull) / (x + (q - 1) * pull)
        x *= math.exp(step)
        if abs(step) < 1e-8:
            break
    return x


@subroutine
def _gather_active(b: Vector, table: Matrix, alpha: float, q: float, active: Indices) -> int:
    """List the coefficients for a Newton step, with the size and curvature of each penalty."""
    k = 0
    for j in range(len(b)):
        if b[j] != 0 or q > 2:
            slope = alpha * (math.sqrt(abs(b[j])) if q == 1.5 else abs(b[j]) ** (q - 1))
            curvature = q * (q - 1) * slope / abs(b[j]) if b[j] != 0 else 0.0
            if curvature < _STIFF * table[_SQUARE, j]:
                active[k], table[_SIZE, k], table[_CURVATURE, k] = j, slope * abs(b[j]), curvature
                k += 1
    return k


@subroutine
def _factor(
    hessian: Matrix,
    gram: Matrix,
    vectors: Matrix,
    table: Matrix,
    active: Indices,
    block: Matrix,
) -> int:
    """Factor the Hessian, or a positive definite stand-in. Returns the factor's size."""
    k, ridge = len(active), table[_RIDGE]
    size = min(k, vectors.shape[1])
    flattest = _FLATTEST_OVER_ROWS if size < k else -np.inf
    while k > 0 and flattest < 1:
        for i in range(k):
            curvature, square = table[_CURVATURE, i], table[_SQUARE, active[i]]
            least = flattest if curvature < 0 else max(flattest, _FLATTEST)
            ridge[i] = max(curvature, least * square)
        if size < k:
            fill_over_rows(hessian, vectors, active, ridge, block)
            for i in range(size):
                hessian[i, i] += 1.0
        else:
            fill_over_columns(hessian, gram, vectors, active, ridge)
        if cholesky(hessian, 0, size, size):
            return size
        flattest = 100 * max(flattest, _FLATTEST)
    return 0


@subroutine
def _newton_step(
    hessian: Matrix,
    size: int,
    vectors: Matrix,
    table: Matrix,
    active: Indices,
    residual: Vector,
    b: Vector,
    q: float,
    image: Vector,
) -> None:
    step, ridge, over_rows = table[_STEP], table[_RIDGE], size < len(active)
    fill(image, 0.0)
    for i in range(len(active)):
        j = active[i]
        step[i] = dot(residual, vectors[j]) - (q * table[_SIZE, i] / b[j] if b[j] != 0 else 0.0)
        if over_rows:
            add_multiple(image, step[i] / ridge[i], vectors[j])
    values = image if over_rows else step
    forward_substitute(hessian, size, values)
    back_substitute(hessian, size, values)
    for i in range(len(active) if over_rows else 0):
        step[i] = (step[i] - dot(image, vectors[active[i]])) / ridge[i]


@subroutine
def _search_line(
    vectors: Matrix,
    table: Matrix,
    active: Indices,
    residual: Vector,
    b: Vector,
    alpha: float,
    q: float,
    image: Vector,
) -> bool:
    """Take the longest share of the step that lowers the objective, if any does.

    For q < 2 the quadratic model fails at zero, so a coefficient that gets there stops. Returns
    whether that happened and the step was cut short.
    """
    step, move = table[_STEP], table[_MOVE]
    first_stop = length = 1.0
    for i in range(len(active) if q < 2 else 0):
        if step[i] / b[active[i]] < -1:
            first_stop = min(first_stop, -b[active[i]] / step[i])
    for attempt in range(60):
        fill(image, 0.0)
        # The change is summed directly: it is far below the rounding of the objective itself.
        change = 0.0
        for i in range(len(active)):
            old = b[active[i]]
            move[i] = length * step[i]
            ratio = move[i] / old
            if q < 2 and ratio <= -1 + 1e-15:
                move[i] = -old
                change -= table[_SIZE, i]
            elif abs(ratio) < 0.5:
                change += table[_SIZE, i] * math.expm1(q * math.log1p(ratio))
            else:
                change += alpha * abs(old + move[i]) ** q - table[_SIZE, i]
            add_multiple(image, move[i], vectors[active[i]])
        if change + dot(image, image) / 2 - dot(image, residual) < 0:
            add_multiple(residual, -1.0, image)
            for i in range(len(active)):
                b[active[i]] += move[i]
            return first_stop <= length < 1
        skip = length > first_stop and (attempt >= 8 or length / 2 < first_stop)
        length = first_stop if skip else length / 2
    return False


@subroutine
def _trace_of_hat(hessian: Matrix, table: Matrix, size: int, k: int, work: Matrix) -> float:
    """The sum of d fitted / d y, which is trace(Z inverse(Hessian) Z')."""
    df, diagonal = float(size), table[_STEP, :size]
    inverse_diagonal(hessian, size, 0, diagonal, work)
    for i in range(size):
        df -= diagonal[i] * (1.0 if size < k else table[_RIDGE, i])
    return max(df, 0.0)
