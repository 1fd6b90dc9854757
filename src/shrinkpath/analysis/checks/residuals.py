"""What the chosen model's held-out residuals show by themselves."""

import numpy as np
from scipy import special

from shrinkpath.analysis.checks.check import Check, Evidence
from shrinkpath.analysis.checks.losses import huber_gain
from shrinkpath.encoding.messages import counted

# With normal noise it takes an eighth of the rows to make half of the error.
_FEW_ROWS, _FEWEST_TO_JUDGE = 0.03, 30
_ROWS_NAMED = 10
# Whole numbers from here on, beyond any year, may be codes.
_SMALLEST_CODE, _ROWS_PER_CODE = 2200, 3


def outliers(evidence: Evidence) -> list[Check]:
    residuals = evidence.residuals
    if residuals is None or len(residuals.rows) < _FEWEST_TO_JUDGE or residuals.are_rounding:
        return []
    if evidence.result.table.family.name != "gaussian":  # rare events are no mistakes
        return []
    shares = residuals.shares
    worst = np.argsort(-shares, kind="stable")
    count = int(shares[worst].cumsum().searchsorted(0.5)) + 1
    if count > max(_FEW_ROWS * len(shares), 1):
        return []
    named = ", ".join(map(str, residuals.rows[worst[: min(count, _ROWS_NAMED)]]))
    more = f" and {count - _ROWS_NAMED:,} more" if count > _ROWS_NAMED else ""
    numbering = "as in the file" if residuals.from_file else "counting from 0"
    message = (
        f"Just {counted(count, 'row')} of {len(shares):,} make{'s' * (count == 1)} "
        f"{shares[worst[:count]].sum():.0%} of the squared error: "
        f"row{'s' * (count > 1)} {named}{more} "
        f"({numbering}). Check for mistakes there."
    )
    if (gain := huber_gain(evidence, worst[count:])) is not None and gain >= 0.02:
        message += f' If they are right, family="huber" cuts the other rows\' errors by {gain:.0%}.'
    error = np.average(residuals.losses[worst[count:]], weights=residuals.weights[worst[count:]])
    return [Check("outliers", [], message, float(error))]


def codes(evidence: Evidence) -> list[Check]:
    """Numbers such as postal codes, whose values each have an effect of their own."""
    table, residuals = evidence.result.table, evidence.residuals
    if residuals is None or not table.encoding.named or residuals.are_rounding:
        return []
    if table.family.name != "gaussian":
        return []
    sample, checks = evidence.validation.dataset.sample, []
    rows, errors = residuals.positions, residuals.observed - residuals.predicted
    head = sample.submatrix(rows[:50], np.arange(sample.X.shape[1]))
    large = ((head >= _SMALLEST_CODE) & (head % 1 == 0)).mean(axis=0) > 0.8
    for column in np.flatnonzero(large)[:20]:
        values = sample.submatrix(rows, column[None])[:, 0]
        distinct, level, sizes = np.unique(values, return_inverse=True, return_counts=True)
        if not 2 < len(distinct) <= len(rows) / _ROWS_PER_CODE:
            continue
        # Each row is corrected by the mean error of the other rows that have its value.
        totals = np.column_stack([np.bincount(level, each) for each in errors.T])
        corrected = errors - (totals[level] - errors) / sizes[level, None]
        error = float(np.average((corrected**2).sum(axis=1), weights=residuals.weights))
        between = (totals**2 / sizes[:, None]).sum() / (errors**2).sum()
        chance = special.betaincc(
            len(distinct) / 2, (len(rows) - len(distinct)) / 2, min(between, 1)
        )
        if chance < 1e-4 and error < 0.95 * evidence.error:
            name = table.encoding.names[column]
            message = (
                f"{name!r} holds numbers, but behaves like a code, such as a postal code. Treat it "
                "as a category: declare it categorical."
            )
            checks.append(Check("code", [name], message, error))
    return checks
