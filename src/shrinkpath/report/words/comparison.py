"""The table and the verdict of a comparison."""

import numpy as np

from shrinkpath.analysis.comparison import BASELINE, Comparison
from shrinkpath.encoding.messages import counted
from shrinkpath.report.summary import Summary, format_cell
from shrinkpath.report.words.fit import summarise
from shrinkpath.tuning.scores import mean_and_se


def verdict(result: Comparison) -> list[str]:
    """The conclusion in plain words."""
    name, baseline = result.best_method, result.models[BASELINE]
    model, (error, se) = result.models[name], result.selection_error
    if name == BASELINE:
        simple = "the kept columns alone" if baseline.selected_ else "the mean"
        advice = f"No method predicts clearly better than {simple}."
    else:
        n_tied = sum(result.tied.values())
        why = f"the simplest of {n_tied} tied methods" if n_tied > 1 else "the clear winner"
        advice = (
            f"Use {name}, {why}: {len(model.selected_):,} of {model.n_features_in_:,} inputs, "
            f"{model.df_:.3g} degrees of freedom."
        )
    return [
        advice,
        *_put_in_proportion(result),
        f"Expect a mean squared error of {format_cell(error)} +/- {format_cell(se)} (root "
        f"{format_cell(np.sqrt(error))}) on new rows. That includes choosing the method.",
    ]


@summarise.register
def _summary(result: Comparison) -> Summary:
    """The table and the verdict."""
    baseline = result.models[BASELINE]
    title = (
        f"Comparison for {', '.join(baseline.response_names_)}: {baseline.n_samples_:,} rows, "
        f"{baseline.n_features_in_:,} inputs, {len(result.fold_weights)} nested folds"
    )
    footnotes = [
        "error: mean squared error on held-out rows, tuning included. "
        "tied: the difference from the lowest is within twice its standard error, "
        "and twice that of the lowest error.",
        *_describe_test(result),
        *_describe_budgets(result),
        *(f"Skipped {name}: {reason}" for name, reason in result.skipped.items()),
        *verdict(result),
    ]
    return Summary.of(title, result.notes, result.columns(), footnotes, baseline.encoding_.library)


def _put_in_proportion(result: Comparison) -> list[str]:
    """On few rows much can tie, so say how much the simple choice may cost."""
    means = mean_and_se(result.fold_errors, result.fold_weights)[0]
    errors = dict(zip(result.models, means.tolist(), strict=True))
    own, lowest = errors[result.best_method], min(errors, key=errors.__getitem__)
    if result.best_method == BASELINE or not 0 < own < errors[BASELINE]:
        return []
    line = f"Its error is {1 - own / errors[BASELINE]:.1%} below that of the {BASELINE} model"
    if own > 1.01 * errors[lowest] > 1e-12 * errors[BASELINE]:
        line += f", and {own / errors[lowest] - 1:.0%} above that of {lowest}, the lowest"
        line += ", though the folds cannot tell the two apart"
    return [f"{line}."]


def _describe_budgets(result: Comparison) -> list[str]:
    """A method whose choice was the last fit that it reached may look worse than it is."""
    return [
        f"{name} reached its work budget at {path.parameter} = {path.values[-1]:,.0f}, and "
        "might do better with more."
        for name, model in result.models.items()
        if (path := getattr(model, "path_", None)) is not None and path.cut_short
        if getattr(model, f"{path.parameter}_") == path.values[-1]
    ]


def _describe_test(result: Comparison) -> list[str]:
    if result.test is None:
        return []
    line = f"test_error: on {counted(result.test.n_rows, 'separate row')}, which decide nothing."
    if result.test.n_left_out:
        line += f" Left out {result.test.n_left_out:,} more, without a response or weight."
    return [line]
