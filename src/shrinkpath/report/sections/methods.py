"""The comparison of the methods, with the chosen one first."""

import math

import numpy as np

from shrinkpath.analysis.comparison import Comparison
from shrinkpath.analysis.registry import BASELINE
from shrinkpath.report.amounts import amount
from shrinkpath.report.blocks import Block, Figure, Folded, Number, note, table
from shrinkpath.report.results import standings
from shrinkpath.report.sections.answer import split_verdict
from shrinkpath.report.sections.subject import Subject

_PICTURE = (
    "Each bar is the margin for chance. A method is tied if its bar reaches the line of the lowest "
    "error, and worse if it does not."
)
_OUT_OF_ORDER = (
    "{worse} has a lower error than {tied}, yet it counts as worse. It trails the lowest by a "
    "steady amount from one test to the next, which chance cannot explain. {tied} trails unevenly."
)
_IDEAS = {
    "LeastSquares": "fits every input as closely as it can",
    "GLM": "fits every input as closely as it can",
    "BestSubset": "searches for the best few inputs",
    "ForwardStepwise": "adds inputs one at a time",
    "BackwardStepwise": "drops inputs one at a time",
    "Stepwise": "adds and drops inputs one at a time",
    "ForwardStagewise": "builds up the effects in many small steps",
    "Ridge": "keeps every input, and shrinks the effects toward zero",
    "Lasso": "shrinks the effects, and drops the weakest inputs",
    "ElasticNet": "is a mix of ridge and the lasso",
    "LAR": "brings in inputs gradually, much as the lasso does",
    "PCR": "blends the inputs into a few summaries of how they vary",
    "PLS": "blends the inputs into a few summaries that track the response",
    "Additive": "lets each input's effect be a curve",
    "MultiTaskLasso": "drops the same inputs for every response",
    "ReducedRank": "predicts all responses from a few shared summaries",
    "CurdsWhey": "lets related responses improve each other's predictions",
}


def blocks(subject: Subject, result: Comparison) -> list[Block]:
    found = standings(result)
    names, errors, words = found["method"], np.array(found["error"]), found["standing"]
    squared = result.family.name == "gaussian"
    shown = np.sqrt(errors) if squared else errors
    lowest = min(error for error, word in zip(shown, words, strict=True) if word != "yardstick")
    columns = {
        "Method": names,
        "Result": words,
        "Root error" if squared else result.family.loss_name.capitalize(): shown,
        "Above the lowest": [_excess(error, lowest) for error in shown],
        "Inputs used": found["size"],
    }
    lead = (
        f"Each method was tested {len(result.fold_weights)} times, on rows that it had not seen. "
        f"Lower is better. {BASELINE} ignores the inputs."
    )
    if squared:
        lead += " They are judged by their root error"
        lead += ", which covers all responses together." if len(subject.responses) > 1 else "."
    else:
        lead += f" They are judged by their {result.family.loss_name}."
    lead += " The chosen method comes first, and the rest follow from the lowest error up."
    if sum(result.tied.values()) > 1:
        lead += " Of those that tie, the one with the fewest degrees of freedom is chosen."
    lead += " A yardstick is shown for comparison, and is never chosen." * bool(result.yardsticks)
    page: list[Block] = [
        lead,
        *table(columns, marks_first=True),
        Figure(result.plot, _PICTURE),
    ]
    tied = [k for k, word in enumerate(words) if word in ("chosen", "tied")]
    last = max(tied, key=errors.__getitem__, default=0)
    if worse := [k for k, word in enumerate(words) if word == "worse" and errors[k] < errors[last]]:
        page.append(_OUT_OF_ORDER.format(worse=names[worse[0]], tied=names[last]))
    page += [note(f"Skipped {name}: {reason}") for name, reason in result.skipped.items()]
    page.append(Folded("What the methods are", _described(result)))
    if subject.residuals is not None:
        page.append(Folded("The verdict in statistical terms", split_verdict(result)[1]))
    return page


def _described(result: Comparison) -> list[Block]:
    lines: list[Block] = []
    for label, model in result.models.items():
        if label != BASELINE:
            idea = _IDEAS.get(type(model).__name__)
            lines.append(f"{label}: {model.title}." + (f" It {idea}." if idea else ""))
    return lines


def _excess(error: float, lowest: float) -> Number:
    ratio = error / lowest - 1 if lowest > 0 else math.inf
    if error == lowest or ratio > 1000:
        return Number("lowest" if error == lowest else "far")
    size = f"{abs(ratio):.1%}" if abs(ratio) < 1 else f"{amount(100 * ratio)}%"
    return Number(size if ratio > 0 else f"{size} below")
