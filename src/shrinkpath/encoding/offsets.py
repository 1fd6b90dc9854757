"""Known parts of the linear predictor: an offset, or the logarithm of an exposure."""

from typing import Any, NamedTuple

import numpy as np

from shrinkpath.encoding import numeric
from shrinkpath.encoding.labels import require_same_labels
from shrinkpath.encoding.messages import RowError
from shrinkpath.encoding.source import Source
from shrinkpath.families.base import Family
from shrinkpath.linalg.arrays import Vector
from shrinkpath.runtime.records import record


@record("offset")
class Offset(NamedTuple):
    """How a model was given its offset, which new rows need too."""

    argument: str
    """Either "offset" or "exposure"."""
    column: str | None
    """None if it was given as values."""

    @property
    def label(self) -> str:
        return self.argument if self.column is None else f"The {self.argument} {self.column!r}"


def take_offset(source: Source, offset: Any, exposure: Any) -> tuple[Offset, Vector] | None:
    """The values as given, unchecked. A column that is named is no longer an input."""
    if offset is None and exposure is None:
        return None
    if offset is not None and exposure is not None:
        raise ValueError("Give only one of offset and exposure.")
    argument, given = ("offset", offset) if exposure is None else ("exposure", exposure)
    column = None
    if isinstance(given, str):
        frame, positions = source.claim([given], argument)
        given, column = frame.numbers(positions)[:, 0], frame.names[positions[0]]
    require_same_labels(X=source.given, **{argument: given})
    values = numeric.as_numbers(given, argument).astype(np.float64)
    values = np.full(source.n_rows, values) if values.ndim == 0 else values
    return Offset(argument, column), numeric.one_per_row(values, source.n_rows, argument)


def require_suited(offset: Offset, family: Family) -> None:
    if offset.argument == "exposure" and family.link_name != "log":
        raise ValueError(
            f"An exposure multiplies the mean, which the {family} family does not model on a "
            'logarithmic scale. Use family="poisson", "gamma" or "tweedie", or give an offset.'
        )
    if family.name == "multinomial":
        raise ValueError("The multinomial family takes no offset: all classes would gain the same.")


def to_linear(offset: Offset, values: Vector) -> Vector:
    """Checked, and on the scale of the linear predictor. No exposure gives minus infinity."""
    numeric.refuse_non_finite(values[:, None], lambda _: offset.label)
    if offset.argument == "offset":
        return values
    if (values < 0).any():
        row = int(np.argmax(values < 0))
        raise RowError(f"{offset.label} is {values[row]:g}", row, "It cannot be negative.")
    with np.errstate(divide="ignore"):
        return np.log(values)


def offset_of_new_rows(
    fitted: Offset | None, X: Any, offset: Any, exposure: Any, na_values: Any = ()
) -> Vector | None:
    """What to add to their linear predictors. By default it is in the column that the fit used."""
    if fitted is None:
        if offset is None and exposure is None:
            return None
        raise ValueError("The model was fitted without an offset or exposure, so it takes none.")
    source, argument = Source(X, na_values), fitted.argument
    if offset is None and exposure is None:
        if fitted.column is None or source.frame is None:
            named = "" if fitted.column is None else f" {fitted.column!r}"
            raise ValueError(
                f"The model was fitted with the {argument}{named}, so new rows need one too. "
                f"Pass {argument}= with a value for each row, or one for all."
            )
        offset, exposure = (fitted.column, None) if argument == "offset" else (None, fitted.column)
    elif exposure is not None and argument == "offset":
        raise ValueError("The model was fitted with an offset. Pass offset=, not exposure=.")
    found = take_offset(source, offset, exposure)
    assert found is not None
    return to_linear(*found)
