"""Checks of estimators' parameters, made before any data is read."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from shrinkpath.encoding.formula.expansion import parse_formula
from shrinkpath.linalg.arrays import Vector

# Far more than any curve needs. Each value costs a row of coefficients in every fold.
_LONGEST_GRID = 100_000
_FLAGS = bool | np.bool_


def number(
    name: str, value: Any, low: float = 0.0, high: float = math.inf, above_low: bool = False
) -> float:
    """`value` as a finite float from `low` (exclusive if `above_low`) to `high`."""
    real = isinstance(value, (float, Real)) and not isinstance(value, bool) and math.isfinite(value)
    if not real or not low <= float(value) <= high or (above_low and value == low):
        span = f"above {low:g}" if above_low else f"{low:g} or more"
        span = span if high == math.inf else f"from {low:g} to {high:g}"
        raise ValueError(f"{name} must be a number {span}, not {value!r}.")
    return float(value)


def level(value: Any) -> float:
    """The share of outcomes that an interval should hold."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95, not {value!r}.")
    return float(value)


def count(name: str, value: Any, low: int = 0, high: float = math.inf) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < low:
        raise ValueError(f"{name} must be a whole number, {low} or more, not {value!r}.")
    if int(value) > high:
        raise ValueError(f"{name} is {int(value):,}; the limit is {high:,}.")
    return int(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, _FLAGS):
        raise ValueError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def option(name: str, value: Any, options: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}.")
    return value


def formula(text: Any) -> str | None:
    if text is not None:
        parse_formula(text)
    return text


def jobs(value: Any) -> int | None:
    if value is not None and (not isinstance(value, Integral) or value == 0):
        raise ValueError(f"n_jobs must be None or a whole number other than 0, not {value!r}.")
    return None if value is None else int(value)


def penalties(name: str, values: Any) -> Vector | None:
    """The distinct values, largest first."""
    if values is None:
        return None
    if isinstance(values, str) or not hasattr(values, "__len__") or len(values) == 0:
        raise ValueError(f"{name} must be a list of penalties, not {values!r}.")
    if len(values) > _LONGEST_GRID:
        raise ValueError(f"{name} has {len(values):,} values; the limit is {_LONGEST_GRID:,}.")
    grid = np.asarray(values)
    if (
        grid.ndim != 1
        or grid.dtype.kind not in "iuf"
        or not (np.isfinite(grid) & (grid >= 0)).all()
    ):
        grid = np.array([number(f"Each of {name}", value) for value in values])
    return np.unique(grid.astype(np.float64))[::-1].copy()


def precisions(values: Any, n: int) -> Vector:
    """The weights of n new rows."""
    given = np.asarray(1.0 if values is None else values, dtype=np.float64)
    if given.shape not in ((), (n,)) or not (given > 0).all():
        raise ValueError("sample_weight must be above 0: one number, or one for each row.")
    return np.broadcast_to(given, n)


def only_one(**given: Any) -> str | None:
    """The name of the one argument that is not None, if any."""
    names = [name for name, value in given.items() if value is not None]
    if len(names) > 1:
        raise ValueError(f"Give only one of {' and '.join(names)}.")
    return names[0] if names else None


def alpha_or_grid(alpha: Any, alphas: Any) -> tuple[float | None, Any]:
    """The penalty to fit at, and those to tune over. At most one is given."""
    only_one(alpha=alpha, alphas=alphas)
    return None if alpha is None else number("alpha", alpha), penalties("alphas", alphas)
