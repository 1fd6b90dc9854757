"""The options that commands share, in groups. This module imports nothing slow."""

import functools
import inspect
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, is_dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer


def expanded(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass argument of `command` in that argument's place."""
    arguments = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {a.name: a.annotation for a in arguments if is_dataclass(a.annotation)}
    flat = [
        option.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for a in arguments
        for option in (
            inspect.signature(a.annotation).parameters.values() if a.name in groups else [a]
        )
    ]

    @functools.wraps(command)
    def call(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    call.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    call.__annotations__ = {option.name: option.annotation for option in flat}
    return call


def option(panel: str, help: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel=panel)


_file = functools.partial(option, "Reading the file")
_columns = functools.partial(option, "Columns (repeat an option to name several)")
_tuning = functools.partial(option, "Fitting and tuning")
_method = functools.partial(option, "Parameters of the methods (tuned unless given)")
_output = functools.partial(option, "Output")

AsJson = Annotated[bool, _output("Print the result as JSON.", None, "--json")]
Scheduler = Annotated[
    str | None, _file("Let the workers of this Dask scheduler read it.", "ADDRESS", "--scheduler")
]


class DecimalMark(StrEnum):
    point = "point"
    comma = "comma"


@dataclass
class File:
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE",
            help="CSV or similar, Excel, Parquet, Feather, JSON, Stata, SPSS or SAS; or a folder, "
            "or - for standard input.",
        ),
    ]
    sheet: Annotated[str | None, _file("The sheet of a workbook to read.", "NAME")] = None
    decimal: Annotated[DecimalMark | None, _file("The decimal mark, if it is in doubt.")] = None
    encoding: Annotated[str | None, _file("The text encoding, such as cp1252.", "NAME")] = None
    no_header: Annotated[
        bool, _file("There is no header: number the columns from 1.", None, "--no-header")
    ] = False
    na_values: Annotated[
        list[str] | None,
        _file("More marks for a missing value. An empty one takes codes as data.", "X,X,..."),
    ] = None
    stream: Annotated[
        bool | None, _file("Read in blocks, or all at once. By default the size decides.")
    ] = None


@dataclass
class Columns:
    target: Annotated[list[str] | None, _columns("The response to predict.", "COLUMN")] = None
    formula: Annotated[
        str | None,
        _columns("The model's terms. A left side replaces --target.", "'y ~ a + log(b)'"),
    ] = None
    drop: Annotated[list[str] | None, _columns("Leave this column out.", "COLUMN")] = None
    keep: Annotated[list[str] | None, _columns("Always in the model, unpenalised.", "COLUMN")] = (
        None
    )
    categorical: Annotated[
        list[str] | None, _columns("Take as categories, even if it holds numbers.", "COLUMN")
    ] = None
    weights: Annotated[str | None, _columns("The weight of each row.", "COLUMN")] = None
    groups: Annotated[
        str | None, _columns("Rows that share its value stay in one fold.", "COLUMN")
    ] = None
    offset: Annotated[str | None, _columns("A known part of the linear predictor.", "COLUMN")] = (
        None
    )
    exposure: Annotated[
        str | None, _columns("What a count is proportional to, such as years.", "COLUMN")
    ] = None
    family: Annotated[
        str,
        _columns(
            "gaussian, binomial, multinomial, poisson, gamma, tweedie:1.5, huber or quantile:0.9. "
            "By default two values are binomial, other text multinomial, and numbers gaussian.",
            "NAME",
        ),
    ] = "auto"
    log_target: Annotated[
        bool, _columns("Fit the logarithm; predict in the original units.", None, "--log-target")
    ] = False

    def __post_init__(self) -> None:
        if not self.target and self.formula is None:
            raise typer.BadParameter("name the response with --target, or in a --formula.")


@dataclass
class Output:
    save: Annotated[Path | None, _output("Save the model for predict.", "MODEL.json")] = None
    report: Annotated[Path | None, _output("Write a report with plots.", "REPORT.html")] = None
    as_json: AsJson = False


@dataclass
class Parameters:
    """Options that are parameters of estimators, under the same names. None means not given."""

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


@dataclass
class Tuning(Parameters):
    cv: Annotated[int | None, _tuning("Folds: 10, or 5 for an additive model alone.", "K")] = None
    criterion: Annotated[str | None, _tuning("cv, loo, gcv, aic, bic or cp.", "NAME")] = None
    rule: Annotated[
        str | None, _tuning("min (default), or 1se for the simplest within one SE.", "RULE")
    ] = None
    noise_variance: Annotated[float | None, _tuning("Where it is known.", "X")] = None
    fit_intercept: Annotated[
        bool | None, _tuning("Fit an intercept (default).", None, "--intercept/--no-intercept")
    ] = None
    standardize: Annotated[bool | None, _tuning("Scale columns for penalties (default).")] = None
    random_state: Annotated[
        int | None, _tuning("Seeds the folds; 0 by default.", "N", "--random-state", "--seed")
    ] = None
    n_jobs: Annotated[int | None, _tuning("Threads; all cores by default.", "N", "--n-jobs")] = None


