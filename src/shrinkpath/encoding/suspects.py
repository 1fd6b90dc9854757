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
_YEARS = (1500, 2100)
_DATES, _CODES = 1, 2


def patterns(numbers: Numbers, rows: Indices) -> Matrix:
    """(2, p): each column's lead over the row positions, and `_DATES` or `_CODES`; or NaN."""
    found = np.full((2, numbers.shape[1]), np.nan)
    # The first and last rows rule out nearly every column at little cost.
    ends = numbers[[0, -1]].astype(np.float64)
    for column in np.flatnonzero(ends[1] - ends[0] == rows[-1] - rows[0]):
        if np.ptp(numbers[:, column] - rows) == 0:
            found[0, column] = ends[0, column] - rows[0]
    for column in np.flatnonzero(_are_serial_days(ends)):
        if _are_serial_days(numbers[:, column]):
            found[1, column] = _CODES if _are_scattered_repeats(numbers[:, column]) else _DATES
    return found


def shared_patterns(first: Matrix | None, second: Matrix | None) -> Matrix | None:
    """Those of two sets of rows together. None stands for no rows."""
    if first is None or second is None:
        return second if first is None else first
    return np.where(first == second, first, np.nan)


def row_counters(inputs: Inputs, found: Matrix) -> list[str]:
    """The columns that go up by one in each row, unless they are years."""
    leads = found[0]
    counting = (leads % 1 == 0) & ~((leads >= _YEARS[0]) & (leads < _YEARS[1]))
    return inputs.numeric_names(np.flatnonzero(counting))


def note_suspects(inputs: Inputs, found: Matrix) -> list[str]:
    advice = {
        _DATES: "dates saved as numbers, but is used as an input. Drop it if it should not be.",
        _CODES: "a code, such as a postal code. If so, declare it categorical.",
    }
    return [
        f"{name!r} looks like {words}"
        for kind, words in advice.items()
        for name in inputs.numeric_names(np.flatnonzero(found[1] == kind))
    ]


def _are_serial_days(values: Numbers) -> Any:
    first, last = _SERIAL_DAYS
    return ((values >= first) & (values < last) & (values % 1 == 0)).all(axis=0)


def _are_scattered_repeats(values: Numbers) -> bool:
    """Dates that repeat come in order, or at about even steps over weeks or more."""
    steps = np.diff(np.unique(values))
    even = len(steps) > 30 and np.quantile(steps, 0.75) <= 1.1 * np.quantile(steps, 0.25)
    return 3 * len(steps) < len(values) and not even and not (np.diff(values) >= 0).all()
