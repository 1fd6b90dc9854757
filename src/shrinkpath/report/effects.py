"""Plots of how much each input matters, and of the shape of its effect."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from shrinkpath.estimators.effects import Effect, Effects, Points
from shrinkpath.linalg.arrays import Matrix, Vector
from shrinkpath.report import style
from shrinkpath.report.amounts import amount
from shrinkpath.report.columns import plot_by_column
from shrinkpath.report.style import AS_TEXT, BLUE, COLOURS, DARK, GREY

_MOST_CURVES = 6
_MOST_LEVELS = 200
_MOST_CELLS_NAMED = 30
_RUG_TICKS = 100
_DASHES = ("-", "--", ":", "-.")


def plot_importance(effects: Effects, output: int, ax: Axes | None) -> Axes:
    sizes = {"": np.sqrt(effects.variances[:, output])}
    measure = f"SD of its part of {style.short_name(effects.linear_name(output))}"
    return plot_by_column(effects.encoding.inputs, sizes, ax, "Importance", measure)


def plot_effect(effects: Effects, term: Any, output: int, ax: Axes | None) -> Axes:
    effect = effects.effect(term)
    name, values = effects.target(output), effect.values[..., output]
    measure = f"Change in {style.short_name(name)}"
    if effects.classes:
        measure = f"Change in the log odds of {style.short_name(name)}"
    elif effects.is_ratio:
        values, measure = 100 * np.expm1(values), f"% change in {style.short_name(name)}"
    title = " and ".join(style.short_name(axis.name) for axis in effect.axes)
    if len(effect.axes) == 2:
        return _draw_pair(effect, values, ax, title, measure)
    if effect.base is not None:
        return _draw_levels(effect.axes[0], values, effect.base, ax, title, measure)
    ax = style.canvas(ax, title)
    x = effect.axes[0].values
    ax.axhline(0, color=GREY, linewidth=0.6)
    ax.plot(x, values, color=BLUE, linewidth=1.8, marker="o" if len(x) <= 12 else "")
    if np.isnan(x[-1]):
        ax.axhline(values[-1], color=DARK, linestyle=":", linewidth=1.2, label="If missing")
        style.legend(ax)
    style.label_axes(ax, style.short_name(effect.axes[0].name), measure)
    _draw_rug(ax, effects.points(effect.axes[0].name))
    return ax


def _draw_rug(ax: Axes, points: Points) -> None:
    """A tick at each percentile or, for a few distinct values, a bar for each one's share."""
    known = ~np.isnan(points.values)
    x, shares = points.values[known], points.shares[known] / points.shares[known].sum()
    if not points.observed or not len(x):
        return
    heights: Any = 0.01 + 0.07 * shares / shares.max()
    if (x % 1).any() and len(x) > _RUG_TICKS / 4:
        middles = (np.arange(_RUG_TICKS) + 0.5) / _RUG_TICKS
        x, heights = np.r_[x[0], np.interp(middles, shares.cumsum() - shares / 2, x), x[-1]], 0.04
    low, high = ax.get_ylim()
    ax.vlines(x, 0, heights, transform=ax.get_xaxis_transform(), color=GREY, linewidth=0.8)
    ax.set_ylim(low - 0.08 * (high - low), high)


def _draw_levels(
    points: Points, values: Vector, base: int, ax: Axes | None, title: str, measure: str
) -> Axes:
    labels = points.labels or []
    shown = np.union1d(np.argsort(-points.shares, kind="stable")[:_MOST_LEVELS], base)
    order = shown[np.argsort(-values[shown], kind="stable")]
    title += style.top_of(len(order), len(labels), "commonest")
    ax = style.canvas(ax, title, len(order))
    rows = np.arange(len(order))
    ax.axvline(0, color=GREY, linewidth=0.6)
    ax.hlines(rows, 0, values[order], color=BLUE, linewidth=1.2)
    sizes = 12 + 50 * np.sqrt(points.shares[order] / points.shares.max())
    ax.scatter(values[order], rows, sizes, color=BLUE, zorder=3)
    style.name_rows(ax, [labels[level] for level in order])
    style.label_axes(ax, f"{measure}, against {style.short_name(labels[base])}")
    return ax


def _draw_pair(effect: Effect, values: Matrix, ax: Axes | None, title: str, measure: str) -> Axes:
    """A curve for each value of an input that has few, or else a surface."""
    known = [~np.isnan(axis.values) for axis in effect.axes]
    first, second = (
        axis._replace(values=axis.values[k], shares=axis.shares[k])
        for axis, k in zip(effect.axes, known, strict=True)
    )
    values = values[np.ix_(*known)]
    if len(second.values) > len(first.values):
        first, second, values = second, first, values.T
    ax = style.canvas(ax, title)
    if len(second.values) <= _MOST_CURVES:
        labels = second.labels or [amount(value, 6) for value in second.values]
        for k, label in enumerate(style.short_names(labels)):
            dashes = _DASHES[k % len(_DASHES)] if first.labels is None else "o^sDvP"[k]
            label = f"{style.short_name(second.name)} = {label}"
            label = " " * label.startswith("_") + label  # or the legend would leave it out
            ax.plot(first.values, values[:, k], dashes, color=COLOURS[k], label=label)
        ax.axhline(0, color=GREY, linewidth=0.6)
        style.label_axes(ax, style.short_name(first.name), measure)
        style.legend(ax)
    else:
        reach = np.abs(values).max() or 1.0
        colours: dict[str, Any] = {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach}
        mesh = ax.pcolormesh(first.values, second.values, values.T, rasterized=True, **colours)
        style.colour_bar(ax, mesh, measure)
        style.label_axes(ax, style.short_name(first.name), style.short_name(second.name))
        _name_levels(ax.yaxis, second)
    _name_levels(ax.xaxis, first, rotation=90)
    return ax


def _name_levels(axis: Any, points: Points, rotation: int = 0) -> None:
    if points.labels is not None:
        step = 1 + (len(points.labels) - 1) // _MOST_CELLS_NAMED
        labels = style.short_names(points.labels[::step])
        rotation *= sum(map(len, labels)) > 30
        axis.set_ticks(points.values[::step], labels, rotation=rotation, **AS_TEXT)
