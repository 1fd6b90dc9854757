"""Rows that an unpenalised fit can match ever better, so that its coefficients have no limit.

That happens if some combination of columns never favours a wrong class and sometimes favours the
right one, or lowers the mean only where a count is zero. Such a direction leaves alone every row
that the fit is still unsure of. Usually those rows span all directions, which settles the matter.
Otherwise a linear programme decides, within the directions that they leave.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import add
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space

from shrinkpath.design.base import Design
from shrinkpath.design.sample import Sample, dense
from shrinkpath.families.base import Family, LogLinear
from shrinkpath.linalg.arrays import Indices, Mask, Matrix, Stack, Vector
from shrinkpath.methods.coef_covariance import CoefCovariance
from shrinkpath.methods.linearised import linear_predictor, typical_response
from shrinkpath.methods.quantile.programme import Programme
from shrinkpath.runtime.memory import require_memory
from shrinkpath.runtime.records import record

# A converged fit leaves a separated row far less than this probability of the wrong class.
_SURE = 1e-3
# A direction moves a row if by more than this share of their lengths.
_MOVED = 1e-6
# If this many terms are not enough to separate the rows, all that take part are named.
_MOST_TRIED = 16


@record("separation")
class Separation(NamedTuple):
    columns: Indices
    """A few of the user's columns that separate the rows."""
    n_rows: int
    n_directions: int
    """How many coefficients it takes to fit those rows exactly."""
    unbounded: Mask
    """(responses, 1 + p): the coefficients that the other rows do not determine."""


def may_be_separated(
    design: Design, family: Family, estimates: Matrix, eta: Matrix | None = None
) -> bool:
    """A quick test that most fits fail: whether this one is sure of any row of the sample."""
    if not family.has_classes and not isinstance(family, LogLinear):
        return False
    eta = linear_predictor(design.sample, estimates) if eta is None else eta
    return bool(_ruled_out(design.sample.Y.T, eta, family, typical_response(design)).any())


def find_separation(
    design: Design, family: Family, estimates: Matrix, eta: Matrix | None = None
) -> Separation | None:
    """Given the converged fit, (responses, 1 + p), of a design of all its sample's rows.

    `eta` is its linear predictor, if that is at hand.
    """
    if not may_be_separated(design, family, estimates, eta):
        return None
    sample, typical = design.sample, typical_response(design)
    if design.rank_bound < design.p:  # any response can be fitted exactly
        used = estimates[:, 1:].any(axis=0)
        n_rows = sample.reduce(lambda part: _count_sure(part, family, estimates, typical), add)
        return Separation(np.flatnonzero(used), n_rows, n_rows, np.ones(estimates.shape, bool))
    covariance = CoefCovariance.of(design)
    search = _Search(family, covariance, estimates, typical)
    k, free = len(covariance.positions), search.n_classes - 1
    require_memory(4 * (k * search.n_classes) ** 2, "The search for separated rows")
    values, vectors = np.linalg.eigh(sample.reduce(search.gram_of_unsure, add)[k:, k:])
    directions = vectors[:, values < _MOVED**2].reshape(free, k, -1)
    if not directions.size:
        return None
    margins = np.vstack(sample.reduce(lambda part: search.margins(part, directions), add))
    lengths = np.linalg.norm(margins, axis=1)
    margins = margins[lengths > _MOVED] / lengths[lengths > _MOVED, None]
    fitted = estimates[-free:] - (estimates[0] if len(estimates) > 1 else 0.0)
    scores = np.linalg.solve(covariance.full_root, fitted[:, covariance.positions].T).T
    guess = np.einsum("ck,ckm->m", scores, directions)
    direction = guess if (margins @ guess > _MOVED * np.linalg.norm(guess)).all() else None
    direction = _widest(margins) if direction is None else direction
    separated = margins @ direction > _MOVED * np.linalg.norm(direction)
    if not separated.any():
        return None

    left = _null_space(margins[~separated])
    if not left.size:  # many rows that each barely move can hide the direction that was found
        left = direction[:, None] / np.linalg.norm(direction)
    lengths = np.linalg.norm(covariance.full_root, axis=1)
    moves = (covariance.full_root / lengths[:, None]) @ directions @ left
    unbounded = np.zeros(estimates.shape, bool)
    unbounded[-free:, covariance.positions] = np.linalg.norm(moves, axis=2) > _MOVED
    along = (directions @ direction / np.linalg.norm(direction))[..., None]
    n_rows, others = sample.reduce(
        lambda part: search.count_rows(part, along), lambda a, b: (a[0] + b[0], a[1] + b[1])
    )
    terms = np.append(-1, sample.structure.terms)[covariance.positions]
    found = _fewest_terms(margins[separated] @ left, moves, direction @ left, terms)
    named = np.isin(sample.structure.terms, found) & unbounded[:, 1:].any(axis=0)
    for levels in sample.structure.factors:
        wholly = (others[levels] == 0) & (covariance.centre[levels] > 0)
        if named[levels].any() and wholly.any():
            named[levels] = wholly
    return Separation(np.flatnonzero(named), n_rows, left.shape[1], unbounded)


def _sure(part: Sample, family: Family, estimates: Matrix, typical: float) -> tuple[Indices, Mask]:
    """Each row's class, and (classes, rows): which others the fit all but rules out."""
    y = part.Y.T
    sure = _ruled_out(y, linear_predictor(part, estimates), family, typical)
    if len(y) > 1:
        return y.argmax(axis=0), sure
    return (y[0] > 0).astype(np.int64), np.broadcast_to(sure, (2, y.shape[1]))


