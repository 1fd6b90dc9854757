"""Splits of the rows into training and held-out sets."""

import math
from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkpath.design.dataset import Dataset, RowSubset
from shrinkpath.design.sample import Sample
from shrinkpath.design.stream import StreamedDataset, StreamedSample
from shrinkpath.linalg.arrays import Indices, Vector
from shrinkpath.tuning import fold_assignment

# Each fold's statistics cost p x p numbers. With more folds than this, several are bundled.
_MOST_BUNDLES = 32


class Split(NamedTuple):
    train: RowSubset
    test: RowSubset


def make_folds(
    sample: Sample, cv: Any, groups: NDArray[Any] | None, random_state: Any
) -> tuple[Dataset, list[Split]]:
    """`cv` is a number of folds, a scikit-learn splitter, or (train, test) pairs of positions."""
    if isinstance(sample, StreamedSample):
        count = len(sample.folds)
        splits = [
            Split(RowSubset(_others(fold, count)), RowSubset((fold,))) for fold in range(count)
        ]
        return StreamedDataset(sample), splits
    if is_count(cv):
        return partition(sample, _assign(sample, int(cv), groups, random_state))
    pairs = _read_splits(sample, cv, groups)
    tested = np.bincount(np.concatenate([test for _, test in pairs]), minlength=len(sample.Y))
    if (tested[sample.rows] == 1).all() and all(_complementary(sample, *pair) for pair in pairs):
        return partition(sample, [test for _, test in pairs])
    splits = [Split(RowSubset(loose=train), RowSubset(loose=test)) for train, test in pairs]
    return Dataset(sample), splits


def is_count(cv: Any) -> bool:
    """Whether `cv` is a number of folds, as opposed to the splits themselves."""
    return isinstance(cv, Integral) and not isinstance(cv, bool)


