"""Opening the file that a command names, whole or in blocks."""

import csv
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from shrinkpath.cli.console import busy, tell
from shrinkpath.cli.options import DecimalMark, File
from shrinkpath.design.stream import NEEDS_ROWS
from shrinkpath.encoding.cells import MARKS
from shrinkpath.encoding.messages import RowError
from shrinkpath.encoding.na_values import NaValues, as_na_values
from shrinkpath.encoding.names import locate, match
from shrinkpath.io.columnar import ColumnarFiles
from shrinkpath.io.file_blocks import FileBlocks, as_blocks
from shrinkpath.io.formats import read_sheet
from shrinkpath.io.pieces import CannotStream, TextFiles, is_data, open_files
from shrinkpath.io.sheet import ReadOptions, Sheet
from shrinkpath.io.writing import require_writable
from shrinkpath.runtime.memory import TooLarge, require_memory
from shrinkpath.streaming.prepare import Rereads
from shrinkpath.tuning.fold_assignment import Folding

Result = TypeVar("Result")

# A file is read whole for the sake of its residuals only if it fits in memory this many times.
_SPARE_MEMORY = 4

_MARKS = dict(zip((DecimalMark.point, DecimalMark.comma), MARKS, strict=True))


class Streaming(NamedTuple):
    """What a command allows and prefers, should its file be large."""

    folding: Folding | None
    """None if it needs the rows."""
    n_jobs: int | None = None
    on_cluster: bool = False
    wants_rows: bool = False
    rereads: Rereads | None = None
    """None if it streams only squared error."""


def check_output(output: Path | None, *inputs: str | Path) -> None:
    """Refuse, before any work is done, an output that is an input or cannot be a file."""
    if output is None:
        return
    require_writable(output)
    for source in inputs if output.is_file() else ():
        with suppress(OSError):  # reading the input will report it
            status = os.fstat(sys.stdin.fileno()) if source == "-" else Path(source).stat()
            inside = Path(source).resolve() in output.resolve().parents and is_data(output)
            if inside or os.path.samestat(status, output.stat()):
                raise ValueError(f"{output} is an input, and would be overwritten. Name another.")


@contextmanager
def connected(scheduler: str | None) -> Iterator[None]:
    """Make the cluster at this address the one that Dask uses."""
    if scheduler is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("--scheduler needs Dask: pip install 'shrinkpath[dask]'.") from None
    with Client(scheduler) as client:
        if not client.nthreads():
            tell(f"Waiting for a worker. Start one with: dask worker {scheduler}")
        yield


def read(
    source: File,
    options: ReadOptions,
    streaming: Streaming,
    whole: Callable[[Sheet], Result],
    in_blocks: Callable[[FileBlocks, Rereads | None], Result],
) -> Result:
    """Hand the file to one of two functions. Errors about a row give its number in the file."""
    with _naming_file(source):
        files = open_files(source.file, options)
    asked, advice = source.stream or streaming.on_cluster, NEEDS_ROWS
    if streaming.on_cluster and (files is None or source.stream is False):
        raise ValueError(
            "--scheduler reads in blocks, so it takes a CSV, Parquet or Feather file, or a folder."
        )
    if asked and streaming.folding is None:
        raise TooLarge(NEEDS_ROWS)
    if asked and files is None:
        tell("Only CSV, Parquet and Feather files can be read in blocks. Reading this one whole.")
    if files is not None and (asked or (source.stream is None and _streams(files, streaming))):
        try:
            blocks = as_blocks(files)
            with _naming_rows(blocks.place), busy("Reading the file"):
                # A hundred passes take far longer than holding the rows.
                rereads = streaming.rereads if asked or not _fits(files) else None
                return in_blocks(blocks, rereads)
        except CannotStream as cause:
            advice = f"Reading in blocks failed: {cause}"
            if asked:
                raise ValueError(advice) from cause
    if files is not None and source.stream is None:
        require_memory(files.memory_for_whole() / 8, f"Reading {source.file} whole", advice)
    with _naming_file(source):
        if isinstance(files, ColumnarFiles) or (files and Path(source.file).is_dir()):
            sheet = files.whole()
        else:
            sheet = read_sheet(source.file, options)
    with _naming_rows(sheet.place):
        return whole(sheet)


def _streams(files: TextFiles | ColumnarFiles, streaming: Streaming) -> bool:
    if streaming.folding is None or files.is_small():
        return False
    return not (streaming.wants_rows and _fits(files, _SPARE_MEMORY))


def _fits(files: TextFiles | ColumnarFiles, times: int = 1) -> bool:
    try:
        require_memory(times * files.memory_for_whole() / 8, "")
    except TooLarge:
        return False
    return True


@contextmanager
def _naming_file(source: File) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        name = "standard input" if source.file == "-" else source.file
        raise ValueError(f"{name}: {error}") from error


@contextmanager
def _naming_rows(place: Callable[[int], str]) -> Iterator[None]:
    try:
        yield
    except RowError as error:
        raise ValueError(error.at(place(error.row))) from error


def read_options(source: File, wanted: Sequence[str], na_values: NaValues = ()) -> ReadOptions:
    """`na_values` are those that a saved model brings."""
    # Commas separate the values, and double quotes keep one together.
    given = [
        code for text in source.na_values or [] for code in next(csv.reader([text]), None) or [""]
    ]
    return ReadOptions(
        wanted,
        source.sheet,
        source.encoding,
        decimal=None if source.decimal is None else _MARKS[source.decimal],
        no_header=source.no_header or None,
        na_values=as_na_values([*na_values, *given]),
    )


def refuse_split_decimals(source: File, sheet: Sheet) -> None:
    """Where commas are decimal marks, --na-values=-99,9 must not take 9 for a missing value."""
    if source.decimal is DecimalMark.comma or (source.decimal is None and sheet.separator == ";"):
        for text in source.na_values or []:
            if re.fullmatch(r"-?\d+,\d+", text):
                raise ValueError(
                    f"--na-values={text} may be one number or two. Write one as "
                    f"{text.replace(',', '.')}, or repeat the option for each."
                )


def named(given: Sequence[str] | str | None, available: list[str], flag: str) -> list[str]:
    """The columns that an option names, as the file spells them. Commas separate names too."""
    wanted = []
    for text in [given] if isinstance(given, str) else given or []:
        whole = isinstance(given, str) or match([text], available) != [None]
        wanted += [text] if whole else text.split(",")
    return list(dict.fromkeys(available[locate([name], available, flag)[0]] for name in wanted))
