"""Compare methods by nested cross-validation on shared folds."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from shrinkpath.analysis.call import call_source
from shrinkpath.analysis.comparison import BASELINE, Comparison, TestScores, simplest_tied
from shrinkpath.analysis.registry import COMPARED, METHODS
from shrinkpath.analysis.residuals import Residuals, Rows
from shrinkpath.design.dataset import RowSubset
from shrinkpath.design.routing import Designs
from shrinkpath.design.standardizer import Models
from shrinkpath.encoding.messages import listed
from shrinkpath.encoding.table import Table
from shrinkpath.estimators import parameters
from shrinkpath.estimators.base import Estimator, TunedEstimator
from shrinkpath.estimators.least_squares import InterceptOnly
from shrinkpath.fitting.run import FitResult, on_kept_rows, working_on
from shrinkpath.linalg.arrays import Vector
from shrinkpath.methods.path import NotApplicable
from shrinkpath.runtime.memory import TooLarge
from shrinkpath.runtime.progress import stage
from shrinkpath.streaming.prepare import prepare
from shrinkpath.tuning.choice import HELD_OUT, Choice, Plan, Trial, choose
from shrinkpath.tuning.fold_assignment import Folding
from shrinkpath.tuning.folds import Split, inner_splits, make_folds
from shrinkpath.tuning.validation import map_splits

_SHARED_OPTIONS = ("fit_intercept", "standardize", "keep", "criterion", "rule", "noise_variance")

_SHARED_DESIGN_BYTES = 2**28


class _Outcome(NamedTuple):
    """How one method did in each outer fold."""

    errors: Vector
    inner_errors: list[Vector]
    """In each of that fold's inner folds."""
    df: Vector
    fits: list[Models]


