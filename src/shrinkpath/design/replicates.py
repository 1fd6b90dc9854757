"""Many simulated responses on one X, which share its factors.

A batch of them is one dataset with many responses. Each replicate sees one of those.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.dataset import Dataset, RowSubset
from shrinkpath.design.options import DesignOptions
from shrinkpath.design.sample import Sample
from shrinkpath.design.spectrum import Spectrum
from shrinkpath.design.standardizer import Models
from shrinkpath.design.sufficient_stats import SufficientStats, compute_stats
from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.linalg.conditioning import safe_cholesky
from shrinkpath.runtime.lazy import lazy

# Each response adds a row to a tall design, but none to a wide one.
_TALL_BATCH, _WIDE_BATCH = 64, 512
_BATCH_CELLS = 2**23
_SMALLEST_BATCH = 16


class Simulator:
    """Adds independent normal noise to the one response of an unweighted dataset."""

    def __init__(self, dataset: Dataset, sigma: float, needs_rows: bool) -> None:
        """Unless a fit `needs_rows`, tall data is read once, here, and only summaries are drawn."""
        self.dataset, self.sigma = dataset, sigma
        n, p = dataset.sample.X.shape
        summarised = not needs_rows and min(map(len, dataset.folds)) > p + 2
        self.factors = _factor_cells(dataset) if summarised else None
        room = _BATCH_CELLS // (p if summarised else max(n, p))
        self.batch_size = max(min(room, _TALL_BATCH if n > p else _WIDE_BATCH), _SMALLEST_BATCH)

    def draw(self, count: int, generator: np.random.Generator) -> list[Dataset]:
        sample = self.dataset.sample
        shape = len(sample.Y), count
        if self.factors is None:
            Y = sample.Y + self.sigma * generator.standard_normal(shape[::-1]).T
            batch = _Batch(replace(sample, Y=np.ascontiguousarray(Y)), self.dataset.folds)
        else:
            batch = _Batch(replace(sample, Y=np.broadcast_to(np.nan, shape)), self.dataset.folds)
            factored = [self._add_noise(fold, count, generator) for fold in self.factors]
            batch._fold_stats[True] = factored
            batch._fold_stats[False] = [
                replace(fold, matrix=fold.matrix.T @ fold.matrix, factored=False)
                for fold in factored
            ]
        return [_Replicate(batch, response) for response in range(count)]

    def _add_noise(
        self, fold: SufficientStats, count: int, generator: np.random.Generator
    ) -> SufficientStats:
        """The noise looks the same after the rotation that reduced the rows to this factor."""
        height, p = len(fold.matrix), fold.matrix.shape[1] - 1
        matrix = np.zeros((height + count, p + count))
        matrix[:height, :p] = fold.matrix[:, :p]
        matrix[:height, p:] = generator.normal(fold.matrix[:, p:], self.sigma, (height, count))
        # Outside the factor's rows only the length of each replicate's noise matters.
        outside = generator.chisquare(fold.count - 1 - height, count)
        matrix[height:, p:] = np.diag(self.sigma * np.sqrt(outside))
        means = generator.normal(fold.offset[p], self.sigma / math.sqrt(fold.count), count)
        origin = np.append(fold.origin[:p], np.full(count, fold.origin[p]))
        return replace(fold, origin=origin, offset=np.append(fold.offset[:p], means), matrix=matrix)


def _factor_cells(dataset: Dataset) -> list[SufficientStats]:
    """From cross-products where those keep their digits, and otherwise by QR."""
    folds = []
    for rows, fold in zip(
        dataset.folds, compute_stats(dataset.sample, dataset.folds, factored=False), strict=True
    ):
        p, squares = len(fold.origin) - 1, fold.matrix.diagonal()
        norms = np.sqrt(np.where(squares > 0, squares, 1.0))
        if (found := safe_cholesky(fold.matrix, np.arange(p + 1), 1 / norms, p)) is not None:
            factor = np.vstack((found * norms, np.zeros(p + 1)))
            factor[p, p] = math.sqrt(max(squares[p] - factor[:, p] @ factor[:, p], 0.0))
            folds.append(replace(fold, matrix=factor, factored=True))
        else:
            folds += compute_stats(dataset.sample, [rows], factored=True)
    return folds


class _Batch(Dataset):
    """Keeps every design, since each replicate asks for the same ones."""

    @lazy
    def _shared(self) -> dict[tuple[object, DesignOptions], Design]:
        return {}

    def design(self, part: RowSubset, options: DesignOptions) -> Design:
        if (part.key, options) not in self._shared:
            self._shared[part.key, options] = super().design(part, options)
        return self._shared[part.key, options]


class _Replicate(Dataset):
    def __init__(self, batch: _Batch, response: int) -> None:
        self.batch, self.response = batch, response
        super().__init__(replace(batch.sample, Y=batch.sample.Y[:, response, None]), batch.folds)

    def design(self, part: RowSubset, options: DesignOptions) -> Design:
        return _OneResponse(self.batch.design(part, options), self.response, self.sample)

    def squared_errors(self, design: Design, models: Models, part: RowSubset) -> Vector:
        factored = not design.well_conditioned
        if factored in self.batch._fold_stats and factored not in self._fold_stats:
            self._fold_stats[factored] = list(map(self._narrow, self.batch._fold_stats[factored]))
        return super().squared_errors(design, models, part)

    def _narrow(self, fold: SufficientStats) -> SufficientStats:
        p = self.sample.X.shape[1]
        matrix = _with_response(fold.matrix, p, self.response)
        return replace(
            fold,
            origin=_with_response(fold.origin, p, self.response),
            offset=_with_response(fold.offset, p, self.response),
            matrix=matrix if fold.factored else _with_response(matrix.T, p, self.response).T,
        )


class _OneResponse(Design):
    """Leaves all work on the columns to the design of the batch."""

    def __init__(self, shared: Design, response: int, sample: Sample) -> None:
        self._shared, self._response = shared, response
        self._own = own = slice(response, response + 1)
        standardizer, kept_fit = shared.standardizer, shared.standardizer.kept_fit
        standardizer = replace(
            standardizer,
            centre=_with_response(standardizer.centre, len(standardizer.frequencies), response),
            response_norms=standardizer.response_norms[own],
            response_tol=standardizer.response_tol[own],
            kept_fit=None if kept_fit is None else _with_response(kept_fit.T, shared.p, response).T,
        )
        super().__init__(
            sample, shared.options, standardizer, shared.Y[own], shared.n, shared.weight
        )
        self.well_conditioned, self.sample_rows = shared.well_conditioned, shared.sample_rows
        self.kept_directions, self.correlation = shared.kept_directions, shared.correlation[own]

    def take(self, columns: Indices) -> Matrix:
        return self._shared.take(columns)

    def correlate(self, vectors: Matrix) -> Matrix:
        return self._shared.correlate(vectors)

    def outer(self) -> Matrix:
        return self._shared.outer()

    def for_blocks(self, task: Callable[[int, Matrix], None]) -> None:
        self._shared.for_blocks(task)

    def _narrow(self, columns: Indices, loadings: Matrix) -> None:
        raise NotImplementedError("the batch has projected out the kept columns")

    @lazy
    def Z(self) -> Matrix:
        return self._shared.Z

    @lazy
    def gram(self) -> Matrix:
        return self._shared.gram

    @property
    def has_spectrum(self) -> bool:
        return True

    @lazy
    def spectrum(self) -> Spectrum:
        shared, own = self._shared.spectrum, self._own
        return replace(shared, projection=shared.projection[own], leftover=shared.leftover[own])

    @lazy
    def ordered_factor(self) -> tuple[Indices, Indices, Matrix]:
        independent, dependent, rotated = self._shared.ordered_factor
        return independent, dependent, _with_response(rotated, self.p, self._response)


def _with_response(array: Matrix, p: int, response: int) -> Matrix:
    """Along the last axis, the first p entries and then that of this response."""
    return np.concatenate((array[..., :p], array[..., p + response, None]), axis=-1)
