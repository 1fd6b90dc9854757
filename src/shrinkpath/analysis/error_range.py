"""How far the error on new rows may lie from its estimate by cross-validation."""

import math

import numpy as np
from scipy import special

from shrinkpath.analysis.residuals import Residuals
from shrinkpath.analysis.validation import Outcome, Validation
from shrinkpath.linalg.arrays import Vector
from shrinkpath.tuning.scores import mean_and_se

LEVEL = 0.9


def error_range(
    error: float,
    validation: Validation,
    outcome: Outcome,
    residuals: Residuals | None,
    baseline: float,
) -> tuple[float, float]:
    """Limits round `error`, from how much the chosen method's losses vary by fold and by row.

    They are set for the logarithm of the error, since an error is positive and its estimate
    varies in proportion.
    """
    count = len(validation.weights)
    mean, se = (float(v[0]) for v in mean_and_se(outcome.errors[:, None], validation.weights))
    if not mean > 0:
        return error, error
    skewness, quantile = 0.0, special.stdtrit(count - 1, (1 + LEVEL) / 2)
    if residuals is not None:
        se = max(se, residuals.error()[1])
        skewness = _skewness_of_mean(residuals.losses, residuals.weights)
    # A few large losses decide the mean, and a sample that happens to lack them looks precise.
    lean = skewness * (2 * quantile**2 + 1) / 6
    high = error * math.exp((quantile + lean) * se / mean)
    if residuals is not None and residuals.family.has_classes:
        # This share of rows may be of a kind that the sample lacks, and no better than guessed.
        unseen = -math.log((1 - LEVEL) / 2) / len(residuals.rows)
        high = max(high, error + unseen * baseline)
    return error * math.exp(-quantile * se / mean), high


def _skewness_of_mean(losses: Vector, weights: Vector) -> float:
    parts = weights * (losses - np.average(losses, weights=weights))
    parts /= np.linalg.norm(parts) or 1.0
    return max(float((parts**3).sum()), 0.0)
