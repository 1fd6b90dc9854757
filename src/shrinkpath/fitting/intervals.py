"""The residuals behind the prediction intervals of a model that tuned itself."""

import numpy as np

from shrinkpath.design.dataset import Dataset
from shrinkpath.design.sample import Sample
from shrinkpath.linalg.arrays import Indices, Matrix
from shrinkpath.tuning.bands import MOST_ROWS, ResidualBands, evenly
from shrinkpath.tuning.choice import HELD_OUT, Choice, Plan
from shrinkpath.tuning.folds import Split

# Predicting no more entries than this costs little beside the fit.
_MOST_ENTRIES, _FEWEST_ROWS = 2**18, 1000


def residual_bands(
    plan: Plan, choice: Choice, dataset: Dataset, splits: list[Split]
) -> ResidualBands | None:
    """None if nothing estimated the model's error on new rows."""
    scores, design, fit = choice.scores, choice.design, choice.fit
    family = dataset.sample.family
    if scores is None or family.has_classes:
        return None
    if scores.predicted:
        rows = np.concatenate([dataset.rows(split.test) for split in splits])
        held_out = np.hstack([fold[choice.row] for fold in scores.predicted])
        return bands_of(dataset.sample, rows, family.inverse_link(held_out))

    if plan.criterion in HELD_OUT:
        return stretched_bands(choice, dataset, scores.mean[choice.row])
    # A search spends more than its df, as it fits the noise in the columns that it picks.
    smooth = np.count_nonzero(fit.coef) == fit.coef.size and len(fit.columns) >= design.p
    spent = design.n_fixed + (fit.df[0] if smooth else (fit.df[0] + design.p) / 2)
    if spent > design.n / 2:
        return None
    return stretched_bands(choice, dataset, fit.error[0] / (1 - spent / design.n) ** 2)


def bands_of(sample: Sample, rows: Indices, predicted: Matrix) -> ResidualBands:
    weights = None if sample.weights is None else sample.weights[rows]
    return ResidualBands.of(sample.Y[rows].T, predicted, weights)


def stretched_bands(choice: Choice, dataset: Dataset, error: float) -> ResidualBands | None:
    """Where no row was predicted on its own: training residuals, stretched to this error."""
    design, fit = choice.design, choice.fit
    sample = dataset.excerpt
    if sample is None:
        return None
    most = min(max(_MOST_ENTRIES // (len(fit.columns) + 1), _FEWEST_ROWS), MOST_ROWS)
    rows = sample.rows[evenly(sample.count, most)]
    observed = sample.Y[rows].T
    residuals = observed - dataset.sample.family.inverse_link(
        fit.predictor(design)(sample, rows)[0]
    )
    stretch = np.sqrt(error / fit.error[0]) if fit.error[0] > 0 else 1.0
    return bands_of(sample, rows, observed - stretch * residuals)
