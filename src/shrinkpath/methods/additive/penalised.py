"""Ridge regression with a penalty for each term, set by marginal likelihood.

It needs only weighted cross-products, and knows nothing of what the columns are. Coefficient j has
the prior variance `noise * variance[j]`, so its penalty is `1 / variance[j]`.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import exprel

from shrinkpath.linalg.arrays import Indices, Mask, Matrix, Vector
from shrinkpath.linalg.cholesky import INVERTED_AT_ONCE, PANEL, cholesky, inverse_diagonal
from shrinkpath.linalg.vectors import dot, fill, gather
from shrinkpath.runtime.kernel import kernel
from shrinkpath.runtime.threads import checkpoint

# The logarithm of a term's variance is expected to lie this far from those of its kind. Terms on
# which the data say little are then treated alike, as ridge regression treats them.
_POOLING = 0.5
# The updates end when one can raise the log marginal likelihood by less than this per row.
_SMALLEST_GAIN, _MOST_UPDATES = 2e-3, 20
# A term is removed if that raises the log marginal likelihood by this much.
_CLEAR_EVIDENCE = 1.0
# No column's sum of squares exceeds its penalty by more, so that rounding cannot undo the penalty.
_LARGEST_RATIO = 1e11
_LOG_RANGE, _TINY = 30.0, 1e-12


class Problem(NamedTuple):
    """Weighted cross-products, with the unpenalised columns projected out."""

    gram: Matrix
    """Of the penalised columns, followed by others of no concern here."""
    correlation: Matrix
    """(responses, penalised columns)"""
    total: Vector
    """(responses,) sums of squares."""
    sizes: Vector
    """The penalised columns' sums of squares before the projection."""
    n: int
    """The rows less the unpenalised columns. The weights average 1."""


class Solution(NamedTuple):
    coef: Matrix
    """(responses, columns)"""
    whitened: Matrix
    """`coef` over the root of its prior variance."""
    df: Vector
    """Each column's share of the degrees of freedom, if that was asked for."""
    objective: Vector
    """(responses,) the residual sum of squares plus the penalty."""
    log_determinant: float

    @property
    def rss(self) -> Vector:
        return np.maximum(self.objective - np.vecdot(self.whitened, self.whitened), 0.0)


class Prior(NamedTuple):
    """Column j has the variance `shape[j] * exp(level[term[j]])`."""

    shape: Vector
    term: Indices
    level: Vector
    kind: Indices
    """Of each term."""

    @property
    def variance(self) -> Vector:
        return self.shape * np.exp(self.level)[self.term]

    @property
    def offsets(self) -> Vector:
        """Each level less the mean of its kind."""
        sums, counts = np.bincount(self.kind, self.level), np.bincount(self.kind)
        return self.level - sums[self.kind] / counts[self.kind]


def solve(problem: Problem, variance: Vector, with_df: bool) -> Solution:
    """Columns without variance take no time."""
    checkpoint()
    scales = np.sqrt(variance / (1 + variance * problem.sizes / _LARGEST_RATIO))
    (live,), right = scales.nonzero(), problem.correlation * scales
    size = len(live)
    whitened, df = right.copy(), np.zeros(len(variance) if with_df else 0)
    factor = np.empty((size, size + len(right)))
    work = np.empty(size), np.empty((size, INVERTED_AT_ONCE))
    log_determinant = _solve(problem.gram, scales, live, whitened, df, factor, *work)
    if math.isnan(log_determinant):
        raise FloatingPointError("The penalised cross-products are not positive definite.")
    objective = np.maximum(problem.total - np.vecdot(whitened, right), _TINY * problem.total)
    return Solution(whitened * scales, whitened, df, objective, log_determinant)


def learn(problem: Problem, prior: Prior) -> tuple[Prior, Solution]:
    """Raise the marginal likelihood from these levels on. Returns the best, with its solution."""
    solution = solve(problem, prior.variance, with_df=True)
    n_varying = np.count_nonzero(problem.total)
    if not n_varying or not len(prior.level):
        return prior, solution
    evidence = _evidence(problem, prior, solution)
    smallest = _SMALLEST_GAIN * problem.n * n_varying
    for _ in range(_MOST_UPDATES):
        moved, promised = update(problem, prior, solution)
        if promised < smallest:
            break
        found = solve(problem, moved.variance, with_df=True)
        gain = _evidence(problem, moved, found) - evidence
        if gain > 0:
            prior, solution, evidence = moved, found, evidence + gain
        if gain < smallest:
            break
    return prior, solution


