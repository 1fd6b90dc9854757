"""Writing files safely."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl

_MOST_HELD_BYTES = 2**24
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_SIGNED_NUMBER = r"^\s*[+-][\d.,]+([eE][+-]?\d+)?%?\s*$"


def write_atomically(path: str | Path, data: bytes | Iterable[bytes]) -> None:
    """Replace the file in one step, so that a failure leaves what was there."""
    path, pieces = Path(path), [data] if isinstance(data, bytes) else data
    if path.exists() and not path.is_file():  # a pipe or device must stay what it is
        with path.open("wb") as file:
            file.writelines(when_complete(pieces))
        return
    target = path.resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def when_complete(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """The same pieces, but none before all are made: for output that cannot be taken back."""
    with tempfile.SpooledTemporaryFile(_MOST_HELD_BYTES) as spool:
        sizes = [spool.write(piece) for piece in pieces]
        spool.seek(0)
        yield from map(spool.read, sizes)


def as_parquet(frames: Iterable["pl.DataFrame"]) -> Iterator[bytes]:
    """The bytes of one file with all their rows. Only one frame is held at a time."""
    import polars as pl

    with tempfile.TemporaryDirectory() as folder:
        parts, joined = [], Path(folder, "joined")
        for number, frame in enumerate(frames):
            parts.append(Path(folder, str(number)))
            frame.write_parquet(parts[-1])
        pl.scan_parquet(parts, glob=False).sink_parquet(joined)
        with joined.open("rb") as file:
            yield from iter(lambda: file.read(_MOST_HELD_BYTES), b"")


def as_csv(frame: "pl.DataFrame", separator: str = ",", header: bool = True) -> str:
    """`frame` as text in which a spreadsheet finds no formula."""
    import polars as pl

    from shrinkpath.encoding.cells import nameless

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