def blocks_in_time(sample: Sample, times: Vector, count: int) -> Dataset:
    """The rows in up to `count` consecutive blocks of about one size. One time has one block."""
    ordered = np.sort(times[sample.rows])
    starts = np.unique(ordered)
    if len(starts) > count:
        starts = np.unique(ordered[np.arange(count) * len(ordered) // count])
    blocks = starts.searchsorted(times[sample.rows], side="right") - 1
    return Dataset(sample, fold_assignment.rows_by_label(sample.rows, blocks))


def partition(sample: Sample, folds: list[Indices]) -> tuple[Dataset, list[Split]]:
    """Hold out each of `folds` in turn. Rows in none of them always train."""
    size = math.ceil(len(folds) / _MOST_BUNDLES)
    bundles = [folds[start : start + size] for start in range(0, len(folds), size)]
    merged = folds.copy() if size == 1 else [np.sort(np.concatenate(some)) for some in bundles]
    if sum(map(len, folds)) < len(sample.rows):
        merged.append(np.setdiff1d(sample.rows, np.concatenate(folds)))
    splits = []
    for position, bundle in enumerate(bundles):
        others = _others(position, len(merged))
        if len(bundle) == 1:
            splits.append(Split(RowSubset(others), RowSubset((position,))))
            continue
        for fold in bundle:
            rest = np.setdiff1d(merged[position], fold, assume_unique=True)
            splits.append(Split(RowSubset(others, rest), RowSubset(loose=fold)))
    return Dataset(sample, merged), splits


def _others(fold: int, count: int) -> tuple[int, ...]:
    return (*range(fold), *range(fold + 1, count))


def inner_splits(dataset: Dataset, splits: list[Split], outer: Split) -> list[Split]:
    """The other splits, restricted to the training rows of `outer`."""
    restricted = [
        Split(*(dataset.intersect(part, outer.train) for part in split))
        for split in splits
        if split is not outer
    ]
    return [split for split in restricted if all(map(dataset.count, split))]


def units(sample: Sample, groups: NDArray[Any] | None) -> list[Indices]:
    """The rows that are left out together: each group, or each row."""
    if groups is None:
        return list(sample.rows[:, None])
    members = np.unique(groups[sample.rows], return_inverse=True)[1]
    return fold_assignment.rows_by_label(sample.rows, members)


def seeded(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):  # NumPy takes these only from 2.2 on
        random_state = random_state.randint(2**31, size=4)
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        expected = "a whole number (0 or more), a NumPy generator or None"
        raise ValueError(f"random_state must be {expected}, not {random_state!r}.") from None


def _assign(sample: Sample, count: int, groups: NDArray[Any] | None, seed: Any) -> list[Indices]:
    if count < 2:
        raise ValueError(f"cv must be at least 2 folds, not {count}.")
    rows, generator = sample.rows, seeded(seed)
    if groups is not None:
        _, members, sizes = np.unique(groups[rows], return_inverse=True, return_counts=True)
        folds = fold_assignment.by_size(sizes, count, generator)[members]
    elif sample.family.has_classes:
        # The only row of a class is never held out, or its class would be unknown.
        codes = sample.class_codes[rows]
        shared = np.bincount(codes)[codes] > 1
        rows, folds = rows[shared], fold_assignment.stratified(codes[shared], count, generator)
    elif len(rows) > fold_assignment.RUN and count <= fold_assignment.MOST_FOLDS_BY_POSITION:
        positions = rows if sample.positions is None else sample.positions[rows]
        folds = fold_assignment.by_position(
            positions, count, fold_assignment.draw_entropy(generator)
        )
    else:
        folds = fold_assignment.shuffled(len(rows), count, generator)
    return fold_assignment.rows_by_label(rows, folds)


def _read_splits(
    sample: Sample, cv: Any, groups: NDArray[Any] | None
) -> list[tuple[Indices, Indices]]:
    if hasattr(cv, "get_n_splits"):
        y = sample.Y[:, 0] if sample.Y.shape[1] == 1 else sample.Y
        cv = cv.split(sample.X, sample.class_codes if sample.family.has_classes else y, groups)
    pairs = []
    for number, pair in enumerate(checked_pairs(cv, len(sample.Y))):
        train, test = (rows[sample.weights_of(rows) > 0] for rows in pair)
        if np.isin(test, train, kind="table").any():
            raise ValueError(f"cv: split {number} holds out rows that it also trains on.")
        if not len(train):
            raise ValueError(f"cv: split {number} has no row of positive weight to train on.")
        if len(test):
            pairs.append((train, test))
    if not pairs:
        raise ValueError("cv gave no split that holds out a row. A generator serves only one fit.")
    return pairs


def checked_pairs(cv: Any, n_rows: int) -> Iterator[tuple[Indices, Indices]]:
    """Each (train, test) pair of `cv`, as sorted positions among `n_rows` rows."""
    expected = "cv must be a number of folds, a splitter or a list of (train, test) pairs"
    if not isinstance(cv, Iterable) or isinstance(cv, str):
        raise ValueError(f"{expected}, not {cv!r}.")
    for number, pair in enumerate(cv):
        if not hasattr(pair, "__len__") or len(pair) != 2:
            raise ValueError(f"{expected}, but its item {number} is no pair.")
        train, test = (_positions(rows, n_rows, number) for rows in pair)
        yield train, test


def _positions(given: Any, n: int, number: int) -> Indices:
    rows = np.asarray(given)
    if rows.dtype == bool and rows.shape == (n,):
        rows = np.flatnonzero(rows)
    valid = rows.dtype.kind in "iu" and ((rows >= 0) & (rows < n)).all()
    if rows.ndim != 1 or (len(rows) and not valid):
        raise ValueError(f"cv: split {number} must give row positions from 0 to {n - 1}.")
    return np.sort(rows).astype(np.int64)


def _complementary(sample: Sample, train: Indices, test: Indices) -> bool:
    return len(train) + len(test) == len(sample.rows) and bool(np.diff(train).all())
