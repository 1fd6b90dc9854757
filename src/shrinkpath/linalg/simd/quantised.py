"""Inner products of unit vectors whose entries are rounded to 16-bit integers.

They take a quarter of the memory of doubles, and a processor multiplies four times as many at once.
The sums are exact, and unit length keeps them within 32 bits.
"""

import math
from typing import Annotated, Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from shrinkpath.linalg.arrays import Layout, Matrix, SingleStack, Vector
from shrinkpath.linalg.routines import HAS_AVX512
from shrinkpath.linalg.simd import emit
from shrinkpath.linalg.simd.emit import INDEX
from shrinkpath.runtime.kernel import formula, kernel

Quantised = Annotated[NDArray[np.int16], Layout("int16", 2)]
"""A vector in each row, padded to an even length."""
Tiles = Annotated[NDArray[np.int16], Layout("int16", 3)]
"""(tiles, pairs of rows, 2 * TILE): the two entries of each of `TILE` columns lie together."""

TILE = 64
_ONE = 32767.0
_SHORT, _SUM = ir.IntType(16), ir.IntType(32)
# The sums in one register, and how many registers can be spared for sums.
_LANES, _REGISTERS = (16, 24) if HAS_AVX512 else (8, 12)
_PREFETCHED_AHEAD = 4096


def largest_shift(length: int) -> float:
    """How far rounding can move a unit vector: by half a step in each entry."""
    return math.sqrt(length) / 2 / _ONE


def empty_tiles(rows: int, columns: int) -> Tiles:
    tiles = np.empty((-(-columns // TILE), -(-rows // 2), 2 * TILE), dtype=np.int16)
    tiles[-1:] = 0
    return tiles


def quantise(vectors: Matrix) -> tuple[Quantised, Vector]:
    """Each row at unit length, and that length."""
    (count, m), lengths = vectors.shape, np.sqrt(np.vecdot(vectors, vectors))
    rounded = np.zeros((count, m + m % 2), dtype=np.int16)
    rounded[:, :m] = np.rint(vectors * (_ONE / (lengths + 1e-300))[:, None])
    return rounded, lengths


def remainders(vectors: Matrix) -> Matrix:
    """What `quantise` loses."""
    rounded, lengths = quantise(vectors)
    return vectors - rounded[:, : vectors.shape[1]] * (lengths / _ONE)[:, None]


@kernel
def fill_tiles(block: Matrix, factors: Vector, magnify: float, tiles: Tiles) -> None:
    """From the columns of `block`, which `factors` bring to unit length or less.

    Or, unless `magnify` is 0, from that multiple of what their rounding loses.
    """
    for left in range(0, block.shape[1], TILE):
        tile, scales = tiles[left // TILE], factors[left : min(left + TILE, block.shape[1])]
        for i in range(0, len(block), 2):
            # An odd last row is paired with itself. Its copy meets only zeros.
            upper, lower = block[i, left:], block[min(i + 1, len(block) - 1), left:]
            target = tile[i // 2]
            for j in range(len(scales)):
                target[2 * j] = _rounded(upper[j] * (scales[j] * _ONE), magnify)
                target[2 * j + 1] = _rounded(lower[j] * (scales[j] * _ONE), magnify)


@formula
def _rounded(x: float, magnify: float) -> np.int32:
    return np.int32(np.rint((x - np.rint(x)) * magnify if magnify else x))


def _pair_products(builder: Any, a: Any, b: Any) -> Any:
    """Sums of the products of neighbouring entries. x86 has one instruction for this."""
    wide = ir.VectorType(_SUM, 2 * _LANES)
    products = builder.mul(builder.sext(a, wide), builder.sext(b, wide))
    even, odd = (emit.positions(range(k, 2 * _LANES, 2)) for k in (0, 1))
    return builder.add(*(builder.shuffle_vector(products, products, at) for at in (even, odd)))


def _tile_product(count: int) -> Any:
    """`multiply_tiles` for one tile and the first `count` vectors."""
    sums_type, pairs_type = ir.VectorType(_SUM, _LANES), ir.VectorType(_SHORT, 2 * _LANES)
    floats = ir.VectorType(ir.FloatType(), _LANES)
    breadth = min(TILE, _LANES << int(math.log2(_REGISTERS // count)))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        tile, vectors, lengths, products = (
            emit.array_fields(context, builder, *pair)
            for pair in zip(signature.args, values, strict=True)
        )
        depth = builder.extract_value(tile.shape, 0)

        def at(array: Any, kind: Any, start: Any, further: int) -> Any:
            address = builder.gep(array.data, [builder.add(start, INDEX(further))])
            return builder.bitcast(address, kind.as_pointer())

        offsets = range(0, breadth, _LANES)
        sums = [[emit.variable(builder, sums_type(None)) for _ in offsets] for _ in range(count)]
        with emit.loop(builder, INDEX(0), INDEX(TILE), breadth) as left:
            with emit.loop(builder, INDEX(0), depth) as pair:
                start = builder.mul(builder.add(builder.mul(pair, INDEX(TILE)), left), INDEX(2))
                parts = [builder.load(at(tile, pairs_type, start, 2 * j), align=2) for j in offsets]
                for j in range(0, 2 * breadth, 32):
                    emit.prefetch(builder, at(tile, _SHORT, start, _PREFETCHED_AHEAD + j), False)
                for row, totals in enumerate(sums):
                    place = builder.mul(builder.add(builder.mul(depth, INDEX(row)), pair), INDEX(2))
                    both = builder.load(at(vectors, _SUM, place, 0), align=2)
                    both = emit.spread(builder, both, _LANES)
                    for part, total in zip(parts, totals, strict=True):
                        more = _pair_products(builder, part, builder.bitcast(both, pairs_type))
                        builder.store(builder.add(builder.load(total), more), total)
            for row, totals in enumerate(sums):
                length = builder.load(at(lengths, ir.DoubleType(), INDEX(row), 0))
                scale = builder.fmul(length, length.type(_ONE**-2))
                scale = emit.spread(builder, builder.fptrunc(scale, floats.element), _LANES)
                for j, total in zip(offsets, totals, strict=True):
                    value = builder.fmul(builder.sitofp(builder.load(total), floats), scale)
                    builder.store(value, at(products, floats, left, row * TILE + j), align=4)
                    builder.store(sums_type(None), total)

    return intrinsic(lambda _, a, b, c, d: (types.void(a, b, c, d), generate))


_six, _two, _one = map(_tile_product, (6, 2, 1))


@kernel
def multiply_tiles(tiles: Tiles, vectors: Quantised, lengths: Vector, out: SingleStack) -> None:
    """Fill `out`, (tiles, vectors, TILE), with the products, each times its vector's length."""
    sixes, twos = len(vectors) // 6 * 6, len(vectors) // 2 * 2
    for t in range(len(tiles)):
        for row in range(0, sixes, 6):
            _six(tiles[t], vectors[row:], lengths[row:], out[t, row:])
        for row in range(sixes, twos, 2):
            _two(tiles[t], vectors[row:], lengths[row:], out[t, row:])
        if twos < len(vectors):
            _one(tiles[t], vectors[twos:], lengths[twos:], out[t, twos:])
