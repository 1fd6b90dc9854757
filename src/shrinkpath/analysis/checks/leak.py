"""Columns that nearly reproduce the response, which is seldom known before the response is."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from shrinkpath.analysis.checks.check import Check, Evidence
from shrinkpath.analysis.checks.probe import probe
from shrinkpath.design.dataset import Dataset
from shrinkpath.design.options import DesignOptions
from shrinkpath.design.routing import Designs
from shrinkpath.design.sample import Sample
from shrinkpath.encoding.messages import listed
from shrinkpath.families.gaussian import GAUSSIAN
from shrinkpath.linalg.arrays import Matrix
from shrinkpath.methods.path import NotApplicable
from shrinkpath.methods.stepwise import Forward
from shrinkpath.runtime.memory import TooLarge

# The share of the variance below which one term, two, three, four or five reproduce the response.
_LEFT_BY_SIZE = np.array([1e-3, 1e-4, 1e-5, 1e-8, 1e-8])
# Series that trend together agree far more closely than other columns do.
_STRICTER_IN_TIME = 0.01
# A model that leaves more than this share of the variance has found no leak.
_SUSPICIOUS = 0.05
_MOST_LEAKS = 5
# With fewer rows, a column may split them by chance, or by being a good input.
_FEWEST_PER_SIDE = 100


def reproducing(evidence: Evidence) -> list[Check]:
    (table, plan, choice), validation = evidence.result, evidence.validation
    sample, sources = validation.dataset.sample, []
    held_out, error = evidence.residuals, evidence.error

    def of(Y: Matrix) -> Designs:
        return Designs(Dataset(replace(sample, Y=Y, family=GAUSSIAN, offset=None)))

    if held_out is not None and not sample.is_least_squares:
        error = np.mean((held_out.observed - held_out.predicted) ** 2) * sample.Y.shape[1]
    if error < _SUSPICIOUS * (choice.design.standardizer.response_norms**2).sum():
        sources.append(validation.designs if sample.is_least_squares else of(sample.Y))
    if table.log_target and evidence.residuals is not None:
        sources.append(of(np.exp(sample.Y)))
    if sample.Y.shape[1] > 1 and held_out is not None:
        alone = (sample.Y[:, [response]] for response in range(min(sample.Y.shape[1], 10)))
        sources = list(map(of, alone))
    elif sample.Y.shape[1] > 1:
        return []

    limits = _LEFT_BY_SIZE * (_STRICTER_IN_TIME if _trends(evidence) else 1.0)
    leaking = _telling_zeros_apart(sample) if held_out is not None else []
    with suppress(TooLarge):
        for designs in sources:
            for _ in range(_MOST_LEAKS):
                if not (found := _next_leak(designs, leaking, limits)):
                    break
                leaking += found
    if not leaking:
        return []
    terms = sample.structure.terms
    names = [table.encoding.term_names[term] for term in np.unique(terms[leaking])]
    keep = tuple(column for column in plan.options.keep if column not in leaking)
    options = DesignOptions(plan.options.fit_intercept, keep=keep, exclude=tuple(sorted(leaking)))
    without = None
    with suppress(NotApplicable, TooLarge):
        without = validation.mean(probe(validation, options, plan.metric)[1].errors)
    verb, they_are, them = (
        ("reproduce", "they are", "them") if names[1:] else ("reproduces", "it is", "it")
    )
    message = (
        f"{listed(names)} nearly {verb} the response. Unless {they_are} known when you predict, "
        f"leave {them} out."
    )
    return [Check("leak", names, message, without)]


def _telling_zeros_apart(sample: Sample) -> list[int]:
    """Columns that show by themselves whether there was an event, as a claim's cost does."""
    if sample.family.link_name == "identity" or sample.Y.shape[1] > 1 or sample.is_sparse:
        return []
    events = sample.Y[sample.rows, 0] > 0
    sides = sample.rows[events], sample.rows[~events]
    if min(map(len, sides)) < _FEWEST_PER_SIDE:
        return []
    columns = np.arange(sample.X.shape[1])
    # A few rows rule out nearly every column.
    for most in (_FEWEST_PER_SIDE, None):
        some, none = (sample.submatrix(rows[:most], columns) for rows in sides)
        apart = (some.min(axis=0) > none.max(axis=0)) | (some.max(axis=0) < none.min(axis=0))
        columns = columns[apart]
    return columns[:_MOST_LEAKS].tolist()


def _trends(evidence: Evidence) -> bool:
    """Whether the response changes slowly from row to row, without being sorted."""
    if evidence.validation.kind == "time" or evidence.residuals is None:
        return evidence.validation.kind == "time"
    y = evidence.residuals.observed[:, 0]
    steps = np.diff(y)
    return bool(steps.min() < 0 < steps.max() and steps.var() < 0.05 * y.var())


def _next_leak(designs: Designs, known: list[int], limits: np.ndarray) -> list[int]:
    """The columns of the fewest other terms that reproduce the response, if any do."""
    options = DesignOptions(exclude=tuple(sorted(known)), every_level=False)
    design = designs.of(designs.dataset.whole, options)
    if not design.variance[0] or not design.p:
        return []
    path = Forward(len(limits)).path(design)
    # Nearly as many columns as rows reproduce anything.
    exact = (path.error[1:] < limits[: len(path.df) - 1] * design.variance[0]) & (
        path.df[1:] < design.n / 4
    )
    if not exact.any():
        return []
    effects = path.coef[1 + exact.argmax(), 0] * design.standardizer.norms[path.columns]
    needed = path.columns[np.abs(effects) > 1e-3 * np.sqrt(design.variance[0])]
    return np.flatnonzero(np.isin(design.sample.structure.terms, design.terms[needed])).tolist()
