"""The rows that lack no value. Filling a confounder leaves part of its effect to other columns."""

from dataclasses import replace
from functools import partial
from operator import add
from typing import NamedTuple

import numpy as np
from scipy import special

from shrinkpath.design.derived import derived
from shrinkpath.design.sample import Sample
from shrinkpath.design.structure import Structure
from shrinkpath.linalg.arrays import Indices, Mask, Matrix, Vector
from shrinkpath.methods.wald import ratio

# Leaving rows out costs only precision, so modest evidence is enough.
_MIXED_LEVEL = 0.05
# A category that most rows lack, such as the quality of a pool, is one that does not apply.
_MOST_MIXED = 0.75
# Fewer complete rows than this say too little of their own noise.
_FEWEST_FOR_NOISE = 20


class Completeness(NamedTuple):
    flags: Indices
    """The 0/1 columns that mark an incomplete row."""
    n_complete: int
    """The number of rows that no flag marks."""
    noise_share: Vector
    """For each response, their mean squared residual over that of all rows."""


def is_complete(sample: Sample, flags: Indices) -> Mask:
    """For each of `sample.rows`."""
    return np.asarray(sample.X[:, flags].sum(axis=1))[sample.rows] == 0


def completeness(
    sample: Sample, estimates: Matrix, indicators: Indices, missing_levels: Indices
) -> Completeness:
    """Which rows are complete, given a fit of all of them: (responses, 1 + p).

    A missing category often means "none", and is then a level like any other. If it stands for
    levels that were not recorded, their effects make its rows noisier than the rest. Only then
    are those rows incomplete. Other losses have no such sign, so there they always are.
    """
    every, complete, *by_level = _squares(sample, estimates, indicators, missing_levels)
    widths = np.bincount(sample.structure.terms)[sample.structure.terms[missing_levels]]
    mixed = [
        column
        for column, width, own in zip(missing_levels, widths, by_level, strict=True)
        if 0 < own[0] <= _MOST_MIXED * complete[0]
        and (not sample.is_least_squares or _is_noisier(own, complete - own, width - 1))
    ]
    if mixed:
        return completeness(sample, estimates, np.append(indicators, mixed), missing_levels[:0])
    share = ratio(complete[1:] * every[0], every[1:] * complete[0])
    known = (complete[0] >= _FEWEST_FOR_NOISE) & (every[1:] > 0) & sample.is_least_squares
    return Completeness(indicators, int(complete[0]), np.where(known, share, 1.0))


def _squares(sample: Sample, estimates: Matrix, flags: Indices, levels: Indices) -> Matrix:
    """The count and each response's RSS: of all rows, the complete ones, and those by level."""

    def sums_of(part: Sample) -> Matrix:
        rows, complete = part.rows, is_complete(part, flags)
        residuals = (part.Y - part.X @ estimates[:, 1:].T - estimates[:, 0])[rows]
        squares = residuals**2 * part.weights_of(rows)[:, None]
        values = np.column_stack((np.ones(len(rows)), squares))
        by_level = part.X[:, levels][rows].T @ (values * complete[:, None])
        return np.vstack((values.sum(axis=0), complete @ values, by_level))

    return sample.reduce(sums_of, add)


def _is_noisier(own: Vector, others: Vector, n_other_levels: int) -> bool:
    df = own[0] - 1, others[0] - n_other_levels
    if min(df) < 1:
        return False
    p_values = special.fdtrc(*df, ratio(own[1:] * df[1], others[1:] * df[0]))
    return bool((p_values < _MIXED_LEVEL / len(p_values)).any())


def complete_sample(sample: Sample, flags: Indices, structure: Structure) -> Sample:
    """The complete rows, of which there must be one, under this structure."""
    structure = replace(structure, missing=structure.missing[:0])
    return derived(sample, partial(_restricted, flags, structure), structure)


def _restricted(flags: Indices, structure: Structure, sample: Sample) -> Sample:
    rows = sample.rows[is_complete(sample, flags)]
    return replace(sample.restricted(rows), structure=structure)
