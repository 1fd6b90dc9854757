"""The second derivative of a group-penalised objective, factored.

It is Z'Z + C - C V V', where C is diagonal and V has a column for each group: its unit direction.
"""

import numpy as np

from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.penalties.base import Penalty
from shrinkpath.solvers.hessian import FLATTEST_OVER_ROWS, STIFF
from shrinkpath.solvers.problem import Fits, WorkingSet

# Steps start from the true gradient, so this much extra curvature does not change the answer.
_DAMPING = 1e-14
_MOST_IN_EXACT_DF = 100


def newton_step(
    chosen: WorkingSet, penalty: Penalty, unit: Vector, curvature: Vector, slope: Vector
) -> Vector:
    """By Woodbury's identity, so that all responses share one factor of T = Z'Z + C."""
    assert penalty.blocks is not None
    r, step = chosen.n_responses, np.zeros((len(chosen) // chosen.n_responses, chosen.n_responses))
    active = np.flatnonzero(curvature[::r] < np.inf)
    k, m, squares = len(active), len(chosen.y) // r, chosen.norms[::r][active] ** 2
    labels, group = np.unique(penalty.blocks[chosen.columns[::r][active]], return_inverse=True)
    chosen.design.budget.require(4 * k * (m + len(labels)), f"Newton steps on {k:,} columns")
    member = group[:, None] == np.arange(len(labels))
    unit, slope = unit.reshape(-1, r)[active], slope.reshape(-1, r)[active]
    c = np.maximum(curvature[::r][active], (FLATTEST_OVER_ROWS if k > m else _DAMPING) * squares)
    # With one response V itself is multiplied. With several, each group is one column.
    spread = member * unit if r == 1 else member
    if k > m:
        vectors = chosen.vectors_of(active)
        scaled = vectors / c[:, None]
        outer, images = np.eye(m) + vectors.T @ scaled, vectors.T @ spread
        solved = np.linalg.solve(outer, np.hstack((images, scaled.T @ slope)))
        hat, plain = scaled @ solved[:, :-r], slope / c[:, None] - scaled @ solved[:, -r:]
    else:
        gram = chosen.gram_of(active) + np.diag(_DAMPING * squares)
        solved = np.linalg.solve(gram + np.diag(c), np.hstack((gram @ spread, slope)))
        hat, plain = np.hsplit(solved, [len(labels)])
    # The step is inverse(T) (slope + C V t), where t = V' step is its part along each group.
    directions = np.ones((len(labels), 1)) if r == 1 else member.T @ unit
    along = (spread.T * c) @ hat * (directions @ directions.T)
    along.flat[:: len(along) + 1] *= 1 + 100 * _DAMPING
    t = np.linalg.solve(along, (c * np.vecdot(unit, plain)) @ member)
    step[active] = plain + (spread - hat) @ (t[:, None] * directions)
    return step.ravel()


def degrees_of_freedom(chosen: WorkingSet, penalty: Penalty, fits: Fits) -> Vector:
    """The sum of d fitted / d y. The columns of a large fit count as orthogonal."""
    assert penalty.blocks is not None
    parameters, sizes = penalty.on(chosen.columns), np.count_nonzero(fits.coef, axis=1)
    if not sizes.any():
        return np.zeros(len(sizes))
    order, firsts, counts = parameters.members, parameters.starts[:-1], np.diff(parameters.starts)
    b, squares = fits.coef[:, order], chosen.norms[order] ** 2
    lengths = np.sqrt(np.add.reduceat(b**2, firsts, axis=1))
    lengths[lengths == 0] = np.inf
    weights = (1 - penalty.shape) * np.sqrt(np.add.reduceat(parameters.factors[order] ** 2, firsts))
    c = (fits.alphas[:, None] * weights / lengths).repeat(counts, axis=1)
    unit = b / lengths.repeat(counts, axis=1)
    shares = (b != 0) * squares / (squares + c)
    df = (shares + unit**2 * (1 - shares)).sum(axis=1)

    small = np.flatnonzero((sizes > 0) & (sizes <= _MOST_IN_EXACT_DF))
    used = np.flatnonzero(b[small].any(axis=0))
    r, places = chosen.n_responses, order[used]
    gram = chosen.gram_of(places // r) * (places[:, None] % r == places % r)
    groups = penalty.blocks[chosen.columns[places]]
    for row in small:
        at = np.flatnonzero(b[row, used])
        df[row] = _trace(gram[at][:, at], groups[at], c[row, used[at]], unit[row, used[at]])
    return df


def _trace(gram: Matrix, groups: Indices, c: Vector, unit: Vector) -> float:
    c = np.minimum(c, STIFF * gram.diagonal())
    bend = np.diag(c + _DAMPING * c + 1e3 * _DAMPING * gram.diagonal())
    bend -= np.outer(c * unit, unit) * (groups[:, None] == groups)
    return float(np.linalg.solve(gram + bend, gram).trace())
