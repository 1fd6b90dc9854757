"""The directions of ridge regression and of the component methods."""

import numpy as np
from matplotlib.axes import Axes

from shrinkpath.analysis.residuals import Rows
from shrinkpath.estimators.components import ComponentEstimator
from shrinkpath.linalg.arrays import Vector
from shrinkpath.report import style
from shrinkpath.report.columns import plot_by_column
from shrinkpath.report.style import BLUE, GREY


def plot_shrinkage(factors: Vector, ax: Axes | None, title: str) -> Axes:
    """ESL Figure 3.17."""
    ax = style.canvas(ax, title)
    marker = "o" if len(factors) <= 80 else ""
    ax.plot(np.arange(1, len(factors) + 1), factors, color=BLUE, marker=marker, markersize=3.5)
    ax.set_ylim(0, 1.03)
    style.whole_ticks(ax)
    style.label_axes(ax, "Principal direction, by falling variance", "Share of least squares kept")
    return ax


def plot_loadings(model: ComponentEstimator, ax: Axes | None, title: str) -> Axes:
    """Of the first two components."""
    series = {_component(model, k): line for k, line in enumerate(model.x_loadings_.T[:2])}
    measure = "Loading" if len(series) > 1 else "Loading on component 1"
    return plot_by_column(model.coef_names_, series, ax, title, measure)


def plot_scores(
    model: ComponentEstimator, rows: Rows, response: int, ax: Axes | None, title: str
) -> Axes:
    """The first two components, coloured by the response; or the only one against it."""
    ax = style.canvas(ax, title)
    at = rows.counting
    at = at[:: 1 + len(at) // style.MOST_POINTS]
    scores = rows.X[at] @ model.x_rotations_[:, :2] - model.x_mean_ @ model.x_rotations_[:, :2]
    y, name = rows.Y[at, response], style.short_name(model.response_names_[response])
    marks = style.point_marks(len(at))
    ax.axvline(0, color=GREY, linewidth=0.6, zorder=0)
    if scores.shape[1] == 1:
        ax.scatter(scores[:, 0], y, color=BLUE, **marks)
        style.label_axes(ax, _component(model, 0), name)
        return ax
    ax.axhline(0, color=GREY, linewidth=0.6, zorder=0)
    marks["alpha"] = 1
    points = ax.scatter(scores[:, 0], scores[:, 1], c=y, cmap="viridis", **marks)
    style.colour_bar(ax, points, name)
    style.label_axes(ax, _component(model, 0), _component(model, 1))
    return ax


def _component(model: ComponentEstimator, k: int) -> str:
    return f"Component {k + 1} ({model.x_variance_ratio_[k]:.0%} of X variance)"
