"""Choose one fit: score a path, extend its grid if need be, and apply the rule."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkpath.design.base import Design
from shrinkpath.design.dataset import RowSubset
from shrinkpath.design.options import DesignOptions
from shrinkpath.design.routing import Designs, whole_design
from shrinkpath.linalg.arrays import Vector
from shrinkpath.methods.path import DesignPath, Method
from shrinkpath.runtime.records import read_only
from shrinkpath.runtime.threads import parallel_map
from shrinkpath.tuning import reach
from shrinkpath.tuning.bands import ResidualBands
from shrinkpath.tuning.criteria import score_path
from shrinkpath.tuning.folds import Split
from shrinkpath.tuning.metrics import SQUARED_ERROR, Metric
from shrinkpath.tuning.scores import Curve, Scores
from shrinkpath.tuning.validation import leave_one_out, score_splits, summarise_folds

CRITERIA = ("cv", "loo", "gcv", "aic", "bic", "cp")
HELD_OUT = ("cv", "loo")
"""The criteria that predict rows which the fit did not see."""
RULES = ("min", "1se")

_EXTENSION = 10.0 ** -np.linspace(0.05, 2.0, 40)
_MOST_EXTENSIONS = 6
# A curve that gains less than this share over its last decade has reached the full fit.
_FLAT = 1e-5
# Classes with less mean deviance are separated. A smaller penalty would only inflate the fit.
_SEPARATED = 1e-3


@read_only
class Plan:
    """What to fit and how to choose, in the columns of one encoding."""

    methods: Sequence[Method]
    """Candidates, such as elastic nets of different mixes. The best score wins."""
    options: DesignOptions
    fixed: Callable[[Design], float] | None = None
    """Gives the value to fit at, if nothing is to be tuned."""
    grid: Vector | None = None
    """The user's values, simplest first. They are never extended."""
    criterion: str = "cv"
    rule: str = "min"
    noise_variance: float | None = None
    metric: Metric = SQUARED_ERROR

    def is_tuned(self) -> bool:
        return is_tuned(self.methods, self.fixed)

    def needs_folds(self) -> bool:
        return self.is_tuned() and self.criterion == "cv"

    def among(self, n_fits: float) -> "Plan":
        return replace(self, methods=[method.among(n_fits) for method in self.methods])


def is_tuned(methods: Sequence[Method], fixed: object) -> bool:
    return fixed is None or len(methods) > 1 or methods[0].has_candidates()


class Trial(NamedTuple):
    """Rows to fit on, and the splits of those rows to tune on."""

    rows: RowSubset
    splits: list[Split]


@dataclass
class Choice:
    design: Design
    path: DesignPath
    row: int = 0
    scores: Scores | None = None
    candidate: tuple[int, int] = (0, 0)
    """Which of the plan's methods won, and which of that method's paths."""
    bands: ResidualBands | None = None
    """For prediction intervals, once its error on new rows is known."""

    @property
    def fit(self) -> DesignPath:
        """The chosen fit, as a path of one."""
        return self.path if len(self.path.df) == 1 else self.path.take(np.array([self.row]))

    def curve(self, criterion: str) -> Curve:
        scores, values = self.scores, self.path.values
        assert scores is not None
        best, one_se = float(values[scores.minimum()]), float(values[scores.one_se()])
        return Curve(values, scores.mean, scores.se, best, one_se, criterion)


def fixed_choice(plan: Plan, design: Design) -> Choice:
    """The one fit of a plan that has nothing to tune."""
    assert plan.fixed is not None
    return Choice(design, plan.methods[0].path(design, np.array([plan.fixed(design)], float)))


