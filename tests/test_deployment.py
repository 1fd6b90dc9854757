"""Threads, forks, cold caches, read-only installs, Ctrl-C and memory limits."""

import os
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info
from truth import ROUTES, problem

import shrinkpath as sp
from shrinkpath.analysis.registry import METHODS
from shrinkpath.runtime import threads

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and limits")

PRELUDE = """
import os, numpy as np, shrinkpath as sp
rng = np.random.default_rng(0)
def data(n, p):
    X = rng.standard_normal((n, p))
    return X, X[:, 0] + rng.standard_normal(n)
"""
RIDGE = "print(sp.Ridge(1.0).fit(*data(50, 3)).coef_.tolist())"


def start(code, **environment):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(code)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, env=os.environ | environment, text=True, **pipes)


def finish(process):
    try:
        output, errors = process.communicate(timeout=240)
    finally:
        process.kill()
    assert process.returncode == 0, errors
    return output


@pytest.mark.parametrize("route", ROUTES)
def test_results_do_not_depend_on_the_number_of_threads(route, monkeypatch):
    monkeypatch.setattr(threads, "SMALLEST_PARALLEL_WORK", 0)
    X, y = problem(route)
    needs_tall = "best-subset", "backward-stepwise", "bayesian-lasso", "additive", "additive-pairs"
    left_out = needs_tall if X.shape[1] > len(y) else ()
    for name in METHODS.keys() - left_out:
        alone, together = (METHODS[name](n_jobs=count).fit(X, y) for count in (1, 5))
        assert_array_equal(alone.coef_, together.coef_, err_msg=name)


def test_fits_from_several_threads_at_once():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((3000, 120))
    y = X[:, :9].sum(axis=1) + rng.standard_normal(3000)
    estimators = [sp.Lasso, sp.Ridge, sp.PLS, sp.ForwardStepwise] * 3
    expected = [estimator().fit(X, y).coef_ for estimator in estimators]
    limits = threadpool_info()
    with ThreadPoolExecutor(6) as pool:
        assert_array_equal(
            list(pool.map(lambda make: make().fit(X, y).coef_, estimators)), expected
        )
    assert threadpool_info() == limits


def test_blas_is_held_to_one_thread_whichever_thread_fits():
    code = """
        from concurrent.futures import ThreadPoolExecutor
        from threadpoolctl import threadpool_info
        from shrinkpath.runtime.threads import cores
        def counts():
            return {blas["num_threads"] for blas in threadpool_info() if blas["user_api"] == "blas"}
        def during_and_after():
            with cores(None):
                during = counts()
            return during, counts()
        expected, here = ({1}, counts()), during_and_after()
        assert here == expected == ThreadPoolExecutor().submit(during_and_after).result()
    """
    finish(start(code))


def test_an_error_in_one_task_ends_the_others_and_is_raised():
    started = []

    def task(item):
        started.append(item)
        while item != 1:
            threads.checkpoint()
            time.sleep(0.001)
        raise KeyError(item)

    with threads.cores(2), pytest.raises(KeyError):
        threads.parallel_map(task, range(100))
    assert sorted(started) == [0, 1]


def test_fits_after_a_fork():
    code = """
        X, y = data(3000, 120)
        before = sp.Lasso(n_jobs=2).fit(X, y).coef_
        if os.fork() == 0:
            os._exit(int((sp.Lasso(n_jobs=2).fit(X, y).coef_ != before).any()))
        print(os.wait()[1])
    """
    assert finish(start(code)) == "0\n"


def test_processes_that_compile_together(tmp_path):
    expected = finish(start(RIDGE))
    racing = [start(RIDGE, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(3)]
    assert [finish(process) for process in racing] == [expected] * 3
    logged = "import logging, sys; logging.basicConfig(stream=sys.stdout, level='INFO')\n" + RIDGE
    assert finish(start(logged, NUMBA_CACHE_DIR=str(tmp_path))) == expected  # nothing compiles


def test_an_install_with_nowhere_to_write(tmp_path):
    package = tmp_path / "shrinkpath"
    shutil.copytree(Path(sp.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    # A file in a folder's place stops even root, which read-only permissions do not.
    for initialiser in package.rglob("__init__.py"):
        (initialiser.parent / "__pycache__").touch()
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], "/dev/null/cache")
    output = finish(start(f"print(sp.__file__)\n{RIDGE}", PYTHONPATH=str(tmp_path), **nowhere))
    assert output == f"{package / '__init__.py'}\n{finish(start(RIDGE))}"


@pytest.mark.parametrize(
    ("model", "shape"),
    [
        ("sp.Lasso(criterion='loo')", (5000, 300)),
        ("sp.ElasticNet(alphas=np.geomspace(1, 1e-3, 20_000), cv=100)", (1200, 600)),
        ("sp.BestSubset(max_k=min(20, X.shape[1]))", (300, 200)),
        ("sp.BayesianLasso(n_draws=2000 if len(X) < 99 else 20_000)", (1000, 700)),
    ],
)
def test_ctrl_c_ends_a_long_fit_on_every_thread(model, shape):
    process = start(f"""
        import signal, time
        signal.signal(signal.SIGINT, signal.default_int_handler)
        X, y = data(200, 4) if "Bayes" not in "{model}" else data(50, 4)
        {model.replace("20_000)", "200)")}.fit(X, y)
        X, y = data{shape}
        try:
            print("fitting", flush=True)
            {model}.fit(X, y)
        except KeyboardInterrupt:
            busy = time.process_time()
            time.sleep(0.5)
            print("interrupted", time.process_time() - busy < 0.3, sp.Ridge().fit(X, y).df_ > 0)
    """)
    assert process.stdout.readline() == "fitting\n"
    time.sleep(1)
    process.send_signal(signal.SIGINT)
    assert finish(process) == "interrupted True True\n"


def test_what_cannot_fit_in_memory_is_refused_with_its_size():
    code = """
        import resource, polars as pl
        from scipy import sparse
        resource.setrlimit(resource.RLIMIT_AS, (8 * 2**30, 8 * 2**30))
        def attempt(call):
            try:
                call()
            except ValueError as error:
                print(str(error).replace("\\n", " "))
        def random(n, p):
            return sparse.random_array((n, p), density=2 / p, rng=0), rng.standard_normal(n)
        attempt(lambda: sp.Ridge().fit(*random(200_000, 100_000)))
        attempt(lambda: sp.PCR(2).fit(*random(100_000, 200_000)))
        attempt(lambda: sp.Ridge(alphas=np.arange(1, 90_000)).fit(*data(20, 100_000)))
        attempt(lambda: sp.Lasso(alphas=np.arange(1, 12_000)).path(*data(20, 100_000)).coef)
        levels = pl.DataFrame({"id": np.arange(200_000) // 2}).cast(pl.String).cast(pl.Categorical)
        attempt(lambda: sp.LeastSquares().fit(levels, rng.standard_normal(len(levels))))
    """
    messages = finish(start(code, MALLOC_ARENA_MAX="2", POLARS_MAX_THREADS="2")).splitlines()
    assert len(messages) == 5
    assert all(" GB" in message for message in messages), messages
