"""The functions of each input from which curves and pairs are made. They depend on X alone."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shrinkpath.design.sample import Sample
from shrinkpath.linalg.arrays import EPSILON, Indices, Matrix, Vector

MOST_KNOTS = 32
"""Also the most levels of a factor that may enter a pair."""
_FEWEST_KNOTS, _KNOT_EXPONENT = 5, 0.45
# The curves share this many columns, but each has at least two.
_CURVE_COLUMNS, _FEWEST_COLUMNS = 300, 2
# The coefficients of all classes are solved for together, so many classes get fewer columns.
_CURVE_COEFFICIENTS = 600
_NEGLIGIBLE_VARIANCE = 1e-9
# Far above rounding, so that a change of units cannot move a knot between two equal choices.
_TIE = 1e-6


class Input(NamedTuple):
    """Where a number or a factor stands among the sample's columns."""

    term: int
    columns: tuple[int, ...]
    """One for a number, and one per level for a factor."""
    indicator: int = -1
    """The column that marks its missing values, if there is one."""


@dataclass(frozen=True, eq=False)
class InputBasis:
    """Orthonormal functions of one input with mean zero, smoothest first.

    They are straight between the knots, flat beyond them, and zero for a missing value.
    """

    input: Input
    knots: Vector | None
    """None for a factor, whose levels take their place."""
    values: Matrix
    """(knots, functions)"""
    spread: Vector
    """How large each function's coefficient is expected to be. The squares sum to 1 or less."""

    @property
    def is_curved(self) -> bool:
        return self.knots is not None and len(self.knots) > 2

    @property
    def width(self) -> int:
        return len(self.spread)

    def locate(self, X: Matrix) -> Vector:
        return _locate(self.input, self.knots, X)


def curve_width(n_numbers: int, sample: Sample) -> int:
    """The most columns that each curve gets."""
    n_classes = sample.Y.shape[1] if sample.family.has_classes else 1
    shared = min(_CURVE_COLUMNS, _CURVE_COEFFICIENTS // n_classes)
    return min(MOST_KNOTS - 1, max(_FEWEST_COLUMNS, shared // max(n_numbers, 1)))


def learn_bases(
    inputs: tuple[Input, ...], sample: Sample, weights: Vector
) -> tuple[list[InputBasis], list[Vector]]:
    """The bases of the inputs that vary, and the rows' positions in each."""
    X = sample.X
    count = int(np.clip(len(X) ** _KNOT_EXPONENT, _FEWEST_KNOTS, MOST_KNOTS))
    knots = {}
    for item in inputs:
        if len(item.columns) == 1:
            known = slice(None) if item.indicator < 0 else X[:, item.indicator] == 0
            knots[item] = place_knots(X[known, item.columns[0]], count)
    most = curve_width(sum(len(found) > 2 for found in knots.values()), sample)
    bases, positions, shares = [], [], weights / weights.sum()
    for item in inputs:
        size = len(knots[item]) if item in knots else len(item.columns)
        if not 2 <= size <= MOST_KNOTS:
            continue
        position = _locate(item, knots.get(item), X)
        # A curve is expected to wander as a random walk over its knots, and levels to be unrelated.
        steps = np.tri(size, size - 1, -1) if item in knots else np.eye(size)
        values, spread = _principal_functions(position, shares, steps)
        if len(spread):
            kept = slice(most if item in knots else None)
            bases.append(InputBasis(item, knots.get(item), values[:, kept], spread[kept]))
            positions.append(position)
    return bases, positions


def place_knots(x: Vector, count: int) -> Vector:
    """Up to `count` of the values, with the two extremes among them.

    They are evenly spaced in a blend of three scales. The rank among rows puts knots where the
    data are, the rank among distinct values copes with ties, and x itself serves the tails.
    """
    ordered = np.sort(x)
    if not len(ordered):
        return ordered
    resolution = 4 * EPSILON * max(-ordered[0], ordered[-1])
    firsts = np.flatnonzero(np.concatenate(([True], ordered[1:] - ordered[:-1] > resolution)))
    values = ordered[firsts]
    if len(values) <= count:
        return values
    ranks = (firsts + np.append(firsts[1:], len(x))) / (2 * len(x))
    blend = ranks + np.arange(len(values)) / len(values)
    blend += (values - values[0]) / (values[-1] - values[0])
    targets = blend[0] + (blend[-1] - blend[0]) / (count - 1) * np.arange(count)
    nearest = np.interp(targets, blend, np.arange(len(values))) + (0.5 + _TIE)
    return values[np.unique(nearest.astype(np.int64))]


def _locate(item: Input, knots: Vector | None, X: Matrix) -> Vector:
    """The number of each row's level or knot, with a fraction between knots.

    A missing value stands one past the last knot.
    """
    if knots is None:
        return X[:, item.columns[0] : item.columns[-1] + 1] @ np.arange(float(len(item.columns)))
    position = np.interp(X[:, item.columns[0]], knots, np.arange(float(len(knots))))
    if item.indicator >= 0:
        position[X[:, item.indicator] != 0] = len(knots)
    return position


def _principal_functions(position: Vector, shares: Vector, steps: Matrix) -> tuple[Matrix, Vector]:
    """The principal components of the functions with values `steps`, and their deviations."""
    size = len(steps)
    below: Indices = position.astype(np.int64)
    fraction = position - below
    total, upper, square = (
        np.bincount(below, part, size + 1)[:size]
        for part in (shares, shares * fraction, shares * fraction**2)
    )
    # The means and cross-products of the tent functions that peak at each knot.
    means, diagonal = total - upper, total - 2 * upper + square
    means[1:] += upper[:-1]
    diagonal[1:] += square[:-1]
    products = np.diag(diagonal)
    products.flat[1 :: size + 1] = products.flat[size :: size + 1] = (upper - square)[:-1]
    centred = steps - means @ steps / total.sum()
    variances, directions = np.linalg.eigh(centred.T @ products @ centred)
    kept = np.flatnonzero(variances > _NEGLIGIBLE_VARIANCE * max(variances[-1], 1e-3))[::-1]
    deviations = np.sqrt(variances[kept])
    values = centred @ directions[:, kept] / deviations
    return values, deviations / np.sqrt(deviations @ deviations)
