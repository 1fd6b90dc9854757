"""The work of `demo`, `compare` and `fit`."""

import difflib
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from shrinkpath.analysis.compare import compare_table
from shrinkpath.analysis.lineup import Lineup, line_up
from shrinkpath.analysis.registry import LINEUPS, METHODS, YARDSTICKS
from shrinkpath.cli.console import busy, show, tell
from shrinkpath.cli.data import family_of, read_table
from shrinkpath.cli.json_output import describe_model, records, show_json
from shrinkpath.cli.options import Columns, File, MethodParameters, Output, Tuning, refuse_set_twice
from shrinkpath.cli.reading import Streaming, connected
from shrinkpath.cli.reports import check_outputs, write_report
from shrinkpath.cli.warming import compiling_ahead
from shrinkpath.encoding.table import Table
from shrinkpath.estimators.base import Estimator
from shrinkpath.estimators.family import FamilyEstimator
from shrinkpath.estimators.log_target import LogTarget
from shrinkpath.families.base import Family
from shrinkpath.families.gaussian import GAUSSIAN
from shrinkpath.families.lookup import as_family, as_parameter
from shrinkpath.storage.model_file import save
from shrinkpath.streaming.prepare import prepare
from shrinkpath.tuning.fold_assignment import Folding


def demo(output: Output) -> None:
    import polars as pl
    from sklearn.datasets import load_diabetes

    output.report = output.report or Path("shrinkpath-demo.html")
    check_outputs(output)
    data = load_diabetes(scaled=False)
    frame = pl.DataFrame(data.data, data.feature_names).with_columns(progression=data.target)
    tell("Diabetes data: how far the disease progressed in a year, from ten measurements.\n")
    _compare(prepare(frame, "progression", lenient=True), None, Tuning(), [], output)


def compare(
    source: File,
    columns: Columns,
    methods: list[str] | None,
    time: str | None,
    tuning: Tuning,
    output: Output,
    scheduler: str | None,
) -> None:
    check_outputs(output, source.file)
    names = [
        _method_name(name, [*YARDSTICKS, *LINEUPS])
        for item in methods or []
        for name in item.split(",")
    ]
    family = family_of(columns.family)
    lineup = _line_up(names or None, tuning, [], family)  # checked before the file is read
    needs_rows = time is not None or lineup.yardsticks
    folding = None if needs_rows else Folding.of(lineup.cv, tuning.criterion, lineup.random_state)
    with connected(scheduler):
        streaming = Streaming(folding, tuning.n_jobs, scheduler is not None, bool(output.report))
        table, keep = read_table(source, columns, lineup.family, streaming, time)
        _compare(table, names or None, tuning, keep, output, columns)


def _line_up(methods: list[str] | None, tuning: Tuning, keep: list[str], family: Any) -> Lineup:
    options = tuning.given() | ({"keep": keep} if keep else {})
    return line_up(methods, family=family, **options)


def _compare(
    table: Table,
    methods: list[str] | None,
    tuning: Tuning,
    keep: list[str],
    output: Output,
    columns: Columns | None = None,
) -> None:
    lineup = _line_up(methods, tuning, keep, table.family)
    with busy("Comparing methods"), compiling_ahead(lineup.estimators, tuning.n_jobs):
        result = compare_table(table, lineup)
    best = result.models[result.best_method]
    _save(result.best_method, best, output, table.log_target)
    if not output.as_json:
        show(result.summary())
    else:
        error, se = result.selection_error
        show_json(
            {
                "methods": records(result.columns()),
                "skipped": result.skipped,
                "best": describe_model(result.best_method, best),
                "selection_error": {"error": error, "se": se, "range": list(result.error_range)},
                "validation": result.validation,
                "checks": [asdict(check) for check in result.checks],
                "verdict": result.verdict(),
                "notes": result.notes,
            }
        )
    write_report(result, table, output, columns)


