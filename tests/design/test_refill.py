"""Missing values close no route, and leave no rounding in the coefficients."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from truth import standardised

import shrinkpath as sp
from shrinkpath.design import routing, wide
from shrinkpath.design.dataset import Dataset, RowSubset
from shrinkpath.design.options import DesignOptions
from shrinkpath.design.routing import Designs
from shrinkpath.design.sample import Sample
from shrinkpath.design.structure import Structure


def incomplete_frame(seed, n=200):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(50, 3, (n, 3)), columns=["a", "b", "c"])
    y = frame.sum(axis=1).to_numpy() + rng.standard_normal(n)
    frame.loc[rng.random(n) < 0.1, ["a", "b"]] = np.nan
    return frame, y, rng.uniform(0.5, 2, n)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("weighted", [False, True])
def test_an_indicator_that_is_left_out_is_exactly_zero(seed, weighted):
    frame, y, weights = incomplete_frame(seed)
    weights = weights if weighted else None
    lasso = sp.Lasso(1.0, positive=True, missing="impute").fit(frame, y, weights)
    assert (lasso.coef_ > 0).tolist() == [True, False, True, False, True]
    assert lasso.coef_[[1, 3]].tolist() == [0, 0]
    # The second indicator is a copy of the first.
    assert sp.LeastSquares(missing="impute").fit(frame, y, weights).coef_[3] == 0


@pytest.mark.parametrize("route", ["statistics", "rows", "wide", "converted", "sparse"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_every_route_fills_with_the_means_of_its_own_rows(route, fit_intercept, monkeypatch):
    monkeypatch.setattr(routing, "LARGEST_COPIED_WIDE", 10**6 if route == "rows" else 0)
    monkeypatch.setattr(wide, "_MOST_CONVERTED_CELLS", 0)
    rng = np.random.default_rng(0)
    n, p = (90, 9) if route == "statistics" else (90, 300)
    X = np.asarray(rng.normal(2, 1, (n, p)) * (rng.random((n, p)) < 0.4), np.float32).astype(float)
    train, weights = np.arange(10, 80), rng.uniform(0.5, 2, n)
    X[:, 2], X[:, 4] = rng.random((2, n)) < 0.2
    X[train, 3] = 0.0  # constant in the training rows, once they are refilled
    pairs = np.array([[0, 2], [1, 2], [3, 4]])
    own = X.copy()
    for column, flag in pairs:
        absent = X[:, flag] == 1
        seen = train[~absent[train]]
        X[absent, column] = 0.75
        own[absent, column] = np.average(X[seen, column], weights=weights[seen])

    layouts = {"converted": lambda X: X.astype(np.float32, order="F"), "sparse": sparse.csr_array}
    structure = replace(Structure(np.arange(p)), missing=pairs, indicators=pairs[1:, 1])
    structure = replace(structure, dummies=structure.indicators)
    y = rng.standard_normal(n)
    sample = Sample(layouts.get(route, np.asarray)(X), y[:, None], weights, structure)
    options = DesignOptions(fit_intercept, standardize=False)
    design = Designs(Dataset(sample)).of(RowSubset(loose=train), options)
    kinds = {"wide": "WideDesign", "converted": "WideDesign", "sparse": "SparseDesign"}
    assert type(design).__name__ == kinds.get(route, "DenseDesign")
    assert design.standardizer.columns.tolist() == [j for j in range(p) if j != 3]

    Z, centred, _ = standardised(own[train], y[train], weights[train], False, fit_intercept)
    Z, ours = np.delete(Z, 3, axis=1), design.take(np.arange(design.p))
    assert_allclose(ours.T @ ours, Z.T @ Z, atol=1e-12)
    assert_allclose(design.correlation[0], centred @ Z, atol=1e-12)
    # A model of the encoded rows predicts as it would from the refilled ones.
    coef = rng.standard_normal(design.p)
    models = design.standardizer.restore(np.arange(design.p), coef[None, None])
    expected = np.delete(own, 3, axis=1) @ coef
    if fit_intercept:
        expected += np.average((y - expected)[train], weights=weights[train])
    assert_allclose(models.predict(sample, np.arange(n))[0, 0], expected, atol=1e-11)


def test_one_missing_value_leaves_a_large_factor_sparse():
    rng = np.random.default_rng(0)
    n = 100_000
    frame = pd.DataFrame({"x": rng.standard_normal(n), "id": rng.integers(50_000, size=n)})
    y = 2 * frame["x"].to_numpy() + rng.standard_normal(n)
    frame.loc[3, "x"] = np.nan
    model = sp.Lasso(0.05, missing="impute").fit(frame.astype({"id": "category"}), y)
    assert model.coef_[0] == pytest.approx(1.95, abs=0.02)
