"""Tables that come as something less than a frame: a series, a dict or a list of dicts."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from shrinkpath.encoding.labels import has_labels, require_same_labels
from shrinkpath.encoding.missing import are_absent
from shrinkpath.encoding.names import match
from shrinkpath.encoding.sparse import is_sparse


def as_table(X: Any, inputs: Sequence[str] = ()) -> Any:
    """A frame for any of those, and otherwise X. `inputs` are those of a fitted model."""
    if isinstance(X, list | tuple) and X and isinstance(X[0], Mapping):
        if not all(isinstance(record, Mapping) for record in X):
            raise ValueError("X mixes dicts with other kinds of row.")
        names = dict.fromkeys(name for record in X for name in record)
        return _frame({name: [record.get(name) for record in X] for name in names})
    if isinstance(X, Mapping) and not is_sparse(X):
        return _frame(X)
    if has_labels(X) and X.ndim == 1:
        return X.to_frame().T.infer_objects() if _is_row(X, inputs) else X.to_frame()
    if (polars := sys.modules.get("polars")) and isinstance(X, polars.Series):
        return X.to_frame() if X.name else X.to_numpy()[:, None]
    return X


def _is_row(series: Any, inputs: Sequence[str]) -> bool:
    """Whether it is a row of a frame, as opposed to a column."""
    if len(inputs) != 1:
        return bool(inputs)
    if str(series.name) == inputs[0] or series.index.dtype.kind != "O":
        return False
    return match(inputs, [str(label) for label in series.index]) != [None]


def _frame(columns: Mapping[Any, Any]) -> Any:
    """A single value stands for that value in every row."""
    import polars as pl

    require_same_labels(**{f"X[{name!r}]": values for name, values in columns.items()})
    several = {
        name: values
        for name, values in columns.items()
        if isinstance(values, list | tuple | range) or len(getattr(values, "shape", ())) > 0
    }
    lengths = {len(values) for values in several.values()} or {1}
    if len(lengths) > 1:
        raise ValueError("The columns of X differ in length.")
    n_rows = lengths.pop()
    cells = {name: several.get(name, [value] * n_rows) for name, value in columns.items()}
    return pl.DataFrame({str(name): _column(values) for name, values in cells.items()})


def _column(values: Any) -> Any:
    import polars as pl

    if isinstance(values, pl.Series):
        return values
    if getattr(getattr(values, "dtype", None), "kind", "O") in "fiubM":
        return pl.Series(np.asarray(values))
    cells = [cell.item() if isinstance(cell, np.generic) else cell for cell in values]
    cells = [None if gone else cell for cell, gone in zip(cells, are_absent(cells), strict=True)]
    present = [cell for cell in cells if cell is not None]
    if all(isinstance(cell, int | float) and not isinstance(cell, bool) for cell in present):
        return pl.Series(cells, strict=False)
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)
