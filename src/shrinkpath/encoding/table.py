"""From what a user passes to `fit` to checked numbers, with a record of each change."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkpath.design.sample import Sample
from shrinkpath.design.stream import StreamedSample
from shrinkpath.encoding import numeric
from shrinkpath.encoding.categorical import Categorical
from shrinkpath.encoding.encoding import Encoding
from shrinkpath.encoding.messages import RowError, counted, listed, renumbered
from shrinkpath.encoding.na_values import as_na_values
from shrinkpath.encoding.numeric import Numbers
from shrinkpath.encoding.source import Inputs, Source
from shrinkpath.linalg.arrays import Indices, Matrix, Vector


class Request(NamedTuple):
    """How to read the data. The fields are the parameters of `prepare`."""

    missing: str = "error"
    lenient: bool = False
    categorical: Any = None
    several_responses: bool = False
    log_target: bool = False
    na_values: Any = None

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

    def sample(self) -> Sample:
        if self.stream is not None:
            return self.stream
        return Sample(self.X, self.Y, self.weights, self.encoding.structure, self.kept_rows)

    def finished(self, request: Request) -> "Table":
        """With its responses named for what they now hold."""
        if not request.log_target:
            return self
        names = [f"log({name})" for name in self.response_names]
        note = f"Coefficients and errors are those of {', '.join(names)}; "
        note += "predictions are converted back."
        return replace(self, response_names=names, notes=[*self.notes, note])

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

    def renumbering(self) -> AbstractContextManager[None]:
        """Errors meanwhile count the rows that were left out too."""
        return nullcontext() if self.kept_rows is None else renumbered(self.kept_rows.item)


def take_outcomes(
    source: Source, y: Any, sample_weight: Any, groups: Any, request: Request
) -> Outcomes:
    """Check them, and take the rows without a response out of `source`."""
    Y, names, one_response = source.responses(y, request.several_responses)
    weights = None if sample_weight is None else source.weights(sample_weight)
    labels = None if groups is None else source.groups(groups)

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
    """The responses, gaps included, and the weights of rows that a fitted model is judged on."""
    source = Source(X, encoding.na_values if encoding else ())
    Y, names, _ = source.responses(y, several=True)
    numeric.refuse_non_finite(
        Y, lambda column: f"The response {names[column]!r}", allow_missing=True
    )
    weights = source.weights(1.0 if sample_weight is None else sample_weight)
    numeric.check_weights(weights, source.weights_label)
    return Y, weights


def encode_inputs(
    inputs: Inputs, weights: Vector | None, request: Request, notes: list[str]
) -> tuple[Numbers, Encoding]:
    numbers, moments = inputs.numbers, None
    factors = {
        place: Categorical.learn(column, weights) for place, column in inputs.factors.items()
    }
    if factors or request.imputes:
        fills = np.empty(0) if request.imputes else None
        replace(inputs.encoding, factors=factors, fills=fills).check(numbers)
        moments = numeric.moments(numbers, weights) if request.imputes else None
    encoding = complete(inputs, factors, moments, notes)
    codes = {place: column.codes for place, column in inputs.factors.items()}
    return encoding.encode(numbers, codes), encoding


def complete(
    inputs: Inputs, factors: dict[int, Categorical], moments: Matrix | None, notes: list[str]
) -> Encoding:
    """The encoding with these levels and, given `moments`, fill values. Adds to `notes`."""
    encoding = inputs.encoding
    notes += inputs.notes
    if encoding.n_inputs == 0:
        raise ValueError(
            f"X has no inputs: 0 feature(s) (shape={inputs.numbers.shape}) while a minimum of 1 is "
            f"required. {' '.join(inputs.notes)}".strip()
        )
    if factors:
        encoding = replace(encoding, factors=factors)
        names = [encoding.inputs[place] for place in factors]
        n_levels = counted(sum(len(factor.levels) for factor in factors.values()), "level")
        notes.append(f"Gave a column to each of the {n_levels} of {listed(names)}.")
    if gapped := [encoding.inputs[j] for j, factor in factors.items() if None in factor.levels]:
        notes.append(f"Made the gaps in {listed(gapped)} a level of their own.")
    if moments is None:
        return encoding
    gaps = moments[2]
    columns = np.flatnonzero(gaps)
    if len(columns):
        notes.append(
            f"Filled {counted(int(gaps.sum()), 'gap')} in "
            f"{listed(inputs.numeric_names(columns))} with the training mean, and marked them "
            "in an indicator column."
        )
    positions = np.delete(np.arange(encoding.n_inputs), list(factors))[columns]
    return replace(encoding, fills=numeric.means(moments), indicators=tuple(positions.tolist()))
