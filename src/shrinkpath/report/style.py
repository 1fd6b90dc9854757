"""What all plots share: axes, colours, and labels made from the user's names."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import Formatter, FuncFormatter, LogLocator, MaxNLocator, NullLocator
from matplotlib.transforms import ScaledTranslation

from shrinkpath.linalg.arrays import Indices, Vector
from shrinkpath.report.summary import format_cell

# Okabe and Ito's palette. No plot relies on colour alone: marks or labels say the same.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE, RED = COLOURS[:2]
DARK, GREY, PALE = "#333333", "#8A8A8A", "#D0D0D0"
SMALL, LABEL = 8.5, 9.5

AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Keeps matplotlib from reading a name as TeX."""
MOST_NAMED = 20
"""Rows in a plot that has one for each name."""

MOST_POINTS = 20_000
"""In a scatter."""

_WIDTH, _HEIGHT = 6.0, 3.9
_PAGE_WIDTH, _PAGE_HEIGHT = 3.8, 2.3
_LONGEST_NAME = 28
_UNITS = ((1e12, 1, ""), (1e9, 1e9, "bn"), (1e6, 1e6, "M"), (1e4, 1e3, "k"), (0, 1, ""))
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_TIMES = "\N{MULTIPLICATION SIGN}"


class _OwnFigure(Figure):
    """A figure that a plot may resize, unlike one of the user's."""


class _PageFigure(Figure):
    """A figure in a report. It is narrow, so that a phone does not shrink its text."""


class _Ticks(Formatter):
    """Each label is whole in itself, so that an axis needs no multiplier."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.format_ticks([x])[0]

    def format_ticks(self, values: Any) -> list[str]:
        reach = np.abs(values).max(initial=0)
        size, unit = next((size, unit) for least, size, unit in _UNITS if reach >= least)
        # Rounding can leave the tick at zero a little off it.
        texts = (f"{x / size:.10g}{unit}" if abs(x) > 1e-12 * reach else "0" for x in values)
        return [with_powers(text).replace("-", "\N{MINUS SIGN}") for text in texts]


def with_powers(text: str) -> str:
    """Numbers such as 5e+09 as they are printed."""

    def power(found: re.Match[str]) -> str:
        factor = "" if found[1] == "1" else found[1] + _TIMES
        return f"{factor}10{str(int(found[2])).translate(_SUPERSCRIPTS)}"

    return re.sub(r"([\d.]+)e([+-]?\d+)", power, text)


def number(value: float) -> str:
    return with_powers(format_cell(value))


def per_deviation(response: str) -> str:
    return f"Change in {short_name(response)} per SD"


def page_axes() -> Axes:
    """Axes that pyplot does not know of, so that no window opens. The page makes the margins."""
    return _PageFigure().add_axes((0.15, 0, 0.8, 1))


def canvas(ax: Axes | None, title: str, rows: int | None = None) -> Axes:
    """`ax`, or new axes: as tall as `rows` labelled rows need, if that is given."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(FigureClass=_OwnFigure, layout="constrained").add_subplot()
    elif not isinstance(ax, Axes):
        raise ValueError(f"ax must be one matplotlib Axes, not {type(ax).__name__}.")
    if isinstance(ax.figure, _OwnFigure):
        ax.figure.set_size_inches(_WIDTH, _HEIGHT if rows is None else 1.5 + 0.2 * rows)
    elif isinstance(ax.figure, _PageFigure):
        ax.figure.set_size_inches(_PAGE_WIDTH, _PAGE_HEIGHT if rows is None else 0.3 + 0.18 * rows)
        ax.locator_params(nbins=5)
    ax.set_title(title, loc="left", fontsize=10.5, **AS_TEXT)
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=SMALL)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(_Ticks())
    return ax


def label_axes(ax: Axes, x: str, y: str = "") -> None:
    ax.set_xlabel(x, fontsize=LABEL, **AS_TEXT)
    ax.set_ylabel(y, fontsize=LABEL, **AS_TEXT)


