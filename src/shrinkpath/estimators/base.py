"""What all estimators share: reading the data, tuning, and storing the chosen fit."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from shrinkpath.design.base import Design
from shrinkpath.design.dataset import Dataset
from shrinkpath.design.options import DesignOptions
from shrinkpath.design.sample import OutOfRange, Sample
from shrinkpath.design.stream import unsplit
from shrinkpath.encoding.encoding import Encoding
from shrinkpath.encoding.messages import listed
from shrinkpath.encoding.result_frames import unique_name
from shrinkpath.encoding.table import Table
from shrinkpath.estimators import parameters
from shrinkpath.estimators.path import Path
from shrinkpath.linalg.arrays import Vector
from shrinkpath.methods.path import Method
from shrinkpath.report.summary import Summary, format_cell
from shrinkpath.runtime.threads import cores
from shrinkpath.streaming.blocks import collected, map_rows
from shrinkpath.streaming.prepare import prepare
from shrinkpath.tuning.choice import CRITERIA, RULES, Choice, Plan, Trial, choose
from shrinkpath.tuning.fold_assignment import Folding
from shrinkpath.tuning.folds import Split, make_folds

SCORE_NAMES = {
    "cv": "cross-validated error",
    "loo": "leave-one-out error",
    "gcv": "GCV",
    "aic": "AIC",
    "bic": "BIC",
    "cp": "Cp",
}


@contextmanager
def working_on(table: Table, n_jobs: int | None) -> Iterator[Sample]:
    """Share out the cores, and name the column if the pass over the data meets a bad value."""
    try:
        with cores(parameters.jobs(n_jobs)):
            yield table.sample()
    except OutOfRange as error:
        column = error.column
    else:
        return
    table.refuse_non_finite()
    name = [*table.encoding.names, *table.response_names][column]
    raise ValueError(f"The values of {name!r} are too large or too small to square. Rescale them.")


@dataclass(eq=False, repr=False, kw_only=True)
class Estimator(RegressorMixin, BaseEstimator):
    """A linear model.

    Parameters
    ----------
    fit_intercept : bool, default True
        The intercept is never penalised.
    standardize : bool, default True
        Whether penalties and components see columns scaled by their standard deviation (with
        divisor n). Coefficients are in the units of the data either way.
    keep : list of names or positions, optional
        Columns that are always in the model, unpenalised.
    missing : {"error", "impute"}, default "error"
        Whether a gap in a numeric column is refused, or filled with the training mean and marked
        in an indicator column.
    n_jobs : int, optional
        The number of threads; all cores by default. Results do not depend on it.

    Attributes
    ----------
    coef_ : ndarray of shape (p,) or (responses, p)
    intercept_ : float or ndarray of shape (responses,)
        `predict(X)` is `X @ coef_.T + intercept_`.
    coef_names_ : list of str
        The columns of `coef_`. A factor has one per level.
    selected_ : list
        The inputs that the model uses: names, or positions if X was an array.
    df_ : float
        Degrees of freedom, without the intercept.
    rss_ : float
        The weighted residual sum of squares.
    notes_ : list of str
        What was done to the data.
    """

    fit_intercept: bool = True
    standardize: bool = True
    keep: Any = None
    missing: str = "error"
    n_jobs: int | None = None

    _title: ClassVar[str]
    _parameter: ClassVar[str] = "alpha"
    _several_responses: ClassVar[bool] = False
    _needs: ClassVar[str] = "dense"
    """See `DesignOptions.needs`."""
    _every_level: ClassVar[bool] = True
    """Whether a factor gets a column for each level, or has a reference level."""

    def _plan(self, encoding: Encoding) -> Plan:
        """Check the parameters, and say what to fit."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the model, tuning whatever was not given.

        Parameters
        ----------
        X : array-like of shape (n, p), or a pandas or polars frame
        y : array-like of shape (n,), or the name of a column of X
        sample_weight : array-like of shape (n,) or a column name, optional
            A weight counts as repeated rows in coefficients and K-fold errors, and as a precision
            wherever a sample size is needed.
        groups : array-like of shape (n,) or a column name, optional
            Rows with one label stay in one fold.
        """
        return self._fit_table(self._read(X, y, sample_weight, groups, self._folding()))

    def path(self, X: Any, y: Any, sample_weight: Any = None) -> Path:
        """The whole sequence of fits, untuned. The estimator itself is left as it is."""
        table = self._read(X, y, sample_weight, None, Folding())
        plan = self._plan(table.encoding)
        if len(plan.methods) > 1:
            raise ValueError("A path has one setting of each other parameter, not a list of them.")
        with working_on(table, self.n_jobs) as sample:
            dataset = unsplit(sample)
            design = dataset.design(dataset.whole, plan.options)
            return Path.of(plan.methods[0].path(design, plan.grid), design, table, self._parameter)

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Predict new rows. A frame's columns are matched by name."""
        check_is_fitted(self)
        encoding, coef, intercept = self.encoding_, self.coef_.T, self.intercept_
        return map_rows(lambda rows: encoding.combine(rows, coef) + intercept, X, coef.shape[1:])

    def summary(self) -> Summary:
        """The fit in words, and its coefficients by name."""
        check_is_fitted(self)
        responses = ", ".join(self.response_names_)
        title = f"{self._title} of {responses}: {self.n_samples_:,} rows, "
        title += f"{len(self.selected_):,} of {self.n_features_in_:,} inputs used"
        lines = [*self.notes_, *self._describe()]
        return Summary.of(title, lines, self._tabulate(), self._footnotes(), self.encoding_.library)

    def plot(
        self,
        kind: str | None = None,
        X: Any = None,
        y: Any = None,
        *,
        sample_weight: Any = None,
        against: str | None = None,
        response: int | str = 0,
        ax: Any = None,
    ) -> Any:
        """Draw one plot of the fit, and return the matplotlib axes.

        Parameters
        ----------
        kind : str, optional
            "effects"; if tuned, "cv" (then the default) and "path"; for tuned subsets, "subsets",
            "rss" and "criteria"; for ridge, "shrinkage"; for components, "loadings" and "vip".
            With X and y, "residuals" (then the default), "qq", "spread" and "scores".
        X, y, sample_weight : optional
            Rows to judge the model on, as in `fit`. The model keeps none.
        against, response, ax
            As in `Path.plot`.

        Examples
        --------
        >>> import shrinkpath as sp
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True)
        >>> sp.Lasso().fit(X, y).plot("qq", X, y).get_xlabel()
        'Normal quantile'
        """
        from shrinkpath.report.models import plot_model

        return plot_model(self, kind, (X, y, sample_weight), against, response, ax)

    def report(self, path: Any, X: Any = None, y: Any = None, sample_weight: Any = None) -> None:
        """Write the fit and its plots to one HTML file; with X and y, its residuals too."""
        from shrinkpath.report.page import report_model_on

        report_model_on(self, path, X, y, sample_weight)

    def save(self, path: Any) -> None:
        """Write the fitted model to a JSON file, which `shrinkpath.load` reads."""
        from shrinkpath.storage.model_file import save

        save(self, path)

    @property
    def coef_names_(self) -> list[str]:
        return self.encoding_.names

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        if not self.encoding_.named:
            raise AttributeError("The model was fitted without column names.")
        return np.array(self.encoding_.inputs, dtype=object)

    @property
    def selected_(self) -> list[Any]:
        used = np.atleast_2d(self.coef_).any(axis=0)
        terms = np.unique(self.encoding_.structure.terms[used]).tolist()
        return (
            [self.encoding_.term_names[term] for term in terms] if self.encoding_.named else terms
        )

    def _encode(self, X: Any) -> Any:
        return self.encoding_.transform(*collected(X))

    def _read(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, folding: Folding | None = None
    ) -> Table:
        return prepare(
            *(X, y, sample_weight, groups),
            missing=self.missing,
            several_responses=self._several_responses,
            folding=folding,
            n_jobs=parameters.jobs(self.n_jobs),
        )

    def _folding(self) -> Folding | None:
        """The folds to summarise a stream in, or None if the fit needs its rows."""
        return Folding()

    def _fit_table(self, table: Table, plan: Plan | None = None) -> Self:
        plan = plan or self._plan(table.encoding)
        with working_on(table, self.n_jobs) as sample:
            dataset, splits = self._folds(sample, table, plan)
            (choice,) = choose(plan, dataset, [Trial(dataset.whole, splits)], table.groups)
            self._adopt(choice, table, plan)
        return self

    def _folds(self, sample: Sample, table: Table, plan: Plan) -> tuple[Dataset, list[Split]]:
        return unsplit(sample), []

    def _setup(
        self, encoding: Encoding, factors: Vector | None = None, **others: Any
    ) -> DesignOptions:
        """A penalty factor of 0 keeps a column, and one of infinity excludes it."""
        keep = set() if self.keep is None else set(encoding.columns_of(self.keep).tolist())
        exclude = set()
        if factors is not None:
            exclude = set(np.flatnonzero(np.isinf(factors)).tolist()) - keep
            keep.update(np.flatnonzero(factors == 0).tolist())
        return DesignOptions(
            parameters.flag("fit_intercept", self.fit_intercept),
            parameters.flag("standardize", self.standardize),
            tuple(sorted(keep)),
            tuple(sorted(exclude)),
            self._every_level,
            self._needs,
            **others,
        )

    def _adopt(self, choice: Choice, table: Table, plan: Plan) -> None:
        """Store the chosen fit. Subclasses add what is particular to their method."""
        state = self.__dict__
        for stale in [name for name in state if name[-1] == "_" and name[0] != "_"]:
            del state[stale]
        design = choice.design
        fit = Path.of(choice.fit, design, table, self._parameter)
        self.coef_ = fit.coef[0]
        self.intercept_ = fit.intercept[0] if fit.responses else float(fit.intercept[0])
        self.df_, self.rss_ = float(fit.df[0]), float(fit.rss[0])
        self.deviations_ = design.standardizer.deviations
        self.n_samples_, self.n_features_in_ = design.n, table.encoding.n_inputs
        self.total_weight_ = design.weight
        self.response_deviations_ = design.standardizer.response_norms
        self.encoding_, self.response_names_ = table.encoding, table.response_names
        self.notes_ = table.notes + _note_constants(table.encoding, design)

    def _describe(self) -> list[str]:
        """The lines above the table."""
        total = self.total_weight_ * float((self.response_deviations_**2).sum())
        explained = f", R-squared {1 - self.rss_ / total:.4f} on the training rows" if total else ""
        return [f"Degrees of freedom {self.df_:.4g}{explained}."]

    def _tabulate(self) -> dict[str, Any]:
        """The non-zero coefficients, largest effect first."""
        coef = np.atleast_2d(self.coef_)
        effects = coef * self.deviations_
        used = np.flatnonzero(coef.any(axis=0))
        used = used[np.argsort(-np.abs(effects[:, used]).max(axis=0), kind="stable")]
        values = np.column_stack((self.intercept_, coef[:, used]))
        table: dict[str, Any] = {"term": ["(intercept)", *(self.coef_names_[j] for j in used)]}
        if self.coef_.ndim == 1:
            return table | {"coef": values[0], "per sd": np.append(np.nan, effects[0, used])}
        names = [unique_name(name, ["term"]) for name in self.response_names_]
        return table | dict(zip(names, values, strict=True))

    def _footnotes(self) -> list[str]:
        note = (
            "per sd: the change in the prediction when the column rises by one standard deviation."
        )
        return [note] if self.coef_.ndim == 1 else []

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "impute"
        tags.input_tags.sparse = True
        tags.target_tags.multi_output = self._several_responses
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class TunedEstimator(Estimator):
    """A linear model that tunes its own complexity, unless that is given.

    It takes the parameters of `Estimator`, and these.

    Parameters
    ----------
    cv : int, splitter or list of (train, test) pairs, default 10
        A number of folds is shuffled by `random_state`. Centring, scaling, filling and selection
        are all redone inside each fold.
    criterion : {"cv", "loo", "gcv", "aic", "bic", "cp"}, default "cv"
    rule : {"min", "1se"}, default "min"
        The lowest score, or the simplest fit within one standard error of it.
    noise_variance : float, optional
        For Cp, AIC and BIC, where it is known. Cp needs it when p is n or more.
    random_state : int, default 0

    Attributes
    ----------
    path_ : Path
        When tuned, every fit that was considered.
    cv_ : Curve
        When tuned, their scores.
    """

    cv: Any = 10
    criterion: str = "cv"
    rule: str = "min"
    noise_variance: float | None = None
    random_state: Any = 0

    def _tuned_plan(
        self,
        methods: Sequence[Method],
        options: DesignOptions,
        fixed: float | Callable[[Design], float] | None,
        grid: Vector | None = None,
    ) -> Plan:
        criterion = parameters.option("criterion", self.criterion, CRITERIA)
        rule = parameters.option("rule", self.rule, RULES)
        if rule == "1se" and criterion not in ("cv", "loo"):
            raise ValueError(f'rule="1se" needs a standard error, which {criterion!r} lacks.')
        noise = self.noise_variance
        if noise is not None:
            noise = parameters.number("noise_variance", noise, above_low=True)
        at = fixed if fixed is None or callable(fixed) else lambda design: fixed
        return Plan(methods, options, at, grid, criterion, rule, noise)

    def _folding(self) -> Folding | None:
        if self.criterion not in ("cv", "loo"):
            return Folding()
        return Folding.of(self.cv, self.criterion, self.random_state)

    def _folds(self, sample: Sample, table: Table, plan: Plan) -> tuple[Dataset, list[Split]]:
        if not plan.needs_folds():
            return unsplit(sample), []
        return make_folds(sample, self.cv, table.groups, self.random_state)

    def _adopt(self, choice: Choice, table: Table, plan: Plan) -> None:
        super()._adopt(choice, table, plan)
        value = choice.path.values[choice.row]
        setattr(self, f"{self._parameter}_", (float if self._parameter == "alpha" else int)(value))
        for name, setting in choice.path.settings.items():
            setattr(self, f"{name}_", setting)
        if choice.scores is not None:
            self.path_ = Path.of(choice.path, choice.design, table, self._parameter)
            self.cv_ = choice.curve(plan.criterion)

    def _describe(self) -> list[str]:
        name = self._parameter
        lines = [f"{name} = {format_cell(getattr(self, f'{name}_'))}"]
        if not hasattr(self, "cv_"):
            return [f"{lines[0]}, as given.", *super()._describe()]
        curve = self.cv_
        how = "the lowest" if self.rule == "min" else "the one-standard-error rule on"
        lines[0] += f", chosen by {how} {SCORE_NAMES[curve.criterion]}."
        for label, value in (("Minimum", curve.best), ("One-SE choice", curve.one_se)):
            row = int(np.argmax(curve.values == value))
            spread = "" if np.isnan(curve.se[row]) else f" +/- {format_cell(curve.se[row])}"
            if spread or label == "Minimum":
                lines.append(
                    f"{label}: {format_cell(curve.mean[row])}{spread} at {name} = "
                    f"{format_cell(value)}, df {self.path_.df[row]:.4g}."
                )
        return lines + super()._describe()


def _note_constants(encoding: Encoding, design: Design) -> list[str]:
    constant = (design.standardizer.deviations == 0).nonzero()[0]
    if not len(constant) or not design.options.fit_intercept:
        return []
    return [f"Left out as constant: {listed([encoding.names[column] for column in constant])}."]
