"""The order in time that a column of dates, times or numbers gives the rows."""

import narwhals as nw
import numpy as np
import polars as pl

from shrinkpath.encoding import cells
from shrinkpath.encoding.frame import Frame, Kind
from shrinkpath.encoding.messages import RowError
from shrinkpath.linalg.arrays import Vector

_DAYS = "%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y", "%b-%d-%Y", "%Y-%b-%d", "%Y-%m", "%b-%Y"
_CLOCKS = "", "-%H:%M", "-%H:%M:%S", "-%H:%M:%S-%6f", "-%H:%M:%S-%3f", "-%I:%M-%p", "-%I:%M:%S-%p"
_QUARTER = r"^(\d{4})-?q([1-4])$"


def read_times(frame: Frame, position: int) -> Vector:
    """A number for each row that sorts as its time does."""
    name, kind = frame.names[position], frame.kinds[position]
    if kind is Kind.NUMBER:
        times = frame.numbers([position])[:, 0]
    elif kind is Kind.DATE:
        column = nw.from_native(frame.column(position), series_only=True)
        known = ~column.is_null().to_numpy()
        times = np.full(frame.n_rows, np.nan)
        times[known] = np.unique(column.drop_nulls().to_numpy(), return_inverse=True)[1]
    else:
        times = _parse(cells.without_missing(frame.text(position)), name)
    if np.isnan(times).any():
        row = int(np.isnan(times).argmax())
        raise RowError(f"Column {name!r} has no date or time", row, "Every row needs one.")
    return times


def _parse(text: pl.Series, name: str) -> Vector:
    distinct = text.unique().drop_nulls()
    readings = [_numbers(distinct), *_as_dates(distinct)]
    most = max(reading.count() for reading in readings)
    found = [
        text.replace_strict(distinct, reading, default=None).cast(pl.Float64).to_numpy()
        for reading in readings
        if reading.count() == most
    ]
    # 01/02/2024 reads in two ways. The rows themselves settle it if they are in order.
    in_order = [
        times for times in found if (np.diff(times) >= 0).all() or (np.diff(times) <= 0).all()
    ]
    orders = {np.argsort(times, kind="stable").tobytes() for times in found}
    if len(orders) > 1 and not in_order and most == len(distinct):
        raise ValueError(
            f"Column {name!r} has dates such as {distinct.sort()[0]!r}, in which the day may come "
            "before the month or after it. Write them as 2024-01-31."
        )
    return (in_order or found)[0]


def _numbers(text: pl.Series) -> pl.Series:
    """Plain numbers, and quarters such as 2024Q1."""
    return text.str.to_lowercase().str.replace(_QUARTER, "$1.$2").cast(pl.Float64, strict=False)


def _as_dates(text: pl.Series) -> list[pl.Series]:
    """A reading in each format that suits the first cell. Punctuation makes no difference."""
    plain = (
        text.str.to_lowercase()
        .str.replace(r"(:\d\d(?:\.\d+)?) ?(z|utc|[+-]\d\d:?(\d\d)?)$", "$1")
        .str.replace_all(r"(\d)(st|nd|rd|th|t)\b|(\d)t", "$1$3-")
        .str.replace_all(r"([a-z]{3})[a-z]*", "-$1-")
        .str.replace(r"([ap]m)$", "-$1")
        .str.replace_all(r"[-/., ]+", "-")
        .str.strip_chars("-")
    )
    year = "%Y" if plain.str.contains(r"(^|[^:])\b\d{4}\b").all() else "%y"
    formats = [day.replace("%Y", year) + clock for day in _DAYS for clock in _CLOCKS]

    def read(some: pl.Series, pattern: str) -> pl.Series:
        return some.str.to_datetime(pattern, strict=False, time_unit="us").to_physical()

    return [read(plain, pattern) for pattern in formats if read(plain.head(1), pattern).count()]
