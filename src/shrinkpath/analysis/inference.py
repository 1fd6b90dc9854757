"""The result of `infer`."""

from dataclasses import dataclass
from typing import Any

from shrinkpath.analysis.result import Result
from shrinkpath.linalg.arrays import Vector


@dataclass(frozen=True, repr=False)
class Inference(Result):
    """Intervals and p-values that allow for selection.

    `to_frame()` has the columns `term`, `coef`, `se`, `lower`, `upper` and `p`; for "multi-split"
    it has `term`, `frequency` and `p`.

    Attributes
    ----------
    method : {"split", "multi-split", "double-selection"}
    level : float
        Of the intervals.
    assumptions : list of str
        What the figures mean, and when they hold.
    notes : list of str
        What was done to the data, and how the model was chosen.
    model_terms : list of str
        The terms of the unpenalised fits behind the intervals. Empty for "multi-split".
    """

    method: str
    level: float
    table: dict[str, list[Any]]
    model_terms: list[str]
    deviations: Vector
    """The standard deviation of each column that has an interval."""
    assumptions: list[str]
    title: str
    notes: list[str]
    library: str

    def columns(self) -> dict[str, list[Any]]:
        """The table of `to_frame`, as plain lists."""
        return self.table

    def plot(self, ax: Any = None) -> Any:
        """Draw the intervals, or the pooled p-values, and return the matplotlib axes."""
        from shrinkpath.report.results import plot_inference

        return plot_inference(self, ax)
