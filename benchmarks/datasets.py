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
# The file, its response, and columns to leave out.
REAL = {
    "riboflavin": ("riboflavin.csv.gz", "log_rate"),
    "gasoline": ("gasoline.csv", "octane"),
    "diabetes64": ("diabetes64.csv", "y"),
    "eyedata": ("eyedata.csv", "trim32"),
    "spam": ("spam.csv.gz", "spam"),
    "leukemia": ("leukemia.csv.gz", "kind"),
    "vowel": ("vowel.csv", "vowel", "train"),
    "car_claims": ("car_claims.csv.gz", "claims", "cost"),
}


def load(name, seed):
    """A raw X, C-ordered or CSC, and y."""
    if name in SPARSE:
        return simulate_sparse(*SPARSE[name], seed)
    if name in REAL:
        return _read(*REAL[name])
    shape, _, family = name.partition("-")
    X, y = simulate(SIMULATED[shape], seed)
    return X, _draw(family, (y - y.mean()) / y.std(), seed) if family else y


def _draw(family, f, seed):
    """Classes or counts, from the standardised response f."""
    rng = np.random.default_rng([seed, 1])
    if family == "poisson":
        return 1.0 * rng.poisson(np.exp(0.7 * f))
    latent = 2.5 * f + rng.logistic(size=len(f))
    cuts = [0.0] if family == "binomial" else np.quantile(latent, [0.2, 0.4, 0.6, 0.8])
    return 1.0 * np.searchsorted(cuts, latent)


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


def _read(file, response, *unused):
    """Text gets a 0/1 column for each level, or as a response the position of its class."""
    with (gzip.open if file.endswith(".gz") else open)(SHARED / file, "rt") as text:
        header, *rows = csv.reader(text)
    inputs = []
    for name, cells in zip(header, np.array(rows).T, strict=True):
        try:
            values = columns = cells.astype(float)
        except ValueError:
            levels, values = np.unique(cells, return_inverse=True)
            columns = values[:, None] == np.arange(len(levels))
        if name == response:
            y = 1.0 * values
        elif name not in unused:
            inputs.append(columns)
    return np.ascontiguousarray(np.column_stack(inputs), dtype=float), y
