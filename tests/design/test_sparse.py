"""Sparse input gives the dense answer, and is never made dense when large."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from solver_log import watch_solvers
from truth import optimality_gap

import shrinkpath as sp
from shrinkpath.analysis.registry import METHODS
from shrinkpath.design import routing
from shrinkpath.encoding import encoding
from shrinkpath.solvers import newton
from shrinkpath.solvers.problem import SparseSet


@pytest.fixture
def solvers(caplog):
    return watch_solvers(caplog)


def sparse_problem(n, p, density=0.1, seed=0):
    """With constant, empty, mostly full and far-off columns among the sparse ones."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p)) * (rng.random((n, p)) < density) * rng.choice([1, 100, 0.01], p)
    X[:, 3], X[:, 4] = 1, 0
    X[:, 1] = 1e5 + rng.standard_normal(n)
    X[:, 5] = rng.random(n) < 0.8
    y = (X[:, :3] - X[:, :3].mean(axis=0)) / X[:, :3].std(axis=0) @ [3, -2, 1.5] + X[:, 5]
    return X, y + rng.standard_normal(n), rng.integers(0, 3, n)


def assert_same_fit(model, X, y, weights, layout=sparse.csr_array):
    expected = clone(model).fit(X, y, weights)
    model.fit(layout(X), y, weights)
    spread = np.append(X.std(axis=0), expected.deviations_[X.shape[1] :])  # then any curves
    assert_allclose(model.coef_ * spread, expected.coef_ * spread, rtol=0, atol=1e-9 * y.std())
    assert_allclose(model.predict(layout(X)), expected.predict(X), rtol=0, atol=1e-9 * y.std())
    if hasattr(expected, "cv_"):
        assert_allclose(model.cv_.mean, expected.cv_.mean, rtol=1e-8)


@pytest.mark.parametrize("name", [name for name in METHODS if name != "bayesian-lasso"])
@pytest.mark.parametrize("route", ["summaries", "qr"])
def test_tall_sparse_equals_dense(name, route):
    X, y, weights = sparse_problem(200, 9, density=0.3)
    if route == "qr":
        X[:, 7] = X[:, 6] * (1 + 1e-4 * np.cos(np.arange(200)))
    assert_same_fit(METHODS[name](), X, y, weights)


@pytest.mark.parametrize(
    "layout", [sparse.csc_array, sparse.csr_matrix, sparse.coo_array, sparse.lil_matrix]
)
@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"standardize": False}], ids=str)
def test_every_format(layout, options):
    X, y, weights = sparse_problem(100, 8, density=0.3)
    X[:, 1] -= 1e5
    assert_same_fit(sp.Lasso(**options), X, y, weights, layout)


@pytest.mark.parametrize(
    "model",
    [
        sp.LeastSquares(),
        sp.Ridge(cv=3),
        sp.Ridge(criterion="loo", keep=[2]),
        sp.Lasso(cv=3),
        sp.Lasso(0.1, keep=[0, 5]),
        sp.Lasso(0.1, fit_intercept=False),
        sp.ElasticNet(cv=3, positive=True),
        sp.LAR(cv=3),
        sp.PCR(cv=3),
        sp.PLS(cv=3),
        sp.ForwardStepwise(3),
        sp.BayesianRidge(),
    ],
    ids=repr,
)
def test_wide_sparse_equals_dense(model):
    X, y, weights = sparse_problem(150, 2400, density=0.2)
    X[7:9], y[7:9] = X[6], y[6]
    assert_same_fit(model, X, y, weights, sparse.csc_array)


@pytest.mark.parametrize(
    "options",
    [{"l1_ratio": 1}, {"l1_ratio": 0.3, "keep": [2]}, {"l1_ratio": 1, "positive": True}],
    ids=str,
)
@pytest.mark.parametrize("stall", [False, True])
def test_conjugate_gradients_reach_the_exact_fit(options, stall, monkeypatch, solvers):
    monkeypatch.setattr(newton, "_FEWEST_SPARSE_ROWS", 0)
    monkeypatch.setattr(newton, "LARGEST_DENSIFIED", 0)
    monkeypatch.setattr(SparseSet, "fewest_candidates", 16)
    monkeypatch.setattr(newton, "_MOST_SPARSE_ROUNDS", 1 if stall else 200)
    X, y, weights = sparse_problem(600, 900, density=0.05)
    assert_same_fit(sp.ElasticNet(alphas=np.geomspace(3, 0.05, 20), cv=3, **options), X, y, weights)
    ran = (
        ("conjugate_gradients (stalled)", "active_set_newton")
        if stall
        else ("conjugate_gradients",)
    )
    dense = ("lars_homotopy",) if options["l1_ratio"] == 1 else ("active_set_newton",)
    assert solvers() == {ran, dense}


