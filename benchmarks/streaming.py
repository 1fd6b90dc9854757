"""Time `compare` on a Parquet file that is not loaded, and the lasso on local Dask workers.

    uv run python benchmarks/streaming.py [--rows 10000000] [--repeats 3]

`compare` gets a tenth of the rows and then all; Dask gets two fifths. The files go to a temporary
folder (see TMPDIR) and are deleted. Each job has a process of its own, so that its peak memory is
its own. Times are the best of the repeats, but the default methods and Dask's reading run once.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

COLUMNS = 50
PART_ROWS = 250_000


def write(path: Path, n_rows: int, repeats: int) -> dict[str, float]:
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


def best_of(repeats: int, function: Callable[[], object]) -> float:
    return min(timeit.repeat(function, number=1, repeat=repeats))


def read(path: Path, n_rows: int, repeats: int) -> dict[str, float]:
    """The least that any one-pass method has to do."""

    def gram() -> np.ndarray:
        blocks = map(pl.DataFrame.to_numpy, pl.scan_parquet(path).collect_batches())
        return sum(X.T @ X for X in blocks)

    return {"pass": best_of(repeats, gram)}


def compare(path: Path, n_rows: int, repeats: int) -> dict[str, float]:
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
    with watched_by(time_passes):
        linear = best_of(repeats, lambda: sp.compare(rows, "y", "linear"))
    if len(passes) != repeats:
        raise SystemExit("The file was not read in one pass. If it was read whole, raise --rows.")
    # Loads the kernels.
    sp.compare(rows.head(999).select("x0", "x1", "y").collect(), "y", "additive-pairs", cv=3)
    default = best_of(1, lambda: sp.compare(rows, "y"))
    return {"pass": min(passes), "linear": linear, "default": default}


def cluster(path: Path, n_rows: int, repeats: int) -> dict[str, float]:
    """The tuned lasso on a folder of the first rows, here and on local workers of one thread."""
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    import shrinkpath as sp

    folder = path.with_name("parts")
    folder.mkdir()
    for start in range(0, n_rows, PART_ROWS):
        part = pl.scan_parquet(path).slice(start, min(PART_ROWS, n_rows - start))
        part.sink_parquet(folder / f"{start:012}.parquet")

    def fit(scan: Callable[[Path], object]) -> float:
        return best_of(repeats, lambda: sp.Lasso().fit(scan(folder), "y"))

    def just_read() -> None:
        dd.read_parquet(folder).map_partitions(len).compute()

    found = {"local": fit(pl.scan_parquet)}
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    # The scheduler serves HTTP even without a dashboard, by default on every interface.
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **options) as workers, Client(workers) as client:
        for count in (2, 1):
            workers.scale(count)
            while len(client.nthreads()) != count:
                time.sleep(0.05)
            found[f"fit {count}"] = fit(dd.read_parquet)
            found[f"read {count}"] = best_of(1, just_read)
    return found


JOBS = {job.__name__: job for job in (write, read, compare, cluster)}


def measure(job: str, path: Path, n_rows: int, repeats: int = 1) -> dict[str, float]:
    command = [sys.executable, __file__, "--job", job, str(path)]
    command += ["--rows", str(n_rows), "--repeats", str(repeats)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def show(*cells: str, is_header: bool = False) -> None:
    print(f"| {' | '.join(cells)} |" + f"\n{'|---' * len(cells)}|" * is_header, flush=True)


def show_stream(path: Path, n_rows: int, repeats: int) -> None:
    floor, ours = (measure(job, path, n_rows, repeats) for job in ("read", "compare"))
    show(
        *(f"{n_rows:,}", f"{path.stat().st_size / 1e9:.1f} GB", f"{floor['pass']:.2f} s"),
        *(f"{ours['pass']:.2f} s", f"{ours['pass'] / floor['pass']:.2f}"),
        *(f"{ours['linear']:.1f} s", f"{ours['default']:.1f} s", f"{ours['peak'] / 1e6:.0f} MB"),
    )


def show_cluster(path: Path, n_rows: int, repeats: int) -> None:
    found = measure("cluster", path, n_rows, repeats)
    names = "Time", "Over the local stream", "Speed-up over one worker", "Dask's reading alone"
    show(f"Tuned lasso on {n_rows:,} rows", *names, is_header=True)
    show("Local stream", f"{found['local']:.2f} s", "1.00", "", "")
    for count, label in (1, "1 worker"), (2, "2 workers"):
        seconds = found[f"fit {count}"]
        ratios = f"{seconds / found['local']:.2f}", f"{found['fit 1'] / seconds:.2f}"
        show(label, f"{seconds:.2f} s", *ratios, f"{found[f'read {count}']:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--job", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.job:
        figures = JOBS[options.job[0]](Path(options.job[1]), options.rows, options.repeats)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(json.dumps(figures | {"peak": peak * (1 if sys.platform == "darwin" else 1024)}))
        return

    names = "Rows", "File", "Read and X'X", "Pass", "Ratio", "Linear methods", "Default methods"
    show(*names, "Peak memory", is_header=True)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.parquet")
        for n_rows in (options.rows // 10, options.rows):
            measure("write", path, n_rows)
            show_stream(path, n_rows, options.repeats)
        print()
        show_cluster(path, options.rows * 2 // 5, options.repeats)


if __name__ == "__main__":
    main()
