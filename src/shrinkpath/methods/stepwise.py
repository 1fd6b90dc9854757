"""Forward, backward and two-way stepwise selection (ESL 3.3.2)."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.families.base import Family
from shrinkpath.linalg.arrays import Vector
from shrinkpath.methods import nested, screened_model
from shrinkpath.methods.active_model import ActiveModel, Changes
from shrinkpath.methods.family_model import FamilyModel, joined
from shrinkpath.methods.family_problem import FamilyPath
from shrinkpath.methods.generalised import for_family
from shrinkpath.methods.gram_model import model_to_grow
from shrinkpath.methods.path import DesignPath, Method, NotApplicable
from shrinkpath.methods.screened_model import ScreenedModel
from shrinkpath.methods.sparse_fits import path_of

# Moves tie if the changes in the fit are this close, relative to the response. Then the earliest
# term enters, or the latest leaves.
_TIE = 1e-12
# Scores tie if this close, relative to their size, and a tie is no improvement.
_SCORE_TIE = 1e-11
# Among many additions, those that gain less than this share of the best are seldom worth scoring.
_NEAR_BEST = 0.9
_ALWAYS_SCORED = 200
_NO_MOVES = Changes(np.empty(0), np.empty(0))


@dataclass(frozen=True)
class Walk(DesignPath):
    """A path that keeps the whole search's history, whichever of its fits are taken."""

    history: list[tuple[int, int]] = field(default_factory=list)
    """In the order made: +1 or -1, and the user's first column of the term that moved."""


@dataclass(frozen=True)
class FamilyWalk(Walk, FamilyPath):
    """A walk under another loss."""


class _Walker:
    """Moves terms and records the fits on the way."""

    def __init__(self, design: Design, drops: bool, from_full: bool) -> None:
        if from_full and design.rank_bound < design.p:
            where = " in a training fold" if design.n < design.sample.count else ""
            raise NotApplicable(
                "Backward selection starts from least squares on all columns, which "
                f"n = {design.n} rows{where} cannot fit with "
                f"p = {design.p + len(design.standardizer.kept)} columns. Search forward instead."
            )
        self.design, self.drops = design, drops
        self.model: ActiveModel | ScreenedModel | FamilyModel
        plain = design.sample.is_least_squares
        if from_full or not plain:
            self.model = (
                ActiveModel.of(design, design.terms, drops) if plain else FamilyModel(design)
            )
            if from_full:
                self.model.add_all()
        elif screened_model.applies(design):
            self.model = ScreenedModel(design, drops, tie_of(design))
        else:
            self.model = model_to_grow(design, drops)
        model = self.model
        self.first_size = int(np.count_nonzero(model.holds))
        self.first_columns = design.standardizer.columns[model.starts[:-1]]
        self.fits: list[Any] = [model.fit()]
        self.history: list[tuple[int, int]] = []

    def gains(self) -> Changes:
        try:
            return self.model.gains()
        except screened_model.Blunt:
            held = self.fits[-1].columns
            self.model = ActiveModel.of(self.design, self.design.terms, self.drops)
            for term in held:
                self.model.add(term)
            return self.model.gains()

    def move(self, term: int) -> None:
        leaving = self.model.holds[term]
        if leaving:
            self.model.drop(term)
        else:
            self.model.add(term)
        self.fits.append(self.model.fit())
        self.history.append((-1 if leaving else 1, int(self.first_columns[term])))

    def walk(self, reverse: bool = False) -> Walk:
        fits = self.fits[::-1] if reverse else self.fits
        path = joined(fits) if isinstance(self.model, FamilyModel) else path_of(fits)
        return _with_history(path, self.history, self.first_size, reverse)


def walk_forward(design: Design, count: int) -> _Walker:
    walker, tie = _Walker(design, drops=False, from_full=False), tie_of(design)
    for _ in range(count):
        term = best_addition(walker.gains().norm, tie)
        if term < 0:
            break
        walker.move(term)
    return walker


def tie_of(design: Design) -> float:
    return _TIE * math.sqrt(design.variance[0])


def best_addition(gains: Vector, tie: float) -> int:
    """The earliest term of those that gain most, or -1 if none can enter."""
    best = np.fmax.reduce(gains, initial=-1.0)
    return int((gains >= best - tie).argmax()) if best >= 0 else -1


def best_drop(losses: Vector, tie: float) -> int:
    """The latest term of those that lose least."""
    return int((losses <= np.fmin.reduce(losses) + tie).nonzero()[0][-1])


