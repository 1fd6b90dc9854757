"""The adaptive lasso (ESL 3.8.5): each column's penalty falls with its size in a first fit."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.options import DesignOptions
from shrinkpath.linalg.arrays import NOISE, Vector
from shrinkpath.methods.elastic_net import ElasticNet
from shrinkpath.methods.ridge import Ridge
from shrinkpath.penalties.elastic_net import ElasticNetPenalty

# With fewer rows for each column, least squares is too noisy to rank them, and this ridge is used.
ROWS_PER_COLUMN, _RIDGE = 2, 0.25
_LARGEST_WEIGHT = 1e100


@dataclass(frozen=True, eq=False)
class AdaptiveLasso(ElasticNet):
    gamma: float = 1.0

    def pose(self, options: DesignOptions) -> DesignOptions:
        return replace(super().pose(options), needs="products")

    def penalty(self, design: Design) -> ElasticNetPenalty:
        first = Ridge(per_weight=True).path(design, np.array([first_alpha(design)]))
        return self.weighted(design, first.coef[0, 0])

    def weighted(self, design: Design, first: Vector) -> ElasticNetPenalty:
        """The penalty for these coefficients of the first fit."""
        lasso, effects = super().penalty(design), np.abs(first) * design.standardizer.norms
        sizes = np.where(effects > NOISE * effects.max(initial=0.0), np.abs(first), 0.0)
        with np.errstate(divide="ignore", over="ignore"):
            weights = np.clip(sizes**-self.gamma, 1 / _LARGEST_WEIGHT, _LARGEST_WEIGHT)
        return replace(lasso, factors=lasso.factors * weights)

    @property
    def settings(self) -> dict[str, float]:
        return {}


def first_alpha(design: Design, rows_per_column: int = ROWS_PER_COLUMN) -> float:
    """The ridge penalty of the first fit, as in the elastic net. All folds choose alike."""
    rows, columns = design.dataset.count(design.dataset.whole), len(design.sample.structure.terms)
    if rows >= rows_per_column * (columns + 1) or not design.p:
        return 0.0
    return ridge_alpha(design)


def ridge_alpha(design: Design) -> float:
    """That of a first fit that needs a penalty."""
    return _RIDGE * float(np.mean(design.standardizer.norms**2))
