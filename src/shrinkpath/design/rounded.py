"""A copy of a design's columns that is only good enough to rule most of them out."""

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import Matrix, SingleStack
from shrinkpath.linalg.simd import quantised
from shrinkpath.linalg.simd.quantised import TILE, Tiles
from shrinkpath.runtime.threads import parallel_map

# The products are returned in single precision.
_SINGLE_ROUNDING = 2.0**-21
_CELLS_PER_TASK = 2**21
# A multiplication of doubles takes as long as this many here.
_SPEED_UP = 6


class RoundedColumns:
    """In 16 bits at first. Where that is too blunt, `sharpen` adds as many again."""

    def __init__(self, design: Design) -> None:
        self._design, self._shift = design, quantised.largest_shift(design.Y.shape[1])
        self._tiles = self._tiled(0.0)
        self._remainders: Tiles | None = None
        self.margin = _SINGLE_ROUNDING + 2 * self._shift + self._shift**2
        """The most that a product with a vector of unit length can be wrong by."""

    def sharpen(self) -> bool:
        """False if that was done before."""
        if self._remainders is not None:
            return False
        self._remainders = self._tiled(1 / self._shift)
        self.margin = _SINGLE_ROUNDING + 6 * self._shift**2
        return True

    def correlate(self, vectors: Matrix) -> SingleStack:
        """(tiles, vectors, TILE): the products with the columns at unit length."""
        products = _multiply(self._tiles, vectors)
        if self._remainders is not None:
            products += _multiply(self._tiles, quantised.remainders(vectors))
            products += _multiply(self._remainders, self._shift * vectors)
        return products

    def _tiled(self, magnify: float) -> Tiles:
        design, factors = self._design, 1 / self._design.standardizer.norms
        tiles = quantised.empty_tiles(design.Y.shape[1], design.p)

        def fill(first: int, block: Matrix) -> None:
            quantised.fill_tiles(block, factors[first:], magnify, tiles[first // TILE :])

        design.for_blocks(fill)
        return tiles


def _multiply(tiles: Tiles, vectors: Matrix) -> SingleStack:
    rounded, lengths = quantised.quantise(vectors)
    products = np.empty((len(tiles), len(vectors), TILE), dtype=np.float32)
    size = max(1, _CELLS_PER_TASK // tiles[0].size)

    def task(first: int) -> None:
        at = slice(first, first + size)
        quantised.multiply_tiles(tiles[at], rounded, lengths, products[at])

    parallel_map(task, range(0, len(tiles), size), tiles.size * (len(vectors) + 4) / _SPEED_UP)
    return products
