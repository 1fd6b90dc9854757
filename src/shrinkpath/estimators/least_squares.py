"""Least squares, and the regressions behind its tests and intervals."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from shrinkpath.design.base import Design
from shrinkpath.design.routing import Designs
from shrinkpath.design.stream import unsplit
from shrinkpath.encoding.arguments import columns_of
from shrinkpath.encoding.messages import counted
from shrinkpath.encoding.numeric import dense_blocks
from shrinkpath.encoding.surprises import unreported
from shrinkpath.encoding.table import Table
from shrinkpath.estimators import parameters
from shrinkpath.estimators.family import FamilyEstimator
from shrinkpath.estimators.missingness import Missingness, level_columns
from shrinkpath.estimators.new_rows import NewRows
from shrinkpath.estimators.unpenalised import UnpenalisedEstimator
from shrinkpath.fitting.penalty_spec import with_bounds
from shrinkpath.fitting.run import FitResult, working_on
from shrinkpath.fitting.spec import FitSpec
from shrinkpath.linalg.arrays import Indices, Mask
from shrinkpath.methods import least_squares
from shrinkpath.methods.bounded import BoundedRidge, bounded_regression
from shrinkpath.methods.coef_covariance import CoefCovariance
from shrinkpath.methods.complete_rows import complete_sample
from shrinkpath.methods.regression import Regression
from shrinkpath.methods.wald import FTest, Wald
from shrinkpath.streaming.blocks import map_rows
from shrinkpath.tuning.criteria import information, profile_deviance
from shrinkpath.tuning.fold_assignment import Folding

Array = NDArray[np.float64]

COVARIANCES = ("auto", "classical", "hc3")
# Frames are checked for unequal noise up to this many cells, and multiplications.
_MOST_CHECKED_CELLS, _MOST_CHECKED_WORK = 2**18, 4e8


@dataclass(eq=False, repr=False, kw_only=True)
class InterceptOnly(FamilyEstimator):
    """The baseline of `compare`: the mean of y, or its least-squares fit on the kept columns."""

    _needs = "columns"
    title = "Intercept-only model"
    _several_responses = True

    def spec(self) -> FitSpec:
        return self._spec([least_squares.Empty()])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        (tags.regressor_tags or tags.classifier_tags).poor_score = True
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class LeastSquares(UnpenalisedEstimator):
    """Least squares (ESL 3.2), with standard errors, tests and intervals.

    A column that depends on earlier ones gets the coefficient 0 and is listed in `aliased_`, as in
    R's `lm`. With more columns than rows, or when many models fit the rows exactly, the one with
    the smallest standardised coefficients is returned. Weights count as precisions in all
    inference. y may have several columns, which adds a leading axis to the attributes.

    Parameters
    ----------
    covariance : {"auto", "classical", "hc3"}, default "auto"
        Behind all tests and intervals. "auto" is clustered if `fit` is given `groups`, and
        otherwise classical. "hc3" allows noise of unequal size in independent rows.
    bounds : (low, high) or dict of such pairs, optional
        Limits on every coefficient, or on some by name, in the units of the data. None is no limit.
        ``(0, None)`` is non-negative least squares. A bounded fit has no tests or intervals.

    The parameters and attributes of `UnpenalisedEstimator` apply too.

    Attributes
    ----------
    covariance_type_ : {"classical", "hc3", "clustered"}
    n_tested_ : int
        The number of rows behind the tests: those without missing values.
    rank_ : int
        Of the columns, without the intercept.
    aliased_ : list of str
    df_resid_ : int
    sigma_ : float
        The residual standard error.
    r2_, adj_r2_ : float
        Uncentred if there is no intercept, unless the columns span a constant.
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

    covariance: str = "auto"
    bounds: Any = None

    _needs = "products"
    title = "Least squares"
    saved_attributes = (
        *("regression_", "complete_", "unequal_noise_", "missingness_"),
        *("covariance_type_", "log_weights_"),
    )
    _several_responses = True
    _every_level = False

    def spec(self) -> FitSpec:
        parameters.option("covariance", self.covariance, COVARIANCES)
        if self.bounds is None:
            return self._spec([least_squares.LeastSquares()])
        if self.covariance != "auto":
            raise ValueError("A fit with bounds has no standard errors, so it takes no covariance.")
        return with_bounds(self._spec([BoundedRidge()]), self.bounds)

    def folding(self, spec: FitSpec, has_groups: bool) -> Folding | None:
        """Errors are clustered by the groups, which takes the rows themselves."""
        if not has_groups:
            return spec.folding
        self._require_clustering()
        return None

    def fit_table(self, table: Table, spec: FitSpec | None = None) -> Self:
        super().fit_table(table, spec)
        if table.encoding.named and table.stream is None and self.covariance_type_ == "classical":
            cells = self.n_samples_ * self.coef_.size
            if cells * self.rank_ <= _MOST_CHECKED_WORK and (
                self.n_samples_ * self.n_features_in_ <= _MOST_CHECKED_CELLS
            ):
                self._check_noise(table)
        return self

    def adopt(self, result: FitResult) -> None:
        super().adopt(result)
        table, design = result.table, result.choice.design
        if table.has_groups:
            self._require_clustering()
        coef = self.coef_
        fitted = np.empty((len(design.Y), 1 + coef.shape[-1]))
        fitted[:, 0], fitted[:, 1:] = self.intercept_, coef
        if self.bounds is None:
            regression = Regression.of(design, fitted, round(self.df_))
        else:
            regression = bounded_regression(design, result.choice.fit, fitted)
        if regression.estimates is fitted:  # refined
            self.intercept_, coef[:] = self._shaped(fitted[:, 0].copy()), fitted[:, 1:]
        self.log_weights_ = design.sample.log_weights
        unclustered = "hc3" if self.covariance == "hc3" else "classical"
        self.covariance_type_ = "clustered" if table.has_groups else unclustered
        self.regression_ = self._robust(regression, design, table)
        self.missingness_ = None
        self.complete_: Regression | None = None
        self.unequal_noise_: Regression | None = None
        if self.regression_.has_tests:
            self.missingness_ = missingness = Missingness.of(table.encoding, design, fitted)
            if missingness is not None and missingness.n_complete < design.n:
                self.complete_ = self._of_complete_rows(missingness, design, table)

    def _require_clustering(self) -> None:
        if self.covariance != "auto":
            raise ValueError(
                f"covariance={self.covariance!r} takes the rows to be independent, so it cannot "
                'honour groups. Use covariance="auto" to cluster the errors, or leave groups out.'
            )

    def _robust(self, regression: Regression, design: Design, table: Table) -> Regression:
        if self.covariance_type_ == "classical":
            return regression
        if table.has_groups and table.groups is None:
            return replace(regression, covariance=None)
        kind = "hc3" if table.groups is None else "cr1"
        return regression.robust(kind, design.sample, table.groups)

    def _of_complete_rows(self, found: Missingness, whole: Design, table: Table) -> Regression:
        if not found.n_complete:
            nothing = self.regression_.rss * np.nan
            estimates = self.regression_.estimates * np.nan
            return Regression(estimates, 0, 0, 0, nothing, nothing, None, nothing)
        cells = (len(whole.sample.structure.terms) + len(whole.Y)) * whole.Y.shape[1]
        whole.budget.require(10 * cells, "A second fit, on the complete rows,")
        # Levels are measured from the same references as in `coef_`, if those still have rows.
        structure, references = whole.sample.structure, whole.standardizer.references
        plain = replace(structure, factors=(), references=references[:0])
        designs = Designs(unsplit(complete_sample(whole.sample, found.flags, plain)))

        def without(columns: Any) -> Design:
            options = replace(whole.options, exclude=tuple(map(int, columns)))
            return designs.of(designs.dataset.whole, options)

        design = without(references)
        shares = design.standardizer.frequencies
        if not shares[references].all():
            design = without(
                reference if shares[reference] else levels[shares[levels].argmax()]
                for reference, levels in zip(references, structure.factors, strict=True)
            )
        return self._robust(Regression.of(design), design, table)

    def _check_noise(self, table: Table) -> None:
        with working_on(table, self.n_jobs) as sample:
            if self.complete_ is not None and self.missingness_ is not None and self.complete_.n:
                sample = complete_sample(sample, self.missingness_.flags, sample.structure)
            robust = self.tested_.robust("hc3", sample, None)
            self.unequal_noise_ = robust if robust.noise_is_unequal else None

    @property
    def tested_(self) -> Regression:
        """The fit that the tests come from."""
        return self.complete_ or self.regression_

    def _wald(self) -> Wald:
        return self.tested_.wald

    def _require_tests(self) -> None:
        check_is_fitted(self)
        if (reason := self.why_untested()) is not None:
            raise ValueError(reason)

    def why_untested(self, regression: Regression | None = None) -> str | None:
        """Why there are no tests or intervals, if there are none."""
        regression, p = regression or self.tested_, self.coef_.shape[-1]
        if regression.has_tests:
            return None
        if self.bounds is not None:
            return "The classical tests and intervals do not hold for a fit with bounds."
        if regression is self.complete_:
            return (
                "Tests and confidence intervals need rows without missing values, and there are "
                f"too few: {regression.n:,}. Leave out the inputs that lack the most."
            )
        if self.covariance_type_ == "clustered" and p + 1 < regression.df_resid:
            return "Clustered errors need the rows in memory. Fit LeastSquares by itself for them."
        if regression.r2.min() < 1 - 1e-12:
            return f"The {p:,} columns are too many for tests on {regression.n:,} rows. Use fewer."
        return (
            f"The {p} columns fit the {regression.n} rows exactly, which leaves nothing to "
            "estimate the noise from."
        )

    def f_test(self, reduced: Any) -> FTest:
        """Test a nested model against this one (ESL equation 3.13, or a Wald test if robust).

        Parameters
        ----------
        reduced : list of names or positions, or a fitted `LeastSquares`
            The inputs to drop, or the smaller model, fitted on the same rows.
        """
        self._require_tests()
        if isinstance(reduced, LeastSquares):
            return self._shaped_test(self._test_against(reduced))
        test = self.tested_.test_without(columns_of(self.encoding_, reduced, "f_test"))
        if not test.df[0]:
            message = (
                f"f_test: leaving out {reduced!r} changes nothing, as it is constant or the other "
                "columns stand in for it. Test it together with those."
            )
            warnings.warn(message, UndeterminedWarning, stacklevel=2)
        return self._shaped_test(test)

    def _test_against(self, reduced: "LeastSquares") -> FTest:
        check_is_fitted(reduced)
        own, other = self.tested_, reduced.tested_
        rise, lost = other.rss - own.rss, other.df_resid - own.df_resid
        comparable = own.n == other.n
        nested = not comparable or (lost > 0 and (rise >= -1e-9 * own.total).all())
        if reduced.n_samples_ != self.n_samples_ or not nested:
            raise ValueError("f_test needs a smaller model, nested in this one, of the same rows.")
        if comparable and own.sandwich is None:
            return own.test_of_rise(rise, lost)
        names, theirs = self.coef_names_, set(reduced.coef_names_)
        alike = self.encoding_.named and self.fit_intercept == reduced.fit_intercept
        if not alike or not theirs < set(names):
            raise ValueError(
                "With robust errors or missing values, f_test cannot compare two fits. Name the "
                "inputs to drop instead."
            )
        return own.test_without(np.flatnonzero([name not in theirs for name in names]))

    def predict(self, X: Any) -> Array:
        """As `Estimator.predict`, with a warning for rows that the data do not determine."""
        covariance = self.regression_.covariance if hasattr(self, "regression_") else None
        if covariance is None or covariance.rank == self.coef_.shape[-1]:
            return super().predict(X)
        encoding, constant = self.encoding_, self._constant(covariance)
        if not len(covariance.dependent) and not len(constant):
            return super().predict(X)
        coef, intercept, deviations = self.coef_.T, self.intercept_, self.deviations_

        def predict_rows(rows: Any) -> Array:
            with unreported():
                blocks = dense_blocks(encoding.transform(rows))
            _warn_of(np.hstack([covariance.undetermined(b, constant, deviations) for b in blocks]))
            return encoding.combine(rows, coef) + intercept

        return map_rows(predict_rows, X, coef.shape[1:])

    def predict_interval(
        self, X: Any, level: float = 0.95, kind: str = "prediction", sample_weight: Any = None
    ) -> Array:
        """Lower and upper limits for each row: (n, 2), or (n, responses, 2).

        They allow for a missing value or an unseen level, and are infinite for a row that the
        training data do not determine. A model from `compare` uses its held-out errors instead,
        unless `kind` or `sample_weight` is given.

        Parameters
        ----------
        kind : {"prediction", "confidence"}
            For a new observation, or for its expected value.
        sample_weight : float or array-like of shape (n,), optional
            The precision of the new observations, on the scale of the training weights. The
            default is 1.
        """
        check_is_fitted(self)
        if self._has_bands_for(kind, sample_weight):
            return super().predict_interval(X, level)
        level = parameters.level(level)
        rows = NewRows.read(self.encoding_, self.missingness_, X, kind, sample_weight)
        limits, undetermined = self._limits(self.regression_, rows, level)
        if kind == "confidence" and self.complete_ is not None:
            complete, (own, unknown) = ~rows.lacking, self._limits(self.complete_, rows, level)
            limits[complete], undetermined[complete] = own[complete], unknown[complete]
        coef = np.atleast_2d(self.coef_)
        limits = rows.widened(limits, level, coef, np.zeros(1), self.deviations_)
        limits[undetermined] = -np.inf, np.inf
        _warn_of(undetermined)
        return limits if self.coef_.ndim == 2 else limits[:, 0]

    def _limits(self, regression: Regression, rows: NewRows, level: float) -> tuple[Array, Mask]:
        if (covariance := regression.covariance) is None or not regression.has_tests:
            raise ValueError(self.why_untested(regression))
        n, constant = rows.X.shape[0], self._constant(covariance)
        limits, undetermined = np.empty((n, len(regression.rss), 2)), np.empty(n, bool)
        for at, block in rows.blocks(4 * regression.estimates.size):
            limits[at] = regression.at(block, rows.noise_shares[at]).limits(level)
            undetermined[at] = covariance.undetermined(block, constant, self.deviations_)
        return limits, undetermined

    def _constant(self, covariance: CoefCovariance) -> Indices:
        """The columns that did not vary, bar references and levels that count as unseen."""
        idle, encoding = np.ones(len(covariance.centre), bool), self.encoding_
        idle[covariance.columns] = False
        for levels in encoding.structure.factors:
            idle[levels] &= covariance.centre[levels] == 0
        for position, levels in level_columns(encoding).items():
            idle[levels] &= encoding.factors[position].shares > 0
        return np.flatnonzero(idle)

    @property
    def n_tested_(self) -> int:
        return self.tested_.n

    @property
    def rank_(self) -> int:
        return self.regression_.rank

    @property
    def df_resid_(self) -> int:
        return self.regression_.df_resid

    @property
    def aliased_(self) -> list[str]:
        covariance = self.regression_.covariance
        dependent = [] if covariance is None else sorted(covariance.dependent)
        return [self.coef_names_[column] for column in dependent]

    @property
    def sigma_(self) -> Any:
        return self._shaped(np.sqrt(self.regression_.noise))

    @property
    def r2_(self) -> Any:
        return self._shaped(self.regression_.r2)

    @property
    def adj_r2_(self) -> Any:
        return self._shaped(self.regression_.adjusted_r2)

    @property
    def f_(self) -> Any:
        return self._shaped(self.tested_.overall_test.statistic)

    @property
    def f_p_value_(self) -> Any:
        return self._shaped(self.tested_.overall_test.p_value)

    @property
    def log_likelihood_(self) -> Any:
        n, rss = self.n_samples_, self.regression_.rss
        with np.errstate(divide="ignore"):
            deviance = profile_deviance(2 * np.pi * rss, n) + n - self.log_weights_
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


class UndeterminedWarning(UserWarning):
    """The training data do not determine a prediction or a test."""


def _warn_of(undetermined: Mask) -> None:
    if undetermined.any():
        rows = counted(int(undetermined.sum()), "row")
        message = (
            f"The training data do not determine the prediction for {rows}. In training, some "
            "columns were constant or combinations of others (see aliased_). Here they are not."
        )
        warnings.warn(message, UndeterminedWarning, stacklevel=3)
