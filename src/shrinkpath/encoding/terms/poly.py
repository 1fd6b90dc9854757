"""Orthogonal polynomials."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shrinkpath.encoding.terms.base import Term, saved_numbers
from shrinkpath.encoding.terms.expression import name_of, restore_expression
from shrinkpath.encoding.terms.number import Curve
from shrinkpath.linalg.arrays import Matrix, Vector

MOST_DEGREE = 30


@dataclass(frozen=True, eq=False)
class Poly(Curve):
    """Column k has degree k. On the training rows they are uncorrelated, with variance 1.

    They are combinations of Newton polynomials at Leja points. The usual three-term recurrence
    loses every digit at a value that lies far from the others.
    """

    degree: int
    nodes: Vector | None = None
    scales: Vector | None = None
    """Newton polynomial k + 1 is polynomial k times `(x - nodes[k]) / scales[k]`."""
    mix: Matrix | None = None
    """(Newton polynomials, columns)"""

    kind = "poly"

    @property
    def name(self) -> str:
        return f"poly({name_of(self.variable)}, {self.degree})"

    @property
    def width(self) -> int:
        return self.degree if self.nodes is None else len(self.nodes)

    @property
    def is_shaped(self) -> bool:
        return self.nodes is not None

    def shaped(self, values: Vector, weights: Vector) -> Curve:
        nodes, scales = np.empty((2, min(self.degree, len(values) - 1)))
        polynomial = np.ones(len(values))
        for k in range(len(nodes)):
            nodes[k] = values[np.abs(polynomial).argmax()]
            polynomial *= values - nodes[k]
            scales[k] = np.abs(polynomial).max()
            polynomial /= scales[k]
        roots = np.sqrt(weights / weights.sum())[:, None]
        r: Any = np.linalg.qr(roots * _newton(values, nodes, scales), mode="r")
        mix = np.linalg.inv(r * np.sign(r.diagonal())[:, None])[:, 1:]
        return replace(self, nodes=nodes, scales=scales, mix=np.ascontiguousarray(mix))

    def basis(self, x: Vector) -> Matrix:
        assert self.nodes is not None and self.scales is not None and self.mix is not None
        return _newton(x, self.nodes, self.scales) @ self.mix

    def describe(self) -> dict[str, Any]:
        shape = {name: getattr(self, name).tolist() for name in ("nodes", "scales", "mix")}
        return super().describe() | {"degree": self.degree} | shape

    @classmethod
    def restore(cls, saved: dict[str, Any], term: Callable[[Any], Term]) -> Term:
        nodes, scales = saved_numbers([saved["nodes"], saved["scales"]], 2)
        mix = saved_numbers(saved["mix"], 2)
        if mix.shape != (len(nodes) + 1, len(nodes)) or not scales.all():
            raise ValueError("the numbers of a polynomial are wrong")
        poly = cls(restore_expression(saved["of"]), saved["degree"], nodes, scales, mix)
        return poly._with_saved_fill(saved)


def _newton(x: Vector, nodes: Vector, scales: Vector) -> Matrix:
    return np.column_stack((np.ones(len(x)), (x[:, None] - nodes) / scales)).cumprod(axis=1)
