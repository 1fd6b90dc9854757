"""Coefficient paths, and the score of each fit along them."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy.optimize import isotonic_regression

from shrinkpath.estimators import parameters
from shrinkpath.estimators.path import Path
from shrinkpath.families.base import Family
from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.report import style
from shrinkpath.report.style import AS_TEXT, BLUE, COLOURS, DARK, GREY, PALE, RED, SMALL
from shrinkpath.report.words.fit import SCORE_NAMES
from shrinkpath.tuning.scores import Curve

PARAMETERS = {
    "alpha": "Penalty (alpha)",
    "k": "Number of terms",
    "n_steps": "Steps",
    "n_moves": "Moves",
    "n_components": "Number of components",
    "rank": "Rank",
}

_MOST_LABELS = 12
_MOST_FITS = 400
_GREY_LINES = 400
_MOST_ERROR_BARS = 150
# More lines than this make a vector file large and slow, so they are drawn as an image.
_MOST_VECTOR_LINES = 100


class _Abscissa(NamedTuple):
    values: Vector
    label: str
    falling: bool = False
    counts: bool = False

    def apply(self, ax: Axes, label: str, logarithmic: bool = True) -> None:
        """Whatever the scale, the simplest model is on the left."""
        style.label_axes(ax, self.label, label)
        if self.falling and logarithmic and (self.values > 0).all():
            style.log_scale(ax, "x", self.values)
        elif self.counts and logarithmic and self.values[-1] > 100:
            ax.set_xscale("symlog", linthresh=1, linscale=0.3)
            style.label_axes(ax, f"{self.label}, log scale", label)
            ax.xaxis.set_major_formatter("{x:,.0f}")
            ax.set_xlim(-0.2, 1.1 * self.values[-1])
        elif self.counts:
            style.whole_ticks(ax)
        ax.xaxis.set_inverted(self.falling)


def plot_coefficients(
    path: Path,
    ax: Axes | None,
    title: str,
    measure: str,
    against: str | None = None,
    response: int = 0,
    chosen: int | None = None,
) -> Axes:
    """A line for each column. The largest in the `chosen` fit, or in the last, are named."""
    effects = path.models.coef[:, response] * path.deviations
    x = _abscissa(path, effects, against)
    fits = fits_to_show(path, chosen)
    if against == "df":
        # Lines through fits that share a df would double back, so the chosen or last one stands.
        fits = fits[::-1] if chosen is None else np.append(chosen, fits[::-1])
        fits = fits[np.unique(path.df[fits], return_index=True)[1]]
    size = np.abs(effects[fits[-1] if chosen is None else chosen])
    effects, at = effects[fits], x.values[fits]
    reach = np.abs(effects).max(axis=0)
    order = np.lexsort((-reach, -size))[: np.count_nonzero(reach)]
    named, others = order[:_MOST_LABELS], order[_MOST_LABELS:]

    ax = style.canvas(ax, title + style.top_of(len(named), len(order), "naming"))
    ax.axhline(0, color=GREY, linewidth=0.6)
    # Among thousands of grey lines, the outermost and an even sample of the rest look like all.
    others = others[np.argsort(-reach[others], kind="stable")]
    others = np.union1d(others[:_GREY_LINES], others[:: 1 + len(others) // _GREY_LINES])
    lines = [np.column_stack((at, effects[:, column])) for column in others]
    rasterized = len(others) > _MOST_VECTOR_LINES
    ax.add_collection(LineCollection(lines, colors=PALE, linewidths=0.6, rasterized=rasterized))
    names = [path.names[path.models.columns[column]] for column in named]
    for rank, column in enumerate(named):
        marker = "o" if len(fits) == 1 else ""
        ax.plot(at, effects[:, column], linewidth=1.4, marker=marker, **_stroke(rank))
    x._replace(values=at).apply(ax, measure, logarithmic=x.falling and path.parameter == "alpha")
    ax.margins(x=0.01)
    if chosen is not None:
        ax.axvline(x.values[chosen], color=DARK, linestyle=":", linewidth=1.2, label="Chosen fit")
        style.legend(ax)
    _label_ends(ax, at[-1], effects[-1, named], style.short_names(names))
    if not len(named):
        style.say_empty(ax, "Every coefficient is zero.")
    return ax


def plot_curve(curve: Curve, parameter: str, ax: Axes | None, title: str, family: Family) -> Axes:
    """The score of each fit with one standard error either way, and both choices."""
    squared = family.name == "gaussian"
    name = SCORE_NAMES[curve.criterion].replace("error", "error" if squared else family.loss_name)
    ax = style.canvas(ax, f"{title}: {name}")
    finite = np.isfinite(curve.mean)
    values, mean, se = curve.values[finite], curve.mean[finite], np.nan_to_num(curve.se[finite])
    if len(values) > _MOST_ERROR_BARS:
        ax.fill_between(values, mean - se, mean + se, color=PALE, linewidth=0)
        ax.plot(values, mean, color=BLUE, linewidth=1.4)
    else:
        marks: dict[str, Any] = {"color": BLUE, "markersize": 2.5 if len(values) > 40 else 4}
        bars = se if se.any() else None
        ax.errorbar(values, mean, bars, fmt="o-", linewidth=0.8, ecolor="#B5B5B5", **marks)

    ax.axvline(curve.best, color=RED, linewidth=1.2, label=f"Minimum at {style.number(curve.best)}")
    if se.any():
        label = f"One-SE choice at {style.number(curve.one_se)}"
        ax.axvline(curve.one_se, color=DARK, linestyle="--", linewidth=1.2, label=label)
    is_error = curve.criterion in ("cv", "loo", "gcv")
    loss = "MSE" if squared and se.any() else f"Mean {family.loss_name}"
    measure = loss + " ± 1 SE" * bool(se.any()) if is_error else name
    early = parameter == "alpha" or curve.best < curve.values[-1] / 4
    _own_abscissa(parameter, values).apply(ax, measure, logarithmic=early)
    if is_error and len(mean) and mean.min() > 0:
        # Fits near saturation can be so bad that they would flatten the rest of the curve.
        top = min((mean + se).max(), 2 * (mean + se)[0])
        bottom = max((mean - se).min(), mean.min() / 2)
        if top > 8 * mean.min():
            style.log_scale(ax, "y", [bottom, top])
            ax.set_ylim(bottom / 1.1, top * 1.1)
        elif top > bottom:
            ax.set_ylim(bottom - 0.04 * (top - bottom), top + 0.04 * (top - bottom))
    style.legend(ax)
    return ax


def fits_to_show(path: Path, chosen: int | None) -> Indices:
    """Far beyond the chosen size, coefficients grow so wild that they would hide the rest."""
    stop = len(path)
    if chosen is not None and path.parameter != "alpha":
        stop = int(path.values.searchsorted(max(2 * path.values[chosen], 20), "right"))
    elif chosen is not None:
        sizes = np.count_nonzero(path.models.coef[:, 0], axis=1)
        stop = 1 + int(np.flatnonzero(sizes <= max(2 * sizes[chosen], 20))[-1])
    fits = np.linspace(0, stop - 1, min(stop, _MOST_FITS)).round().astype(np.int64)
    fits = fits if chosen is None else np.union1d(fits, chosen)
    return fits[np.isfinite(path.values[fits])]


def _own_abscissa(parameter: str, values: Vector) -> _Abscissa:
    penalty = parameter == "alpha"
    return _Abscissa(values, PARAMETERS.get(parameter, parameter), penalty, not penalty)


def _abscissa(path: Path, effects: Matrix, against: str | None) -> _Abscissa:
    if against is not None:
        parameters.option("against", against, ("penalty", "df", "fraction", "step"))
    if against == "df":
        return _Abscissa(path.df, "Degrees of freedom")
    if against == "fraction":
        norms = np.abs(effects).sum(axis=1)
        return _Abscissa(norms / (norms[-1] or 1.0), "L1 norm, as a fraction of the path's last")
    if against == "step" and path.parameter == "alpha":
        return _own_abscissa("n_steps", np.arange(len(path), dtype=float))
    if against == "penalty" and path.parameter != "alpha":
        if "alpha" not in path.details:
            raise ValueError(
                'This path has no penalty. Plot it against "step", "df" or "fraction".'
            )
        return _own_abscissa("alpha", path.details["alpha"])
    return _own_abscissa(path.parameter, path.values)


def _stroke(rank: int) -> dict[str, Any]:
    return {
        "color": COLOURS[rank % len(COLOURS)],
        "linestyle": "--" if rank >= len(COLOURS) else "-",
    }


def _label_ends(ax: Axes, x: float, ends: Vector, names: list[str]) -> None:
    """Name each line in the right margin, as near to its end as the other names allow."""
    low, high = ax.get_ylim()
    order = np.argsort(ends)
    gaps = np.arange(len(ends)) / (_MOST_LABELS + 5)
    wanted = (ends[order] - low) / (high - low) - gaps
    if len(ends):
        wanted = np.clip(isotonic_regression(wanted).x, 0.02, 0.98 - gaps[-1])
    for rank, height in zip(order, wanted + gaps, strict=True):
        leader = _stroke(rank) | {"arrowstyle": "-", "linewidth": 0.8, "relpos": (0, 0.5)}
        ax.annotate(
            names[rank],
            (x, ends[rank]),
            (1.07, height),
            textcoords="axes fraction",
            va="center",
            fontsize=SMALL,
            arrowprops=leader | {"shrinkA": 1, "shrinkB": 1, "patchA": None},
            **AS_TEXT,
        )
