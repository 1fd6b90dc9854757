"""The first screen: which model, how far off it will be, and what to beware of."""

import numpy as np

from shrinkpath.analysis.comparison import Comparison
from shrinkpath.analysis.registry import BASELINE
from shrinkpath.encoding.messages import counted
from shrinkpath.linalg.arrays import Vector
from shrinkpath.report.amounts import amount, percent, quantile
from shrinkpath.report.blocks import Block, Number, Styled, Tile, Tiles, note, table
from shrinkpath.report.performance import Bands, confusion, roc
from shrinkpath.report.sections.subject import Outcomes, Subject, share
from shrinkpath.report.words.verdict import mean_errors

_MEASURED_ON = {
    "shuffled": "rows that the model had not seen",
    "time": "rows later than any that the model had seen",
    "groups": "groups of rows that the model had not seen",
    "given": "rows that the model had not seen, in the splits that were given",
}
_FLATTERS = (
    "If these are the rows that the model was fitted to, the figures flatter it. Use compare to "
    "estimate the error on new rows."
)


def blocks(subject: Subject) -> list[Block]:
    result, outcomes = subject.result, subject.outcomes
    figures = [] if outcomes is None else _figures(subject, outcomes)
    if result is None:
        lead = Styled("lead", f"{subject.model.title}.")
        return [lead, _form(subject), *figures, note(_FLATTERS if figures else subject.no_rows)]
    found, others = split_verdict(result)
    leaks = sum(check.kind == "leak" for check in result.checks)
    findings = [Styled("finding", line) for line in found]
    copies = result.validation == "groups" and any(c.kind == "duplicates" for c in result.checks)
    basis = f"Measured on {_MEASURED_ON['shuffled' if copies else result.validation]}."
    basis += "" if found else " The checks of the data found nothing to report."
    return [
        *findings[:leaks],
        Styled("lead", _advice(result)),
        _form(subject) + _in_proportion(subject, result),
        *([*_limits(subject, result), *figures, note(basis)] if figures else others),
        *findings[leaks:],
    ]


def split_verdict(result: Comparison) -> tuple[list[str], list[str]]:
    """Its findings, with leaks first, and its other sentences."""
    starts, lines = tuple(check.message for check in result.checks), result.verdict()
    found = [line for line in lines if line.startswith(starts)]
    return found, [line for line in lines if line not in found]


def _advice(result: Comparison) -> str:
    name, tied = result.best_method, sum(result.tied.values())
    if name == BASELINE:
        return (
            "Use none of these models: no method predicts clearly better than the simplest guess."
        )
    if len(name) <= 4 and not (title := result.models[name].title).lower().startswith(name):
        name = f"{name} ({title[0].lower()}{title[1:]})"
    if tied > 1:
        return (
            f"Use {name}. Of {tied} methods that predict about equally well, it has the least "
            "freedom to fit noise."
        )
    if len(result.models) == 2:
        return f"Use {name}. It predicts clearly better than ignoring the inputs."
    return f"Use {name}. It is clearly the best of the {len(result.models) - 1} methods tried."


def _limits(subject: Subject, result: Comparison) -> list[Block]:
    """Where a check found that other rows are harder to predict than those that were tested."""
    own, found = mean_errors(result)[result.best_method], list[Block]()
    for check in result.checks:
        if check.error is None or not check.error > own > 0:
            continue
        if check.kind == "groups":
            known, new = (f"a {age} {check.columns[0]!r}" for age in ("known", "new"))
        elif check.kind == "time" and result.validation != "time":
            known, new = "rows that lie among those in the data", "a new period or place"
        else:
            continue
        line = f"The figures below hold only for {known}. For {new}, expect "
        if result.family.name != "gaussian":
            line += "them to be worse."
        else:
            ratio = np.sqrt(check.error / own)
            line += f"misses roughly {amount(ratio, 2)} times as large"
            if (outcomes := subject.outcomes) is not None and len(subject.responses) == 1:
                misses = np.abs(outcomes.observed - outcomes.predicted)[:, 0]
                half = quantile(misses, outcomes.weights, 0.5)
                line += f": about ±{amount(ratio * half, 2)} in place of ±{amount(half)}"
            line += "."
        found.append(Styled("finding", line))
    return found


def _in_proportion(subject: Subject, result: Comparison) -> str:
    """What the simple choice may cost, and whether the inputs help much at all."""
    power = 0.5 if result.family.name == "gaussian" else 1
    errors = {name: error**power for name, error in mean_errors(result).items()}
    lowest, own = min(errors, key=errors.__getitem__), errors[result.best_method]
    if not own or (subject.residuals is not None and subject.residuals.are_rounding):
        return ""
    line = ""
    if (gain := 1 - errors[lowest] / own) >= 0.02:
        line += f" The error of {lowest} was {gain:.0%} lower, but that could be chance."
    if 0.95 * errors[BASELINE] < own < errors[BASELINE]:
        gain = percent(1 - own / errors[BASELINE])
        line += f" The inputs add little: the error is only {gain} lower than without them."
    return line


