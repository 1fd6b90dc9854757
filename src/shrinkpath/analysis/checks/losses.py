"""What another loss would gain over squared error. Ridge stands in for all methods."""

from dataclasses import replace

import numpy as np

from shrinkpath.analysis.checks.check import Check, Evidence
from shrinkpath.families.huber import Huber, robust_scale
from shrinkpath.families.poisson import Poisson
from shrinkpath.linalg.arrays import Indices, Vector

_SKEWED_COUNTS, _SKEWED = 0.5, 1.0
# Of the error. A smaller gain could be the luck of the folds.
_LEAST_GAIN = 0.04
# Multiplications in one Newton step, beyond which the trial would rival the comparison.
_MOST_WORK = 2e9


def response(evidence: Evidence) -> list[Check]:
    """Counts and skewed amounts often rise by a factor, and not by a step."""
    residuals, table = evidence.residuals, evidence.result.table
    if residuals is None or not _can_try(evidence) or residuals.are_rounding or table.log_target:
        return []
    y, weights = residuals.observed[:, 0], residuals.weights
    sample, centred = evidence.validation.dataset.sample, y - y.mean()
    lowest, are_counts = sample.Y.min(), not (y % 1).any()
    skewness = np.mean(centred**3) / (np.mean(centred**2) ** 1.5 or 1.0)
    if lowest < 0 or skewness < (_SKEWED_COUNTS if are_counts else _SKEWED):
        return []
    ridge, name = evidence.ridge, table.response_names[0]
    small_counts, trials = are_counts and lowest <= 3, {}
    # Near its mean, a Poisson fit is least squares with the coefficients divided by that mean.
    if lowest == 0 or small_counts:
        trials["poisson"] = ridge.predict(replace(sample, family=Poisson()), y.mean())
    if lowest > 0:
        trials["log"] = _smeared(ridge.predict(replace(sample, Y=np.log(sample.Y))), y)
    errors = {way: np.average((y - mean) ** 2, weights=weights) for way, mean in trials.items()}
    best = min(errors, key=errors.__getitem__)
    straight = np.average((y - ridge.predicted) ** 2, weights=weights)
    if not errors[best] < (1 - _LEAST_GAIN) * min(evidence.error, straight):
        return []
    what = "a count" if small_counts else "skewed"
    advice = "log_target (--log-target)" if best == "log" else 'family="poisson" (--family poisson)'
    message = f"{name!r} is {what}, and its inputs seem to multiply it. Try {advice}."
    return [Check("response", [name], message, float(errors[best]))]


def _smeared(logarithms: Vector, y: Vector) -> Vector:
    medians = np.exp(np.minimum(logarithms, 300))
    return medians * np.mean(y / medians)


def huber_gain(evidence: Evidence, ordinary: Indices) -> float | None:
    """The share by which Huber's loss lowers the root error on these of the held-out rows."""
    residuals, sample = evidence.residuals, evidence.validation.dataset.sample
    if residuals is None or not _can_try(evidence):
        return None
    ridge, y, weights = evidence.ridge, residuals.observed[:, 0], residuals.weights
    plain = y - ridge.predicted
    if not (scale := robust_scale(y - residuals.predicted[:, 0], weights)) > 0:
        return None
    # The outliers raise the noise, and with it the penalty that squared error was tuned to.
    relief = min(1.0, scale**2 / np.average(plain**2, weights=weights))
    robust = y - ridge.predict(replace(sample, family=Huber(scale=scale)), relief)
    before, after = (weights[ordinary] @ errors[ordinary] ** 2 for errors in (plain, robust))
    return float(1 - np.sqrt(after / before)) if before > 0 else None


def _can_try(evidence: Evidence) -> bool:
    sample = evidence.validation.dataset.sample
    n, p = sample.X.shape
    return sample.is_least_squares and sample.Y.shape[1] == 1 and n * p * min(n, p) <= _MOST_WORK
