"""SciPy sparse input, and sparse encodings of frames with many levels."""

import sys
from typing import Any

import numpy as np

from shrinkpath.linalg.arrays import Indices
from shrinkpath.runtime.memory import TooLarge

# Kernels index the stored values with 32 bits, and centring may double their number.
_MOST_VALUES = 2**30 - 1


def is_sparse(values: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(values)


def canonical(X: Any) -> Any:
    """A CSR or CSC array of doubles with sorted, distinct entries. It may share X's memory."""
    from scipy import sparse

    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported: X must hold real numbers.")
    if X.nnz > _MOST_VALUES:
        raise TooLarge(
            f"X stores {X.nnz:,} values; the limit for sparse input is {_MOST_VALUES:,}."
        )
    # Converting the type first keeps duplicate entries of a narrow one from overflowing.
    X = (sparse.csc_array if X.format == "csc" else sparse.csr_array)(X.astype(float, copy=False))
    arrays = X.data, X.indices, X.indptr
    if not X.has_canonical_format or not all(array.flags.c_contiguous for array in arrays):
        X = X.copy()
        X.sum_duplicates()
    return X


def first_non_finite(X: Any) -> tuple[int, int] | None:
    """Its row and column."""
    if np.isfinite(X.data).all():
        return None
    entries = X.tocsr().tocoo()
    entry = np.isfinite(entries.data).argmin()
    return int(entries.row[entry]), int(entries.col[entry])


def join_columns(blocks: list[Any], places: Indices) -> Any:
    """A CSR array of these blocks side by side, with column j moved to `places[j]`."""
    from scipy import sparse

    X = sparse.hstack([sparse.csr_array(block, dtype=np.float64) for block in blocks], "csr")
    indices = places.astype(np.int32)[X.indices]
    X = sparse.csr_array((X.data, indices, X.indptr.astype(np.int32)), shape=X.shape)
    X.eliminate_zeros()
    X.sort_indices()
    return canonical(X)
