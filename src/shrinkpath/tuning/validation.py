"""Cross-validation: refit on each training set and measure the error on the held-out one."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from shrinkpath.design.base import Design
from shrinkpath.design.dataset import Dataset, RowSubset
from shrinkpath.design.options import DesignOptions
from shrinkpath.design.routing import Designs
from shrinkpath.linalg.arrays import Matrix, Vector
from shrinkpath.methods.path import DesignPath, Method
from shrinkpath.runtime.progress import tracked_map
from shrinkpath.tuning.criteria import exact_fit_error
from shrinkpath.tuning.folds import Split, partition, units
from shrinkpath.tuning.metrics import HeldOut, Metric
from shrinkpath.tuning.scores import Scores, mean_and_se

Result = TypeVar("Result")


def map_splits(
    dataset: Dataset,
    splits: Sequence[Split],
    function: Callable[[RowSubset, list[int]], list[Result]],
    fit_work: float | None = None,
    beside: Sequence[Callable[[], object]] = (),
) -> list[Result]:
    """A result per split. `function` gets each training set with the splits that use it.

    The work `beside` shares the cores with them, and starts first.
    """
    sharing: dict[object, list[int]] = {}
    for position, split in enumerate(splits):
        sharing.setdefault(split.train.key, []).append(position)
    tasks = list(sharing.values())
    work = len(tasks) * (dataset.fit_work if fit_work is None else fit_work)
    fits = [partial(function, splits[task[0]].train, task) for task in tasks]
    calls: list[Callable[[], Any]] = [*beside, *fits]
    found = tracked_map("Folds", lambda call: call(), calls, work)[len(beside) :]
    results = {
        position: result
        for task, some in zip(tasks, found, strict=True)
        for position, result in zip(task, some, strict=True)
    }
    return [results[position] for position in range(len(splits))]


def score_splits(
    method: Method,
    options: DesignOptions,
    metric: Metric,
    designs: Designs,
    splits: list[Split],
    grids: list[Vector],
    beside: Sequence[Callable[[], object]] = (),
) -> list[list[HeldOut]]:
    """For each split, how each candidate path does at the values of its grid that it reached.

    Splits with the same training rows, as in nested cross-validation, share one fit.
    """
    direction = -1.0 if method.penalised else 1.0

    def fit(train: RowSubset, positions: list[int]) -> list[list[HeldOut]]:
        design, own = designs.of(train, options), [direction * grids[i] for i in positions]
        values = own[0] if len(own) == 1 else np.unique(np.concatenate(own))
        paths = method.fold_paths(design, direction * values)

        def score(path: DesignPath, position: int, grid: Vector) -> HeldOut:
            found = metric.held_out(designs.dataset, design, path, splits[position].test)
            if len(own) == 1:
                return found
            rows = values.searchsorted(grid)
            return HeldOut(found.errors[rows[rows < len(found.errors)]])

        return [[score(path, *pair) for path in paths] for pair in zip(positions, own, strict=True)]

    return map_splits(designs.dataset, splits, fit, method.work(designs.dataset), beside)


def summarise_folds(found: list[list[HeldOut]], weights: Vector, design: Design) -> list[Scores]:
    """The scores of each candidate path, as far as every fold reached."""
    scores = []
    for folds in zip(*found, strict=True):
        errors = _as_far_as_all(folds)
        kept = [fold.predicted for fold in folds if fold.predicted is not None]
        predicted = [each[: errors.shape[1]] for each in kept] if len(kept) == len(folds) else []
        scores.append(
            Scores(*mean_and_se(errors, weights), exact_fit_error(design), errors, predicted)
        )
    return scores


def _as_far_as_all(folds: Sequence[HeldOut]) -> Matrix:
    reached = min(len(fold.errors) for fold in folds)
    return np.array([fold.errors[:reached] for fold in folds])


def leave_one_out(
    method: Method, metric: Metric, design: Design, values: Vector, groups: NDArray[Any] | None
) -> list[Scores]:
    """Leave out each row of the design's sample, or each group."""
    sample = design.sample
    direct = method.leave_one_out(design, values) if groups is None else None
    folds = units(sample, groups) if direct is None else list(sample.rows[direct.unsure, None])
    count = len(folds) if direct is None else design.n
    if count < 2:
        raise ValueError("Leave-one-out needs two or more rows or groups, but there is 1 sample.")
    # Sums of errors and of their squares, for each candidate path.
    moments = np.zeros(1) if direct is None else np.array(direct[:2])[:, None]
    if folds:
        dataset, splits = partition(sample, folds)
        grids = [values] * len(folds)
        found = score_splits(method, design.options, metric, Designs(dataset), splits, grids)
        errors = np.stack([_as_far_as_all(path) for path in zip(*found, strict=True)], axis=1)
        shares = np.array([dataset.weight(split.test) for split in splits]) / design.weight
        moments = moments + np.einsum("f,kfpm->kpm", shares, np.array([errors, errors**2]))
    scores = []
    for mean, squares in zip(*moments, strict=True):
        se = np.sqrt(np.maximum(squares - mean**2, 0.0) / (count - 1))
        scores.append(Scores(mean, se, exact_fit_error(design), np.empty((0, len(se)))))
    return scores
