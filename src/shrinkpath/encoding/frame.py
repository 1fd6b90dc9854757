"""One view of pandas, polars and other data frames."""

import copy
import decimal
from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

from shrinkpath.encoding import cells
from shrinkpath.encoding.categorical import Coded
from shrinkpath.encoding.messages import listed
from shrinkpath.encoding.na_values import NaValues, is_coded
from shrinkpath.linalg.arrays import Indices, Matrix


class Kind(Enum):
    """How a column is stored, which is not always what it means."""

    NUMBER = auto()
    TEXT = auto()
    CATEGORY = auto()
    DATE = auto()
    OTHER = auto()


class Frame:
    """A data frame whose columns are read by position, as numbers or as text."""

    def __init__(self, native: Any, na_values: NaValues = ()) -> None:
        self.na_values = na_values
        self.units: dict[str, str] = {}
        """Of each column of text that was read as numbers with a unit."""
        if isinstance(native, pl.LazyFrame):
            native = native.collect()
        self.library = "pandas" if nw.dependencies.is_pandas_dataframe(native) else "polars"
        if self.library != "pandas" and not isinstance(native, pl.DataFrame):
            native = nw.from_native(native, eager_only=True).to_polars()
        self.native = native
        self.n_rows = len(native)
        labels = native.columns.tolist() if self.library == "pandas" else native.columns
        self.names = [str(label) for label in labels]
        if len(set(self.names)) < len(self.names):
            repeated = [name for name, count in Counter(self.names).items() if count > 1]
            raise ValueError(f"X has more than one column named {listed(repeated)}.")
        self.named = labels != list(range(len(labels)))
        """False for the labels 0, 1, 2... that pandas gives to the columns of an array."""
        # A polars type is slow to hash, and its class alone decides its kind.
        dtypes = list(native.dtypes if self.library == "pandas" else map(type, native.dtypes))
        # Asking once per type keeps thousands of columns quick.
        example = dict(zip(dtypes, range(len(dtypes)), strict=True))
        kinds = {dtype: self._kind(position) for dtype, position in example.items()}
        self.kinds = [kinds[dtype] for dtype in dtypes]
        self._needs_cast = self.library != "pandas" and list(kinds) != [pl.Float64]

    def of_kind(self, name: str) -> set[int]:
        """The positions of the columns of the `Kind` with this name."""
        wanted = Kind[name]
        return {position for position, kind in enumerate(self.kinds) if kind is wanted}

    def column(self, position: int) -> Any:
        if self.library == "pandas":
            return self.native.iloc[:, position]
        return self.native.to_series(position)

    def _kind(self, position: int) -> Kind:
        column = self.column(position)
        if getattr(column.dtype, "kind", None) == "c":
            raise ValueError(f"Complex data not supported: column {self.names[position]!r} has it.")
        if getattr(column.dtype, "kind", None) in ("f", "i", "u", "b"):
            return Kind.NUMBER
        dtype = nw.from_native(column, series_only=True).dtype
        if dtype.is_numeric() or dtype == nw.Boolean:
            return Kind.NUMBER
        if dtype.is_temporal() or str(column.dtype).startswith("period"):
            return Kind.DATE
        if dtype in (nw.Categorical, nw.Enum):
            return Kind.CATEGORY
        if dtype.is_nested() or dtype == nw.Binary:
            return Kind.OTHER
        return Kind.TEXT

    def take(self, rows: Indices) -> "Frame":
        taken = copy.copy(self)
        vars(taken).pop("_matrix", None)
        # Gathering no rows would still join the chunks of every polars column.
        taken.native = getattr(self.native, "iloc", self.native)[rows if len(rows) else slice(0)]
        taken.n_rows = len(rows)
        return taken

    def holds_strings(self, position: int) -> bool:
        """Whether the cells are text, as opposed to numbers that pandas keeps as objects."""
        return nw.from_native(self.column(position), series_only=True).dtype == nw.String

    def objection(self, position: int) -> str | None:
        """Why this text is no factor, where its cells alone would not tell."""
        return None

    def text(self, position: int) -> pl.Series:
        """The column as text, with null for its missing values."""
        text = cells.without_na_values(self._stored_text(position), self.na_values)
        return text.rename(self.names[position])

    def _stored_text(self, position: int) -> pl.Series:
        column = self.column(position)
        if self.library == "pandas":
            if column.dtype == object:  # its cells need not be hashable, nor of one type
                with decimal.localcontext(decimal.ExtendedContext):  # a signalling NaN is missing
                    column = column.map(str).where(column.notna())
            codes, distinct = column.factorize()
            # A missing value has the code -1.
            column = pl.Series([*map(str, distinct), None], dtype=pl.String).gather(codes)
        elif column.dtype == pl.Object:
            column = pl.Series([None if cell is None else str(cell) for cell in column])
        elif column.dtype.is_float():
            column = cells.nameless(column).fill_nan(None)
        return cells.nameless(column).cast(pl.String)

    def levels(self, position: int, *, declared: bool) -> Coded:
        """The column as categories. In `declared` ones only a blank is missing; "NA" is a level."""
        text = self.text(position)
        if self.kinds[position] is Kind.NUMBER:
            text = cells.nameless(text).str.strip_suffix(".0")
        return cells.code_levels(text, frozenset()) if declared else cells.code_levels(text)

    def numbers(self, positions: Sequence[int]) -> Matrix:
        """These columns as numbers, with NaN for missing values. Text has to spell numbers."""
        kinds, number = self.kinds, Kind.NUMBER
        stored = [kinds[position] is number for position in positions]
        if all(stored):
            return self._without_codes(self._stored_numbers(positions), positions)
        numbers = np.empty((self.n_rows, len(positions)))
        numbers[:, stored] = self._stored_numbers(np.compress(stored, positions).tolist())
        for column, position in enumerate(positions):
            if self.kinds[position] in (Kind.DATE, Kind.OTHER):
                dtype = self.column(position).dtype
                raise ValueError(f"Column {self.names[position]!r} holds {dtype}, not numbers.")
            if not stored[column]:
                read = cells.read_quantities(self.text(position), required=True)
                assert read is not None
                cells.agree_on_unit(self.units, self.names[position], read.unit)
                numbers[:, column] = read.numbers
        return self._without_codes(numbers, positions)

    def _without_codes(self, numbers: Matrix, positions: Sequence[int]) -> Matrix:
        if not self.na_values:
            return numbers
        dtypes = [str(dtype).lower() for dtype in self.native.dtypes]
        single = np.array([dtypes[j].startswith(("float32", "float[")) for j in positions], bool)
        coded = is_coded(numbers, self.na_values, np.float64)
        coded[:, single] = is_coded(numbers[:, single], self.na_values, np.float32)
        coded[:, [dtypes[j].startswith("bool") for j in positions]] = False
        return np.where(coded, np.nan, numbers) if coded.any() else numbers

    def _stored_numbers(self, positions: Sequence[int]) -> Matrix:
        if not positions:
            return np.empty((self.n_rows, 0))
        if self.n_rows < len(self.names) and self._matrix is not None:
            return _by_rows(self._matrix, np.array(positions))
        if list(positions) == list(range(len(self.names))):
            return self._to_matrix(self.native)
        if self.library == "pandas":
            return self._to_matrix(self.native.take(positions, axis=1))
        return self._to_matrix(self.native[:, list(positions)])

    @cached_property
    def _matrix(self) -> Matrix | None:
        """All of a numeric frame. Among thousands of columns, choosing costs more than copying."""
        numeric = self.kinds.count(Kind.NUMBER) == len(self.kinds)
        return self._to_matrix(self.native) if numeric else None

    def _to_matrix(self, native: Any) -> Matrix:
        if self.library == "pandas":
            return native.to_numpy(dtype=np.float64, na_value=np.nan)
        if self._needs_cast and set(native.dtypes) != {pl.Float64}:
            native = native.cast(pl.Float64)
        return native.to_numpy()

    def labels(self, position: int) -> NDArray[Any]:
        """The column as it is, to tell rows apart by."""
        if self.kinds[position] is Kind.TEXT:
            return cells.without_missing(self._stored_text(position), frozenset({""})).to_numpy()
        return self.column(position).to_numpy()


def _by_rows(matrix: Matrix, columns: Indices) -> Matrix:
    """A C-ordered copy of these columns, which are transposed a few at a time, in the cache."""
    if matrix.flags.c_contiguous:
        return matrix.take(columns, axis=1)
    copied, width = np.empty((len(matrix), len(columns))), max(2**15 // max(len(matrix), 1), 64)
    for first in range(0, len(columns), width):
        copied[:, first : first + width] = matrix.T[columns[first : first + width]].T
    return copied
