"""Terms of one number, which is an input or arithmetic on inputs."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from shrinkpath.encoding import numeric
from shrinkpath.encoding.messages import RowError
from shrinkpath.encoding.terms.base import Rows, Summary, Term, saved_numbers
from shrinkpath.encoding.terms.distinct import Distinct
from shrinkpath.encoding.terms.expression import (
    Expression,
    evaluate,
    inputs_of,
    name_of,
    restore_expression,
)
from shrinkpath.linalg.arrays import Matrix, Vector


class _Moments(NamedTuple):
    moments: Matrix

    def merge(self, later: "_Moments") -> "_Moments":
        return _Moments(self.moments + later.moments)


@dataclass(frozen=True, eq=False)
class Curve(Term):
    """Its columns are functions of the number. It learns their shape, and then their means."""

    variable: Expression
    fill: Vector | None = field(default=None, kw_only=True)
    """What the columns hold where the number is missing. None if missing values are refused."""

    @abstractmethod
    def basis(self, x: Vector) -> Matrix:
        """The columns, which are NaN where x is."""

    @property
    def is_shaped(self) -> bool:
        return True

    def shaped(self, values: Vector, weights: Vector) -> "Curve":
        """Given the number's distinct values, ascending, and the weight of each."""
        raise NotImplementedError

    @property
    def inputs(self) -> tuple[str, ...]:
        return inputs_of(self.variable)

    @property
    def column_names(self) -> list[str]:
        return [f"{self.name}[{k}]" for k in range(1, self.width + 1)]

    def transform(self, rows: Rows) -> Matrix:
        x = evaluate(self.variable, rows.column)
        with np.errstate(over="ignore", invalid="ignore"):
            columns = self.basis(x)
        if self.fill is not None and (missing := np.isnan(x)).any():
            columns = np.where(missing[:, None], self.fill, columns)
        require_finite(columns, self.name)
        return columns

    def is_learnt(self, imputes: bool) -> bool:
        return self.is_shaped and not (imputes and self.fill is None)

    def summarise(self, rows: Rows) -> Summary:
        x = evaluate(self.variable, rows.column)
        if not self.is_shaped:
            return Distinct.of(x, rows.weights, rows.positions)
        return _Moments(numeric.moments(self.basis(x), rows.weights))

    def learn(self, summary: Any) -> Term:
        if not self.is_shaped:
            return self.shaped(*summary.points())
        return replace(self, fill=numeric.means(summary.moments))

    def describe(self) -> dict[str, Any]:
        return {"of": self.variable, "fill": None if self.fill is None else self.fill.tolist()}

    def _with_saved_fill(self, saved: dict[str, Any]) -> "Curve":
        if saved["fill"] is None:
            return self
        return replace(self, fill=saved_numbers(saved["fill"], 1).reshape(self.width))


@dataclass(frozen=True, eq=False)
class Number(Curve):
    """The number itself."""

    kind = "number"

    @property
    def name(self) -> str:
        return name_of(self.variable)

    @property
    def column_names(self) -> list[str]:
        return [self.name]

    @property
    def width(self) -> int:
        return 1

    def basis(self, x: Vector) -> Matrix:
        return x[:, None]

    @classmethod
    def restore(cls, saved: dict[str, Any], term: Callable[[Any], Term]) -> Term:
        return cls(restore_expression(saved["of"]))._with_saved_fill(saved)


def require_finite(columns: Matrix, name: str) -> None:
    if not (finite := np.isfinite(columns)).all():
        raise RowError(f"{name} has no finite value", int(finite.all(axis=1).argmin()))
