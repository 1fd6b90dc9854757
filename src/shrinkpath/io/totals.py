"""Rows of sums or means below a table, which a fit would take for wild observations."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from shrinkpath.encoding import cells
from shrinkpath.encoding.units import split_units
from shrinkpath.io.sheet import Sheet

_LABEL = re.compile(
    r"\W*(grand )?(totals?|sum|summe|gesamt|somme|totale|totaal|average|mean)\b.{0,20}", re.I
)
_ROUNDING = 1e-3
# With fewer values, one equals the sum of the others by chance too often.
_FEWEST_UNLABELLED = 8
# A table's first columns settle the question, however wide it is.
_COLUMNS_TRIED = 12


@dataclass
class Earlier:
    """The rows above a piece of a file: the sum and the number of each column's values."""

    n_rows: int = 0
    sums: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    counts: Counter[str] = field(default_factory=Counter)

    def add(self, text: pl.DataFrame, typed: pl.DataFrame) -> None:
        """`typed` has some of the columns of `text`, with their numbers parsed."""
        self.n_rows += text.height
        for column in {column.name: column for column in (*text, *typed)}.values():
            values = column.cast(pl.Float64, strict=False).to_numpy()
            finite = np.isfinite(values)
            self.sums[column.name] += values.sum(where=finite)
            self.counts[column.name] += int(finite.sum())


def without_totals(sheet: Sheet, earlier: Earlier | None = None) -> Sheet:
    """`sheet` without the rows at its end whose numbers sum up the rows above."""
    if sheet.typed:
        return sheet
    height = sheet.cells.height
    labelled = 0
    while labelled < height and _has_label(sheet.cells.row(height - 1 - labelled)):
        labelled += 1
    n_data = height - max(labelled, 1)
    if n_data < 2 or not _sums_up(sheet.cells, n_data, labelled > 0, earlier or Earlier()):
        return sheet
    notes = [
        f"Left out row {row}: it sums up the rows above." for row in sheet.row_numbers[n_data:]
    ]
    return replace(
        sheet,
        cells=sheet.cells.head(n_data),
        row_numbers=sheet.row_numbers[:n_data],
        notes=[*sheet.notes, *notes],
    )


def _has_label(row: tuple[object, ...]) -> bool:
    return any(isinstance(cell, str) and _LABEL.fullmatch(cell) for cell in row)


def _sums_up(table: pl.DataFrame, n_data: int, labelled: bool, earlier: Earlier) -> bool:
    """Whether row `n_data` sums up those above: in one column with a label, in most without."""
    last = pl.Series([str(cell) for cell in table.row(n_data)])
    positions = last.str.contains(r"^\P{L}*\d\P{L}*$").arg_true()[:_COLUMNS_TRIED]
    needed = 1 if labelled else max(2, len(positions) // 2 + 1)
    for tried, position in enumerate(positions):
        if needed > len(positions) - tried:
            return False
        column = table.to_series(position).head(n_data + 1)
        above = earlier.sums[column.name], earlier.counts[column.name]
        needed -= _ends_in_summary(cells.nameless(column), labelled, *above)
        if not needed:
            return True
    return False


def _ends_in_summary(column: pl.Series, labelled: bool, total: float, count: int) -> bool:
    """The rows above the column have this `total` in `count` values."""
    if column.dtype == pl.String:
        plain = column.cast(pl.Float64, strict=False)
        if plain.null_count() == column.null_count():
            column = plain
        else:
            bare, _ = split_units(column.str.strip_chars())
            readings = (cells.parse_numbers(bare, mark) for mark in cells.MARKS)
            return any(_ends_in_summary(numbers, labelled, total, count) for numbers in readings)
    values = column.to_numpy()
    last, above = values[-1], values[:-1][np.isfinite(values[:-1])]
    if not total and np.count_nonzero(above) < (2 if labelled else _FEWEST_UNLABELLED):
        return False
    total, count = total + above.sum(), count + len(above)
    summaries = [total, total / count] if labelled else [total]
    return bool(np.isclose(last, summaries, rtol=_ROUNDING, atol=0).any())