def choose(
    plan: Plan, source: Designs, trials: list[Trial], groups: NDArray[Any] | None = None
) -> list[Choice]:
    """The plan's fit for each trial. Trials share whatever fits they have in common.

    Only the first is sure to have a score for every fit of its path.
    """
    work = len(trials) * source.dataset.fit_work
    # The first design makes the pass over the data, which wants all the cores.
    designs = [source.of(trials[0].rows, plan.options)]
    if others := trials[1:]:
        designs += parallel_map(lambda trial: source.of(trial.rows, plan.options), others, work)
    if not plan.is_tuned():
        return parallel_map(partial(fixed_choice, plan), designs, work)

    grids = [plan.grid if plan.fixed is None else np.array([plan.fixed(d)], float) for d in designs]
    n_refits = len({split.train.key for trial in trials for split in trial.splits})
    if plan.criterion == "loo":
        n_refits = sum(design.n for design in designs)
    plan = plan.among(len(trials) + n_refits)
    tuner = _Tuner(plan, source, trials, designs, groups)
    by_method = [tuner.score(method, grids) for method in plan.methods]
    choices = []
    for design, *candidates in zip(designs, *by_method, strict=True):
        scored = {
            (i, j): pair for i, pairs in enumerate(candidates) for j, pair in enumerate(pairs)
        }
        winner, (path, scores) = min(scored.items(), key=lambda item: item[1][1].mean.min())
        if len(scores.mean) < len(path.df):
            path = path.shortened(len(scores.mean))
        row = scores.one_se() if plan.rule == "1se" else scores.minimum()
        choices.append(Choice(design, path, row, scores, winner))
    return choices


