"""Bridge regression (ESL 3.4.3): the penalty alpha * sum |b_j|^q."""

import math
from dataclasses import dataclass, replace

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import NOISE, Indices, Matrix, Vector
from shrinkpath.methods.elastic_net import ElasticNet
from shrinkpath.methods.lar import knots
from shrinkpath.methods.path import DesignPath, Method, NotApplicable, penalty_grid
from shrinkpath.methods.ridge import Ridge
from shrinkpath.solvers.lq_descent import Descent, entry_penalties
from shrinkpath.solvers.problem import Penalty

# For q > 1 no penalty gives the empty fit. The grid starts where this share of y is explained.
_GRID_MARGIN = 1e-3
_LARGEST_EXPONENT = 280
# Newton steps are cheap only from a nearby solution, so a far penalty is approached in stages.
_DECADES_PER_STAGE = 2.0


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

        search = (_Convex if self.q > 1 else _Concave)(design, self.q, count_df)
        alphas = search.grid() if values is None else values
        coef, (error, df) = np.zeros((len(alphas), design.p)), np.zeros((2, len(alphas)))
        count = np.count_nonzero(alphas)
        search.solve(alphas[:count], coef[:count], error[:count], df[:count])
        if count < len(alphas):
            free = Ridge().path(design, np.zeros(1))
            coef[count:], error[count:], df[count:] = free.coef[0], free.error, free.df
        np.minimum(df, design.rank_bound, out=df)
        columns = np.flatnonzero(coef.any(axis=0))
        return DesignPath(alphas, columns, coef[:, None, columns], error, df)


@dataclass
class _Search:
    design: Design
    q: float
    count_df: bool

    def _pulls(self) -> tuple[Vector, Vector]:
        """|z'y| and |z| of each column for which that product is more than rounding."""
        pulls, norms = np.abs(self.design.correlation[0]), self.design.standardizer.norms
        real = pulls > NOISE * math.sqrt(self.design.variance[0]) * norms
        return pulls[real], norms[real]

    def _lasso_decades(self) -> int:
        return 2 if self.design.interpolates else 4


class _Convex(_Search):
    """q > 1: each optimum is begun from the ones before."""

    def grid(self) -> Vector:
        pulls = self._pulls()[0]
        if not len(pulls):
            return np.zeros(1)
        # At the end, the penalty pulls on the largest coefficient as hard as the lasso's does.
        full = np.abs(Ridge().path(self.design, np.zeros(1)).coef.ravel())
        largest = full @ full / full.sum() if self.design.interpolates else full.max()
        bottom = math.log10(pulls.max() / self.q) - (self.q - 1) * math.log10(largest)
        top = self._top()
        bottom = min(bottom, top) - self._lasso_decades()
        if max(top, -bottom, top - bottom) > _LARGEST_EXPONENT:
            raise NotApplicable(
                f"q = {self.q:g} calls for penalties from 1e{top:.0f} to 1e{bottom:.0f}, beyond "
                "the range of floating point. Lower q, or give alpha."
            )
        return penalty_grid(10.0**top, top - bottom)

    def _top(self) -> float:
        """log10 of a penalty so large that b_j is near (pull_j / (alpha q))^(1 / (q - 1))."""
        q, pulls = self.q, self._pulls()[0]
        if not len(pulls):
            return -math.inf
        largest = pulls.max()
        total = largest * ((pulls / largest) ** (q / (q - 1))).sum()
        share = total / (_GRID_MARGIN * self.design.variance[0])
        return math.log10(largest / q) + (q - 1) * math.log10(share)

    def solve(self, alphas: Vector, coef: Matrix, error: Vector, df: Vector) -> None:
        descent, b = Descent(self.design, self.q), np.zeros(self.design.p)
        previous = min(self._top(), _LARGEST_EXPONENT)
        for row, alpha in enumerate(alphas):
            exponent = math.log10(alpha)
            if previous - exponent > _DECADES_PER_STAGE:
                stages = math.ceil((previous - exponent) / _DECADES_PER_STAGE)
                for stage in np.logspace(previous, exponent, stages + 1)[1:-1]:
                    descent.run(b, stage)
            elif row >= 3 and _evenly_spaced(alphas[row - 3 : row + 1]):
                ahead = 3 * (coef[row - 1] - coef[row - 2]) + coef[row - 3]
                b = np.where(ahead * b > 0, ahead, b)
            error[row], df[row] = descent.run(b, alpha, self.count_df)
            coef[row], previous = b, min(previous, exponent)


