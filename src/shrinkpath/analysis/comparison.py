"""The result of `compare`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from shrinkpath.analysis.checks.check import Check
from shrinkpath.analysis.class_scores import ClassScores
from shrinkpath.analysis.registry import BASELINE
from shrinkpath.analysis.residuals import Residuals, Rows
from shrinkpath.analysis.result import Result
from shrinkpath.encoding.result_frames import make_frame, unique_name
from shrinkpath.estimators.base import Estimator
from shrinkpath.estimators.log_target import LogTarget
from shrinkpath.families.base import Family
from shrinkpath.linalg.arrays import Indices, Mask, Matrix, Vector
from shrinkpath.tuning.scores import mean_and_se

# The lowest of many errors beats the truth by one standard error too often to call that a win.
TIE_IN_STANDARD_ERRORS = 2.0


def paired_differences(errors: Matrix, weights: Vector) -> tuple[Vector, Vector, Mask]:
    """Each method's excess over the lowest error, its standard error, and whether it is a tie.

    `errors` has a row per fold and a column per method, the baseline first.
    """
    means, own_se = mean_and_se(errors, weights)
    difference, se = mean_and_se(errors - errors[:, [means.argmin()]], weights)
    rounding = 1e-9 * means.min() + 1e-20 * means[0]
    # One disastrous fold raises a method's paired standard error as much as its difference.
    margin = TIE_IN_STANDARD_ERRORS * np.nan_to_num(np.minimum(se, own_se[means.argmin()]))
    return difference, se, difference <= margin + rounding


def simplest_tied(errors: Matrix, weights: Vector, df: Vector) -> int:
    """The method with the lowest df among those that tie; then the lowest error, then the first."""
    difference, _, tied = paired_differences(errors, weights)
    simplest = tied & (df <= df[tied].min() + 1e-6)
    rounding = 1e-9 * errors.mean(axis=0).min()
    return int((simplest & (difference <= difference[simplest].min() + rounding)).argmax())


def error_of_picks(errors: Matrix, weights: Vector, picks: Indices) -> tuple[float, float]:
    """The mean and standard error of the picked method's error in each fold."""
    mean, se = mean_and_se(np.take_along_axis(errors, picks[:, None], axis=1), weights)
    return float(mean[0]), float(se[0])


