"""The benchmark's data: simulated shapes, and real sets from ../shared/data."""

import csv
import gzip
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


class Shape(NamedTuple):
    n: int
    p: int
    correlation: str = "ar"  # rho^|i - j|, or "equal"
    rho: float = 0.5
    true: int = 20
    signal_to_noise: float = 3.0


SIMULATED = {
    "small": Shape(442, 64, rho=0.8),
    "mid": Shape(5_000, 500),
    "tall": Shape(50_000, 200),
    "square": Shape(10_000, 1_000, "equal"),
    "wide": Shape(200, 20_000, rho=0.0),
    "widecorr": Shape(200, 20_000, "equal"),
    "bigwide": Shape(1_000, 20_000),
    "tiny": Shape(100, 10),
    "long": Shape(1_000_000, 20),
    "even": Shape(2_000, 2_000),
    "broad": Shape(20_000, 2_000),
    "huge": Shape(500, 200_000),
    "collinear": Shape(20_000, 200, rho=0.99999),  # takes the QR route
    "dense": Shape(5_000, 500, true=500),
    **{f"ar{p}": Shape(500, p) for p in (30, 40, 50, 60)},
    **{f"corr{p}": Shape(200, p, rho=0.9, true=10, signal_to_noise=1.0) for p in (30, 40, 50, 60)},
    "eq60": Shape(1_000, 60, "equal", signal_to_noise=1.0),
}
# Rows, columns and density.
SPARSE = {"sparse-wide": (20_000, 100_000, 0.001), "sparse-tall": (200_000, 2_000, 0.01)}
# The file and its response.
REAL = {
    "riboflavin": ("riboflavin.csv.gz", "log_rate"),
    "gasoline": ("gasoline.csv", "octane"),
    "diabetes64": ("diabetes64.csv", "y"),
    "eyedata": ("eyedata.csv", "trim32"),
}


def load(name, seed):
    """A raw X, C-ordered or CSC, and y."""
    if name in SPARSE:
        return simulate_sparse(*SPARSE[name], seed)
    return _read(*REAL[name]) if name in REAL else simulate(SIMULATED[name], seed)


def simulate(shape, seed):
    rng = np.random.default_rng(seed)
    n, p, rho = shape.n, shape.p, shape.rho
    columns = rng.standard_normal((p, n))
    if shape.correlation == "equal":
        columns = np.sqrt(1 - rho) * columns + np.sqrt(rho) * rng.standard_normal(n)
    else:
        for j in range(1, p):
            columns[j] = rho * columns[j - 1] + np.sqrt(1 - rho**2) * columns[j]
    true = rng.choice(p, min(shape.true, p), replace=False)
    signal = rng.standard_normal(len(true)) @ columns[true]
    y = signal + signal.std() / np.sqrt(shape.signal_to_noise) * rng.standard_normal(n)
    X = columns.T * rng.uniform(0.5, 5.0, p) + rng.uniform(-10, 10, p)
    return np.ascontiguousarray(X), y


def simulate_sparse(n, p, density, seed):
    """With 200 true coefficients and a signal-to-noise ratio of 3."""
    rng = np.random.default_rng(seed)
    X = sparse.random_array(
        (n, p), density=density, format="csc", rng=rng, data_sampler=rng.standard_normal
    )
    signal = X[:, rng.choice(p, 200, replace=False)] @ rng.standard_normal(200)
    return X, signal + signal.std() / np.sqrt(3) * rng.standard_normal(n)


def _read(file, response):
    with (gzip.open if file.endswith(".gz") else open)(SHARED / file, "rt") as text:
        header, *rows = csv.reader(text)
    table, column = np.array(rows, dtype=float), header.index(response)
    return np.ascontiguousarray(np.delete(table, column, axis=1)), table[:, column].copy()
