"""Subsets by size: their RSS, their criteria, and which terms are in."""

import math

import numpy as np
from matplotlib.axes import Axes

from shrinkpath.estimators.path import Path
from shrinkpath.report import style
from shrinkpath.report.paths import PARAMETERS, fits_to_show
from shrinkpath.report.style import BLUE, COLOURS, DARK, GREY, RED
from shrinkpath.tuning.criteria import information, profile_deviance

_MOST_TERMS = 25
_MOST_SIZES = 60


def plot_rss(path: Path, ax: Axes | None, title: str) -> Axes:
    """ESL Figure 3.5, with whatever runners-up the search kept."""
    loss = "residual sum of squares" if path.family.name == "gaussian" else path.family.loss_name
    ax = _by_size(path, style.canvas(ax, title), loss.capitalize())
    ax.plot(path.values, path.rss, "o-", color=BLUE, markersize=3.5, label="On the path", zorder=3)
    unproven = _shade_unproven(path, ax)
    others = path.details.get("subset_rss", np.empty((len(path), 1)))[:, 1:]
    if others.size:
        sizes = np.repeat(path.values, others.shape[1])
        ax.plot(sizes, others.ravel(), ".", color=GREY, markersize=4, label="Runners-up")
    if others.size or unproven:
        style.legend(ax)
    ax.set_ylim(bottom=0)
    return ax


def plot_criteria(path: Path, n: int, intercept: bool, ax: Axes | None, title: str) -> Axes:
    """AIC, BIC and Cp less their minima, which are marked."""
    ax = _by_size(path, style.canvas(ax, title), "Excess over the lowest shown")
    used = path.df + intercept
    # Near saturation the criteria fall without bound, and say nothing about prediction.
    shown = (path.rss > 0) & ((used <= n / 2) | (path.encoding.n_inputs < n - 1)) & (used < n)
    sizes, rss, used = path.values[shown], path.rss[shown], used[shown]
    if not shown.any():
        style.say_empty(ax, "Every fit is exact.")
        return ax
    deviance = profile_deviance(rss, n)
    criteria = {name.upper(): information(name, deviance, used, n) for name in ("aic", "bic")}
    if path.parameter == "k" and sizes[-1] == path.encoding.n_inputs:
        criteria["Cp"] = information("cp", rss / rss[-1] * (n - used[-1]), used, n)
    for (name, score), colour, marker in zip(criteria.items(), COLOURS, "os^", strict=False):
        best, excess = sizes[score.argmin()], score - score.min()
        falling = best == sizes[-1] and not shown[-1]
        label = f"{name}: still falling" if falling else f"{name}: lowest at {best:g}"
        ax.plot(sizes, excess, marker=marker, color=colour, ms=3.5, linewidth=1, label=label)
        if not falling:
            ax.plot(best, 0, marker, color=colour, markersize=9, fillstyle="none")
    _shade_unproven(path, ax, sizes[-1])
    style.legend(ax)
    if not shown[-1] and all(score.argmin() == len(sizes) - 1 for score in criteria.values()):
        return ax  # With no minimum, a log scale would draw a cliff where the plot merely stops.
    # The first few terms gain so much that the differences that matter would be invisible.
    ax.set_yscale("symlog", linthresh=10)
    ax.yaxis.label.set_text("Excess over the lowest, log scale above 10")
    ax.yaxis.set_major_formatter("{x:g}")
    top = ax.get_ylim()[1]
    ax.set_yticks([tick for tick in (0, 2, 5, *10 ** np.arange(1, 9)) if tick < top])
    ax.set_ylim(bottom=-0.8)
    return ax


def plot_subsets(path: Path, ax: Axes | None, title: str, chosen: int | None = None) -> Axes:
    """A row for each term, and a mark at each size whose model has it."""
    fits = fits_to_show(path, chosen)[: max(_MOST_SIZES, (chosen or 0) + 1)]
    effects = path.models.coef[fits, 0] * path.deviations
    term_of = path.encoding.structure.terms[path.models.columns]
    terms = np.unique(term_of[effects.any(axis=0)])
    inside = np.array([effects[:, term_of == term].any(axis=1) for term in terms])
    inside = inside.reshape(len(terms), len(fits))
    order = np.lexsort((-inside.sum(axis=1), inside.argmax(axis=1)))[:_MOST_TERMS]

    ax = style.canvas(ax, title + style.top_of(len(order), len(terms), "first"), len(order) + 1)
    _by_size(path, ax, "")
    rows, places = np.nonzero(inside[order])
    side = min(7.5, 230 / len(fits))
    ax.plot(path.values[fits][places], rows, "s", color=BLUE, markersize=side, label="In the model")
    ax.set_xlim(path.values[fits[0]] - 0.6, path.values[fits[-1]] + 0.6)
    style.name_rows(ax, [path.encoding.term_names[term] for term in terms[order]])
    unproven = _shade_unproven(path, ax, path.values[fits[-1]])
    if chosen is not None:
        at = path.values[chosen]
        ax.axvspan(
            at - 0.5, at + 0.5, facecolor=(RED, 0.15), edgecolor=DARK, lw=0.6, label="Chosen"
        )
    if chosen is not None or unproven:
        style.legend(ax)
    return ax


def _shade_unproven(path: Path, ax: Axes, last: float = math.inf) -> bool:
    """Shade the sizes up to `last` that best subset only searched. False if there are none."""
    sizes = path.values[~getattr(path, "proven", np.ones(len(path), bool)) & (path.values <= last)]
    if len(sizes):
        ax.axvspan(
            sizes[0] - 0.5, sizes[-1] + 0.5, color=(GREY, 0.2), lw=0, label="Not proven best"
        )
    return len(sizes) > 0


def _by_size(path: Path, ax: Axes, label: str) -> Axes:
    style.label_axes(ax, PARAMETERS.get(path.parameter, path.parameter), label)
    if path.parameter == "alpha":
        ax.invert_xaxis()
    else:
        style.whole_ticks(ax)
    return ax
