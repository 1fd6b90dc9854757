"""From the options that name a file and its columns to data."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeVar

from shrinkpath.cli.console import busy, tell
from shrinkpath.cli.options import Columns, DecimalMark, File
from shrinkpath.design.stream import NEEDS_ROWS
from shrinkpath.encoding import cells
from shrinkpath.encoding.messages import RowError, listed
from shrinkpath.encoding.names import locate, match
from shrinkpath.encoding.table import Request, Table
from shrinkpath.estimators import parameters
from shrinkpath.io.columnar import ColumnarFiles
from shrinkpath.io.file_blocks import FileBlocks, as_blocks
from shrinkpath.io.files import read_sheet
from shrinkpath.io.interpret import Selection
from shrinkpath.io.pieces import CannotStream, TextFiles, is_data, open_files
from shrinkpath.io.sheet import ReadOptions, Sheet
from shrinkpath.io.totals import without_totals
from shrinkpath.runtime.memory import TooLarge, require_memory
from shrinkpath.streaming.prepare import prepare, prepare_blocks
from shrinkpath.tuning.fold_assignment import Folding

Result = TypeVar("Result")

# A file is read whole for the sake of its residuals only if it fits in memory this many times.
_SPARE_MEMORY = 4


class Streaming(NamedTuple):
    """What a command allows and prefers, should its file be large."""

    folding: Folding | None
    """None if it needs the rows."""
    n_jobs: int | None = None
    on_cluster: bool = False
    wants_rows: bool = False


def check_output(output: Path | None, *inputs: str | Path) -> None:
    """Refuse, before any work is done, an output that is an input or cannot be a file."""
    if output is None:
        return
    if output.is_dir():
        raise ValueError(f"{output} is a folder. Name a file to write.")
    if not output.resolve().parent.is_dir():
        raise ValueError(f"Cannot write {output}: there is no folder {output.parent}.")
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
    wanted: Sequence[str],
    streaming: Streaming,
    whole: Callable[[Sheet], Result],
    in_blocks: Callable[[FileBlocks], Result],
) -> Result:
    """Hand the file to one of two functions. Errors about a row give its number in the file."""
    options = ReadOptions(wanted, source.sheet, source.encoding, decimal_mark(source))
    with _naming_file(source):
        files = open_files(source.file, options)
    asked, advice = source.stream or streaming.on_cluster, NEEDS_ROWS
    if asked and (files is None or source.stream is False):
        raise ValueError(
            "--stream and --scheduler take a CSV or Parquet file, or a folder of them."
        )
    if asked and streaming.folding is None:
        raise TooLarge(NEEDS_ROWS)
    if files is not None and (asked or (source.stream is None and _streams(files, streaming))):
        try:
            blocks = as_blocks(files)
            with _naming_rows(blocks.place), busy("Reading the file"):
                return in_blocks(blocks)
        except CannotStream as cause:
            advice = f"Reading in blocks failed: {cause}"
            if asked:
                raise ValueError(advice) from cause
    if files is not None and source.stream is None:
        require_memory(files.memory_for_whole() / 8, f"Reading {source.file} whole", advice)
    with _naming_file(source):
        if files is not None and Path(source.file).is_dir():
            sheet = files.whole()
        else:
            sheet = without_totals(read_sheet(source.file, options))
    with _naming_rows(sheet.place):
        return whole(sheet)


def _streams(files: TextFiles | ColumnarFiles, streaming: Streaming) -> bool:
    if streaming.folding is None or files.is_small():
        return False
    with suppress(TooLarge):
        require_memory(_SPARE_MEMORY * files.memory_for_whole() / 8, "")
        return not streaming.wants_rows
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


def decimal_mark(source: File) -> cells.DecimalMark | None:
    if source.decimal is None:
        return None
    return "," if source.decimal is DecimalMark.comma else "."


def named(given: Sequence[str] | str | None, available: list[str], flag: str) -> list[str]:
    """The columns that an option names, as the file spells them. Commas separate names too."""
    wanted = []
    for text in [given] if isinstance(given, str) else given or []:
        whole = isinstance(given, str) or match([text], available) != [None]
        wanted += [text] if whole else text.split(",")
    return list(dict.fromkeys(available[locate([name], available, flag)[0]] for name in wanted))


def read_table(source: File, columns: Columns, streaming: Streaming) -> tuple[Table, list[str]]:
    """The data of a fit, and the inputs to keep in every model."""

    def whole(sheet: Sheet) -> tuple[Table, list[str]]:
        selection, request, keep, own_notes = _select(sheet, source, columns)
        frame, notes = selection.apply(sheet)
        table = prepare(frame, *selection.arguments, **request._asdict())
        notes = [*sheet.notes, *own_notes, *notes, *table.notes]
        return replace(table, notes=notes, row_numbers=sheet.row_numbers), keep

    def in_blocks(files: FileBlocks) -> tuple[Table, list[str]]:
        files.selection, request, keep, own_notes = _select(files.head, source, columns)
        blocks = files.on_cluster() if streaming.on_cluster else files
        assert streaming.folding is not None
        n_jobs = parameters.jobs(streaming.n_jobs)
        table = prepare_blocks(blocks, request, streaming.folding, n_jobs)
        return replace(table, notes=[*files.notes, *own_notes, *table.notes]), keep

    return read(source, columns.target, streaming, whole, in_blocks)


def _select(
    sheet: Sheet, source: File, columns: Columns
) -> tuple[Selection, Request, list[str], list[str]]:
    """What the options mean for a file with this header; the inputs to keep; and notes."""
    names = sheet.cells.columns
    target, drop, keep, categorical, weights, groups = (
        named(getattr(columns, role), names, f"--{role}")
        for role in ("target", "drop", "keep", "categorical", "weights", "groups")
    )
    _refuse_two_roles(target=target, drop=drop, keep=keep, weights=weights, groups=groups)
    _refuse_two_roles(target=target, weights=weights, categorical=categorical)
    asked_for = {*target, *drop, *keep, *categorical, *weights, *groups}
    unnamed = [name for name in sheet.unnamed if name not in asked_for]
    unused = {*drop, *unnamed}
    selection = Selection(
        [name for name in names if name not in unused],
        numeric=frozenset(target + weights),
        verbatim=frozenset(categorical + groups),
        decimal=decimal_mark(source),
        target=target if len(target) > 1 else target[0],
        weights=weights[0] if weights else None,
        groups=groups[0] if groups else None,
    )
    request = Request(
        lenient=True,
        categorical=[name for name in categorical if name not in unused],
        several_responses=True,
        log_target=columns.log_target,
    )
    notes = [f"Left out for want of a name in the header: {listed(unnamed)}."] if unnamed else []
    return selection, request, keep, notes


def _refuse_two_roles(**roles: list[str]) -> None:
    seen: dict[str, str] = {}
    for role, names in roles.items():
        for name in names:
            if seen.setdefault(name, role) != role:
                raise ValueError(f"Column {name!r} is given to both --{seen[name]} and --{role}.")
