"""Tables just long enough to be streamed, and checks that two results agree."""

import numpy as np
import polars as pl

from shrinkpath.tuning.fold_assignment import RUN

N = RUN + 5000


def numbers(n=N, noise=1.0):
    """X and y. A small `noise` makes the last column nearly a copy of the first."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, 5))
    X[:, 4] = X[:, 0] + noise * X[:, 4]
    y = X @ [1.0, -2.0, 0.0, 0.02, 0.5] + rng.standard_normal(n)
    return X * [1, 100, 0.01, 1, 1] + [0, 5, 0, 1000, 0], y


def messy():
    """Its missing values, a level and a run of rows without a response all come late."""
    X, y = numbers()
    rng, row = np.random.default_rng(1), np.arange(N)
    X[(row > N / 2) & (rng.random(N) < 0.1), 3] = np.nan
    town = rng.choice(["Bern", "Chur", "NA", " Sion"], N).astype(object)
    town[-3:] = "Zug"
    y += town == "Chur"
    y[(row > 9000) & (row < 12100) | (row % 97 == 0)] = np.nan
    return pl.DataFrame(X, list("abcde")).with_columns(
        town=pl.Series(town.tolist()),
        row=row + 7,
        spelt=pl.Series(rng.integers(0, 9000, N) / 4).cast(pl.String),
        code=pl.Series(rng.integers(1, 4, N)).cast(pl.String),
        empty=np.full(N, np.nan),
        w=rng.integers(0, 20, N) / 2,
        site=pl.Series([f"s{label}" for label in rng.integers(0, 20, N) ** 2 // 7]),
        y=y,
    )


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)


def assert_same_model(found, expected):
    assert (found.coef_names_, found.notes_) == (expected.coef_names_, expected.notes_)
    assert found.n_samples_ == expected.n_samples_
    assert_close(found.coef_, expected.coef_)
    assert_close(found.intercept_, expected.intercept_)
    if hasattr(expected, "cv_"):
        assert_close(found.cv_.mean, expected.cv_.mean)


def assert_same_comparison(found, expected):
    assert found.residuals is None, "the rows were collected"
    assert (found.best_method, found.skipped) == (expected.best_method, expected.skipped)
    assert_close(found.fold_weights, expected.fold_weights)
    assert_close(found.fold_errors, expected.fold_errors)
    for name, model in expected.models.items():
        assert_same_model(found.models[name], model)
