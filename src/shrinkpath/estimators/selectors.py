"""What scikit-learn's feature selectors need of a model.

`SelectFromModel` and `RFE` take `coef_` to have one entry per input, and `l1_ratio` to be one
number. They offer an estimator no way to say otherwise, and would select the wrong columns.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np


class SeenBySelectors:
    """An ordinary attribute, except that the selectors get `translate(model, value)`."""

    def __init__(self, translate: Callable[[Any, Any], Any], default: Any = None) -> None:
        self.translate, self.default = translate, default

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, model: Any, owner: type | None = None) -> Any:
        if model is None and self.default is not None:
            return self.default
        if model is None or self.name not in model.__dict__:
            raise AttributeError(f"The model has no {self.name} until it is fitted.")
        value, caller = model.__dict__[self.name], sys._getframe(1).f_globals.get("__name__", "")
        if caller.startswith("sklearn.feature_selection"):
            return self.translate(model, value)
        return value

    def __set__(self, model: Any, value: Any) -> None:
        model.__dict__[self.name] = value


def size_by_input(model: Any, coef: Any) -> Any:
    """For each input, the largest absolute coefficient of its columns."""
    if model.encoding_.given_terms:
        raise ValueError("A selector removes inputs, so it needs a model with one term for each.")
    terms = model.encoding_.structure.terms
    starts = np.flatnonzero(np.diff(terms, prepend=-1))
    return np.maximum.reduceat(np.abs(coef), starts, axis=-1)
