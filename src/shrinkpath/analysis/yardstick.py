"""Another library's regressor, scored on the folds of a comparison."""

from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from shrinkpath.analysis.residuals import Residuals, Rows
from shrinkpath.analysis.validation import Validation
from shrinkpath.design.sample import dense
from shrinkpath.encoding.table import Table
from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.methods.path import NotApplicable
from shrinkpath.runtime.memory import require_memory
from shrinkpath.runtime.progress import stage


class Yardstick(NamedTuple):
    fold_errors: Vector
    on_test: Residuals | None


def measure(estimator: Any, table: Table, validation: Validation, test: Rows | None) -> Yardstick:
    """It gets the encoded columns, unless it is a pipeline that deals with the frame itself."""
    dataset, rows = validation.dataset, Rows.of(table)
    names = table.source.unclaimed if table.source and _takes_frames(estimator) else []

    def inputs(of: Rows, at: Indices) -> Any:
        if names:
            return nw.from_native(of.given, eager_only=True)[at, names].to_native()
        require_memory(len(at) * of.X.shape[1], "A dense copy of the table")
        return dense(of.X[at])

    def judged(train: Indices, on: Rows, at: Indices) -> Residuals:
        y = table.Y[train, 0] if table.Y.shape[1] == 1 else table.Y[train]
        weights = {} if table.weights is None else {_weight_name(estimator): table.weights[train]}
        try:
            predicted: Matrix = (
                clone(estimator).fit(inputs(rows, train), y, **weights).predict(inputs(on, at))
            )
        except ValueError as error:
            raise NotApplicable(f"It raised an error: {error}") from error
        return Residuals.at(on, at, np.reshape(predicted, (len(at), -1)), held_out=True)

    errors = []
    with stage("Folds", len(validation.nested)) as advance:
        for outer, _ in validation.nested:
            errors.append(
                judged(dataset.rows(outer.train), rows, dataset.rows(outer.test)).error()[0]
            )
            advance(1)
    on_test = None if test is None else judged(dataset.sample.rows, test, test.counting)
    return Yardstick(np.array(errors), on_test)


def _takes_frames(estimator: Any) -> bool:
    """Whether its first step picks columns, or encodes text."""
    first = estimator[0] if isinstance(estimator, Pipeline) else None
    if first is None or not hasattr(first, "__sklearn_tags__"):
        return False
    return hasattr(first, "transformers") or first.__sklearn_tags__().input_tags.categorical


def _weight_name(estimator: Any) -> str:
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_name(last)}"
    if not has_fit_parameter(estimator, "sample_weight"):
        raise NotApplicable("It takes no weights.")
    return "sample_weight"
