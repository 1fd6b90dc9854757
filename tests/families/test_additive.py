"""Curves and pairs under other losses."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import shrinkpath as sp
from shrinkpath.methods.additive import basis


def curved(family, n, seed):
    rng = np.random.default_rng(seed)
    a, b, c = rng.uniform(-2, 2, (3, n))
    eta, t = np.cos(2 * a) + 0.5 * b * c, rng.uniform(0.5, 2, n)
    y = {
        "binomial": 2 * eta + rng.logistic(size=n) > 0,
        "multinomial": (np.c_[2 * eta, -2 * eta, a] + rng.gumbel(size=(n, 3))).argmax(axis=1),
        "poisson": rng.poisson(t * np.exp(eta)),
        "gamma": rng.gamma(3, np.exp(eta)),
        "huber": eta + 0.3 * rng.standard_t(2, n),
    }
    level = np.array(list("pqr"))[np.arange(n) % 3]
    return pd.DataFrame({"a": a, "b": b, "c": c, "g": level, "t": t, "y": y[family]})


def deviance(model, frame):
    eta, y = model.linear_predictor(frame), frame["y"].to_numpy(float)
    marks = 1.0 * (y == np.arange(3)[:, None]) if eta.ndim == 2 else y
    return model.family_.deviance(marks, eta.T).sum()


@pytest.mark.parametrize("family", ["binomial", "multinomial", "poisson", "gamma", "huber"])
def test_curves_and_pairs_are_found(family, tmp_path):
    train, test = curved(family, 800, 0), curved(family, 2000, 1)
    given = {"exposure": "t"} if family == "poisson" else {}
    chosen = sp.Huber(scale=0.5) if family == "huber" else family
    models = sp.Ridge(), sp.Additive(), sp.Additive(pairs=True, keep=["g"])
    for model in models:
        model.set_params(family=chosen, cv=3).fit(train, "y", **given)
        assert deviance(model, train) == pytest.approx(model.deviance_)
    line, curves, pairs = (deviance(model, test) for model in models)
    assert pairs < 0.9 * curves < 0.9**2 * line
    assert {"b", "c"} in map(set, model.pairs_)
    model.save(tmp_path / "model.json")
    assert_array_equal(sp.load(tmp_path / "model.json").predict(test), model.predict(test))


def test_unpenalised_columns_have_no_gradient():
    frame = curved("poisson", 500, 0)
    model = sp.Additive(alpha=1, family="poisson", keep=["a"]).fit(frame, "y", exposure="t")
    residuals = frame["y"] - model.predict(frame)
    assert_allclose([residuals.mean(), (residuals * frame["a"]).mean()], 0, atol=1e-7)


def test_held_out_deviance_is_that_of_the_model(monkeypatch):
    monkeypatch.setattr(basis, "_FEWEST_KNOTS", 20)  # as many for 300 rows as for 600
    frame, rows = curved("poisson", 600, 0), np.arange(600)
    frame.loc[300:, list("abc")] = frame.loc[:299, list("abc")].to_numpy()  # the same knots
    frame.loc[300:, "t"] = frame.loc[:299, "t"].to_numpy()
    frame.loc[300:, "y"] = frame.loc[:299, "y"].to_numpy()
    model = sp.Additive(family="poisson", cv=[(rows[:300], rows[300:])])
    model.fit(frame, "y", exposure="t")
    half = sp.Additive(family="poisson").fit(frame[:300], "y", exposure="t")
    assert_allclose(model.cv_.mean, half.path_.deviance / 300, rtol=1e-5)


def test_many_classes_get_coarser_curves_and_no_refusal():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 1, (1400, 10))
    y = np.minimum(11 * np.abs(2 * X[:, 0] - 1) + rng.uniform(0, 0.5, len(X)), 10).astype(int)
    model = sp.Additive(family="multinomial", alpha=1).fit(X[:900], y[:900])
    assert np.mean(np.abs(model.predict(X[900:]) - y[900:]) <= 1) > 0.95
