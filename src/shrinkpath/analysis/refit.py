"""An unpenalised fit of the terms that were selected, with errors that allow a wrong model."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shrinkpath.analysis.selection import Units
from shrinkpath.design.dataset import Dataset
from shrinkpath.design.options import DesignOptions
from shrinkpath.design.routing import whole_design
from shrinkpath.design.sample import Sample
from shrinkpath.design.structure import Structure
from shrinkpath.encoding.encoding import Encoding
from shrinkpath.estimators.missingness import columns_using, missing_levels
from shrinkpath.families.base import Family
from shrinkpath.families.gaussian import GAUSSIAN
from shrinkpath.linalg.arrays import Indices, Mask, Matrix, Vector
from shrinkpath.methods.complete_rows import completeness
from shrinkpath.methods.family_inference import family_regression
from shrinkpath.methods.regression import Regression
from shrinkpath.methods.unpenalised import unpenalised_fit
from shrinkpath.methods.wald import Estimates
from shrinkpath.runtime.lazy import lazy

# With fewer rows than this beyond the columns, the noise cannot be measured.
_FEWEST_SPARE = 3


class Refit(NamedTuple):
    terms: Indices
    columns: Indices
    estimates: Estimates
    n_rows: int
    """How many were complete in those terms."""
    trimmed: Indices
    """The chosen terms that there was no room for, strongest first."""
    skipped_stronger: bool
    """Whether one of them is stronger than a term that was fitted."""

    def of(self, columns: Indices) -> Estimates:
        """NaN for a column that was not fitted."""
        figures = np.full((3, 1 + max(columns.max(initial=0), self.columns.max(initial=0))), np.nan)
        figures[:, self.columns] = self.estimates
        return Estimates(*figures[:, columns])


@dataclass(frozen=True)
class Refitter:
    encoding: Encoding
    units: Units
    kept: Indices
    fit_intercept: bool

    @property
    def sample(self) -> Sample:
        return self.units.sample

    @lazy
    def references(self) -> Indices:
        """The level of each factor that the others are measured from: by default its commonest."""
        sample, found = self.sample, []
        weights = sample.restricted(sample.rows).weights if sample.structure.factors else None
        for levels in sample.structure.factors if self.fit_intercept else ():
            chosen = np.intersect1d(levels, sample.structure.references)
            shares = np.where(
                np.isin(levels, self._missing_levels), 0, weights @ sample.X[:, levels]
            )
            found.append(chosen[0] if len(chosen) else levels[shares.argmax()])
        return np.array(found, dtype=np.int64)

    @lazy
    def _has_coef(self) -> Mask:
        """For each column. References have none, and indicators are 0 in complete rows."""
        structure = self.sample.structure
        others = np.append(self.references, structure.indicators)
        return ~np.isin(np.arange(len(structure.terms)), others)

    @lazy
    def _missing_levels(self) -> Indices:
        return missing_levels(self.encoding)

    @lazy
    def _needs(self) -> Mask:
        """(indicators, terms): whether a term is filled in where an indicator is 1."""
        encoding, structure = self.encoding, self.sample.structure
        starts = structure.terms.searchsorted(np.arange(structure.terms[-1] + 1))
        owners = [encoding.terms[k].inputs for k in structure.terms[structure.indicators]]
        lacking = sorted({name for names in owners for name in names})
        uses = columns_using(encoding, lacking)[:, starts] > 0
        places = {name: place for place, name in enumerate(lacking)}
        return np.array([uses[[places[name] for name in names]].any(axis=0) for names in owners])

    def refit(self, strengths: Vector, rows: Indices, trim: bool) -> Refit:
        """On those of `rows` that are complete in the terms. Without `trim` it is all or none."""
        term_of = self.sample.structure.terms
        strengths[term_of[self.kept]] = np.inf
        wanted = np.argsort(-strengths, kind="stable")[: np.count_nonzero(strengths)]
        fits, rows = self._admit(wanted, strengths[wanted] == np.inf, rows, trim)
        terms = np.sort(wanted[fits])
        columns = np.flatnonzero(np.isin(term_of, terms) & self._has_coef)
        # Of dependent columns the last gets no coefficient, and that must not be a control.
        columns = columns[np.argsort(np.isin(columns, self.kept), kind="stable")]
        estimates, rows = self._estimate(columns, rows)
        if not trim and not fits.all():
            estimates = Estimates(*np.full((3, len(columns)), np.nan))
        skipped_stronger = bool((fits[1:] & ~fits[:-1]).any())
        return Refit(terms, columns, estimates, len(rows), wanted[~fits], skipped_stronger)

    def _admit(self, terms: Indices, kept: Mask, rows: Indices, trim: bool) -> tuple[Mask, Indices]:
        """Which of these terms, strongest first, there is room for, and the rows that they leave.

        If trimming, terms of one column share half of the rows that wider terms leave.
        """
        sample, structure = self.sample, self.sample.structure
        counts = self._has_coef.copy()
        for levels in structure.factors:
            counts[levels] &= np.asarray(sample.X[:, levels][rows].sum(axis=0)) > 0
        widths = np.bincount(structure.terms, counts).astype(np.int64)
        lacks = sample.submatrix(rows, structure.indicators) > 0
        fits, complete, narrow, wide = np.zeros(len(terms), bool), np.ones(len(rows), bool), 0, 0
        n = len(rows)
        for k, (term, width) in enumerate(zip(terms, widths[terms].tolist(), strict=True)):
            left, n_left = complete, n
            if lacks.size and self._needs[:, term].any():
                left = complete & ~lacks[:, self._needs[:, term]].any(axis=1)
                n_left = int(left.sum())
            more_narrow, more_wide = narrow + (width == 1), wide + width * (width > 1)
            spare = n_left - more_wide - more_narrow
            if kept[k] or spare >= max(_FEWEST_SPARE, trim * more_narrow):
                fits[k], complete, n, narrow, wide = True, left, n_left, more_narrow, more_wide
        return fits, rows[complete]

    def _estimate(self, columns: Indices, rows: Indices) -> tuple[Estimates, Indices]:
        """And the rows used, which leave out a missing category that hides other levels."""
        sample, term_of = self.sample, self.sample.structure.terms
        regression = self._regress(columns, rows)
        if not sample.structure.factors:
            return estimates_of(regression, len(columns)), rows
        levels = np.intersect1d(self._missing_levels, columns)
        if len(levels) and regression is not None and regression.has_tests:
            fitted = np.zeros((1, 1 + len(term_of)))
            fitted[:, np.append(0, 1 + columns)] = regression.estimates
            mixed = completeness(sample.restricted(rows), fitted, levels[:0], levels).flags
            if len(mixed):
                rows = rows[~sample.submatrix(rows, mixed).any(axis=1)]
                regression = self._regress(columns, rows)
        estimates = estimates_of(regression, len(columns))
        absent = self.references[~sample.submatrix(rows, self.references).any(axis=0)]
        for figures in estimates:
            figures[np.isin(term_of[columns], term_of[absent])] = np.nan
        return estimates, rows

    def _regress(self, columns: Indices, rows: Indices) -> Regression | None:
        sample, labels = self.sample, None
        if self.units.groups is not None:
            labels = self.units.labels[sample.rows.searchsorted(rows)]
        weights = None if sample.weights is None else sample.weights[rows]
        X, y = sample.submatrix(rows, columns), sample.Y[rows, 0]
        offset = None if sample.offset is None else sample.offset[rows]
        return robust_fit(X, y, weights, labels, self.fit_intercept, sample.family, offset)


def robust_fit(
    X: Matrix,
    y: Vector,
    weights: Vector | None,
    labels: Indices | None,
    fit_intercept: bool,
    family: Family = GAUSSIAN,
    offset: Vector | None = None,
) -> Regression | None:
    """Regress y on X with the bias-reduced sandwich. Rows with one label are dependent."""
    if not X.size:
        return None
    sample = Sample(X, y[:, None], weights, Structure(np.arange(X.shape[1])), None, family, offset)
    design = whole_design(Dataset(sample), DesignOptions(fit_intercept))
    if not design.p:
        return None
    if sample.is_least_squares:
        return Regression.in_order(design, polish=False).robust("cr2", sample, labels)
    return family_regression(design, unpenalised_fit(design, family), np.nan, "cr2", labels)


def estimates_of(regression: Regression | None, p: int) -> Estimates:
    """For each column. NaN where it is aliased, or rests on one unit that is fitted exactly."""
    if regression is None or not regression.has_tests:
        return Estimates(*np.full((3, p), np.nan))
    coef, se, df = (figures[0, 1:] for figures in regression.wald.estimates)
    blanks = np.full(1 + p, np.nan)
    blanks[regression.wald.estimated] = 0.0
    return Estimates(coef + blanks[1:], se, df)


def average(parts: list[Estimates]) -> Estimates:
    """Of estimates from separate rows, leaving out those without a standard error."""
    figures = np.array(parts)
    known = np.isfinite(figures[:, 1])
    coef, se, df = np.where(known[:, None], figures, [[0.0], [0.0], [1.0]]).swapaxes(0, 1)
    count = np.where(known.any(axis=0), known.sum(axis=0), np.nan)
    total = np.hypot.reduce(se, axis=0)
    shares = np.divide(se, total, out=np.ones_like(se), where=total > 0) ** 2
    return Estimates(coef.sum(axis=0) / count, total / count, 1 / (shares**2 / df).sum(axis=0))
