"""Models of the logarithm of a response that predict in its own units."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkpath.estimators.base import Estimator
from shrinkpath.estimators.summary import Summary
from shrinkpath.tables.messages import RowError
from shrinkpath.tables.table import Table


def with_log_response(table: Table) -> Table:
    """`table` with the natural logarithm in place of each response."""
    if not (table.Y > 0).all():
        row, column = np.argwhere(table.Y <= 0)[0]
        raise RowError(
            f"The response {table.response_names[column]!r} is {table.Y[row, column]:g}",
            row if table.kept_rows is None else table.kept_rows[row],
            "Its logarithm needs values above 0.",
        )
    names = [f"log({name})" for name in table.response_names]
    note = (
        f"Coefficients and errors are those of {', '.join(names)}; predictions are converted back."
    )
    return replace(table, Y=np.log(table.Y), response_names=names, notes=[*table.notes, note])


@dataclass(frozen=True)
class LogTarget:
    """A `model` of log(y) whose predictions are exponentiated, so they estimate the median of y."""

    model: Estimator

    def predict(self, X: Any) -> NDArray[np.float64]:
        return np.exp(self.model.predict(X))

    def predict_interval(self, X: Any, *args: Any, **kwargs: Any) -> NDArray[np.float64]:
        return np.exp(self.model.predict_interval(X, *args, **kwargs))

    def summary(self) -> Summary:
        return self.model.summary()

    def save(self, path: str | Path) -> None:
        from shrinkpath.analysis.saving import save

        save(self, path)
