"""A least-squares model that terms enter and leave, by updates of a triangular factor.

The matrix is [Z y T], laid out as in `linalg.qr_update`. With k columns in the model, T is
inverse(R') in its first k rows, and is rotated with R. That makes the two directions alike. Adding
a term gains the projection of y on the term's columns in the rows from k on. Dropping one loses the
projection of y on its columns of T in the rows before k.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import Indices, Mask, Matrix, Vector
from shrinkpath.linalg.gram_schmidt import orthonormalise, project_out
from shrinkpath.linalg.qr_update import back_substitute, qr_delete, unexplained
from shrinkpath.linalg.vectors import add_multiple, add_rows, dot, fill, move_to_end, swap_columns
from shrinkpath.methods.sparse_fits import SparseFit, term_starts
from shrinkpath.runtime.kernel import inlined, kernel, subroutine
from shrinkpath.runtime.threads import checkpoint

# A block of this many columns stays in the cache while it is reflected and then summed.
_BLOCK_COLUMNS = 512


class Changes(NamedTuple):
    """What moving each term would do. A term that cannot move has a NaN `norm`."""

    norm: Vector
    """Of the change in the fitted values: the error changes by its square."""
    rank: Vector
    """The number of directions gained or lost."""


class ActiveModel:
    """Starts empty. Terms are numbered from 0 among those that the design has."""

    def __init__(
        self, y: Vector, terms: Indices, rank_tol: Vector, rank_bound: int, price_drops: bool
    ) -> None:
        """With columns of zeros, labelled by `terms`. Only with `price_drops` is T kept."""
        p, n_rows = len(terms), len(y)
        self.rank_tol = rank_tol
        self.starts = term_starts(terms)
        self.holds = np.zeros(len(self.starts) - 1, dtype=bool)
        """Whether each term is in the model."""
        self.widths = self.starts[1:] - self.starts[:-1]
        self.term_of = np.arange(len(self.holds)).repeat(self.widths)
        self.k = 0
        self.order = np.arange(p)
        """The design's column at each position."""
        self._slots = np.arange(min(rank_bound, n_rows))  # each position's column of T
        self._aliased = 0  # columns of the model's terms that add nothing to it
        self.matrix = np.zeros((n_rows, p + 1 + price_drops * len(self._slots)))
        self.matrix[:, p] = y
        self._work = np.empty(sum(self.matrix.shape))
        # Each position's products with y and with itself, over the rows from `_summed[0]` on.
        self._products, self._squares = np.zeros(p), np.zeros(p)
        self._summed = np.array([n_rows])
        self._positions = np.empty(p, dtype=np.int64)
        self._widest = int(self.widths.max(initial=0))

    @classmethod
    def of(cls, design: Design, terms: Indices, price_drops: bool = False) -> Self:
        model = cls(design.Y[0], terms, design.rank_tol, design.rank_bound, price_drops)
        for start in range(0, design.p, 4096):  # in blocks, so that wide data is copied only once
            block = model.order[start : start + 4096]
            model.matrix[:, start : start + len(block)] = design.take(block)
        return model

    def add(self, term: int) -> bool:
        """False, with nothing changed, if the term adds nothing to the model."""
        checkpoint()
        first, stop = self.starts[term], self.starts[term + 1]
        gained = self._enter(first, stop)
        if gained:
            self.holds[term] = True
            self._aliased += stop - first - gained
        return gained > 0

    def add_all(self) -> None:
        for term in range(len(self.holds)):
            self.add(term)

    def drop(self, term: int) -> None:
        checkpoint()
        first, stop, before = self.starts[term], self.starts[term + 1], self.k
        self.k = _leave(self.matrix, self.order, self._slots, self.k, first, stop)
        self.holds[term] = False
        self._aliased -= stop - first - (before - self.k)
        if self._aliased:
            outside = self.order[self.k :]
            for other in np.unique(self.term_of[outside[self.holds[self.term_of[outside]]]]):
                self._aliased -= self._enter(self.starts[other], self.starts[other + 1])

    def fit(self) -> SparseFit:
        coef = np.empty(self.k)
        error = _solve(self.matrix, len(self.order), coef)
        return SparseFit(self.order[: self.k].copy(), coef, error)

    def unexplained_sums(self) -> tuple[Vector, Vector]:
        """For each position from k on, the residual column's products with y and with itself."""
        k, p = self.k, len(self.order)
        products, squares = self._products[k:], self._squares[k:]
        if k < self._summed[0]:
            _sum_rows(self.matrix[k : self._summed[0]], k, p, products, squares)
            self._summed[0] = k
        return products, squares

    def gains(self) -> Changes:
        return self._changes(True, self._products[self.k :], self._squares[self.k :])

    def losses(self) -> Changes:
        return self._changes(False, np.zeros(len(self._slots)), np.zeros(len(self._slots)))

    def lost_directions(self, positions: Indices) -> Matrix:
        """A row for each of these columns of the model: the unit vector that only it supplies."""
        directions = self.matrix[: self.k, len(self.order) + 1 + self._slots[positions]].T
        return directions / np.sqrt(np.vecdot(directions, directions))[:, None]

    def _enter(self, first: int, stop: int) -> int:
        before = self.k
        self.k = _enter(
            self.matrix, self.order, self._slots, self.rank_tol, before, first, stop,
            self._products, self._squares, self._summed, self._work,
        )  # fmt: skip
        return self.k - before

    def _changes(self, adding: bool, products: Vector, squares: Vector) -> Changes:
        changes = Changes(np.empty(len(self.holds)), np.empty(len(self.holds)))
        block = np.empty((self._widest + self._aliased + 1, len(self.matrix)))
        _evaluate_moves(
            self.matrix, self.order, self._slots, self.rank_tol, self.k, self.starts, self.holds,
            adding, self._aliased, changes.norm, changes.rank, products, squares, self._summed,
            self._positions, block, self._work,
        )  # fmt: skip
        return changes


