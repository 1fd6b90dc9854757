"""Arithmetic on numeric inputs, held as data."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from shrinkpath.encoding.messages import RowError
from shrinkpath.linalg.arrays import Vector

Expression: TypeAlias = str | float | tuple[Any, ...]
"""The name of an input, a constant, or an operation followed by its operands."""

MOST_DEPTH = 100
FUNCTIONS = {"log": "above 0", "log1p": "above -1", "sqrt": "of 0 or more"}
"""With the values that each needs."""

_OPERATIONS: dict[str, np.ufunc] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "negative": np.negative,
    "log": np.log,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
}
_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "negative": 3, "^": 4}


def inputs_of(expression: Expression) -> tuple[str, ...]:
    if isinstance(expression, tuple):
        return tuple(dict.fromkeys(name for part in expression[1:] for name in inputs_of(part)))
    return (expression,) if isinstance(expression, str) else ()


def evaluate(expression: Expression, column: Callable[[str], Vector]) -> Vector:
    """NaN in the rows where an input is missing. Any other row has to give a finite number."""
    if not isinstance(expression, tuple):
        return column(expression) if isinstance(expression, str) else np.array([expression])
    operation = expression[0]
    operands = [evaluate(part, column) for part in expression[1:]]
    with np.errstate(all="ignore"):
        values = _OPERATIONS[operation](*operands)
    missing = np.isnan(operands[0]) | np.isnan(operands[-1])
    if (undefined := ~(np.isfinite(values) | missing)).any():
        row = int(undefined.argmax())
        if operation in FUNCTIONS:
            advice = f"{_written(expression)} needs values {FUNCTIONS[operation]}."
            raise RowError(f"{name_of(expression[1])!r} is {operands[0][row]:g}", row, advice)
        raise RowError(f"{name_of(expression)} has no finite value", row)
    values[missing] = np.nan  # NaN to the power 0 is 1
    return values


def name_of(expression: Expression) -> str:
    """As a term of a formula."""
    if isinstance(expression, str):
        return expression
    arithmetic = isinstance(expression, tuple) and expression[0] in _PRECEDENCE
    return f"I({_written(expression)})" if arithmetic else _written(expression)


def _written(expression: Expression, needed: int = 0) -> str:
    """In brackets if it binds less tightly than `needed`."""
    if isinstance(expression, str):
        return expression if expression.replace(".", "_").isidentifier() else f"`{expression}`"
    if not isinstance(expression, tuple):
        return repr(expression).removesuffix(".0")
    operation, first, last = expression[0], expression[1], expression[-1]
    if operation in FUNCTIONS:
        return f"{operation}({_written(first)})"
    own = _PRECEDENCE[operation]
    if operation == "negative":
        text = f"-{_written(first, own)}"
    elif operation == "^":
        text = f"{_written(first, own + 1)}^{_written(last, own - 1)}"
    else:
        text = f"{_written(first, own)} {operation} {_written(last, own + 1)}"
    return f"({text})" if own < needed else text


def restore_expression(saved: Any, depth: int = 0) -> Expression:
    """From JSON, where a tuple has become a list."""
    if isinstance(saved, str):
        return saved
    if isinstance(saved, int | float) and math.isfinite(saved):
        return float(saved)
    known = isinstance(saved, list | tuple) and saved and saved[0] in _OPERATIONS
    if not known or len(saved) != 1 + _OPERATIONS[saved[0]].nin or depth > MOST_DEPTH:
        raise ValueError("the arithmetic of a term is wrong")
    return (saved[0], *(restore_expression(part, depth + 1) for part in saved[1:]))
