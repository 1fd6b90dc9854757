"""Stata, SPSS and SAS files, whose numbers may stand for labels."""

import io
from collections import Counter
from typing import Any

import polars as pl

from shrinkpath.encoding.cells import nameless
from shrinkpath.io.sheet import ReadOptions, Sheet, typed_sheet


def read_labelled(reader: str, data: bytes, options: ReadOptions) -> Sheet:
    """`reader` is a function of pyreadstat. Values that the file declares missing become null."""
    import pyreadstat

    try:
        read = getattr(pyreadstat, reader)
        given = {} if options.encoding is None else {"encoding": options.encoding}
        cells, about = read(io.BytesIO(data), output_format="polars", **given)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise ValueError(f"The file is damaged, or needs another --encoding: {error}") from error
    return typed_sheet(cells, labels=about.variable_value_labels)


def is_all_labelled(column: pl.Series, labels: dict[Any, str]) -> bool:
    return all(value in labels for value in nameless(column).drop_nulls().unique())


def with_labels(column: pl.Series, labels: dict[Any, str]) -> pl.Series:
    """The column as categories. A value without a label of its own keeps its number."""
    uses = Counter(labels.values())

    def level(value: Any) -> str:
        spelt, label = str(value).removesuffix(".0"), labels.get(value, "")
        return label if label and uses[label] == 1 else f"{spelt} {label}".strip()

    values = nameless(column)
    levels = {value: level(value) for value in values.drop_nulls().unique()}
    text = values.replace_strict(levels, default=None, return_dtype=pl.String)
    return text.cast(pl.Categorical).rename(column.name)
