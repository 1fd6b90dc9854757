"""Columns of categories."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shrinkpath.encoding.missing import MISSING_MARKS
from shrinkpath.encoding.names import loosely
from shrinkpath.linalg.arrays import Indices, Vector

FEW_LEVELS = 10
"""Text with no more distinct values than this is plausible as categories."""
MOST_LEVELS = 1000
"""Each level is a dense column, so memory and time grow with the square of their number."""

_WHOLE_NUMBER = re.compile(r"0*(\d+)(\.0*)?")


class Coded(NamedTuple):
    """A column of categories: row i holds `levels[codes[i]]`, where None is a missing value."""

    levels: list[str | None]
    codes: Indices


def level_key(level: str | None) -> str:
    """What is left of a level when case, spacing and the format of whole numbers are ignored."""
    key = loosely(level or "")
    if number := _WHOLE_NUMBER.fullmatch(key):
        return number[1]
    return "" if key in MISSING_MARKS else key


@dataclass(frozen=True)
class Categorical:
    """The levels that a column had in training, and each one's share of the weight."""

    levels: list[str | None]
    shares: Vector

    @classmethod
    def learn(cls, column: Coded, weights: Vector | None) -> "Categorical":
        totals = np.bincount(column.codes, weights, len(column.levels))
        return cls(column.levels, totals / totals.sum())

    @property
    def labels(self) -> list[str]:
        missing = "(missing)" if "missing" in self.levels else "missing"
        return [missing if level is None else level for level in self.levels]

    def find(self, levels: list[str | None]) -> Indices:
        """The position of each level: its exact match, else its only loose one, else -1."""
        exact = {level: position for position, level in enumerate(self.levels)}
        loose = defaultdict(list)
        for level, position in exact.items():
            loose[level_key(level)].append(position)
        only = {key: positions[0] for key, positions in loose.items() if len(positions) == 1}
        found = [
            exact[level] if level in exact else only.get(level_key(level), -1) for level in levels
        ]
        return np.array(found, dtype=np.int64)
