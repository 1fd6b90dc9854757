"""A response that holds classes, and which family a response calls for."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkpath.encoding import numeric
from shrinkpath.encoding.categorical import MOST_LEVELS
from shrinkpath.encoding.messages import RowError, counted, listed
from shrinkpath.encoding.missing import are_absent
from shrinkpath.encoding.na_values import na_text
from shrinkpath.encoding.names import loosely
from shrinkpath.encoding.source import Source
from shrinkpath.encoding.sparse import is_sparse
from shrinkpath.families.base import Family
from shrinkpath.families.lookup import FAMILIES
from shrinkpath.linalg.arrays import Matrix, Vector

Labels = NDArray[Any]


class Response(NamedTuple):
    Y: Matrix
    """With NaN for a missing value. Text is given by its position in `text`."""
    names: list[str]
    one_response: bool
    text: Labels | None = None
    dtype: Any = np.dtype(np.float64)
    """Of the numbers as they were given."""


def read_labels(source: Source, y: Any, several: bool, numbers_first: bool) -> Response:
    """y, which may hold text. With `numbers_first`, text that spells numbers is read as those."""
    named = isinstance(y, str | int | np.integer) and source.frame is not None
    if named:
        from shrinkpath.encoding import cells

        frame, (position,) = source.locate([str(y)], "y")
        kind, column = frame.kinds[position].name, frame.column(position)
        spelt = kind == "TEXT" and (numbers_first or not frame.holds_strings(position))
        if kind == "CATEGORY" or (
            kind == "TEXT" and not (spelt and cells.read_numbers(frame.text(position)) is not None)
        ):
            source.claim([str(y)], "y")
            levels, codes = frame.levels(position, declared=kind == "CATEGORY")
            values = np.array(levels, dtype=object)[codes]
            if kind == "CATEGORY" and frame.library == "pandas":  # its levels need not be text
                values = np.where([v is None for v in values], values, column.to_numpy(object))
            return _coded(values, [frame.names[position]], [])
        dtype = np.asarray(column.drop_nulls() if frame.library == "polars" else column).dtype
        return Response(*source.responses(y, several), None, dtype)
    if y is None or source.is_names(y) or is_sparse(y):
        return Response(*source.responses(y, several))
    values = np.asarray(y)
    if values.dtype.kind not in "OUST" or values.ndim == 0:
        return Response(*source.responses(y, several), None, values.dtype)
    # Any numbers of this shape will do to check it.
    numeric.as_responses(np.zeros(values.shape), source.n_rows, several=False)
    name = getattr(y, "name", None)
    names = [name if isinstance(name, str) and name else "y"]
    return _coded(values.ravel(), names, na_text(source.na_values))


def _coded(values: Labels, names: list[str], codes: list[str]) -> Response:
    cells, blanks = values.tolist(), {"", *codes}
    found = list(set(cells))
    distinct = [
        cell
        for cell, absent in zip(found, are_absent(found), strict=True)
        if not absent and not (isinstance(cell, str) and cell.strip().lower() in blanks)
    ]
    n_text = sum(isinstance(cell, str) for cell in distinct)
    if 0 < n_text < len(distinct):
        raise ValueError(f"The response {names[0]!r} mixes text with other values.")
    labels = np.array(sorted(distinct))
    places = {label: labels.searchsorted(label) if n_text else label for label in distinct}
    Y = np.array([places.get(cell, np.nan) for cell in cells], dtype=np.float64)[:, None]
    return Response(Y, names, True, labels if n_text else None, labels.dtype)


def merge_spellings(response: Response) -> Response:
    """Text that differs only in case or spacing becomes its commonest spelling."""
    text, codes = response.text, response.Y[:, 0]
    if text is None or len({loosely(label) for label in text}) == len(text):
        return response
    known = codes[~np.isnan(codes)].astype(np.int64)
    first: dict[str, int] = {}
    for position in np.argsort(-np.bincount(known, minlength=len(text)), kind="stable"):
        first.setdefault(loosely(text[position]), position)
    merged = codes.copy()
    merged[~np.isnan(codes)] = np.array([first[loosely(label)] for label in text])[known]
    return response._replace(Y=merged[:, None])


def suggested_family(response: Response) -> Family:
    """Two distinct values are binomial, other text is multinomial, and other numbers Gaussian."""
    y = response.Y[:, 0]
    if response.Y.shape[1] == 1 and (known := np.isfinite(y)).any():
        low, high = y.min(where=known, initial=np.inf), y.max(where=known, initial=-np.inf)
        if low < high and ((y == low) | (y == high) | ~known).all():
            return FAMILIES["binomial"]
    return FAMILIES["gaussian" if response.text is None else "multinomial"]


def mark_classes(response: Response, y: Vector, family: Family) -> tuple[Matrix, Labels]:
    """The 0/1 responses that the family takes, from the known values y; and the classes."""
    values, firsts, codes = np.unique(y, return_index=True, return_inverse=True)
    subject = f"The response {response.names[0]!r}"
    if response.text is not None:
        classes = response.text[values.astype(np.int64)]
    else:
        classes = values.astype(response.dtype if response.dtype.kind in "iub" else np.float64)
    if len(values) > 2 and (fractional := y != np.round(y)).any():
        row = int(fractional.argmax())
        advice = f'The {family} family needs classes. For continuous values use family="gaussian".'
        raise RowError(f"{subject} is {y[row]:g}", row, advice)
    if len(values) > 2 and family.name == "binomial":
        row = int(np.sort(firsts)[2])
        advice = 'Only binary classification is supported by this family: use "multinomial".'
        raise RowError(f"{subject} has a third class, {classes[codes[row]].item()!r},", row, advice)
    if len(values) > MOST_LEVELS or (len(values) > 20 and 2 * len(values) > len(y)):
        raise ValueError(
            f"{subject} has {len(values):,} values in {len(y):,} rows, too many for classes."
        )
    return class_marks(codes, len(classes), family), classes


def require_classes(classes: Labels, family: Family) -> None:
    """For those of a stream, whose blocks may each have suited the family."""
    if len(classes) > (2 if family.name == "binomial" else MOST_LEVELS) or len(classes) < 2:
        raise ValueError(
            f"The response has {counted(len(classes), 'value')}: {listed(map(str, classes))}. "
            f'The family "binomial" takes two classes, and "multinomial" 2 to {MOST_LEVELS:,}.'
        )


def find_classes(response: Response, classes: Labels, strict: bool = True) -> Labels:
    """The position among a model's classes of each row's. Text is matched loosely if need be.

    Unless `strict`, an unknown class is -1, so long as some class is known.
    """
    values, codes = np.unique(response.Y[:, 0], return_inverse=True)
    labels = (values if response.text is None else response.text[values.astype(int)]).tolist()
    places = {label: place for place, label in enumerate(classes.tolist())}
    loose = {loosely(str(label)): place for label, place in places.items()}
    found = np.array([places.get(label, loose.get(loosely(str(label)), -1)) for label in labels])
    if (found < 0).any() if strict else (found < 0).all():
        row = int(np.argmax(found[codes] < 0))
        fault = f"The response {response.names[0]!r} has the unknown class {labels[codes[row]]!r}"
        raise RowError(fault, row, f"The model has {listed(map(str, classes))}.")
    return found[codes]


def class_marks(codes: Labels, count: int, family: Family) -> Matrix:
    marks = codes[:, None] == np.arange(family.name == "binomial", count)
    return marks.astype(np.float64)


def note_lone_classes(Y: Matrix, classes: Labels) -> list[str]:
    counts = Y.sum(axis=0) if Y.shape[1] > 1 else np.array([len(Y) - Y.sum(), Y.sum()])
    if not (lone := [str(label) for label in classes[counts == 1]]):
        return []
    return [f"Cannot validate a class that has one row: {listed(lone)}."]
