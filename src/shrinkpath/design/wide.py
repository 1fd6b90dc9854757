"""Designs with too many columns for a Gram matrix, standardised block by block as they are read."""

from collections.abc import Callable
from functools import reduce
from operator import iadd
from typing import TypeVar

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.options import DesignOptions
from shrinkpath.design.sample import Sample
from shrinkpath.design.standardizer import fit_standardizer
from shrinkpath.linalg.arrays import Indices, InputMatrix, Matrix, Vector
from shrinkpath.linalg.routines import add_gram
from shrinkpath.linalg.simd.transpose import mirror, transpose
from shrinkpath.runtime.kernel import kernel
from shrinkpath.runtime.threads import checkpoint, parallel_map

Result = TypeVar("Result")

_BLOCK_CELLS = 2**17  # a block of columns stays in the second-level cache
_FEWEST_BLOCK_COLUMNS = 256
_BLOCK_ROWS = _BLOCK_CELLS // _FEWEST_BLOCK_COLUMNS
_MOST_STRIPES = 16
_ALL = slice(None)


def affordable_columns(n: int, p: int) -> int:
    """How many columns of tall data cost less to hold and multiply than the whole Gram matrix."""
    return min(p // 3, 2 * p * p // n)


class WideDesign(Design):
    """Holds no copy of X, only each column's mean and scale."""

    def __init__(self, sample: Sample, rows: Indices, options: DesignOptions) -> None:
        self.sample_rows = self._rows = rows
        self._block_width = max(_BLOCK_CELLS // len(rows) // 64 * 64, _FEWEST_BLOCK_COLUMNS)
        self._X = X = sample.kernel_X
        weights = sample.weights_of(rows)
        weight = float(weights.sum())
        shares = weights / weight
        self._roots = np.sqrt(shares)

        p, responses = X.shape[1], sample.Y.shape[1]
        origin = np.concatenate((X[rows[0]], sample.Y[rows[0]]))
        of_X, of_Y = np.zeros((3, p)), np.zeros((3, responses))
        _moments(sample.Y, rows, shares, shares, 0, responses, of_Y)
        first = shares * (sample.Y[rows, 0] - origin[p] - of_Y[0, 0])
        self._by_blocks(p, 16, lambda at: _moments(X, rows, shares, first, at.start, at.stop, of_X))
        offset, variance, covariance = np.hstack((of_X, of_Y))
        standardizer = fit_standardizer(
            origin + offset, variance, np.empty(0), sample.structure, options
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
        sources, roots = self._sources[columns], self._roots[rows]
        block = np.empty((len(roots), len(sources)))
        origin, offset = self._origin[columns], self._offset[columns]
        factors = self._factors[columns]
        _standardise(self._X, self._rows[rows], roots, sources, origin, offset, factors, block)
        if self._loadings is not None:
            block -= self.kept_directions[:, rows].T @ self._loadings[:, columns]
        return block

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
        blocks = self._blocks(self.p)
        stripes = min(_MOST_STRIPES, max(2, self.p // (16 * self.n)))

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
    X: InputMatrix, rows: Indices, shares: Vector, y: Vector, start: int, stop: int, moments: Matrix
) -> None:
    """Add up the columns' means (less the first row), variances, and centred products with y."""
    origin, offset = X[rows[0], start:], moments[0, start:stop]
    variance, covariance = moments[1, start:], moments[2, start:]
    for i in range(len(rows)):
        values, share = X[rows[i], start:], shares[i]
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
        if adjacent:
            values = values[sources[0] :]
            for j in range(width):
                target[j] = (values[j] - origin[j] - offset[j]) * (factors[j] * root)
        else:
            for j in range(width):
                value = values[np.uint64(sources[j])]
                target[j] = (value - origin[j] - offset[j]) * (factors[j] * root)
