"""Stepwise selection in both directions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.encoding.encoding import Encoding
from shrinkpath.encoding.table import Table
from shrinkpath.estimators import parameters
from shrinkpath.estimators.base import TunedEstimator
from shrinkpath.estimators.subsets import describe_moves, named_moves
from shrinkpath.linalg.arrays import Vector
from shrinkpath.methods.path import DesignPath
from shrinkpath.methods.stepwise import BothWays
from shrinkpath.tuning.choice import Choice, Plan
from shrinkpath.tuning.criteria import estimate_noise, score_path


@dataclass(eq=False, repr=False, kw_only=True)
class Stepwise(TunedEstimator):
    """Add or drop the term that lowers a criterion most, until none does (ESL 3.3.2).

    This is R's `step`, whose AIC is `n log(RSS / n) + 2 df`. A term is a column, or a factor with
    all its levels, which then costs a degree of freedom for each level but one. The path lists the
    models in the order visited.

    Parameters
    ----------
    criterion : {"aic", "bic", "cp", "gcv", "cv", "loo"}, default "aic"
        With "cv" or "loo" the moves follow AIC, and held-out error decides how many to make.
    direction : {"both", "forward", "backward"}, default "both"
        Which moves are allowed.
    start : {"empty", "full"}, optional
        "full" for a backward search, and otherwise "empty". A full start needs more rows than
        columns.

    The parameters of `TunedEstimator` apply too.

    Attributes
    ----------
    k_ : int
        The number of terms, besides those in `keep`.
    moves_ : list of str
    n_moves_ : int

    Examples
    --------
    >>> import shrinkpath as sp
    >>> from sklearn.datasets import load_diabetes
    >>> frame = load_diabetes(as_frame=True).frame
    >>> sp.Stepwise(criterion="bic", start="full").fit(frame, "target").moves_
    ['-age', '-s3', '-s6', '-s4']
    """

    criterion: str = "aic"
    direction: str = "both"
    start: str | None = None

    _title = "Stepwise selection"
    _parameter = "n_moves"
    _every_level = False

    def _plan(self, encoding: Encoding) -> Plan:
        plan = self._tuned_plan([], self._setup(encoding), None)
        direction = parameters.option("direction", self.direction, ("both", "forward", "backward"))
        starts = {"both": ("empty", "full"), "forward": ("empty",), "backward": ("full",)}[
            direction
        ]
        start = starts[0] if self.start is None else self.start
        from_full = (
            parameters.option(f"start, for direction={direction!r},", start, starts) == "full"
        )
        if from_full and plan.rule == "1se":
            raise ValueError('rule="1se" prefers fewer moves, so it needs start="empty".')
        criterion = "aic" if plan.criterion in ("cv", "loo") else plan.criterion
        scorer = partial(_scorer, criterion, plan.noise_variance)
        method = BothWays(scorer, direction != "backward", direction != "forward", from_full)
        return replace(plan, methods=[method])

    def _adopt(self, choice: Choice, table: Table, plan: Plan) -> None:
        super()._adopt(choice, table, plan)
        self.moves_ = named_moves(choice, choice.row, table.encoding)
        self.k_ = int(choice.path.per_fit["k"][choice.row])

    def _describe(self) -> list[str]:
        return super()._describe() + describe_moves(self.moves_)


def _scorer(
    criterion: str, noise_variance: float | None, design: Design
) -> Callable[[Vector, Vector], Vector]:
    if criterion == "cp" and noise_variance is None:
        noise_variance = estimate_noise(design)

    def score(error: Vector, df: Vector) -> Vector:
        candidates = DesignPath(df, np.arange(0), np.empty((len(df), 1, 0)), error, df)
        return score_path(candidates, design, criterion, noise_variance).mean

    return score
