"""Choose folds that resemble how the model will be used: by time, by group or shuffled."""

from contextlib import suppress
from typing import Any

import numpy as np

from shrinkpath.analysis.checks.check import Check
from shrinkpath.analysis.checks.probe import follow_each_other, probe
from shrinkpath.analysis.validation import Validation
from shrinkpath.design.options import DesignOptions
from shrinkpath.design.sample import Sample
from shrinkpath.encoding.messages import counted
from shrinkpath.encoding.table import Table
from shrinkpath.fitting.run import on_kept_rows
from shrinkpath.runtime.memory import TooLarge
from shrinkpath.tuning.copies import find_copies
from shrinkpath.tuning.folds import is_count


def choose_folds(
    table: Table, sample: Sample, options: DesignOptions, cv: Any, random_state: Any
) -> tuple[Validation, list[Check]]:
    """The user's own wish comes first. Otherwise the data decides, and a check says why."""
    if table.time is not None:
        if not is_count(cv) or table.groups is not None:
            raise ValueError(
                "time makes its own folds, so it goes with neither groups nor a splitter."
            )
        if cv < 2:
            raise ValueError(f"cv must be at least 2 folds, not {cv}.")
        return Validation.forward(sample, table.times(table.time), cv), []
    if not is_count(cv):
        splits = on_kept_rows(cv, table)
        return Validation.of("given", sample, splits, table.groups, random_state), []
    if table.has_groups:
        return Validation.of("groups", sample, cv, table.groups, random_state), []

    copies, checks = find_copies(sample, fewest=cv), []
    extra = 0 if table.stream is None else table.stream.n_copies
    if copies is not None:
        extra = sample.count - len(np.unique(copies[sample.rows]))
    validation = Validation.of("groups" if extra else "shuffled", sample, cv, copies, random_state)
    if extra:
        message = (
            f"{counted(extra, 'row')} of {sample.count:,} repeat another in every column, which "
            "cannot be chance. Each was held out together with its copies."
        )
        checks.append(Check("duplicates", [], message))
    return _by_date(table, validation, options, cv) or (validation, checks)


def _by_date(
    table: Table, shuffled: Validation, options: DesignOptions, cv: int
) -> tuple[Validation, list[Check]] | None:
    """Forward folds, if a column of dates puts like residuals next to each other."""
    sample, dates = shuffled.dataset.sample, {}
    for name in table.dates:
        with suppress(ValueError):  # with blank or unclear dates, the rows have no order in time
            dates[name] = table.times(name)
    if not dates:
        return None
    try:
        outcome = probe(shuffled, options)[1]
    except TooLarge:
        return None
    rows, predicted = shuffled.predict(outcome.predictors)
    # Rows of one date are shuffled, as their order in the file says nothing about time.
    ties = np.random.default_rng(0).permutation(len(rows))
    for name, times in dates.items():
        order = np.lexsort((ties, times[rows]))
        if follow_each_other(sample.Y[rows] - predicted, order):
            with suppress(ValueError):  # too few dates to make folds of
                message = (
                    f"Errors run in streaks along {name!r}, so shuffled folds would flatter the "
                    "model. Each fold was predicted from earlier rows only."
                )
                check = Check("time", [name], message)
                return Validation.forward(sample, times, cv), [check]
    return None
