"""A covariance of least-squares coefficients that allows unequal noise and dependence in groups.

Its degrees of freedom are a lower bound on Bell and McCaffrey's, which takes one sweep over the
rows where theirs takes a matrix product for each coefficient. For "cr2" on few groups they are
theirs. "cr1" keeps the bound, as its bias grows with the dependence in a group.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import add
from typing import Any, NamedTuple

import numpy as np

from shrinkpath.design.sample import Sample, dense
from shrinkpath.linalg.arrays import Indices, Matrix, Stack, Vector
from shrinkpath.methods.coef_covariance import CoefCovariance
from shrinkpath.methods.wald import matching_df, ratio
from shrinkpath.runtime.lazy import lazy
from shrinkpath.runtime.memory import require_memory
from shrinkpath.runtime.records import record
from shrinkpath.runtime.threads import checkpoint

# Each kind divides a unit's residuals by this power of 1 - leverage.
_POWERS = {"cr1": 0.0, "cr2": 0.5, "hc3": 1.0}
# A unit this close to leverage 1 is fitted exactly, so its residual says nothing of its noise.
_EXACT = 1e-8
_BLOCK_CELLS = 2**17
# Up to this many groups, and cells in their products, the degrees of freedom are exact.
_FEW_GROUPS, _MOST_EXACT_CELLS = 100, 2**22


class Fit(NamedTuple):
    """What a sandwich needs of a least-squares fit."""

    covariance: CoefCovariance
    estimates: Matrix
    """(responses, 1 + p)"""
    noise: Vector
    rounding: Vector
    """The variance below which residuals are rounding errors."""


@record("sandwich")
@dataclass(frozen=True)
class Sandwich:
    """The vectors have an entry for each of `CoefCovariance.positions`."""

    kind: str
    """"cr1" (Stata's for clusters), "cr2" (HC2 for single rows), "hc3", or Powell's "kernel"."""
    n_units: int
    meat: Stack
    """(responses, k, k): the covariance of the fit in the basis of `CoefCovariance.scores`."""
    df: Vector
    """Satterthwaite's. NaN for a coefficient that rests on a unit which is fitted exactly."""
    bias: Vector
    """The expected variance over the true one, if the noise is equal and independent."""

    @classmethod
    def of(cls, kind: str, fit: Fit, sample: Sample, groups: Indices | None) -> "Sandwich":
        """`groups` labels all the sample's rows. Without it each row is a unit."""
        k, n = len(fit.covariance.positions), sample.count
        require_memory(4 * len(fit.noise) * k**2, "The robust covariance of the coefficients")
        root = fit.covariance.full_root
        directions = (root / np.linalg.norm(root, axis=1, keepdims=True)).T

        def sums_of(part: Sample, labels: Indices | None = None, few: bool = False) -> _Sums:
            sums = _Sums(np.zeros((len(fit.noise), k, k)), np.zeros((k, k)), np.zeros((3, k)), [])
            for rows in _unit_blocks(part.rows, labels, part.X.shape[1] * len(fit.noise)):
                checkpoint()
                sums.add(*_units(fit, part, rows), directions, _POWERS[kind], few)
            return sums

        if groups is None:
            n_units, sums = n, sample.reduce(sums_of, lambda a, b: _Sums(*map(add, a, b)))
        else:
            names, labels = np.unique(groups[sample.rows], return_inverse=True)
            n_units = len(names)
            few = n_units <= min(_FEW_GROUPS, _MOST_EXACT_CELLS / k**2)
            sums = sums_of(sample, labels, few and kind == "cr2")
        expected, spread, unknown = sums.by_coefficient
        if sums.by_unit:
            own, loadings = (np.concatenate(parts) for parts in zip(*sums.by_unit, strict=True))
            between = loadings.transpose(2, 0, 1) @ loadings.T * (1 - np.eye(n_units))
            spread = (own**2).sum(axis=0) + (between**2).sum(axis=(1, 2))
        factor = n_units / max(n_units - 1, 1) * (n - 1) / (n - k) if kind == "cr1" else 1.0
        # Predictions take the pooled noise along the directions that no residual measures. After
        # an exact fit, a coefficient of 1e-17 must not be significant against rounding.
        meat = factor * sums.meat + np.multiply.outer(fit.noise, sums.unmeasured)
        meat += np.multiply.outer(fit.rounding, np.eye(k))
        df = np.where(unknown <= _EXACT, np.maximum(ratio(expected**2, spread), 1.0), np.nan)
        return cls(kind, n_units, meat, df, factor * expected)

    @lazy
    def root(self) -> Stack:
        values, vectors = np.linalg.eigh(self.meat)
        return vectors * np.sqrt(np.maximum(values, 0.0))[:, None]

    @lazy
    def effective_df(self) -> Any:
        """With the bias allowed for: few or uneven clusters make "cr1" too small."""
        if self.kind == "kernel":  # its meat is known, so one number serves all tests
            return float(self.df[0])
        if self.kind == "cr2":
            return self.df
        most = self.n_units - (len(self.df) if self.kind == "hc3" else 1)
        return np.minimum(matching_df(1, self.df, ratio(1.0, self.bias)), most)


class _Sums(NamedTuple):
    meat: Stack
    unmeasured: Matrix
    """Projects on the directions in which a unit is fitted exactly."""
    by_coefficient: Matrix
    """At unit noise: the mean of its estimated variance, a bound on half the variance of that,
    and its share of those directions.
    """
    by_unit: list[tuple[Matrix, Stack]]
    """If units are few: each one's part of that mean, and how its scores load on the basis."""

    def add(
        self, basis: Stack, residuals: Stack, directions: Matrix, power: float, few: bool
    ) -> None:
        """Of (units, rows in each, ...). `directions` takes the basis to the coefficients."""
        if basis.shape[1] > 1:
            # Turn each unit's rows so that its block of the hat matrix is diagonal.
            turn = np.linalg.svd(basis, full_matrices=False)[0].mT
            basis, residuals = turn @ basis, turn @ residuals
        complement = 1 - np.vecdot(basis, basis)
        exact = complement < _EXACT
        inflation = np.where(exact, 0.0, np.maximum(complement, _EXACT) ** -power)
        scores = np.einsum("uir,uik->ruk", residuals * inflation[..., None], basis)
        self.meat[:] += scores.mT @ scores
        self.unmeasured[:] += basis[exact].T @ basis[exact]

        influence = (basis.reshape(-1, len(directions)) @ directions).reshape(basis.shape)
        squares = influence**2
        expected = np.einsum("ui,uik->uk", complement * inflation**2, squares)
        spread = expected * np.einsum("ui,uik->uk", inflation**2, squares)
        self.by_coefficient[:] += [part.sum(axis=0) for part in (expected, spread, squares[exact])]
        if few:
            self.by_unit.append((expected, basis.mT @ (influence * inflation[..., None])))


def _units(fit: Fit, sample: Sample, rows: Indices) -> tuple[Stack, Stack]:
    """The weighted scores and residuals of these rows, (units, rows in each)."""
    flat, centre, slopes = rows.ravel(), fit.covariance.centre, fit.estimates[:, 1:].T
    X, roots = dense(sample.block(flat)), np.sqrt(sample.weights_of(flat))[:, None]
    residuals = sample.Y[flat] - (fit.estimates[:, 0] + centre @ slopes) - (X - centre) @ slopes
    basis = fit.covariance.scores(X) * roots
    return basis.reshape(*rows.shape, -1), (residuals * roots).reshape(*rows.shape, -1)


def _unit_blocks(rows: Indices, labels: Indices | None, width: int) -> Iterator[Indices]:
    """Arrays of rows, (units, rows in each), so that units of one size are handled together."""
    by_size = [rows[:, None]]
    if labels is not None:
        order = np.argsort(labels, kind="stable")
        rows, sizes = rows[order], np.bincount(labels)[labels[order]]
        by_size = [rows[sizes == size].reshape(-1, size) for size in np.unique(sizes)]
    for units in by_size:
        require_memory(6 * units.shape[1] * width, f"A group of {units.shape[1]:,} rows")
        height = max(1, _BLOCK_CELLS // (units.shape[1] * width))
        yield from (units[start : start + height] for start in range(0, len(units), height))
