"""Eight numbers handled as one, for kernels whose loops are only a few vectors long.

The compiler's own vectoriser spends more on entering and leaving such a loop than on its body.
Lanes support `+ - * /`, and LLVM maps them to whatever registers the processor has.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from shrinkpath.linalg.simd import emit
from shrinkpath.linalg.simd.emit import array_fields
from shrinkpath.runtime.kernel import subroutine

LANES = 8

VECTOR = ir.VectorType(ir.DoubleType(), LANES)
POSITIONS = ir.VectorType(ir.IntType(32), LANES)


class _LanesType(types.Type):
    pass


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, VECTOR)


_lanes = _LanesType("lanes")


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    type_callable(operation)(lambda _: lambda a, b: _lanes if a == b == _lanes else None)
    lower_builtin(operation, _lanes, _lanes)(
        lambda _, builder, __, values: getattr(builder, instruction)(*values, flags=["contract"])
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = array_fields(context, builder, signature.args[0], values[0])
    return builder.gep(array.data, [values[1]], inbounds=True)


def _vector_address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.bitcast(_address(context, builder, signature, values), VECTOR.as_pointer())


def broadcast(builder: Any, value: Any) -> Any:
    return emit.spread(builder, value, LANES)


@intrinsic  # type: ignore[untyped-decorator]
def load(_: Any, array: Any, start: Any) -> Any:
    """`array[start : start + LANES]`"""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_vector_address(context, builder, signature, values), align=8)

    return _lanes(array, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    """`array[start : start + LANES] = lanes`"""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _vector_address(context, builder, signature, values), align=8)

    return types.void(array, types.int64, _lanes), generate


@intrinsic  # type: ignore[untyped-decorator]
def spread(_: Any, value: Any) -> Any:
    """`value` in every lane."""
    return _lanes(types.float64), lambda _, builder, __, values: broadcast(builder, values[0])


@intrinsic  # type: ignore[untyped-decorator]
def spread_entry(_: Any, array: Any, position: Any) -> Any:
    """`array[position]` in every lane, without the test for a negative position."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return broadcast(builder, builder.load(_address(context, builder, signature, values)))

    return _lanes(array, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def where_greater(_: Any, a: Any, b: Any, chosen: Any, otherwise: Any) -> Any:
    """`np.where(a > b, chosen, otherwise)`"""

    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", values[0], values[1]), *values[2:])

    return _lanes(_lanes, _lanes, _lanes, _lanes), generate


def _across_lanes(combine: Callable[[Any, Any, Any], Any]) -> Any:
    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        lanes = values[0]
        for distance in (4, 2, 1):
            partners = POSITIONS([lane ^ distance for lane in range(LANES)])
            lanes = combine(builder, lanes, builder.shuffle_vector(lanes, lanes, partners))
        return builder.extract_element(lanes, ir.IntType(32)(0))

    return types.float64(_lanes), generate


@intrinsic  # type: ignore[untyped-decorator]
def largest(_: Any, lanes: Any) -> Any:
    """The largest lane. None may be NaN."""
    return _across_lanes(
        lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b)
    )


@intrinsic  # type: ignore[untyped-decorator]
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes."""
    return _across_lanes(lambda builder, a, b: builder.fadd(a, b))


@subroutine
def padded(length: int) -> int:
    """`length` rounded up to whole vectors."""
    return (length + LANES - 1) // LANES * LANES


def aligned_empty(*shape: int) -> NDArray[np.float64]:
    """Uninitialised storage in which no vector straddles two cache lines."""
    size = math.prod(shape)
    storage = np.empty(size + LANES)
    skip = -(storage.ctypes.data // storage.itemsize) % LANES
    return storage[skip : skip + size].reshape(shape)
