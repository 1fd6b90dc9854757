"""A fitted model as one JSON file. docs/saved-models.md describes the format."""

import importlib.util
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

import shrinkpath
from shrinkpath.analysis.log_target import LogTarget
from shrinkpath.analysis.plain import from_plain, to_plain
from shrinkpath.estimators.base import Estimator
from shrinkpath.tables.encoding import Encoding
from shrinkpath.tables.factor import Factor
from shrinkpath.tables.writing import write_atomically

FORMAT = "shrinkpath-model"
FORMAT_VERSION = 2

# These have sections of their own. Whatever else a fit leaves on an estimator is a detail.
_CORE = {"coef_", "intercept_", "encoding_", "response_names_", "notes_"}


def save(model: Estimator | LogTarget, path: str | Path) -> None:
    """Write a fitted model to `path`, replacing any file there in one step."""
    estimator = model.model if isinstance(model, LogTarget) else model
    kind = type(estimator)
    if _estimator_class(kind.__name__) is not kind:
        raise TypeError(f"Only shrinkpath's own estimators can be saved, not {kind.__name__}.")
    check_is_fitted(estimator)
    encoding, parameters = estimator.encoding_, estimator.get_params(deep=False)
    state: Any = estimator.__getstate__()
    document = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "written_by": f"shrinkpath {shrinkpath.__version__}",
        "estimator": kind.__name__,
        "responses": estimator.response_names_,
        "log_target": estimator is not model,
        "notes": estimator.notes_,
        "intercept": np.asarray(estimator.intercept_).tolist(),
        "coefficients": list(zip(encoding.names, estimator.coef_.T.tolist(), strict=True)),
        "inputs": _describe_inputs(encoding),
        "named": encoding.named,
        "left_out": encoding.left_out,
        "library": encoding.library,
        "parameters": {name: _plain_parameter(value) for name, value in parameters.items()},
        "details": {
            name: to_plain(value)
            for name, value in state.items()
            if name not in parameters and _is_detail(kind, name)
        },
    }
    write_atomically(path, _lay_out(document).encode())


def load(path: str | Path) -> Any:
    """Read a model that `save` wrote. It predicts exactly as the original; no code is run.

    Returns
    -------
    The fitted estimator or, if it was fitted with `--log-target`, a `LogTarget` that holds it.

    Raises
    ------
    ValueError
        If the file is no model, is damaged, or has a newer format than this release reads.
    """
    try:
        document = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not a saved model, or is damaged: {error}.") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"{path} is not a model saved by shrinkpath.")
    version = document.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, but this release reads up to version "
            f"{FORMAT_VERSION}. Upgrade shrinkpath."
        )
    try:
        return _restore(document)
    except KeyError as error:
        raise ValueError(f"{path} is damaged: {error} is missing.") from error
    except Exception as error:  # a damaged value can fail in any way
        raise ValueError(f"{path} is damaged, or needs a newer shrinkpath: {error}.") from error


def _estimator_class(name: str) -> type[Estimator] | None:
    found = getattr(shrinkpath, name) if name in shrinkpath.__all__ else None
    return found if isinstance(found, type) and issubclass(found, Estimator) else None


def _is_detail(kind: type, name: str) -> bool:
    """Whether `name` is fitted state. What the class defines is a method, or is computed again."""
    return name not in _CORE and not hasattr(kind, name) and name != "_metadata_request"


def _plain_parameter(value: Any) -> Any:
    """Predictions need no parameter, so a splitter or random generator is kept as its name."""
    try:
        return to_plain(value)
    except TypeError:
        if hasattr(value, "keys"):
            return _plain_parameter({key: float(item) for key, item in value.items()})
        if isinstance(value, Iterable) and hasattr(value, "__len__"):
            return [_plain_parameter(item) for item in value]
        return repr(value)


