"""A finding, and what the checks of a result work from."""

from dataclasses import dataclass
from typing import Any, Literal

from shrinkpath.analysis.checks.ridge import TunedRidge
from shrinkpath.analysis.residuals import Residuals
from shrinkpath.analysis.validation import Validation
from shrinkpath.fitting.run import FitResult
from shrinkpath.runtime.lazy import lazy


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


@dataclass(frozen=True)
class Evidence:
    """The chosen method's fit, and how it did in the outer folds."""

    result: FitResult
    validation: Validation
    error: float
    residuals: Residuals | None
    """None if the rows were streamed."""
    random_state: Any

    @lazy
    def ridge(self) -> TunedRidge:
        return TunedRidge(self.validation, self.result.plan.options)
