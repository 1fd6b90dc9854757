"""A quadratic stand-in for a loss, posed for the solver of squared error."""

from typing import Any

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.penalties.base import Penalty
from shrinkpath.solvers.loss import Point
from shrinkpath.solvers.newton import active_set_newton
from shrinkpath.solvers.problem import WorkingSet

# This share of the diagonal makes any Hessian positive definite. Steps start from the true
# gradient, so it does not change the answer.
_DAMPING = 1e-11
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

    def scaled(self, factor: float) -> "QuadraticModel":
        return QuadraticModel(self.design, self.columns, factor * self.hessian, self.y_norm)

    def updated(self, old: Point, new: Point) -> "QuadraticModel":
        """With the curvature that was seen between these points (BFGS)."""
        step, seen = new.coef - old.coef, old.gradient - new.gradient
        expected = self.hessian @ step
        along, assumed = step @ seen, step @ expected
        if not 0.1 * assumed < along < 10 * assumed:
            return self
        pair = np.array((seen, expected))
        hessian = (pair.T / (along, -assumed)) @ pair
        hessian += self.hessian
        return QuadraticModel(self.design, self.columns, hessian, self.y_norm)

    def minimise(self, point: Point, penalty: Penalty, alphas: Vector, ridges: Any) -> Matrix:
        """A row for each alpha. If the penalty is a plain ridge, `ridges` is its curvature at 1."""
        f, coef = self.n_fixed, np.empty((len(alphas), len(point.coef)))
        b, gradient = point.coef[f:], point.gradient[f:] - point.gradient[:f] @ self._loadings
        if ridges is not None:
            for row, alpha in zip(coef, alphas, strict=True):
                system = self._ridged(alpha * ridges)
                row[f:] = b + np.linalg.solve(system, gradient - alpha * ridges * b)
        elif len(b):
            self.correlation = gradient + self.gram @ b
            coef[:, f:] = active_set_newton(self, penalty, b, alphas).fits.coef
        moved = (coef[:, f:] - b) @ self._loadings.T
        coef[:, :f] = point.coef[:f] + self._inverse @ point.gradient[:f] - moved
        return coef

    def are_independent(self, some: Indices, tolerance: float = _DEPENDENT) -> bool:
        """Whether each has more than this share of its square that the others do not explain."""
        return self._pivoted(some, tolerance)[2] == len(some)

    def _pivoted(self, some: Indices, tolerance: float) -> tuple[Matrix, Indices, int]:
        sizes = self.norms[some]
        gram = self.gram[some].take(some, axis=1) / np.outer(sizes, sizes)
        return dpstrf(gram.T, tolerance, overwrite_a=True)[:3] if len(some) else (gram, some, 0)

    def without_dependence(self, coef: Vector) -> Vector:
        """The same fit from independent columns, or `coef` itself if its own are so.

        A lasso solution stays one: its penalty cannot change along a dependence of its columns.
        """
        f = self.n_fixed
        active = np.flatnonzero(coef[f:])
        sizes, (factor, order, rank) = self.norms[active], self._pivoted(active, _DEPENDENT)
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

    def _ridged(self, ridges: Vector) -> Matrix:
        return self.gram + np.diag(np.maximum(ridges, _DAMPING * self.norms**2))

    def df(self, point: Point, penalty: Penalty, alpha: float, ridges: Any) -> float:
        """The trace of the hat matrix at a solution, without the fixed coefficients."""
        f = self.n_fixed
        if not len(self.columns):
            return 0.0
        if ridges is not None:
            return float(np.linalg.solve(self._ridged(alpha * ridges), self.gram).trace())
        self.correlation = point.gradient[f:] + self.gram @ point.coef[f:]
        found = active_set_newton(self, penalty, point.coef[f:], np.array([alpha]), count_df=True)
        return float(found.df[0])
