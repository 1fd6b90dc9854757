"""Effective degrees of freedom by simulation (ESL equation 3.60)."""

import math
import re
from collections.abc import Iterator
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from shrinkpath.design.replicates import Simulator
from shrinkpath.design.routing import Designs
from shrinkpath.encoding import numeric
from shrinkpath.encoding.formula.expansion import parse_formula
from shrinkpath.encoding.names import match
from shrinkpath.encoding.records import as_table
from shrinkpath.estimators import parameters
from shrinkpath.estimators.additive import Additive
from shrinkpath.estimators.base import Estimator
from shrinkpath.estimators.other_penalties import AdaptiveLasso
from shrinkpath.fitting.run import folds_for, working_on
from shrinkpath.linalg.arrays import Matrix, Vector
from shrinkpath.runtime.progress import stage
from shrinkpath.runtime.threads import parallel_map
from shrinkpath.streaming.blocks import collected
from shrinkpath.tuning.choice import Trial, choose
from shrinkpath.tuning.folds import seeded

_MOST_REPLICATES = 10**7
_FOREIGN_BATCH = 64
# Noise smaller than this share of the mean is partly rounded away.
_FAINTEST_NOISE = 1e-10
_LABEL = "Simulating"
_LEFT_SIDE = re.compile(r"^(`[^`]*`|[^`~])*")


class EffectiveDF(NamedTuple):
    """The degrees of freedom, without the intercept, and their Monte Carlo standard error."""

    df: float
    se: float


def effective_df(
    estimator: Any,
    X: Any,
    mean: Any = None,
    sigma: float = 1.0,
    n_sim: int = 500,
    *,
    groups: Any = None,
    random_state: Any = 0,
) -> EffectiveDF:
    """Estimate ``sum(Cov(fitted[i], y[i])) / sigma**2`` for ``y = mean + sigma * noise``.

    The estimator is fitted, and tuned if it tunes itself, on each of `n_sim` responses with
    independent standard normal noise. So the result counts what selection and tuning spend, which
    `df_` does not. The intercept is not counted.

    Parameters
    ----------
    estimator
        One of shrinkpath's, whose replicates share the work on X, or any other scikit-learn
        regressor. That is taken to have an intercept unless its `fit_intercept` is False.
        The simulated response takes the place of a formula's left side.
    X : array-like of shape (n, p), or a pandas or polars frame
    mean : float or array-like of shape (n,), optional
        The true mean of y, such as a model's predictions. 0 by default: pure noise.
    sigma : float, default 1.0
    n_sim : int, default 500
    groups : array-like of shape (n,) or a column name, optional
        As in `Estimator.fit`.
    random_state : int, default 0
        Of the noise.

    Returns
    -------
    EffectiveDF
        With the fields `df` and `se`.

    Examples
    --------
    >>> import shrinkpath as sp
    >>> from sklearn.datasets import load_diabetes
    >>> X, _ = load_diabetes(return_X_y=True)
    >>> df, se = sp.effective_df(sp.Ridge(df=5), X)
    >>> abs(df - 5) < 3 * se
    True
    """
    if isinstance(estimator, type) or not all(hasattr(estimator, m) for m in ("fit", "predict")):
        raise ValueError(f"estimator must be a regressor such as Lasso(), not {estimator!r}.")
    sigma = parameters.number("sigma", sigma, above_low=True)
    n_sim = parameters.count("n_sim", n_sim, low=3, high=_MOST_REPLICATES)
    if isinstance(estimator, Estimator) and (family := estimator.spec().family).name != "gaussian":
        raise ValueError(
            "effective_df is defined by normal noise and squared error, so it does not apply to "
            f"the {family} family."
        )
    if isinstance(estimator, Estimator):
        estimator, X = _without_left_side(estimator, X)
    mean = _read_mean(mean, X, sigma)
    # A stream of its own: the same seed may well have drawn X, and the noise must not repeat it.
    generator = np.random.default_rng(seeded(random_state).integers(2**63))
    # These two go back to the rows, which shared replicates do not have.
    shares = isinstance(estimator, Estimator) and not isinstance(
        estimator, Additive | AdaptiveLasso
    )
    simulate = _simulate_shared if shares else _simulate_by_refits
    terms = simulate(estimator, X, mean, sigma, n_sim, groups, generator)
    return EffectiveDF(float(terms.mean()), float(terms.std(ddof=1)) / math.sqrt(n_sim))


