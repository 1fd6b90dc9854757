"""The work of `predict`."""

import inspect
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from shrinkpath.cli.console import show, tell
from shrinkpath.cli.options import File
from shrinkpath.cli.reading import (
    Streaming,
    check_output,
    named,
    read,
    read_options,
    refuse_split_decimals,
)
from shrinkpath.encoding.messages import counted, renumbered
from shrinkpath.encoding.names import locate
from shrinkpath.encoding.result_frames import unique_name
from shrinkpath.encoding.surprises import reported_once, unreported
from shrinkpath.estimators.base import Estimator
from shrinkpath.estimators.components import ComponentEstimator
from shrinkpath.estimators.log_target import LogTarget
from shrinkpath.io.export import as_csv, as_parquet
from shrinkpath.io.file_blocks import FileBlocks
from shrinkpath.io.interpret import Selection
from shrinkpath.io.sheet import ReadOptions, Sheet
from shrinkpath.io.writing import when_complete, write_atomically
from shrinkpath.linalg.arrays import Indices
from shrinkpath.storage.model_file import load
from shrinkpath.tuning.fold_assignment import Folding

# An ordinary row's T-squared, or its Q, is flagged once in a hundred times.
_FLAGGED_BEYOND = 0.99
_UNWRITABLE = {".xlsx", ".xls", ".gz", ".json"}


def predict(
    model_path: Path,
    source: File,
    output: Path | None,
    copy: list[str] | None,
    level: float | None,
    weights: str | None,
) -> None:
    check_output(output, model_path, source.file)
    if output is not None and output.suffix.lower() in _UNWRITABLE:
        raise ValueError(f"Predictions are written as .csv, .tsv or .parquet, not {output.suffix}.")
    model = load(model_path)
    estimator = model.model if isinstance(model, LogTarget) else model
    _check_interval(estimator, level, weights)
    encoding = estimator.encoding_
    options = read_options(source, encoding.inputs, encoding.na_values)
    options = replace(options, from_model=True, model_had_no_header=encoding.no_header)
    # The model applies further codes as it does its own.
    estimator.encoding_ = replace(encoding, na_values=options.na_values)
    job_for = partial(_Job, model, estimator, source, options, copy, level, weights)

    def whole(sheet: Sheet) -> int:
        job = job_for(sheet)
        frame, notes = job.selection.read_whole(sheet)
        tell(*sheet.notes, *notes)
        return job.write([(sheet, frame)], output)

    def in_blocks(files: FileBlocks, rereads: object) -> int:
        job = job_for(files.head)
        files.selection = job.selection
        count = job.write(files.frames(), output)
        tell(*files.notes, *files.cell_notes)
        return count

    count = read(source, options, Streaming(Folding()), whole, in_blocks)
    if output is not None:
        tell(f"Wrote {counted(count, 'prediction')} to {output}.")


