"""Matrix arithmetic on tiles of eight rows, which stay in the processor's registers.

BLAS repacks its operands and is tuned for large ones. At the sizes of a block of rows or an active
set, tiles are about twice as fast, provided that a register holds eight numbers. `blas` has
routines of the same names, and says what each does.
"""

import itertools
import math
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from shrinkpath.linalg.arrays import Matrix
from shrinkpath.linalg.blas import add_gram as add_gram_by_blas
from shrinkpath.linalg.simd import emit
from shrinkpath.linalg.simd.emit import INDEX
from shrinkpath.linalg.simd.lanes import LANES, VECTOR, broadcast
from shrinkpath.runtime.kernel import inlined, subroutine

HEIGHT = LANES
# Sums for three vectors of eight rows take 24 of the 32 registers.
_WIDE = 3 * LANES
# A piece of this many rows and columns stays in the second-level cache.
_DEPTH, _BREADTH = 256, 10 * _WIDE
# Beyond this, repacking pays.
_WIDEST_GRAM = 2500

_LANE_NUMBERS = ir.VectorType(INDEX, LANES)(list(range(LANES)))
_FUSED = {"flags": ["contract"]}


class _Entries:
    """Emits the loads and stores of a matrix. Those of vectors stop at the column `stop`."""

    def __init__(self, context: Any, builder: Any, kind: Any, matrix: Any, stop: Any) -> None:
        array = emit.array_fields(context, builder, kind, matrix)
        self.builder, self.data, self.stop = builder, array.data, stop
        self.height, self.width = (builder.extract_value(array.shape, axis) for axis in (0, 1))

    def spread(self, row: Any, column: Any) -> Any:
        return broadcast(self.builder, self.builder.load(self._address(row, column)))

    def load(self, row: Any, column: Any) -> Any:
        return self._masked("load", VECTOR, *self._vector(row, column), VECTOR(None))

    def store(self, row: Any, column: Any, lanes: Any) -> None:
        self._masked("store", ir.VoidType(), lanes, *self._vector(row, column))

    def prefetch(self, row: Any, column: Any) -> None:
        emit.prefetch(self.builder, self._address(row, column), for_writing=True)

    def _address(self, row: Any, column: Any) -> Any:
        builder = self.builder
        return builder.gep(self.data, [builder.add(builder.mul(row, self.width), column)])

    def _vector(self, row: Any, column: Any) -> tuple[Any, Any, Any]:
        builder = self.builder
        room = broadcast(builder, builder.sub(self.stop, column))
        address = builder.bitcast(self._address(row, column), VECTOR.as_pointer())
        return address, ir.IntType(32)(8), builder.icmp_signed("<", _LANE_NUMBERS, room)

    def _masked(self, action: str, result: Any, *arguments: Any) -> Any:
        return emit.call(self.builder, f"llvm.masked.{action}.v{LANES}f64.p0", result, arguments)


def _rows(builder: Any, top: Any, bottom: Any) -> list[Any]:
    """Eight rows from `top`. Those that would reach `bottom` repeat the last one."""
    last = builder.sub(bottom, INDEX(1))
    rows = [builder.add(top, INDEX(i)) for i in range(LANES)]
    return [builder.select(builder.icmp_signed("<", row, last), row, last) for row in rows]


def _store_rows(entries: _Entries, rows: list[Any], column: Any, values: list[Any]) -> None:
    # Backwards, so that a row that was repeated ends with its true value.
    for row, lanes in reversed(list(zip(rows, values, strict=True))):
        entries.store(row, column, lanes)


