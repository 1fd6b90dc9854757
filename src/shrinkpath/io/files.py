"""Finding the table in a CSV, Excel or Parquet file. What its cells mean is decided later."""

import csv
import gzip
import io
import re
import sys
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from charset_normalizer import from_bytes

from shrinkpath.encoding.cells import nameless
from shrinkpath.encoding.messages import counted, listed
from shrinkpath.encoding.names import match, tidy
from shrinkpath.io.columnar import ColumnarFiles
from shrinkpath.io.sheet import NoRows, ReadOptions, Sheet
from shrinkpath.linalg.arrays import Mask

GZIP, PARQUET, WORKBOOKS = b"\x1f\x8b", b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
"""How such files begin."""

_SEPARATORS = ",;\t|"
# How far down the header is looked for.
_HEAD_ROWS = 100
_HEAD_CHARACTERS = 200_000
_LETTER = re.compile(r"[^\W\d]")
_UNNAMED = re.compile(r"|Unnamed: \d+|\.\.\.\d+")  # as pandas and readr write an index

Row = Sequence[str | None]


class Layout(NamedTuple):
    """What the top of a text file says about the rows below."""

    separator: str
    names: list[str]
    first_row: int
    header_length: int
    """The number of characters above that row."""
    padded: bool
    """Whether spaces follow the separators."""


def read_sheet(path: str | Path, options: ReadOptions) -> Sheet:
    """Read a file, or standard input for "-"."""
    data = sys.stdin.buffer.read() if str(path) == "-" else Path(path).read_bytes()
    if data.startswith(GZIP):
        try:
            data = gzip.decompress(data)
        except (EOFError, OSError, zlib.error) as error:
            raise ValueError(f"The gzip file is damaged: {error}") from error
    if data.startswith(WORKBOOKS):
        options.refuse_unused("Excel", ["sheet", "decimal"])
        return _read_workbook(data, options.wanted, options.sheet)
    if data.startswith(PARQUET):
        options.refuse_unused("Parquet", [])
        return ColumnarFiles("Parquet", [data]).whole()
    options.refuse_unused("text", ["encoding", "decimal"])
    return _read_text(data, options.wanted, options.encoding)


class _Header(NamedTuple):
    """A row that may be the header. The greater of two is the likelier."""

    n_wanted: int
    n_words: int
    minus_row: int

    @property
    def row(self) -> int:
        return -self.minus_row


def _find_header(rows: Sequence[Row], wanted: Sequence[str]) -> _Header:
    def judge(number: int, row: Row) -> _Header:
        names = [cell for cell in row if cell]
        n_wanted = sum(position is not None for position in match(wanted, names))
        return _Header(n_wanted, sum(bool(_LETTER.search(name)) for name in names), -number)

    return max(map(judge, range(len(rows)), rows), default=_Header(0, 0, 0))


def _read_text(data: bytes, wanted: Sequence[str], encoding: str | None) -> Sheet:
    text, notes = decode(data, encoding)
    text = with_plain_line_ends(text)
    layout = find_layout(text, wanted)
    cells = parse_rows(text[layout.header_length :], layout, layout.first_row)
    return under_header(cells, [*layout.names, ""], layout.first_row, notes, layout.separator)


def with_plain_line_ends(text: str) -> str:
    text = text.removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def find_layout(text: str, wanted: Sequence[str]) -> Layout:
    if not text or text.isspace():
        raise ValueError("The file is empty.")

    head = text[: text.find("\n", _HEAD_CHARACTERS) + 1 or None]
    top = "".join(islice(io.StringIO(head), _HEAD_ROWS))
    separators = [mark for mark in _SEPARATORS if mark in top] or [",", " "]
    headers = {mark: _find_header(_first_rows(top, mark), wanted) for mark in separators}
    separator = max(headers, key=headers.__getitem__)
    header = headers[separator]

    stream = io.StringIO(head)
    names = next(islice(_rows(stream, separator), header.row, None))
    if not _width(names):
        raise ValueError("The file has no header row with the names of its columns.")
    padded = f"{separator} " in text[: stream.tell()].splitlines()[-1]
    return Layout(separator, names, header.row + 2, stream.tell(), padded)


