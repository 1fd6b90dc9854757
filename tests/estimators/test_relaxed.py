"""The relaxed lasso and elastic net against glmnet and direct refits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import assert_same_coef, folds_of
from scipy.optimize import nnls
from truth import ROUTES, problem, refit_errors, standardised

import shrinkpath as sp


@pytest.mark.parametrize(
    "name", ["prostate", "diabetes", "diabetes64", "hitters", "credit", "gasoline", "eyedata"]
)
def test_against_glmnet(references, name):
    (X, y), r = references.design(name), references.answers("glmnet")[name]["relaxed"]
    for fit in r["fits"]:
        path = sp.Lasso(alphas=r["alpha"], relax=True, gamma=fit["gamma"]).path(X, y)
        assert_same_coef(path.coef, fit["coef"], X, 1e-6)
        assert_allclose(path.intercept, fit["intercept"], rtol=1e-6, atol=1e-6 * y.std())


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("l1_ratio", [1.0, 0.5])
@pytest.mark.parametrize("positive", [False, True])
def test_blend_of_the_fit_and_its_refit(route, l1_ratio, positive):
    X, y = problem(route)
    X[:, 7] = X[:, 0]
    weights, factors = 1.0 + np.arange(len(y)) % 3, 1.0 + np.arange(X.shape[1]) % 7
    model = sp.ElasticNet(l1_ratio=l1_ratio, positive=positive, penalty_factor=factors)
    alphas = model.path(X, y, weights).values[::9]
    plain = model.set_params(alphas=alphas).path(X, y, weights)
    relaxed = model.set_params(relax=True, gamma=0.25).path(X, y, weights)
    Z, centred, scale = standardised(X, y, weights)
    for b, blend in zip(plain.coef * scale, relaxed.coef * scale, strict=True):
        refit, used = (blend - 0.25 * b) / 0.75, b != 0
        assert not refit[~used].any()
        if positive and used.any():
            assert refit.min() > -1e-12
            least = nnls(Z[:, used], centred)[1]
            assert np.linalg.norm(centred - Z @ refit) == pytest.approx(least, abs=1e-9)
        else:
            expected = np.linalg.lstsq(Z[:, used], centred, rcond=1e-11)[0]
            assert_allclose(refit[used], expected, rtol=1e-7, atol=1e-8)
    assert_allclose(relaxed.rss, weights @ (y[:, None] - relaxed.predict(X)) ** 2, 1e-7, 1e-12)


def test_refit_at_a_knot_leaves_out_the_column_that_is_zero():
    rng = np.random.default_rng(14)
    X = rng.standard_normal((40, 8)) @ rng.standard_normal((8, 8))
    y = X @ rng.standard_normal(8) + rng.standard_normal(40)
    knots = sp.LAR(lasso=True).path(X, y)
    assert any(move.startswith("-") for move in knots.moves)
    path = sp.Lasso(alphas=knots.details["alpha"], relax=True).path(X, y)
    Z, centred, scale = standardised(X, y)
    for b, refit in zip(knots.coef, path.coef * scale, strict=True):
        assert_allclose(refit, np.linalg.lstsq(Z * (b != 0), centred)[0], atol=1e-8)


@pytest.mark.parametrize("kind", [sp.Lasso, sp.ElasticNet])
def test_tuning_picks_the_best_pair(kind):
    X, y = problem("wide")
    alphas, gammas, folds = [2.0, 1.0, 0.3, 0.1], [1.0, 0.5, 0.0], folds_of(y, 4)
    errors = {
        (alpha, gamma): refit_errors(kind(alpha, relax=True, gamma=gamma), X, y, folds).mean()
        for alpha in alphas
        for gamma in gammas
    }
    model = kind(alphas=alphas, relax=True, gamma=gammas, cv=folds).fit(X, y)
    assert (model.alpha_, model.gamma_) == min(errors, key=errors.get)
    assert_allclose(model.cv_.mean, [errors[alpha, model.gamma_] for alpha in alphas], rtol=1e-9)
    fixed = kind(2.0, relax=True, gamma=gammas, cv=folds).fit(X, y)
    assert fixed.gamma_ == min(gammas, key=lambda gamma: errors[2.0, gamma])
    assert f"gamma = {fixed.gamma_:g}" in fixed.summary()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"relax": 0.5}, "relax must be True or False"),
        ({"gamma": 0.5}, "needs relax=True"),
        ({"relax": True, "gamma": [0, 2]}, "gamma must be a number from 0 to 1"),
    ],
)
def test_bad_parameters(options, message):
    with pytest.raises(ValueError, match=message):
        sp.Lasso(**options).fit(*problem("summaries"))
