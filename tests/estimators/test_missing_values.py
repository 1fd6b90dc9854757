"""Tests and intervals when training rows or new rows lack something."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from streams import numbers

import shrinkpath as sp
from shrinkpath.streaming import blocks

pytestmark = pytest.mark.filterwarnings("ignore:Levels not seen")
MODELS = [sp.LeastSquares(), sp.BayesianRidge(), sp.BayesianLasso(n_draws=200, n_chains=2)]


def confounded(n=1000, share=0.1, seed=0):
    """d has no effect."""
    rng = np.random.default_rng(seed)
    x, own, noise = rng.standard_normal((3, n))
    blanked = np.where(rng.random(n) < share, np.nan, x)
    return pd.DataFrame({"d": x + own, "x": blanked, "y": 2 * x + noise})


def by_site(n, n_sites, seed=0):
    rng = np.random.default_rng(seed)
    site = rng.integers(n_sites, size=n)
    u = rng.standard_normal(n_sites)[site]
    d, y = u + rng.standard_normal(n), 2 * u + rng.standard_normal(n)
    return pd.DataFrame({"d": d, "site": [f"s{seed}-{k}" for k in site], "y": y})


def imputing(model):
    return type(model)(**model.get_params() | {"missing": "impute"})


def coverage(model, frame):
    lower, upper = model.predict_interval(frame).T
    return np.mean((lower <= frame["y"]) & (frame["y"] <= upper))


@pytest.mark.parametrize("covariance", ["classical", "hc3", "clustered"])
def test_tests_are_those_of_the_complete_rows(covariance):
    frame = confounded()
    groups = np.arange(1000) // 4 if covariance == "clustered" else None
    rows = frame.dropna()
    options = {"covariance": "hc3" if covariance == "hc3" else "auto"}
    model = sp.LeastSquares(missing="impute", **options).fit(frame, "y", groups=groups)
    alone = sp.LeastSquares(**options)
    alone.fit(rows, "y", groups=None if groups is None else groups[rows.index])
    assert model.n_tested_ == len(rows)
    assert_allclose(model.tested_coef_[:2], alone.coef_)
    for name in ("se_", "t_", "p_values_"):
        assert_allclose(getattr(model, name), [*getattr(alone, name), np.nan])
    assert_allclose(model.conf_int()[:3], alone.conf_int())
    assert_allclose(model.f_test(["x"])[:2], alone.f_test(["x"])[:2])
    assert model.f_ == pytest.approx(alone.f_)
    assert_allclose(*(m.predict_interval(rows, kind="confidence") for m in (model, alone)))
    assert_allclose(model.summary().to_frame()["coef"], [alone.intercept_, *alone.coef_])
    assert f"{len(rows)} complete rows of 1,000" in model.summary()

    filled = np.c_[frame["d"], frame["x"].fillna(frame["x"].mean()), frame["x"].isna()]
    assert_allclose(model.coef_, sp.LeastSquares().fit(filled, frame["y"]).coef_)
    assert model.p_values_[0] > 0.05


@pytest.mark.parametrize("noise", [1.0, 1e-5])
@pytest.mark.parametrize("covariance", ["classical", "hc3"])
def test_a_stream_is_tested_on_its_complete_rows(covariance, noise, monkeypatch):
    monkeypatch.setattr(blocks, "MOST_COLLECTED_CELLS", 0)
    monkeypatch.setattr(blocks, "BLOCK_CELLS", 19_000)
    X, y = numbers(noise=noise)
    X[:8000, 1] = X[::7, 2] = np.nan
    frame = pl.DataFrame(X, list("abcde")).with_columns(y=y)
    streamed = sp.LeastSquares(missing="impute", covariance=covariance).fit(frame.lazy(), "y")
    alone = sp.LeastSquares(covariance=covariance).fit(frame.drop_nans(), "y")
    assert_allclose(streamed.conf_int()[[0, 1, 2, 4, 6, 7]], alone.conf_int(), rtol=1e-7)


def test_the_reference_level_is_that_of_coef_while_it_has_complete_rows():
    frame = confounded(100, 0).assign(kind=["a"] * 55 + ["b"] * 25 + ["c"] * 20)
    for n_missing, reference in ((40, "a"), (55, "b")):
        frame.loc[: n_missing - 1, "x"] = np.nan
        summary = sp.LeastSquares(missing="impute").fit(frame, "y").summary()
        assert f"Reference levels: 'kind[{reference}]'" in summary
        theirs = smf.ols("y ~ kind + d + x", frame.dropna()).fit()
        assert_allclose(sorted(summary.to_frame()["se"]), sorted(theirs.bse))


@pytest.mark.parametrize("model", MODELS[1:], ids=repr)
def test_credible_intervals_are_those_of_the_complete_rows(model, tmp_path):
    frame = confounded()
    imputing(model).fit(frame, "y").save(tmp_path / "model.json")
    found, alone = sp.load(tmp_path / "model.json"), model.fit(frame.dropna(), "y")
    assert_allclose(found.credible_interval(), [*alone.credible_interval(), [np.nan] * 2], 1e-6)
    assert_allclose(found.coef_sd_, [*alone.coef_sd_, np.nan], 1e-6)
    assert found.coef_[0] > found.credible_interval()[1, 1]
    assert "complete rows of 1,000" in found.summary()


@pytest.mark.parametrize("model", MODELS[:2], ids=repr)
@pytest.mark.parametrize("n_complete", [0, 2])
def test_without_complete_rows_there_are_predictions_but_no_tests(model, n_complete, tmp_path):
    frame = confounded(60, 0)
    frame.loc[n_complete:29, "x"] = frame.loc[30:, "d"] = np.nan
    imputing(model).fit(frame, "y").save(tmp_path / "model.json")
    fitted = sp.load(tmp_path / "model.json")
    assert f"too few: {n_complete}" in " ".join(fitted.summary().split())
    with pytest.raises(ValueError, match="too few"):
        getattr(fitted, "conf_int", getattr(fitted, "credible_interval", None))()
    assert np.isfinite(fitted.predict_interval(frame[5:])).all()


def test_a_missing_category_is_left_out_if_it_hides_levels_and_is_a_level_otherwise():
    frame = by_site(1000, 6)
    hiding = frame.assign(site=frame["site"].mask(np.arange(1000) % 5 == 0))
    model = sp.LeastSquares().fit(hiding, "y")
    assert model.n_tested_ == 800
    assert_allclose(model.conf_int()[1], sp.LeastSquares().fit(hiding.dropna(), "y").conf_int()[1])
    assert model.conf_int()[1, 0] < 0 < model.conf_int()[1, 1] < model.coef_[0]
    assert 0.92 < coverage(model, frame.assign(site=None)) < 0.98

    meaning_none = frame.assign(site=frame["site"].mask(frame["site"] == "s0-0"))
    model = sp.LeastSquares().fit(meaning_none, "y")
    assert model.n_tested_ == 1000
    assert model.se_[0] == pytest.approx(sp.LeastSquares().fit(frame, "y").se_[0])


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("share", [0, 0.1, 0.5])
def test_prediction_intervals_cover_rows_with_and_without_a_missing_value(model, share):
    fitted = imputing(model).fit(confounded(2000, share), "y")
    for lacking in (0, 1):
        assert 0.93 < coverage(fitted, confounded(3000, lacking, seed=1)) < 0.97


@pytest.mark.parametrize(
    "model", [sp.LeastSquares(fit_intercept=False), sp.BayesianRidge(keep=["d"]), *MODELS], ids=repr
)
def test_values_that_are_missing_together_add_their_joint_variance(model):
    frame = confounded(2000, 0)
    frame["y"] += 2 * frame["d"]
    fitted = imputing(model).fit(frame, "y")
    assert 0.93 < coverage(fitted, frame.assign(d=np.nan, x=np.nan)) < 0.97
    rows = frame.drop(columns="y").to_numpy()
    widths = np.diff(
        type(model)(missing="impute").fit(rows, frame["y"]).predict_interval([[np.nan] * 2])
    )
    assert widths[0, 0] == pytest.approx(2 * 1.96 * frame["y"].std(), rel=0.03)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_prediction_intervals_cover_rows_with_an_unseen_level(model):
    fitted = model.fit(by_site(600, 60).drop(columns="d"), "y")
    assert 0.9 < coverage(fitted, by_site(3000, 1500, seed=1)) < 0.98
