"""From what a user passes to `fit` to checked numbers, with a record of each change."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkpath.design.sample import Sample
from shrinkpath.design.stream import StreamedSample
from shrinkpath.encoding import numeric
from shrinkpath.encoding.encoding import Encoding
from shrinkpath.encoding.formula.expansion import parse_formula
from shrinkpath.encoding.labels import require_same_labels
from shrinkpath.encoding.messages import HOLDS_DATES, RowError, counted, listed, renumbered
from shrinkpath.encoding.na_values import as_na_values
from shrinkpath.encoding.numeric import Numbers
from shrinkpath.encoding.source import Source
from shrinkpath.linalg.arrays import Indices, Matrix, Vector


class Request(NamedTuple):
    """How to read the data. The fields are the parameters of `prepare`."""

    missing: str = "error"
    lenient: bool = False
    categorical: Any = None
    several_responses: bool = False
    log_target: bool = False
    na_values: Any = None
    formula: str | None = None
    time: str | None = None
    keep: Any = None

    def open(self, X: Any) -> Source:
        return Source(X, as_na_values(self.na_values))

    @property
    def imputes(self) -> bool:
        return self.lenient or self.missing == "impute"


@dataclass(frozen=True)
class Table:
    """The data of one fit."""

    X: Numbers
    """The encoded inputs. This may be the user's own array, and then nobody has scanned it."""
    Y: Matrix
    """(n, responses)"""
    weights: Vector | None
    groups: NDArray[Any] | None
    kept_rows: Indices | None
    """The positions in the user's input of the rows used, or None if all are."""
    response_names: list[str]
    one_response: bool
    encoding: Encoding
    notes: list[str]
    """What was done to the data, a sentence each."""
    row_numbers: Any = None
    """If the input came from a file, the number there of each of its rows."""
    stream: StreamedSample | None = None
    """If the rows are not held, their summaries. X and Y then have a shape, but no values."""
    has_groups: bool = False
    """Whether groups were given. A stream's folds honour them, but it keeps no labels."""
    source: Source | None = None
    """If the rows are held, the columns as they were given."""
    time: str | None = None
    log_target: bool = False

    def sample(self) -> Sample:
        if self.stream is not None:
            return self.stream
        return Sample(self.X, self.Y, self.weights, self.encoding.structure, self.kept_rows)

    @property
    def dates(self) -> list[str]:
        """The columns that could put the rows in order of time."""
        left_out = self.encoding.left_out if self.source else {}
        return [name for name, reason in left_out.items() if reason == HOLDS_DATES]

    def times(self, name: str) -> Vector:
        """A number for each row that sorts as this column does."""
        assert self.source is not None
        with nullcontext() if self.kept_rows is None else renumbered(self.kept_rows.item):
            return self.source.times(name)

    def refuse_non_finite(self) -> None:
        """Raise for the first NaN or infinity in X, if there is one."""
        if self.stream is None and self.encoding.is_identity:
            self.encoding.check(self.X)


class Outcomes(NamedTuple):
    """All but the inputs, for the rows that have a response."""

    Y: Matrix
    weights: Vector | None
    groups: NDArray[Any] | None
    kept_rows: Indices | None
    names: list[str]
    one_response: bool

    @property
    def positions(self) -> Indices:
        return np.arange(len(self.Y)) if self.kept_rows is None else self.kept_rows

    def renumbering(self) -> AbstractContextManager[None]:
        """Errors meanwhile count the rows that were left out too."""
        return nullcontext() if self.kept_rows is None else renumbered(self.kept_rows.item)


def take_outcomes(
    source: Source, y: Any, sample_weight: Any, groups: Any, request: Request
) -> Outcomes:
    """Check them, and take the rows without a response out of `source`."""
    has_left_side = request.formula is not None and parse_formula(request.formula).response_columns
    responses = None if has_left_side else source.responses(y, request.several_responses)
    weights = None if sample_weight is None else source.weights(sample_weight)
    labels = None if groups is None else source.groups(groups)
    formula = None if request.formula is None else source.apply(request.formula)
    if responses is None:
        assert formula is not None
        if y is not None and not source.names_left_side(y, formula):
            raise ValueError("y is given twice. Leave it out, or start the formula with ~.")
        responses = source.left_side(formula)
    Y, names, one_response = responses

    def response(column: int) -> str:
        return f"The response {names[column]!r}"

    kept_rows = None
    if not np.isfinite(Y).all():
        advice = "Leave out the rows without a response."
        numeric.refuse_non_finite(Y, response, allow_missing=request.lenient, advice=advice)
        kept_rows = np.flatnonzero(~np.isnan(Y).any(axis=1))
        source.take(kept_rows)
        Y = Y[kept_rows]
        weights = None if weights is None else weights[kept_rows]
        labels = None if labels is None else labels[kept_rows]

    outcomes = Outcomes(Y, weights, labels, kept_rows, names, one_response)
    with outcomes.renumbering():
        if weights is not None:
            numeric.check_weights(weights, source.weights_label)
        if labels is not None:
            numeric.check_groups(
                labels, f"Column {groups!r}" if isinstance(groups, str) else "groups"
            )
        if request.log_target and not (Y > 0).all():
            row, column = np.argwhere(Y <= 0)[0]
            fault = f"{response(column)} is {Y[row, column]:g}"
            raise RowError(fault, row, "Its logarithm needs values above 0.")
    return outcomes._replace(Y=np.log(Y)) if request.log_target else outcomes


def note_outcomes(
    source: Source, names: list[str], n_rows: int, n_kept: int, any_weight: Any
) -> list[str]:
    """Say how many rows had no response, or refuse if no row is left."""
    if not n_kept:
        raise ValueError(f"No row has a value of {listed(names)}.")
    if not any_weight:
        raise ValueError(f"{source.weights_label}: every weight is zero, so no row is left to fit.")
    if n_kept == n_rows:
        return []
    return [f"Left out {counted(n_rows - n_kept, 'row')} without a value of {listed(names)}."]


def read_outcomes(
    X: Any, y: Any, sample_weight: Any = None, encoding: Encoding | None = None
) -> tuple[Matrix, Vector]:
    """The responses, missing ones included, and the weights of rows that a model is judged on.

    If the model's `encoding` has a formula with a left side, y may be None or name its column.
    """
    require_same_labels(X=X, y=y, sample_weight=sample_weight)
    source = Source(X, encoding.na_values if encoding else ())
    formula = parse_formula(encoding.formula) if encoding and encoding.formula else None
    if formula and formula.response_columns and (y is None or source.names_left_side(y, formula)):
        Y, names, _ = source.left_side(formula)
    else:
        Y, names, _ = source.responses(y, several=True)
    numeric.refuse_non_finite(Y, lambda j: f"The response {names[j]!r}", allow_missing=True)
    weights = source.weights(1.0 if sample_weight is None else sample_weight)
    numeric.check_weights(weights, source.weights_label)
    return Y, weights
