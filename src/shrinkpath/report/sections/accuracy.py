"""Predictions against what happened."""

from functools import partial

import numpy as np

from shrinkpath.encoding.result_frames import unique_name
from shrinkpath.report import performance, style
from shrinkpath.report.amounts import amount, quantile
from shrinkpath.report.blocks import Block, Figure, Folded, Grid, Heading, Number, note, table
from shrinkpath.report.performance import Bands
from shrinkpath.report.sections.subject import MOST_RESPONSES, Outcomes, Subject, share

_FEWEST_FOR_BANDS = 200
_MOST_CLASSES = 30


def blocks(subject: Subject) -> list[Block]:
    if (outcomes := subject.outcomes) is None:
        return [subject.no_rows]
    found = (_of_classes if subject.family.has_classes else _of_amounts)(subject, outcomes)
    if subject.result is not None:
        found.append(note("Each row was predicted by a model that was fitted without it."))
    return found


def _of_amounts(subject: Subject, outcomes: Outcomes) -> list[Block]:
    lines: list[Block] = []
    figures, weights = [], outcomes.weights
    for k, name in enumerate(subject.responses[:MOST_RESPONSES]):
        observed, predicted = outcomes.observed[:, k], outcomes.predicted[:, k]
        by_band = len(observed) >= _FEWEST_FOR_BANDS and len(subject.responses) == 1
        if (observed == 0).mean() > 0.5 and subject.family.link_name == "log":
            by_band = True
            lines.append(
                f"{name} is 0 in {share(np.average(observed == 0, weights=weights))} of rows, so "
                "no single row can be predicted closely. Judge the model by groups of rows."
            )
        else:
            middle = quantile(observed, weights, 0.5)
            guess, own = (np.abs(observed - p) @ weights for p in (middle, predicted))
            lines.append(
                f"The model misses {name} by {amount(own / weights.sum())} on average. Always "
                f"guessing the middle value, {amount(middle)}, would miss by "
                f"{amount(guess / weights.sum())}."
            )
            if observed.min() >= 0 and (predicted < 0).any():
                lines.append(
                    f"{name} is never negative in the data, yet "
                    f"{share(np.average(predicted < 0, weights=weights))} of its predictions are, "
                    f"down to {amount(predicted.min())}. Read those as 0."
                )
            draw = partial(performance.plot_predictions, observed, predicted, name)
            caption = f"{name}: a dot for each row. Dots on the line are predicted exactly."
            figures.append(Figure(partial(draw, subject.effects.is_log), caption))
        if subject.family.name == "quantile":
            below = share(np.average(observed <= predicted, weights=weights))
            lines.append(
                f"It aims at a quantile: {below} of rows are at or below their prediction."
            )
        elif by_band:
            bands = Bands.of(observed, predicted, weights)
            caption = (
                "Rows in up to ten groups, by their prediction. A dot above the line is a group "
                "that is predicted too low. Its bar shows how far chance could move it."
            )
            figures.append(
                Figure(partial(performance.plot_calibration, bands, name, False), caption)
            )
        figures += _in_order(subject, outcomes, k, name)
    return [*lines, Grid(figures)]


def _in_order(subject: Subject, outcomes: Outcomes, k: int, name: str) -> list[Figure]:
    """Only where time was given, or was found to matter."""
    result, residuals = subject.result, subject.residuals
    if result is None or residuals is None:
        return []
    checks = [check for check in result.checks if check.kind == "time"]
    if result.validation != "time" and not checks:
        return []
    named = [column for check in checks for column in check.columns] if checks else residuals.times
    column = next((each for each in named if each in residuals.times), None)
    times = residuals.positions if column is None else residuals.times[column]
    order = np.argsort(times, kind="stable")
    errors = (outcomes.observed - outcomes.predicted)[order, k]
    along = "the data" if column is None else style.short_name(column)
    caption = f"Misses of {name} in order. A stretch above zero was predicted too low."
    draw = partial(performance.plot_in_order, errors, outcomes.weights[order], along)
    return [Figure(draw, caption)]


def _of_classes(subject: Subject, outcomes: Outcomes) -> list[Block]:
    (marks, chances, weights), classes = outcomes, subject.effects.classes
    if two := len(classes) == 2:
        what, bands = classes[1], Bands.of(marks[:, 1], chances[:, 1], weights)
    else:
        right = marks.argmax(axis=1) == chances.argmax(axis=1)
        what, bands = "the likeliest class", Bands.of(1.0 * right, chances.max(axis=1), weights)
    caption = (
        "Can its chances be taken at face value? Rows are in up to ten groups, by their predicted "
        "chance. Dots on the line mean that they can."
    )
    figures = [Figure(partial(performance.plot_calibration, bands, what, True), caption)]
    varied = [k for k in ([1] if two else range(len(classes))) if np.ptp(marks[:, k])]
    if curves := [performance.roc(marks[:, k], chances[:, k], weights) for k in varied]:
        area = np.mean([curve[2] for curve in curves])
        caption = (
            f"The ROC curve{'' if two else ' of each class'}: the more you flag, the more you "
            f"catch. The {'' if two else 'mean '}area under it is {area:.3f}, where 1 is perfect "
            "and 0.5, the dashed line, is guessing."
        )
        draw = partial(performance.plot_roc, curves, what if two else "the class")
        figures.append(Figure(draw, caption))
    figures += _in_order(subject, outcomes, 1, what) if two else []

    counts = performance.confusion(marks, chances, weights / weights.mean())
    right_shares = counts.diagonal() / np.maximum(counts.sum(axis=1), 1e-300)
    columns = {"Actual class": classes, "Right": [Number(share(s)) for s in right_shares]}
    cells = {
        unique_name(f"Said {name}", [*columns]): [Number(f"{count:,.0f}") for count in column]
        for name, column in zip(classes[:_MOST_CLASSES], counts.T, strict=False)
    }
    rule = "Each row is put in its likeliest class."
    rule += " Rows count by their weight." if np.ptp(weights) else ""
    found: list[Block] = [Grid(figures), Heading("Which classes are confused"), rule]
    if len(classes) <= 4:
        return found + table(columns | cells)
    mistakes = counts - np.diag(counts.diagonal())
    usual = [classes[row.argmax()] if row.any() else "" for row in mistakes]
    found += table(columns | {"Most often taken for": usual}, 12)
    if len(classes) <= _MOST_CLASSES:
        found.append(Folded("The whole confusion table", table({"Actual class": classes} | cells)))
    return found