def _with_history(
    path: DesignPath, history: list[tuple[int, int]], first_size: int, reverse: bool
) -> Walk:
    """Give each fit its size and the move that led to it. If `reverse`, the last came first."""
    move, moved = np.array([(0, -1), *history]).T
    details = {"move": move, "moved": moved, "k": first_size + move.cumsum()}
    per_fit = {
        name: array[:: -1 if reverse else 1][: len(path.df)] for name, array in details.items()
    }
    kind = FamilyWalk if isinstance(path, FamilyPath) else Walk
    return kind(**vars(replace(path, per_fit=path.per_fit | per_fit)), history=history)


@dataclass(frozen=True)
class Forward(Method):
    """Add the term that lowers the error most, until none adds anything."""

    largest: int = sys.maxsize

    def first_values(self, design: Design, count: int) -> Vector:
        return np.arange(min(count, self.largest + 1), dtype=float)

    def path(self, design: Design, values: Vector | None = None) -> DesignPath:
        count, tie = self.largest if values is None else int(values[-1]), tie_of(design)
        if design.sample.is_least_squares and nested.applies(design):
            order = nested.entry_order(design, count, tie)
            history = [(1, column) for column in design.standardizer.columns[order].tolist()]
            path = nested.nested_fits(design, order)
            return _with_history(path, history, 0, reverse=False).at_counts(values)
        return walk_forward(design, count).walk().at_counts(values)


@dataclass(frozen=True)
class Backward(Method):
    """From all the terms that add something, drop the one that raises the error least."""

    def path(self, design: Design, values: Vector | None = None) -> DesignPath:
        tie = tie_of(design)
        if design.sample.is_least_squares and nested.applies(design):
            order = nested.exit_order(design, tie)
            history = [(-1, column) for column in design.standardizer.columns[order].tolist()]
            largest = design.p if values is None else int(min(values[-1], design.p))
            path = nested.nested_fits(design, order[::-1][:largest].copy())
            return _with_history(path, history, design.p, reverse=True).at_counts(values)
        walker = _Walker(design, drops=True, from_full=True)
        for _ in range(walker.first_size):
            walker.move(best_drop(walker.model.losses().norm, tie))
        return walker.walk(reverse=True).at_counts(values)


@dataclass(frozen=True)
class BothWays(Method):
    """Make the move that lowers a score most, until none does. Values count the moves."""

    scorer: Callable[[Design], Callable[[Vector, Vector], Vector]]
    """Gives the function that scores models by their errors and degrees of freedom."""
    adds: bool = True
    drops: bool = True
    from_full: bool = False

    def first_values(self, design: Design, count: int) -> Vector:
        return np.arange(count, dtype=float)

    def path(self, design: Design, values: Vector | None = None) -> DesignPath:
        walker, score = _Walker(design, self.drops, self.from_full), self.scorer(design)
        # Rounding could otherwise make a move and its reverse both look like gains.
        visited = set()
        while values is None or len(walker.history) < values[-1]:
            visited.add(walker.model.holds.tobytes())
            term = self._best_move(walker, score)
            if term < 0:
                break
            after = walker.model.holds.copy()
            after[term] ^= True
            if after.tobytes() in visited:
                break
            walker.move(term)
        return walker.walk().at_counts(values)

    def _best_move(self, walker: _Walker, score: Callable[[Vector, Vector], Vector]) -> int:
        """The term to move, or -1 if no move lowers the score."""
        gains = walker.gains() if self.adds else _NO_MOVES
        model, error = walker.model, float(np.sum(walker.fits[-1].error))
        losses = model.losses() if self.drops else _NO_MOVES
        held = (losses.norm >= 0).nonzero()[0][::-1]
        many = len(gains.norm) > _ALWAYS_SCORED
        best_column = np.fmax.reduce(gains.norm[gains.rank == 1], initial=0.0) if many else 0.0
        for least in (_NEAR_BEST * best_column, 0.0):
            # The present model comes first, then drops from the latest term back, then additions.
            # Last is a column that gains `least`: if that loses, so do all the terms left out.
            new, first = (gains.norm >= least).nonzero()[0], 1 + len(held)
            change, rank = np.zeros(first + len(new) + 1), np.zeros(first + len(new) + 1)
            change[1:first], rank[1:first] = losses.norm[held] ** 2, -losses.rank[held]
            change[first:-1], rank[first:-1] = -(gains.norm[new] ** 2), gains.rank[new]
            change[-1], rank[-1] = -(least**2), 1.0
            scores = score(error + change, model.k + rank)
            best = np.fmin.reduce(scores[:-1])
            tied = scores <= best + _SCORE_TIE * abs(best)
            if not tied[-1]:
                break
        choice = int(tied.argmax())
        return int(new[choice - first] if choice >= first else held[choice - 1] if choice else -1)


@for_family.register
def _any_loss(method: Forward | Backward | BothWays, family: Family) -> Method:
    """They find the family in the design's sample."""
    return method
