"""A number for each column: effects, loadings, VIP."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from shrinkpath.linalg.arrays import Vector
from shrinkpath.report import style
from shrinkpath.report.style import AS_TEXT, COLOURS, DARK, GREY, MOST_NAMED

_FEWEST_IN_SPECTRUM = 50
_SMOOTH = 0.7


def plot_by_column(
    names: Sequence[str],
    series: Mapping[str, Vector],
    ax: Axes | None,
    title: str,
    measure: str,
    threshold: float | None = None,
) -> Axes:
    """The largest by name or, where neighbours are alike as in a spectrum, all in their order."""
    values = np.array(list(series.values()))
    if _is_smooth(values[0]):
        ax = style.canvas(ax, title)
        for (label, line), colour, dashes in zip(
            series.items(), COLOURS, ("-", "--"), strict=False
        ):
            ax.plot(line, dashes, color=colour, linewidth=1.2, label=label)
        ticks = np.linspace(0, len(names) - 1, 5).round().astype(int)
        labels = style.short_names([names[tick] for tick in ticks])
        slanted: dict[str, Any] = (
            {"rotation": 20, "ha": "right"} if max(map(len, labels)) > 12 else {}
        )
        ax.set_xticks(ticks, labels, **AS_TEXT | slanted)
        style.label_axes(ax, "" if slanted else "Column", measure)
        rule = ax.axhline
    else:
        sizes = np.abs(values).max(axis=0)
        count = int(np.count_nonzero(sizes))
        order = np.argsort(-sizes, kind="stable")[: min(count, MOST_NAMED)]
        ax = style.canvas(ax, title + style.top_of(len(order), count, "largest"), len(order))
        rows = np.arange(len(order))
        if len(series) == 1:
            ax.hlines(rows, 0, values[0, order], color=COLOURS[0], linewidth=1.2)
        for (label, line), colour, marker in zip(series.items(), COLOURS, "o^", strict=False):
            ax.plot(line[order], rows, marker, color=colour, markersize=5, label=label)
        style.name_rows(ax, [names[column] for column in order])
        style.label_axes(ax, measure)
        if not count:
            style.say_empty(ax, "The model uses no input.")
        rule = ax.axvline  # type: ignore[assignment]
    rule(0, color=GREY, linewidth=0.6)
    if threshold is not None:
        rule(threshold, color=DARK, linestyle=":", linewidth=1.2)
    if len(series) > 1:
        style.legend(ax)
    return ax


def _is_smooth(values: Vector) -> bool:
    if np.count_nonzero(values) < max(_FEWEST_IN_SPECTRUM, len(values) / 2):
        return False
    centred = values - values.mean()
    return bool(centred[1:] @ centred[:-1] > _SMOOTH * (centred @ centred))
