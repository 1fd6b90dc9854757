"""BLAS and LAPACK for kernels.

SciPy's Python wrappers hold the GIL and `np.linalg` takes seconds to compile, so kernels call the
routines by address. Fortran sees our C-ordered matrices transposed: our upper triangle is its
lower one. Each routine works on the leading rows and columns of the arrays it is given.
"""

from typing import Any

import llvmlite.binding
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.runtime.kernel import subroutine

HEIGHT = 64
"""The rows in a block of a factor."""

_LOWER, _PLAIN, _TRANSPOSED, _RIGHT, _VECTORS = map(ord, "LNTRV")


def _bind(library: str, name: str, n_arguments: int) -> Any:
    symbol = f"shrinkpath_{name}"
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    llvmlite.binding.add_symbol(symbol, address)
    return types.ExternalFunction(symbol, types.void(*[types.voidptr] * n_arguments))


def _by_reference(fortran_type: Any) -> Any:
    def pointer(typing_context: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            cast = context.cast(builder, arguments[0], signature.args[0], fortran_type)
            return builder.bitcast(cgutils.alloca_once_value(builder, cast), cgutils.voidptr_t)

        return types.voidptr(value), generate

    return intrinsic(pointer)


_char = _by_reference(types.uint8)
_int = _by_reference(types.int32)
_real = _by_reference(types.float64)


@intrinsic  # type: ignore[untyped-decorator]
def _read_int(_: Any, pointer: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.bitcast(arguments[0], cgutils.int32_t.as_pointer()))

    return types.int32(pointer), generate


_dgemm = _bind("blas", "dgemm", 13)
_dsyrk = _bind("blas", "dsyrk", 10)
_dtrsm = _bind("blas", "dtrsm", 11)
_dpotrf = _bind("lapack", "dpotrf", 5)
_dpocon = _bind("lapack", "dpocon", 9)
_dtrtri = _bind("lapack", "dtrtri", 6)
_dsyev = _bind("lapack", "dsyev", 9)
_dgeqrt = _bind("lapack", "dgeqrt", 9)

# fmt: off


@subroutine
def add_gram(rows: Matrix, n_rows: int, factor: float, gram: Matrix) -> None:
    """Add `factor * rows[:n_rows].T @ rows[:n_rows]` to the upper triangle of `gram`.

    Entries below the diagonal may change too.
    """
    width = rows.shape[1]
    _dsyrk(_char(_LOWER), _char(_PLAIN), _int(width), _int(n_rows), _real(factor), rows.ctypes,
           _int(width), _real(1.0), gram.ctypes, _int(gram.shape[1]))


@subroutine
def add_product(target: Matrix, left: Matrix, right: Matrix, factor: float, top: int, bottom: int,
                first: int, stop: int) -> None:
    """Add `factor * left.T @ right` to `target`, in `[top:bottom, first:stop]` alone."""
    if len(left) and first < stop:
        _dgemm(_char(_PLAIN), _char(_TRANSPOSED), _int(stop - first), _int(bottom - top),
               _int(len(left)), _real(factor), right[0, first:].ctypes, _int(right.shape[1]),
               left[0, top:].ctypes, _int(left.shape[1]), _real(1.0), target[top, first:].ctypes,
               _int(target.shape[1]))


@subroutine
def factor_block(matrix: Matrix, top: int, bottom: int) -> bool:
    """Overwrite the upper triangle of `[top:bottom, top:bottom]` with its Cholesky factor, if any.

    The block has `HEIGHT` rows at most.
    """
    status = _int(0)
    _dpotrf(_char(_LOWER), _int(bottom - top), matrix[top, top:].ctypes, _int(matrix.shape[1]),
            status)
    return _read_int(status) == 0


@subroutine
def substitute(triangle: Matrix, values: Matrix, top: int, bottom: int, first: int,
               stop: int) -> None:
    """Multiply `values[top:bottom, first:stop]` by inverse(R'), for R from `factor_block`."""
    _dtrsm(_char(_RIGHT), _char(_LOWER), _char(_TRANSPOSED), _char(_PLAIN), _int(stop - first),
           _int(bottom - top), _real(1.0), triangle[top, top:].ctypes, _int(triangle.shape[1]),
           values[top, first:].ctypes, _int(values.shape[1]))


@subroutine
def invert_triangle(triangle: Matrix, size: int) -> None:
    _dtrtri(_char(_LOWER), _char(_PLAIN), _int(size), triangle.ctypes, _int(triangle.shape[1]),
            _int(0))


@subroutine
def reciprocal_condition(triangle: Matrix, size: int, norm: float, work: Vector,
                         integers: Indices) -> float:
    """Estimate 1 / cond(R'R), given its 1-norm. Needs 3 size + 1 reals and size integers."""
    _dpocon(_char(_LOWER), _int(size), triangle.ctypes, _int(triangle.shape[1]), _real(norm),
            work.ctypes, work[1:].ctypes, integers.ctypes, _int(0))
    return work[0]


@subroutine
def eigenvectors(matrix: Matrix, work: Vector) -> None:
    """Overwrite the rows with those of its upper triangle, largest last. Needs 4 size reals."""
    size = len(matrix)
    _dsyev(_char(_VECTORS), _char(_LOWER), _int(size), matrix.ctypes, _int(size), work.ctypes,
           work[size:].ctypes, _int(3 * size), _int(0))


@subroutine
def householder_qr(columns: Matrix, panel: int, reflectors: Vector, work: Vector) -> None:
    """Overwrite `columns` (one column per row) with R' and the reflectors of their QR."""
    n_columns, length = columns.shape
    _dgeqrt(_int(length), _int(n_columns), _int(panel), columns.ctypes, _int(length),
            reflectors.ctypes, _int(panel), work.ctypes, _int(0))
