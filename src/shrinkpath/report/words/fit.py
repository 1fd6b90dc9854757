"""What is said of any fitted model. A class that registers nothing gets its base class's words."""

import math
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import check_is_fitted

from shrinkpath.encoding.messages import listed
from shrinkpath.encoding.result_frames import unique_name
from shrinkpath.estimators.base import Estimator, TunedEstimator
from shrinkpath.estimators.least_squares import LeastSquares
from shrinkpath.report.summary import Summary, format_cell

SCORE_NAMES = {
    "cv": "cross-validated error",
    "loo": "leave-one-out error",
    "gcv": "GCV",
    "aic": "AIC",
    "bic": "BIC",
    "cp": "Cp",
}
_PER_SD = "per sd: the change in the prediction when the column rises by one standard deviation."
_SCALES = {"identity": "prediction", "log": "logarithm of the mean", "logit": "log-odds"}


class Wording(NamedTuple):
    """A model's table, and the lines above and below it."""

    lines: list[str]
    table: dict[str, Any]
    footnotes: list[str]

    def before(self, *lines: str) -> "Wording":
        return self._replace(lines=[*lines, *self.lines])

    def after(self, *lines: str) -> "Wording":
        return self._replace(lines=[*self.lines, *lines])


@singledispatch
def summarise(model: Any) -> Summary:
    """The summary of a fitted model or, as registered elsewhere, of another result."""
    check_is_fitted(model)
    title = (
        f"{model.title} of {', '.join(model.response_names_)}: {model.n_samples_:,} rows, "
        f"{model.n_inputs_used:,} of {model.n_features_in_:,} inputs used"
    )
    lines, table, footnotes = wording(model)
    return Summary.of(title, [*model.notes_, *lines], table, footnotes, model.encoding_.library)


@singledispatch
def wording(model: Estimator) -> Wording:
    return of_any(model)


def of_any(model: Estimator) -> Wording:
    line = f"Degrees of freedom {model.df_:.4g}"
    family = model.family_
    if hasattr(model, "deviance_"):
        line += f", {family.loss_name} {format_cell(vars(model)['deviance_'])}"
        share = explained(model)
        line += " on the training rows" + ("" if share is None else f" ({share:.1%} explained)")
        footnotes = [_PER_SD.replace("prediction", _SCALES[family.link_name])]
        lines = [*describe_family(model), f"{line}."]
        return Wording(lines, coefficients(model), footnotes if model.coef_.ndim == 1 else [])
    if (share := explained(model)) is not None:
        label = "R-squared" if is_centred(model) else "uncentred R-squared"
        line += f", {label} {share:.4f} on the training rows"
    return Wording([f"{line}."], coefficients(model), [_PER_SD] if model.coef_.ndim == 1 else [])


def describe_family(model: Estimator) -> list[str]:
    """What the coefficients are coefficients of."""
    family, offset = model.family_, model.offset_
    settings = ", ".join(f"{name} {value:.4g}" for name, value in vars(family).items())
    line = f"Family {family}" + (f" ({settings})" if settings else "")
    if family.name == "binomial":
        first, second = vars(model)["classes_"].tolist()
        line += f": the log-odds of {second!r} against {first!r}"
    elif family.link_name != "identity":
        line += f", {family.link_name} link"
    if offset is not None:
        named = f"an {offset.argument}" if offset.column is None else offset.label
        line += f", with {named[0].lower()}{named[1:]}"
    return [f"{line}."]


def describe_bounds(model: Any) -> list[str]:
    def span(low: float | None, high: float | None) -> str:
        return (
            f"from {-math.inf if low is None else low:g} to {math.inf if high is None else high:g}"
        )

    if not hasattr(model.bounds, "keys"):
        return [] if model.bounds is None else [f"Coefficients may range {span(*model.bounds)}."]
    spans = [f"{name} {span(*pair)}" for name, pair in model.bounds.items()]
    return [f"Bounds: {listed(spans)}."] if spans else []


@wording.register
def of_tuned(model: TunedEstimator) -> Wording:
    name = model.parameter
    value = f"{name} = {format_cell(getattr(model, f'{name}_'))}"
    if not hasattr(model, "cv_"):
        return of_any(model).before(f"{value}, as given.")
    curve = model.cv_
    how = "the lowest" if model.rule == "min" else "the one-standard-error rule on"
    score = SCORE_NAMES[curve.criterion]
    if model.family_.name != "gaussian":
        score = score.replace("error", model.family_.loss_name)
    lines = [f"{value}, chosen by {how} {score}."]
    for label, at in (("Minimum", curve.best), ("One-SE choice", curve.one_se)):
        row = int(np.argmax(curve.values == at))
        spread = "" if np.isnan(curve.se[row]) else f" +/- {format_cell(curve.se[row])}"
        if spread or label == "Minimum":
            lines.append(
                f"{label}: {format_cell(curve.mean[row])}{spread} at {name} = "
                f"{format_cell(at)}, df {model.path_.df[row]:.4g}."
            )
    return of_any(model).before(*lines)


def is_centred(model: Estimator) -> bool:
    return model.regression_.is_centred if isinstance(model, LeastSquares) else model.has_intercept


def explained(model: Estimator) -> float | None:
    """The share of the response's variation that the model explains, if it has any."""
    if hasattr(model, "deviance_"):
        null = vars(model)["null_deviance_"]
        return 1 - model.deviance_ / null if null else None
    total = model.total_weight_ * float((model.response_deviations_**2).sum())
    if isinstance(model, LeastSquares):
        total = float(model.regression_.total.sum())
    return 1 - model.rss_ / total if total else None


def coefficients(model: Estimator) -> dict[str, Any]:
    """The non-zero coefficients, largest effect first."""
    coef = np.atleast_2d(model.coef_)
    effects = coef * model.deviations_
    used = np.flatnonzero(coef.any(axis=0))
    used = used[np.argsort(-np.abs(effects[:, used]).max(axis=0), kind="stable")]
    values = np.column_stack((model.intercept_, coef[:, used]))
    table: dict[str, Any] = {"term": ["(intercept)", *(model.coef_names_[j] for j in used)]}
    if model.coef_.ndim == 1:
        return table | {"coef": values[0], "per sd": np.append(np.nan, effects[0, used])}
    outputs = map(str, getattr(model, "classes_", model.response_names_))
    names = [unique_name(name, ["term"]) for name in outputs]
    return table | dict(zip(names, values, strict=True))
