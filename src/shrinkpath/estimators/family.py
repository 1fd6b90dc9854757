"""What `family=` adds to an estimator: other losses, classes, offsets and exposures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import ClassifierTags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from shrinkpath.design.base import Design
from shrinkpath.design.options import DesignOptions
from shrinkpath.design.routing import whole_design
from shrinkpath.design.sample import Sample
from shrinkpath.design.stream import unsplit
from shrinkpath.design.structure import Structure
from shrinkpath.encoding.offsets import offset_of_new_rows
from shrinkpath.encoding.table import read_judged
from shrinkpath.estimators import parameters
from shrinkpath.estimators.base import Estimator
from shrinkpath.estimators.log_link_limits import extended, widened_in_logarithm
from shrinkpath.estimators.path import Path, with_offset
from shrinkpath.estimators.separation import report_separation_in_kept
from shrinkpath.families.base import Family
from shrinkpath.families.gaussian import GAUSSIAN
from shrinkpath.families.lookup import FAMILIES, as_family
from shrinkpath.fitting.run import FitResult
from shrinkpath.fitting.spec import FitSpec
from shrinkpath.linalg.arrays import Matrix, Vector
from shrinkpath.methods.path import Method
from shrinkpath.methods.unpenalised import null_deviance
from shrinkpath.streaming.blocks import collected
from shrinkpath.tuning.fold_assignment import Folding

Function = TypeVar("Function")


def _declared(model: "FamilyEstimator") -> Family:
    """Tags are asked for before parameters are checked, so a bad one must not raise here."""
    given = model.family
    found = FAMILIES.get(given) if isinstance(given, str) else given
    return found if isinstance(found, Family) else GAUSSIAN


def _by_rows(function: Callable[[Any], Any], values: Any, dtype: Any = np.float64) -> Any:
    """The predictions for a Dask collection stay lazy."""
    lazy = hasattr(values, "map_blocks")
    return values.map_blocks(function, meta=np.empty(0, dtype)) if lazy else function(values)


def _null_deviance(design: Design, family: Family) -> float:
    """With an intercept alone, the mean of classes, counts or amounts needs no solver."""
    dataset, is_mean = design.dataset, family.has_classes or family.link_name == "log"
    sample = dataset.sample
    if is_mean and dataset.holds_rows and design.options.fit_intercept and sample.offset is None:
        rows = dataset.rows(design.subset)
        return _null_deviance_of_rows(family, sample.Y[rows], sample.weights_of(rows), None)
    return null_deviance(design, family)


def _null_deviance_of_rows(
    family: Family, Y: Matrix, weights: Vector, offset: Vector | None
) -> float:
    """For any family but Huber's, whose start is never its fit."""
    if offset is None or not Y.any():  # the start is then the fit, or as near as a finite one is
        known = 0.0 if offset is None else offset
        eta = family.start(Y.T, weights / weights.sum(), known)[:, None] + known
        return float((family.deviance(Y.T, eta) @ weights).sum())
    sample = Sample(np.ones((len(Y), 1)), Y, weights, Structure(np.arange(1)), None, family, offset)
    return null_deviance(whole_design(unsplit(sample), DesignOptions()), family)


def _for_classes(method: Function) -> Function:
    return available_if(lambda model: _declared(model).has_classes)(method)


