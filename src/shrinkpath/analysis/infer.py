"""Intervals and p-values that stay valid although the data chose the model."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from shrinkpath.analysis.inference import Inference
from shrinkpath.analysis.refit import Refit, Refitter, average
from shrinkpath.analysis.selection import Selector, Units, generators, read_for
from shrinkpath.analysis.stability import MOST_RESAMPLES
from shrinkpath.design.sample import Sample, dense
from shrinkpath.encoding.arguments import columns_of
from shrinkpath.encoding.messages import counted, listed
from shrinkpath.encoding.numeric import require_one_response
from shrinkpath.encoding.table import Table
from shrinkpath.estimators import parameters
from shrinkpath.estimators.base import Estimator
from shrinkpath.estimators.elastic_net import Lasso
from shrinkpath.fitting.run import working_on
from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.methods.wald import Estimates
from shrinkpath.runtime.lazy import lazy
from shrinkpath.runtime.progress import tracked_map

METHODS = ("split", "multi-split", "double-selection")
_FEWEST_UNITS = 8
_N_SPLITS = 50
# Pooling searches the quantiles of the p-values from this one up (Meinshausen et al., 2009).
_LOWEST_QUANTILE = 0.05


def infer(
    estimator: Estimator,
    X: Any,
    y: Any = None,
    *,
    method: str | None = None,
    level: float = 0.95,
    n_splits: int = _N_SPLITS,
    sample_weight: Any = None,
    groups: Any = None,
    offset: Any = None,
    exposure: Any = None,
    categorical: Any = None,
    random_state: Any = 0,
) -> Inference:
    """Intervals and p-values for the terms that `estimator` selects, or for those it keeps.

    The estimator only selects, with its own tuning. The figures come from an unpenalised fit of
    its family, with standard errors that allow unequal noise and dependence within `groups`, on the
    rows that are complete in the fitted terms. The data is read as by `compare`, and the result
    states its assumptions. The multinomial family is refused.

    Parameters
    ----------
    estimator : Estimator
        It is left as it is. Its `n_jobs` sets the number of threads.
    X, y, sample_weight, groups
        As in `Estimator.fit`, with one response.
    method : {"split", "multi-split", "double-selection"}, optional
        "split" selects on a random half of the rows and estimates on the other half.
        "multi-split" pools the p-values of many such splits, so that no one split decides, and
        adjusts them for the number of terms. "double-selection" estimates the effects of the
        estimator's `keep` columns, adjusted for whatever predicts them or y; each half of the rows
        selects for the other. It is the default if there are such columns, and "split" otherwise.
        It needs squared error.
    level : float, default 0.95
        Of the intervals. For "multi-split", the plot marks the p-value 1 - level.
    n_splits : int, default 50
        For "multi-split".
    offset, exposure
        As in `FamilyEstimator.fit`.
    categorical : list of str, optional
        Columns to take as categories whatever they hold.
    random_state : int, default 0
        Trying seeds until the answer pleases is selection again.

    Examples
    --------
    >>> import shrinkpath as sp
    >>> from sklearn.datasets import load_diabetes
    >>> frame = load_diabetes(as_frame=True, scaled=False).frame
    >>> table = sp.infer(sp.Lasso(keep=["bmi"]), frame, "target").to_frame()
    >>> bool(4 < table["lower"][0] < table["upper"][0] < 8)
    True
    """
    table = read_for(estimator, X, y, sample_weight, groups, categorical, offset, exposure)
    return infer_on_table(estimator, table, method, level, n_splits, random_state)


def infer_on_table(
    estimator: Estimator,
    table: Table,
    method: str | None,
    level: float,
    n_splits: int,
    random_state: Any,
) -> Inference:
    """`infer`, for data that is already encoded."""
    selector = Selector.of(estimator, table)
    table = selector.table
    if table.family.name == "multinomial":
        raise ValueError(
            "infer gives one coefficient for each column, but a multinomial model has one for each "
            'class too. Set one class against the rest, with family="binomial".'
        )
    require_one_response(table.Y.shape[1])
    level = parameters.level(level)
    n_splits = parameters.count("n_splits", n_splits, 1, MOST_RESAMPLES)
    kept = columns_of(table.encoding, estimator.keep)
    if method is None:
        method = "double-selection" if len(kept) else "split"
    if parameters.option("method", method, METHODS) == "double-selection" and not len(kept):
        raise ValueError("Double selection is for the columns of interest: name them in keep.")
    if method == "double-selection" and not table.is_least_squares:
        raise ValueError(
            "Double selection guards against omitted columns only for squared error without an "
            'offset. Use method="split", which has intervals for the kept columns too.'
        )
    if method != "multi-split" and n_splits != _N_SPLITS:
        raise ValueError(
            f'The number of splits is for "multi-split", but the method is {method!r}.'
        )

    with working_on(table, selector.spec.n_jobs) as sample:
        units = Units(sample, table.groups)
        if units.count < _FEWEST_UNITS:
            raise ValueError(
                f"infer needs {_FEWEST_UNITS} or more independent {units.noun}s, not {units.count}."
            )
        study = _Study(table, units, selector, kept, float(level))
        if method == "split":
            finding = study.split(generators(random_state, 1)[0])
        elif method == "multi-split":
            finding = study.multi_split(generators(random_state, n_splits))
        else:
            finding = study.double_selection(generators(random_state, 1)[0])

    independence = (
        f"Assumes that {units.noun}s are independent draws from one population. The noise need "
        "not be normal or of equal size, but then the figures are approximate in small samples."
    )
    title = (
        f"Inference for {table.response_names[0]} ({method}): {estimator.title}, "
        f"{counted(len(sample.rows), 'row')}"
    )
    return Inference(
        *(method, float(level), finding.table, finding.model_terms, finding.deviations),
        assumptions=[*finding.assumptions, independence],
        title=title,
        notes=[*table.notes, *finding.notes],
        library=table.encoding.library,
    )


def pool(p_values: Matrix) -> Vector:
    """One p-value from each column's many, however they depend on each other."""
    count = len(p_values)
    first = math.ceil(_LOWEST_QUANTILE * count)
    shares = np.arange(first, count + 1) / count
    best = (np.sort(p_values, axis=0)[first - 1 :] / shares[:, None]).min(axis=0)
    return np.minimum(1.0, (1 - math.log(_LOWEST_QUANTILE)) * best)


