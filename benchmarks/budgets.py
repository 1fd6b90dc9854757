"""Measure start-up, the command line, growth with size, `compare`, and a fit on busy cores.

uv run python benchmarks/budgets.py [start_up command_line growth comparison busy_cores]
"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import datasets
import polars as pl
from contestant import peak_memory
from datasets import Shape
from run import ENVIRONMENT

import shrinkpath as sp
from shrinkpath.runtime.threads import available_cores

COMMAND = Path(sys.executable).with_name("shrinkpath")
SCRIPT = """
import sys, polars as pl
from sklearn.linear_model import LassoCV
from sklearn.preprocessing import scale
frame = (pl.read_csv if sys.argv[1].endswith("csv") else pl.read_parquet)(sys.argv[1])
print(LassoCV(cv=10, eps=1e-4, n_jobs=-1).fit(scale(frame.drop("y").to_numpy()), frame["y"]).coef_)
"""


def seconds(call, repeats=5):
    def once():
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    return min(once() for _ in range(repeats))


def process(*command, repeats=5, **variables):
    options = {"check": True, "capture_output": True, "env": ENVIRONMENT | variables}
    return seconds(partial(subprocess.run, command, **options), repeats)


def write(name, path):
    X, y = datasets.load(name, 0)
    getattr(pl.DataFrame(X).with_columns(y=y), f"write_{path.suffix[1:]}")(path)
    return path


def start_up(folder):
    small = write("tiny", folder / "tiny.csv")
    fit, compare = ([COMMAND, action, small, "--target", "y"] for action in ("fit", "compare"))
    yield "Start-up", "Seconds"
    yield (
        "`import sklearn.linear_model`",
        f"{process(sys.executable, '-c', 'import sklearn.linear_model'):.2f}",
    )
    yield "`shrinkpath --help`", f"{process(COMMAND, '--help'):.2f}"
    yield "`shrinkpath fit`, 100 x 10", f"{process(*fit):.2f}"
    first_runs = {
        "one method": fit,
        "all of `compare`": compare,
        "`shrinkpath warm-up`": [COMMAND, "warm-up"],
    }
    for label, command in first_runs.items():
        cold = process(*command, repeats=1, NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=folder))
        yield f"The first run ever, {label}", f"{cold:.1f}"


def command_line(folder):
    yield "Tuned lasso from a file", "`shrinkpath fit`", "polars and `LassoCV`", "Ratio"
    for name in ("small", "tall", "long"):
        for suffix in ("csv", "parquet"):
            path = write(name, folder / f"{name}.{suffix}")
            ours = process(COMMAND, "fit", path, "--target", "y", repeats=3)
            theirs = process(sys.executable, "-c", SCRIPT, path, repeats=3)
            yield path.name, f"{ours:.2f} s", f"{theirs:.2f} s", f"{theirs / ours:.1f}x"


def growth(folder):
    models = sp.Lasso(), sp.Ridge(), sp.PLS(), sp.ForwardStepwise()
    yield "Tuned fit", *(type(model).__name__ for model in models)
    for n, p in [(20_000, 50), (200_000, 50), (20_000, 500), (100, 5_000), (100, 50_000)]:
        fits = [partial(model.fit, *datasets.simulate(Shape(n, p), 0)) for model in models]
        figures = ((1000 * seconds(fit, 3), peak_memory(fit) / 1e6) for fit in fits)
        yield f"{n:,} x {p:,}", *(f"{ms:,.0f} ms, {mb:,.0f} MB" for ms, mb in figures)


def comparison(folder):
    yield "`compare`", "The linear methods", "The lasso alone", "Ratio"
    for n, p in [(200, 20_000), (3_000, 1_000)]:
        compare = partial(sp.compare, *datasets.simulate(Shape(n, p), 0))
        alone, every = (seconds(partial(compare, methods), 2) for methods in ("lasso", "linear"))
        yield f"{n:,} x {p:,}", f"{every:.1f} s", f"{alone:.2f} s", f"{every / alone:.1f}"


def busy_cores(folder):
    yield "Tuned lasso", "Alone", "Every core busy", "Slowdown"
    for name in ("small", "tall", "square", "wide"):
        fit = partial(sp.Lasso().fit, *datasets.load(name, 0))
        repeats = 1 + int(1 / seconds(fit, 2))  # a second's worth, to span many time slices

        def mean(fit=fit, repeats=repeats):
            return 1000 * seconds(lambda: [fit().alpha_ for _ in range(repeats)], 1) / repeats

        alone = mean()
        neighbours = [
            subprocess.Popen([sys.executable, "-c", "while True: pass"])
            for _ in range(available_cores())
        ]
        try:
            crowded = mean()
        finally:
            for neighbour in neighbours:
                neighbour.kill()
                neighbour.wait()
        yield name, f"{alone:,.1f} ms", f"{crowded:,.1f} ms", f"{crowded / alone:.1f}x"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        studies = {s.__name__: s for s in (start_up, command_line, growth, comparison, busy_cores)}
        for name in sys.argv[1:] or studies:
            header, *rows = studies[name](Path(folder))
            for row in (header, ["---"] + ["--:"] * (len(header) - 1), *rows):
                print(f"| {' | '.join(row)} |")
            print(flush=True)
