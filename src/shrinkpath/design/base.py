"""The problem that every method solves, whatever the data's shape or storage."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from shrinkpath.design.budget import Budget
from shrinkpath.design.dataset import Dataset, RowSubset
from shrinkpath.design.options import DesignOptions
from shrinkpath.design.sample import Sample
from shrinkpath.design.spectrum import Spectrum, from_columns, from_gram, from_outer
from shrinkpath.design.standardizer import Standardizer
from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.linalg.qr_update import independent_factor
from shrinkpath.runtime.lazy import lazy


class SparseColumns(NamedTuple):
    """Z = `stored - directions.T @ loadings`, which is never formed."""

    stored: Any
    """(m, p), in CSC format."""
    directions: Matrix
    """(fixed, m): an orthonormal basis of the intercept and the kept columns."""
    loadings: Matrix
    """(fixed, p): `directions @ stored`."""


class Design(ABC):
    """Columns Z and responses Y such that |y - Z b|^2 is the weighted mean squared residual.

    The columns are centred and scaled, constant ones are gone, and kept ones are projected out.
    For tall data, the rows of Z are a compressed stand-in for the sample's.
    """

    well_conditioned = False
    """Whether `gram` is at hand and, bar a factor's known dependence, keeps nine digits."""
    sample_rows: Indices | None = None
    """The sample's row behind each row of Z, unless they are compressed."""
    sparse_columns: SparseColumns | None = None
    """The columns as they are stored, if they are sparse."""
    copyable = True
    """Whether a method may hold a dense copy of all the columns."""
    most_held: float = math.inf
    """With more columns than this in hand, a method is better off with `compress()`."""
    compress: Callable[[], "Design"]
    """If `most_held` is finite: the same problem on at most p + 1 rows."""
    dataset: Dataset
    subset: RowSubset
    """The rows behind the design, for a method that builds its own columns from them."""
    budget = Budget()
    _leading: Spectrum | None = None

    def __init__(
        self,
        sample: Sample,
        options: DesignOptions,
        standardizer: Standardizer,
        Y: Matrix,
        n: int,
        weight: float,
    ) -> None:
        self.sample = sample
        self.options = options
        self.standardizer = standardizer
        self.Y = Y
        """(responses, m)"""
        self.n = n
        """The number of training rows of positive weight."""
        self.weight = weight
        """Their total weight."""
        self.kept_directions = np.empty((0, Y.shape[1]))
        """(kept, m): an orthonormal basis of the kept columns."""
        self._remembered: dict[object, Any] = {}

    def remembered(self, key: object, compute: Callable[[], Matrix]) -> Matrix:
        """A small result that copies of the design share, so that other methods find it ready."""
        if key not in self._remembered:
            self._remembered[key] = compute()
        return self._remembered[key]

    @abstractmethod
    def take(self, columns: Indices) -> Matrix:
        """A new (m, k) array of these columns of Z."""

    @abstractmethod
    def correlate(self, vectors: Matrix) -> Matrix:
        """`vectors @ Z`"""

    @abstractmethod
    def outer(self) -> Matrix:
        """`Z @ Z.T`"""

    @abstractmethod
    def _narrow(self, columns: Indices, loadings: Matrix) -> None:
        """Keep only `columns`, less `kept_directions.T @ loadings`."""

    @property
    def p(self) -> int:
        return len(self.standardizer.columns)

    @property
    def n_fixed(self) -> int:
        """The degrees of freedom that the intercept and the kept columns take."""
        return self.options.fit_intercept + len(self.standardizer.kept)

    @property
    def rank_bound(self) -> int:
        p, spare = len(self.standardizer.columns), self.n - self.n_fixed
        return p if p < spare else max(spare, 0)

    @property
    def rank_tol(self) -> Vector:
        """A column whose unexplained part is no longer than this depends on the others."""
        return self.standardizer.rank_tol

    @property
    def terms(self) -> Indices:
        """The term of each column, ascending."""
        return self.sample.structure.terms[self.standardizer.columns]

    @lazy
    def Z(self) -> Matrix:
        """(m, p). For wide data this is a copy of X: prefer `take` and `correlate`."""
        return self.take(np.arange(self.p))

    @lazy
    def gram(self) -> Matrix:
        """(p, p). Not for wide data."""
        return self.Z.T @ self.Z

    @lazy
    def correlation(self) -> Matrix:
        """(responses, p): `Y @ Z`."""
        return self.correlate(self.Y)

    @lazy
    def variance(self) -> Vector:
        """(responses,): the error of the model with no free column."""
        return np.vecdot(self.Y, self.Y)

    @lazy
    def short_gram(self) -> Matrix:
        """The Gram matrix of the columns or, for wide data, of the rows."""
        return self.outer() if self.rank_bound < self.p else self.gram

    @property
    def has_spectrum(self) -> bool:
        """Whether `spectrum` has been asked of this design."""
        return "spectrum" in vars(self)

    @lazy
    def spectrum(self) -> Spectrum:
        rank, short = self.rank_bound, min(self.Y.shape[1], self.p)
        self._require_decomposition(8 * short**2)
        found = None
        if rank < self.p:
            found = from_outer(self.short_gram, self, self.Y, self.rank_tol, rank)
        if not found and self.well_conditioned:
            found = from_gram(self.gram, self.correlation, self.variance)
        if found:
            return found
        self._require_decomposition(5 * self.Y.shape[1] * self.p + 8 * short**2)
        return from_columns(self.take, self.Y, self.standardizer.norms, self.rank_tol, rank)

    def _require_decomposition(self, doubles: float) -> None:
        what = f"Decomposing {self.n:,} rows of {self.p:,} columns"
        self.budget.require(doubles, what, "The lasso needs far less.")

    def leading(self, count: int) -> Spectrum:
        """At least the first `count` directions of `spectrum`, for a well-conditioned design."""
        known = self._leading
        if known is None or len(known.singular) < count:
            known = from_gram(self.gram, self.correlation, self.variance, count)
            known = self._leading = known or self.spectrum
        return known

    @lazy
    def ordered_factor(self) -> tuple[Indices, Indices, Matrix]:
        """`independent_factor` of Z with the responses as its last columns."""
        cells = self.Y.shape[1] * (self.p + len(self.Y))
        self.budget.require(3 * cells, f"A QR factor of {self.p:,} columns")
        return independent_factor(np.hstack((self.Z, self.Y.T)), self.rank_tol)

    @lazy
    def interpolates(self) -> bool:
        """Whether many models fit the rows exactly: wide data, even with its rows repeated."""
        if self.rank_bound < self.p or self.well_conditioned:
            return self.rank_bound < self.p
        independent, dependent, rotated = self.ordered_factor
        residuals = np.linalg.norm(rotated[len(independent) :, self.p :], axis=0)
        return len(dependent) > 0 and bool((residuals <= self.standardizer.response_tol).all())

    def for_blocks(self, task: Callable[[int, Matrix], None]) -> None:
        """Call `task(first column, block)` on blocks of Z, which start at multiples of 64."""
        task(0, self.Z)

    def combine(self, coef: Matrix) -> Matrix:
        """`coef @ Z.T`"""
        parts: dict[int, Matrix] = {}

        def task(first: int, block: Matrix) -> None:
            parts[first] = coef[:, first : first + block.shape[1]] @ block.T

        self.for_blocks(task)
        return np.sum([parts[first] for first in sorted(parts)], axis=0)

    def project_out_kept(self) -> None:
        """Turn the kept columns into a fixed part of every model (Frisch and Waugh)."""
        standardizer = self.standardizer
        is_kept = np.isin(standardizer.columns, self.options.keep)
        kept = np.flatnonzero(is_kept)
        kept = kept[independent_factor(self.take(kept), self.rank_tol[kept])[0]]
        Q, R = np.linalg.qr(self.take(kept))
        self.kept_directions = directions = np.ascontiguousarray(Q.T)
        loadings, response_loadings = self.correlate(directions), directions @ self.Y.T

        # A difference of squares cannot tell small from zero, so look again at the small ones.
        free = ~is_kept
        close = np.flatnonzero(free & ((loadings**2).sum(axis=0) > 0.999 * standardizer.norms**2))
        left = self.take(close) - Q @ loadings[:, close]
        free[close] = np.linalg.norm(left, axis=0) > self.rank_tol[close]
        columns = np.flatnonzero(free)

        self.Y = self.Y - response_loadings.T @ directions
        self.Y[np.linalg.norm(self.Y, axis=1) <= standardizer.response_tol] = 0.0
        self._narrow(columns, loadings[:, columns])
        scores = solve_triangular(R, np.eye(len(kept))).T / standardizer.scale[kept]
        self.standardizer = replace(
            standardizer,
            columns=standardizer.columns[columns],
            scale=standardizer.scale[columns],
            norms=standardizer.norms[columns],
            rank_tol=standardizer.rank_tol[columns],
            kept=standardizer.columns[kept],
            kept_fit=np.hstack((loadings[:, columns], response_loadings)).T @ scores,
            kept_scores=scores,
        )
