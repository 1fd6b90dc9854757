"""The words and the table of an additive model."""

import numpy as np

from shrinkpath.encoding.messages import listed
from shrinkpath.encoding.terms.number import Number
from shrinkpath.encoding.terms.polyline import Polyline
from shrinkpath.estimators.additive import Additive
from shrinkpath.report.words.fit import Wording, of_tuned, wording

_FORMS = {"number": "line", "factor": "levels"}
_DF = "df: the degrees of freedom that the term uses. A straight line uses 1 at most."


@wording.register
def _additive(model: Additive) -> Wording:
    """A row per term, with each curve counted towards its input. Their coefficients say little."""
    terms, df = model.encoding_.terms, np.asarray(model.term_df_)
    first_pair = len(terms) - model.n_pairs_
    curves = {t.variable: df[k] for k, t in enumerate(terms) if isinstance(t, Polyline)}
    rows = []
    for k, term in enumerate(terms):
        if k >= first_pair:
            rows.append((":".join(term.inputs), "pair", df[k]))
        elif isinstance(term, Number) and curves.get(term.variable, 0) > 0:
            rows.append((term.name, "curve", df[k] + curves[term.variable]))
        elif not isinstance(term, Polyline):
            rows.append((term.name, _FORMS.get(term.kind, term.kind), df[k]))
    names, forms, total = zip(*rows, strict=True)
    table = {"term": list(names), "form": list(forms), "df": np.round(total, 2)}
    lines = of_tuned(model).lines
    if model.pairs:
        found = listed([":".join(pair) for pair in model.pairs_], limit=30)
        lines.append(
            f"Pairs: {found}." if model.n_pairs_ else "No pair of inputs was found to help."
        )
    return Wording(lines, table, [_DF])