def prune(
    problem: Problem, prior: Prior, solution: Solution, optional: Mask
) -> tuple[Prior, Solution]:
    """Remove those of the `optional` terms that the data clearly do better without.

    Pooling would otherwise make a useless term as flexible as the useful ones of its kind.
    """
    varying = problem.total > 0
    squares = problem.n / solution.objective[varying] @ solution.whitened[varying] ** 2
    # What each column adds to the log marginal likelihood, were it unrelated to its term's others.
    shrinkage = np.maximum(1 - solution.df, _TINY)
    support = (squares / shrinkage + varying.sum() * np.log(shrinkage)) / 2
    useless = optional & (np.bincount(prior.term, support, len(optional)) < -_CLEAR_EVIDENCE)
    if not useless.any():
        return prior, solution
    without = Prior(
        prior.shape * ~useless[prior.term],
        prior.term,
        np.where(useless, 0.0, prior.level),
        np.where(useless, prior.kind.max() + 1, prior.kind),
    )
    pruned = learn(problem, without)
    # Terms that stand in for each other may each be useless, but not all at once.
    better = _evidence(problem, *pruned) > _evidence(problem, prior, solution)
    return pruned if better else (prior, solution)


def _evidence(problem: Problem, prior: Prior, solution: Solution) -> float:
    """The log marginal likelihood at the best noise variances, less the price of unlike levels."""
    logs, offsets = np.log(solution.objective[problem.total > 0]), prior.offsets
    misfit = problem.n * logs.sum() + len(logs) * solution.log_determinant
    return -(misfit + offsets @ offsets / _POOLING**2) / 2


def update(problem: Problem, prior: Prior, solution: Solution) -> tuple[Prior, float]:
    """A step of MacKay's update, which is Fellner and Schall's for penalties that do not overlap.

    At the optimum a term's whitened coefficients have a sum of squares equal to its df. Each kind
    moves by the ratio of the two, and then each term as far as the pooling lets it. Also returns
    what the step would gain if the slope of the log marginal likelihood held.
    """
    shape, term, level, kind = prior
    varying = problem.total > 0
    precisions = problem.n / solution.objective[varying]
    squares = np.bincount(term, precisions @ solution.whitened[varying] ** 2, len(level)) + _TINY
    df = np.maximum(len(precisions) * np.bincount(term, solution.df, len(level)), _TINY)
    common = np.bincount(kind, squares)[kind] / np.bincount(kind, df)[kind]
    own = np.log(squares / (df * common))
    # With this curvature, `information * own` is the slope of the log marginal likelihood.
    information = df * common * exprel(own) / 2
    pooling = prior.offsets / _POOLING**2
    step = np.log(common) + (information * own - pooling) / (information + 1 / _POOLING**2)
    moved = np.minimum(np.maximum(level + step, -_LOG_RANGE), _LOG_RANGE)
    return Prior(shape, term, moved, kind), ((squares - df) / 2 - pooling) @ (moved - level)


# fmt: off


@kernel
def _solve(gram: Matrix, scales: Vector, live: Indices, right: Matrix, df: Vector, factor: Matrix,
           vector: Vector, work: Matrix) -> float:
    """Overwrite `right` with its product by the inverse of `I + scales * gram * scales`.

    Only the `live` columns have a scale. Fills `df`, unless it is empty, with 1 less that inverse's
    diagonal. Returns the log determinant or NaN.
    """
    size = len(live)
    gather(vector, scales, live)
    for i in range(size):
        row, source, scale = factor[i, i:], gram[live[i]], vector[i]
        columns, others = live[i:], vector[i:]
        for j in range(size - i):
            row[j] = scale * source[np.uint64(columns[j])] * others[j]
        row[0] += 1.0
        fill(factor[i, max(i - PANEL, 0) : i], 0.0)
        for k in range(len(right)):
            factor[i, size + k] = right[k, live[i]]
    if not cholesky(factor, 0, size, size + len(right)):
        return math.nan
    for k in range(len(right)):
        for i in range(size - 1, -1, -1):
            known = dot(vector[i + 1 :], factor[i, i + 1 :])
            right[k, live[i]] = vector[i] = (factor[i, size + k] - known) / factor[i, i]
    inverse_diagonal(factor, size, 0, vector[: len(df)], work)
    log_determinant = 0.0
    for i in range(size):
        log_determinant += 2 * math.log(factor[i, i])
        if len(df):
            df[live[i]] = 1 - vector[i]
    return log_determinant
