"""The optimality check: exact inside the working set, and a bound from rounded columns outside.

An outsider that comes within rounding of its limit counts as breaking it. It then joins the
working set, so no answer rests on the rounded columns.
"""

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.rounded import RoundedColumns
from shrinkpath.design.stacked import StackedDesign
from shrinkpath.linalg.arrays import NOISE, Indices, Matrix, SingleMatrix, SingleStack, Vector
from shrinkpath.linalg.simd.quantised import TILE
from shrinkpath.penalties.base import Penalty
from shrinkpath.runtime.kernel import kernel, subroutine
from shrinkpath.solvers.problem import Fits, WorkingSet

# Fits past a broken one are checked in vain, but each pass has so many multiplications at least.
_RESIDUALS_PER_PASS, _SMALLEST_PASS = 12, 2**24
# The comparisons are made in single precision.
_MARGIN = 2.0**-21
# The slack is narrowed if it is over this share of the limit, or raises more false alarms.
_BLUNT, _FEW_ALARMS = 0.02, 64


@subroutine
def rounding(b: Vector, norms: Vector, y_norm: float) -> float:
    """The error of a gradient at b, for a column of unit length."""
    for j in range(len(b)):
        y_norm += abs(b[j]) * norms[j]
    return NOISE * y_norm


@subroutine
def count_violations(kkt_violation: Vector, norms: Vector, noise: float) -> int:
    """How many are more than `noise`. Leaves each one's excess over that in its place."""
    count = 0
    for j in range(len(norms)):
        kkt_violation[j] -= noise * norms[j]
        count += not kkt_violation[j] <= 0
    return count


