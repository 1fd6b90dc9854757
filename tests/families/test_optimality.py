"""Paths meet their optimality conditions to 1e-6 of the penalty, on every route."""

import numpy as np
import pytest
from family_truth import SHAPES, SMOOTH, gradients, problem, worst_violation
from numpy.testing import assert_allclose, assert_array_equal

import shrinkpath as sp
from shrinkpath.design.model_matrix import ModelMatrix
from shrinkpath.methods import family_problem
from shrinkpath.solvers import subproblem
from shrinkpath.solvers.sparse_model import SparseModel


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("family", SMOOTH)
def test_lasso_path(family, shape):
    X, y = problem(family, shape)
    alphas = np.geomspace(0.1, 0.004, 12) if shape == "sparse" else None
    path = sp.Lasso(family=family, alphas=alphas).path(X, y)
    assert worst_violation(X, y, path) < 1e-6
    if alphas is None:
        assert len(path) == 100 and not path.coef[0].any() and path.coef[1].any()


@pytest.mark.parametrize("seed", range(36))
def test_any_mix_of_options(seed):
    rng, family = np.random.default_rng(seed), SMOOTH[seed % 6]
    X, y = problem(family, ("tall", "wide", "sparse")[seed // 6 % 3], seed)
    n, p = X.shape
    l1_ratio, intercept = rng.choice([0.3, 1.0]), rng.random() < 0.7
    weights = rng.integers(0, 4, n).astype(float) if rng.random() < 0.5 else None
    offset = rng.normal(size=n) if family != "multinomial" and rng.random() < 0.5 else None
    factors = rng.uniform(0.5, 2, p) * (np.arange(p) != rng.choice([1, -1]))
    options = {"l1_ratio": l1_ratio, "penalty_factor": factors, "fit_intercept": intercept}
    model = sp.ElasticNet(family=family, alphas=np.geomspace(0.3, 0.02, 6), **options)
    path = model.path(X, y, weights, offset=offset)
    how = {"weights": weights, "offset": 0.0 if offset is None else offset, "intercept": intercept}
    assert worst_violation(X, y, path, l1_ratio, factors, **how) < 1e-6


@pytest.mark.parametrize("shape", ["tall", "wide"])
@pytest.mark.parametrize("family", SMOOTH)
def test_ridge_sets_its_penalty_against_the_whole_deviance(family, shape):
    X, y = problem(family, shape)
    path = sp.Ridge(family=family).path(X, y)
    assert worst_violation(X, y, path, 0.0, unit=len(y)) < 1e-6
    assert path.df[0] < 0.01 and (np.diff(path.df[:50]) > 0).all()


@pytest.mark.parametrize("family", ["binomial", "multinomial", "poisson"])
def test_bounds_and_signs_hold_and_are_optimal(family):
    X, y = problem(family)
    for model, low in ((sp.Lasso(positive=True), 0.0), (sp.Lasso(bounds=(-0.05, None)), -0.05)):
        path = model.set_params(family=family).path(X, y)
        assert path.coef.min() == pytest.approx(low)
        for (alpha, b, gradient, _), coef in zip(gradients(X, y, path), path.coef, strict=True):
            slope, held = np.where(b == 0, 1, np.sign(b)), np.isclose(np.atleast_2d(coef), low)
            assert (gradient / alpha - slope).max() < 1e-6
            assert np.abs(gradient / alpha - slope)[(b != 0) & ~held].max(initial=0) < 1e-6


@pytest.mark.parametrize("l1_ratio", [0.0, 0.5, 1.0])
@pytest.mark.parametrize("family", ["binomial", "poisson", "huber"])
def test_conjugate_gradients_on_many_sparse_columns(family, l1_ratio, monkeypatch):
    X, y = problem(family, "sparse")
    posed, pose = [], SparseModel._pose
    monkeypatch.setattr(subproblem, "_MOST_FACTORED_SPARSE", 10)
    monkeypatch.setattr(SparseModel, "_pose", lambda *given: posed.append(1) or pose(*given))
    model = sp.ElasticNet(family=family, l1_ratio=l1_ratio, alphas=[0.03, 0.01, 0.005], keep=[2])
    path = model.path(X, y, weights := 1.0 + np.arange(len(y)) % 3)
    assert worst_violation(X, y, path, l1_ratio, np.arange(300) != 2, weights=weights) < 1e-6
    assert posed


@pytest.mark.parametrize("family", SMOOTH)
def test_a_single_fit_of_many_rows(family):
    X, y = problem(family, (33000, 4))
    X = np.c_[X, np.arange(len(y)) % 3001 == 0]  # which a few rows would miss
    assert worst_violation(X, y, sp.Lasso(family=family, alphas=[1e-4]).path(X, y)) < 1e-6


def test_huber_when_a_few_rows_have_most_of_the_weight():
    X, y = problem("huber", (12, 230), 275)
    weights = np.geomspace(1e-3, 1e3, 12)
    assert (
        worst_violation(X, y, sp.Lasso(family="huber").path(X, y, weights), weights=weights) < 1e-6
    )


@pytest.mark.parametrize("family", SMOOTH)
def test_large_coefficients_that_cancel(family):
    X, y = problem(family, (30, 8), 540)
    X = X + 8 * np.random.default_rng(0).normal(size=(30, 1)) * X.std(axis=0)
    assert worst_violation(X, y, sp.Lasso(family=family).path(X, y)) < 1e-6


def test_one_penalty_gives_the_fit_of_the_path():
    for shape in ("tall", "wide"):
        X, y = problem("poisson", shape)
        path = sp.Lasso(family="poisson").path(X, y)
        model = sp.Lasso(path.values[60], family="poisson").fit(X, y)
        assert_allclose(model.coef_, path.coef[60], atol=1e-6)
        assert model.deviance_ == pytest.approx(path.deviance[60])


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_the_lasso_uses_independent_columns(family):
    X, y = problem(family)
    X = np.c_[X, X[:, 0], -2 * X[:, 1]]
    path = sp.Lasso(family=family).path(X, y)
    assert worst_violation(X, y, path) < 1e-6
    assert path.df.max() == (8 if family == "binomial" else 8 * 3)
    assert_array_equal(path.df, np.count_nonzero(path.coef.reshape(100, -1), axis=1))


def test_results_do_not_depend_on_the_threads():
    X, y = problem("binomial", "batched")
    one, two = (sp.Lasso(family="binomial", n_jobs=k).path(X, y).coef for k in (1, 2))
    assert_array_equal(one, two)


@pytest.mark.parametrize("family", ["binomial", "multinomial", "poisson"])
@pytest.mark.parametrize("positive", [False, True])
def test_wide_data_is_screened_without_a_copy(family, positive, monkeypatch):
    X, y = problem(family, (60, 2500))
    weights = 1.0 + np.arange(60) % 3
    model = sp.Lasso(family=family, positive=positive, alphas=np.geomspace(0.3, 0.01, 30))
    with monkeypatch.context() as patch:
        patch.setattr(ModelMatrix, "_dense", None)
        path = model.path(X, y, weights)
    assert positive or worst_violation(X, y, path, weights=weights) < 1e-6
    monkeypatch.setattr(family_problem, "reads_design", lambda design: False)
    assert_allclose(path.deviance, model.path(X, y, weights).deviance, rtol=1e-5)
