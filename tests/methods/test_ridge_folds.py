"""Ridge's folds of many columns, which are solved without eigenvectors."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import shrinkpath as sp
from shrinkpath.linalg.shifted import shifted_solve
from shrinkpath.methods import ridge, row_space


def test_every_shift_is_solved():
    rng = np.random.default_rng(0)
    root, rows = rng.standard_normal((200, 150)), rng.standard_normal((3, 150))
    *found, last = shifted_solve(root.T @ root, rows, np.array([0.0, 1e-3, 50.0, np.inf]))
    for solution, shift in zip(found, [0.0, 1e-3, 50.0], strict=True):
        assert_allclose(solution @ root.T @ root + shift * solution, rows, atol=1e-11)
    assert not last.any()


@pytest.mark.parametrize("options", [{}, {"keep": [1, 2]}, {"fit_intercept": False}], ids=str)
def test_the_curve_is_that_of_the_spectrum(options, monkeypatch):
    rng = np.random.default_rng(1)
    X, calls = rng.standard_normal((120, 30)), []
    Y = X[:, :2] + rng.standard_normal((120, 2))
    expected = sp.Ridge(criterion="cv", **options).fit(X, Y).cv_.mean
    monkeypatch.setattr(ridge, "_SMALLEST_TRIDIAGONAL", 2)
    monkeypatch.setattr(ridge, "shifted_solve", lambda *a: calls.append(1) or shifted_solve(*a))
    assert_allclose(sp.Ridge(criterion="cv", **options).fit(X, Y).cv_.mean, expected, rtol=1e-10)
    assert len(calls) >= 10


@pytest.mark.parametrize("formula", [". + x:g", ". + g:h + x:g:h"])
def test_wide_folds_that_lack_a_level_of_an_interaction(formula):
    rng, n = np.random.default_rng(0), 80
    X = pl.DataFrame(rng.standard_normal((n, 1)) + 0.05 * rng.standard_normal((n, 2400)))
    x, g, h = rng.standard_normal(n) + 3, rng.choice(["u", "v"], n), rng.choice(["a", "b"], n)
    g[:6], h[3:9] = "z", "c"
    X, y = X.with_columns(x=x, g=g, h=h), x * (1 + 3 * (g != "u")) + 0.1 * rng.standard_normal(n)
    cv = [(np.setdiff1d(np.arange(n), test), test) for test in np.split(np.arange(n), 4)]
    model = sp.Ridge(formula=formula, cv=cv)
    found = model.fit(X, y).cv_.mean
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(row_space, "applies", lambda design: False)
        assert_allclose(found, model.fit(X, y).cv_.mean, rtol=1e-7)
