"""What a column of text means: numbers, dates or categories."""

from typing import Literal

import numpy as np
import polars as pl

from shrinkpath.tables.factor import GAP_SPELLINGS, Coded, level_key
from shrinkpath.tables.messages import RowError

DecimalMark = Literal[".", ","]

_CURRENCY = r"^([+-]?)\p{Sc}\s*|\s*\p{Sc}$"
_GROUPING = "\\s'\N{RIGHT SINGLE QUOTATION MARK}"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/](\d\d){1,2}|\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d"
    rf"|\d\d?(st|nd|rd|th|\.)?[- ]?{_MONTH}[-, ]*(\d\d){{1,2}}"
    rf"|{_MONTH} \d\d?(st|nd|rd|th)?,? \d{{4}}"
)
_TIME = r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m|z|utc|[+-]\d\d:?(\d\d)?)?"
_DATE = rf"(?i)^(({_DAY})([t, ]+{_TIME})?|{_TIME})$"


def without_gaps(text: pl.Series, spellings: frozenset[str] = GAP_SPELLINGS) -> pl.Series:
    """`text` trimmed, with null for each spelling of a gap."""
    text = text.str.strip_chars()
    return text.set(text.str.to_lowercase().is_in(list(spellings)).fill_null(False), None)


def parse_numbers(text: pl.Series, decimal: DecimalMark) -> pl.Series:
    """The number in each trimmed cell, or null."""
    mark, other = (r"\.", ",") if decimal == "." else (",", r"\.")
    grouping = f"[{other}{_GROUPING}]"
    # Groups of two before the last one are the Indian style, 12,34,567.
    whole = rf"(\d+|[1-9]\d{{0,2}}({grouping}\d{{3}})+|[1-9]\d?({grouping}\d\d)+{grouping}\d{{3}})"
    number = rf"(?i)^[+-]?(({whole}({mark}\d*)?|{mark}\d+)(e[+-]?\d+)?|inf|infinity)$"
    cell = pl.first()
    bare = (
        cell.str.replace_all("\N{MINUS SIGN}", "-", literal=True)
        .str.replace(r"^\((.+)\)$", "-$1")  # how accountants write a negative number
        .str.replace(_CURRENCY, "$1")
        .str.replace(r"\s*%$", "e-2")
    )
    value = cell.str.replace_all(grouping, "").str.replace(",", ".").cast(pl.Float64, strict=False)
    numbers = text.to_frame().select(bare).select(pl.when(cell.str.contains(number)).then(value))
    return numbers.to_series()


def read_numbers(
    text: pl.Series, decimal: DecimalMark = ".", *, required: bool = False, advice: str = ""
) -> pl.Series | None:
    """The column as numbers, or None if it is mostly text and numbers are not `required`.

    A stray text cell among numbers is refused, lest it turn the column into categories.
    """
    cells = without_gaps(text, GAP_SPELLINGS | {"none"})
    lower = cells.str.to_lowercase()
    if lower.is_in(["true", "false"]).all():
        if not required and cells.null_count() > without_gaps(text).null_count():
            return None  # "None" is a level here
        return (lower == "true").cast(pl.Float64)
    numbers = parse_numbers(cells, decimal)
    stray = numbers.is_null() & cells.is_not_null()
    if not stray.any():
        return numbers
    if not required:
        # Numbers with the other decimal mark are no categories either.
        misread = parse_numbers(cells.filter(stray), "," if decimal == "." else ".")
        if 2 * (numbers.count() + misread.count()) <= cells.count():
            return None
    row = stray.arg_true()[0]
    fault = f"Column {text.name!r} should hold numbers, but has {cells[row]!r}"
    raise RowError(fault, row, "" if required else advice)


def looks_like_dates(text: pl.Series) -> bool:
    return 2 * text.str.contains(_DATE).sum() > text.count()


def code_levels(text: pl.Series) -> Coded:
    """The distinct cells in an order that the order of rows does not affect, gaps last."""
    found = sorted(text.drop_nulls().unique(), key=lambda level: (level_key(level), level))
    codes = text.cast(pl.Enum(found)).to_physical().cast(pl.Int64).fill_null(len(found))
    levels: list[str | None] = [*found, None] if text.has_nulls() else [*found]
    return Coded(levels, np.asarray(codes.to_numpy(), dtype=np.int64))
