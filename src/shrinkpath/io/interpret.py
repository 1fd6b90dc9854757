"""From the cells of a file to a frame of numbers and text."""

import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from shrinkpath.encoding import cells
from shrinkpath.encoding.cells import MARKS, DecimalMark, Quantities
from shrinkpath.encoding.messages import RowError, listed
from shrinkpath.encoding.na_values import NaValues
from shrinkpath.encoding.spellings import merge_spellings, note_spellings
from shrinkpath.encoding.units import singular, split_units
from shrinkpath.io.codes import Extents
from shrinkpath.io.labelled import is_all_labelled, with_labels
from shrinkpath.io.sheet import Sheet
from shrinkpath.linalg.arrays import Mask, Matrix

_MOST_FAULTS_SHOWN = 40
_WITH_COMMA = r"^\P{L}*\d,\d\P{L}*$"


class BadColumns(ValueError):
    """A line for each fault, so that all can be put right at once."""

    @classmethod
    def of(cls, faults: list[str]) -> "BadColumns":
        if (n_more := len(faults) - _MOST_FAULTS_SHOWN) > 1:
            faults = [*faults[: _MOST_FAULTS_SHOWN - 1], f"({n_more:,} more)", faults[-1]]
        return cls("\n".join(faults))


@dataclass
class Findings:
    """How the cells were written, gathered over all the pieces of a file."""

    styles: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """The ways in which each column, and the file as a whole, writes its numbers."""
    units: dict[str, str] = field(default_factory=dict)
    flagged: set[str] = field(default_factory=set)
    spellings: dict[str, dict[str, str]] = field(default_factory=dict)

    def add(self, text: pl.Series, read: Quantities, mark: DecimalMark | None) -> None:
        """A column without a `mark` had nothing but plain numbers."""
        if not read.numbers.count():
            return
        kind = "truth values" if read.truth_values else "plain numbers"
        if len(read.unit) == 1 and unicodedata.category(read.unit) == "Sc":  # need not be in all
            self.styles[f"The money in {text.name!r}"].add(read.unit)
        elif read.unit:
            unit = singular(pl.Series([read.unit]))[0]
            kind = "percentages" if read.unit == "%" else f"numbers in {unit!r}"
            if unit != "%":
                self.units.setdefault(text.name, read.unit)
        if read.flagged:
            self.flagged.add(text.name)
        self.styles[f"Column {text.name!r}"].add(kind)
        if mark is None or cells.nameless(text).str.contains(r"[.,]\d").any():
            self.styles["The file"].add("decimal commas" if mark == "," else "decimal points")

    def notes(self) -> list[str]:
        notes = []
        for unit in sorted(set(self.units.values())):
            names = sorted(name for name in self.units if self.units[name] == unit)
            notes.append(f"Read {listed(names)} as numbers in {unit!r}.")
        if self.flagged:
            notes.append(f"Ignored the flags after some numbers in {listed(sorted(self.flagged))}.")
        return notes