def parse_rows(body: str, layout: Layout, first_row: int) -> pl.DataFrame:
    """The cells as text, with one column more than the header has."""
    separator, names = layout.separator, layout.names
    if separator == " ":
        body = re.sub(r"(?m)^ +| +$|(?<= ) +", "", body)
    elif layout.padded:
        body = re.sub(f'{re.escape(separator)} +"', f'{separator}"', body)
    # One spare column takes in a separator at the end of the data rows.
    placeholders = separator.join(map(str, range(len(names) + 1)))
    try:
        cells = pl.read_csv(
            f"{placeholders}\n{body}".encode(), separator=separator, infer_schema=False
        )
    except pl.exceptions.PolarsError as error:
        _refuse_ragged(body, separator, names, first_row)
        rows = enumerate(body.split("\n"), first_row)
        where = next((f"row {n}" for n, line in rows if line.count('"') % 2), "the file")
        raise ValueError(
            f'The quotes in {where} do not pair up. A cell that holds a " must be written in '
            'quotes, with that " doubled.'
        ) from error
    # Polars pads a short row with gaps, although its values may belong to other columns.
    if cells.to_series(len(names)).count() or cells.to_series(_width(names) - 1).has_nulls():
        _refuse_ragged(body, separator, names, first_row)
    return cells


def decode(data: bytes, encoding: str | None) -> tuple[str, list[str]]:
    if encoding is not None:
        try:
            return data.decode(encoding), []
        except (LookupError, UnicodeError) as error:
            raise ValueError(f"--encoding {encoding} does not fit the file: {error}") from error
    found = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=9).best()
    if found is None or "\0" in str(found):
        raise ValueError(
            "The file is not CSV, Excel or Parquet. If it is text, give its --encoding."
        )
    guess = "Read the text as Windows-1252. If letters look wrong, give its --encoding."
    return str(found), [guess] if found.encoding == "cp1252" else []


def _rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    try:
        yield from csv.reader(lines, delimiter=separator, skipinitialspace=True)
    except csv.Error as error:
        raise ValueError(f"The file is no table, or a quote is never closed: {error}.") from error


def _first_rows(text: str, separator: str) -> list[list[str]]:
    """The rows up to any that cannot be read, as may happen with the wrong separator."""
    rows: list[list[str]] = []
    with suppress(ValueError):
        rows.extend(_rows(io.StringIO(text), separator))
    return rows


def _width(row: Row) -> int:
    """The number of cells up to the last one that is not blank."""
    return max((number for number, cell in enumerate(row, 1) if cell and cell.strip()), default=0)


def _refuse_ragged(body: str, separator: str, names: Row, first_row: int) -> None:
    needed = _width(names)
    for number, row in enumerate(_rows(io.StringIO(body), separator), first_row):
        if len(row) == len(names) or not _width(row):
            continue
        if len(row) < needed or len(row) > len(names) + 1 or _width(row) > len(names):
            raise ValueError(
                f"Row {number} has {counted(len(row), 'cell')}, but the header has {needed}: "
                f"{listed(row, 4)}. Remove the row if it holds no data; otherwise look for a lost "
                f"or unquoted {separator!r}, or an unclosed quote."
            )


