"""The report: one HTML file that needs no network and runs no script."""

import base64
import io
import math
import warnings
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import matplotlib.style
import numpy as np
from scipy import special

import shrinkpath
from shrinkpath.analysis.call import call_source
from shrinkpath.analysis.comparison import Comparison
from shrinkpath.analysis.registry import BASELINE
from shrinkpath.analysis.residuals import Residuals, Rows
from shrinkpath.encoding.messages import counted
from shrinkpath.estimators.base import Estimator
from shrinkpath.io.writing import write_atomically
from shrinkpath.report import style
from shrinkpath.report.models import Plot, plots_of, read_rows, residual_plots, unwrapped
from shrinkpath.report.summary import Columns, format_cell, format_column, is_textual
from shrinkpath.report.words import wording
from shrinkpath.report.words.fit import explained, is_centred
from shrinkpath.runtime.progress import stage

_MOST_ROWS = 25
_WORST_ROWS = 10
_MOST_RESPONSES = 4
# Text stays text, drawn by the browser in any script, and equal results give equal files.
_SVG_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "shrinkpath"}
_TUNING_FLATTERS = (
    "Each is tuned and fitted on all rows. The minimum of a tuning curve is optimistic, so judge "
    "the methods by the comparison above."
)


class _Section(NamedTuple):
    heading: str
    lines: list[str]
    plots: list[Plot]
    table: Columns | None = None
    footnotes: tuple[str, ...] = ()
    level: int = 2


def report_comparison(result: Comparison, path: Any, call: str | None = None) -> None:
    target = _checked(path)
    summary, best = result.summary(), result.models[result.best_method]
    names = best.response_names_
    footnotes = tuple(note for note in summary.footnotes if note not in result.verdict())
    footnotes += ("size and df: the inputs and degrees of freedom of the fit on all rows.",)
    compared = _Section(
        "How the methods compare", [], [result.plot], _comparison_table(result), footnotes
    )
    sections = [
        compared,
        _effects(best, f"The chosen model: {result.best_method}", wording(best).lines),
        _errors(result.residuals, names),
        _side_by_side(result),
        _Section("Each method", [_TUNING_FLATTERS], []),
    ]
    for label, model in result.models.items():
        if label != BASELINE:
            plots = plots_of(model)
            repeated = {"effects", "rss", "criteria", "path" if "subsets" in plots else ""}
            shown = [plot for kind, plot in plots.items() if kind not in repeated]
            own_notes = [note for note in model.notes_ if note not in result.notes]
            lines = [*own_notes, *wording(model).lines]
            sections.append(_Section(label, lines, shown or [plots["effects"]], level=3))
    _write(target, summary.heading, result.verdict(), result.notes, sections, call or result.call)


def report_model_on(model: Any, path: Any, X: Any, y: Any, sample_weight: Any) -> None:
    report_model(unwrapped(model), path, read_rows(model, X, y, sample_weight))


def report_model(model: Estimator, path: Any, rows: Rows | None, call: str | None = None) -> None:
    target = _checked(path)
    plots = plots_of(model, rows)
    sections = [_effects(model, "Effects", [])]
    if rows is not None:
        sections.append(_errors(Residuals.of(model, rows), model.response_names_))
    shown = [plot for kind, plot in plots.items() if kind not in ("effects", "residuals", "qq")]
    if shown:
        sections.append(_Section("The fit in detail", [], shown))
    if call is None:
        weights = ", sample_weight" * (model.total_weight_ != model.n_samples_)
        call = f"model = {call_source(type(model), **model.get_params())}.fit(X, y{weights})"
        call += "  # and groups, if the fit had any" * hasattr(model, "cv_")
    caution = (
        "These figures come from the rows that fitted and tuned the model, so they flatter it. "
        "Use compare to estimate the error on new rows."
    )
    lead = f"The model uses {model.n_inputs_used:,} of {counted(model.n_features_in_, 'input')}"
    if (share := explained(model)) is not None:
        lead += f", and explains {share:.1%} of the variation in its training rows"
        lead += "" if is_centred(model) else ", measured from zero as it has no intercept"
    verdict = [f"{lead}.", *wording(model).lines, caution]
    _write(target, model.summary().heading, verdict, model.notes_, sections, call)


def _checked(path: Any) -> Path:
    """Fail before the drawing, which takes seconds."""
    target = Path(path)
    if target.is_dir():
        raise ValueError(f"{target} is a folder. Name a file to write.")
    if not target.resolve().parent.is_dir():
        raise ValueError(f"Cannot write {target}: there is no folder {target.parent}.")
    return target


def _comparison_table(result: Comparison) -> Columns:
    """Without the differences, which the plot beside it shows."""
    return {name: values for name, values in result.columns().items() if "difference" not in name}


def _effects(model: Estimator, heading: str, lines: list[str]) -> _Section:
    responses = range(min(len(model.response_names_), _MOST_RESPONSES))
    plots = [plots_of(model, response=response)["effects"] for response in responses]
    shown = plots if model.selected_ else []
    _, table, footnotes = wording(model)
    table |= {name: format_column(table, name) for name in ("p", "hc3 p") if name in table}
    return _Section(heading, lines, shown, table, tuple(footnotes))