def fit(
    source: File,
    columns: Columns,
    method: str,
    parameters: MethodParameters,
    tuning: Tuning,
    output: Output,
    scheduler: str | None,
) -> None:
    check_outputs(output, source.file)
    method = _method_name(method)
    model = _estimator(method, columns, parameters, tuning)
    with connected(scheduler):
        on_cluster, wants_rows = scheduler is not None, bool(output.report)
        folding = model.folding(model.spec(), columns.groups is not None)
        rereads = partial(_rereads, model)
        streaming = Streaming(folding, model.n_jobs, on_cluster, wants_rows, rereads)
        table = _table_for(model, source, columns, streaming)
        with busy("Fitting"), compiling_ahead([method], tuning.n_jobs):
            model.fit_table(table)
    _save(method, model, output, columns.log_target)
    if output.as_json:
        show_json(describe_model(method, model) | {"notes": model.notes_})
    else:
        show(model.summary())
    write_report(model, table, output, columns)


def _rereads(model: Estimator, family: Family) -> bool:
    return replace(model.spec(), family=family).rereads()


def model_and_table(
    source: File, columns: Columns, method: str, parameters: MethodParameters, tuning: Tuning
) -> tuple[Estimator, Table]:
    model = _estimator(_method_name(method), columns, parameters, tuning)
    return model, _table_for(model, source, columns, Streaming(folding=None))


def _table_for(model: Estimator, source: File, columns: Columns, streaming: Streaming) -> Table:
    family = family_of(columns.family)
    if not isinstance(model, FamilyEstimator):
        if family not in ("auto", GAUSSIAN) or columns.offset or columns.exposure:
            takers = [name for name, make in METHODS.items() if "family" in make().get_params()]
            raise ValueError(
                f"--family, --offset and --exposure are for the methods {', '.join(takers)}."
            )
        family = GAUSSIAN
    elif family == "auto" and model.family != "gaussian":  # from --set
        family = as_family(model.family)
    table, keep = read_table(source, replace(columns, formula=model.formula), family, streaming)
    if isinstance(model, FamilyEstimator):
        model.set_params(family=as_parameter(table.family))
    if keep:
        model.set_params(keep=keep)
    return table


def _method_name(text: str, others: Sequence[str] = ()) -> str:
    """The registered name for "lasso", "ElasticNet" or "least_squares"."""
    names = {name.replace("-", ""): name for name in (*METHODS, *others)}
    key = "".join(filter(str.isalnum, text.lower()))
    if key in names:
        return names[key]
    nearest = difflib.get_close_matches(key, names, n=1)
    hint = f"Did you mean {names[nearest[0]]}? " if nearest else ""
    raise ValueError(
        f"There is no method {text!r}. {hint}The methods are {', '.join(names.values())}."
    )


def _estimator(
    method: str, columns: Columns, parameters: MethodParameters, tuning: Tuning
) -> Estimator:
    model, given = METHODS[method](), parameters.given()
    roles = {"formula": columns.formula, "keep": columns.keep, "family": columns.family != "auto"}
    refuse_set_twice([*tuning.given(), *filter(roles.get, roles)], given)
    given = {"formula": columns.formula, "missing": "impute"} | tuning.given() | given
    if given["missing"] != "impute":
        raise ValueError("--set missing: the command line always fills missing values.")
    for name in given.keys() - model.get_params().keys():
        takers = [other for other, make in METHODS.items() if name in make().get_params()]
        hint = f" It is one of {', '.join(takers)}." if takers else ""
        raise ValueError(f"--{name.replace('_', '-')} is no parameter of {method}.{hint}")
    model.set_params(**given).spec()  # checked before the file is read
    return model


def _save(method: str, model: Estimator, output: Output, log_target: bool) -> None:
    if output.save is not None:
        save(LogTarget(model) if log_target else model, output.save)
        tell(f"Saved the {method} model to {output.save}.")
