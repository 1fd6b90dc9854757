"""What a fit allocates is within what it asked for."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import shrinkpath as sp
from shrinkpath.design import budget, wide
from shrinkpath.runtime import memory


def peak_of(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def with_factor(n, levels):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.standard_normal(n), "id": np.arange(n) % levels})
    y = frame["x"].to_numpy() + np.sin(frame["id"].to_numpy()) + rng.standard_normal(n)
    frame.loc[3, "x"] = np.nan
    return frame.astype({"id": "category"}), y


@pytest.mark.parametrize(
    "model", [sp.Ridge(), sp.Ridge(cv=3), sp.LeastSquares(), sp.LAR(cv=3), sp.PLS(cv=3)], ids=repr
)
def test_quadratic_memory_is_asked_for_first(model, monkeypatch):
    frame, y = with_factor(12_000, 500)
    model = clone(model).set_params(missing="impute", n_jobs=1)
    clone(model).fit(frame[:900], y[:900])  # loads the kernels
    asked = []
    monkeypatch.setattr(budget, "require_memory", lambda doubles, *_: asked.append(8 * doubles))
    assert peak_of(lambda: model.fit(frame, y)) < max(asked)


def test_a_decomposition_beyond_the_limit_is_refused(monkeypatch):
    frame, y = with_factor(12_000, 500)
    monkeypatch.setattr(memory, "_ALWAYS_FITS", 0)
    monkeypatch.setattr(memory, "memory_limit", lambda: 10 * 8 * 500**2)
    with pytest.raises(ValueError, match=r"Decomposing 12,000 rows of 502 columns.* GB"):
        sp.Ridge(criterion="loo", missing="impute").fit(frame, y)


@pytest.mark.parametrize(("dtype", "order"), [("f4", "C"), ("f8", "F")])
def test_large_wide_input_of_another_layout_is_not_copied(dtype, order, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100, 30_000)).astype(dtype, order=order)
    model, y = sp.Lasso(0.5, n_jobs=1), X[:, :3].sum(axis=1, dtype=float)
    expected = clone(model).fit(X.astype(float, order="C"), y).coef_
    monkeypatch.setattr(wide, "_MOST_CONVERTED_CELLS", 0)
    assert peak_of(lambda: model.fit(X, y)) < 0.8 * 8 * X.size
    assert_allclose(model.coef_, expected, rtol=1e-12)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the address space from /proc")
def test_address_space_that_is_in_use_counts_against_the_limit():
    code = """if True:
        import resource, numpy as np, pandas as pd, shrinkpath as sp
        frame = pd.DataFrame({"x": np.sin(np.arange(30_000)), "id": np.arange(30_000) % 2500})
        frame, y = frame.astype({"id": "category"}), np.cos(np.arange(30_000))
        frame.loc[3, "x"] = np.nan
        sp.Ridge(missing="impute").fit(frame[:99], y[:99])
        in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (in_use + 5 * 10**8,) * 2)
        sp.Ridge(missing="impute").fit(frame, y)
    """
    found = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=False
    )
    assert "TooLarge: " in found.stderr.splitlines()[-1]
