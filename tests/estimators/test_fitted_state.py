"""Scores and intervals on tables with factors and gaps, and after saving."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import shrinkpath as sp


def table():
    """The level "z" has no weight."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.standard_normal((60, 3)), columns=list("abc"))
    frame["kind"] = list("wxyxz") * 12
    y = frame["a"] - frame["b"] + 2 * (frame["kind"] == "x") + rng.standard_normal(60)
    frame.loc[::7, "b"] = np.nan
    return frame, y.to_numpy(), (frame["kind"] != "z") * (1.0 + np.arange(60) % 3)


@pytest.mark.parametrize("kind", [sp.PCR, sp.PLS])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_scores_give_the_predictions(kind, fit_intercept):
    frame, y, weights = table()
    model = kind(3, missing="impute", fit_intercept=fit_intercept).fit(frame, y, weights)
    scores, level = model.transform(frame), fit_intercept * np.average(y, weights=weights)
    assert_allclose(level + scores @ model.y_loadings_[0], model.predict(frame), atol=1e-10)
    covariance = scores.T * weights.to_numpy() @ scores / weights.sum()
    assert_allclose(covariance, np.diag(model.score_variance_), atol=1e-10)


@pytest.mark.parametrize("keep", [None, ["c"], ["kind"]])
def test_all_components_leave_nothing_of_any_row(keep):
    frame, y, weights = table()
    model = sp.PCR(20, missing="impute", keep=keep).fit(frame, y, weights)
    assert model.q_residuals(frame).max() < 1e-20


@pytest.mark.parametrize("keep", [None, ["c"], ["kind"]])
def test_a_flat_prior_gives_the_intervals_of_least_squares(keep):
    frame, y, weights = table()
    frame = frame.fillna(0.0)
    classical = sp.LeastSquares(missing="impute").fit(frame, y, weights)
    given = {"noise_variance": classical.sigma_**2, "prior_variance": 1e9, "keep": keep}
    model = sp.BayesianRidge(missing="impute", **given).fit(frame, y, weights)
    seen = frame[weights > 0]
    ratios = np.diff(model.predict_interval(seen)) / np.diff(classical.predict_interval(seen))
    assert_allclose(ratios, 1.959964 / 2.018082, rtol=1e-6)  # normal over t with 42 df

    encoded = model.encoding_.transform(frame)
    changes = encoded[weights > 0] - np.average(encoded, axis=0, weights=weights)
    variance = np.einsum("ij,jk,ik->i", changes, model.covariance(), changes)
    half = np.diff(model.predict_interval(seen, kind="confidence"))[:, 0] / 2
    expected = variance + model.noise_variance_ / weights.sum()
    assert_allclose((half / 1.959964) ** 2, expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("model", "results"),
    [
        (sp.PCR(keep=["c"]), ["transform", "q_residuals", "t_squared"]),
        (sp.PLS(2), ["transform", "q_residuals", "t_squared"]),
        (sp.BayesianRidge(keep=["c"]), ["predict_interval"]),
        (sp.BayesianLasso(n_draws=50), ["predict_interval"]),
        (sp.Bridge(q=0.5), []),
        (sp.ElasticNet(relax=True), []),
    ],
    ids=repr,
)
def test_saved_models_keep_their_results(model, results, tmp_path):
    frame, y, weights = table()
    model.set_params(missing="impute").fit(frame, y, weights).save(tmp_path / "model.json")
    loaded = sp.load(tmp_path / "model.json")
    assert loaded.summary() == model.summary()
    for name in ["predict", *results]:
        assert_array_equal(getattr(loaded, name)(frame), getattr(model, name)(frame))


def test_compare_reaches_every_method():
    frame, y, _ = table()
    assert {"pcr", "pls", "relaxed-lasso"} <= set(sp.compare(frame, y, cv=3).models)
    names = ["bridge", "bayesian-ridge", "bayesian-lasso"]
    errors = sp.compare(frame, y, names, cv=3).fold_errors.mean(axis=0)
    assert (errors[1:] < 0.7 * errors[0]).all()
