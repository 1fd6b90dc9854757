"""The methods that `compare` and the command line know by name."""

from collections.abc import Callable

from shrinkpath.estimators.base import Estimator
from shrinkpath.estimators.elastic_net import ElasticNet, Lasso
from shrinkpath.estimators.lar import LAR
from shrinkpath.estimators.least_squares import LeastSquares
from shrinkpath.estimators.ridge import Ridge

# `compare` runs these by default. Of two equally simple models it prefers the earlier.
COMPARED: dict[str, Callable[..., Estimator]] = {
    "least-squares": LeastSquares,
    "ridge": Ridge,
    "lasso": Lasso,
    "elastic-net": ElasticNet,
    "lar": LAR,
}

# These run when asked for.
OTHERS: dict[str, Callable[..., Estimator]] = {}

METHODS = COMPARED | OTHERS
