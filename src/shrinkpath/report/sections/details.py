"""For the statistician: each fit with its tuning, the coefficients, and the call."""

from typing import Any

import numpy as np

from shrinkpath.analysis.comparison import Comparison
from shrinkpath.analysis.registry import BASELINE
from shrinkpath.estimators.base import Estimator
from shrinkpath.estimators.effects import Effects
from shrinkpath.report import style
from shrinkpath.report.blocks import Block, Figure, Folded, Grid, Number, Plot, Styled, note, table
from shrinkpath.report.models import plots_of, residual_plots
from shrinkpath.report.sections.subject import Subject
from shrinkpath.report.summary import format_p
from shrinkpath.report.words import wording

_MOST_RESPONSES = 3
# Drawing takes most of the time. With more methods than this, each gets its leading plot alone.
_MOST_METHODS_IN_FULL = 8
_TUNING_FLATTERS = (
    "Each is tuned and fitted on all rows. The minimum of a tuning curve is optimistic, so judge "
    "the methods by the comparison above."
)


def blocks(subject: Subject) -> list[Block]:
    model, result = subject.model, subject.result
    plots = plots_of(model, subject.rows)
    left_out = {"effects", "residuals", "qq", "spread", "calibration", "roc"}
    left_out |= {"rss", "criteria"} if result else set()
    lines, columns, footnotes = wording(model)
    for name in columns.keys() & {"p", "hc3 p"} if "se" in columns else ():
        columns[name] = [Number(style.with_powers(format_p(p))) for p in columns[name]]
    fit = [
        *lines,
        _grid([plot for kind, plot in plots.items() if kind not in left_out]),
        *table(columns, 25, rest="summary().to_frame()"),
        *map(note, footnotes),
    ]
    name = f"The chosen model, {result.best_method}" if result else "The model"
    found: list[Block] = [Folded(f"{name}: tuning and coefficients", fit)]
    if (residuals := subject.residuals) is not None and not subject.family.has_classes:
        names = model.response_names_
        every = [residual_plots(residuals, names, k) for k in range(len(names))[:_MOST_RESPONSES]]
        shown = [each[kind] for each in every for kind in ("residuals", "qq")]
        found.append(Folded("Residual plots", [_grid(shown)]))
    if result is not None:
        found += _of_comparison(result)
    code = [] if subject.call.startswith("shrinkpath") else ["import shrinkpath as sp"]
    call = [Styled("code", line) for line in (*code, subject.call)]
    return [*found, Folded("The call that reproduces this report", call)]


def _grid(plots: list[Plot]) -> Grid:
    return Grid([Figure(plot) for plot in plots])


def _of_comparison(result: Comparison) -> list[Block]:
    others = [
        Folded(label, _of_method(model, result))
        for label, model in result.models.items()
        if label not in (BASELINE, result.best_method)
    ]
    said = {*result.verdict()}
    footnotes = [note(line) for line in result.summary().footnotes if line not in said]
    footnotes.append(note("size and df: the inputs and degrees of freedom of the fit on all rows."))
    return [
        *([Folded("Each other method", [_TUNING_FLATTERS, *others])] if others else []),
        Folded("The comparison in full", [*table(result.columns()), *footnotes]),
        *_side_by_side(result),
    ]


def _of_method(model: Estimator, result: Comparison) -> list[Block]:
    plots = plots_of(model)
    repeated = {"effects", "rss", "criteria", "path" if "subsets" in plots else ""}
    shown = [plot for kind, plot in plots.items() if kind not in repeated] or [plots["effects"]]
    shown = shown if len(result.models) <= _MOST_METHODS_IN_FULL else shown[:1]
    notes = [line for line in model.notes_ if line not in result.notes]
    return [*notes, *wording(model).lines, _grid(shown)]


def _side_by_side(result: Comparison) -> list[Block]:
    left_out = {BASELINE, *result.curved}
    models = {label: model for label, model in result.models.items() if label not in left_out}
    if len(models) < 2:
        return []
    baseline = result.models[BASELINE]
    effects = np.array([np.atleast_2d(model.coef_)[0] for model in models.values()])
    effects = effects * baseline.deviations_
    # Shares of each method's own total, so that no one wild fit decides the order.
    sizes = np.abs(effects)
    weight = (sizes / np.maximum(sizes.sum(axis=1, keepdims=True), 1e-300)).sum(axis=0)
    order = np.argsort(-weight, kind="stable")[: np.count_nonzero(weight)]
    columns: dict[str, Any] = {" ": [baseline.coef_names_[column] for column in order]}
    for label, row in zip(models, effects[:, order], strict=True):
        # Three digits of the largest, so that small ones do not widen the column.
        decimals = 2 - int(np.floor(np.log10(np.abs(row).max(initial=0) or 1)))
        texts = (f"{round(v, decimals):z,.{max(decimals, 0)}f}" if v else "" for v in row.tolist())
        columns[label] = [*map(Number, texts)]
    line = (
        f"The change in {Effects(baseline).linear_name(0)} when a column rises "
        "by one standard deviation. A blank is a column that the method leaves out."
    )
    if baseline.encoding_.factors:
        line += " Least squares and the subset methods measure levels from the commonest one."
    shown = table(columns, 25, rest="coefficients(standardized=True)")
    return [Folded("Coefficients side by side", [line, *shown])]
