"""The shortcuts on large data give what the plain way does."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import KFold
from truth import standardised

import shrinkpath as sp
from shrinkpath.design import dataset


def data(n, p, responses=()):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p)) + rng.standard_normal((n, 1))
    X[1] = X[0]
    return X * rng.uniform(0.5, 2, p) + 50, rng.standard_normal((n, *responses))


SHAPES = [(400, 120), (120, 400), (120, 1500), (150, 150)]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("alpha", [1e-9, 3.0, 1e7])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_it_equals_the_singular_value_decomposition(shape, alpha, fit_intercept):
    X, y = data(*shape)
    weights = 1 + np.arange(len(y)) % 3
    Z, centred, scale = standardised(X, y, weights, fit_intercept=fit_intercept)
    U, d, V = np.linalg.svd(Z * np.sqrt(weights.sum()), full_matrices=False)
    real = d > 1e-10 * d[0]
    U, d, V = U[:, real], d[real], V[real]
    coef = (centred @ U * np.sqrt(weights.sum()) * d / (d**2 + alpha)) @ V / scale

    model = sp.Ridge(alpha, fit_intercept=fit_intercept).fit(X, y, weights)
    assert_allclose(model.coef_, coef, atol=1e-8 * np.abs(coef).max())
    assert model.rss_ == pytest.approx(weights @ (y - model.predict(X)) ** 2, rel=1e-7)
    assert model.df_ == pytest.approx((d**2 / (d**2 + alpha)).sum(), rel=1e-8)
    assert_allclose(model.shrinkage_, d**2 / (d**2 + alpha), atol=1e-8)
    assert_allclose(model.singular_values_, d, atol=1e-8 * d[0])


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_kept_columns_and_several_responses_equal_a_path(shape):
    X, Y = data(*shape, responses=[2])
    model, path = sp.Ridge(3.0, keep=[4]).fit(X, Y), sp.Ridge(alphas=[3, 1], keep=[4]).path(X, Y)
    assert_allclose(model.coef_, path.coef[0], atol=1e-9)
    assert_allclose([model.rss_, model.df_], [path.rss[0], path.df[0]], rtol=1e-9)


def test_a_stored_model_holds_singular_values_and_no_gram_matrix(tmp_path):
    X, y = data(120, 400)
    assert len(pickle.dumps(sp.Ridge(3.0).fit(X, y))) < 8 * 120**2 / 4
    model = sp.Ridge(3.0).fit(X, y)
    model.save(tmp_path / "model.json")
    loaded = sp.load(tmp_path / "model.json")
    assert loaded.spectrum_.shape == (118,)
    assert_allclose(loaded.shrinkage_, model.shrinkage_, rtol=0)


@pytest.mark.parametrize("shape", [(120, 400), (120, 1500), (400, 400)], ids=str)
@pytest.mark.parametrize("gap", [1.0, 1e-2, 1e-3, 1e-4, 1e-6, 0.0])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_the_smallest_exact_fit_of_nearly_equal_rows(shape, gap, fit_intercept, container):
    X, y = data(*shape)
    X -= 50
    X[1] += gap * np.random.default_rng(1).standard_normal(shape[1])
    weights = 1 + np.arange(len(y)) % 3
    if not fit_intercept:
        X, y, weights = X[:-1], y[:-1], weights[:-1]
    Z, centred, scale = standardised(X, y, weights, fit_intercept=fit_intercept)
    coef, _, rank, singular = np.linalg.lstsq(Z, centred, rcond=1e-12)

    model = sp.LeastSquares(fit_intercept=fit_intercept).fit(container(X), y, weights)
    assert model.rank_ == rank
    tolerance = max(1e-9, 1e-15 * singular[0] / singular[rank - 1])
    assert_allclose(model.coef_ * scale, coef, atol=tolerance * np.abs(coef).max(), rtol=0)


@pytest.mark.parametrize(
    "options",
    [{}, {"keep": [4]}, {"fit_intercept": False}, {"penalty_factor": np.arange(4000) % 3 + 0.5}],
    ids=["plain", "keep", "no intercept", "factors"],
)
def test_wide_folds_scored_by_rows_equal_refits(options):
    X, Y = data(60, 4000, responses=[2])
    X[:45, 7] = 1.0
    weights, alphas = 1 + np.arange(60) % 3, [1e5, 300.0, 1e-3]
    splits = list(KFold(4).split(X))
    model = sp.Ridge(alphas=alphas, cv=splits, **options).fit(X, Y, weights)
    errors = np.zeros(3)
    for train, test in splits:
        path = sp.Ridge(alphas=alphas, **options).path(X[train], Y[train], weights[train])
        errors += weights[test] @ ((path.predict(X[test]) - Y[test, None]) ** 2).sum(axis=2)
    assert_allclose(model.cv_.mean, errors / weights.sum(), rtol=1e-10)


@pytest.fixture(scope="module")
def broad():
    rng = np.random.default_rng(0)
    X = (rng.standard_normal((1700, 1500)) + rng.standard_normal((1700, 1))) * 3 + 50
    X[:, 5], X[:, 9] = 2.0, X[:, 8] * 1e-3 + 1e-5 * rng.standard_normal(1700)
    return X, X[:, :20] @ rng.standard_normal(20) + 5 * rng.standard_normal(1700)


@pytest.mark.parametrize(
    ("model", "by_rows"),
    [
        (sp.Lasso(0.5), True),
        (sp.Lasso(1e3), True),
        (sp.Lasso(0.5, keep=[30], positive=True), True),
        (sp.Lasso(3.0, standardize=False, penalty_factor=np.arange(1500) % 3 + 0.5), True),
        (sp.Lasso(0.5, penalty_factor=np.full(1500, np.inf)), True),
        (sp.ElasticNet(2.0, fit_intercept=False, l1_ratio=0.99), True),
        (sp.ElasticNet(1.0), True),
        (sp.Lasso(0.02), False),
        (sp.ElasticNet(0.05, keep=[30]), False),
    ],
    ids=lambda value: "".join(repr(value).split())[:40],
)
def test_one_sparse_fit_of_many_columns_equals_that_from_cross_products(
    broad, model, by_rows, monkeypatch
):
    X, y = broad
    weights = np.arange(len(y)) % 17
    expected = clone(model).set_params(alpha=None, alphas=[model.alpha]).path(X, y, weights)
    summarised, summarise = [], dataset.compute_stats
    monkeypatch.setattr(dataset, "compute_stats", lambda *a: summarised.append(1) or summarise(*a))
    model.fit(X, y, weights)
    assert by_rows == (not summarised)
    assert_allclose(model.coef_, expected.coef[0], rtol=1e-8, atol=1e-10)
    assert_allclose(model.intercept_, expected.intercept[0], rtol=1e-8)
    assert_allclose([model.rss_, model.df_], [expected.rss[0], expected.df[0]], rtol=1e-9)


@pytest.mark.parametrize("model", [sp.LeastSquares(), sp.Ridge(alphas=[50, 1], criterion="loo")])
@pytest.mark.parametrize("way", ["missing", "slabs"])
def test_wide_rows_that_are_summarised_in_pieces(model, way):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 700)), rng.normal(size=300)
    if way == "missing":
        absent = np.arange(300) % 9 == 0
        plain = np.c_[np.where(absent, X[~absent, 0].mean(), X[:, 0]), absent, X[:, 1:]]
        X[absent, 0] = np.nan
        expected = clone(model).fit(plain, y).predict(plain)
        assert_allclose(clone(model).set_params(missing="impute").fit(X, y).predict(X), expected)
    else:
        X, y = np.asfortranarray(X[:150, :400].repeat(20, axis=0)), y[:150].repeat(20)
        found = clone(model).fit(X, y, np.arange(3000) % 20 == 0)
        assert_allclose(found.coef_, clone(model).fit(X[::20], y[::20]).coef_, atol=1e-12)
