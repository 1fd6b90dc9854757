"""Rewrites a document of format version 2 as one of version 3."""

from typing import Any

# Version 2 named a record by its module and class.
_TAGS = {
    "design.basis.Models": "models",
    "estimators.path.Path": "path",
    "methods.bayesian_ridge.GaussianPosterior": "gaussian-posterior",
    "methods.coordinates.Coordinates": "coordinates",
    "methods.sampling.Sampling": "coef-covariance",
    "tuning.scores.Curve": "curve",
}
_RENAMED = {"sampling_": "coef_covariance_", "floor": "rank_tol"}


def from_version_2(document: dict[str, Any]) -> dict[str, Any]:
    parameters = {name: _as_given(name, value) for name, value in document["parameters"].items()}
    details = _migrated_fields(document["details"])
    return document | {"format_version": 3, "parameters": parameters, "details": details}


def _migrated_fields(fields: dict[str, Any]) -> dict[str, Any]:
    return {_RENAMED.get(name, name): _migrated(value) for name, value in fields.items()}


def _migrated(value: Any) -> Any:
    match value:
        case {"type": "record", "name": name, "fields": fields}:
            return {
                "type": "record",
                "tag": _TAGS.get(name, name),
                "fields": _migrated_fields(fields),
            }
    return value


def _as_given(name: str, value: Any) -> Any:
    """A pandas Series of numbers was written as a mapping from its index."""
    match value:
        case {"type": "dict", "items": items} if name != "penalty_factor":
            return [int(item) if name == "keep" else item for _, item in items]
    return value
