"""Simulated degrees of freedom against theory, and against plain refitting."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import ShuffleSplit
from sklearn.neighbors import KNeighborsRegressor
from truth import ROUTES, problem, standardised

import shrinkpath as sp


def assert_near(result, expected, spread=0.0):
    """Within four standard errors, which are themselves small."""
    assert abs(result.df - expected) < 4 * np.hypot(result.se, spread)
    assert result.se < 0.08 * expected


def weakly_correlated():
    return np.random.default_rng(0).standard_normal((100, 10))


@pytest.mark.parametrize("route", ROUTES)
def test_linear_smoothers_give_their_trace(route):
    X, y = problem(route)
    squares = len(y) * np.linalg.svd(standardised(X, y)[0], compute_uv=False) ** 2
    cases = [
        (sp.LeastSquares(), min(X.shape[1], len(y) - 1)),
        (sp.Ridge(50.0), (squares / (squares + 50)).sum()),
        (sp.PCR(4, keep=[0]), 5),
    ]
    for model, expected in cases:
        assert_near(sp.effective_df(model, X, y, sigma=3.0, n_sim=200), expected)


def test_the_standard_error_is_that_of_a_chi_square():
    result = sp.effective_df(sp.LeastSquares(), weakly_correlated(), n_sim=2000)
    assert result.se == pytest.approx(np.sqrt(2 * 10 / 2000), rel=0.08)
    assert_near(result, 10)


@pytest.mark.parametrize("k", [2, 6])
def test_lar_spends_one_per_step(k):
    X = weakly_correlated()
    assert_near(sp.effective_df(sp.LAR(k), X, X[:, :3] @ [0.3, 0.2, 0.1], n_sim=1000), k)


@pytest.mark.parametrize("route", ["summaries", "wide"])
def test_the_lasso_spends_its_mean_size(route):
    (X, y), rng, model = problem(route), np.random.default_rng(1), sp.Lasso(0.3)
    sizes = [len(model.fit(X, rng.normal(y, 2.0)).selected_) for _ in range(300)]
    result = sp.effective_df(model, X, y, sigma=2.0)
    assert_near(result, np.mean(sizes), np.std(sizes) / np.sqrt(300))


@pytest.mark.parametrize("k", [1, 4, 6])
def test_best_subset_spends_more_than_its_size(k):
    result = sp.effective_df(sp.BestSubset(k), weakly_correlated(), n_sim=300)
    assert result.df > k + 4 * result.se


class Opaque(BaseEstimator):
    """Hides one of our estimators, so that it is refitted from nothing each time."""

    def __init__(self, model):
        self.model = model

    def fit(self, X, y):
        self.fitted_ = clone(self.model).fit(X, y)
        return self

    def predict(self, X):
        return self.fitted_.predict(X)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    "model",
    [
        sp.Lasso(cv=8),
        sp.Ridge(criterion="loo"),
        sp.PLS(cv=ShuffleSplit(2, random_state=0)),
        sp.ForwardStepwise(cv=8, max_k=4),
    ],
    ids=lambda model: type(model).__name__,
)
def test_shared_work_equals_refitting_on_the_same_noise(route, model):
    X, y = problem(route)
    shared, plain = (sp.effective_df(m, X, y, 4.0, n_sim=4) for m in (model, Opaque(model)))
    assert tuple(shared) == pytest.approx(tuple(plain), rel=1e-6)


@pytest.mark.parametrize("copied", [False, True])
def test_simulated_summaries_tune_like_simulated_rows(copied):
    X = np.random.default_rng(2).standard_normal((24, 3))
    X[:, 2] = X[:, 1] if copied else X[:, 2]
    model, mean = sp.Ridge(alphas=[1e4, 1e-2], cv=3), 5 + 0.3 * X[:, 0]
    shared, plain = (sp.effective_df(m, X, mean, n_sim=1000) for m in (model, Opaque(model)))
    assert_near(shared, plain.df, plain.se)


def test_factors_gaps_and_no_intercept():
    X = pd.DataFrame({"a": weakly_correlated()[:, 0], "b": list("wxyz") * 25})
    X.loc[::7, "a"] = np.nan
    assert_near(sp.effective_df(sp.LeastSquares(missing="impute"), X, 7.0), 5)
    assert_near(sp.effective_df(sp.LeastSquares(missing="impute", fit_intercept=False), X), 6)


def test_another_librarys_regressor():
    result = sp.effective_df(KNeighborsRegressor(5), weakly_correlated()[:, :1], n_sim=100)
    assert_near(result, 100 / 5 - 1)


def test_the_noise_is_new_although_the_same_seed_drew_the_columns():
    X = np.random.default_rng(0).standard_normal((30, 40)).T
    assert_near(sp.effective_df(sp.Ridge(df=20, criterion="loo"), X, n_sim=30), 20)


def test_threads_do_not_change_the_result():
    X = np.random.default_rng(3).standard_normal((400, 180))
    assert len({sp.effective_df(sp.Lasso(0.1, n_jobs=jobs), X, n_sim=8) for jobs in (1, 2)}) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": "lasso"}, "estimator must be a regressor"),
        ({"estimator": sp.Lasso}, "estimator must be a regressor"),
        ({"sigma": 0}, "sigma must be"),
        ({"n_sim": 1}, "n_sim must be"),
        ({"mean": np.zeros(3)}, "each of the 100 rows"),
        ({"mean": np.nan}, "mean must be"),
        ({"mean": 1e15}, "lost in the rounding"),
        ({"X": np.full((9, 2), np.inf)}, "Column 0"),
        ({"random_state": "seed"}, "random_state"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        sp.effective_df(**{"estimator": sp.Lasso(0.1), "X": weakly_correlated()} | options)


@pytest.mark.parametrize("method", [sp.Ridge, sp.AdaptiveLasso])
@pytest.mark.parametrize("left", ["y", "log(y)", "`a~b`"])
@pytest.mark.parametrize("right", [".", "a * b"])
def test_the_simulated_response_replaces_the_left_side_of_a_formula(method, left, right):
    inputs = pd.DataFrame(weakly_correlated()[:, :3], columns=["a", "b", "c"])
    frame = inputs.assign(**{"a~b" if "~" in left else "y": np.linspace(1, 2, 100) ** 2})
    expected = sp.effective_df(method(alpha=0.01, formula=f"~ {right}"), inputs, n_sim=5)
    for X in (frame, inputs):
        model = method(alpha=0.01, formula=f"{left} ~ {right}")
        assert sp.effective_df(model, X, n_sim=5) == expected
