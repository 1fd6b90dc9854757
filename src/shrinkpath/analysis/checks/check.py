"""A finding, and what the checks of a result work from."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from shrinkpath.analysis.residuals import Residuals
from shrinkpath.analysis.validation import Validation
from shrinkpath.fitting.run import FitResult


@dataclass(frozen=True)
class Check:
    """Something that `compare` found in the data.

    Attributes
    ----------
    kind : {"time", "groups", "duplicates", "leak", "outliers", "response", "code"}
    columns : list of str
        The columns concerned, if any.
    message : str
    error : float or None
        The error under the other reading of the data, on the scale of `selection_error`.
    """

    kind: Literal["time", "groups", "duplicates", "leak", "outliers", "response", "code"]
    columns: list[str]
    message: str
    error: float | None = None


class Evidence(NamedTuple):
    """The chosen method's fit, and how it did in the outer folds."""

    result: FitResult
    validation: Validation
    error: float
    residuals: Residuals | None
    """None if the rows were streamed."""
    random_state: Any
