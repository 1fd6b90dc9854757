"""What another loss would gain over squared error. Ridge stands in for all methods."""

from dataclasses import replace

import numpy as np

from shrinkpath.analysis.checks.check import Check, Evidence
from shrinkpath.design.dataset import Dataset
from shrinkpath.design.options import DesignOptions
from shrinkpath.design.routing import Designs
from shrinkpath.design.sample import Sample
from shrinkpath.families.base import Family
from shrinkpath.families.huber import Huber, robust_scale
from shrinkpath.families.poisson import Poisson
from shrinkpath.linalg.arrays import Indices, Vector
from shrinkpath.methods.generalised import for_family
from shrinkpath.methods.path import Method, Predictor
from shrinkpath.methods.ridge import Ridge
from shrinkpath.runtime.threads import parallel_map
from shrinkpath.tuning.choice import Plan, Trial, choose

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
    ridge, name = _Ridge(evidence), table.response_names[0]
    # Near its mean, a Poisson fit is least squares with the coefficients divided by that mean.
    trials = {"poisson": lambda: ridge.predict(replace(sample, family=Poisson()), y.mean())}
    if lowest > 0:
        trials["log"] = lambda: _smeared(ridge.predict(replace(sample, Y=np.log(sample.Y))), y)
    if lowest > 0 and not (are_counts and lowest <= 3):
        del trials["poisson"]
    errors = {way: np.average((y - run()) ** 2, weights=weights) for way, run in trials.items()}
    best = min(errors, key=errors.__getitem__)
    straight = np.average((y - ridge.predict(sample)) ** 2, weights=weights)
    if not errors[best] < (1 - _LEAST_GAIN) * min(evidence.error, straight):
        return []
    what = "a count" if are_counts and lowest <= 3 else "skewed"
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
    ridge, y, weights = _Ridge(evidence), residuals.observed[:, 0], residuals.weights
    plain = y - ridge.predict(sample)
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


class _Ridge:
    """At the penalty that tuning gives it under squared error."""

    def __init__(self, evidence: Evidence) -> None:
        self.validation = validation = evidence.validation
        own, self.method = evidence.result.plan.options, Ridge(per_weight=True)
        self.options = self.method.pose(DesignOptions(own.fit_intercept, keep=own.keep))
        trial = Trial(validation.dataset.whole, validation.splits)
        (choice,) = choose(Plan([self.method], self.options), validation.designs, [trial])
        self.alpha = choice.fit.values

    def predict(self, sample: Sample, factor: float = 1.0) -> Vector:
        """The mean of each held-out row, with this multiple of the penalty."""
        validation, family = self.validation, sample.family
        designs, method = validation.designs, self._for(family)
        if sample is not validation.dataset.sample:
            designs = Designs(Dataset(sample, validation.dataset.folds))

        def fit(position: int) -> Predictor:
            design = designs.of(validation.nested[position][0].train, method.pose(self.options))
            return method.path(design, self.alpha * factor).predictor(design)

        count = len(validation.nested)
        predictors = parallel_map(fit, range(count), count * validation.dataset.fit_work)
        return family.inverse_link(validation.predict(predictors)[1][:, 0])

    def _for(self, family: Family) -> Method:
        return self.method if family.name == "gaussian" else for_family(self.method, family)
