"""Half the mean deviance as a function of the coefficients, for many fits in one pass."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import iadd
from typing import Any, ClassVar

import numpy as np

from shrinkpath.design.model_matrix import compact
from shrinkpath.design.sample import dense
from shrinkpath.families.base import Family
from shrinkpath.families.derivatives import Form
from shrinkpath.linalg.arrays import Indices, Matrix, Stack, Vector
from shrinkpath.linalg.simd.transpose import mirror
from shrinkpath.runtime.lazy import lazy
from shrinkpath.runtime.memory import require_memory
from shrinkpath.runtime.threads import checkpoint, parallel_map
from shrinkpath.solvers.row_sums import Rows, Space, sum_rows

_BLOCK_CELLS, _FEWEST_BLOCK_COLUMNS = 2**17, 512
_SPARSE_BLOCK_ROWS = 2**15
# A stripe of rows is one thread's task. It has this many multiplications, and rows for each entry.
_STRIPE_WORK, _ROWS_PER_ENTRY, _MOST_STRIPES = 8e6, 4, 8

_NONE, _NO_HESSIAN = np.empty((0, 0)), np.empty((0, 0, 0))
NO_ROWS = Rows(Form(0), _NONE, _NONE, np.empty(0), np.empty(0), np.arange(0))


@dataclass(frozen=True)
class Loss:
    """Entry `j * responses + k` is the coefficient of column j for response k."""

    holds_rows: ClassVar[bool] = True
    family: Family
    matrix: Any
    """(n, columns), dense or sparse."""
    Y: Matrix
    """(responses, n)"""
    shares: Vector
    offset: Vector | None
    entries: Indices
    """The coefficients that it is a function of, ascending. The others are zero."""

    def on(self, positions: Indices) -> "Loss":
        """The loss of these, ascending, of its entries. It holds only their columns."""
        if len(positions) == len(self.entries):
            return self
        used, entries = self._places(positions)
        held = compact(self.matrix[:, used]) if self.is_sparse else self.matrix.take(used, axis=1)
        return replace(self, matrix=held, entries=entries)

    def _places(self, positions: Indices) -> tuple[Indices, Indices]:
        """The columns behind these entries, and the entries if those were all the columns."""
        if len(self.Y) == 1:
            return positions, np.arange(len(positions))
        columns, responses = np.divmod(self.entries[positions], len(self.Y))
        used, places = np.unique(columns, return_inverse=True)
        return used, places * len(self.Y) + responses

    def evaluate(self, coef: Matrix) -> Matrix:
        """For each row of `coef`, the gradient and then the value.

        The gradient points downhill, as the products of the columns with the residual do.
        """
        if self.is_sparse:
            return reduce(iadd, (part._evaluate_sparse(coef) for part in self._sparse_blocks))

        def of_stripe(first: int, stop: int) -> Matrix:
            sums = np.empty((len(coef), 1 + len(self.entries)))
            space = Space.empty(self.rows, len(coef), False)
            sum_rows(self.rows, first, stop, coef, sums, _NO_HESSIAN, space)
            return sums

        return self._sum(of_stripe, 8 + 2 * len(coef) * len(self.Y))

    def _evaluate_sparse(self, coef: Matrix) -> Matrix:
        eta = self.predict(coef)
        values = self.family.deviance(self.Y, eta).sum(axis=1) @ self.shares / 2
        return np.column_stack((self.correlate(self.family.residual(self.Y, eta)), values))

    def predict(self, coef: Matrix) -> Stack:
        """(fits, responses, n): the linear predictors."""
        eta = (self.by_response(coef) @ self.matrix.T).reshape(len(coef), *self.Y.shape)
        return eta if self.offset is None else eta + self.offset

    def correlate(self, residuals: Stack) -> Matrix:
        """The gradients of fits with these residuals."""
        weighted = (residuals * self.shares).reshape(-1, len(self.shares))
        if self.is_sparse:
            return self._by_entry(weighted @ self.matrix)
        width = max(_BLOCK_CELLS // len(self.shares), _FEWEST_BLOCK_COLUMNS)
        starts, work = range(0, self.matrix.shape[1] or 1, width), len(weighted) * self.matrix.size
        parts = parallel_map(lambda j: weighted @ self.matrix[:, j : j + width], starts, work)
        return self._by_entry(np.hstack(parts))

    def gradients(self, part: "Loss", positions: Indices, coef: Matrix) -> Matrix:
        """In all entries, of fits of `part`, which is this loss on these positions."""
        return self.correlate(self.family.residual(self.Y, part.predict(coef)))

    def hessians(self, coef: Matrix) -> Iterator[Matrix]:
        return map(self.hessian, coef)

    def hessian(self, coef: Vector) -> Matrix:
        k, parts = len(self.entries), min(len(self.Y), 2)
        what = f"Newton steps on {k:,} coefficients"
        require_memory((6 + _MOST_STRIPES) * k**2, what, "Use a larger alpha, or the lasso.")
        if self.is_sparse:
            return reduce(iadd, (part._sparse_hessian(coef) for part in self._sparse_blocks))

        def of_stripe(first: int, stop: int) -> Matrix:
            hessian, space = np.empty((parts, k, k)), Space.empty(self.rows, 1, True)
            sum_rows(self.rows, first, stop, coef[None], _NONE, hessian, space)
            return hessian[0]

        mirror(hessian := self._sum(of_stripe, 8 + parts * k // 2))
        return hessian

    def _sparse_hessian(self, coef: Vector) -> Matrix:
        if len(self.Y) > 1:
            return replace(self, matrix=dense(self.matrix)).hessian(coef)
        curvature = self.family.curvature(self.Y, self.predict(coef[None]))[0, 0]
        scaled = (self.matrix * np.sqrt(curvature * self.shares)[:, None]).tocsr()
        return dense(scaled.T @ scaled)

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.matrix, np.ndarray)

    @lazy
    def rows(self) -> Rows:
        offset = np.empty(0) if self.offset is None else self.offset
        arrays = self.matrix, self.Y, self.shares, offset
        held = (np.require(array, np.float64, ["C", "W"]) for array in arrays)
        return Rows(self.family.form, *held, self.entries)  # type: ignore[call-arg]

    @lazy
    def _sparse_blocks(self) -> list["Loss"]:
        rows, offset = self.matrix.tocsr(), self.offset
        return [
            Loss(self.family, rows[at], self.Y[:, at], self.shares[at], part, self.entries)
            for top in range(0, rows.shape[0], _SPARSE_BLOCK_ROWS)
            for at in [slice(top, top + _SPARSE_BLOCK_ROWS)]
            for part in [None if offset is None else offset[at]]
        ]

    def _sum(self, of_stripe: Callable[[int, int], Matrix], cell_work: int) -> Matrix:
        """In an order that does not depend on the number of threads."""
        n, work = len(self.shares), cell_work * self.matrix.size
        most = min(work / _STRIPE_WORK, n / (_ROWS_PER_ENTRY * len(self.entries) + 1))
        checkpoint()
        if most < 2:
            return of_stripe(0, n)
        count = min(2 ** int(np.log2(most)), _MOST_STRIPES)
        cuts = [i * n // count for i in range(count + 1)]
        return reduce(iadd, parallel_map(lambda i: of_stripe(*cuts[i : i + 2]), range(count)))

    def by_response(self, coef: Matrix) -> Matrix:
        """(fits * responses, columns)"""
        responses, width = len(self.Y), self.matrix.shape[1]
        if responses == 1:
            return coef
        full = np.zeros((len(coef), width * responses))
        full[:, self.entries] = coef
        by_response = full.reshape(len(coef), width, responses).swapaxes(1, 2)
        return by_response.reshape(len(coef) * responses, width)

    def _by_entry(self, by_response: Matrix) -> Matrix:
        if len(self.Y) == 1:
            return np.ascontiguousarray(by_response)
        columns, classes = np.divmod(self.entries, len(self.Y))
        places, fits = classes * by_response.shape[1] + columns, len(by_response) // len(self.Y)
        return by_response.reshape(fits, -1).take(places, axis=1)
