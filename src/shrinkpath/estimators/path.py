"""A path as users see it: in their units, with their names."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkpath.design.base import Design
from shrinkpath.design.standardizer import Models
from shrinkpath.encoding.encoding import Encoding
from shrinkpath.encoding.offsets import Offset, offset_of_new_rows
from shrinkpath.encoding.result_frames import make_frame, unique_name
from shrinkpath.encoding.table import Table
from shrinkpath.families.base import Family
from shrinkpath.families.gaussian import GAUSSIAN
from shrinkpath.linalg.arrays import Mask, Vector
from shrinkpath.methods.path import DesignPath
from shrinkpath.runtime.memory import require_memory
from shrinkpath.runtime.records import record
from shrinkpath.streaming.base import has_rows
from shrinkpath.streaming.blocks import collected, map_rows


@record("path")
@dataclass(frozen=True, repr=False)
class Path:
    """A sequence of m fits, simplest first.

    Attributes
    ----------
    parameter : str
        What `values` holds: "alpha", "k", "n_steps" or "n_components".
    values : ndarray of shape (m,)
    coef : ndarray of shape (m, p), or (m, responses, p) for several responses
    intercept : ndarray of shape (m,) or (m, responses)
    rss : ndarray of shape (m,)
        The weighted residual sum of squares, over all responses. For another family it is the
        deviance, which is also `deviance`.
    df : ndarray of shape (m,)
        Degrees of freedom, without the intercept.
    names : list of str
        The columns of `coef`.
    details : dict of ndarray
        What else the method records of each fit, such as the knots of LAR.
    """

    parameter: str
    values: Vector
    rss: Vector
    df: Vector
    models: Models
    """Only the columns that some fit uses, which keeps wide paths small."""
    deviations: Vector
    """The standard deviation of each of those columns."""
    encoding: Encoding
    responses: list[str] | None
    """Their names, or None if y was one column."""
    details: dict[str, Any] = field(default_factory=dict)
    cut_short: bool = False
    """Whether a limit on work or size ended the path early."""
    family: Family = GAUSSIAN
    offset: Offset | None = None

    @classmethod
    def of(cls, path: DesignPath, design: Design, table: Table, parameter: str) -> "Path":
        models = path.models(design)
        outputs = table.response_names if table.classes is None else [*map(str, table.classes)]
        return cls(
            parameter,
            path.values,
            path.error * design.weight,
            path.df + len(design.standardizer.kept) * _free_outputs(table),
            models,
            design.standardizer.deviations[models.columns],
            table.encoding,
            None if table.one_response else outputs,
            {name: values for name, values in path.per_fit.items() if name != "fixed"},
            path.cut_short,
            getattr(path, "family", table.family),
            table.offset,
        )

    @property
    def names(self) -> list[str]:
        return self.encoding.names

    @property
    def deviance(self) -> Vector:
        return self.rss

    @property
    def coef(self) -> NDArray[np.float64]:
        shape = (*self.models.intercept.shape, len(self.encoding.structure.terms))
        require_memory(math.prod(shape), "Every column of this path", "Use `models` or `predict`.")
        coef = np.zeros(shape)
        coef[:, :, self.models.columns] = self.models.coef
        return coef if self.responses else coef[:, 0]

    @property
    def intercept(self) -> NDArray[np.float64]:
        return self.models.intercept if self.responses else self.models.intercept[:, 0]

    @property
    def proven(self) -> Mask:
        """For each size of `BestSubset`, whether its model is proven to have the lowest RSS."""
        if "subsets" not in self.details:
            raise AttributeError("Only a path of best subsets has proofs.")
        # Models saved in format 2 held proven sizes only.
        return self.details.get("proven", np.ones(len(self), dtype=bool))

    @property
    def moves(self) -> list[str]:
        """The steps of LAR or a stepwise search: "+bmi" for an entry, "-hdl" for a drop."""
        if "move" not in self.details:
            raise AttributeError("This path does not move one term at a time.")
        terms, names = self.encoding.structure.terms, self.names
        if self.parameter != "n_steps":
            names = [self.encoding.term_names[term] for term in terms]
        steps = list(zip(self.details["move"], self.details["moved"], strict=True))
        if self.parameter == "k" and (self.details["move"] < 0).any():
            steps.reverse()  # a backward search made its moves from the last row up
        return [f"{'+' if move > 0 else '-'}{names[column]}" for move, column in steps if move]

    def predict(self, X: Any, *, offset: Any = None, exposure: Any = None) -> NDArray[np.float64]:
        """The predictions of every fit: (n, m), or (n, m, responses).

        For classes they are the probabilities: of the second, or of each if multinomial.
        """
        if self.offset is None and offset is None and exposure is None:
            return map_rows(lambda rows: self._means(self._predict(rows)), X, self.intercept.shape)
        given = self.offset, offset, exposure, self.intercept.shape
        return self._means(with_offset(self._predict, X, self.encoding, *given))

    def _means(self, eta: NDArray[np.float64]) -> NDArray[np.float64]:
        return self.family.inverse_link(eta[..., None])[..., 0]

    def _predict(self, X: Any) -> NDArray[np.float64]:
        columns, coef, intercept = self.models
        used = self.encoding.transform(X)[:, columns].astype(np.float64, copy=False)
        flat = used @ coef.reshape(intercept.size, len(columns)).T
        predictions = flat.reshape(-1, *intercept.shape) + intercept
        return predictions if self.responses else predictions[:, :, 0]

    def to_frame(self) -> Any:
        """A row per fit (and response): the parameter, df, rss, the intercept and coefficients."""
        repeats = len(self.responses or [""])
        own = {self.parameter: self.values, "df": self.df}
        own["rss" if self.family == GAUSSIAN else "deviance"] = self.rss
        if "alpha" in self.details:
            own["alpha"] = self.details["alpha"]
        own = {name: np.repeat(values, repeats) for name, values in own.items()}
        if self.responses:
            own["response"] = np.tile(self.responses, len(self))
        own["intercept"] = self.intercept.ravel()
        columns = {unique_name(name, self.names): values for name, values in own.items()}
        columns.update(zip(self.names, self.coef.reshape(len(self) * repeats, -1).T, strict=True))
        return make_frame(columns, self.encoding.library)

    def plot(
        self,
        kind: str = "path",
        *,
        against: str | None = None,
        response: int | str = 0,
        ax: Any = None,
    ) -> Any:
        """Draw the path, simplest fit on the left, and return the matplotlib axes.

        Parameters
        ----------
        kind : {"path", "rss", "subsets"}
            The standardised coefficients, the RSS, or a map of the terms in each fit.
        against : {"penalty", "df", "fraction", "step"}, optional
            The horizontal axis of the coefficients; by default the path's own parameter.
        response : int or str, default 0
            Which one, if there are several.
        ax : matplotlib.axes.Axes, optional

        Examples
        --------
        >>> import shrinkpath as sp
        >>> from sklearn.datasets import load_diabetes
        >>> sp.Lasso().path(*load_diabetes(return_X_y=True)).plot(against="df").get_xlabel()
        'Degrees of freedom'
        """
        from shrinkpath.report.models import plot_path

        return plot_path(self, kind, against, response, ax)

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        first, last = self.values[[0, -1]]
        return f"<Path of {len(self)} fits, {self.parameter} from {first:.4g} to {last:.4g}>"


def _free_outputs(table: Table) -> int:
    """How many degrees of freedom a kept column has."""
    return table.Y.shape[1] - 1 if table.family.name == "multinomial" else 1


def with_offset(
    predict: Callable[[Any], NDArray[np.float64]],
    X: Any,
    encoding: Encoding,
    fitted: Offset | None,
    offset: Any,
    exposure: Any,
    shape: tuple[int, ...],
) -> NDArray[np.float64]:
    """`predict(X)`, plus the offset of those rows. Each row gives this shape."""

    def of_rows(rows: Any) -> NDArray[np.float64]:
        values = offset_of_new_rows(fitted, rows, offset, exposure, encoding.na_values)
        return predict(rows) if values is None else (predict(rows).T + values).T

    if has_rows(offset) or has_rows(exposure):
        return of_rows(*collected(X))
    return map_rows(of_rows, X, shape)
