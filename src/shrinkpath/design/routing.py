"""From the shape of the data, and what a method needs, to the design that suits both."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.budget import Budget
from shrinkpath.design.dataset import Dataset, RowSubset
from shrinkpath.design.dense import from_cross_products, from_factor, from_rows
from shrinkpath.design.options import DesignOptions
from shrinkpath.design.sparse import SparseDesign
from shrinkpath.design.sufficient_stats import SufficientStats, merge
from shrinkpath.design.summarising import compute_stats
from shrinkpath.design.wide import WideDesign, affordable_columns
from shrinkpath.runtime.memory import TooLarge, address_space_in_use, gigabytes
from shrinkpath.runtime.threads import thread_count

_Route = Callable[[RowSubset, DesignOptions], Design]

# Wide data with no more entries than this is simply copied, for a method that reads all of it.
LARGEST_COPIED_WIDE = 2**17
# Sparse data with more entries than this is never made dense as a whole.
LARGEST_DENSIFIED = 2**25
# With more entries, one factor for each fold is cheaper than reading every training set.
_LARGEST_READ_FOR_MOMENTS = 2**23
_WIDEST_SPARSE_GRAM = 4096
# With fewer columns, or less room for a working set, one sparse fit is quicker by its Gram matrix.
_FEWEST_BY_ROWS, _SMALLEST_ROOM = 1500, 256
# With fewer responses their products with each other, which no method needs, cost little.
_MANY_RESPONSES = 256
# A smaller fit takes too little memory to be worth asking the system how much is in use.
_SMALLEST_MEASURED_WORK = 1e9


class Designs:
    """The designs of a dataset's subsets. It keeps `room` bytes of them for other methods."""

    def __init__(self, dataset: Dataset, room: float = 0) -> None:
        self.dataset, self._room = dataset, room
        self._kept: dict[tuple[object, DesignOptions], Design] = {}
        self._merges = room > 0 and not dataset.sample.structure.factors
        self._ill_conditioned: set[DesignOptions] = set()
        large = dataset.fit_work > _SMALLEST_MEASURED_WORK
        self._in_use = address_space_in_use() / 8 if large else 0.0

    def of(self, subset: RowSubset, options: DesignOptions) -> Design:
        # Without factors there are no levels to leave out, so more methods can share a design.
        key = subset.key, replace(options, every_level=True) if self._merges else options
        design = self._kept.get(key) if self._kept else None
        if design is None:
            design = self._build(self._route, subset, options)
            # With its Gram matrix and spectrum, a design is about four times its rows.
            size = 32 * (design.p + len(design.Y)) * design.Y.shape[1]
            if isinstance(design, WideDesign):  # some figures of each column, and what it remembers
                size = 8 * (12 * design.p + 3 * design.n**2)
            if size >= self._room or options.needs == "moments":
                return design
            self._room -= size
            self._kept[key] = design
        elif isinstance(design, WideDesign) and options.needs == "dense":
            design.budget.require(1.5 * design.n * design.p, _working_copy(design.n, design.p))
        # Whatever a method derives from wide data is large, and must go when that is done.
        return copy.copy(design) if isinstance(design, WideDesign) else design

    def _build(self, route: _Route, subset: RowSubset, options: DesignOptions) -> Design:
        # Fitting the standardizer reports values that are out of range.
        with np.errstate(over="ignore", invalid="ignore"):
            design = route(subset, options)
        design.dataset, design.subset = self.dataset, subset
        if options.keep:
            design.project_out_kept()
        return design

    def _route(self, subset: RowSubset, options: DesignOptions) -> Design:
        dataset, sample, needs = self.dataset, self.dataset.sample, options.needs
        if not dataset.holds_rows:
            return self._from_stats(subset, options)
        n, p, responses = dataset.count(subset), sample.X.shape[1], sample.Y.shape[1]
        # A method that reads few of the columns gains sooner by not copying them all.
        reads_few = needs == "columns" and not sample.is_sparse
        large = n * p > LARGEST_COPIED_WIDE / (4 if reads_few else 1)
        few_columns = options.single_fit and needs == "columns" and n > p >= _FEWEST_BY_ROWS
        design: Design
        if few_columns and sample.kernel_ready and affordable_columns(n, p) >= _SMALLEST_ROOM:
            budget = self._budget()
            design = WideDesign(sample, dataset.rows(subset), options)
            design.copyable, design.most_held = False, affordable_columns(n, p)
            design.compress = partial(self._build, self._from_stats, subset, options)
        elif (
            large
            and sample.is_sparse
            and (n <= p or (needs == "columns" and p > _WIDEST_SPARSE_GRAM))
        ):
            if needs == "dense" and n * p > LARGEST_DENSIFIED:
                raise TooLarge(
                    f"This method would need a dense copy of the {n:,} x {p:,} sparse matrix "
                    f"({gigabytes(8 * n * p)}). Pass X.toarray(), or use the lasso."
                )
            budget = self._budget().require(5 * sample.X.nnz, "Working copies of the sparse matrix")
            design = SparseDesign(sample, dataset.rows(subset), options)
        elif n > p and responses < max(_MANY_RESPONSES, 4 * p):
            return self._from_stats(subset, options)
        else:
            wide = n <= p and large
            copies = 0.5 if wide and needs != "dense" else 2
            budget = self._budget().require(n * (copies * p + 2 * responses), _working_copy(n, p))
            design = (WideDesign if wide else from_rows)(sample, dataset.rows(subset), options)
        design.budget = budget
        return design

    def _budget(self) -> Budget:
        return Budget(self._in_use, self._fits_at_once())

    def _fits_at_once(self) -> int:
        folds = len(self.dataset.folds)
        return min(folds + 1, thread_count()) if folds > 1 else 1

    def _from_stats(self, subset: RowSubset, options: DesignOptions) -> Design:
        """From cross-products or, where those lose digits, from a QR factor."""
        sample, design = self.dataset.sample, None
        cells = (sample.X.shape[1] + sample.Y.shape[1]) ** 2
        what = f"The cross-products of {sample.X.shape[1]:,} columns"
        # The design of all rows stays while the folds' are built, each through a few more matrices.
        shared, fits = self._in_use + (len(self.dataset.folds) + 2) * cells, self._fits_at_once()
        if not self._ill_conditioned or options not in self._ill_conditioned:
            Budget(shared, fits).require(4 * cells, what, "Use fewer columns.")
            design = from_cross_products(self._merged(subset, factored=False), sample, options)
            if not design and subset is self.dataset.whole:
                self._ill_conditioned.add(options)
        spared = not design and options.needs == "moments" and self.dataset.holds_rows
        if spared and sample.count * max(sample.X.shape[1], 16) <= _LARGEST_READ_FOR_MOMENTS:
            return WideDesign(sample, self.dataset.rows(subset), options)
        if not design:
            shared += len(self.dataset.folds) * cells
            Budget(shared, fits).require(5 * cells, what, "Use fewer columns.")
            design = from_factor(self._merged(subset, factored=True), sample, options)
        design.budget = Budget(shared + 2 * fits * cells, fits)
        return design

    def _merged(self, subset: RowSubset, factored: bool) -> SufficientStats:
        dataset, sample = self.dataset, self.dataset.sample
        pieces = compute_stats(sample, [subset.loose], factored) if len(subset.loose) else []
        if subset.folds:
            by_fold = dataset.stats.get(factored)
            pieces += [by_fold[fold] for fold in subset.folds]
        return merge(pieces)


def _working_copy(n: int, p: int) -> str:
    return f"A working copy of the {n:,} x {p:,} table"


def whole_design(dataset: Dataset, options: DesignOptions) -> Design:
    return Designs(dataset).of(dataset.whole, options)
