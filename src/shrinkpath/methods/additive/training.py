"""What one training set learns: each term's penalty, and the pairs."""

import math
from collections.abc import Collection, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from shrinkpath.design.options import DesignOptions
from shrinkpath.linalg.arrays import Indices, Matrix, Stack, Vector
from shrinkpath.methods.additive.expansion import Block, CrossProducts
from shrinkpath.methods.additive.penalised import (
    Prior,
    Problem,
    Solution,
    learn,
    prune,
    solve,
    update,
)
from shrinkpath.methods.additive.screening import screen

# The kinds of term, whose variances are pooled.
_PAIR, _CURVE, _SLOPE, _OTHER = range(4)
# Pairs are sought among this many inputs: those with the largest effects of their own.
_MOST_PAIRED_INPUTS = 20
_MOST_ROUNDS = 6
# Another round follows only one that lowered the residual sum of squares by this share.
_WORTHWHILE = 0.04
_MOST_PAIR_COLUMNS = 480
_LEAST_PAIR_DF = 0.5
# Pairs have many more rough columns than curves have, so less is expected of each.
_PAIR_DECAY = 1.5
_EXACT_FIT = 1e-9
# The other terms feel only this power of alpha, so curves straighten long before lines flatten.
_FADING = 0.25
# A column of a curve or pair is left out once alpha allows it fewer degrees of freedom than this.
_NEGLIGIBLE_DF = 1e-3


class Learnt(NamedTuple):
    """The terms are the pairs, the curves and then the sample's own."""

    pairs: tuple[Block, ...]
    prior: Prior
    solution: Solution
    straight: Vector
    """The levels of the sample's own terms in a model without curves."""


class Fits(NamedTuple):
    """m fits. Their columns are those of `Expansion`, as far as the ones."""

    coef: Stack
    error: Vector
    df: Matrix
    """(m, terms), or NaN if not asked for."""