def _describe_inputs(encoding: Encoding) -> list[dict[str, Any]]:
    fills = iter([] if encoding.fills is None else encoding.fills.tolist())
    indicators = set(encoding.indicators)
    inputs: list[dict[str, Any]] = []
    for position, name in enumerate(encoding.inputs):
        if factor := encoding.factors.get(position):
            inputs.append({"name": name, "levels": factor.levels, "shares": factor.shares.tolist()})
        else:
            fill = next(fills, None)
            inputs.append({"name": name, "fill": fill, "indicator": position in indicators})
    return inputs


def _lay_out(document: dict[str, Any]) -> str:
    """JSON with a line for each entry of each section, however long that entry is."""
    compact = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode

    def section(value: Any) -> str:
        if not value or not isinstance(value, dict | list):
            return compact(value)
        if isinstance(value, list):
            return "[\n    " + ",\n    ".join(map(compact, value)) + "\n  ]"
        entries = (f"{compact(key)}: {compact(item)}" for key, item in value.items())
        return "{\n    " + ",\n    ".join(entries) + "\n  }"

    lines = (f"  {compact(key)}: {section(value)}" for key, value in document.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def _restore(document: dict[str, Any]) -> Estimator | LogTarget:
    _require(document["format_version"] in (1, 2), "its format_version is unknown")
    kind = _estimator_class(document["estimator"])
    if kind is None:
        raise ValueError(f"there is no estimator {document['estimator']!r}")
    encoding = _restore_encoding(document)
    model = kind(**{k: from_plain(v, encoding) for k, v in document["parameters"].items()})
    for name, value in document["details"].items():
        if _is_detail(kind, name):
            setattr(model, name, from_plain(value, encoding))

    names = [name for name, _ in document["coefficients"]]
    _require(names == encoding.names, "its coefficients do not match its inputs")
    coef = _finite([value for _, value in document["coefficients"]], "a coefficient").T.copy()
    intercept, responses = _finite(document["intercept"], "the intercept"), document["responses"]
    fitting = coef.shape[:-1] == intercept.shape and intercept.size == len(responses)
    _require(fitting and coef.ndim <= 2, "its coefficients do not match its responses")
    model.coef_, model.intercept_ = coef, intercept if intercept.ndim else float(intercept)
    model.encoding_, model.response_names_, model.notes_ = encoding, responses, document["notes"]
    _require(isinstance(document["log_target"], bool), "log_target is neither true nor false")
    with np.errstate(all="ignore"):
        model.summary()  # reads most details, so a damaged one is refused now and not later
    return LogTarget(model) if document["log_target"] else model


def _restore_encoding(document: dict[str, Any]) -> Encoding:
    inputs = document["inputs"]
    names = [entry["name"] for entry in inputs]
    _require(all(isinstance(name, str) for name in names), "the name of an input is not text")
    factors = {j: _restore_factor(entry) for j, entry in enumerate(inputs) if "levels" in entry}
    numeric = {j: entry for j, entry in enumerate(inputs) if j not in factors}
    indicators = tuple(j for j, entry in numeric.items() if entry["indicator"])
    fills = [entry["fill"] for entry in numeric.values()]
    imputes = bool(indicators) or any(fill is not None for fill in fills)
    has_pandas = document["library"] == "pandas" and importlib.util.find_spec("pandas")
    return Encoding(
        n_inputs=len(inputs),
        input_names=names if document["named"] else None,
        library="pandas" if has_pandas else "polars",
        factors=factors,
        fills=_finite(fills, "a fill value") if imputes else None,
        indicators=indicators,
        left_out=dict(document["left_out"]),
    )


def _restore_factor(entry: dict[str, Any]) -> Factor:
    levels, shares = entry["levels"], _finite(entry["shares"], "a share")
    valid = all(isinstance(level, str | None) for level in levels)
    _require(valid and shares.shape == (len(levels),), f"the levels of {entry['name']!r} are wrong")
    return Factor(levels, shares)


def _finite(values: Any, what: str) -> NDArray[np.float64]:
    array = np.array(values)
    _require(array.dtype.kind in "fi" and np.isfinite(array).all(), f"{what} is not a number")
    return array.astype(np.float64)


def _require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)
