"""Designs with more columns than rows, standardised block by block as they are read."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.basis import Setup, choose_basis
from shrinkpath.design.sample import Sample
from shrinkpath.linalg.arrays import Indices, InputMatrix, Matrix, SingleMatrix, Vector
from shrinkpath.linalg.kernel import kernel, subroutine
from shrinkpath.linalg.threads import parallel_map

Result = TypeVar("Result")

_BLOCK_CELLS = 2**17  # a block of columns stays in the second-level cache
_FEWEST_BLOCK_COLUMNS = 256
_MOST_STRIPES = 16


class WideDesign(Design):
    """Holds no copy of X, only each column's mean and scale."""

    def __init__(self, sample: Sample, rows: Indices, setup: Setup) -> None:
        self.sample_rows = self._rows = rows
        self._X = X = sample.kernel_X
        weights = sample.weights_of(rows)
        weight = float(weights.sum())
        shares = weights / weight
        self._roots = np.sqrt(shares)

        p, responses = X.shape[1], sample.Y.shape[1]
        origin = np.concatenate((X[rows[0]], sample.Y[rows[0]]))
        offset, variance = np.zeros(p + responses), np.zeros(p + responses)
        _moments(sample.Y, rows, shares, 0, offset[p:], variance[p:])
        self._by_blocks(
            p, 8, lambda at: _moments(X, rows, shares, at.start, offset[at], variance[at])
        )
        basis = choose_basis(origin + offset, variance, np.empty(0), sample.structure, setup)
        if not setup.fit_intercept:
            origin[:] = offset[:] = 0.0
        self._origin, self._offset = origin[basis.columns], offset[basis.columns]
        self._sources, self._factors = basis.columns, 1 / basis.scale
        self._loadings: Matrix | None = None
        Y = (sample.Y[rows] - origin[p:] - offset[p:]) * (basis.response_norms > 0)
        super().__init__(
            sample, setup, basis, np.ascontiguousarray(Y.T * self._roots), len(rows), weight
        )

    def take(self, columns: Indices | slice) -> Matrix:
        sources = self._sources[columns]
        block = np.empty((self.n, len(sources)))
        origin, offset = self._origin[columns], self._offset[columns]
        factors = self._factors[columns]
        _standardise(self._X, self._rows, self._roots, sources, origin, offset, factors, block)
        if self._loadings is not None:
            block -= self.kept_directions.T @ self._loadings[:, columns]
        return block

    def correlate(self, vectors: Matrix) -> Matrix:
        products = np.empty((len(vectors), self.p))
        self._by_blocks(
            self.p,
            len(vectors) + 8,
            lambda at: np.matmul(vectors, self.take(at), out=products[:, at]),
        )
        return products

    def outer(self) -> Matrix:
        blocks = self._blocks(self.p)

        def stripe(first: int) -> Matrix:
            total = np.zeros((self.n, self.n))
            for at in blocks[first::stripes]:
                block = self.take(at)
                total += block @ block.T
            return total

        stripes = max(1, min(_MOST_STRIPES, self.p // (4 * self.n), len(blocks)))
        return sum(parallel_map(stripe, range(stripes), self.n**2 * self.p), np.zeros(1))

    def unit_columns(self) -> SingleMatrix:
        if self._loadings is not None:
            single = np.empty((self.n, self.p), dtype=np.float32)
            norms = self.basis.norms
            self._by_blocks(
                self.p, 8, lambda at: np.divide(self.take(at), norms[at], single[:, at])
            )
            return single
        single = np.empty((self.n, self.p), dtype=np.float32)
        columns = self._sources, self._origin, self._offset, self._factors / self.basis.norms
        height = max(1, 4 * _BLOCK_CELLS // self.p)
        parallel_map(
            lambda at: _standardise_single(
                self._X, self._rows[at], self._roots[at], *columns, single[at]
            ),
            [slice(start, start + height) for start in range(0, self.n, height)],
            8 * single.size,
        )
        return single

    def _narrow(self, columns: Indices, loadings: Matrix) -> None:
        self._sources, self._factors = self._sources[columns], self._factors[columns]
        self._origin, self._offset = self._origin[columns], self._offset[columns]
        self._loadings = loadings

    def _blocks(self, p: int) -> list[slice]:
        width = max(_BLOCK_CELLS // len(self._rows), _FEWEST_BLOCK_COLUMNS)
        return [slice(start, min(start + width, p)) for start in range(0, p, width)]

    def _by_blocks(self, p: int, cell_work: int, task: Callable[[slice], Result]) -> list[Result]:
        return parallel_map(task, self._blocks(p), cell_work * len(self._rows) * p)


@kernel
def _moments(
    X: InputMatrix, rows: Indices, shares: Vector, first: int, offset: Vector, variance: Vector
) -> None:
    """Add the mean (less the first row) and the variance of the columns from `first` on."""
    origin = X[rows[0], first:]
    for i in range(len(rows)):
        values, share = X[rows[i], first:], shares[i]
        for j in range(len(offset)):
            offset[j] += share * (values[j] - origin[j])
    for i in range(len(rows)):
        values, share = X[rows[i], first:], shares[i]
        for j in range(len(offset)):
            variance[j] += share * (values[j] - origin[j] - offset[j]) ** 2


@subroutine
def _fill_standardised(
    X: InputMatrix,
    rows: Indices,
    roots: Vector,
    sources: Indices,
    origin: Vector,
    offset: Vector,
    factors: Vector,
    block: Matrix | SingleMatrix,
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
    _fill_standardised(X, rows, roots, sources, origin, offset, factors, block)


@kernel
def _standardise_single(
    X: InputMatrix,
    rows: Indices,
    roots: Vector,
    sources: Indices,
    origin: Vector,
    offset: Vector,
    factors: Vector,
    block: SingleMatrix,
) -> None:
    _fill_standardised(X, rows, roots, sources, origin, offset, factors, block)
