"""Rows that were copied, which would be predicted from themselves if folds split them."""

import numpy as np

from shrinkpath.design.sample import Sample
from shrinkpath.linalg.arrays import Indices, Matrix, Vector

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

    It is also None if fewer than `fewest` rows are distinct, as they could not fill the folds, and
    for a stream, whose folds took account of copies when it was read.
    """
    if not copies_matter(*sample.X.shape) or not isinstance(sample.Y, np.ndarray):
        return None
    ordered = np.sort(sample.Y[:, 0])
    if (ordered[1:] != ordered[:-1]).all() or not any_equal(few_columns(sample)):
        return None
    found = copied_keys(sketch(sample), fewest)
    if found is None:
        return None
    labels = np.unique(found, return_inverse=True)[1]
    return np.bincount(sample.rows, labels, minlength=len(sample.Y)).astype(np.int64)


def copies_matter(n_rows: int, n_columns: int) -> bool:
    return n_rows <= _MOST_ROWS_PER_COLUMN * n_columns


def few_columns(sample: Sample) -> Matrix:
    """Some inputs and then a response, of the rows that count. They mostly rule copies out."""
    rows = sample.rows
    return np.column_stack((sample.submatrix(rows, _sampled(sample)), sample.Y[rows, 0]))


def any_equal(rows: Matrix) -> bool:
    return _equal_pairs(keys(rows)) > 0


def sketch(sample: Sample) -> Matrix:
    """`few_columns`, and a last one that stands for all the others."""
    p = sample.X.shape[1]
    weights = _weights(p + sample.Y.shape[1])
    weights[_sampled(sample)] = weights[p] = 0.0
    return np.column_stack((few_columns(sample), _fingerprints(sample, weights)))


def keys(rows: Matrix) -> Vector:
    """A number for each row, which only equal rows share."""
    return _combined(rows, _weights(rows.shape[1]))


def copied_keys(sketched: Matrix, fewest: int) -> Vector | None:
    """The `keys` of the sketch of all rows, or None as in `find_copies`."""
    # Chance would also give rows that agree in all but the most varied of the few columns.
    pairs_in_column = [_equal_pairs(column) for column in sketched.T[:-1]]
    varied, whole, n = int(np.argmin(pairs_in_column)), keys(sketched), len(sketched)
    equal, nearly = _equal_pairs(whole), _equal_pairs(keys(np.delete(sketched, varied, axis=1)))
    by_chance = nearly * pairs_in_column[varied] / (n * (n - 1) / 2)
    if equal <= _BEYOND_CHANCE * by_chance and not _FEWEST_WITHOUT_NEAR_MISS <= equal == nearly:
        return None
    return whole if len(np.unique(whole)) >= max(fewest, n / _MOST_REPEATS) else None


def _sampled(sample: Sample) -> Indices:
    p = sample.X.shape[1]
    count = min(p, _COLUMNS_SAMPLED)
    return np.arange(count) * (p - 1) // max(count - 1, 1)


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
