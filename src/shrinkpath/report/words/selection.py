"""The summaries of `stability` and `infer`."""

import numpy as np

from shrinkpath.analysis.inference import Inference
from shrinkpath.analysis.stability import Stability
from shrinkpath.encoding.messages import counted
from shrinkpath.report.summary import Summary
from shrinkpath.report.words.fit import summarise


@summarise.register
def _stability(result: Stability) -> Summary:
    """How many models were seen, and each term's frequency."""
    sizes, count = result.selections.sum(axis=1), len(result.selections)
    repeats = int((result.selections == result.selected).all(axis=1).sum())
    lines = [
        *result.notes,
        f"{counted(count, 'subsample')} gave {counted(result.n_models, 'different model')}, of "
        f"{sizes.min():,} to {sizes.max():,} terms (median {np.median(sizes):g}).",
        f"The fit on all rows has {counted(int(result.selected.sum()), 'term')}. That same model "
        f"came up in {repeats:,} of the {count:,}.",
    ]
    footnotes = [
        "frequency: the share of subsamples that selected the term, each with its own tuning. "
        "selected: in the fit on all rows.",
        "A frequency is no p-value. Correlated terms stand in for each other, so each of "
        "them can be rare although the group matters.",
    ]
    return Summary.of(result.title, lines, result.columns(), footnotes, result.library)


@summarise.register
def _inference(result: Inference) -> Summary:
    """The table, and the assumptions."""
    return Summary.of(result.title, result.notes, result.table, result.assumptions, result.library)