def _read_workbook(data: bytes, wanted: Sequence[str], sheet: str | None) -> Sheet:
    import fastexcel

    try:
        book = fastexcel.read_excel(data)
        name = _choose_sheet(book, wanted, sheet)
        text, floats, flags = (_load(book, name, dtype) for dtype in ("string", "float", "boolean"))
    except fastexcel.FastExcelError as error:
        cause = str(error).splitlines()[0]
        if "Unsupported cell error" in cause and (known := _with_old_errors(data)):
            return _read_workbook(known, wanted, sheet)
        raise ValueError(f"The file is no readable Excel workbook: {cause}") from error
    if text.is_empty():
        raise ValueError(f"The sheet {name!r} is empty.")
    header = _find_header(text.head(_HEAD_ROWS).rows(), wanted).row
    columns = [
        _exact(*(column[header + 1 :] for column in readings))
        for readings in zip(text, floats, flags, strict=True)
    ]
    notes = [f"Read the sheet {name!r}."] if len(book.sheet_names) > 1 else []
    return under_header(pl.DataFrame(columns), text.row(header), header + 2, notes)


def _with_old_errors(data: bytes) -> bytes | None:
    """The workbook with #N/A for each error value, or None if that changes nothing.

    The parser gives up on those that are newer than Excel 2007, such as #SPILL!.
    """
    copy, n_changed = io.BytesIO(), 0
    with zipfile.ZipFile(io.BytesIO(data)) as book, zipfile.ZipFile(copy, "w") as changed:
        for name in book.namelist():
            part, count = re.subn(rb"(?<=[<:]v>)#(?!N/A<)[^<]*", b"#N/A", book.read(name))
            changed.writestr(name, part)
            n_changed += count
    return copy.getvalue() if n_changed else None


def _load(book: Any, name: str, dtype: str, n_rows: int | None = None) -> pl.DataFrame:
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype, n_rows=n_rows)
    return sheet.to_polars()


def _exact(text: pl.Series, floats: pl.Series, flags: pl.Series) -> pl.Series:
    """One column from its three readings. Read as text, a number keeps only nine decimals."""
    # Only numbers and booleans have a reading as a flag.
    stored = flags.is_not_null() & ~text.is_in(["true", "false"]).fill_null(True)
    if stored.sum() == text.count():
        return floats
    return floats.cast(pl.String).str.strip_suffix(".0").zip_with(stored, text)


def _choose_sheet(book: Any, wanted: Sequence[str], sheet: str | None) -> str:
    names: list[str] = book.sheet_names
    if sheet is not None:
        if (position := match([sheet], names)[0]) is None:
            raise ValueError(f"--sheet: there is no sheet {sheet!r}, only {listed(names, 12)}.")
        return names[position]
    if len(names) == 1:
        return names[0]
    headers = {
        name: _find_header(_load(book, name, "string", _HEAD_ROWS).rows(), wanted) for name in names
    }
    # A lone word is a title or an entry in a list of variables.
    tables = [
        name
        for name, header in headers.items()
        if header.n_wanted == len(wanted) and header.n_words > 1
    ]
    if len(tables) > 1:
        raise ValueError(f"The sheets {listed(tables)} all fit. Choose one with --sheet.")
    return tables[0] if tables else max(names, key=headers.__getitem__)


def under_header(
    cells: pl.DataFrame, header: Row, first_row: int, notes: list[str], separator: str | None = None
) -> Sheet:
    """Name the columns, and remove blank rows and blank columns without a name."""
    names, unnamed, columns = [], [], []
    for number, (heading, column) in enumerate(zip(header, cells, strict=True), 1):
        name = tidy(heading or "")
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
    notes = notes + note_layout(first_row, rows[-1] + 1 - len(rows))
    cells = pl.DataFrame(columns)
    if len(rows) < cells.height:
        cells = cells[rows]
    return Sheet(cells, rows + first_row, separator=separator, unnamed=unnamed, notes=notes)


def note_layout(first_row: int, n_blank: int) -> list[str]:
    notes = [f"Took row {first_row - 1} as the header."] if first_row > 2 else []
    return [*notes, f"Skipped {counted(n_blank, 'blank row')}."] if n_blank else notes


def _filled(column: pl.Series) -> Mask:
    column = nameless(column)
    if column.dtype == pl.String:
        return column.str.contains(r"\S").fill_null(False).to_numpy()
    return column.is_not_null().to_numpy()
