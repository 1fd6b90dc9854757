"""How predictions compare with what happened. All of it works on plain arrays."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.report import style
from shrinkpath.report.style import BLUE, DARK, GREY, RED

_MOST_VERTICES = 500
_STRETCHES = 40


class Bands(NamedTuple):
    """Rows in groups of about equal weight, by rising prediction."""

    predicted: Vector
    observed: Vector
    se: Vector
    """Of the mean that was observed, for independent rows."""
    counts: Indices

    @classmethod
    def of(cls, observed: Vector, predicted: Vector, weights: Vector, count: int = 10) -> "Bands":
        shares = np.arange(1, count) / count
        edges = np.quantile(predicted, shares, weights=weights, method="inverted_cdf")
        band = np.unique(edges.searchsorted(predicted), return_inverse=True)[1]
        totals = np.bincount(band, weights)
        means = np.bincount(band, weights * observed) / totals
        se = np.sqrt(np.bincount(band, (weights * (observed - means[band])) ** 2)) / totals
        return cls(np.bincount(band, weights * predicted) / totals, means, se, np.bincount(band))

    @property
    def furthest_off(self) -> Indices:
        """The groups, by falling miss relative to their prediction."""
        misses = np.abs(self.observed - self.predicted) / np.maximum(self.predicted, 1e-150)
        return np.argsort(-misses, kind="stable")


def roc(marks: Vector, scores: Vector, weights: Vector) -> tuple[Vector, Vector, float]:
    """The false and true positive rates as the threshold falls, and the area under them."""
    from sklearn.metrics import roc_curve  # slow to import

    false, true, _ = roc_curve(marks, scores, sample_weight=weights)
    return false, true, float(np.trapezoid(true, false))


def confusion(marks: Matrix, chances: Matrix, weights: Vector) -> Matrix:
    """(actual class, likeliest class): the weight of rows. Both arguments have a column a class."""
    count = marks.shape[1]
    cells = marks.argmax(axis=1) * count + chances.argmax(axis=1)
    return np.bincount(cells, weights, count**2).reshape(count, count).astype(float)


def plot_predictions(
    observed: Vector, predicted: Vector, name: str, logarithmic: bool, ax: Axes | None
) -> Axes:
    name = style.short_name(name)
    ax = style.canvas(ax, f"Actual against predicted {name}")
    at = style.thinned(observed - predicted)
    ax.scatter(predicted[at], observed[at], color=BLUE, **style.point_marks(len(at)))
    ends = [min(observed.min(), predicted.min()), max(observed.max(), predicted.max())]
    ax.plot(ends, ends, color=DARK, linewidth=0.9)
    style.label_axes(ax, f"Predicted {name}", f"Actual {name}")
    if logarithmic and ends[1] > 10 * ends[0]:
        style.log_scale(ax, "x", ends)
        style.log_scale(ax, "y", ends)
    return ax


def plot_calibration(bands: Bands, what: str, chances: bool, ax: Axes | None) -> Axes:
    ax = style.canvas(ax, "Calibration")
    ends = [0, 1 if chances and bands.predicted.max() > 0.5 else bands.predicted.max()]
    ax.plot(ends, ends, color=DARK, linewidth=0.9)
    marks: dict[str, Any] = {"color": BLUE, "ecolor": GREY, "markersize": 4.5}
    ax.errorbar(bands.predicted, bands.observed, 2 * bands.se, fmt="o", **marks)
    what = style.short_name(what)
    if chances:
        style.label_axes(ax, f"Predicted chance of {what}", f"Share that were {what}")
        _in_percent(ax)
    else:
        style.label_axes(ax, f"Average predicted {what}", f"Average actual {what}")
    return ax


def plot_roc(curves: list[tuple[Vector, Vector, float]], what: str, ax: Axes | None) -> Axes:
    ax = style.canvas(ax, "ROC curve")
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.9, linestyle="--")
    for false, true, _ in curves:
        at = np.linspace(0, len(true) - 1, min(len(true), _MOST_VERTICES)).round().astype(int)
        ax.plot(false[at], true[at], color=BLUE, linewidth=1.8 if len(curves) == 1 else 0.9)
    style.label_axes(
        ax, "Share of the others wrongly flagged", f"Share of {style.short_name(what)} caught"
    )
    _in_percent(ax)
    return ax


def plot_in_order(errors: Vector, weights: Vector, order: str, ax: Axes | None) -> Axes:
    """The errors are in that order already."""
    ax = style.canvas(ax, "Errors in order")
    x, at = np.arange(1, len(errors) + 1), style.thinned(errors)
    ax.axhline(0, color=DARK, linewidth=0.9)
    ax.scatter(x[at], errors[at], color=BLUE, **style.point_marks(len(at)))
    starts = np.arange(0, len(x), max(len(x) // _STRETCHES, 5))
    middles, means = (
        np.add.reduceat(weights * values, starts) / np.add.reduceat(weights, starts)
        for values in (x, errors)
    )
    ax.plot(middles, means, color=RED, linewidth=1.4, label="Average of nearby rows")
    style.label_axes(ax, f"Rows in order of {order}", "Actual \N{MINUS SIGN} predicted")
    style.legend(ax)
    return ax


def _in_percent(ax: Axes) -> None:
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
