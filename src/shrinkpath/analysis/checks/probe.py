"""A quick model that stands in for all methods while the folds are still to be chosen."""

import math
from dataclasses import replace

import numpy as np

from shrinkpath.analysis.validation import Outcome, Validation
from shrinkpath.design.options import DesignOptions
from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.methods.elastic_net import ElasticNet
from shrinkpath.methods.generalised import for_family
from shrinkpath.methods.path import Method
from shrinkpath.methods.ridge import Ridge
from shrinkpath.tuning.choice import Choice, Plan
from shrinkpath.tuning.metrics import SQUARED_ERROR, Metric

# Independent residuals reach this many standard errors once in about 4,000 tables.
SIGNIFICANT = 3.5


def probe(
    validation: Validation, options: DesignOptions, metric: Metric = SQUARED_ERROR
) -> tuple[Choice, Outcome]:
    """Tuned ridge or, where its products would be too large, the lasso."""
    sample = validation.dataset.sample
    too_large = sample.is_sparse and min(sample.X.shape) > 2000 and sample.Y.shape[1] == 1
    method: Method = ElasticNet() if too_large else Ridge()
    if metric is not SQUARED_ERROR:
        method = for_family(method, sample.family)
    options = replace(options, needs="columns", every_level=True)
    return validation.assess(Plan([method], method.pose(options), metric=metric))


def follow_each_other(residuals: Matrix, order: Indices) -> bool:
    """Whether neighbours in this order have residuals alike, beyond chance and enough to matter."""
    n = len(order)
    return any(
        _serial_correlation(column[order]) > max(SIGNIFICANT / math.sqrt(n), 0.1)
        for column in residuals.T[:10]
    )


def _serial_correlation(values: Vector) -> float:
    """Of the ranks, so that two wild neighbours cannot decide it. Ties share a rank."""
    ordered = np.sort(values)
    ranks = ordered.searchsorted(values) + ordered.searchsorted(values, side="right")
    centred = ranks - ranks.mean()
    return float(centred[1:] @ centred[:-1] / (centred @ centred or 1.0))
