"""Ridge regression."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.spectrum import singular_values
from shrinkpath.estimators import parameters
from shrinkpath.estimators.base import TunedEstimator
from shrinkpath.estimators.family import FamilyEstimator
from shrinkpath.fitting.penalty_spec import with_bounds
from shrinkpath.fitting.run import FitResult
from shrinkpath.fitting.spec import FitSpec
from shrinkpath.linalg.arrays import Vector
from shrinkpath.methods import ridge
from shrinkpath.methods.bounded import BoundedRidge


@dataclass(eq=False, repr=False)
class Ridge(FamilyEstimator, TunedEstimator):
    """Ridge regression (ESL 3.4.1).

    Minimises ``RSS + alpha * sum(penalty_factor[j] * b[j]**2)`` over the coefficients b of the
    standardised columns, as scikit-learn's `Ridge` and R's `MASS::lm.ridge` do. y may have several
    columns. With ``criterion="loo"`` the left-out errors come exactly from the leverages, with
    the columns scaled as on all rows.

    Parameters
    ----------
    alpha : float, optional
        Tuned if none of `alpha`, `df` and `bound` is given.
    df : float, optional
        Use the penalty that leaves this many degrees of freedom, kept columns included.
    bound : float, optional
        Use the smallest penalty at which the penalised sum of squares is at most this.
    alphas : list of float, optional
        The penalties to tune over, in place of a grid from the data.
    penalty_factor : list or dict of float, optional
        For each column, or by name. 0 leaves a column unpenalised, and infinity excludes it.
    bounds : (low, high) or dict of such pairs, optional
        Limits on every coefficient, or on some by name, in the units of the data. None is no limit.
        A bounded fit has no `singular_values_` or `shrinkage_`.

    The parameters of `TunedEstimator` and `FamilyEstimator` apply too.

    Attributes
    ----------
    alpha_ : float
    singular_values_ : ndarray
        d, of the centred, scaled and weighted columns.
    shrinkage_ : ndarray
        d**2 / (d**2 + alpha): how much of least squares is left in each principal direction.

    Examples
    --------
    >>> import shrinkpath as sp
    >>> from sklearn.datasets import load_diabetes
    >>> model = sp.Ridge(df=5).fit(*load_diabetes(return_X_y=True))
    >>> round(float(model.shrinkage_.sum()), 6)
    5.0
    """

    alpha: float | None = None
    _: KW_ONLY
    df: float | None = None
    bound: float | None = None
    alphas: Any = None
    penalty_factor: Any = None
    bounds: Any = None

    title = "Ridge regression"
    saved_attributes = ("spectrum_",)
    _several_responses = True

    def spec(self) -> FitSpec:
        method = ridge.Ridge()
        given = parameters.only_one(
            alpha=self.alpha, df=self.df, bound=self.bound, alphas=self.alphas
        )
        parameters.only_one(df=self.df, bound=self.bound, bounds=self.bounds)
        fixed: float | Callable[[Design], float] | None = None
        if given == "alpha":
            fixed = parameters.number("alpha", self.alpha)
        elif given == "df":
            fixed = partial(method.alpha_for_df, df=parameters.number("df", self.df))
        elif given == "bound":
            fixed = partial(method.alpha_for_bound, bound=parameters.number("bound", self.bound))

        grid = parameters.penalties("alphas", self.alphas)
        methods = [method if self.bounds is None else BoundedRidge()]
        spec = self._tuned_spec(methods, fixed, grid=grid, penalty_factor=self.penalty_factor)
        return with_bounds(spec, self.bounds)

    def adopt(self, result: FitResult) -> None:
        super().adopt(result)
        design = result.choice.design
        if self.bounds is not None or not result.table.is_least_squares:
            return
        # A Gram matrix stands in for its singular values until they are wanted.
        self.spectrum_ = design.spectrum.singular if design.has_spectrum else design.short_gram

    @property
    def singular_values_(self) -> Vector:
        if not hasattr(self, "spectrum_"):
            raise AttributeError("Only a fit of squared error without bounds has singular values.")
        spectrum = self.spectrum_
        if spectrum.ndim == 2:
            self.spectrum_ = spectrum = singular_values(spectrum)
        return spectrum * np.sqrt(self.total_weight_)

    @property
    def shrinkage_(self) -> Vector:
        squares = self.singular_values_**2
        return squares / (squares + self.alpha_)

    def __getstate__(self) -> dict[str, Any]:
        """A stored model holds no Gram matrix, which is large and tells much about the rows."""
        getattr(self, "singular_values_", None)
        return super().__getstate__()
