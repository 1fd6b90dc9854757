"""The linear programme of quantile regression, solved on the rows that lie near the fit.

Far rows only matter by their side, so they enter as one sum (Portnoy and Koenker). Every solution
is checked on all rows: a vertex is optimal if the multipliers of its basis lie within their costs.
"""

import math

import numpy as np
from scipy.linalg import lu_factor, lu_solve

from shrinkpath.linalg.arrays import EPSILON, Indices, Mask, Matrix, Vector
from shrinkpath.methods.quantile import simplex
from shrinkpath.methods.quantile.simplex import Rows, multipliers
from shrinkpath.runtime.threads import checkpoint

# An edge descends if its slope is above this share of the total cost of a unit residual.
_TOLERANCE = 1e-13
_WORK_PER_CALL = 1e9
_MOST_DESCENTS = 30
_MOST_ROUNDS = 500


class Programme:
    """Minimise the cost of `y - A @ coef`, which is `above` or `below` per unit in each row.

    The vectors go on past the rows of A, for those of an identity matrix. With a cost these are a
    lasso penalty. Without one they stand in the first basis for the rows that will replace them.
    """

    def __init__(self, A: Matrix, y: Vector, above: Vector, below: Vector) -> None:
        n, p = len(y), A.shape[1]
        self.A, self.y, lengths = A, y, np.ones(n)
        np.sqrt(np.einsum("ij,ij->i", A, A), out=lengths[: n - p])
        self.rows = Rows(above, below, lengths, np.empty(n), np.ones(n))
        self.basis: Indices = np.arange(n - p, n)
        self.coef = np.zeros(p)
        self._near = 10 * p + 4 * math.isqrt(n)
        self._tolerance = _TOLERANCE * float(above[: n - p].sum() + below[: n - p].sum())

    def approach(self, start: Vector, inverse_root: Matrix) -> None:
        """Put the first basis near the solution, by steepest descent in the metric of A'A."""
        n, rows, coef = len(self.y), self.rows, start.copy()
        np.subtract(self.y, self._times(coef, rows.residuals), out=rows.residuals)
        np.copysign(1.0, rows.residuals, out=rows.sides)
        work, order = np.empty((3, n)), np.empty(n, dtype=np.int64)
        for _ in range(_MOST_DESCENTS):
            checkpoint()
            scores = self._combine(multipliers(rows)) @ inverse_root
            direction = inverse_root @ scores
            self._times(direction, work[0])
            crossed = simplex.line_search(rows, float(scores @ scores), work, order)
            coef += work[1, 0] * direction
            if crossed < self._near / 8:
                break
        self.y[self.basis] = coef

    def solve(self) -> Vector:
        """Go from `basis` to an optimal vertex, and return every row's multiplier there."""
        n, p = len(self.y), len(self.coef)
        rows, near = self.rows, self._near
        chosen, random = np.arange(n) >= n - p, np.random.default_rng(0)
        edges = self._refresh()
        self._choose(chosen, near)
        for _ in range(_MOST_ROUNDS):
            slopes = multipliers(rows)
            gradient = self._combine(slopes)
            slopes[self.basis] = own = -edges @ gradient
            above, below = rows.above[self.basis], rows.below[self.basis]
            slack = 2 * self._tolerance * np.linalg.norm(edges, axis=1)
            if ((own <= above + slack) & (own >= -below - slack) & (above + below > 0)).all():
                return slopes

            basis, sides, at = self.basis, rows.sides.copy(), np.flatnonzero(chosen)
            if self._pivot(at, edges, gradient, random) != simplex.UNBOUNDED:
                edges = self._refresh()
                crossed = (rows.sides != sides) & ~chosen
                if np.count_nonzero(crossed) <= len(at):
                    chosen |= crossed
                    continue
            elif len(at) == n:
                break
            self.basis, rows.sides[:], near = basis, sides, 2 * near
            edges = self._refresh()
            self._choose(chosen, near)
        raise ValueError(
            "Quantile regression cannot be solved to full accuracy, as some columns are nearly "
            "combinations of others. Leave some of them out."
        )

    def _times(self, coef: Vector, out: Vector) -> Vector:
        np.matmul(self.A, coef, out=out[: len(self.A)])
        out[len(self.A) :] = coef
        return out

    def _combine(self, factors: Vector) -> Vector:
        return factors[: len(self.A)] @ self.A + factors[len(self.A) :]

    def _take(self, rows: Indices) -> Matrix:
        block, past = self.A.take(rows, axis=0, mode="clip"), rows >= len(self.A)
        block[past] = np.eye(len(self.coef))[rows[past] - len(self.A)]
        return block

    def _refresh(self) -> Matrix:
        """Work out the vertex afresh from its basis, and return its edges."""
        y, rows = self.y, self.rows
        factor = lu_factor(self._take(self.basis), check_finite=False)
        self.coef = coef = lu_solve(factor, y[self.basis], check_finite=False)
        edges = lu_solve(factor, np.eye(len(coef)), trans=1, check_finite=False)
        residuals = np.subtract(y, self._times(coef, rows.residuals), out=rows.residuals)
        # What rounding leaves of an exact fit grows with the condition of the basis.
        size = np.linalg.norm(coef) * (
            4 + np.linalg.norm(edges) * rows.lengths[self.basis].max(initial=0)
        )
        residuals[np.abs(residuals) <= (4 * EPSILON * size) * rows.lengths] = 0.0
        # A row that is fitted exactly keeps its side.
        np.copysign(1.0, residuals + simplex.TIE**2 * rows.sides, out=rows.sides)
        rows.sides[self.basis] = residuals[self.basis] = 0.0
        return np.ascontiguousarray(edges)

    def _choose(self, chosen: Mask, count: int) -> None:
        """Add the `count` rows that the smallest change of the coefficients would fit exactly."""
        if 2 * count >= len(chosen):
            chosen[:] = True
            return
        distances = np.abs(self.rows.residuals) / np.maximum(self.rows.lengths, 1e-300)
        chosen |= distances <= np.partition(distances, count)[count]

    def _pivot(
        self, at: Indices, edges: Matrix, gradient: Vector, random: np.random.Generator
    ) -> int:
        """Pivot among the rows `at`, until rounding may have built up."""
        A = self._take(at)
        rows, basis = Rows(*(array[at] for array in self.rows)), at.searchsorted(self.basis)
        ties = np.flatnonzero(rows.residuals == 0)
        rows.residuals[ties] = rows.sides[ties] * simplex.TIE * random.uniform(1, 2, len(ties))
        work, order = np.empty((3, len(at))), np.empty(len(at), dtype=np.int64)
        most = 100 + 10 * len(basis)
        pivots = min(most, math.ceil(_WORK_PER_CALL / A.size))
        for _ in range(most // pivots):
            checkpoint()
            status = simplex.pivot(
                A, rows, basis, edges, gradient, self._tolerance, pivots, work, order
            )
            if status != simplex.UNFINISHED:
                break
        self.basis, self.rows.sides[at] = at[basis], rows.sides
        return status
