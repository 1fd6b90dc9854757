"""Samples and datasets whose rows are not in memory, but can be read again block by block."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn, Protocol, TypeVar, runtime_checkable

import numpy as np

from shrinkpath.design.dataset import Dataset, FoldStats, RowSubset
from shrinkpath.design.sample import Sample
from shrinkpath.design.structure import Structure
from shrinkpath.design.sufficient_stats import SufficientStats
from shrinkpath.linalg.arrays import Indices, Vector
from shrinkpath.runtime.memory import TooLarge

Result = TypeVar("Result")

NEEDS_ROWS = (
    "Leave-one-out, splitters, resampling, residuals, intervals and, with other losses than "
    "squared error, most methods but ridge, the lasso and the elastic net need the rows "
    "themselves, but these data are only read block by block. Tune with 2 to 256 folds or with "
    "the criterion "
    '"gcv", or pass a sample of the rows that fits in memory.'
)


def _refuse(*arguments: Any, **keywords: Any) -> NoReturn:
    raise TooLarge(NEEDS_ROWS)


@dataclass(frozen=True)
class Unheld:
    """Stands in for an array of which only the shape is at hand."""

    shape: tuple[int, int]
    __getitem__ = __array__ = _refuse

    def __len__(self) -> int:
        return self.shape[0]


class Passes(Protocol):
    """The ways to go over the rows. Each call reads them all."""

    def compute_stats(self, factored: bool) -> list[SufficientStats]:
        """The statistics of each fold."""

    def reduce(
        self, function: Callable[[Sample], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        """As `Sample.reduce`."""


@runtime_checkable
class _ByFold(Protocol):
    def reduce_folds(
        self, function: Callable[[Sample, Any], Result], combine: Callable[[Result, Result], Result]
    ) -> Result: ...


class StreamedSample(Sample):
    """Its folds are fixed by the pass that summarised them."""

    def __init__(
        self,
        folds: list[SufficientStats],
        passes: Passes,
        structure: Structure,
        fill_values: Vector,
        log_weights: float,
        excerpt: Sample | None = None,
    ) -> None:
        n, p = sum(fold.count for fold in folds), len(structure.terms)
        Y: Any = Unheld((n, len(folds[0].origin) - p))
        super().__init__(Unheld((n, p)), Y, None, structure)
        self.folds, self.passes, self.excerpt = folds, passes, excerpt
        vars(self).update(count=n, fill_values=fill_values, log_weights=log_weights)

    rows: Any = property(_refuse)
    n_copies = 0
    """How many rows repeat another beyond chance. Each is in the fold of that row."""
    held: Dataset | None = None
    """Unless the loss is plain squared error: an even share of each fold."""

    def set_loss(self, held: Dataset) -> None:
        """Take on the family of these rows of it, and note whether they have an offset."""
        offset = None if held.sample.offset is None else Unheld((self.count, 1))
        vars(self).update(held=held, excerpt=held.sample, family=held.sample.family, offset=offset)

    def reduce_folds(
        self, function: Callable[[Sample, Any], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        """As `reduce`. The function also gets the fold of each row that counts."""
        assert isinstance(self.passes, _ByFold)
        return self.passes.reduce_folds(function, combine)

    @property
    def is_sparse(self) -> bool:
        return False

    def reduce(
        self, function: Callable[[Sample], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        return self.passes.reduce(function, combine)


class StreamedDataset(Dataset):
    """The rows are read again only if a design needs the QR route."""

    sample: StreamedSample
    holds_rows = False

    def __init__(self, sample: StreamedSample) -> None:
        # Only the lengths of the folds are ever used.
        super().__init__(sample, [np.broadcast_to(np.int64(-1), f.count) for f in sample.folds])
        self.stats = FoldStats(sample.passes.compute_stats)
        self.stats.known[False] = sample.folds

    @property
    def excerpt(self) -> Sample | None:
        return self.sample.excerpt

    @property
    def held(self) -> Dataset:
        return self.sample.held or _refuse()

    def rows(self, subset: RowSubset) -> Indices:
        _refuse()

    def weight(self, subset: RowSubset) -> float:
        return sum(self.sample.folds[fold].weight for fold in subset.folds)


def unsplit(sample: Sample) -> Dataset:
    """The dataset for a fit that holds no rows out."""
    return StreamedDataset(sample) if isinstance(sample, StreamedSample) else Dataset(sample)
