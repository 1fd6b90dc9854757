"""Plots of what `compare`, `stability` and `infer` find."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from shrinkpath.analysis.comparison import TIE_IN_STANDARD_ERRORS, Comparison
from shrinkpath.analysis.inference import Inference
from shrinkpath.analysis.stability import Stability
from shrinkpath.linalg.arrays import Mask, Vector
from shrinkpath.report import style
from shrinkpath.report.style import BLUE, DARK, GREY, MOST_NAMED, RED, SMALL

_MOST_FREQUENCIES = 30
_FILLED: dict[str, Any] = {"marker": "o", "color": BLUE}
_HOLLOW: dict[str, Any] = {"marker": "o", "color": DARK, "markerfacecolor": "white"}
_PICKED: dict[str, Any] = {"marker": "D", "color": RED}


def standings(result: Comparison) -> dict[str, list[Any]]:
    """The table with the chosen method first, and each one's `standing` and `margin` for a tie."""
    table = result.columns()
    methods = table["method"]
    lowest = next(row for row, name in enumerate(methods) if name in result.models)
    se = np.nan_to_num(np.minimum(table["difference_se"], table["se"][lowest]))
    table["margin"] = (TIE_IN_STANDARD_ERRORS * se).tolist()
    words = dict.fromkeys(result.yardsticks, "yardstick") | {result.best_method: "chosen"}
    table["standing"] = [
        words.get(name, "tied" if tied else "worse")
        for name, tied in zip(methods, table["tied"], strict=True)
    ]
    order = sorted(range(len(methods)), key=lambda row: methods[row] != result.best_method)
    return {name: [column[row] for row in order] for name, column in table.items()}


def plot_comparison(result: Comparison, ax: Axes | None) -> Axes:
    """Each method's excess over the lowest error. A bar that reaches zero is a tie."""
    table = standings(result)
    methods, tied = table["method"], np.array(table["tied"])
    difference = np.array(table["difference"])
    margin = np.array(table["margin"])
    ax = style.canvas(ax, "Difference from the lowest error", len(methods) + 1)

    # The baseline is often so far off that the others would shrink to one point.
    upper = difference + margin
    typical = np.quantile(upper[upper > 0], 0.5, method="lower") if upper.any() else 1.0
    chosen = np.array(methods) == result.best_method
    right = upper[chosen | tied | (upper <= 4 * typical)].max() or 1.0
    inside = difference <= right
    foreign = np.isin(methods, list(result.yardsticks))
    left = min(max((difference - margin)[inside].min(), -right), difference.min())
    ax.hlines(range(len(methods)), difference - margin, upper, color=GREY, linewidth=1.2)
    _dots(ax, difference, chosen, "Chosen", _PICKED)
    _dots(ax, difference, tied & inside & ~chosen, "Tied", _FILLED)
    _dots(ax, difference, ~tied & inside & ~foreign, "Worse", _HOLLOW)
    _dots(ax, difference, inside & foreign, "Yardstick", _HOLLOW | {"marker": "s"})
    backing = {"facecolor": "white", "linewidth": 0, "pad": 1}
    for row in np.flatnonzero(~inside).tolist():
        text = f"+{style.number(difference[row])} →"
        ax.text(1.05 * right, row, text, ha="right", va="center", fontsize=SMALL, bbox=backing)
    ax.axvline(0, color=DARK, linewidth=0.8, zorder=1)
    ax.set_xlim(left - 0.05 * right, 1.05 * right)
    style.name_rows(ax, methods)
    style.label_axes(ax, f"Mean {result.family.loss_name} above the lowest")
    style.legend(ax)
    return ax


def plot_stability(result: Stability, ax: Axes | None) -> Axes:
    """The commonest terms. Those that never fail share a row if they would crowd out the rest."""
    table, ever = result.columns(), int((result.selections.any(axis=0) | result.selected).sum())
    always = int((result.selections.all(axis=0) & result.selected).sum())
    first = always - 1 if ever > _MOST_FREQUENCIES and always > _MOST_FREQUENCIES / 3 else 0
    shown = slice(first, min(ever, first + _MOST_FREQUENCIES))
    names, count = table["term"][shown], shown.stop - first
    if first:
        names[0] = f"({always:,} always selected)"
    frequency, selected = np.array(table["frequency"][shown]), np.array(table["selected"][shown])
    title = "Selection frequency" + style.top_of(shown.stop, ever, "highest")
    ax = style.canvas(ax, title, count + 1)
    if count:
        ax.hlines(range(count), 0, frequency, color=GREY, linewidth=1)
        _dots(ax, frequency, selected, "In the fit on all rows", _FILLED)
        _dots(ax, frequency, ~selected, "Not in it", _HOLLOW)
        style.legend(ax)
    else:
        style.say_empty(ax, "No term was ever selected.")
    ax.set_xlim(0, 1.03)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    style.name_rows(ax, names)
    style.label_axes(ax, f"Share of {len(result.selections):,} subsamples")
    return ax


def plot_inference(result: Inference, ax: Axes | None) -> Axes:
    """The terms with the smallest p-values, on a common scale."""
    table, size = result.table, 1 - result.level
    p = np.array(table["p"], dtype=float)
    total = int(np.isfinite(p).sum())
    order = np.argsort(p, kind="stable")[: min(total, MOST_NAMED)]
    if total > MOST_NAMED:
        order = order[p[order] < 1]  # Among those that tie at 1, any choice would be arbitrary.
    ending = style.top_of(len(order), total, "lowest p:")
    if result.method == "multi-split":
        ax = style.canvas(ax, f"Pooled p-values{ending}", len(order) + 1)
        position = np.maximum(p[order], 1e-100)
        ax.axvline(size, color=DARK, linestyle=":", linewidth=1.2)
        lowest = position.min(initial=size)
        ax.set_xlim(1.5, lowest**1.04)
        style.label_axes(ax, "p, adjusted for all terms")
        style.log_scale(ax, "x", ax.get_xlim())
    else:
        title = f"After selection{ending}"
        ax = style.canvas(ax, title, len(order) + 1)
        position, lower, upper = (
            (np.array(table[name]) * result.deviations)[order]
            for name in ("coef", "lower", "upper")
        )
        ax.hlines(range(len(order)), lower, upper, color=GREY, linewidth=1.2)
        ax.axvline(0, color=DARK, linewidth=0.8, zorder=1)
        style.label_axes(ax, f"{style.per_deviation('response')}, {100 * result.level:g}% interval")
    _dots(ax, position, p[order] < size, f"p < {size:g}", _FILLED)
    _dots(ax, position, p[order] >= size, f"p ≥ {size:g}", _HOLLOW)
    style.name_rows(ax, [table["term"][row] for row in order])
    if len(order):
        style.legend(ax)
    else:
        style.say_empty(ax, "Every p-value is 1." if total else "No term could be tested.")
    return ax


def _dots(ax: Axes, x: Vector, rows: Mask, label: str, marks: dict[str, Any]) -> None:
    if rows.any():
        ax.plot(
            x[rows],
            np.flatnonzero(rows),
            linestyle="",
            markersize=5.5,
            label=label,
            clip_on=False,
            **marks,
        )
