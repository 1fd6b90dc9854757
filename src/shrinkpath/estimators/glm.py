"""The unpenalised fit of any family."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from shrinkpath.design.base import Design
from shrinkpath.encoding.offsets import offset_of_new_rows
from shrinkpath.encoding.table import Table
from shrinkpath.estimators.family import FamilyEstimator
from shrinkpath.estimators.least_squares import LeastSquares
from shrinkpath.estimators.missingness import Missingness
from shrinkpath.estimators.separation import report_separation
from shrinkpath.estimators.unpenalised import UnpenalisedEstimator
from shrinkpath.families.base import LogLinear
from shrinkpath.families.huber import Huber
from shrinkpath.fitting.run import FitResult, working_on
from shrinkpath.methods.complete_rows import complete_sample
from shrinkpath.methods.family_inference import family_regression, log_likelihood
from shrinkpath.methods.family_problem import FamilyPath
from shrinkpath.methods.family_regression import FamilyRegression
from shrinkpath.methods.linearised import fisher_step, linear_predictor, working_sample
from shrinkpath.methods.regression import Regression
from shrinkpath.methods.unpenalised import null_deviance, unpenalised_fit
from shrinkpath.methods.wald import FTest
from shrinkpath.streaming.blocks import collected
from shrinkpath.tuning.criteria import information

Array = NDArray[np.float64]


@dataclass(eq=False, repr=False, kw_only=True)
class _SquaredErrorTests(LeastSquares):
    """Least squares, whose own tests are set up only where that is the loss."""

    def adopt(self, result: FitResult) -> None:
        adopt = LeastSquares.adopt if result.table.is_least_squares else UnpenalisedEstimator.adopt
        adopt(self, result)


@dataclass(eq=False, repr=False, kw_only=True)
class GLM(FamilyEstimator, _SquaredErrorTests):
    """The fit of least deviance, with standard errors, tests and intervals.

    It is logistic, multinomial, Poisson, gamma, Tweedie, Huber or quantile regression (ESL 4.4,
    10.6), as R's `glm`, `multinom`, `rlm` and `rq` fit them. Standard errors for counts and amounts
    are scaled by the Pearson dispersion. If columns separate the classes, or the zeros from the
    other counts, a `SeparationWarning` names them, and their coefficients get no test.

    The parameters and attributes of `FamilyEstimator` and `LeastSquares` apply too. `bounds` is
    for squared error alone.

    Attributes
    ----------
    dispersion_ : float
        Pearson's statistic over `df_resid_`, less any separated rows. It is 1 for classes, and NaN
        for Huber and quantiles.
    separating_ : list of str
        The columns that separate some rows, if any do.
    r2_, adj_r2_ : float
        The share of the deviance that is explained.
    tested_coef_, se_, t_, p_values_ : ndarray
        If multinomial, with a row for each class against `classes_[0]`, whose own row has no test.
    log_likelihood_, aic_, bic_ : float
        NaN for the Tweedie, Huber and quantile losses.

    Examples
    --------
    >>> import shrinkpath as sp
    >>> from sklearn.datasets import load_diabetes
    >>> frame = load_diabetes(as_frame=True, scaled=False).frame
    >>> model = sp.GLM(family="gamma", formula="target ~ bmi + s5").fit(frame)
    >>> model.coef_.round(3), model.se_.round(3)
    (array([0.045, 0.4  ]), array([0.005, 0.041]))
    """

    title = "Generalised linear model"
    saved_attributes: ClassVar[Any] = ("likelihood_",)
    _squared_error_only = ("bounds",)  # type: ignore[assignment]

    def adopt(self, result: FitResult) -> None:
        super().adopt(result)
        table, design, fit = result.table, result.choice.design, result.choice.fit
        if table.is_least_squares:
            self.deviance_, self.null_deviance_ = self.rss_, float(self.regression_.total.sum())
            return
        assert isinstance(fit, FamilyPath)
        if table.has_groups:
            self._require_clustering()
        unclustered = "hc3" if self.covariance == "hc3" else "classical"
        self.covariance_type_ = "clustered" if table.has_groups else unclustered
        self.log_weights_ = design.sample.log_weights
        self.likelihood_ = log_likelihood(design, self.family_, self.deviance_)
        self.regression_ = whole = self._regression(design, fit, self.null_deviance_, table)
        self.missingness_ = self.complete_ = self.unequal_noise_ = None
        report_separation(self, whole.separation)
        if whole.has_tests:
            self.missingness_ = found = Missingness.of(table.encoding, design, whole.estimates)
            if found is not None and found.n_complete < design.n:
                self.complete_ = self._of_complete_rows(found, design, table)

    def _regression(
        self, design: Design, fit: FamilyPath, null: float, table: Table
    ) -> FamilyRegression:
        kind = {"classical": None, "hc3": "hc3", "clustered": "cr1"}[self.covariance_type_]
        return family_regression(design, fit, null, kind, table.groups)

    def _robust(self, regression: Regression, design: Design, table: Table) -> Regression:
        """For another loss, least squares on the design gives way to that loss's own fit."""
        if table.is_least_squares:
            return super()._robust(regression, design, table)
        fit = unpenalised_fit(design, table.family)
        return self._regression(design, fit, null_deviance(design, fit.family), table)

    def _check_noise(self, table: Table) -> None:
        family, tested = self.family_, self.tested_
        if table.is_least_squares:
            super()._check_noise(table)
        elif tested.has_tests and (isinstance(family, LogLinear) or family.name == "gaussian"):
            with working_on(table, self.n_jobs) as sample:
                step = fisher_step(family, float(sample.Y.mean()))
                if self.complete_ is not None and self.missingness_ is not None:
                    sample = complete_sample(sample, self.missingness_.flags, sample.structure)
                (eta,) = linear_predictor(sample, tested.estimates)
                working = working_sample(sample, eta, step, sample.structure)
                robust = tested.robust("hc3", working, None)
            self.unequal_noise_ = robust if robust.noise_is_unequal else None

    def _test_against(self, reduced: LeastSquares) -> FTest:
        check_is_fitted(reduced)
        own, other = self.tested_, reduced.tested_
        if reduced.family_.name != self.family_.name or reduced.offset_ != self.offset_:
            raise ValueError("f_test needs a smaller model of the same family and offset.")
        if not isinstance(own, FamilyRegression):
            return super()._test_against(reduced)
        names, theirs = self.coef_names_, set(reduced.coef_names_)
        alike = self.encoding_.named and self.fit_intercept == reduced.fit_intercept
        if own.has_deviance_tests and isinstance(other, FamilyRegression) and own.n == other.n:
            rise, lost = other.deviance - own.deviance, other.df_resid - own.df_resid
            if lost > 0 and rise >= -1e-9 * own.null_deviance and own.family == other.family:
                return own.test_of_rise(np.array([rise]), lost * own.n_predictors)
        elif alike and reduced.n_samples_ == self.n_samples_ and theirs < set(names):
            return own.test_without(np.flatnonzero([name not in theirs for name in names]))
        raise ValueError(
            "f_test needs a smaller model, nested in this one, of the same rows. Name the inputs "
            "to drop instead."
        )

    def predict_interval(
        self,
        X: Any,
        level: float = 0.95,
        kind: str = "prediction",
        sample_weight: Any = None,
        *,
        offset: Any = None,
        exposure: Any = None,
    ) -> Array:
        """Lower and upper limits for each row: (n, 2).

        `kind="confidence"` is for the mean, the quantile or the probability of `classes_[1]`.
        Limits for a new observation need the Gaussian family, or a model from `compare`.
        """
        check_is_fitted(self)
        family = self.family_
        if self._has_bands_for(kind, sample_weight):
            return FamilyEstimator.predict_interval(
                self, X, level, offset=offset, exposure=exposure
            )
        if family.name == "multinomial":
            raise ValueError("A multinomial model has no intervals for rows. Use predict_proba.")
        if kind == "prediction" and family.name != "gaussian":
            other = "Use predict_proba" if family.has_classes else "Take the model from compare"
            raise ValueError(
                f"The {family} family does not give limits for a new observation. {other}, or use "
                'kind="confidence" for limits of the prediction itself.'
            )
        (X,) = collected(X)
        known = offset_of_new_rows(self.offset_, X, offset, exposure, self.encoding_.na_values)
        limits = LeastSquares.predict_interval(self, X, level, kind, sample_weight)
        if known is not None:
            limits = np.add(limits, known[:, None], out=limits, where=np.isfinite(limits))
        return np.where(
            np.isposinf(limits) & isinstance(family, LogLinear), np.inf, family.inverse_link(limits)
        )

    @property
    def dispersion_(self) -> Any:
        has_none = self.family_.name in ("huber", "quantile")
        return np.nan if has_none else self._shaped(self.regression_.noise)

    @property
    def sigma_(self) -> Any:
        return self.family_.scale if isinstance(self.family_, Huber) else self.dispersion_**0.5

    @property
    def separating_(self) -> list[str]:
        found = getattr(self.regression_, "separation", None)
        return [] if found is None else [self.coef_names_[column] for column in found.columns]

    @property
    def log_likelihood_(self) -> Any:
        return super().log_likelihood_ if self.family_.name == "gaussian" else self.likelihood_

    def _information(self, criterion: str) -> Any:
        n, predictors = self.n_samples_, getattr(self.regression_, "n_predictors", 1)
        used = (n - self.df_resid_) * predictors + self.family_.has_dispersion
        return information(criterion, -2 * self.log_likelihood_, used, n)

    def _shaped(self, by_response: Array) -> Any:
        """A figure of all classes together is one number."""
        is_joint = self.family_.name == "multinomial" and by_response.shape == (1,)
        return float(by_response[0]) if is_joint else super()._shaped(by_response)
