"""From the cells of a file to a frame of numbers and text."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from shrinkpath.linalg.arrays import Mask, Matrix
from shrinkpath.tables import cells
from shrinkpath.tables.cells import MARKS, DecimalMark
from shrinkpath.tables.factor import MOST_LEVELS
from shrinkpath.tables.files import Sheet
from shrinkpath.tables.messages import RowError, listed
from shrinkpath.tables.names import loosely, tidy


def interpret(
    sheet: Sheet,
    columns: Sequence[str],
    *,
    numeric: Collection[str] = (),
    verbatim: Collection[str] = (),
    decimal: DecimalMark | None = None,
) -> tuple[pl.DataFrame, list[str]]:
    """These columns with their numbers parsed and their levels spelt one way, and notes on that.

    Columns in `numeric` must hold numbers, and those in `verbatim` are left as they are.
    """
    found = {column.name: column for column in sheet.cells.get_columns()}
    text = [name for name in columns if found[name].dtype == pl.String and name not in verbatim]
    merged = []
    if text and not sheet.typed:
        numbers, marks = _parse_columns([found[name] for name in text], sheet.separator, decimal)
        for name in text:
            if name not in numbers:
                column = cells.read_numbers(found[name], marks[name], required=name in numeric)
                if column is None:
                    column, spellings = _merge_spellings(found[name])
                    merged += [f"{listed(group)} in {name!r}" for group in spellings]
                numbers[name] = column
        found |= numbers
    notes = []
    if merged:
        examples = "; ".join(merged[:3]) + (f"; and {len(merged) - 3} more" if merged[3:] else "")
        notes.append(f"Took as one level: {examples}. --categorical keeps them apart.")
    return pl.DataFrame([found[name] for name in columns]), notes


def refuse_units_row(sheet: Sheet) -> None:
    """Refuse a first row that holds no number, but has words above columns of numbers."""
    first = sheet.cells.row(0)
    if sheet.typed or any(isinstance(cell, float) for cell in first):
        return
    text = cells.number_cells(pl.Series(first, dtype=pl.String))
    if any(cells.parse_numbers(text, mark).count() for mark in MARKS):
        return
    for position in text.is_not_null().arg_true():
        try:
            cells.read_numbers(sheet.cells.to_series(position))
        except RowError as error:
            if error.row == 0:
                raise RowError(error.fault, 0, "Remove that row if it holds units.") from None


def _parse_columns(
    columns: list[pl.Series], separator: str | None, decimal: DecimalMark | None
) -> tuple[dict[str, pl.Series], dict[str, DecimalMark]]:
    """The columns that hold nothing but numbers and gaps, and the decimal mark of the others."""
    plain = pl.DataFrame(columns).cast(pl.Float64, strict=False).get_columns()
    numbers = {
        parsed.name: parsed
        for parsed, column in zip(plain, columns, strict=True)
        if parsed.null_count() == column.null_count()
    }
    odd = [column for column in columns if column.name not in numbers]
    # Where commas are about, even a plain 1.234 may mean more than a thousand.
    commas = odd and pl.concat(odd).str.contains(r"^\P{L}*\d,\d\P{L}*$").any()
    if decimal == "," or (decimal is None and (separator == ";" or commas)):
        numbers, odd = {}, columns
    if not odd:
        return numbers, {}

    # All columns go end to end through each step, which keeps wide files quick.
    text = cells.number_cells(pl.concat(odd, rechunk=True))
    shape = (len(odd), -1)
    filled = text.is_not_null().to_numpy().reshape(shape)
    readings = {mark: cells.parse_numbers(text, mark).to_numpy().reshape(shape) for mark in MARKS}
    marks = [decimal] * len(odd) if decimal else _decimal_marks(odd, readings, filled, separator)
    percentages = text.str.ends_with("%").fill_null(False).to_numpy().reshape(shape)
    for place, (column, mark) in enumerate(zip(odd, marks, strict=True)):
        values = readings[mark][place]
        if not percentages[place].any() and (np.isnan(values) != filled[place]).all():
            numbers[column.name] = pl.Series(column.name, values, nan_to_null=True)
    return numbers, {column.name: mark for column, mark in zip(odd, marks, strict=True)}


def _decimal_marks(
    columns: list[pl.Series],
    readings: dict[DecimalMark, Matrix],
    filled: Mask,
    separator: str | None,
) -> list[DecimalMark]:
    """Each column's mark: what its own cells prove, or else what the other columns agree on."""
    point, comma = ~np.isnan(readings["."]), ~np.isnan(readings[","])
    numeric = 2 * (point | comma).sum(axis=1) > filled.sum(axis=1)
    lead = ((point & ~comma).sum(axis=1) - (comma & ~point).sum(axis=1)) * numeric
    doubtful = point & comma & (readings["."] != readings[","]) & numeric[:, None]
    proven = {mark for mark, votes in zip(MARKS, (lead, -lead), strict=True) if votes.max() > 0}

    marks: list[DecimalMark] = []
    for column, votes, doubts in zip(columns, lead, doubtful, strict=True):
        # One slip such as 1,5 must not turn a column of 1.234 into thousands.
        if abs(votes) >= doubts.sum():
            marks.append("," if votes < 0 else ".")
            continue
        row = int(doubts.argmax())
        usual_point = separator != ";" and "." in column[row]
        if usual_point and "," not in proven:
            marks.append(".")
        elif len(proven) == 1 and not (usual_point and separator == ","):
            marks.extend(proven)
        else:
            point_value, comma_value = (readings[mark][len(marks), row] for mark in MARKS)
            raise RowError(
                f"Column {column.name!r} has {column[row]!r}",
                row,
                f"That is {point_value:g} with --decimal point and {comma_value:g} with "
                "--decimal comma: give one of them.",
            )
    return marks


def _merge_spellings(text: pl.Series) -> tuple[pl.Series, list[list[str]]]:
    """Spell levels that differ only in case or spacing like the commonest of them."""
    filled = cells.without_gaps(text)
    counts = filled.drop_nulls().rename("level").value_counts()
    if counts.height > 2 * MOST_LEVELS:  # too many for a factor in any case
        return text, []
    groups: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for level, count in sorted(counts.rows()):
        groups[loosely(level)][level] = count
    if len(groups) == 1 < counts.height:  # case is all that varies, as in AA, Aa and aa
        return text, []
    usual = {level: tidy(same.most_common()[0][0]) for same in groups.values() for level in same}
    return filled.replace(usual), [list(same) for same in groups.values() if len(same) > 1]
