"""What every reader is given, and what it returns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from shrinkpath.encoding.cells import DecimalMark, nameless
from shrinkpath.encoding.messages import counted, listed
from shrinkpath.encoding.names import tidy
from shrinkpath.linalg.arrays import Indices, Mask

_INDEX_PREFIXES = ("__index_level_", "__null_dask_index__")  # as pandas and Dask store one


@dataclass(frozen=True)
class ReadOptions:
    """What is known of a file before it is read. None means not given."""

    wanted: Sequence[str] = ()
    """The header is the row that names these columns."""
    sheet: str | None = None
    encoding: str | None = None
    decimal: DecimalMark | None = None
    no_header: bool | None = None
    from_model: bool = False
    """Whether `wanted` are the inputs of a saved model, and so neither mistyped nor invented."""
    na_values: tuple[str, ...] = ()
    model_had_no_header: bool = False
    """It stands for `no_header` in the formats that take that."""

    @property
    def is_numbered(self) -> bool:
        return bool(self.no_header) or self.model_had_no_header

    def refuse_unused(self, format_name: str, used: Sequence[str]) -> None:
        for name in ("sheet", "encoding", "decimal", "no_header"):
            if getattr(self, name) is not None and name not in used:
                flag = f"--{name.replace('_', '-')}"
                raise ValueError(f"{flag} does not apply to {format_name} files. Leave it out.")


@dataclass(frozen=True)
class Sheet:
    """The cells under a header. They are text, unless the file stores them with a type."""

    cells: pl.DataFrame
    row_numbers: Indices
    """The number of each row as a spreadsheet shows it, counting from the top of the file."""
    typed: bool = False
    """Whether every column has a declared type, so that its text is meant as text."""
    separator: str | None = None
    unnamed: list[str] = field(default_factory=list)
    """The names made up for columns that have values but no heading."""
    notes: list[str] = field(default_factory=list)
    files: list[tuple[Path, int]] = field(default_factory=list)
    """If the rows come from a folder of text files, each of those and its number of rows."""
    labels: dict[str, dict[Any, str]] = field(default_factory=dict)
    """The value labels of each column that has some."""
    unreadable: dict[str, str] = field(default_factory=dict)
    """The type of each column whose values could not be read. Its cells are null."""

    def place(self, position: int) -> str:
        """How a message refers to the row at this position."""
        row = f"row {self.row_numbers[position]}"
        ends = np.cumsum([count for _, count in self.files])
        return f"{row} of {self.files[(ends <= position).sum()][0]}" if self.files else row

    def require_readable(self, names: Sequence[str]) -> None:
        if found := [f"{n!r} ({self.unreadable[n]})" for n in names if n in self.unreadable]:
            raise ValueError(
                f"Cannot read the type of {', '.join(found)}. Store it as floating point, or "
                "leave it out with --drop."
            )


class NoRows(ValueError):
    def __init__(self) -> None:
        super().__init__("The file has no rows below its header.")


def typed_sheet(cells: pl.DataFrame, rows_above: int = 0, **known: Any) -> Sheet:
    index = [name for name in cells.columns if name.startswith(_INDEX_PREFIXES)]
    rows = np.arange(cells.height) + rows_above + 1
    return Sheet(cells, rows, typed=True, unnamed=index, **known)


_UNNAMED = re.compile(r"|Unnamed: \d+|\.\.\.\d+")  # as pandas and readr write an index


def under_header(
    cells: pl.DataFrame,
    header: Sequence[str],
    first_row: int,
    notes: list[str],
    separator: str | None = None,
) -> Sheet:
    """Name the columns, and remove blank rows and blank columns without a name."""
    names, unnamed, columns = [], [], []
    for number, (heading, column) in enumerate(zip(header, cells, strict=True), 1):
        name = tidy(heading)
        if _UNNAMED.fullmatch(name):
            if not _filled(column).any():
                continue
            unnamed.append(name := name or f"column {number}")
        names.append(name)
        columns.append(column.rename(name))
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"The header has {listed(repeated)} more than once. Rename or remove one.")

    filled = np.zeros(cells.height, dtype=bool)
    for column in columns:
        filled |= _filled(column)
        if filled.all():
            break
    rows = np.flatnonzero(filled)
    if not len(rows):
        raise NoRows
    if len(columns) == 1:  # here a blank row is a missing value
        rows = np.arange(rows[-1] + 1)
    cells = pl.DataFrame(columns)
    if len(rows) < cells.height:
        cells = cells[rows]
    return Sheet(cells, rows + first_row, separator=separator, unnamed=unnamed, notes=notes)


def note_blank_rows(sheet: Sheet, first_row: int, rows_before: int = 0) -> list[str]:
    """The data begins at `first_row`, and has `rows_before` rows that are not in `sheet`."""
    n_blank = sheet.row_numbers[-1] + 1 - first_row - rows_before - sheet.cells.height
    return [f"Skipped {counted(n_blank, 'blank row')}."] if n_blank else []


def _filled(column: pl.Series) -> Mask:
    column = nameless(column)
    if column.dtype == pl.String:
        return column.str.contains(r"\S").fill_null(False).to_numpy()
    return column.is_not_null().to_numpy()
