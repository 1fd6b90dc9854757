"""The quadratic model of a loss on thousands of sparse columns, whose Hessian is never formed."""

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.sample import dense
from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.penalties.base import Penalty
from shrinkpath.solvers.loss import Loss
from shrinkpath.solvers.newton import active_set_newton
from shrinkpath.solvers.problem import SparseSet

# The working response divides by the curvature, so no row has less than this share of the mean.
_LEAST_CURVATURE = 1e-6


class SparseModel(SparseSet):
    """A weighted least-squares problem for conjugate gradients, with `QuadraticModel`'s methods.

    It costs no more to pose than to keep, so each step poses it afresh.
    """

    complete = by_gram = False

    def __init__(self, design: Design, columns: Indices, loss: Loss, damping: float = 1.0) -> None:
        self.design, self.columns, self.loss, self.damping = design, columns, loss, damping
        self.n_fixed = loss.matrix.shape[1] - len(columns)

    def minimise(
        self, anchor: Vector, gradient: Vector, start: Vector, penalty: Penalty, alpha: float
    ) -> tuple[Vector, Vector]:
        (fixed, working), b = self._pose(anchor), anchor[self.n_fixed :]
        (coef,) = active_set_newton(self, penalty, b, np.array([alpha])).fits.coef
        moved = np.linalg.lstsq(fixed, working - self._stored @ (coef - b))[0]
        return np.append(anchor[: self.n_fixed] + moved, coef), gradient

    def df(
        self, coef: Vector, gradient: Vector, penalty: Penalty, alpha: float, is_ridge: bool
    ) -> float:
        """As if the columns were orthogonal."""
        self._pose(coef)
        found = active_set_newton(self, penalty, coef[self.n_fixed :], np.array([alpha]), True)
        return min(float(found.df[0]), self.design.rank_bound)

    def _pose(self, coef: Vector) -> tuple[Matrix, Vector]:
        """Returns the fixed columns and the working residual, both weighted."""
        loss, f = self.loss, self.n_fixed
        y, eta = loss.Y[0], loss.predict(coef[None])[0, 0]
        curvature = self.damping * loss.family.curvature(y, eta)
        curvature = np.maximum(curvature, _LEAST_CURVATURE * (curvature @ loss.shares))
        roots = np.sqrt(curvature * loss.shares)
        working = roots * loss.family.residual(y, eta) / curvature
        fixed, stored = dense(loss.matrix[:, :f]) * roots[:, None], loss.matrix[:, f:].tocsc()
        stored.data = stored.data * roots[stored.indices]
        self._stored, self._directions = stored, np.linalg.qr(fixed)[0].T
        self._loadings = np.ascontiguousarray(stored.T @ self._directions.T)
        self.y = working + stored @ coef[f:]
        self.y -= self._directions @ self.y @ self._directions
        self.norms = np.sqrt(np.add.reduceat(stored.data**2, stored.indptr[:-1]))
        self.y_norm = float(np.linalg.norm(self.y))
        return fixed, working
