"""What a pass learns of the text in a stream, and the small frame that stands in for it."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from shrinkpath.encoding.categorical import MOST_LEVELS, Coded
from shrinkpath.encoding.cells import without_missing
from shrinkpath.encoding.frame import Frame
from shrinkpath.encoding.messages import renumbered
from shrinkpath.encoding.numeric import means
from shrinkpath.encoding.roles import assign_roles
from shrinkpath.encoding.spellings import merge_spellings
from shrinkpath.linalg.arrays import Indices, Matrix, Vector

# Text with more distinct cells is no factor, even after padding and case are ignored.
_MOST_DISTINCT = 8 * MOST_LEVELS
_DIGEST_ROWS = 2**16


class Tally(NamedTuple):
    """The distinct cells of a column, in the order in which they first occur."""

    cells: pl.DataFrame
    """Each one's `text`, `count`, `weight` and `first` position."""
    all_strings: bool
    limit: int | None
    """How many are kept. Any number are, if the column is declared to hold categories."""

    @classmethod
    def of(
        cls, frame: Frame, position: int, declared: bool, weights: Vector, rows: Indices
    ) -> "Tally":
        counts = np.ones(len(rows))
        cells = {"text": frame.text(position), "count": counts, "weight": weights, "first": rows}
        limit = None if declared else _MOST_DISTINCT
        return cls(_distinct(pl.DataFrame(cells), limit), frame.holds_strings(position), limit)

    def followed_by(self, later: "Tally") -> "Tally":
        cells = _distinct(pl.concat((self.cells, later.cells)), self.limit)
        return Tally(cells, self.all_strings and later.all_strings, self.limit)

    @property
    def is_cut_short(self) -> bool:
        return self.cells.height == self.limit


def _distinct(cells: pl.DataFrame, limit: int | None) -> pl.DataFrame:
    totals = pl.col("count", "weight").sum(), pl.col("first").min()
    return cells.group_by("text", maintain_order=True).agg(totals).slice(0, limit)


class Digest(Frame):
    """Stands in for a stream when its columns get their roles, so that a frame's rules apply.

    A column of text has each of its distinct cells, repeated in proportion to its count. Numeric
    columns have one row: their means, or NaN for want of any value.
    """

    def __init__(
        self, empty: Frame, tallies: dict[int, Tally], numeric: Sequence[int], moments: Matrix
    ) -> None:
        vars(self).update(vars(empty))
        self.tallies = tallies
        self.means = np.zeros(len(self.names))
        self.means[list(numeric)] = np.where(moments[3] > 0, means(moments), np.nan)
        self._texts = {position: tally.cells["text"] for position, tally in tallies.items()}
        self.spellings: dict[int, dict[str, str]] = {}
        """The usual spelling of the levels of each column that has others."""

    def merge_spellings(self, declared: Collection[int]) -> dict[str, dict[str, str]]:
        """Returns `spellings` by name."""
        merged = {}
        for position in sorted(self.tallies.keys() - set(declared)):
            counts = self.tallies[position].cells["count"]
            self._texts[position], usual = merge_spellings(self._texts[position], counts)
            self.spellings[position] = usual
            merged[self.names[position]] = usual
        return merged

    def refuse_stray_cells(self, declared: Collection[int]) -> None:
        """Raise as a frame would, but with the row's position in the stream."""
        for position, tally in self.tallies.items():
            first = tally.cells["first"].gather(self._repeated(position))
            with renumbered(first.__getitem__):
                assign_roles(self, [position], declared)

    def level_weights(self, position: int, column: Coded) -> Vector:
        """The weight of each row of `column`, which is the column at this position as coded."""
        cells = self._repeated(position)
        return (self.tallies[position].cells["weight"].to_numpy() / np.bincount(cells))[cells]

    def _repeated(self, position: int) -> Indices:
        counts = self.tallies[position].cells["count"].to_numpy()
        missing = without_missing(self._texts[position]).is_null().to_numpy()
        # Missing values must not crowd out the filled cells, whose number some rules look at.
        shrink = min(1.0, _DIGEST_ROWS / max(counts[~missing].sum(), 1))
        repeats = np.ceil(np.minimum(counts * shrink, _DIGEST_ROWS)).astype(np.int64)
        return np.repeat(np.arange(len(counts)), repeats)

    def text(self, position: int) -> pl.Series:
        return self._texts[position].gather(self._repeated(position)).rename(self.names[position])

    def objection(self, position: int) -> str | None:
        return f"has over {MOST_LEVELS:,} levels" if self.tallies[position].is_cut_short else None

    def holds_strings(self, position: int) -> bool:
        return self.tallies[position].all_strings

    def numbers(self, positions: Sequence[int]) -> Matrix:
        return self.means[None, list(positions)]