@dataclass(eq=False, repr=False, kw_only=True)
class FamilyEstimator(Estimator):
    """A linear model whose loss is a family's deviance, which takes the place of the RSS.

    Parameters
    ----------
    family : str, Huber, Quantile or Tweedie, default "gaussian"
        Or "binomial", "multinomial", "poisson", "gamma", "tweedie", "huber" or "quantile". Links
        are the logit and the log. With the first two the estimator is a classifier.

    Attributes
    ----------
    family_ : Family
        With any scale that was estimated.
    classes_ : ndarray
        Sorted. A binomial `coef_` refers to `classes_[1]`; a multinomial one has a row for each.
    deviance_, null_deviance_ : float
        Weighted sums, of the model and of the intercept alone. Plain squared error has `rss_`.
    """

    family: Any = "gaussian"

    saved_attributes: ClassVar[tuple[str, ...]] = ("deviance_", "null_deviance_")
    _squared_error_only = ("bound", "fraction", "df")
    """Parameters that other losses cannot honour."""

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        offset: Any = None,
        exposure: Any = None,
    ) -> Self:
        """As `Estimator.fit`.

        Parameters
        ----------
        offset : array-like of shape (n,) or a column name, optional
            A known part of the linear predictor. A model remembers the name, for new rows.
        exposure : array-like of shape (n,) or a column name, optional
            What the mean is proportional to, such as years insured. Its logarithm is the offset.
        """
        spec = self.spec()
        folding = self.folding(spec, groups is not None)
        table = spec.read(X, y, sample_weight, groups, folding, offset=offset, exposure=exposure)
        return self.fit_table(table, spec)

    def path(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        exposure: Any = None,
    ) -> Path:
        """The whole sequence of fits, untuned. The estimator itself is left as it is."""
        spec = self.spec()
        table = spec.read(X, y, sample_weight, None, Folding(), offset=offset, exposure=exposure)
        return self._path_of(table, spec)

    def predict(self, X: Any, *, offset: Any = None, exposure: Any = None) -> NDArray[Any]:
        """The mean or quantile of each new row, or its likeliest class.

        A model that was fitted with an offset or exposure needs that of the new rows.
        """
        eta = self.linear_predictor(X, offset=offset, exposure=exposure)
        if self.family_.has_classes:
            codes = (eta > 0).astype(np.int64) if eta.ndim == 1 else eta.argmax(axis=1)
            return _by_rows(self.classes_.take, codes, dtype=self.classes_.dtype)
        return eta if self.family_ is GAUSSIAN else _by_rows(self.family_.inverse_link, eta)

    def linear_predictor(
        self, X: Any, *, offset: Any = None, exposure: Any = None
    ) -> NDArray[np.float64]:
        """`X @ coef_.T + intercept_`, plus any offset: (n,), or (n, classes) if multinomial."""
        if self.offset_ is None and offset is None and exposure is None:
            return super().predict(X)
        check_is_fitted(self)
        given = self.offset_, offset, exposure, self.coef_.shape[:-1]
        return with_offset(super().predict, X, self.encoding_, *given)

    @_for_classes
    def decision_function(self, X: Any, *, offset: Any = None) -> NDArray[np.float64]:
        """The log-odds of `classes_[1]` or, with more classes, a column for each."""
        eta = self.linear_predictor(X, offset=offset)
        return eta[:, 1] - eta[:, 0] if eta.shape[1:] == (2,) else eta

    @_for_classes
    def predict_proba(self, X: Any, *, offset: Any = None) -> NDArray[np.float64]:
        """(n, classes): the probability of each of `classes_`."""
        eta, inverse = self.linear_predictor(X, offset=offset), self.family_.inverse_link
        eta = eta[:, None] * np.array([-1.0, 1.0]) if eta.ndim == 1 else eta
        return _by_rows(lambda some: inverse(some.T).T, eta)

    def predict_interval(
        self, X: Any, level: float = 0.95, *, offset: Any = None, exposure: Any = None
    ) -> NDArray[np.float64]:
        """As `Estimator.predict_interval`, with the offset or exposure as in `predict`."""
        check_is_fitted(self)
        if self.family_.has_classes:
            raise ValueError("A class has no interval. Use predict_proba.")
        plain = self.offset_ is None and offset is None and exposure is None
        if (plain and self.family_.link_name == "identity") or not hasattr(self, "bands_"):
            return super().predict_interval(X, level)
        level, (X,), family = parameters.level(level), collected(X), self.family_
        means = np.asarray(self.predict(X, offset=offset, exposure=exposure))[:, None]
        limits = self.bands_.limits(means, level)
        if family.link_name == "identity":
            return self._widened(limits, X, level)[:, 0]
        limits = extended(limits[:, 0], means, self.bands_.centres[0], family)
        unknown = self._widened(np.zeros((len(means), 1, 2)), X, level)[:, 0, 1:]
        return widened_in_logarithm(limits, means, unknown)

    def score(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        exposure: Any = None,
    ) -> float:
        """Accuracy for classes; with a log link, the share of deviance explained; or R-squared.

        The share is of what an intercept and any offset or exposure leave unexplained.
        """
        check_is_fitted(self)
        family = self.family_
        if family is GAUSSIAN and self.offset_ is None and offset is None and exposure is None:
            return super().score(X, y, sample_weight)
        X, y, sample_weight = collected(X, y, sample_weight)
        classes = getattr(self, "classes_", None)
        Y, weights = read_judged(X, y, sample_weight, self.encoding_, family, classes, strict=False)
        eta = self.linear_predictor(X, offset=offset, exposure=exposure)
        if family.has_classes:
            right = Y[:, 0] == (eta > 0) if eta.ndim == 1 else Y[range(len(Y)), eta.argmax(axis=1)]
            return float(np.average(right == 1, weights=weights))
        family = GAUSSIAN if family.name == "huber" else family
        known = np.isfinite(eta)  # a row without exposure has no deviance
        given = offset_of_new_rows(self.offset_, X, offset, exposure, self.encoding_.na_values)
        Y, weights, given = Y[known], weights[known], None if given is None else given[known]
        null = _null_deviance_of_rows(family, Y, weights, given)
        deviance = family.deviance(Y.T, eta[known])[0] @ weights
        return float(1 - deviance / null) if null > 0 else float(deviance <= 0)

    def _spec(self, methods: Sequence[Method], **fields: Any) -> FitSpec:
        for name in self._squared_error_only:
            if getattr(self, name, None) is not None:
                fields["squared_error_only"] = name
        return super()._spec(methods, family=as_family(self.family), **fields)

    def adopt(self, result: FitResult) -> None:
        super().adopt(result)
        table, _, choice = result
        if table.is_least_squares:
            return
        self.family_, self.offset_ = getattr(choice.path, "family", table.family), table.offset
        self.deviance_ = self.rss_
        del self.rss_
        self.null_deviance_ = _null_deviance(choice.design, self.family_)
        if table.classes is not None:
            self.classes_ = table.classes
        if result.plan.methods[0].penalised and self.family_.link_name != "identity":
            report_separation_in_kept(self, choice)

    def __sklearn_tags__(self) -> Any:
        tags, family = super().__sklearn_tags__(), _declared(self)
        tags.target_tags.multi_output &= family is GAUSSIAN
        tags.target_tags.positive_only = family.link_name == "log"
        if family.has_classes:
            tags.estimator_type, tags.regressor_tags = "classifier", None
            tags.classifier_tags = ClassifierTags(multi_class=family.name == "multinomial")
        return tags
