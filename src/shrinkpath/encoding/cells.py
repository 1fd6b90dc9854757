"""What a column of text means: numbers, dates or categories."""

from typing import Literal

import numpy as np
import polars as pl

from shrinkpath.encoding.categorical import FEW_LEVELS, Coded, level_key
from shrinkpath.encoding.messages import DECLARE_CATEGORICAL, RowError
from shrinkpath.encoding.missing import MISSING_MARKS

DecimalMark = Literal[".", ","]
MARKS: tuple[DecimalMark, DecimalMark] = (".", ",")

_CURRENCY = r"^([+-]?)\p{Sc}\s*|\s*\p{Sc}$"
_GROUPING = "\\s'\N{RIGHT SINGLE QUOTATION MARK}"
_WITH_UNIT = r"^[+-]?\d[\d.,]*\s*([\p{L}°][\p{L}°/.²³]{0,11}[23]?)$"
_FEW_UNITS = 3
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/](\d\d){1,2}|\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d"
    rf"|\d\d?(st|nd|rd|th|\.)?[- ]?{_MONTH}[-, ]*(\d\d){{1,2}}"
    rf"|{_MONTH} \d\d?(st|nd|rd|th)?,? \d{{4}}"
)
_TIME = r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m|z|utc|[+-]\d\d:?(\d\d)?)?"
_DATE = rf"(?i)^(({_DAY})([t, ]+{_TIME})?|{_TIME})$"


def nameless(column: pl.Series) -> pl.Series:
    """Most methods of a series look it up by name, and take one like ^a$ for a pattern."""
    return column.rename("")


def without_missing(text: pl.Series, spellings: frozenset[str] = MISSING_MARKS) -> pl.Series:
    """`text` nameless and trimmed, with null for each spelling of a gap."""
    text = nameless(text).str.strip_chars()
    return text.set(text.str.to_lowercase().is_in(list(spellings)).fill_null(False), None)


def number_cells(text: pl.Series) -> pl.Series:
    """`text` ready for parsing. Among numbers, "None" too is a gap."""
    return without_missing(text, MISSING_MARKS | {"none"})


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
        .str.replace(r"^\((.+)\)$|^(.+)-$", "-$1$2")  # how accountants write a negative number
        .str.replace(_CURRENCY, "$1")
        .str.replace(r"\s*%$", "e-2")
    )
    value = cell.str.replace_all(grouping, "").str.replace(",", ".").cast(pl.Float64, strict=False)
    numbers = text.to_frame().select(bare).select(pl.when(cell.str.contains(number)).then(value))
    return numbers.to_series()


def read_numbers(
    text: pl.Series, decimal: DecimalMark = ".", *, required: bool = False
) -> pl.Series | None:
    """The column as numbers, or None if it is mostly text and numbers are not `required`.

    A stray text cell among numbers is refused, lest it turn the column into categories.
    """
    # Most text columns have few distinct cells, and no digit in them.
    distinct = without_missing(nameless(text).unique()).drop_nulls().str.to_lowercase()
    truth_values = distinct.is_in(["true", "false"]).all()
    if not (required or truth_values or distinct.str.contains(r"\d").any()):
        return None
    cells = number_cells(text)
    if truth_values:
        return (cells.str.to_lowercase() == "true").cast(pl.Float64).rename(text.name)

    numbers = parse_numbers(cells, decimal)
    stray = numbers.is_null() & cells.is_not_null()
    if stray.any():
        if not required and 2 * (numbers.count() + _n_nearly(cells.filter(stray))) <= cells.count():
            return None
        row = stray.arg_true()[0]
        advice = f"Correct the cell or, if the column holds categories, {DECLARE_CATEGORICAL}."
        fault = f"Column {text.name!r} should hold numbers, but has {cells[row]!r}"
        raise RowError(fault, row, "" if required else advice)
    percent = cells.str.ends_with("%")
    if percent.any() and (bare := ~percent & (numbers != 0)).any():
        row = bare.arg_true()[0]
        fault = f"Column {text.name!r} holds percentages, but has {cells[row]!r} without a %"
        raise RowError(fault, row, "Write all its cells the same way.")
    return numbers.rename(text.name)


def _n_nearly(cells: pl.Series) -> int:
    """How many of these cells are quantities all the same: "1,5" among points, or "12 kg"."""
    units = cells.str.extract(_WITH_UNIT).drop_nulls()
    # A few such values make good levels, as "36 months" does; many suffixes make a code.
    measured = units.n_unique() <= _FEW_UNITS and cells.n_unique() > FEW_LEVELS
    return sum(parse_numbers(cells, mark).count() for mark in MARKS) + measured * len(units)


def looks_like_dates(text: pl.Series) -> bool:
    return 2 * text.str.contains(_DATE).sum() > text.count()


def code_levels(text: pl.Series) -> Coded:
    """The distinct cells in an order that the order of rows does not affect, gaps last."""
    found = sorted(text.drop_nulls().unique(), key=lambda level: (level_key(level), level))
    codes = text.cast(pl.Enum(found)).to_physical().cast(pl.Int64).fill_null(len(found))
    levels: list[str | None] = [*found, None] if text.has_nulls() else [*found]
    return Coded(levels, np.asarray(codes.to_numpy(), dtype=np.int64))
