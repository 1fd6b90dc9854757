"""Cross-validation: refit on each training set and measure the error on the held-out one."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from shrinkpath.design.base import Design
from shrinkpath.design.dataset import Dataset, RowSubset
from shrinkpath.design.options import DesignOptions
from shrinkpath.design.routing import Designs
from shrinkpath.linalg.arrays import Stack, Vector
from shrinkpath.methods.path import Method
from shrinkpath.runtime.progress import tracked_map
from shrinkpath.tuning.criteria import exact_fit_error
from shrinkpath.tuning.folds import Split, partition, units
from shrinkpath.tuning.metrics import Metric
from shrinkpath.tuning.scores import Scores, mean_and_se

Result = TypeVar("Result")


def map_splits(
    dataset: Dataset,
    splits: Sequence[Split],
    function: Callable[[RowSubset, list[int]], list[Result]],
) -> list[Result]:
    """A result per split. `function` gets each training set with the splits that use it."""
    sharing: dict[object, list[int]] = {}
    for position, split in enumerate(splits):
        sharing.setdefault(split.train.key, []).append(position)
    tasks = list(sharing.values())
    work = len(tasks) * dataset.fit_work
    found = tracked_map("Folds", lambda task: function(splits[task[0]].train, task), tasks, work)
    results = {
        position: result
        for task, some in zip(tasks, found, strict=True)
        for position, result in zip(task, some, strict=True)
    }
    return [results[position] for position in range(len(splits))]


def fold_errors(
    method: Method,
    options: DesignOptions,
    metric: Metric,
    designs: Designs,
    splits: list[Split],
    grids: list[Vector],
) -> list[Stack]:
    """For each split, (candidate paths, values of its grid). NaN where a path was cut short.

    Splits with the same training rows, as in nested cross-validation, share one fit.
    """
    dataset, direction = designs.dataset, -1.0 if method.penalised else 1.0

    def fit(train: RowSubset, positions: list[int]) -> list[Stack]:
        design = designs.of(train, options)
        values = grids[positions[0]]
        if len(positions) > 1:
            values = direction * np.unique(
                direction * np.concatenate([grids[i] for i in positions])
            )
        paths = method.fold_paths(design, values)
        results = []
        for position in positions:
            errors = np.full((len(paths), len(values)), np.nan)
            for row, path in zip(errors, paths, strict=True):
                row[: len(path.df)] = metric.held_out(
                    dataset, design, path, splits[position].test
                ).errors
            if len(positions) > 1:
                errors = errors[:, np.searchsorted(direction * values, direction * grids[position])]
            results.append(errors)
        return results

    return map_splits(dataset, splits, fit)


def summarise_folds(errors: list[Stack], weights: Vector, design: Design) -> list[Scores]:
    """The scores of each candidate path, as far as every fold reached."""
    scores = []
    for folds in np.stack(errors, axis=1):
        folds = folds[:, ~np.isnan(folds).any(axis=0)]
        scores.append(Scores(*mean_and_se(folds, weights), exact_fit_error(design), folds))
    return scores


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
        errors = np.array(
            fold_errors(method, design.options, metric, Designs(dataset), splits, grids)
        )
        shares = np.array([dataset.weight(split.test) for split in splits]) / design.weight
        moments = moments + np.einsum("f,kfpm->kpm", shares, np.array([errors, errors**2]))
    scores = []
    for mean, squares in zip(*moments, strict=True):
        reached = ~np.isnan(mean)
        se = np.sqrt(np.maximum(squares - mean**2, 0.0)[reached] / (count - 1))
        scores.append(Scores(mean[reached], se, exact_fit_error(design), np.empty((0, len(se)))))
    return scores
