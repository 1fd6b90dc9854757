"""What `--json` prints."""

import json
import math
from typing import Any

import numpy as np

from shrinkpath.cli.console import show, tell
from shrinkpath.estimators.base import Estimator
from shrinkpath.estimators.components import PLS
from shrinkpath.estimators.least_squares import LeastSquares
from shrinkpath.report.words.least_squares import inference_as_json

# The attributes that only some models have, such as what tuning chose.
_CHOICES = (
    *("alpha", "l1_ratio", "gamma", "k", "n_steps", "n_components", "rank"),
    *("classes", "deviance"),
)


def describe_model(method: str, model: Estimator) -> dict[str, Any]:
    importance = {}
    if isinstance(model, PLS):
        importance["vip"] = dict(zip(model.coef_names_, model.vip_, strict=True))
    chosen = {name: getattr(model, f"{name}_") for name in _CHOICES if hasattr(model, f"{name}_")}
    return {
        "method": method,
        "responses": model.response_names_,
        "rows": model.n_samples_,
        "family": model.family_.name,
        **chosen,
        "df": model.df_,
        "selected": model.selected_,
        "intercept": model.intercept_,
        "coefficients": dict(zip(model.coef_names_, model.coef_.T, strict=True)),
        **importance,
        **({"tests": inference_as_json(model)} if isinstance(model, LeastSquares) else {}),
    }


def records(columns: dict[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def show_json(result: dict[str, Any]) -> None:
    tell(*result["notes"])
    show(json.dumps(_strict(result), indent=2, ensure_ascii=False))


def _strict(value: Any) -> Any:
    """`value` in JSON's types, where null stands for NaN and infinity."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
