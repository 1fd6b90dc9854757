"""Ridge regression."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.spectrum import singular_values
from shrinkpath.encoding.encoding import Encoding
from shrinkpath.encoding.table import Table
from shrinkpath.estimators import parameters
from shrinkpath.estimators.base import TunedEstimator
from shrinkpath.linalg.arrays import Vector
from shrinkpath.methods import ridge
from shrinkpath.report.glmnet import describe_in_glmnet
from shrinkpath.tuning.choice import Choice, Plan


@dataclass(eq=False, repr=False)
class Ridge(TunedEstimator):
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

    The parameters of `TunedEstimator` apply too.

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

    _title = "Ridge regression"
    _needs = "products"
    _several_responses = True

    def _plan(self, encoding: Encoding) -> Plan:
        method = ridge.Ridge()
        given = parameters.only_one(
            alpha=self.alpha, df=self.df, bound=self.bound, alphas=self.alphas
        )
        fixed: float | Callable[[Design], float] | None = None
        if given == "alpha":
            fixed = parameters.number("alpha", self.alpha)
        elif given == "df":
            fixed = partial(method.alpha_for_df, df=parameters.number("df", self.df))
        elif given == "bound":
            fixed = partial(method.alpha_for_bound, bound=parameters.number("bound", self.bound))

        if self.penalty_factor is None:
            options = self._setup(encoding)
        else:
            factors = encoding.per_column(self.penalty_factor)
            stretch = np.sqrt(np.where(np.isfinite(factors) & (factors > 0), factors, 1.0))
            options = self._setup(encoding, factors, stretch=tuple(stretch.tolist()))
        return self._tuned_plan(
            [method], options, fixed, parameters.penalties("alphas", self.alphas)
        )

    def _adopt(self, choice: Choice, table: Table, plan: Plan) -> None:
        super()._adopt(choice, table, plan)
        design = choice.design
        # A Gram matrix stands in for its singular values until they are wanted.
        self.spectrum_ = design.spectrum.singular if design.has_spectrum else design.short_gram

    @property
    def singular_values_(self) -> Vector:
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

    def _describe(self) -> list[str]:
        return super()._describe() + describe_in_glmnet(self, self.alpha_ / self.total_weight_, 0.0)
