"""Rows that are read block by block give the fit of the rows in memory."""

import threading

import dask.array as da
import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from family_truth import problem, worst_violation
from numpy.testing import assert_allclose, assert_array_equal
from streams import N

import shrinkpath as sp
from shrinkpath.design.stream import StreamedSample
from shrinkpath.streaming import blocks, rows
from shrinkpath.tuning.fold_assignment import by_position, draw_entropy
from shrinkpath.tuning.folds import seeded


@pytest.fixture(autouse=True)
def passes(monkeypatch):
    """Makes a small table count as large, and records how many questions each pass answers."""
    made, reduce_folds = [], StreamedSample.reduce_folds
    monkeypatch.setattr(blocks, "MOST_COLLECTED_CELLS", 0)
    monkeypatch.setattr(blocks, "BLOCK_CELLS", 2**16)
    monkeypatch.setattr(rows, "_HELD_CELLS", 0)

    def counting(sample, function, combine):
        made.append(len(function.args[1]))
        return reduce_folds(sample, function, combine)

    monkeypatch.setattr(StreamedSample, "reduce_folds", counting)
    return made


def folds(count):
    labels = by_position(np.arange(N), count, draw_entropy(seeded(0)))
    return [(labels != k, labels == k) for k in range(count)]


@pytest.mark.parametrize("family", ["binomial", "multinomial", "poisson", "huber"])
def test_a_path_on_dask_is_optimal(family, passes):
    X, y = problem(family, (N, 5))
    alphas = np.geomspace(0.2, 1e-4, 20)
    path = sp.Lasso(family=family, alphas=alphas).path(da.from_array(X, (N // 2, 5)), y)
    assert worst_violation(X, y, path) < 1e-6
    assert 0 < len(passes) < 45


@pytest.mark.parametrize("family", ["binomial", "multinomial", "poisson", "gaussian"])
def test_tuning_on_a_lazy_frame_equals_tuning_in_memory(family, passes):
    X, y = problem(family, (N, 4))
    X[N // 2 :: 9, 0] = np.nan
    frame = pl.DataFrame(X, list("abcd")).with_columns(
        g=np.array(list("pqr"))[np.arange(N) % 3],
        t=np.linspace(1, 2, N),
        w=np.arange(N) % 7,
        y=np.array(list("wxyz"))[y.astype(int)] if "nomial" in family else y,
    )
    frame = frame.sort("y")  # so that a block lacks classes, or has only zeros
    given = {"poisson": {"exposure": "t"}, "gaussian": {"offset": np.sin(np.arange(N))}}
    options = {"family": family, "missing": "impute", "keep": ["b"], "alphas": [0.1, 0.01, 0.001]}
    streamed = sp.ElasticNet(cv=4, **options).fit(frame.lazy(), "y", "w", **given.get(family, {}))
    held = sp.ElasticNet(cv=folds(4), **options).fit(frame, "y", "w", **given.get(family, {}))
    assert_allclose(streamed.cv_.mean, held.cv_.mean, rtol=1e-7)
    assert_allclose(streamed.path_.coef, held.path_.coef, atol=1e-6)
    assert_allclose(streamed.path_.df, held.path_.df, rtol=1e-5)
    assert streamed.null_deviance_ == pytest.approx(held.null_deviance_)
    assert_array_equal(getattr(streamed, "classes_", 0), getattr(held, "classes_", 0))
    assert max(passes) == 4, "the folds share their passes"


def test_the_exposure_of_a_dask_frame_and_its_predictions():
    X, y = problem("poisson", (N, 4))
    frame = pl.DataFrame(X, list("abcd")).with_columns(t=np.linspace(1, 2, N), y=y).to_pandas()
    lazy = dd.from_pandas(frame, 2)
    model = sp.Lasso(0.01, family="poisson").fit(lazy, "y", exposure="t")
    held = sp.Lasso(0.01, family="poisson").fit(frame, "y", exposure="t")
    assert_allclose(model.predict(lazy).compute(), held.predict(frame))


def test_classes_are_predicted_block_by_block():
    X, y = problem("multinomial", (N, 4))
    labels, lazy = np.array(list("wxyz"))[y], da.from_array(X, (N // 2, 4))
    model = sp.Lasso(0.01, family="multinomial").fit(X, labels)
    assert_allclose(model.predict_proba(lazy).compute(), model.predict_proba(X))
    assert_array_equal(model.predict(lazy).compute(), model.predict(X))


def test_a_pass_that_fails_leaves_no_fold_waiting(monkeypatch):
    X, y = problem("binomial", (N, 4))
    reduce_folds, before = StreamedSample.reduce_folds, threading.enumerate()

    def failing(sample, function, combine):
        if len(function.args[1]) > 1:
            raise OSError("the disk went away")
        return reduce_folds(sample, function, combine)

    monkeypatch.setattr(StreamedSample, "reduce_folds", failing)
    with pytest.raises(OSError, match="disk"):
        model = sp.Lasso(family="binomial", alphas=[0.1, 0.01], cv=3, n_jobs=1)
        model.fit(pl.LazyFrame(X), y)
    assert not [t for t in threading.enumerate() if t not in before and "lockstep" in t.name]


def test_refusals():
    X, y = problem("poisson", (N, 4))
    lazy = da.from_array(X, (N // 2, 4))
    with pytest.raises(ValueError, match=f"is -1 in row {N - 1} "):
        sp.Lasso(family="poisson").fit(lazy, np.append(y[1:], -1))
    with pytest.raises(ValueError, match="always 0"):
        sp.Lasso(family="poisson").fit(lazy, 0 * y)
    with pytest.raises(ValueError, match="3 values"):
        sp.Lasso(family="binomial").fit(lazy, np.arange(N) * 3 // N)
    with pytest.raises(Exception, match="need the rows"):
        sp.Additive(family="poisson").fit(lazy, y)