def _evenly_spaced(alphas: Vector) -> bool:
    """Whether a parabola through the fits at the first three foretells the fourth."""
    a, b, c, d = alphas.tolist()
    return math.isclose(a / b, b / c, rel_tol=1e-3) and math.isclose(b / c, c / d, rel_tol=1e-3)


class _Concave(_Search):
    """q < 1: the best of the local optima below starts that depend on no other penalty."""

    def __init__(self, design: Design, q: float, count_df: bool) -> None:
        super().__init__(design, q, count_df)
        self.columns, fits, _, _ = knots(design, Penalty(np.ones(design.p)), drops=True)
        self.descent = Descent(design, q, self.columns)
        self.knots = fits.alphas
        self.lasso = np.array(fits.coef)
        self.refits = fits.coef + fits.alphas[:, None] * fits.slopes

    def grid(self) -> Vector:
        pulls, norms = self._pulls()
        if not len(pulls):
            return np.zeros(1)
        top = entry_penalties(pulls, norms**2, self.q).max()
        for starts in (self.lasso, self.refits):
            loss, size = self._parts(starts)
            gain = self.design.variance[0] / 2 - loss
            top = max(top, (gain[size > 0] / size[size > 0]).max(initial=0.0))
        # Just above the tie, so that the first fit is empty.
        return penalty_grid(top * (1 + 1e-9), (2 - self.q) * self._lasso_decades())

    def solve(self, alphas: Vector, coef: Matrix, error: Vector, df: Vector) -> None:
        families = [
            starts[(loss + alphas[:, None] * size).argmin(axis=1)]
            for starts in (self.lasso, self.refits)
            for loss, size in [self._parts(starts)]
        ]
        # The first knot is the empty fit. The lasso at the same penalty has to be beaten too.
        families.append(self._lasso_at(alphas))
        loss, size = self._parts(families[-1])
        to_beat = loss + alphas * size
        best = np.empty((len(alphas), len(self.columns)))
        for row, alpha in enumerate(alphas):
            lowest = np.inf
            for starts in families:
                if starts is families[-1] and lowest <= to_beat[row]:
                    break
                b = starts[row]
                found = self.descent.run(b, alpha, self.count_df)
                objective = found[0] / 2 + alpha * (np.abs(b) ** self.q).sum()
                if objective < lowest:
                    lowest, best[row], (error[row], df[row]) = objective, b, found
        coef[:, self.columns] = best
        if len(self.columns) < self.design.p:
            self._admit_others(alphas, self.descent.residuals(best), coef, error, df)

    def _admit_others(
        self, alphas: Vector, residuals: Matrix, coef: Matrix, error: Vector, df: Vector
    ) -> None:
        """Go on from each fit that a column off the lasso path would improve."""
        design, squares = self.design, self.design.standardizer.norms**2
        rows = np.arange(len(alphas))
        searched: list[Indices] = [self.columns] * len(alphas)
        while len(rows):
            entries = entry_penalties(np.abs(design.correlate(residuals[rows])), squares, self.q)
            changed = []
            for row, entry in zip(rows, entries, strict=True):
                entry[searched[row]] = 0.0
                if len(new := np.flatnonzero(entry > alphas[row])):
                    columns = searched[row] = np.append(searched[row], new)
                    descent, b = Descent(design, self.q, columns), coef[row, columns]
                    error[row], df[row] = descent.run(b, alphas[row], self.count_df)
                    coef[row, columns], residuals[row] = b, descent.residuals(b)
                    changed.append(row)
            rows = np.array(changed)

    def _parts(self, coef: Matrix) -> tuple[Vector, Vector]:
        """The loss of each row, and its sum of |b|^q."""
        loss = (self.descent.residuals(coef) ** 2).sum(axis=1) / 2
        return loss, (np.abs(coef) ** self.q).sum(axis=1)

    def _lasso_at(self, alphas: Vector) -> Matrix:
        places = np.interp(-alphas, -self.knots, np.arange(len(self.knots)))
        before, share = places.astype(np.int64), places[:, None] % 1
        after = np.minimum(before + 1, len(self.knots) - 1)
        return (1 - share) * self.lasso[before] + share * self.lasso[after]
