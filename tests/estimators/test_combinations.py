"""Right answers where two features meet."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import shrinkpath as sp


def sites(family, seed, rare):
    """Three rows have a rare level, and these responses."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.standard_normal((400, 3)), columns=list("abc"))
    X["site"] = np.where(np.arange(400) < 3, "rare", rng.choice(list("pqr"), 400))
    eta = (0.4 * X.a + 0.3 * X.b - 0.2 * X.c).to_numpy()
    y = rng.poisson(np.exp(eta)) if family == "poisson" else 1 * (2 * eta > rng.logistic(size=400))
    y[:3] = rare
    return X, y


@pytest.mark.parametrize("family", ["poisson", "binomial"])
@pytest.mark.parametrize("make", [sp.Lasso, sp.ElasticNet, sp.GroupLasso, sp.Ridge])
@pytest.mark.parametrize("seed", range(3))
def test_a_kept_level_that_separates_a_fold_leaves_the_tuning_alone(family, make, seed):
    X, y = sites(family, seed, [0, 0, 1])
    model = make(family=family, keep=["site"]).fit(X, y)
    without = make(family=family, keep=["site"]).fit(X[3:], y[3:])
    assert model.cv_.mean.max() < 2
    assert_allclose(model.coef_[:3], without.coef_[:3], atol=0.1)


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_a_kept_level_that_separates_all_rows_is_named(family):
    with pytest.warns(sp.SeparationWarning, match="rare"):
        model = sp.Lasso(family=family, keep=["site"]).fit(*sites(family, 0, 0))
    assert np.abs(model.path_.coef).max() < 60


def covered(limits, y):
    return np.mean((limits[:, 0] <= y) & (y <= limits[:, 1]))


@pytest.mark.parametrize("family", ["poisson", "gamma"])
@pytest.mark.parametrize("exposure", [0.02, 1, 12, 100])
def test_intervals_follow_the_exposure(family, exposure):
    rng = np.random.default_rng(0)
    X, seen = rng.standard_normal((4000, 2)), rng.uniform(0.5, 1.5, 4000)
    rate = np.exp(1 + 0.5 * X[:, 0])
    draw = rng.poisson if family == "poisson" else lambda mean: rng.gamma(4, mean / 4)
    model = sp.Lasso(family=family).fit(X, draw(rate * seen), exposure=seen)
    share = covered(model.predict_interval(X, exposure=exposure), draw(rate * exposure))
    # The highest band spans many means, so its errors are a little too large for its centre.
    assert 0.92 < share < (1.01 if family == "poisson" and exposure < 1 else 0.99)


@pytest.mark.parametrize("family", ["gaussian", "poisson", "gamma"])
def test_a_missing_value_widens_intervals_with_an_offset(family):
    rng = np.random.default_rng(0)
    X, offset = rng.standard_normal((3000, 2)), rng.normal(0, 0.1, 3000)
    eta = 3 + 0.7 * X[:, 0] + offset
    y = {
        "gaussian": eta + rng.normal(0, 0.2, 3000),
        "poisson": rng.poisson(np.exp(eta)),
        "gamma": rng.gamma(20, np.exp(eta) / 20),
    }[family]
    model = sp.Lasso(family=family, missing="impute").fit(X, y, offset=offset)
    X[:, 0] = np.nan
    assert 0.93 < covered(model.predict_interval(X, offset=offset), y) < 0.97


def test_the_mean_of_a_logged_response_weighs_its_errors():
    rng = np.random.default_rng(0)
    X, w = rng.standard_normal((4000, 2)), rng.choice([1, 9], 4000)
    y = np.exp(0.3 * X[:, 0] + rng.standard_normal(4000) * np.where(w == 1, 1.2, 0.2))
    assert_allclose(w @ sp.LogTarget(sp.Lasso()).fit(X, y, w).predict_mean(X), w @ y, rtol=0.02)


def test_a_new_rows_weight_of_one_is_honoured():
    rng = np.random.default_rng(0)
    X, w = rng.standard_normal((500, 2)), rng.choice([1, 100], 500)
    y = X[:, 0] + rng.standard_normal(500) / w**0.5
    model = sp.compare(X, y, ["least-squares"], sample_weight=w).models["least-squares"]
    expected = sp.LeastSquares().fit(X, y, w).predict_interval(X)
    assert_allclose(model.predict_interval(X, sample_weight=1), expected)


def test_a_logged_response_takes_the_offsets_of_new_rows():
    rng = np.random.default_rng(0)
    X, offset = rng.standard_normal((300, 2)), rng.standard_normal(300)
    y = np.exp(X[:, 0] + offset + 0.01 * rng.standard_normal(300))
    model = sp.compare(X, y, ["lasso"], log_target=True, offset=offset).best()
    assert_allclose(model.predict(X, offset=offset), y, rtol=0.05)
    assert_allclose(model.predict_mean(X, offset=offset), y, rtol=0.05)


def test_importance_does_not_depend_on_how_a_product_is_written():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.standard_normal(500), "c": rng.normal(10, 1, 500)})
    y = X.a * X.c + rng.standard_normal(500)
    found, expected = (sp.Ridge(1, formula=f).fit(X, y).importance() for f in ("I(a*c)", "a:c"))
    assert_allclose(found["importance"], expected["importance"], atol=0.3)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_an_additive_model_gives_a_level_without_rows_the_mean_effect(family):
    rng = np.random.default_rng(0)
    level = np.append("d", rng.choice(list("abc"), 299, p=[0.6, 0.3, 0.1]))
    X = pd.DataFrame({"x": rng.standard_normal(300), "f": level})
    y = 20 + X.x + X.f.map({"a": 0, "b": 5, "c": 10, "d": 2}) + rng.normal(0, 0.3, 300)
    with pytest.warns(sp.UnseenLevelWarning):
        expected = sp.Additive(alpha=1, family=family).fit(X[1:], y[1:]).predict(X[:1])
    weighted = sp.Additive(alpha=1, family=family).fit(X, y, 1.0 * (level != "d"))
    assert_allclose(weighted.predict(X[:1]), expected, rtol=1e-6)
    tuned = sp.Additive(family=family, cv=[(np.arange(1, 300), np.arange(1))]).fit(X, y)
    error = tuned.family_.deviance(y[:1].to_numpy(), tuned.family_.link(expected))
    assert_allclose(tuned.cv_.mean[-1] ** 0.5, error**0.5, atol=0.05)
