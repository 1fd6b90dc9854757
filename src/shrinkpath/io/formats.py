"""The table of readers. A file's first bytes tell its format, whatever its name."""

import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import polars as pl

from shrinkpath.io.archives import unpack
from shrinkpath.io.columnar import ColumnarFiles
from shrinkpath.io.delimited import decode, read_delimited
from shrinkpath.io.labelled import read_labelled
from shrinkpath.io.sheet import NoRows, ReadOptions, Sheet, typed_sheet
from shrinkpath.io.totals import without_totals
from shrinkpath.io.workbook import read_workbook

SIGNATURE_BYTES = 2**12


class Format(NamedTuple):
    name: str
    signature: bytes
    """A pattern for its first bytes."""
    read: Callable[[bytes, ReadOptions], Sheet]
    options: tuple[str, ...] = ()
    """Those of `ReadOptions` that it takes."""


def _read_columnar(kind: str, data: bytes, options: ReadOptions) -> Sheet:
    return ColumnarFiles(kind, [data]).whole()


def _read_json(data: bytes, options: ReadOptions) -> Sheet:
    text, notes = decode(data, options.encoding)
    read = pl.read_json if text.lstrip().startswith("[") else pl.read_ndjson
    advice = 'Give a list of records, such as [{"x": 1, "y": 2}, ...], or one record on each line.'
    try:
        cells = read(text.encode(), infer_schema_length=None)
    except (pl.exceptions.PolarsError, TypeError) as error:
        raise ValueError(f"The JSON cannot be read as a table: {error}. {advice}") from error
    if cells.height == 1 and any(dtype.is_nested() for dtype in cells.dtypes):
        raise ValueError(f"The JSON is one nested object. {advice}")
    return typed_sheet(cells, notes=notes)


_BINARY = rb"(?![\t\n\r -~])"  # lest a column's name pass for a signature
_START = rb"(\xef\xbb\xbf)?\s*"
_ENCODING = ("encoding",)

TEXT = Format("text", b"", read_delimited, ("encoding", "decimal", "no_header"))
PARQUET = Format("Parquet", b"PAR1" + _BINARY, partial(_read_columnar, "Parquet"))
FEATHER = Format("Feather", b"ARROW1\0", partial(_read_columnar, "Feather"))
_FORMATS = [
    PARQUET,
    FEATHER,
    Format("Excel", b"PK\3\4|\xd0\xcf\x11\xe0", read_workbook, ("sheet", "decimal", "no_header")),
    Format("JSON", _START + rb'(\[\s*[{\[\]]|\{\s*")', _read_json, _ENCODING),
    Format("Stata", b"<stata_dta>|[f-s][\1\2]\1", partial(read_labelled, "read_dta"), _ENCODING),
    Format("SPSS", rb"\$FL[23]@", partial(read_labelled, "read_sav"), _ENCODING),
    Format("SPSS portable", b".{0,240}SPSS PORT FILE", partial(read_labelled, "read_por")),
    Format("SAS", b"\0{12}\xc2\xea\x81\x60", partial(read_labelled, "read_sas7bdat"), _ENCODING),
    Format("SAS", rb"HEADER RECORD\*{7}LIB", partial(read_labelled, "read_xport"), _ENCODING),
]
_ARCHIVES = {
    "gzip, inside another archive": b"\x1f\x8b",
    "bzip2": rb"BZh\d1AY&SY",
    "xz": b"\xfd7zXZ",
    "Zstandard": rb"\(\xb5/\xfd",
    "7-Zip": b"7z\xbc\xaf",
    "RAR": b"Rar!\x1a",
    "tar": b".{257}ustar[ \0]",
}
_OTHERS = {
    "R data": rb"RD[XAB][23]\n|X\n\0\0\0",
    "SQLite": b"SQLite format 3\0",
    "DuckDB": b".{8}DUCK" + b".\0",
    "Access": b"\0\1\0\0Standard (Jet|ACE)",
    "MATLAB": rb"MATLAB \d\.\d MAT",
    "HDF5": b"\x89HDF",
    "NetCDF": b"CDF[\1\2\5]",
    "NumPy": b"\x93NUMPY",
    "Python pickle": b"\x80[\2-\5]",
    "ORC": rb"ORC(\n\x06|" + _BINARY + b")",
    "Avro": b"Obj\1",
    "Feather version 1": b"FEA1\0",
    "Arrow stream": b"\xff{4}",
    "ARFF": rb"(?i)(\s*%[^\n]*\n)*\s*@relation\s",
    "PDF": b"%PDF-",
    "HTML": b"(?i)" + _START + rb"<(!doctype html|html|table)[\s>]",
    "XML": _START + rb"<\?xml",
    "PNG": b"\x89PNG",
    "JPEG": b"\xff\xd8\xff",
}


def identify(start: bytes, options: ReadOptions) -> Format:
    """The format of a file that begins like this. Refuses it, or options that it cannot take."""

    def begins(signature: bytes) -> bool:
        return bool(re.match(signature, start[:SIGNATURE_BYTES], re.DOTALL))

    for refused, advice in (_ARCHIVES, "Unpack it"), (_OTHERS, "Save the table as CSV or Parquet"):
        for name in (name for name, signature in refused.items() if begins(signature)):
            raise ValueError(f"The file's format is {name}, which is not read. {advice} first.")
    found = next((known for known in _FORMATS if begins(known.signature)), TEXT)
    options.refuse_unused(found.name, found.options)
    return found


def read_sheet(path: str | Path, options: ReadOptions) -> Sheet:
    """All of a file, or of standard input for "-"."""
    data = unpack(sys.stdin.buffer.read() if str(path) == "-" else Path(path).read_bytes())
    sheet = identify(data, options).read(data, options)
    if sheet.cells.is_empty():
        raise NoRows
    return without_totals(sheet)
