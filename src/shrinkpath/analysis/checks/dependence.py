"""The error of the chosen model where new rows are less like the old than shuffled folds are."""

import numpy as np

from shrinkpath.analysis.checks.check import Check, Evidence
from shrinkpath.analysis.checks.probe import follow_each_other
from shrinkpath.analysis.validation import Validation
from shrinkpath.linalg.arrays import Indices

# A factor with this many levels, or with fewer of few rows each, may well get new ones.
_MANY_LEVELS, _SOME_LEVELS, _FEW_ROWS_PER_LEVEL = 40, 15, 30
# A smaller rise in the error could be the luck of the folds.
_MATERIAL_RISE = 1.25


def if_shuffled(evidence: Evidence) -> float:
    """What shuffled folds would have said of a model that was judged forward in time."""
    return _error_by_group(evidence, np.arange(len(evidence.validation.dataset.sample.Y)))


def in_row_order(evidence: Evidence) -> list[Check]:
    """Without a date, the order of the rows may still be that of time or place."""
    residuals, validation = evidence.residuals, evidence.validation
    if residuals is None or validation.kind != "shuffled":
        return []
    steps = np.diff(residuals.observed[:, 0])
    sorted_by_response = (steps >= 0).all() or (steps <= 0).all()
    errors = residuals.observed - residuals.predicted
    if sorted_by_response or not follow_each_other(errors, np.arange(len(errors))):
        return []
    n, count = len(validation.dataset.sample.Y), len(validation.splits)
    rows = validation.dataset.sample.rows
    blocks = np.bincount(rows, np.arange(len(rows)) * count // len(rows), n).astype(np.int64)
    error = _error_by_group(evidence, blocks)
    if not error > 1.1 * evidence.error:
        return []
    message = (
        "Neighbouring rows have errors alike. If their order is that of time or place, name the "
        "column that gives it as time or groups."
    )
    return [Check("time", [], message, error)]


def for_new_levels(evidence: Evidence) -> list[Check]:
    """A model that learns each person's own level does worse on a new person."""
    (table, _, choice), validation = evidence.result, evidence.validation
    if evidence.residuals is None or validation.kind == "given" or table.groups is not None:
        return []
    sample, checks = validation.dataset.sample, []
    for levels in sorted(sample.structure.factors, key=len)[-3:]:
        few_rows = sample.count <= _FEW_ROWS_PER_LEVEL * len(levels)
        if len(levels) < (_SOME_LEVELS if few_rows else _MANY_LEVELS):
            continue
        if np.isin(levels, choice.fit.models(choice.design).columns).sum() == 0:
            continue
        labels = (sample.X[:, levels] @ np.arange(len(levels))).astype(np.int64)
        error = _error_by_group(evidence, labels)
        if error > _MATERIAL_RISE * evidence.error:
            name = table.encoding.term_names[sample.structure.terms[levels[0]]]
            message = (
                f"The model leans on knowing each {name!r}. To choose and tune it for new ones, "
                "give that column as groups."
            )
            checks.append(Check("groups", [name], message, error))
    return checks


def _error_by_group(evidence: Evidence, labels: Indices) -> float:
    (_, plan, choice), sample = evidence.result, evidence.validation.dataset.sample
    count = min(max(len(evidence.validation.splits), 3), len(np.unique(labels[sample.rows])))
    other = Validation.of("groups", sample, count, labels, evidence.random_state)
    return other.error_as_tuned(plan, choice)
