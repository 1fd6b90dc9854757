"""The loss of wide data, which copies only the columns of a working set."""

from dataclasses import dataclass

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import Indices, Matrix, Stack
from shrinkpath.solvers.loss import Loss
from shrinkpath.solvers.working_set import is_screened


def reads_design(design: Design) -> bool:
    """Whether the design has the rows themselves, and its columns need only be unweighted."""
    plain = design.sample_rows is not None and not len(design.standardizer.kept)
    return plain and is_screened(design) and not design.sample.is_sparse


@dataclass(frozen=True)
class WideLoss(Loss):
    """Its columns are any intercept's and then the design's. `matrix` has only their number."""

    design: Design

    def on(self, positions: Indices) -> Loss:
        (used, entries), f = self._places(positions), self.design.n_fixed
        first = int(len(used) > 0 and used[0] < f)
        matrix, weighted = (
            np.ones((len(self.shares), len(used))),
            self.design.take(used[first:] - f),
        )
        np.multiply(weighted, self.shares[:, None] ** -0.5, out=matrix[:, first:])
        return Loss(self.family, matrix, self.Y, self.shares, self.offset, entries)

    def correlate(self, residuals: Stack) -> Matrix:
        by_row = residuals.reshape(-1, len(self.shares))
        fixed = (by_row @ self.shares)[:, None][:, : self.design.n_fixed]
        free = self.design.correlate(by_row * np.sqrt(self.shares))
        return self._by_entry(np.hstack((fixed, free)))
