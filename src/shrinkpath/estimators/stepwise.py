"""Stepwise selection in both directions."""

from dataclasses import dataclass
from functools import partial

from shrinkpath.estimators import parameters
from shrinkpath.estimators.base import TunedEstimator
from shrinkpath.estimators.family import FamilyEstimator
from shrinkpath.estimators.separation import report_separation_in_subset
from shrinkpath.estimators.subsets import named_moves
from shrinkpath.fitting.run import FitResult
from shrinkpath.fitting.spec import FitSpec
from shrinkpath.methods.stepwise import BothWays
from shrinkpath.tuning.choice import HELD_OUT
from shrinkpath.tuning.criteria import scorer


@dataclass(eq=False, repr=False, kw_only=True)
class Stepwise(FamilyEstimator, TunedEstimator):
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

    The parameters of `TunedEstimator` and `FamilyEstimator` apply too.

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

    title = "Stepwise selection"
    saved_attributes = ("n_moves_", "moves_", "k_")
    criteria_with_noise = ("aic", "bic", "cp", *HELD_OUT)
    parameter = "n_moves"
    _every_level = False

    def spec(self) -> FitSpec:
        tuning = self._tuning()
        direction = parameters.option("direction", self.direction, ("both", "forward", "backward"))
        starts = {"both": ("empty", "full"), "forward": ("empty",), "backward": ("full",)}[
            direction
        ]
        start = starts[0] if self.start is None else self.start
        from_full = (
            parameters.option(f"start, for direction={direction!r},", start, starts) == "full"
        )
        if from_full and tuning.rule == "1se":
            raise ValueError('rule="1se" prefers fewer moves, so it needs start="empty".')
        criterion = "aic" if tuning.criterion in HELD_OUT else tuning.criterion
        scorer_for = partial(scorer, criterion=criterion, noise_variance=tuning.noise_variance)
        method = BothWays(scorer_for, direction != "backward", direction != "forward", from_full)
        return self._tuned_spec([method], None)

    def adopt(self, result: FitResult) -> None:
        super().adopt(result)
        table, _, choice = result
        report_separation_in_subset(self, choice)
        self.moves_ = named_moves(choice, choice.row, table.encoding)
        self.k_ = int(choice.path.per_fit["k"][choice.row])
