"""The one function that runs a spec on a table."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from shrinkpath.design.dataset import Dataset
from shrinkpath.design.routing import Designs, whole_design
from shrinkpath.design.sample import OutOfRange, Sample
from shrinkpath.design.stream import unsplit
from shrinkpath.encoding.table import Table
from shrinkpath.fitting.intervals import residual_bands
from shrinkpath.fitting.spec import FitSpec, Tuning
from shrinkpath.runtime.threads import cores
from shrinkpath.tuning.choice import Choice, Plan, Trial, choose, fixed_choice
from shrinkpath.tuning.copies import find_copies
from shrinkpath.tuning.folds import Split, checked_pairs, is_count, make_folds


class FitResult(NamedTuple):
    """The chosen fit with its path and scores, and what they came from."""

    table: Table
    plan: Plan
    choice: Choice


def run(spec: FitSpec, table: Table, sample: Sample, intervals: bool = True) -> FitResult:
    """Tune and fit on `sample`: the table's own from `working_on`, or a variant of that."""
    if not spec.is_tuned:
        plan = spec.plan(table, single_fit=True)
        design = whole_design(unsplit(sample), plan.options)
        return FitResult(table, plan, fixed_choice(plan, design))
    plan = spec.plan(table)
    groups = groups_for(plan, spec.tuning, table, sample)
    dataset, splits = folds_for(plan, spec.tuning, table, sample, groups)
    (choice,) = choose(plan, Designs(dataset), [Trial(dataset.whole, splits)], groups)
    if intervals:
        choice.bands = residual_bands(plan, choice, dataset, splits)
    return FitResult(table, plan, choice)


def groups_for(plan: Plan, tuning: Tuning, table: Table, sample: Sample) -> Any:
    """The labels of rows that are held out together: the user's groups, or else copies."""
    own_folds = plan.criterion == "loo" or (plan.criterion == "cv" and is_count(tuning.cv))
    if table.groups is not None or not (own_folds and plan.is_tuned()):
        return table.groups
    return find_copies(sample, fewest=tuning.cv if plan.criterion == "cv" else 2)


def folds_for(
    plan: Plan, tuning: Tuning, table: Table, sample: Sample, groups: Any
) -> tuple[Dataset, list[Split]]:
    if not plan.needs_folds():
        return unsplit(sample), []
    return make_folds(sample, on_kept_rows(tuning.cv, table), groups, tuning.random_state)


def on_kept_rows(cv: Any, table: Table) -> Any:
    """Splits that the user wrote refer to their rows, of which some may have been left out."""
    kept = table.kept_rows
    if kept is None or table.source is None:
        return cv
    if len(getattr(cv, "test_fold", ())) > len(kept):  # scikit-learn's `PredefinedSplit`
        cv = list(cv.split())
    if isinstance(cv, str) or not isinstance(cv, Iterable):
        return cv
    return [
        tuple(kept.searchsorted(rows[np.isin(rows, kept)]) for rows in pair)
        for pair in checked_pairs(cv, table.source.n_rows)
    ]


@contextmanager
def working_on(table: Table, n_jobs: int | None) -> Iterator[Sample]:
    """Share out the cores, and name the column if the pass over the data meets a bad value."""
    try:
        with cores(n_jobs):
            yield table.sample()
    except OutOfRange as error:
        column = error.column
    else:
        return
    table.refuse_non_finite()
    name = [*table.encoding.names, *table.response_names * table.Y.shape[1]][column]
    raise ValueError(f"The values of {name!r} are too large or too small to square. Rescale them.")
