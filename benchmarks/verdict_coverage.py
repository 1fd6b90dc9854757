"""How often prediction intervals and the range of the error hold, and checks alarm in vain.

uv run python benchmarks/verdict_coverage.py [--tables N]
"""

import argparse
import warnings
from typing import NamedTuple

import numpy as np
import polars as pl
from datasets import SHARED

import shrinkpath as sp

METHODS = ["least-squares", "forward-stepwise", "ridge", "lasso"]
ALARMS = {"time", "groups", "duplicates", "leak"}
REAL = {
    "ames.csv": ("SalePrice", ["PID"]),
    "auto.csv": ("mpg", ["name"]),
    "bikeshare.csv.gz": ("bikers", ["casual", "registered"]),
    "cps1988.csv.gz": ("wage", []),
    "credit.csv": ("Balance", []),
    "diabetes.csv": ("y", []),
    "hitters.csv": ("Salary", ["Player"]),
    "wage.csv": ("wage", []),
}


class Kind(NamedTuple):
    n: int
    p: int
    response: object
    """From the signal, of variance 1, and a random generator."""


KINDS = {
    "Normal noise": Kind(200, 10, lambda f, rng: f + rng.standard_normal(len(f))),
    "Normal noise, wide": Kind(100, 200, lambda f, rng: f + 0.5 * rng.standard_normal(len(f))),
    "Heavy tails (t, 5 df)": Kind(500, 10, lambda f, rng: f + rng.standard_t(5, len(f))),
    "Noise that grows": Kind(
        500, 10, lambda f, rng: f + np.exp(f / 2) * rng.normal(0, 0.5, len(f))
    ),
    "Log-normal response": Kind(200, 10, lambda f, rng: np.exp(f / 2 + rng.normal(0, 0.8, len(f)))),
}


def draw(kind, n, rng):
    X = rng.standard_normal((n, kind.p))
    return X, kind.response(X[:, :4].sum(axis=1) / 2, rng)


def by_fifth(model, X, y):
    low, high = model.predict_interval(X, 0.9).T
    inside = ((low <= y) & (y <= high))[np.argsort(model.predict(X), kind="stable")]
    return [fifth.mean() for fifth in np.array_split(inside, 5)]


def shown(fifths):
    means = np.mean(fifths, axis=0)
    return f"{means.mean():.1%}", f"{means.min():.1%} to {means.max():.1%}"


def simulated(tables):
    yield "Simulated", "Rows × columns", "Interval", "By fifth", "Range of the error"  # noqa: RUF001
    for name, kind in KINDS.items():
        rng, fifths, held = np.random.default_rng(1), [], []
        new = draw(kind, 200_000 // kind.p * 5, rng)
        for _ in range(tables):
            result = sp.compare(*draw(kind, kind.n, rng), METHODS)
            model, (low, high) = result.best(), result.error_range
            fifths.append(by_fifth(model, new[0][:5000], new[1][:5000]))
            held.append(low <= np.mean((model.predict(new[0]) - new[1]) ** 2) <= high)
        yield name, f"{kind.n} × {kind.p}", *shown(fifths), f"{np.mean(held):.1%}"  # noqa: RUF001


def real(repeats=30):
    yield "Real", "Interval", "By fifth"
    for file, (response, unused) in REAL.items() if SHARED.is_dir() else ():
        frame = pl.read_csv(SHARED / file, null_values="NA", infer_schema_length=None)
        frame, fifths = frame.drop(unused).drop_nulls(response), []
        for seed in range(min(repeats, 1 + 30_000 // frame.height)):
            rows = frame.sample(fraction=1, shuffle=True, seed=seed)
            test, train = rows[: frame.height // 5], rows[frame.height // 5 :]
            model = sp.compare(train, response, ["ridge", "lasso"]).best()
            fifths.append(by_fifth(model, test, test[response].to_numpy()))
        yield file.split(".")[0], *shown(fifths)


def alarms(tables):
    """Each table has dates, a factor of many levels and a rounded response, all harmless."""
    rng, count = np.random.default_rng(2), 0
    for _ in range(tables):
        n = int(rng.integers(60, 600))
        X, y = draw(Kind(n, int(rng.integers(4, 20)), KINDS["Normal noise"].response), n, rng)
        frame = pl.DataFrame(X.round(rng.integers(3))).with_columns(
            y=y.round(1),
            day=np.datetime64("2020-01-01") + np.arange(n) // rng.integers(1, 5),
            shop=pl.Series([f"s{shop}" for shop in rng.integers(n // 4, size=n)]),
        )
        count += any(check.kind in ALARMS for check in sp.compare(frame, "y", METHODS).checks)
    yield "Clean tables", "With a time, groups, duplicates or leak alarm"
    yield str(tables), f"{count / tables:.1%}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tables", type=int, default=300, help="of each simulated kind")
    tables = parser.parse_args().tables
    warnings.simplefilter("ignore", UserWarning)
    for study in (simulated(tables), real(), alarms(tables)):
        header = next(study)
        for row in (header, ["---"] + ["--:"] * (len(header) - 1)):
            print(f"| {' | '.join(row)} |")
        for row in study:
            print(f"| {' | '.join(row)} |", flush=True)
        print()
