"""A mergeable summary of a number's distribution, from which knots and polynomials are set."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkpath.linalg.arrays import EPSILON, Indices, Vector

MOST_DISTINCT = 2**16
# 2^64 over the golden ratio, whose multiples spread evenly.
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


class Distinct(NamedTuple):
    """The distinct values: all of them, or the two extremes and a sample of the rest.

    The sample goes by the positions of the rows, so neither the size of the blocks nor the
    number's origin and unit affect it.
    """

    values: Vector
    weights: Vector
    priorities: NDArray[np.uint64]
    """The lowest of each value's rows. The values with the lowest are kept."""
    is_sample: bool

    @classmethod
    def of(cls, x: Vector, weights: Vector | None, positions: Indices | None) -> "Distinct":
        weights = np.ones(len(x)) if weights is None else weights
        rows = np.flatnonzero(~np.isnan(x) & (weights > 0))
        priorities = (rows if positions is None else positions[rows]).astype(np.uint64) * _SCRAMBLE
        return cls(x[rows], weights[rows], priorities, False)._reduced()

    def merge(self, later: "Distinct") -> "Distinct":
        arrays: Any = map(np.concatenate, zip(self[:3], later[:3], strict=True))
        return Distinct._make((*arrays, self.is_sample or later.is_sample))._reduced()

    def _reduced(self) -> "Distinct":
        values, members = np.unique(self.values, return_inverse=True)
        weights: Any = np.bincount(members, self.weights, len(values))
        priorities = np.full(len(values), np.iinfo(np.uint64).max, dtype=np.uint64)
        np.minimum.at(priorities, members, self.priorities)
        if len(values) <= MOST_DISTINCT:
            return Distinct(values, weights, priorities, self.is_sample)
        kept = priorities < np.partition(priorities, MOST_DISTINCT)[MOST_DISTINCT]
        kept[[0, -1]] = True
        return Distinct(values[kept], weights[kept], priorities[kept], True)

    def points(self) -> tuple[Vector, Vector]:
        """At least two ascending values that differ by more than rounding, and their weights."""
        values = self.values if len(self.values) else np.zeros(1)
        size = np.abs(values[[0, -1]]).max()
        starts = np.flatnonzero(np.diff(values, prepend=-np.inf) > 4 * EPSILON * size)
        if len(starts) == 1:  # the term's one column is constant, which the fit reports
            return values[0] + np.array([0.0, size or 1.0]), np.ones(2)
        # A sampled value may have lost the weight of some blocks.
        weights = np.ones(len(values)) if self.is_sample else self.weights
        return values[starts], np.add.reduceat(weights, starts)
