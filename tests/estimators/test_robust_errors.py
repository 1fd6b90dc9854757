"""Robust and clustered tests of least squares, against statsmodels and by simulation."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from streams import N, numbers

import shrinkpath as sp
from shrinkpath.streaming import blocks


@pytest.fixture
def streamed(monkeypatch):
    monkeypatch.setattr(blocks, "MOST_COLLECTED_CELLS", 0)
    monkeypatch.setattr(blocks, "BLOCK_CELLS", 19_000)


def clustered(seed=0, n_groups=40):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(n_groups), rng.integers(2, 15, n_groups))
    X = rng.standard_normal((n_groups, 3))[groups] + 0.5 * rng.standard_normal((len(groups), 3))
    noise = rng.standard_normal(n_groups)[groups] + rng.standard_normal(len(groups))
    return np.add(X, [0, 100, 0]), X[:, 0] + noise, groups


def errors(model):
    return np.append(model.intercept_se_, model.se_)[not model.fit_intercept :]


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", ["nonrobust", "HC3", "cluster"])
def test_standard_errors_and_wald_statistics_are_statsmodels(kind, weighted, intercept):
    X, y, groups = clustered()
    weights = 1.0 + weighted * (np.arange(len(y)) % 3)
    design = (sm.add_constant(X) if intercept else X) * np.sqrt(weights)[:, None]
    options = {"groups": groups} if kind == "cluster" else {}
    theirs = sm.OLS(y * np.sqrt(weights), design).fit(cov_type=kind, cov_kwds=options)
    model = sp.LeastSquares(covariance="hc3" if kind == "HC3" else "auto", fit_intercept=intercept)
    model.fit(X, y, weights, **options)
    assert_allclose(errors(model), theirs.bse, rtol=1e-8)
    unit = np.eye(design.shape[1])
    assert_allclose(model.f_test([1, 2]).statistic, theirs.f_test(unit[-2:]).fvalue, rtol=1e-8)
    assert_allclose(model.f_, theirs.f_test(unit[-3:]).fvalue, rtol=1e-8)
    rows = (sm.add_constant(X) if intercept else X)[:5]
    se = np.sqrt(np.diag(rows @ theirs.cov_params() @ rows.T))
    quantiles = np.diff(model.predict_interval(X[:5], kind="confidence"))[:, 0] / (2 * se)
    assert ((quantiles > 1.96) & (quantiles < 2.4)).all()


def test_the_panel_is_clustered_by_person(shared):
    panel = pd.read_csv(shared / "data" / "panel.csv.gz")
    frame = panel[["education", "experience", "weeks", "id", "log_wage"]]
    model = sp.LeastSquares().fit(frame, "log_wage", groups="id")
    assert model.se_[0] == pytest.approx(0.00526, abs=5e-6)
    assert "clustered in 595 groups" in model.summary()


def test_few_groups_keep_the_size_of_the_tests():
    single, joint = [], []
    for seed in range(400):
        X, y, groups = clustered(seed, n_groups=12)
        model = sp.LeastSquares().fit(X, y, groups=groups)
        single += list(model.p_values_[1:] < 0.05)
        joint.append(model.f_test([1, 2]).p_value < 0.05)
    assert 0.02 < np.mean(single) < 0.07
    assert 0.005 < np.mean(joint) < 0.07


def test_the_table_can_be_checked_by_hand():
    X, y, groups = clustered()
    table = sp.LeastSquares().fit(X, y, groups=groups).summary().to_frame()
    assert_allclose(table["p"], 2 * stats.t.sf(np.abs(table["t"]), table["df"]))
    assert_allclose(table["upper"] - table["coef"], stats.t.ppf(0.975, table["df"]) * table["se"])


def test_an_effect_that_rests_on_one_group_gets_no_test():
    X, y, groups = clustered()
    model = sp.LeastSquares().fit(np.c_[X, groups == 3], y, groups=groups)
    assert np.isnan(model.se_).tolist() == [False, False, False, True]
    assert np.isnan(model.f_test([2, 3]).p_value)
    assert model.f_test([1, 2]).p_value > 0


def test_several_responses_and_saving_keep_the_clustered_figures(tmp_path):
    X, y, groups = clustered()
    sp.LeastSquares().fit(X, np.c_[y, y**2], groups=groups).save(tmp_path / "model.json")
    both, one = sp.load(tmp_path / "model.json"), sp.LeastSquares().fit(X, y**2, groups=groups)
    assert_allclose(both.conf_int()[1], one.conf_int())
    assert_allclose(both.f_p_value_[1], one.f_p_value_)
    assert_allclose(both.predict_interval(X)[:, 1], one.predict_interval(X))


def test_a_smaller_fit_is_tested_by_the_names_that_it_lacks():
    X, y, groups = clustered()
    frame = pd.DataFrame(X, columns=list("abc"))
    full, small = (sp.LeastSquares().fit(f, y, groups=groups) for f in (frame, frame[["b"]]))
    assert full.f_test(small) == full.f_test(["a", "c"])
    with pytest.raises(ValueError, match="Name the inputs to drop"):
        sp.LeastSquares().fit(X, y, groups=groups).f_test(sp.LeastSquares().fit(X[:, 1:], y))


def test_streams_get_robust_errors_too(streamed):
    X, y = numbers()
    frame = pd.DataFrame(X, columns=list("abcde")).assign(y=y)
    robust = sp.LeastSquares(covariance="hc3")
    expected = robust.fit(frame, "y").se_
    assert_allclose(robust.fit(dd.from_pandas(frame, npartitions=3), "y").se_, expected, rtol=1e-8)
    frame["g"] = np.arange(N) // 500
    lazy = pl.DataFrame(frame.to_dict("list")).lazy()
    held, read = (sp.LeastSquares().fit(f, "y", groups="g") for f in (frame, lazy))
    assert read.covariance_type_ == "clustered"
    assert_allclose(read.se_, held.se_, rtol=1e-8)


@pytest.mark.parametrize(
    "model",
    [
        sp.LeastSquares(covariance="classical"),
        sp.LeastSquares(covariance="hc3"),
        sp.BayesianRidge(),
        sp.BayesianLasso(),
    ],
    ids=repr,
)
def test_groups_are_never_ignored(model):
    X, y, groups = clustered()
    with pytest.raises(ValueError, match="cannot honour groups"):
        model.fit(X, y, groups=groups)


def test_compare_clusters_least_squares_and_withholds_a_posterior():
    X, y, groups = clustered()
    models = sp.compare(X, y, ["least-squares", "bayesian-ridge"], groups=groups, cv=3).models
    assert_allclose(models["least-squares"].se_, sp.LeastSquares().fit(X, y, groups=groups).se_)
    ridge = models["bayesian-ridge"]
    assert "cannot honour groups" in ridge.summary()
    for method in (
        ridge.credible_interval,
        ridge.covariance,
        lambda: ridge.predict_interval(X, kind="confidence"),
    ):
        with pytest.raises(ValueError, match="cannot honour groups"):
            method()


def test_bad_arguments_are_refused():
    X, y, _ = clustered()
    with pytest.raises(ValueError, match="covariance must be one of"):
        sp.LeastSquares(covariance="HC9").fit(X, y)
    for model in (sp.LeastSquares(), sp.BayesianRidge()):
        with pytest.raises(ValueError, match="sample_weight is for the noise"):
            model.fit(X, y).predict_interval(X, kind="confidence", sample_weight=2)


def test_compare_gives_no_classical_errors_for_a_stream_with_groups(streamed):
    X, y = numbers()
    lazy = pl.DataFrame(X, list("abcde")).with_columns(y=y, g=np.arange(N) // 500).lazy()
    models = sp.compare(lazy, "y", ["least-squares", "bayesian-ridge"], groups="g", cv=3).models
    assert np.isnan(models["least-squares"].se_).all()
    assert "need the rows in memory" in models["least-squares"].summary()
    assert np.isnan(models["bayesian-ridge"].coef_sd_).all()