def _form(subject: Subject) -> str:
    model, pairs = subject.model, subject.effects.pairs
    if not model.n_inputs_used:
        return "It uses no input, and predicts the same for every row."
    inputs = f"{model.n_inputs_used:,} of the {counted(model.n_features_in_, 'input')}"
    if model.n_inputs_used == model.n_features_in_ > 1:
        inputs = f"all {model.n_inputs_used:,} inputs"
    line = f"The model combines the effects of {inputs}"
    if any(term.kind not in ("number", "factor", "product") for term in model.encoding_.terms):
        line += ", which may be curved"
    return line + (f", and of {counted(len(pairs), 'pair')} that act together." if pairs else ".")


def _figures(subject: Subject, outcomes: Outcomes) -> list[Block]:
    if subject.family.has_classes:
        return [_of_classes(subject.effects.classes, outcomes)]
    observed, predicted, weights = outcomes
    misses = [_misses(y, mean, weights) for y, mean in zip(observed.T, predicted.T, strict=True)]
    if len(misses) > 1:
        heads = "Half are within", "Half, relative to the actual", "Nine in ten are within"
        cells = dict(zip(heads, zip(*misses, strict=True), strict=True))
        columns = {head: [*map(Number, column)] for head, column in cells.items() if any(column)}
        return table({"Predicting": subject.responses, **columns}, 8)
    (half, relative, most), name = misses[0], subject.responses[0]
    if (bands := subject.rare_events) is not None:
        line = f"Rows are put in {counted(len(bands.counts), 'group')} by their prediction."
        if offset := subject.model.offset_:
            line += f" The groups differ in {offset.argument} as well as in risk."
        return [_of_rare_events(name, bands, outcomes), line]
    tiles = [
        Tile(f"±{half}", f"Half of the predictions of {name} are this close"),
        Tile(f"±{relative}", "The same, in percent of the actual value"),
        Tile(f"±{most}", "Nine in ten are this close"),
    ]
    low, middle, high = (amount(quantile(observed[:, 0], weights, q)) for q in (0.05, 0.5, 0.95))
    scale = (
        f"For scale, the middle value of {name} is {middle}, and most lie between {low} and {high}."
    )
    return [Tiles(tiles if relative else tiles[::2]), scale]


def _misses(observed: Vector, predicted: Vector, weights: Vector) -> tuple[str, str, str]:
    """The median miss; the median in percent, if that has a meaning; the ninth decile."""
    misses = np.abs(observed - predicted)
    misses[misses < 1e-10 * np.abs(observed).max()] = 0
    half, most = (amount(quantile(misses, weights, level)) for level in (0.5, 0.9))
    if (observed > 0).mean() <= 0.99 or not misses.any():
        return half, "", most
    return half, percent(quantile(misses / np.maximum(observed, 1e-150), weights, 0.5)), most


def _of_rare_events(name: str, bands: Bands, outcomes: Outcomes) -> Tiles:
    """Most rows have none, so a single row's miss says nothing. Groups of rows do."""
    observed, predicted, weights = outcomes.observed[:, 0], outcomes.predicted[:, 0], outcomes[2]
    miss = np.average(np.abs(bands.observed - bands.predicted), weights=bands.counts)
    mean = np.average(observed, weights=weights)
    worst = bands.furthest_off[0]
    return Tiles(
        [
            Tile(
                amount(np.average(predicted, weights=weights)),
                f"Predicted {name} per row, against {amount(mean)} in fact",
            ),
            Tile(
                f"±{percent(miss / (mean or 1.0))}",
                f"Average miss in a group of about {amount(bands.counts.mean(), 2)} rows, as a "
                "share of the overall rate",
            ),
            Tile(
                amount(bands.predicted[worst], 2),
                "Predicted in the group that is furthest off, against "
                f"{amount(bands.observed[worst], 2)} in fact",
            ),
        ]
    )


def _of_classes(classes: list[str], outcomes: Outcomes) -> Tiles:
    counts = confusion(*outcomes)
    counts, (marks, chances, weights) = counts / counts.sum(), outcomes
    commonest = int(counts.sum(axis=1).argmax())
    tiles = [
        Tile(share(counts.trace()), "Of rows are put in the right class"),
        Tile(
            share(counts[commonest].sum()),
            f"Would be right if every row were called {classes[commonest]!r}",
        ),
    ]
    if len(classes) == 2 and counts.sum(axis=1).all():
        area = roc(marks[:, 1], chances[:, 1], weights)[2]
        meaning = f"Of the time, a row of {classes[1]!r} ranks above a row of {classes[0]!r}"
        tiles.append(Tile(share(area), meaning))
    return Tiles(tiles)
