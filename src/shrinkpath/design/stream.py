"""Samples and datasets whose rows are not in memory, but can be read again block by block."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn, Protocol, TypeVar

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.dataset import Dataset, RowSubset
from shrinkpath.design.options import DesignOptions
from shrinkpath.design.sample import Sample
from shrinkpath.design.structure import Structure
from shrinkpath.design.sufficient_stats import SufficientStats
from shrinkpath.linalg.arrays import Indices, Vector
from shrinkpath.runtime.memory import TooLarge

Result = TypeVar("Result")

NEEDS_ROWS = (
    "Leave-one-out, splitters, resampling, residuals and intervals need the rows themselves, but "
    "these data are only read block by block. Tune with 2 to 256 folds or with the criterion "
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
        """A summary of each fold."""

    def reduce(
        self, function: Callable[[Sample], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        """As `Sample.reduce`."""


class StreamedSample(Sample):
    """Its folds are fixed by the pass that summarised them."""

    def __init__(
        self,
        folds: list[SufficientStats],
        passes: Passes,
        structure: Structure,
        fill_values: Vector,
        log_weights: float,
    ) -> None:
        n, p = sum(fold.count for fold in folds), len(structure.terms)
        Y: Any = Unheld((n, len(folds[0].origin) - p))
        super().__init__(Unheld((n, p)), Y, None, structure)
        self.folds, self.passes = folds, passes
        vars(self).update(count=n, fill_values=fill_values, log_weights=log_weights)

    rows: Any = property(_refuse)

    @property
    def is_sparse(self) -> bool:
        return False

    def reduce(
        self, function: Callable[[Sample], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        return self.passes.reduce(function, combine)


class StreamedDataset(Dataset):
    """Each cell is a fold. The rows are read again only if a design needs the QR route."""

    sample: StreamedSample

    def __init__(self, sample: StreamedSample, remember: bool = False) -> None:
        # Only the lengths of the cells are ever used.
        folds = [np.broadcast_to(np.int64(-1), fold.count) for fold in sample.folds]
        super().__init__(sample, folds, remember)
        self._fold_stats[False] = sample.folds

    def rows(self, part: RowSubset) -> Indices:
        _refuse()

    def weight(self, part: RowSubset) -> float:
        return sum(self.sample.folds[fold].weight for fold in part.folds)

    def _scores_by_summary(self, part: RowSubset) -> bool:
        return True

    def _build(self, part: RowSubset, options: DesignOptions) -> Design:
        return self._from_summaries(part, options)

    def _summarise_cells(self, factored: bool) -> list[SufficientStats]:
        return self.sample.passes.compute_stats(factored)


def unsplit(sample: Sample) -> Dataset:
    """The dataset for a fit that holds no rows out."""
    return StreamedDataset(sample) if isinstance(sample, StreamedSample) else Dataset(sample)