def _errors(residuals: Residuals | None, names: list[str]) -> _Section:
    if residuals is None:
        return _Section("Errors", ["No residuals: the rows were read in blocks and not kept."], [])
    shares = residuals.shares
    worst = np.argsort(-shares, kind="stable")[:_WORST_ROWS]
    table: dict[str, Any] = {"row": residuals.rows[worst]}
    plots = []
    for response, name in enumerate(names[:_MOST_RESPONSES]):
        suffix = f" {name}" if len(names) > 1 else ""
        table[f"observed{suffix}"] = residuals.observed[worst, response]
        table[f"predicted{suffix}"] = residuals.predicted[worst, response]
        drawn = residual_plots(residuals, names, response)
        plots += [drawn["residuals"], drawn["qq"]]
    table["% of error"] = 100 * shares[worst].round(3)
    how = " while they were held out" if residuals.held_out else ""
    line = (
        f"The {len(worst)} worst of {counted(len(shares), 'row')} account for "
        f"{shares[worst].sum():.0%} of the squared error{how}."
    )
    if len(names) == 1 and len(worst) < len(shares):
        # A few rows always hold much of the error, so the share means little by itself.
        tail = len(worst) / len(shares)
        usual = special.chdtrc(3, special.chdtri(1, tail))
        line += f" With normal errors of equal variance, expect about {usual:.0%}."
    numbering = "as in the file" if residuals.from_file else "by position, from 0"
    footnote = f"Rows are numbered {numbering}. Check these for mistakes in the data."
    return _Section("The rows that dominate the error", [line], plots, table, (footnote,))


def _side_by_side(result: Comparison) -> _Section:
    left_out = {BASELINE, *result.curved}
    models = {label: model for label, model in result.models.items() if label not in left_out}
    baseline = result.models[BASELINE]
    effects = np.array([np.atleast_2d(model.coef_)[0] for model in (baseline, *models.values())])[
        1:
    ]
    effects = effects * baseline.deviations_
    # Shares of each method's own total, so that no one wild fit decides the order.
    sizes = np.abs(effects)
    weight = (sizes / np.maximum(sizes.sum(axis=1, keepdims=True), 1e-300)).sum(axis=0)
    order = np.argsort(-weight, kind="stable")[: np.count_nonzero(weight)]
    table: dict[str, Any] = {" ": [baseline.coef_names_[column] for column in order]}
    for label, row in zip(models, effects[:, order], strict=True):
        # Three digits of the largest, so that a dozen methods fit across the page.
        decimals = 2 - _exponent(np.abs(row).max(initial=0) or 1)
        table[label] = np.where(row == 0, np.nan, row.round(decimals))
    line = (
        f"The change in {baseline.response_names_[0]} when a column rises by one standard "
        "deviation. A blank is a column that the method leaves out."
    )
    if baseline.encoding_.factors:
        line += " Least squares and the subset methods measure levels from the commonest one."
    return _Section("Coefficients side by side", [line], [], table)


def _exponent(size: float) -> int:
    return math.floor(math.log10(size))


def _cells(column: Any) -> list[str]:
    """The rows shown. Numbers of like size share their decimals, so that the points line up."""
    column = column[:_MOST_ROWS]
    plain = [format_cell(value) for value in column]
    if not all(isinstance(value, float) for value in column):
        return plain
    sizes = [abs(value) for value in column if value and math.isfinite(value)]
    if not sizes or not 1e-4 <= max(sizes) < min(1e7, 1001 * min(sizes)):
        return plain
    decimals = max(3 - _exponent(max(sizes)), 2 - _exponent(min(sizes)), 0)
    while decimals and all(math.isclose(round(size, decimals - 1), size) for size in sizes):
        decimals -= 1
    return ["" if math.isnan(value) else f"{value:.{decimals}f}" for value in column]


def _write(
    path: Path, title: str, verdict: list[str], notes: list[str], parts: list[_Section], call: str
) -> None:
    with stage("Plots", sum(len(section.plots) for section in parts)) as advance:

        def draw(plot: Plot) -> dict[str, str]:
            image = _image(plot)
            advance(1)
            return image

        environment = jinja2.Environment(
            autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        environment.filters |= {"text": format_cell, "cells": _cells, "draw": draw}
        environment.tests["textual"] = is_textual
        source = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
        page = environment.from_string(source).render(
            title=title,
            verdict=verdict,
            notes=notes,
            sections=parts,
            call=call,
            most_rows=_MOST_ROWS,
            version=shrinkpath.__version__,
        )
    write_atomically(path, page.encode(errors="backslashreplace"))


def _image(plot: Plot) -> dict[str, str]:
    buffer = io.BytesIO()
    with matplotlib.style.context(["default", _SVG_STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        ax = plot(style.detached_axes())
        figure = ax.figure.figure
        figure.savefig(buffer, format="svg", dpi=150, metadata={"Date": None})
    data = base64.b64encode(buffer.getvalue()).decode()
    return {"source": f"data:image/svg+xml;base64,{data}", "title": ax.get_title("left")}
