"""Natural cubic splines (ESL 5.2.1)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shrinkpath.encoding.terms.base import Term, saved_knots
from shrinkpath.encoding.terms.expression import name_of, restore_expression
from shrinkpath.encoding.terms.number import Curve
from shrinkpath.linalg.arrays import Matrix, Vector
from shrinkpath.runtime.lazy import lazy

USUAL_DF = 4
MOST_DF = 100


@dataclass(frozen=True, eq=False)
class Spline(Curve):
    """Column k is the natural cubic spline that takes `values[:, k]` at the knots.

    It is straight beyond the outer knots. Without `knots`, up to `df + 1` are put at quantiles of
    the distinct values, so that ties never make two of them coincide.
    """

    df: int | None = None
    """As the formula gave it."""
    knots: Vector | None = None
    values: Matrix | None = None
    """(knots, columns). By default they span all such splines that are 0 at the first knot."""

    kind = "spline"

    @property
    def name(self) -> str:
        return f"spline({name_of(self.variable)}{'' if self.df is None else f', {self.df}'})"

    @property
    def width(self) -> int:
        return (self.df or USUAL_DF) if self.knots is None else self._values.shape[1]

    @property
    def is_shaped(self) -> bool:
        return self.knots is not None

    def shaped(self, values: Vector, weights: Vector) -> Curve:
        if len(values) > self.width + 1:
            values = np.quantile(values, np.linspace(0, 1, self.width + 1))
        return replace(self, knots=values)

    @lazy
    def _values(self) -> Matrix:
        if self.values is not None:
            return self.values
        assert self.knots is not None
        # Cosines run from smooth to rough, and are orthogonal however the knots are spaced.
        count = len(self.knots)
        waves = np.cos(np.pi / count * np.outer(np.arange(count) + 0.5, np.arange(1, count)))
        return waves[0] - waves

    @lazy
    def _interpolant(self) -> Any:
        from scipy.interpolate import CubicSpline

        assert self.knots is not None
        return CubicSpline(self._scaled(self.knots), self._values, bc_type="natural")

    def _scaled(self, x: Vector) -> Vector:
        assert self.knots is not None
        return (x - self.knots[0]) / (self.knots[-1] - self.knots[0])

    def basis(self, x: Vector) -> Matrix:
        scaled = self._scaled(x)
        inside = np.clip(scaled, 0.0, 1.0)
        columns = self._interpolant(inside)
        if len(beyond := np.flatnonzero(np.abs(scaled - inside) > 0)):
            slopes = self._interpolant(inside[beyond], nu=1)
            columns[beyond] += (scaled - inside)[beyond, None] * slopes
        return columns

    def __getstate__(self) -> dict[str, Any]:
        """SciPy's object is made again, as its pickle depends on SciPy's version."""
        return {name: value for name, value in vars(self).items() if name != "_interpolant"}

    def describe(self) -> dict[str, Any]:
        assert self.knots is not None
        shape = {"df": self.df, "knots": self.knots.tolist(), "values": self._values.tolist()}
        return super().describe() | shape

    @classmethod
    def restore(cls, saved: dict[str, Any], term: Callable[[Any], Term]) -> Term:
        spline = cls(restore_expression(saved["of"]), saved["df"], *saved_knots(saved))
        return spline._with_saved_fill(saved)
