"""The result of `compare`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkpath.estimators.base import Estimator
from shrinkpath.estimators.summary import Summary, format_cell, make_frame
from shrinkpath.linalg.arrays import Indices, Mask, Matrix, Vector
from shrinkpath.tuning.scores import mean_and_se

BASELINE = "intercept-only"
# The lowest of many errors beats the truth by one standard error too often to call that a win.
_TIE_IN_STANDARD_ERRORS = 2.0


def paired_differences(errors: Matrix, weights: Vector) -> tuple[Vector, Vector, Mask]:
    """Each method's excess over the lowest error, its standard error, and whether it is a tie.

    `errors` has a row per fold and a column per method, the baseline first.
    """
    means = mean_and_se(errors, weights)[0]
    difference, se = mean_and_se(errors - errors[:, [means.argmin()]], weights)
    rounding = 1e-9 * means.min() + 1e-20 * means[0]
    return difference, se, difference <= _TIE_IN_STANDARD_ERRORS * np.nan_to_num(se) + rounding


def simplest_tied(errors: Matrix, weights: Vector, df: Vector) -> int:
    """The method with the lowest df among those that tie; then the lowest error, then the first."""
    difference, _, tied = paired_differences(errors, weights)
    simplest = tied & (df <= df[tied].min() + 1e-6)
    rounding = 1e-9 * errors.mean(axis=0).min()
    return int((simplest & (difference <= difference[simplest].min() + rounding)).argmax())


@dataclass(frozen=True, repr=False)
class Comparison:
    """How well each method predicts new rows.

    Attributes
    ----------
    models : dict
        Each method's estimator, tuned and fitted on all rows.
    fold_errors : ndarray of shape (folds, methods)
        The mean squared error in each outer fold, in the order of `models`.
    skipped : dict
        Why each other method could not run.
    """

    models: dict[str, Estimator]
    fold_errors: Matrix
    fold_weights: Vector
    fold_picks: Indices
    """The method that the rule of `best` picks from each outer fold's training rows alone."""
    skipped: dict[str, str]

    @property
    def notes(self) -> list[str]:
        """What was done to the data."""
        return self.models[BASELINE].notes_

    @property
    def tied(self) -> dict[str, bool]:
        """Whether each method is within two paired standard errors of the lowest error."""
        tied = paired_differences(self.fold_errors, self.fold_weights)[2]
        return dict(zip(self.models, tied.tolist(), strict=True))

    @property
    def best_method(self) -> str:
        """The tied method with the fewest degrees of freedom."""
        df = np.array([model.df_ for model in self.models.values()])
        return list(self.models)[simplest_tied(self.fold_errors, self.fold_weights, df)]

    def best(self) -> Estimator:
        """The simplest model that ties with the lowest error, fitted on all rows."""
        return self.models[self.best_method]

    @property
    def selection_error(self) -> tuple[float, float]:
        """The cross-validated error of choosing the method too, and its standard error."""
        errors = np.take_along_axis(self.fold_errors, self.fold_picks[:, None], axis=1)
        mean, se = mean_and_se(errors, self.fold_weights)
        return float(mean[0]), float(se[0])

    def to_frame(self) -> Any:
        """A row per method, lowest error first.

        `error` is the mean squared error on held-out rows and `se` its standard error.
        `difference` and `difference_se` are paired, fold by fold, with the lowest error. `size`
        counts the inputs, and `df` the degrees of freedom, of the model fitted on all rows.
        """
        return make_frame(self.columns(), self.models[BASELINE].encoding_.library)

    def columns(self) -> dict[str, list[Any]]:
        """The table of `to_frame`, as plain lists."""
        error, se = mean_and_se(self.fold_errors, self.fold_weights)
        difference, difference_se, tied = paired_differences(self.fold_errors, self.fold_weights)
        columns: dict[str, Any] = {
            "method": list(self.models),
            "error": error,
            "se": se,
            "difference": difference,
            "difference_se": difference_se,
            "size": [len(model.selected_) for model in self.models.values()],
            "df": [model.df_ for model in self.models.values()],
            "tied": tied,
        }
        order = np.argsort(error, kind="stable")
        return {name: np.array(values)[order].tolist() for name, values in columns.items()}

    def verdict(self) -> list[str]:
        """The conclusion in plain words."""
        name, baseline = self.best_method, self.models[BASELINE]
        model, (error, se) = self.models[name], self.selection_error
        if name == BASELINE:
            simple = "the kept columns alone" if baseline.selected_ else "the mean"
            advice = f"No method predicts clearly better than {simple}."
        else:
            rivals = sum(self.tied.values())
            why = f"the simplest of {rivals} tied methods" if rivals > 1 else "the clear winner"
            advice = (
                f"Use {name}, {why}: {len(model.selected_):,} of {model.n_features_in_:,} inputs, "
                f"{model.df_:.3g} degrees of freedom."
            )
        return [
            advice,
            f"Expect a mean squared error of {format_cell(error)} +/- {format_cell(se)} (root "
            f"{format_cell(np.sqrt(error))}) on new rows. That includes choosing the method.",
        ]

    def summary(self) -> Summary:
        """The table and the verdict."""
        baseline = self.models[BASELINE]
        title = (
            f"Comparison for {', '.join(baseline.response_names_)}: {baseline.n_samples_:,} rows, "
            f"{baseline.n_features_in_:,} inputs, {len(self.fold_weights)} nested folds"
        )
        footnotes = [
            "error: mean squared error on held-out rows, tuning included. "
            "tied: the difference from the lowest is within twice its standard error.",
            *(f"Skipped {name}: {reason}" for name, reason in self.skipped.items()),
            *self.verdict(),
        ]
        return Summary.of(title, self.notes, self.columns(), footnotes, baseline.encoding_.library)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
