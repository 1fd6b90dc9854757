"""BLAS and LAPACK for kernels.

SciPy's Python wrappers hold the GIL and `np.linalg` takes seconds to compile, so kernels call the
routines by address. Fortran sees our C-ordered matrices transposed: our upper triangle is its
lower one. Each routine works on the leading rows and columns of the arrays it is given.
"""

import sys
from typing import Any

import llvmlite.binding
from llvmlite import ir
from numba import types
from numba.extending import get_cython_function_address, intrinsic

from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.linalg.simd import emit
from shrinkpath.runtime.kernel import inlined, subroutine

HEIGHT = 64
"""The rows in a block of a factor."""

_LOWER, _PLAIN, _TRANSPOSED, _RIGHT, _VECTORS = map(ord, "LNTRV")

# SciPy can be built with integers of 32 or 64 bits. We pass the address of 64, and with the low
# byte first either build reads the same number there. So does a routine that expects a character.
if sys.byteorder != "little":
    raise ImportError("shrinkpath needs a little-endian processor, such as x86-64 or ARM64.")


def fortran_routine(name: str, address: int) -> Any:
    """A function for kernels. It passes a tuple of numbers and arrays, each by reference.

    It returns the last integer's value afterwards, which for LAPACK is zero on success.
    """
    symbol = f"shrinkpath_{name}"
    llvmlite.binding.add_symbol(symbol, address)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointers = []
        for position, kind in enumerate(signature.args[0]):
            value = builder.extract_value(values[0], position)
            if isinstance(kind, types.Array):
                pointer = emit.array_fields(context, builder, kind, value).data
            elif isinstance(kind, types.Integer):
                pointer = status = emit.variable(builder, builder.sext(value, emit.INDEX))
            else:
                pointer = emit.variable(builder, value)
            pointers.append(builder.bitcast(pointer, emit.BYTE_POINTER))
        emit.call(builder, symbol, ir.VoidType(), pointers)
        return builder.load(status)

    return intrinsic(lambda _, arguments: (types.int64(arguments), generate))


def bind(library: str, name: str) -> Any:
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    return fortran_routine(name, address)


_dgemm = bind("blas", "dgemm")
_dsyrk = bind("blas", "dsyrk")
_dtrsm = bind("blas", "dtrsm")
_dpotrf = bind("lapack", "dpotrf")
_dpocon = bind("lapack", "dpocon")
_dtrtri = bind("lapack", "dtrtri")
_dsyev = bind("lapack", "dsyev")
_dgeqrt = bind("lapack", "dgeqrt")

# fmt: off


@subroutine
def add_gram(rows: Matrix, n_rows: int, scale: float, gram: Matrix) -> None:
    """Add `scale * rows[:n_rows].T @ rows[:n_rows]` to the upper triangle of `gram`.

    Entries below the diagonal may change too.
    """
    width = rows.shape[1]
    _dsyrk((_LOWER, _PLAIN, width, n_rows, float(scale), rows, width, 1.0, gram, gram.shape[1]))


@subroutine
def add_product(target: Matrix, left: Matrix, right: Matrix, scale: float, top: int, bottom: int,
                first: int, stop: int) -> None:
    """Add `scale * left.T @ right` to `target`, in `[top:bottom, first:stop]` alone."""
    if len(left) and first < stop:
        _dgemm((_PLAIN, _TRANSPOSED, stop - first, bottom - top, len(left), float(scale),
                right[0, first:], right.shape[1], left[0, top:], left.shape[1], 1.0,
                target[top, first:], target.shape[1]))


@inlined
def factor_block(matrix: Matrix, top: int, bottom: int) -> bool:
    """Overwrite the upper triangle of `[top:bottom, top:bottom]` with its Cholesky factor, if any.

    The block has `HEIGHT` rows at most.
    """
    return _dpotrf((_LOWER, bottom - top, matrix[top, top:], matrix.shape[1], 0)) == 0


@subroutine
def substitute(R: Matrix, values: Matrix, top: int, bottom: int, first: int, stop: int) -> None:
    """Multiply `values[top:bottom, first:stop]` by inverse(R'), for R from `factor_block`."""
    _dtrsm((_RIGHT, _LOWER, _TRANSPOSED, _PLAIN, stop - first, bottom - top, 1.0, R[top, top:],
            R.shape[1], values[top, first:], values.shape[1]))


@inlined
def invert_triangle(R: Matrix, size: int) -> None:
    _dtrtri((_LOWER, _PLAIN, size, R, R.shape[1], 0))


@inlined
def reciprocal_condition(R: Matrix, size: int, norm: float, work: Vector,
                         integers: Indices) -> float:
    """Estimate 1 / cond(R'R), given its 1-norm. Needs 3 size + 1 reals and size integers."""
    _dpocon((_LOWER, size, R, R.shape[1], float(norm), work, work[1:], integers, 0))
    return work[0]


@inlined
def eigenvectors(matrix: Matrix, work: Vector) -> None:
    """Overwrite the matrix, given by its upper triangle, with its eigenvectors as rows.

    The largest eigenvalue comes last. `work` needs four entries for each row.
    """
    size = len(matrix)
    _dsyev((_VECTORS, _LOWER, size, matrix, size, work, work[size:], 3 * size, 0))


@inlined
def householder_qr(columns: Matrix, panel: int, reflectors: Vector, work: Vector) -> None:
    """Overwrite `columns` (one column per row) with R' and the reflectors of their QR."""
    n_columns, length = columns.shape
    _dgeqrt((length, n_columns, panel, columns, length, reflectors, panel, work, 0))
