"""What every reader is given, and what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from shrinkpath.encoding.cells import DecimalMark
from shrinkpath.linalg.arrays import Indices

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
