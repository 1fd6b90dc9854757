"""Solve wide problems on a few columns at a time, and prove that the rest stay out."""

import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import Vector
from shrinkpath.solvers.kkt_check import screen_for
from shrinkpath.solvers.problem import Fit, Fits, Penalty, Solution, WorkingSet

_MOST_UNSCREENED_COLUMNS = 512
# A batch ends once this share of its candidates has entered: more, and outsiders would too.
_SHARE_THAT_ENTERS = 0.3
_FEWEST_FITS_PER_BATCH, _MOST_FITS_PER_BATCH = 12, 48


class Batch(NamedTuple):
    fits: Fits
    """On the columns of the working set."""
    error: Vector
    df: Vector


# (working set, start, solutions so far, most entries, most solutions) to the next solutions.
Solver = Callable[[WorkingSet, Fit, int, int, int], Batch]


def is_screened(design: Design) -> bool:
    wide = design.p > max(design.rank_bound, _MOST_UNSCREENED_COLUMNS)
    return wide or (not design.copyable and design.p > 0)


def solve_path(
    design: Design,
    penalty: Penalty,
    start: Fit,
    solver: Solver,
    count: int,
    ends_at_zero: bool,
    working_set: type[WorkingSet] = WorkingSet,
) -> Solution:
    """Run `solver` until it has `count` solutions or, if `ends_at_zero`, reaches alpha 0."""
    if not is_screened(design):
        chosen = WorkingSet(design)
        return Solution(chosen.columns, *solver(chosen, start, 0, sys.maxsize, count))

    screen = screen_for(design, penalty)
    active = np.flatnonzero((start.signs != 0) | (penalty.factors == 0))
    promise = screen.promise(design.correlation[0] / design.standardizer.norms)
    chosen, last, done, accepted = working_set(design, active, None), start, 0, []
    stride = _MOST_FITS_PER_BATCH
    while done < count and not (ends_at_zero and done and last.alpha == 0):
        candidates = max(chosen.fewest_candidates, len(active))
        promise[active] = np.inf
        size = min(len(active) + candidates, design.p)
        chosen = working_set(design, np.argpartition(promise, -size)[-size:], chosen)
        here = Fit(last.alpha, last.coef[chosen.columns], last.signs[chosen.columns])
        entries = int(_SHARE_THAT_ENTERS * candidates)
        batch = solver(chosen, here, done, entries, min(stride, count - done))
        fits = batch.fits
        good, promise = screen.check(chosen, fits)
        # Fits past the first that fails are wasted, so aim a little beyond the last success.
        if good < len(batch.error):
            stride = max(good + good // 4, _FEWEST_FITS_PER_BATCH)
        elif good == stride:
            stride *= 2
        stride = min(stride, _MOST_FITS_PER_BATCH)
        if good == 0:
            active = chosen.columns
            continue

        part = Fits(*(array[:good] for array in fits))
        accepted.append(Solution(chosen.columns, part, batch.error[:good], batch.df[:good]))
        done += good
        last = Fit(part.alphas[-1], np.zeros(design.p), np.zeros(design.p))
        last.coef[chosen.columns], last.signs[chosen.columns] = part.coef[-1], part.signs[-1]
        active = np.flatnonzero((last.signs != 0) | (penalty.factors == 0))
    return concatenate(accepted)


def concatenate(parts: list[Solution]) -> Solution:
    used = [np.flatnonzero(part.fits.signs.any(axis=0)) for part in parts]
    columns = np.unique(np.concatenate([p.columns[u] for p, u in zip(parts, used, strict=True)]))
    alphas = np.concatenate([part.fits.alphas for part in parts])
    arrays, row = np.zeros((3, len(alphas), len(columns))), 0
    for part, some in zip(parts, used, strict=True):
        places, rows = columns.searchsorted(part.columns[some]), len(part.error)
        for target, source in zip(arrays, part.fits[1:], strict=True):
            target[row : row + rows, places] = source[:, some]
        row += rows
    error = np.concatenate([part.error for part in parts])
    return Solution(columns, Fits(alphas, *arrays), error, np.concatenate([p.df for p in parts]))
