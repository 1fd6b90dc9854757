"""The columns of an additive model, and their cross-products in each fold."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkpath.design.options import DesignOptions
from shrinkpath.design.sample import Sample, dense
from shrinkpath.design.standardizer import Standardizer, fit_standardizer
from shrinkpath.linalg.arrays import IndexMatrix, Indices, Layout, Matrix, Stack, Vector
from shrinkpath.linalg.simd.lanes import LANES, aligned_empty, padded
from shrinkpath.methods.additive.basis import MOST_KNOTS, Input, learn_bases
from shrinkpath.methods.additive.columns import add_blocks, add_cross_products
from shrinkpath.runtime.lazy import lazy
from shrinkpath.runtime.threads import checkpoint, parallel_map

Knots = Annotated[NDArray[np.uint8], Layout("uint8", 2)]

_CHUNK_ROWS, _ROWS_PER_CALL, _STRIP = 96, 2**14, 48
_KEPT_BYTES = 2**27


class Block(NamedTuple):
    """Every product of the leading functions of two inputs, the second varying fastest."""

    first: int
    second: int
    height: int
    width: int
    by: int = -1
    """A two-valued input whose one function multiplies them all, if there is one."""

    @property
    def inputs(self) -> tuple[int, int, int]:
        return self.first, self.second, self.by

    @property
    def size(self) -> int:
        return self.height * self.width


class Rows(NamedTuple):
    """Some rows, as the kernels take them."""

    linear: Matrix
    """(rows, linear columns + 1 + responses): the standardised X, ones, and the centred Y."""
    positions: Matrix
    """(inputs + 1, rows)"""
    weights: Vector


class Expansion:
    """The columns: those of any pairs, then the curves, the linear ones, ones and the responses.

    A curve is a block whose first input is a constant, which is numbered after the true inputs.
    """

    def __init__(self, inputs: tuple[Input, ...], sample: Sample, options: DesignOptions) -> None:
        """It is learnt from all rows of `sample`, which is dense. `rows` has those rows."""
        X, Y, weights = sample.X, sample.Y, sample.weights_of(sample.rows)
        self._standardize(sample, weights / weights.sum(), options)
        offered = tuple(item for item in inputs if item.columns[0] not in options.exclude)
        self.bases, positions = learn_bases(offered, sample, weights)
        constant = len(self.bases)
        self.values = np.zeros((constant + 1, MOST_KNOTS + 2, MOST_KNOTS))
        self.values[constant, 0, 0] = 1.0
        for table, basis in zip(self.values, self.bases, strict=False):
            table[: len(basis.values), : basis.width] = basis.values
        self.squares = self.values**2
        self.shapes = np.array([(len(b.values), b.width, b.knots is None) for b in self.bases])
        """Each input's number of knots and of functions, and whether it is a factor."""
        self.n_knots = np.array([*(len(basis.values) for basis in self.bases), 1])
        self.curves = [
            Block(constant, j, 1, basis.width)
            for j, basis in enumerate(self.bases)
            if basis.is_curved
        ]
        self.rows = Rows(self._linear(X, Y), np.array([*positions, np.zeros(len(X))]), weights)

    def _standardize(self, sample: Sample, shares: Vector, options: DesignOptions) -> None:
        # One row's value is taken off first, so that a constant column has no variance at all.
        centred = np.hstack((sample.X, sample.Y))
        origin = centred[0].copy()
        centred -= origin
        centred -= (shift := shares @ centred)
        self.means = origin + shift
        """Of the sample's columns, and then of the responses."""
        variances = shares @ np.square(centred, out=centred)
        found = fit_standardizer(self.means, variances, np.empty(0), sample.structure, options)
        self.columns, self.centre = found.columns, found.centre
        # Whatever the columns' units, the typical one has size 1.
        typical = np.sqrt(np.mean(found.norms**2)) if len(found.norms) else 1.0
        self.scale = found.scale * typical
        self.terms: Indices = sample.structure.terms[self.columns]
        self.n_responses = sample.Y.shape[1]

    def _linear(self, X: Matrix, Y: Matrix) -> Matrix:
        p = len(self.columns)
        linear = np.ones((len(X), p + 1 + self.n_responses))
        np.subtract(X.take(self.columns, axis=1), self.centre[self.columns], out=linear[:, :p])
        linear[:, :p] /= self.scale
        linear[:, p + 1 :] = Y - self.centre[-self.n_responses :]
        return linear

    def fill_in(self, coef: Stack, standardizer: Standardizer) -> None:
        """`Standardizer.fill_in`, for coefficients of these columns as far as the ones."""
        linear = coef[..., -1 - len(self.columns) : -1]
        slopes = np.zeros((*coef.shape[:2], len(standardizer.frequencies)))
        slopes[..., self.columns] = before = linear / self.scale
        standardizer.fill_in(slopes)
        change = slopes[..., self.columns] - before
        linear += change * self.scale
        coef[..., -1] += change @ self.centre[self.columns]

    def read(self, sample: Sample, rows: Indices) -> Rows:
        X = dense(sample.block(rows))
        positions = np.array([*(basis.locate(X) for basis in self.bases), np.zeros(len(X))])
        return Rows(self._linear(X, sample.Y[rows]), positions, sample.weights_of(rows))

    def columns_of(self, rows: Rows, block: Block) -> Matrix:
        """(rows, block.size)"""
        fitted = np.zeros((block.size, len(rows.weights)))
        work = np.empty((MOST_KNOTS + 2, MOST_KNOTS + 2)), np.empty(MOST_KNOTS)
        arrays = _as_array([block]), np.eye(block.size), fitted
        add_blocks(rows.positions, self.values, self.n_knots, *arrays, *work)
        return fitted.T

    def combine(self, rows: Rows, pairs: Sequence[Block], coef: Matrix) -> Matrix:
        """(fits, rows): the columns, up to the ones, times each row of `coef`."""
        blocks, linear = _as_array([*pairs, *self.curves]), len(self.columns) + 1
        fitted = coef[:, -linear:] @ rows.linear[:, :linear].T
        work = np.empty((MOST_KNOTS + 2, MOST_KNOTS + 2)), np.empty(MOST_KNOTS)
        add_blocks(rows.positions, self.values, self.n_knots, blocks, coef, fitted, *work)
        return fitted


