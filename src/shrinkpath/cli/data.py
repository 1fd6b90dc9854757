"""From the options that name a file and its columns to data."""

import csv
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from shrinkpath.cli.console import busy, tell
from shrinkpath.cli.options import Columns, DecimalMark, File
from shrinkpath.design.stream import NEEDS_ROWS
from shrinkpath.encoding.cells import MARKS
from shrinkpath.encoding.formula.expansion import expand_formula, parse_formula
from shrinkpath.encoding.messages import RowError, listed
from shrinkpath.encoding.na_values import NaValues, as_na_values
from shrinkpath.encoding.names import locate, match
from shrinkpath.encoding.table import Request, Table
from shrinkpath.estimators import parameters
from shrinkpath.families.gaussian import GAUSSIAN
from shrinkpath.families.lookup import as_family
from shrinkpath.io.columnar import ColumnarFiles
from shrinkpath.io.file_blocks import FileBlocks, as_blocks
from shrinkpath.io.formats import read_sheet
from shrinkpath.io.interpret import Selection
from shrinkpath.io.pieces import CannotStream, TextFiles, is_data, open_files
from shrinkpath.io.sheet import ReadOptions, Sheet
from shrinkpath.runtime.memory import TooLarge, require_memory
from shrinkpath.streaming.prepare import NEEDS_PASSES, can_stream, prepare, prepare_blocks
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
    options: ReadOptions,
    streaming: Streaming,
    whole: Callable[[Sheet], Result],
    in_blocks: Callable[[FileBlocks], Result],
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
                return in_blocks(blocks)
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


def family_of(text: str) -> Any:
    """The word "auto" as it is, or the family that "poisson" or "quantile:0.9" stands for."""
    name, _, number = text.lower().partition(":")
    if name == "auto" and not number:
        return name
    family = as_family(name)
    if not number:
        return family
    if not vars(family) or not re.fullmatch(r"\d*\.?\d+", number):
        raise ValueError(
            f"--family {text}: only tweedie, huber and quantile take a number, as in quantile:0.9."
        )
    return replace(family, **{next(iter(vars(family))): float(number)})


def read_table(
    source: File, columns: Columns, family: Any, streaming: Streaming, time: str | None = None
) -> tuple[Table, list[str]]:
    """The data of a fit, and the inputs to keep in every model."""
    wanted = list(columns.target or [])
    if columns.formula is not None:
        formula = parse_formula(columns.formula)
        if (formula.response is None) == (not wanted):
            raise ValueError("Name the response once: with --target, or left of ~ in --formula.")
        wanted += formula.columns
    options = read_options(source, wanted)

    def whole(sheet: Sheet) -> tuple[Table, list[str]]:
        selection, request, keep, own_notes = _select(sheet, source, options, columns, family, time)
        frame, notes = selection.read_whole(sheet)
        table = prepare(frame, *selection.arguments, **request._asdict())
        notes = [*sheet.notes, *own_notes, *notes, *table.notes]
        return _noted(replace(table, row_numbers=sheet.row_numbers), notes, selection, source), keep

    def in_blocks(files: FileBlocks) -> tuple[Table, list[str]]:
        files.selection, request, keep, own_notes = _select(
            files.head, source, options, columns, family, time
        )
        blocks = files.on_cluster() if streaming.on_cluster else files
        assert streaming.folding is not None
        n_jobs = parameters.jobs(streaming.n_jobs)
        if not can_stream(blocks, request):
            raise CannotStream(NEEDS_PASSES)
        table = prepare_blocks(blocks, request._replace(family=GAUSSIAN), streaming.folding, n_jobs)
        notes = [*files.notes, *own_notes, *files.cell_notes, *table.notes]
        return _noted(table, notes, files.selection, source), keep

    return read(source, options, streaming, whole, in_blocks)


