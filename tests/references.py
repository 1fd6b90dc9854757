"""R's answers and the designs that they were computed on."""

import functools
import json

import numpy as np
import pandas as pd


class References:
    def __init__(self, folder):
        self.answers = functools.cache(
            lambda name: json.loads((folder / "reference" / f"{name}.json").read_text())
        )
        self.table = functools.cache(
            lambda file: pd.read_csv(
                folder / "data" / file,
                keep_default_na=False,
                na_values=["NA"],
            )
        )

    def rows(self, name):
        """The design's rows of the raw table."""
        design = self.answers("designs")[name]
        table = self.table(design["file"])
        if design["rows"] == "train":
            return table[table["train"]]
        return table.dropna(subset=[*design["inputs"], design["response"]])

    def design(self, name):
        """X as a numeric frame, and y."""
        design, table = self.answers("designs")[name], self.rows(name)
        X = pd.get_dummies(table[design["inputs"]], drop_first=True)[design["columns"]]
        return X.astype(float), table[design["response"]].to_numpy(float)


def weights_of(y):
    return 1.0 + np.arange(len(y)) % 3


def folds_of(y, count=10):
    fold = np.arange(len(y)) % count
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(count)]


def assert_same_coef(actual, expected, X, tolerance):
    """Compare coefficient times column spread, relative to the largest in each fit."""
    spread = np.asarray(X).std(axis=0)
    actual, expected = np.atleast_2d(actual) * spread, np.atleast_2d(expected) * spread
    assert actual.shape == expected.shape
    gaps = np.abs(actual - expected).max(axis=1)
    assert (gaps <= tolerance * np.abs(expected).max(axis=1)).all(), gaps.max()
