"""Gzip files and zips of one table, which may expand only so far."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import IO, Any

from shrinkpath.encoding.messages import listed
from shrinkpath.runtime.memory import TooLarge, require_memory

GZIP, ZIP = b"\x1f\x8b", b"PK\x03\x04"
"""How such files begin."""
MEMORY_PER_BYTE = 10
"""Roughly what reading a table whole takes, for each byte of its text."""

# Tables shrink 3 to 30 times. Beyond the first size, this ratio is the limit.
_ALWAYS_ALLOWED = 2**26
_MOST_EXPANSION = 200
_CHUNK = 2**22
_BYTES_PER_CELL = 32
_WORKBOOK_PARTS = ("xl/", "content.xml")
_DOCUMENTS = {"word/": "a Word document", "ppt/": "a PowerPoint presentation"}
_NO_TABLE = re.compile(r"(?i)(^|/)(__MACOSX/|\.|readme|licen[cs]e)|\.(md|pdf|docx?|html?|names)$")
_DAMAGE = (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, NotImplementedError)


def _check_expansion(expanded: int, packed: int) -> None:
    if expanded > max(_ALWAYS_ALLOWED, _MOST_EXPANSION * packed):
        raise TooLarge(
            f"The file expands to over {_ALWAYS_ALLOWED // 2**20} MB and over {_MOST_EXPANSION} "
            "times its size, which is the limit. If you trust it, unpack it or save it as CSV."
        )


@contextmanager
def _reading(kind: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise ValueError(f"The {kind} is damaged: {error}") from error


class _Expanding(io.RawIOBase):
    """Stops at the limit, whatever size the archive declares."""

    def __init__(self, kind: str, content: Any, packed: Callable[[], int]) -> None:
        self.kind, self.content, self.packed, self.expanded = kind, content, packed, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _reading(self.kind):
            count = self.content.readinto(memoryview(buffer)[:_CHUNK])
        self.expanded += count
        _check_expansion(self.expanded, self.packed())
        return count


def unpacked(file: IO[bytes]) -> IO[bytes]:
    """What a gzip file or a zip of one table holds. Any other file is returned as it is."""
    start = file.read(len(ZIP))
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    if start.startswith(GZIP):
        return io.BufferedReader(_Expanding("gzip file", gzip.GzipFile(fileobj=file), file.tell))
    if start == ZIP:
        with _reading("zip file or workbook"):
            archive = zipfile.ZipFile(file)
            if not _is_workbook(archive):
                table = _only_table(archive)
                _check_members([table], size)
                return io.BufferedReader(_Expanding("zip file", archive.open(table), lambda: size))
    file.seek(0)
    return file


def unpack(data: bytes) -> bytes:
    packed = io.BytesIO(data)
    if (content := unpacked(packed)) is packed:
        return data
    whole = io.BytesIO()
    while whole.write(content.read(_CHUNK)):
        advice = "Give --stream, or unpack it first."
        require_memory(MEMORY_PER_BYTE * whole.tell() / 8, "Reading what it holds", advice)
    return whole.getvalue()


def check_workbook(data: bytes) -> None:
    """A workbook is a zip too, and its parser would unpack any amount."""
    if not data.startswith(ZIP):
        return
    with _reading("workbook"), zipfile.ZipFile(io.BytesIO(data)) as archive:
        if not _is_workbook(archive):
            raise ValueError("The file holds another archive. Unpack it first.")
        _check_members(archive.infolist(), len(data))
        require_memory(sum(part.file_size for part in archive.infolist()) / 2, "The workbook")
        if damaged := archive.testzip():  # as when a declared size is false
            raise zipfile.BadZipFile(f"{damaged} fails its checksum")
        for name in archive.namelist():
            if "worksheets/" in name and name.endswith(".xml"):
                _check_span(archive, name)


def _check_span(archive: zipfile.ZipFile, name: str) -> None:
    """The parser sets aside memory for every empty cell up to the furthest filled one."""
    with archive.open(name) as part:
        declared = re.findall(rb'dimension ref="\w+:([A-Z]{1,3})(\d+)"', part.read(2**12))
    if declared and _span(declared) <= _ALWAYS_ALLOWED:
        return
    filled = re.finditer(rb'c r="([A-Z]{1,3})(\d+)"[^<>/]*>', archive.read(name))
    n_cells = _span(cell.groups() for cell in filled)
    advice = "Delete any stray cell far from the table, or save it as CSV."
    require_memory(_BYTES_PER_CELL * n_cells / 8, f"A sheet that spans {n_cells:,} cells", advice)


def _span(cells: Iterable[Sequence[bytes]]) -> int:
    """The number of cells from A1 to the last of these columns and rows."""
    last_column, height = (0, b""), 0
    for letters, row in cells:
        last_column, height = max(last_column, (len(letters), letters)), max(height, int(row))
    return height * sum(26**k * (code - 64) for k, code in enumerate(reversed(last_column[1])))


def _is_workbook(archive: zipfile.ZipFile) -> bool:
    return any(name.startswith(_WORKBOOK_PARTS) for name in archive.namelist())


def _only_table(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    files = [member for member in archive.infolist() if not member.is_dir()]
    for folder, kind in _DOCUMENTS.items():
        if any(member.filename.startswith(folder) for member in files):
            raise ValueError(f"The file is {kind}. Save its table as CSV.")
    tables = [m for m in files if not _NO_TABLE.search(str(PurePosixPath(m.filename)))] or files
    if len(tables) != 1:
        names = listed(member.filename for member in tables) or "none"
        raise ValueError(
            f"A zip must hold one table, but this has {names}. Unpack it, and name one."
        )
    return tables[0]


def _check_members(members: list[zipfile.ZipInfo], packed: int) -> None:
    _check_expansion(sum(member.file_size for member in members), packed)
    for member in members:
        # Python cannot bound how much the other methods unpack in one step.
        plain = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        if member.flag_bits & 1 or not plain:
            raise ValueError("The zip has a password or an unusual compression. Unpack it first.")
