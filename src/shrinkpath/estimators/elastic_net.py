"""The lasso and the elastic net."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np

from shrinkpath.estimators import parameters
from shrinkpath.estimators.family import FamilyEstimator
from shrinkpath.estimators.penalised import PenalisedEstimator
from shrinkpath.estimators.selectors import SeenBySelectors
from shrinkpath.fitting.penalty_spec import with_bounds
from shrinkpath.fitting.spec import FitSpec
from shrinkpath.methods import elastic_net, relaxed, ridge
from shrinkpath.methods.path import Method


def _shares(name: str, value: Any) -> tuple[float, ...]:
    """One or several numbers from 0 to 1, largest first."""
    given = list(value) if np.ndim(value) == 1 else [value]
    shares = {parameters.number(name, share, high=1.0) for share in given or [given]}
    return tuple(sorted(shares, reverse=True))


@dataclass(eq=False, repr=False)
class _SparsePenalty(FamilyEstimator, PenalisedEstimator):
    _: KW_ONLY
    bounds: Any = None
    positive: bool = False
    relax: bool = False
    gamma: Any = None

    saved_attributes = ("l1_ratio_", "gamma_")

    def _method(self, l1_ratio: float) -> elastic_net.ElasticNet:
        positive = parameters.flag("positive", self.positive)
        parameters.only_one(positive=positive or None, bounds=self.bounds)
        if not parameters.flag("relax", self.relax):
            if self.gamma is not None:
                raise ValueError("gamma is the blend of a relaxed fit, so it needs relax=True.")
            return elastic_net.ElasticNet(l1_ratio, positive)
        gammas = relaxed.GAMMAS if self.gamma is None else _shares("gamma", self.gamma)
        return relaxed.Relaxed(l1_ratio, positive, gammas)


@dataclass(eq=False, repr=False)
class Lasso(_SparsePenalty):
    """The lasso (ESL 3.4.2), solved exactly.

    Minimises ``RSS / (2 n) + alpha * sum(penalty_factor[j] * abs(b[j]))`` over the coefficients b
    of the standardised columns. `alpha` is scikit-learn's alpha and glmnet's lambda.

    Parameters
    ----------
    alpha : float, optional
        Tuned if none of `alpha`, `bound` and `fraction` is given.
    bound : float, optional
        ESL's t: the largest allowed ``sum(penalty_factor[j] * abs(b[j]))``.
    fraction : float, optional
        ESL's s: the bound as a share of its value at the end of the path.
    alphas : list of float, optional
        The penalties to tune over, in place of a grid from the data.
    penalty_factor : list or dict of float, optional
        For each column, or by name. 0 leaves a column unpenalised, and infinity excludes it.
    bounds : (low, high) or dict of such pairs, optional
        Limits on every coefficient, or on some by name, in the units of the data. None is no limit.
    positive : bool, default False
        Short for ``bounds=(0, None)`` on the columns outside `keep`.
    relax : bool, default False
        Use ``gamma * b + (1 - gamma) * refit``, where the refit is least squares on the columns
        that b uses, as glmnet does.
    gamma : float or list of float, optional
        By default 1, 0.75, 0.5, 0.25 and 0 are tuned over. `path` uses the smallest.

    The parameters of `TunedEstimator` and `FamilyEstimator` apply too.

    Attributes
    ----------
    alpha_ : float
    gamma_ : float
        If relaxed.

    Examples
    --------
    >>> import shrinkpath as sp
    >>> from sklearn.datasets import load_diabetes
    >>> frame = load_diabetes(as_frame=True).frame
    >>> sp.Lasso(alpha=10).fit(frame, "target").selected_
    ['bmi', 'bp', 's3', 's5']
    """

    _: KW_ONLY
    bound: float | None = None
    fraction: float | None = None

    title = "Lasso"

    def spec(self) -> FitSpec:
        method = self._method(1.0)
        given = parameters.only_one(
            alpha=self.alpha, bound=self.bound, fraction=self.fraction, alphas=self.alphas
        )
        fixed = None
        if given in ("bound", "fraction"):
            parameters.only_one(**{given: True}, bounds=self.bounds)
            relative = given == "fraction"
            bound = parameters.number(given, getattr(self, given), high=1.0 if relative else np.inf)
            fixed = partial(method.alpha_for_bound, bound=bound, relative=relative)
        return with_bounds(self._penalised_spec([method], fixed), self.bounds)


@dataclass(eq=False, repr=False)
class ElasticNet(_SparsePenalty):
    """The elastic net (ESL 3.4.3), solved exactly.

    Minimises, over the coefficients b of the standardised columns, ``RSS / (2 n) + alpha *
    sum(penalty_factor[j] * (l1_ratio * abs(b[j]) + (1 - l1_ratio) * b[j]**2 / 2))``, as
    scikit-learn does.

    Parameters
    ----------
    alpha : float, optional
        Tuned if not given.
    l1_ratio : float or list of float, default 0.5
        1 is the lasso and 0 is ridge. A list is tuned over.
    alphas, penalty_factor, bounds, positive, relax, gamma
        As in `Lasso`.

    The parameters of `TunedEstimator` and `FamilyEstimator` apply too.

    Attributes
    ----------
    alpha_, l1_ratio_ : float

    Examples
    --------
    >>> import shrinkpath as sp
    >>> from sklearn.datasets import load_diabetes
    >>> model = sp.ElasticNet(alpha=1.0).fit(*load_diabetes(return_X_y=True))
    >>> len(model.selected_)
    10
    """

    _: KW_ONLY
    l1_ratio: Any = SeenBySelectors(lambda model, _: model.l1_ratio_, default=0.5)  # noqa: RUF009

    title = "Elastic net"

    def spec(self) -> FitSpec:
        ratios = _shares("l1_ratio", self.l1_ratio)
        extras = self.penalty_factor, self.gamma, self.bounds
        plain = all(extra is None for extra in extras) and not (self.positive or self.relax)
        # The sparsest mix comes first, so it wins a tie.
        methods: list[Method] = [
            ridge.Ridge(per_weight=True) if ratio == 0 and plain else self._method(ratio)
            for ratio in ratios
        ]
        return with_bounds(self._penalised_spec(methods), self.bounds)
