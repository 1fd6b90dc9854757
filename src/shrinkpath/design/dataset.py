"""A sample cut into cells of rows, from which training designs and held-out errors come."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.dense import from_cross_products, from_factor
from shrinkpath.design.options import DesignOptions
from shrinkpath.design.sample import Sample
from shrinkpath.design.sparse import SparseDesign
from shrinkpath.design.standardizer import Models
from shrinkpath.design.sufficient_stats import SufficientStats, compute_stats, merge
from shrinkpath.design.wide import WideDesign, affordable_columns
from shrinkpath.linalg.arrays import Indices, Vector
from shrinkpath.runtime.memory import TooLarge, gigabytes, require_memory

# Wide data with no more cells than this is simply copied.
LARGEST_COPIED_WIDE = 2**17
# Sparse data with more cells than this is never made dense as a whole.
LARGEST_DENSIFIED = 2**25
_WIDEST_SPARSE_SUMMARY = 4096
_REMEMBERED_BYTES = 2**28
_SCORING_BLOCK_CELLS = 2**22
_NO_ROWS = np.empty(0, dtype=np.int64)


@dataclass(frozen=True, eq=False)
class RowSubset:
    """Some rows of a dataset: whole cells, whose summaries are shared, and loose rows."""

    folds: tuple[int, ...] = ()
    loose: Indices = field(default_factory=lambda: _NO_ROWS)

    @property
    def key(self) -> object:
        """Equal for parts that are known to hold the same rows."""
        return self if len(self.loose) else self.folds


class Dataset:
    """Chooses the route to each design: cross-products, QR where they lose digits, or rows."""

    def __init__(
        self, sample: Sample, folds: Sequence[Indices] | None = None, remember: bool = False
    ) -> None:
        """`folds` partition `sample.rows`. With `remember`, designs are kept for other methods."""
        self.sample = sample
        self.folds = [sample.rows] if folds is None else folds
        self.whole = RowSubset(tuple(range(len(self.folds))))
        n, p = sample.X.shape
        self.fit_work = 2.0 * min(n, p) ** 2 * p
        """Roughly the multiplications in fitting one path."""
        self._fold_stats: dict[bool, list[SufficientStats]] = {}
        self._lock = threading.Lock()
        self._ill_conditioned: set[DesignOptions] = set()
        self._designs: dict[tuple[object, DesignOptions], Design] = {}
        self._room = _REMEMBERED_BYTES if remember else 0

    def rows(self, part: RowSubset) -> Indices:
        if len(part.folds) == len(self.folds):
            return self.sample.rows
        return np.sort(np.concatenate([part.loose] + [self.folds[fold] for fold in part.folds]))

    def count(self, part: RowSubset) -> int:
        return len(part.loose) + sum(len(self.folds[fold]) for fold in part.folds)

    def weight(self, part: RowSubset) -> float:
        weights = self.sample.weights
        return self.count(part) if weights is None else float(weights[self.rows(part)].sum())

    def intersect(self, part: RowSubset, other: RowSubset) -> RowSubset:
        folds = tuple(fold for fold in part.folds if fold in other.folds)
        if not len(part.loose) and not len(other.loose):
            return RowSubset(folds)
        rest = self.rows(RowSubset(tuple(set(part.folds) - set(folds)), part.loose))
        return RowSubset(folds, rest[np.isin(rest, self.rows(other))])

    def design(self, part: RowSubset, options: DesignOptions) -> Design:
        design = self._designs.get((part.key, options))
        if design is None:
            # Choosing the basis reports values that are out of range.
            with np.errstate(over="ignore", invalid="ignore"):
                design = self._build(part, options)
            if options.keep:
                design.project_out_kept()
            # With its Gram matrix and spectrum, a design is about four times its rows.
            size = 32 * design.p * design.Y.shape[1]
            if size < self._room:
                self._room -= size
                self._designs[part.key, options] = design
        return design

    def squared_errors(self, design: Design, models: Models, part: RowSubset) -> Vector:
        """The weighted sum of squared errors on `part` of each model that `design` gave."""
        fold_stats = self._fold_stats.get(not design.well_conditioned)
        if fold_stats and self._scores_by_summary(part):
            return sum((_score_summary(fold_stats[c], models) for c in part.folds), np.zeros(1))
        return _score_rows(self.sample, self.rows(part), models)

    def _scores_by_summary(self, part: RowSubset) -> bool:
        return not len(part.loose) and self.count(part) > self.sample.X.shape[1]

    def _build(self, part: RowSubset, options: DesignOptions) -> Design:
        sample, count, p = self.sample, self.count(part), self.sample.X.shape[1]
        if options.needs == "few columns":
            unsummarised = WideDesign(sample, self.rows(part), options)
            unsummarised.most_held = affordable_columns(count, p)
            return unsummarised
        if (
            sample.is_sparse
            and count * p > LARGEST_COPIED_WIDE
            and not len(sample.structure.missing)
        ):
            if count <= p and options.needs == "dense" and count * p > LARGEST_DENSIFIED:
                raise TooLarge(
                    f"This method would need a dense copy of the {count:,} x {p:,} sparse matrix "
                    f"({gigabytes(8 * count * p)}). Pass X.toarray(), or use the lasso."
                )
            if count <= p or (options.needs == "columns" and p > _WIDEST_SPARSE_SUMMARY):
                return SparseDesign(sample, self.rows(part), options)
        if count <= p:
            require_memory(2 * count * p, f"A working copy of the {count:,} x {p:,} table")
            rows = self.rows(part)
            if count * p > LARGEST_COPIED_WIDE and not len(sample.structure.missing):
                return WideDesign(sample, rows, options)
            copied = from_factor(compute_stats(sample, [rows], factored=True)[0], sample, options)
            # Summarising in slabs, or putting the means back, adds rows.
            copied.sample_rows = rows if copied.Y.shape[1] == count else None
            return copied
        return self._from_summaries(part, options)

    def _from_summaries(self, part: RowSubset, options: DesignOptions) -> Design:
        sample = self.sample
        if options not in self._ill_conditioned:
            design = from_cross_products(self._summary(part, factored=False), sample, options)
            if design:
                return design
            if part is self.whole:
                self._ill_conditioned.add(options)
        return from_factor(self._summary(part, factored=True), sample, options)

    def _summary(self, part: RowSubset, factored: bool) -> SufficientStats:
        p = self.sample.X.shape[1]
        require_memory(
            (len(self.folds) + 6) * p**2,
            f"The cross-products of {p:,} columns",
            "Use fewer columns.",
        )
        pieces = compute_stats(self.sample, [part.loose], factored) if len(part.loose) else []
        if part.folds:
            with self._lock:
                if factored not in self._fold_stats:
                    self._fold_stats[factored] = self._summarise_cells(factored)
            pieces += [self._fold_stats[factored][fold] for fold in part.folds]
        return merge(pieces)

    def _summarise_cells(self, factored: bool) -> list[SufficientStats]:
        return compute_stats(self.sample, self.folds, factored)


def _score_summary(stats: SufficientStats, models: Models) -> Vector:
    m, responses, _ = models.coef.shape
    residuals = np.zeros((m, responses, len(stats.origin)))
    residuals[:, :, models.columns] = -models.coef
    residuals[:, :, -responses:] = np.eye(responses)
    bias = residuals @ stats.mean - models.intercept
    spread = stats.spread(residuals.reshape(m * responses, -1)).reshape(m, responses)
    return (spread + stats.weight * bias**2).sum(axis=1)


def _score_rows(sample: Sample, rows: Indices, models: Models) -> Vector:
    m, responses, k = models.coef.shape
    coef = models.coef.reshape(m * responses, k)
    total = np.zeros(m)
    height = max(
        1, _SCORING_BLOCK_CELLS // max(0 if sample.is_sparse else 8 * k, 8 * m * responses)
    )
    for start in range(0, len(rows), height):
        some = rows[start : start + height]
        block = (
            sample.block(some)[:, models.columns]
            if sample.is_sparse
            else sample.submatrix(some, models.columns)
        )
        residuals = (coef @ block.T).reshape(m, responses, -1)
        residuals += models.intercept[:, :, None] - sample.Y[some].T
        residuals *= residuals
        total += (residuals @ sample.weights_of(some)).sum(axis=1)
    return total
