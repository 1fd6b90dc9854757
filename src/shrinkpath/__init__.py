"""Which linear model should I use, and how good is it really?"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shrinkpath.analysis.checks.check import Check as Check
    from shrinkpath.analysis.compare import compare as compare
    from shrinkpath.analysis.comparison import Comparison as Comparison
    from shrinkpath.analysis.degrees_of_freedom import effective_df as effective_df
    from shrinkpath.analysis.infer import infer as infer
    from shrinkpath.analysis.inference import Inference as Inference
    from shrinkpath.analysis.stability import Stability as Stability
    from shrinkpath.analysis.stability import stability as stability
    from shrinkpath.encoding.messages import ExtrapolationWarning as ExtrapolationWarning
    from shrinkpath.encoding.messages import UnseenLevelWarning as UnseenLevelWarning
    from shrinkpath.estimators.additive import Additive as Additive
    from shrinkpath.estimators.bayesian import BayesianLasso as BayesianLasso
    from shrinkpath.estimators.bayesian import BayesianRidge as BayesianRidge
    from shrinkpath.estimators.bridge import Bridge as Bridge
    from shrinkpath.estimators.components import PCR as PCR
    from shrinkpath.estimators.components import PLS as PLS
    from shrinkpath.estimators.elastic_net import ElasticNet as ElasticNet
    from shrinkpath.estimators.elastic_net import Lasso as Lasso
    from shrinkpath.estimators.glm import GLM as GLM
    from shrinkpath.estimators.lar import LAR as LAR
    from shrinkpath.estimators.least_squares import InterceptOnly as InterceptOnly
    from shrinkpath.estimators.least_squares import LeastSquares as LeastSquares
    from shrinkpath.estimators.least_squares import UndeterminedWarning as UndeterminedWarning
    from shrinkpath.estimators.log_target import LogTarget as LogTarget
    from shrinkpath.estimators.other_penalties import MCP as MCP
    from shrinkpath.estimators.other_penalties import SCAD as SCAD
    from shrinkpath.estimators.other_penalties import AdaptiveLasso as AdaptiveLasso
    from shrinkpath.estimators.other_penalties import Dantzig as Dantzig
    from shrinkpath.estimators.other_penalties import GroupLasso as GroupLasso
    from shrinkpath.estimators.path import Path as Path
    from shrinkpath.estimators.ridge import Ridge as Ridge
    from shrinkpath.estimators.separation import SeparationWarning as SeparationWarning
    from shrinkpath.estimators.several import CurdsWhey as CurdsWhey
    from shrinkpath.estimators.several import MultiTaskLasso as MultiTaskLasso
    from shrinkpath.estimators.several import ReducedRank as ReducedRank
    from shrinkpath.estimators.stagewise import ForwardStagewise as ForwardStagewise
    from shrinkpath.estimators.stepwise import Stepwise as Stepwise
    from shrinkpath.estimators.subsets import BackwardStepwise as BackwardStepwise
    from shrinkpath.estimators.subsets import BestSubset as BestSubset
    from shrinkpath.estimators.subsets import ForwardStepwise as ForwardStepwise
    from shrinkpath.families.huber import Huber as Huber
    from shrinkpath.families.quantile import Quantile as Quantile
    from shrinkpath.families.tweedie import Tweedie as Tweedie
    from shrinkpath.report.bars import progress as progress
    from shrinkpath.storage.model_file import load as load

# Names load on first use, so that importing the package and `--help` stay instant.
_HOMES = {
    "Additive": "estimators.additive",
    "AdaptiveLasso": "estimators.other_penalties",
    "BackwardStepwise": "estimators.subsets",
    "BayesianLasso": "estimators.bayesian",
    "BayesianRidge": "estimators.bayesian",
    "BestSubset": "estimators.subsets",
    "Bridge": "estimators.bridge",
    "Check": "analysis.checks.check",
    "Comparison": "analysis.comparison",
    "CurdsWhey": "estimators.several",
    "Dantzig": "estimators.other_penalties",
    "ElasticNet": "estimators.elastic_net",
    "ExtrapolationWarning": "encoding.messages",
    "ForwardStagewise": "estimators.stagewise",
    "ForwardStepwise": "estimators.subsets",
    "GroupLasso": "estimators.other_penalties",
    "GLM": "estimators.glm",
    "Huber": "families.huber",
    "InterceptOnly": "estimators.least_squares",
    "LAR": "estimators.lar",
    "Lasso": "estimators.elastic_net",
    "LeastSquares": "estimators.least_squares",
    "LogTarget": "estimators.log_target",
    "MCP": "estimators.other_penalties",
    "MultiTaskLasso": "estimators.several",
    "PCR": "estimators.components",
    "PLS": "estimators.components",
    "Path": "estimators.path",
    "Quantile": "families.quantile",
    "ReducedRank": "estimators.several",
    "Ridge": "estimators.ridge",
    "Inference": "analysis.inference",
    "SCAD": "estimators.other_penalties",
    "SeparationWarning": "estimators.separation",
    "Stability": "analysis.stability",
    "Stepwise": "estimators.stepwise",
    "Tweedie": "families.tweedie",
    "UndeterminedWarning": "estimators.least_squares",
    "UnseenLevelWarning": "encoding.messages",
    "compare": "analysis.compare",
    "effective_df": "analysis.degrees_of_freedom",
    "infer": "analysis.infer",
    "load": "storage.model_file",
    "progress": "report.bars",
    "stability": "analysis.stability",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        value = importlib.import_module("importlib.metadata").version(__name__)
    elif name in _HOMES:
        value = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    else:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return __all__
