"""From `compare`'s `methods` and options to fresh estimators, by label."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from sklearn.base import clone

from shrinkpath.analysis.registry import BASELINE, LINEUPS, METHODS, YARDSTICKS
from shrinkpath.encoding.messages import listed
from shrinkpath.estimators import parameters
from shrinkpath.estimators.base import Estimator, TunedEstimator
from shrinkpath.estimators.least_squares import InterceptOnly
from shrinkpath.estimators.log_target import LogTarget
from shrinkpath.tuning.choice import HELD_OUT

SHARED_OPTIONS = ("fit_intercept", "standardize", "keep", "criterion", "rule", "noise_variance")


class Lineup(NamedTuple):
    estimators: dict[str, Estimator]
    """The baseline comes first."""
    yardsticks: dict[str, Any]
    """Other libraries' regressors, which are scored but never chosen."""
    cv: Any
    random_state: Any
    n_jobs: int | None


def line_up(
    methods: Any, cv: Any = 10, random_state: Any = 0, n_jobs: Any = None, **options: Any
) -> Lineup:
    """Raises for a bad parameter, so that no data is read in vain."""
    if unknown := sorted(set(options) - set(SHARED_OPTIONS)):
        raise TypeError(f"compare() got an unexpected keyword argument {unknown[0]!r}")
    fresh = {label: _fresh(method) for label, method in _labelled(methods).items()}
    own = {label: model for label, model in fresh.items() if isinstance(model, Estimator)}
    shared = options | {"random_state": random_state, "n_jobs": n_jobs, "missing": "impute"}
    if not hasattr(cv, "__next__"):
        shared["cv"] = cv
    taken = {name for estimator in own.values() for name in _share(estimator, shared)}
    if unused := sorted(options.keys() - taken):
        raise ValueError(f"None of these methods has a use for {listed(unused)}.")
    foreign = {label: model for label, model in fresh.items() if label not in own}
    return Lineup(own, foreign, cv, random_state, parameters.jobs(n_jobs))


def _labelled(methods: Any) -> dict[str, Any]:
    labelled: dict[str, Any] = {BASELINE: BASELINE}
    if isinstance(methods, Mapping):
        return labelled | {str(label): method for label, method in methods.items()}
    if methods is None or isinstance(methods, str) or hasattr(methods, "fit"):
        methods = ["default" if methods is None else methods]
    seen: Counter[str] = Counter()
    for item in methods:
        for method in LINEUPS.get(item, [item]) if isinstance(item, str) else [item]:
            label = _label(method)
            seen[label] += 1
            labelled[label if seen[label] == 1 else f"{label}-{seen[label]}"] = method
    return labelled


def _label(method: Any) -> str:
    if isinstance(method, str):
        return method
    known = (name for name, make in METHODS.items() if make is type(method))
    name = next(known, type(method).__name__.lower())
    name += "-pairs" * bool(getattr(method, "pairs", False))
    return f"relaxed-{name}" if getattr(method, "relax", False) else name


def _fresh(method: Any) -> Any:
    makers = {BASELINE: InterceptOnly} | METHODS | YARDSTICKS
    if isinstance(method, str) and method in makers:
        return makers[method]()
    if isinstance(method, LogTarget):
        raise ValueError("To compare models of the logarithm, pass log_target=True.")
    if isinstance(method, type) or not all(hasattr(method, m) for m in ("fit", "predict")):
        raise ValueError(
            f"methods takes estimators or the names {', '.join([*METHODS, *YARDSTICKS, *LINEUPS])}"
            f", not {method!r}."
        )
    if isinstance(method, Estimator) and method.formula is not None:
        raise ValueError("All methods share one formula: give it to compare, not to an estimator.")
    return clone(method)


def _share(estimator: Estimator, shared: dict[str, Any]) -> list[str]:
    """Give the estimator those of the options that bear on it, and return their names."""
    given = {name: value for name, value in shared.items() if name in estimator.get_params()}
    if isinstance(estimator, TunedEstimator):
        criterion = given.get("criterion", estimator.criterion)
        if "criterion" not in shared and criterion not in HELD_OUT:
            given.pop("rule", None)  # its own criterion has no standard error
        if criterion not in estimator.criteria_with_noise:
            given.pop("noise_variance", None)
    estimator.set_params(**given).spec()
    return list(given)
