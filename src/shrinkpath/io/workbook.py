"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from dataclasses import replace

import fastexcel
import polars as pl

from shrinkpath.encoding.cells import DecimalMark
from shrinkpath.encoding.messages import listed
from shrinkpath.encoding.names import match
from shrinkpath.io import header as headers
from shrinkpath.io.archives import check_workbook
from shrinkpath.io.header import EDGE_ROWS, Profile, Row
from shrinkpath.io.sheet import ReadOptions, Sheet, note_blank_rows, under_header


def read_workbook(data: bytes, options: ReadOptions) -> Sheet:
    check_workbook(data)
    try:
        book = fastexcel.read_excel(data)
        name = _choose_sheet(book, options)
        text, floats, flags = (_load(book, name, dtype) for dtype in ("string", "float", "boolean"))
    except fastexcel.FastExcelError as error:
        cause = str(error).splitlines()[0]
        if "Unsupported cell error" in cause and (changed := _with_old_errors(data)):
            return read_workbook(changed, options)
        raise ValueError(f"The file is no readable Excel workbook: {cause}") from error
    if text.is_empty():
        raise ValueError(f"The sheet {name!r} is empty.")

    top = _rows(text.head(EDGE_ROWS))
    header = headers.find_header(top, Profile.of(top, options), options)
    end = _rows(text[header.n_rows :].tail(EDGE_ROWS))
    count = headers.count_closing_notes(end, header.profile)
    start, stop = header.n_rows, text.height - count
    columns = [
        _exact(a[start:stop], b[start:stop], c[start:stop], options.decimal)
        for a, b, c in zip(text, floats, flags, strict=True)
    ]
    notes = [f"Read the sheet {name!r}."] if len(book.sheet_names) > 1 else []
    notes += header.notes + headers.note_closing(end[len(end) - count :], stop + 1)
    sheet = under_header(pl.DataFrame(columns), header.names, start + 1, notes)
    return replace(sheet, notes=notes + note_blank_rows(sheet, start + 1))


def _rows(text: pl.DataFrame) -> list[Row]:
    return [[(cell or "").strip() for cell in row] for row in text.rows()]


def _load(
    book: fastexcel.ExcelReader, name: str, dtype: fastexcel.DType, n_rows: int | None = None
) -> pl.DataFrame:
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype, n_rows=n_rows)
    return sheet.to_polars()


def _exact(
    text: pl.Series, floats: pl.Series, flags: pl.Series, decimal: DecimalMark | None
) -> pl.Series:
    """One column from its three readings. Read as text, a number keeps only nine decimals."""
    # Only numbers and booleans have a reading as a flag.
    stored = flags.is_not_null() & ~text.is_in(["true", "false"]).fill_null(True)
    if stored.sum() == text.count():
        return floats
    # Among text, a stored number is spelt so that its point cannot pass for a thousands mark.
    spelt = floats.cast(pl.String).str.strip_suffix(".0")
    if decimal == ",":
        spelt = spelt.str.replace(".", ",", literal=True)
    elif decimal is None:
        spelt = spelt.str.replace(r"^-?[1-9]\d{0,2}\.\d{3}$", "${0}0")
    return spelt.zip_with(stored, text)


def _choose_sheet(book: fastexcel.ExcelReader, options: ReadOptions) -> str:
    names, wanted = book.sheet_names, options.wanted
    if options.sheet is not None:
        if (position := match([options.sheet], names)[0]) is None:
            raise ValueError(
                f"--sheet: there is no sheet {options.sheet!r}, only {listed(names, 12)}."
            )
        return names[position]
    if len(names) == 1:
        return names[0]
    tops = {name: _rows(_load(book, name, "string", EDGE_ROWS)) for name in names}
    found = {
        name: header
        for name, rows in tops.items()
        if not options.is_numbered
        if (header := headers.best_header(rows, Profile.of(rows, options), options))
    }
    # A lone word is a title or an entry in a list of variables.
    tables = [
        name
        for name, header in found.items()
        if header.n_wanted == len(wanted) and sum(map(bool, tops[name][header.row])) > 1
    ]
    if not found:
        tables = [name for name, rows in tops.items() if rows] or names[:1]
    if len(tables) > 1:
        raise ValueError(f"The sheets {listed(tables)} all fit. Choose one with --sheet.")
    return tables[0] if tables else max(found, key=found.__getitem__)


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
