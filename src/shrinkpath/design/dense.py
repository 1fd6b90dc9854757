"""Designs held whole in memory, built from a summary."""

import math
from dataclasses import replace

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.basis import Basis, Setup, choose_basis
from shrinkpath.design.sample import Sample
from shrinkpath.design.summary import Summary
from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.linalg.conditioning import rescaled, safe_cholesky

_NO_GAPS = np.empty(0)


class DenseDesign(Design):
    def __init__(
        self, sample: Sample, setup: Setup, basis: Basis, summary: Summary, Z: Matrix, Y: Matrix
    ) -> None:
        super().__init__(
            sample, setup, basis, np.ascontiguousarray(Y), summary.count, summary.weight
        )
        self.Z = np.ascontiguousarray(Z)

    def take(self, columns: Indices) -> Matrix:
        return self.Z.take(columns, axis=1)

    def correlate(self, vectors: Matrix) -> Matrix:
        return vectors @ self.Z

    def outer(self) -> Matrix:
        return self.Z @ self.Z.T

    def _narrow(self, columns: Indices, loadings: Matrix) -> None:
        self.Z = self.take(columns) - self.kept_directions.T @ loadings
        self.__dict__.pop("gram", None)


def from_factor(summary: Summary, sample: Sample, setup: Setup) -> DenseDesign:
    summary, basis = _prepare(summary, sample, setup)
    rows, root = summary.matrix, math.sqrt(summary.weight)
    Z = rows.take(basis.columns, axis=1)
    Z *= 1 / (basis.scale * root)
    Y = rows[:, sample.X.shape[1] :] * ((basis.response_norms > 0) / root)
    return DenseDesign(sample, setup, basis, summary, Z, Y.T)


def from_cross_products(summary: Summary, sample: Sample, setup: Setup) -> DenseDesign | None:
    """None if the columns and responses together are too close to dependent for this route."""
    summary, basis = _prepare(summary, sample, setup)
    p, width = len(basis.columns), len(summary.origin)
    if not basis.response_norms.all():
        return None
    order = np.concatenate((basis.columns, np.arange(sample.X.shape[1], width)))
    sizes = np.concatenate((basis.norms * basis.scale, basis.response_norms))
    factors = 1 / (sizes * math.sqrt(summary.weight))

    if len(basis.references):
        redundant = np.isin(order, basis.references)
        last = np.argsort(redundant, kind="stable")
        rows = safe_cholesky(summary.matrix, order[last], factors[last], int((~redundant).sum()))
        rows = None if rows is None else rows[:, np.argsort(last)]
    else:
        rows = safe_cholesky(summary.matrix, order, factors, len(order))
    if rows is None:
        return None

    Y = (rows[:, p:] * basis.response_norms).T
    design = DenseDesign(sample, setup, basis, summary, rows[:, :p] * basis.norms, Y)
    design.gram = rescaled(summary.matrix, basis.columns, factors[:p] * basis.norms)
    design.well_conditioned = True
    return design


def _prepare(summary: Summary, sample: Sample, setup: Setup) -> tuple[Summary, Basis]:
    """Refill gaps, choose the basis, and put the means back if no intercept takes them."""
    refill = _NO_GAPS
    if len(sample.structure.gaps):
        summary, refill = _refill_gaps(summary, sample)
    mean = summary.mean
    basis = choose_basis(mean, summary.variance, refill, sample.structure, setup)
    if not setup.fit_intercept:
        row = math.sqrt(summary.weight) * mean
        matrix = summary.matrix
        matrix = np.vstack((matrix, row)) if summary.factored else matrix + np.outer(row, row)
        summary = replace(summary, matrix=matrix)
    return summary, basis


def _refill_gaps(summary: Summary, sample: Sample) -> tuple[Summary, Vector]:
    """Move the value in the gaps to the mean of this training set's observed cells."""
    filled, flags = sample.structure.gaps.T
    gap_share = summary.mean[flags]
    excess = summary.origin[filled] - sample.gap_values + summary.offset[filled]
    refill = np.divide(excess, 1 - gap_share, out=np.zeros(len(flags)), where=gap_share < 1)

    matrix, offset = summary.matrix.copy(), summary.offset.copy()
    offset[filled] += refill * gap_share
    matrix[:, filled] += refill * matrix[:, flags]
    if not summary.factored:
        matrix[filled] += refill[:, None] * matrix[flags]
    refilled = replace(summary, offset=offset, matrix=matrix)
    # A column whose observed cells are all equal is now constant, up to what cancelling left.
    constant = filled[refilled.variance[filled] <= 1e-13 * summary.variance[filled]]
    matrix[:, constant] = 0.0
    if not summary.factored:
        matrix[constant] = 0.0
    return refilled, refill
