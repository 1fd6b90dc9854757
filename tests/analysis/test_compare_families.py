"""`compare` with other losses, against the same folds worked by hand."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.metrics import accuracy_score, log_loss, mean_poisson_deviance, roc_auc_score
from sklearn.model_selection import KFold
from sklearn.svm import LinearSVC

import shrinkpath as sp
from shrinkpath.analysis.class_scores import ClassScores

N = 300
RNG = np.random.default_rng(0)
X = RNG.standard_normal((N, 3))
SIGNAL = X @ [1.0, -0.7, 0.0]
YES = np.where(SIGNAL + RNG.logistic(size=N) > 0, "yes", "no")
THREE = np.array(list("abc"))[np.digitize(SIGNAL + RNG.logistic(size=N), [-1, 1])]
YEARS = RNG.uniform(0.2, 3, N)
COUNTS = RNG.poisson(YEARS * np.exp(SIGNAL / 2))
FOLDS = list(KFold(3, shuffle=True, random_state=0).split(X))
FRAME = pl.DataFrame(X, list("pqr"))


def errors_of(result, name):
    return result.fold_errors[:, list(result.models).index(name)]


@pytest.mark.parametrize(("y", "family"), [(YES, "binomial"), (THREE, "multinomial")])
def test_classes_are_judged_by_their_deviance(y, family):
    methods = {"ridge": sp.Ridge(5.0), "other": LogisticRegression(C=0.1)}
    result = sp.compare(X, y, methods, cv=FOLDS)
    assert result.family.name == family
    for name, make, found in (
        ("ridge", lambda: sp.Ridge(5.0, family=family), errors_of(result, "ridge")),
        ("other", lambda: LogisticRegression(C=0.1), result.yardsticks["other"]),
    ):
        chances = np.empty((N, len(set(y))))
        for train, test in FOLDS:
            chances[test] = make().fit(X[train], y[train]).predict_proba(X[test])
        assert_allclose(found, [2 * log_loss(y[test], chances[test]) for _, test in FOLDS])
        scores = result.class_scores[name]
        assert_allclose(scores.accuracy, accuracy_score(y, np.unique(y)[chances.argmax(axis=1)]))
        chances = chances[:, 1] if family == "binomial" else chances
        assert_allclose(scores.auc, roc_auc_score(y, chances, multi_class="ovr"))
    assert "Always guessing the commonest" in result.verdict()[0]
    assert set(result.best().predict(X)) == set(y)


def test_calibration_is_the_distance_between_probability_and_frequency():
    chances = np.repeat([0.1, 0.9], 100)[:, None]
    marks = (np.arange(200) % 100 < np.repeat([30, 90], 100))[:, None].astype(float)
    assert ClassScores.of(marks, chances, np.ones(200)).calibration == pytest.approx(0.1)


def test_counts_with_an_exposure():
    frame = FRAME.with_columns(n=COUNTS, years=YEARS)
    methods = {"ridge": sp.Ridge(1e-9), "other": PoissonRegressor(alpha=0, tol=1e-10)}
    options = {"family": "poisson", "exposure": "years", "cv": FOLDS}
    result = sp.compare(frame, "n", methods, test=frame[:50], **options)
    expected = []
    for train, test in FOLDS:
        model = sp.Ridge(1e-9, family="poisson").fit(frame[train], "n", exposure="years")
        expected.append(mean_poisson_deviance(COUNTS[test], model.predict(frame[test])))
    assert_allclose(errors_of(result, "ridge"), expected)
    assert_allclose(result.yardsticks["other"], expected, rtol=1e-5)
    on_test = mean_poisson_deviance(COUNTS[:50], result.best().predict(frame[:50]))
    assert_allclose(result.test.error[1:], on_test, rtol=1e-5)
    low, high = result.best().predict_interval(frame, 0.9).T
    assert (low >= 0).all()
    assert np.mean((low <= COUNTS) & (high >= COUNTS)) > 0.85
    assert "family='poisson'" in result.call


def test_only_methods_that_suit_the_response_run():
    result = sp.compare(X, YES, ["linear", "pls", LinearSVC()], cv=3)
    assert {"ridge", "lasso", "elastic-net"} <= set(result.models)
    assert set(result.skipped) == {"pls-2", "linearsvc"}
    assert "multi-task-lasso" not in sp.compare(X[:60], SIGNAL[:60], cv=3).models
    assert "multi-task-lasso" in sp.compare(X[:60, :2], X[:60, 1:], cv=3).models


def test_the_family_comes_from_the_argument_the_estimators_or_the_response():
    marks = (YES == "yes").astype(int)
    for methods, options, family in (
        (["ridge"], {}, "binomial"),
        (["ridge"], {"family": "gaussian"}, "gaussian"),
        (["least-squares"], {}, "gaussian"),
        ([sp.Ridge(family="poisson"), "lasso"], {}, "poisson"),
    ):
        assert sp.compare(X, marks, methods, cv=3, **options).family.name == family
    with pytest.raises(ValueError, match="share one family"):
        sp.compare(X, marks, [sp.Ridge(family="poisson")], family="binomial")


def test_huber_judges_all_methods_on_one_scale():
    y = SIGNAL + RNG.standard_t(1.5, N)
    result = sp.compare(X, y, {"a": sp.Ridge(1.0), "b": sp.Ridge(1e9)}, family="huber", cv=FOLDS)
    assert_allclose(errors_of(result, "b"), errors_of(result, "intercept-only"), rtol=0.02)
    assert result.residuals.error()[0] == pytest.approx(errors_of(result, "a").mean())


def test_a_column_that_tells_whether_there_was_an_event_is_a_leak():
    frame = FRAME.with_columns(n=COUNTS, cost=COUNTS * np.exp(3 * X[::-1, 0]))
    frame = pl.concat([frame, frame.with_columns(pl.col("p") + 0.01)])
    (check, *_) = sp.compare(frame, "n", ["ridge"], family="poisson", cv=3).checks
    assert (check.kind, check.columns) == ("leak", ["cost"])


@pytest.mark.parametrize(
    ("y", "advice", "better"),
    [
        (np.random.default_rng(1).poisson(np.exp(SIGNAL)), "poisson", {"family": "poisson"}),
        (np.exp(0.7 * SIGNAL + 0.2 * X[::-1, 0]), "log_target", {"log_target": True}),
    ],
)
def test_the_response_check_measures_what_its_advice_gains(y, advice, better):
    result = sp.compare(X, y, ["ridge"], cv=FOLDS)
    (check,) = [check for check in result.checks if check.kind == "response"]
    assert advice in check.message
    other = sp.compare(X, y, ["ridge"], cv=FOLDS, **better).residuals.predicted[:, 0]
    other = np.exp(other) if advice == "log_target" else other
    assert check.error == pytest.approx(np.mean((y - other) ** 2), rel=0.2)
    assert check.error < result.selection_error[0] / 2


def test_skewed_noise_about_a_straight_line_gets_no_such_advice():
    y = 4 + SIGNAL + np.random.default_rng(2).exponential(3, N)
    assert "response" not in [check.kind for check in sp.compare(X, y, ["ridge"]).checks]


def test_the_outliers_check_says_what_huber_gains():
    y = SIGNAL + 0.3 * X[::-1, 0] + 40 * (np.arange(N) % 60 == 0)
    (check,) = sp.compare(X, y, ["ridge"], cv=FOLDS).checks
    assert check.kind == "outliers"
    assert 'family="huber" cuts' in check.message
    robust = sp.compare(X, y, ["ridge"], cv=FOLDS, family="huber").residuals.predicted[:, 0]
    assert np.mean((y - robust)[np.arange(N) % 60 > 0] ** 2) < check.error / 2


def test_a_few_rows_without_a_mistake_promise_no_perfection():
    marks = np.arange(30) % 2
    result = sp.compare(X[:30] + 9 * marks[:, None], marks, ["ridge"], cv=3)
    assert result.selection_error[0] < 0.01 < 0.1 < result.error_range[1]
