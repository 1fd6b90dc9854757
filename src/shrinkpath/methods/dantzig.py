"""The Dantzig selector (ESL 3.8.3), by the dual simplex method with alpha as its parameter.

With G = Z'Z, a basis is k columns J with signs t, and k tight constraints I with signs s:

    G[I, J] b = Z_I'y - alpha s        G[J, I] dual = t.

As alpha falls, b moves in a straight line until a coefficient reaches zero or another constraint
becomes tight. The dual then moves until a constraint comes loose or another column enters.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import qr_delete, qr_insert
from scipy.linalg.lapack import dtrtrs

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import NOISE, Indices, Matrix, Vector
from shrinkpath.methods.path import DesignPath, Method, grid_decades, penalty_grid, require_room
from shrinkpath.penalties.elastic_net import ElasticNetPenalty
from shrinkpath.runtime.threads import checkpoint

_MOST_STEPS_PER_COLUMN = 200


@dataclass(frozen=True)
class Dantzig(Method):
    penalised = True

    def path(self, design: Design, values: Vector | None = None) -> DesignPath:
        top = ElasticNetPenalty(np.ones(design.p)).null_fit(design)[0]
        alphas = penalty_grid(top, grid_decades(design)) if values is None else values
        require_room(alphas, design.rank_bound)
        fits = _follow(design, top, alphas)
        columns = np.unique(np.concatenate([used for used, _ in fits]))
        coef = np.zeros((len(alphas), len(columns)))
        for row, (used, b) in zip(coef, fits, strict=True):
            row[columns.searchsorted(used)] = b
        residuals = design.Y - coef @ design.take(columns).T
        df = np.count_nonzero(coef, axis=1).astype(float)
        return DesignPath(alphas, columns, coef[:, None], np.vecdot(residuals, residuals), df)


class _Side:
    """The columns of a basis, or its constraints."""

    def __init__(self, design: Design) -> None:
        self.design, self.k = design, 0
        size = design.rank_bound + 1
        self._rows, self._signs = np.empty((size, design.Y.shape[1])), np.empty(size)
        self._at = np.empty(size, np.int64)

    at = property(lambda self: self._at[: self.k])
    signs = property(lambda self: self._signs[: self.k])
    vectors = property(lambda self: self._rows[: self.k])

    def add(self, column: int, sign: float) -> Vector:
        self._at[self.k], self._signs[self.k] = column, sign
        self._rows[self.k] = self.design.take(np.array([column]))[:, 0]
        self.k += 1
        return self._rows[self.k - 1]

    def remove(self, place: int) -> None:
        for array in (self._rows, self._signs, self._at):
            array[place : self.k - 1] = array[place + 1 : self.k]
        self.k -= 1


class _Basis:
    """Keeps a QR factor of G[I, J]."""

    def __init__(self, design: Design) -> None:
        self.columns, self.tight = _Side(design), _Side(design)
        self.Q = self.R = np.empty((0, 0))

    def solve(self, right: Matrix) -> Matrix:
        return dtrtrs(self.R, self.Q.T @ right)[0] if len(right) else right

    def solve_transposed(self, right: Matrix) -> Matrix:
        return self.Q @ dtrtrs(self.R, right, trans=1)[0] if len(right) else right

    def add(self, side: _Side, column: int, sign: float) -> None:
        other = self.columns if side is self.tight else self.tight
        products = other.vectors @ side.add(column, sign)
        self._update(qr_insert, side, products, side.k - 1)

    def remove(self, side: _Side, place: int) -> None:
        side.remove(place)
        self._update(qr_delete, side, place, 1)

    def _update(self, routine: Any, side: _Side, *arguments: Any) -> None:
        if min(self.tight.k, self.columns.k) < 2:
            self.Q, self.R = np.linalg.qr(self.tight.vectors @ self.columns.vectors.T, "complete")
        else:
            which = "row" if side is self.tight else "col"
            self.Q, self.R = routine(self.Q, self.R, *arguments, which, check_finite=False)


def _follow(design: Design, top: float, alphas: Vector) -> list[tuple[Indices, Vector]]:
    """The columns and coefficients at each alpha."""
    norms, y, y_norm = design.standardizer.norms, design.Y[0], np.sqrt(design.variance[0])
    size = design.rank_bound + 1
    design.budget.require(2 * size * len(y) + 4 * size**2, f"A basis of {size:,} columns")
    basis, fits, alpha = _Basis(design), list[tuple[Indices, Vector]](), top
    columns, tight = basis.columns, basis.tight
    for _ in range(_MOST_STEPS_PER_COLUMN * size):
        checkpoint()
        # Here b = end - alpha * slope, and the gradient is remainder + alpha * rate.
        end, slope = basis.solve(np.array((tight.vectors @ y, tight.signs)).T).T
        fitted = np.array((end, slope)) @ columns.vectors
        remainder, rate = design.correlate(np.array((y - fitted[0], fitted[1])))
        noise, signs = 10 * NOISE * (y_norm + np.abs(end) @ norms[columns.at]), np.sign(remainder)
        remainder[tight.at if tight.k < design.rank_bound else slice(None)] = 0.0
        # Whatever would be infeasible at alpha 0 becomes so on the way there.
        excess = np.concatenate(
            (-columns.signs * end * norms[columns.at], signs * remainder / norms)
        )
        room = np.concatenate(
            (-columns.signs * slope * norms[columns.at], (1 - signs * rate) / norms)
        )
        events = np.zeros(len(excess) + 1)
        np.divide(
            excess, np.maximum(room, excess / (alpha or 1)), events[:-1], where=excess > noise
        )
        first = int(events.argmax())
        alpha = events[first]
        while alphas[len(fits)] >= alpha:
            b = end - alphas[len(fits)] * slope
            used = columns.signs * b * norms[columns.at] > noise / 100
            fits.append((columns.at[used], b[used]))
            if len(fits) == len(alphas):
                return fits
        if first < columns.k:
            _pivot(design, basis, leaving=first)
        else:
            _pivot(design, basis, tightened=first - columns.k, sign=signs[first - columns.k])
    raise FloatingPointError(f"the Dantzig selector's path makes no progress at alpha={alpha:g}")


def _pivot(
    design: Design, basis: _Basis, leaving: int = -1, tightened: int = -1, sign: float = 0.0
) -> None:
    """Make one change to the basis, and the second that keeps the dual feasible."""
    columns, tight, norms = basis.columns, basis.tight, design.standardizer.norms
    if leaving >= 0:
        push = -columns.signs * (np.arange(columns.k) == leaving)
    else:
        push = -sign * (columns.vectors @ design.take(np.array([tightened]))[:, 0])
    both = basis.solve_transposed(np.array((columns.signs, push)).T).T
    if leaving >= 0:
        basis.remove(columns, leaving)
    else:
        basis.add(tight, tightened, sign)
        both = np.column_stack((both, (0.0, sign)))
    # The dual moves along `direction`. No product with a column may pass 1, nor a sign change.
    (dual, direction), (products, rates) = both, design.correlate(both @ tight.vectors)
    rates[columns.at if columns.k < design.rank_bound else slice(None)] = 0.0
    signs, lengths = np.sign(rates), norms[tight.at]
    speeds = np.concatenate((-tight.signs * direction * lengths, signs * rates / norms))
    room = np.concatenate((tight.signs * dual * lengths, (1 - signs * products) / norms))
    moving = np.flatnonzero(speeds > 10 * NOISE * (np.abs(direction) @ lengths))
    if not len(moving):
        raise FloatingPointError(
            "the columns are too close to dependent for the Dantzig selector at so small an alpha"
        )
    first = moving[(np.maximum(room[moving], 0.0) / speeds[moving]).argmin()]
    if first < tight.k:
        basis.remove(tight, first)
    else:
        basis.add(columns, first - tight.k, signs[first - tight.k])
