"""Least squares (ESL 3.2), revealing the rank."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.methods.path import Method, Path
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
        columns, triangle, projection, error = factor(design)
        coef = solve_triangular(triangle, projection, check_finite=False).T
        return Path(_NO_PENALTY, columns, coef[None], np.array([error.sum()]), np.array([len(columns)], float))

    def leave_one_out(self, design: Design, values: Vector) -> Matrix:
        return Ridge().leave_one_out(design, _NO_PENALTY)


class Factor(NamedTuple):
    columns: Indices
    """The independent columns."""
    triangle: Matrix
    """R, of their QR factorisation."""
    projection: Matrix
    """(columns, responses): Q'y."""
    error: Vector
    """(responses,)"""


def factor(design: Design) -> Factor:
    columns, _, rotated = design.ordered_factor
    rank, responses = len(columns), rotated[:, design.p :]
    return Factor(columns, rotated[:rank, :rank], responses[:rank], (responses[rank:] ** 2).sum(axis=0))
