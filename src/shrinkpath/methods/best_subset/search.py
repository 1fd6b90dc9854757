"""Run the branch and bound on all threads, with a result that does not depend on their number.

The search proceeds in rounds. Every task of a round starts from the same leaders and stops after
a fixed amount of work, leaving its open nodes as later tasks. Timing thus decides nothing.
"""

import itertools
import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import IndexMatrix, Indices, Matrix, Vector
from shrinkpath.linalg.simd.lanes import aligned_empty, padded
from shrinkpath.methods.best_subset import branch, leaders
from shrinkpath.methods.best_subset.bound import N_ROWS
from shrinkpath.methods.best_subset.confirm import FACTORED, N_STACK_ROWS
from shrinkpath.runtime.progress import Advance
from shrinkpath.runtime.threads import parallel_map

# Work is counted in updates of one matrix entry, of which a core does about 1e10 a second.
# Early tasks are short, so that good leaders spread soon. The longest still heed Ctrl-C in time.
_FIRST_ALLOWANCE = 20_000_000
_LONGEST_ALLOWANCE = 500_000_000
# A hasty pass may cost this many times the one before. A cheap one means an easy search.
_HASTES = (4.0, 2.0, 1.4)
_FIRST_PASS_WORK = 500_000_000
_PASS_GROWTH = 25
_TASK_WORK = 500_000
_SETUPS_PER_ALLOWANCE = 4
_TASKS_PER_ROUND = 256
# More columns than this are searched in parts, so that no p x p matrix is formed.
_PART_COLUMNS = 1024
_NONE = np.empty(0, dtype=np.int64)


class _Node(NamedTuple):
    fixed: Indices
    free: Indices


class _Goal(NamedTuple):
    smallest: int
    largest: int
    haste: float


class _Outcome(NamedTuple):
    leaders: tuple[Indices, Vector, IndexMatrix]
    """The sizes, norms and members of those that changed."""
    unfinished: list[_Node]
    work: int


