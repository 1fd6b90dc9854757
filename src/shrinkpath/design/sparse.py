"""Sparse X, centred implicitly.

Subtracting the squared mean from a mean square is safe for a column that is zero in at least half
of the weight, since its variance is then no smaller than that square. The other columns are
centred outright, which at most doubles their storage.
"""

from typing import Any

import numpy as np
from scipy import sparse

from shrinkpath.design.base import Design, SparseColumns
from shrinkpath.design.options import DesignOptions
from shrinkpath.design.refill import NO_REFILL, clear_constants, find_refill
from shrinkpath.design.sample import Sample
from shrinkpath.design.standardizer import fit_standardizer
from shrinkpath.linalg.arrays import (
    IndexMatrix,
    Indices,
    Indices32,
    InputVector,
    Matrix,
    Positions,
    Vector,
)
from shrinkpath.runtime.kernel import kernel
from shrinkpath.runtime.threads import checkpoint

_BLOCK_CELLS = 2**16
_LANES = 6  # vectors that share one pass over the stored values
_BAND_CELLS = 2**18  # of the Gram matrix, which stay in the cache while products are scattered


def compressed(matrix: Any) -> tuple[Positions, Positions, InputVector]:
    """A CSR or CSC matrix as kernels take it: starts, positions and values."""
    starts, positions = (a.astype(np.int32, copy=False) for a in (matrix.indptr, matrix.indices))
    return starts, positions, matrix.data


