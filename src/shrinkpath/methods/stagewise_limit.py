"""Forward stagewise regression in the limit of small steps (ESL Algorithm 3.2b).

As in LAR, the moving columns share the largest gradient, alpha, and the path is linear between
knots. But a coefficient may only move the way its gradient points, so at each knot the direction
is a non-negative least-squares fit among the tied columns, and those it omits come to rest.

With R'R the Gram matrix of the moving columns and s their signs, let u = inverse(R') s. The rotated
residual is alpha u in the model's rows, and the coefficients move along inverse(R) u.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.blas import dtrsv

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import NOISE, Vector
from shrinkpath.methods.active_model import ActiveModel
from shrinkpath.methods.path import DesignPath, Method
from shrinkpath.methods.sparse_fits import SparseFit, path_of
from shrinkpath.methods.stagewise import recorded_steps

_TIE = 1e-11
# A column that keeps entering and resting at one knot does so by rounding.
_MOST_ENTRIES_AT_A_KNOT = 8
# Unless told how many steps to take, a run ends after about this many updates of an entry.
_DEFAULT_WORK = 1e9
_STEP_WORK = 2e5


@dataclass(frozen=True)
class StagewiseLimit(Method):
    def path(self, design: Design, values: Vector | None = None) -> DesignPath:
        step_work = _STEP_WORK + design.p * design.Y.shape[1]
        most = max(2 * design.rank_bound, int(_DEFAULT_WORK / step_work))
        marks = recorded_steps(most) if values is None else values
        wanted, kept = set(marks.tolist()), []
        for step, (alpha, fit) in enumerate(_knots(design)):
            if step in wanted or alpha == 0:
                kept.append((step, alpha, fit))
            if step == marks[-1]:
                break
        steps, alphas, fits = zip(*kept, strict=True)
        path = path_of(list(fits), alpha=np.array(alphas))
        return replace(
            path,
            values=np.array(steps, dtype=float),
            df=np.minimum(path.df, design.rank_bound),
            cut_short=values is None and alphas[-1] > 0,
        ).at_counts(values)


def _knots(design: Design) -> Iterator[tuple[float, SparseFit]]:
    """Alpha and the fit, at the start and at the end of each step. The last alpha is 0."""
    p = design.p
    model = ActiveModel.of(design, np.arange(p))
    matrix, order = model.matrix, model.order
    residual = matrix[:, p]
    noise = NOISE * math.sqrt(design.variance[0]) * design.standardizer.norms
    coef, signs, speeds = np.zeros(p), np.zeros(p), np.zeros(p)
    alpha, u = math.inf, np.empty(0)
    entries: Counter[int] = Counter()
    while True:
        # A resting column's gradient is remainder + alpha * rate, until it reaches alpha itself.
        k = model.k
        remainder, rate = model.unexplained_sums()[0], u @ matrix[:k, k:p]
        closing = 1 - np.sign(remainder) * rate
        real = (np.abs(remainder) > noise[order[k:]]) & (closing > 0)
        meets = np.zeros(p + 1)
        meets[order[k:]] = np.abs(remainder) / np.where(real, closing, np.inf)
        signs[order[k:]] = np.sign(remainder)
        meets[[j for j, count in entries.items() if count >= _MOST_ENTRIES_AT_A_KNOT]] = 0.0
        while True:
            knot = min(alpha, float(meets.max()))
            column = int((meets >= knot * (1 - _TIE)).argmax())
            position = int((order == column).argmax()) if knot else 0
            if knot == 0 or np.linalg.norm(matrix[k:, position]) > design.rank_tol[column]:
                break
            meets[column] = 0.0

        if knot < alpha * (1 - _TIE):
            alpha = knot
            entries.clear()
            if k:
                coef[order[:k]] += dtrsv(matrix[:k, :k], residual[:k] - alpha * u)
                residual[:k] = alpha * u
            used = np.flatnonzero(coef)
            yield alpha, SparseFit(used, coef[used], float(residual @ residual))
            if alpha == 0:
                return
        entries[column] += 1
        if model.add(column):
            u = _settle_direction(model, signs, speeds)
        else:
            entries[column] = _MOST_ENTRIES_AT_A_KNOT


def _settle_direction(model: ActiveModel, signs: Vector, speeds: Vector) -> Vector:
    """Rest columns until all others move with their signs (Lawson and Hanson). Returns u."""
    while model.k:
        moving, R = model.order[: model.k], model.matrix[: model.k, : model.k]
        u = dtrsv(R, signs[moving], trans=1)
        old, new = speeds[moving], signs[moving] * dtrsv(R, u)
        against = np.flatnonzero(new <= 0)
        if not len(against):
            speeds[moving] = new
            return u
        shares = old[against] / np.maximum(old[against] - new[against], 1e-300)
        speeds[moving] = np.maximum(old + shares.min() * (new - old), 0.0)
        resting = int(moving[against[shares.argmin()]])
        speeds[resting] = 0.0
        model.drop(resting)
    return np.empty(0)
