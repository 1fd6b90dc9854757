"""An evenly spread share of the rows, for work that costs too much on all of them."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np

from shrinkpath.design.dataset import Dataset
from shrinkpath.design.sample import Sample, dense
from shrinkpath.design.stream import StreamedSample
from shrinkpath.linalg.arrays import Indices, Mask

# The golden ratio's fractional part, as a 64-bit integer. Multiples of a float would lose their
# fractions in billions of rows.
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


@runtime_checkable
class _Source(Protocol):
    """The passes over a stream as the user gave it."""

    def subsample(self, share: float) -> Dataset: ...


def is_drawn(positions: Indices, share: float) -> Mask:
    """Multiples of the golden ratio spread evenly, and fall in step with no period of the rows."""
    return positions.astype(np.uint64) * _GOLDEN_RATIO <= min(int(share * 2.0**64), 2**64 - 1)


def draw(sample: Sample, rows: Indices, share: float) -> Indices:
    """About this share of `rows`, by where they stood in the user's input."""
    if share >= 1:
        return rows
    return rows[is_drawn(rows if sample.positions is None else sample.positions[rows], share)]


def gather(sample: Sample, folds: Sequence[Indices]) -> Dataset:
    """A dense copy of these rows, a fold after a fold. A fold may be empty."""
    rows = np.concatenate(folds)
    X, weights = dense(sample.block(rows)), sample.weights_of(rows)
    places = np.split(
        np.arange(len(rows)), np.cumsum([len(fold) for fold in folds[:-1]], dtype=int)
    )
    offset = None if sample.offset is None else sample.offset[rows]
    held = Sample(X, sample.Y[rows], weights, sample.structure, None, sample.family, offset)
    return Dataset(held, places)


def subsample(dataset: Dataset, share: float) -> Dataset:
    """About this share of each fold, as `gather` gives it."""
    if isinstance(dataset.sample, StreamedSample):
        assert isinstance(dataset.sample.passes, _Source)
        return dataset.sample.passes.subsample(share)
    return gather(dataset.sample, [draw(dataset.sample, fold, share) for fold in dataset.folds])
