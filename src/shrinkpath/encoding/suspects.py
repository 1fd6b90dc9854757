"""Numeric columns that may be no measurements. Only the user can tell."""

from typing import Any

import numpy as np

from shrinkpath.encoding.numeric import Numbers
from shrinkpath.encoding.source import Inputs
from shrinkpath.linalg.arrays import Indices, Matrix

# In fewer rows, a pattern may well be chance.
FEWEST_ROWS_TO_SUSPECT = 8
# The years 1990 to 2039, as spreadsheets count days.
_SERIAL_DAYS = (32874, 51136)


def patterns(numbers: Numbers, rows: Indices) -> Matrix:
    """(2, p): each column's lead over the row positions, and 1 if it has serial days; or NaN."""
    found = np.full((2, numbers.shape[1]), np.nan)
    # The first and last rows rule out nearly every column at little cost.
    ends = numbers[[0, -1]].astype(np.float64)
    for column in np.flatnonzero(ends[1] - ends[0] == rows[-1] - rows[0]):
        if np.ptp(numbers[:, column] - rows) == 0:
            found[0, column] = ends[0, column] - rows[0]
    for column in np.flatnonzero(_are_serial_days(ends)):
        if _are_serial_days(numbers[:, column]):
            found[1, column] = 1
    return found


def shared_patterns(first: Matrix | None, second: Matrix | None) -> Matrix | None:
    """Those of two sets of rows together. None stands for no rows."""
    if first is None or second is None:
        return second if first is None else first
    return np.where(first == second, first, np.nan)


def note_suspects(inputs: Inputs, found: Matrix) -> list[str]:
    return [
        f"{name!r} looks like {what}, but is used as an input. Drop it if it should not be."
        for what, marks in zip(("a row counter", "dates saved as numbers"), found, strict=True)
        for name in inputs.numeric_names(np.flatnonzero(~np.isnan(marks)))
    ]


def _are_serial_days(values: Numbers) -> Any:
    first, last = _SERIAL_DAYS
    return ((values >= first) & (values < last) & (values % 1 == 0)).all(axis=0)
