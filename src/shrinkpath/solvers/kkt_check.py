"""The optimality check: exact inside the working set, and a bound in single precision outside.

An outsider that comes within rounding of its limit counts as breaking it. It then joins the
working set, so no answer rests on single precision.
"""

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.stacked import StackedDesign
from shrinkpath.linalg.arrays import NOISE, Indices, Matrix, SingleMatrix, SingleStack, Vector
from shrinkpath.penalties.base import Penalty
from shrinkpath.runtime.kernel import kernel, subroutine
from shrinkpath.runtime.threads import parallel_map
from shrinkpath.solvers.problem import Fits, WorkingSet

# BLAS multiplies products this small without repacking them, which is two to three times faster.
_TILE = 64
_RESIDUALS_PER_PASS = 12
_CELLS_PER_TASK = 2**20
_SINGLE_EPSILON = 2.0**-24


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

    margin = 8 * _SINGLE_EPSILON
    """The worst that rounding can do to an inner product of unit vectors."""

    def __init__(self, design: Design, penalty: Penalty, thresholds: Vector) -> None:
        """The penalty may have several entries for each column in turn, one for each response."""
        self.design, self.penalty, self.p = design, penalty, design.p
        self.norms, self.r = design.standardizer.norms, len(thresholds) // design.p
        self._norms = self.norms.repeat(self.r) if self.r > 1 else self.norms
        reach = np.divide(self._norms, thresholds, np.zeros(len(thresholds)), where=thresholds > 0)
        self.unit = reach.max() or 1.0
        self.reach = np.zeros((self.r, -(-design.p // _TILE) * _TILE), dtype=np.float32)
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
        slack = self.margin * np.sqrt(np.vecdot(residuals, residuals)) - 50 * NOISE
        limits = alphas.repeat(r) / (y_norm * self.unit)
        outside = self.reach.copy()
        alone = self.penalty.blocks is None and self.penalty.bounds is None
        outside[inside % r, inside // r] = 0.0
        height = r * -(-len(alphas) // -(-len(residuals) // max(_RESIDUALS_PER_PASS, r)))
        for start in range(0, len(residuals), height):
            at = slice(start, start + height)
            products, broken = self._sweep(residuals[at], slack[at], limits[at], outside)
            # The thresholds only raise a suspicion: a block or a bound may yet hold the column.
            for row in range(broken - broken % r, products.shape[1], r):
                fit, most = (start + row) // r, slack[at][row : row + r].max()
                scores = self._scores(products[:, row : row + r], most, y_norm)
                if alone or outside[:, : self.p].T.ravel()[scores > alphas[fit]].any():
                    return fit, scores
        return len(alphas), self._scores(products[:, -r:], 0.0, y_norm)

    def _scores(self, products: SingleStack, slack: float, y_norm: float) -> Vector:
        gradient = products.swapaxes(1, 2).ravel()[: len(self._norms)] * (y_norm * self._norms)
        return self.penalty.screening_score(gradient, self._norms, y_norm * slack)

    def _sweep(
        self, residuals: Matrix, slack: Vector, limits: Vector, reach: SingleMatrix
    ) -> tuple[SingleStack, int]:
        """The products with unit columns, as (tiles, residuals, columns), and `_first_broken`."""
        products = np.zeros((1, len(residuals), reach.shape[1]), dtype=np.float32)
        products[0, :, : self.p] = self.design.correlate(residuals) / self.norms
        return products, _first_broken(products, slack, limits, reach, 0, self.penalty.positive)


class TiledScreen(Screen):
    """Keeps the columns at unit length in single precision, which halves the cost of a pass."""

    def __init__(self, design: Design, penalty: Penalty, thresholds: Vector) -> None:
        super().__init__(design, penalty, thresholds)
        m, factors = design.Y.shape[1], 1 / self.norms
        self.margin += m * _SINGLE_EPSILON
        self.tiles = np.empty((self.reach.shape[1] // _TILE, m, _TILE), dtype=np.float32)
        self.tiles[-1] = 0.0
        design.for_blocks(
            lambda first, block: _tile(block, factors[first:][: block.shape[1]], first, self.tiles)
        )

    def _sweep(
        self, residuals: Matrix, slack: Vector, limits: Vector, reach: SingleMatrix
    ) -> tuple[SingleStack, int]:
        single = residuals.astype(np.float32)
        products = np.empty((len(self.tiles), len(residuals), _TILE), dtype=np.float32)
        size = max(1, _CELLS_PER_TASK // self.tiles[0].size)

        def task(first: int) -> int:
            some = np.matmul(single, self.tiles[first:][:size], out=products[first:][:size])
            return _first_broken(some, slack, limits, reach, first, self.penalty.positive)

        work = self.tiles.size * (len(residuals) + 4) / 2
        return products, min(parallel_map(task, range(0, len(self.tiles), size), work))


class StackedScreen:
    """For a `StackedDesign` whose blocks are its inner columns. It tiles each of those once."""

    def __init__(self, design: Design, penalty: Penalty, thresholds: Vector) -> None:
        assert isinstance(design, StackedDesign)
        self.r, inner = len(design.inner.Y), design.inner
        weights = np.sqrt(self.r) * penalty.factors[:: self.r]
        self.inner, self.weights = TiledScreen(inner, penalty, weights), weights

    def check(self, chosen: WorkingSet, fits: Fits) -> tuple[int, Vector]:
        """As `Screen.check`."""
        screen, y_norm = self.inner, chosen.y_norm or 1.0
        reach = y_norm * screen.norms / self.weights
        outside = reach.copy()
        outside[chosen.columns // self.r] = 0.0
        residuals = chosen.residuals(fits.coef) / y_norm
        slack = screen.margin * np.sqrt(np.vecdot(residuals, residuals)) - 50 * NOISE
        for row, residual in enumerate(residuals.astype(np.float32)):
            products = residual.reshape(self.r, -1) @ screen.tiles
            sizes = np.sqrt(np.einsum("trj,trj->tj", products, products)).ravel()[: screen.p]
            if ((sizes + slack[row]) * outside).max() > fits.alphas[row]:
                return row, (sizes * reach).repeat(self.r)
        return len(residuals), (sizes * reach).repeat(self.r)


@kernel
def _tile(block: Matrix, factors: Vector, first: int, tiles: SingleStack) -> None:
    for left in range(0, block.shape[1], _TILE):
        tile, scales = tiles[(first + left) // _TILE], factors[left : left + _TILE]
        for i in range(len(block)):
            source, target = block[i, left:], tile[i]
            for j in range(len(scales)):
                target[j] = source[j] * scales[j]


@kernel
def _first_broken(
    products: SingleStack,
    slack: Vector,
    limits: Vector,
    reach: SingleMatrix,
    first: int,
    positive: bool,
) -> int:
    """The first residual for which some column may exceed the limit, or their number."""
    for row in range(len(limits)):
        margin, limit, broken = np.float32(slack[row]), np.float32(limits[row]), False
        for tile in range(len(products)):
            values, weights = products[tile, row], reach[row % len(reach), (first + tile) * _TILE :]
            for j in range(len(values)):
                size = values[j] if positive else abs(values[j])
                broken |= (size + margin) * weights[j] > limit
        if broken:
            return row
    return len(limits)