def _noted(table: Table, notes: list[str], selection: Selection, source: File) -> Table:
    """With what reading the file found, which its frame no longer shows."""
    encoding, classes = table.encoding, table.classes
    if classes is not None and classes.dtype.kind == "f" and not (classes % 1).any():
        table = replace(table, classes=classes.astype(int))  # the file had 1, and not 1.0
    units = {name: unit for name, unit in selection.units.items() if name in encoding.inputs}
    encoding = replace(encoding, units=units or encoding.units, no_header=source.no_header)
    return replace(table, notes=notes, encoding=encoding)


def _select(
    sheet: Sheet,
    source: File,
    options: ReadOptions,
    columns: Columns,
    family: Any,
    time: str | None,
) -> tuple[Selection, Request, list[str], list[str]]:
    """What the options mean for a file with this header; the inputs to keep; and notes."""
    refuse_split_decimals(source, sheet)
    names = sheet.cells.columns
    target, drop, categorical, weights, groups, offset, exposure = (
        named(getattr(columns, role), names, f"--{role}")
        for role in ("target", "drop", "categorical", "weights", "groups", "offset", "exposure")
    )
    # With a formula, --keep may also name a term such as log(x), which the fit looks up.
    terms = [text for text in columns.keep or [] if columns.formula and set(text) & set("(:")]
    keep = named([text for text in columns.keep or [] if text not in terms], names, "--keep")
    _refuse_two_roles(target=target, drop=drop, keep=keep, weights=weights, groups=groups)
    _refuse_two_roles(target=target, weights=weights, categorical=categorical)
    times = named(time, names, "--time")
    _refuse_two_roles(target=target, drop=drop, time=times)
    _refuse_two_roles(target=target, drop=drop, keep=keep, offset=offset, exposure=exposure)
    numeric, verbatim = {*target, *weights, *offset, *exposure}, {*categorical, *groups}
    asked_for, unused = {*numeric, *verbatim, *keep, *times}, set(drop)
    if columns.formula is not None:
        formula = expand_formula(columns.formula, tuple(names), frozenset(drop))
        _refuse_two_roles(formula=formula.columns, drop=drop)
        if idle := [name for name in categorical if name not in formula.inputs]:
            raise ValueError(f"--categorical: the formula does not use {listed(idle)}.")
        numeric |= set(formula.response_columns)
        # A column that the formula only removes has to be there, but need not be understood.
        verbatim |= {*formula.categorical, *formula.places.keys() - formula.inputs - numeric}
        asked_for |= set(formula.columns)
        if not formula.has_dot:
            unused = set(names) - asked_for
    responses = set(target or formula.response_columns)
    if len(responses) == 1 and not columns.log_target and (family == "auto" or family.has_classes):
        numeric -= responses
    unnamed = [name for name in sheet.unnamed if name not in asked_for and name not in unused]
    unused.update(unnamed)
    selection = Selection(
        [name for name in names if name not in unused],
        numeric=frozenset(numeric),
        verbatim=frozenset(verbatim),
        decimal=options.decimal,
        na_values=options.na_values,
        target=target[0] if len(target) == 1 else target or None,
        weights=weights[0] if weights else None,
        groups=groups[0] if groups else None,
    )
    request = Request(
        lenient=True,
        categorical=[name for name in categorical if name not in unused],
        several_responses=True,
        log_target=columns.log_target,
        na_values=options.na_values,
        formula=columns.formula,
        time=times[0] if times else None,
        keep=keep,
        family=family,
        offset=offset[0] if offset else None,
        exposure=exposure[0] if exposure else None,
    )
    notes = [f"Left out for want of a name in the header: {listed(unnamed)}."] if unnamed else []
    return selection, request, keep + terms, notes


def _refuse_two_roles(**roles: list[str]) -> None:
    seen: dict[str, str] = {}
    for role, names in roles.items():
        for name in names:
            if seen.setdefault(name, role) != role:
                raise ValueError(f"Column {name!r} is given to both --{seen[name]} and --{role}.")
