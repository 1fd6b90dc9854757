"""Designs with too many columns for a Gram matrix, standardised block by block as they are read."""

from collections.abc import Callable
from functools import reduce
from operator import iadd
from typing import TypeVar

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.options import DesignOptions
from shrinkpath.design.refill import NO_REFILL, clear_constants, find_refill
from shrinkpath.design.sample import Sample, dense
from shrinkpath.design.spectrum import Spectrum
from shrinkpath.design.standardizer import fit_standardizer
from shrinkpath.linalg.arrays import Indices, InputMatrix, Matrix, Vector
from shrinkpath.linalg.routines import add_gram
from shrinkpath.linalg.simd.prefetch import prefetch, prefetch_entry
from shrinkpath.linalg.simd.transpose import mirror, transpose
from shrinkpath.runtime.kernel import kernel
from shrinkpath.runtime.lazy import lazy
from shrinkpath.runtime.threads import checkpoint, parallel_map

Result = TypeVar("Result")

_BLOCK_CELLS = 2**17  # a block of columns stays in the second-level cache
_FEWEST_BLOCK_COLUMNS = 256
_BLOCK_ROWS = _BLOCK_CELLS // _FEWEST_BLOCK_COLUMNS
_MOST_STRIPES = 16
# X of another type or layout is converted once if it is no larger, and otherwise as it is read.
_MOST_CONVERTED_CELLS = 2**23
_ROWS_AHEAD = 2
_ALL = slice(None)


