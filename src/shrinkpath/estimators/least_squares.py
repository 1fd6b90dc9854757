"""Least squares, with its classical inference."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special
from sklearn.utils.validation import check_is_fitted

from shrinkpath.design.base import Design
from shrinkpath.encoding.numeric import dense_blocks
from shrinkpath.estimators import parameters
from shrinkpath.estimators.base import Estimator
from shrinkpath.fitting.run import FitResult
from shrinkpath.fitting.spec import FitSpec
from shrinkpath.methods import least_squares
from shrinkpath.methods.coef_covariance import CoefCovariance
from shrinkpath.methods.refinement import refine
from shrinkpath.tuning.criteria import information, profile_deviance

Array = NDArray[np.float64]

# Two more passes buy the last digits. Large, well-conditioned data has nine without them.
_ALWAYS_REFINED_CELLS = 2**12


class FTest(NamedTuple):
    """An F statistic, its p-value, and its numerator and denominator degrees of freedom."""

    statistic: Any
    p_value: Any
    df: tuple[int, int]


@dataclass(eq=False, repr=False, kw_only=True)
class InterceptOnly(Estimator):
    """The baseline of `compare`: the mean of y, or its least-squares fit on the kept columns."""

    _needs = "columns"
    title = "Intercept-only model"
    _several_responses = True

    def spec(self) -> FitSpec:
        return self._spec([least_squares.Empty()])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class LeastSquares(Estimator):
    """Least squares (ESL 3.2), with standard errors, tests and intervals.

    A column that depends on earlier ones gets the coefficient 0 and is listed in `aliased_`, as in
    R's `lm`. When many models fit the rows exactly, as with more columns than rows, the one with
    the smallest standardised coefficients is returned, and there is no inference. Weights count
    as precisions in all inference. y may have several columns, which adds a leading axis to the
    attributes. It takes the parameters of `Estimator`.

    Attributes
    ----------
    se_, t_, p_values_ : ndarray of shape (p,)
        NaN for a column without a coefficient of its own.
    intercept_se_, intercept_t_, intercept_p_value_ : float
    rank_ : int
        Of the columns, without the intercept.
    aliased_ : list of str
    df_resid_ : int
    sigma_ : float
        The residual standard error.
    r2_, adj_r2_ : float
        Uncentred if there is no intercept.
    f_, f_p_value_ : float
        The F test of all columns together.
    log_likelihood_, aic_, bic_ : float
        As in R, where sigma counts as a parameter.

    Examples
    --------
    >>> import shrinkpath as sp
    >>> from sklearn.datasets import load_diabetes
    >>> model = sp.LeastSquares().fit(load_diabetes(as_frame=True).frame, "target")
    >>> round(model.r2_, 3), round(model.f_test(["age", "s3", "s6"]).p_value, 2)
    (0.518, 0.73)
    """

    _needs = "products"
    title = "Least squares"
    saved_attributes = ("rank_", "df_resid_", "coef_covariance_", "response_rss_", "log_weights_")
    _several_responses = True
    _every_level = False

    def spec(self) -> FitSpec:
        return self._spec([least_squares.LeastSquares()])

    def adopt(self, result: FitResult) -> None:
        super().adopt(result)
        table, _, choice = result
        design = choice.design
        self.rank_ = round(self.df_)
        self.df_resid_ = design.n - design.n_fixed - self.rank_
        self.coef_covariance_ = None if design.interpolates else CoefCovariance.of(design)
        fit = choice.fit
        residuals = np.zeros(len(design.Y))
        if self.coef_covariance_ is not None:
            residuals = (design.ordered_factor[2][len(fit.columns) :, design.p :] ** 2).sum(axis=0)
        elif self.df_resid_ > 0:
            residuals = design.spectrum.leftover
        self.response_rss_ = residuals * design.weight
        if not design.well_conditioned or math.prod(table.X.shape) <= _ALWAYS_REFINED_CELLS:
            self._refine(design)
        self.log_weights_ = design.sample.log_weights

    def _refine(self, design: Design) -> None:
        sampling = self.coef_covariance_
        if sampling is None or not sampling.rank:
            return
        fits, used = self._estimates, np.concatenate(([0], 1 + sampling.estimated))
        for response in design.variance.nonzero()[0]:
            fit = fits[response, used]
            refine(design.sample, sampling, int(response), fit)
            fits[response, used] = fit
        self.intercept_, self.coef_ = self._shaped(fits[:, 0]), self._shaped(fits[:, 1:])

    def f_test(self, reduced: Any) -> FTest:
        """Test a nested model against this one (ESL equation 3.13).

        Parameters
        ----------
        reduced : list of names or positions, or a fitted `LeastSquares`
            The inputs to drop, or the smaller model, fitted on the same rows.
        """
        sampling = self._require_inference()
        if not isinstance(reduced, LeastSquares):
            rise, lost = sampling.loss_without(self.encoding_.columns_of(reduced, "f_test"))
            return self._f_test(rise, lost)
        check_is_fitted(reduced)
        rise, lost = reduced.response_rss_ - self.response_rss_, reduced.df_resid_ - self.df_resid_
        if reduced.n_samples_ != self.n_samples_ or lost <= 0 or (rise < -1e-9 * self._total).any():
            raise ValueError("f_test needs a smaller model, nested in this one, of the same rows.")
        return self._f_test(np.maximum(rise, 0.0), lost)

    def conf_int(self, level: float = 0.95) -> Array:
        """Confidence intervals for the intercept (row 0) and the coefficients: (1 + p, 2)."""
        margin = self._quantile(level) * self._errors
        return self._shaped(np.stack((self._estimates - margin, self._estimates + margin), axis=-1))

    def predict_interval(
        self, X: Any, level: float = 0.95, kind: str = "prediction", sample_weight: Any = 1.0
    ) -> Array:
        """Lower and upper limits for each row: (n, 2), or (n, responses, 2).

        Parameters
        ----------
        kind : {"prediction", "confidence"}
            For a new observation, or for its expected value.
        sample_weight : float or array-like of shape (n,)
            The precision of the new observations, on the scale of the training weights.
        """
        quantile, encoded = self._quantile(level), self._encode(X)
        sampling = self._require_inference()
        variance = np.concatenate([sampling.variance_at(rows) for rows in dense_blocks(encoded)])
        if parameters.option("kind", kind, ("prediction", "confidence")) == "prediction":
            variance = variance + 1 / parameters.precisions(sample_weight, len(variance))
        margin = quantile * np.multiply.outer(np.sqrt(variance), self.sigma_)
        centre = encoded @ self.coef_.T + self.intercept_
        return np.stack((centre - margin, centre + margin), axis=-1)

    @property
    def aliased_(self) -> list[str]:
        sampling = self.coef_covariance_
        dependent = [] if sampling is None else sorted(sampling.columns[sampling.rank :])
        return [self.coef_names_[column] for column in dependent]

    @property
    def sigma_(self) -> Any:
        return self._shaped(np.sqrt(self._noise))

    @property
    def se_(self) -> Array:
        return self._shaped(self._errors[:, 1:])

    @property
    def t_(self) -> Array:
        return self._shaped(self._statistics[:, 1:])

    @property
    def p_values_(self) -> Array:
        return self._shaped(self._p_values[:, 1:])

    @property
    def intercept_se_(self) -> Any:
        return self._shaped(self._errors[:, 0])

    @property
    def intercept_t_(self) -> Any:
        return self._shaped(self._statistics[:, 0])

    @property
    def intercept_p_value_(self) -> Any:
        return self._shaped(self._p_values[:, 0])

    @property
    def r2_(self) -> Any:
        return self._shaped(1 - _ratio(self.response_rss_, self._total))

    @property
    def adj_r2_(self) -> Any:
        return self._shaped(1 - _ratio(self._noise * (self.df_resid_ + self.rank_), self._total))

    @property
    def f_(self) -> Any:
        return self._overall_test.statistic

    @property
    def f_p_value_(self) -> Any:
        return self._overall_test.p_value

    @property
    def log_likelihood_(self) -> Any:
        n = self.n_samples_
        with np.errstate(divide="ignore"):
            deviance = profile_deviance(2 * np.pi * self.response_rss_, n) + n - self.log_weights_
        return self._shaped(-deviance / 2)

    @property
    def aic_(self) -> Any:
        return self._information("aic")

    @property
    def bic_(self) -> Any:
        return self._information("bic")

    def _information(self, criterion: str) -> Any:
        n = self.n_samples_
        return information(criterion, -2 * self.log_likelihood_, n - self.df_resid_ + 1, n)

    @property
    def _total(self) -> Array:
        return self.total_weight_ * self.response_deviations_**2

    @property
    def _noise(self) -> Array:
        return self.response_rss_ / (self.df_resid_ or np.nan)

    @property
    def _estimates(self) -> Array:
        return np.column_stack((self.intercept_, np.atleast_2d(self.coef_)))

    @property
    def _errors(self) -> Array:
        p = self.coef_.shape[-1]
        variances, sampling = np.full(1 + p, np.nan), self.coef_covariance_
        if sampling is not None:
            variances[1 + sampling.estimated] = (sampling.root**2).sum(axis=1)
            if sampling.intercept_variance:
                variances[0] = sampling.variance_at(np.zeros((1, p)))[0]
        return np.sqrt(np.outer(self._noise, variances))

    @property
    def _statistics(self) -> Array:
        return _ratio(self._estimates, self._errors)

    @property
    def _p_values(self) -> Array:
        return 2 * special.stdtr(self.df_resid_, -np.abs(self._statistics))

    @property
    def _overall_test(self) -> FTest:
        return self._f_test(np.maximum(self._total - self.response_rss_, 0.0), self.rank_)

    def _f_test(self, rise: Array, lost: int) -> FTest:
        statistic = _ratio(rise, lost * self._noise) if lost else np.full(len(rise), np.nan)
        p_value = special.fdtrc(lost, self.df_resid_, statistic)
        return FTest(self._shaped(statistic), self._shaped(p_value), (lost, self.df_resid_))

    def _quantile(self, level: float) -> float:
        self._require_inference()
        return special.stdtrit(self.df_resid_, (1 + parameters.number("level", level, high=1)) / 2)

    def _require_inference(self) -> CoefCovariance:
        check_is_fitted(self)
        if self.coef_covariance_ is None or self.df_resid_ == 0:
            raise ValueError(
                f"The {self.coef_.shape[-1]} columns fit the {self.n_samples_} rows exactly, which "
                "leaves nothing to estimate the noise from."
            )
        return self.coef_covariance_

    def _shaped(self, by_response: Array) -> Any:
        if self.coef_.ndim == 2:
            return by_response
        return float(by_response[0]) if by_response.ndim == 1 else by_response[0]


def _ratio(numerator: Array, denominator: Array) -> Array:
    """Infinite or NaN after an exact fit or for a constant response."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return numerator / denominator
