"""Array-like input as checked numbers. Some wording is what scikit-learn's checks look for."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkpath.design.sample import dense
from shrinkpath.encoding.messages import DataConversionWarning, RowError
from shrinkpath.encoding.missing import are_absent, pandas_na
from shrinkpath.encoding.na_values import NaValues, na_text, without_codes
from shrinkpath.encoding.sparse import canonical, first_non_finite, is_sparse
from shrinkpath.linalg.arrays import Matrix, Vector
from shrinkpath.runtime.threads import parallel_map

Numbers = NDArray[Any]
"""Booleans, integers or floats of any width and layout. Inputs may also be a sparse array."""

# Scans go block by block, so that they need no temporary array of the size of the data.
_CELLS_PER_BLOCK = 1 << 20


def is_frame(X: Any) -> bool:
    if isinstance(X, np.ndarray | list | tuple):
        return False
    from narwhals import dependencies

    return dependencies.is_into_dataframe(X) or dependencies.is_polars_lazyframe(X)


def as_numbers(values: Any, argument: str, na_values: NaValues = ()) -> Numbers:
    """`values` as an array with NaN for missing values, copied only if that changes them."""
    return without_codes(_convert(values, argument, na_values), na_values)


def _convert(values: Any, argument: str, na_values: NaValues) -> Numbers:
    if type(values) is np.ndarray and values.dtype.kind in "fiub":
        return values
    if is_sparse(values):
        if argument != "X":
            raise TypeError(f"Only X may be sparse: pass {argument}.toarray().")
        return canonical(values) if values.ndim == 2 else values
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(np.float64), np.nan)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"The rows of {argument} differ in length.") from error
    if array.dtype.kind in "fiub":
        return array
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {argument} must hold real numbers.")
    if array.dtype.kind in "mMV" or array.ndim == 0:
        kind = type(values).__name__ if array.ndim == 0 else array.dtype
        raise ValueError(f"{argument} must be an array of numbers, not {kind}.")
    try:
        return array.astype(np.float64)
    except (TypeError, ValueError):
        return _cell_by_cell(array, argument, na_text(na_values))


def _cell_by_cell(array: NDArray[Any], argument: str, codes: list[str]) -> Numbers:
    numbers, na = np.empty(array.shape), pandas_na()
    for index, cell in np.ndenumerate(array):
        where = f"Column {index[1]} of {argument}" if array.ndim == 2 else argument
        coded = isinstance(cell, str) and cell.strip().lower() in codes
        try:
            numbers[index] = np.nan if coded or cell is None or cell is na else float(cell)
        except ValueError:
            advice = "Pass a data frame to use text as categories." if argument == "X" else ""
            raise RowError(f"{where} has the text {str(cell)!r}", index[0], advice) from None
        except TypeError as error:
            raise TypeError(f"{where}, row {index[0]}: {error}") from None
    return numbers


def as_inputs(X: Any, na_values: NaValues = ()) -> Numbers:
    array = as_numbers(X, "X", na_values)
    if array.ndim != 2:
        raise ValueError(
            f"X must have rows and columns, but its shape is {array.shape}. Reshape your data: "
            "X.reshape(-1, 1) makes one column, and X.reshape(1, -1) one row."
        )
    return array


def as_responses(
    y: Any, n_rows: int, several: bool, na_values: NaValues = ()
) -> tuple[Matrix, bool]:
    """y with a column per response, and whether it counts as a single response."""
    if y is None:
        raise ValueError("Fitting requires y to be passed, but the target y is None.")
    array = as_numbers(y, "y", na_values)
    if array.ndim not in (1, 2) or 0 in array.shape[1:]:
        raise ValueError(f"y must have one value per row, but its shape is {array.shape}.")
    require_rows(array, n_rows, "y")
    if array.ndim == 2 and not several:
        require_one_response(array.shape[1])
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected; y.ravel() was used.",
            DataConversionWarning,
            stacklevel=4,
        )
    Y = np.ascontiguousarray(array[:, None] if array.ndim == 1 else array, dtype=np.float64)
    return Y, array.ndim == 1 or not several


def require_one_response(count: int) -> None:
    if count != 1:
        raise ValueError(f"y holds {count} responses, but this method fits one at a time.")


def require_rows(array: NDArray[Any], n_rows: int, argument: str) -> None:
    if len(array) != n_rows:
        raise ValueError(f"X has {n_rows} rows, but {argument} has {len(array)}.")


def one_per_row(array: NDArray[Any], n_rows: int, argument: str) -> NDArray[Any]:
    if array.ndim != 1:
        raise ValueError(f"{argument} must have one value per row, but its shape is {array.shape}.")
    require_rows(array, n_rows, argument)
    return array


def check_weights(weights: Vector, label: str) -> None:
    refuse_non_finite(weights[:, None], lambda _: label)
    if weights.min(initial=0.0) < 0:
        row = int(np.argmax(weights < 0))
        raise RowError(f"{label} has the negative weight {weights[row]:g}", row)


def check_groups(groups: NDArray[Any], label: str) -> None:
    missing = np.array(are_absent(groups)) if groups.dtype.kind == "O" else groups != groups
    if missing.any():
        raise RowError(f"{label} has no value", int(missing.argmax()), "Every row needs a group.")


def row_blocks(array: Numbers) -> list[slice]:
    step = max(1, _CELLS_PER_BLOCK // max(1, array.shape[1]))
    return [slice(start, start + step) for start in range(0, array.shape[0], step)]


def dense_blocks(array: Numbers) -> Iterator[Matrix]:
    """The rows as doubles, in pieces that are cheap to copy. There is always one piece."""
    rows = array.tocsr() if is_sparse(array) else array  # type: ignore[attr-defined]
    return (dense(rows[at]) for at in row_blocks(array) or [slice(0)])


def refuse_non_finite(
    array: Numbers, label: Callable[[int], str], *, allow_missing: bool = False, advice: str = ""
) -> None:
    """Raise for the first NaN or infinity in `array`; `label` names a column by its position."""
    if array.dtype.kind != "f":
        return
    if is_sparse(array):
        if found := first_non_finite(array):
            advice = "A sparse matrix must hold finite numbers only."
            raise RowError(f"{label(found[1])} has NaN or an infinite value", found[0], advice)
        return
    for rows in row_blocks(array):
        bad = np.isinf(array[rows]) if allow_missing else ~np.isfinite(array[rows])
        if bad.any():
            row, column = divmod(int(bad.argmax()), array.shape[1])
            row += rows.start
            if np.isnan(array[row, column]):
                raise RowError(f"{label(column)} has a missing value (NaN)", row, advice)
            raise RowError(f"{label(column)} has an infinite value", row)


@np.errstate(over="ignore", invalid="ignore")  # the fit refuses such values, by name
def moments(array: Numbers, weights: Vector | None) -> Matrix:
    """(4, p): each column's weighted sum, that sum's weight, and its missing and other cells."""
    found = np.zeros((4, array.shape[1]))
    sums, totals, n_missing, n_values = found
    for rows in [slice(None)] if is_sparse(array) else row_blocks(array):
        block = array if is_sparse(array) else array[rows]
        weight = np.ones(block.shape[0]) if weights is None else weights[rows]
        whole = weight @ block
        if not is_sparse(block) and np.isnan(whole).any():
            absent = np.isnan(block)
            n_missing += absent.sum(axis=0)
            sums += weight @ np.where(absent, 0, block)
            totals += weight @ ~absent
        else:
            sums += whole
            totals += weight.sum()
    n_values += array.shape[0] - n_missing
    return found


def ranges(array: Matrix) -> Matrix:
    """(2, p): each column's least and greatest value. NaN if it has none."""
    found = np.full((2, array.shape[1]), np.nan)
    # Both are taken from a piece while it is in the cache.
    width = max(1, 2**16 // max(len(array), 1)) if array.flags.f_contiguous else array.shape[1]

    def measure(firsts: range) -> None:
        for first in firsts:
            at = slice(first, first + width)
            np.fmin.reduce(array[:, at], out=found[0, at])
            np.fmax.reduce(array[:, at], out=found[1, at])

    pieces = range(0, array.shape[1] if len(array) else 0, max(width, 1))
    parallel_map(measure, [pieces[k::8] for k in range(8)], 8 * array.size)
    return found


def means(moments: Matrix) -> Vector:
    """Each column's weighted mean over the values it has, or 0 if it has none."""
    sums, totals = moments[:2]
    return np.divide(sums, totals, out=np.zeros_like(sums), where=totals > 0)
