"""Stepwise moves among very many columns, of which only the few that could be best are priced.

`ActiveModel` rewrites every column at each move. Here a move reads them once, in single precision,
to bound each one's gain. The columns whose bounds could beat the rest are then priced in double
precision, so no choice rests on single precision.
"""

import math

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import Indices, Matrix, SingleVector, Vector
from shrinkpath.methods.active_model import ActiveModel, Changes
from shrinkpath.methods.sparse_fits import SparseFit
from shrinkpath.penalties.elastic_net import ElasticNetPenalty
from shrinkpath.solvers.kkt_check import TiledScreen

# A smaller table is rewritten in the time that the bookkeeping here takes.
_FEWEST_CELLS, _COLUMNS_PER_ROW = 2**21, 8
# Gains within this share of the residual of the best are priced too, which covers ties in a score.
_NEAR = 1e-7
# What updating a bound in single precision can lose.
_ROUNDING = 2.0**-22
# Bounds that leave in over this share of the columns are of no more use. That is borne once only
# this share of the directions is left, as pricing is then cheap and the path is nearly over.
_MOST_PRICED = _LAST_DIRECTIONS = 1 / 8
_PRICED_AT_ONCE = 1024


def applies(design: Design) -> bool:
    m, p = design.Y.shape[1], design.p
    large = m * p >= _FEWEST_CELLS and p >= _COLUMNS_PER_ROW * m
    return large and design.copyable and bool(np.diff(design.terms).all())


class Blunt(Exception):
    """The model explains so much of many columns that single precision cannot rank them."""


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

        ones = np.ones(p)
        screen = TiledScreen(design, ElasticNetPenalty(ones), ones)
        self._tiles, self._margin = screen.tiles, screen.margin
        # Rounding could make a product of unit vectors wrong by the margin. These are lower bounds
        # on the squared length of each unit column's unexplained part.
        self._outside = np.ones(p, dtype=np.float32)
        if len(design.kept_directions):
            design.for_blocks(self._measure)
        self._turned: list[tuple[bool, Vector]] = []
        """The directions that the bounds do not know of yet, and whether each was gained."""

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
            self._turned.append((True, self._rotation[k].copy()))
        return added

    def drop(self, term: int) -> None:
        place = int((self._column_in == term).argmax())
        self._inner.drop(place)
        self.holds[term], self._column_in[place] = False, -1
        self._turned.append((False, self._rotation[self.k].copy()))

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
        squares = self._sweep(y @ rest / (length or 1.0))
        if length <= self._tie:  # all tie, and the earliest that can enter will
            sure = self._outside > (design.rank_tol / design.standardizer.norms) ** 2
            columns = np.flatnonzero(~self.holds[: sure.argmax() + 1 if sure.any() else None])
        else:
            # The gain of any column is a lower bound on the best. The margin keeps this pick away
            # from columns of which next to nothing is left.
            outside = np.maximum(self._outside, 1e-30)
            likely = (squares / (outside + (1 + k) * self._margin)).argmax(0, keepdims=True)
            gain = self._price(likely, rest, y)
            least = (np.fmax(gain[0], 0.0) - self._tie) / length - _NEAR
            columns = np.flatnonzero(squares >= float(max(least, 0.0)) ** 2 * outside)
            if len(columns) == 1 and columns[0] == likely[0]:
                return self._spread(likely, gain)
        if len(columns) > _MOST_PRICED * design.p and k < (1 - _LAST_DIRECTIONS) * len(rest.T):
            raise Blunt
        parts = np.split(columns, range(_PRICED_AT_ONCE, len(columns), _PRICED_AT_ONCE))
        return self._spread(columns, np.concatenate([self._price(c, rest, y) for c in parts]))

    def _sweep(self, residual: Vector) -> SingleVector:
        """Update `_outside`, and bound each unit column's squared product with a unit residual."""
        vectors = np.array([residual, *(vector for _, vector in self._turned)], dtype=np.float32)
        sizes = np.empty((len(vectors), len(self._tiles), self._tiles.shape[2]), dtype=np.float32)
        np.matmul(vectors, self._tiles, out=sizes.swapaxes(0, 1))
        products, *parts = np.abs(sizes, out=sizes).reshape(len(vectors), -1)[:, : self.design.p]
        for (gained, _), part in zip(self._turned, parts, strict=True):
            if gained:
                self._outside -= np.square(part + self._margin) + _ROUNDING
            else:
                self._outside += np.square(np.maximum(part - self._margin, 0)) - _ROUNDING
        self._turned.clear()
        squares = np.square(products + 2 * self._margin)
        squares[self._column_in[self._inner.order[: self.k]]] = -1.0
        return squares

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
