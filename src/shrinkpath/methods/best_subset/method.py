"""Best-subset selection (ESL 3.3.1) as a method: which sizes to prove, and which to search."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dtrsv

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import IndexMatrix, Indices, Vector
from shrinkpath.linalg.qr_update import independent_factor
from shrinkpath.methods.best_subset.search import Search
from shrinkpath.methods.best_subset.swaps import SwapSearch
from shrinkpath.methods.path import DesignPath, Method
from shrinkpath.methods.sparse_fits import SparseFit, path_of, term_starts
from shrinkpath.runtime.progress import stage

# In the units of `Search.work`: about four seconds on two cores.
WORK_BUDGET = 7e10
# Shares of the budget. Only narrow data is proven all at once, and forward selection on it costs
# next to nothing, so those two stages never both spend their share.
_ALL_SIZES_SHARE = 0.5
_EACH_SIZE_SHARE = 0.25
_FORWARD_SHARE = 0.5
_SWAP_SHARE = 0.15
# With more columns, one search of all sizes is too unlikely to finish to be worth a try.
_MOST_COLUMNS_FOR_ALL_SIZES = 100
_FEWEST_WIDE_SIZES = 20


class _Size(NamedTuple):
    """The leading subsets of one size, lowest first, and the fit of the first."""

    subsets: IndexMatrix
    errors: Vector
    fit: SparseFit
    proven: bool


@dataclass(frozen=True)
class BestSubsets(Method):
    """The model of least error of each size: proven, or else the lowest that swaps find."""

    largest: int | None = None
    n_best: int = 1
    prove: bool = True
    """Without it, only sizes 0 and 1 are proven."""
    share: float = 1.0
    """Of the budget. Proofs ignore it if `largest` or the caller of `path` names the sizes."""

    def among(self, n_fits: float) -> "BestSubsets":
        return replace(self, share=self.share / n_fits)

    def path(self, design: Design, values: Vector | None = None) -> DesignPath:
        if values is not None:
            return self._path(design, int(values[0]), int(values[-1]), True).at_counts(values)
        if self.largest is not None:
            return self._path(design, 0, self.largest, True)
        return self._path(design, 0, design.p, False)

    def fold_paths(self, design: Design, values: Vector) -> list[DesignPath]:
        named = self.largest is not None
        return [replace(self, n_best=1)._path(design, 0, int(values[-1]), named).at_counts(values)]

    def _path(self, design: Design, smallest: int, largest: int, named: bool) -> DesignPath:
        """`named` sizes are reached whatever that costs."""
        n_terms = len(term_starts(design.terms)) - 1
        search = Search(design, min(largest, n_terms, design.rank_bound), self.n_best)
        largest = proven = min(largest, n_terms, search.rank)
        # With dependent columns the path may end early, which only the smaller sizes can tell.
        smallest = min(smallest, largest) if search.rank == design.p else 0
        budget = self.share * WORK_BUDGET
        with stage("Best subset", None if named else budget) as search.advance:
            if named and self.prove:
                search.prove(smallest, largest)
            else:
                proven = _prove_within(search, largest, budget if self.prove else 0.0)
            sizes = _proven_sizes(search, smallest, proven)
            ended = smallest + len(sizes) <= proven or _spans(sizes, search)
            if proven < largest and not ended:
                last = largest if named else min(largest, _largest_useful_size(design))
                reach = math.inf if named else _FORWARD_SHARE * budget
                swaps = SwapSearch(design, self.n_best, search.advance)
                reached = swaps.extend(last, reach)
                ended = reached and len(swaps.leaders) <= last
                first = max(min(smallest, len(swaps.leaders) - 1), proven + 1)
                sizes += _searched_sizes(swaps, search, first, budget)
        ended = ended or sizes[-1].subsets.shape[1] == largest or _spans(sizes, search)
        return replace(self._gather(design, sizes), cut_short=not ended)

    def _gather(self, design: Design, sizes: list[_Size]) -> DesignPath:
        subsets = np.full((len(sizes), self.n_best, sizes[-1].subsets.shape[1]), -1)
        rss = np.full((len(sizes), self.n_best), math.inf)
        for row, size in enumerate(sizes):
            count, k = size.subsets.shape
            subsets[row, :count, :k], rss[row, :count] = size.subsets, size.errors * design.weight
        return path_of(
            [size.fit for size in sizes],
            sizes[0].subsets.shape[1],
            subsets=subsets,
            subset_rss=rss,
            proven=np.array([size.proven for size in sizes]),
        )


def _largest_useful_size(design: Design) -> int:
    """On wide data no search can tell more than about n / (2 log(e p / n)) terms from noise."""
    if design.rank_bound == design.p:
        return design.p
    n = design.rank_bound
    return max(_FEWEST_WIDE_SIZES, int(n / (2 + 2 * math.log(design.p / n))))


def _swap_share(design: Design) -> float:
    """Less with many columns to a row, where a longer search mostly fits the noise better."""
    return _SWAP_SHARE * min(max(20 * design.n / design.p, 1 / 3), 1.0)


def _spans(sizes: list[_Size], search: Search) -> bool:
    """Whether the last model spans all columns, which ends the path."""
    return bool(sizes) and len(sizes[-1].fit.coef) >= search.rank


def _prove_within(search: Search, largest: int, budget: float) -> int:
    """Prove as many sizes as the budget allows, from the smallest up. Returns the last."""
    # Sizes searched together share most of their work, so all of them at once is the first try.
    narrow = search.design.p <= _MOST_COLUMNS_FOR_ALL_SIZES
    if narrow and search.prove(0, largest, _ALL_SIZES_SHARE * budget):
        return largest
    limit = search.work + _EACH_SIZE_SHARE * budget
    search.prove(0, min(1, largest))
    costs: list[int] = []
    for size in range(2, largest + 1):
        before = search.work
        # Costs grow by a like factor from size to size, which spares most proofs that would fail.
        hopeless = len(costs) > 1 and before + costs[-1] ** 2 / (2 * costs[-2] + 1) > limit
        if hopeless or not search.prove(size, size, limit):
            return size - 1
        costs.append(search.work - before)
    return largest


def _proven_sizes(search: Search, smallest: int, largest: int) -> list[_Size]:
    sizes: list[_Size] = []
    for size in range(smallest, largest + 1):
        subsets = search.leaders(size)
        if not len(subsets) or _spans(sizes, search):
            break
        errors = search.norms[size, : len(subsets)] ** 2 * search.design.variance[0]
        sizes.append(_Size(subsets, errors, _fit(search, subsets[0]), True))
    return sizes


def _searched_sizes(swaps: SwapSearch, search: Search, smallest: int, budget: float) -> list[_Size]:
    labels = np.unique(search.design.terms)
    # The proofs leave good subsets behind, even those that did not finish.
    for size in range(2, len(swaps.leaders)):
        for terms in search.leaders(size)[:1]:
            swaps.start_from(np.searchsorted(labels, terms).tolist())
    swaps.improve(smallest, swaps.work + _swap_share(search.design) * budget)
    sizes: list[_Size] = []
    for leaders in swaps.leaders[smallest:]:
        if _spans(sizes, search):
            break
        norms, subsets, fits = zip(*leaders, strict=True)
        sizes.append(_Size(labels[np.array(subsets)], np.square(norms), fits[0], False))
    return sizes


def _fit(search: Search, terms: Indices) -> SparseFit:
    design = search.design
    chosen = np.zeros(search.term_of.max() + 2, dtype=bool)
    chosen[terms] = True
    columns = np.flatnonzero(chosen[search.term_of])
    rows = np.concatenate((design.take(columns), design.Y.T), axis=1)
    independent, _, rotated = independent_factor(rows, design.rank_tol[columns])
    k, response = len(independent), rotated[:, -1]
    coef = dtrsv(rotated[:k, :k], response[:k]) if k else np.empty(0)
    return SparseFit(columns[independent], coef, float(response[k:] @ response[k:]))
