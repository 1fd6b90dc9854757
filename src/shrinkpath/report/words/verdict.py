"""The conclusion of a comparison, in the response's own units."""

import math

import numpy as np

from shrinkpath.analysis.checks.check import Check
from shrinkpath.analysis.comparison import Comparison
from shrinkpath.analysis.registry import BASELINE
from shrinkpath.analysis.residuals import Residuals
from shrinkpath.report.amounts import amount, percent, quantile
from shrinkpath.tuning.scores import mean_and_se

_MOST_RESPONSES = 8
_NEW_ROWS = {
    "shuffled": "new rows",
    "time": "the rows that come next",
    "groups": "rows of new groups",
    "given": "rows like those held out",
}
_NOT_CHECKED = (
    "The rows were read in blocks, so they were not checked for time order, groups, copies, "
    "outliers or codes."
)


def verdict(result: Comparison) -> list[str]:
    """A leak comes first, since it makes the rest meaningless."""
    leaks = [_finding(result, check) for check in result.checks if check.kind == "leak"]
    others = [_finding(result, check) for check in result.checks if check.kind != "leak"]
    return [
        *leaks,
        *(_of_classes(result) if result.family.has_classes else _typical_misses(result)),
        _advice(result),
        *_in_proportion(result),
        *(note for note in result.models[result.best_method].notes_ if note not in result.notes),
        *_straight_line(result),
        *_yardsticks(result),
        _expectation(result),
        *others,
        *([_NOT_CHECKED] if result.residuals is None else []),
    ]


def _of_classes(result: Comparison) -> list[str]:
    own, guess = result.class_scores[result.best_method], result.class_scores[BASELINE]
    return [
        f"The likeliest class is right for {own.accuracy:.1%} of held-out rows. Always guessing "
        f"the commonest is right for {guess.accuracy:.1%}.",
        f"The AUC is {own.auc:.3f}, where 0.5 is chance and 1 is perfect. The probabilities are "
        f"off by {amount(100 * own.calibration, 2)} points in 100, on average.",
    ]