def affordable_columns(n: int, p: int) -> int:
    """How many columns of tall data cost less to hold and multiply than the whole Gram matrix."""
    return min(p // 3, 2 * p * p // n)


class WideDesign(Design):
    """Holds no copy of X, only each column's mean and scale."""

    def __init__(self, sample: Sample, rows: Indices, options: DesignOptions) -> None:
        self.sample_rows = self._rows = rows
        self._block_width = max(_BLOCK_CELLS // len(rows) // 64 * 64, _FEWEST_BLOCK_COLUMNS)
        self._in_place = sample.kernel_ready or sample.X.size <= _MOST_CONVERTED_CELLS
        self._X = sample.kernel_X if self._in_place else sample.X
        weights = sample.weights_of(rows)
        weight = float(weights.sum())
        shares = weights / weight
        self._roots = np.sqrt(shares)

        p, responses = sample.X.shape[1], sample.Y.shape[1]
        moments, of_Y = np.zeros((4, p + responses)), np.zeros((4, responses))
        _moments(sample.Y, rows, shares, shares, 0, of_Y)
        moments[:, p:] = of_Y
        origin, offset, variance, covariance = moments
        first = shares * (sample.Y[rows, 0] - origin[p] - offset[p])

        def measure(at: slice) -> None:
            X, some, sources = self._read(np.arange(at.start, at.stop), rows)
            found = np.empty((4, len(sources)))
            _moments(X, some, shares, first, sources[0], found)
            moments[:, at] = found

        self._refill = NO_REFILL, np.empty(0, np.int64)
        """For each of the user's columns, its refill and its indicator. Empty if none moves."""
        self._by_blocks(p, 16, measure)
        filled, flags = sample.structure.missing.T
        refill = find_refill(sample, origin, offset, variance) if len(flags) else NO_REFILL
        if refill.any():
            self._refill, before = (np.zeros(p), np.zeros(p, np.int64)), variance.copy()
            self._refill[0][filled], self._refill[1][filled] = refill, flags
            self._by_blocks(p, 16, measure)
            clear_constants(sample, origin, offset, variance, before)
        standardizer = fit_standardizer(
            origin + offset, variance, refill, sample.structure, options
        )
        if not options.fit_intercept:
            origin[:] = offset[:] = 0.0
        self._origin, self._offset = origin[standardizer.columns], offset[standardizer.columns]
        self._sources, self._factors = standardizer.columns, 1 / standardizer.scale
        self._loadings: Matrix | None = None
        Y = (sample.Y[rows] - origin[p:] - offset[p:]) * (standardizer.response_norms > 0)
        super().__init__(
            sample,
            options,
            standardizer,
            np.ascontiguousarray(Y.T * self._roots),
            len(rows),
            weight,
        )
        if responses == 1 and options.fit_intercept and not options.keep and self.Y.any():
            # Known already, which spares the lasso a pass over X.
            self.correlation = (covariance[standardizer.columns] * self._factors)[None]

    def take(self, columns: Indices | slice, rows: slice = _ALL) -> Matrix:
        X, some, sources = self._read(self._sources[columns], self._rows[rows])
        roots = self._roots[rows]
        block = np.empty((len(roots), len(sources)))
        origin, offset = self._origin[columns], self._offset[columns]
        factors = self._factors[columns]
        _standardise(X, some, roots, sources, origin, offset, factors, block)
        if self._loadings is not None:
            block -= self.kept_directions[:, rows].T @ self._loadings[:, columns]
        return block

    def _read(self, sources: Indices, rows: Indices) -> tuple[Matrix, Indices, Indices]:
        """A matrix for kernels with these columns and rows, refilled, and their places in it."""
        refills, flags = self._refill
        refilled = np.flatnonzero(refills[sources]) if len(refills) else sources[:0]
        if self._in_place and not len(refilled):
            return self._X, rows, sources
        span, places = self._X[rows[0] : rows[-1] + 1], np.arange(len(sources))
        adjacent = len(sources) and np.array_equal(sources, sources[0] + places)
        block = dense(span[:, slice(sources[0], sources[-1] + 1) if adjacent else sources])
        block[:, refilled] += refills[sources[refilled]] * span[:, flags[sources[refilled]]]
        return block, rows - rows[0], places

    def correlate(self, vectors: Matrix) -> Matrix:
        products = np.empty((len(vectors), self.p))
        first, *others = (slice(top, top + _BLOCK_ROWS) for top in range(0, self.n, _BLOCK_ROWS))

        def task(at: slice) -> None:
            np.matmul(vectors[:, first], self.take(at, first), out=products[:, at])
            for rows in others:
                products[:, at] += vectors[:, rows] @ self.take(at, rows)

        self._by_blocks(self.p, len(vectors) + 8, task)
        return products

    def outer(self) -> Matrix:
        return self.remembered("outer", self._outer)

    @lazy
    def spectrum(self) -> Spectrum:
        key = "spectrum", self.Y.tobytes()  # a copy may have other responses
        found = self._remembered.get(key) or super().spectrum
        if found.right is None:  # so it is small
            self._remembered[key] = found
        return found

    def _outer(self) -> Matrix:
        blocks = self._blocks(self.p)
        stripes = min(_MOST_STRIPES, max(2, self.p // (16 * self.n)))
        self._require_decomposition((stripes + 2) * self.n**2)

        def stripe(first: int) -> Matrix:
            total, transposed = np.zeros((self.n, self.n)), np.empty((self._block_width, self.n))
            for at in blocks[first::stripes]:
                checkpoint()
                _add_outer(self.take(at), transposed, total)
            return total

        total = reduce(iadd, parallel_map(stripe, range(stripes), self.n**2 * self.p))
        mirror(total)
        return total

    def for_blocks(self, task: Callable[[int, Matrix], None]) -> None:
        self._by_blocks(self.p, 16, lambda at: task(at.start, self.take(at)))

    def _narrow(self, columns: Indices, loadings: Matrix) -> None:
        self._sources, self._factors = self._sources[columns], self._factors[columns]
        self._origin, self._offset = self._origin[columns], self._offset[columns]
        self._loadings = loadings

    def _blocks(self, p: int) -> list[slice]:
        width = self._block_width
        return [slice(start, min(start + width, p)) for start in range(0, p, width)]

    def _by_blocks(self, p: int, cell_work: int, task: Callable[[slice], Result]) -> list[Result]:
        return parallel_map(task, self._blocks(p), cell_work * len(self._rows) * p)


@kernel
def _add_outer(block: Matrix, transposed: Matrix, total: Matrix) -> None:
    transpose(transposed[: block.shape[1]], 0, block, 0)
    add_gram(transposed, block.shape[1], 1.0, total)


@kernel
def _moments(
    X: InputMatrix, rows: Indices, shares: Vector, y: Vector, start: int, moments: Matrix
) -> None:
    """Each column's first row, mean less that, variance, and centred product with y."""
    origin, offset, variance, covariance = moments[0], moments[1], moments[2], moments[3]
    for j in range(len(origin)):
        origin[j] = X[rows[0], start + j]
        offset[j] = variance[j] = covariance[j] = 0.0
    for i in range(len(rows)):
        values, share = X[rows[i], start:], shares[i]
        prefetch(X[rows[min(i + _ROWS_AHEAD, len(rows) - 1)], start : start + len(offset)])
        for j in range(len(offset)):
            offset[j] += share * (values[j] - origin[j])
    for i in range(len(rows)):
        values, share, response = X[rows[i], start:], shares[i], y[i]
        for j in range(len(offset)):
            centred = values[j] - origin[j] - offset[j]
            variance[j] += share * centred**2
            covariance[j] += response * centred


@kernel
def _standardise(
    X: InputMatrix,
    rows: Indices,
    roots: Vector,
    sources: Indices,
    origin: Vector,
    offset: Vector,
    factors: Vector,
    block: Matrix,
) -> None:
    width = len(sources)
    adjacent = width > 0
    for j in range(width):
        adjacent &= sources[j] == sources[0] + j
    for i in range(len(rows)):
        values, root, target = X[rows[i]], roots[i], block[i]
        later = X[rows[min(i + _ROWS_AHEAD, len(rows) - 1)]]
        if adjacent:
            prefetch(later[sources[0] : sources[0] + width])
            values = values[sources[0] :]
            for j in range(width):
                target[j] = (values[j] - origin[j] - offset[j]) * (factors[j] * root)
        else:
            for j in range(width):
                prefetch_entry(later, sources[j])
                value = values[np.uint64(sources[j])]
                target[j] = (value - origin[j] - offset[j]) * (factors[j] * root)
