"""The map from a user's columns to the numeric columns of a model."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from shrinkpath.design.sample import dense
from shrinkpath.design.structure import Structure
from shrinkpath.encoding import numeric
from shrinkpath.encoding.categorical import Categorical, Coded
from shrinkpath.encoding.messages import counted, listed
from shrinkpath.encoding.na_values import NaValues
from shrinkpath.encoding.names import locate
from shrinkpath.encoding.numeric import Numbers
from shrinkpath.encoding.sparse import is_sparse, join_columns
from shrinkpath.encoding.surprises import Surprises, reported_once
from shrinkpath.linalg.arrays import Indices, Vector

# A larger table is encoded as a sparse array, if most of its columns are levels.
_MOST_DENSE_CELLS = 2**22


@dataclass(frozen=True)
class Encoding:
    """Each input is one term: a number, a number and its gap indicator, or a column per level."""

    n_inputs: int
    input_names: list[str] | None = None
    library: str = "polars"
    """The kind of frame in which results are returned."""
    factors: dict[int, Categorical] = field(default_factory=dict)
    """The inputs that are categories, by position."""
    fills: Vector | None = None
    """What stands in for a gap in each numeric input. None if gaps are refused."""
    indicators: tuple[int, ...] = ()
    """The positions of the numeric inputs that had gaps in training."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Why each other column of the training frame is no input."""
    na_values: NaValues = ()
    """The user's codes for a missing value, which apply to new rows too."""

    @property
    def named(self) -> bool:
        return self.input_names is not None

    @cached_property
    def inputs(self) -> list[str]:
        return self.input_names or [f"x{position}" for position in range(self.n_inputs)]

    @property
    def term_names(self) -> list[str]:
        return self.inputs

    @cached_property
    def names(self) -> list[str]:
        """The name of each encoded column."""
        if self._unchanged:
            return self.inputs
        names = []
        for position, name in enumerate(self.inputs):
            if position in self.factors:
                names += [f"{name}[{label}]" for label in self.factors[position].labels]
            else:
                names += [name, f"{name}[missing]"] if position in self.indicators else [name]
        return names

    @cached_property
    def structure(self) -> Structure:
        terms = np.arange(self.n_inputs, dtype=np.int64)
        if self._unchanged:
            return Structure(terms)
        starts = self._starts
        with_gaps = starts[list(self.indicators)]
        return Structure(
            terms=np.repeat(terms, np.diff(starts)),
            factors=tuple(np.arange(starts[j], starts[j + 1]) for j in sorted(self.factors)),
            missing=np.column_stack([with_gaps, with_gaps + 1]),
        )

    @property
    def _unchanged(self) -> bool:
        return not self.factors and not self.indicators

    @cached_property
    def _starts(self) -> Indices:
        """The first encoded column of each input, and then the number of encoded columns."""
        widths = np.ones(self.n_inputs, dtype=np.int64)
        widths[list(self.indicators)] = 2
        for position, factor in self.factors.items():
            widths[position] = len(factor.levels)
        return np.concatenate([[0], np.cumsum(widths)])

    @cached_property
    def _numeric(self) -> Indices:
        return np.delete(np.arange(self.n_inputs), list(self.factors))

    @property
    def fill_values(self) -> Vector:
        """What the inputs that have an indicator hold in their gaps."""
        marked = np.isin(self._numeric, self.indicators)
        return np.empty(0) if self.fills is None else self.fills[marked]

    def label(self, column: int) -> str:
        """How a message refers to the numeric input at this place among the numeric ones."""
        position = self._numeric[column]
        return f"Column {self.inputs[position]!r}" if self.named else f"Column {position} of X"

    def check(self, numbers: Numbers) -> None:
        """Refuse infinities among the numeric inputs, and gaps unless they can be filled."""
        numeric.refuse_non_finite(
            numbers,
            self.label,
            allow_gaps=self.fills is not None,
            gap_advice='Fit with missing="impute" to fill gaps with the training mean.',
        )

    def encode(self, numbers: Numbers, codes: Mapping[int, Indices]) -> Numbers:
        """Join the numeric inputs and each factor's level positions (-1 for an unseen level)."""
        if self._unchanged:
            return numbers
        if is_sparse(numbers):
            numbers = dense(numbers)
        starts, n = self._starts, len(numbers)
        places = starts[self._numeric]
        if self.fills is not None:
            gaps = np.isnan(numbers)
            marked = np.isin(self._numeric, self.indicators)
            numbers = np.hstack((np.where(gaps, self.fills, numbers), gaps[:, marked]))
            places = np.append(places, places[marked] + 1)
        factors = [(starts[j], code, self.factors[j].shares) for j, code in codes.items()]
        if n * starts[-1] > _MOST_DENSE_CELLS and starts[-1] > 4 * (len(places) + len(factors)):
            return join_columns(numbers, places, factors, starts[-1])
        X = np.zeros((n, starts[-1]))
        X[:, places] = numbers
        for start, code, shares in factors:
            block = X[:, start : start + len(shares)]
            block[np.arange(n), code] = 1
            block[code < 0] = shares
        return X

    def combine(self, X: Any, coef: Numbers) -> Numbers:
        """`transform(X) @ coef`"""
        if type(X) is np.ndarray and self._unchanged and self.fills is None:
            # A bad cell spoils its row's result, so a scan of X is needed only to name one.
            with np.errstate(invalid="ignore"):
                products = _multiply(self._read_array(X), coef)
            if np.isfinite(products).all():
                return products
        return _multiply(self.transform(X), coef)

    def transform(self, X: Any) -> Numbers:
        """Encode new rows. A frame is aligned by name, and its other columns are ignored."""
        numbers, columns = self._read_frame(X) if numeric.is_frame(X) else (self._read_array(X), {})
        self.check(numbers)
        gaps = None if self.fills is None or is_sparse(numbers) else np.isnan(numbers)
        if not columns and (gaps is None or not gaps.any()):
            return self.encode(numbers, {})
        with reported_once() as surprises:
            codes = self._find_levels(columns, surprises)
            if gaps is not None:
                counts = zip(self._numeric, gaps.sum(axis=0).tolist(), strict=True)
                surprises.gaps.update({self.inputs[j]: count for j, count in counts if count})
        if self._unchanged and gaps is not None and self.fills is not None:
            return np.where(gaps, self.fills, numbers)
        return self.encode(numbers, codes)

    def _read_array(self, X: Any) -> Numbers:
        if self.factors:
            names = listed(self.inputs[position] for position in self.factors)
            raise ValueError(f"X must be a data frame, as the model has the categories {names}.")
        numbers = numeric.as_inputs(X, self.na_values)
        self._require_width(numbers.shape[1])
        return numbers

    def _require_width(self, width: int) -> None:
        if width != self.n_inputs:
            raise ValueError(
                f"X has {width} features, but shrinkpath is expecting {self.n_inputs} features "
                "as input."
            )

    def _read_frame(self, X: Any) -> tuple[Numbers, dict[int, Coded]]:
        from shrinkpath.encoding.frame import Frame

        frame = Frame(X, self.na_values)
        if self.named and (frame.named or set(self.inputs) <= set(frame.names)):
            found = locate(self.inputs, frame.names, "The model needs more inputs")
        else:
            self._require_width(len(frame.names))
            found = list(range(self.n_inputs))
            # pandas' labels 0, 1, 2... are no names, but they do show that columns have moved.
            labels = [str(position) for position in found]
            if self.library == "pandas" and set(labels) == set(frame.names):
                found = locate(labels, frame.names, "X")
        columns = {j: frame.levels(found[j], declared=True) for j in self.factors}
        return frame.numbers([found[j] for j in self._numeric]), columns

    def _find_levels(
        self, columns: Mapping[int, Coded], surprises: Surprises
    ) -> dict[int, Indices]:
        codes = {}
        for position, (levels, rows) in columns.items():
            found = self.factors[position].find(levels)
            codes[position] = found[rows]
            if (found < 0).any():
                counts = np.bincount(rows).tolist()
                unseen = {levels[k] or "missing": counts[k] for k in np.flatnonzero(found < 0)}
                surprises.unseen.setdefault(self.inputs[position], Counter()).update(unseen)
        return codes

    def columns_of(self, keep: Any, argument: str = "keep") -> Indices:
        """The encoded columns, ascending, of the inputs with these names or positions."""
        if keep is None:
            return np.empty(0, dtype=np.int64)
        items = [keep] if isinstance(keep, str) or not isinstance(keep, Iterable) else keep
        terms = [self._position(item, argument) for item in items]
        return np.flatnonzero(np.isin(self.structure.terms, terms))

    def _position(self, item: Any, argument: str) -> int:
        if isinstance(item, str):
            if item in self.left_out:
                raise ValueError(f"{argument}: {item!r} is no input, as it {self.left_out[item]}.")
            return locate([item], self.inputs, argument)[0]
        if isinstance(item, bool) or not isinstance(item, int | np.integer):
            raise ValueError(f"{argument} takes column names or positions, not {item!r}.")
        if self.left_out:
            raise ValueError(
                f"{argument}: leaving out {listed(self.left_out)} moved the positions. Use names."
            )
        if not -self.n_inputs <= item < self.n_inputs:
            inputs = counted(self.n_inputs, "input")
            raise ValueError(f"{argument}: there is no position {item} among {inputs}.")
        return int(item) % self.n_inputs

    def per_column(self, values: Any, argument: str = "penalty_factor") -> Vector:
        """A non-negative number for each encoded column.

        `values` has one number per input or per encoded column, or maps some of their names to
        numbers and leaves the rest at 1.
        """
        terms = self.structure.terms
        result = np.ones(len(terms))
        by_name = hasattr(values, "keys") and any(isinstance(key, str) for key in [*values.keys()])
        if isinstance(values, Mapping) or by_name:
            # Whole inputs come first, so that a level named beside its factor prevails.
            for key, value in sorted(values.items(), key=lambda item: item[0] not in self.inputs):
                level = key not in self.inputs and key in self.names
                columns = self.names.index(key) if level else self.columns_of([key], argument)
                result[columns] = numeric.as_numbers([value], argument)[0]
        elif values is not None:
            given = numeric.as_numbers(values, argument)
            if given.shape not in ((self.n_inputs,), terms.shape):
                raise ValueError(
                    f"{argument} needs one number for each of {counted(self.n_inputs, 'input')}, "
                    f"but its shape is {given.shape}."
                )
            result[:] = given[terms] if len(given) == self.n_inputs else given
        if not (result >= 0).all():
            column = int(np.argmin(result >= 0))
            raise ValueError(
                f"{argument} must be 0 or more, but is {result[column]} for {self.names[column]!r}."
            )
        return result


def _multiply(numbers: Numbers, coef: Numbers) -> Numbers:
    """Narrow types are widened a block at a time, never as a whole."""
    if numbers.dtype == np.float64:
        return numbers @ coef
    return np.concatenate([block @ coef for block in numeric.dense_blocks(numbers)])