class Training:
    def __init__(
        self, products: CrossProducts, folds: Sequence[int], options: DesignOptions
    ) -> None:
        self.products, self.expansion = products, products.expansion
        self.weights = np.zeros(len(products.rows.weights))
        for fold in folds:
            span = slice(*products.spans[fold])
            self.weights[span] = products.rows.weights[span]
        self.n = int(np.count_nonzero(self.weights))
        self._multipliers = np.zeros(len(products.spans))
        self._multipliers[list(folds)] = unit = self.n / self.weights.sum()
        self.weights *= unit
        self._main = products.main(self._multipliers)
        # Positions count from the end, where pairs do not move them.
        columns, ones = self.expansion.columns, -self.expansion.n_responses - 1
        self._is_kept = np.isin(columns, options.keep) if options.keep else columns < 0
        kept = np.flatnonzero(self._is_kept) - len(columns) + ones
        self._fixed: Indices = np.append(kept, ones) if options.fit_intercept else kept
        self._posed: tuple[tuple[Block, ...], Problem, Matrix] | None = None

    def additive(self) -> Learnt:
        expansion = self.expansion
        curves = [expansion.bases[curve.second] for curve in expansion.curves]
        terms, linear = np.unique(expansion.terms, return_inverse=True)
        curved = {basis.input.term for basis in curves}
        kind = [_CURVE] * len(curves) + [_SLOPE if t in curved else _OTHER for t in terms.tolist()]
        widths = [basis.width for basis in curves]
        prior = Prior(
            np.concatenate([*(basis.spread**2 for basis in curves), ~self._is_kept], dtype=float),
            np.append(np.repeat(np.arange(len(curves)), widths), len(curves) + linear),
            np.full(len(kind), -np.log(max(len(terms), 1))),
            np.array(kind, dtype=np.int64),
        )
        problem, own = self._pose(())[0], slice(sum(widths), None)
        gram, correlation, total, sizes, n = problem
        lines = Problem(gram[own, own].copy(), correlation[:, own], total, sizes[own], n)
        rest = slice(len(curves), None)
        alone = learn(lines, Prior(prior.shape[own], linear, prior.level[rest], prior.kind[rest]))
        return Learnt((), *learn(problem, prior), alone[0].level)

    def with_pairs(
        self, learnt: Learnt, barred: Collection[frozenset[int]], copies: int = 1
    ) -> Learnt:
        """Add pairs in rounds, each scored against the residuals of the last.

        `barred` has the terms of the pairs that are not on offer. Each column takes the room of
        `copies`, if the fit is to solve for so many coefficients of it together.
        """
        candidates, additive = self._candidates(learnt, barred), learnt
        pairs, prior, total = learnt.pairs, learnt.prior, self._pose(())[0].total
        for _ in range(_MOST_ROUNDS if candidates else 0):
            before = learnt.solution.rss
            if not (inexact := before > _EXACT_FIT * total).any():
                break
            residuals = self._residuals(learnt)[inexact]
            offered = candidates + self._crossings(pairs)
            room = _MOST_PAIR_COLUMNS // copies
            if not (gains := screen(self.products, offered, pairs, residuals, self.weights, room)):
                break
            grown = tuple(sorted({pair.inputs: pair for pair in (*pairs, *gains)}.values()))
            levels = {
                pair.inputs: math.log(gain / residuals.shape[0] / self.n)
                for pair, gain in gains.items()
            }
            prior, problem = self._replace_pairs(prior, pairs, grown, levels), self._pose(grown)[0]
            # One update a round is enough to steer the search. The last fit gets all it needs.
            learnt = Learnt(grown, prior, solve(problem, prior.variance, True), learnt.straight)
            df = np.bincount(prior.term, learnt.solution.df)
            pairs = tuple(pair for k, pair in enumerate(grown) if df[k] >= _LEAST_PAIR_DF)
            prior = self._replace_pairs(
                update(problem, prior, learnt.solution)[0], grown, pairs, {}
            )
            if np.mean(learnt.solution.rss[inexact] / before[inexact]) > 1 - _WORTHWHILE:
                break
        if not pairs:
            return additive
        return Learnt(pairs, *learn(self._pose(pairs)[0], prior), additive.straight)

    def pruned(self, learnt: Learnt) -> Learnt:
        """Without the curves that are clearly straight."""
        pairs, prior, solution, straight = learnt
        found = prune(self._pose(pairs)[0], prior, solution, prior.kind == _CURVE)
        return Learnt(pairs, *found, straight)

    def variances(self, learnt: Learnt, alphas: Vector) -> Matrix:
        """Alpha multiplies the penalties of curves and pairs, and its fourth root the others.

        The curves may have taken over the work of the lines. So as they fade, the other terms move
        towards the penalties that they would have alone. Each alpha gives a row.
        """
        prior, alpha = learnt.prior, alphas[:, None]
        first = len(prior.level) - len(learnt.straight)
        level, kept = prior.level - np.log(alpha), np.maximum(alpha, 1.0) ** -_FADING
        own = kept * prior.level[first:] + (1 - kept) * learnt.straight
        level[..., first:] = own - _FADING * np.log(alpha)
        variances = prior.shape * np.exp(level).take(prior.term, axis=-1)
        faded = (variances * self._pose(learnt.pairs)[0].sizes < _NEGLIGIBLE_DF) & (alpha != 1)
        return np.where(faded & (prior.kind <= _CURVE)[prior.term], 0.0, variances)

    def fits(self, learnt: Learnt, alphas: Vector, with_df: bool) -> Fits:
        problem, prior = self._pose(learnt.pairs)[0], learnt.prior
        variances = self.variances(learnt, alphas)
        solutions = [
            learnt.solution if alpha == 1 else solve(problem, variance, with_df)
            for alpha, variance in zip(alphas.tolist(), variances, strict=True)
        ]
        df = np.full((len(alphas), len(prior.kind)), np.nan)
        for row, solution in zip(df, solutions if with_df else (), strict=False):
            row[:] = np.maximum(np.bincount(prior.term, solution.df, len(row)), 0.0)
        coef = self._completed(learnt.pairs, np.array([found.coef for found in solutions]))
        return Fits(coef, np.array([found.rss.sum() for found in solutions]) / self.n, df)

    def _pose(self, pairs: tuple[Block, ...]) -> tuple[Problem, Matrix]:
        """The problem, and the coefficients of every column on the unpenalised ones."""
        if self._posed is None or self._posed[0] != pairs:
            gram = self.products.with_pairs(self._main, pairs, self._multipliers)
            sizes, responses = gram.diagonal().copy(), self.expansion.n_responses
            whitening = _whitening(gram[self._fixed][:, self._fixed])
            loadings = whitening @ gram[self._fixed]
            gram -= np.dot(loadings.T, loadings.copy())
            total = gram.diagonal()[-responses:]
            total = np.where(total > 1e-14 * sizes[-responses:], total, 0.0)
            size, n = len(gram) - responses - 1, max(self.n - len(whitening), 1)
            correlation = gram[-responses:, :size] * (total > 0)[:, None]
            problem = Problem(gram, correlation, total, sizes[:size], n)
            self._posed = pairs, problem, whitening.T @ loadings
        return self._posed[1:]

    def _completed(self, pairs: tuple[Block, ...], coef: Stack) -> Stack:
        """With the coefficients of the unpenalised columns filled in."""
        regression, size = self._pose(pairs)[1], coef.shape[2]
        whole = np.zeros((*coef.shape[:2], size + 1))
        whole[..., :size] = coef
        fixed = regression[:, size + 1 :].T - coef @ regression[:, :size].T
        whole[..., self._fixed + self.expansion.n_responses] = fixed
        return whole

    def _residuals(self, learnt: Learnt) -> Matrix:
        rows, coef = self.products.rows, self._completed(learnt.pairs, learnt.solution.coef[None])
        fitted = self.expansion.combine(rows, learnt.pairs, coef[0])
        return np.subtract(rows.linear[:, -len(fitted) :].T, fitted, out=fitted)

    def _candidates(
        self, learnt: Learnt, barred: Collection[frozenset[int]]
    ) -> list[tuple[int, int, int]]:
        """The input with more functions comes second, which makes the kernels' loops long."""
        bases = self.expansion.bases
        inputs = list(range(len(bases)))
        if len(inputs) > _MOST_PAIRED_INPUTS:
            effects = self._effects(learnt)
            inputs.sort(key=lambda j: -effects[bases[j].input.term])
        inputs = sorted(inputs[:_MOST_PAIRED_INPUTS], key=lambda j: (bases[j].width, j))
        return [
            (a, b, -1)
            for a, b in combinations(inputs, 2)
            if not barred or {bases[a].input.term, bases[b].input.term} not in barred
        ]

    def _crossings(self, pairs: tuple[Block, ...]) -> list[tuple[int, int, int]]:
        """Two pairs that share an input suggest all three together, if one is two-valued."""
        widths, found = [basis.width for basis in self.expansion.bases], set()
        for one, other in combinations([pair[:2] for pair in pairs if pair.by < 0], 2):
            if len(inputs := {*one, *other}) == 3:
                (width, by), (_, a), (_, b) = sorted((widths[j], j) for j in inputs)
                if width == 1:
                    found.add((a, b, by))
        return sorted(found)

    def _effects(self, learnt: Learnt) -> Vector:
        """For each of the sample's terms, the variation of its part of an additive fit."""
        expansion, problem = self.expansion, self._pose(())[0]
        owners = [np.full(c.size, expansion.bases[c.second].input.term) for c in expansion.curves]
        owner, coef = np.concatenate([*owners, expansion.terms]), learnt.solution.coef
        within = problem.gram[: len(owner), : len(owner)] * (owner == owner[:, None])
        shares = 1 / np.where(problem.total > 0, problem.total, np.inf) @ (coef @ within * coef)
        shares[len(owner) - len(self._is_kept) :][self._is_kept] = np.inf
        return np.bincount(owner, shares, expansion.bases[-1].input.term + 1).astype(float)

    def _replace_pairs(
        self,
        prior: Prior,
        old: tuple[Block, ...],
        pairs: tuple[Block, ...],
        first_levels: dict[tuple[int, int, int], float],
    ) -> Prior:
        """A pair that was there before keeps its level, whatever its new size."""
        if pairs == old:
            return prior
        (shape, term, level, kind), bases = prior, self.expansion.bases
        n_terms, n_columns = len(old), sum(pair.size for pair in old)
        known = first_levels | {pair.inputs: level[k] for k, pair in enumerate(old)}
        shapes = [
            np.outer(bases[a].spread[:height], bases[b].spread[:width]).ravel() ** (2 * _PAIR_DECAY)
            for a, b, height, width, _ in pairs
        ]
        own = [np.full(pair.size, k) for k, pair in enumerate(pairs)]
        return Prior(
            np.concatenate([*(part / part.sum() for part in shapes), shape[n_columns:]]),
            np.concatenate([*own, term[n_columns:] + (len(pairs) - n_terms)]),
            np.append([known[pair.inputs] for pair in pairs], level[n_terms:]),
            np.append(np.full(len(pairs), _PAIR), kind[n_terms:]),
        )


def _whitening(gram: Matrix) -> Matrix:
    """Rows that combine these columns into orthonormal ones, as many as are independent."""
    lengths = np.sqrt(gram.diagonal())
    lengths[lengths == 0] = np.inf
    if len(gram) <= 1:
        return np.diag(1 / lengths)
    variances, directions = np.linalg.eigh(gram / lengths / lengths[:, None])
    independent = variances > 1e-11 * variances[-1]
    return (directions[:, independent] / np.sqrt(variances[independent])).T / lengths
