"""The effect of one input, in words and with its curve or all its levels."""

import math
from functools import partial

import numpy as np

from shrinkpath.estimators.effects import Points
from shrinkpath.linalg.arrays import Indices, Vector
from shrinkpath.report.blocks import Block, Figure, Number, bars, table
from shrinkpath.report.effects import plot_effect
from shrinkpath.report.performance import quantile
from shrinkpath.report.sections.subject import Subject, quantity, share

_OPEN_LEVELS = 30
_MARKS = (0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99)


def target(subject: Subject, output: int) -> str:
    name = subject.effects.target(output)
    return f"the odds of {name!r}" if subject.effects.classes else name


def of_input(subject: Subject, name: str, output: int, plot: bool) -> tuple[str, list[Block]]:
    """A word for the effect's shape, and its description."""
    try:
        (points,), values, base = subject.effects.effect(name)
    except ValueError as reason:
        return "", [str(reason)]
    shared = any(name in pair for pair in subject.effects.pairs)
    remark = " It also depends on other inputs, so this is an average." * shared
    if base is not None:
        return "by level", _of_levels(subject, points, values[:, output], base, output, remark)
    known, y = ~np.isnan(points.values), values[:, output]
    marks = [quantile(np.arange(known.sum()), points.shares[known], mark) for mark in _MARKS]
    at = np.unique(marks).astype(int) if known.sum() > len(_MARKS) else np.flatnonzero(known)
    at = at if len(at) > 1 else np.array([0, known.sum() - 1])
    shape, line = _in_words(subject, points.values[known], y[known], at, output)
    own = points.shares @ (y - points.shares @ y) ** 2
    position = subject.effects.encoding.inputs.index(name)
    if shared and own < subject.effects.variances[position, output] / 4:
        shape, remark = "in pairs", " That is only an average: it matters mostly with other inputs."
    if plot and known.sum() > 2:
        caption = "Measured from the average row."
        caption += " The grey marks show where the rows lie." * points.observed
        return shape, [
            line + remark,
            Figure(partial(plot_effect, subject.effects, name, output), caption),
        ]
    at = np.append(at, np.flatnonzero(~known))
    labels = ["missing" if math.isnan(x) else quantity(x) for x in points.values[at]]
    drawn = bars(y[at], [subject.change(value) for value in y[at]])
    return shape, [line + remark, *table({"At": labels, "Against the average row": drawn})]


def _in_words(subject: Subject, x: Vector, y: Vector, at: Indices, output: int) -> tuple[str, str]:
    what, slack = target(subject, output), 1e-9 * np.ptp(y)
    if not slack:
        return "flat", f"By itself it does not move {what}."
    if len(x) == 2:
        line = f"Going from {quantity(x[0])} to {quantity(x[1])} "
        return "rises" if y[1] > y[0] else "falls", f"{line}{subject.moves(what, y[1] - y[0])}."
    slope = (y[-1] - y[0]) / (x[-1] - x[0])
    if np.abs(y[0] + slope * (x - x[0]) - y).max() <= 1e3 * slack:
        # A round step that is common in the data, and does not multiply beyond comprehension.
        reach = min(np.ptp(x[at]) / 2, 2 / abs(slope) if subject.effects.is_ratio else math.inf)
        step = 10.0 ** math.floor(math.log10(reach if (x % 1).any() else max(reach, 1)))
        line = f"Each extra {quantity(step)} {subject.moves(what, slope * step)}."
        return "rises" if slope > 0 else "falls", line
    inner = slice(at[0], at[-1] + 1)
    x, y = x[inner], y[inner]
    low, high = y.argmin(), y.argmax()
    if abs(y[-1] - y[0]) >= 0.9 * np.abs(np.diff(y)).sum():
        span = f"From {quantity(x[0], 3)} to {quantity(x[-1], 3)}"
        line = f"{span}, it {subject.moves(what, y[-1] - y[0])}, along a curve."
        return "curves up" if y[-1] > y[0] else "curves down", line
    line = (
        f"Its effect on {what} is lowest near {quantity(x[low], 2)} and highest near "
        f"{quantity(x[high], 2)}, a difference of {subject.change(y[high] - y[low])}."
    )
    return "up and down", line


def _of_levels(
    subject: Subject, points: Points, values: Vector, base: int, output: int, remark: str
) -> list[Block]:
    labels, model = points.labels or [], subject.model
    order = np.argsort(-values, kind="stable")
    texts = ["base" if k == base else subject.change(values[k]) for k in order]
    rows = points.shares[order] * model.n_samples_
    counts = model.total_weight_ == model.n_samples_ and np.allclose(rows, rows.round())
    sizes = [f"{size:,.0f}" if counts else share(size / model.n_samples_) for size in rows]
    columns = {
        "Level": [labels[k] for k in order],
        "Effect": bars(values[order], texts),
        "Rows" if counts else "Share": [*map(Number, sizes)],
    }
    line = f"The change in {target(subject, output)} at each level, against {labels[base]!r}."
    line += " Levels with few rows are uncertain." * bool(rows.min() < 10)
    return [line + remark, *table(columns, _OPEN_LEVELS, rest="effect(name)")]
