"""The work of `predict`."""

import inspect
import io
from pathlib import Path
from typing import Any

import polars as pl

from shrinkpath.analysis.log_target import LogTarget
from shrinkpath.analysis.saving import load
from shrinkpath.cli.console import show, tell
from shrinkpath.cli.data import check_output, decimal_mark, named, opened
from shrinkpath.cli.options import File
from shrinkpath.estimators.base import Estimator
from shrinkpath.estimators.summary import unique_name
from shrinkpath.tables.interpret import interpret, refuse_units_row
from shrinkpath.tables.messages import counted
from shrinkpath.tables.names import locate
from shrinkpath.tables.writing import as_csv, write_atomically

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

    with opened(source, encoding.inputs) as sheet:
        names = sheet.cells.columns
        inputs = [names[j] for j in locate(encoding.inputs, names, "The model needs more inputs")]
        copied, weight = named(copy, names, "--copy"), named(weights, names, "--weights")
        factors = {inputs[position] for position in encoding.factors}
        used = list(dict.fromkeys(inputs + weight))
        frame, _ = interpret(
            sheet, used, numeric=set(used), verbatim=factors, decimal=decimal_mark(source)
        )
        if all(cell is None or name in factors for name, cell in frame.row(0, named=True).items()):
            refuse_units_row(sheet)
        tell(*sheet.notes)
        rows = frame[:, : len(inputs)]
        results = {"prediction": model.predict(rows)}
        if level is not None:
            precision = {"sample_weight": frame[weight[0]].to_numpy()} if weight else {}
            limits = model.predict_interval(rows, level=level, **precision)
            results |= {"lower": limits[..., 0], "upper": limits[..., 1]}

    table = pl.DataFrame([sheet.cells[name] for name in copied] + _columns(results, model, copied))
    if output is None:
        show(as_csv(table), end="")
    else:
        write_atomically(output, _as_bytes(table, output.suffix.lower()))
        tell(f"Wrote {counted(table.height, 'prediction')} to {output}.")


def _check_interval(estimator: Estimator, level: float | None, weights: str | None) -> None:
    name = type(estimator).__name__
    if level is None:
        if weights is not None:
            raise ValueError("--weights affects only intervals. Give --interval too.")
        return
    if not hasattr(estimator, "predict_interval"):
        raise ValueError(
            f"--interval: a {name} model has no valid intervals. One of least-squares has."
        )
    if not 0 < level < 1:
        raise ValueError(f"--interval takes a level between 0 and 1, such as 0.95, not {level:g}.")
    takes_weights = "sample_weight" in inspect.signature(estimator.predict_interval).parameters
    if weights is not None and not takes_weights:
        raise ValueError(f"--weights: the intervals of a {name} model take none.")
    if weights is None and estimator.total_weight_ != estimator.n_samples_:
        tell("The model was fitted with weights. These intervals are for rows of weight 1.")


def _columns(results: dict[str, Any], model: Any, taken: list[str]) -> list[pl.Series]:
    """A column for each kind of result and, if there are several, for each response."""
    if results["prediction"].ndim == 2:
        logged = isinstance(model, LogTarget)
        names = (model.model if logged else model).response_names_
        results = {
            f"{kind}_{name[len('log(') : -1] if logged else name}": values[:, column]
            for column, name in enumerate(names)
            for kind, values in results.items()
        }
    return [pl.Series(unique_name(name, taken), values) for name, values in results.items()]


def _as_bytes(table: pl.DataFrame, suffix: str) -> bytes:
    if suffix != ".parquet":
        return as_csv(table, "\t" if suffix == ".tsv" else ",").encode()
    buffer = io.BytesIO()
    table.write_parquet(buffer)
    return buffer.getvalue()
