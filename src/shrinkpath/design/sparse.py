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
from shrinkpath.design.sparse_stats import compressed
from shrinkpath.design.standardizer import fit_standardizer
from shrinkpath.linalg.arrays import (
    Indices,
    Indices32,
    InputVector,
    Matrix,
    Positions,
    Vector,
)
from shrinkpath.runtime.kernel import kernel

_LANES = 6  # vectors that share one pass over the stored values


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
