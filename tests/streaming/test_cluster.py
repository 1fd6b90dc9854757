"""Dask arrays and frames, on local threads and on a cluster of processes."""

import json
import os
import signal
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from distributed import Client, LocalCluster, get_worker
from streams import N, assert_close, assert_same_comparison, assert_same_model, messy, numbers
from typer.testing import CliRunner

import shrinkpath as sp
from shrinkpath.cli.main import app

FEW = ["least-squares", "lasso"]


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    # The scheduler serves HTTP even without a dashboard, by default on every interface.
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, scheduler_kwargs=quiet, **options) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        yield client


@pytest.mark.parametrize("noise", [1.0, 1e-4])
def test_arrays_whose_chunks_do_not_line_up(noise):
    X, y = numbers(noise=noise)
    weights, groups = np.arange(N) % 30 / 10, np.arange(N) // 500
    lazy_X = da.from_array(X, ((5000, 0, 1, N - 5001), 2))
    found = sp.Lasso().fit(lazy_X, da.from_array(y, 3001), weights, da.from_array(groups))
    assert_same_model(found, sp.Lasso().fit(X, y, weights, groups))
    predictions = found.predict(lazy_X)
    assert isinstance(predictions, da.Array)
    assert_close(predictions.compute(), X @ found.coef_ + found.intercept_)


def test_unknown_chunk_sizes_and_a_series_as_response():
    X, y = numbers()
    frame = messy().select("a", "b", "c", price="e").to_pandas()
    lazy = dd.from_pandas(frame, npartitions=3)
    found = sp.Ridge().fit(lazy[["a", "b"]], lazy["price"].repartition(npartitions=2))
    assert_same_model(found, sp.Ridge().fit(frame[["a", "b"]], frame["price"]))
    assert found.response_names_ == ["price"]
    lazy_X, kept = da.from_array(X, (4000, 5)), X[:, 0] > -2
    path = sp.LAR().path(lazy_X[lazy_X[:, 0] > -2], y[kept])
    assert_close(path.coef, sp.LAR().path(X[kept], y[kept]).coef)


def test_what_needs_rows_is_refused_unless_they_are_few():
    X, y = numbers()
    lazy = da.from_array(X, (4000, 5))
    with pytest.raises(ValueError, match="need the rows"):
        sp.Ridge(criterion="loo").fit(lazy, y)
    with pytest.raises(ValueError, match="need the rows"):
        sp.stability(sp.Lasso(), lazy, y)
    assert_same_model(*(sp.Ridge(criterion="loo").fit(data[:50], y[:50]) for data in (lazy, X)))


def test_a_frame_on_a_cluster(client):
    frame, options = messy().to_pandas(), {"sample_weight": "w", "groups": "site", "cv": 4}
    lazy = dd.from_pandas(frame, npartitions=9)
    found = sp.compare(lazy, "y", FEW, **options)
    assert_same_comparison(found, sp.compare(frame, "y", FEW, **options))
    assert_close(found.best().predict(lazy).compute(), found.best().predict(frame))
    frame.loc[N - 2, "b"] = np.inf
    with pytest.raises(ValueError, match=f"'b' has an infinite value in row {N - 2} "):
        sp.compare(dd.from_pandas(frame, npartitions=9), "y")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_command_line_uses_a_scheduler(suffix, cluster, tmp_path, monkeypatch):
    monkeypatch.setattr("shrinkpath.io.pieces.PIECE_BYTES", 2**19)
    monkeypatch.setattr("shrinkpath.streaming.blocks.BLOCK_CELLS", 10_000)
    path = tmp_path / f"rows.{suffix}"
    getattr(messy(), f"write_{suffix}")(path)

    def fit(*options):
        result = CliRunner().invoke(app, ["fit", str(path), "--target", "y", "--json", *options])
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    done = cluster.scheduler.n_tasks
    found, expected = fit("--scheduler", cluster.scheduler_address), fit()
    assert cluster.scheduler.n_tasks > done
    assert found["notes"] == expected["notes"]
    assert_close(*(list(result["coefficients"].values()) for result in (found, expected)))


def test_a_worker_is_killed_during_the_pass(client, tmp_path):
    X, y = numbers()
    marker = str(tmp_path / "killed")

    def read(block, block_id=None):
        get_worker()  # raises anywhere else
        if block_id[0] == 6 and not Path(marker).exists():
            Path(marker).write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    workers = set(client.run(os.getpid).values())
    lazy = da.from_array(X, (2000, 5)).map_blocks(read, meta=np.empty((0, 0)))
    assert_same_comparison(sp.compare(lazy, y, FEW), sp.compare(X, y, FEW))
    assert int(Path(marker).read_text()) in workers


def test_new_rows_are_matched_by_name_or_refused_at_once():
    frame = messy().select("a", "b", y="c").to_pandas()
    model, lazy = sp.LeastSquares().fit(frame, "y"), dd.from_pandas(frame, npartitions=2)
    few = dd.from_pandas(frame[["b", "a"]][:9], npartitions=2)
    assert_close(model.predict_interval(few), model.predict_interval(frame[:9]))
    with pytest.raises(ValueError, match="no column 'b'"):
        model.predict(lazy[["a"]])
