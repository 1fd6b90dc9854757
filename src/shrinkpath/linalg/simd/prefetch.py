"""Ask for memory before it is needed. A pass over a large table then runs twice as fast or more."""

from typing import Any

from numba import types
from numba.extending import intrinsic

from shrinkpath.linalg.arrays import InputVector
from shrinkpath.linalg.simd import emit
from shrinkpath.runtime.kernel import subroutine

CELLS_AHEAD = 1024
"""So many doubles arrive in the time that the first of them takes."""
CACHED_CELLS = 2**19
"""An array of no more doubles is likely to be in the cache already."""
_LINE = 8


@intrinsic  # type: ignore[untyped-decorator]
def prefetch_entry(_: Any, array: Any, position: Any) -> Any:
    """The position counts over all axes, and may lie past the end."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = emit.array_fields(context, builder, signature.args[0], values[0]).data
        emit.prefetch(builder, builder.gep(data, [values[1]]), for_writing=False)

    return types.void(array, types.int64), generate


@subroutine
def prefetch(values: InputVector) -> None:
    for j in range(0, len(values) + _LINE - 1, _LINE):
        prefetch_entry(values, j)
