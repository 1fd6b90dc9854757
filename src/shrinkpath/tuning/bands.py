"""Prediction intervals from residuals, within bands of the prediction."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import logsumexp

from shrinkpath.linalg.arrays import Indices, Matrix, Stack, Vector
from shrinkpath.runtime.records import record

MOST_ROWS = 6000
"""More residuals than this would move no limit by much."""
_ROWS_PER_BAND, _MOST_BANDS = 50, 20
_MOST_QUANTILES = 300


def evenly(count: int, most: int = MOST_ROWS) -> Indices:
    """The positions of at most `most` of `count` things, spread over all of them."""
    return np.arange(count) if count <= most else np.arange(most) * count // most


@record("residual-bands")
@dataclass(frozen=True)
class ResidualBands:
    """The errors that a model makes where it predicts little, a middling amount and much."""

    centres: Matrix
    """(responses, bands): the median prediction in each band, ascending."""
    residuals: Stack
    """(responses, bands, size), ascending in each band."""
    smearing: Matrix | None = None
    """(responses, bands), for weighted rows: the log of the weighted mean of exp(residual)."""

    @classmethod
    def of(cls, observed: Matrix, predicted: Matrix, weights: Vector | None = None) -> Self:
        """From (responses, rows) of predictions that did not see their rows."""
        n = observed.shape[1]
        count = min(max(n // _ROWS_PER_BAND, 1), _MOST_BANDS)
        size = min(n // count, _MOST_QUANTILES)
        order = predicted.argsort(axis=1, kind="stable")[:, evenly(n, count * size)]
        at, shape = (np.arange(len(order))[:, None], order), (len(order), count, size)
        residuals = (observed - predicted)[at].reshape(shape)
        smearing = None
        if weights is not None:
            shares = weights[order].reshape(shape)
            smearing = logsumexp(residuals, 2, shares / shares.sum(axis=2, keepdims=True))
        residuals.sort(axis=2)
        return cls(predicted[at].reshape(shape)[:, :, size // 2].copy(), residuals, smearing)

    def limits(self, predictions: Matrix, level: float) -> Stack:
        """(rows, responses, 2), for predictions of shape (rows, responses)."""
        tail = (1 - level) / 2
        low, high = (
            -upper_limit(-self.residuals[..., ::-1], tail),
            upper_limit(self.residuals, tail),
        )
        offsets = np.stack([self._at(predictions, side) for side in (low, high)], axis=-1)
        return predictions[..., None] + offsets

    def mean_of_exponential(self, predictions: Matrix) -> Matrix:
        """The mean of exp(residual) at each prediction: Duan's smearing factor."""
        if self.smearing is not None:
            return self._at(predictions, np.exp(self.smearing))
        return self._at(predictions, np.exp(self.residuals).mean(axis=2))

    def _at(self, predictions: Matrix, by_band: Matrix) -> Matrix:
        pairs = zip(predictions.T, self.centres, by_band, strict=True)
        return np.column_stack([_interpolate(*arguments) for arguments in pairs])


def _interpolate(at: Vector, centres: Vector, values: Vector) -> Vector:
    """Bands with one centre, as a model of a few levels gives, count as one."""
    distinct, band = np.unique(centres, return_inverse=True)
    return np.interp(at, distinct, np.bincount(band, values) / np.bincount(band))


def upper_limit(ordered: Any, tail: float) -> Any:
    """What a new value exceeds with this probability, given others along the last axis."""
    size = ordered.shape[-1]
    # A new value exceeds the k-th largest of these with probability k / (size + 1).
    rank = tail * (size + 1)
    if rank < 1:
        # Beyond the largest, the tail is taken to thin out as fast as its top fifth does.
        top = min(max(size // 5, 1), size - 1)
        scale = (ordered[..., size - top :] - ordered[..., size - top - 1, None]).sum(
            axis=-1
        ) / max(top, 1)
        return ordered[..., -1] - scale * np.log(rank)
    whole = min(int(rank), size)
    above, below = ordered[..., size - whole], ordered[..., max(size - whole - 1, 0)]
    return above + np.log(rank / whole) / np.log1p(1 / whole) * (below - above)
