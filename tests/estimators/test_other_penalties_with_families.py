"""The group and adaptive lasso, MCP and SCAD under the binomial and Poisson losses."""

import numpy as np
import pandas as pd
import penalty_truth as truth
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

import shrinkpath as sp

MEANS = {"binomial": expit, "poisson": np.exp}
SHAPES = [(300, 12), (50, 90), (60, 600)]
families = pytest.mark.parametrize("family", MEANS)


def simulate(family, n, p, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p)) + 0.5 * rng.standard_normal((n, 1))
    mean = MEANS[family](X[:, :4] @ [0.9, -0.7, 0.5, -0.3])
    y = rng.poisson(mean) if family == "poisson" else rng.random(n) < mean
    return X * rng.uniform(0.1, 10, p) + rng.uniform(-5, 5, p), y.astype(float)


def worst(path, family, X, y, conditions, *settings):
    """The largest violation on the path, relative to the largest gradient of the empty fit."""
    Z, live = (X - X.mean(axis=0)) / X.std(axis=0), np.ones(X.shape[1], bool)
    residuals = y - MEANS[family](path.coef @ X.T + path.intercept[:, None])
    fits = zip(path.coef * X.std(axis=0), residuals @ Z / len(y), path.values, strict=True)
    found = max(conditions(b, gradient, live, alpha, *settings) for b, gradient, alpha in fits)
    return max(found, np.abs(residuals.mean(axis=1)).max()) / np.abs(y @ Z / len(y)).max()


@families
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("l1_ratio", [0, 0.4])
def test_groups_are_optimal(family, shape, l1_ratio):
    X, y = simulate(family, *shape)
    labels = np.random.default_rng(0).permutation(X.shape[1]) // 3
    path = sp.GroupLasso(feature_groups=labels, l1_ratio=l1_ratio, family=family).path(X, y)
    assert worst(path, family, X, y, truth.group, labels, l1_ratio) < 1e-6


@families
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("make", "conditions"), [(sp.MCP, truth.mcp), (sp.SCAD, truth.scad)])
def test_concave_fits_are_stationary_whatever_the_grid(family, shape, make, conditions):
    X, y = simulate(family, *shape)
    path = make(family=family).path(X, y)
    between = make(alphas=0.99 * path.values[::9], family=family).path(X, y)
    for fits, row in ((path, 20), (between, 3)):
        assert worst(fits, family, X, y, conditions) < 1e-6
        alone = make(fits.values[row], family=family).fit(X, y)
        assert_allclose(alone.coef_, fits.coef[row], atol=1e-4)


@families
@pytest.mark.parametrize("shape", SHAPES)
def test_adaptive_weights_come_from_a_fit_of_the_family(family, shape):
    X, y = simulate(family, *shape)
    curvature = y.var() if family == "binomial" else y.mean()
    ridge = 0 if shape == SHAPES[0] else len(y) / 4 * curvature
    weights = 1 / np.abs(sp.Ridge(ridge, family=family).fit(X, y).coef_ * X.std(axis=0))
    path = sp.AdaptiveLasso(family=family).path(X, y)
    assert worst(path, family, X, y, truth.weighted_lasso, weights) < 1e-6


def test_a_group_spans_the_classes():
    X, _ = simulate("binomial", 300, 12)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    y = (X[:, :3] + np.random.default_rng(1).gumbel(size=(300, 3))).argmax(axis=1)
    model = sp.GroupLasso(0.03, family="multinomial").fit(X, y)
    gradient = (np.eye(3)[y] - softmax(model.decision_function(X), axis=1)).T @ X / 300
    labels = np.tile(np.arange(12), 3)
    assert truth.group(model.coef_.ravel(), gradient.ravel(), labels >= 0, 0.03, labels) < 1e-10


@pytest.mark.parametrize("make", [sp.GroupLasso, sp.AdaptiveLasso, sp.MCP, sp.SCAD])
def test_a_tuned_classifier_is_saved_and_as_good_as_logistic_regression(make, tmp_path):
    X, y = simulate("binomial", 900, 12)
    make(family="binomial", cv=3).fit(X[:300], y[:300]).save(tmp_path / "model.json")
    yardstick = LogisticRegression(max_iter=2000).fit(X[:300], y[:300]).score(X[300:], y[300:])
    assert sp.load(tmp_path / "model.json").score(X[300:], y[300:]) > yardstick - 0.03


def test_penalty_factors_have_no_part_in_the_first_fit_of_the_adaptive_lasso():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((30, 25))
    y, model = 2 * X[:, 0] + rng.standard_normal(30), sp.AdaptiveLasso(0.02)
    expected = model.set_params(penalty_factor=[20] + [1] * 24).fit(X, y).coef_
    assert expected[0] > 0.1
    assert_allclose(model.fit(X, y, offset=np.full(30, 1e-12)).coef_, expected, atol=1e-7)


def test_the_group_lasso_gets_no_mix_from_a_quantile_loss():
    X = np.random.default_rng(0).standard_normal((30, 3))
    model = sp.GroupLasso(0.01, family=sp.Quantile(0.5)).fit(X, X[:, 0] ** 3)
    assert getattr(model, "l1_ratio_", model.l1_ratio) == 0


@families
def test_adaptive_weights_come_from_ridge_if_the_first_fit_would_be_infinite(family):
    X, y = simulate(family, 300, 12)
    X[:, -1] = 0.0
    X[np.flatnonzero(y == 0)[:4], -1] = 1.5
    curvature = y.var() if family == "binomial" else y.mean()
    first = sp.Ridge(len(y) / 4 * curvature, family=family).fit(X, y)
    path = sp.AdaptiveLasso(family=family).path(X, y)
    weights = 1 / np.abs(first.coef_ * X.std(axis=0))
    assert worst(path, family, X, y, truth.weighted_lasso, weights) < 1e-6


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_fold_that_is_separated_alone_is_fitted_as_if_it_were_all_the_rows(n_classes):
    X, _ = simulate("binomial", 300, 4)
    y = np.random.default_rng(1).integers(n_classes, size=300)
    level = np.where((y == 0) & (np.arange(300) < 20), "rare", "usual")
    level[-20:] = "rare"
    frame = pd.DataFrame(X, columns=list("abcd")).assign(level=level)
    options = {"family": "binomial" if n_classes == 2 else "multinomial"}
    train, test = np.arange(250), np.arange(250, 300)
    cv = sp.AdaptiveLasso(cv=[(train, test)] * 2, **options).fit(frame, y).cv_
    alone = sp.AdaptiveLasso(cv.values[30], **options).fit(frame.iloc[train], y[train])
    chances = alone.predict_proba(frame.iloc[test])[np.arange(50), y[test]]
    assert_allclose(cv.mean[30], -2 * np.log(chances).mean(), rtol=1e-5)