def test_nearly_orthogonal_columns_are_solved_by_sweeps_alone(solvers):
    rng = np.random.default_rng(0)
    X = sparse.random_array((20_000, 400), density=0.02, rng=rng, data_sampler=rng.standard_normal)
    y = X @ rng.standard_normal(400) + rng.standard_normal(20_000)
    factors = rng.uniform(0.5, 2, 400)
    for positive in (False, True):
        model = sp.Lasso(alphas=[0.1, 0.01, 1e-4], penalty_factor=factors, positive=positive)
        path = model.path(X, y)
        assert optimality_gap(X.toarray(), y, path.coef, path.values, 1, factors, positive) < 1e-12
        assert_allclose(path.rss, ((y[:, None] - path.predict(X)) ** 2).sum(axis=0))
    assert solvers() == {("coordinate_descent",)}


def test_duplicate_entries_add_up_and_the_input_is_untouched():
    X = sparse.csr_array((np.full(5, 200, "u1"), [1, 0, 1, 0, 1], [0, 3, 4, 5, 5]), shape=(4, 2))
    y = np.array([1.0, 2, 4, 3])
    expected = sp.LeastSquares().fit([[200, 400], [200, 0], [0, 200], [0, 0]], y)
    assert_allclose(sp.LeastSquares().fit(X, y).coef_, expected.coef_)
    assert X.indices.tolist() == [1, 0, 1, 0, 1]


@pytest.mark.parametrize("shape", [(200, 9), (150, 2400)])
def test_a_bad_cell_is_named(shape):
    X, y, _ = sparse_problem(*shape)
    X[[11, 30], [6, 2]] = np.nan
    with pytest.raises(ValueError, match=r"Column 6 of X.*row 11"):
        sp.Lasso().fit(sparse.csc_array(X), y)


def test_large_sparse_data_is_never_made_dense(solvers):
    rng = np.random.default_rng(0)
    X = sparse.random_array((5000, 50_000), density=0.001, rng=rng, format="csc")
    y = X[:, :20] @ np.full(20, 30.0) + rng.standard_normal(5000)
    tracemalloc.start()
    model = sp.Lasso(alphas=[0.3, 0.1, 0.05], cv=3).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * np.prod(X.shape) / 20
    assert model.score(X, y) > 0.4
    assert solvers() == {("conjugate_gradients",)}
    with pytest.raises(ValueError, match=r"dense copy of the 5,000 x 50,000.*2.0 GB"):
        sp.ForwardStepwise(2).fit(X, y)


@pytest.mark.filterwarnings("ignore:Levels not seen")
@pytest.mark.parametrize(
    "estimator", [sp.Lasso, sp.Ridge, sp.LeastSquares, sp.ForwardStepwise, sp.PLS]
)
@pytest.mark.parametrize("widest_gram", [4096, 10])
def test_many_levels_need_no_dense_dummies(estimator, widest_gram, monkeypatch):
    rng = np.random.default_rng(0)
    shop, x = rng.integers(0, 60, 3000), rng.standard_normal(3000)
    frame = pd.DataFrame({"shop": [f"s{level}" for level in shop], "x": x + 50})
    y = np.sin(shop) + x + rng.standard_normal(3000)
    frame.loc[::7, "x"] = np.nan
    new = frame[:20].assign(shop=["new", *frame["shop"][1:20]])
    expected = estimator(missing="impute").fit(frame, y).predict(new)
    monkeypatch.setattr(encoding, "_MOST_DENSE_CELLS", 0)
    monkeypatch.setattr(routing, "_WIDEST_SPARSE_GRAM", widest_gram)
    model = estimator(missing="impute").fit(frame, y)
    assert sparse.issparse(model.encoding_.transform(frame))
    assert_allclose(model.predict(new), expected, rtol=0, atol=1e-9)


def test_the_functions_take_sparse_input(tmp_path):
    X, y, _ = sparse_problem(120, 8, density=0.4)
    stored, methods = sparse.csr_array(X), ["lasso", "pls", "least-squares"]
    result = sp.compare(stored, y, methods)
    assert_allclose(result.fold_errors, sp.compare(X, y, methods).fold_errors, rtol=1e-8)
    result.report(tmp_path / "report.html")
    for function in (sp.stability, sp.infer):
        ours, expected = (function(sp.Lasso(0.2), data, y).to_frame() for data in (stored, X))
        assert_allclose(ours[:, 1:].to_numpy(), expected[:, 1:].to_numpy(), rtol=1e-6, atol=1e-12)
    df = [sp.effective_df(sp.Lasso(0.1), data, n_sim=50).df for data in (stored, X)]
    assert df[0] == pytest.approx(df[1], rel=1e-6)
    for model, action in (
        (sp.LeastSquares(), "predict_interval"),
        (sp.BayesianRidge(), "predict_interval"),
        (sp.PLS(2), "transform"),
    ):
        apply = getattr(model.fit(stored, y), action)
        assert_allclose(apply(stored), apply(X))
