"""The linear map between the user's columns and a design's, learnt from one training set."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from shrinkpath.design.options import DesignOptions
from shrinkpath.design.sample import OutOfRange, Sample
from shrinkpath.design.structure import Structure
from shrinkpath.linalg.arrays import EPSILON, Indices, Matrix, Stack, Vector
from shrinkpath.runtime.records import record

# A column adds nothing to a model that explains all but this share of its norm. Rounding leaves
# 1e-13 or less, and the last power of a tenth-degree polynomial still has 1e-7.
_RANK_TOLERANCE = 1e-10
_EXACT_FIT_TOLERANCE = 1e-13
# Scaling a rare level up to unit variance would let a handful of rows escape the penalty.
_SMALLEST_LEVEL_SCALE = 0.3
_SMALLEST_VARIANCE = 1e-290
_NONE = np.empty(0, dtype=np.int64)


@record("models")
class Models(NamedTuple):
    """m linear models in the user's units."""

    columns: Indices
    """(k,) the columns that any of them uses."""
    coef: Stack
    """(m, responses, k)"""
    intercept: Matrix
    """(m, responses)"""

    def predict(self, sample: Sample, rows: Indices) -> Stack:
        """(m, responses, rows)"""
        flat = self.coef.reshape(self.intercept.size, len(self.columns))
        predictions = sample.products(flat, rows, self.columns).reshape(
            *self.intercept.shape, len(rows)
        )
        predictions += self.intercept[:, :, None]
        return predictions


@dataclass
class Standardizer:
    """Design column j is the user's `columns[j]`, centred and divided by `scale[j]`."""

    structure: Structure
    centre: Vector
    """Of all the user's columns, then the responses. Zero without an intercept."""
    columns: Indices
    scale: Vector
    norms: Vector
    """Of the design's columns, before kept columns are projected out."""
    rank_tol: Vector
    """A column whose unexplained part is no longer than this depends on the others."""
    response_norms: Vector
    response_tol: Vector
    """A residual no longer than this is an exact fit."""
    references: Indices
    """The chosen or else commonest level of each factor, if the intercept makes one redundant."""
    frequencies: Vector
    """The mean of each of the user's columns, which for a level is its share of the weight."""
    deviations: Vector
    """The standard deviation of each of the user's columns."""
    refill: Vector
    """What the training set adds to the fill value of each of `structure.missing`."""
    kept: Indices = field(default_factory=lambda: _NONE)
    """The independent kept columns."""
    kept_fit: Matrix | None = None
    """(design columns + responses, kept): the coefficients of each on the kept columns."""
    kept_scores: Matrix | None = None
    """(kept, kept): rows that combine the kept columns into orthonormal ones."""

    def restore(self, columns: Indices, coef: Stack) -> Models:
        """The models that these coefficients of the design's `columns` stand for."""
        p = len(self.frequencies)
        kept_coef = None if self.kept_fit is None else self.kept_fit[len(self.columns) :]
        used, coef = self.to_user(columns, coef, kept_coef)
        m, responses, k = coef.shape
        at_centre = coef.reshape(m * responses, k) @ self.centre[used]
        return Models(used, coef, self.centre[p:] - at_centre.reshape(m, responses))

    def to_user(
        self, columns: Indices, coef: Stack, kept_coef: Matrix | None = None
    ) -> tuple[Indices, Stack]:
        """Rewrite combinations of design and kept columns in the user's centred columns."""
        used, rescaled = self.columns[columns], coef / self.scale[columns]
        if self.kept_fit is not None:
            carried = (0.0 if kept_coef is None else kept_coef) - coef @ self.kept_fit[columns]
            used = np.concatenate((used, self.kept))
            rescaled = np.concatenate((rescaled, carried), axis=-1)
        if not self.structure.factors and not len(self.refill):
            return used, rescaled

        full = np.zeros((*coef.shape[:-1], len(self.frequencies)))
        full[..., used] = rescaled
        filled, flags = self.structure.missing.T
        if self.refill.any():  # several columns may share an indicator
            np.add.at(full.T, flags, (full[..., filled] * self.refill).T)
        self.fill_in(full)
        return np.arange(len(self.frequencies)), full

    def fill_in(self, coef: Stack) -> None:
        """In coefficients of all the user's columns, give levels without rows the mean effect."""
        for absent, others, shares in self.stand_ins():
            coef[..., absent] = (coef[..., others] @ shares)[..., None]

    def stand_ins(self) -> Iterator[tuple[Indices, Indices, Vector]]:
        """The columns of levels without rows, and the columns and shares whose mean replaces them.

        Each is applied to the result of those before it.
        """
        alone = ((levels, levels[None]) for levels in self.structure.factors)
        for levels, crossed in (*alone, *self.structure.interactions):
            shares = self.frequencies[levels]
            for columns in () if shares.all() else crossed:
                exists = columns >= 0
                yield columns[exists & (shares == 0)], columns[exists], shares[exists]


