"""Building blocks for code that is written as LLVM instructions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba.core.cgutils import create_struct_proxy

INDEX = ir.IntType(64)
BYTE_POINTER = ir.IntType(8).as_pointer()


def array_fields(context: Any, builder: Any, numba_type: Any, array: Any) -> Any:
    """Gives an array's `data` and `shape`."""
    return create_struct_proxy(numba_type)(context, builder, value=array)


def variable(builder: Any, value: Any) -> Any:
    """The address of a new local variable, which holds `value`."""
    here = builder.block
    # In the entry block, so that a loop does not grow the stack.
    builder.position_at_start(builder.function.entry_basic_block)
    address = builder.alloca(value.type)
    builder.position_at_end(here)
    builder.store(value, address)
    return address


def call(builder: Any, name: str, result: Any, arguments: Sequence[Any]) -> Any:
    """Call one of LLVM's intrinsics, or an external function."""
    function = builder.module.globals.get(name)
    if function is None:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        function = ir.Function(builder.module, kind, name)
    return builder.call(function, arguments)


@contextmanager
def loop(builder: Any, start: Any, stop: Any, step: int = 1) -> Iterator[Any]:
    """`for index in range(start, stop, step)`, around the code emitted meanwhile."""
    before = builder.block
    test, body, after = (builder.append_basic_block() for _ in range(3))
    builder.branch(test)
    builder.position_at_end(test)
    index = builder.phi(INDEX)
    index.add_incoming(start, before)
    builder.cbranch(builder.icmp_signed("<", index, stop), body, after)
    builder.position_at_end(body)
    yield index
    index.add_incoming(builder.add(index, INDEX(step), flags=["nsw"]), builder.block)
    builder.branch(test)
    builder.position_at_end(after)


def prefetch(builder: Any, address: Any, for_writing: bool) -> None:
    """Into the nearest cache. The address need not be valid."""
    hints = map(ir.IntType(32), (int(for_writing), 3, 1))
    address = builder.bitcast(address, BYTE_POINTER)
    call(builder, "llvm.prefetch.p0", ir.VoidType(), [address, *hints])


def positions(numbers: Sequence[int]) -> Any:
    """A constant vector, such as says which lanes a shuffle takes."""
    return ir.VectorType(ir.IntType(32), len(numbers))(list(numbers))


def spread(builder: Any, value: Any, lanes: int) -> Any:
    """A vector with `value` in every lane."""
    first = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, INDEX(0))
    return builder.shuffle_vector(first, first, positions([0] * lanes))
