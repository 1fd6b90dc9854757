"""Everything that was left out, filled in, weighted or converted."""

import numpy as np

from shrinkpath.report.blocks import Block
from shrinkpath.report.sections.subject import Subject


def blocks(subject: Subject) -> list[Block]:
    model, result = subject.model, subject.result
    notes = [*subject.asked, *(result.notes if result else ()), *model.notes_]
    if subject.effects.is_log:
        # The fit's own note speaks of the errors in its summary, which the page converts back.
        notes = [line for line in notes if not line.startswith("Coefficients and errors are")]
        notes.append(
            f"The model was fitted to {', '.join(model.response_names_)}. Predictions and misses "
            "are converted back. The root error and the details stay on the log scale."
        )
    trained_on = subject.residuals if result else None
    weighted = model.total_weight_ != model.n_samples_ or (
        trained_on and np.ptp(trained_on.weights)
    )
    if weighted:
        notes.append("Each row counts by its weight, both in the fit and in its errors.")
    if (offset := model.offset_) is not None:
        name = f"its {offset.argument}" if offset.column is None else repr(offset.column)
        how = "is in proportion to" if offset.argument == "exposure" else "has a fixed offset,"
        notes.append(f"Each row's prediction {how} {name}.")
    if formula := model.encoding_.formula:
        notes.append(f"Used only the columns in the formula {formula}")
    return [*dict.fromkeys(notes)] or ["Nothing: every row and column was used as given."]
