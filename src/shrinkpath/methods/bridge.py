"""Bridge regression (ESL 3.4.3): the penalty alpha * sum |b_j|^q."""

import math
from dataclasses import dataclass, replace

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import Matrix, Vector
from shrinkpath.methods.elastic_net import ElasticNet
from shrinkpath.methods.lar import knots
from shrinkpath.methods.path import (
    DesignPath,
    Method,
    NotApplicable,
    grid_decades,
    penalty_grid,
    require_room,
)
from shrinkpath.methods.ridge import Ridge
from shrinkpath.penalties.base import is_real
from shrinkpath.penalties.bridge import LARGEST_EXPONENT, BridgePenalty
from shrinkpath.penalties.elastic_net import ElasticNetPenalty
from shrinkpath.solvers.newton import active_set_newton, newton_path
from shrinkpath.solvers.problem import Fit, Fits, Solution, WorkingSet
from shrinkpath.solvers.working_set import concatenate

# Newton steps are cheap only from a nearby solution, so a far penalty is approached in stages.
_FALL_PER_STAGE = 0.01


@dataclass(frozen=True)
class Bridge(Method):
    q: float
    penalised = True

    def path(self, design: Design, values: Vector | None = None) -> DesignPath:
        return self._path(design, values, count_df=True)

    def fold_paths(self, design: Design, values: Vector) -> list[DesignPath]:
        return [self._path(design, values, count_df=False)]

    def _path(self, design: Design, values: Vector | None, count_df: bool) -> DesignPath:
        if self.q == 1:
            return replace(ElasticNet().path(design, values), settings={})
        if self.q == 2:
            path = Ridge(per_weight=True).path(design, None if values is None else 2 * values)
            return replace(path, values=path.values / 2, settings={})

        penalty = BridgePenalty(np.ones(design.p), self.q)
        search = (_Convex if self.q > 1 else _Concave)(design, penalty, count_df)
        alphas = search.grid() if values is None else values
        require_room(alphas, design.p)
        count = np.count_nonzero(alphas)
        parts = [search.solve(alphas[:count])] if count else []
        if count < len(alphas):
            free = Ridge().path(design, alphas[count:])
            fits = Fits.without_slopes(free.values, free.coef[:, 0])
            parts.append(Solution(free.columns, fits, free.error, free.df, ()))
        columns, fits, error, df, solvers = parts[0] if len(parts) == 1 else concatenate(parts)
        df = np.minimum(df, design.rank_bound)
        return DesignPath(alphas, columns, fits.coef[:, None], error, df, solvers=solvers)


@dataclass
class _Search:
    design: Design
    penalty: BridgePenalty
    count_df: bool

    def _lasso_decades(self) -> int:
        return grid_decades(self.design)


class _Convex(_Search):
    """q > 1: each optimum is begun from the one before."""

    def grid(self) -> Vector:
        design, q, gradient = self.design, self.penalty.shape, self.design.correlation[0]
        steepest = np.abs(gradient).max(where=is_real(design, gradient), initial=0.0)
        if not steepest:
            return np.zeros(1)
        # At the end, the penalty's slope at the largest coefficient is that of the lasso's.
        full = np.abs(Ridge().path(design, np.zeros(1)).coef.ravel())
        largest = full @ full / full.sum() if design.interpolates else full.max()
        bottom = math.log10(steepest / q) - (q - 1) * math.log10(largest)
        top = self.penalty.top_exponent(design)
        bottom = min(bottom, top) - self._lasso_decades()
        if max(top, -bottom, top - bottom) > LARGEST_EXPONENT:
            raise NotApplicable(
                f"q = {q:g} calls for penalties from 1e{top:.0f} to 1e{bottom:.0f}, beyond "
                "the range of floating point. Lower q, or give alpha."
            )
        return penalty_grid(10.0**top, top - bottom)

    def solve(self, alphas: Vector) -> Solution:
        start = Fit.of(*self.penalty.null_fit(self.design))
        return newton_path(self.design, self.penalty, alphas, start, self.count_df, _FALL_PER_STAGE)


class _Concave(_Search):
    """q < 1: the best of the local optima below starts that depend on no other penalty."""

    def __init__(self, design: Design, penalty: BridgePenalty, count_df: bool) -> None:
        super().__init__(design, penalty, count_df)
        columns, fits, *_ = knots(design, ElasticNetPenalty(penalty.factors), drops=True)
        self.chosen, self.knots = WorkingSet(design, columns), fits.alphas
        self.lasso = np.array(fits.coef)
        self.refits = fits.coef + fits.alphas[:, None] * fits.slopes

    def grid(self) -> Vector:
        top = self.penalty.null_fit(self.design)[0]
        if not top:
            return np.zeros(1)
        for starts in (self.lasso, self.refits):
            loss, size = self._parts(starts)
            gain = self.design.variance[0] / 2 - loss
            top = max(top, (gain[size > 0] / size[size > 0]).max(initial=0.0))
        # Just above the tie, so that the first fit is empty.
        return penalty_grid(top * (1 + 1e-9), (2 - self.penalty.shape) * self._lasso_decades())

    def solve(self, alphas: Vector) -> Solution:
        families = [
            starts[(loss + alphas[:, None] * size).argmin(axis=1)]
            for starts in (self.lasso, self.refits)
            for loss, size in [self._parts(starts)]
        ]
        # The first knot is the empty fit. The lasso at the same penalty has to be beaten too.
        lasso = self._lasso_at(alphas)
        loss, size = self._parts(lasso)
        best = []
        for row, alpha in enumerate(alphas):
            found = [self._descend(self.chosen, starts[row], alpha) for starts in families]
            if min(map(self._objective, found)) > loss[row] + alpha * size[row]:
                found.append(self._descend(self.chosen, lasso[row], alpha))
            best.append(min(found, key=self._objective))
        if len(self.chosen) < self.design.p:
            residuals = self.chosen.residuals(np.vstack([fit.fits.coef for fit in best]))
            best = list(map(self._admit_others, best, self.design.correlate(residuals)))
        return concatenate(best)

    def _descend(self, chosen: WorkingSet, start: Vector, alpha: float) -> Solution:
        return active_set_newton(chosen, self.penalty, start, np.array([alpha]), self.count_df)

    def _objective(self, found: Solution) -> float:
        size = (np.abs(found.fits.coef) ** self.penalty.shape).sum()
        return found.error[0] / 2 + found.fits.alphas[0] * size

    def _admit_others(self, found: Solution, gradient: Vector) -> Solution:
        """Go on from a fit while a column off the lasso path would improve it."""
        design, alpha = self.design, found.fits.alphas[0]
        while True:
            scores = self.penalty.screening_score(gradient, design.standardizer.norms)
            scores[found.columns] = 0.0
            if not len(new := np.flatnonzero(scores > alpha)):
                return found
            chosen = WorkingSet(design, np.append(found.columns, new))
            found = self._descend(chosen, np.append(found.fits.coef, np.zeros(len(new))), alpha)
            gradient = design.correlate(chosen.residuals(found.fits.coef))[0]

    def _parts(self, coef: Matrix) -> tuple[Vector, Vector]:
        """The loss of each row, and its sum of |b|^q."""
        return self.chosen.errors(coef) / 2, (np.abs(coef) ** self.penalty.shape).sum(axis=1)

    def _lasso_at(self, alphas: Vector) -> Matrix:
        places = np.interp(-alphas, -self.knots, np.arange(len(self.knots)))
        before, share = places.astype(np.int64), places[:, None] % 1
        after = np.minimum(before + 1, len(self.knots) - 1)
        return (1 - share) * self.lasso[before] + share * self.lasso[after]
