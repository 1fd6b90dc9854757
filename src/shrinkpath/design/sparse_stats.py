"""The cross-products of sparse rows, centred implicitly as in `design.sparse`."""

from typing import Any

import numpy as np

from shrinkpath.design.sample import Sample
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
