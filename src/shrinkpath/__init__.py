"""Which linear model should I use, and how good is it really?"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shrinkpath.analysis.compare import compare as compare
    from shrinkpath.analysis.comparison import Comparison as Comparison
    from shrinkpath.analysis.log_target import LogTarget as LogTarget
    from shrinkpath.analysis.saving import load as load
    from shrinkpath.estimators.elastic_net import ElasticNet as ElasticNet
    from shrinkpath.estimators.elastic_net import Lasso as Lasso
    from shrinkpath.estimators.lar import LAR as LAR
    from shrinkpath.estimators.least_squares import InterceptOnly as InterceptOnly
    from shrinkpath.estimators.least_squares import LeastSquares as LeastSquares
    from shrinkpath.estimators.path import Path as Path
    from shrinkpath.estimators.ridge import Ridge as Ridge

# Names load on first use, so that importing the package and `--help` stay instant.
_HOMES = {
    "Comparison": "analysis.comparison",
    "ElasticNet": "estimators.elastic_net",
    "InterceptOnly": "estimators.least_squares",
    "LAR": "estimators.lar",
    "Lasso": "estimators.elastic_net",
    "LeastSquares": "estimators.least_squares",
    "LogTarget": "analysis.log_target",
    "Path": "estimators.path",
    "Ridge": "estimators.ridge",
    "compare": "analysis.compare",
    "load": "analysis.saving",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
