"""Another library's estimator, scored on the folds of a comparison."""

from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from shrinkpath.analysis.registry import YARDSTICKS
from shrinkpath.analysis.residuals import Residuals, Rows
from shrinkpath.analysis.validation import Validation
from shrinkpath.design.sample import dense
from shrinkpath.encoding.table import Table
from shrinkpath.families.base import Family
from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.methods.path import NotApplicable
from shrinkpath.runtime.memory import require_memory
from shrinkpath.runtime.progress import stage

_LEAST = 1e-6


class Yardstick(NamedTuple):
    fold_errors: Vector
    held_out: list[Residuals]
    on_test: Residuals | None


def measure(
    estimator: Any, table: Table, family: Family, validation: Validation, test: Rows | None
) -> Yardstick:
    """It gets the encoded columns, unless it is a pipeline that deals with the frame itself."""
    estimator = YARDSTICKS[estimator](family) if isinstance(estimator, str) else estimator
    if family.has_classes and not hasattr(estimator, "predict_proba"):
        raise NotApplicable("Classes are judged by their probabilities, and it gives none.")
    if table.offset is not None and family.name not in ("gaussian", "poisson", "gamma"):
        raise NotApplicable("It takes no offset.")
    dataset, rows = validation.dataset, Rows.of(table)
    names = table.source.unclaimed if table.source and _takes_frames(estimator) else []

    def inputs(of: Rows, at: Indices) -> Any:
        if names:
            return nw.from_native(of.given, eager_only=True)[at, names].to_native()
        require_memory(len(at) * of.X.shape[1], "A dense copy of the table")
        return dense(of.X[at])

    def judged(train: Indices, on: Rows, at: Indices) -> Residuals:
        y, weights = _as_taken(table, train)
        given = {} if weights is None else {_weight_name(estimator): weights}
        try:
            fitted = clone(estimator).fit(inputs(rows, train), y, **given)
            eta = _linear_predictor(fitted, inputs(on, at), family, table.Y.shape[1])
        except ValueError as error:
            raise NotApplicable(f"It raised an error: {error}") from error
        eta = eta if on.offset is None else eta + on.offset[at, None]
        return Residuals.at(on._replace(family=family), at, family.inverse_link(eta.T).T, True)

    folds = []
    with stage("Folds", len(validation.nested)) as advance:
        for outer, _ in validation.nested:
            folds.append(judged(dataset.rows(outer.train), rows, dataset.rows(outer.test)))
            advance(1)
    on_test = None if test is None else judged(dataset.sample.rows, test, test.counting)
    return Yardstick(np.array([fold.error()[0] for fold in folds]), folds, on_test)


def _as_taken(table: Table, rows: Indices) -> tuple[Any, Vector | None]:
    """y and weights for an estimator that knows no offset: a count becomes a weighted rate."""
    y, weights = table.Y[rows], None if table.weights is None else table.weights[rows]
    if table.family.has_classes:
        return table.sample().class_codes[rows], weights
    y = y[:, 0] if y.shape[1] == 1 else y
    if table.offset_values is None:
        return y, weights
    if table.family.link_name == "identity":
        return y - table.offset_values[rows], weights
    exposure = np.exp(table.offset_values[rows])
    if table.family.name == "poisson":
        weights = exposure if weights is None else exposure * weights
    return y / exposure, weights


def _linear_predictor(fitted: Any, X: Any, family: Family, width: int) -> Matrix:
    """A mean that the family rules out, such as a probability of 0, is moved just inside."""
    if not family.has_classes:
        means = np.reshape(fitted.predict(X), (-1, width))
        least = -np.inf if family.link_name == "identity" else _LEAST * np.abs(means).max()
        return family.link(np.maximum(means, least))
    found = fitted.predict_proba(X)
    probabilities = np.zeros((len(found), max(width, 2)))
    probabilities[:, fitted.classes_] = found
    return family.link(np.clip(probabilities[:, -width:], _LEAST, 1 - _LEAST).T).T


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
