"""Means in the response's own units, where no rows were held out."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import shrinkpath as sp


def unequally_noisy(n=200):
    """The first response varies more, and has far less noise."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 3))
    return X, np.exp(X[:, :2] * [2.0, 0.1] + rng.normal(size=(n, 2)) * [0.1, 1.0])


@pytest.mark.parametrize(
    "model",
    [
        *(sp.LeastSquares(), sp.Ridge(5.0, keep=[0]), sp.PLS(2), sp.PCR(2)),
        *(sp.MultiTaskLasso(0.1), sp.ReducedRank(1), sp.CurdsWhey()),
    ],
)
def test_each_response_is_scaled_by_its_own_noise(model, tmp_path):
    X, Y = unequally_noisy()
    fitted = sp.LogTarget(model).fit(X, Y)
    fitted.save(tmp_path / "model.json")
    variances = (np.log(Y / fitted.predict(X)) ** 2).sum(axis=0) / (199 - fitted.model.df_)
    for each in (fitted, sp.load(tmp_path / "model.json")):
        assert_allclose(each.predict_mean(X), each.predict(X) * np.exp(variances / 2), rtol=1e-9)


def test_a_formula_without_an_intercept_spends_no_degree_of_freedom_on_it():
    X, Y = unequally_noisy(12)
    model = sp.LogTarget(sp.LeastSquares(formula="~ . - 1")).fit(X, Y[:, 1])
    variance = np.linalg.lstsq(X, np.log(Y[:, 1]))[1] / (12 - 3)
    assert_allclose(model.predict_mean(X), model.predict(X) * np.exp(variance / 2), rtol=1e-9)


def test_a_model_without_the_errors_of_each_response_gives_no_mean():
    X, Y = unequally_noisy()
    with pytest.raises(ValueError, match="errors of each response"):
        sp.LogTarget(sp.Additive(alpha=1.0)).fit(X, Y).predict_mean(X)


def test_errors_are_clustered_on_a_lazy_frame_too():
    X, Y = unequally_noisy()
    frame = pl.DataFrame({"x": X[:, 0], "y": Y[:, 0], "site": np.arange(len(X)) // 10})
    found = sp.LogTarget(sp.LeastSquares()).fit(frame.lazy(), "y", groups="site").model
    expected = sp.LeastSquares().fit(X[:, :1], np.log(Y[:, 0]), groups=frame["site"].to_numpy())
    assert found.covariance_type_ == "clustered"
    assert_allclose(found.se_, expected.se_, rtol=1e-9)
