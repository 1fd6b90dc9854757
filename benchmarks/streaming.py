"""Time `compare` on a Parquet file that is not loaded, against just reading it to form X'X.

    uv run python benchmarks/streaming.py [--rows 10000000] [--repeats 5]

The files, of all the rows and of a tenth, go to a temporary folder (see TMPDIR) and are deleted.
Each measurement has a process of its own, so that its peak memory is its own.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

COLUMNS = 50
PART_ROWS = 250_000


def write(path: Path, n_rows: int) -> dict[str, float]:
    """Correlated columns with random scales and offsets, of which 20 matter."""
    from polars.io.plugins import register_io_source

    rng = np.random.default_rng(0)
    distance = np.abs(np.subtract.outer(np.arange(COLUMNS), np.arange(COLUMNS)))
    mixing = np.linalg.cholesky(0.5**distance).T
    coef = rng.permutation(np.r_[rng.standard_normal(20), np.zeros(COLUMNS - 20)])
    scale, offset = rng.lognormal(size=COLUMNS), rng.normal(0, 10, COLUMNS)
    names = [*(f"x{column}" for column in range(COLUMNS)), "y"]

    def parts(*_):
        for start in range(0, n_rows, PART_ROWS):
            Z = rng.standard_normal((min(PART_ROWS, n_rows - start), COLUMNS)) @ mixing
            y = Z @ coef + rng.normal(0, np.linalg.norm(mixing @ coef) / 3**0.5, len(Z))
            yield pl.DataFrame(np.column_stack((Z * scale + offset, y)), names)

    register_io_source(parts, schema=dict.fromkeys(names, pl.Float64)).sink_parquet(path)
    return {}


def read(path: Path, n_rows: int) -> dict[str, float]:
    """The least that any one-pass method has to do."""
    start, gram = time.perf_counter(), 0.0
    for block in pl.scan_parquet(path).collect_batches():
        X = block.to_numpy()
        gram += X.T @ X
    seconds = time.perf_counter() - start
    return {"pass": seconds, "total": seconds}


def compare(path: Path, n_rows: int) -> dict[str, float]:
    import shrinkpath as sp
    from shrinkpath.runtime.progress import watched_by

    passes = []

    @contextmanager
    def time_passes(label, total):
        start = time.perf_counter()
        yield lambda amount: None
        if label == "Reading":
            passes.append(time.perf_counter() - start)

    rows = pl.scan_parquet(path)
    sp.Ridge().fit(np.random.default_rng(0).random((99, 2)), np.arange(99.0))  # loads the kernels
    start = time.perf_counter()
    with watched_by(time_passes):
        result = sp.compare(rows, "y")
    total = time.perf_counter() - start
    if not passes:
        raise SystemExit("So few rows are read whole. Give more --rows.")
    assert result.best().n_samples_ == n_rows
    return {"pass": sum(passes), "total": total}


JOBS = {job.__name__: job for job in (write, read, compare)}


def measure(job: str, path: Path, n_rows: int) -> dict[str, float]:
    command = [sys.executable, __file__, "--rows", str(n_rows), "--job", job, str(path)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--job", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.job:
        figures = JOBS[options.job[0]](Path(options.job[1]), options.rows)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(json.dumps(figures | {"peak": peak * (1 if sys.platform == "darwin" else 1024)}))
        return

    print("| Rows | File | Read and X'X | Pass | Ratio | All of `compare` | Peak memory |")
    print("|---|---|---|---|---|---|---|")
    for n_rows in (options.rows // 10, options.rows):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "rows.parquet")
            measure("write", path, n_rows)
            size = path.stat().st_size
            turns = [
                (measure("read", path, n_rows), measure("compare", path, n_rows))
                for _ in range(options.repeats)
            ]
        floor, ours = min(turn[0]["pass"] for turn in turns), [turn[1] for turn in turns]
        reading, total = (min(run[key] for run in ours) for key in ("pass", "total"))
        print(
            f"| {n_rows:,} | {size / 1e9:.1f} GB | {floor:.2f} s | {reading:.2f} s "
            f"| {reading / floor:.2f} | {total:.1f} s "
            f"| {max(run['peak'] for run in ours) / 1e6:.0f} MB |",
            flush=True,
        )


if __name__ == "__main__":
    main()
