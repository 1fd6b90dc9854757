"""The effect of one input, in words and with its curve or all its levels."""

import math
from functools import partial

import numpy as np

from shrinkpath.estimators.effects import Points
from shrinkpath.linalg.arrays import Indices, Vector
from shrinkpath.report.amounts import quantile
from shrinkpath.report.blocks import Block, Figure, Number, bars, table
from shrinkpath.report.effects import plot_effect
from shrinkpath.report.sections.subject import Subject, quantity, share

_OPEN_LEVELS = 30
_MARKS = (0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99)


def target(subject: Subject, output: int) -> str:
    name = subject.effects.target(output)
    return f"the odds of {name!r}" if subject.effects.classes else name


def of_input(
    subject: Subject, name: str, output: int, plot: bool, span: float
) -> tuple[str, list[Block]]:
    """A word for the effect's shape, and its description. A full bar is at least `span`."""
    try:
        (points,), values, base = subject.effects.effect(name)
    except ValueError as reason:
        return "", [str(reason)]
    shared = any(name in pair for pair in subject.effects.pairs)
    remark = " It also depends on other inputs, so this is an average." * shared
    if base is not None:
        line, levels = _of_levels(subject, points, values[:, output], base, output, span)
        return "by level", [line + remark, *levels]
    known, y = ~np.isnan(points.values), values[:, output]
    marks = [quantile(np.arange(known.sum()), points.shares[known], mark) for mark in _MARKS]
    at = np.unique(marks).astype(int) if known.sum() > len(_MARKS) else np.flatnonzero(known)
    at = at if len(at) > 1 else np.array([0, known.sum() - 1])
    shape, line = _in_words(subject, points.values[known], y[known], at, output)
    own = points.shares @ (y - points.shares @ y) ** 2
    position = subject.effects.encoding.inputs.index(name)
    if shared and own < subject.effects.variances[position, output] / 4:
        shape = "depends on others"
        remark = " That is only an average: it matters mostly with other inputs."
    if plot and known.sum() > 2:
        caption = "Measured from the average row."
        caption += " The grey marks show where the rows lie." * points.observed
        return shape, [
            line + remark,
            Figure(partial(plot_effect, subject.effects, name, output), caption),
        ]
    at = np.append(at, np.flatnonzero(~known))
    labels = ["missing" if math.isnan(x) else quantity(x) for x in points.values[at]]
    drawn = bars(y[at], [subject.change(value) for value in y[at]], span)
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
    first, last = (at[0], at[-1]) if np.ptp(y[at[0] : at[-1] + 1]) > slack else (0, len(x) - 1)
    tails = _tails(x, y, first, last)
    where = ", where most rows lie" if last - first < len(x) - 1 else ""
    x, y = x[first : last + 1], y[first : last + 1]
    span = f"From {quantity(x[0], 3)} to {quantity(x[-1], 3)}{where}"
    beyond = "".join(line for _, line in tails)
    low, high = y.argmin(), y.argmax()
    if abs(y[-1] - y[0]) >= 0.9 * np.abs(np.diff(y)).sum():
        line = f"{span}, it {subject.moves(what, y[-1] - y[0])}, along a curve.{beyond}"
        if any(rises != (y[-1] > y[0]) for rises, _ in tails):
            return "up and down", line
        return "curves up" if y[-1] > y[0] else "curves down", line
    line = (
        f"{span}, its effect on {what} is lowest near {quantity(x[low], 3)} and highest near "
        f"{quantity(x[high], 3)}, a difference of {subject.change(y[high] - y[low])}."
    )
    return "up and down", line + beyond


def _tails(x: Vector, y: Vector, first: int, last: int) -> list[tuple[bool, str]]:
    """For each end that moves visibly in the plot: whether it rises with x, and a sentence."""
    found = []
    for side, step, edge in (("Below", -1, first), ("Above", 1, last)):
        changes = y[edge::step] - y[edge]
        far = edge + step * int(np.abs(changes).argmax())
        change, is_extreme = y[far] - y[edge], y[far] in (y.min(), y.max())
        if abs(change) > np.ptp(y) * (0.03 if is_extreme else 0.1):
            way = "high" if change > 0 else "low"
            line = f" {side} {quantity(x[edge], 3)}, where rows are few, it goes {way}er"
            line += f", and is {way}est of all near {quantity(x[far], 3)}." if is_extreme else "."
            found.append((bool(step * change > 0), line))
    return found


def _of_levels(
    subject: Subject, points: Points, values: Vector, base: int, output: int, span: float
) -> tuple[str, list[Block]]:
    labels, model = points.labels or [], subject.model
    order = np.argsort(-values, kind="stable")
    texts = ["base" if k == base else subject.change(values[k]) for k in order]
    rows = points.shares[order] * model.n_samples_
    counts = model.total_weight_ == model.n_samples_ and np.allclose(rows, rows.round())
    sizes = [f"{size:,.0f}" if counts else share(size / model.n_samples_) for size in rows]
    columns = {
        "Level": [labels[k] for k in order],
        "Effect": bars(values[order], texts, span),
        "Rows" if counts else "Share": [*map(Number, sizes)],
    }
    line = f"The change in {target(subject, output)} at each level, against {labels[base]!r}."
    line += " Levels with few rows are uncertain." * bool(rows.min() < 10)
    return line, table(columns, _OPEN_LEVELS, rest="effect(name)")
