"""Many simulated responses on one X, which share its factors.

A batch of them is one dataset with many responses. Each replicate sees one of those.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.dataset import Dataset, FoldStats, RowSubset
from shrinkpath.design.options import DesignOptions
from shrinkpath.design.routing import Designs
from shrinkpath.design.sample import Sample
from shrinkpath.design.spectrum import Spectrum
from shrinkpath.design.sufficient_stats import SufficientStats
from shrinkpath.design.summarising import compute_stats
from shrinkpath.linalg.arrays import Indices, Matrix
from shrinkpath.linalg.conditioning import safe_cholesky
from shrinkpath.runtime.lazy import lazy

# Each response adds a row to a tall design, but none to a wide one.
_TALL_BATCH, _WIDE_BATCH = 64, 512
_BATCH_CELLS = 2**23
_SMALLEST_BATCH = 16


class Simulator:
    """Adds independent normal noise to the one response of an unweighted dataset."""

    def __init__(self, dataset: Dataset, sigma: float, needs_rows: bool) -> None:
        """Unless a fit `needs_rows`, tall data is read once and only statistics are drawn."""
        self.dataset, self.sigma = dataset, sigma
        n, p = dataset.sample.X.shape
        summarised = not needs_rows and min(map(len, dataset.folds)) > p + 2
        self.factors = _factor_folds(dataset) if summarised else None
        room = _BATCH_CELLS // (p if summarised else max(n, p))
        self.batch_size = max(min(room, _TALL_BATCH if n > p else _WIDE_BATCH), _SMALLEST_BATCH)

    def draw(self, count: int, generator: np.random.Generator) -> list[Designs]:
        sample, folds = self.dataset.sample, self.dataset.folds
        shape = len(sample.Y), count
        if self.factors is None:
            Y = sample.Y + self.sigma * generator.standard_normal(shape[::-1]).T
            batch = Dataset(replace(sample, Y=np.ascontiguousarray(Y)), folds)
        else:
            batch = Dataset(replace(sample, Y=np.broadcast_to(np.nan, shape)), folds)
            factored = [self._add_noise(fold, count, generator) for fold in self.factors]
            products = [replace(f, matrix=f.matrix.T @ f.matrix, factored=False) for f in factored]
            batch.stats.known = {True: factored, False: products}
        # Each replicate asks for the same designs, so all are kept.
        shared = Designs(batch, room=math.inf)
        return [_Replicate(shared, response) for response in range(count)]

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


def _factor_folds(dataset: Dataset) -> list[SufficientStats]:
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


class _Replicate(Designs):
    def __init__(self, shared: Designs, response: int) -> None:
        batch = shared.dataset
        sample = replace(batch.sample, Y=batch.sample.Y[:, response, None])
        super().__init__(Dataset(sample, batch.folds))
        self.dataset.stats = _ReplicateStats(batch.stats, sample.X.shape[1], response)
        self.shared, self.response = shared, response

    def of(self, subset: RowSubset, options: DesignOptions) -> Design:
        return _OneResponse(self.shared.of(subset, options), self.response, self.dataset.sample)


class _ReplicateStats(FoldStats):
    """The batch's statistics, without its other responses."""

    def __init__(self, batch: FoldStats, p: int, response: int) -> None:
        def narrow(fold: SufficientStats) -> SufficientStats:
            own = partial(_with_response, p=p, response=response)
            matrix = own(fold.matrix) if fold.factored else own(own(fold.matrix).T).T
            return replace(fold, origin=own(fold.origin), offset=own(fold.offset), matrix=matrix)

        super().__init__(lambda factored: list(map(narrow, batch.get(factored))))
        self._batch = batch

    def at_hand(self, factored: bool) -> list[SufficientStats] | None:
        return self.get(factored) if self._batch.at_hand(factored) else None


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
        self.copyable, self.budget = shared.copyable, shared.budget
        self.sparse_columns = shared.sparse_columns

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