class _Finding(NamedTuple):
    table: dict[str, list[Any]]
    model_terms: list[str]
    deviations: Vector
    notes: list[str]
    assumptions: list[str]


def _note_incomplete(used: int, offered: int) -> list[str]:
    note = f"The figures come from the {used:,} of {offered:,} rows that lack none of the terms."
    return [note] if used < offered else []


@dataclass(frozen=True)
class _Study:
    table: Table
    units: Units
    selector: Selector
    kept: Indices
    level: float

    @property
    def sample(self) -> Sample:
        return self.units.sample

    @lazy
    def refitter(self) -> Refitter:
        intercept = self.selector.options.fit_intercept
        return Refitter(self.table.encoding, self.units, self.kept, intercept)

    def split(self, rng: np.random.Generator) -> _Finding:
        refit, n_testing = self._split_once(rng)
        family = self.sample.family
        fitted = "least squares" if family.name == "gaussian" else f"an unpenalised {family} model"
        notes = [
            f"Selected {counted(len(refit.terms), 'term')} on "
            f"{counted(len(self.sample.rows) - n_testing, 'row')}, and fitted {fitted} on "
            f"the other {n_testing:,}.",
            *_note_incomplete(refit.n_rows, n_testing),
        ]
        if len(refit.trimmed):
            which = "more" if refit.skipped_stronger else "weaker ones"
            names = listed(self._term_names(refit.trimmed))
            notes.append(f"Left out {len(refit.trimmed):,} {which}, for want of rows: {names}.")
        meaning = (
            "Each coefficient is that of the best linear predictor from the terms listed, which "
            "need not be the true model. Intervals and p-values hold one at a time, with no "
            'adjustment for their number. Another split selects other terms: "multi-split" pools '
            "many."
        )
        columns = np.sort(refit.columns)
        return self._intervals(columns, refit.of(columns), refit.terms, notes, meaning)

    def multi_split(self, rngs: list[np.random.Generator]) -> _Finding:
        work = len(rngs) * self.selector.work(self.sample)
        refits, n_testing = zip(*tracked_map("Splits", self._split_once, rngs, work), strict=True)
        term_of = self.sample.structure.terms
        seen, counts = np.unique(np.concatenate([r.terms for r in refits]), return_counts=True)
        adjusted = np.ones((len(refits), len(seen)))
        for row, refit in zip(adjusted, refits, strict=True):
            if refit.skipped_stronger:  # the weaker terms could take its credit
                continue
            p_values = refit.estimates.p_values
            bonferroni = p_values * np.isfinite(p_values).sum()
            np.fmin.at(row, seen.searchsorted(term_of[refit.columns]), bonferroni)
        pooled = pool(adjusted)
        order = np.lexsort((-counts, pooled))
        table = {
            "term": self._term_names(seen[order]),
            "frequency": (counts[order] / len(refits)).tolist(),
            "p": pooled[order].tolist(),
        }
        notes = [f"Selected on one half and tested on the other, {counted(len(refits), 'time')}."]
        notes += _note_incomplete(
            sum(r.n_rows for r in refits) // len(rngs), sum(n_testing) // len(rngs)
        )
        if trimmed := sum(len(r.trimmed) > 0 and not r.skipped_stronger for r in refits):
            notes.append(f"In {trimmed:,} of them, only the strongest terms had rows enough.")
        if void := [refit.trimmed[0] for refit in refits if refit.skipped_stronger]:
            names = listed(self._term_names(np.unique(void)))
            notes.append(f"{len(void):,} of them count as p = 1, with too few rows for {names}.")
        size = f"{1 - self.level:g}"
        assumptions = [
            "p is adjusted for all terms together: the chance that any term without an effect gets "
            f"p below {size} is at most {size}. A term that no split selected has p = 1. "
            "frequency: the share of splits that tested the term.",
            "Assumes a linear model, and that the selection on half of the rows includes the terms "
            "that matter. Where it misses one, a term correlated with it can take the credit.",
        ]
        return _Finding(table, [], np.empty(0), notes, assumptions)

    def double_selection(self, rng: np.random.Generator) -> _Finding:
        """Each half is adjusted for what the other selects.

        On the same rows, a tuned selection picks up the noise too: 95% intervals then cover 80%.
        """
        sample, term_of = self.sample, self.sample.structure.terms
        interest = np.setdiff1d(self.kept, self.refitter.references)
        interest = np.setdiff1d(interest, sample.structure.indicators)
        # The estimator's own penalty, size or sign limit would be meant for y, not for a column.
        options = self.selector.options
        lasso = Lasso(fit_intercept=options.fit_intercept, cv=min(10, self.units.count // 2)).spec()
        of_columns = replace(self.selector, spec=lasso).without([*self.kept, *options.exclude])
        targets = [(self.selector, sample)] + [
            (of_columns, replace(sample, Y=dense(sample.X[:, [column]]))) for column in interest
        ]
        halves, seed = self.units.draw(self.units.count // 2, rng), rng.integers(2**63)

        def select(task: tuple[Indices, Selector, Sample]) -> Vector:
            rows, selector, target = task
            return selector.strengths_on(target, rows, seed) / (target.Y[rows].std() or 1.0)

        tasks = [(rows, *target) for rows in halves for target in targets]
        found = tracked_map("Selections", select, tasks, len(tasks) * self.selector.work(sample))
        strengths = np.reshape(found, (2, len(targets), -1)).max(axis=1)
        refits = [self.refitter.refit(strengths[k], halves[1 - k], trim=False) for k in (0, 1)]
        estimates = average([refit.of(interest) for refit in refits])

        terms = np.union1d(refits[0].terms, refits[1].terms)
        controls = self._term_names(np.setdiff1d(terms, term_of[self.kept]))
        notes = [
            "Adjusted each half of the rows for the terms that predict the response or a kept "
            f"column in the other half, and averaged. Those were: {listed(controls) or 'none'}."
        ]
        notes += _note_incomplete(sum(refit.n_rows for refit in refits), len(sample.rows))
        if short := [refit.trimmed for refit in refits if len(refit.trimmed)]:
            names = listed(self._term_names(np.unique(np.concatenate(short))))
            notes.append(
                f"One half has too few rows to adjust for {names}, so the other is used alone."
                if len(short) == 1
                else f"No interval: there are too few rows to adjust for {names}. Merge rare "
                "levels, leave out inputs that many rows lack, or select fewer terms."
            )
        meaning = (
            "Each coefficient is the column's effect with all other inputs held fixed. Assumes "
            "that the kept columns were named before seeing the response, that effects are "
            "linear, and that few inputs, compared with the number of rows, predict the response "
            "or the kept columns. It is a causal effect only if no confounder is missing."
        )
        return self._intervals(interest, estimates, terms, notes, meaning)

    def _split_once(self, rng: np.random.Generator) -> tuple[Refit, int]:
        """And the number of rows that were set aside for it."""
        choosing, testing = self.units.draw(self.units.count // 2, rng)
        strengths = self.selector.strengths_on(self.sample, choosing, rng)
        return self.refitter.refit(strengths, testing, trim=True), len(testing)

    def _intervals(
        self, columns: Indices, estimates: Estimates, terms: Indices, notes: list[str], meaning: str
    ) -> _Finding:
        names, margin = self.table.encoding.names, estimates.margin(self.level)
        table = {
            "term": [names[column] for column in columns],
            "coef": estimates.coef.tolist(),
            "se": estimates.se.tolist(),
            "lower": (estimates.coef - margin).tolist(),
            "upper": (estimates.coef + margin).tolist(),
            "p": estimates.p_values.tolist(),
        }
        blank = [names[column] for column in columns[np.isnan(estimates.se)]]
        if blank and not notes[-1].startswith("No interval"):
            separates = (
                "" if self.sample.family.link_name == "identity" else "separates some rows, "
            )
            notes.append(
                f"No interval for {listed(blank)}: in the rows used, each is constant, depends on "
                f"other columns, {separates}or rests on one {self.units.noun}."
            )
        term_of, references = self.sample.structure.terms, self.refitter.references
        references = references[np.isin(term_of[references], term_of[columns])]
        if len(references):
            notes.append(f"Levels are measured from {listed(names[j] for j in references)}.")
        meaning = f"lower, upper: a {100 * self.level:g}% confidence interval. {meaning}"
        deviations = self.sample.submatrix(self.sample.rows, columns).std(axis=0)
        return _Finding(table, self._term_names(terms), deviations, notes, [meaning])

    def _term_names(self, terms: Indices) -> list[str]:
        return [self.table.encoding.term_names[term] for term in terms]
