"""Additive models of rows that are not held."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from streams import numbers

import shrinkpath as sp
from shrinkpath.estimators.additive import Additive
from shrinkpath.methods.additive import method


def curved():
    X, y = numbers()
    return X, y + np.cos(2 * X[:, 0]) + X[:, 0] * X[:, 4]


@pytest.mark.parametrize("cells", [2**23, 2**16])
def test_a_stream_gives_the_model_that_its_rows_give(monkeypatch, cells):
    monkeypatch.setattr(method, "_USUAL_CELLS", cells)
    X, y = curved()
    weights = np.arange(len(y)) % 3
    expected = Additive(pairs=True).fit(X, y, weights)
    frame = pl.DataFrame(X, [f"x{j}" for j in range(5)]).with_columns(y=y, w=weights)
    for data in ((frame.lazy(), "y", "w"), (da.from_array(X, (5000, 5)), y, weights)):
        found = Additive(pairs=True).fit(*data)
        assert (found.pairs_, found.notes_) == (expected.pairs_, expected.notes_)
        assert_allclose(found.predict(X), expected.predict(X), atol=1e-7)
        assert_allclose(found.cv_.mean, expected.cv_.mean, rtol=1e-7)


def test_rows_of_no_fixed_order_are_drawn_by_their_values(monkeypatch):
    monkeypatch.setattr(method, "_USUAL_CELLS", 2**16)
    X, y = curved()
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y)
    lazy = dd.from_pandas(frame, npartitions=3)
    first, second = (Additive().fit(lazy.shuffle(by), "y") for by in ("x0", "y"))
    assert "sample of" in first.notes_[-1]
    assert_allclose(first.predict(frame), second.predict(frame), atol=1e-7)


def test_errors_from_a_sample_can_be_compared_with_exact_ones(monkeypatch):
    """Where the truth is straight, each fold's error is all but that of least squares."""
    monkeypatch.setattr(method, "_USUAL_CELLS", 2**16)
    X, y = numbers()
    methods = ["least-squares", Additive()]
    errors = sp.compare(pl.DataFrame(X).with_columns(y=y).lazy(), "y", methods).fold_errors
    assert_allclose(errors[:, 2], errors[:, 1], rtol=0.015)
