"""Models of the logarithm of a response that predict in its own units."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, RegressorMixin, clone

from shrinkpath.estimators.base import Estimator, r_squared
from shrinkpath.estimators.effects import Effects
from shrinkpath.streaming.blocks import collected, map_rows

if TYPE_CHECKING:
    from shrinkpath.report.summary import Summary


@dataclass(eq=False, repr=False)
class LogTarget(RegressorMixin, BaseEstimator):
    """A model of log(y) that takes and predicts y in its own units.

    Parameters
    ----------
    model : Estimator
        The estimator of the logarithm. It may be fitted already. `fit` puts a fitted copy in its
        place.

    Examples
    --------
    >>> import shrinkpath as sp
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = sp.LogTarget(sp.Ridge()).fit(X, y)
    >>> bool(model.predict(X).sum() < 0.95 * y.sum() < model.predict_mean(X).sum())
    True
    """

    model: Estimator

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the logarithm of y, which must be above 0. The arguments are `Estimator.fit`'s."""
        model = clone(self.model)
        spec = model.spec()
        folding = model.folding(spec, groups is not None)
        table = spec.read(X, y, sample_weight, groups, folding, log_target=True)
        self.model = model.fit_table(table, spec)
        return self

    def predict(self, X: Any, *, offset: Any = None) -> NDArray[np.float64]:
        """The median of y for each row: it is as likely to be too high as too low.

        A model from `compare` with an array of offsets needs those of the new rows.
        """
        known = {} if offset is None else {"offset": offset}
        return np.exp(self.model.predict(X, **known))

    def predict_mean(self, X: Any, *, offset: Any = None) -> NDArray[np.float64]:
        """The mean of y for each row, which is above its median. Use this to add rows up."""
        known, shape = {} if offset is None else {"offset": offset}, self.model.coef_.shape[:-1]

        def means(rows: Any) -> NDArray[np.float64]:
            logarithms = self.model.predict(rows, **known).reshape(-1, math.prod(shape))
            return (np.exp(logarithms) * self._smearing(logarithms)).reshape(-1, *shape)

        return means(*collected(X)) if known else map_rows(means, X, shape)

    def predict_interval(self, X: Any, *args: Any, **kwargs: Any) -> NDArray[np.float64]:
        """The model's own intervals, in the units of y."""
        return np.exp(self.model.predict_interval(X, *args, **kwargs))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """R-squared of the medians, in the units of y. The rows are given as to `fit`."""
        return r_squared(self.predict, self.model.encoding_, X, y, sample_weight)

    def summary(self) -> "Summary":
        return self.model.summary()

    def importance(self) -> Any:
        """As `Estimator.importance`, on the scale of the logarithm."""
        return self.model.importance()

    def effect(self, name: Any) -> Any:
        """As `Estimator.effect`, with each effect also as a `percent` of y."""
        return Effects(self.model, log_target=True).frame(name)

    def plot(
        self,
        kind: str | None = None,
        X: Any = None,
        y: Any = None,
        *,
        sample_weight: Any = None,
        term: Any = None,
        against: str | None = None,
        response: int | str = 0,
        ax: Any = None,
    ) -> Any:
        """As `Estimator.plot`, with y in its own units. An effect is drawn in percent."""
        from shrinkpath.report.models import plot_model

        return plot_model(self, kind, (X, y, sample_weight), term, against, response, ax)

    def report(self, path: Any, X: Any = None, y: Any = None, sample_weight: Any = None) -> None:
        """As `Estimator.report`, with y in its own units."""
        from shrinkpath.report.page import report_model_on

        report_model_on(self, path, X, y, sample_weight)

    def save(self, path: str | Path) -> None:
        from shrinkpath.storage.model_file import save

        save(self, path)

    def _smearing(self, logarithms: NDArray[np.float64]) -> Any:
        """The mean of exp(error): from held-out residuals, or else as if errors were normal."""
        model = self.model
        if hasattr(model, "bands_"):
            return model.bands_.mean_of_exponential(logarithms)
        if not hasattr(model, "rss_"):
            raise ValueError(
                f"With the {model.family_} family the mean comes from the errors on held-out rows. "
                "Let the model tune itself, or use predict for the median."
            )
        spare = max(1 - (model.df_ + model.has_intercept) / model.n_samples_, 1 / model.n_samples_)
        return np.exp(_rss_by_response(model) / (2 * model.total_weight_ * spare))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self.model, "coef_")


def _rss_by_response(model: Estimator) -> Any:
    if len(model.response_names_) == 1:
        return model.rss_
    if hasattr(model, "response_rss_"):
        return model.response_rss_
    if hasattr(model, "regression_"):
        return model.regression_.rss
    raise ValueError(
        "The mean needs the errors of each response, which this model did not record. Let it tune "
        "itself, or use predict for the median."
    )
