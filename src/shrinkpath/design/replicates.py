"""Many simulated responses on one X, which share its factors.

A batch of them is one dataset with many responses. Each replicate sees one of those.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.basis import Models, Setup
from shrinkpath.design.dataset import Dataset, Part
from shrinkpath.design.sample import Sample
from shrinkpath.design.spectrum import Spectrum
from shrinkpath.design.summary import Summary, summarise
from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.linalg.conditioning import safe_cholesky
from shrinkpath.linalg.lazy import lazy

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
        summarised = not needs_rows and min(map(len, dataset.cells)) > p + 2
        self.factors = _factor_cells(dataset) if summarised else None
        room = _BATCH_CELLS // (p if summarised else max(n, p))
        self.batch_size = max(min(room, _TALL_BATCH if n > p else _WIDE_BATCH), _SMALLEST_BATCH)

    def draw(self, count: int, generator: np.random.Generator) -> list[Dataset]:
        sample = self.dataset.sample
        shape = len(sample.Y), count
        if self.factors is None:
            Y = sample.Y + self.sigma * generator.standard_normal(shape[::-1]).T
            batch = _Batch(replace(sample, Y=np.ascontiguousarray(Y)), self.dataset.cells)
        else:
            batch = _Batch(replace(sample, Y=np.broadcast_to(np.nan, shape)), self.dataset.cells)
            factored = [self._add_noise(cell, count, generator) for cell in self.factors]
            batch._summaries[True] = factored
            batch._summaries[False] = [
                replace(cell, matrix=cell.matrix.T @ cell.matrix, factored=False)
                for cell in factored
            ]
        return [_Replicate(batch, response) for response in range(count)]

    def _add_noise(self, cell: Summary, count: int, generator: np.random.Generator) -> Summary:
        """The noise looks the same after the rotation that reduced the rows to this factor."""
        height, p = len(cell.matrix), cell.matrix.shape[1] - 1
        matrix = np.zeros((height + count, p + count))
        matrix[:height, :p] = cell.matrix[:, :p]
        matrix[:height, p:] = generator.normal(cell.matrix[:, p:], self.sigma, (height, count))
        # Outside the factor's rows only the length of each replicate's noise matters.
        outside = generator.chisquare(cell.count - 1 - height, count)
        matrix[height:, p:] = np.diag(self.sigma * np.sqrt(outside))
        means = generator.normal(cell.offset[p], self.sigma / math.sqrt(cell.count), count)
        origin = np.append(cell.origin[:p], np.full(count, cell.origin[p]))
        return replace(cell, origin=origin, offset=np.append(cell.offset[:p], means), matrix=matrix)


def _factor_cells(dataset: Dataset) -> list[Summary]:
    """From cross-products where those keep their digits, and otherwise by QR."""
    cells = []
    for rows, cell in zip(
        dataset.cells, summarise(dataset.sample, dataset.cells, factored=False), strict=True
    ):
        p, squares = len(cell.origin) - 1, cell.matrix.diagonal()
        norms = np.sqrt(np.where(squares > 0, squares, 1.0))
        if (found := safe_cholesky(cell.matrix, np.arange(p + 1), 1 / norms, p)) is not None:
            factor = np.vstack((found * norms, np.zeros(p + 1)))
            factor[p, p] = math.sqrt(max(squares[p] - factor[:, p] @ factor[:, p], 0.0))
            cells.append(replace(cell, matrix=factor, factored=True))
        else:
            cells += summarise(dataset.sample, [rows], factored=True)
    return cells


class _Batch(Dataset):
    """Keeps every design, since each replicate asks for the same ones."""

    @lazy
    def _shared(self) -> dict[tuple[object, Setup], Design]:
        return {}

    def design(self, part: Part, setup: Setup) -> Design:
        if (part.key, setup) not in self._shared:
            self._shared[part.key, setup] = super().design(part, setup)
        return self._shared[part.key, setup]


class _Replicate(Dataset):
    def __init__(self, batch: _Batch, response: int) -> None:
        self.batch, self.response = batch, response
        super().__init__(replace(batch.sample, Y=batch.sample.Y[:, response, None]), batch.cells)

    def design(self, part: Part, setup: Setup) -> Design:
        return _OneResponse(self.batch.design(part, setup), self.response, self.sample)

    def squared_errors(self, design: Design, models: Models, part: Part) -> Vector:
        factored = not design.well_conditioned
        if factored in self.batch._summaries and factored not in self._summaries:
            self._summaries[factored] = list(map(self._narrow, self.batch._summaries[factored]))
        return super().squared_errors(design, models, part)

    def _narrow(self, cell: Summary) -> Summary:
        p = self.sample.X.shape[1]
        matrix = _with_response(cell.matrix, p, self.response)
        return replace(
            cell,
            origin=_with_response(cell.origin, p, self.response),
            offset=_with_response(cell.offset, p, self.response),
            matrix=matrix if cell.factored else _with_response(matrix.T, p, self.response).T,
        )


class _OneResponse(Design):
    """Leaves all work on the columns to the design of the batch."""

    def __init__(self, shared: Design, response: int, sample: Sample) -> None:
        self._shared, self._response = shared, response
        self._own = own = slice(response, response + 1)
        basis, kept_fit = shared.basis, shared.basis.kept_fit
        basis = replace(
            basis,
            centre=_with_response(basis.centre, len(basis.frequencies), response),
            response_norms=basis.response_norms[own],
            response_floor=basis.response_floor[own],
            kept_fit=None if kept_fit is None else _with_response(kept_fit.T, shared.p, response).T,
        )
        super().__init__(sample, shared.setup, basis, shared.Y[own], shared.n, shared.weight)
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
