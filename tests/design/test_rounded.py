"""Products with the rounded copy of a design stay within its margin."""

import numpy as np
import pytest

from shrinkpath.design.dataset import Dataset
from shrinkpath.design.options import DesignOptions
from shrinkpath.design.rounded import RoundedColumns
from shrinkpath.design.routing import whole_design
from shrinkpath.design.sample import Sample
from shrinkpath.design.structure import Structure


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
