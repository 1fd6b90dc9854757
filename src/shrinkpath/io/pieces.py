"""Large files, and folders of files, as a sequence of sheets."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import polars as pl

from shrinkpath.encoding.messages import listed
from shrinkpath.io import files
from shrinkpath.io.columnar import ColumnarFiles
from shrinkpath.io.files import Layout
from shrinkpath.io.sheet import NoRows, ReadOptions, Sheet
from shrinkpath.io.totals import without_totals
from shrinkpath.streaming import blocks
from shrinkpath.tuning.fold_assignment import RUN

PIECE_BYTES = 2**22
MOST_COLLECTED_BYTES = 2**25
# Rough ratios: of the memory for reading text whole to its size, and of that size to gzip's.
_MEMORY_PER_BYTE = 10
_COMPRESSION = 4
# A piece that finds no end of a row in this many times its size has met an unpaired quote.
_MOST_GROWTH = 16
_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".parquet", ".pq")


class CannotStream(ValueError):
    """The file cannot be read in pieces with the meaning that it has as a whole."""


def list_files(path: str) -> list[Path]:
    """The file, or the data files in and below a folder, in the order of their names."""
    root = Path(path)
    if not root.is_dir():
        return [root]
    found = [
        file
        for file in sorted(root.rglob("*"))
        if is_data(file) and file.is_file()
        if not any(part.startswith(("_", ".")) for part in file.relative_to(root).parts)
    ]
    if not found:
        raise ValueError(f"The folder has no file that ends in {', '.join(_SUFFIXES)}.")
    if len({_magic(file) == files.PARQUET for file in found}) > 1:
        raise ValueError("The folder has both Parquet and other data files.")
    return found


def is_data(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


def _magic(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4)


def _open(path: Path) -> BinaryIO:
    return gzip.open(path) if _magic(path).startswith(files.GZIP) else path.open("rb")  # type: ignore[return-value]


class TextPiece(NamedTuple):
    """Whole rows of a text file. Any process that sees the file can read them again."""

    path: Path
    offset: int
    size: int
    encoding: str | None
    layout: Layout
    first_row: int

    def read(self) -> Sheet:
        with _open(self.path) as file:
            file.seek(self.offset)
            return self.sheet(self.parse(file.read(self.size)))

    def parse(self, data: bytes) -> pl.DataFrame:
        text = files.with_plain_line_ends(files.decode(data, self.encoding)[0])
        body = text if self.offset else text[self.layout.header_length :]
        return files.parse_rows(body, self.layout, self.first_row)

    def sheet(self, cells: pl.DataFrame) -> Sheet:
        names, separator = self.layout.names, self.layout.separator
        return files.under_header(cells, [*names, ""], self.first_row, [], separator)


@dataclass(frozen=True)
class TextFiles:
    paths: list[Path]
    options: ReadOptions

    def memory_for_whole(self) -> float:
        return _MEMORY_PER_BYTE * self.size

    @property
    def size(self) -> int:
        return sum(
            path.stat().st_size * (_COMPRESSION if _magic(path).startswith(files.GZIP) else 1)
            for path in self.paths
        )

    def is_small(self) -> bool:
        """Or so wide that it has few rows."""
        if (size := self.size) <= MOST_COLLECTED_BYTES:
            return True
        with _open(self.paths[0]) as file, suppress(EOFError, OSError, zlib.error):
            head = file.read(PIECE_BYTES)
            return size * head.count(b"\n") <= RUN * len(head)
        return True

    def whole(self) -> Sheet:
        sheets: list[Sheet] = []
        for path in self.paths:
            try:
                sheet = without_totals(files.read_sheet(path, self.options))
                require_same_columns(sheet, sheets[0] if sheets else sheet)
            except NoRows:
                continue
            except ValueError as error:
                raise ValueError(f"{path.name}: {error}") from error
            sheets.append(replace(sheet, files=[(path, sheet.cells.height)]))
        if not sheets:
            raise NoRows
        return replace(
            sheets[0],
            cells=pl.concat([sheet.cells for sheet in sheets]),
            row_numbers=np.concatenate([sheet.row_numbers for sheet in sheets]),
            notes=list(dict.fromkeys(note for sheet in sheets for note in sheet.notes)),
            files=[file for sheet in sheets for file in sheet.files],
        )

    def pieces(self, path: Path) -> Iterator[tuple[TextPiece, Sheet, bool]]:
        """Each piece of one file that has rows, its cells, and whether it is the file's last."""
        try:
            with _open(path) as file:
                yield from self._pieces(path, file)
        except (ValueError, LookupError, EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise CannotStream(f"{path}: {error}") from error

    def _pieces(self, path: Path, file: BinaryIO) -> Iterator[tuple[TextPiece, Sheet, bool]]:
        encoding, data = self.options.encoding, _whole_rows(file, PIECE_BYTES)
        if b"\0" in data or data.startswith(files.PARQUET):
            raise ValueError(
                "It holds zero bytes, as UTF-16 does. Only Parquet, and text in UTF-8 or a "
                "one-byte encoding, is streamed."
            )
        text = files.with_plain_line_ends(files.decode(data, encoding)[0])
        layout = files.find_layout(text, self.options.wanted)
        row_bytes = len(data) // max(data.count(b"\n"), 1)
        size = max(PIECE_BYTES, blocks.ROWS_PER_COLUMN * len(layout.names) * row_bytes)
        offset, first_row = 0, layout.first_row
        guesses: set[tuple[str, ...]] = set()
        while data:
            following = _whole_rows(file, size)
            # Rows of totals must not be cut off from the rows above them.
            if len(following) < size:
                data, following = data + following, b""
            piece = TextPiece(path.resolve(), offset, len(data), encoding, layout, first_row)
            cells = piece.parse(data)
            if not data.isascii():
                guesses.add(tuple(files.decode(data, encoding)[1]))
            if len(guesses) > 1:
                raise ValueError("Only a part of it is UTF-8. Give its --encoding.")
            with suppress(NoRows):
                notes = [note for guess in guesses for note in guess]
                yield piece, replace(piece.sheet(cells), notes=notes), not following
            offset, first_row, data = offset + len(data), first_row + cells.height, following


def _whole_rows(file: BinaryIO, size: int) -> bytes:
    """At least `size` bytes unless the file ends, up to a line end that is not inside quotes."""
    parts = [file.read(size)]
    # Finding that there is no quote is many times faster than counting none.
    quotes, room = parts[0].count(b'"') if b'"' in parts[0] else 0, _MOST_GROWTH * size
    while line := file.readline(room):
        parts.append(line)
        quotes, room = quotes + line.count(b'"'), room - len(line)
        if not room:
            raise ValueError("A quote is never closed, or the lines end without a line feed.")
        if quotes % 2 == 0:
            break
    return b"".join(parts)


def require_same_columns(sheet: Sheet, first: Sheet) -> None:
    if sheet.cells.columns != first.cells.columns:
        names = (listed(one.cells.columns, 12) for one in (sheet, first))
        raise ValueError("Its columns are {}, but those before were {}.".format(*names))


def open_files(path: str, options: ReadOptions) -> TextFiles | ColumnarFiles | None:
    """None for what can only be read whole: standard input, a pipe or a workbook."""
    in_folder = Path(path).is_dir()
    if path == "-" or not (in_folder or Path(path).is_file()):
        return None
    paths = list_files(path)
    if _magic(paths[0]) == files.PARQUET:
        options.refuse_unused("Parquet", [])
        return ColumnarFiles("Parquet", paths, Path(path) if in_folder else None)
    with _open(paths[0]) as file, suppress(EOFError, OSError, zlib.error):
        if file.read(4) in (files.PARQUET, *files.WORKBOOKS) and not in_folder:
            return None
    options.refuse_unused("text", ["encoding", "decimal"])
    return TextFiles(paths, options)
