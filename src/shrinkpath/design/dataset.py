"""A sample cut into folds, and the subsets of its rows that fits are trained and scored on."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from shrinkpath.design.sample import Sample
from shrinkpath.design.sufficient_stats import SufficientStats
from shrinkpath.design.summarising import compute_stats
from shrinkpath.linalg.arrays import Indices

_NO_ROWS = np.empty(0, dtype=np.int64)


@dataclass(frozen=True, eq=False)
class RowSubset:
    """Some rows of a dataset: whole folds, whose statistics are shared, and loose rows."""

    folds: tuple[int, ...] = ()
    loose: Indices = field(default_factory=lambda: _NO_ROWS)

    @property
    def key(self) -> object:
        """Equal for subsets that are known to hold the same rows."""
        return self if len(self.loose) else self.folds


class FoldStats:
    """The sufficient statistics of each fold: as cross-products or `factored`, made once each."""

    def __init__(self, compute: Callable[[bool], list[SufficientStats]]) -> None:
        self.known: dict[bool, list[SufficientStats]] = {}
        self._compute, self._lock = compute, threading.Lock()

    def get(self, factored: bool) -> list[SufficientStats]:
        with self._lock:
            if factored not in self.known:
                self.known[factored] = self._compute(factored)
        return self.known[factored]

    def at_hand(self, factored: bool) -> list[SufficientStats] | None:
        """None if they would take another pass over the rows."""
        return self.known.get(factored)


class Dataset:
    """Says which rows a subset holds, and what they weigh."""

    holds_rows = True

    def __init__(self, sample: Sample, folds: Sequence[Indices] | None = None) -> None:
        """`folds` partition `sample.rows`."""
        self.sample = sample
        self.folds = [sample.rows] if folds is None else folds
        self.whole = RowSubset(tuple(range(len(self.folds))))
        self.stats = FoldStats(partial(compute_stats, sample, self.folds))
        n, p = sample.X.shape
        self.fit_work = 2.0 * min(n, p) ** 2 * p
        """Roughly the multiplications in fitting one path."""

    @property
    def excerpt(self) -> Sample | None:
        """Rows in memory that stand for all of them."""
        return self.sample

    @property
    def held(self) -> "Dataset":
        """Rows in memory, in the same folds: all of them, or for a stream an even share."""
        return self

    def rows(self, subset: RowSubset) -> Indices:
        if len(subset.folds) == len(self.folds):
            return self.sample.rows
        rows = np.concatenate([subset.loose, *[self.folds[fold] for fold in subset.folds]])
        rows.sort()
        return rows

    def alone(self, subset: RowSubset) -> "Dataset":
        """These rows, as if there were no others."""
        return self if subset is self.whole else Dataset(self.sample.restricted(self.rows(subset)))

    def count(self, subset: RowSubset) -> int:
        return len(subset.loose) + sum([len(self.folds[fold]) for fold in subset.folds])

    def weight(self, subset: RowSubset) -> float:
        weights = self.sample.weights
        return self.count(subset) if weights is None else float(weights[self.rows(subset)].sum())

    def intersect(self, subset: RowSubset, other: RowSubset) -> RowSubset:
        folds = tuple(fold for fold in subset.folds if fold in other.folds)
        if not len(subset.loose) and not len(other.loose):
            return RowSubset(folds)
        rest = self.rows(RowSubset(tuple(set(subset.folds) - set(folds)), subset.loose))
        return RowSubset(folds, rest[np.isin(rest, self.rows(other))])
