"""How well predicted probabilities sort rows into classes."""

from typing import NamedTuple, Self

import numpy as np

from shrinkpath.linalg.arrays import Matrix, Vector

_BANDS = 10


class ClassScores(NamedTuple):
    accuracy: float
    """The share of rows whose likeliest class is the right one."""
    auc: float
    """The area under the ROC curve. With more than two classes, its mean over the classes."""
    calibration: float
    """The mean distance between probability and frequency, in tenths of the rows by probability."""

    @classmethod
    def of(cls, marks: Matrix, probabilities: Matrix, weights: Vector) -> Self:
        """There is a column for each class or, if there are two, for the second alone."""
        from sklearn.metrics import roc_auc_score  # slow to import

        areas = [
            roc_auc_score(mark, probability, sample_weight=weights)
            for mark, probability in zip(marks.T, probabilities.T, strict=True)
            if np.ptp(mark)
        ]
        if marks.shape[1] == 1:
            events, claimed = marks[:, 0], probabilities[:, 0]
            right = events == (claimed > 0.5)
        else:
            events = right = marks.argmax(axis=1) == probabilities.argmax(axis=1)
            claimed = probabilities.max(axis=1)
        edges = np.quantile(claimed, np.arange(1, _BANDS) / _BANDS)
        excess = np.bincount(edges.searchsorted(claimed), weights * (events - claimed))
        return cls(
            float(np.average(right, weights=weights)),
            float(np.mean(areas)) if areas else np.nan,
            float(np.abs(excess).sum() / weights.sum()),
        )
