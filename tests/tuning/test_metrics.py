"""Held-out error is the same from statistics as from rows, for any number of responses."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import folds_of

import shrinkpath as sp


@pytest.mark.parametrize("responses", [3, 100, 400], ids=["products", "factor", "rows"])
def test_the_error_of_many_responses_is_the_sum_of_their_own(responses):
    rng = np.random.default_rng(0)
    X, weights = rng.standard_normal((90, 4)) + 5, rng.uniform(1, 2, 90)
    Y = X @ rng.standard_normal((4, responses)) + rng.standard_normal((90, responses))
    model = sp.Ridge(alphas=[100, 1], cv=folds_of(Y, 3))
    together = model.fit(X, Y, weights).cv_.mean
    assert_allclose(together, sum(model.fit(X, y, weights).cv_.mean for y in Y.T), rtol=1e-10)


@pytest.mark.parametrize("make", [sp.Ridge, sp.PCR, sp.LeastSquares])
def test_memory_grows_in_proportion_to_the_responses(make):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((600, 10))

    def peak(responses):
        Y = rng.standard_normal((600, responses))
        tracemalloc.start()
        make(n_jobs=1).fit(X, Y)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(300)
    assert peak(1600) < 5 * peak(400)
