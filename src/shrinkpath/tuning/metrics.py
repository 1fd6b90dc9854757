"""How wrong predictions are. Every held-out error comes from here."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.dataset import Dataset, RowSubset
from shrinkpath.design.options import DesignOptions
from shrinkpath.design.routing import whole_design
from shrinkpath.design.sample import Sample
from shrinkpath.design.standardizer import Models
from shrinkpath.design.stream import StreamedSample, unsplit
from shrinkpath.design.sufficient_stats import SufficientStats
from shrinkpath.families.base import Family
from shrinkpath.linalg.arrays import Matrix, Stack, Vector
from shrinkpath.methods.expanded import ExpandedPath
from shrinkpath.methods.family_problem import lacks_scale, with_scale
from shrinkpath.methods.path import DesignPath
from shrinkpath.runtime.lazy import lazy
from shrinkpath.solvers.streamed_loss import Question, ask, centres, in_shared_columns

_BLOCK_ENTRIES = 2**19


class HeldOut(NamedTuple):
    """How each of m fits does on some held-out rows."""

    errors: Vector
    predicted: Stack | None = None
    """(m, responses, rows), if the rows were predicted one by one, and are few."""


class Metric(ABC):
    """The weighted mean of a loss over rows. Lower is better."""

    @abstractmethod
    def losses(self, observed: Matrix, predicted: Stack) -> Matrix:
        """(m, rows), from (responses, rows) and (m, responses, rows)."""

    def held_out(
        self, dataset: Dataset, design: Design, path: DesignPath, test: RowSubset
    ) -> HeldOut:
        """Score each fit of a path, which `design` gave, on the rows of `test`."""
        if isinstance(path, ExpandedPath) and path.stand_in and not len(test.loose):
            # Luck in the draw moves both errors alike, so their ratio is far steadier than either.
            some, linear = path.stand_in
            exact = self.held_out(dataset, design, linear, test).errors
            if some.count(test) and (drawn := self._on_rows(some, design, linear, test).errors):
                return HeldOut(self._on_rows(some, design, path, test).errors * exact / drawn)
            return HeldOut(exact.repeat(len(path.df)))
        return self._on_rows(dataset, design, path, test)

    def _on_rows(
        self, dataset: Dataset, design: Design, path: DesignPath, test: RowSubset
    ) -> HeldOut:
        sample, rows, predict = dataset.sample, dataset.rows(test), path.predictor(design)
        width = max(len(path.df) * len(design.Y), 0 if sample.is_sparse else path.coef.shape[2])
        height, total = max(1, _BLOCK_ENTRIES // width), np.zeros(len(path.df))
        n_kept, kept = len(path.df) * len(design.Y) * len(rows), []
        for start in range(0, len(rows), height):
            some = rows[start : start + height]
            predicted = predict(sample, some)
            total += self.losses(sample.Y[some].T, predicted) @ sample.weights_of(some)
            kept += [predicted] * (n_kept <= _BLOCK_ENTRIES // 4)
        joined = None if not kept else kept[0] if len(kept) == 1 else np.dstack(kept)
        return HeldOut(total / dataset.weight(test), joined)


class SquaredError(Metric):
    """Summed over the responses."""

    def losses(self, observed: Matrix, predicted: Stack) -> Matrix:
        squares = predicted - observed
        squares *= squares
        return squares[:, 0] if len(observed) == 1 else squares.sum(axis=1)

    def held_out(
        self, dataset: Dataset, design: Design, path: DesignPath, test: RowSubset
    ) -> HeldOut:
        """Whole folds of tall data need no rows: their statistics give the same error."""
        by_fold = dataset.stats.at_hand(factored=not design.well_conditioned)
        tall = not len(test.loose) and dataset.count(test) > dataset.sample.X.shape[1]
        if not by_fold or (dataset.holds_rows and not tall) or isinstance(path, ExpandedPath):
            return super().held_out(dataset, design, path, test)
        models, folds = path.models(design), [by_fold[fold] for fold in test.folds]
        total = sum((_sum_of_squares(fold, models) for fold in folds), np.zeros(1))
        return HeldOut(total / sum(fold.weight for fold in folds))


SQUARED_ERROR = SquaredError()


class Deviance(Metric):
    """Of the sample's family. It takes predictions of eta, with the offset."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample

    @lazy
    def family(self) -> Family:
        """All fits are judged on one scale, which comes from all the rows."""
        sample = self._sample
        if not lacks_scale(sample.family):
            return sample.family
        options = DesignOptions(every_level=False, needs="columns")
        return with_scale(sample.family, whole_design(unsplit(sample), options))

    def losses(self, observed: Matrix, predicted: Stack) -> Matrix:
        return self.family.deviance(observed, predicted).sum(axis=1)

    def held_out(
        self, dataset: Dataset, design: Design, path: DesignPath, test: RowSubset
    ) -> HeldOut:
        if not isinstance(sample := dataset.sample, StreamedSample):
            return super().held_out(dataset, design, path, test)
        coef = in_shared_columns(path.models(design), centres(sample))
        sums = ask(sample, Question(self.family, test.folds, coef))
        return HeldOut(2 * sums[:, -1] / dataset.weight(test))


def metric_of(sample: Sample) -> Metric:
    """The loss of its family."""
    return SQUARED_ERROR if sample.is_least_squares else Deviance(sample)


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
