"""`compare` against nested cross-validation written out in full."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import folds_of
from sklearn.base import clone
from sklearn.model_selection import TimeSeriesSplit
from truth import problem, refit_errors

import shrinkpath as sp
from shrinkpath.analysis.lineup import line_up
from shrinkpath.analysis.registry import LINEAR
from shrinkpath.streaming.prepare import prepare


def by_hand(model, X, y, weights, count):
    fold, errors = np.arange(len(y)) % count, []
    for train, test in folds_of(y, count):
        inner = [(fold[train] != k, fold[train] == k) for k in np.unique(fold[train])]
        fresh = clone(model).set_params(**({"cv": inner} if "cv" in model.get_params() else {}))
        errors += [*refit_errors(fresh, X, y, [(train, test)], weights)]
    return errors


@pytest.mark.parametrize("route", ["summaries", "qr", "wide"])
@pytest.mark.parametrize(
    "options", [{}, {"keep": [2], "rule": "1se"}, {"criterion": "loo"}], ids=str
)
def test_errors_include_the_tuning(route, options):
    X, y = problem(route)
    weights = 1.0 + np.arange(len(y)) % 3
    methods = ["ridge", "lar"] if "criterion" in options else list(LINEAR)
    if route == "wide":
        methods = [name for name in methods if name != "best-subset"]
    result = sp.compare(X, y, methods, cv=folds_of(y, 4), sample_weight=weights, **options)
    too_wide = {"backward-stepwise"} if route == "wide" else set()
    assert list(result.models) == ["intercept-only", *(m for m in methods if m not in too_wide)]
    for errors, (name, model) in zip(result.fold_errors.T, result.models.items(), strict=True):
        assert_allclose(errors, by_hand(model, X, y, weights, 4), rtol=1e-7, err_msg=name)
        alone = clone(model).fit(X, y, weights)
        assert_allclose(model.predict(X), alone.predict(X), rtol=1e-8, err_msg=name)


def test_the_table_and_the_choice():
    X, y = problem("summaries", seed=1)
    methods = {"full": "least-squares", "tuned": "lasso", "crushed": sp.Lasso(alpha=2.0)}
    result = sp.compare(X, y, methods)
    frame = result.to_frame().to_dict(as_series=False)
    errors = result.fold_errors[:, [list(result.models).index(name) for name in frame["method"]]]
    assert frame["method"][2:] == ["crushed", "intercept-only"]
    assert_allclose(frame["error"], errors.mean(axis=0))
    assert_allclose(frame["se"], errors.std(axis=0, ddof=1) / np.sqrt(10))
    paired = errors - errors[:, :1]
    assert_allclose(frame["difference"], paired.mean(axis=0))
    assert_allclose(frame["difference_se"], paired.std(axis=0, ddof=1) / np.sqrt(10))
    assert frame["tied"] == [True, True, False, False]
    assert result.best() is result.models["tuned"]
    assert result.best().df_ < result.models["full"].df_ == 12
    assert min(frame["error"]) * 0.8 < result.selection_error[0] < frame["error"][2]


def test_time_series_are_tuned_on_the_past_only():
    X, y = problem("summaries")
    splits = list(TimeSeriesSplit(4).split(X))
    result = sp.compare(X, y, "ridge", cv=TimeSeriesSplit(4))
    expected = [refit_errors(sp.Ridge(cv=splits[:k]), X, y, [splits[k]])[0] for k in (1, 2, 3)]
    assert_allclose(result.fold_errors[:, 1], expected, rtol=1e-8)


def test_splits_refer_to_the_rows_as_given():
    X, y = problem("summaries")
    y[[3, 40]] = np.nan
    known, fold = ~np.isnan(y), np.arange(80) % 10
    complete = [(fold[known] != k, fold[known] == k) for k in range(10)]
    assert_allclose(
        sp.compare(X, y, "lasso", cv=folds_of(y)).fold_errors,
        sp.compare(X[known], y[known], "lasso", cv=complete).fold_errors,
    )


def test_a_method_that_cannot_run_is_skipped_with_the_reason():
    result = sp.compare(*problem("wide"), ["ridge", sp.Lasso(criterion="cp")])
    assert "n = 24" in result.skipped["lasso"]
    assert "lasso" not in result.to_frame()["method"]


@pytest.mark.parametrize(
    ("options", "message"), [({"methods": ["laso"]}, "not 'laso'"), ({"cv": 2}, "three or more")]
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        sp.compare(*problem("summaries"), **options)


def test_on_wide_data_the_line_up_tunes_stepwise_on_held_out_rows():
    def tuning(route, methods, **options):
        table = prepare(*problem(route), None, None)
        return line_up(methods, **options).specs(table)[0]["stepwise"].tuning

    assert tuning("wide", "linear").criterion == "cv"
    assert tuning("wide", "linear", rule="1se").rule == "1se"
    assert tuning("wide", "linear", criterion="aic").criterion == "aic"
    assert tuning("wide", "stepwise").criterion == "aic"
    assert tuning("summaries", "linear").criterion == "aic"
