"""The multi-task lasso, reduced-rank regression, and curds and whey."""

import numpy as np
import penalty_truth
import polars as pl
import pytest
import streams
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.linalg import eigh
from sklearn import linear_model
from sklearn.model_selection import KFold
from truth import ROUTES, awkward_problem, problem, standardised

import shrinkpath as sp

ALL = [sp.MultiTaskLasso, sp.ReducedRank, sp.CurdsWhey]


def several(route):
    X, y = problem(route)
    noise = np.random.default_rng(1).standard_normal((len(y), 3))
    return X, np.column_stack((y, 3 - y, X[:, 5] / X[:, 5].std())) + noise


def worst_violation(X, Y, path):
    (Z, _, scale), Y = standardised(X, Y[:, 0]), (Y - Y.mean(axis=0)) / np.sqrt(len(Y))
    r, labels = Y.shape[1], np.tile(np.arange(X.shape[1]), Y.shape[1])
    return max(
        penalty_truth.group(b.ravel(), ((Y.T - b @ Z.T) @ Z).ravel(), labels >= 0, alpha, labels)
        for b, alpha in zip(path.coef * scale, path.values / np.sqrt(r), strict=True)
    ) / (np.linalg.norm(Y) or 1)


@pytest.mark.parametrize("route", ROUTES)
def test_the_multi_task_path_is_optimal(route):
    X, Y = several(route)
    assert worst_violation(X, Y, sp.MultiTaskLasso().path(X, Y)) < 1e-10


def test_multi_task_fits_are_optimal_with_ties_and_copies(seeds):
    for seed in seeds:
        rng, X, y = awkward_problem(seed, 30)
        Y = np.column_stack((y, y * rng.integers(3), X[:, 0] + rng.integers(2) * y**2))
        path = sp.MultiTaskLasso(alphas=[1, 0.3, 0.01, 1e-5, 0]).path(X, Y)
        assert worst_violation(X, Y, path) < 1e-9, seed


def test_the_multi_task_lasso_agrees_with_scikit_learn_and_the_lasso():
    X, Y = several("summaries")
    expected = linear_model.MultiTaskLasso(0.5, tol=1e-14).fit(X, Y)
    found = sp.MultiTaskLasso(0.5, standardize=False).fit(X, Y)
    assert_allclose(found.coef_, expected.coef_, atol=1e-10)
    assert_allclose(found.intercept_, expected.intercept_, atol=1e-9)
    # Four copies of a response double the norm and quadruple the loss.
    options = {"keep": [7], "penalty_factor": {0: 3, 1: 0}}
    copies = sp.MultiTaskLasso(0.4, **options).fit(X, Y[:, [0] * 4])
    assert_allclose(copies.coef_[2], sp.Lasso(0.2, **options).fit(X, Y[:, 0]).coef_, atol=1e-11)


def test_canonical_shrinkage_follows_the_book():
    X, Y = several("summaries")
    centred, responses = X - X.mean(axis=0), Y - Y.mean(axis=0)
    B = np.linalg.lstsq(centred, responses)[0]
    squares, U = eigh(responses.T @ centred @ B, responses.T @ responses)
    squares, U = squares[::-1], U[:, ::-1]
    cases = [(sp.ReducedRank(rank), np.arange(3) < rank) for rank in (0, 1, 2, 3, 9)]
    for model, shares in [*cases, (sp.CurdsWhey(), squares / (squares + 12 / 80 * (1 - squares)))]:
        assert_allclose(model.fit(X, Y).coef_.T, B @ (U * shares) @ np.linalg.inv(U), atol=1e-11)
        assert_allclose(model.canonical_correlations_, np.sqrt(squares))
        assert model.rss_ == pytest.approx(((Y - model.predict(X)) ** 2).sum())


@pytest.mark.parametrize("route", ROUTES)
def test_copied_constant_and_rescaled_responses_change_nothing(route):
    X, Y = several(route)
    expected = sp.ReducedRank(3).fit(X, Y).predict(X)
    more = np.column_stack((Y * [1, 1e6, 1e-6], Y[:, 0], np.ones(len(Y))))
    model = sp.ReducedRank(5).fit(X, more)
    assert model.rank_ == 3
    assert_allclose(model.predict(X)[:, :3] / [1, 1e6, 1e-6], expected, atol=1e-7)
    first = sp.ReducedRank(1).fit(X, Y).predict(X)
    assert_allclose(
        sp.ReducedRank(1).fit(X, more[:, :3]).predict(X) / [1, 1e6, 1e-6], first, atol=1e-7
    )


@pytest.mark.parametrize("make", ALL[:2])
def test_tuning_equals_refitting(make):
    X, Y = several("summaries")
    model, folds = make(cv=KFold(4)).fit(X, Y), KFold(4).split(X)
    fixed = make(getattr(model, f"{model.parameter}_"))
    errors = [((Y[b] - fixed.fit(X[a], Y[a]).predict(X[b])) ** 2).sum() for a, b in folds]
    assert model.cv_.mean.min() == pytest.approx(sum(errors) / 80)


@pytest.mark.parametrize("make", ALL)
def test_sparse_and_streamed_input(make):
    rng = np.random.default_rng(0)
    X = sparse.random(200, 900, density=0.05, random_state=0, format="csr")
    Y = X[:, :5] @ rng.standard_normal((5, 3)) + 0.1 * rng.standard_normal((200, 3))
    model = {sp.MultiTaskLasso: sp.MultiTaskLasso(0.02), sp.ReducedRank: sp.ReducedRank(2)}.get(
        make, make()
    )
    assert_allclose(model.fit(X, Y).coef_, model.fit(X.toarray(), Y).coef_, atol=1e-9)
    X, y = streams.numbers()
    frame = pl.DataFrame(X).with_columns(y=y, z=y + X[:, 0] + rng.standard_normal(len(y)))
    streams.assert_same_model(make().fit(frame.lazy(), ["y", "z"]), make().fit(frame, ["y", "z"]))


def test_the_multi_task_lasso_on_smooth_spectra():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((40, 200)).cumsum(axis=1).cumsum(axis=1)
    Y = np.column_stack((X[:, 0], X[:, 90] / X[:, 90].std() + 0.1 * rng.standard_normal(40)))
    path = sp.MultiTaskLasso(alphas=np.geomspace(1, 1e-5, 30)).path(X[:, 1:], Y)
    assert worst_violation(X[:, 1:], Y, path) < 1e-9


def test_penalty_factors_hold_among_thousands_of_columns():
    X, Y = several("screened")
    factors = np.random.default_rng(0).uniform(0.5, 2, 3000)
    found = sp.MultiTaskLasso(0.3, penalty_factor=factors, standardize=False).fit(X, Y)
    rescaled = sp.MultiTaskLasso(0.3, standardize=False).fit(X / factors, Y)
    assert_allclose(found.coef_ * factors, rescaled.coef_, atol=1e-9)
