"""The work of `stability` and `infer`."""

from typing import Any

from shrinkpath.analysis.infer import infer_on_table
from shrinkpath.analysis.inference import Inference
from shrinkpath.analysis.stability import Stability, stability_of_table
from shrinkpath.cli.console import busy, show
from shrinkpath.cli.fitting import model_and_table
from shrinkpath.cli.json_output import records, show_json
from shrinkpath.cli.options import Columns, File, MethodParameters, Tuning


def stability(
    source: File,
    columns: Columns,
    method: str,
    parameters: MethodParameters,
    tuning: Tuning,
    *,
    resamples: int,
    subsample: float,
    as_json: bool,
) -> None:
    model, table = model_and_table(source, columns, method, parameters, tuning)
    with busy("Resampling"):
        result = stability_of_table(model, table, resamples, subsample, tuning.random_state or 0)
    _show(result, as_json, resamples=resamples, models=result.n_models)


def infer(
    source: File,
    columns: Columns,
    method: str,
    parameters: MethodParameters,
    tuning: Tuning,
    *,
    by: str | None,
    level: float,
    splits: int,
    as_json: bool,
) -> None:
    model, table = model_and_table(source, columns, method, parameters, tuning)
    with busy("Selecting and testing"):
        result = infer_on_table(model, table, by, level, splits, tuning.random_state or 0)
    _show(result, as_json, by=result.method, level=result.level, assumptions=result.assumptions)


def _show(result: Stability | Inference, as_json: bool, **figures: Any) -> None:
    if as_json:
        show_json({"terms": records(result.columns()), **figures, "notes": result.notes})
    else:
        show(result.summary())
