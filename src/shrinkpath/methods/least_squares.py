"""Least squares (ESL 3.2), revealing the rank."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import Vector
from shrinkpath.methods.path import LeftOut, Method, Path
from shrinkpath.methods.ridge import Ridge

_NO_PENALTY = np.zeros(1)


@dataclass(frozen=True)
class LeastSquares(Method):
    """A column that depends on earlier ones is left out.

    If that would be an arbitrary pick among exact fits, the smallest exact fit is used instead.
    """

    def path(self, design: Design, values: Vector | None = None) -> Path:
        if design.interpolates:
            return Ridge().path(design, _NO_PENALTY)
        columns, _, rotated = design.ordered_factor
        rank, responses = len(columns), rotated[:, design.p :]
        coef = solve_triangular(rotated[:rank, :rank], responses[:rank], check_finite=False).T
        error = np.array([(responses[rank:] ** 2).sum()])
        return Path(_NO_PENALTY, columns, coef[None], error, np.array([float(rank)]))

    def leave_one_out(self, design: Design, values: Vector) -> LeftOut:
        return Ridge().leave_one_out(design, _NO_PENALTY)


@dataclass(frozen=True)
class Empty(Method):
    """The model with no free column."""

    def path(self, design: Design, values: Vector | None = None) -> Path:
        coef, error = np.zeros((1, len(design.Y), 0)), design.variance.sum(keepdims=True)
        return Path(np.zeros(1), np.arange(0), coef, error, np.zeros(1))
