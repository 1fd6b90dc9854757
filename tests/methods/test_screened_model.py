"""Screening columns by a rounded copy changes no move of a stepwise search."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import shrinkpath as sp
from shrinkpath.design.dataset import Dataset
from shrinkpath.design.options import DesignOptions
from shrinkpath.design.routing import whole_design
from shrinkpath.design.sample import Sample
from shrinkpath.design.structure import Structure
from shrinkpath.methods import screened_model
from shrinkpath.methods.screened_model import ScreenedModel

KINDS = ["plain", "copies", "close", "smooth", "exact", "kept", "weighted", "raw", "repeated rows"]


def problem(kind):
    rng = np.random.default_rng(KINDS.index(kind))
    X, options = rng.standard_normal((50, 700)), {}
    if kind == "copies":
        X[:, 600:] = -3 * X[:, :100]
    if kind == "close":  # pairs that the rounded copy cannot tell apart
        X[:, 350:] = X[:, :350] + 1e-8 * X[:, 350:]
    if kind == "smooth":
        X = X[:, :4] @ rng.standard_normal((4, 700)) + 1e-4 * X
    if kind == "repeated rows":
        X[30:] = X[:20]
    y = X[:, [3, 40, 77]] @ [3.0, -2, 2] + (kind != "exact") * rng.standard_normal(50)
    if kind == "kept":
        X[:, 100:400] += 3 * X[:, [5]]
        options = {"keep": [5, 6]}
    if kind == "raw":
        X, options = X * 10 ** rng.uniform(-4, 4, 700), {"standardize": False}
        options["fit_intercept"] = False
    return X, y, rng.uniform(0.1, 5, 50) if kind == "weighted" else None, options


@pytest.mark.parametrize("estimator", [sp.ForwardStepwise, sp.Stepwise])
@pytest.mark.parametrize("kind", KINDS)
def test_the_moves_are_those_of_pricing_every_column(kind, estimator, monkeypatch):
    X, y, weights, options = problem(kind)
    expected = estimator(**options).path(X, y, weights)
    monkeypatch.setattr(screened_model, "_FEWEST_CELLS", 0)
    found = estimator(**options).path(X, y, weights)
    # Once next to nothing is left of y, rounding picks the moves. A close pair magnifies it by 1e8.
    real = int((expected.rss > (1e-8 if kind == "close" else 1e-18) * expected.rss[0]).sum())
    assert found.moves[:real] == expected.moves[:real]
    assert len(found.moves) == len(expected.moves) or estimator is sp.Stepwise
    assert_allclose(found.rss[:real], expected.rss[:real], rtol=1e-5)
    if kind == "exact":
        assert found.moves == expected.moves


def test_few_columns_are_priced(monkeypatch):
    priced, price = [], ScreenedModel._price

    def counted(self, columns, *arguments):
        priced.append(len(columns))
        return price(self, columns, *arguments)

    monkeypatch.setattr(ScreenedModel, "_price", counted)
    monkeypatch.setattr(screened_model, "_FEWEST_CELLS", 0)
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((100, 6000)), rng.standard_normal(100)
    moves = sp.Stepwise().path(X, y).moves
    assert len(moves) > 60
    assert len(priced) > 60
    assert np.median(priced) <= 2


@pytest.mark.parametrize(("sharp", "slack"), [(False, 3e-3), (True, 1e-4)])
def test_the_bounds_hold_and_stay_tight_through_drops(sharp, slack):
    X, y, _, _ = problem("plain")
    design = whole_design(
        Dataset(Sample(X, y[:, None], None, Structure(np.arange(700)))), DesignOptions()
    )
    model = ScreenedModel(design, True, 0.0)
    if sharp:
        model._rounded.sharpen()
    for term in [1, 2, 3, 4, 2, 5, 1, 2, 6, 4]:
        (model.drop if model.holds[term] else model.add)(term)
        model.gains()
        basis = np.linalg.qr(design.Z[:, model.holds])[0]
        excess = 1 - ((basis.T @ design.Z) ** 2).sum(axis=0) - model._outside
        assert 0 <= excess.min() <= excess.max() < slack


@pytest.mark.parametrize("kind", ["plain", "copies", "smooth", "kept"])
@pytest.mark.parametrize("n_best", [1, 3])
def test_swaps_start_from_the_same_subsets(kind, n_best, monkeypatch):
    X, y, _, options = problem(kind)
    model = sp.BestSubset(max_k=4, prove=False, n_best=n_best, **options)
    expected = model.path(X, y)
    monkeypatch.setattr(screened_model, "_FEWEST_CELLS", 0)
    assert_allclose(model.path(X, y).coef, expected.coef, rtol=1e-7)
