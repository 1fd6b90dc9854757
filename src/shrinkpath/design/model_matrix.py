"""A design's own rows, for losses whose weights change as the fit does."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from shrinkpath.design.base import Design
from shrinkpath.design.sample import dense
from shrinkpath.design.standardizer import Models, Standardizer
from shrinkpath.linalg.arrays import Indices, Matrix, Stack, Vector
from shrinkpath.runtime.threads import parallel_map

_BLOCK_CELLS = 2**16
# Sparse products are slower than dense ones unless fewer than this share of entries are stored.
_DENSEST_SPARSE = 0.05
# No penalty steadies the kept columns, and a Hessian squares their condition number.
_LARGEST_KEPT_CONDITION = 1e3


class ModelMatrix:
    """The intercept's column, the kept columns and then the design's, all unweighted.

    They keep the centres and scales that the rows' own weights gave them, so that a penalty means
    the same at every step of a fit. Nothing is projected out. Of a stream it has a sample.
    """

    def __init__(self, design: Design, copies: bool = True) -> None:
        """Unless it `copies` the rows, `matrix` has none."""
        sample, self.rows = design.dataset.held.sample, design.dataset.held.rows(design.subset)
        self.n_fixed, self.has_intercept = design.n_fixed, design.options.fit_intercept
        self.standardizer = whole = _with_kept(design.standardizer)
        self.norms = np.append(np.ones(self.n_fixed), design.standardizer.norms)
        self.shares = (weights := sample.weights_of(self.rows)) / weights.sum()
        self.Y = np.ascontiguousarray(sample.Y[self.rows].T)
        self.offset = None if sample.offset is None else sample.offset[self.rows]
        filled, flags = sample.structure.missing.T
        means = whole.frequencies[whole.columns] if self.has_intercept else 0 * whole.scale
        self.shifts = np.zeros(len(means))
        """What was not subtracted from each column to centre it, in its own scale."""
        refill = None
        if whole.refill.any():
            refill = sparse.csc_array((whole.refill, (flags, filled)), (sample.X.shape[1],) * 2)
        self.matrix: Any
        if not copies:
            self.matrix = np.empty((0, len(self.norms)))
        elif sample.is_sparse:
            self.matrix = self._sparse(sample.block(self.rows), refill, means)
        else:
            what = f"A working copy of the {len(self.rows):,} x {design.p:,} table"
            design.budget.require(len(self.rows) * len(self.norms), what)
            self.matrix = self._dense(sample.X, refill, means)
        if (whitening := _whitening(design.standardizer)) is not None:
            self._whiten_kept(whitening)

    def _whiten_kept(self, whitening: Matrix) -> None:
        matrix, first, f = self.matrix, int(self.has_intercept), self.n_fixed
        self.shifts[: f - first] = self.shifts[: f - first] @ whitening.T
        if isinstance(matrix, np.ndarray):
            matrix[:, first:f] = matrix[:, first:f] @ whitening.T
        else:
            parts = matrix[:, :first], matrix[:, first:f] @ whitening.T, matrix[:, f:]
            self.matrix = sparse.hstack([sparse.csc_array(part) for part in parts], format="csc")

    def _dense(self, X: Any, refill: Any, means: Vector) -> Matrix:
        columns, factors = self.standardizer.columns, 1 / self.standardizer.scale
        matrix, first = np.empty((len(self.rows), len(self.norms))), int(self.has_intercept)
        every = np.array_equal(columns, np.arange(X.shape[1]))
        height = max(1, _BLOCK_CELLS // X.shape[1])

        def fill(start: int) -> None:
            at = slice(start, start + height)
            block = X[at] if len(self.rows) == len(X) else X[self.rows[at]]
            block = block if refill is None else block + block @ refill
            centred = (block if every else block[:, columns]) - means
            np.multiply(centred, factors, out=matrix[at, first:])
            matrix[at, :first] = 1.0

        parallel_map(fill, range(0, len(self.rows), height), 16 * matrix.size)
        return matrix

    def _sparse(self, X: Any, refill: Any, means: Vector) -> Any:
        """A column that is mostly zero has a small mean, which is left to the intercept."""
        whole, ones = self.standardizer, sparse.csr_array(np.ones((X.shape[0], 1)))
        centred = np.abs(means) > whole.deviations[whole.columns]
        self.shifts = np.where(centred, 0.0, means / whole.scale)
        X = (X if refill is None else X + X @ refill)[:, whole.columns]
        X = (X - ones @ sparse.csr_array((means * centred)[None])) * (1 / whole.scale)
        return compact(sparse.hstack([ones] * self.has_intercept + [X], format="csc"))

    def split(self, columns: Indices, coef: Stack) -> Stack:
        """From coefficients of the fixed columns and the design's `columns`, the fixed ones.

        They are returned as they would be if every column were centred.
        """
        first, kept = int(self.has_intercept), self.n_fixed - self.has_intercept
        fixed = coef[..., : self.n_fixed].copy()
        if first:
            fixed[..., 0] += coef[..., 1:] @ self.shifts[np.append(np.arange(kept), kept + columns)]
        return fixed


def compact(matrix: Any) -> Any:
    """Dense, unless it is sparse enough to gain by that."""
    if isinstance(matrix, np.ndarray):
        return matrix
    cells = matrix.shape[0] * matrix.shape[1]
    return dense(matrix) if cells < max(matrix.nnz / _DENSEST_SPARSE, _BLOCK_CELLS) else matrix


def restore(design: Design, columns: Indices, coef: Stack, fixed: Stack) -> Models:
    """The models that coefficients of the design's `columns`, and of the fixed ones, stand for."""
    whole, kept = _with_kept(design.standardizer), len(design.standardizer.kept)
    first = int(design.options.fit_intercept)
    places = np.append(np.arange(kept), kept + columns)
    of_kept, whitening = fixed[..., first:], _whitening(design.standardizer)
    of_kept = of_kept if whitening is None else of_kept @ whitening
    used, coef = whole.to_user(places, np.concatenate((of_kept, coef), axis=-1))
    return Models(used, coef, fixed[..., :first].sum(axis=-1) - coef @ whole.centre[used])


def _whitening(standardizer: Standardizer) -> Matrix | None:
    """Rows that combine the kept columns into orthonormal ones, if they are close to dependent."""
    if standardizer.kept_scores is None:
        return None
    rows = standardizer.kept_scores * _with_kept(standardizer).scale[: len(standardizer.kept)]
    return rows if np.abs(rows).max(initial=0.0) > _LARGEST_KEPT_CONDITION else None


def _with_kept(standardizer: Standardizer) -> Standardizer:
    """As if the kept columns came first among the design's."""
    if standardizer.kept_fit is None:
        return standardizer
    kept = standardizer.kept
    sizes = np.hypot(standardizer.deviations, standardizer.frequencies)[kept]
    sizes = np.where(standardizer.centre[kept] != 0, standardizer.deviations[kept], sizes)
    columns, scale = np.append(kept, standardizer.columns), np.append(sizes, standardizer.scale)
    return replace(standardizer, columns=columns, scale=scale, kept_fit=None)