def _without_left_side(estimator: Estimator, X: Any) -> tuple[Estimator, Any]:
    """The simulated response takes its place, and `.` must still not stand for its columns."""
    if estimator.formula is None or not (formula := parse_formula(estimator.formula)).response:
        return estimator, X
    right = parse_formula(_LEFT_SIDE.sub("", formula.text))
    if numeric.is_frame(X := as_table(*collected(X))):
        import narwhals

        frame = narwhals.from_native(X, eager_only=True)
        names = [str(name) for name in frame.columns]
        spent = set(match(formula.response_columns, names)) - set(match(right.columns, names))
        X = frame[:, [j for j in range(len(names)) if j not in spent]].to_native()
    return clone(estimator).set_params(formula=right.text), X


def _read_mean(mean: Any, X: Any, sigma: float) -> Vector:
    n = X.shape[0] if len(getattr(X, "shape", ())) else len(numeric.as_inputs(X))
    if mean is None or isinstance(mean, Real):
        mean = np.full(n, float(mean or 0.0))
    values = np.asarray(numeric.as_numbers(mean, "mean"), dtype=np.float64)
    if values.shape != (n,) or not np.isfinite(values).all():
        raise ValueError(f"mean must be one finite number, or one for each of the {n:,} rows.")
    if sigma < _FAINTEST_NOISE * np.abs(values).max(initial=0.0):
        raise ValueError(f"sigma is {sigma:g}, which is lost in the rounding of mean.")
    return values


def _simulate_shared(
    estimator: Estimator,
    X: Any,
    mean: Vector,
    sigma: float,
    n_sim: int,
    groups: Any,
    generator: np.random.Generator,
) -> Vector:
    """Since fitted = Z b, the sum of covariances is that of b with Z'y: no row is needed."""
    spec = estimator.spec()
    table = spec.read(X, mean, None, groups, folding=None)
    plan, terms = spec.plan(table), []
    with working_on(table, spec.n_jobs) as sample, stage(_LABEL, n_sim) as advance:
        table.refuse_non_finite()
        dataset, splits = folds_for(plan, spec.tuning, table, sample, table.groups)
        loose = any(len(part.loose) for split in splits for part in split)
        simulator = Simulator(dataset, sigma, loose or plan.criterion == "loo")

        def fit(replicate: Designs) -> tuple[Vector, Vector, int]:
            (choice,) = choose(
                plan, replicate, [Trial(replicate.dataset.whole, splits)], table.groups
            )
            design, chosen = choice.design, choice.fit
            coef = np.zeros(design.p)
            coef[chosen.columns] = chosen.coef[0, 0]
            advance(1)
            return (
                coef / sigma,
                design.correlation[0] * (design.n / sigma),
                len(design.standardizer.kept),
            )

        for count in _batches(n_sim, simulator.batch_size):
            first, *others = simulator.draw(count, generator)
            # The first replicate does the shared work, which the rest must not race to repeat.
            fits = [fit(first), *parallel_map(fit, others, dataset.fit_work * (1 + len(splits)))]
            coef, products, kept = map(np.array, zip(*fits, strict=True))
            terms.append(kept + _covariance_terms(coef, products))
    return np.concatenate(terms)


def _simulate_by_refits(
    estimator: Any,
    X: Any,
    mean: Vector,
    sigma: float,
    n_sim: int,
    groups: Any,
    generator: np.random.Generator,
) -> Vector:
    options, terms = {} if groups is None else {"groups": groups}, []
    with stage(_LABEL, n_sim) as advance:
        for count in _batches(n_sim, _FOREIGN_BATCH):
            noise, fitted = generator.standard_normal((count, len(mean))), []
            for errors in noise:
                model = clone(estimator).fit(X, mean + sigma * errors, **options)
                fitted.append(np.ravel(model.predict(X)) / sigma)
                advance(1)
            if getattr(estimator, "fit_intercept", True):
                noise -= noise.mean(axis=1, keepdims=True)
            terms.append(_covariance_terms(np.array(fitted), noise))
    return np.concatenate(terms)


def _batches(total: int, largest: int) -> Iterator[int]:
    """Sizes that differ by one at most."""
    count = math.ceil(total / largest)
    return ((total + i) // count for i in range(count))


def _covariance_terms(a: Matrix, b: Matrix) -> Vector:
    """A term for each row, whose mean is the sum of the columns' sample covariances."""
    return np.einsum("ij,ij->i", a - a.mean(axis=0), b - b.mean(axis=0)) * len(a) / (len(a) - 1)
