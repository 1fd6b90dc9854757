"""Sources that return their rows in another order each time."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet
import pytest
from streams import N, assert_close

import shrinkpath as sp
from shrinkpath.streaming import blocks
from shrinkpath.streaming.prepare import prepare
from shrinkpath.tuning.fold_assignment import Folding

INPUTS = ["a", "b", "c"]
UNMATCHED = "cannot be matched"


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "MOST_COLLECTED_CELLS", 0)
    monkeypatch.setattr(blocks, "BLOCK_CELLS", 19_000)


def table(n=N):
    """The slopes are 1, 2 and 3, but only in the rows that have weight."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(n, 3)), columns=INPUTS)
    frame = frame.assign(k=rng.integers(50, size=n), w=rng.integers(9, size=n) * 1.0, id=range(n))
    return frame.assign(y=(frame[INPUTS] @ [1, 2, 3]).where(frame.w > 0, 99))


def merged(frame):
    return frame.merge(dd.from_pandas(pd.DataFrame({"k": range(50), "v": 1}), 3), on="k")


SHUFFLES = {
    "merge": merged,
    "set_index": lambda frame: frame.set_index("k", drop=False),
    "shuffle": lambda frame: frame.shuffle("k"),
    "sort_values": lambda frame: frame.sort_values("k"),
    "function": lambda frame: frame.map_partitions(
        lambda part: part.sample(frac=1).reset_index(drop=True)
    ),
}


@pytest.mark.parametrize(("how", "n"), [*((how, N) for how in SHUFFLES), ("merge", 500)])
def test_columns_of_a_shuffled_dask_frame_stay_paired(how, n):
    q = SHUFFLES[how](dd.from_pandas(table(n), 4))
    assert_close(sp.LeastSquares().fit(q[INPUTS], q.y, 2 * q.w).coef_, [1, 2, 3])


@pytest.mark.parametrize("n", [500, N])
def test_columns_of_a_grouped_query_stay_paired(n):
    q = pl.from_pandas(table(n)).lazy().group_by("id").mean()
    model = sp.LeastSquares().fit(q.select(INPUTS), q.select("y"), q.select("w"))
    assert_close(model.coef_, [[1, 2, 3]])
    assert (model.response_names_, model.coef_names_) == (["y"], INPUTS)


def test_dask_arguments_that_cannot_be_computed_together_are_refused():
    frame = dd.from_pandas(table(500), 4)
    q = merged(frame)
    X, y = q[INPUTS], q.y
    pairs = [(X, y.compute()), (X.compute(), y), (X.values, y.values), (X, y.values)]
    for arguments in [*pairs, (X, frame.shuffle("id").y), (X, frame.y)]:
        with pytest.raises(ValueError, match=f"{UNMATCHED}.*persist"):
            prepare(*arguments)
    q = q.persist()
    assert_close(sp.LeastSquares().fit(q[INPUTS].values, q.y.compute(), q.w).coef_, [1, 2, 3])


def test_queries_that_cannot_be_computed_together_are_refused():
    frame = pl.from_pandas(table()).lazy()
    q = frame.group_by("id").mean()
    X, y = q.select(INPUTS), q.select("y")
    for arguments in [(X, y.collect()), (X.collect(), y), (X, frame.unique().select("y"))]:
        with pytest.raises(ValueError, match=UNMATCHED):
            prepare(*arguments)
    q = q.sort("id")
    model = sp.LeastSquares().fit(q.select(INPUTS), q.collect()["y"], q.select("w"))
    assert_close(model.coef_, [1, 2, 3])


def test_predictions_need_rows_of_a_fixed_order():
    frame = table()
    model = sp.Ridge(1.0).fit(frame[INPUTS], frame.y)
    lazy = pl.from_pandas(frame).lazy()
    shuffled = lazy.map_batches(lambda rows: rows.sample(fraction=1, shuffle=True))
    for rows in (lazy.unique(), shuffled, merged(dd.from_pandas(frame, 4))):
        with pytest.raises(ValueError, match=UNMATCHED):
            model.predict(rows)
        with pytest.raises(ValueError, match=UNMATCHED):
            blocks.collected(rows)
    assert_close(model.predict(lazy.unique().sort("id")), model.predict(frame))


@pytest.mark.parametrize("library", ["dask", "polars"])
def test_folds_do_not_depend_on_the_order(library):
    frame = table()
    if library == "dask":
        q = dd.from_pandas(frame, 4).shuffle("k")
    else:
        q = pl.from_pandas(frame).lazy().unique()
    first, second = (prepare(q, "y", "w", folding=Folding(4)).stream for _ in range(2))
    for folds in (second.folds, first.passes.compute_stats(factored=True)):
        assert_close([fold.mean for fold in folds], [fold.mean for fold in first.folds])


def test_a_later_pass_that_finds_other_folds_is_refused():
    q = SHUFFLES["function"](dd.from_pandas(table(), 4))
    stream = prepare(q, "y", folding=Folding(4)).stream
    with pytest.raises(ValueError, match="changed between two readings"):
        stream.passes.compute_stats(factored=True)


def test_dask_labels_in_another_order_are_refused():
    frame = table(500)
    X, moved = dd.from_pandas(frame[INPUTS], 4), frame.y.sort_values()
    for y in (moved, dd.from_pandas(moved, 3, sort=False), dd.from_pandas(moved, 4, sort=False)):
        with pytest.raises(ValueError, match="X and y have the same index labels"):
            prepare(X, y)
    with pytest.raises(ValueError, match="X and y have the same index labels"):
        prepare(frame[INPUTS], dd.from_pandas(moved, 3, sort=False))


@pytest.mark.parametrize("n", [600, N])
def test_parquet_partitions_that_dask_fuses(n, tmp_path):
    frame = table(n).assign(**{f"unused{j}": 0.0 for j in range(12)})
    dd.from_pandas(frame, 8).to_parquet(tmp_path / "all")
    dd.from_pandas(frame[["y", "w"]], 8).to_parquet(tmp_path / "outcomes")
    q, outcomes = dd.read_parquet(tmp_path / "all"), dd.read_parquet(tmp_path / "outcomes")
    joined = merged(q)
    for arguments in [
        (q[[*INPUTS, "y", "w"]], "y", "w"),
        (q[INPUTS], q.y, q.w),
        (q[INPUTS], outcomes.y, outcomes.w),
        (joined[INPUTS], joined.y, joined.w),
    ]:
        model = sp.LeastSquares().fit(*arguments)
        assert_close(model.coef_, [1, 2, 3])
    assert_close(model.predict(q[INPUTS]).compute(), model.predict(frame))


def test_parquet_is_counted_on_one_column_and_then_read_once(tmp_path, monkeypatch):
    frame = table(N)[[*INPUTS, "y", "w"]]
    frame["y"] += np.sin(np.arange(N))  # an exact fit would take more passes
    dd.from_pandas(frame, 4).to_parquet(tmp_path)
    widths, read = [], pyarrow.parquet.ParquetFile.read

    def recording(*arguments, **options):
        widths.append((found := read(*arguments, **options)).num_columns)
        return found

    monkeypatch.setattr(pyarrow.parquet.ParquetFile, "read", recording)
    q = dd.read_parquet(tmp_path, index=False)
    assert_close(*(sp.Lasso().fit(rows, "y", "w").cv_.mean for rows in (q, frame)))
    assert sorted(width >= 5 for width in widths) == [False] * 4 + [True] * 4
    for rows in q[q.w > 1], q.repartition(npartitions=3), q.assign(w=q.w * 2).dropna():
        assert sp.LeastSquares().fit(rows, "y").n_samples_ == len(rows)