@dataclass
class MethodParameters(Parameters):
    alpha: Annotated[
        float | None, _method("The penalty of ridge, lasso, elastic-net and bridge.", "X")
    ] = None
    alphas: Annotated[str | None, _method("The penalties to tune over.", "X,X,...")] = None
    bound: Annotated[float | None, _method("lasso, ridge: bound the coefficients.", "X")] = None
    fraction: Annotated[float | None, _method("lasso: the bound, from 0 to 1.", "X")] = None
    df: Annotated[float | None, _method("ridge: degrees of freedom.", "X")] = None
    l1_ratio: Annotated[
        str | None, _method("elastic-net: 1 is the lasso, 0 is ridge. Default 0.5.", "X,X,...")
    ] = None
    penalty_factor: Annotated[
        list[str] | None, _method("Scale one column's penalty; repeatable.", "COLUMN=X")
    ] = None
    positive: Annotated[
        bool | None, _method("lasso, elastic-net: no negative coefficient.", None, "--positive")
    ] = None
    k: Annotated[int | None, _method("Subset methods: the number of terms.", "N", "--k")] = None
    max_k: Annotated[int | None, _method("Subset methods: the most terms to try.", "N")] = None
    n_best: Annotated[int | None, _method("best-subset: subsets kept per size.", "N")] = None
    direction: Annotated[str | None, _method("stepwise: both, forward or backward.", "WAY")] = None
    start: Annotated[str | None, _method("stepwise: empty or full.", "MODEL")] = None
    n_steps: Annotated[int | None, _method("lar, forward-stagewise: steps to take.", "N")] = None
    lasso: Annotated[
        bool | None, _method("lar: drop a column that reaches zero.", None, "--lasso")
    ] = None
    step: Annotated[str | None, _method("forward-stagewise: full, or a size.", "SIZE")] = None
    n_components: Annotated[int | None, _method("pcr, pls: components to use.", "N")] = None
    max_components: Annotated[int | None, _method("pcr, pls: the most to try.", "N")] = None
    q: Annotated[float | None, _method("bridge: the power in the penalty.", "X", "--q")] = None
    prior_variance: Annotated[
        float | None, _method("bayesian-ridge: of each coefficient.", "X")
    ] = None
    relax: Annotated[
        bool | None, _method("lasso, elastic-net: blend with a refit.", None, "--relax")
    ] = None
    gamma: Annotated[
        float | None, _method("scad, mcp: the concavity. adaptive-lasso: the power.", "X")
    ] = None
    rank: Annotated[int | None, _method("reduced-rank: the rank.", "N")] = None
    bounds: Annotated[
        list[str] | None,
        _method("Limit one coefficient; repeatable. Either end may be empty.", "COLUMN=LOW:HIGH"),
    ] = None
    feature_groups: Annotated[
        list[str] | None,
        _method("group-lasso: put a column in a group; repeatable.", "COLUMN=LABEL"),
    ] = None
    prove: Annotated[bool | None, _method("best-subset: prove a given size (default).")] = None
    pairs: Annotated[bool | None, _method("additive: look for interactions.", None, "--pairs")] = (
        None
    )
    covariance: Annotated[
        str | None, _method("least-squares, glm: auto, classical or hc3 standard errors.", "NAME")
    ] = None
    others: Annotated[
        list[str] | None,
        _method("Any parameter of the Python class, as JSON or text.", "NAME=VALUE", "--set"),
    ] = None

    def given(self) -> dict[str, Any]:
        given = super().given()
        if self.alphas is not None:
            given["alphas"] = _numbers(self.alphas, "--alphas")
        if self.l1_ratio is not None:
            ratios = _numbers(self.l1_ratio, "--l1-ratio")
            given["l1_ratio"] = ratios if len(ratios) > 1 else ratios[0]
        if self.step is not None and self.step != "full":
            given["step"] = _number(self.step, "--step")
        if self.penalty_factor is not None:
            flag = "--penalty-factor"
            pairs = _pairs(self.penalty_factor, flag)
            given["penalty_factor"] = {name: _number(text, flag) for name, text in pairs}
        if self.feature_groups is not None:
            given["feature_groups"] = dict(_pairs(self.feature_groups, "--feature-groups"))
        if self.bounds is not None:
            given["bounds"] = {
                name: _limits(text) for name, text in _pairs(self.bounds, "--bounds")
            }
        pairs = _pairs(given.pop("others", []), "--set")
        others = {name.replace("-", "_"): _value(text) for name, text in pairs}
        refuse_set_twice(given, others)
        return given | others


def refuse_set_twice(by_option: Iterable[str], by_set: Iterable[str]) -> None:
    if twice := sorted({*by_option} & {*by_set}):
        raise ValueError(f"{twice[0]} is given both by its own option and by --set. Give it once.")


def _number(text: str, flag: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{flag}: {text!r} is not a number.") from None


def _numbers(text: str, flag: str) -> list[float]:
    return [_number(item, flag) for item in text.split(",")]


def _limits(text: str) -> tuple[float | None, ...]:
    if text.count(":") != 1:
        raise ValueError(f"--bounds takes COLUMN=LOW:HIGH, such as area=0:, not {text!r}.")
    return tuple(_number(end, "--bounds") if end else None for end in text.split(":"))


def _pairs(items: list[str], flag: str) -> list[tuple[str, str]]:
    parts = [item.rpartition("=") for item in items]
    for name, _, value in parts:
        if not name:
            raise ValueError(f"{flag} takes NAME=VALUE, not {value!r}.")
    return [(name, value) for name, _, value in parts]


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text
