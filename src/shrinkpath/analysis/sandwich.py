"""Least squares with standard errors that allow a wrong model, unequal noise and groups.

The variance is the bias-reduced sandwich: HC2 for rows, CR2 for groups. Its degrees of freedom
are a lower bound on Bell and McCaffrey's, which takes one sweep over the rows where theirs takes
a matrix product for each coefficient.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from shrinkpath.design.dataset import Dataset
from shrinkpath.design.options import DesignOptions
from shrinkpath.design.routing import whole_design
from shrinkpath.design.sample import Sample
from shrinkpath.design.structure import Structure
from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.methods.coef_covariance import CoefCovariance

# A unit this close to leverage 1 is fitted exactly, so its residual says nothing of its noise.
_EXACT = 1e-8
_BLOCK_CELLS = 2**17


class Estimates(NamedTuple):
    """For each column. NaN where it is aliased, or rests on one unit that is fitted exactly."""

    coef: Vector
    se: Vector
    df: Vector

    @property
    def p_values(self) -> Vector:
        with np.errstate(divide="ignore", invalid="ignore"):
            return 2 * special.stdtr(self.df, -np.abs(self.coef / self.se))

    def margin(self, level: float) -> Vector:
        return special.stdtrit(self.df, (1 + level) / 2) * self.se


def average(parts: list[Estimates]) -> Estimates:
    """Of estimates from separate rows, leaving out those without a standard error."""
    figures = np.array(parts)
    known = np.isfinite(figures[:, 1])
    coef, se, df = np.where(known[:, None], figures, [[0.0], [0.0], [1.0]]).swapaxes(0, 1)
    count = np.where(known.any(axis=0), known.sum(axis=0), np.nan)
    total = np.hypot.reduce(se, axis=0)
    shares = np.divide(se, total, out=np.ones_like(se), where=total > 0) ** 2
    return Estimates(coef.sum(axis=0) / count, total / count, 1 / (shares**2 / df).sum(axis=0))


def robust_fit(
    X: Matrix, y: Vector, weights: Vector | None, labels: Indices, fit_intercept: bool
) -> Estimates:
    """Regress y on X. Rows with one label are a unit, and units are independent."""
    coef, se, df = np.full((3, X.shape[1]), np.nan)
    if not X.shape[1]:
        return Estimates(coef, se, df)
    sample = Sample(X, y[:, None], weights, Structure(np.arange(X.shape[1])))
    design = whole_design(Dataset(sample), DesignOptions(fit_intercept))
    if not design.p:
        return Estimates(coef, se, df)
    sampling = CoefCovariance.of(design)
    estimated, root, explained = sampling.estimated, sampling.root, sampling.rows[:, -1]
    roots = np.sqrt(sample.weights_of(sample.rows))
    centred_y = y - design.standardizer.centre[-1]

    variance, total, unknown, spread = np.zeros((4, sampling.rank))
    scale = np.linalg.norm(root, axis=1)
    for rows in _unit_blocks(labels, X.shape[1]):
        # Rows of an orthonormal basis of the columns; the coefficients are `root @ basis.T @ y`.
        basis = ((X[rows][..., estimated] - sampling.centre[estimated]) * roots[rows, None]) @ root
        residuals = centred_y[rows] * roots[rows] - basis @ explained
        influence = basis @ (root.T / scale)
        constant = roots[rows, None] * np.sqrt(sampling.intercept_variance)
        leverage, directions = _leverages(np.concatenate((basis, constant), axis=-1))
        along = directions.mT @ influence
        exact = leverage > 1 - _EXACT
        inflation = np.where(exact, 0.0, 1 / np.sqrt(np.maximum(1 - leverage, _EXACT)))
        adjusted = along * inflation[..., None]
        scores = (residuals[:, None] @ directions @ adjusted)[:, 0]
        shares = (along**2).sum(axis=1)
        variance += (scores**2).sum(axis=0)
        total += shares.sum(axis=0)
        unknown += (along[exact] ** 2).sum(axis=0)
        spread += (shares * (adjusted**2).sum(axis=1)).sum(axis=0)

    known = unknown <= _EXACT * total
    coef[estimated] = root @ explained
    # An exact fit leaves only rounding, against which a coefficient of 1e-17 would be significant.
    rounding = design.standardizer.response_tol[0] ** 2 * design.weight
    se[estimated[known]] = (scale * np.sqrt(np.maximum(variance, rounding)))[known]
    df[estimated[known]] = np.maximum(total[known] ** 2 / spread[known], 1.0)
    return Estimates(coef, se, df)


def _unit_blocks(labels: Indices, width: int) -> Iterator[Indices]:
    """Arrays of rows, (units, rows in each), so that units of one size are handled together."""
    order = np.argsort(labels, kind="stable")
    sizes = np.bincount(labels)[labels[order]]
    for size in np.unique(sizes):
        units = order[sizes == size].reshape(-1, size)
        height = max(1, _BLOCK_CELLS // (size * width))
        yield from (units[start : start + height] for start in range(0, len(units), height))


def _leverages(basis: Matrix) -> tuple[Matrix, Matrix]:
    """The eigenvalues and eigenvectors of each unit's block of the hat matrix."""
    if basis.shape[1] == 1:
        return (basis**2).sum(axis=-1), np.ones((len(basis), 1, 1))
    directions, singular, _ = np.linalg.svd(basis, full_matrices=False)
    return singular**2, directions