def legend(ax: Axes) -> None:
    """Below the axes, where it hides no data."""
    below = ax.transAxes + ScaledTranslation(0, -0.42, ax.figure.dpi_scale_trans)
    longest = max(map(len, ax.get_legend_handles_labels()[1]), default=0)
    room = 52 if isinstance(ax.figure, _PageFigure) else 68
    options = {"frameon": False, "fontsize": SMALL, "columnspacing": 1.2, "handletextpad": 0.5}
    box = ax.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=below,
        ncols=min(max(room // (longest + 6), 1), 3),
        **options,
    )
    for text in box.get_texts():
        text.set(**AS_TEXT)


def colour_bar(ax: Axes, colours: Any, label: str) -> None:
    bar = ax.figure.colorbar(colours, cax=ax.inset_axes((1.03, 0, 0.04, 1)), format=_Ticks())
    bar.set_label(label, fontsize=LABEL, **AS_TEXT)
    bar.ax.tick_params(labelsize=SMALL)


def name_rows(ax: Axes, names: Sequence[str]) -> None:
    """Label rows 0, 1, ... from the top."""
    ax.set_yticks(range(len(names)), short_names(names), **AS_TEXT)
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.grid(axis="y", color="#EEEEEE", linewidth=0.8)
    ax.set_axisbelow(True)


def log_scale(ax: Axes, axis: str, values: Any) -> None:
    """Said in the axis's label. Ticks are plain numbers or, over a long range, all powers."""
    ax.set(**{f"{axis}scale": "log"})
    ticks = getattr(ax, f"{axis}axis")
    ticks.label.set_text(f"{ticks.label.get_text()}, log scale")
    low, high = np.min(values), np.max(values)
    if high < 300 * low:
        ticks.set_major_locator(LogLocator(subs=(1, 2, 5)))
    else:
        ticks.set_major_locator(LogLocator(numticks=6))
    plain = low > 1e-4 and (high < 1e5 or high < 1e4 * low)
    label = _Ticks() if plain else lambda value: with_powers(f"{value:.0e}")
    ticks.set_major_formatter(FuncFormatter(lambda value, _: label(value)))
    ticks.set_minor_locator(NullLocator())


def whole_ticks(ax: Axes) -> None:
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))


def thinned(errors: Vector) -> Indices:
    """The rows to draw. Thinning spares the largest errors, which are what a reader looks for."""
    worst = np.argsort(-np.abs(errors), kind="stable")
    return np.union1d(worst[:1000], worst[:: 1 + len(worst) // MOST_POINTS])


def point_marks(count: int) -> dict[str, Any]:
    """For a scatter: many points are small, faint, and an image within a vector file."""
    many = count > 500
    return {"s": 7 if many else 18, "alpha": 0.4 if many else 0.75, "lw": 0, "rasterized": many}


def say_empty(ax: Axes, text: str) -> None:
    ax.text(0.5, 0.6, text, transform=ax.transAxes, ha="center", va="center", color=GREY)


def top_of(shown: int, total: int, what: str) -> str:
    """The end of a title, if the plot leaves something out."""
    return f" ({what} {shown} of {total:,})" if 0 < shown < total else ""


def short_name(name: str) -> str:
    text = format_cell(name)
    wide = sum(c in "mwMW" or unicodedata.east_asian_width(c) in "WF" for c in text)
    half = _LONGEST_NAME // (3 if 2 * wide > len(text) else 2)
    return text if len(text) <= 2 * half else f"{text[:half]}…{text[1 - half :]}"


def short_names(names: Sequence[str]) -> list[str]:
    """Long names lose their middle, unless they differ there. Any still alike are numbered."""
    labels = [short_name(name) for name in names]
    for label in {label for label in labels if labels.count(label) > 1}:
        places = [place for place, other in enumerate(labels) if other == label]
        texts = [format_cell(names[place]) for place in places]
        differing = (at for at, cs in enumerate(zip_longest(*texts)) if len(set(cs)) > 1)
        start = max(next(differing, 0) - 4, 0)
        for place, text in zip(places, texts, strict=True):
            if len(text) > _LONGEST_NAME:
                labels[place] = f"{text[:8]}…{text[start : start + _LONGEST_NAME - 10]}…"
    return [
        f"{label} ({labels[: place + 1].count(label)})" if labels.count(label) > 1 else label
        for place, label in enumerate(labels)
    ]
