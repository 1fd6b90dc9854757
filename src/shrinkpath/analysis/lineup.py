"""From `compare`'s `methods` and options to fresh estimators, by label."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from sklearn.base import clone

from shrinkpath.analysis.registry import BASELINE, LINEUPS, METHODS, SEVERAL, YARDSTICKS
from shrinkpath.encoding.messages import listed
from shrinkpath.encoding.table import Table
from shrinkpath.estimators import parameters
from shrinkpath.estimators.base import Estimator, TunedEstimator
from shrinkpath.estimators.family import FamilyEstimator
from shrinkpath.estimators.least_squares import InterceptOnly
from shrinkpath.estimators.log_target import LogTarget
from shrinkpath.families.gaussian import GAUSSIAN
from shrinkpath.families.lookup import as_family, as_parameter
from shrinkpath.fitting.spec import FitSpec
from shrinkpath.methods.path import NotApplicable
from shrinkpath.tuning.choice import HELD_OUT

SHARED_OPTIONS = ("fit_intercept", "standardize", "keep", "criterion", "rule", "noise_variance")
# With other losses, a stepwise search refits the model for every move that it tries.
_MOST_STEPWISE_WORK = 5e5


class Lineup(NamedTuple):
    estimators: dict[str, Estimator]
    """The baseline comes first."""
    yardsticks: dict[str, Any]
    """Other libraries' estimators, or their names. They are scored but never chosen."""
    implied: frozenset[str]
    """The labels of those that came with the name of a line-up."""
    family: Any
    cv: Any
    random_state: Any
    n_jobs: int | None
    options: dict[str, Any]
    """Those of `SHARED_OPTIONS` that were given."""

    def specs(self, table: Table) -> tuple[dict[str, FitSpec], dict[str, str]]:
        """Of the estimators that suit the table; and why others that were named do not."""
        specs, skipped = {}, {}
        for label, model in self.estimators.items():
            if label in self.implied and not _is_worthwhile(label, table):
                continue
            if label == "stepwise" and label in self.implied and table.X.shape[1] >= len(table.Y):
                # On wide data AIC falls until the fit is exact, which predicts worse than the mean.
                _share(model, {"criterion": "cv"} | self.options)
            try:
                if isinstance(model, FamilyEstimator):
                    model.set_params(family=as_parameter(table.family))
                elif not table.is_least_squares:
                    raise NotApplicable("It minimises squared error, and takes no offset.")
                specs[label] = model.spec()
                if not table.is_least_squares:
                    specs[label].plan(table)
            except NotApplicable as reason:
                specs.pop(label, None)
                if label not in self.implied:
                    skipped[label] = str(reason)
        return specs, skipped


def _is_worthwhile(name: str, table: Table) -> bool:
    if name in SEVERAL:
        return len(table.response_names) > 1
    (n, p), responses = table.X.shape, table.Y.shape[1]
    if name == "glm":  # on wide data the likelihood has no maximum
        return not table.is_least_squares and n > p
    if name.endswith("stepwise") and not table.is_least_squares:
        return name == "forward-stepwise" and n * (p * responses) ** 2 <= _MOST_STEPWISE_WORK
    return True


def line_up(
    methods: Any,
    cv: Any = 10,
    random_state: Any = 0,
    n_jobs: Any = None,
    family: Any = "auto",
    **options: Any,
) -> Lineup:
    """Raises for a bad parameter, so that no data is read in vain."""
    if unknown := sorted(set(options) - set(SHARED_OPTIONS)):
        raise TypeError(f"compare() got an unexpected keyword argument {unknown[0]!r}")
    labelled, implied = _labelled(methods)
    fresh = {label: _fresh(method) for label, method in labelled.items()}
    own = {label: model for label, model in fresh.items() if isinstance(model, Estimator)}
    shared = options | {"random_state": random_state, "n_jobs": n_jobs, "missing": "impute"}
    if not hasattr(cv, "__next__"):
        shared["cv"] = cv
    taken = {name for estimator in own.values() for name in _share(estimator, shared)}
    if unused := sorted(options.keys() - taken):
        raise ValueError(f"None of these methods has a use for {listed(unused)}.")
    foreign = {label: model for label, model in fresh.items() if label not in own}
    family = _family(family, [model for label, model in own.items() if label != BASELINE])
    jobs = parameters.jobs(n_jobs)
    return Lineup(own, foreign, implied, family, cv, random_state, jobs, options)


def _family(given: Any, estimators: list[Estimator]) -> Any:
    """One loss judges all. It may come from the estimators, and "auto" is left to the data."""
    flexible = [model for model in estimators if isinstance(model, FamilyEstimator)]
    named = {as_family(model.family) for model in flexible} - {GAUSSIAN}
    if not (isinstance(given, str) and given == "auto"):
        named.add(as_family(given))
    if len(named) > 1:
        raise ValueError(
            f"All methods share one family, but {listed(sorted(map(repr, named)))} were given."
        )
    return named.pop() if named else "auto" if flexible or not estimators else GAUSSIAN


def _labelled(methods: Any) -> tuple[dict[str, Any], frozenset[str]]:
    labelled: dict[str, Any] = {BASELINE: BASELINE}
    if isinstance(methods, Mapping):
        return labelled | {str(label): method for label, method in methods.items()}, frozenset()
    if methods is None or isinstance(methods, str) or hasattr(methods, "fit"):
        methods = ["default" if methods is None else methods]
    seen: Counter[str] = Counter()
    implied = set()
    for item in methods:
        is_lineup = isinstance(item, str) and item in LINEUPS
        for method in LINEUPS[item] if is_lineup else [item]:
            name = _label(method)
            seen[name] += 1
            labelled[label := name if seen[name] == 1 else f"{name}-{seen[name]}"] = method
            implied |= {label} if is_lineup else set()
    return labelled, frozenset(implied)


def _label(method: Any) -> str:
    if isinstance(method, str):
        return method
    known = (name for name, make in METHODS.items() if make is type(method))
    name = next(known, type(method).__name__.lower())
    name += "-pairs" * bool(getattr(method, "pairs", False))
    return f"relaxed-{name}" if getattr(method, "relax", False) else name


def _fresh(method: Any) -> Any:
    makers = {BASELINE: InterceptOnly} | METHODS
    if isinstance(method, str) and method in makers | YARDSTICKS:
        return makers[method]() if method in makers else method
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
