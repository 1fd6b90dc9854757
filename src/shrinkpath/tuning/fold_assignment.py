"""Which fold each row or group falls in, however the rows arrive."""

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkpath.linalg.arrays import Indices

RUN = 2**14
"""More rows than this are assigned by position, in runs of this length."""
MOST_FOLDS_BY_POSITION = 256
"""With more, a fold might get none of a run's worth of scattered rows."""


def by_position(positions: Indices, count: int, entropy: int) -> NDArray[Any]:
    """The fold of the rows at these ascending positions, whatever other rows there are."""
    first, last = (int(position) // RUN for position in positions[[0, -1]])
    folds = [_assign_run(run, count, entropy) for run in range(first, last + 1)]
    return np.concatenate(folds)[positions - first * RUN]


@functools.lru_cache(maxsize=1)  # a block's last run is the next block's first
def _assign_run(run: int, count: int, entropy: int) -> NDArray[Any]:
    order = np.random.default_rng([entropy, run]).permutation(RUN) + run * RUN
    return _narrow(order - order // count * count, count)  # NumPy vectorises // but not %


def by_content(columns: Iterable[NDArray[Any]], count: int, entropy: int) -> NDArray[Any]:
    """The fold of each row, from a hash of its values, for rows that have no fixed order.

    Equal rows take turns, or else data with few distinct rows would be held out by value.
    """
    hashes: Any = np.uint64(entropy)
    for column in columns:
        # The last bits of a sum vary with its order. The offset keeps round numbers off the cut.
        bits = column.astype(np.float64).view(np.uint64) + np.uint64(0x5A5A5A)
        hashes = (hashes ^ (bits >> np.uint64(24))) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(32)
    order = hashes.argsort()
    ranks = np.empty(len(order), dtype=np.int64)
    ranks[order] = np.arange(len(order)) - hashes[order].searchsorted(hashes[order])
    return _narrow(((hashes >> np.uint64(32)).astype(np.int64) + ranks) % count, count)


def draw_entropy(generator: np.random.Generator) -> int:
    return int(generator.integers(2**63))


def shuffled(n_rows: int, count: int, generator: np.random.Generator) -> NDArray[Any]:
    """The fold of each row."""
    _require_enough(n_rows, count, "sample")
    folds = np.empty(n_rows, dtype=np.int64)
    folds[generator.permutation(n_rows)] = np.arange(n_rows) % count
    return _narrow(folds, count)


def stratified(classes: Indices, count: int, generator: np.random.Generator) -> NDArray[Any]:
    """The fold of each row, with each class spread evenly, whatever the classes are called."""
    _require_enough(len(classes), count, "sample")
    order = generator.permutation(len(classes))
    _, firsts, codes = np.unique(classes[order], return_index=True, return_inverse=True)
    folds = np.empty(len(classes), dtype=np.int64)
    folds[order[firsts[codes].argsort(kind="stable")]] = np.arange(len(classes)) % count
    return _narrow(folds, count)


def by_size(sizes: Indices, count: int, generator: np.random.Generator) -> NDArray[Any]:
    """The fold of each group. Going back and forth, large groups first, evens out the sizes."""
    _require_enough(len(sizes), count, "group")
    order, turn = generator.permutation(len(sizes)), np.arange(len(sizes)) % (2 * count)
    folds = np.empty(len(sizes), dtype=np.int64)
    folds[order[np.argsort(-sizes[order], kind="stable")]] = np.minimum(turn, 2 * count - 1 - turn)
    return _narrow(folds, count)


def rows_by_label(rows: Indices, labels: NDArray[Any]) -> list[Indices]:
    """The rows with label 0, those with label 1, and so on up to the largest."""
    ordered, ends = rows[labels.argsort(kind="stable")], np.bincount(labels).cumsum().tolist()
    return [ordered[start:end] for start, end in zip([0, *ends], ends, strict=False)]


class Folding(NamedTuple):
    """The folds that a stream is cut into while it is read. One fold holds nothing out."""

    n_folds: int = 1
    random_state: Any = 0

    @classmethod
    def of(cls, cv: Any, criterion: Any, random_state: Any) -> "Folding | None":
        """None if this way of tuning needs the rows themselves."""
        counted = isinstance(cv, int | np.integer) and 2 <= cv <= MOST_FOLDS_BY_POSITION
        return cls(int(cv), random_state) if counted and criterion != "loo" else None


def _narrow(folds: Indices, count: int) -> NDArray[Any]:
    """NumPy sorts 16-bit labels in linear time."""
    return folds.astype(np.int16) if count < 2**15 else folds


def _require_enough(available: int, count: int, unit: str) -> None:
    if count > available:
        raise ValueError(
            f"cv asks for {count} folds, but there {'is' if available == 1 else 'are'} only "
            f"{available} {unit}{'' if available == 1 else 's'} to hold out. Lower cv."
        )
