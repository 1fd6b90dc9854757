"""The methods that `compare` and the command line know by name."""

from collections.abc import Callable
from functools import partial

from shrinkpath.estimators.base import Estimator
from shrinkpath.estimators.bayesian import BayesianLasso, BayesianRidge
from shrinkpath.estimators.bridge import Bridge
from shrinkpath.estimators.components import PCR, PLS
from shrinkpath.estimators.elastic_net import ElasticNet, Lasso
from shrinkpath.estimators.lar import LAR
from shrinkpath.estimators.least_squares import LeastSquares
from shrinkpath.estimators.ridge import Ridge
from shrinkpath.estimators.stagewise import ForwardStagewise
from shrinkpath.estimators.stepwise import Stepwise
from shrinkpath.estimators.subsets import BackwardStepwise, BestSubset, ForwardStepwise

# `compare` runs these by default. Of two equally simple models it prefers the earlier.
COMPARED: dict[str, Callable[..., Estimator]] = {
    "least-squares": LeastSquares,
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

# These run when asked for.
OTHERS: dict[str, Callable[..., Estimator]] = {
    "bridge": Bridge,
    "bayesian-ridge": BayesianRidge,
    "bayesian-lasso": BayesianLasso,
}

METHODS = COMPARED | OTHERS
