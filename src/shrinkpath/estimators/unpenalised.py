"""The tests and intervals of any unpenalised estimator, whatever its loss."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkpath.estimators import parameters
from shrinkpath.estimators.base import Estimator
from shrinkpath.methods.wald import Estimates, FTest, Wald

Array = NDArray[np.float64]


@dataclass(eq=False, repr=False, kw_only=True)
class UnpenalisedEstimator(Estimator):
    """A linear model with a test and an interval for each coefficient.

    It takes the parameters of `Estimator`.

    Attributes
    ----------
    tested_coef_ : ndarray of shape (p,)
    tested_intercept_ : float
        The estimates that the tests and intervals refer to. If values were missing they come
        from the complete rows, and so differ from `coef_` and `intercept_`.
    se_, t_, p_values_ : ndarray of shape (p,)
        NaN for a column without a coefficient of its own.
    intercept_se_, intercept_t_, intercept_p_value_ : float
    """

    def _wald(self) -> Wald:
        raise NotImplementedError

    def _require_tests(self) -> None:
        """Raise if the model is not fitted, or has no tests."""
        raise NotImplementedError

    def conf_int(self, level: float = 0.95) -> Array:
        """Confidence intervals for the intercept (row 0) and the coefficients: (1 + p, 2)."""
        self._require_tests()
        return self._shaped(self._estimates.limits(parameters.level(level)))

    @property
    def tested_coef_(self) -> Array:
        return self._shaped(self._estimates.coef[:, 1:])

    @property
    def se_(self) -> Array:
        return self._shaped(self._estimates.se[:, 1:])

    @property
    def t_(self) -> Array:
        return self._shaped(self._estimates.t[:, 1:])

    @property
    def p_values_(self) -> Array:
        return self._shaped(self._estimates.p_values[:, 1:])

    @property
    def tested_intercept_(self) -> Any:
        return self._shaped(self._estimates.coef[:, 0])

    @property
    def intercept_se_(self) -> Any:
        return self._shaped(self._estimates.se[:, 0])

    @property
    def intercept_t_(self) -> Any:
        return self._shaped(self._estimates.t[:, 0])

    @property
    def intercept_p_value_(self) -> Any:
        return self._shaped(self._estimates.p_values[:, 0])

    @property
    def _estimates(self) -> Estimates:
        return self._wald().estimates

    def _shaped_test(self, test: FTest) -> FTest:
        return FTest(self._shaped(test.statistic), self._shaped(test.p_value), test.df)

    def _shaped(self, by_response: Array) -> Any:
        if self.coef_.ndim == 2:
            return by_response
        return float(by_response[0]) if by_response.ndim == 1 else by_response[0]
