"""The rows that the model gets most wrong, and what is unusual about each."""

from typing import Any

import numpy as np
from scipy import special

from shrinkpath.analysis.residuals import Residuals
from shrinkpath.encoding.messages import counted
from shrinkpath.encoding.numeric import dense_blocks
from shrinkpath.encoding.surprises import unreported
from shrinkpath.estimators.effects import Points
from shrinkpath.report.amounts import amount
from shrinkpath.report.blocks import Block, Number, note, table
from shrinkpath.report.performance import Bands
from shrinkpath.report.sections.subject import Outcomes, Subject, quantity, share

_RARE = 0.01
_MOST_REMARKS, _MOST_INPUTS = 3, 40
_FAR_IN_DEVIATIONS = 2.5


def blocks(subject: Subject) -> list[Block]:
    residuals, outcomes = subject.residuals, subject.outcomes
    if residuals is None or outcomes is None:
        return [subject.no_rows]
    if residuals.are_rounding:
        return ["Nowhere in these rows: the predictions are exact, up to rounding."]
    if subject.rare_events is not None:
        return _of_groups(subject.responses[0], subject.rare_events)
    if residuals.from_file:
        label, numbering = "Row in file", "as a spreadsheet shows them, counting the header"
    else:
        label, numbering = "Row (from 0)", "by their position in the data, where the first is 0"
    columns: dict[str, Any] = {label: [str(row) for row in residuals.rows[residuals.worst]]}
    columns |= _misses(subject, residuals, outcomes)
    return [
        _how_much(subject, residuals),
        *table(columns, remarks=_remarks(subject, residuals)),
        note(f"Rows are numbered {numbering}. Check these for mistakes in the data."),
    ]


def _of_groups(name: str, bands: Bands) -> list[Block]:
    """A row with a rare event is always far from its prediction, and is no mistake."""
    order = bands.furthest_off
    observed, predicted = bands.observed[order], bands.predicted[order]
    # A group without events has no spread of its own, so a count's is the least.
    least = np.where(observed == 0, np.sqrt(predicted / bands.counts[order]), 0)
    is_clear = np.abs(observed - predicted) > 2 * np.maximum(bands.se[order], least)
    columns = {
        "Group": [str(k + 1) for k in order],
        "Rows": [Number(f"{count:,}") for count in bands.counts[order]],
        "Actual": observed,
        "Predicted": predicted,
        "Could be chance": ["no" if clear else "yes" for clear in is_clear],
    }
    return [
        f"These are the averages of {name} in groups of rows, with those furthest off in "
        "proportion first. Group 1 has the lowest predictions.",
        *table(columns),
    ]


def _how_much(subject: Subject, residuals: Residuals) -> str:
    shares, worst = residuals.shares, residuals.worst
    line = f"These are the {len(worst)} worst of {counted(len(shares), 'row')}"
    line += ", judged by the ratio of predicted to actual." if subject.effects.is_log else "."
    if subject.family.name != "gaussian" or len(worst) == len(shares):
        return line
    line += f" They hold {shares[worst].sum():.0%} of all the error, when large misses count extra"
    if len(subject.responses) > 1:
        return f"{line}."
    # A few rows always hold much of the error, so the share means little by itself.
    usual = special.chdtrc(3, special.chdtri(1, len(worst) / len(shares)))
    return f"{line}. With ordinary, bell-shaped errors, expect about {usual:.0%}."


def _misses(subject: Subject, residuals: Residuals, outcomes: Outcomes) -> dict[str, Any]:
    worst = residuals.worst
    observed, predicted = outcomes.observed[worst], outcomes.predicted[worst]
    if classes := subject.effects.classes:
        return {
            "Actual": [classes[k] for k in observed.argmax(axis=1)],
            "Likeliest": [classes[k] for k in predicted.argmax(axis=1)],
            "Chance given to the actual": [Number(share(p)) for p in (observed * predicted).sum(1)],
        }
    which = np.abs(residuals.observed - residuals.predicted)[worst].argmax(axis=1)
    observed, predicted = (each[np.arange(len(worst)), which] for each in (observed, predicted))
    several = len(subject.responses) > 1
    return ({"Worst for": [subject.responses[k] for k in which]} if several else {}) | {
        "Actual": observed,
        "Predicted": predicted,
        "Prediction is": [
            Number(f"{amount(abs(miss))} too {'high' if miss > 0 else 'low'}")
            for miss in predicted - observed
        ],
    }


def _remarks(subject: Subject, residuals: Residuals) -> list[str]:
    """For each row, its rare values among the inputs that matter most."""
    if residuals.worst_inputs is None:
        return []
    effects, encoding = subject.effects, subject.effects.encoding
    with unreported():
        numbers, codes = encoding.read(residuals.worst_inputs)
    numbers = np.vstack([*dense_blocks(numbers)])
    sizes = effects.variances.sum(axis=1)
    found: list[list[str]] = [[] for _ in numbers]
    main: list[list[str]] = [[] for _ in numbers]
    for j in np.argsort(-sizes, kind="stable")[
        : min(np.count_nonzero(sizes), _MOST_INPUTS)
    ].tolist():
        points = effects.points(encoding.inputs[j])
        values = codes[j] if j in codes else numbers[:, j - sum(k < j for k in codes)]
        deviation = _deviation(subject, points)
        for remarks, plain, value in zip(found, main, values.tolist(), strict=True):
            plain.append(f"{points.name} is {_said(points, value)}")
            if remark := _unusual(points, value, deviation):
                remarks.append(f"{points.name} is {remark}")
    return [
        ("Unusual: " if rare else "Nothing unusual: ")
        + "; ".join((rare or plain)[:_MOST_REMARKS])
        + "."
        for rare, plain in zip(found, main, strict=True)
        if plain
    ]


def _deviation(subject: Subject, points: Points) -> float:
    """Of an input whose distribution was not recorded."""
    names = subject.effects.encoding.names
    known = not points.observed and points.name in names
    return subject.model.deviations_[names.index(points.name)] if known else np.inf


def _said(points: Points, value: float) -> str:
    if points.labels is not None:
        return repr(points.labels[int(value)]) if value >= 0 else "a level never seen before"
    return "missing" if np.isnan(value) else quantity(value)


def _unusual(points: Points, value: float, deviation: float) -> str:
    if points.labels is not None:
        part = points.shares[int(value)] if value >= 0 else 0
        return f"{_said(points, value)} ({share(part)} of rows)" if part <= _RARE else ""
    known = ~np.isnan(points.values)
    if np.isnan(value):
        return "missing" if points.shares[~known].sum() <= 5 * _RARE else ""
    x, shares = points.values[known], points.shares[known] / points.shares[known].sum()
    if not points.observed:
        distance = (value - x @ shares) / (deviation or np.inf)
        high, low = distance > _FAR_IN_DEVIATIONS, distance < -_FAR_IN_DEVIATIONS
    else:
        near = np.isclose(x, value, rtol=1e-9, atol=0)
        high, low = (shares[side | near].sum() <= _RARE for side in (x > value, x < value))
    return f"{quantity(value)} (very {'high' if high else 'low'})" if high or low else ""
