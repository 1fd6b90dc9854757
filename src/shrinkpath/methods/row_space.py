"""Fits of wide data held as combinations of its rows, which are far fewer than its columns."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.sample import Sample, dense
from shrinkpath.design.standardizer import Models
from shrinkpath.linalg.arrays import Indices, Matrix, Stack, Vector
from shrinkpath.methods.coordinates import Coordinates
from shrinkpath.methods.path import DesignPath, Predictor

# A wide design with fewer entries than this has its coefficients formed in no time.
_FEWEST_CELLS = 2**17


@dataclass(frozen=True)
class RowSpacePath(DesignPath):
    """`coef` has an entry for each row of Z. The coefficients are `coef @ Z`."""

    def models(self, design: Design) -> Models:
        m, responses, _ = self.coef.shape
        coef = design.correlate(self.coef.reshape(m * responses, -1))
        return design.standardizer.restore(self.columns, coef.reshape(m, responses, design.p))

    def predictor(self, design: Design) -> Predictor:
        """Predicts from the products of new rows with the design's."""
        coordinates, height = Coordinates.of(design), max(design.n // 7, 1)
        fixed = design.standardizer.restore(self.columns[:0], self.coef[:1, :, :0])

        def multiply(sample: Sample, rows: Indices) -> Matrix:
            blocks = (sample.block(rows[top : top + height]) for top in range(0, len(rows), height))
            moves = (coordinates.of_rows(dense(X) if sample.is_sparse else X) for X in blocks)
            return np.vstack([design.combine(move[:, : design.p]) for move in moves])

        def predict(sample: Sample, rows: Indices) -> Stack:
            compute = partial(multiply, sample, rows)
            is_own = sample is design.sample
            products = design.remembered(rows.tobytes(), compute) if is_own else compute()
            return fixed.predict(sample, rows) + self.coef @ products.T

        return predict


def applies(design: Design) -> bool:
    """Whether held-out rows are quicker to predict this way. Finding out may decompose Z."""
    wide = design.p >= design.n and design.n * design.p > _FEWEST_CELLS
    plain = not design.sample.is_sparse and not design.standardizer.refill.any()
    return wide and plain and design.spectrum.right is None


def path_of(design: Design, values: Vector, coordinates: Stack) -> RowSpacePath:
    """The fits with these coefficients on the directions of the spectrum, for predicting only."""
    spectrum, unknown = design.spectrum, np.full(len(values), np.nan)
    assert spectrum.left is not None
    coef = coordinates / spectrum.singular @ spectrum.left.T
    return RowSpacePath(values, np.arange(design.p), coef, unknown, unknown)
