"""A quadratic stand-in for a loss, posed for the solver of squared error."""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.penalties.base import Penalty
from shrinkpath.solvers.newton import active_set_newton
from shrinkpath.solvers.problem import WorkingSet

# A column depends on others that explain all but this share of its square.
_DEPENDENT = 1e-11


class QuadraticModel(WorkingSet):
    """It has a Gram matrix but no rows.

    Its last coefficients are the penalty's `columns`. The fixed ones before them are eliminated.
    """

    complete, by_gram = False, True

    def __init__(self, design: Design, columns: Indices, hessian: Matrix, y_norm: float) -> None:
        """`y_norm` is the size of the working response, which sets the solver's rounding."""
        self.design, self.columns, self.hessian, self.y_norm = design, columns, hessian, y_norm
        self.n_fixed = n_fixed = len(hessian) - len(columns)
        corner, edge = hessian[:n_fixed, :n_fixed], hessian[:n_fixed, n_fixed:]
        self._inverse = 1 / corner if n_fixed == 1 else np.linalg.inv(corner)
        self._loadings = self._inverse @ edge if n_fixed == 1 else np.linalg.solve(corner, edge)
        self.gram = hessian[n_fixed:, n_fixed:] - edge.T @ self._loadings
        self.norms = self.y = np.sqrt(hessian.diagonal()[n_fixed:])

    def errors(self, coef: Matrix) -> Vector:
        return np.zeros(len(coef))

    def minimise(
        self, anchor: Vector, gradient: Vector, start: Vector, penalty: Penalty, alpha: float
    ) -> tuple[Vector, Vector]:
        """The minimum of the model that has this gradient at `anchor`, and its gradient there."""
        f, coef = self.n_fixed, anchor.copy()
        if len(self.columns):
            reduced = gradient[f:] - gradient[:f] @ self._loadings
            self.correlation = reduced + self.gram @ anchor[f:]
            begin = np.where(anchor * start > 0, anchor, start)[f:]
            coef[f:] = active_set_newton(self, penalty, begin, np.array([alpha])).fits.coef[0]
        coef[:f] += self._inverse @ gradient[:f] - self._loadings @ (coef - anchor)[f:]
        return coef, gradient - self.hessian @ (coef - anchor)

    def are_independent(self) -> bool:
        return self._pivoted(np.arange(len(self.columns)))[2] == len(self.columns)

    def _pivoted(self, some: Indices) -> tuple[Matrix, Indices, int]:
        sizes = self.norms[some]
        gram = self.gram[some].take(some, axis=1) / np.outer(sizes, sizes)
        return dpstrf(gram.T, _DEPENDENT, overwrite_a=True)[:3] if len(some) else (gram, some, 0)

    def without_dependence(self, coef: Vector) -> Vector:
        """The same fit from independent columns, or `coef` itself if its own are so.

        A lasso solution stays one: its penalty cannot change along a dependence of its columns.
        """
        f = self.n_fixed
        active = np.flatnonzero(coef[f:])
        sizes, (factor, order, rank) = self.norms[active], self._pivoted(active)
        if rank == len(active):
            return coef
        null, b = np.zeros((len(active) - rank, len(active))), coef[f + active] * sizes
        null[:, order[:rank] - 1] = -solve_triangular(factor[:rank, :rank], factor[:rank, rank:]).T
        null[:, order[rank:] - 1] = np.eye(len(null))
        for direction in null:
            moving = np.flatnonzero(np.abs(direction) > 1e-7 * np.abs(direction).max())
            # The last column shrinks, so that the same ones stay all along a path.
            direction *= np.sign(direction[moving[-1]] * b[moving[-1]]) or 1.0
            lengths = b[moving] / direction[moving]
            first = np.where(lengths >= 0, lengths, np.inf).argmin()
            b[moving] -= lengths[first] * direction[moving]
            b[moving[first]] = 0.0
            null -= np.outer(null[:, moving[first]] / direction[moving[first]], direction)
        found = coef.copy()
        found[f + active] = b / sizes
        found[:f] -= self._loadings @ (found[f:] - coef[f:])
        return found

    def df(
        self, coef: Vector, gradient: Vector, penalty: Penalty, alpha: float, is_ridge: bool
    ) -> float:
        """The trace of the hat matrix at a solution, without the fixed coefficients."""
        f = self.n_fixed
        if not len(self.columns):
            return 0.0
        if is_ridge:
            ridges = np.maximum(alpha * penalty.factors[self.columns], _DEPENDENT * self.norms**2)
            return float(np.linalg.solve(self.gram + np.diag(ridges), self.gram).trace())
        self.correlation = gradient[f:] + self.gram @ coef[f:]
        return float(active_set_newton(self, penalty, coef[f:], np.array([alpha]), True).df[0])
