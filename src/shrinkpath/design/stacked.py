"""Several responses as one long response, with a copy of each column for each."""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import Indices, Matrix


class StackedDesign(Design):
    """With r responses, column j * r + k is the `inner` design's column j in response k's rows."""

    def __init__(self, inner: Design) -> None:
        r, own = len(inner.Y), inner.standardizer
        standardizer = replace(
            own,
            columns=own.columns.repeat(r),
            norms=own.norms.repeat(r),
            rank_tol=own.rank_tol.repeat(r),
        )
        Y = inner.Y.reshape(1, -1)
        super().__init__(inner.sample, inner.options, standardizer, Y, r * inner.n, inner.weight)
        self.inner, self.budget = inner, inner.budget
        self.well_conditioned, self.copyable = inner.well_conditioned, inner.copyable

    @property
    def rank_bound(self) -> int:
        return len(self.inner.Y) * self.inner.rank_bound

    def take(self, columns: Indices) -> Matrix:
        r, m = self.inner.Y.shape
        taken = np.zeros((r, m, len(columns)))
        taken[columns % r, :, np.arange(len(columns))] = self.inner.take(columns // r).T
        return taken.reshape(r * m, len(columns))

    def correlate(self, vectors: Matrix) -> Matrix:
        r, m = self.inner.Y.shape
        products = self.inner.correlate(vectors.reshape(-1, m))
        return products.reshape(len(vectors), r, self.inner.p).mT.reshape(len(vectors), self.p)

    def outer(self) -> Matrix:
        return block_diag(*[self.inner.outer()] * len(self.inner.Y))

    def _narrow(self, columns: Indices, loadings: Matrix) -> None:
        raise TypeError("Kept columns are projected out of the inner design.")
