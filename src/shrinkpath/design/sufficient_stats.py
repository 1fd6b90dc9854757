"""Mergeable statistics of rows: all that any method needs to know of tall data."""

from collections.abc import Iterable, Sequence

import numpy as np

from shrinkpath.linalg.arrays import Matrix, Vector
from shrinkpath.linalg.householder import qr_r
from shrinkpath.runtime.records import read_only


@read_only
class SufficientStats:
    """The weighted means and centred cross-products of the columns of [X Y]."""

    count: int
    weight: float
    origin: Vector
    """A point near the rows. Means are stored relative to it, so large offsets cost no digits."""
    offset: Vector
    matrix: Matrix
    """The cross-products or, if `factored`, rows whose Gram matrix they are."""
    factored: bool

    @property
    def mean(self) -> Vector:
        return self.origin + self.offset

    @property
    def variance(self) -> Vector:
        if self.factored:
            return np.einsum("ij,ij->j", self.matrix, self.matrix) / self.weight
        return self.matrix.diagonal() / self.weight


def merge(fold_stats: Sequence[SufficientStats]) -> SufficientStats:
    """The statistics of all their rows. It only adds, so a held-out outlier cancels nothing."""
    first = fold_stats[0]
    if len(fold_stats) == 1:
        return first
    weights = np.array([stats.weight for stats in fold_stats])
    total = float(np.add.reduce(weights))
    means = np.array([stats.origin for stats in fold_stats]) - first.origin
    means += np.array([stats.offset for stats in fold_stats])
    offset = weights @ means / total
    between = (means - offset) * np.sqrt(weights)[:, None]
    if first.factored:
        blocks = [stats.matrix for stats in fold_stats] + [between]
        matrix = compress(blocks, sum(map(len, blocks)), len(offset))
    else:
        matrix = between.T @ between
        for stats in fold_stats:
            matrix += stats.matrix
    count = sum(stats.count for stats in fold_stats)
    return SufficientStats(count, total, first.origin, offset, matrix, first.factored)


def merge_folds(*parts: dict[int, SufficientStats]) -> dict[int, SufficientStats]:
    """Each fold's statistics, from those of the parts in which it has rows."""
    with np.errstate(over="ignore", invalid="ignore"):  # the fit names a column that is too large
        return {
            fold: merge([part[fold] for part in parts if fold in part])
            for fold in set().union(*parts)
        }


def compress(blocks: Iterable[Matrix], count: int, width: int) -> Matrix:
    """At most `width` rows with the same Gram matrix as the `count` in these blocks."""
    return qr_r(blocks, width) if count > width else np.vstack(list(blocks))
