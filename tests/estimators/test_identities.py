"""The identities of ESL chapter 3, on random problems."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from truth import ROUTES, least_squares_fit, problem, standardised

import shrinkpath as sp

random_problems = settings(max_examples=25, deadline=None, derandomize=True, database=None)
seeds, widths, shares = st.integers(0, 2**32), st.integers(1, 9), st.floats(0.01, 0.99)
routes = st.sampled_from(ROUTES[:3])


def orthonormal(seed, p):
    """Centred columns with X'X = n I, y, and the least-squares coefficients."""
    rng = np.random.default_rng(seed)
    X = np.sqrt(30) * np.linalg.qr(np.c_[np.ones(30), rng.standard_normal((30, p))])[0][:, 1:]
    y = X @ rng.standard_normal(p) + rng.standard_normal(30)
    return X, y, X.T @ y / 30


@random_problems
@given(seeds, widths, shares)
def test_table_3_4(seed, p, share):
    X, y, b = orthonormal(seed, p)
    k, alpha = 1 + int(share * p), share * np.abs(b).max()
    hard = b * (np.abs(b) >= np.sort(np.abs(b))[-k])
    soft = np.sign(b) * np.maximum(np.abs(b) - alpha, 0)
    cases = [
        *((kind(k), hard) for kind in (sp.BestSubset, sp.ForwardStepwise, sp.BackwardStepwise)),
        (sp.Lasso(alpha), soft),
        (sp.Lasso(alpha, relax=True, gamma=0), b * (soft != 0)),
        (sp.ElasticNet(2 * alpha), soft / (1 + alpha)),
        (sp.Ridge(30 * alpha), b / (1 + alpha)),
        (sp.PLS(1), b),
    ]
    for model, expected in cases:
        assert_allclose(model.fit(X, y).coef_, expected, atol=1e-12, err_msg=repr(model))


@random_problems
@given(routes, seeds, st.floats(1e-3, 1e3))
def test_ridge_is_least_squares_on_augmented_data(route, seed, alpha):
    X, y = problem(route, seed)
    (Z, centred, scale), (n, p) = standardised(X, y), X.shape
    rows = np.vstack((np.sqrt(n) * Z, np.sqrt(alpha) * np.eye(p)))
    augmented = sp.LeastSquares(fit_intercept=False)
    augmented.fit(rows, np.append(np.sqrt(n) * centred, np.zeros(p)))
    assert_allclose(sp.Ridge(alpha).fit(X, y).coef_ * scale, augmented.coef_, atol=1e-8)


@random_problems
@given(routes, seeds, shares)
def test_bound_and_penalty_agree(route, seed, share):
    X, y = problem(route, seed)
    for kind, alpha, power in ((sp.Lasso, share, 1), (sp.Ridge, 100 * share, 2)):
        b = kind(alpha).fit(X, y).coef_ * X.std(axis=0)
        bounded = kind(bound=(np.abs(b) ** power).sum()).fit(X, y)
        assert bounded.alpha_ == pytest.approx(alpha, rel=1e-7)
        assert_allclose(bounded.coef_ * X.std(axis=0), b, atol=1e-8)


@random_problems
@given(routes, seeds, st.sampled_from([sp.PCR, sp.PLS]), st.booleans())
def test_all_components_give_least_squares(route, seed, kind, standardize):
    X, y = problem(route, seed)
    model = kind(X.shape[1], standardize=standardize).fit(X, y)
    assert_allclose(model.predict(X), least_squares_fit(X, y), atol=1e-8)
    assert model.df_ == pytest.approx(min(X.shape[1], len(y) - 1), abs=1e-4)
