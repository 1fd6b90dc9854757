"""From the options that name columns to the table of a fit."""

import re
from dataclasses import replace
from typing import Any

from shrinkpath.cli.options import Columns, File
from shrinkpath.cli.reading import Streaming, named, read, read_options, refuse_split_decimals
from shrinkpath.encoding.formula.expansion import expand_formula, parse_formula
from shrinkpath.encoding.messages import listed
from shrinkpath.encoding.table import Request, Table
from shrinkpath.estimators import parameters
from shrinkpath.families.lookup import as_family
from shrinkpath.io.file_blocks import FileBlocks
from shrinkpath.io.interpret import Selection
from shrinkpath.io.pieces import CannotStream
from shrinkpath.io.sheet import ReadOptions, Sheet
from shrinkpath.streaming.prepare import NeedsRows, Rereads, prepare, prepare_blocks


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

    def in_blocks(files: FileBlocks, rereads: Rereads | None) -> tuple[Table, list[str]]:
        files.selection, request, keep, own_notes = _select(
            files.head, source, options, columns, family, time
        )
        blocks = files.on_cluster() if streaming.on_cluster else files
        assert streaming.folding is not None
        n_jobs = parameters.jobs(streaming.n_jobs)
        try:
            table = prepare_blocks(blocks, request, streaming.folding, n_jobs, rereads)
        except NeedsRows as cause:
            raise CannotStream(str(cause)) from cause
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
