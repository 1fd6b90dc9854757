"""A number for each column: effects, loadings, VIP."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from shrinkpath.linalg.arrays import Vector
from shrinkpath.report import style
from shrinkpath.report.style import AS_TEXT, COLOURS, DARK, GREY, MOST_NAMED

_FEWEST_IN_SPECTRUM = 50
_MOST_PEAKS = 5
_PEAKS_APART = 0.2  # of the width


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
        return plot_spectrum(names, series, ax, title, measure, threshold)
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
    return _finish(ax, ax.axvline, threshold, len(series))


def plot_spectrum(
    names: Sequence[str],
    series: Mapping[str, Vector],
    ax: Axes | None,
    title: str,
    measure: str,
    threshold: float | None = None,
) -> Axes:
    """Every column in its order, with the peaks of the first series named."""
    ax = style.canvas(ax, title)
    for (label, line), colour, dashes in zip(series.items(), COLOURS, ("-", "--"), strict=False):
        ax.plot(line, dashes, color=colour, linewidth=1.2, label=label)
    ticks = np.linspace(0, len(names) - 1, 5).round().astype(int)
    labels = style.short_names([names[tick] for tick in ticks])
    slanted: dict[str, Any] = {"rotation": 20, "ha": "right"} if len("".join(labels)) > 40 else {}
    ax.set_xticks(ticks, labels, **AS_TEXT | slanted)
    style.label_axes(ax, "" if slanted else "Column", measure)
    first = next(iter(series.values()))
    for at in peaks(first):
        above, place = first[at] > 0, at / len(names)
        ax.annotate(
            style.short_name(names[at]),
            (at, first[at]),
            (0, 2 if above else -3),
            textcoords="offset points",
            ha="left" if place < 0.08 else "right" if place > 0.92 else "center",
            va="bottom" if above else "top",
            fontsize=style.SMALL,
            **AS_TEXT,
        )
    ax.margins(y=0.12)
    return _finish(ax, ax.axhline, threshold, len(series))


def peaks(values: Vector) -> list[int]:
    """The largest local extremes. Two of one sign are far enough apart for their labels."""
    sizes, found = np.abs(values), list[int]()
    padded = np.pad(values, 1, mode="edge")
    extreme = (np.sign(values) * (values - np.array([padded[:-2], padded[2:]])) >= 0).all(axis=0)
    for at in np.argsort(-sizes, kind="stable").tolist():
        if len(found) == _MOST_PEAKS or sizes[at] <= sizes.max() / 5:
            break
        near = (k for k in found if abs(k - at) < _PEAKS_APART * len(values))
        if extreme[at] and not any(values[k] * values[at] > 0 for k in near):
            found.append(at)
    return found


def is_spectrum(model: Any) -> bool:
    """Whether its inputs are many numbers whose means and spreads change smoothly along them."""
    encoding, marginals = model.encoding_, getattr(model, "marginals_", None)
    if encoding.factors or encoding.formula or marginals is None:
        return False
    columns = encoding.layout.starts[: encoding.n_inputs]
    means, deviations = marginals.means[columns], model.deviations_[columns]
    return _is_smooth(means, 0.9) and _is_smooth(deviations)


def _finish(ax: Axes, rule: Any, threshold: float | None, n_series: int) -> Axes:
    rule(0, color=GREY, linewidth=0.6)
    if threshold is not None:
        rule(threshold, color=DARK, linestyle=":", linewidth=1.2)
    if n_series > 1:
        style.legend(ax)
    return ax


def _is_smooth(values: Vector, correlation: float = 0.7) -> bool:
    if np.count_nonzero(values) < max(_FEWEST_IN_SPECTRUM, len(values) / 2):
        return False
    centred = values - values.mean()
    return bool(centred[1:] @ centred[:-1] > correlation * (centred @ centred))
