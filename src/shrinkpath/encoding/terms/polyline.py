"""Curves that are straight between their knots and flat beyond them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkpath.encoding.terms.base import Term, saved_knots
from shrinkpath.encoding.terms.expression import name_of, restore_expression
from shrinkpath.encoding.terms.number import Curve
from shrinkpath.linalg.arrays import Matrix, Vector


@dataclass(frozen=True, eq=False)
class Polyline(Curve):
    """Column k joins the points `(knots, values[:, k])`."""

    knots: Vector
    values: Matrix

    kind = "polyline"

    @property
    def name(self) -> str:
        return f"curve({name_of(self.variable)})"

    @property
    def width(self) -> int:
        return self.values.shape[1]

    def basis(self, x: Vector) -> Matrix:
        position = np.interp(x, self.knots, np.arange(float(len(self.knots))))
        return interpolate(self.values, position)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"knots": self.knots.tolist(), "values": self.values.tolist()}

    @classmethod
    def restore(cls, saved: dict[str, Any], term: Callable[[Any], Term]) -> Term:
        return cls(restore_expression(saved["of"]), *saved_knots(saved))._with_saved_fill(saved)


def interpolate(values: Matrix, position: Vector) -> Matrix:
    """The rows of `values` at these positions, which may have fractions or be NaN."""
    below = np.fmin(position, len(values) - 2).astype(np.int64)
    columns = np.diff(values, axis=0).take(below, axis=0)
    columns *= (position - below)[:, None]
    columns += values.take(below, axis=0)
    return columns
