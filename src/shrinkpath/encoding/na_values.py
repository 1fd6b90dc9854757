"""The user's own codes for a missing value, such as -999 or "refused"."""

import math
from collections.abc import Iterable
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkpath.encoding.sparse import is_sparse

NaValues = tuple[str, ...]
"""Text matches without regard to case or padding. What spells a number matches by value."""


def as_na_values(given: Any) -> NaValues:
    if given is None:
        return ()
    several = isinstance(given, Iterable) and not isinstance(given, str | bytes | dict)
    codes = list(given) if several else [given]
    for code in codes:
        if isinstance(code, bool) or not isinstance(code, str | Real):
            raise ValueError(f"na_values takes text or numbers, not {code!r}.")
    return tuple(dict.fromkeys(str(code).strip() for code in codes))


def na_text(na_values: NaValues) -> list[str]:
    return [code.lower() for code in na_values]


def na_numbers(na_values: NaValues) -> list[float]:
    numbers = []
    for code in na_values:
        with suppress(ValueError):
            numbers.append(float(code))
    return [number for number in numbers if not math.isnan(number)]


def is_coded(numbers: NDArray[Any], na_values: NaValues, stored_as: Any) -> NDArray[np.bool_]:
    """Which numbers are codes, at the precision of the type that they were stored as."""
    found = np.zeros(numbers.shape, dtype=bool)
    for code in na_numbers(na_values):
        if np.dtype(stored_as).kind != "f":
            found |= numbers == code
        elif math.isinf(code) or abs(code) <= float(np.finfo(stored_as).max):
            found |= numbers == np.array(code, dtype=stored_as)
    return found


def without_codes(array: Any, na_values: NaValues) -> Any:
    """`array` with NaN for each code. It is copied only if it holds one."""
    if not na_values or array.dtype == bool:
        return array
    if is_sparse(array):
        if 0 in na_numbers(na_values) or is_coded(array.data, na_values, array.dtype).any():
            raise ValueError("A sparse matrix cannot hold missing values, but X has na_values.")
        return array
    coded = is_coded(array, na_values, array.dtype)
    return np.where(coded, np.float64(np.nan), array) if coded.any() else array
