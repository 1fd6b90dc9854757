"""The arguments of a fit, each of which holds values or names columns of X."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from shrinkpath.encoding import numeric
from shrinkpath.encoding.categorical import Coded
from shrinkpath.encoding.encoding import Encoding
from shrinkpath.encoding.formula.expansion import Formula, expand_formula
from shrinkpath.encoding.formula.syntax import FormulaError
from shrinkpath.encoding.messages import listed
from shrinkpath.encoding.na_values import NaValues
from shrinkpath.encoding.names import locate, match
from shrinkpath.encoding.numeric import Numbers
from shrinkpath.encoding.records import as_table
from shrinkpath.encoding.terms.expression import evaluate
from shrinkpath.linalg.arrays import Indices, Matrix, Vector

if TYPE_CHECKING:
    from shrinkpath.encoding.frame import Frame


@dataclass
class Inputs:
    """The input columns before anything is learnt from them."""

    numbers: Numbers
    encoding: Encoding
    factors: dict[int, Coded] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    formula: Formula | None = None

    def numeric_names(self, columns: Indices) -> list[str]:
        positions = np.delete(np.arange(self.encoding.n_inputs), list(self.factors))
        return [self.encoding.inputs[position] for position in positions[columns]]


class Source:
    """Hands out the columns of X: first those that other arguments name, then the inputs."""

    def __init__(self, X: Any, na_values: NaValues = ()) -> None:
        self.na_values = na_values
        self.frame: Frame | None = None
        self.claimed: dict[int, str] = {}
        self.left_out: dict[str, str] = {}
        """Why each of some further columns is no input."""
        self.weights_label = "sample_weight"
        """How a message refers to the weights."""
        self.formula: Formula | None = None
        if type(X) is not np.ndarray and numeric.is_frame(X := as_table(X)):
            from shrinkpath.encoding import frame

            self.frame = frame.Frame(X, na_values)
            self.n_rows = self.frame.n_rows
        else:
            self.array = numeric.as_inputs(X, na_values)
            self.n_rows = self.array.shape[0]

    def locate(self, names: list[str], argument: str) -> tuple["Frame", list[int]]:
        if self.frame is None:
            raise ValueError(f"{argument} names {listed(names)}, but X is not a data frame.")
        return self.frame, locate(names, self.frame.names, argument)

    def claim(self, names: list[str], argument: str) -> tuple["Frame", list[int]]:
        """Take these columns out of the inputs."""
        frame, positions = self.locate(names, argument)
        for position in positions:
            if position in self.claimed:
                name, other = frame.names[position], self.claimed[position]
                raise ValueError(f"Column {name!r} is given as both {other} and {argument}.")
            self.claimed[position] = argument
        return frame, positions

    def responses(self, y: Any, several: bool) -> tuple[Matrix, list[str], bool]:
        """The values, their names, and whether they count as a single response."""
        if not self.is_names(y):
            Y, single = numeric.as_responses(y, self.n_rows, several, self.na_values)
            return Y, _response_names(y, Y.shape[1]), single
        single = _is_label(y)
        frame, positions = self.claim([str(y)] if single else [*map(str, y)], "y")
        if not several:
            numeric.require_one_response(len(positions))
        names = [frame.names[position] for position in positions]
        Y = np.ascontiguousarray(frame.numbers(positions))
        return Y, names, single or not several

    def is_names(self, y: Any) -> bool:
        if self.frame is None:
            return isinstance(y, str)
        listing = isinstance(y, list | tuple) or type(y).__name__ == "Index"
        if not listing or not len(y):
            return _is_label(y)
        if isinstance(y[0], str):
            return len(y) != self.n_rows or y[0] in self.frame.names
        names = set(self.frame.names)
        return len(y) != self.n_rows and all(_is_label(item) and str(item) in names for item in y)

    def apply(self, text: str) -> Formula:
        """From now on the inputs are those of this formula."""
        names = Encoding(self.array.shape[1]).inputs if self.frame is None else self.frame.names
        taken = frozenset(names[position] for position in self.claimed)
        formula = self.formula = expand_formula(text, tuple(names), taken)
        responses = [(names[j],) for j, argument in self.claimed.items() if argument == "y"]
        for columns in filter(None, [formula.response_columns, *responses]):
            if formula.inputs.issuperset(columns):
                raise formula.error(
                    f"the response cannot be an input: {listed(columns)}.", columns[0]
                )
        for name in formula.references.keys() - formula.inputs:
            raise formula.error(f"{name!r} is put in C(), but also removed.", name)
        return formula

    def names_left_side(self, y: Any, formula: Formula) -> bool:
        columns = formula.response_columns
        return isinstance(y, str) and len(columns) == 1 and match([y], columns) == [0]

    def left_side(self, formula: Formula) -> tuple[Matrix, list[str], bool]:
        """As `responses`."""
        assert formula.response is not None and formula.response_name is not None
        if isinstance(formula.response, str):
            return self.responses(formula.response, several=False)

        def column(name: str) -> Vector:
            frame, positions = self.locate([name], "formula")
            return frame.numbers(positions)[:, 0]

        return evaluate(formula.response, column)[:, None], [formula.response_name], True

    def weights(self, given: Any) -> Vector:
        frame = self.frame
        # A whole number is otherwise the weight of every row.
        labelled = frame and (frame.named or self.claimed) and _is_label(given)
        if isinstance(given, str) or (frame and labelled and str(given) in frame.names):
            frame, positions = self.claim([str(given)], "sample_weight")
            self.weights_label = f"Column {given!r}"
            given = frame.numbers(positions)[:, 0]
        weights = numeric.as_numbers(given, "sample_weight")
        if weights.ndim == 0:
            weights = np.full(self.n_rows, weights)
        numeric.one_per_row(weights, self.n_rows, "sample_weight")
        return np.ascontiguousarray(weights, dtype=np.float64)

    def groups(self, given: Any) -> NDArray[Any]:
        if _is_label(given):
            frame, positions = self.claim([str(given)], "groups")
            return frame.labels(positions[0])
        return numeric.one_per_row(np.asarray(given), self.n_rows, "groups")

    def order_by(self, time: Any) -> str:
        """The name of the column that orders the rows. It is an input only if it holds numbers."""
        if not _is_label(time):
            raise ValueError("time must be the name of a column of X.")
        frame, (position,) = self.locate([str(time)], "time")
        if position not in self._of_kind("NUMBER"):
            self.left_out[frame.names[position]] = "orders the rows"
        return frame.names[position]

    def times(self, name: str) -> Vector:
        from shrinkpath.encoding.times import read_times

        frame, (position,) = self.locate([name], "time")
        return read_times(frame, position)

    @property
    def given(self) -> Any:
        """X itself, without the rows that were taken out."""
        return self.array if self.frame is None else self.frame.native

    @property
    def unclaimed(self) -> list[str]:
        """The columns of a frame that no other argument names."""
        return [] if self.frame is None else [self.frame.names[j] for j in self._free]

    def take(self, rows: Indices) -> None:
        if self.frame is None:
            self.array = self.array[rows]
        else:
            self.frame = self.frame.take(rows)

    @property
    def columns(self) -> object:
        """Equal for two blocks of one table."""
        return self.array.shape[1] if self.frame is None else (self.frame.names, self.frame.kinds)

    @property
    def _free(self) -> list[int]:
        if self.frame is not None and self.formula is not None:
            return [j for j, name in enumerate(self.frame.names) if name in self.formula.inputs]
        width = self.array.shape[1] if self.frame is None else len(self.frame.names)
        return [position for position in range(width) if position not in self.claimed]

    def declared(self, categorical: Any) -> set[int]:
        """The positions of the columns that are categories by their type or by request."""
        given = () if categorical is None else categorical
        names = [str(given)] if _is_label(given) else [str(name) for name in given]
        named = self.locate(names, "categorical")[1] if names else []
        if (formula := self.formula) is not None and formula.categorical:
            frame, wrapped = self.locate(formula.categorical, "C() in the formula")
            for position in sorted(self._of_kind("NUMBER").intersection(wrapped) - set(named)):
                if (name := frame.names[position]) in formula.plain:
                    fault = f"{name!r} is used both as a number and in C(). Choose one, or copy it."
                    raise FormulaError(fault, formula.text, formula.plain[name])
            named += wrapped
        return {*named, *self._of_kind("CATEGORY")}

    def by_storage(self, declared: set[int]) -> tuple[list[int], list[int]]:
        """The possible inputs that are stored as numbers, and those to be read as text."""
        if self.frame is None:
            return self._free, []
        text = (declared | self._of_kind("TEXT")) - self._of_kind("OTHER")
        numbers = self._of_kind("NUMBER") - text
        return [j for j in self._free if j in numbers], [j for j in self._free if j in text]

    def _of_kind(self, name: str) -> set[int]:
        return set() if self.frame is None else self.frame.of_kind(name)

    def numbers(self, positions: list[int]) -> Numbers:
        """These columns of a frame, or all those of an array."""
        return self.array if self.frame is None else self.frame.numbers(positions)

    def inputs(self, categorical: Any, lenient: bool) -> Inputs:
        declared = self.declared(categorical)
        frame = self.frame
        if frame is None:
            encoding = Encoding(self.array.shape[1], na_values=self.na_values)
            return Inputs(self.array, encoding, formula=self.formula)

        from shrinkpath.encoding.roles import assign_roles

        free = [j for j in self._free if frame.names[j] not in self.left_out]
        roles = assign_roles(frame, free, declared)
        if not lenient:
            roles.refuse_left_out()
        numbers = frame.numbers(roles.numeric)
        if lenient:
            numbers = roles.leave_out_empty(numbers, frame.names)
        if self.formula is not None:
            asked = {
                name: why for name, why in roles.left_out.items() if name in self.formula.places
            }
            replace(roles, left_out=asked).refuse_left_out()
        roles.left_out |= self.left_out
        notes = [f"Left out {name!r}: it {reason}." for name, reason in roles.left_out.items()]
        named = frame.named or bool(roles.factors or roles.left_out or self.claimed or self.formula)
        encoding = Encoding(
            len(roles.inputs),
            [frame.names[position] for position in roles.inputs] if named else None,
            frame.library,
            left_out=roles.left_out,
            na_values=self.na_values,
            units=frame.units,
        )
        factors = {j: roles.factors[p] for j, p in enumerate(roles.inputs) if p in roles.factors}
        return Inputs(numbers, encoding, factors, notes + roles.notes, self.formula)


def _is_label(value: Any) -> bool:
    """pandas columns may be labelled with whole numbers."""
    return isinstance(value, str | int | np.integer) and not isinstance(value, bool)


def _response_names(y: Any, count: int) -> list[str]:
    if count == 1 and type(y) is np.ndarray:
        return ["y"]
    names = list(y.columns) if hasattr(y, "columns") else [getattr(y, "name", None)]
    if len(names) == count and all(isinstance(name, str) and name for name in names):
        return [str(name) for name in names]
    return ["y"] if count == 1 else [f"y{column}" for column in range(count)]
