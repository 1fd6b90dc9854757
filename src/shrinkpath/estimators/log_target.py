"""Models of the logarithm of a response that predict in its own units."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from shrinkpath.estimators.base import Estimator

if TYPE_CHECKING:
    from shrinkpath.report.summary import Summary


@dataclass(frozen=True)
class LogTarget:
    """A `model` of log(y) whose predictions are exponentiated, so they estimate the median of y."""

    model: Estimator

    def predict(self, X: Any) -> NDArray[np.float64]:
        return np.exp(self.model.predict(X))

    def predict_interval(self, X: Any, *args: Any, **kwargs: Any) -> NDArray[np.float64]:
        return np.exp(self.model.predict_interval(X, *args, **kwargs))

    def summary(self) -> "Summary":
        return self.model.summary()

    def save(self, path: str | Path) -> None:
        from shrinkpath.storage.model_file import save

        save(self, path)
