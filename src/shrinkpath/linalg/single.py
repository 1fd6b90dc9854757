"""Products of a few vectors with a matrix in single precision, for kernels.

The matrix is `rows[:k * m]` as (k, m), and the r vectors lie one after another.
"""

import numpy as np

from shrinkpath.linalg.arrays import SingleVector
from shrinkpath.linalg.blas import bind
from shrinkpath.runtime.kernel import inlined

_PLAIN, _TRANSPOSED = map(ord, "NT")
# BLAS multiplies products this small without repacking them.
_ROWS = 192
_sgemm = bind("blas", "sgemm")

# fmt: off


@inlined
def combine_rows(
    rows: SingleVector, k: int, m: int, r: int, vectors: SingleVector, out: SingleVector
) -> None:
    """Fill `out` with `vectors @ matrix`."""
    for top in range(0, k, _ROWS):
        _sgemm((_PLAIN, _PLAIN, m, r, min(_ROWS, k - top), np.float32(1), rows[top * m :], m,
                vectors[top:], k, np.float32(top > 0), out, m))


@inlined
def correlate_rows(
    rows: SingleVector, k: int, m: int, r: int, vectors: SingleVector, out: SingleVector
) -> None:
    """Fill `out` with `vectors @ matrix.T`."""
    for top in range(0, k, _ROWS):
        _sgemm((_TRANSPOSED, _PLAIN, min(_ROWS, k - top), r, m, np.float32(1), rows[top * m :], m,
                vectors, m, np.float32(0), out[top:], k))