def cross_products(sample: Sample, rows: Indices) -> tuple[float, Vector, Vector, Matrix]:
    """The weight, origin, offset and matrix of a `SufficientStats` of these rows."""
    X, weights, p = compressed(sample.by_rows), sample.weights_of(rows), sample.X.shape[1]
    weight, sums = float(weights.sum()), np.zeros((2, p))
    _add_column_sums(*X, rows, weights, sums)
    heavy = np.flatnonzero(sums[0] > weight / 2)
    full = np.concatenate((heavy, p + np.arange(sample.Y.shape[1])))
    slots = np.full(p, -1)
    slots[heavy] = np.arange(len(heavy))
    mean = np.append(sums[1], weights @ sample.Y[rows]) / weight
    origin = np.zeros(len(mean))
    origin[full] = mean[full]

    gram, across = np.zeros((len(mean), len(mean))), np.zeros((p, len(full)))
    among_full, offset = np.zeros((len(full), len(full))), mean - origin
    # A block holds enough products to be worth a walk through the whole Gram matrix.
    entries = len(full) + sample.by_rows.nnz // len(sample.Y)
    height = max(1, _BLOCK_CELLS // entries, p // entries * p // entries)
    for start in range(0, len(rows), height):
        checkpoint()
        some, shares = rows[start : start + height], weights[start : start + height]
        block = np.zeros((len(some), len(full)))
        block[:, len(heavy) :] = sample.Y[some]
        block -= origin[full]
        stored = int((X[0][some + 1] - X[0][some]).sum())
        light, ranges = (
            (np.empty(stored, np.int32), np.empty(stored)),
            np.empty((2, len(some)), np.int64),
        )
        _separate(*X, some, slots, origin, block, *light, ranges)
        _add_products(*light, ranges, shares, block, gram, across)
        offset[full] += shares @ block / weight
        block *= np.sqrt(shares)[:, None]
        among_full += block.T @ block
    gram[:p, full] += np.where(np.arange(p)[:, None] < full, across, 0.0)
    gram[full, :p] += np.where(np.arange(p) > full[:, None], across.T, 0.0)
    gram[np.ix_(full, full)] = among_full
    _centre_and_mirror(gram, offset * np.sqrt(weight))
    return weight, origin, offset, gram


def _refilled(X: Any, shares: Vector, sample: Sample) -> tuple[Any, Vector, Matrix]:
    """These rows of X with their own fill values, the refill, and their `_column_moments`."""
    p = X.shape[1]
    moments, origin = np.empty((3, p)), np.zeros(p)
    _column_moments(*compressed(X), shares, moments)
    filled, flags = sample.structure.missing.T
    refill = find_refill(sample, origin, moments[1], moments[2]) if len(flags) else NO_REFILL
    if refill.any():
        X, before = X + X @ sparse.csc_array((refill, (flags, filled)), (p, p)), moments[2].copy()
        _column_moments(*compressed(X), shares, moments)
        clear_constants(sample, origin, moments[1], moments[2], before)
    return X, refill, moments


class SparseDesign(Design):
    """Holds the weighted and scaled columns, and centres them as they are used."""

    sparse_columns: SparseColumns
    copyable = False

    def __init__(self, sample: Sample, rows: Indices, options: DesignOptions) -> None:
        self.sample_rows = rows
        weights = sample.weights_of(rows)
        weight = float(weights.sum())
        shares, roots = weights / weight, np.sqrt(weights / weight)
        X = sample.by_columns if len(rows) == len(sample.Y) else sample.by_rows[rows].tocsc()
        X, refill, (present, mean, variance) = _refilled(X, shares, sample)
        first = sample.Y[rows[0]]
        Y = sample.Y[rows] - first
        y_offset = shares @ Y
        Y -= y_offset
        standardizer = fit_standardizer(
            np.append(mean, first + y_offset),
            np.append(variance, shares @ Y**2),
            refill,
            sample.structure,
            options,
        )
        Y = (Y if options.fit_intercept else sample.Y[rows]) * (standardizer.response_norms > 0)
        super().__init__(
            sample, options, standardizer, np.ascontiguousarray(Y.T * roots), len(rows), weight
        )

        shifts = np.where((present > 0.5) & options.fit_intercept, mean, 0.0)[standardizer.columns]
        sizes = np.where(shifts != 0, len(rows), np.diff(X.indptr)[standardizer.columns])
        starts = np.append(0, sizes.cumsum())
        positions, values = np.empty(starts[-1], dtype=np.int32), np.empty(starts[-1])
        _scale_columns(
            *compressed(X),
            standardizer.columns,
            shifts,
            standardizer.scale,
            roots,
            starts,
            positions,
            values,
        )
        stored = sparse.csc_array((values, positions, starts.astype(np.int32)), (len(rows), self.p))
        directions = roots[None] if options.fit_intercept else self.kept_directions
        self.sparse_columns = SparseColumns(stored, directions, _products(directions, stored))
        # Telling whether rows repeat would take a dense copy.
        self.interpolates = self.rank_bound < self.p

    def take(self, columns: Indices) -> Matrix:
        what = f"A dense copy of {len(columns):,} sparse columns"
        self.budget.require(2 * self.n * len(columns), what)
        stored, directions, loadings = self.sparse_columns
        block = stored[:, columns].toarray(order="C")
        block -= directions.T @ loadings[:, columns]
        return block

    def correlate(self, vectors: Matrix) -> Matrix:
        stored, directions, _ = self.sparse_columns
        return _products(vectors - (vectors @ directions.T) @ directions, stored)

    def combine(self, coef: Matrix) -> Matrix:
        stored, directions, loadings = self.sparse_columns
        return (stored @ coef.T).T - (coef @ loadings.T) @ directions

    def outer(self) -> Matrix:
        self._require_decomposition(5 * self.n**2)
        stored, directions, _ = self.sparse_columns
        products = (stored @ stored.T).toarray()
        products -= directions.T @ (directions @ products)
        products -= (products @ directions.T) @ directions
        return products

    def _narrow(self, columns: Indices, loadings: Matrix) -> None:
        stored, directions, earlier = self.sparse_columns
        self.sparse_columns = SparseColumns(
            stored[:, columns],
            np.vstack((directions, self.kept_directions)),
            np.vstack((earlier[:, columns], loadings)),
        )


def _products(vectors: Matrix, stored: Any) -> Matrix:
    """`vectors @ stored`"""
    if len(vectors) == 1:
        return (stored.T @ vectors[0])[None]
    products = np.empty((len(vectors), stored.shape[1]))
    for start in range(0, len(vectors), _LANES):
        some = vectors[start : start + _LANES]
        lanes = np.zeros((stored.shape[0], _LANES))
        lanes[:, : len(some)] = some.T
        _multiply_lanes(*compressed(stored), lanes, products[start : start + _LANES])
    return products


@kernel
def _add_column_sums(
    starts: Positions,
    columns: Positions,
    values: InputVector,
    rows: Indices,
    weights: Vector,
    sums: Matrix,
) -> None:
    """For each column, the weight of the rows that store it and its weighted sum."""
    for i in range(len(rows)):
        for entry in range(starts[rows[i]], starts[rows[i] + 1]):
            sums[0, columns[entry]] += weights[i]
            sums[1, columns[entry]] += weights[i] * values[entry]


@kernel
def _separate(
    starts: Positions,
    columns: Positions,
    values: InputVector,
    rows: Indices,
    slots: Indices,
    origin: Vector,
    block: Matrix,
    light_columns: Indices32,
    light_values: Vector,
    ranges: IndexMatrix,
) -> None:
    """Put heavy columns at their `slots` in `block`, and list each row's other entries."""
    count = 0
    for i in range(len(rows)):
        ranges[0, i] = count
        for entry in range(starts[rows[i]], starts[rows[i] + 1]):
            column = columns[entry]
            if slots[column] >= 0:
                block[i, slots[column]] = values[entry] - origin[column]
            else:
                light_columns[count], light_values[count] = column, values[entry]
                count += 1
        ranges[1, i] = count


@kernel
def _add_products(
    columns: Indices32,
    values: Vector,
    ranges: IndexMatrix,
    weights: Vector,
    block: Matrix,
    gram: Matrix,
    across: Matrix,
) -> None:
    """Add these entries' products to the upper triangle of `gram`, and with `block` to `across`."""
    band_end, one = 0, np.uint64(1)
    while band_end < len(across):
        band_end += 1 + _BAND_CELLS // (len(across) - band_end)
        for i in range(len(block)):
            entry, stop, source = np.uint64(ranges[0, i]), np.uint64(ranges[1, i]), block[i]
            while entry < stop and columns[entry] < band_end:
                scaled, column = weights[i] * values[entry], np.uint32(columns[entry])
                target, beside = gram[column], across[column]
                for later in range(entry, stop):
                    target[np.uint32(columns[later])] += scaled * values[later]
                for j in range(len(source)):
                    beside[j] += scaled * source[j]
                entry += one
            ranges[0, i] = entry


@kernel
def _centre_and_mirror(gram: Matrix, means: Vector) -> None:
    for top in range(0, len(gram), 32):  # strips that stay in cache while they are transposed
        for j in range(top, len(gram)):
            for i in range(top, min(top + 32, j + 1)):
                gram[i, j] = gram[j, i] = gram[i, j] - means[i] * means[j]
    for i in range(len(gram)):
        if gram[i, i] < 0:
            gram[i, i] = 0.0


@kernel
def _column_moments(
    starts: Positions, rows: Positions, values: InputVector, shares: Vector, moments: Matrix
) -> None:
    """Each column's share of the weight that is stored, its mean and its variance."""
    for j in range(len(starts) - 1):
        first, stop = starts[j], starts[j + 1]
        whole = stop - first == len(shares)
        origin = values[first] if whole else 0.0
        present = offset = squares = 0.0
        for entry in range(first, stop):
            present += shares[rows[entry]]
            offset += shares[rows[entry]] * (values[entry] - origin)
        for entry in range(first, stop):
            squares += shares[rows[entry]] * (values[entry] - origin - offset) ** 2
        moments[0, j], moments[1, j] = present, origin + offset
        moments[2, j] = squares if whole else squares + max(1 - present, 0.0) * offset**2


@kernel
def _scale_columns(
    starts: Positions,
    rows: Positions,
    values: InputVector,
    sources: Indices,
    shifts: Vector,
    scales: Vector,
    roots: Vector,
    new_starts: Indices,
    new_rows: Indices32,
    new_values: Vector,
) -> None:
    """Copy the `sources`, weighted and scaled. A column with a shift is stored in full."""
    for j in range(len(sources)):
        at, first, factor = new_starts[j], starts[sources[j]], 1 / scales[j]
        for row in range(len(roots) if shifts[j] != 0 else 0):
            new_rows[at + row], new_values[at + row] = row, -shifts[j] * factor * roots[row]
        for entry in range(first, starts[sources[j] + 1]):
            row = rows[entry]
            place = at + (row if shifts[j] != 0 else entry - first)
            new_rows[place] = row
            new_values[place] = (values[entry] - shifts[j]) * factor * roots[row]


@kernel
def _multiply_lanes(
    starts: Positions, rows: Positions, values: InputVector, lanes: Matrix, products: Matrix
) -> None:
    for j in range(len(starts) - 1):
        a = b = c = d = e = f = 0.0
        for entry in range(np.uint64(starts[j]), np.uint64(starts[j + 1])):
            value, row = values[entry], lanes[np.uint32(rows[entry])]
            a, b, c = a + value * row[0], b + value * row[1], c + value * row[2]
            d, e, f = d + value * row[3], e + value * row[4], f + value * row[5]
        sums = (a, b, c, d, e, f)
        for lane in range(len(products)):
            products[lane, j] = sums[lane]
