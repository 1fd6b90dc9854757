"""Least angle regression (ESL 3.4.4), and the knots of the lasso."""

import sys
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import NOISE, Vector
from shrinkpath.methods.path import DesignPath, Method
from shrinkpath.solvers.homotopy import trace
from shrinkpath.solvers.problem import Fit, Penalty, Solution, WorkingSet
from shrinkpath.solvers.working_set import Batch, solve_path


@dataclass(frozen=True)
class LeastAngle(Method):
    lasso: bool = False

    def path(self, design: Design, values: Vector | None = None) -> DesignPath:
        steps = sys.maxsize - 1 if values is None else int(values[-1])
        columns, fits, error, df = knots(design, Penalty(np.ones(design.p)), self.lasso, steps)
        # Each step begins with one column entering (+1) or leaving (-1).
        change = np.diff(fits.signs != 0, axis=0).nonzero()[1]
        entered = fits.signs[np.arange(1, len(change) + 1), change] != 0
        per_fit = {
            "alpha": fits.alphas,
            "moved": np.concatenate(([-1], design.standardizer.columns[columns[change]])),
            "move": np.concatenate(([0], np.where(entered, 1, -1))),
        }
        counts = np.arange(len(error), dtype=float)
        return DesignPath(counts, columns, fits.coef[:, None], error, df, per_fit).at_counts(values)


def knots(design: Design, penalty: Penalty, drops: bool, steps: int = sys.maxsize - 1) -> Solution:
    """The start of the path and the end of each of its first `steps` steps."""

    def solver(chosen: WorkingSet, start: Fit, done: int, entries: int, most: int) -> Batch:
        fits = trace(
            *(chosen, penalty, start, None),
            most_entries=entries,
            most_fits=most,
            drops=drops,
            resumed=done > 0,
        )
        df = np.count_nonzero(fits.coef if drops else fits.signs, axis=1).astype(float)
        return Batch(fits, chosen.errors(fits.coef), df)

    return solve_path(design, penalty, path_start(design, penalty), solver, steps + 1, True)


def path_start(design: Design, penalty: Penalty) -> Fit:
    """The fit that every large penalty gives, with the smallest such lasso penalty."""
    coef, factors = np.zeros(design.p), penalty.factors
    if factors.all():
        gradient = design.correlation[0]
    else:
        free = np.flatnonzero(factors == 0)
        columns = design.take(free) / design.standardizer.norms[free]
        weights = nnls(columns, design.Y[0], maxiter=100 * len(free))[0]
        weights[weights <= 10 * NOISE * np.sqrt(design.variance[0])] = 0.0
        coef[free] = weights / design.standardizer.norms[free]
        gradient = design.correlate(design.Y - columns @ weights)[0]
        factors = np.where(factors == 0, np.inf, factors)
    pull = gradient if penalty.positive else np.abs(gradient)
    real = pull > (NOISE * np.sqrt(design.variance[0])) * design.standardizer.norms
    return Fit(float((pull / factors).max(where=real, initial=0.0)), coef, np.sign(coef))
