"""Stepwise moves among very many columns, of which only the few that could be best are priced.

`ActiveModel` rewrites every column at each move. Here a move reads a rounded copy of them once,
to bound each one's gain. The columns whose bounds could beat the rest are then priced in double
precision, so no choice rests on that copy.
"""

import math

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.rounded import RoundedColumns
from shrinkpath.linalg.arrays import Indices, Mask, Matrix, SingleStack, SingleVector, Vector
from shrinkpath.methods.active_model import ActiveModel, Changes
from shrinkpath.methods.sparse_fits import SparseFit
from shrinkpath.runtime.kernel import kernel

# A smaller table is rewritten in the time that the bookkeeping here takes.
_FEWEST_CELLS, _COLUMNS_PER_ROW = 2**21, 8
# Gains within this share of the residual of the best are priced too, which covers ties in a score.
_NEAR = 1e-7
# What updating a bound in single precision can lose.
_ROUNDING = 2.0**-22
# Bounds that leave in over this share of the columns are of no more use. That is borne once only
# this share of the directions is left, as pricing is then cheap and the path is nearly over.
_MOST_PRICED = _LAST_DIRECTIONS = 1 / 8
# Sharper bounds cost as much as pricing this share of the columns.
_PRICE_OF_SHARPENING = 1 / 8
_PRICED_AT_ONCE = 1024


def applies(design: Design) -> bool:
    m, p = design.Y.shape[1], design.p
    large = m * p >= _FEWEST_CELLS and p >= _COLUMNS_PER_ROW * m
    return large and design.copyable and bool(np.diff(design.terms).all())


class Blunt(Exception):
    """The model explains so much of many columns that the rounded copy cannot rank them."""


