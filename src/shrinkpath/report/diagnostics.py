"""Residual diagnostics."""

import numpy as np
from matplotlib.axes import Axes
from scipy import special

from shrinkpath.analysis.residuals import Residuals
from shrinkpath.linalg.arrays import Indices, Vector
from shrinkpath.report import style
from shrinkpath.report.style import BLUE, DARK, GREY, RED

KINDS = ("residuals", "qq", "spread")

_NAMED_ROWS = 3
_FEWEST_FOR_TREND = 20


def plot_residuals(
    residuals: Residuals, kind: str, ax: Axes | None, name: str, response: int = 0
) -> Axes:
    """Residuals or their size against predictions, or residuals against normal quantiles."""
    predicted, weights = residuals.predicted[:, response], residuals.weights
    errors = (residuals.observed[:, response] - predicted) * np.sqrt(weights / weights.mean())
    scaled = errors / (np.sqrt(np.mean(errors**2)) or 1.0)
    noun = "Held-out residuals" if residuals.held_out else "Residuals"
    weighted = ", weighted" if np.ptp(weights) else ""
    x, x_label = predicted, f"Predicted {style.short_name(name)}"

    if kind == "qq":
        ax = style.canvas(ax, f"{noun} against the normal distribution")
        x, y = special.ndtri((scaled.argsort().argsort() + 0.5) / len(scaled)), scaled
        style.label_axes(ax, "Normal quantile", f"Residual / RMSE{weighted}")
        low, high = np.quantile(scaled, [0.25, 0.75])
        slope = (high - low) / (2 * special.ndtri(0.75))
        ax.axline((0, (low + high) / 2), slope=slope, color=GREY, linewidth=0.8)
    elif kind == "spread":
        ax, y = style.canvas(ax, f"{noun}: scale and location"), np.sqrt(np.abs(scaled))
        style.label_axes(ax, x_label, f"√|residual / RMSE|{weighted}")
    else:
        ax, y = style.canvas(ax, f"{noun} against predictions"), errors
        style.label_axes(ax, x_label, f"Observed \N{MINUS SIGN} predicted{weighted}")
        ax.axhline(0, color=GREY, linewidth=0.6)

    shown = style.thinned(errors)
    ax.scatter(x[shown], y[shown], color=BLUE, **style.point_marks(len(shown)))
    if kind != "qq":
        _draw_trend(ax, x, y)
    ax.margins(0.06)
    worst = shown[np.argsort(-np.abs(errors[shown]), kind="stable")[:_NAMED_ROWS]]
    _name_rows(ax, x[worst], y[worst], residuals.rows[worst])
    return ax


def _draw_trend(ax: Axes, x: Vector, y: Vector) -> None:
    """A local straight line through the nearest rows, as loess draws it."""
    step = 1 + len(x) // style.MOST_POINTS
    x, y = x[::step], y[::step]
    if len(np.unique(x)) < _FEWEST_FOR_TREND:
        return
    grid = np.linspace(np.quantile(x, 0.01), np.quantile(x, 0.99), 40)
    offsets = x - grid[:, None]
    reach = np.quantile(np.abs(offsets), 2 / 3, axis=1, keepdims=True) + 1e-3 * np.ptp(x)
    offsets /= reach
    roots = np.clip(1 - np.abs(offsets) ** 3, 0, None) ** 1.5
    lines = np.linalg.pinv(np.stack((roots, roots * offsets), axis=-1))
    ax.plot(grid, (lines[:, 0] * roots) @ y, color=RED, linewidth=1.4, label="Local trend")
    style.legend(ax)


def _name_rows(ax: Axes, x: Vector, y: Vector, numbers: Indices) -> None:
    """Labels point to the middle, and one that would cover another is left out."""
    (left, right), (low, high) = ax.get_xlim(), ax.get_ylim()
    places = np.column_stack(((x - left) / (right - left), (y - low) / (high - low)))
    for rank, place in enumerate(places):
        if not (np.abs(places[:rank] - place) < [0.15, 0.04]).all(axis=1).any():
            ax.plot(x[rank], y[rank], "o", color=BLUE, markeredgecolor=DARK, markersize=4.5)
            side, offset = ("right", -5) if place[0] > 0.5 else ("left", 5)
            ax.annotate(
                f"row {numbers[rank]}",
                (x[rank], y[rank]),
                (offset, 5 if place[1] > 0.5 else -5),
                textcoords="offset points",
                ha=side,
                va="center",
                fontsize=style.SMALL,
                color=DARK,
            )