def _tile_product(width: int) -> Any:
    """`add_product` for eight rows and `width` columns at most."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        *matrices, scale, top, bottom, first, stop = values
        target, left, right = (
            _Entries(context, builder, *pair, stop)
            for pair in zip(signature.args, matrices, strict=False)
        )
        rows = _rows(builder, top, bottom)
        columns = [builder.add(first, INDEX(j)) for j in range(0, width, LANES)]
        sums = [[emit.variable(builder, VECTOR(None)) for _ in rows] for _ in columns]
        for row, column in itertools.product(rows, columns):
            target.prefetch(row, column)
        with emit.loop(builder, INDEX(0), left.height) as depth:
            vectors = [right.load(depth, column) for column in columns]
            for i, row in enumerate(rows):
                entry = left.spread(depth, row)
                for vector, totals in zip(vectors, sums, strict=True):
                    total = _add_multiple(builder, builder.load(totals[i]), entry, vector)
                    builder.store(total, totals[i])
        scale = broadcast(builder, scale)
        for column, totals in zip(columns, sums, strict=True):
            new = [
                _add_multiple(builder, target.load(row, column), scale, builder.load(total))
                for row, total in zip(rows, totals, strict=True)
            ]
            _store_rows(target, rows, column, new)

    def tile(
        _: Any, target: Any, left: Any, right: Any, scale: Any, a: Any, b: Any, c: Any, d: Any
    ) -> Any:
        return types.void(target, left, right, types.float64, *[types.int64] * 4), generate

    return intrinsic(tile)


def _add_multiple(builder: Any, total: Any, a: Any, b: Any) -> Any:
    return builder.fadd(total, builder.fmul(a, b, **_FUSED), **_FUSED)


_add_wide_tile, _add_narrow_tile = _tile_product(_WIDE), _tile_product(LANES)


@intrinsic  # type: ignore[untyped-decorator]
def _substitute(_: Any, R: Any, target: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        *matrices, top, bottom, first, stop = values
        R, entries = (
            _Entries(context, builder, *pair, stop)
            for pair in zip(signature.args, matrices, strict=False)
        )
        rows = _rows(builder, top, bottom)
        one = VECTOR([1.0] * LANES)
        reciprocals = [builder.fdiv(one, R.spread(row, row)) for row in rows]
        with emit.loop(builder, first, stop, LANES) as column:
            solved: list[Any] = []
            for row, reciprocal in zip(rows, reciprocals, strict=True):
                lanes = entries.load(row, column)
                for above, known in zip(rows, solved, strict=False):
                    entry = builder.fneg(R.spread(above, row))
                    lanes = _add_multiple(builder, lanes, entry, known)
                solved.append(builder.fmul(lanes, reciprocal))
            _store_rows(entries, rows, column, solved)

    return types.void(R, target, *[types.int64] * 4), generate


@subroutine
def substitute(R: Matrix, values: Matrix, top: int, bottom: int, first: int, stop: int) -> None:
    _substitute(R, values, top, bottom, first, stop)


@inlined
def factor_block(matrix: Matrix, top: int, bottom: int) -> bool:
    for i in range(top, bottom):
        row = matrix[i, i:bottom]
        if not row[0] > 0:
            return False
        reciprocal = 1 / math.sqrt(row[0])
        for j in range(len(row)):
            row[j] *= reciprocal
        for k in range(1, len(row)):
            below = matrix[i + k, i:]
            for j in range(k, len(row)):
                below[j] -= row[k] * row[j]
    return True


@subroutine
def add_gram(rows: Matrix, n_rows: int, scale: float, gram: Matrix) -> None:
    if rows.shape[1] > _WIDEST_GRAM:
        add_gram_by_blas(rows, n_rows, scale, gram)
        return
    pieces = 1 + n_rows // (_DEPTH + _DEPTH // 2)
    for piece in range(pieces):
        some = rows[n_rows * piece // pieces : n_rows * (piece + 1) // pieces]
        for first in range(0, rows.shape[1], _BREADTH):
            stop = min(first + _BREADTH, rows.shape[1])
            for top in range(0, stop, LANES):
                bottom = min(top + LANES, stop)
                add_product(gram, some, some, scale, top, bottom, max(first, top), stop)


@subroutine
def add_product(
    target: Matrix,
    left: Matrix,
    right: Matrix,
    scale: float,
    top: int,
    bottom: int,
    first: int,
    stop: int,
) -> None:
    for row in range(top, bottom, LANES):
        column = first
        while stop - column > 2 * LANES:
            _add_wide_tile(target, left, right, scale, row, bottom, column, stop)
            column += _WIDE
        while column < stop:
            _add_narrow_tile(target, left, right, scale, row, bottom, column, stop)
            column += LANES
