"""Penalties beyond the elastic net (ESL 3.8)."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from shrinkpath.estimators import parameters
from shrinkpath.estimators.base import TunedEstimator
from shrinkpath.estimators.family import FamilyEstimator
from shrinkpath.estimators.penalised import PenalisedEstimator
from shrinkpath.fitting.penalty_spec import with_groups
from shrinkpath.fitting.spec import FitSpec
from shrinkpath.methods import (
    adaptive,
    dantzig,
    generalised_penalties,  # noqa: F401  (registers their family forms)
    group_lasso,
)
from shrinkpath.methods.concave import Concave
from shrinkpath.penalties.concave import MCPPenalty, SCADPenalty


@dataclass(eq=False, repr=False)
class GroupLasso(FamilyEstimator, PenalisedEstimator):
    """The group lasso (ESL 3.8.4), whose groups of columns enter or leave whole.

    Minimises ``RSS / (2 n) + alpha * sum(sqrt(size[g]) * norm(b[g]))`` over the coefficients b of
    the standardised columns. Constant and kept columns do not count towards a group's size.

    Parameters
    ----------
    alpha : float, optional
        Tuned if not given.
    feature_groups : list or dict, optional
        A label for each input, or for some by name. By default each term, such as a factor or a
        spline, is a group.
    l1_ratio : float, default 0
        The share of the penalty that is the lasso's, which also makes zeros inside a group.
    alphas, penalty_factor
        As in `Lasso`. The norm of a group's penalty factors takes the place of ``sqrt(size[g])``.

    The parameters of `TunedEstimator` and `FamilyEstimator` apply too.

    Attributes
    ----------
    alpha_ : float

    Examples
    --------
    >>> import shrinkpath as sp
    >>> from sklearn.datasets import load_diabetes
    >>> frame = load_diabetes(as_frame=True).frame
    >>> groups = ["person"] * 2 + ["body"] * 2 + ["blood"] * 6
    >>> sp.GroupLasso(alpha=35, feature_groups=groups).fit(frame, "target").selected_
    ['bmi', 'bp']
    """

    _: KW_ONLY
    feature_groups: Any = None
    l1_ratio: float = 0.0

    title = "Group lasso"

    def spec(self) -> FitSpec:
        method = group_lasso.GroupLasso(parameters.number("l1_ratio", self.l1_ratio, high=1))
        return with_groups(self._penalised_spec([method]), self.feature_groups)


@dataclass(eq=False, repr=False)
class AdaptiveLasso(FamilyEstimator, PenalisedEstimator):
    """The adaptive lasso (ESL 3.8.5), which shrinks large effects less.

    Minimises ``RSS / (2 n) + alpha * sum(abs(b[j]) / abs(first[j])**gamma)`` over the coefficients
    b of the standardised columns. The first fit is least squares if there are at least two rows
    for each coefficient, and otherwise `Ridge` at ``alpha = n / 4``. It is redone in each fold.

    Parameters
    ----------
    alpha : float, optional
        Tuned if not given.
    gamma : float, default 1
        0 is the lasso.
    alphas, penalty_factor
        As in `Lasso`.

    The parameters of `TunedEstimator` and `FamilyEstimator` apply too.

    Attributes
    ----------
    alpha_ : float

    Examples
    --------
    >>> import shrinkpath as sp
    >>> from sklearn.datasets import load_diabetes
    >>> sp.AdaptiveLasso(alpha=400).fit(load_diabetes(as_frame=True).frame, "target").selected_
    ['bmi', 's5']
    """

    _: KW_ONLY
    gamma: float = 1.0

    title = "Adaptive lasso"

    def spec(self) -> FitSpec:
        gamma = parameters.number("gamma", self.gamma)
        return self._penalised_spec([adaptive.AdaptiveLasso(gamma=gamma)])


@dataclass(eq=False, repr=False)
class MCP(FamilyEstimator, PenalisedEstimator):
    """Regression with the minimax concave penalty, which leaves large effects unshrunk.

    On the coefficient b of a standardised column, the penalty added to ``RSS / (2 n)`` has the
    slope ``max(alpha - abs(b) / gamma, 0)``. The problem need not be convex. The result is the
    stationary point that is reached by lowering the penalty from the empty fit, and it does not
    depend on which other penalties are asked for.

    Parameters
    ----------
    alpha : float, optional
        Tuned if not given.
    gamma : float, default 3
        Above 1. As it grows, the fit becomes the lasso's.
    alphas, penalty_factor
        As in `Lasso`. A penalty factor multiplies that column's `alpha`.

    The parameters of `TunedEstimator` and `FamilyEstimator` apply too.

    Attributes
    ----------
    alpha_ : float
    df_ : float
        The number of non-zero coefficients.

    Examples
    --------
    >>> import shrinkpath as sp
    >>> from sklearn.datasets import load_diabetes
    >>> sp.MCP(alpha=15).fit(load_diabetes(as_frame=True).frame, "target").selected_
    ['bmi', 's5']
    """

    _: KW_ONLY
    gamma: float = 3.0

    title = "MCP"

    def spec(self) -> FitSpec:
        gamma = parameters.number("gamma", self.gamma, low=1, above_low=True)
        return self._penalised_spec([Concave(MCPPenalty, gamma)])


@dataclass(eq=False, repr=False)
class SCAD(FamilyEstimator, PenalisedEstimator):
    """Regression with the smoothly clipped absolute deviation (ESL equation 3.82).

    The penalty's slope is `alpha` up to ``abs(b) = alpha``, and falls in a straight line to 0 at
    ``gamma * alpha``. In all else it is like `MCP`.

    Parameters
    ----------
    alpha : float, optional
        Tuned if not given.
    gamma : float, default 3.7
        Above 2; ESL's a. As it grows, the fit becomes the lasso's.
    alphas, penalty_factor
        As in `MCP`.

    The parameters of `TunedEstimator` and `FamilyEstimator` apply too.

    Attributes
    ----------
    alpha_ : float

    Examples
    --------
    >>> import shrinkpath as sp
    >>> from sklearn.datasets import load_diabetes
    >>> sp.SCAD(alpha=25).fit(load_diabetes(as_frame=True).frame, "target").selected_
    ['bmi', 's5']
    """

    _: KW_ONLY
    gamma: float = 3.7

    title = "SCAD"

    def spec(self) -> FitSpec:
        gamma = parameters.number("gamma", self.gamma, low=2, above_low=True)
        return self._penalised_spec([Concave(SCADPenalty, gamma)])


@dataclass(eq=False, repr=False)
class Dantzig(TunedEstimator):
    """The Dantzig selector (ESL 3.8.3), solved exactly.

    Minimises ``sum(abs(b))`` over the coefficients b of the standardised columns Z, subject to
    ``max(abs(Z.T @ residuals)) / n <= alpha``.

    Parameters
    ----------
    alpha : float, optional
        Tuned if not given.
    alphas : list of float, optional
        The values to tune over, in place of a grid from the data.

    The parameters of `TunedEstimator` apply too.

    Attributes
    ----------
    alpha_ : float

    Examples
    --------
    >>> import shrinkpath as sp
    >>> from sklearn.datasets import load_diabetes
    >>> sp.Dantzig(alpha=10).fit(load_diabetes(as_frame=True).frame, "target").selected_
    ['bmi', 'bp', 's3', 's5']
    """

    alpha: float | None = None
    _: KW_ONLY
    alphas: Any = None

    title = "Dantzig selector"
    _needs = "columns"

    def spec(self) -> FitSpec:
        alpha, grid = parameters.alpha_or_grid(self.alpha, self.alphas)
        return self._tuned_spec([dantzig.Dantzig()], alpha, grid=grid)