@dataclass
class _Tuner:
    plan: Plan
    source: Designs
    trials: list[Trial]
    designs: list[Design]
    groups: NDArray[Any] | None

    def score(
        self, method: Method, grids: list[Vector | None]
    ) -> list[list[tuple[DesignPath, Scores]]]:
        """For each trial, the method's candidate paths with their scores."""
        is_given = len(grids) == 1 and method.penalised and self.plan.needs_folds()
        if is_given and grids[0] is not None and self.source.dataset.holds_rows:
            return [self._score_given(method, grids[0])]
        paths: dict[int, list[DesignPath]] = {}
        scores: dict[int, list[Scores]] = {}
        pending = dict(enumerate(grids))
        has_classes = self.source.dataset.sample.family.has_classes
        may_extend = method.penalised and grids[0] is None
        for _ in range(1 + _MOST_EXTENSIONS * may_extend):
            if len(pending) > 1 and not scores and self.plan.criterion == "cv":
                paths, scores, known = self._score_early_fits(method, grids)
            else:
                paths |= self._paths(method, pending)
                known = {i: len(scores[i][0].mean) if i in scores else 0 for i in pending}
            for i, more in self._score_from(method, paths, known).items():
                scores[i] = list(map(Scores.followed_by, scores[i], more)) if known[i] else more
            ends = {i: paths[i][0].values for i in pending}
            pending = {
                i: np.append(values, values[-1] * _EXTENSION)
                for i, values in ends.items()
                if may_extend
                and _still_falling(values, scores[i])
                and not (has_classes and paths[i][0].error[-1] < _SEPARATED)
            }
            if not pending:
                break
        return [list(zip(paths[i], scores[i], strict=True)) for i in range(len(grids))]

    def _score_given(self, method: Method, grid: Vector) -> list[tuple[DesignPath, Scores]]:
        """The folds know their penalties, so they need not wait for the fit on all the rows."""
        plan, design, splits = self.plan, self.designs[0], self.trials[0].splits
        paths: list[DesignPath] = []
        errors = score_splits(
            *(method, plan.options, plan.metric, self.source, splits, [grid] * len(splits)),
            beside=[lambda: paths.extend(method.paths(design, grid))],
        )
        return list(zip(paths, summarise_folds(errors, self._weights(0), design), strict=True))

    def _paths(
        self, method: Method, grids: dict[int, Vector | None], most: int | None = None
    ) -> dict[int, list[DesignPath]]:
        """The paths of these trials, which may end after `most` fits."""

        def fit(trial: int) -> list[DesignPath]:
            design, grid = self.designs[trial], grids[trial]
            if most is not None:
                grid = method.first_values(design, most) if grid is None else grid[:most]
            return method.paths(design, grid)

        work = len(grids) * method.work(self.source.dataset)
        return dict(zip(grids, parallel_map(fit, list(grids), work), strict=True))

    def _score_early_fits(
        self, method: Method, grids: list[Vector | None]
    ) -> tuple[dict[int, list[DesignPath]], dict[int, list[Scores]], dict[int, int]]:
        """The paths, the scores so far, and the row from which each trial has still to be scored.

        A trial whose curve turns early on a long path is neither fitted nor scored to its end.
        """
        paths, others = self._paths(method, {0: grids[0]}), dict(enumerate(grids[1:], 1))
        if not reach.is_long(whole := paths[0][0]):
            return paths | self._paths(method, others), {}, dict.fromkeys([0, *others], 0)
        scores = self._score_from(method, paths, {0: 0})
        stop = reach.first_stop(whole, scores[0])
        if stop >= len(whole.df):
            return paths | self._paths(method, others), scores, dict.fromkeys(others, 0)
        paths |= self._paths(method, others, stop)
        scores |= self._score_from(method, paths, dict.fromkeys(others, 0), stop)
        unsure = [
            i
            for i in others
            if len(scores[i][0].mean) == stop and not reach.have_turned(scores[i], self._weights(i))
        ]
        paths |= self._paths(method, {i: others[i] for i in unsure if len(paths[i][0].df) == stop})
        return paths, scores, {i: stop if len(paths[i][0].df) > stop else 0 for i in unsure}

    def _weights(self, trial: int) -> Vector:
        return np.array([self.source.dataset.weight(s.test) for s in self.trials[trial].splits])

    def _score_from(
        self,
        method: Method,
        paths: dict[int, list[DesignPath]],
        starts: dict[int, int],
        stop: int | None = None,
    ) -> dict[int, list[Scores]]:
        """Score these trials' paths from these rows on, to their ends or to `stop`."""
        plan = self.plan
        values = {i: paths[i][0].values[start:stop] for i, start in starts.items()}
        if plan.criterion == "cv":
            splits = [split for i in starts for split in self.trials[i].splits]
            grids = [values[i] for i in starts for _ in self.trials[i].splits]
            errors = iter(
                score_splits(method, plan.options, plan.metric, self.source, splits, grids)
            )
            return {
                i: summarise_folds(
                    [next(errors) for _ in self.trials[i].splits],
                    self._weights(i),
                    self.designs[i],
                )
                for i in starts
            }
        if plan.criterion == "loo":
            return {
                i: leave_one_out(method, plan.metric, self._alone(i), values[i], self.groups)
                for i in starts
            }
        return {
            i: [
                score_path(
                    path.take(np.arange(start, len(path.df))) if start else path,
                    *(self.designs[i], plan.criterion, plan.noise_variance),
                )
                for path in paths[i]
            ]
            for i, start in starts.items()
        }

    def _alone(self, trial: int) -> Design:
        """The trial's design, on a sample of its rows alone."""
        rows, dataset = self.trials[trial].rows, self.source.dataset
        if rows is dataset.whole:
            return self.designs[trial]
        return whole_design(dataset.alone(rows), self.plan.options)


def _still_falling(alphas: Vector, candidates: list[Scores]) -> bool:
    scores = min(candidates, key=lambda scores: scores.mean.min())
    last = scores.mean[-1]
    if alphas[-1] == 0 or scores.minimum() < len(alphas) - 1:
        return False
    # A grid point lies exactly a decade back, and rounding must not decide whether it counts.
    decade_before = scores.mean[np.searchsorted(-alphas, -10.000001 * alphas[-1])]
    return bool(decade_before - last > _FLAT * abs(last) + scores.tolerance)