@dataclass(frozen=True)
class Selection:
    """The columns to take from a file, and what is known of them."""

    columns: list[str]
    numeric: frozenset[str] = frozenset()
    """Those that must hold numbers."""
    verbatim: frozenset[str] = frozenset()
    """Those that hold categories, whose cells are left as they are."""
    decimal: DecimalMark | None = None
    na_values: NaValues = ()
    """An empty one says that all other numbers are data, even if they look like codes."""
    target: str | list[str] | None = None
    weights: str | None = None
    groups: str | None = None
    units: dict[str, str] = field(default_factory=dict)
    """Of each column whose cells have one. It grows as they are read, and they have to agree."""

    @property
    def arguments(self) -> tuple[str | list[str] | None, str | None, str | None]:
        """Those of a fit, after X."""
        return self.target, self.weights, self.groups

    def read_whole(self, sheet: Sheet) -> tuple[pl.DataFrame, list[str]]:
        """The columns with their numbers parsed and their levels spelt one way; and notes."""
        findings = Findings()
        frame, faults = self._convert(sheet, findings)
        if faults := faults + self.extents(frame).faults(self.na_values):
            raise BadColumns.of(faults)
        partly_labelled = [
            f"Read {name!r} as numbers, and ignored its labels {listed(labels.values(), 4)}."
            for name in frame.columns
            if (labels := sheet.labels.get(name)) and frame.schema[name].is_numeric()
        ]
        return frame, findings.notes() + partly_labelled + note_spellings(findings.spellings)

    def read_piece(self, sheet: Sheet, findings: Findings) -> pl.DataFrame:
        """The same for some of the rows. Only the `extents` of all rows can show a code."""
        frame, faults = self._convert(sheet, findings)
        if faults:
            raise BadColumns.of(faults)
        return frame

    def extents(self, frame: pl.DataFrame) -> Extents:
        columns = [] if "" in self.na_values else frame.get_columns()
        return Extents.of(column for column in columns if column.name not in self.verbatim)

    def _convert(self, sheet: Sheet, findings: Findings) -> tuple[pl.DataFrame, list[str]]:
        sheet.require_readable(self.columns)
        found = {column.name: column for column in sheet.cells.get_columns()}
        faults: list[RowError] = []
        for name in sheet.labels.keys() & set(self.columns):
            found[name] = self._labelled(found[name], sheet.labels[name])
        text = [found[name] for name in self.columns if name not in self.verbatim]
        if not sheet.typed and (text := [column for column in text if column.dtype == pl.String]):
            found |= self._read_text(text, sheet.separator, findings, faults)
        if self.groups is not None and found[self.groups].dtype == pl.String:
            # Two spellings of one label would put its rows on both sides of a fold.
            labels = cells.nameless(found[self.groups]).str.to_lowercase()
            found[self.groups] = labels.rename(self.groups)
        frame = pl.DataFrame([found[name] for name in self.columns])
        return frame, [fault.at(sheet.place(fault.row)) for fault in faults]

    def _labelled(self, column: pl.Series, labels: dict[object, str]) -> pl.Series:
        """Categories, unless some values have no label: then the labels only mark a scale."""
        if column.name not in self.verbatim and column.name in self.numeric:
            return column
        column = cells.without_na_values(column, self.na_values)
        categories = column.name in self.verbatim or column.dtype == pl.String
        if categories or is_all_labelled(column, labels):
            return with_labels(column, labels)
        return column

    def _read_text(
        self,
        columns: list[pl.Series],
        separator: str | None,
        findings: Findings,
        faults: list[RowError],
    ) -> dict[str, pl.Series]:
        """The columns that could be read. What is wrong with the others is added to `faults`."""
        plain = pl.DataFrame(columns).cast(pl.Float64, strict=False).get_columns()
        numbers = {
            parsed.name: parsed
            for parsed, column in zip(plain, columns, strict=True)
            if parsed.null_count() == column.null_count()
        }
        odd = [column for column in columns if column.name not in numbers]
        # Where commas are about, even a plain 1.234 may mean more than a thousand.
        commas = odd and cells.nameless(pl.concat(odd)).str.contains(_WITH_COMMA).any()
        if self.decimal == "," or (self.decimal is None and (separator == ";" or commas)):
            numbers, odd = {}, columns
        odd = [cells.without_na_values(column, self.na_values) for column in odd]
        parsed, marks = _parse_together(odd, separator, self.decimal, faults) if odd else ({}, {})
        numbers |= parsed

        for column in columns:
            if column.name in numbers:
                findings.add(column, Quantities(numbers[column.name]), marks.get(column.name))
        for column in (c for c in odd if c.name in marks and c.name not in numbers):
            name = column.name
            try:
                read = cells.read_quantities(column, marks[name], required=name in self.numeric)
                cells.agree_on_unit(self.units, name, read.unit if read else "")
            except RowError as fault:
                faults.append(fault)
                continue
            if read is None:
                numbers[name], findings.spellings[name] = merge_spellings(column)
            else:
                numbers[name] = read.numbers
                findings.add(column, read, marks[name])
        return numbers


def _parse_together(
    columns: list[pl.Series],
    separator: str | None,
    decimal: DecimalMark | None,
    faults: list[RowError],
) -> tuple[dict[str, pl.Series], dict[str, DecimalMark]]:
    """The columns that hold only bare numbers and missing values, and each decimal mark.

    All columns go end to end through each step, which keeps wide files quick.
    """
    text, units = split_units(cells.number_cells(pl.concat(columns, rechunk=True)))
    shape = (len(columns), -1)
    filled = text.is_not_null().to_numpy().reshape(shape)
    readings = {mark: cells.parse_numbers(text, mark).to_numpy().reshape(shape) for mark in MARKS}
    bare = (units == "").to_numpy().reshape(shape)
    if decimal is None:
        marks = _decimal_marks(columns, readings, filled, separator, faults)
    else:
        marks = {column.name: decimal for column in columns}
    numbers = {}
    for place, column in enumerate(columns):
        if bare[place].all() and filled[place].any() and column.name in marks:
            values = readings[marks[column.name]][place]
            if (np.isnan(values) != filled[place]).all():
                numbers[column.name] = pl.Series(column.name, values, nan_to_null=True)
    return numbers, marks


def _decimal_marks(
    columns: list[pl.Series],
    readings: dict[DecimalMark, Matrix],
    filled: Mask,
    separator: str | None,
    faults: list[RowError],
) -> dict[str, DecimalMark]:
    """Each column's mark: what its own cells prove, or else what the other columns agree on."""
    point, comma = ~np.isnan(readings["."]), ~np.isnan(readings[","])
    numeric = 2 * (point | comma).sum(axis=1) > filled.sum(axis=1)
    lead = ((point & ~comma).sum(axis=1) - (comma & ~point).sum(axis=1)) * numeric
    doubtful = point & comma & (readings["."] != readings[","]) & numeric[:, None]
    proven = {mark for mark, votes in zip(MARKS, (lead, -lead), strict=True) if votes.max() > 0}

    marks: dict[str, DecimalMark] = {}
    for place, (column, votes, doubts) in enumerate(zip(columns, lead, doubtful, strict=True)):
        # One slip such as 1,5 must not turn a column of 1.234 into thousands.
        if abs(votes) >= doubts.sum():
            marks[column.name] = "," if votes < 0 else "."
            continue
        row = int(doubts.argmax())
        usual_point = separator != ";" and "." in column[row]
        if usual_point and "," not in proven:
            marks[column.name] = "."
        elif len(proven) == 1 and not (usual_point and separator == ","):
            [marks[column.name]] = proven
        else:
            point_value, comma_value = (readings[mark][place, row] for mark in MARKS)
            advice = (
                f"That is {point_value:g} with --decimal point and {comma_value:g} with "
                "--decimal comma: give one of them."
            )
            faults.append(RowError(f"Column {column.name!r} has {column[row]!r}", row, advice))
    return marks
