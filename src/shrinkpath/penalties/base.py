"""What a solver may ask of a penalty: here from Python, and in `separable` from a kernel."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import NOISE, Indices, Mask, Matrix, Vector

_UNBOUNDED = np.empty((0, 2))


class Parameters(NamedTuple):
    """A `Penalty` on some columns, as kernels take it."""

    kind: int
    starts: Indices
    """The first column of each block, and then the number of columns."""
    factors: Vector
    shape: float
    positive: bool = False
    bounds: Matrix = _UNBOUNDED
    """The low and high limit of each column, or no rows."""
    members: Indices = np.empty(0, np.int64)
    """For a group penalty, the columns in the order that `starts` refers to."""


class Expansion(NamedTuple):
    """The penalty's first two derivatives in each coefficient, and how far it stays smooth."""

    slope: Vector
    curvature: Vector
    """Infinite at a kink or a bound, which holds the coefficient during a Newton step."""
    low: Vector
    high: Vector


@dataclass(frozen=True)
class Penalty(ABC):
    """A function of alpha and a design's coefficients, which is added to |y - Z b|^2 / 2."""

    kind: ClassVar[int]
    separable: ClassVar[bool] = True
    """Whether it is a sum of one function of each coefficient."""
    factors: Vector
    """The penalty factor of each column."""
    shape: float = 1.0
    """The number that picks one of a family, such as `l1_ratio` or q."""
    positive: bool = False
    blocks: Indices | None = None
    """A label for each column, if several have to move together. Ascending if `separable`."""
    bounds: Matrix | None = None
    """(2, p): limits on the coefficients other than `positive`, for the elastic net."""

    @abstractmethod
    def screening_score(self, gradient: Vector, norms: Vector, slack: float = 0.0) -> Vector:
        """The alpha below which each column's block would leave zero, at the most.

        The gradient may be wrong by `slack` times the norms of the columns.
        """

    @property
    def thresholds(self) -> Vector | None:
        """A block stays at zero while no gradient exceeds alpha times these, if any such exist."""
        return None

    def least_curvature(self, alpha: float) -> Vector:
        return np.zeros(len(self.factors))

    def null_fit(self, design: Design) -> tuple[float, Vector]:
        """The largest useful alpha, and the coefficients there."""
        return self._first_entry(design, design.correlation[0]), np.zeros(design.p)

    def _first_entry(self, design: Design, gradient: Vector) -> float:
        scores = self.screening_score(gradient, design.standardizer.norms)
        scores = scores[is_real(design, gradient)]
        return max(scores.item(scores.argmax()), 0.0) if len(scores) else 0.0

    def whole_blocks(self, columns: Indices) -> Indices:
        """These columns, and the rest of their blocks."""
        blocks = self.blocks
        return columns if blocks is None else np.flatnonzero(np.isin(blocks, blocks[columns]))

    def on(self, columns: Indices) -> Parameters:
        """`columns` are whole blocks, each in one piece."""
        starts = np.arange(len(columns) + 1)
        if self.blocks is not None:
            starts = np.flatnonzero(np.diff(self.blocks[columns], prepend=-1, append=-2))
        bounds = _UNBOUNDED if self.bounds is None else self.bounds.T.take(columns, axis=0)
        shape, positive = float(self.shape), bool(self.positive)
        return Parameters(self.kind, starts, self.factors[columns], shape, positive, bounds)


def is_real(design: Design, gradient: Vector) -> Mask:
    """Which entries are more than rounding."""
    return np.abs(gradient) > NOISE * math.sqrt(design.variance[0]) * design.standardizer.norms
