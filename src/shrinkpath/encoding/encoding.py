"""The map from a user's columns to the numeric columns of a model."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import field, replace
from typing import Any

import numpy as np

from shrinkpath.design.sample import dense
from shrinkpath.design.structure import Structure
from shrinkpath.encoding import numeric
from shrinkpath.encoding.categorical import Categorical, Coded
from shrinkpath.encoding.layout import Layout
from shrinkpath.encoding.messages import listed
from shrinkpath.encoding.na_values import NaValues
from shrinkpath.encoding.names import locate
from shrinkpath.encoding.numeric import Numbers
from shrinkpath.encoding.records import as_table
from shrinkpath.encoding.sparse import is_sparse
from shrinkpath.encoding.surprises import Surprises, reported_once
from shrinkpath.encoding.terms.base import Rows, Term
from shrinkpath.encoding.terms.factor import Factor
from shrinkpath.encoding.terms.number import Number
from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.runtime.lazy import lazy
from shrinkpath.runtime.memory import require_memory
from shrinkpath.runtime.records import read_only

# A larger table is encoded as a sparse array, if most of its columns are levels.
_MOST_DENSE_CELLS = 2**22


@read_only
class Encoding:
    """The *inputs* are the user's columns that are needed. *Terms* make the model's from them."""

    n_inputs: int
    input_names: list[str] | None = None
    library: str = "polars"
    """The kind of frame in which results are returned."""
    factors: dict[int, Categorical] = field(default_factory=dict)
    """The inputs that are categories, by position."""
    fills: Vector | None = None
    """The training mean of each numeric input. None if missing values are refused."""
    indicators: tuple[int, ...] = ()
    """The positions of the numeric inputs that had missing values in training."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Why each other column of the training frame is no input."""
    na_values: NaValues = ()
    """The user's codes for a missing value, which apply to new rows too."""
    given_terms: tuple[Term, ...] | None = None
    """None if each input is one term."""
    formula: str | None = None
    intercept: bool = True
    """False if the formula leaves it out."""
    units: dict[str, str] = field(default_factory=dict)
    """Of each input whose cells had one, which new cells have to share."""
    no_header: bool = False
    """Whether the inputs are the numbered columns of a file that had no header."""
    ranges: Matrix | None = None
    """(2, numeric inputs): their least and greatest values in training, if that was a frame."""

    @property
    def named(self) -> bool:
        return self.input_names is not None

    @lazy
    def inputs(self) -> list[str]:
        return self.input_names or [f"x{position}" for position in range(self.n_inputs)]

    @lazy
    def terms(self) -> tuple[Term, ...]:
        return self.given_terms or tuple(map(self.term_of_input, self.inputs))

    def term_of_input(self, name: str) -> Term:
        """The input as it is: a number or a factor."""
        place = self._places[name]
        if name in self._categorical:
            return Factor(name, self.factors[place])
        return Number(name, fill=None if self.fills is None else self.fills[[place]])

    def with_terms(self, terms: Iterable[Term]) -> "Encoding":
        """The same inputs, put through these terms. `learn_terms` readies them."""
        terms = tuple(terms)
        for part in {part for term in terms for part in term.parts}:
            for name in part.inputs:
                if name not in self._places:
                    raise ValueError(f"the term {part.name!r} needs {name!r}, which is no input")
                if name in self._categorical and not isinstance(part, Factor):
                    raise ValueError(f"{part.name} needs numbers, but {name!r} holds categories")
            if not part.is_learnt(self.fills is not None):
                raise ValueError(f"the term {part.name!r} lacks its shape or its fill values")
        return replace(self, given_terms=terms)

    @lazy
    def term_names(self) -> list[str]:
        return [term.name for term in self.given_terms] if self.given_terms else self.inputs

    @lazy
    def names(self) -> list[str]:
        """The name of each encoded column."""
        return self.inputs if self.is_identity else self.layout.names(self.term_names)

    @lazy
    def structure(self) -> Structure:
        if self.is_identity:
            return Structure(np.arange(self.n_inputs, dtype=np.int64))
        return self.layout.structure()

    @property
    def is_identity(self) -> bool:
        """Whether the model's columns are the inputs themselves."""
        return not (self.factors or self.indicators or self.given_terms)

    @lazy
    def layout(self) -> Layout:
        others: dict[int, Term] = {}
        sources = np.full(len(self.given_terms or ()) or self.n_inputs, -1)
        if self.given_terms is None:
            sources[self._numeric] = np.arange(len(self._numeric))
            others = {j: Factor(self.inputs[j], self.factors[j]) for j in sorted(self.factors)}
        for k, term in enumerate(self.given_terms or ()):
            if isinstance(term, Number) and isinstance(term.variable, str):
                sources[k] = self._places[term.variable]
            else:
                others[k] = term
        incomplete = np.zeros(self.n_inputs, dtype=bool)
        incomplete[list(self.indicators)] = True
        return Layout(sources, others, self._used_places, incomplete[self._numeric], self.fills)

    @lazy
    def _numeric(self) -> Indices:
        return np.delete(np.arange(self.n_inputs), list(self.factors))

    @lazy
    def _categorical(self) -> dict[str, int]:
        return {self.inputs[position]: position for position in self.factors}

    @lazy
    def _places(self) -> dict[str, int]:
        """As in `Rows`."""
        names = map(self.inputs.__getitem__, self._numeric.tolist())
        return {name: column for column, name in enumerate(names)} | self._categorical

    @property
    def _used_places(self) -> dict[str, int]:
        """Those that the layout looks up, which spares naming each column of a wide array."""
        return self._places if self.given_terms else self._categorical

    @property
    def fill_values(self) -> Vector:
        """What each column of `structure.missing` holds where a value is missing."""
        return np.empty(0) if self.is_identity else self.layout.filled[1]

    def label(self, column: int) -> str:
        """How a message refers to the numeric input at this place among the numeric ones."""
        position = self._numeric[column]
        return f"Column {self.inputs[position]!r}" if self.named else f"Column {position} of X"

    def check(self, numbers: Numbers) -> None:
        """Refuse infinities among the numeric inputs, and missing values unless they are filled."""
        numeric.refuse_non_finite(
            numbers,
            self.label,
            allow_missing=self.fills is not None,
            advice='Fit with missing="impute" to fill missing values with the training mean.',
        )

    def rows(
        self,
        numbers: Numbers,
        codes: Mapping[int, Indices],
        weights: Vector | None = None,
        positions: Indices | None = None,
    ) -> Rows:
        """The numeric inputs and each factor's level positions, as terms take them."""
        return Rows(_densified(numbers), codes, self._places, weights, positions)

    def encode(self, numbers: Numbers, codes: Mapping[int, Indices]) -> Numbers:
        """The model's columns, from the numeric inputs and each factor's level positions."""
        if self.is_identity:
            return numbers
        build = self.layout.sparse if self._is_sparse(numbers.shape[0]) else self.layout.dense
        return build(Rows(_densified(numbers), codes, self._used_places))

    def _is_sparse(self, n_rows: int) -> bool:
        width = self.layout.width
        return n_rows * width > _MOST_DENSE_CELLS and width > 4 * self.layout.n_entries

    def combine(self, X: Any, coef: Numbers) -> Numbers:
        """`transform(X) @ coef`"""
        if type(X) is np.ndarray and self.is_identity and self.fills is None:
            # A bad cell spoils its row's result, so a scan of X is needed only to name one.
            with np.errstate(invalid="ignore"):
                products = _multiply(self._read_array(X), coef)
            if np.count_nonzero(np.isfinite(products)) == products.size:
                return products
        X = self._as_table(X)
        numbers, codes = self.read(X)
        if self.ranges is not None and numeric.is_frame(X):
            self._flag_far_values(numbers, self.ranges, coef)
        if self.given_terms or (self.factors and self._is_sparse(numbers.shape[0])):
            return self.layout.combine(self.rows(numbers, codes), coef)
        return _multiply(self._encode_new(numbers, codes), coef)

    def _flag_far_values(self, numbers: Matrix, ranges: Matrix, coef: Numbers) -> None:
        """Those further outside the training range than it is wide, in inputs that are used."""
        low, high = ranges + np.diff(ranges, axis=0) * [[-1], [1]]
        least, greatest = numeric.ranges(numbers)
        if not len(columns := np.flatnonzero((least < low) | (greatest > high))):
            return
        used = self.inputs_of(coef)
        with reported_once() as surprises:
            for j in columns:
                if (name := self.inputs[self._numeric[j]]) in used:
                    surprises.add_far(
                        name, np.flatnonzero((numbers[:, j] < low[j]) | (numbers[:, j] > high[j]))
                    )

    def inputs_of(self, coef: Numbers) -> set[str]:
        """The inputs behind the columns whose row of `coef` is not zero."""
        columns = coef.reshape(len(coef), -1).any(axis=1)
        terms = np.unique(self.structure.terms[columns]).tolist()
        if self.given_terms is None:
            return {self.inputs[term] for term in terms}
        return {name for term in terms for name in self.given_terms[term].inputs}

    def transform(self, X: Any) -> Numbers:
        """Encode new rows. A frame is aligned by name, and its other columns are ignored."""
        return self._encode_new(*self.read(X))

    def _encode_new(self, numbers: Numbers, codes: Mapping[int, Indices]) -> Numbers:
        if self.is_identity and self.fills is not None and not is_sparse(numbers):
            missing = np.isnan(numbers)
            return np.where(missing, self.fills, numbers) if missing.any() else numbers
        return self.encode(numbers, codes)

    def read(self, X: Any) -> tuple[Numbers, dict[int, Indices]]:
        """The checked inputs of new rows, as `encode` takes them. An unseen level is -1."""
        X = self._as_table(X)
        numbers, columns = self._read_frame(X) if numeric.is_frame(X) else (self._read_array(X), {})
        self.check(numbers)
        missing = None if self.fills is None or is_sparse(numbers) else np.isnan(numbers)
        if not columns and (missing is None or not missing.any()):
            return numbers, {}
        with reported_once() as surprises:
            if missing is not None:
                counts = zip(self._numeric, missing.sum(axis=0).tolist(), strict=True)
                surprises.filled.update({self.inputs[j]: count for j, count in counts if count})
            return numbers, self._find_levels(columns, surprises)

    def _as_table(self, X: Any) -> Any:
        """An array needs no names, and a wide one would take long to name."""
        return X if isinstance(X, np.ndarray) else as_table(X, self.inputs)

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
        frame.units = {
            frame.names[found[self.inputs.index(k)]]: u
            for k, u in self.units.items()
            if k in self.inputs
        }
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


def _densified(numbers: Numbers) -> Numbers:
    if not is_sparse(numbers):
        return numbers
    require_memory(numbers.shape[0] * numbers.shape[1], "A dense copy of X")
    return dense(numbers)


def _multiply(numbers: Numbers, coef: Numbers) -> Numbers:
    """Narrow types are widened a block at a time, never as a whole."""
    if numbers.dtype == np.float64:
        return numbers @ coef
    return np.concatenate([block @ coef for block in numeric.dense_blocks(numbers)])
