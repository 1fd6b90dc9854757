"""Parquet and Feather: a file, or a folder of files whose types may differ a little."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import polars as pl

from shrinkpath.encoding.cells import nameless
from shrinkpath.encoding.messages import listed
from shrinkpath.io.sheet import Sheet, typed_sheet
from shrinkpath.streaming import blocks

_MOST_DECIMAL_DIGITS = 38  # that polars can hold
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_MONTHS_IN_PERIOD = {"M": 1, "Q-DEC": 3, "Y-DEC": 12, "A-DEC": 12}

Types = dict[str, pl.DataType]


@contextmanager
def _reading(kind: str) -> Iterator[None]:
    # Polars otherwise panics on a time zone that is a bare offset, such as +05:30.
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise ValueError(f"The {kind} file is damaged: {error}") from error


def _scan(kind: str, sources: Any) -> pl.LazyFrame:
    scan = pl.scan_parquet if kind == "Parquet" else pl.scan_ipc
    return scan(sources, glob=False, hive_partitioning=False)


class _Part(NamedTuple):
    """Consecutive files with the same stored types and the same values from their folders."""

    kind: str
    sources: Any
    readable: list[int] | None
    """The positions of the columns to read, or None for all."""
    partition: dict[str, str | None]
    types: Types
    """Those of the whole table."""
    unreadable: dict[str, str]

    def query(self) -> pl.LazyFrame:
        query = _scan(self.kind, self.sources)
        return query if self.readable is None else query.select(pl.nth(self.readable))

    def sheet(self, stored: pl.DataFrame, rows_above: int) -> Sheet:
        if list(stored.schema.items()) != list(self.types.items()):
            found = {column.name: _plain(column) for column in stored}
            for name in self.types.keys() - found.keys():
                value = pl.Series([self.partition.get(name)], dtype=pl.String)
                found[name] = value.new_from_index(0, stored.height)
            stored = pl.DataFrame({n: nameless(found[n]).cast(t) for n, t in self.types.items()})
        return typed_sheet(stored, rows_above, unreadable=self.unreadable)


class ColumnarPiece(NamedTuple):
    """Some rows of a part. Any process that sees the files can read them."""

    part: _Part
    offset: int
    start: int
    length: int

    def read(self) -> Sheet:
        with _reading(self.part.kind):
            stored = self.part.query().slice(self.offset, self.length).collect()
            return self.part.sheet(stored, self.start)


class ColumnarFiles:
    """Subfolders of `root` that are named like year=2024 give a column."""

    def __init__(self, kind: str, sources: Sequence[Path | bytes], root: Path | None = None):
        self.kind = kind
        partitions = [_partition(source, root) for source in sources]
        # Workers may have another working directory.
        sources = [s.absolute() if isinstance(s, Path) else s for s in sources]
        with _reading(kind):
            schemas = [tuple(_scan(kind, source).collect_schema().items()) for source in sources]
            unreadable = {n: str(t) for s in set(schemas) for n, t in s if _is_too_long(t)}
            types = _common_types(list(dict.fromkeys(schemas)), partitions, unreadable)
            self.parts = []
            files = zip(schemas, partitions, sources, strict=True)
            for (schema, partition), alike in groupby(files, key=lambda file: file[:2]):
                readable = [j for j, (name, _) in enumerate(schema) if name not in unreadable]
                same, columns = [file[2] for file in alike], readable if unreadable else None
                self.parts.append(_Part(kind, same, columns, partition, types, unreadable))
            self.heights = [part.query().select(pl.len()).collect().item() for part in self.parts]
        self.n_rows, self.n_columns = sum(self.heights), len(types)
        self.head = typed_sheet(pl.DataFrame(schema=types), unreadable=unreadable)

    def memory_for_whole(self) -> float:
        return 8 * blocks.COPIES_IN_MEMORY * self.n_rows * self.n_columns

    def is_small(self) -> bool:
        return blocks.is_small(self.n_rows, self.n_columns)

    def whole(self) -> Sheet:
        with _reading(self.kind):
            cells = pl.concat(part.sheet(part.query().collect(), 0).cells for part in self.parts)
        return typed_sheet(cells, unreadable=self.head.unreadable)

    def sheets(self) -> Iterator[Sheet]:
        start, height = 0, blocks.block_height(self.n_columns)
        with _reading(self.kind):
            for part in self.parts:
                for stored in part.query().collect_batches(chunk_size=height):
                    if stored.height:
                        yield part.sheet(stored, start)
                    start += stored.height

    def pieces(self) -> list[ColumnarPiece]:
        """Several blocks long, since a task decodes every row group that it touches."""
        pieces, start, step = [], 0, 8 * blocks.block_height(self.n_columns)
        for part, height in zip(self.parts, self.heights, strict=True):
            for offset in range(0, height, step):
                pieces.append(
                    ColumnarPiece(part, offset, start + offset, min(step, height - offset))
                )
            start += height
        return pieces


def _partition(source: Path | bytes, root: Path | None) -> dict[str, str | None]:
    """Only the folders between `root` and the file count, as named and not as links lead."""
    if root is None or isinstance(source, bytes):
        return {}
    values: dict[str, str | None] = {}
    for folder in source.relative_to(root).parent.parts:
        name, equals, text = map(unquote, folder.partition("="))
        value = None if text in ("", _NO_PARTITION) else text
        if name and equals and values.setdefault(name, value) != value:
            raise ValueError(f"The folders above {source} give {name!r} two values.")
    return values


def _is_too_long(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.Decimal) and dtype.precision > _MOST_DECIMAL_DIGITS


def _common_types(
    schemas: list[tuple[tuple[str, pl.DataType], ...]],
    partitions: list[dict[str, str | None]],
    unreadable: dict[str, str],
) -> Types:
    stored = [dict(schema) for schema in schemas]
    for names in (stored, partitions):
        if odd := {name for other in names for name in other.keys() ^ names[0].keys()}:
            raise ValueError(f"The files differ in their columns: some lack {listed(sorted(odd))}.")
    types = {
        name: pl.Null() if name in unreadable else _common_type(name, {s[name] for s in stored})
        for name in stored[0]
    }
    # A column that the files hold is never replaced by a folder's name.
    for name in (name for name in partitions[0] if name not in types):
        values = pl.Series([partition[name] for partition in partitions], dtype=pl.String)
        types[name] = pl.String()
        for dtype in (pl.Float64, pl.Int64):
            with suppress(pl.exceptions.InvalidOperationError):
                types[name] = values.cast(dtype).dtype
    return types


def _common_type(name: str, stored: set[pl.DataType]) -> pl.DataType:
    columns = [_plain(pl.Series(dtype=dtype)) for dtype in stored if dtype != pl.Null]
    if len(columns) < 2:
        return columns[0].dtype if columns else pl.Null()
    # Polars would also join dates with numbers.
    if len({column.dtype.is_temporal() for column in columns}) == 1:
        with suppress(pl.exceptions.PolarsError):
            return pl.concat(map(pl.DataFrame, columns), how="vertical_relaxed").dtypes[0]
    kinds = " and ".join(sorted(map(str, stored)))
    raise ValueError(f"The files differ in their columns: {name!r} is stored as {kinds}.")


def _plain(column: pl.Series) -> pl.Series:
    """The column in a type that all of polars supports."""
    dtype, column = column.dtype, nameless(column)
    if isinstance(dtype, pl.Datetime) and (dtype.time_zone or "").startswith(("+", "-")):
        return column.to_physical().cast(pl.Datetime(dtype.time_unit, "UTC"))
    if not isinstance(dtype, pl.BaseExtension):
        return column
    values = column.ext.storage()
    if dtype.ext_name() == "pandas.interval":
        bounds = values.struct.unnest().cast(pl.String)
        return (bounds["left"] + " to " + bounds["right"]).cast(pl.Categorical)
    if dtype.ext_name() != "pandas.period":
        return values
    # A period is stored as its number since 1970, which must not pass for a measurement.
    frequency = json.loads(dtype.ext_metadata() or "{}").get("freq")
    if frequency in _MONTHS_IN_PERIOD:
        months = pl.lit(values) * _MONTHS_IN_PERIOD[frequency]
        return pl.select(pl.date(1970 + months // 12, months % 12 + 1, 1)).to_series()
    return values.cast(pl.Date) if frequency == "D" else values.to_frame("period").to_struct()