@kernel
def _enter(
    matrix: Matrix,
    order: Indices,
    slots: Indices,
    rank_tol: Vector,
    k: int,
    first: int,
    stop: int,
    products: Vector,
    squares: Vector,
    summed: Indices,
    work: Vector,
) -> int:
    """Bring in those of the columns `first:stop` that add something. Returns the new k."""
    p = len(order)
    for column in range(first, stop):
        position = k
        while position < p and order[position] != column:
            position += 1
        if position == p or k == len(slots) or unexplained(matrix, k, position) <= rank_tol[column]:
            continue
        swap_columns(matrix, len(matrix), k, position)
        order[k], order[position] = order[position], order[k]
        fill(products, 0.0)
        fill(squares, 0.0)
        summed[0] = len(matrix)
        if unexplained(matrix, k + 1, k) > 0:
            last = column == stop - 1
            _reflect_and_sum(matrix, k, products, squares, last, work)
            summed[0] = k + 1 if last else len(matrix)
        if matrix.shape[1] > p + 1:
            reach = 0
            for i in range(k):
                work[i] = -matrix[i, k] / matrix[k, k]
                matrix[i, p + 1 + slots[k]] = 0.0
                reach = max(reach, slots[i] + 1)
            row = matrix[k, p + 1 :]
            fill(row, 0.0)
            add_rows(row[:reach], work[:k], matrix, 0, p + 1)
            row[slots[k]] = 1 / matrix[k, k]
        k += 1
    return k


@inlined
def _reflect_and_sum(
    matrix: Matrix, k: int, products: Vector, squares: Vector, summing: bool, work: Vector
) -> None:
    """Bring column k into the model by a Householder reflection, and sum the rows below it.

    Memory sets the pace on wide data, so each block of columns is fetched once for both.
    """
    n_rows, p = len(matrix), len(products)
    norm = math.copysign(unexplained(matrix, k, k), -matrix[k, k])
    normal = work[: n_rows - k]
    for i in range(k, n_rows):
        normal[i - k] = matrix[i, k]
        matrix[i, k] = 0.0
    normal[0] -= norm
    matrix[k, k] = norm
    scale = 1.0 / (norm * normal[0])
    # From the right, because the sums need the reflected y.
    for stop in range(p + 1, k + 1, -_BLOCK_COLUMNS):
        left = max(stop - _BLOCK_COLUMNS, k + 1)
        projection = work[n_rows : n_rows + stop - left]
        fill(projection, 0.0)
        add_rows(projection, normal, matrix, k, left)
        for i in range(k, n_rows):
            add_multiple(matrix[i, left:stop], scale * normal[i - k], projection)
        if summing:
            _add_sums(matrix[k + 1 :], left, p, products[left:stop], squares[left:stop])


