"""Arguments are paired by position, so pandas labels must not say otherwise."""

import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np


class Fingerprint(NamedTuple):
    """Tells whether two runs of labels are the same, or the same but for their order."""

    length: int
    unordered: int
    ordered: int

    @classmethod
    def of(cls, index: Any) -> "Fingerprint":
        from pandas.util import hash_pandas_object

        hashes = hash_pandas_object(index).to_numpy()
        positions = np.arange(len(hashes), dtype=np.uint64)
        return cls(len(hashes), int(hashes.sum()), int(hashes @ positions))

    def followed_by(self, later: "Fingerprint") -> "Fingerprint":
        return Fingerprint(
            self.length + later.length,
            (self.unordered + later.unordered) % 2**64,
            (self.ordered + later.ordered + self.length * later.unordered) % 2**64,
        )


def has_labels(value: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, (pandas.Series, pandas.DataFrame))


def require_same_labels(**arguments: Any) -> None:
    """Refuse any two pandas objects whose indexes hold the same labels in another order.

    Other values are passed over. Call it as `require_same_labels(X=X, sample_weight=weights)`.
    """
    indexes = {name: value.index for name, value in arguments.items() if has_labels(value)}
    if len(indexes) > 1:
        first, *others = indexes.values()
        if not all(map(first.equals, others)):
            require_same_order({name: Fingerprint.of(index) for name, index in indexes.items()})


def require_same_order(fingerprints: Mapping[str, Fingerprint]) -> None:
    first: dict[tuple[int, int], str] = {}
    for name, (length, unordered, ordered) in fingerprints.items():
        other = first.setdefault((length, unordered), name)
        if ordered != fingerprints[other].ordered:
            raise ValueError(
                f"{other} and {name} have the same index labels in another order, but rows are "
                f"paired by position. To pair them by label, pass {name}.loc[{other}.index]. To "
                f"ignore the labels, pass {name}.values."
            )
