"""Least angle regression (ESL 3.4.4), and the knots of the lasso."""

import sys
from dataclasses import dataclass

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.dataset import Dataset
from shrinkpath.linalg.arrays import Vector
from shrinkpath.methods.path import DesignPath, Method
from shrinkpath.penalties.base import Penalty
from shrinkpath.penalties.elastic_net import ElasticNetPenalty
from shrinkpath.solvers.homotopy import lars_homotopy
from shrinkpath.solvers.problem import Fit, Solution, WorkingSet
from shrinkpath.solvers.working_set import solve_path

_FEWEST_THREADED_ROWS, _FEWEST_THREADED_CELLS = 150, 2**20


@dataclass(frozen=True)
class LeastAngle(Method):
    lasso: bool = False

    def work(self, dataset: Dataset) -> float:
        return homotopy_work(dataset)

    def first_values(self, design: Design, count: int) -> Vector:
        return np.arange(count, dtype=float)

    def path(self, design: Design, values: Vector | None = None) -> DesignPath:
        return self._path(design, values, with_errors=True)

    def fold_paths(self, design: Design, values: Vector) -> list[DesignPath]:
        return [self._path(design, values, with_errors=False)]

    def _path(self, design: Design, values: Vector | None, with_errors: bool) -> DesignPath:
        steps = sys.maxsize - 1 if values is None else int(values[-1])
        penalty = ElasticNetPenalty(np.ones(design.p))
        columns, fits, error, df, solvers = knots(design, penalty, self.lasso, steps, with_errors)
        # Each step begins with one column entering (+1) or leaving (-1).
        change = np.diff(fits.signs != 0, axis=0).nonzero()[1]
        entered = fits.signs[np.arange(1, len(change) + 1), change] != 0
        per_fit = {
            "alpha": fits.alphas,
            "moved": np.concatenate(([-1], design.standardizer.columns[columns[change]])),
            "move": np.concatenate(([0], np.where(entered, 1, -1))),
        }
        counts = np.arange(len(error), dtype=float)
        path = DesignPath(counts, columns, fits.coef[:, None], error, df, per_fit, solvers=solvers)
        return path.at_counts(values)


def homotopy_work(dataset: Dataset) -> float:
    """On a small wide table a path is mostly Python, which threads would only slow."""
    n, p = dataset.sample.X.shape
    is_small = n < _FEWEST_THREADED_ROWS and n * p < _FEWEST_THREADED_CELLS
    return 0.0 if is_small and n < p else dataset.fit_work


def knots(
    design: Design,
    penalty: Penalty,
    drops: bool,
    steps: int = sys.maxsize - 1,
    with_errors: bool = True,
) -> Solution:
    """The start of the path and the end of each of its first `steps` steps."""

    def solver(chosen: WorkingSet, start: Fit, done: int, entries: int, most: int) -> Solution:
        fits = lars_homotopy(
            *(chosen, penalty, start, None),
            most_entries=entries,
            most_fits=most,
            drops=drops,
            resumed=done > 0,
        )
        df = np.count_nonzero(fits.coef if drops else fits.signs, axis=1).astype(float)
        error = chosen.errors(fits.coef) if with_errors else np.full(len(df), np.nan)
        return Solution(chosen.columns, fits, error, df, ("lars_homotopy",))

    return solve_path(design, penalty, Fit.of(*penalty.null_fit(design)), solver, steps + 1)
