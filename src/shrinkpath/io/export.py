"""Frames as the bytes of a CSV or Parquet file."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

from shrinkpath.encoding.cells import nameless

_PIECE_BYTES = 2**24
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"

_SIGNED_NUMBER = r"^\s*[+-][\d.,]+([eE][+-]?\d+)?%?\s*$"


def as_parquet(frames: Iterable[pl.DataFrame]) -> Iterator[bytes]:
    """The bytes of one file with all their rows. Only one frame is held at a time."""
    with tempfile.TemporaryDirectory() as folder:
        parts, joined = [], Path(folder, "joined")
        for number, frame in enumerate(frames):
            parts.append(Path(folder, str(number)))
            frame.write_parquet(parts[-1])
        pl.scan_parquet(parts, glob=False).sink_parquet(joined)
        with joined.open("rb") as file:
            yield from iter(lambda: file.read(_PIECE_BYTES), b"")


def as_csv(frame: pl.DataFrame, separator: str = ",", header: bool = True) -> str:
    """`frame` as text in which a spreadsheet finds no formula."""

    def defused(text: pl.Series) -> pl.Series:
        text = nameless(text)
        formula = text.str.contains(_FORMULA) & ~text.str.contains(_SIGNED_NUMBER)
        return ("'" + text).zip_with(formula.fill_null(False), text)

    for name, dtype in frame.schema.items():
        if dtype.is_nested() or dtype in (pl.Binary, pl.Duration):
            raise ValueError(f"CSV cannot hold {name!r}, of type {dtype}. Write a .parquet file.")
    textual = (pl.String, pl.Categorical, pl.Enum)
    columns = [defused(c.cast(pl.String)) if c.dtype in textual else c for c in frame]
    # The header is written as a row, since two names may be alike once they are defused.
    names = [pl.Series([name]) for name in defused(pl.Series(frame.columns))]
    tables = [names, columns] if header else [columns]
    return "".join(
        pl.DataFrame({str(j): column for j, column in enumerate(table)}).write_csv(
            separator=separator, include_header=False
        )
        for table in tables
    )