class _Job:
    """Predicts the pieces of a file that has the header of `head`."""

    def __init__(
        self,
        model: Any,
        estimator: Estimator,
        source: File,
        options: ReadOptions,
        copy: list[str] | None,
        level: float | None,
        weights: str | None,
        head: Sheet,
    ) -> None:
        refuse_split_decimals(source, head)
        names, encoding, offset = head.cells.columns, estimator.encoding_, estimator.offset_
        needs = "The model needs more inputs"
        if encoding.no_header:
            needs = "The model needs its inputs in the same places as in the file it was fitted to"
        inputs = [names[j] for j in locate(encoding.inputs, names, needs)]
        self.model, self.estimator, self.level = model, estimator, level
        self.count = self.n_flagged = 0
        self.copied, self.weight = named(copy, names, "--copy"), named(weights, names, "--weights")
        head.require_readable(self.copied)
        factors = frozenset(inputs[position] for position in encoding.factors)
        given = [offset.column] if offset and offset.column else []
        offsets = [names[j] for j in locate(given, names, needs)]
        used = list(dict.fromkeys(inputs + offsets + self.weight))
        self.n_inputs = len({*inputs, *offsets})
        known = zip(encoding.inputs, inputs, strict=True)
        units = {name: encoding.units[own] for own, name in known if own in encoding.units}
        self.selection = Selection(
            used, frozenset(used), factors, options.decimal, options.na_values, units=units
        )

    def write(self, pieces: Iterable[tuple[Sheet, pl.DataFrame]], output: Path | None) -> int:
        """Write all the predictions or none, and return their number."""
        encoded = _as_bytes(self._tables(pieces), "" if output is None else output.suffix.lower())
        with reported_once():
            if output is None:
                for piece in when_complete(encoded):
                    show(piece.decode(), end="")
            else:
                write_atomically(output, encoded)
        if self.n_flagged:
            tell(f"Flagged {counted(self.n_flagged, 'row')} as unlike the training rows.")
        return self.count

    def _tables(self, pieces: Iterable[tuple[Sheet, pl.DataFrame]]) -> Iterator[pl.DataFrame]:
        for sheet, frame in pieces:
            with renumbered(lambda row: self.count + row):
                results = self._predict(frame)
            self.count += frame.height
            copied = [sheet.cells.get_column(name) for name in self.copied]
            yield pl.DataFrame(
                copied
                + [
                    pl.Series(unique_name(name, self.copied), values)
                    for name, values in results.items()
                ]
            )

    def _predict(self, frame: pl.DataFrame) -> dict[str, Any]:
        model, estimator = self.model, self.estimator
        rows = pl.DataFrame(frame.get_columns()[: self.n_inputs])
        with reported_once() as surprises:
            results = {"prediction": model.predict(rows)}
            far, surprises.far = surprises.far, {}  # the flags take the place of the warning
        with unreported():  # the predictions have counted the same rows
            if self.level is not None:
                weights = [frame.get_column(name).to_numpy() for name in self.weight]
                precision = {"sample_weight": weights[0]} if weights else {}
                limits = model.predict_interval(rows, level=self.level, **precision)
                results |= {"lower": limits[..., 0], "upper": limits[..., 1]}
            names, logged = estimator.response_names_, model is not estimator
            columns = _by_response(results, names, logged)
            if estimator.family_.has_classes:
                by_class = zip(model.classes_.tolist(), model.predict_proba(rows).T, strict=True)
                columns |= {f"probability_{label}": values for label, values in by_class}
            if logged:
                columns |= _by_response({"mean": model.predict_mean(rows)}, names, logged)
            flags = {f"{name} out of range": np.concatenate(at) for name, at in far.items()}
            if isinstance(estimator, ComponentEstimator):
                columns |= {
                    "t_squared": estimator.t_squared(rows),
                    "q": estimator.q_residuals(rows),
                }
                flags["T-squared high"] = np.flatnonzero(
                    columns["t_squared"] > estimator.t_squared_limit(_FLAGGED_BEYOND)
                )
                flags["Q high"] = np.flatnonzero(columns["q"] > estimator.q_limit(_FLAGGED_BEYOND))
        columns["flag"] = _flag_column(flags, frame.height)
        self.n_flagged += columns["flag"].count()
        return columns


def _check_interval(estimator: Estimator, level: float | None, weights: str | None) -> None:
    if level is None:
        if weights is not None:
            raise ValueError("--weights affects only intervals. Give --interval too.")
        return
    if not 0 < level < 1:
        raise ValueError(f"--interval takes a level between 0 and 1, such as 0.95, not {level:g}.")
    takes_weights = "sample_weight" in inspect.signature(estimator.predict_interval).parameters
    if weights is not None and not takes_weights:
        raise ValueError(
            f"--weights: the intervals of a {type(estimator).__name__} model take none."
        )
    weighted = estimator.total_weight_ != estimator.n_samples_
    if weights is None and weighted and not hasattr(estimator, "bands_"):
        tell("The model was fitted with weights. These intervals are for rows of weight 1.")


def _by_response(results: dict[str, Any], names: list[str], logged: bool) -> dict[str, Any]:
    """A column for each kind of result and, if there are several, for each response."""
    if all(values.ndim == 1 for values in results.values()):
        return results
    return {
        f"{kind}_{name[len('log(') : -1] if logged else name}": values[:, column]
        for column, name in enumerate(names)
        for kind, values in results.items()
    }


def _flag_column(flags: dict[str, Indices], height: int) -> pl.Series:
    """Why each row's prediction is not to be trusted. Null for the rest."""
    reasons = defaultdict(list)
    for reason, rows in flags.items():
        for row in rows.tolist():
            reasons[row].append(reason)
    column = pl.Series([], dtype=pl.String).clear(height)
    at = sorted(reasons)
    return column.scatter(at, ["; ".join(reasons[row]) for row in at]) if at else column


def _as_bytes(tables: Iterable[pl.DataFrame], suffix: str) -> Iterator[bytes]:
    if suffix == ".parquet":
        return as_parquet(tables)
    separator = "\t" if suffix == ".tsv" else ","
    return (as_csv(table, separator, header=not k).encode() for k, table in enumerate(tables))