class CrossProducts:
    """Those of the columns in each fold, kept for the training sets that share them.

    Each block of them is computed in the same way whoever asks first, so results do not depend on
    the order of the fits.
    """

    def __init__(self, expansion: Expansion, rows: Rows, lengths: Sequence[int]) -> None:
        """The rows are in the order of their folds, which have these lengths."""
        self.expansion, self.rows = expansion, rows
        self.spans = list(pairwise(accumulate(lengths, initial=0)))
        self.width = sum(curve.size for curve in expansion.curves) + rows.linear.shape[1]
        self._roots = np.sqrt(rows.weights)
        self._kept: dict[tuple[Block, Block | None], Stack] = {}
        self._room = _KEPT_BYTES
        width = self.width
        strips = [(top, min(top + _STRIP, width), top, width) for top in range(0, width, _STRIP)]
        self._without_pairs = self._compute([], strips, width)
        for top, bottom, _, _ in strips:
            self._without_pairs[:, bottom:, top:bottom] = self._without_pairs[
                :, top:bottom, bottom:
            ].mT

    @lazy
    def nearest(self) -> Knots:
        """(inputs + 1, rows): the nearest knot. Rounding does not decide for a row halfway."""
        return np.array([(row + 0.500001).astype(np.uint8) for row in self.rows.positions])

    def main(self, folds: Vector) -> Matrix:
        """Those of all but the pairs. `folds` has a multiplier for each fold."""
        return _total(folds, self._without_pairs)

    def with_pairs(self, main: Matrix, pairs: Sequence[Block], folds: Vector) -> Matrix:
        """`pairs` are in ascending order."""
        if not pairs:
            return main.copy()
        edges = list(accumulate((pair.size for pair in pairs), initial=0))
        height, size = edges[-1], edges[-1] + self.width
        spans: dict[Block | None, tuple[int, int]] = dict(zip(pairs, pairwise(edges), strict=True))
        spans[None] = height, size
        keys = [(pair, other) for k, pair in enumerate(pairs) for other in (*pairs[k:], None)]
        found = {key: self._kept[key] for key in keys if key in self._kept}
        if lacking := {key: (*spans[key[0]], *spans[key[1]]) for key in keys if key not in found}:
            computed = self._compute(pairs, list(lacking.values()), height)
            for key, (top, bottom, left, right) in lacking.items():
                found[key] = computed[:, top:bottom, left:right].copy()
                if found[key].nbytes < self._room:
                    self._room -= found[key].nbytes
                    self._kept[key] = found[key]
        gram = np.empty((size, size))
        gram[height:, height:] = main
        for (pair, other), by_fold in found.items():
            rows, columns, total = slice(*spans[pair]), slice(*spans[other]), _total(folds, by_fold)
            gram[rows, columns], gram[columns, rows] = total, total.T
        return gram

    def _compute(
        self, pairs: Sequence[Block], rectangles: list[tuple[int, int, int, int]], height: int
    ) -> Stack:
        blocks, wanted = _as_array([*pairs, *self.expansion.curves]), np.array(rectangles)
        size = sum(pair.size for pair in pairs) + self.width
        products = np.zeros((len(self.spans), height, size))
        data = self.rows.linear, self._roots, self.rows.positions, self.expansion.values, blocks

        def task(fold: int) -> None:
            start, stop = self.spans[fold]
            chunk = aligned_empty(_CHUNK_ROWS, padded(size) + LANES)
            for first in range(start, stop, _ROWS_PER_CALL):
                checkpoint()
                last = min(first + _ROWS_PER_CALL, stop)
                add_cross_products(*data, first, last, wanted, products[fold], chunk)

        parallel_map(task, range(len(self.spans)), len(self._roots) * height * size / 4)
        return products


def _total(folds: Vector, by_fold: Stack) -> Matrix:
    return (folds @ by_fold.reshape(len(folds), -1)).reshape(by_fold.shape[1:])


def _as_array(blocks: Sequence[Block]) -> IndexMatrix:
    return np.array(blocks, dtype=np.int64).reshape(-1, 5)
