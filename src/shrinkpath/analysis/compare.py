"""Compare methods by nested cross-validation on shared folds."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from shrinkpath.analysis.call import call_source
from shrinkpath.analysis.checks import dependence, leak, losses, residuals
from shrinkpath.analysis.checks.check import Evidence
from shrinkpath.analysis.checks.folds import choose_folds
from shrinkpath.analysis.class_scores import ClassScores
from shrinkpath.analysis.comparison import Comparison, TestScores, error_of_picks, simplest_tied
from shrinkpath.analysis.error_range import error_range
from shrinkpath.analysis.lineup import Lineup, line_up
from shrinkpath.analysis.registry import BASELINE
from shrinkpath.analysis.residuals import Residuals, Rows
from shrinkpath.analysis.validation import Outcome, Validation
from shrinkpath.analysis.yardstick import Yardstick, measure
from shrinkpath.encoding.table import Table
from shrinkpath.estimators import parameters
from shrinkpath.estimators.separation import SeparationWarning
from shrinkpath.fitting.intervals import bands_of, stretched_bands
from shrinkpath.fitting.run import FitResult, working_on
from shrinkpath.fitting.spec import FitSpec
from shrinkpath.linalg.arrays import Indices
from shrinkpath.methods.expanded import ExpandedPath
from shrinkpath.methods.path import NotApplicable
from shrinkpath.runtime.memory import TooLarge
from shrinkpath.runtime.progress import stage
from shrinkpath.streaming.prepare import prepare
from shrinkpath.tuning.bands import MOST_ROWS
from shrinkpath.tuning.fold_assignment import Folding
from shrinkpath.tuning.metrics import Deviance, Metric

# In the order of the verdict.
_CHECKS = (
    dependence.in_row_order,
    dependence.for_new_levels,
    losses.response,
    residuals.outliers,
    residuals.codes,
)


def compare(
    X: Any,
    y: Any = None,
    methods: Any = None,
    *,
    formula: str | None = None,
    family: Any = "auto",
    offset: Any = None,
    exposure: Any = None,
    test: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    time: str | None = None,
    cv: Any = 10,
    random_state: Any = 0,
    categorical: Any = None,
    log_target: bool = False,
    na_values: Any = None,
    n_jobs: int | None = None,
    **options: Any,
) -> Comparison:
    """Tune each method and estimate its error on new rows, tuning included.

    Each outer fold is predicted by a model that was tuned on the other folds alone. Missing
    values are filled, and rows without a response and columns of no use are left out, as the
    result's `notes` record.

    Parameters
    ----------
    X, y, sample_weight, groups
        As in `Estimator.fit`.
    methods : str, list or dict, optional
        Names such as "lasso", or estimators, or a dict from labels to either. "linear" stands for
        the 13 straight-line methods, and "all" for every method. The intercept-only model always
        takes part. Another library's estimator, or "boosting", is a yardstick: it is scored on the
        same folds, but never chosen.
    formula : str, optional
        As in `Estimator`, for all methods.
    family : str, Huber, Quantile or Tweedie, default "auto"
        The loss that fits, tunes and judges every method. With "auto", a response of two distinct
        values is binomial, other text is multinomial, and other numbers are Gaussian.
    offset, exposure : array-like or a column name, optional
        As in `Lasso.fit`.
    test : (X, y) or (X, y, sample_weight), optional
        Further rows on which to score each model; just the frame, if y names its columns. They
        have no part in tuning or in the verdict.
    time : str, optional
        The column that orders the rows. Each fold is then predicted from earlier rows only. A
        column of dates is used so unasked, if the errors depend on each other along it.
    cv : int, splitter or list of (train, test) pairs, default 10
        The folds, which all methods share in place of their own `cv`.
    random_state : int, default 0
    categorical : list of str, optional
        Columns to take as categories whatever they hold.
    log_target : bool, default False
        Fit the logarithm of y. Errors are then those of the logarithm, but `best()` predicts y.
    na_values : list, optional
        Further text or numbers that mean a missing value.
    n_jobs : int, optional
    **options
        `fit_intercept`, `standardize`, `keep`, `criterion`, `rule` or `noise_variance`, for every
        method that takes it.

    Examples
    --------
    >>> import shrinkpath as sp
    >>> from sklearn.datasets import load_diabetes
    >>> result = sp.compare(load_diabetes(as_frame=True).frame, "target", ["ridge", "lasso"])
    >>> result.tied["intercept-only"]
    False
    """
    lineup = line_up(methods, cv, random_state, n_jobs, family, **options)
    reading = {"formula": formula, "time": time, "categorical": categorical}
    reading |= {"log_target": parameters.flag("log_target", log_target), "na_values": na_values}
    needs_rows = time is not None or lineup.yardsticks
    table = prepare(
        *(X, y, sample_weight, groups),
        lenient=True,
        several_responses=True,
        keep=_kept_by_any(lineup),
        family=lineup.family,
        offset=offset,
        exposure=exposure,
        folding=None if needs_rows else Folding.of(cv, options.get("criterion"), random_state),
        n_jobs=lineup.n_jobs,
        **reading,
    )
    test_rows = None if test is None else _read_test(test, table, y, sample_weight)
    result = compare_table(table, lineup, test_rows)
    # Whatever is not the name of a column is the user's data, which a report must not spell out.
    data = {"test": test, "sample_weight": sample_weight, "groups": groups}
    data |= {"offset": offset, "exposure": exposure}
    data = {name: _names_only(value) for name, value in data.items()}
    inputs = ("X", ...), ("y", _names_only(y))
    options |= {"family": family, "cv": cv, "random_state": random_state, "n_jobs": n_jobs}
    call = call_source(compare, *inputs, methods=methods, **reading, **data, **options)
    return replace(result, call=f"result = {call}")


def _kept_by_any(lineup: Lineup) -> list[Any]:
    given = (model.keep for model in lineup.estimators.values() if model.keep is not None)
    return [item for keep in given for item in (keep if _is_list(keep) else [keep])]


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _names_only(value: Any) -> Any:
    return value if value is None or isinstance(value, str) else ...


def _read_test(test: Any, table: Table, y: Any, sample_weight: Any) -> Rows:
    if not isinstance(test, tuple | list):
        listed = isinstance(y, list | tuple) and isinstance(y[0], str)
        if not (y is None or isinstance(y, str) or listed):
            raise ValueError("test must be a pair (X, y), as y does not name a column.")
        test = test, y, sample_weight if isinstance(sample_weight, str) else None
    if len(test) not in (2, 3):
        raise ValueError("test must be (X, y) or (X, y, sample_weight).")
    try:
        weights = test[2] if len(test) == 3 else None
        loss = table.family, table.classes, table.offset
        rows = Rows.read(table.encoding, table.Y.shape[1], test[0], test[1], weights, *loss)
        if table.log_target and (rows.Y <= 0).any():
            raise ValueError("The logarithm needs responses above 0.")
        return rows._replace(Y=np.log(rows.Y)) if table.log_target else rows
    except ValueError as error:
        raise ValueError(f"test: {error}") from error


def compare_table(table: Table, lineup: Lineup, test: Rows | None = None) -> Comparison:
    """`compare`, for data that is already encoded."""
    specs, skipped = lineup.specs(table)
    fits, outcomes, yardsticks = {}, {}, {}
    total = len(specs) + len(lineup.yardsticks)
    with working_on(table, lineup.n_jobs) as sample, stage("Methods", total) as advance:
        plan = specs[BASELINE].plan(table)
        folds = lineup.cv, lineup.random_state
        validation, checks = choose_folds(table, sample, plan.options, *folds)
        family = plan.metric.family if isinstance(plan.metric, Deviance) else table.family
        for name in (*specs, *lineup.yardsticks):
            try:
                if name in specs:
                    fits[name], outcomes[name] = _assess(
                        specs[name], table, validation, plan.metric
                    )
                    model = lineup.estimators[name].set_params(formula=table.encoding.formula)
                    # The model's notes keep it, and the verdict has it if the model is chosen.
                    with warnings.catch_warnings(action="ignore", category=SeparationWarning):
                        model.adopt(fits[name])
                else:
                    yardsticks[name] = measure(
                        lineup.yardsticks[name], table, family, validation, test
                    )
            except (NotApplicable, TooLarge) as reason:
                skipped[name] = str(reason)
                outcomes.pop(name, None)
            advance(1)

        models = {name: lineup.estimators[name] for name in outcomes}
        errors, weights = (
            np.array([each.errors for each in outcomes.values()]).T,
            validation.weights,
        )
        df = np.array([model.df_ for model in models.values()])
        best, picks = list(models)[simplest_tied(errors, weights, df)], _picks(outcomes, validation)
        held_out = None
        if validation.dataset.holds_rows:
            rows, eta = validation.predict(outcomes[best].predictors)
            judged = Rows.of(table)._replace(family=family)
            held_out = Residuals.at(judged, rows, family.inverse_link(eta.T).T, held_out=True)
        error = validation.mean(outcomes[best].errors)
        evidence = Evidence(fits[best], validation, error, held_out, lineup.random_state)
        checks = [
            replace(c, error=dependence.if_shuffled(evidence)) if c.kind == "time" else c
            for c in checks
        ]
        checks = (
            leak.reproducing(evidence) + checks + [c for find in _CHECKS for c in find(evidence)]
        )

    scores = None
    if test is not None:
        on_test = [Residuals.of(model, test, family) for model in models.values()]
        scores = TestScores.of(
            on_test + [y.on_test for y in yardsticks.values() if y.on_test], test
        )
    expected = error_of_picks(errors, weights, picks)[0]
    baseline = validation.mean(outcomes[BASELINE].errors)
    return Comparison(
        models=models,
        fold_errors=errors,
        fold_weights=weights,
        fold_picks=picks,
        skipped=skipped,
        best_method=best,
        residuals=held_out,
        validation=validation.kind,
        checks=checks,
        error_range=error_range(expected, validation, outcomes[best], held_out, baseline),
        curved=frozenset(
            name for name in models if isinstance(fits[name].choice.path, ExpandedPath)
        ),
        yardsticks={name: each.fold_errors for name, each in yardsticks.items()},
        log_target=table.log_target,
        family=family,
        class_scores=_class_scores(validation, outcomes, yardsticks) if family.has_classes else {},
        test=scores,
    )


def _assess(
    spec: FitSpec, table: Table, validation: Validation, metric: Metric
) -> tuple[FitResult, Outcome]:
    """The fit on all rows, with the intervals that the outer folds give it, and their outcome."""
    if len(table.response_names) > 1 and not spec.several_responses:
        raise NotApplicable("It takes only one response.")
    plan = replace(spec.plan(table), metric=metric)
    choice, outcome = validation.assess(plan)
    if not validation.dataset.holds_rows:
        choice.bands = stretched_bands(choice, validation.dataset, validation.mean(outcome.errors))
    elif not table.family.has_classes:
        rows, eta = validation.predict(outcome.predictors, MOST_ROWS)
        choice.bands = bands_of(validation.dataset.sample, rows, table.family.inverse_link(eta.T))
    return FitResult(table, plan, choice), outcome


def _class_scores(
    validation: Validation, outcomes: dict[str, Outcome], yardsticks: dict[str, Yardstick]
) -> dict[str, ClassScores]:
    sample, scores = validation.dataset.sample, {}
    for name, outcome in outcomes.items():
        rows, eta = validation.predict(outcome.predictors)
        probabilities = sample.family.inverse_link(eta.T).T
        scores[name] = ClassScores.of(sample.Y[rows], probabilities, sample.weights_of(rows))
    for name, yardstick in yardsticks.items():
        parts = ((fold.observed, fold.predicted, fold.weights) for fold in yardstick.held_out)
        scores[name] = ClassScores.of(*map(np.concatenate, zip(*parts, strict=True)))
    return scores


def _picks(outcomes: dict[str, Outcome], validation: Validation) -> Indices:
    """The method that each outer fold's training rows would choose by themselves."""
    picks = [
        simplest_tied(
            np.array([outcome.inner_errors[fold] for outcome in outcomes.values()]).T,
            np.array([validation.dataset.weight(split.test) for split in inner]),
            np.array([outcome.df[fold] for outcome in outcomes.values()]),
        )
        for fold, (_, inner) in enumerate(validation.nested)
    ]
    return np.array(picks)
