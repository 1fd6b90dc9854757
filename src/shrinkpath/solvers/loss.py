"""Half the mean deviance as a function of the coefficients, for many fits in one pass."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import iadd
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import sparse

from shrinkpath.design.model_matrix import compact
from shrinkpath.design.sample import dense
from shrinkpath.families.base import Family
from shrinkpath.linalg.arrays import Indices, Matrix, Stack, Vector
from shrinkpath.runtime.lazy import lazy
from shrinkpath.runtime.memory import require_memory
from shrinkpath.runtime.threads import checkpoint, parallel_map

# A block of rows stays in the cache between the two products that use it.
_BLOCK_CELLS, _FEWEST_BLOCK_ROWS, _MOST_BLOCK_ROWS = 2**17, 512, 4096
_MOST_STRIPES = 8


class Point(NamedTuple):
    coef: Vector
    value: float
    gradient: Vector
    """Downhill, as the products of the columns with the residual are."""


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

    def on(self, positions: Indices) -> Self:
        """The loss of these, ascending, of its entries. It holds only their columns."""
        if len(positions) == len(self.entries):
            return self
        columns, responses = np.divmod(self.entries[positions], len(self.Y))
        used, places = np.unique(columns, return_inverse=True)
        held = (
            self.matrix.take(used, axis=1) if not self.is_sparse else compact(self.matrix[:, used])
        )
        return replace(self, matrix=held, entries=places * len(self.Y) + responses)

    def evaluate(self, coef: Matrix) -> list[Point]:
        """At each row of `coef`."""
        m, by_response = len(coef), self.by_response(coef)

        def of_block(block: Any, at: slice) -> Matrix:
            shares, eta = self.shares[at], self._predict(by_response, block, at)
            deviance, residual = self.family.deviance_and_residual(self.Y[:, at], eta)
            residual *= shares
            sums = np.empty((len(by_response), 1 + block.shape[1]))
            sums[:, 0] = deviance.reshape(len(sums), -1) @ shares
            sums[:, 1:] = residual.reshape(len(sums), -1) @ block
            return sums

        sums = self._sum(of_block, 8 + 2 * len(by_response))
        values = sums[:, 0].reshape(m, -1).sum(axis=1) / 2
        return list(map(Point, coef, values.tolist(), self._by_entry(sums[:, 1:])))

    def predict(self, coef: Matrix) -> Stack:
        """(fits, responses, n): the linear predictors."""
        return self._predict(self.by_response(coef), self.matrix, slice(None))

    def correlate(self, residuals: Stack) -> Matrix:
        """The gradients of fits with these residuals."""
        weighted = (residuals * self.shares).reshape(-1, len(self.shares))
        if self.is_sparse:
            return self._by_entry(weighted @ self.matrix)
        width = max(_BLOCK_CELLS // len(self.shares), _FEWEST_BLOCK_ROWS)
        starts, work = range(0, self.matrix.shape[1] or 1, width), len(weighted) * self.matrix.size
        parts = parallel_map(lambda j: weighted @ self.matrix[:, j : j + width], starts, work)
        return self._by_entry(np.hstack(parts))

    def gradients(self, part: "Loss", positions: Indices, coef: Matrix) -> Matrix:
        """In all entries, of fits of `part`, which is this loss on these positions."""
        return self.correlate(self.family.residual(self.Y, part.predict(coef)))

    def hessians(self, coef: Matrix) -> Iterator[Matrix]:
        return map(self.hessian, coef)

    def hessian(self, coef: Vector, rough: bool = False) -> Matrix:
        """A `rough` one is good to five digits, and takes half the time."""
        k, by_response = len(self.entries), self.by_response(coef[None])
        what = f"Newton steps on {k:,} coefficients"
        require_memory((6 + _MOST_STRIPES) * k**2, what, "Use a larger alpha, or the lasso.")

        def of_block(block: Any, at: slice) -> Matrix:
            eta, shares = self._predict(by_response, block, at)[0], self.shares[at]
            roots = np.sqrt(self.family.curvature(self.Y[:, at], eta) * shares)
            if len(eta) == 1:
                return _gram(block, roots[0], rough)
            between = self.family.inverse_link(eta) * np.sqrt(shares)
            if sparse.issparse(block):
                block = dense(block)
            by_entry = block.T[self.entries // len(eta)]
            mixed = by_entry * between[self.entries % len(eta)]
            hessian = -(mixed @ mixed.T)
            for own, root in zip(self._of_class, roots, strict=True):
                hessian[own[:, None], own] = _gram(by_entry[own].T, root, False)
            return hessian

        return self._sum(of_block, k)

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.matrix, np.ndarray)

    @lazy
    def _of_class(self) -> list[Indices]:
        return [np.flatnonzero(self.entries % len(self.Y) == k) for k in range(len(self.Y))]

    @lazy
    def _blocks(self) -> list[tuple[Any, slice]]:
        n, width = self.matrix.shape
        height = int(np.clip(_BLOCK_CELLS // max(width, 1), _FEWEST_BLOCK_ROWS, _MOST_BLOCK_ROWS))
        count = max(n // (height if not self.is_sparse else 8 * _MOST_BLOCK_ROWS), 1)
        rows = self.matrix if not self.is_sparse else self.matrix.tocsr()
        cuts = [slice(i * n // count, (i + 1) * n // count) for i in range(count)]
        return [(rows[at], at) for at in cuts]

    def _sum(self, of_block: Callable[[Any, slice], Matrix], cell_work: int) -> Matrix:
        """In an order that does not depend on the number of threads."""
        blocks = self._blocks
        checkpoint()
        if len(blocks) == 1:
            return of_block(*blocks[0])

        def stripe(first: int) -> Matrix:
            return reduce(iadd, (of_block(*block) for block in blocks[first::_MOST_STRIPES]))

        stripes = range(min(_MOST_STRIPES, len(blocks)))
        return reduce(iadd, parallel_map(stripe, stripes, cell_work * self.matrix.size))

    def _predict(self, by_response: Matrix, block: Any, at: slice) -> Stack:
        eta = (by_response @ block.T).reshape(-1, len(self.Y), block.shape[0])
        if self.offset is not None:
            eta += self.offset[at]
        return eta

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


def _gram(block: Any, roots: Vector, rough: bool) -> Matrix:
    """Of the rows, each times its root."""
    if sparse.issparse(block):
        scaled = (block * roots[:, None]).tocsr()
        return dense(scaled.T @ scaled)
    if not rough:
        scaled = block * roots[:, None]
        return scaled.T @ scaled
    size = roots.max() or 1.0  # single precision has a narrow range
    scaled = block.astype(np.float32)
    scaled *= (roots / size).astype(np.float32)[:, None]
    return np.multiply(scaled.T @ scaled, size**2, dtype=np.float64)