def fit_standardizer(
    mean: Vector, variance: Vector, refill: Vector, structure: Structure, options: DesignOptions
) -> Standardizer:
    """Pick and scale the columns that vary, given the moments of [X Y] after the refill."""
    p = len(structure.terms)
    _check_range(mean, variance)
    deviation = np.sqrt(variance)
    # The data were rounded to this before we saw them.
    resolution = (4 * EPSILON) * np.abs(mean)
    deviation[deviation <= resolution] = 0.0
    size = deviation if options.fit_intercept else np.hypot(deviation, mean)

    live = size[:p] > 0
    references = _NONE
    if structure.factors and options.fit_intercept:
        # A chosen reference prevails if it has rows here, and has no column in any method.
        chosen = structure.references[mean[structure.references] > 0]
        ranks = mean.copy()
        ranks[chosen] = np.inf
        references = np.array([levels[ranks[levels].argmax()] for levels in structure.factors])
        live[references] &= options.every_level
        live[chosen] = False
    if options.exclude:
        live[list(options.exclude)] = False
    columns = live.nonzero()[0]

    if not options.standardize:
        scale = np.ones(len(columns))
    else:
        scales = deviation if options.fit_intercept else np.where(deviation > 0, deviation, size)
        if structure.factors or len(refill) or len(structure.dummies):
            flags = np.concatenate((*structure.factors, structure.missing[:, 1], structure.dummies))
            scales = scales.copy()
            scales[flags] = np.maximum(scales[flags], _SMALLEST_LEVEL_SCALE)
        scale = scales[columns]
    if options.stretch:
        scale = scale * np.array(options.stretch)[columns]

    centre = mean if options.fit_intercept else np.zeros(len(mean))
    if len(refill) and options.fit_intercept:
        # Models apply to the user's columns, which still hold the old fill value.
        centre = mean.copy()
        centre[structure.missing[:, 0]] -= refill * mean[structure.missing[:, 1]]
    norms = size[columns] / scale
    return Standardizer(
        structure=structure,
        centre=centre,
        columns=columns,
        scale=scale,
        norms=norms,
        rank_tol=_RANK_TOLERANCE * norms + resolution[columns] / scale,
        response_norms=size[p:],
        response_tol=_EXACT_FIT_TOLERANCE * size[p:] + resolution[p:],
        references=references,
        frequencies=mean[:p],
        deviations=deviation[:p],
        refill=refill,
    )


def _check_range(mean: Vector, variance: Vector) -> None:
    # The positions of the extremes, or of a NaN, are found in a third of the time of a reduction.
    if variance[variance.argmin()] > _SMALLEST_VARIANCE and variance[variance.argmax()] < np.inf:
        return
    vanishing = (variance <= _SMALLEST_VARIANCE) & (np.abs(mean) < 1e-130) & (mean != 0)
    bad = vanishing | ~np.isfinite(variance)
    if bad.any():
        raise OutOfRange(int(bad.argmax()))
