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
        lead += " They are ranked by their root error"
        lead += ", which covers all responses together." if len(subject.responses) > 1 else "."
    else:
        lead += f" They are ranked by their {result.family.loss_name}."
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
    if subject.residuals is not None:
        page.append(Folded("The verdict in statistical terms", split_verdict(result)[1]))
    return page


def _excess(error: float, lowest: float) -> Number:
    ratio = error / lowest - 1 if lowest > 0 else math.inf
    if error == lowest or ratio > 1000:
        return Number("lowest" if error == lowest else "far")
    size = f"{abs(ratio):.1%}" if abs(ratio) < 1 else f"{amount(100 * ratio)}%"
    return Number(size if ratio > 0 else f"{size} below")
