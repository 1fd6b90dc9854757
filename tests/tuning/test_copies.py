"""Copied rows stay in one fold. Rows that are equal by chance are left alone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import shrinkpath as sp
from shrinkpath.design.sample import Sample
from shrinkpath.design.structure import Structure
from shrinkpath.tuning.copies import find_copies


def copies_in(X, y):
    return find_copies(
        Sample(X, np.array(y, float)[:, None], None, Structure(np.arange(X.shape[1]))), 10
    )


@pytest.mark.parametrize("form", [np.array, np.asfortranarray, sparse.csr_array, np.float32])
@pytest.mark.parametrize("kind", ["continuous", "discrete inputs", "all discrete"])
def test_copies_share_a_label_and_no_other_rows_do(form, kind):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100, 31)) if kind == "continuous" else rng.integers(3, size=(100, 31))
    y = rng.integers(2, size=100) if kind == "all discrete" else rng.standard_normal(100)
    source = rng.permutation(np.append(np.arange(100), np.arange(30)))
    labels = copies_in(form(X[source].astype(float)), y[source])
    assert np.array_equal(labels == labels[:, None], source == source[:, None])


@pytest.mark.parametrize("seed", range(30))
def test_rows_of_few_values_are_equal_by_chance(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(rng.integers(2, 6), size=(rng.integers(50, 2000), rng.integers(2, 7)))
    y = np.round(X.sum(axis=1) + rng.standard_normal(len(X)) * rng.choice([1, 10]))
    assert copies_in(X, y) is None


@pytest.mark.parametrize("criterion", ["cv", "loo"])
def test_an_estimator_tunes_on_stacked_rows_as_on_the_rows_themselves(criterion):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((40, 60))
    y = X[:, 0] + rng.standard_normal(40)
    model = sp.Lasso(alphas=[0.5, 0.1, 0.01], criterion=criterion, cv=40)
    once = model.fit(X, y).cv_.mean
    assert_allclose(model.fit(np.vstack((X, X)), np.tile(y, 2)).cv_.mean, once)
