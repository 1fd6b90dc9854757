"""Rewrites a document of format version 2 as one of version 3."""

from typing import Any

import numpy as np

from shrinkpath.encoding.encoding import Encoding
from shrinkpath.methods.regression import Regression
from shrinkpath.storage.values import from_plain, to_plain

# Version 2 named a record by its module and class.
_TAGS = {
    "design.basis.Models": "models",
    "estimators.path.Path": "path",
    "methods.bayesian_ridge.GaussianPosterior": "gaussian-posterior",
    "methods.coordinates.Coordinates": "coordinates",
    "methods.sampling.Sampling": "coef-covariance",
    "tuning.scores.Curve": "curve",
}
_NO_ENCODING = Encoding(0)  # the values that are read here do not refer to one


def from_version_2(document: dict[str, Any]) -> dict[str, Any]:
    parameters = {name: _as_given(name, value) for name, value in document["parameters"].items()}
    details = _migrated_fields(document["details"])
    # Its tests and intervals stay those that it gave: classical, and from all the rows.
    if document["estimator"] == "LeastSquares":
        details["regression_"] = to_plain(_regression(details, _estimates(document)))
        details |= dict.fromkeys(("complete_", "unequal_noise_", "missingness_"))
        details["covariance_type_"] = "classical"
    if document["estimator"] in ("BayesianRidge", "BayesianLasso"):
        details |= {"complete_": None, "missingness_": None, "grouped_": False}
    if "posterior_" in details:
        fields = details["posterior_"]["fields"]
        fields["has_intercept"] = fields.pop("intercept_variance") > 0
        fields["mean"] = to_plain(_estimates(document)[0])
        fields |= {"noise_variance": details["noise_variance_"], "alpha": details["alpha_"]}
    return document | {"format_version": 3, "parameters": parameters, "details": details}


def _estimates(document: dict[str, Any]) -> Any:
    values = [document["intercept"], *(value for _, value in document["coefficients"])]
    return np.atleast_2d(np.array(values, dtype=np.float64).T)


def _regression(details: dict[str, Any], estimates: Any) -> Regression:
    """From the attributes that held its parts, which are taken out of `details`."""
    if details["sampling_"] is not None:
        del details["sampling_"]["fields"]["floor"]
    names = "rank_", "df_resid_", "response_rss_", "sampling_"
    rank, df_resid, rss, covariance = (from_plain(details.pop(n), _NO_ENCODING) for n in names)
    total = (
        details["total_weight_"] * from_plain(details["response_deviations_"], _NO_ENCODING) ** 2
    )
    n = details["n_samples_"]
    return Regression(estimates, n, rank, df_resid, rss, total, covariance, 0 * total)


def _migrated_fields(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: _migrated(value) for name, value in fields.items()}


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
