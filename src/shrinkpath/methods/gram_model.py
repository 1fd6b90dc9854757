"""An `ActiveModel` that reads a well-conditioned Gram matrix, and rewrites no rows below its own.

A column enters by one new row of a Cholesky factor. With k of p columns in the model, that reads
k rows, where a reflection reads and writes p - k.
"""

import math

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.methods import nested
from shrinkpath.methods.active_model import ActiveModel
from shrinkpath.methods.sparse_fits import SparseFit

# With fewer, a reflection is over before Python has made the new row.
_FEWEST_COLUMNS = 300


def model_to_grow(design: Design, price_drops: bool) -> ActiveModel:
    """An empty model, for a search that may never hold most of the terms."""
    if design.p >= _FEWEST_COLUMNS and nested.applies(design):
        return GramModel(design)
    return ActiveModel.of(design, design.terms, price_drops)


class GramModel(ActiveModel):
    """Every term is one column, and none depends on the others."""

    def __init__(self, design: Design) -> None:
        y = np.zeros(design.Y.shape[1])
        super().__init__(y, design.terms, design.rank_tol, design.rank_bound, price_drops=True)
        self._design, self._slots_used = design, 0
        self._products[:], self._squares[:] = design.correlation[0], design.gram.diagonal()
        self._summed[0] = 0

    def fit(self) -> SparseFit:
        effects = self.matrix[: self.k, len(self.order)]
        return super().fit()._replace(error=float(self._design.variance[0] - effects @ effects))

    def _enter(self, first: int, stop: int) -> int:
        k, p, order = self.k, len(self.order), self.order
        products, squares = self.unexplained_sums()
        position, above = int((order[k:] == first).argmax()), self.matrix[:k, k:]
        above[:, [0, position]] = above[:, [position, 0]]
        for values in (order[k:], products, squares):
            values[0], values[position] = values[position], values[0]

        slot, self._slots_used = p + 1 + self._slots[k], max(self._slots_used, k + 1)
        self.matrix[:k, slot] = self.matrix[k] = 0.0
        self.matrix[k, k:p] = self._design.gram[first].take(order[k:])
        self.matrix[k, p], self.matrix[k, slot] = self._design.correlation[0, first], 1.0
        row = self.matrix[k, k : p + 1 + self._slots_used]
        row -= above[:, 0] @ above[:, : len(row)]
        row /= math.sqrt(row[0])

        products -= row[p - k] * row[: p - k]
        squares -= row[: p - k] ** 2
        products[0] = squares[0] = 0.0
        self.k = self._summed[0] = k + 1
        return 1
