"""The designs that one comparison keeps for all its methods."""

import numpy as np
import pytest

from shrinkpath.design import budget
from shrinkpath.design.dataset import Dataset
from shrinkpath.design.options import DesignOptions
from shrinkpath.design.routing import Designs
from shrinkpath.design.sample import Sample
from shrinkpath.design.structure import Structure


@pytest.fixture
def designs():
    rng = np.random.default_rng(0)
    X, Y = rng.standard_normal((60, 3000)), rng.standard_normal((60, 1))
    return Designs(Dataset(Sample(X, Y, None, Structure(np.arange(3000)))), room=2**20)


def test_wide_designs_share_their_row_products_but_no_copy_of_the_columns(designs):
    first = designs.of(designs.dataset.whole, DesignOptions())
    np.testing.assert_allclose(first.short_gram, first.Z @ first.Z.T, atol=1e-11)
    second = designs.of(designs.dataset.whole, DesignOptions(every_level=False))
    assert second.short_gram is first.short_gram
    assert "Z" not in vars(second)


def test_a_shared_design_still_checks_the_room_for_a_copy(designs, monkeypatch):
    designs.of(designs.dataset.whole, DesignOptions(needs="columns"))
    asked = []
    monkeypatch.setattr(budget, "require_memory", lambda doubles, *words: asked.append(doubles))
    designs.of(designs.dataset.whole, DesignOptions(needs="dense"))
    assert max(asked) >= 2 * 60 * 3000
