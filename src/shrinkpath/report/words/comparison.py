"""The table of a comparison, with its verdict below."""

from typing import Any

from shrinkpath.analysis.comparison import Comparison
from shrinkpath.analysis.registry import BASELINE
from shrinkpath.encoding.messages import counted
from shrinkpath.estimators.subsets import BestSubset
from shrinkpath.report.summary import Summary
from shrinkpath.report.words.fit import summarise
from shrinkpath.report.words.verdict import rounding, verdict

_HELD_OUT = {"time": ", forward in time", "groups": " of whole groups"}
_CLASS_COLUMNS = (
    "auc: the area under the ROC curve. calibration: the mean distance between the predicted "
    "probability and the observed frequency."
)


@summarise.register
def _summary(result: Comparison) -> Summary:
    """The table and the verdict."""
    baseline = result.models[BASELINE]
    title = (
        f"Comparison for {', '.join(baseline.response_names_)}: {baseline.n_samples_:,} rows, "
        f"{baseline.n_features_in_:,} inputs, {len(result.fold_weights)} nested folds"
        f"{_HELD_OUT.get(result.validation, '')}"
    )
    family = result.family
    loss = "squared error" if family.name == "gaussian" else family.loss_name
    loss = f"{family} deviance" if loss == "deviance" else loss
    footnotes = [
        f"error: mean {loss} on held-out rows, tuning included. "
        "tied: the difference from the lowest is within twice its standard error, "
        "and twice that of the lowest error.",
        *[_CLASS_COLUMNS] * bool(result.class_scores),
        *_describe_test(result),
        *_describe_budgets(result),
        *_describe_proofs(result),
        *(f"Skipped {name}: {reason}" for name, reason in result.skipped.items()),
        *verdict(result),
    ]
    return Summary.of(title, result.notes, table(result), footnotes, baseline.encoding_.library)


def table(result: Comparison) -> dict[str, list[Any]]:
    """`columns`, with 0 for what is only rounding."""
    columns, least = result.columns(), rounding(result)
    for name in columns.keys() - {"method", "size", "df", "tied"}:
        columns[name] = [0.0 if abs(value) <= least else value for value in columns[name]]
    return columns


def _describe_budgets(result: Comparison) -> list[str]:
    """A method whose choice was the last fit that it reached may look worse than it is."""
    return [
        f"{name} reached its work budget at {path.parameter} = {path.values[-1]:,.0f}, and "
        "might do better with more."
        for name, model in result.models.items()
        if (path := getattr(model, "path_", None)) is not None and path.cut_short
        if getattr(model, f"{path.parameter}_") == path.values[-1]
    ]


def _describe_proofs(result: Comparison) -> list[str]:
    return [
        f"{name} found its {model.k_} terms by swapping, so they are not proven best."
        for name, model in result.models.items()
        if isinstance(model, BestSubset) and hasattr(model, "path_")
        if not model.path_.proven[model.path_.values == model.k_].all()
    ]


def _describe_test(result: Comparison) -> list[str]:
    if result.test is None:
        return []
    line = f"test_error: on {counted(result.test.n_rows, 'separate row')}, which decide nothing."
    if result.test.n_left_out:
        line += f" Left out {result.test.n_left_out:,} more, without a response or weight."
    return [line]
