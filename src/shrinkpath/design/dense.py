"""Designs held whole in memory, built from sufficient statistics."""

import math
from dataclasses import replace

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.options import DesignOptions
from shrinkpath.design.refill import NO_REFILL, clear_constants, find_refill
from shrinkpath.design.sample import Sample, dense
from shrinkpath.design.standardizer import Standardizer, fit_standardizer
from shrinkpath.design.sufficient_stats import SufficientStats
from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.linalg.conditioning import rescaled, safe_cholesky


class DenseDesign(Design):
    def __init__(
        self,
        sample: Sample,
        options: DesignOptions,
        standardizer: Standardizer,
        stats: SufficientStats,
        Z: Matrix,
        Y: Matrix,
    ) -> None:
        super().__init__(
            sample, options, standardizer, np.ascontiguousarray(Y), stats.count, stats.weight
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


def from_rows(sample: Sample, rows: Indices, options: DesignOptions) -> DenseDesign:
    """A copy of the rows themselves, for data that compressing would not make smaller."""
    weights, p = sample.weights_of(rows), sample.X.shape[1]
    weight, matrix = float(weights.sum()), np.empty((len(rows), p + sample.Y.shape[1]))
    block = sample.block(rows)
    matrix[:, :p], matrix[:, p:] = dense(block) if sample.is_sparse else block, sample.Y[rows]
    origin = matrix[0].copy()
    matrix -= origin
    offset = weights @ matrix / weight
    matrix -= offset
    if sample.weights is not None:
        matrix *= np.sqrt(weights)[:, None]
    stats = SufficientStats(len(rows), weight, origin, offset, matrix, factored=True)
    design = from_factor(stats, sample, options)
    # Without an intercept, the means go back in as one more row.
    design.sample_rows = rows if options.fit_intercept else None
    return design


def from_factor(stats: SufficientStats, sample: Sample, options: DesignOptions) -> DenseDesign:
    stats, standardizer = _prepare(stats, sample, options)
    rows, root = stats.matrix, math.sqrt(stats.weight)
    Z = rows.take(standardizer.columns, axis=1)
    Z *= 1 / (standardizer.scale * root)
    Y = rows[:, sample.X.shape[1] :] * ((standardizer.response_norms > 0) / root)
    return DenseDesign(sample, options, standardizer, stats, Z, Y.T)


def from_cross_products(
    stats: SufficientStats, sample: Sample, options: DesignOptions
) -> DenseDesign | None:
    """None if the columns and responses together are too close to dependent for this route."""
    stats, standardizer = _prepare(stats, sample, options)
    p, width = len(standardizer.columns), len(stats.origin)
    if 0 in standardizer.response_norms.tolist():
        return None
    order = np.arange(sample.X.shape[1] - p, width)
    order[:p] = standardizer.columns
    sizes = np.concatenate((standardizer.norms * standardizer.scale, standardizer.response_norms))
    factors = 1 / (sizes * math.sqrt(stats.weight))

    if len(standardizer.references):
        redundant = np.isin(order, standardizer.references)
        last = np.argsort(redundant, kind="stable")
        rows = safe_cholesky(stats.matrix, order[last], factors[last], int((~redundant).sum()))
        rows = None if rows is None else rows[:, np.argsort(last)]
    else:
        rows = safe_cholesky(stats.matrix, order, factors, len(order))
    if rows is None:
        return None

    Y = (rows[:, p:] * standardizer.response_norms).T
    design = DenseDesign(sample, options, standardizer, stats, rows[:, :p] * standardizer.norms, Y)
    design.gram = rescaled(stats.matrix, standardizer.columns, factors[:p] * standardizer.norms)
    design.well_conditioned = True
    return design


def _prepare(
    stats: SufficientStats, sample: Sample, options: DesignOptions
) -> tuple[SufficientStats, Standardizer]:
    """Refill, fit the standardizer, and put the means back if no intercept takes them."""
    refill = NO_REFILL
    if len(sample.structure.missing):
        stats, refill = _refill_missing(stats, sample)
    mean = stats.mean
    standardizer = fit_standardizer(mean, stats.variance, refill, sample.structure, options)
    if not options.fit_intercept:
        row = math.sqrt(stats.weight) * mean
        matrix = stats.matrix
        matrix = np.vstack((matrix, row)) if stats.factored else matrix + np.outer(row, row)
        stats = replace(stats, matrix=matrix)
    return stats, standardizer


def _refill_missing(stats: SufficientStats, sample: Sample) -> tuple[SufficientStats, Vector]:
    filled, flags = sample.structure.missing.T
    refill = find_refill(sample, stats.origin, stats.offset, stats.variance)
    if not refill.any():
        return stats, refill

    matrix, offset = stats.matrix.copy(), stats.offset.copy()
    offset[filled] += refill * stats.mean[flags]
    matrix[:, filled] += refill * matrix[:, flags]
    if not stats.factored:
        matrix[filled] += refill[:, None] * matrix[flags]
    refilled = replace(stats, offset=offset, matrix=matrix)
    constant = clear_constants(sample, stats.origin, offset, refilled.variance, stats.variance)
    matrix[:, constant] = 0.0
    if not stats.factored:
        matrix[constant] = 0.0
    return refilled, refill
