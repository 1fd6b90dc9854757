"""Products with the rounded copy of a design stay within its margin."""

from itertools import product

import numpy as np
import pytest

import shrinkpath as sp
from shrinkpath.design.dataset import Dataset
from shrinkpath.design.options import DesignOptions
from shrinkpath.design.rounded import RoundedColumns
from shrinkpath.design.routing import whole_design
from shrinkpath.design.sample import Sample
from shrinkpath.design.structure import Structure
from shrinkpath.penalties.base import Penalty


@pytest.mark.parametrize("shape", [(2, 5), (31, 64), (90, 3001)])
@pytest.mark.parametrize("count", [1, 2, 9, 13])
@pytest.mark.parametrize("sharp", [False, True])
def test_the_margin_holds(shape, count, sharp):
    rng, (n, p) = np.random.default_rng(count), shape
    X = rng.standard_normal(shape) * 10 ** rng.uniform(-5, 5, p)
    X[:, 0], X[:, 1] = np.arange(n) == n - 1, 1.0  # the largest entry, and errors that all agree
    options = DesignOptions(fit_intercept=False, standardize=False)
    design = whole_design(
        Dataset(Sample(X, X[:, [2]].copy(), None, Structure(np.arange(p)))), options
    )
    unit, columns = design.Z / design.standardizer.norms, RoundedColumns(design)
    if sharp:
        columns.sharpen()
    vectors = np.vstack((-7 * unit.T[:2], 0 * unit.T[:1], rng.standard_normal((10, len(unit)))))
    vectors = vectors[:count]
    found = columns.correlate(vectors).swapaxes(0, 1).reshape(count, -1)[:, :p]
    allowed = columns.margin * np.linalg.norm(vectors, axis=1, keepdims=True)
    assert (np.abs(found - vectors @ unit) <= allowed).all()
    assert columns.margin < (1e-6 if sharp else 3e-4)


@pytest.mark.parametrize(
    ("kind", "noise"),
    [*product(["gaussian", "binomial", "several"], [1e-3, 1e-4]), ("binomial", 0)],
)
def test_columns_that_are_nearly_copies_keep_the_working_set_small(kind, noise, monkeypatch):
    sizes, whole_blocks = [], Penalty.whole_blocks

    def recorded(self, columns):
        sizes.append(len(columns))
        return whole_blocks(self, columns)

    monkeypatch.setattr(Penalty, "whole_blocks", recorded)
    rng = np.random.default_rng(0)
    common = rng.standard_normal((100, 1))
    X, Y = common + noise * rng.standard_normal((100, 8000)), common + rng.standard_normal((100, 2))
    if kind == "several":
        model = sp.MultiTaskLasso(0.15).fit(X, Y)
    else:
        model = sp.Lasso(0.15, family=kind).fit(X, Y[:, 0] > 0)
    assert 1 <= len(model.selected_) <= 3
    assert max(sizes) < 1000
