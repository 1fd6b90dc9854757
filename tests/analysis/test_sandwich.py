"""Robust standard errors against their definitions, written out with n x n matrices."""

import numpy as np
import pytest

from shrinkpath.analysis import refit
from shrinkpath.analysis.refit import average
from shrinkpath.methods.wald import Estimates


def robust_fit(X, *others):
    return refit.estimates_of(refit.robust_fit(X, *others), X.shape[1])


def by_definition(X, y, weights, labels, intercept):
    """Coefficients, CR2 standard errors, and Bell and McCaffrey's degrees of freedom."""
    roots = np.sqrt(weights)
    design = (np.c_[X, np.ones(len(y))] if intercept else X) * roots[:, None]
    influence = np.linalg.pinv(design)
    complement = np.eye(len(y)) - design @ influence
    same = labels[:, None] == labels
    values, vectors = np.linalg.eigh(complement * same)
    adjusted = influence @ (vectors / np.sqrt(values)) @ vectors.T
    members = labels[:, None] == np.unique(labels)
    se = np.linalg.norm((adjusted * (complement @ (y * roots))) @ members, axis=1)
    blocks = [(members.T * row) @ complement @ (members * row[:, None]) for row in adjusted]
    df = np.array([np.trace(block) ** 2 / (block**2).sum() for block in blocks])
    return np.array([influence @ (y * roots), se, df])[:, : X.shape[1]]


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("grouped", [False, True])
def test_figures_match_their_definition(grouped, intercept):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((90, 4)) * [1, 100, 0.01, 1] + [0, 50, 0, 3]
    y, weights = X[:, 0] + rng.standard_normal(90) * X[:, 0], rng.uniform(0.5, 2, 90)
    labels = rng.integers(0, 25, 90) if grouped else np.arange(90)
    found = robust_fit(X, y, weights, labels if grouped else None, intercept)
    coef, se, df = by_definition(X, y, weights, labels, intercept)
    np.testing.assert_allclose(found.coef, coef, rtol=1e-9)
    np.testing.assert_allclose(found.se, se, rtol=1e-9)
    if grouped:
        np.testing.assert_allclose(found.df, df, rtol=1e-9)
    else:
        assert ((0.75 * df < found.df) & (found.df <= df)).all()


def test_columns_that_cannot_be_tested_get_no_standard_error():
    rng = np.random.default_rng(1)
    x, y = rng.standard_normal((2, 30))
    X = np.c_[x, 2 * x, np.ones(30), np.arange(30) == 4]
    found = robust_fit(X, y, None, np.arange(30), True)
    assert np.isnan(found.se).tolist() == [False, True, True, True]
    others = np.arange(30) != 4
    alone = by_definition(X[others, :1], y[others], np.ones(29), np.arange(29), True)
    np.testing.assert_allclose([found.coef[0], found.se[0]], alone[:2, 0])


def test_rounding_in_an_exact_fit_is_not_significant():
    X = np.random.default_rng(2).standard_normal((40, 12))
    p = robust_fit(X, 3 * X[:, 0] + 1, None, np.arange(40), True).p_values
    assert p[0] < 1e-12
    assert (p[1:] > 0.5).all()


def test_average_passes_over_a_half_without_an_estimate():
    first = Estimates(*np.array([[1, 5, np.nan], [3, 2, np.nan], [10, 7, np.nan]]))
    second = Estimates(*np.array([[3, 9, 1], [4, np.nan, np.nan], [20, np.nan, np.nan]]))
    coef, se, df = average([first, second])
    np.testing.assert_allclose(coef, [2, 5, np.nan])
    np.testing.assert_allclose(se, [2.5, 2, np.nan])
    np.testing.assert_allclose(df[:2], [25**2 / (81 / 10 + 256 / 20), 7])