class ScreenedModel:
    """An `ActiveModel` of single columns, whose `gains` are NaN for those that cannot be best."""

    def __init__(self, design: Design, price_drops: bool, tie: float) -> None:
        """Gains that differ by `tie` or less count as equal."""
        m, p, room = design.Y.shape[1], design.p, design.rank_bound
        self.design, self.starts, self.holds = design, np.arange(p + 1), np.zeros(p, dtype=bool)
        # The inner model has a place for each column that can enter. The identity after them is
        # rotated along, and so holds the rotation.
        tolerances = np.full(room + m, np.inf)
        self._inner = ActiveModel(design.Y[0], np.arange(room + m), tolerances, room, price_drops)
        self._rotation = self._inner.matrix[:, room : room + m]
        np.fill_diagonal(self._rotation, 1.0)
        self._column_in, self._tie = np.full(room, -1), tie

        self._rounded, self._priced = RoundedColumns(design), 0
        self._outside, self._squares = np.empty((2, p), dtype=np.float32)
        """Bounds for each unit column: from below on the squared length of its unexplained part,
        and from above on its squared product with the residual at unit length."""
        self._start_bounds()

    def _start_bounds(self) -> None:
        self._outside[:] = 1.0
        if len(self.design.kept_directions):
            self.design.for_blocks(self._measure)
        self._turned = [(1.0, direction.copy()) for direction in self._rotation[: self.k]]
        """The directions that the bounds do not know of yet: 1 if gained, and -1 if lost."""

    @property
    def k(self) -> int:
        return self._inner.k

    def add(self, term: int) -> bool:
        inner, k = self._inner, self.k
        place = int(inner.order[k])
        inner.matrix[:, k] = self._rotation @ self.design.take(np.array([term]))[:, 0]
        inner.rank_tol[place] = self.design.rank_tol[term]
        if added := inner.add(place):
            self.holds[term], self._column_in[place] = True, term
            self._turned.append((1.0, self._rotation[k].copy()))
        return added

    def drop(self, term: int) -> None:
        place = int((self._column_in == term).argmax())
        self._inner.drop(place)
        self.holds[term], self._column_in[place] = False, -1
        self._turned.append((-1.0, self._rotation[self.k].copy()))

    def fit(self) -> SparseFit:
        fit = self._inner.fit()
        return fit._replace(columns=self._column_in[fit.columns])

    def losses(self) -> Changes:
        places = self._inner.order[: self.k]
        return self._spread(self._column_in[places], self._inner.losses().norm[places])

    def gains(self) -> Changes:
        design, k = self.design, self.k
        if k == design.rank_bound:
            return self._spread(np.arange(0), np.empty(0))
        rest, y = self._rotation[k:], self._inner.matrix[k:, len(self._inner.order)].copy()
        length = math.sqrt(y @ y)
        likely = np.array([self._sweep(y @ rest / (length or 1.0))])
        if length <= 10 * self._tie:  # nearly all tie, and the earliest that can enter will
            sure = self._outside > (design.rank_tol / design.standardizer.norms) ** 2
            columns = np.flatnonzero(~self.holds[: sure.argmax() + 1 if sure.any() else None])
        else:
            # The gain of any column is a lower bound on the best.
            gain = self._price(likely, rest, y)
            least = (np.fmax(gain[0], 0.0) - self._tie) / length - _NEAR
            passes = self._squares >= float(max(least, 0.0)) ** 2 * self._outside
            columns = np.flatnonzero(passes & ~self.holds)
            if len(columns) == 1 and columns[0] == likely[0]:
                return self._spread(likely, gain)
        is_early = k < (1 - _LAST_DIRECTIONS) * len(rest.T)
        self._priced += len(columns) * is_early
        if self._priced > _PRICE_OF_SHARPENING * design.p and self._rounded.sharpen():
            self._start_bounds()
            return self.gains()
        if is_early and len(columns) > _MOST_PRICED * design.p:
            raise Blunt
        parts = np.split(columns, range(_PRICED_AT_ONCE, len(columns), _PRICED_AT_ONCE))
        return self._spread(columns, np.concatenate([self._price(c, rest, y) for c in parts]))

    def _sweep(self, residual: Vector) -> int:
        """Update the bounds, given the residual at unit length. Returns the likeliest column."""
        signs = np.array([0.0, *(sign for sign, _ in self._turned)])
        products = self._rounded.correlate(np.array([residual, *(v for _, v in self._turned)]))
        self._turned.clear()
        bounds, margin = (self._outside, self._squares), self._rounded.margin + _ROUNDING
        return _update_bounds(products, signs, margin, (1 + self.k) * margin, self.holds, *bounds)

    def _price(self, columns: Indices, rest: Matrix, y: Vector) -> Vector:
        """The `norm` of adding each column, given the directions outside the model and y's part."""
        parts = rest @ self.design.take(columns)
        lengths = np.sqrt(np.einsum("ij,ij->j", parts, parts))
        lengths[lengths <= self.design.rank_tol[columns]] = np.nan
        return np.abs(y @ parts) / lengths

    def _spread(self, columns: Indices, norms: Vector) -> Changes:
        changes = Changes(np.full(self.design.p, np.nan), np.zeros(self.design.p))
        changes.norm[columns], changes.rank[columns] = norms, norms >= 0
        return changes

    def _measure(self, first: int, block: Matrix) -> None:
        at = slice(first, first + block.shape[1])
        squares = np.einsum("ij,ij->j", block, block) / self.design.standardizer.norms[at] ** 2
        self._outside[at] = squares - _ROUNDING


@kernel
def _update_bounds(
    products: SingleStack, signs: Vector, margin: float, least: float, holds: Mask,
    outside: SingleVector, squares: SingleVector,
) -> int:  # fmt: skip
    """`least` keeps the pick away from columns of which next to nothing is left."""
    zero, error, floor = np.float32(0), np.float32(margin), np.float32(least)
    likeliest, best, width = 0, np.float32(-1), products.shape[2]
    for tile in range(len(products)):
        at = slice(tile * width, (tile + 1) * width)
        left, bound, held = outside[at], squares[at], holds[at]
        for row in range(1, len(signs)):
            sign, parts = np.float32(signs[row]), products[tile, row]
            for j in range(len(left)):
                part = max(abs(parts[j]) + sign * error, zero)
                left[j] -= sign * part * part + np.float32(_ROUNDING)
        along, better = products[tile, 0], False
        for j in range(len(left)):
            bound[j] = (abs(along[j]) + error + error) ** 2
            better |= bound[j] > best * (max(left[j], zero) + floor)
        for j in range(len(left) if better else 0):
            if not held[j] and bound[j] > best * (max(left[j], zero) + floor):
                likeliest, best = tile * width + j, bound[j] / (max(left[j], zero) + floor)
    return likeliest
