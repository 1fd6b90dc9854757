"""What the estimators of a penalty's path share."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from shrinkpath.design.base import Design
from shrinkpath.estimators import parameters
from shrinkpath.estimators.base import TunedEstimator
from shrinkpath.fitting.spec import FitSpec
from shrinkpath.methods.path import Method


@dataclass(eq=False, repr=False)
class PenalisedEstimator(TunedEstimator):
    """A linear model with a penalty of strength `alpha`."""

    alpha: float | None = None
    _: KW_ONLY
    alphas: Any = None
    penalty_factor: Any = None

    _needs = "columns"

    def _penalised_spec(
        self, methods: Sequence[Method], fixed: Callable[[Design], float] | None = None
    ) -> FitSpec:
        """`fixed` stands in for `alpha`."""
        alpha, grid = parameters.alpha_or_grid(self.alpha, self.alphas)
        at = fixed if alpha is None else alpha
        return self._tuned_spec(methods, at, grid=grid, penalty_factor=self.penalty_factor)
