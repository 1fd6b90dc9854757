"""Products of a few vectors with a matrix, in single or double precision, on any processor.

BLAS first repacks the matrix, which for a few vectors takes several times as long as multiplying.
Here the sums for up to six vectors stay in registers while the matrix streams past.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from shrinkpath.linalg.arrays import Floats
from shrinkpath.linalg.routines import HAS_AVX512
from shrinkpath.linalg.simd import emit
from shrinkpath.linalg.simd.emit import INDEX
from shrinkpath.linalg.simd.prefetch import CELLS_AHEAD
from shrinkpath.linalg.vectors import add_multiple, dot, fill
from shrinkpath.runtime.kernel import subroutine

_MOST_VECTORS = 6
# The bytes in a register, and the registers of sums that each vector gets.
_BYTES, _SUMS = (64, 4) if HAS_AVX512 else (32, 2)
_FUSED = {"flags": ["contract"]}


@subroutine
def combine_rows(out: Floats, vectors: Floats, matrix: Floats, width: int) -> None:
    """Fill the first `width` columns of `out` with `vectors @ matrix`, for the matrix's rows."""
    if width * out.itemsize < _BYTES:
        for i in range(len(vectors)):
            fill(out[i, :width], 0.0)
            for j in range(len(matrix)):
                add_multiple(out[i, :width], vectors[i, j], matrix[j])
        return
    groups = -(-len(vectors) // _MOST_VECTORS)
    for group in range(groups):
        top, bottom = len(vectors) * group // groups, len(vectors) * (group + 1) // groups
        _combine(out[top:bottom], vectors[top:bottom], matrix, width)


@subroutine
def correlate_rows(out: Floats, vectors: Floats, matrix: Floats, width: int) -> None:
    """Fill the first columns of `out` with `vectors[:, :width] @ matrix[:, :width].T`."""
    if width * out.itemsize < _BYTES or len(matrix) < _SUMS:
        for i in range(len(vectors)):
            for j in range(len(matrix)):
                out[i, j] = dot(vectors[i, :width], matrix[j])
        return
    groups = -(-len(vectors) // _MOST_VECTORS)
    for group in range(groups):
        top, bottom = len(vectors) * group // groups, len(vectors) * (group + 1) // groups
        _correlate(out[top:bottom], vectors[top:bottom], matrix, width)


class _Operand:
    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        array = emit.array_fields(context, builder, kind, value)
        self.builder, self.data, self.lanes = builder, array.data, 8 * _BYTES // kind.dtype.bitwidth
        self.height, self.stride = (builder.extract_value(array.shape, axis) for axis in (0, 1))
        self.vector = ir.VectorType(context.get_value_type(kind.dtype), self.lanes)

    def entry(self, row: Any, column: Any) -> Any:
        builder = self.builder
        return builder.gep(self.data, [builder.add(builder.mul(row, self.stride), column)])

    def load(self, row: Any, column: Any) -> Any:
        source = self.builder.bitcast(self.entry(row, column), self.vector.as_pointer())
        return self.builder.load(source, align=1)

    def store(self, row: Any, column: Any, lanes: Any) -> None:
        target = self.builder.bitcast(self.entry(row, column), lanes.type.as_pointer())
        self.builder.store(lanes, target, align=1)


def _for_each_count(body: Callable[..., None]) -> Any:
    """A function for kernels that runs the code which `body` emits for its number of vectors."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        out, vectors, matrix = (
            _Operand(context, builder, signature.args[i], values[i]) for i in range(3)
        )
        for count in range(1, _MOST_VECTORS + 1):
            with builder.if_then(builder.icmp_signed("==", vectors.height, INDEX(count))):
                zero = out.vector(None)
                sums = [[emit.variable(builder, zero) for _ in range(_SUMS)] for _ in range(count)]
                body(builder, out, vectors, matrix, values[3], sums)

    return intrinsic(lambda _, a, b, c, width: (types.void(a, b, c, types.int64), generate))


def _accumulate(builder: Any, totals: list[Any], a: Any, parts: list[Any]) -> None:
    for total, part in zip(totals, parts, strict=True):
        product = builder.fmul(a, part, **_FUSED)
        builder.store(builder.fadd(builder.load(total), product, **_FUSED), total)


def _take(builder: Any, total: Any) -> Any:
    """Its value. It then starts again from zero."""
    value = builder.load(total)
    builder.store(value.type(None), total)
    return value


def _least(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.icmp_signed("<", a, b), a, b)


@_for_each_count
def _combine(
    builder: Any, out: _Operand, vectors: _Operand, matrix: _Operand, width: Any, sums: Any
) -> None:
    """The last registers overlap the ones before, so that none is cut short."""
    last = builder.sub(width, INDEX(out.lanes))
    with emit.loop(builder, INDEX(0), width, _SUMS * out.lanes) as left:
        starts = [builder.add(left, INDEX(register * out.lanes)) for register in range(_SUMS)]
        columns = [_least(builder, start, last) for start in starts]
        with emit.loop(builder, INDEX(0), matrix.height) as j:
            parts = [matrix.load(j, column) for column in columns]
            for i, totals in enumerate(sums):
                scale = builder.load(vectors.entry(INDEX(i), j))
                _accumulate(builder, totals, emit.spread(builder, scale, out.lanes), parts)
        for i, totals in enumerate(sums):
            for column, total in zip(columns, totals, strict=True):
                out.store(INDEX(i), column, _take(builder, total))


@_for_each_count
def _correlate(
    builder: Any, out: _Operand, vectors: _Operand, matrix: _Operand, width: Any, sums: Any
) -> None:
    """The last rows overlap those before. So does the last register, with zeros where it does."""
    lanes, last_rows = out.lanes, builder.sub(matrix.height, INDEX(_SUMS))
    ahead = builder.add(builder.mul(matrix.stride, INDEX(_SUMS)), INDEX(CELLS_AHEAD // 2))
    last = builder.sub(width, INDEX(lanes))
    fresh = builder.trunc(builder.urem(builder.sub(width, INDEX(1)), INDEX(lanes)), ir.IntType(32))
    from_end = emit.positions(range(lanes - 1, -1, -1))
    is_fresh = builder.icmp_signed("<=", from_end, emit.spread(builder, fresh, lanes))

    def add(rows: list[Any], column: Any, mask: Any = None) -> None:
        parts = [matrix.load(row, column) for row in rows]
        for row in rows:
            emit.prefetch(builder, matrix.entry(row, builder.add(column, ahead)), for_writing=False)
        parts = [builder.select(mask, p, p.type(None)) for p in parts] if mask else parts
        for i, totals in enumerate(sums):
            _accumulate(builder, totals, vectors.load(INDEX(i), column), parts)

    with emit.loop(builder, INDEX(0), matrix.height, _SUMS) as start:
        top = _least(builder, start, last_rows)
        rows = [builder.add(top, INDEX(j)) for j in range(_SUMS)]
        with emit.loop(builder, INDEX(0), last, lanes) as column:
            add(rows, column)
        add(rows, last, is_fresh)
        for i, totals in enumerate(sums):
            found = _sum_each(builder, [_take(builder, total) for total in totals])
            out.store(INDEX(i), top, found)


def _sum_each(builder: Any, registers: list[Any]) -> Any:
    """A lane for each register, with the sum of its lanes."""

    def halved(a: Any, b: Any, count: int) -> Any:
        even, odd = (emit.positions(range(first, count, 2)) for first in (0, 1))
        return builder.fadd(builder.shuffle_vector(a, b, even), builder.shuffle_vector(a, b, odd))

    wanted, lanes = len(registers), registers[0].type.count
    while len(registers) > 1:
        pairs = zip(registers[::2], registers[1::2], strict=True)
        registers = [halved(a, b, 2 * lanes) for a, b in pairs]
    (found,) = registers
    while found.type.count > wanted:
        found = halved(found, found, found.type.count)
    return found
