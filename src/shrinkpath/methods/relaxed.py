"""The relaxed lasso: blends of a sparse fit with least squares on the columns that it chose."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import lstsq, solve_triangular

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import NOISE, Indices, Matrix, Vector
from shrinkpath.linalg.bounded import bounded_lstsq
from shrinkpath.linalg.conditioning import safe_cholesky
from shrinkpath.methods.elastic_net import ElasticNet
from shrinkpath.methods.path import DesignPath
from shrinkpath.runtime.lazy import lazy
from shrinkpath.runtime.threads import checkpoint
from shrinkpath.solvers.problem import Fits

GAMMAS = (1.0, 0.75, 0.5, 0.25, 0.0)
# With more columns than this for each row, their Gram matrix would dwarf the data.
_WIDEST_GRAM = 8


@dataclass(frozen=True, eq=False)
class Relaxed(ElasticNet):
    gammas: tuple[float, ...] = GAMMAS
    """The penalised fit's share in each candidate path, largest first so that it wins a tie."""

    def path(self, design: Design, values: Vector | None = None) -> DesignPath:
        return self.paths(design, values)[-1]

    def paths(self, design: Design, values: Vector | None = None) -> list[DesignPath]:
        return self._blends(design, super().path(design, values))

    def fold_paths(self, design: Design, values: Vector) -> list[DesignPath]:
        return self._blends(design, super().fold_paths(design, values)[0])

    def has_candidates(self) -> bool:
        return len(self.gammas) > 1

    def _per_fit(self, fits: Fits) -> dict[str, Any]:
        # A segment of the lasso path, continued to no penalty, ends at least squares.
        return {"refit": fits.coef + fits.alphas[:, None] * fits.slopes}

    def _blends(self, design: Design, path: DesignPath) -> list[DesignPath]:
        coef = path.coef[:, 0]
        supports = _Supports(design, path.columns, self.penalty(design).limits())
        refit, ranks = supports.refit(coef != 0, path.per_fit.get("refit", coef))
        penalised, free = supports.residuals(coef), supports.residuals(refit)
        return [
            DesignPath(
                path.values,
                path.columns,
                (gamma * coef + (1 - gamma) * refit)[:, None],
                ((gamma * penalised + (1 - gamma) * free) ** 2).sum(axis=1),
                gamma * path.df + (1 - gamma) * ranks,
                settings=path.settings | {"gamma": gamma},
                solvers=path.solvers,
            )
            for gamma in self.gammas
        ]


class _Supports:
    """Least squares on subsets of some of a design's columns."""

    def __init__(self, design: Design, columns: Indices, bounds: Matrix | None) -> None:
        self.design, self.bounds = design, None if bounds is None else bounds[:, columns]
        self.Z, self.y = design.take(columns), design.Y[0]
        self.norms, self.rank_tol = design.standardizer.norms[columns], design.rank_tol[columns]

    def residuals(self, coef: Matrix) -> Matrix:
        return self.y - coef @ self.Z.T

    def refit(self, supports: Any, guesses: Matrix) -> tuple[Matrix, Vector]:
        """A fit and its rank for each row of `supports`. Guesses that are right are used."""
        coef, ranks = guesses * supports, supports.sum(axis=1).astype(float)
        noise = 10 * NOISE * (np.sqrt(self.design.variance[0]) + np.abs(coef) @ self.norms)
        gradients = np.abs(self.residuals(coef) @ self.Z) / self.norms * supports
        right = (gradients <= noise[:, None]).all(axis=1) & (ranks <= self.design.rank_bound)
        if self.bounds is not None:
            right &= ((self.bounds[0] <= coef) & (coef <= self.bounds[1])).all(axis=1)
        for row in np.flatnonzero(~right):
            checkpoint()
            if row and (supports[row] == supports[row - 1]).all():
                coef[row], ranks[row] = coef[row - 1], ranks[row - 1]
            else:
                support = np.flatnonzero(supports[row])
                coef[row, support], ranks[row] = self._solve(support)
        return coef, ranks

    @lazy
    def _gram(self) -> Matrix:
        """Of the columns, and then the response."""
        both = np.column_stack((self.Z, self.y))
        return both.T @ both

    def _solve(self, support: Indices) -> tuple[Vector, int]:
        """The smallest least-squares fit on these columns at unit length, and their rank."""
        k, norms = len(support), self.norms[support]
        if self.bounds is not None:
            bounds = self.bounds[:, support]
            coef = bounded_lstsq(self.Z[:, support], self.y, norms, bounds)
            return coef, int((coef != bounds).all(axis=0).sum())
        if k <= self.design.rank_bound and self.Z.shape[1] <= _WIDEST_GRAM * len(self.y):
            order, factors = np.append(support, len(self.norms)), np.append(1 / norms, 1.0)
            if (rows := safe_cholesky(self._gram, order, factors, k)) is not None:
                return solve_triangular(rows[:, :k], rows[:, k], check_finite=False) / norms, k
        tolerance = (self.rank_tol[support] / norms).max()
        coef, _, rank, _ = lstsq(
            self.Z[:, support] / norms, self.y, tolerance, check_finite=False, lapack_driver="gelsy"
        )
        return coef / norms, rank