def compare(
    X: Any,
    y: Any,
    methods: Any = None,
    *,
    test: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    cv: Any = 10,
    random_state: Any = 0,
    categorical: Any = None,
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
    methods : list or dict, optional
        Names such as "lasso", or estimators, or a dict from labels to either. The intercept-only
        model always takes part.
    test : (X, y) or (X, y, sample_weight), optional
        Further rows on which to score each model; just the frame, if y names its columns. They
        have no part in tuning or in the verdict.
    cv : int, splitter or list of (train, test) pairs, default 10
        The folds, which all methods share in place of their own `cv`.
    random_state : int, default 0
    categorical : list of str, optional
        Columns to take as categories whatever they hold.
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
    table = prepare(
        *(X, y, sample_weight, groups),
        lenient=True,
        categorical=categorical,
        several_responses=True,
        folding=Folding.of(cv, options.get("criterion"), random_state),
        n_jobs=parameters.jobs(n_jobs),
    )
    test_rows = None if test is None else _read_test(test, table, y, sample_weight)
    options |= {"cv": cv, "random_state": random_state, "n_jobs": n_jobs}
    result = compare_table(table, methods, test=test_rows, **options)
    # Whatever is not the name of a column is the user's data, which a report must not spell out.
    data = {"test": test, "sample_weight": sample_weight, "groups": groups}
    data = {name: _names_only(value) for name, value in data.items()}
    inputs = ("X", ...), ("y", _names_only(y))
    call = call_source(
        compare, *inputs, methods=methods, categorical=categorical, **data, **options
    )
    return replace(result, call=f"result = {call}")


def _names_only(value: Any) -> Any:
    return value if value is None or isinstance(value, str) else ...


def _read_test(test: Any, table: Table, y: Any, sample_weight: Any) -> Rows:
    if not isinstance(test, tuple | list):
        if not isinstance(y, str) and not (isinstance(y, list | tuple) and isinstance(y[0], str)):
            raise ValueError("test must be a pair (X, y), as y does not name a column.")
        test = test, y, sample_weight if isinstance(sample_weight, str) else None
    if len(test) not in (2, 3):
        raise ValueError("test must be (X, y) or (X, y, sample_weight).")
    try:
        weights = test[2] if len(test) == 3 else None
        return Rows.read(table.encoding, table.Y.shape[1], test[0], test[1], weights)
    except ValueError as error:
        raise ValueError(f"test: {error}") from error


def compare_table(
    table: Table,
    methods: Any = None,
    *,
    test: Rows | None = None,
    cv: Any = 10,
    random_state: Any = 0,
    n_jobs: int | None = None,
    **options: Any,
) -> Comparison:
    """`compare`, for data that is already encoded."""
    if unknown := sorted(set(options) - set(_SHARED_OPTIONS)):
        raise TypeError(f"compare() got an unexpected keyword argument {unknown[0]!r}")
    shared = options | {"random_state": random_state, "n_jobs": n_jobs, "missing": "impute"}
    if not hasattr(cv, "__next__"):
        shared["cv"] = cv
    estimators = _estimators(methods, shared)
    specs = {name: estimator.spec() for name, estimator in estimators.items()}

    outcomes, skipped = {}, {}
    with (
        working_on(table, parameters.jobs(n_jobs)) as sample,
        stage("Methods", len(estimators)) as advance,
    ):
        dataset, splits = make_folds(sample, on_kept_rows(cv, table), table.groups, random_state)
        designs = Designs(dataset, _SHARED_DESIGN_BYTES)
        nested = [(outer, inner_splits(dataset, splits, outer)) for outer in splits]
        nested = [(outer, inner) for outer, inner in nested if inner]
        if len(nested) < 2:
            raise ValueError("compare tunes on the other folds, so cv must give three or more.")
        for name, estimator in estimators.items():
            try:
                if table.Y.shape[1] > 1 and not specs[name].several_responses:
                    raise NotApplicable("It takes only one response.")
                plan = specs[name].plan(table)
                choice, outcomes[name] = _assess(plan, designs, splits, nested, table)
                estimator.adopt(FitResult(table, plan, choice))
            except (NotApplicable, TooLarge) as reason:
                skipped[name] = str(reason)
            advance(1)

    errors = np.array([outcome.errors for outcome in outcomes.values()]).T
    weights = np.array([dataset.weight(outer.test) for outer, _ in nested])
    picks = [
        simplest_tied(
            np.array([outcome.inner_errors[fold] for outcome in outcomes.values()]).T,
            np.array([dataset.weight(split.test) for split in inner]),
            np.array([outcome.df[fold] for outcome in outcomes.values()]),
        )
        for fold, (_, inner) in enumerate(nested)
    ]
    models = {name: estimators[name] for name in outcomes}
    best = list(outcomes)[
        simplest_tied(errors, weights, np.array([m.df_ for m in models.values()]))
    ]
    residuals = None
    if table.stream is None:
        folds = [dataset.rows(outer.test) for outer, _ in nested]
        residuals = Residuals.of_folds(outcomes[best].fits, folds, Rows.of(table))
    return Comparison(
        models=models,
        fold_errors=errors,
        fold_weights=weights,
        fold_picks=np.array(picks),
        skipped=skipped,
        best_method=best,
        residuals=residuals,
        test=None if test is None else TestScores.of(models.values(), test),
    )


def _estimators(methods: Any, shared: dict[str, Any]) -> dict[str, Estimator]:
    """Fresh estimators by label, with the baseline first."""
    if methods is None:
        methods = list(COMPARED)
    elif isinstance(methods, str | Estimator):
        methods = [methods]
    if isinstance(methods, Mapping):
        labelled = {str(label): method for label, method in methods.items()}
    else:
        seen: Counter[str] = Counter()
        labelled = {}
        for method in methods:
            label = _label(method)
            seen[label] += 1
            labelled[label if seen[label] == 1 else f"{label}-{seen[label]}"] = method
    estimators = {label: _fresh(m) for label, m in ({BASELINE: InterceptOnly()} | labelled).items()}
    taken = {name for estimator in estimators.values() for name in _share(estimator, shared)}
    if unused := sorted(shared.keys() & set(_SHARED_OPTIONS) - taken):
        raise ValueError(f"None of these methods has a use for {listed(unused)}.")
    return estimators


def _share(estimator: Estimator, shared: dict[str, Any]) -> list[str]:
    """Give the estimator those of the options that bear on it, and return their names."""
    given = {name: value for name, value in shared.items() if name in estimator.get_params()}
    if isinstance(estimator, TunedEstimator):
        criterion = given.get("criterion", estimator.criterion)
        if "criterion" not in shared and criterion not in HELD_OUT:
            given.pop("rule", None)  # its own criterion has no standard error
        if criterion not in estimator.criteria_with_noise:
            given.pop("noise_variance", None)
    estimator.set_params(**given)
    return list(given)


def _label(method: Any) -> str:
    if isinstance(method, str):
        return method
    known = (name for name, make in METHODS.items() if make is type(method))
    name = next(known, type(method).__name__.lower())
    return f"relaxed-{name}" if getattr(method, "relax", False) else name


def _fresh(method: Any) -> Estimator:
    if isinstance(method, Estimator):
        return clone(method)
    if method == BASELINE:
        return InterceptOnly()
    if isinstance(method, str) and method in METHODS:
        return METHODS[method]()
    raise ValueError(
        f"methods takes shrinkpath estimators or the names {', '.join(METHODS)}, not {method!r}."
    )


def _assess(
    plan: Plan,
    designs: Designs,
    splits: list[Split],
    nested: list[tuple[Split, list[Split]]],
    table: Table,
) -> tuple[Choice, _Outcome]:
    """The fit on all rows, and the outcome in the outer folds."""
    dataset = designs.dataset

    def error(choice: Choice, test: RowSubset) -> float:
        return plan.metric.held_out(dataset, choice.design, choice.fit, test).errors[0]

    trials = [Trial(dataset.whole, splits), *(Trial(outer.train, inner) for outer, inner in nested)]
    every = [split for _, inner in nested for split in inner]
    n_fits = len(trials) + len({split.train.key for split in every})
    if not plan.needs_folds():
        trials = [Trial(trial.rows, []) for trial in trials]
    share = plan if plan.needs_folds() else plan.among(n_fits / len(trials))
    whole, *choices = choose(share, designs, trials, table.groups)
    if plan.needs_folds():
        inner_errors = [choice.scores.folds[:, choice.row] for choice in choices if choice.scores]
    else:

        def refit(train: RowSubset, positions: list[int]) -> list[float]:
            (choice,) = choose(plan.among(n_fits), designs, [Trial(train, [])], table.groups)
            return [error(choice, every[position].test) for position in positions]

        found = iter(map_splits(dataset, every, refit))
        inner_errors = [np.array([next(found) for _ in inner]) for _, inner in nested]
    errors = [error(choice, outer.test) for choice, (outer, _) in zip(choices, nested, strict=True)]
    df = [choice.path.df[choice.row] + len(choice.design.standardizer.kept) for choice in choices]
    fits = [
        choice.design.standardizer.restore(choice.fit.columns, choice.fit.coef)
        for choice in choices
    ]
    return whole, _Outcome(np.array(errors), inner_errors, np.array(df), fits)
