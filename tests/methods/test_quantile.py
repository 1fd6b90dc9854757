"""Quantile regression against a general solver of linear programmes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import linprog

import shrinkpath as sp


def least_objective(X, y, level, weights, costs, intercept=True, positive=False):
    """By the dual programme, whose multipliers balance each column up to its cost."""
    shares = weights / weights.sum()
    balance = np.vstack((X.T, -X.T[: 0 if positive else None]))
    equal = {"A_eq": np.ones((1, len(y))), "b_eq": [0.0]} if intercept else {}
    limits = np.column_stack((level - 1, level)) * shares[:, None]
    return -linprog(-y, balance, np.resize(costs, len(balance)), **equal, bounds=limits).fun


def loss(residuals, level, weights):
    return np.average(residuals * (level - (residuals < 0)), weights=weights)


def problem(seed, n=None, p=None):
    rng = np.random.default_rng(seed)
    n, p = n or rng.choice([8, 40, 700]), p or rng.integers(1, 12)
    whole = seed % 2
    X = rng.integers(0, 3, (n, p)).astype(float) if whole else rng.normal(3, 2, (n, p))
    X[:, -1] = X[:, 0] if seed % 3 == 0 else X[:, -1]
    y = X[:, 0] + (rng.integers(0, 3, n) if whole else rng.standard_cauchy(n))
    weights = rng.integers(0, 4, n) + (np.arange(n) < 3) if seed % 5 < 2 else np.ones(n)
    return X, y, rng.choice([0.5, 0.1, 0.97]), weights.astype(float)


def test_fits_reach_the_least_loss_on_a_vertex(seeds):
    for seed in seeds[: len(seeds) // 3]:
        X, y, level, weights = problem(seed)
        intercept, given = seed % 7 > 0, sparse.csr_array(X) if seed % 4 == 1 else X
        model = sp.GLM(family=sp.Quantile(level), fit_intercept=intercept).fit(given, y, weights)
        residuals = y - X @ model.coef_ - model.intercept_
        least = least_objective(X, y, level, weights, np.zeros(X.shape[1]), intercept)
        assert loss(residuals, level, weights) == pytest.approx(least, rel=1e-9, abs=1e-12), seed
        assert np.sum(np.abs(residuals) < 1e-9) >= model.df_ + intercept


@pytest.mark.parametrize("shape", [(None, None), (30, 150), (900, 45)])
def test_lasso_paths_reach_the_least_objective(shape):
    for seed in range(6 if shape[0] else 30):
        X, y, level, weights = problem(seed, *shape)
        intercept, positive = seed % 7 != 3, seed % 4 == 2
        keep = [0] if seed % 3 == 1 and not positive else None
        options = {"fit_intercept": intercept, "positive": positive, "keep": keep}
        lasso = sp.Lasso(family=sp.Quantile(level), standardize=False, **options)
        path, factors = lasso.path(X, y, weights), np.ones(X.shape[1])
        factors[keep or []] = 0
        assert not path.coef[0, factors > 0].any()
        for row in range(0, len(path), 33):
            coef, costs = path.coef[row], path.values[row] * factors
            found = loss(y - X @ coef - path.intercept[row], level, weights) + costs @ np.abs(coef)
            least = least_objective(X, y, level, weights, costs, intercept, positive)
            assert found == pytest.approx(least, rel=1e-8, abs=1e-11), (seed, row)
            assert not positive or (coef >= 0).all()


def test_ties_give_one_answer_on_any_number_of_threads():
    rng = np.random.default_rng(36)
    X, y = rng.integers(0, 4, (6000, 8)).astype(float), rng.integers(0, 5, 6000).astype(float)
    one, two = (sp.GLM(family="quantile", n_jobs=jobs).fit(X, y) for jobs in (1, 2))
    assert_array_equal(one.coef_, two.coef_)
    least = least_objective(X, y, 0.5, np.ones(6000), np.zeros(8))
    assert one.deviance_ / 12000 == pytest.approx(least, rel=1e-9)


def test_far_responses_and_nearly_dependent_columns_change_nothing():
    X, y, _, _ = problem(2, 3000, 4)
    plain = sp.GLM(family="quantile").fit(X, y)
    above = y > plain.predict(X) + 1
    far = sp.GLM(family="quantile").fit(X, np.where(above, 1e12, y))
    assert_allclose(far.coef_, plain.coef_, 1e-9)
    assert_allclose(sp.GLM(family="quantile").fit(X, y + 1e7).coef_, plain.coef_, atol=1e-7)
    close = np.column_stack((X[:, :3], X[:, 2] + 1e-7 * X[:, 3]))
    assert_allclose(
        sp.GLM(family="quantile").fit(close, y).predict(close), plain.predict(X), 0, 1e-6
    )


def test_the_lasso_tunes_itself_and_other_penalties_are_refused():
    X, y, _, _ = problem(4, 300, 10)
    model = sp.Lasso(family="quantile", cv=3).fit(X, y)
    assert model.coef_[0] == pytest.approx(1, abs=0.25)
    assert np.abs(model.coef_[1:]).max() < 0.15
    for other in (sp.Ridge(1.0, family="quantile"), sp.ElasticNet(0.1, family="quantile")):
        with pytest.raises(ValueError, match="only penalty is the lasso"):
            other.fit(X, y)
