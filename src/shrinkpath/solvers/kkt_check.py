"""Bound every column's gradient from above, in single precision.

A column that comes within rounding of its limit counts as breaking it. It then joins the working
set and is judged in double precision, so no answer rests on single precision.
"""

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import NOISE, Matrix, SingleStack, SingleVector, Vector
from shrinkpath.runtime.kernel import kernel
from shrinkpath.runtime.threads import parallel_map
from shrinkpath.solvers.problem import Fits, Penalty, WorkingSet

# BLAS multiplies products this small without repacking them, which is two to three times faster.
_TILE = 64
_RESIDUALS_PER_PASS = 12
_CELLS_PER_TASK = 2**20
_SINGLE_EPSILON = 2.0**-24


def screen_for(design: Design, penalty: Penalty) -> "Screen":
    return (TiledScreen if design.copyable else Screen)(design, penalty)


class Screen:
    """Takes the gradients from the design."""

    margin = 8 * _SINGLE_EPSILON
    """The worst that rounding can do to an inner product of unit vectors."""

    def __init__(self, design: Design, penalty: Penalty) -> None:
        self.design, self.penalty, self.p = design, penalty, design.p
        factors = penalty.factors
        reach = np.divide(
            design.standardizer.norms, factors, out=np.zeros(design.p), where=factors > 0
        )
        self.unit = reach.max() or 1.0
        self.reach = np.zeros(-(-design.p // _TILE) * _TILE, dtype=np.float32)
        self.reach[: design.p] = reach / self.unit

    def promise(self, products: np.ndarray, slack: float = 0.0) -> np.ndarray:
        """Ranks columns by how soon they may enter, from their unit products with a residual."""
        pull = products if self.penalty.positive else np.abs(products)
        return (pull.ravel()[: self.p] + np.float32(slack)) * self.reach[: self.p]

    def check(self, chosen: WorkingSet, fits: Fits) -> tuple[int, np.ndarray]:
        """How many of the fits hold for all columns, and the `promise` at the next or the last."""
        y_norm = chosen.y_norm or 1.0
        residuals = chosen.residuals(fits.coef) / y_norm
        lengths = np.sqrt(np.einsum("ij,ij->i", residuals, residuals))
        slack = self.margin * lengths - 50 * NOISE
        limits = fits.alphas * (self.penalty.l1_ratio / (y_norm * self.unit))
        outside = self.reach.copy()
        outside[chosen.columns] = 0.0
        height = -(-len(residuals) // -(-len(residuals) // _RESIDUALS_PER_PASS))
        for start in range(0, len(residuals), height):
            at = slice(start, start + height)
            products, broken = self._sweep(residuals[at], slack[at], limits[at], outside)
            if broken < products.shape[1]:
                return start + broken, self.promise(products[:, broken], slack[start + broken])
        return len(residuals), self.promise(products[:, -1])

    def _sweep(
        self, residuals: Matrix, slack: Vector, limits: Vector, reach: SingleVector
    ) -> tuple[SingleStack, int]:
        """The products with unit columns, as (tiles, residuals, columns), and `_first_broken`."""
        products = np.zeros((1, len(residuals), len(reach)), dtype=np.float32)
        products[0, :, : self.p] = self.design.correlate(residuals) / self.design.standardizer.norms
        return products, _first_broken(products, slack, limits, reach, self.penalty.positive)


class TiledScreen(Screen):
    """Keeps the columns at unit length in single precision, which halves the cost of a pass."""

    def __init__(self, design: Design, penalty: Penalty) -> None:
        super().__init__(design, penalty)
        m, factors = design.Y.shape[1], 1 / design.standardizer.norms
        self.margin += m * _SINGLE_EPSILON
        self.tiles = np.empty((len(self.reach) // _TILE, m, _TILE), dtype=np.float32)
        self.tiles[-1] = 0.0
        design.for_blocks(
            lambda first, block: _tile(block, factors[first:][: block.shape[1]], first, self.tiles)
        )

    def _sweep(
        self, residuals: Matrix, slack: Vector, limits: Vector, reach: SingleVector
    ) -> tuple[SingleStack, int]:
        single = residuals.astype(np.float32)
        products = np.empty((len(self.tiles), len(residuals), _TILE), dtype=np.float32)
        size = max(1, _CELLS_PER_TASK // self.tiles[0].size)

        def task(first: int) -> int:
            some = np.matmul(single, self.tiles[first:][:size], out=products[first:][:size])
            return _first_broken(some, slack, limits, reach[first * _TILE :], self.penalty.positive)

        work = self.tiles.size * (len(residuals) + 4) / 2
        return products, min(parallel_map(task, range(0, len(self.tiles), size), work))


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
    products: SingleStack, slack: Vector, limits: Vector, reach: SingleVector, positive: bool
) -> int:
    """The first residual for which some column may exceed the limit, or their number."""
    for row in range(len(limits)):
        margin, limit, broken = np.float32(slack[row]), np.float32(limits[row]), False
        for tile in range(len(products)):
            values, weights = products[tile, row], reach[tile * _TILE :]
            for j in range(len(values)):
                broken |= ((values[j] if positive else abs(values[j])) + margin) * weights[
                    j
                ] > limit
        if broken:
            return row
    return len(limits)