class Screen:
    """Takes the gradients from the design."""

    def __init__(self, design: Design, penalty: Penalty, thresholds: Vector) -> None:
        """The penalty may have several entries for each column in turn, one for each response."""
        self.design, self.penalty, self.p = design, penalty, design.p
        self.norms, self.r = design.standardizer.norms, len(thresholds) // design.p
        self._norms = self.norms.repeat(self.r) if self.r > 1 else self.norms
        reach = np.divide(self._norms, thresholds, np.zeros(len(thresholds)), where=thresholds > 0)
        self.unit = reach.max() or 1.0
        self.reach = np.zeros((self.r, -(-design.p // TILE) * TILE), dtype=np.float32)
        self.reach[:, : design.p] = reach.reshape(-1, self.r).T / self.unit

    def check(self, chosen: WorkingSet, fits: Fits) -> tuple[int, Vector]:
        """How many fits hold for all columns, and the screening scores at the next or the last."""
        return self.check_residuals(
            chosen.columns, chosen.residuals(fits.coef), fits.alphas, chosen.y_norm or 1.0
        )

    def check_residuals(
        self, inside: Indices, residuals: Matrix, alphas: Vector, y_norm: float
    ) -> tuple[int, Vector]:
        """As `check`, from a row for each response of each fit, and the entries that they used."""
        r, residuals = self.r, residuals / y_norm
        limits = alphas.repeat(r) / (y_norm * self.unit)
        slack = self._slack(residuals, limits)
        outside = self.reach.copy()
        alone = self.penalty.blocks is None and self.penalty.bounds is None
        outside.T.flat[inside] = 0.0
        most = max(_RESIDUALS_PER_PASS, r, _SMALLEST_PASS // (self.p * residuals.shape[1]))
        height = r * -(-len(alphas) // -(-len(residuals) // most))
        for start in range(0, len(residuals), height):
            at = slice(start, start + height)
            products = self._products(residuals[at])
            broken = _first_broken(products, slack[at], limits[at], outside, self.penalty.positive)
            # The thresholds only raise a suspicion: a block or a bound may yet hold the column.
            for row in range(broken - broken % r, products.shape[1], r):
                fit, error = (start + row) // r, slack[at][row : row + r].max()
                scores = self._scores(products[:, row : row + r], error, y_norm)
                suspects = scores > alphas[fit]
                suspects[inside] = False
                if (count := np.count_nonzero(suspects)) > max(len(inside), _FEW_ALARMS):
                    least = self._scores(products[:, row : row + r], -error, y_norm)[suspects]
                    if _mostly_unsure(least, alphas[fit]) and self._sharpen():
                        return self.check_residuals(inside, residuals * y_norm, alphas, y_norm)
                if alone or count:
                    return fit, scores
        return len(alphas), self._scores(products[:, -r:], 0.0, y_norm)

    def _slack(self, residuals: Matrix, limits: Vector) -> Vector:
        """The worst that rounding can do to each residual's product with a unit column."""
        return _MARGIN * np.sqrt(np.vecdot(residuals, residuals)) - 50 * NOISE

    def _sharpen(self) -> bool:
        """Narrow the slack, if that can still be done."""
        return False

    def _scores(self, products: SingleStack, slack: float, y_norm: float) -> Vector:
        gradient = products.swapaxes(1, 2).ravel()[: len(self._norms)] * (y_norm * self._norms)
        return self.penalty.screening_score(gradient, self._norms, y_norm * slack)

    def _products(self, residuals: Matrix) -> SingleStack:
        """With the columns at unit length, as (tiles, residuals, columns)."""
        products = np.zeros((1, len(residuals), self.reach.shape[1]), dtype=np.float32)
        products[0, :, : self.p] = self.design.correlate(residuals) / self.norms
        return products


class TiledScreen(Screen):
    """Takes the gradients from a rounded copy of the columns, which is far quicker to read."""

    def __init__(self, design: Design, penalty: Penalty, thresholds: Vector) -> None:
        super().__init__(design, penalty, thresholds)
        self.columns = RoundedColumns(design)

    def _slack(self, residuals: Matrix, limits: Vector) -> Vector:
        return _rounded_slack(self.columns, residuals, limits)

    def _sharpen(self) -> bool:
        return self.columns.sharpen()

    def _products(self, residuals: Matrix) -> SingleStack:
        return self.columns.correlate(residuals)


class StackedScreen:
    """For a `StackedDesign` whose blocks are its inner columns. It tiles each of those once."""

    def __init__(self, design: Design, penalty: Penalty, thresholds: Vector) -> None:
        assert isinstance(design, StackedDesign)
        self.r, self.columns = len(design.inner.Y), RoundedColumns(design.inner)
        weights = np.sqrt(self.r) * penalty.factors[:: self.r]
        self.reach = design.inner.standardizer.norms / weights

    def check(self, chosen: WorkingSet, fits: Fits) -> tuple[int, Vector]:
        """As `Screen.check`."""
        r, p, y_norm = self.r, len(self.reach), chosen.y_norm or 1.0
        outside = y_norm * self.reach
        outside[chosen.columns // r] = 0.0
        residuals = chosen.residuals(fits.coef) / y_norm
        slack = _rounded_slack(self.columns, residuals, fits.alphas / (y_norm * self.reach.max()))
        for row, residual in enumerate(residuals):
            products = self.columns.correlate(residual.reshape(r, -1))
            sizes = np.sqrt(np.einsum("trj,trj->tj", products, products)).ravel()[:p]
            if len(suspects := np.flatnonzero((sizes + slack[row]) * outside > fits.alphas[row])):
                least = (sizes[suspects] - slack[row]) * outside[suspects]
                many = len(suspects) > max(len(chosen) // r, _FEW_ALARMS)
                if many and _mostly_unsure(least, fits.alphas[row]) and self.columns.sharpen():
                    return self.check(chosen, fits)
                break
        else:
            row = len(residuals)
        return row, (y_norm * sizes * self.reach).repeat(r)


def _mostly_unsure(least_scores: Vector, alpha: float) -> bool:
    """Whether the slack alone accounts for most suspects, as it may among similar columns."""
    return bool(2 * np.count_nonzero(least_scores <= alpha) > len(least_scores))


def _rounded_slack(columns: RoundedColumns, residuals: Matrix, limits: Vector) -> Vector:
    lengths = np.sqrt(np.vecdot(residuals, residuals))
    if (columns.margin * lengths > _BLUNT * limits).any():
        columns.sharpen()
    return (_MARGIN + columns.margin) * lengths - 50 * NOISE


@kernel
def _first_broken(
    products: SingleStack,
    slack: Vector,
    limits: Vector,
    reach: SingleMatrix,
    positive: bool,
) -> int:
    """The first residual for which some column may exceed the limit, or their number."""
    for row in range(len(limits)):
        margin, limit, broken = np.float32(slack[row]), np.float32(limits[row]), False
        for tile in range(len(products)):
            values, weights = products[tile, row], reach[row % len(reach), tile * TILE :]
            for j in range(len(values)):
                size = values[j] if positive else abs(values[j])
                broken |= (size + margin) * weights[j] > limit
        if broken:
            return row
    return len(limits)
