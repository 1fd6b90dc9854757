"""Transposition, eight rows and columns at a time."""

from typing import Any

from numba import types
from numba.extending import intrinsic

from shrinkpath.linalg.arrays import InputMatrix, Matrix
from shrinkpath.linalg.simd.emit import array_fields
from shrinkpath.linalg.simd.lanes import LANES, POSITIONS, VECTOR
from shrinkpath.runtime.kernel import inlined, kernel, subroutine


@intrinsic  # type: ignore[untyped-decorator]
def _transpose_tile(_: Any, target: Any, step: Any, source: Any, source_step: Any) -> Any:
    """Each array starts at its tile's corner, and comes with the distance between rows."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def row(argument: int, i: int) -> Any:
            array = array_fields(context, builder, signature.args[argument], values[argument])
            step = values[argument + 1]
            address = builder.gep(array.data, [builder.mul(step, step.type(i))])
            return builder.bitcast(address, VECTOR.as_pointer())

        rows = [builder.load(row(2, i), align=8) for i in range(LANES)]
        for bit in (1, 2, 4):  # exchange this bit between the row's number and the lane's
            rows = [
                builder.shuffle_vector(
                    rows[i & ~bit],
                    rows[i | bit],
                    POSITIONS([j & ~bit | i & bit | LANES * bool(j & bit) for j in range(LANES)]),
                )
                for i in range(LANES)
            ]
        for i, lanes in enumerate(rows):
            builder.store(lanes, row(0, i), align=8)

    return types.void(target, types.int64, source, types.int64), generate


@subroutine
def transpose(target: Matrix, left: int, source: InputMatrix, first: int) -> None:
    """Set `target[i, left + j]` to `source[j, first + i]`, for all rows i and j of each."""
    height, width = len(target), len(source)
    whole_height, whole_width = height - height % LANES, width - width % LANES
    for j in range(0, whole_width, LANES):
        for i in range(0, whole_height, LANES):
            _transpose_tile(
                target[i, left + j :], target.shape[1], source[j, first + i :], source.shape[1]
            )
    for i in range(height):
        for j in range(whole_width if i < whole_height else 0, width):
            target[i, left + j] = source[j, first + i]


@kernel
def mirror(matrix: Matrix) -> None:
    """Copy the upper triangle to the lower."""
    mirror_upper(matrix)


@inlined
def mirror_upper(matrix: Matrix) -> None:
    for left in range(0, len(matrix), LANES):
        right = min(left + LANES, len(matrix))
        for i in range(left, right):
            for j in range(left, i):
                matrix[i, j] = matrix[j, i]
        transpose(matrix[right:], left, matrix[left:right], right)
