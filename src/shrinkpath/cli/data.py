"""From the options that name a file and its columns to data."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import polars as pl

from shrinkpath.analysis.log_target import with_log_response
from shrinkpath.cli.options import Columns, DecimalMark, File
from shrinkpath.tables import cells
from shrinkpath.tables.files import Sheet, read_sheet
from shrinkpath.tables.interpret import interpret
from shrinkpath.tables.messages import RowError, listed
from shrinkpath.tables.names import locate, match
from shrinkpath.tables.table import Table, prepare
from shrinkpath.tables.totals import without_totals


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
            if os.path.samestat(status, output.stat()):
                raise ValueError(f"{output} is an input, and would be overwritten. Name another.")


@contextmanager
def opened(source: File, wanted: Sequence[str]) -> Iterator[Sheet]:
    """The file's cells. Errors about a row meanwhile give its number in the file."""
    try:
        sheet = read_sheet(source.file, wanted, sheet=source.sheet, encoding=source.encoding)
    except ValueError as error:
        name = "standard input" if source.file == "-" else source.file
        raise ValueError(f"{name}: {error}") from error
    sheet = without_totals(sheet)
    try:
        yield sheet
    except RowError as error:
        raise ValueError(error.at(f"row {sheet.row_numbers[error.row]}")) from error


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


def read_table(source: File, columns: Columns) -> tuple[Table, list[str]]:
    """The data of a fit, and the inputs to keep in every model."""
    with opened(source, columns.target) as sheet:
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
        frame, notes = interpret(
            sheet,
            [name for name in names if name not in unused],
            numeric=[*target, *weights],
            verbatim=[*categorical, *groups],
            decimal=decimal_mark(source),
        )
        if groups and frame[groups[0]].dtype == pl.String:
            # Two spellings of one label would put its rows on both sides of a fold.
            frame = frame.with_columns(frame[groups[0]].str.to_lowercase())
        table = prepare(
            frame,
            target if len(target) > 1 else target[0],
            weights[0] if weights else None,
            groups[0] if groups else None,
            lenient=True,
            categorical=[name for name in categorical if name not in unused],
            several_responses=True,
        )
        if unnamed:
            notes.insert(0, f"Left out for want of a name in the header: {listed(unnamed)}.")
        table = replace(table, notes=[*sheet.notes, *notes, *table.notes])
        table = replace(table, row_numbers=sheet.row_numbers)
        return with_log_response(table) if columns.log_target else table, keep


def _refuse_two_roles(**roles: list[str]) -> None:
    seen: dict[str, str] = {}
    for role, names in roles.items():
        for name in names:
            if seen.setdefault(name, role) != role:
                raise ValueError(f"Column {name!r} is given to both --{seen[name]} and --{role}.")