@kernel
def _leave(matrix: Matrix, order: Indices, slots: Indices, k: int, first: int, stop: int) -> int:
    """Take out the columns `first:stop`. Returns the new k."""
    for position in range(k - 1, -1, -1):
        if first <= order[position] < stop:
            qr_delete(matrix, position, k, matrix.shape[1])
            move_to_end(order, position, k - 1)
            move_to_end(slots, position, k - 1)
            k -= 1
    return k


@kernel
def _solve(matrix: Matrix, p: int, coef: Vector) -> float:
    """Fill in the model's coefficients, and return its error."""
    for i in range(len(coef)):
        coef[i] = matrix[i, p]
    back_substitute(matrix, len(coef), coef)
    return unexplained(matrix, len(coef), p) ** 2


@kernel
def _evaluate_moves(
    matrix: Matrix,
    order: Indices,
    slots: Indices,
    rank_tol: Vector,
    k: int,
    starts: Indices,
    holds: Mask,
    adding: bool,
    aliased: int,
    norms: Vector,
    ranks: Vector,
    products: Vector,
    squares: Vector,
    summed: Indices,
    positions: Indices,
    block: Matrix,
    work: Vector,
) -> None:
    """Fill `norms` and `ranks` with the `Changes` of adding, or else of dropping, each term."""
    p = len(order)
    rows = matrix[k:] if adding else matrix[:k]
    left, unsummed = (k, summed[0] - k) if adding else (p + 1, k)
    _add_sums(rows[:unsummed], left, p, products, squares)
    summed[0] = k if adding else summed[0]
    for position in range(p):
        positions[order[position]] = position

    for term in range(len(holds)):
        first, stop = starts[term], starts[term + 1]
        norms[term], ranks[term] = math.nan, 0.0
        if holds[term] == adding or (adding and k == len(slots)):
            continue
        if stop == first + 1 and (adding or not aliased):
            at = positions[first] - k if adding else slots[positions[first]]
            if not adding or squares[at] > rank_tol[first] ** 2:
                norms[term], ranks[term] = abs(products[at]) / math.sqrt(squares[at]), 1.0
            continue

        # `block` takes orthonormal directions: those that the term gains or loses, and then those
        # among the lost ones that other terms' aliased columns would bring back.
        rank, height = 0, len(rows)
        for column in range(first, stop):
            position, vector = positions[column], block[rank, :height]
            if adding or position < k:
                _gather(vector, rows, position if adding else left + slots[position])
                rank += orthonormalise(vector, block[:rank], rank_tol[column] if adding else 0.0)
        count = rank
        for other in range(len(holds) if aliased and not adding else 0):
            for column in range(starts[other], starts[other + 1]):
                if holds[other] and other != term and positions[column] >= k:
                    vector = block[count, :height]
                    _gather(vector, rows, positions[column])
                    _keep_inside(vector, block, rank, work)
                    count += orthonormalise(vector, block[rank:count], rank_tol[column])
        change = block[count, :height]
        _gather(change, rows, p)
        _keep_inside(change, block, rank, work)
        project_out(change, block[rank:count])
        if rank > 0 or not adding:
            norms[term], ranks[term] = math.sqrt(dot(change, change)), rank - (count - rank)


@kernel
def _sum_rows(rows: Matrix, left: int, p: int, products: Vector, squares: Vector) -> None:
    _add_sums(rows, left, p, products, squares)


@subroutine
def _add_sums(rows: Matrix, left: int, p: int, products: Vector, squares: Vector) -> None:
    """Add each column's product with column p, and with itself, from column `left` on."""
    for i in range(0, len(rows), 2):
        # Two rows a sweep. An odd row out is paired with itself, at no weight.
        weight = 1.0 if i + 1 < len(rows) else 0.0
        upper, lower = rows[i], rows[min(i + 1, len(rows) - 1)]
        a, b, y_a, y_b = upper[left:], lower[left:], upper[p], weight * lower[p]
        for j in range(len(products)):
            products[j] += y_a * a[j] + y_b * b[j]
            squares[j] += a[j] * a[j] + weight * b[j] * b[j]


@subroutine
def _gather(vector: Vector, rows: Matrix, column: int) -> None:
    for i in range(len(rows)):
        vector[i] = rows[i, column]


@subroutine
def _keep_inside(vector: Vector, block: Matrix, rank: int, work: Vector) -> None:
    """Project `vector` on the orthonormal rows `block[:rank]`."""
    for i in range(rank):
        work[i] = dot(vector, block[i])
    fill(vector, 0.0)
    add_rows(vector, work[:rank], block, 0, 0)
