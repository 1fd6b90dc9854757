"""Solve wide problems on a few columns at a time, and prove that the rest stay out."""

import math
import sys
from collections.abc import Callable

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.stacked import StackedDesign
from shrinkpath.linalg.arrays import Vector
from shrinkpath.penalties.base import Penalty
from shrinkpath.solvers.kkt_check import Screen, StackedScreen, TiledScreen
from shrinkpath.solvers.problem import Fit, Fits, Solution, WorkingSet

_MOST_UNSCREENED_COLUMNS = 512
# A batch ends once this share of its candidates has entered: more, and outsiders would too.
_SHARE_THAT_ENTERS = 0.3
_FEWEST_FITS_PER_BATCH, _MOST_FITS_PER_BATCH = 12, 48

# (working set, start, solutions so far, most entries, most solutions) to the next solutions.
Solver = Callable[[WorkingSet, Fit, int, int, int], Solution]


def is_screened(design: Design) -> bool:
    wide = design.p > max(design.rank_bound, _MOST_UNSCREENED_COLUMNS)
    return wide or (not design.copyable and design.p > 0)


def solve_path(
    design: Design, penalty: Penalty, start: Fit, solver: Solver, count: int,
    working_set: type[WorkingSet] = WorkingSet,
) -> Solution:  # fmt: skip
    """Run `solver` until it has `count` solutions or reaches alpha 0."""
    thresholds = penalty.thresholds if is_screened(design) else None
    if thresholds is None:
        return solver(working_set(_compressed(design)), start, 0, sys.maxsize, count)

    tiled: type[StackedScreen | Screen]
    tiled = StackedScreen if isinstance(design, StackedDesign) else TiledScreen
    screen = (tiled if design.copyable else Screen)(design, penalty, thresholds)
    scores = penalty.screening_score(design.correlation[0], design.standardizer.norms)
    last, done, stride, accepted = start, 0, _MOST_FITS_PER_BATCH, list[Solution]()
    free = thresholds == 0
    active = np.logical_or(start.signs, free).nonzero()[0]
    chosen = working_set(design, penalty.whole_blocks(active))
    while done < count and not (done and last.alpha == 0):
        candidates = max(chosen.fewest_candidates, _candidates_beside(len(active)))
        size = min(len(active) + candidates, design.p)
        if size > design.most_held and (compressed := _compressed(design)) is not design:
            accepted.append(solver(WorkingSet(compressed), last, done, sys.maxsize, count - done))
            break
        scores[active] = np.inf
        columns = penalty.whole_blocks(np.argpartition(scores, -size)[-size:])
        chosen = working_set(design, columns, chosen)
        here = Fit(last.alpha, last.coef[chosen.columns], last.signs[chosen.columns])
        entries = int(_SHARE_THAT_ENTERS * candidates)
        batch = solver(chosen, here, done, entries, min(stride, count - done))
        good, scores = screen.check(chosen, batch.fits)
        # Fits past the first that fails are wasted, so aim a little beyond the last success.
        aim = good + good // 4 if good < len(batch.error) else stride * (1 + (good == stride))
        stride = min(max(aim, _FEWEST_FITS_PER_BATCH), _MOST_FITS_PER_BATCH)
        if good == 0:
            active = chosen.columns
            continue

        part = batch.fits.first(good)
        accepted.append(batch._replace(fits=part, error=batch.error[:good], df=batch.df[:good]))
        done += good
        last = Fit(part.alphas[-1], np.zeros(design.p), np.zeros(design.p))
        last.coef[chosen.columns], last.signs[chosen.columns] = part.coef[-1], part.signs[-1]
        active = np.logical_or(last.signs, free).nonzero()[0]
    return concatenate(accepted)


def _candidates_beside(active: int) -> int:
    """As many again, until their products cost more than starting another batch."""
    return max(min(active, 256), 3 * active // 5)


def _compressed(design: Design) -> Design:
    """The form in which to hold all columns. Rounding could make it disagree on which are real."""
    if design.most_held >= design.p:
        return design
    other = design.compress()
    same = np.array_equal(other.standardizer.columns, design.standardizer.columns)
    return other if same else design


def with_stepping_stones(top: float, alphas: Vector, fall: float) -> Vector:
    """`alphas`, and enough others that each is at least `fall` times the one before.

    Newton steps and working sets need a nearby solution. The stones also lead to the right one
    among the many exact fits of wide data at alpha 0.
    """
    if fall == 0:
        return alphas
    previous = np.minimum(np.concatenate(([top], alphas[:-1])), top)
    stones = [
        high * (low / high) ** (np.arange(1, steps) / steps)
        for far in (alphas < fall * previous).nonzero()[0]
        for high, low in [(previous[far], max(alphas[far], min(fall**40, 1e-12) * previous[far]))]
        for steps in [math.ceil(math.log(low / high, fall))]
    ]
    return -np.sort(-np.concatenate([alphas, *stones])) if stones else alphas


def concatenate(parts: list[Solution]) -> Solution:
    used = [np.flatnonzero(part.fits.signs.any(axis=0)) for part in parts]
    columns = np.unique(np.concatenate([p.columns[u] for p, u in zip(parts, used, strict=True)]))
    alphas = np.concatenate([part.fits.alphas for part in parts])
    arrays, row = np.zeros((3, len(alphas), len(columns))), 0
    for part, some in zip(parts, used, strict=True):
        places, rows = columns.searchsorted(part.columns[some]), len(part.error)
        for target, source in zip(arrays, part.fits[1:], strict=True):
            target[row : row + rows, places] = source.take(some, axis=1)
        row += rows
    error, df = np.hstack([(part.error, part.df) for part in parts])
    solvers = tuple(dict.fromkeys(name for part in parts for name in part.solvers))
    return Solution(columns, Fits(alphas, *arrays), error, df, solvers)
