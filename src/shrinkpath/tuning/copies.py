"""Rows that were copied, which would be predicted from themselves if folds split them."""

import numpy as np

from shrinkpath.design.sample import Sample
from shrinkpath.linalg.arrays import Indices, Vector

# With more rows than this for each column, a row's copy has next to no pull on its prediction.
_MOST_ROWS_PER_COLUMN = 1000
_COLUMNS_SAMPLED = 4
_BLOCK_ENTRIES = 2**17
# Equal rows are copies if they are this many times commoner than chance would make them, or if
# this many pairs agree in every column while no pair agrees in all but one.
_BEYOND_CHANCE, _FEWEST_WITHOUT_NEAR_MISS = 20, 10
# Where the average row occurs more often than this, the data is a table of few values.
_MOST_REPEATS = 10


def find_copies(sample: Sample, fewest: int) -> Indices | None:
    """A label for each row, shared by its copies. None unless some cannot be chance.

    It is also None if fewer than `fewest` rows are distinct, as they could not fill the folds.
    """
    n, p = sample.X.shape
    if n > _MOST_ROWS_PER_COLUMN * p or not isinstance(sample.Y, np.ndarray):
        return None
    ordered = np.sort(sample.Y[:, 0])
    if (ordered[1:] != ordered[:-1]).all():
        return None
    rows, some = sample.rows, np.arange(_COLUMNS_SAMPLED) * (p - 1) // (_COLUMNS_SAMPLED - 1)
    sampled = np.column_stack((sample.submatrix(rows, some), sample.Y[rows, 0]))
    if not _equal_pairs(_combined(sampled, _weights(sampled.shape[1]))):
        return None

    # Chance would also give rows that agree in all but the most varied of those columns.
    pairs_in_column = [_equal_pairs(column) for column in sampled.T]
    varied = int(np.argmin(pairs_in_column))
    weights = _weights(p + sample.Y.shape[1])
    weights[np.append(some, p)[varied]] = 0.0
    rest = _fingerprints(sample, weights)
    whole = rest + sampled[:, varied]
    equal, nearly = _equal_pairs(whole), _equal_pairs(rest)
    by_chance = nearly * pairs_in_column[varied] / (len(rows) * (len(rows) - 1) / 2)
    if equal <= _BEYOND_CHANCE * by_chance and not _FEWEST_WITHOUT_NEAR_MISS <= equal == nearly:
        return None
    distinct, labels = np.unique(whole, return_inverse=True)
    if len(distinct) < max(fewest, len(rows) / _MOST_REPEATS):
        return None
    return np.bincount(rows, labels, minlength=n).astype(np.int64)


def _weights(count: int) -> Vector:
    """Of no simple ratio, so that only equal rows have equal weighted sums."""
    return 2 + np.sin(np.arange(1, count + 1) ** 2)


def _combined(block: np.ndarray, weights: Vector) -> Vector:
    # BLAS may round two equal rows differently.
    return np.multiply(block, weights, order="C").sum(axis=1)


def _fingerprints(sample: Sample, weights: Vector) -> Vector:
    rows, p = sample.rows, sample.X.shape[1]
    if sample.is_sparse:
        of_inputs = sample.block(rows) @ weights[:p]
    else:
        blocks = np.array_split(rows, 1 + len(rows) * p // _BLOCK_ENTRIES)
        of_inputs = np.concatenate([_combined(sample.block(some), weights[:p]) for some in blocks])
    return of_inputs + _combined(sample.Y[rows], weights[p:])


def _equal_pairs(values: Vector) -> int:
    ordered = np.sort(values)
    return int((np.arange(len(ordered)) - ordered.searchsorted(ordered)).sum())
