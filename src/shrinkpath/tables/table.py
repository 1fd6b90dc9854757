"""From what a user passes to `fit` to checked numbers, with a record of each change."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.tables import numeric
from shrinkpath.tables.encoding import Encoding
from shrinkpath.tables.factor import Coded, Factor
from shrinkpath.tables.messages import RowError, counted, listed
from shrinkpath.tables.names import locate
from shrinkpath.tables.numeric import Numbers

if TYPE_CHECKING:
    from shrinkpath.tables.frame import Frame

# In fewer rows, consecutive values may well be chance.
_SHORTEST_COUNTER = 8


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
    source = _Source(X)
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
        notes += _note_row_counters(inputs, kept_rows)
    return Table(
        encoded, Y, weights, labels, kept_rows, response_names, one_response, encoding, notes
    )


def _label(value: Any, argument: str) -> str:
    return f"Column {value!r}" if isinstance(value, str) else argument


@dataclass
class _Inputs:
    """The input columns before anything is learnt from them."""

    numbers: Numbers
    encoding: Encoding
    factors: dict[int, Coded] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def numeric_names(self, columns: Indices) -> list[str]:
        positions = np.delete(np.arange(self.encoding.n_inputs), list(self.factors))
        return [self.encoding.inputs[position] for position in positions[columns]]


class _Source:
    """Reads the arguments of a fit, each of which holds values or names columns of X."""

    def __init__(self, X: Any) -> None:
        self.frame: Frame | None = None
        self.claimed: dict[int, str] = {}
        if numeric.is_frame(X):
            from shrinkpath.tables import frame

            self.frame = frame.Frame(X)
            self.n_rows = self.frame.n_rows
        else:
            self.array = numeric.as_inputs(X)
            self.n_rows = len(self.array)

    def _locate(self, names: list[str], argument: str) -> tuple["Frame", list[int]]:
        if self.frame is None:
            raise ValueError(f"{argument} names {listed(names)}, but X is not a data frame.")
        return self.frame, locate(names, self.frame.names, argument)

    def _claim(self, names: list[str], argument: str) -> tuple["Frame", list[int]]:
        """Take these columns out of the inputs."""
        frame, positions = self._locate(names, argument)
        for position in positions:
            if position in self.claimed:
                name, other = frame.names[position], self.claimed[position]
                raise ValueError(f"Column {name!r} is given as both {other} and {argument}.")
            self.claimed[position] = argument
        return frame, positions

    def responses(self, y: Any, several: bool) -> tuple[Matrix, list[str], bool]:
        """The values, their names, and whether they count as a single response."""
        if not self._is_names(y):
            Y, single = numeric.as_responses(y, self.n_rows, several)
            return Y, _response_names(y, Y.shape[1]), single
        frame, positions = self._claim([y] if isinstance(y, str) else list(y), "y")
        if not several:
            numeric.require_one_response(len(positions))
        names = [frame.names[position] for position in positions]
        Y = np.ascontiguousarray(frame.numbers(positions))
        return Y, names, isinstance(y, str) or not several

    def _is_names(self, y: Any) -> bool:
        if isinstance(y, list | tuple) and y and isinstance(y[0], str) and self.frame is not None:
            return len(y) != self.n_rows or y[0] in self.frame.names
        return isinstance(y, str)

    def weights(self, given: Any) -> Vector:
        if isinstance(given, str):
            frame, positions = self._claim([given], "sample_weight")
            given = frame.numbers(positions)[:, 0]
        weights = numeric.as_numbers(given, "sample_weight")
        if weights.ndim == 0:
            weights = np.full(self.n_rows, weights)
        numeric.one_per_row(weights, self.n_rows, "sample_weight")
        return np.ascontiguousarray(weights, dtype=np.float64)

    def groups(self, given: Any) -> NDArray[Any]:
        if isinstance(given, str):
            frame, positions = self._claim([given], "groups")
            return frame.labels(positions[0])
        return numeric.one_per_row(np.asarray(given), self.n_rows, "groups")

    def take(self, rows: Indices) -> None:
        if self.frame is None:
            self.array = self.array[rows]
        else:
            self.frame = self.frame.take(rows)

    def inputs(self, categorical: Any, lenient: bool) -> _Inputs:
        names = [categorical] if isinstance(categorical, str) else list(categorical or ())
        declared = self._locate(names, "categorical")[1] if names else []
        frame = self.frame
        if frame is None:
            return _Inputs(self.array, Encoding(self.array.shape[1]))

        from shrinkpath.tables.roles import assign_roles

        free = [position for position in range(len(frame.names)) if position not in self.claimed]
        roles = assign_roles(frame, free, declared)
        if not lenient:
            roles.refuse_left_out()
        numbers = frame.numbers(roles.numeric)
        if lenient:
            numbers = roles.leave_out_empty(numbers, frame.names)
        notes = [f"Left out {name!r}: it {reason}." for name, reason in roles.left_out.items()]
        named = frame.named or bool(roles.factors or roles.left_out or self.claimed)
        encoding = Encoding(
            len(roles.inputs),
            [frame.names[position] for position in roles.inputs] if named else None,
            frame.library,
            left_out=roles.left_out,
        )
        factors = {j: roles.factors[p] for j, p in enumerate(roles.inputs) if p in roles.factors}
        return _Inputs(numbers, encoding, factors, notes + roles.notes)


def _response_names(y: Any, count: int) -> list[str]:
    names = list(y.columns) if hasattr(y, "columns") else [getattr(y, "name", None)]
    if len(names) == count and all(isinstance(name, str) and name for name in names):
        return [str(name) for name in names]
    return ["y"] if count == 1 else [f"y{column}" for column in range(count)]


def _encode(
    inputs: _Inputs, weights: Vector | None, impute: bool, notes: list[str]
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


def _note_row_counters(inputs: _Inputs, kept_rows: Indices | None) -> list[str]:
    numbers = inputs.numbers
    if len(numbers) < _SHORTEST_COUNTER:
        return []
    rows = np.arange(len(numbers)) if kept_rows is None else kept_rows
    likely = np.flatnonzero(numbers[-1].astype(np.float64) - numbers[0] == rows[-1] - rows[0])
    counters = likely[[np.ptp(numbers[:, column] - rows) == 0 for column in likely]]
    return [
        f"{name!r} looks like a row counter but is used as an input. Drop it if it is one."
        for name in inputs.numeric_names(counters)
    ]
