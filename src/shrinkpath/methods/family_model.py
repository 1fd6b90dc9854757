"""An unpenalised model of any family that terms enter and leave, by refitting.

Moves are chosen on their exact deviances. Bounds on those spare most of the refits.
"""

from typing import Any

import numpy as np
from scipy import sparse

from shrinkpath.design.base import Design
from shrinkpath.design.model_matrix import ModelMatrix
from shrinkpath.design.sample import dense
from shrinkpath.families.quantile import Quantile
from shrinkpath.linalg.arrays import Indices, Mask, Matrix, Vector
from shrinkpath.linalg.qr_update import independent_factor
from shrinkpath.methods.active_model import Changes
from shrinkpath.methods.family_problem import FamilyPath, with_scale
from shrinkpath.methods.sparse_fits import term_starts
from shrinkpath.methods.unpenalised import unpenalised_fit
from shrinkpath.runtime.threads import checkpoint

# Where `_is_near` holds, a term gains less than this many times its score statistic.
_MARGIN = 3.0
# Of each width, only this many terms with the highest score statistics are considered.
_MOST_ADDITIONS = 64
# With less than this share of the first deviance left, the rows are fitted exactly.
_EXACT = 1e-9
_LEAST_CURVATURE = 1e-10


class FamilyModel:
    """It offers what `ActiveModel` does, with the mean deviance as the error."""

    def __init__(self, design: Design) -> None:
        self.design, self.data = design, ModelMatrix(design)
        self.family = with_scale(design.sample.family, design, self.data)
        self.starts = term_starts(design.terms)
        self.widths = np.diff(self.starts)
        self.holds = np.zeros(len(self.widths), dtype=bool)
        self._floors = np.zeros(len(self.widths))
        """The error that dropping each term once gave. Dropping others since cannot lower it."""
        self._tried: dict[int, FamilyPath] = {}
        self._fit = self._refit(self.holds)
        self._exact = _EXACT * self._fit.error[0]

    @property
    def k(self) -> float:
        return float(self._fit.df[0])

    def fit(self) -> FamilyPath:
        return self._fit

    def add_all(self) -> None:
        """Add every term, except those that add nothing to earlier ones."""
        independent = self.design.ordered_factor[0]
        self.holds[self.starts.searchsorted(independent, side="right") - 1] = True
        self._fit = self._refit(self.holds)

    def add(self, term: int) -> None:
        self._floors[:] = 0.0
        self._move(term)

    def drop(self, term: int) -> None:
        self._move(term)

    def _move(self, term: int) -> None:
        self._fit, self._tried = self._moved(term), {}
        self.holds[term] ^= True

    def gains(self) -> Changes:
        changes = Changes(*np.full((2, len(self.holds)), np.nan))
        if self._fit.error[0] <= self._exact or len(self._fit.columns) == self.design.rank_bound:
            return changes
        held, curvatures, residuals = self._linearised()
        guesses, basis = self._guess_gains(held, curvatures, residuals)
        for terms in self._by_width(~self.holds):
            best, count = 0.0, 0
            for term in terms[np.argsort(-guesses[terms], kind="stable")]:
                if count == _MOST_ADDITIONS:
                    break
                if _MARGIN * guesses[term] < best and self._is_near(
                    term, basis, curvatures, residuals
                ):
                    count += 1
                elif (new := self._moved(term)).df[0] > self.k:
                    gain = max(self._fit.error[0] - new.error[0], 0.0)
                    changes.norm[term], changes.rank[term] = np.sqrt(gain), new.df[0] - self.k
                    best, count = max(best, gain), count + 1
        return changes

    def losses(self) -> Changes:
        changes, error = Changes(*np.full((2, len(self.holds)), np.nan)), self._fit.error[0]
        for terms in self._by_width(self.holds):
            best = np.inf
            for term in terms[np.argsort(self._floors[terms], kind="stable")]:
                if self._floors[term] > best + self._exact:
                    break
                new = self._moved(term)
                changes.norm[term] = np.sqrt(max(new.error[0] - error, 0.0))
                changes.rank[term], self._floors[term] = self.k - new.df[0], new.error[0]
                best = min(best, new.error[0])
        return changes

    def _by_width(self, chosen: Mask) -> list[Indices]:
        """A criterion may prefer any width, so each has its own best move."""
        return [np.flatnonzero(chosen & (self.widths == w)) for w in np.unique(self.widths[chosen])]

    def _moved(self, term: int) -> FamilyPath:
        if term not in self._tried:
            self._tried[term] = self._refit(self.holds ^ (np.arange(len(self.holds)) == term))
        return self._tried[term]

    def _independent(self, holds: Mask) -> Indices:
        design, columns = self.design, np.flatnonzero(holds.repeat(self.widths))
        if design.well_conditioned or not len(columns):
            return columns
        found = independent_factor(design.take(columns), design.rank_tol[columns])[0]
        return np.sort(columns[found[: design.rank_bound]])

    def _refit(self, holds: Mask) -> FamilyPath:
        checkpoint()
        return unpenalised_fit(self.design, self.family, self._independent(holds), self.data)

    def _linearised(self) -> tuple[Matrix, Matrix, Matrix]:
        """The model's columns, and each response's weighted curvature and residual by row."""
        data, fit, f = self.data, self._fit, self.design.n_fixed
        eta = fit.predictor(self.design)(self.design.sample, data.rows)[0]
        curvature = self.family.curvature(data.Y, eta)
        if isinstance(self.family, Quantile):  # the density of the noise, if it were Laplace's
            curvature += 2 * self.family.level * (1 - self.family.level) / (fit.error[0] or 1.0)
        curvature = np.maximum(curvature, _LEAST_CURVATURE * curvature.max()) * data.shares
        held = dense(data.matrix[:, np.append(np.arange(f), f + fit.columns)])
        return held, curvature, self.family.residual(data.Y, eta) * data.shares

    def _is_near(self, term: int, basis: Matrix, curvatures: Matrix, residuals: Matrix) -> bool:
        """Whether the Newton step that adds this term moves no row's eta by more than 1.

        With a logit or log link, the term then gains at most twice its score statistic.
        """
        if self.family.link_name == "identity" or len(curvatures) > 1:
            return False
        roots, at = (
            np.sqrt(curvatures[0]),
            slice(*self.design.n_fixed + self.starts[term : term + 2]),
        )
        own = dense(self.data.matrix[:, at]) * roots[:, None]
        own -= basis @ (basis.T @ own)
        step = own @ np.linalg.lstsq(own, residuals[0] / roots)[0]
        return bool((np.abs(step) <= roots).all())

    def _guess_gains(
        self, held: Matrix, curvatures: Matrix, residuals: Matrix
    ) -> tuple[Vector, Matrix]:
        """Score statistics, taking classes one at a time, and the model's weighted basis."""
        X, gains = self.data.matrix[:, self.design.n_fixed :], np.zeros(len(self.holds))
        for curvature, residual in zip(curvatures, residuals, strict=True):
            roots = np.sqrt(curvature)[:, None]
            basis = np.linalg.qr(held * roots)[0]
            loadings = (basis * roots).T @ X
            gradient = residual @ X - (residual / roots[:, 0]) @ basis @ loadings
            squares = _squares(X, curvature)
            left = np.maximum(squares - np.vecdot(loadings.T, loadings.T), 1e-12 * squares)
            found = (gradient**2 / left)[self.starts[:-1]]
            for term in np.flatnonzero(~self.holds & (self.widths > 1)):
                at = slice(*self.starts[term : term + 2])
                own = dense(X[:, at]) * roots - basis @ loadings[:, at]
                found[term] = gradient[at] @ np.linalg.lstsq(own.T @ own, gradient[at])[0]
            gains += found
        return gains, basis


def _squares(X: Any, weights: Vector) -> Vector:
    return weights @ X.power(2) if sparse.issparse(X) else np.einsum("i,ij,ij->j", weights, X, X)


def joined(fits: list[FamilyPath]) -> FamilyPath:
    """The path of these single fits, counted from 0."""
    columns = np.unique(np.concatenate([fit.columns for fit in fits]))
    coef = np.zeros((len(fits), fits[0].coef.shape[1], len(columns)))
    for row, fit in zip(coef, fits, strict=True):
        row[:, columns.searchsorted(fit.columns)] = fit.coef[0]
    error, df = np.array([(fit.error[0], fit.df[0]) for fit in fits]).T
    per_fit = {"fixed": np.concatenate([fit.per_fit["fixed"] for fit in fits])}
    counts = np.arange(len(fits), dtype=float)
    return FamilyPath(counts, columns, coef, error, df, per_fit, family=fits[0].family)
