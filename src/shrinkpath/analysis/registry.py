"""The methods that `compare` and the command line know by name."""

from collections.abc import Callable
from functools import partial
from typing import Any

from shrinkpath.estimators.additive import Additive
from shrinkpath.estimators.base import Estimator
from shrinkpath.estimators.bayesian import BayesianLasso, BayesianRidge
from shrinkpath.estimators.bridge import Bridge
from shrinkpath.estimators.components import PCR, PLS
from shrinkpath.estimators.elastic_net import ElasticNet, Lasso
from shrinkpath.estimators.glm import GLM
from shrinkpath.estimators.lar import LAR
from shrinkpath.estimators.least_squares import LeastSquares
from shrinkpath.estimators.other_penalties import MCP, SCAD, AdaptiveLasso, Dantzig, GroupLasso
from shrinkpath.estimators.ridge import Ridge
from shrinkpath.estimators.several import CurdsWhey, MultiTaskLasso, ReducedRank
from shrinkpath.estimators.stagewise import ForwardStagewise
from shrinkpath.estimators.stepwise import Stepwise
from shrinkpath.estimators.subsets import BackwardStepwise, BestSubset, ForwardStepwise
from shrinkpath.families.base import Family

BASELINE = "intercept-only"

# Of two equally simple models, `compare` prefers the earlier.
LINEAR: dict[str, Callable[..., Estimator]] = {
    "least-squares": LeastSquares,
    "glm": GLM,
    "best-subset": BestSubset,
    "forward-stepwise": ForwardStepwise,
    "backward-stepwise": BackwardStepwise,
    "stepwise": Stepwise,
    "forward-stagewise": ForwardStagewise,
    "ridge": Ridge,
    "lasso": Lasso,
    "relaxed-lasso": partial(Lasso, relax=True),
    "elastic-net": ElasticNet,
    "lar": LAR,
    "pcr": PCR,
    "pls": PLS,
}

# These make curves of the inputs.
CURVED: dict[str, Callable[..., Estimator]] = {
    "additive": Additive,
    "additive-pairs": partial(Additive, pairs=True),
}
# These run when asked for.
OTHERS: dict[str, Callable[..., Estimator]] = {
    "bridge": Bridge,
    "bayesian-ridge": BayesianRidge,
    "bayesian-lasso": BayesianLasso,
    "group-lasso": GroupLasso,
    "adaptive-lasso": AdaptiveLasso,
    "scad": SCAD,
    "mcp": MCP,
    "dantzig": Dantzig,
}
# These share strength among several responses.
SEVERAL: dict[str, Callable[..., Estimator]] = {
    "multi-task-lasso": MultiTaskLasso,
    "reduced-rank": ReducedRank,
    "curds-whey": CurdsWhey,
}

METHODS = LINEAR | CURVED | OTHERS | SEVERAL
# `compare` runs those of a line-up that suit the response.
LINEUPS = {"default": [*LINEAR, *CURVED, *SEVERAL], "linear": [*LINEAR], "all": [*METHODS]}


def _boosting(family: Family) -> Any:
    from sklearn import ensemble

    settings: dict[str, Any] = {"learning_rate": 0.05, "max_leaf_nodes": 16, "min_samples_leaf": 10}
    settings |= {"max_iter": 1000, "early_stopping": True, "n_iter_no_change": 30}
    if family.has_classes:
        return ensemble.HistGradientBoostingClassifier(**settings, random_state=0)
    nearest = "poisson" if family.link_name == "log" else "squared_error"
    losses = {"gamma": "gamma", "huber": "absolute_error", "quantile": "quantile"}
    loss, level = losses.get(family.name, nearest), getattr(family, "level", None)
    return ensemble.HistGradientBoostingRegressor(loss, quantile=level, **settings, random_state=0)


YARDSTICKS = {"boosting": _boosting}
