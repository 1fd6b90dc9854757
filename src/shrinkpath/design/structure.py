"""How encoded columns belong together, without their names."""

from dataclasses import field

import numpy as np

from shrinkpath.linalg.arrays import IndexMatrix, Indices
from shrinkpath.runtime.records import read_only

_NONE = np.empty(0, dtype=np.int64)


def _none() -> Indices:
    return _NONE


@read_only
class Structure:
    """The terms, factors and missing values among the columns of X.

    One encoding serves all folds. Each training set derives its own fill values, reference
    levels and unseen-level effects from it, so nothing leaks from held-out rows.
    """

    terms: Indices
    """The term of each column, ascending. A term's columns enter or leave a subset together."""
    factors: tuple[Indices, ...] = ()
    """For each factor, its 0/1 columns: one per level, with exactly one 1 in every row."""
    missing: IndexMatrix = field(default_factory=lambda: np.empty((0, 2), dtype=np.int64))
    """Pairs (column, indicator). Where the indicator is 1, the column holds one fixed value.

    Several columns may share an indicator, which need not belong to their term.
    """
    references: Indices = field(default_factory=_none)
    """The levels that were chosen as their factor's reference: at most one for each factor."""
    indicators: Indices = field(default_factory=_none)
    """All indicators of missing values, including those of inputs that only products use."""
    dummies: Indices = field(default_factory=_none)
    """The 0/1 columns outside `factors`: the indicators, and interactions of levels."""
    interactions: tuple[tuple[Indices, IndexMatrix], ...] = ()
    """A factor's columns, and those of a product with it: (the rest, levels), -1 where omitted."""
