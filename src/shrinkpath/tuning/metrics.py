"""How wrong predictions are. Every held-out error comes from here."""

from abc import ABC, abstractmethod

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.dataset import Dataset, RowSubset
from shrinkpath.design.sample import Sample
from shrinkpath.design.standardizer import Models
from shrinkpath.design.sufficient_stats import SufficientStats
from shrinkpath.linalg.arrays import Indices, Matrix, Stack, Vector
from shrinkpath.methods.path import DesignPath, Predictor

_BLOCK_ENTRIES = 2**19


class Metric(ABC):
    """The weighted mean of a loss over rows. Lower is better."""

    @abstractmethod
    def losses(self, observed: Matrix, predicted: Stack) -> Matrix:
        """(m, rows), from (responses, rows) and (m, responses, rows). May spend `predicted`."""

    def held_out(
        self, dataset: Dataset, design: Design, path: DesignPath, test: RowSubset
    ) -> Vector:
        """The error on `test` of each fit of a path, which `design` gave."""
        width = max(
            len(path.df) * len(design.Y), 0 if dataset.sample.is_sparse else path.coef.shape[2]
        )
        return self.on_rows(path.predictor(design), dataset.sample, dataset.rows(test), width)

    def on_rows(self, predict: Predictor, sample: Sample, rows: Indices, width: int) -> Vector:
        """The error of each fit. Predicting one row takes about `width` numbers."""
        height, total, weight = max(1, _BLOCK_ENTRIES // width), np.zeros(1), 0.0
        for start in range(0, len(rows), height):
            some = rows[start : start + height]
            weights = sample.weights_of(some)
            total = total + self.losses(sample.Y[some].T, predict(sample, some)) @ weights
            weight += weights.sum()
        return total / weight


class SquaredError(Metric):
    """Summed over the responses."""

    def losses(self, observed: Matrix, predicted: Stack) -> Matrix:
        predicted -= observed
        predicted *= predicted
        return predicted[:, 0] if len(observed) == 1 else predicted.sum(axis=1)

    def held_out(
        self, dataset: Dataset, design: Design, path: DesignPath, test: RowSubset
    ) -> Vector:
        """Whole folds of tall data need no rows: their statistics give the same error."""
        by_fold = dataset.stats.at_hand(factored=not design.well_conditioned)
        tall = not len(test.loose) and dataset.count(test) > dataset.sample.X.shape[1]
        if not by_fold or (dataset.holds_rows and not tall):
            return super().held_out(dataset, design, path, test)
        models, folds = path.models(design), [by_fold[fold] for fold in test.folds]
        total = sum((_sum_of_squares(fold, models) for fold in folds), np.zeros(1))
        return total / sum(fold.weight for fold in folds)


SQUARED_ERROR = SquaredError()


def _sum_of_squares(stats: SufficientStats, models: Models) -> Vector:
    """Of each model's residuals: their spread about their mean, plus that mean."""
    columns, coef, intercept = models
    (m, responses, k), matrix, mean = coef.shape, stats.matrix, stats.mean
    p, flat = len(mean) - responses, coef.reshape(m * responses, k)
    bias = (flat @ mean[columns]).reshape(m, responses) + intercept - mean[p:]
    if stats.factored:
        # In a triangular factor, the rows past the inputs' hold the responses alone.
        top = p if len(matrix) > p and not matrix[p:, :p].any() else len(matrix)
        residuals = (flat @ matrix[:top, columns].T).reshape(m, responses, top) - matrix[:top, p:].T
        spread = np.einsum("mrk,mrk->m", residuals, residuals) + (matrix[top:, p:] ** 2).sum()
    else:
        products = matrix.take(columns, axis=0)
        excess = (flat @ products.take(columns, axis=1)).reshape(coef.shape) - 2 * products[:, p:].T
        spread = np.maximum(np.einsum("mrk,mrk->m", excess, coef) + matrix[p:, p:].trace(), 0.0)
    return spread + stats.weight * np.einsum("mr,mr->m", bias, bias)
