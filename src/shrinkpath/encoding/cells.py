"""What a column of text means: numbers, dates or categories."""

from functools import cache
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from shrinkpath.encoding.categorical import FEW_LEVELS, Coded, level_key
from shrinkpath.encoding.messages import DECLARE_CATEGORICAL, RowError
from shrinkpath.encoding.missing import MISSING_AMONG_NUMBERS, MISSING_MARKS, advise_na_values
from shrinkpath.encoding.na_values import NaValues, na_numbers, na_text
from shrinkpath.encoding.units import MONEY, SIGN, singular, split_units, without_flags

DecimalMark = Literal[".", ","]
MARKS: tuple[DecimalMark, DecimalMark] = (".", ",")

_GROUPING = "\\s'\N{RIGHT SINGLE QUOTATION MARK}"
_BEYOND_LIMIT = r"^[<>≤≥]=?\s*[+-]?[\d.,]+$"
_MOST_ADVISED = 20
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
    """`text` nameless and trimmed, with null for each spelling of a missing value."""
    return nameless(text).to_frame().select(_present_cell(spellings)).to_series()


@cache
def _present_cell(spellings: frozenset[str]) -> pl.Expr:
    cell = pl.first().str.strip_chars()
    return pl.when(~cell.str.to_lowercase().is_in(list(spellings))).then(cell)


def without_na_values(column: pl.Series, na_values: NaValues) -> pl.Series:
    """`column` with null for each of the user's codes, as text or as a number."""
    if not any(na_values):
        return column
    values = nameless(column)
    text = values.cast(pl.String).str.strip_chars()
    coded = text.str.to_lowercase().is_in(na_text(na_values))
    coded |= text.cast(pl.Float64, strict=False).is_in(na_numbers(na_values))
    return values.set(coded.fill_null(False), None).rename(column.name)


def number_cells(text: pl.Series) -> pl.Series:
    """`text` ready for parsing: also without the marks that are missing only among numbers."""
    text = without_missing(text)
    return text.set(text.str.contains(MISSING_AMONG_NUMBERS).fill_null(False), None)


def parse_numbers(text: pl.Series, decimal: DecimalMark) -> pl.Series:
    """The number in each cell that `split_units` has left, or null."""
    mark, other = (r"\.", ",") if decimal == "." else (",", r"\.")
    grouping = f"[{other}{_GROUPING}]"
    # Groups of two before the last one are the Indian style, 12,34,567.
    whole = rf"(\d+|[1-9]\d{{0,2}}({grouping}\d{{3}})+|[1-9]\d?({grouping}\d\d)+{grouping}\d{{3}})"
    number = rf"(?i)^[+-]?(({whole}({mark}\d*)?|{mark}\d+)(e[+-]?\d+)?|inf|infinity)$"
    cell = pl.first()
    value = cell.str.replace_all(grouping, "").str.replace(",", ".").cast(pl.Float64, strict=False)
    return text.to_frame().select(pl.when(cell.str.contains(number)).then(value)).to_series()


class Quantities(NamedTuple):
    """A column of numbers, and what was written beside them."""

    numbers: pl.Series
    unit: str = ""
    flagged: bool = False
    truth_values: bool = False


def read_numbers(text: pl.Series, *, required: bool = False) -> pl.Series | None:
    found = read_quantities(text, required=required)
    return None if found is None else found.numbers


def read_quantities(
    text: pl.Series, decimal: DecimalMark = ".", *, required: bool = False
) -> Quantities | None:
    """The column as numbers, or None if it holds categories and numbers are not `required`.

    A stray cell among numbers is refused, lest it turn the column into categories.
    """
    # Most text columns have few distinct cells, and no digit in them.
    distinct = without_missing(nameless(text).unique()).drop_nulls().str.to_lowercase()
    truth_values = distinct.is_in(["true", "false"]).all()
    if not (required or truth_values or distinct.str.contains(r"\d").any()):
        return None
    cells = number_cells(text)
    if truth_values:
        truths = (cells.str.to_lowercase() == "true").cast(pl.Float64)
        return Quantities(truths.rename(text.name), truth_values=True)

    # A letter after every number is a unit. After only some of them, it is a flag.
    unflagged = without_flags(cells)
    flagged = (unflagged != cells).any() and cells.str.contains(r"^[^\p{L}\p{Sc}]*\d$").any()
    bare, units = split_units(unflagged if flagged else cells)
    if not required and not _are_measurements(cells, bare, units):
        return None
    numbers = parse_numbers(bare, decimal)
    unit = _usual_unit(units.filter(numbers != 0))
    # Zero needs no unit, and a currency sign is often written in only some cells.
    optional = (numbers == 0) | pl.Series([unit]).str.contains(r"^\p{Sc}$")[0]
    fits = (singular(units) == singular(pl.Series([unit]))[0]) | ((units == "") & optional)
    if not unit:  # perhaps for want of any number but zero
        fits |= numbers == 0
    stray = cells.is_not_null() & ~(numbers.is_not_null() & fits)
    if stray.any():
        row, kind = stray.arg_true()[0], f"numbers in {unit!r}" if unit else "numbers"
        fault = f"Column {text.name!r} should hold {kind}, but has {cells[row]!r}"
        # One bare number among units may be a code. Several are measurements.
        odd = stray & numbers.is_not_null()
        other_unit = (units.filter(odd) != "").any() or numbers.filter(odd).n_unique() > 1
        advice = _advice(cells.filter(stray), numbers.filter(~stray), other_unit, required)
        raise RowError(fault, row, advice)
    return Quantities(numbers.rename(text.name), unit, flagged)


