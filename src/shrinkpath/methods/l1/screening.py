"""Solve wide problems on a few columns at a time, and prove that the rest stay out."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import Indices, Matrix, SingleMatrix, Vector
from shrinkpath.linalg.threads import parallel_map
from shrinkpath.methods.l1.problem import NOISE, Fit, Fits, Penalty, WorkingSet

_MOST_UNSCREENED_COLUMNS = 512
_FEWEST_CANDIDATES = 128
# A batch ends once this share of its candidates has entered: more, and outsiders would too.
_SHARE_THAT_ENTERS = 0.3
_MOST_FITS_PER_BATCH = 48
_BLOCK_COLUMNS = 2048
_SINGLE_EPSILON = 2.0**-24


class Batch(NamedTuple):
    fits: Fits
    """On the columns of the working set."""
    error: Vector
    df: Vector


class Solution(NamedTuple):
    columns: Indices
    fits: Fits
    error: Vector
    df: Vector


# (working set, start, solutions so far, most entries, most solutions) to the next solutions.
Solver = Callable[[WorkingSet, Fit, int, int, int], Batch]


def solve_path(
    design: Design, penalty: Penalty, start: Fit, solver: Solver, count: int, ends_at_zero: bool
) -> Solution:
    """Run `solver` until it has `count` solutions or, if `ends_at_zero`, reaches alpha 0."""
    if design.p <= max(design.Y.shape[1], _MOST_UNSCREENED_COLUMNS):
        chosen = WorkingSet(design)
        return Solution(chosen.columns, *solver(chosen, start, 0, np.iinfo(np.int64).max, count))

    screen = _Screen(design, penalty)
    active = np.flatnonzero((start.signs != 0) | (penalty.factors == 0))
    chosen = WorkingSet(design, active)
    promise = screen.pulls(chosen.residuals(start.coef[None, active]))[0]
    last, done, accepted = start, 0, []
    while done < count and not (ends_at_zero and done and last.alpha == 0):
        candidates = max(_FEWEST_CANDIDATES, len(active))
        promise[active] = np.inf
        size = min(len(active) + candidates, design.p)
        chosen = WorkingSet(design, np.argpartition(promise, -size)[-size:], chosen)
        here = Fit(last.alpha, last.coef[chosen.columns], last.signs[chosen.columns])
        entries = int(_SHARE_THAT_ENTERS * candidates)
        batch = solver(chosen, here, done, entries, min(_MOST_FITS_PER_BATCH, count - done))

        fits = batch.fits
        pulls = screen.pulls(chosen.residuals(fits.coef))
        inside = pulls[:, chosen.columns]
        pulls[:, chosen.columns] = 0.0
        broken = pulls.max(axis=1) > fits.alphas * (penalty.l1_ratio / screen.unit)
        pulls[:, chosen.columns] = inside
        good = int(broken.argmax()) if broken.any() else len(broken)
        promise = pulls[min(good, len(broken) - 1)]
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


class _Screen:
    """Bounds every column's gradient from above, in single precision."""

    def __init__(self, design: Design, penalty: Penalty) -> None:
        self.columns = design.unit_columns()
        self.positive = penalty.positive
        factors = penalty.factors
        reach = np.divide(design.basis.norms, factors, out=np.zeros(design.p), where=factors > 0)
        self.y_norm = float(np.sqrt(design.variance[0])) or 1.0
        largest = reach.max() or 1.0
        self.reach = (reach / largest).astype(np.float32)
        self.unit = self.y_norm * largest
        # The worst that rounding can do to an inner product of unit vectors.
        self.margin = (len(self.columns) + 8) * _SINGLE_EPSILON

    def pulls(self, residuals: Matrix) -> SingleMatrix:
        """For each residual and column, at least |gradient| / factor less noise, over `unit`."""
        residuals = residuals / self.y_norm
        slack = self.margin * np.linalg.norm(residuals, axis=1, keepdims=True) - 50 * NOISE
        single, single_slack = residuals.astype(np.float32), slack.astype(np.float32)
        pulls = np.empty((len(residuals), len(self.reach)), dtype=np.float32)

        def block(start: int) -> None:
            at = slice(start, start + _BLOCK_COLUMNS)
            products = single @ self.columns[:, at]
            if not self.positive:
                np.abs(products, out=products)
            products += single_slack
            np.multiply(products, self.reach[at], out=pulls[:, at])

        starts = range(0, len(self.reach), _BLOCK_COLUMNS)
        parallel_map(block, starts, self.columns.size * (len(residuals) + 8) / 2)
        return pulls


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
