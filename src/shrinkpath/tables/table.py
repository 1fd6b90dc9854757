"""From what a user passes to `fit` to checked numbers, with a record of each change."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkpath.design.sample import Sample
from shrinkpath.design.stream import StreamedSample
from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.tables import numeric
from shrinkpath.tables.blocks import as_container, collected
from shrinkpath.tables.encoding import Encoding
from shrinkpath.tables.factor import Factor
from shrinkpath.tables.messages import RowError, counted, listed, renumbered
from shrinkpath.tables.numeric import Numbers
from shrinkpath.tables.source import Inputs, Source
from shrinkpath.tables.sparse import is_sparse
from shrinkpath.tables.suspects import FEWEST_ROWS_TO_SUSPECT, note_suspects, patterns
from shrinkpath.tuning.dealing import Folding


class Request(NamedTuple):
    """How to read the data. The fields are the parameters of `prepare`."""

    missing: str = "error"
    lenient: bool = False
    categorical: Any = None
    several_responses: bool = False
    log_target: bool = False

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
        if self.stream is None and not self.encoding.factors and not self.encoding.indicators:
            self.encoding.check(self.X)


def prepare(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    groups: Any = None,
    *,
    missing: str = "error",
    lenient: bool = False,
    categorical: Any = None,
    several_responses: bool = False,
    log_target: bool = False,
    folding: Folding | None = None,
    n_jobs: int | None = None,
) -> Table:
    """Check and encode the data of a fit, without modifying it.

    Parameters
    ----------
    X : array-like or data frame
        It may be lazy, memory-mapped or a Dask collection.
    y, sample_weight, groups : array-like or str
        Values, or the name of a column of X, which then is no input. y may be a list of names.
    missing : {"error", "impute"}
        Whether a gap in a numeric input is refused, or filled and given an indicator.
    lenient : bool
        Impute, and leave out rows without a response and columns of no use, instead of refusing.
    categorical : list of str, optional
        Columns to take as categories whatever they hold.
    several_responses : bool
        Whether y may have more than one column.
    log_target : bool
        Whether to take the natural logarithm of each response.
    folding : Folding, optional
        Lets a large X that is not in memory be summarised in these folds, on `n_jobs` threads.
        Without it, the caller needs the rows.
    """
    if missing not in ("error", "impute"):
        raise ValueError(f'missing must be "error" or "impute", not {missing!r}.')
    request = Request(missing, lenient, categorical, several_responses, log_target)
    if (container := as_container(X, y, sample_weight, groups)) is not None:
        if folding is not None and not container.is_small:
            from shrinkpath.tables.streaming import prepare_blocks

            return prepare_blocks(container, request, folding, n_jobs)
        _, X, y, sample_weight, groups = container.collect()

    source = Source(X)
    if source.n_rows == 0:
        raise ValueError("X has no rows (0 samples).")
    outcomes = take_outcomes(source, y, sample_weight, groups, request)
    Y, weights, labels, kept_rows, names, one_response = outcomes
    notes = note_outcomes(source, names, source.n_rows, len(Y), weights is None or weights.any())
    with outcomes.renumbering():
        inputs = source.inputs(categorical, lenient)
        encoded, encoding = _encode(inputs, weights, request, notes)
    if lenient and not is_sparse(inputs.numbers) and len(Y) >= FEWEST_ROWS_TO_SUSPECT:
        rows = np.arange(len(Y)) if kept_rows is None else kept_rows
        notes += note_suspects(inputs, patterns(inputs.numbers, rows))
    table = Table(encoded, Y, weights, labels, kept_rows, names, one_response, encoding, notes)
    return table.finished(request)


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
        numeric.refuse_non_finite(Y, response, allow_gaps=request.lenient, gap_advice=advice)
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


def read_outcomes(X: Any, y: Any, sample_weight: Any = None) -> tuple[Matrix, Vector]:
    """The responses, gaps included, and the weights of rows that a fitted model is judged on."""
    X, y, sample_weight = collected(X, y, sample_weight)
    source = Source(X)
    Y, names, _ = source.responses(y, several=True)
    numeric.refuse_non_finite(Y, lambda column: f"The response {names[column]!r}", allow_gaps=True)
    weights = source.weights(1.0 if sample_weight is None else sample_weight)
    numeric.check_weights(weights, source.weights_label)
    return Y, weights


def _encode(
    inputs: Inputs, weights: Vector | None, request: Request, notes: list[str]
) -> tuple[Numbers, Encoding]:
    numbers, moments = inputs.numbers, None
    factors = {place: Factor.learn(column, weights) for place, column in inputs.factors.items()}
    if factors or request.imputes:
        fills = np.empty(0) if request.imputes else None
        replace(inputs.encoding, factors=factors, fills=fills).check(numbers)
        moments = numeric.moments(numbers, weights) if request.imputes else None
    encoding = complete(inputs, factors, moments, notes)
    codes = {place: column.codes for place, column in inputs.factors.items()}
    return encoding.encode(numbers, codes), encoding


def complete(
    inputs: Inputs, factors: dict[int, Factor], moments: Matrix | None, notes: list[str]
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
