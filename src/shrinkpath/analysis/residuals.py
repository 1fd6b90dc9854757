"""Predictions beside what was observed, row by row."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from shrinkpath.design.standardizer import Models
from shrinkpath.encoding.classes import Labels
from shrinkpath.encoding.encoding import Encoding
from shrinkpath.encoding.messages import counted
from shrinkpath.encoding.numeric import Numbers
from shrinkpath.encoding.offsets import Offset, offset_of_new_rows
from shrinkpath.encoding.source import Source
from shrinkpath.encoding.surprises import unreported
from shrinkpath.encoding.table import Table, read_judged, read_outcomes
from shrinkpath.estimators.base import Estimator
from shrinkpath.families.base import Family
from shrinkpath.families.gaussian import GAUSSIAN
from shrinkpath.linalg.arrays import EPSILON, Indices, Matrix, Vector
from shrinkpath.streaming.blocks import collected
from shrinkpath.tuning.metrics import SQUARED_ERROR
from shrinkpath.tuning.scores import mean_and_se

_BLOCK_CELLS = 2**17
_WORST_ROWS = 10


class Rows(NamedTuple):
    """Encoded rows to judge a model on."""

    X: Numbers
    Y: Matrix
    """NaN where the response is missing."""
    weights: Vector
    numbers: Indices
    """What the user calls each row: its position in their data, or its row in their file."""
    from_file: bool = False
    given: Any = None
    """The same rows before they were encoded."""
    times: dict[str, Vector] | None = None
    """For each column that could order the rows in time, numbers that sort as it does."""
    family: Family = GAUSSIAN
    offset: Vector | None = None
    """What is added to each row's linear predictor."""

    @classmethod
    def of(cls, table: Table) -> Self:
        n, given = len(table.Y), table.source and table.source.given
        numbers = np.arange(n) if table.kept_rows is None else table.kept_rows
        if table.row_numbers is not None:
            numbers = np.asarray(table.row_numbers)[numbers]
        weights = np.ones(n) if table.weights is None else table.weights
        times = {}
        for name in table.dates if table.time is None else [table.time]:
            with suppress(ValueError):  # some dates are blank or unclear
                times[name] = table.times(name)
        rows = cls(table.X, table.Y, weights, numbers, table.row_numbers is not None, given, times)
        return rows._replace(family=table.family, offset=table.offset_values)

    @classmethod
    def read(
        cls,
        encoding: Encoding,
        responses: int,
        X: Any,
        y: Any,
        sample_weight: Any,
        family: Family = GAUSSIAN,
        classes: Labels | None = None,
        offset: Offset | None = None,
    ) -> Self:
        """New rows, encoded as the training rows were. Any offset comes from its column."""
        X, y, sample_weight = collected(X, y, sample_weight)
        if family.name == "gaussian":
            Y, weights = read_outcomes(X, y, sample_weight, encoding)
        else:
            Y, weights = read_judged(X, y, sample_weight, encoding, family, classes)
        if offset is not None and offset.column is None:
            raise ValueError(
                f"These rows need an {offset.argument} too. Fit with {offset.argument}= as the "
                "name of a column, which they then have to hold."
            )
        shifts = offset_of_new_rows(offset, X, None, None, encoding.na_values)
        if shifts is not None:  # a row without exposure tells nothing
            weights, shifts = weights * np.isfinite(shifts), np.nan_to_num(shifts, neginf=0)
        if Y.shape[1] != responses and classes is None:
            raise ValueError(
                f"y has {counted(Y.shape[1], 'column')}, but the model has {responses}."
            )
        rows = cls(encoding.transform(X), Y, weights, np.arange(len(Y)), given=X)
        rows = rows._replace(family=family, offset=shifts)
        if not len(rows.counting):
            raise ValueError("No row has both a response and a positive weight.")
        return rows

    def as_seen_by(self, model: Estimator) -> Self:
        """A model that made terms of its own needs the rows encoded its own way."""
        if model.coef_.shape[-1] == self.X.shape[1] and not model.encoding_.given_terms:
            return self
        with unreported():
            return self._replace(X=model.encoding_.transform(self.given))

    @property
    def counting(self) -> Indices:
        return np.flatnonzero((self.weights > 0) & ~np.isnan(self.Y).any(axis=1))

    def predict(self, model: Models, at: Indices) -> Matrix:
        """The linear predictor."""
        coef = np.zeros((self.X.shape[1], self.Y.shape[1]))
        coef[model.columns] = model.coef[0].T
        height = max(1, _BLOCK_CELLS // len(coef))
        blocks = [self.X[at[start : start + height]] @ coef for start in range(0, len(at), height)]
        offset = 0.0 if self.offset is None else self.offset[at, None]
        return np.concatenate(blocks) + model.intercept[0] + offset


@dataclass(frozen=True)
class Residuals:
    """The rows that have a response and a weight.

    Attributes
    ----------
    rows : ndarray of shape (n,)
        Their positions in the data or, if `from_file`, their rows in the file.
    observed, predicted : ndarray of shape (n, responses)
        With classes, 0/1 marks and probabilities: of the second of two, or else of each.
    weights : ndarray of shape (n,)
    held_out : bool
        Whether each row was predicted by a fit that is known not to have seen it.
    """

    rows: Indices
    observed: Matrix
    predicted: Matrix
    weights: Vector
    held_out: bool
    from_file: bool
    positions: Indices
    """Among the rows that were read."""
    times: dict[str, Vector] = field(default_factory=dict)
    """As in `Rows`."""
    worst_inputs: Any = None
    """The rows `worst`, as they were given. No other inputs are kept."""
    family: Family = GAUSSIAN

    @classmethod
    def of(cls, model: Estimator, rows: Rows, family: Family | None = None) -> Self:
        """`family` judges them, if not the model's own."""
        rows = rows.as_seen_by(model)._replace(family=family or model.family_)
        at, coef = rows.counting, np.atleast_2d(model.coef_)
        fit = Models(np.arange(coef.shape[1]), coef[None], np.reshape(model.intercept_, (1, -1)))
        return cls.at(rows, at, rows.family.inverse_link(rows.predict(fit, at).T).T, held_out=False)

    @classmethod
    def at(cls, rows: Rows, at: Indices, predicted: Matrix, held_out: bool) -> Self:
        """`predicted` is on the scale of the mean."""
        numbers, observed, weights = rows.numbers[at], rows.Y[at], rows.weights[at]
        times = {name: values[at] for name, values in (rows.times or {}).items()}
        found = cls(numbers, observed, predicted, weights, held_out, rows.from_file, at, times)
        found = replace(found, family=rows.family)
        if rows.given is None:
            return found
        source = Source(rows.given)
        source.take(at[found.worst])
        return replace(found, worst_inputs=source.given)

    @property
    def worst(self) -> Indices:
        """The few rows with the largest part of the error, worst first."""
        shares = self.shares
        count = min(len(shares), _WORST_ROWS)
        candidates = np.flatnonzero(~(shares < np.partition(shares, -count)[-count]))
        return candidates[np.argsort(-shares[candidates], kind="stable")[:count]]

    @property
    def are_rounding(self) -> bool:
        return bool(self.squares.sum() <= 1e-18 * (self.observed**2).sum())

    @property
    def squares(self) -> Vector:
        """Each row's squared error, summed over the responses."""
        return SQUARED_ERROR.losses(self.observed.T, self.predicted.T[None])[0]

    @property
    def losses(self) -> Vector:
        """Each row's deviance, which for the Gaussian family is its squared error."""
        family, means = self.family, self.predicted.T
        if family.name == "gaussian":
            return self.squares
        if family.link_name != "identity":  # rounding may have put a mean on its bound
            means = np.clip(means, 1e-300, 1 - EPSILON if family.has_classes else None)
        return family.deviance(self.observed.T, family.link(means)).sum(axis=0)

    @property
    def shares(self) -> Vector:
        """Each row's part of the weighted loss."""
        losses = self.losses * self.weights
        return losses / (losses.sum() or 1.0)

    def error(self) -> tuple[float, float]:
        """The mean loss and its standard error, for independent rows."""
        mean, se = mean_and_se(self.losses[:, None], self.weights)
        return float(mean[0]), float(se[0])
