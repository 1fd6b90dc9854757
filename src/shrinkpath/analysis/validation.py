"""Nested cross-validation: folds to judge on, each with folds of its own to tune on."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from shrinkpath.design.dataset import Dataset, RowSubset
from shrinkpath.design.routing import Designs
from shrinkpath.design.sample import Sample
from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.methods.path import Predictor
from shrinkpath.runtime.lazy import lazy
from shrinkpath.tuning.bands import evenly
from shrinkpath.tuning.choice import Choice, Plan, Trial, choose
from shrinkpath.tuning.folds import Split, blocks_in_time, inner_splits, make_folds
from shrinkpath.tuning.validation import map_splits, score_splits

Kind = Literal["shuffled", "time", "groups", "given"]

_SHARED_DESIGN_BYTES = 2**28
_BLOCK_ENTRIES = 2**19


class Outcome(NamedTuple):
    """How one method did in each outer fold."""

    errors: Vector
    inner_errors: list[Vector]
    """In each of that fold's inner folds."""
    df: Vector
    predictors: list[Predictor]


@dataclass(frozen=True)
class Validation:
    kind: Kind
    designs: Designs
    splits: list[Split]
    """Those that tune the fit on all rows."""
    nested: list[tuple[Split, list[Split]]]
    """Each outer split, and the splits of its training rows."""
    groups: Any = None

    @classmethod
    def of(cls, kind: Kind, sample: Sample, cv: Any, groups: Any, random_state: Any) -> Self:
        dataset, splits = make_folds(sample, cv, groups, random_state)
        nested = [(outer, inner_splits(dataset, splits, outer)) for outer in splits]
        nested = [(outer, inner) for outer, inner in nested if inner]
        if len(nested) < 2:
            raise ValueError("compare tunes on the other folds, so cv must give three or more.")
        return cls(kind, Designs(dataset, _SHARED_DESIGN_BYTES), splits, nested, groups)

    @classmethod
    def forward(cls, sample: Sample, times: Vector, count: int) -> Self:
        """The later half of the rows is judged, in `count` blocks, each from rows before it.

        A model drifts as it ages, so the last tenth of the time before a block is not used for it.
        That is the average age of a model that serves for a quarter as long as its data lasted.
        """
        dataset = blocks_in_time(sample, times, 2 * count)
        total = len(dataset.folds)
        if total < 4:
            raise ValueError("time needs four or more different values, to tune and then to judge.")
        age = total // 10

        def splits_before(stop: int) -> list[Split]:
            blocks = range(max(stop - count, total // 5 + age, 1), stop)
            return [Split(RowSubset(tuple(range(k - age))), RowSubset((k,))) for k in blocks]

        splits = splits_before(total)
        judged = splits[-(total - total // 2) :]
        nested = [(outer, splits_before(len(outer.train.folds))) for outer in judged]
        return cls("time", Designs(dataset, _SHARED_DESIGN_BYTES), splits, nested)

    @property
    def dataset(self) -> Dataset:
        return self.designs.dataset

    @lazy
    def weights(self) -> Vector:
        """Of each outer fold."""
        return np.array([self.dataset.weight(outer.test) for outer, _ in self.nested])

    def mean(self, errors: Vector) -> float:
        return float(errors @ self.weights / self.weights.sum())

    def assess(self, plan: Plan) -> tuple[Choice, Outcome]:
        """The plan's fit on all rows, and its outcome in the outer folds."""
        designs, nested, groups = self.designs, self.nested, self.groups

        def error(choice: Choice, test: RowSubset) -> float:
            return plan.metric.held_out(self.dataset, choice.design, choice.fit, test).errors[0]

        trials = [Trial(self.dataset.whole, self.splits)]
        trials += [Trial(outer.train, inner) for outer, inner in nested]
        every = [split for _, inner in nested for split in inner]
        n_fits = len(trials) + len({split.train.key for split in every})
        if not plan.needs_folds():
            trials = [Trial(trial.rows, []) for trial in trials]
        share = plan if plan.needs_folds() else plan.among(n_fits / len(trials))
        whole, *choices = choose(share, designs, trials, groups)

        if plan.needs_folds():
            inner_errors = [c.scores.folds[:, c.row] for c in choices if c.scores]
        else:

            def refit(train: RowSubset, positions: list[int]) -> list[float]:
                (choice,) = choose(plan.among(n_fits), designs, [Trial(train, [])], groups)
                return [error(choice, every[position].test) for position in positions]

            found = iter(map_splits(self.dataset, every, refit))
            inner_errors = [np.array([next(found) for _ in inner]) for _, inner in nested]

        errors = [error(c, outer.test) for c, (outer, _) in zip(choices, nested, strict=True)]
        df = [c.path.df[c.row] + len(c.design.standardizer.kept) for c in choices]
        predictors = [choice.fit.predictor(choice.design) for choice in choices]
        return whole, Outcome(np.array(errors), inner_errors, np.array(df), predictors)

    def error_as_tuned(self, plan: Plan, choice: Choice) -> float:
        """The error of a choice that was made on other folds, refitted on these."""
        splits = [outer for outer, _ in self.nested]
        method, path = choice.candidate
        found = score_splits(
            *(plan.among(len(splits)).methods[method], plan.options, plan.metric, self.designs),
            *(splits, [choice.fit.values] * len(splits)),
        )
        # A search that its budget cuts short in some fold leaves that fold out.
        reached = [k for k, paths in enumerate(found) if len(paths[path].errors)]
        errors, weights = [found[k][path].errors[0] for k in reached], self.weights[reached]
        return float(np.average(errors, weights=weights)) if reached else np.nan

    def predict(
        self, predictors: list[Predictor], most: int | None = None
    ) -> tuple[Indices, Matrix]:
        """The held-out rows, or about `most` of them, and their linear predictors, a row each.

        A row that several folds hold out gets the mean of their predictions.
        """
        sample, folds = self.dataset.sample, [self.dataset.rows(o.test) for o, _ in self.nested]
        if most is not None:
            folds = [rows[evenly(len(rows), max(most // len(folds), 1))] for rows in folds]
        height = max(1, _BLOCK_ENTRIES // (1 if sample.is_sparse else sample.X.shape[1]))
        predicted = [
            predict(sample, rows[start : start + height])[0].T
            for predict, rows in zip(predictors, folds, strict=True)
            for start in range(0, len(rows), height)
        ]
        rows = np.concatenate(folds)
        counts = np.bincount(rows)
        at = np.flatnonzero(counts)
        totals = [np.bincount(rows, column)[at] for column in np.concatenate(predicted).T]
        return at, np.column_stack(totals) / counts[at, None]
