"""One pass over the rows, which gives the sufficient statistics of each fold."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from shrinkpath.design.sample import Sample
from shrinkpath.design.sparse_stats import cross_products
from shrinkpath.design.sufficient_stats import SufficientStats, compress, merge, merge_folds
from shrinkpath.linalg.arrays import IndexMatrix, Indices, InputMatrix, Matrix, Stack, Vector
from shrinkpath.linalg.routines import add_gram
from shrinkpath.linalg.simd.lanes import aligned_empty, padded
from shrinkpath.linalg.simd.prefetch import CACHED_CELLS, CELLS_AHEAD, prefetch, prefetch_entry
from shrinkpath.linalg.simd.transpose import mirror, transpose
from shrinkpath.linalg.vectors import fill
from shrinkpath.runtime.kernel import kernel, subroutine
from shrinkpath.runtime.threads import checkpoint, parallel_map

_BLOCK_CELLS = 2**15  # a block of rows stays in the second-level cache
_FEWEST_BLOCK_ROWS = 256  # fewer, and updating the Gram matrix costs more than the products
_WORK_PER_CALL = 2e9  # Ctrl-C is noticed between calls
_WORK_PER_STRIPE = 2e7
_MOST_STRIPES = 16
_SLAB_CELLS = 2**19  # for each fold; converted, they are still in the cache when summed
_NO_GRAM = np.empty((0, 0))


def compute_stats(
    sample: Sample, folds: Sequence[Indices], factored: bool
) -> list[SufficientStats]:
    """The statistics of each set of rows (ascending, not empty), from one pass over X."""
    n, p = sample.X.shape
    if sample.is_sparse and not factored:
        entries = sample.X.nnz / n
        return _in_stripes(
            lambda rows: SufficientStats(len(rows), *cross_products(sample, rows), factored=False),
            folds,
            row_work=8 * entries * (entries + 8),
            fewest_rows=(8 * p / (entries + 8)) ** 2 / 8,
        )
    width = p + sample.Y.shape[1]
    # Narrow rows cost more to move than to multiply, and their statistics are cheap to hold.
    narrow = len(folds) * width**2 <= _SLAB_CELLS
    if (
        narrow
        and not factored
        and n * p > _SLAB_CELLS
        and sample.in_fortran_order
        and not sample.kernel_ready
    ):
        height = max(2 * _SLAB_CELLS // p, 6 * len(folds) * p)
        count = 2 ** int(math.log2(max(n / height, 1)))  # which the cores can share evenly
        height = padded(-(-n // count))
        return _by_slabs(partial(_stats_of_columns, sample), folds, height, _MOST_STRIPES)
    height = len(folds) * max(_SLAB_CELLS // p, 2 * p if n > p else 1)
    if sample.kernel_ready or n <= height:
        sample.kernel_X  # noqa: B018  (converted once, before the threads start)
        stats_of_rows = partial(_stats_of_rows, sample, factored=factored)
        fewest_rows = (16 if factored else 4) * width
        if len(folds) == 1 and len(folds[0]) > max(width, _FEWEST_BLOCK_ROWS):
            fewest_rows = min(fewest_rows, len(folds[0]) // 2)  # two stripes always pay
        return _in_stripes(stats_of_rows, folds, width * (width / 2 + 16), fewest_rows)
    return _by_slabs(
        lambda start, inside: compute_stats(sample.slab(start, start + height), inside, factored),
        *(folds, height, _MOST_STRIPES if narrow else 1),
    )


def _by_slabs(
    stats_of_slab: Callable[[int, list[Indices]], list[SufficientStats]],
    folds: Sequence[Indices],
    height: int,
    at_once: int,
) -> list[SufficientStats]:
    """Go over rows of another type or layout a slab at a time, once for all folds."""

    def task(start: int) -> dict[int, SufficientStats]:
        inside = [
            rows[slice(*rows.searchsorted([start, start + height]))] - start for rows in folds
        ]
        present = [fold for fold, rows in enumerate(inside) if len(rows)]
        found = stats_of_slab(start, [inside[fold] for fold in present]) if present else []
        return dict(zip(present, found, strict=True))

    merged: dict[int, SufficientStats] = {}
    starts = range(0, max(rows[-1] for rows in folds) + 1, height)
    for first in range(0, len(starts), at_once):
        merged = merge_folds(merged, *parallel_map(task, starts[first : first + at_once]))
    return [merged[fold] for fold in range(len(folds))]


def _stats_of_columns(sample: Sample, start: int, folds: list[Indices]) -> list[SufficientStats]:
    """Of X in Fortran order. The folds count their rows from `start`."""
    X, Y, count = sample.X, sample.Y, len(folds)
    firsts = [start + rows[0] for rows in folds]
    origins = np.ascontiguousarray(np.hstack((X[firsts], Y[firsts])))
    width = origins.shape[1]
    height = padded(max(_BLOCK_CELLS // width, count * _FEWEST_BLOCK_ROWS // 2))
    tops = np.arange(0, max(rows[-1] for rows in folds) + height + 1, height)
    skips = np.cumsum([0, *map(len, folds[:-1])])
    bounds = np.array([rows.searchsorted(tops) for rows in folds]) + skips[:, None]
    weights, offsets = np.zeros(count), np.zeros((count, width))
    grams, rows = np.zeros((count, width, width)), np.concatenate(folds) % height
    space = aligned_empty(height, X.shape[1]), np.empty((height + 1, width)), np.empty(width)
    _absorb_columns(
        X.T, Y, sample.kernel_weights, start, rows, bounds, origins, weights, offsets, *space, grams
    )
    for gram in grams:
        mirror(gram)
    parts = zip(map(len, folds), weights.tolist(), origins, offsets, grams, strict=True)
    return [SufficientStats(*fields, factored=False) for fields in parts]


def _in_stripes(
    stats_of_rows: Callable[[Indices], SufficientStats],
    folds: Sequence[Indices],
    row_work: float,
    fewest_rows: float,
) -> list[SufficientStats]:
    """Cut few large folds into stripes, so that there is a task for every core.

    With `fewest_rows`, making a stripe's statistics outweighs merging them.
    """
    work = row_work * sum(map(len, folds))
    if work < _WORK_PER_STRIPE:
        return parallel_map(stats_of_rows, folds, work)
    shortest = min(map(len, folds), default=0)
    most = min(
        _MOST_STRIPES / max(len(folds), 1),
        shortest * row_work / _WORK_PER_STRIPE,
        shortest / fewest_rows,
    )
    count = 2 ** int(math.log2(max(most, 1)))
    stripes = [s for rows in folds for s in np.array_split(rows, count)] if count > 1 else folds
    found = parallel_map(stats_of_rows, stripes, work)
    return [merge(found[start : start + count]) for start in range(0, len(found), count)]


def _stats_of_rows(sample: Sample, rows: Indices, factored: bool) -> SufficientStats:
    X, Y = sample.kernel_X, sample.Y
    origin = np.concatenate((X[rows[0]], Y[rows[0]]))
    width = len(origin)
    whole = factored and len(rows) <= width
    block_rows = len(rows) if whole else max(_BLOCK_CELLS // width, _FEWEST_BLOCK_ROWS)
    block = np.empty((min(block_rows, len(rows)) + 1, width))
    call_rows = block_rows * (1 if factored else int(_WORK_PER_CALL / width**2 / block_rows) + 1)
    gram = _NO_GRAM if factored else np.zeros((width, width))
    offset, scratch, weight = np.zeros(width), np.empty(width), 0.0

    def absorb(start: int) -> Matrix:
        nonlocal weight
        checkpoint()
        some = rows[start : start + call_rows]
        weight = _absorb(
            X, Y, sample.kernel_weights, some, origin, weight, offset, block, scratch, gram
        )
        return block[: len(some) + (start > 0)]

    starts = range(0, len(rows), call_rows)
    if factored:
        matrix = compress(map(absorb, starts), len(rows), width)
    else:
        matrix = gram
        for start in starts:
            absorb(start)
        mirror(gram)
    return SufficientStats(len(rows), weight, origin, offset, matrix, factored)


@kernel
def _absorb_columns(
    columns: InputMatrix,
    Y: InputMatrix,
    weights: Vector,
    start: int,
    rows: Indices,
    bounds: IndexMatrix,
    origins: Matrix,
    totals: Vector,
    offsets: Matrix,
    tile: Matrix,
    block: Matrix,
    mean: Vector,
    grams: Stack,
) -> None:
    """Transpose a tile of rows at a time, and add it to every fold while it is in the cache.

    In tile t, fold c has the rows `rows[bounds[c, t] : bounds[c, t + 1]]`.
    """
    for t in range(bounds.shape[1] - 1):
        top = start + t * len(tile)
        transpose(tile[: max(columns.shape[1] - top, 0)], 0, columns, top)
        for c in range(len(grams)):
            totals[c] = _absorb_in_kernel(
                tile, Y[top:], weights[top:], rows[bounds[c, t] : bounds[c, t + 1]], origins[c],
                totals[c], offsets[c], block, mean, grams[c],
            )  # fmt: skip


def _add_rows(
    X: InputMatrix,
    Y: InputMatrix,
    weights: Vector,
    rows: Indices,
    origin: Vector,
    weight: float,
    offset: Vector,
    block: Matrix,
    mean: Vector,
    gram: Matrix,
) -> float:
    """Add rows to statistics of this `weight`, a block at a time, and return the new weight.

    Updates `offset`, and the upper triangle of `gram` unless that is empty. Leaves the last block
    centred and weighted in `block`, followed by a row that accounts for the move of the mean.
    """
    p, width = X.shape[1], len(origin)
    ahead, reach = 1 + CELLS_AHEAD // max(width, 32), CELLS_AHEAD * (X.size > CACHED_CELLS)
    for start in range(0, len(rows), len(block) - 1):
        size = min(len(block) - 1, len(rows) - start)
        added = 0.0
        fill(mean, 0.0)
        for i in range(size):
            row, later = rows[start + i], rows[min(start + i + ahead, len(rows) - 1)]
            prefetch(X[later, :reach])
            prefetch_entry(Y, later * (width - p))
            w = weights[row] if len(weights) else 1.0
            added += w
            source, target = X[row], block[i]
            for j in range(p):
                target[j] = source[j] - origin[j]
                mean[j] += w * target[j]
            for j in range(p, width):
                target[j] = Y[row, j - p] - origin[j]
                mean[j] += w * target[j]
        share = added / (weight + added)
        for j in range(width):
            mean[j] /= added
            block[size, j] = math.sqrt(weight * share) * (mean[j] - offset[j])
            offset[j] += share * (mean[j] - offset[j])
        weight += added
        for i in range(size):
            root = math.sqrt(weights[rows[start + i]]) if len(weights) else 1.0
            target = block[i]
            for j in range(width):
                target[j] = root * (target[j] - mean[j])
        if len(gram):
            add_gram(block, size + 1, 1.0, gram)
    return weight


_absorb, _absorb_in_kernel = kernel(_add_rows), subroutine(_add_rows)
