"""From what a user passes to `fit` to checked numbers, with a record of each change."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.tables import numeric
from shrinkpath.tables.encoding import Encoding
from shrinkpath.tables.factor import Factor
from shrinkpath.tables.messages import RowError, counted, listed
from shrinkpath.tables.numeric import Numbers
from shrinkpath.tables.source import Inputs, Source
from shrinkpath.tables.sparse import is_sparse

# In fewer rows, a pattern may well be chance.
_FEWEST_ROWS_TO_SUSPECT = 8
# The years 1990 to 2039, as spreadsheets count days.
_SERIAL_DAYS = (32874, 51136)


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

    def refuse_non_finite(self) -> None:
        """Raise for the first NaN or infinity in X, if there is one."""
        if not self.encoding.factors and not self.encoding.indicators:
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
) -> Table:
    """Check and encode the data of a fit, without modifying it.

    Parameters
    ----------
    X : array-like or data frame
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
    """
    if missing not in ("error", "impute"):
        raise ValueError(f'missing must be "error" or "impute", not {missing!r}.')
    source = Source(X)
    n_rows = source.n_rows
    if n_rows == 0:
        raise ValueError("X has no rows (0 samples).")

    Y, response_names, one_response = source.responses(y, several_responses)
    weights = None if sample_weight is None else source.weights(sample_weight)
    labels = None if groups is None else source.groups(groups)

    def response(column: int) -> str:
        return f"The response {response_names[column]!r}"

    notes: list[str] = []
    kept_rows = None
    if not np.isfinite(Y).all():
        advice = "Leave out the rows without a response."
        numeric.refuse_non_finite(Y, response, allow_gaps=lenient, gap_advice=advice)
        kept_rows = np.flatnonzero(~np.isnan(Y).any(axis=1))
        if not len(kept_rows):
            raise ValueError(f"No row has a value of {listed(response_names)}.")
        without = counted(n_rows - len(kept_rows), "row")
        notes.append(f"Left out {without} without a value of {listed(response_names)}.")
        source.take(kept_rows)
        Y = Y[kept_rows]
        weights = None if weights is None else weights[kept_rows]
        labels = None if labels is None else labels[kept_rows]

    try:
        if weights is not None:
            numeric.check_weights(weights, _label(sample_weight, "sample_weight"))
        if labels is not None:
            numeric.check_groups(labels, _label(groups, "groups"))
        inputs = source.inputs(categorical, lenient)
        encoded, encoding = _encode(inputs, weights, lenient or missing == "impute", notes)
    except RowError as error:
        if kept_rows is None:
            raise
        raise RowError(error.fault, kept_rows[error.row], error.advice) from None
    if lenient:
        notes += _note_suspects(inputs, kept_rows)
    return Table(
        encoded, Y, weights, labels, kept_rows, response_names, one_response, encoding, notes
    )


def read_outcomes(X: Any, y: Any, sample_weight: Any = None) -> tuple[Matrix, Vector]:
    """The responses, gaps included, and the weights of rows that a fitted model is judged on."""
    source = Source(X)
    Y, names, _ = source.responses(y, several=True)
    numeric.refuse_non_finite(Y, lambda column: f"The response {names[column]!r}", allow_gaps=True)
    weights = source.weights(1.0 if sample_weight is None else sample_weight)
    numeric.check_weights(weights, _label(sample_weight, "sample_weight"))
    return Y, weights


def _label(value: Any, argument: str) -> str:
    return f"Column {value!r}" if isinstance(value, str) else argument


def _encode(
    inputs: Inputs, weights: Vector | None, impute: bool, notes: list[str]
) -> tuple[Numbers, Encoding]:
    """Learn levels and fill values, and add what that changes to `notes`."""
    numbers, encoding = inputs.numbers, inputs.encoding
    notes += inputs.notes
    if encoding.n_inputs == 0:
        raise ValueError(
            f"X has no inputs: 0 feature(s) (shape={numbers.shape}) while a minimum of 1 is "
            f"required. {' '.join(inputs.notes)}".strip()
        )
    if not impute and not inputs.factors:
        return numbers, encoding

    factors = {place: Factor.learn(column, weights) for place, column in inputs.factors.items()}
    encoding = replace(encoding, factors=factors, fills=np.empty(0) if impute else None)
    encoding.check(numbers)
    if factors:
        names = [encoding.inputs[place] for place in factors]
        n_levels = counted(sum(len(factor.levels) for factor in factors.values()), "level")
        notes.append(f"Gave a column to each of the {n_levels} of {listed(names)}.")
    if gapped := [encoding.inputs[j] for j, factor in factors.items() if None in factor.levels]:
        notes.append(f"Made the gaps in {listed(gapped)} a level of their own.")
    if impute:
        fills, gaps = numeric.means_and_gaps(numbers, weights)
        columns = np.flatnonzero(gaps)
        positions = np.delete(np.arange(encoding.n_inputs), list(factors))[columns]
        encoding = replace(encoding, fills=fills, indicators=tuple(positions.tolist()))
        if len(columns):
            notes.append(
                f"Filled {counted(int(gaps.sum()), 'gap')} in "
                f"{listed(inputs.numeric_names(columns))} with the training mean, and marked them "
                "in an indicator column."
            )
    codes = {place: column.codes for place, column in inputs.factors.items()}
    return encoding.encode(numbers, codes), encoding


def _note_suspects(inputs: Inputs, kept_rows: Indices | None) -> list[str]:
    """Point out numeric columns that may be no measurements. Only the user can tell."""
    numbers = inputs.numbers
    if is_sparse(numbers) or len(numbers) < _FEWEST_ROWS_TO_SUSPECT:
        return []
    rows = np.arange(len(numbers)) if kept_rows is None else kept_rows
    # The first and last rows rule out nearly every column at little cost.
    ends = numbers[[0, -1]].astype(np.float64)
    likely = np.flatnonzero(ends[1] - ends[0] == rows[-1] - rows[0])
    counters = likely[[np.ptp(numbers[:, column] - rows) == 0 for column in likely]]
    likely = np.flatnonzero(_are_serial_days(ends))
    dates = likely[[_are_serial_days(numbers[:, column]) for column in likely]]
    return [
        f"{name!r} looks like {what}, but is used as an input. Drop it if it should not be."
        for what, columns in (("a row counter", counters), ("dates saved as numbers", dates))
        for name in inputs.numeric_names(columns)
    ]


def _are_serial_days(values: Numbers) -> Any:
    first, last = _SERIAL_DAYS
    return ((values >= first) & (values < last) & (values % 1 == 0)).all(axis=0)
