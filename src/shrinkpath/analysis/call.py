"""Python source for the call that gave a result."""

import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from shrinkpath.estimators.base import Estimator
from shrinkpath.families.base import Family

_LONGEST_LITERAL = 200


def call_source(function: Callable[..., Any], *named: tuple[str, Any], **keywords: Any) -> str:
    """Positional arguments come with their names. Keywords at their defaults are left out."""
    defaults = inspect.signature(function).parameters
    arguments = [_source(value, name) for name, value in named]
    for name, value in keywords.items():
        text = _source(value, name)
        if name not in defaults or text != _source(defaults[name].default, ""):
            arguments.append(f"{name}={text}")
    return f"sp.{function.__name__}({', '.join(arguments)})"


def _source(value: Any, name: str) -> str:
    """Data and other objects appear under the name of their argument."""
    try:
        return _literal(value)
    except TypeError:
        return name


def _literal(value: Any) -> str:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    if value is None or isinstance(value, str | int | float):
        return repr(value)
    if isinstance(value, Family) and vars(value):
        return f"sp.{value!r}"
    if isinstance(value, Estimator):
        return call_source(type(value), **value.get_params())
    if isinstance(value, Mapping) and len(value) <= _LONGEST_LITERAL:
        return "{" + ", ".join(f"{_literal(k)}: {_literal(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple) and len(value) <= _LONGEST_LITERAL:
        return "[" + ", ".join(map(_literal, value)) + "]"
    raise TypeError
