"""Good subsets of the sizes that cannot be proven, by swaps and restarts.

One model walks among subsets, and each that it visits is ranked among those of its size. It starts
with forward selection, so no size ends worse than that. A new leader is then polished: terms are
swapped while that lowers the error, and the sizes on either side are tried from there. A restart
replaces some terms of a polished leader at random, and swaps from there.
"""

import bisect
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import Matrix, Vector
from shrinkpath.methods import screened_model
from shrinkpath.methods.active_model import ActiveModel
from shrinkpath.methods.gram_model import model_to_grow
from shrinkpath.methods.sparse_fits import SparseFit, term_starts
from shrinkpath.methods.stepwise import best_addition, best_drop, tie_of, walk_forward
from shrinkpath.runtime.kernel import kernel
from shrinkpath.runtime.lazy import lazy
from shrinkpath.runtime.progress import Advance

# In the units of `Search.work`: the cost of a call, and of each entry that it reads.
_CALL_WORK = 60_000
_ENTRY_WORK = 2
# The search ends once this many restarts of each size in a row have gained nothing.
_PATIENCE = 12


class Subset(NamedTuple):
    norm: float
    """Of its residuals."""
    terms: tuple[int, ...]
    """Ascending, and numbered as in `ActiveModel`."""
    fit: SparseFit


