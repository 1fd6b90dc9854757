"""Large text files, and folders of files, as a sequence of sheets."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import polars as pl

from shrinkpath.encoding.messages import listed
from shrinkpath.io import archives, delimited, formats
from shrinkpath.io.columnar import ColumnarFiles
from shrinkpath.io.delimited import Layout
from shrinkpath.io.sheet import NoRows, ReadOptions, Sheet
from shrinkpath.runtime.memory import TooLarge
from shrinkpath.streaming import blocks
from shrinkpath.tuning.fold_assignment import RUN

PIECE_BYTES = 2**22
MOST_COLLECTED_BYTES = 2**25
# Roughly how much larger text is than its archive.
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
    return found


def is_data(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


@contextmanager
def _open(path: Path) -> Iterator[IO[bytes]]:
    with path.open("rb") as file:
        yield archives.unpacked(file)


def _is_packed(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4).startswith((archives.GZIP, archives.ZIP))


class TextPiece(NamedTuple):
    """Whole rows of a text file. Any process that sees the file can read them again."""

    path: Path
    offset: int
    size: int
    encoding: str | None
    layout: Layout
    first_row: int
    ends_file: bool

    def read(self) -> Sheet:
        with _open(self.path) as file:
            ahead = self.offset - file.seek(self.offset) if file.seekable() else self.offset
            while skipped := len(file.read(min(ahead, PIECE_BYTES))):
                ahead -= skipped
            text, _ = delimited.decode(file.read(self.size), self.encoding)
        return delimited.name_cells(self.parse(text)[0], self.layout, self.first_row, [])

    def parse(self, text: str) -> tuple[pl.DataFrame, list[str]]:
        body = text if self.offset else text[self.layout.header_length :]
        return delimited.parse_rows(body, self.layout, self.first_row, self.ends_file)


@dataclass(frozen=True)
class TextFiles:
    paths: list[Path]
    options: ReadOptions

    def memory_for_whole(self) -> float:
        return archives.MEMORY_PER_BYTE * self.size

    @property
    def size(self) -> int:
        return sum(
            path.stat().st_size * (_COMPRESSION if _is_packed(path) else 1) for path in self.paths
        )

    def is_small(self) -> bool:
        """Or so wide that it has few rows."""
        if (size := self.size) <= MOST_COLLECTED_BYTES:
            return True
        with _open(self.paths[0]) as file:
            head = file.read(PIECE_BYTES)
            return size * head.count(b"\n") <= RUN * len(head)

    def whole(self) -> Sheet:
        sheets: list[Sheet] = []
        for path in self.paths:
            try:
                sheet = formats.read_sheet(path, self.options)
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

    def pieces(self, path: Path) -> Iterator[tuple[TextPiece, Sheet]]:
        """Each piece of one file that has rows, and its cells."""
        try:
            with _open(path) as file:
                yield from self._pieces(path, file)
        except TooLarge:
            raise
        except ValueError as error:
            raise CannotStream(f"{path}: {error}") from error

    def _pieces(self, path: Path, file: IO[bytes]) -> Iterator[tuple[TextPiece, Sheet]]:
        encoding, data = self.options.encoding, _whole_rows(file, PIECE_BYTES)
        if b"\0" in data:
            raise ValueError(
                "It holds zero bytes, as UTF-16 does. Only text in UTF-8 or a one-byte encoding "
                "is read in blocks."
            )
        layout = delimited.find_layout(delimited.decode(data, encoding)[0], self.options)
        row_bytes = len(data) // max(data.count(b"\n"), 1)
        size = max(PIECE_BYTES, blocks.ROWS_PER_COLUMN * len(layout.header.names) * row_bytes)
        offset, first_row, guess = 0, layout.first_row, None
        while data:
            following = _whole_rows(file, size)
            # Rows of totals and closing notes must not be cut off from the rows above them.
            if len(following) < size:
                data, following = data + following, b""
            text, notes = delimited.decode(data, encoding)
            if not data.isascii():
                if guess not in (None, notes):
                    raise ValueError("Only a part of it is UTF-8. Give its --encoding.")
                guess = notes
            place = path.absolute(), offset, len(data)
            piece = TextPiece(*place, encoding, layout, first_row, ends_file=not following)
            cells, closing = piece.parse(text)
            with suppress(NoRows):
                yield piece, delimited.name_cells(cells, layout, first_row, (guess or []) + closing)
            offset, first_row, data = offset + len(data), first_row + cells.height, following


def _whole_rows(file: IO[bytes], size: int) -> bytes:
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
    """None for what can only be read whole, such as standard input, a pipe or a workbook."""
    root = Path(path) if Path(path).is_dir() else None
    if path == "-" or not (root or Path(path).is_file()):
        return None
    paths, found = list_files(path), set()
    for file in paths:
        with _open(file) as content:
            found.add(formats.identify(content.read(formats.SIGNATURE_BYTES), options))
    kind = found.pop()
    if found:
        raise ValueError(f"The folder has both {kind.name} and {found.pop().name} files.")
    if kind in (formats.PARQUET, formats.FEATHER) and not any(map(_is_packed, paths)):
        return ColumnarFiles(kind.name, paths, root)
    return TextFiles(paths, options) if root or kind is formats.TEXT else None