def _of_rare_events(name: str, held_out: Residuals) -> str:
    """Most rows have 0, so a typical error says little. What counts is to tell risks apart."""
    order = held_out.predicted[:, 0].argsort(kind="stable")
    low, high = (
        amount(np.average(held_out.observed[rows, 0], weights=held_out.weights[rows]))
        for rows in (order[: len(order) // 5 + 1], order[-(len(order) // 5) - 1 :])
    )
    return (
        f"Most values of {name} are 0. It averages {low} in the fifth of held-out rows with the "
        f"lowest predictions, and {high} in the fifth with the highest."
    )


def _typical_misses(result: Comparison) -> list[str]:
    model, lines = result.models[result.best_method], []
    if _is_exact(result):
        return ["The predictions are exact, up to rounding."]
    for response, name in enumerate(model.response_names_[:_MOST_RESPONSES]):
        if (held_out := result.residuals) is not None:
            observed, predicted = held_out.observed[:, response], held_out.predicted[:, response]
            weights = held_out.weights
            if result.family.link_name == "log" and (observed == 0).mean() > 0.5:
                return [_of_rare_events(name, held_out)]
            if (level := getattr(result.family, "level", 0.5)) != 0.5:
                below = np.average(observed <= predicted, weights=weights)
                return [f"{below:.1%} of held-out rows lie below the {100 * level:g}% quantile."]
        elif hasattr(model, "bands_"):
            errors = model.bands_.residuals[response]
            predicted = model.bands_.centres[response].repeat(errors.shape[1])
            observed, weights = predicted + errors.ravel(), np.ones(errors.size)
        else:
            continue
        if result.log_target:
            observed, predicted = np.exp(observed), np.exp(predicted)
            name = name[len("log(") : -1]
        misses = np.abs(observed - predicted)
        half, most = (amount(quantile(misses, weights, share)) for share in (0.5, 0.9))
        if (observed > 0).mean() > 0.99 and not name.startswith("log("):
            relative = misses / np.maximum(observed, 1e-300)
            half += f", or {percent(quantile(relative, weights, 0.5))}"
        lines.append(
            f"Half of the predictions of {name} are within {half}; nine in ten are within {most}."
        )
    return lines


def _advice(result: Comparison) -> str:
    name, model = result.best_method, result.models[result.best_method]
    if name == BASELINE:
        average = "the frequency of each class" if result.family.has_classes else "the mean"
        average = "one number for all rows" if not result.family.is_smooth else average
        simple = "the kept columns alone" if model.selected_ else average
        return f"No method predicts clearly better than {simple}."
    tied = sum(result.tied.values())
    why = (
        f"the simplest of {tied} tied methods by degrees of freedom"
        if tied > 1
        else "the clear winner"
    )
    return (
        f"Use {name}, {why}: {model.n_inputs_used:,} of {model.n_features_in_:,} inputs, "
        f"{amount(model.df_)} degrees of freedom."
    )


def _in_proportion(result: Comparison) -> list[str]:
    """On few rows much can tie, so say how much the simple choice may cost."""
    errors = mean_errors(result)
    own, lowest = errors[result.best_method], min(errors, key=errors.__getitem__)
    if result.best_method == BASELINE or not own < errors[BASELINE] or _is_exact(result):
        return []
    line = f"Its error is {1 - own / errors[BASELINE]:.1%} below that of the {BASELINE} model"
    if own > 1.01 * errors[lowest] > 0:
        line += f", and {own / errors[lowest] - 1:.0%} above that of {lowest}, the lowest"
        line += ", though the folds cannot tell the two apart"
    return [f"{line}."]


def _straight_line(result: Comparison) -> list[str]:
    errors = mean_errors(result)
    straight = [name for name in errors if name not in result.curved and name != BASELINE]
    if not result.curved or not straight or _is_exact(result):
        return []
    if result.best_method not in result.curved:
        return ["Curves and interactions were tried, and did not clearly help."]
    name = min(straight, key=errors.__getitem__)
    return [f"The best straight-line model is {name}, {_beside_chosen(result, errors[name])}."]


def _yardsticks(result: Comparison) -> list[str]:
    return [
        f"The yardstick is {name}, "
        f"{_beside_chosen(result, float(np.average(errors, weights=result.fold_weights)))}."
        for name, errors in result.yardsticks.items()
    ]


def _beside_chosen(result: Comparison, error: float) -> str:
    words, own = (
        f"with a {_measure(result)} of {_root(result, error)}",
        mean_errors(result)[result.best_method],
    )
    if _is_exact(result):
        return words
    change = (math.sqrt(error / own) if _is_squared(result) else error / own) - 1
    way = "more" if change > 0 else "less"
    return f"{words}, which is {percent(abs(change))} {way} than that of {result.best_method}"


def _expectation(result: Comparison) -> str:
    error, (low, high) = result.selection_error[0], result.error_range
    rows, names = _NEW_ROWS[result.validation], result.models[BASELINE].response_names_
    if any(check.kind == "duplicates" for check in result.checks) and result.validation == "groups":
        rows = _NEW_ROWS["shuffled"]
    if not _is_squared(result):
        return (
            f"Expect a {_measure(result)} of {amount(error, 4)} on {rows}. That includes choosing "
            f"the method. It could be from {amount(low)} to {amount(high)} (a 90% range)."
        )
    if _is_exact(result):
        return f"Expect a mean squared error of 0 on {rows}."
    scale = (
        ", summed over the responses," if len(names) > 1 else f" in {names[0]}" * result.log_target
    )
    return (
        f"Expect a mean squared error of {amount(error, 4)} (root {_root(result, error)}){scale} "
        f"on {rows}. That includes choosing the method. The root could be from "
        f"{_root(result, low)} to {_root(result, high)} (a 90% range)."
    )


def _finding(result: Comparison, check: Check) -> str:
    if check.error is None:
        return check.message
    own = _root(result, mean_errors(result)[result.best_method])
    other, column = _root(result, check.error), "".join(check.columns[:1])
    measure = _measure(result)
    match check.kind:
        case "leak":
            them = "them" if check.columns[1:] else "it"
            figure = f"Without {them}, the {measure} of ridge is {other}."
        case "time" if result.validation == "time":
            figure = f"Shuffled folds would have promised a {measure} of about {other}."
        case "time":
            figure = f"With whole blocks of rows held out, the {measure} is {other}, not {own}."
        case "groups":
            figure = f"The {measure} is {own} for a known {column!r}, and {other} for a new one."
        case "outliers":
            figure = f"On the other rows the root error is {other}."
        case _:
            figure = f"That would bring the root error from {own} to about {other}."
    return f"{check.message} {figure}"


def mean_errors(result: Comparison) -> dict[str, float]:
    """Of each method, over the outer folds."""
    means = mean_and_se(result.fold_errors, result.fold_weights)[0]
    return dict(zip(result.models, means.tolist(), strict=True))


def _root(result: Comparison, error: float) -> str:
    """The figure that `_measure` names."""
    if not _is_squared(result):
        return amount(error, 4)
    return "0" if error <= rounding(result) else amount(math.sqrt(error))


def _measure(result: Comparison) -> str:
    return "root error" if _is_squared(result) else f"mean {result.family.loss_name}"


def _is_squared(result: Comparison) -> bool:
    return result.family.name == "gaussian"


def _is_exact(result: Comparison) -> bool:
    return _is_squared(result) and mean_errors(result)[result.best_method] <= rounding(result)


def rounding(result: Comparison) -> float:
    """An error no larger than this is that of an exact fit."""
    if not _is_squared(result):
        return 1e-13 * mean_errors(result)[BASELINE]
    return 1e-18 * float((result.models[BASELINE].response_deviations_ ** 2).sum())