class Search:
    """The leading models of each size up to `largest`, as far as `prove` has been run."""

    def __init__(self, design: Design, largest: int, n_best: int) -> None:
        self.design = design
        self.norms = np.full((largest + 1, n_best), np.inf)
        self.members = np.zeros((self.norms.size, largest), dtype=np.int64)
        self.work = 0
        self.advance: Advance = lambda work: None
        """Told of the work of each task as it ends."""
        response = design.Y[0]
        length = math.sqrt(design.variance[0]) or 1.0
        self.response = response / length
        # Column -1 stands for the response.
        self.term_of = np.append(design.terms, -1)
        self.rank_tol = np.append(design.rank_tol / design.standardizer.norms, 0.0)
        self.in_parts = design.p > _PART_COLUMNS
        self.rank, self.least = design.rank_bound, 0.0
        if not self.in_parts:
            self.vectors = np.vstack((self._columns(np.arange(design.p)), self.response))
            independent, _, rotated = design.ordered_factor
            self.rank = len(independent)
            self.least = float(np.linalg.norm(rotated[self.rank :, -1])) / length
            # Of the many models that span everything, the earliest leads.
            spanning = np.unique(self.term_of[independent])
            if len(spanning) <= largest:
                self.norms[len(spanning), 0] = self.least
                self.members[len(spanning) * n_best, : len(spanning)] = spanning

    def leaders(self, size: int) -> IndexMatrix:
        """The terms of the leading models of this size, a row each, best first."""
        top = size * self.norms.shape[1]
        return self.members[top : top + np.count_nonzero(self.norms[size] < np.inf), :size]

    def prove(self, smallest: int, largest: int, budget: float = math.inf) -> bool:
        """Settle the sizes in this range. False if `self.work` would pass the budget first."""
        # Good leaders spare most of the search, so hasty passes look for them first.
        share = _FIRST_PASS_WORK
        for haste in _HASTES if self._is_bounded(self.design.p, largest) else ():
            before = self.work
            finished = self._run(_Goal(smallest, largest, haste), min(budget, before + share))
            share = _PASS_GROWTH * (self.work - before)
            if not finished or share < _FIRST_PASS_WORK:
                break
        return self._run(_Goal(smallest, largest, 1.0), budget)

    def _run(self, goal: _Goal, budget: float) -> bool:
        n_roots, roots = self._roots(goal.largest)
        setup = self._setup_work(_PART_COLUMNS if self.in_parts else self.design.p, goal.largest)
        if self.work + n_roots * setup > budget:
            return False
        waiting: list[_Node] = []
        allowance = _FIRST_ALLOWANCE + _SETUPS_PER_ALLOWANCE * setup
        while waiting or (waiting := list(itertools.islice(roots, _TASKS_PER_ROUND))):
            if self.work >= budget:
                return False
            allowance = min(allowance, _LONGEST_ALLOWANCE + setup // 4)
            n_tasks = math.ceil(min(_TASKS_PER_ROUND, (budget - self.work) / allowance))
            outcomes = parallel_map(partial(self._explore, goal, allowance), waiting[-n_tasks:])
            del waiting[-n_tasks:]
            for outcome in outcomes:
                leaders.merge(self.norms, self.members, *outcome.leaders)
                self.work += outcome.work
                waiting += outcome.unfinished
            allowance *= 2
        return True

    def _roots(self, largest: int) -> tuple[int, Iterator[_Node]]:
        """Nodes that between them hold every model of up to `largest` terms, and their number."""
        columns = np.arange(self.design.p)
        if not self.in_parts:
            return 1, iter([_Node(_NONE, columns)])
        terms = self.term_of[:-1]
        cuts = np.searchsorted(terms, terms[:: max(1, _PART_COLUMNS // max(largest, 1))])
        blocks = np.split(columns, np.unique(cuts)[1:])
        size = min(max(largest, 1), len(blocks))
        parts = itertools.combinations(blocks, size)
        return math.comb(len(blocks), size), (_Node(_NONE, np.concatenate(part)) for part in parts)

    def _columns(self, columns: Indices) -> Matrix:
        return (self.design.take(columns) / self.design.standardizer.norms[columns]).T

    def _is_bounded(self, n_free: int, depth: int) -> bool:
        """Bounds are void without spare rows, and cost more than they save in a shallow tree."""
        return n_free < len(self.response) and depth > 3

    def _setup_work(self, n_free: int, depth: int) -> int:
        products = (depth > 1) + 3 * self._is_bounded(n_free, depth)
        return _TASK_WORK + n_free * (len(self.response) + 50) * (20 + products * n_free // 2)

    def _explore(self, goal: _Goal, allowance: int, node: _Node) -> _Outcome:
        smallest, largest, haste = goal
        m, n_rows = len(node.free), len(self.response)
        columns = np.concatenate((node.free, [-1], node.fixed))
        if self.in_parts:
            vectors = np.ascontiguousarray(self._columns(columns))
            vectors[m] = self.response
        else:
            vectors = self.vectors[columns]
        term_of = np.append(self.term_of[columns], -1)
        depth = largest - len(set(term_of[m + 1 : -1].tolist()))
        norms = self.norms[: largest + 1].copy()
        members = self.members[: norms.size].copy()

        n_levels, width = largest + 3, padded(m)
        side = width if self._is_bounded(m, depth) else 0
        unfinished = np.zeros((n_levels + branch.FAN_OUT, m), dtype=np.int64)
        stack = np.zeros((N_STACK_ROWS, n_levels), dtype=np.int64)
        stack[FACTORED] = -1
        residuals = np.empty((n_levels, n_rows))
        residuals[0] = self.response
        work = branch.explore(
            vectors,
            self.rank_tol[columns],
            term_of,
            m,
            norms,
            members,
            smallest,
            self.rank,
            self.least,
            allowance,
            haste,
            unfinished,
            stack,
            np.empty_like(vectors),  # directions
            residuals,
            np.full(n_levels, -np.inf),  # limits
            aligned_empty(largest + 1, width * width),  # products
            aligned_empty(largest + 1, N_ROWS, width),  # tables
            np.zeros((n_levels, branch.N_COUNTS), dtype=np.int64),  # counts
            np.zeros(n_levels),  # rss
            np.zeros(n_levels),  # bounds
            aligned_empty(side, side),  # inverse
            aligned_empty(side, side),  # drops
            aligned_empty(m + 1 if side else 0, n_rows),  # columns
            np.arange(float(side)),  # numbers
        )
        left = [
            _Node(
                np.concatenate((node.fixed, node.free[roles == branch.FIXED])),
                node.free[roles == branch.FREE],
            )
            for roles in unfinished[unfinished.any(axis=1)]
        ]
        changed = (members != self.members[: len(members)]).any(axis=1)
        rows = np.flatnonzero(changed | (norms != self.norms[: len(norms)]).ravel())
        found = rows // norms.shape[1], norms.ravel()[rows], members[rows]
        work += self._setup_work(m, depth)
        self.advance(work)
        return _Outcome(found, left, work)
