"""SciPy sparse input, and sparse encodings of frames with many levels."""

import sys
from typing import Any

import numpy as np

from shrinkpath.linalg.arrays import Indices, Matrix, Vector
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


def join_columns(
    numbers: Matrix, places: Indices, factors: list[tuple[int, Indices, Vector]], width: int
) -> Any:
    """A CSR array with `numbers` at `places`, and for each factor a 1 at its start plus its code.

    A row whose code is -1 gets the factor's shares instead.
    """
    from scipy import sparse

    n = len(numbers)
    columns = np.empty((n, len(places) + len(factors)), dtype=np.int32)
    values = np.empty(columns.shape)
    columns[:, : len(places)], values[:, : len(places)] = places, numbers
    for slot, (start, codes, _) in enumerate(factors, len(places)):
        columns[:, slot], values[:, slot] = start + np.maximum(codes, 0), codes >= 0
    starts = np.arange(n + 1) * columns.shape[1]
    X = sparse.csr_array((values.ravel(), columns.ravel(), starts), shape=(n, width))
    for start, codes, shares in factors:
        if (codes < 0).any():
            row = np.zeros((1, width))
            row[0, start : start + len(shares)] = shares
            X = X + sparse.csr_array((codes < 0)[:, None].astype(float)) @ sparse.csr_array(row)
    X.eliminate_zeros()
    return canonical(X)