class SwapSearch:
    """`leaders[size]` holds the `n_best` lowest subsets that it has met, lowest first."""

    def __init__(self, design: Design, n_best: int, advance: Advance) -> None:
        self._design, empty = design, SparseFit(np.arange(0), np.empty(0), design.variance[0])
        self.leaders = [[Subset(math.sqrt(empty.error), (), empty)]]
        self.work = 0
        self._n_best, self._advance, self._tie = n_best, advance, tie_of(design)
        self._size, self._norm = 0, self.leaders[0][0].norm
        self._unpolished: set[int] = set()
        # Pricing a factor orthonormalises its columns.
        widths = np.diff(term_starts(design.terms))
        self._factor_work = int((widths**2).sum(where=widths > 1))
        self._random = np.random.default_rng(0)
        self._paid_for: set[int] = set()
        """Terms whose entry has been charged, though the model has yet to take them."""

    @lazy
    def model(self) -> ActiveModel:
        return model_to_grow(self._design, price_drops=True)

    def extend(self, largest: int, budget: float) -> bool:
        """Select forward, which settles the sizes to search. False if the budget ended it."""
        if screened_model.applies(self._design):
            return self._extend_by_screening(largest, budget)
        while self._size < largest:
            if self.work >= budget:
                return False
            self.leaders.append([])
            if not self._add_best():
                self.leaders.pop()
                break
        return True

    def _extend_by_screening(self, largest: int, budget: float) -> bool:
        """Leaves the model empty, as a short search never comes back to the large sizes."""
        entries = (self._design.Y.shape[1] + 16) * self._design.p
        count = math.ceil(min(largest, budget / (3 * _CALL_WORK + _ENTRY_WORK * entries)))
        for fit in walk_forward(self._design, count).fits[1:]:
            self._charge(entries, calls=3)
            self._paid_for = set(fit.columns.tolist())
            self._unpolished.add(len(self.leaders))
            self.leaders.append([Subset(math.sqrt(fit.error), tuple(sorted(self._paid_for)), fit)])
        return count == largest or len(self.leaders) <= count

    def start_from(self, terms: Iterable[int]) -> None:
        """Rank a subset that was found elsewhere, and its best extension."""
        self._visit(terms)
        self._add_best()

    def improve(self, smallest: int, budget: float) -> None:
        """Lower the errors of the sizes from `smallest` on, until `self.work` passes the budget."""
        sizes, failures = range(max(smallest, 2), len(self.leaders)), 0
        while sizes and self.work < budget:
            self._unpolished &= set(sizes)
            if failures > _PATIENCE * len(sizes) and not self._unpolished:
                break
            # Small sizes come first and are drawn more often, as tuning chooses them more often.
            size = sizes[int(len(sizes) * self._random.random() ** 2)]
            if min(self._unpolished, default=math.inf) <= size:
                self._polish(min(self._unpolished))
                failures = 0
            else:
                self._restart(size)
                failures += 1
        # The budget may have ended before a gain reached the sizes above.
        for size in sizes[:-1]:
            if self.leaders[size + 1][0].norm > self.leaders[size][0].norm + self._tie:
                self.start_from(self.leaders[size][0].terms)

    def _visit(self, terms: Iterable[int]) -> None:
        wanted = set(terms)
        self._size += sum(self.model.add(term) for term in sorted(wanted & self._paid_for))
        held, self._paid_for = set(self._terms()), set()
        for term in sorted(held - wanted):
            self._drop(term)
        for term in sorted(wanted - held):
            self._add(term)
        self._rank()

    def _polish(self, size: int) -> None:
        self._visit(self.leaders[size][0].terms)
        self._swap_while_it_gains()
        self._unpolished.discard(size)
        terms = self._terms()
        self._drop_cheapest()
        self.start_from(terms)

    def _restart(self, size: int) -> None:
        terms = self.leaders[size][0].terms
        leaving = self._random.choice(terms, self._random.integers(1, size + 1), replace=False)
        self._visit(set(terms) - set(leaving.tolist()))
        while self._size < size and self._add_best(barred=leaving):
            pass
        self._swap_while_it_gains()

    def _swap_while_it_gains(self) -> None:
        while (term := self._best_swap()) >= 0:
            before = self._norm
            if not self._add(term):
                return
            self._rank()
            self._drop_cheapest()
            if self._norm >= before - self._tie:
                return

    def _best_swap(self) -> int:
        """The term of one column that gains most in the place of another such term, or -1."""
        model, k = self.model, self.model.k
        single = model.widths[model.term_of[model.order]] == 1
        directions = model.lost_directions(single[:k].nonzero()[0])
        products, squares = model.unexplained_sums()
        gains = np.zeros(len(products))
        parts = directions @ model.matrix[:k, k : len(single) + 1]
        _swap_gains(parts, products, squares, gains)
        self._charge(parts.size * (k + 24) // 8, calls=3)
        outside = model.order[k:]
        gains[~single[k:] | (squares <= model.rank_tol[outside] ** 2)] = 0.0
        best, tie = gains.max(initial=0.0), 2 * self._norm * self._tie
        return int(model.term_of[outside[gains >= best - tie].min()]) if best > tie else -1

    def _add_best(self, barred: Iterable[int] = ()) -> bool:
        gains = self.model.gains().norm
        gains[list(barred)] = math.nan
        self._charge(16 * len(gains) + self._factor_work * (len(self.model.matrix) - self.model.k))
        term = best_addition(gains, self._tie)
        if term < 0 or not self._add(term):
            return False
        self._rank()
        return True

    def _drop_cheapest(self) -> None:
        losses = self.model.losses().norm
        self._charge(4 * len(losses) + self._factor_work * self.model.k)
        self._drop(best_drop(losses, self._tie))
        self._rank()

    def _add(self, term: int) -> bool:
        self._charge(self.model.widths[term] * self.model.matrix.size)
        added = self.model.add(term)
        self._size += added
        return added

    def _drop(self, term: int) -> None:
        self._charge(self.model.widths[term] * self.model.matrix[: self.model.k].size // 2)
        self.model.drop(term)
        self._size -= 1

    def _rank(self) -> None:
        """Place the present model among the leaders. Of those that tie, the first met stays."""
        self._charge(self.model.k**2)
        fit = self.model.fit()
        self._norm = norm = math.sqrt(fit.error)
        if self._size >= len(self.leaders):
            return
        leaders = self.leaders[self._size]
        place = bisect.bisect(leaders, norm + self._tie, key=lambda leader: leader.norm)
        if place < self._n_best and self._terms() not in (leader.terms for leader in leaders):
            leaders.insert(place, Subset(norm, self._terms(), fit))
            del leaders[self._n_best :]
            if place == 0:
                self._unpolished.add(self._size)

    def _terms(self) -> tuple[int, ...]:
        return tuple(self.model.holds.nonzero()[0].tolist())

    def _charge(self, entries: int, calls: int = 1) -> None:
        work = calls * _CALL_WORK + _ENTRY_WORK * int(entries)
        self.work += work
        self._advance(work)


@kernel
def _swap_gains(parts: Matrix, products: Vector, squares: Vector, gains: Vector) -> None:
    """Raise `gains` to the fall in error from each column's best swap.

    A row of `parts` has each column's part along the direction that one drop frees, and then y's.
    """
    for i in range(len(parts)):
        part = parts[i]
        lost = part[len(gains)]
        for j in range(len(gains)):
            product = products[j] + part[j] * lost
            gain = product * product / (squares[j] + part[j] * part[j]) - lost * lost
            gains[j] = gain if gain > gains[j] else gains[j]
