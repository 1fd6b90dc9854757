"""From the cells of a file to a frame of numbers and text."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from shrinkpath.encoding import cells
from shrinkpath.encoding.cells import MARKS, DecimalMark
from shrinkpath.encoding.messages import RowError
from shrinkpath.encoding.spellings import merge_spellings, note_spellings
from shrinkpath.io.sheet import Sheet
from shrinkpath.linalg.arrays import Mask, Matrix

Styles = defaultdict[str, set[str]]
"""The ways in which each column, and the file as a whole, writes its numbers."""


@dataclass(frozen=True)
class Selection:
    """The columns to take from a file, and what is known of them. See `interpret`."""

    columns: list[str]
    numeric: frozenset[str]
    verbatim: frozenset[str]
    decimal: DecimalMark | None
    target: str | list[str] | None = None
    weights: str | None = None
    groups: str | None = None

    @property
    def arguments(self) -> tuple[str | list[str] | None, str | None, str | None]:
        """Those of a fit, after X."""
        return self.target, self.weights, self.groups

    def apply(self, sheet: Sheet, styles: Styles | None = None) -> tuple[pl.DataFrame, list[str]]:
        sheet.require_readable(self.columns)
        known = {"numeric": self.numeric, "verbatim": self.verbatim}
        try:
            frame, notes = interpret(
                sheet, self.columns, **known, decimal=self.decimal, styles=styles
            )
        except RowError as error:
            if error.row == 0:
                refuse_units_row(sheet)
            raise
        if self.groups is not None and frame.schema[self.groups] == pl.String:
            # Two spellings of one label would put its rows on both sides of a fold.
            labels = cells.nameless(frame.get_column(self.groups)).str.to_lowercase()
            frame = frame.with_columns(labels.rename(self.groups))
        return frame, notes


def interpret(
    sheet: Sheet,
    columns: Sequence[str],
    *,
    numeric: Collection[str] = (),
    verbatim: Collection[str] = (),
    decimal: DecimalMark | None = None,
    styles: Styles | None = None,
) -> tuple[pl.DataFrame, list[str]]:
    """These columns with their numbers parsed and their levels spelt one way, and notes on that.

    Columns in `numeric` must hold numbers, and those in `verbatim` are left as they are. The
    ways of writing numbers that turn up are added to `styles`.
    """
    found = {column.name: column for column in sheet.cells.get_columns()}
    text = [name for name in columns if found[name].dtype == pl.String and name not in verbatim]
    merged = {}
    if text and not sheet.typed:
        numbers, marks = _parse_columns([found[name] for name in text], sheet.separator, decimal)
        for name in text:
            if name not in numbers:
                column = cells.read_numbers(found[name], marks[name], required=name in numeric)
                if column is None:
                    column, merged[name] = merge_spellings(found[name])
                numbers[name] = column
        if styles is not None:
            for name, column in numbers.items():
                _add_styles(styles, found[name], column, marks.get(name))
        found |= numbers
    return pl.DataFrame([found[name] for name in columns]), note_spellings(merged)


def _add_styles(styles: Styles, text: pl.Series, read: pl.Series, mark: DecimalMark | None) -> None:
    """A column without a `mark` had nothing but plain numbers."""
    if read.dtype == pl.String or not read.count():
        return
    kind, depends_on_mark = "plain numbers", True
    if mark is not None:
        written = cells.number_cells(text).drop_nulls().str.to_lowercase()
        depends_on_mark = written.str.contains("[.,]").any()
        if written.str.ends_with("%").any():
            kind = "percentages"
        elif written[0] in ("true", "false"):
            kind = "truth values"
    styles[f"Column {text.name!r}"].add(kind)
    if depends_on_mark:
        styles["The file"].add("decimal commas" if mark == "," else "decimal points")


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
    commas = odd and cells.nameless(pl.concat(odd)).str.contains(r"^\P{L}*\d,\d\P{L}*$").any()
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
