"""Best-subset selection (ESL 3.3.1) as a method: which sizes to prove, and their fits."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.blas import dtrsv

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import Indices, Vector
from shrinkpath.linalg.qr_update import independent_factor
from shrinkpath.methods.best_subset.search import Search
from shrinkpath.methods.path import DesignPath, Method
from shrinkpath.methods.sparse_fits import SparseFit, path_of, term_starts
from shrinkpath.runtime.progress import stage

# In the units of `Search.work`: about four seconds on two cores.
WORK_BUDGET = 7e10
# With more columns, one search of all sizes is too unlikely to finish to be worth a try.
_MOST_COLUMNS_FOR_ALL_SIZES = 100


@dataclass(frozen=True)
class BestSubsets(Method):
    """The model of least error of each size. Sizes that were not proven are left out."""

    largest: int | None = None
    n_best: int = 1
    share: float = 1.0
    """Of the budget, which applies unless `largest` or the caller of `path` names the sizes."""

    def among(self, n_fits: float) -> "BestSubsets":
        return replace(self, share=self.share / n_fits)

    def path(self, design: Design, values: Vector | None = None) -> DesignPath:
        if values is None:
            return self._path(design, 0, design.p if self.largest is None else self.largest, True)
        return self._path(design, int(values[0]), int(values[-1]), False).at_counts(values)

    def fold_paths(self, design: Design, values: Vector) -> list[DesignPath]:
        return [replace(self, n_best=1)._path(design, 0, int(values[-1]), True).at_counts(values)]

    def _path(self, design: Design, smallest: int, largest: int, budgeted: bool) -> DesignPath:
        n_terms = len(term_starts(design.terms)) - 1
        search = Search(design, min(largest, n_terms, design.rank_bound), self.n_best)
        largest = proven = min(largest, n_terms, search.rank)
        # With dependent columns the path may end early, which only the smaller sizes can tell.
        smallest = min(smallest, largest) if search.rank == design.p else 0
        if budgeted and self.largest is None:
            with stage("Best subset", self.share * WORK_BUDGET) as search.advance:
                proven = _prove_within(search, largest, self.share * WORK_BUDGET)
        else:
            with stage("Best subset", None) as search.advance:
                search.prove(smallest, largest)

        fits: list[SparseFit] = []
        for size in range(smallest, proven + 1):
            if search.norms[size, 0] == math.inf or (fits and len(fits[-1].coef) == search.rank):
                break
            fits.append(_fit(search, search.leaders(size)[0]))
        sizes = range(smallest, smallest + len(fits))
        subsets = np.full((len(fits), self.n_best, sizes[-1]), -1)
        for row, size in enumerate(sizes):
            found = search.leaders(size)
            subsets[row, : len(found), :size] = found
        rss = search.norms[sizes] ** 2
        rss[rss < math.inf] *= design.variance[0] * design.weight
        cut_short = sizes[-1] == proven < largest and len(fits[-1].coef) < search.rank
        return replace(
            path_of(fits, smallest, subsets=subsets, subset_rss=rss), cut_short=cut_short
        )


def _prove_within(search: Search, largest: int, budget: float) -> int:
    """Prove as many sizes as the budget allows, from the smallest up. Returns the last."""
    # Sizes searched together share most of their work, so all of them at once is the first try.
    if search.design.p <= _MOST_COLUMNS_FOR_ALL_SIZES and search.prove(0, largest, budget / 2):
        return largest
    search.prove(0, min(1, largest))
    for size in range(2, largest + 1):
        if not search.prove(size, size, budget):
            return size - 1
    return largest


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
