"""Every route poses the same problem, and learns it from the training rows alone."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from references import folds_of
from truth import ROUTES, problem, refit_errors, standardised

import shrinkpath as sp
from shrinkpath.design import summarising as stats
from shrinkpath.design.dataset import Dataset
from shrinkpath.design.options import DesignOptions
from shrinkpath.design.routing import whole_design
from shrinkpath.design.sample import Sample
from shrinkpath.design.structure import Structure
from shrinkpath.design.wide import WideDesign


def sample_of(X, y, weights=None):
    return Sample(X, y[:, None], weights, Structure(np.arange(X.shape[1])))


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("keep", [(), (0, 3)])
def test_a_design_has_the_cross_products_of_its_rows(route, fit_intercept, standardize, keep):
    X, y = problem(route)
    weights = np.arange(len(y)) % 5 * 0.7
    design = whole_design(
        Dataset(sample_of(X, y, weights)), DesignOptions(fit_intercept, standardize, keep)
    )
    assert isinstance(design, WideDesign) == (route == "screened")
    assert design.well_conditioned == (route == "summaries") or not fit_intercept

    Z, centred, _ = standardised(X, y, weights, standardize, fit_intercept)
    kept = np.linalg.qr(Z[:, list(keep)])[0]
    expected = np.c_[np.delete(Z, keep, axis=1)[:, :60], centred]
    expected -= kept @ (kept.T @ expected)
    ours = np.c_[design.take(np.arange(expected.shape[1] - 1)), design.Y.T]
    products = expected.T @ expected
    assert_allclose(ours.T @ ours, products, atol=1e-11 * products.max())
    assert_allclose(design.correlation[0, :60], products[-1, :-1], atol=1e-11 * products.max())


@pytest.mark.parametrize("factored", [False, True])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("slab_cells", [100, 400, 9000])
def test_blocks_stripes_and_slabs_merge_to_the_whole(factored, order, slab_cells, monkeypatch):
    monkeypatch.setattr(stats, "_BLOCK_CELLS", 1)
    monkeypatch.setattr(stats, "_WORK_PER_STRIPE", 1e4)
    monkeypatch.setattr(stats, "_SLAB_CELLS", slab_cells)
    rng = np.random.default_rng(0)
    data = np.round(rng.standard_normal((9000, 6)).cumsum(axis=0) * 64) / 64
    weights = rng.lognormal(0, 3, 9000)
    folds = [np.arange(100), np.arange(100, 9000, 2), np.arange(101, 9000, 2)]
    sample = sample_of(np.array(data[:, :5] + 1e12, order=order), data[:, 5].copy(), weights)
    parts = stats.compute_stats(sample, folds, factored)
    for part, rows in zip(parts, folds, strict=True):
        assert part.mean[5] == pytest.approx(np.average(data[rows, 5], weights=weights[rows]))
    whole = stats.merge(parts)
    products = whole.matrix.T @ whole.matrix if factored else whole.matrix
    assert whole.count == 9000
    assert_allclose(products / whole.weight, np.cov(data.T, aweights=weights, ddof=0), rtol=1e-10)


def raw_table(n, extra=0):
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(rng.standard_normal((n, 2 + extra)) + 5).add_prefix("x")
    frame["kind"] = rng.choice(["a", "b", "c"], n, p=[0.5, 0.3, 0.2])
    frame["size"] = rng.choice(["s", "l"], n)
    y = 2 * frame["x0"] + 3 * (frame["kind"] == "b") + rng.standard_normal(n)
    frame.loc[7, "kind"] = "rare"
    frame.loc[rng.random(n) < 0.2, "x0"] = np.nan
    frame.loc[[4, 9], "x1"] = np.nan  # only in one of five folds
    return frame, y.to_numpy()


@pytest.mark.filterwarnings("ignore:Levels not seen")
@pytest.mark.parametrize("route", ["summaries", "qr", "wide"])
@pytest.mark.parametrize(
    "options", [{}, {"keep": ["kind", "x0"]}, {"fit_intercept": False}], ids=str
)
@pytest.mark.parametrize("estimator", [sp.Ridge, sp.Lasso])
def test_fills_and_levels_are_learnt_inside_each_fold(route, options, estimator):
    frame, y = raw_table(60, extra=70 if route == "wide" else 0)
    if route == "qr":
        frame["size again"] = (frame["size"] == "s") + 1e-5 * np.cos(np.arange(60))
    folds, weights = folds_of(y, 5), 1.0 + np.arange(60) % 3
    model = estimator(alphas=[0.1], cv=folds, missing="impute", **options)
    fast = model.fit(frame, y, weights).cv_.mean[0]
    errors = refit_errors(model.set_params(alphas=None, alpha=0.1), frame.iloc, y, folds, weights)
    assert fast == pytest.approx(errors.mean(), rel=1e-8)


def test_a_factor_alone_does_not_force_the_qr_route():
    frame, y = raw_table(200)
    table = sp.Lasso(missing="impute").spec().read(frame, y, None, None, None)
    dataset = Dataset(Sample(table.X, table.Y, None, table.encoding.structure))
    assert whole_design(dataset, DesignOptions()).well_conditioned


@pytest.mark.parametrize("size", [1e200, 1e-200])
def test_values_whose_squares_leave_the_range_are_refused(size):
    X, y = problem("summaries")
    X[:, 2] *= size
    with pytest.raises(ValueError, match="'x2' are too large or too small"):
        sp.Lasso().fit(X, y)
