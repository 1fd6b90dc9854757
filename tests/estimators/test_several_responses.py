"""With several responses, a linear smoother fits each as if it were alone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from truth import ROUTES, problem

import shrinkpath as sp


def responses(route):
    X, y = problem(route)
    Y = np.column_stack((y, 100 * np.sin(X[:, 0]), np.full(len(y), 2.5), X[:, 1] - 3 * y))
    return X, Y, 1.0 + np.arange(len(y)) % 3


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("model", [sp.LeastSquares(), sp.Ridge(3.0), sp.PCR(3)], ids=repr)
@pytest.mark.parametrize("options", [{}, {"keep": [2]}, {"fit_intercept": False}])
@pytest.mark.parametrize("columns", [[0, 1], [0, 1, 2, 3]])
def test_each_response_is_fitted_alone(route, model, options, columns):
    X, Y, weights = responses(route)
    together = clone(model).set_params(**options).fit(X, Y[:, columns], weights)
    alone = [clone(together).fit(X, y, weights) for y in Y.T[columns]]
    assert together.coef_.shape == (len(columns), X.shape[1])
    assert_allclose(together.predict(X).T, [fit.predict(X) for fit in alone], atol=1e-6)
    assert together.rss_ == pytest.approx(sum(fit.rss_ for fit in alone), abs=1e-9, rel=1e-8)
    assert together.df_ == pytest.approx(alone[0].df_)
    assert all(name in together.summary() for name in together.response_names_)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("criterion", ["cv", "loo", "gcv"])
def test_ridge_tunes_on_the_summed_error(route, criterion):
    X, Y, weights = responses(route)
    model = sp.Ridge(alphas=[1000.0, 30.0, 1.0], criterion=criterion, cv=3)
    expected = sum(model.fit(X, y, weights).cv_.mean for y in Y.T)
    assert_allclose(model.fit(X, Y, weights).cv_.mean, expected, rtol=1e-7)


def test_least_squares_infers_for_each_response():
    X, Y, weights = responses("summaries")
    together = sp.LeastSquares().fit(X, Y[:, :2], weights)
    for j in range(2):
        alone = sp.LeastSquares().fit(X, Y[:, j], weights)
        for name in ("se_", "p_values_", "intercept_se_", "sigma_", "r2_", "f_", "aic_"):
            assert_allclose(getattr(together, name)[j], getattr(alone, name), rtol=1e-8)
        assert_allclose(together.conf_int()[j], alone.conf_int())
        assert_allclose(together.predict_interval(X)[:, j], alone.predict_interval(X))
        assert together.f_test([0, 5]).statistic[j] == pytest.approx(alone.f_test([0, 5]).statistic)