def agree_on_unit(known: dict[str, str], name: str, unit: str) -> None:
    """Record a column's unit, or refuse it if it is not the one known. Bare numbers suit any."""
    if unit and singular(pl.Series([known.setdefault(name, unit), unit])).n_unique() > 1:
        fault = f"Column {name!r} should hold numbers in {known[name]!r}, but has {unit!r}"
        raise RowError(fault, 0, "Convert them.")


def _are_measurements(cells: pl.Series, bare: pl.Series, units: pl.Series) -> bool:
    """Whether most cells are quantities, or most distinct cells, as when one mark fills many."""
    table = pl.DataFrame({"cell": cells, "bare": bare, "unit": units}).drop_nulls("cell")
    cells, bare, units, counts = table.group_by("cell", "bare", "unit").len()
    values = parse_numbers(bare, ".").fill_null(parse_numbers(bare, ","))
    quantity = values.is_not_null()
    worded = quantity & (units != "") & ~units.str.contains(f"{SIGN}|{MONEY}")
    # A few repeated values make good levels, as "36 months" does. Many suffixes make a code.
    varied = worded.sum() > FEW_LEVELS or (counts == 1).all()
    if not varied or singular(units.filter(worded)).n_unique() > _FEW_UNITS:
        quantity &= ~worded
    if 2 * counts.filter(quantity).sum() > counts.sum():
        return True
    n_others = (~quantity & ~cells.str.contains(_BEYOND_LIMIT)).sum()
    fractions = (values.filter(quantity) % 1 != 0).any()
    return bool(quantity.sum() > max(n_others, 1 if fractions else FEW_LEVELS))


def _usual_unit(units: pl.Series) -> str:
    written = units.filter(units != "")
    if written.is_empty():
        return ""
    unit = written.mode().sort()[0]
    return unit if 2 * len(written) >= len(units) or written.str.contains(r"^\p{Sc}$").all() else ""


def _advice(stray: pl.Series, numbers: pl.Series, other_unit: bool, required: bool) -> str:
    if other_unit:
        return "Write all its cells in one unit" + ("." if required else ", or leave it out.")
    marks = stray.unique(maintain_order=True)
    few = len(marks) <= _MOST_ADVISED
    advice = "Correct such cells" + ("." if required else ", or leave the column out.")
    if few:
        advice = (
            f"If such cells mean a missing value, give {advise_na_values(marks)} (in Python, "
            f"na_values). Otherwise {advice.lower()}"
        )
    # A level for each value would ruin a measurement.
    if not required and (numbers % 1 == 0).all() and (numbers.n_unique() <= FEW_LEVELS or not few):
        advice += f" If it holds categories, {DECLARE_CATEGORICAL}."
    return advice


def looks_like_dates(text: pl.Series) -> bool:
    return 2 * text.str.contains(_DATE).sum() > text.count()


def code_levels(text: pl.Series, spellings: frozenset[str] = MISSING_MARKS) -> Coded:
    """The distinct cells in an order that the order of rows does not affect, missing ones last."""
    text = nameless(text).fill_null("") if text.has_nulls() else nameless(text)
    stored = text.unique()
    cleaned = without_missing(stored, spellings | {""}).to_list()
    levels = sorted(set(cleaned) - {None}, key=lambda level: (level_key(level), level))
    levels += [None] * (None in cleaned)
    places = {level: place for place, level in enumerate(levels)}
    codes = np.array([places[level] for level in cleaned], dtype=np.int64)
    return Coded(levels, codes[text.cast(pl.Enum(stored)).to_physical().to_numpy()])
