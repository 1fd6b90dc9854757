"""Predictions for most of a large X read it where it lies."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

from shrinkpath.design.sample import Sample
from shrinkpath.design.structure import Structure


@pytest.mark.parametrize("order", ["C", "F"])
def test_products_are_those_of_the_submatrix(order):
    rng = np.random.default_rng(0)
    X = np.asarray(rng.standard_normal((100, 4000)), order=order)
    X[0] = np.inf  # a row that is not asked for
    rows, columns = np.arange(1, 100), rng.permutation(4000)[:3900]
    coef = rng.standard_normal((2, len(columns)))
    sample = Sample(X, np.zeros((100, 1)), None, Structure(np.arange(4000)))
    tracemalloc.start()
    found = sample.products(coef, rows, columns)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(found, coef @ X[np.ix_(rows, columns)].T, atol=1e-10)
    assert peak < X.nbytes / 10
