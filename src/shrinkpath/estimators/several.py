"""Methods that share strength among several responses (ESL 3.7)."""

from dataclasses import dataclass

from shrinkpath.estimators import parameters
from shrinkpath.estimators.base import Estimator, TunedEstimator
from shrinkpath.estimators.penalised import PenalisedEstimator
from shrinkpath.fitting.run import FitResult
from shrinkpath.fitting.spec import FitSpec
from shrinkpath.methods import canonical, group_lasso


@dataclass(eq=False, repr=False)
class MultiTaskLasso(PenalisedEstimator):
    """The lasso for several responses, which all use the same columns.

    Minimises ``RSS / (2 n) + alpha * sum(norm(b[:, j]))`` over the coefficients b of the
    standardised columns, as scikit-learn does. The responses are not rescaled.

    Parameters
    ----------
    alpha : float, optional
        Tuned if not given.
    alphas, penalty_factor
        As in `Lasso`.

    The parameters of `TunedEstimator` apply too.

    Attributes
    ----------
    alpha_ : float
    df_ : float
        The mean over the responses.

    Examples
    --------
    >>> import shrinkpath as sp
    >>> from sklearn.datasets import load_linnerud
    >>> sp.MultiTaskLasso(alpha=5).fit(*load_linnerud(return_X_y=True, as_frame=True)).selected_
    ['Situps']
    """

    title = "Multi-task lasso"
    _several_responses = True

    def spec(self) -> FitSpec:
        return self._penalised_spec([group_lasso.MultiTaskLasso()])


@dataclass(eq=False, repr=False, kw_only=True)
class CanonicalEstimator(Estimator):
    """A fit in the canonical coordinates of the columns and the responses."""

    saved_attributes = ("canonical_correlations_",)
    _needs = "products"
    _several_responses = True

    def adopt(self, result: FitResult) -> None:
        super().adopt(result)
        self.canonical_correlations_ = canonical.canonical(result.choice.design).correlations


@dataclass(eq=False, repr=False)
class ReducedRank(CanonicalEstimator, TunedEstimator):
    """Reduced-rank regression (ESL equation 3.69).

    It keeps the part of least squares that lies along the first `rank` canonical variates.
    Rescaling a response rescales its coefficients, and changes nothing else at a given rank.

    Parameters
    ----------
    rank : int, optional
        The largest rank that the matrix of coefficients may have. Tuned if not given.

    The parameters of `TunedEstimator` apply too.

    Attributes
    ----------
    rank_ : int
    canonical_correlations_ : ndarray
        Those above zero, largest first, once any kept columns are accounted for.

    Examples
    --------
    >>> import shrinkpath as sp
    >>> from sklearn.datasets import load_linnerud
    >>> sp.ReducedRank(1).fit(*load_linnerud(return_X_y=True)).canonical_correlations_.round(3)
    array([0.796, 0.201, 0.073])
    """

    rank: int | None = None

    title = "Reduced-rank regression"
    parameter = "rank"
    saved_attributes = ("rank_",)

    def spec(self) -> FitSpec:
        rank = None if self.rank is None else parameters.count("rank", self.rank)
        return self._tuned_spec([canonical.ReducedRank()], rank)


@dataclass(eq=False, repr=False, kw_only=True)
class CurdsWhey(CanonicalEstimator):
    """Curds and whey (ESL equations 3.72 and 3.73), a smooth form of `ReducedRank`.

    Along the canonical variate with correlation c, it keeps ``c**2 / (c**2 + p / n * (1 - c**2))``
    of least squares. It has nothing to tune, and takes the parameters of `Estimator`.

    Attributes
    ----------
    canonical_correlations_ : ndarray
        As in `ReducedRank`.

    Examples
    --------
    >>> import shrinkpath as sp
    >>> from sklearn.datasets import load_linnerud
    >>> round(sp.CurdsWhey().fit(*load_linnerud(return_X_y=True)).df_, 2)
    1.17
    """

    title = "Curds and whey"

    def spec(self) -> FitSpec:
        return self._spec([canonical.CurdsWhey()])
