"""Ridge's folds of many columns, which are solved without eigenvectors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import shrinkpath as sp
from shrinkpath.linalg.shifted import shifted_solve
from shrinkpath.methods import ridge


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
