"""A fitted model as one JSON file. docs/saved-models.md describes the format."""

import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

import shrinkpath
from shrinkpath.encoding.messages import listed
from shrinkpath.encoding.offsets import Offset
from shrinkpath.estimators.base import Estimator
from shrinkpath.estimators.log_target import LogTarget
from shrinkpath.families.gaussian import GAUSSIAN
from shrinkpath.families.lookup import as_family
from shrinkpath.io.writing import write_atomically
from shrinkpath.storage.inputs import ENCODING_KEYS, describe_encoding, restore_encoding
from shrinkpath.storage.migration import from_version_2
from shrinkpath.storage.values import finite, from_plain, require, to_plain

FORMAT = "shrinkpath-model"
FORMAT_VERSION = 3
_KEYS = {
    *("format", "format_version", "written_by", "estimator", "responses", "log_target", "notes"),
    *("intercept", "coefficients", "parameters", "details", *ENCODING_KEYS),
    *("family", "classes", "offset"),
}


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
        **_describe_family(estimator),
        "notes": estimator.notes_,
        "intercept": np.asarray(estimator.intercept_).tolist(),
        "coefficients": list(zip(encoding.names, estimator.coef_.T.tolist(), strict=True)),
        **describe_encoding(encoding),
        "parameters": {name: _plain_parameter(value) for name, value in parameters.items()},
        "details": {name: to_plain(state[name]) for name in _declared(kind) if name in state},
    }
    write_atomically(path, _lay_out(document).encode())


def _describe_family(model: Estimator) -> dict[str, Any]:
    """Nothing for plain squared error."""
    keys: dict[str, Any] = {}
    if model.family_ != GAUSSIAN:
        parameters = {name: to_plain(value) for name, value in vars(model.family_).items()}
        keys["family"] = {"name": model.family_.name, **parameters}
    if model.family_.has_classes:
        keys["classes"] = vars(model)["classes_"].tolist()
    if model.offset_ is not None:
        keys["offset"] = model.offset_._asdict()
    return keys


def _restore_family(model: Estimator, document: dict[str, Any]) -> int:
    """Returns how many linear predictors the model has."""
    state, outputs = vars(model), len(document["responses"])
    parameters = dict(document.get("family", {"name": "gaussian"}))
    family = replace(as_family(parameters.pop("name")), **parameters)
    declared = as_family(state.get("family", GAUSSIAN))
    require(family.name == declared.name, "its family is not that of its parameters")
    if family != GAUSSIAN:
        model.family_ = family
    if "offset" in document:
        model.offset_ = offset = Offset(**document["offset"])
        valid = offset.argument in ("offset", "exposure") and isinstance(offset.column, str | None)
        require(valid and "family" in state, "its offset is wrong")
    require(family.has_classes == ("classes" in document), "its classes do not suit its family")
    if not family.has_classes:
        return outputs
    classes = model.classes_ = np.array(document["classes"])
    valid = classes.ndim == 1 and classes.dtype.kind in "biufU" and len(classes) >= 2
    require(valid and (family.name != "binomial" or len(classes) == 2), "its classes are wrong")
    return outputs if family.name == "binomial" else len(classes)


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
        return _restore(from_version_2(document) if version == 2 else document)
    except KeyError as error:
        raise ValueError(f"{path} is damaged: {error} is missing.") from error
    except Exception as error:  # a damaged value can fail in any way
        raise ValueError(f"{path} is damaged, or needs a newer shrinkpath: {error}.") from error


def _estimator_class(name: str) -> type[Estimator] | None:
    found = getattr(shrinkpath, name) if name in shrinkpath.__all__ else None
    return found if isinstance(found, type) and issubclass(found, Estimator) else None


def _declared(kind: type[Estimator]) -> list[str]:
    return [name for base in kind.__mro__[::-1] for name in vars(base).get("saved_attributes", ())]


def _plain_parameter(value: Any) -> Any:
    """Predictions need no parameter, so a splitter or random generator is kept as its name."""
    try:
        return to_plain(value)
    except TypeError:
        # A pandas Series is a mapping only if its labels are names, as in `per_column`.
        if hasattr(value, "keys") and any(isinstance(key, str) for key in [*value.keys()]):
            return _plain_parameter(dict(value.items()))
        if isinstance(value, Iterable) and hasattr(value, "__len__"):
            return [_plain_parameter(item) for item in value]
        return repr(value)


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
    require(document["format_version"] == FORMAT_VERSION, "its format_version is unknown")
    # A later release may add a key that changes the predictions, so none is passed over.
    require(document.keys() <= _KEYS, f"{listed(sorted(document.keys() - _KEYS))} is unknown")
    kind = _estimator_class(document["estimator"])
    if kind is None:
        raise ValueError(f"there is no estimator {document['estimator']!r}")
    encoding = restore_encoding(document)
    model = kind(**{k: from_plain(v, encoding) for k, v in document["parameters"].items()})
    for name, value in document["details"].items():
        require(name in _declared(kind), f"{name!r} is unknown")
        setattr(model, name, from_plain(value, encoding))

    names = [name for name, _ in document["coefficients"]]
    require(names == encoding.names, "its coefficients do not match its inputs")
    coef = finite([value for _, value in document["coefficients"]], "a coefficient").T.copy()
    intercept, responses = finite(document["intercept"], "the intercept"), document["responses"]
    outputs = _restore_family(model, document)
    require(isinstance(responses, list), "responses is no list")
    fitting = coef.shape[:-1] == intercept.shape and intercept.size == outputs
    require(fitting and coef.ndim <= 2, "its coefficients do not match its responses")
    model.coef_, model.intercept_ = coef, intercept if intercept.ndim else float(intercept)
    model.encoding_, model.response_names_, model.notes_ = encoding, responses, document["notes"]
    require(isinstance(document["log_target"], bool), "log_target is neither true nor false")
    with np.errstate(all="ignore"):
        model.summary()  # reads most details, so a damaged one is refused now and not later
    return LogTarget(model) if document["log_target"] else model
