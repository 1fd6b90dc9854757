"""A few thousand rows of a stream, spread evenly over it, for what statistics cannot give."""

from typing import NamedTuple

import numpy as np

from shrinkpath.design.sample import Sample, dense
from shrinkpath.design.structure import Structure
from shrinkpath.design.subsample import is_drawn
from shrinkpath.linalg.arrays import Indices, Mask, Matrix

_ROWS, _FEWEST_ROWS, _MOST_ENTRIES = 2000, 300, 2**19


class Excerpt(NamedTuple):
    """The rows so far that may be wanted."""

    positions: Indices
    X: Matrix
    Y: Matrix

    @classmethod
    def of(cls, sample: Sample, positions: Indices) -> "Excerpt":
        """However long the stream turns out to be, it is no shorter than up to this block."""
        last = positions[-1] if len(positions) else 0
        rows = sample.rows[_drawn(positions[sample.rows], last, sample.X.shape[1])]
        return cls(positions[rows], dense(sample.block(rows)), sample.Y[rows])

    def followed_by(self, later: "Excerpt") -> "Excerpt":
        both = Excerpt._make(map(np.concatenate, zip(self, later, strict=True)))
        return both._thinned(both.positions.max(initial=0))

    def sample(self, last_position: int, structure: Structure) -> Sample | None:
        """The same rows whatever the size of the blocks. None if no row that counts was drawn."""
        _, X, Y = self._thinned(last_position)
        return Sample(X, Y, None, structure) if len(Y) else None

    def _thinned(self, last_position: int) -> "Excerpt":
        rows = _drawn(self.positions, last_position, self.X.shape[1])
        return Excerpt._make(each[rows] for each in self)


def _drawn(positions: Indices, last_position: int, width: int) -> Mask:
    wanted = min(max(_MOST_ENTRIES // width, _FEWEST_ROWS), _ROWS)
    return is_drawn(positions, wanted / (last_position + 1))