def _ruled_out(y: Matrix, eta: Matrix, family: Family, typical: float) -> Mask:
    if len(y) > 1:
        return (y == 0) & (family.inverse_link(eta) < _SURE)
    if family.has_classes:
        return eta * (1 - 2 * y) < np.log(_SURE)
    return (y == 0) & (eta < np.log(_SURE * typical))


def _count_sure(part: Sample, family: Family, estimates: Matrix, typical: float) -> int:
    return int(_sure(part, family, estimates, typical)[1][:, part.rows].any(axis=0).sum())


@dataclass(frozen=True)
class _Search:
    """Each row's class is set against each other class. Counts have two: zero, and above."""

    family: Family
    covariance: CoefCovariance
    estimates: Matrix
    typical: float

    @property
    def n_classes(self) -> int:
        return max(2, len(self.estimates))

    def _pairs(self, part: Sample) -> Iterator[tuple[int, int, Indices, Matrix, Mask]]:
        """Two classes, the rows of the first, their scores, and which rule out the second."""
        classes, sure = _sure(part, self.family, self.estimates, self.typical)
        for own in range(self.n_classes):
            rows = part.rows[classes[part.rows] == own]
            scores = self.covariance.scores(dense(part.block(rows)))
            for other in range(self.n_classes):
                if other != own:
                    yield own, other, rows, scores, sure[other, rows]

    def gram_of_unsure(self, part: Sample) -> Matrix:
        k = len(self.covariance.positions)
        gram = np.zeros((self.n_classes, k, self.n_classes, k))
        for own, other, rows, scores, sure in self._pairs(part):
            weighted = scores * np.sqrt(part.weights_of(rows) * ~sure)[:, None]
            product = weighted.T @ weighted
            for a, b in ((own, other), (other, own)):
                gram[a, :, a] += product
                gram[a, :, b] -= product
        return gram.reshape(self.n_classes * k, -1)

    def _margins(self, part: Sample, directions: Stack) -> Iterator[tuple[Indices, Matrix]]:
        """How much each direction favours a row's class over one that the fit rules out."""
        directions = np.concatenate((0 * directions[:1], directions))
        for own, other, rows, scores, sure in self._pairs(part):
            require_memory(4 * int(sure.sum()) * directions.shape[2], "The separated rows")
            lengths = np.maximum(np.linalg.norm(scores[sure], axis=1, keepdims=True), 1e-300)
            yield rows[sure], scores[sure] / lengths @ (directions[own] - directions[other])

    def margins(self, part: Sample, directions: Stack) -> list[Matrix]:
        found = (margins for _, margins in self._margins(part, directions))
        return [margins[np.linalg.norm(margins, axis=1) > _MOVED] for margins in found]

    def count_rows(self, part: Sample, direction: Stack) -> tuple[int, Vector]:
        """Those that this direction separates, and the sum of all the others."""
        others = np.zeros(len(part.Y))
        others[part.rows] = 1.0
        for rows, margins in self._margins(part, direction):
            others[rows[margins[:, 0] > _MOVED**2 * 1e3]] = 0.0
        return part.count - int(others.sum()), others @ part.X


def _null_space(rows: Matrix) -> Matrix:
    if not len(rows):
        return np.eye(rows.shape[1])
    _, sizes, directions = np.linalg.svd(np.linalg.qr(rows, mode="r"))
    return directions[np.count_nonzero(sizes > _MOVED) :].T


def _shortfall(margins: Matrix, targets: Vector, costs: Vector) -> Vector:
    """The direction whose margins fall least short of these targets."""
    n, m = margins.shape
    spare = np.zeros(m)
    programme = Programme(
        margins, np.append(targets, spare), np.append(costs, spare), np.zeros(n + m)
    )
    programme.solve()
    return programme.coef


def _separates_all(margins: Matrix) -> Vector | None:
    """A direction with every margin above 0, if there is one."""
    span = null_space(_null_space(margins).T) if margins.size else np.empty((0, 0))
    if not span.size:
        return None
    ones = np.ones(len(margins))
    direction = span @ _shortfall(margins @ span, ones, ones)
    return direction if (margins @ direction > 0.5).all() else None


def _widest(margins: Matrix) -> Vector:
    """A direction with no margin below 0, and as many as possible above."""
    if (direction := _separates_all(margins)) is not None:
        return direction
    n = len(margins)
    direction, open_rows = np.zeros(margins.shape[1]), np.ones(n, bool)
    targets, costs = np.append(np.zeros(n), 1.0), np.append(np.ones(n), 1.0)
    while open_rows.any():
        more = _shortfall(np.vstack((margins, margins[open_rows].sum(axis=0))), targets, costs)
        moved, least = margins @ more, _MOVED * np.linalg.norm(more)
        if moved.min() < -least * 1e-3 or not (moved[open_rows] > least).any():
            break
        direction += more / np.linalg.norm(more)
        open_rows &= moved <= least
    return direction


def _fewest_terms(margins: Matrix, moves: Stack, direction: Vector, terms: Indices) -> Indices:
    """The terms that `direction` uses most, up to where they suffice for these margins.

    `moves` is (classes, coefficients, directions), and `terms` is -1 for the intercept.
    """
    sizes = np.bincount(terms + 1, ((moves @ direction) ** 2).sum(axis=0))[1:]
    order = np.argsort(-sizes, kind="stable")
    involved = order[np.isin(order, terms[np.abs(moves).max(axis=(0, 2)) > _MOVED])]
    for count in range(1, min(len(involved), _MOST_TRIED + 1)):
        others = moves[:, np.isin(terms, involved[count:])].reshape(-1, len(direction))
        if _separates_all(margins @ _null_space(others)) is not None:
            return involved[:count]
    return involved