class TestScores(NamedTuple):
    """Each model's error on a separate set of rows."""

    error: Vector
    se: Vector
    n_rows: int
    n_left_out: int

    @classmethod
    def of(cls, residuals: Iterable[Residuals], rows: Rows) -> Self:
        error, se = np.array([each.error() for each in residuals]).T
        return cls(error, se, len(rows.counting), len(rows.Y) - len(rows.counting))


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    """How well each method predicts new rows.

    Attributes
    ----------
    models : dict
        Each method's estimator, tuned and fitted on all rows.
    fold_errors : ndarray of shape (folds, methods)
        The mean loss in each outer fold, in the order of `models`.
    skipped : dict
        Why each other method could not run.
    best_method : str
        The tied method with the fewest degrees of freedom.
    residuals : Residuals or None
        That method's prediction of each row while it was held out. None if rows were streamed.
    validation : {"shuffled", "time", "groups", "given"}
        The folds behind the table, `best` and `selection_error`.
    checks : list of Check
        What was found in the data, most serious first.
    error_range : tuple of float
        Limits that hold the chosen model's error on new rows nine times in ten.
    yardsticks : dict
        The error in each outer fold of each estimator from another library.
    family : Family
        Its deviance is the error. For the Gaussian family that is the squared error.
    class_scores : dict
        For classes, each method's `accuracy`, `auc` and `calibration` on the held-out rows.
    call : str
        The code that gives this result.
    """

    models: dict[str, Estimator]
    fold_errors: Matrix
    fold_weights: Vector
    fold_picks: Indices
    """The method that the rule of `best` picks from each outer fold's training rows alone."""
    skipped: dict[str, str]
    best_method: str
    residuals: Residuals | None
    validation: str
    checks: list[Check]
    error_range: tuple[float, float]
    curved: frozenset[str]
    """The methods that made curves or interactions of their own."""
    yardsticks: dict[str, Vector]
    log_target: bool
    family: Family
    class_scores: dict[str, ClassScores]
    test: TestScores | None = None
    call: str = ""

    @property
    def notes(self) -> list[str]:
        """What was done to the data."""
        return self.models[BASELINE].notes_

    @property
    def tied(self) -> dict[str, bool]:
        """Whether each method is within two standard errors, paired and not, of the lowest."""
        tied = paired_differences(self.fold_errors, self.fold_weights)[2]
        return dict(zip(self.models, tied.tolist(), strict=True))

    def best(self) -> Any:
        """The simplest model that ties with the lowest error, fitted on all rows.

        With `log_target` it comes inside a `LogTarget`, which predicts in the original units.
        """
        model = self.models[self.best_method]
        return LogTarget(model) if self.log_target else model

    @property
    def selection_error(self) -> tuple[float, float]:
        """The cross-validated error of choosing the method too, and its standard error."""
        return error_of_picks(self.fold_errors, self.fold_weights, self.fold_picks)

    def columns(self) -> dict[str, list[Any]]:
        """A row per method, lowest error first.

        `error` is the mean loss on held-out rows and `se` its standard error.
        `difference` and `difference_se` are paired, fold by fold, with the lowest error. `size`
        counts the inputs, and `df` the degrees of freedom, of the model fitted on all rows. With a
        test set, `test_error` and `test_se` are that model's figures on it. A
        yardstick has no size or df, is never tied, and may have a negative difference.
        """
        every = np.column_stack((self.fold_errors, *self.yardsticks.values()))
        error, se = mean_and_se(every, self.fold_weights)
        lowest = every[:, [error[: len(self.models)].argmin()]]
        difference, difference_se = mean_and_se(every - lowest, self.fold_weights)
        blank = [None] * len(self.yardsticks)
        columns: dict[str, Any] = {
            "method": [*self.models, *self.yardsticks],
            "error": error,
            "se": se,
            "difference": difference,
            "difference_se": difference_se,
            "size": [model.n_inputs_used for model in self.models.values()] + blank,
            "df": [model.df_ for model in self.models.values()] + [np.nan] * len(blank),
            "tied": [*self.tied.values(), *[False] * len(blank)],
        }
        for field in ClassScores._fields if self.class_scores else ():
            columns[field] = [getattr(self.class_scores[name], field) for name in columns["method"]]
        if self.test is not None:
            columns |= {"test_error": self.test.error, "test_se": self.test.se}
        order = np.argsort(error, kind="stable")
        return {name: np.array(values)[order].tolist() for name, values in columns.items()}

    def coefficients(self, standardized: bool = False) -> Any:
        """A frame with a row per term and a column per straight-line method, as in ESL Table 3.3.

        Least squares and the subset methods measure a factor's levels from its commonest one,
        where the other methods give every level a coefficient.

        Parameters
        ----------
        standardized : bool, default False
            Give the effect of one standard deviation of each column, and no intercept.
        """
        baseline = self.models[BASELINE]
        terms = baseline.coef_names_ if standardized else ["(intercept)", *baseline.coef_names_]
        models = {name: model for name, model in self.models.items() if name not in self.curved}
        responses, labels = baseline.response_names_, list(models)
        if self.family.name == "multinomial":
            responses = [str(label) for label in vars(baseline)["classes_"]]
        table: dict[str, Any] = {unique_name("term", labels): terms * len(responses)}
        if len(responses) > 1:
            table = {unique_name("response", labels): [r for r in responses for _ in terms]} | table
        for label, model in models.items():
            coef = np.atleast_2d(model.coef_)
            with_intercept = np.column_stack((np.atleast_1d(model.intercept_), coef))
            table[label] = (coef * baseline.deviations_ if standardized else with_intercept).ravel()
        return make_frame(table, baseline.encoding_.library)

    def verdict(self) -> list[str]:
        """The conclusion in plain words."""
        from shrinkpath.report.words.verdict import verdict

        return verdict(self)

    def plot(self, ax: Any = None) -> Any:
        """Draw each method's difference from the lowest error, and return the matplotlib axes."""
        from shrinkpath.report.results import plot_comparison

        return plot_comparison(self, ax)

    def report(self, path: Any) -> None:
        """Write the verdict, the tables and every method's plots to one HTML file."""
        from shrinkpath.report.page import report_comparison

        report_comparison(self, path)
