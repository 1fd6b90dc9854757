"""What all estimators share: reading the data, tuning, and storing the chosen fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from shrinkpath.design.base import Design
from shrinkpath.design.options import DesignOptions, Needs
from shrinkpath.design.routing import whole_design
from shrinkpath.design.stream import unsplit
from shrinkpath.encoding.encoding import Encoding
from shrinkpath.encoding.messages import listed
from shrinkpath.encoding.surprises import unreported
from shrinkpath.encoding.table import Table, read_outcomes
from shrinkpath.estimators import parameters
from shrinkpath.estimators.effects import Effects
from shrinkpath.estimators.marginals import learn_marginals
from shrinkpath.estimators.new_rows import NewRows
from shrinkpath.estimators.path import Path
from shrinkpath.estimators.selectors import SeenBySelectors, size_by_input
from shrinkpath.families.gaussian import GAUSSIAN
from shrinkpath.fitting.run import FitResult, run, working_on
from shrinkpath.fitting.spec import FitSpec, Tuning
from shrinkpath.methods.path import DesignPath, Method
from shrinkpath.streaming.blocks import collected, map_rows
from shrinkpath.tuning.choice import CRITERIA, HELD_OUT, RULES
from shrinkpath.tuning.fold_assignment import Folding

if TYPE_CHECKING:
    from shrinkpath.encoding.offsets import Offset
    from shrinkpath.families.base import Family
    from shrinkpath.report.summary import Summary


@dataclass(eq=False, repr=False, kw_only=True)
class Estimator(RegressorMixin, BaseEstimator):
    """A linear model.

    Parameters
    ----------
    formula : str, optional
        The model's terms, in R's notation: `"log(price) ~ spline(age) + street * log(area)"`.
        With a left side, y is omitted. By default each input is one term.
    fit_intercept : bool, default True
        The intercept is never penalised.
    standardize : bool, default True
        Whether penalties and components see columns scaled by their standard deviation (with
        divisor n). Coefficients are in the units of the data either way.
    keep : list of names or positions, optional
        Columns that are always in the model, unpenalised.
    missing : {"error", "impute"}, default "error"
        Whether a missing number is refused, or filled with the training mean and marked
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
        The terms that the model uses: names, or positions if X was an array.
    df_ : float
        Degrees of freedom, without the intercept.
    rss_ : float
        The weighted residual sum of squares.
    notes_ : list of str
        What was done to the data.
    """

    formula: str | None = None
    fit_intercept: bool = True
    standardize: bool = True
    keep: Any = None
    missing: str = "error"
    n_jobs: int | None = None

    title: ClassVar[str]
    """The method's name, as summaries and plots give it."""
    saved_attributes: ClassVar[tuple[str, ...]] = (
        *("df_", "rss_", "deviations_", "response_deviations_", "response_rss_"),
        *("n_samples_", "n_features_in_", "total_weight_", "bands_", "marginals_"),
    )
    """What a saved model holds besides its coefficients. Each subclass lists its own."""
    parameter: ClassVar[str] = "alpha"
    """What varies along its path."""
    _several_responses: ClassVar[bool] = False
    _needs: ClassVar[Needs] = "dense"
    _every_level: ClassVar[bool] = True

    coef_ = SeenBySelectors(size_by_input)
    # A model of another loss, or with an offset, has its own.
    family_ = cast("Family", GAUSSIAN)
    offset_ = cast("Offset | None", None)
    # With metadata routing on, `groups` go to the splitter alone unless they are asked for.
    __metadata_request__fit: ClassVar = {"groups": False}

    def spec(self) -> FitSpec:
        """Check the parameters, and say what to fit."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the model, tuning whatever was not given.

        Parameters
        ----------
        X : array-like of shape (n, p), or a pandas or polars frame
        y : array-like of shape (n,), or the name of a column of X
        sample_weight : array-like of shape (n,) or a column name, optional
            A weight counts as repeated rows in coefficients and K-fold errors, and as a precision
            wherever a sample size is needed.
        groups : array-like of shape (n,) or a column name, optional
            Rows with one label are not independent, so they stay in one fold.
        """
        spec = self.spec()
        folding = self.folding(spec, groups is not None)
        return self.fit_table(spec.read(X, y, sample_weight, groups, folding), spec)

    def folding(self, spec: FitSpec, has_groups: bool) -> Folding | None:
        """The folds in which `fit` reads a stream, or None if it needs the rows in memory."""
        return spec.folding

    def fit_table(self, table: Table, spec: FitSpec | None = None) -> Self:
        """`fit`, for data that is already encoded."""
        spec = spec or self.spec()
        table = table.with_family(spec.family)
        if table.has_groups and spec.is_tuned and spec.tuning.criterion not in HELD_OUT:
            raise ValueError(
                f"The criterion {spec.tuning.criterion!r} takes the rows to be independent, so it "
                'cannot honour groups. Use the criterion "cv", or leave groups out.'
            )
        with working_on(table, spec.n_jobs) as sample:
            self.adopt(run(spec, table, sample))
        return self

    def path(self, X: Any, y: Any = None, sample_weight: Any = None) -> Path:
        """The whole sequence of fits, untuned. The estimator itself is left as it is."""
        spec = self.spec()
        return self._path_of(spec.read(X, y, sample_weight, None, Folding()), spec)

    def _path_of(self, table: Table, spec: FitSpec) -> Path:
        if len(spec.methods) > 1:
            raise ValueError("A path has one setting of each other parameter, not a list of them.")
        with working_on(table, spec.n_jobs) as sample:
            plan = spec.plan(table)
            design = whole_design(unsplit(sample), plan.options)
            return Path.of(plan.methods[0].path(design, spec.grid), design, table, self.parameter)

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Predict new rows. A frame's columns are matched by name."""
        check_is_fitted(self)
        encoding, coef, intercept = self.encoding_, self.coef_.T, self.intercept_
        return map_rows(lambda rows: encoding.combine(rows, coef) + intercept, X, coef.shape[1:])

    def predict_interval(self, X: Any, level: float = 0.95) -> NDArray[np.float64]:
        """Lower and upper limits for each new row's response: (n, 2), or (n, responses, 2).

        They come from the errors on held-out rows that had a similar prediction, so the model must
        have tuned itself, or come from `compare`. They widen for what a row lacks.
        """
        check_is_fitted(self)
        level = parameters.level(level)
        if not hasattr(self, "bands_"):
            raise ValueError(
                "Intervals come from the errors on held-out rows, and this model has none. Let it "
                "tune itself by cross-validation, or take it from compare."
            )
        shape = (*self.coef_.shape[:-1], 2)

        def limits(rows: Any) -> NDArray[np.float64]:
            predictions = self.predict(rows).reshape(-1, len(self.response_names_))
            found = self.bands_.limits(predictions, level)
            return self._widened(found, rows, level).reshape(-1, *shape)

        return map_rows(limits, X, shape)

    def _widened(self, limits: Any, X: Any, level: float) -> NDArray[np.float64]:
        """Limits on the linear predictor, (rows, responses, 2), with what these rows lack."""
        if not self.encoding_.factors and self.encoding_.fills is None:
            return limits
        with unreported():
            new = NewRows.read(self.encoding_, None, X, "prediction", None)
        return new.widened(limits, level, np.atleast_2d(self.coef_), np.zeros(1), self.deviations_)

    def _has_bands_for(self, kind: str, sample_weight: Any) -> bool:
        """Held-out errors assume less than a model of the noise does, so they go first."""
        return kind == "prediction" and sample_weight is None and hasattr(self, "bands_")

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """R-squared on these rows, which are given as to `fit`."""
        check_is_fitted(self)
        return r_squared(self.predict, self.encoding_, X, y, sample_weight)

    def summary(self) -> "Summary":
        """The fit in words, and its coefficients by name."""
        from shrinkpath.report.words import summarise

        return summarise(self)

    def importance(self) -> Any:
        """A frame of each `input` and its `importance`, largest first.

        That is the standard deviation of the input's part of the linear predictor, with its curve
        and interactions. With several responses or classes, each also has a column.
        """
        return Effects(self).importance()

    def effect(self, name: Any) -> Any:
        """A frame of what an input, or a pair such as "a:b", adds to the linear predictor.

        A curve or a pair is measured from its mean. Levels are measured from the commonest one, or
        from the one that the formula names. A model of a logarithm gives each `percent` too.
        """
        return Effects(self).frame(name)

    def plot(
        self,
        kind: str | None = None,
        X: Any = None,
        y: Any = None,
        *,
        sample_weight: Any = None,
        term: Any = None,
        against: str | None = None,
        response: int | str = 0,
        ax: Any = None,
    ) -> Any:
        """Draw one plot of the fit, and return the matplotlib axes.

        Parameters
        ----------
        kind : str, optional
            "effects", "importance" and, with `term`, "effect"; if tuned, "cv" (then the default)
            and "path"; for tuned subsets, "subsets", "rss" and "criteria"; for ridge, "shrinkage";
            for components, "loadings" and "vip".
            With X and y, "residuals" (then the default), "qq", "spread" and "scores".
        X, y, sample_weight : optional
            Rows to judge the model on, as in `fit`. The model keeps none.
        term : optional
            The input or pair whose effect to draw, as in `effect`.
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

        return plot_model(self, kind, (X, y, sample_weight), term, against, response, ax)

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
    def has_intercept(self) -> bool:
        return self.fit_intercept and self.encoding_.intercept

    @property
    def n_inputs_used(self) -> int:
        """How many of the inputs bear on the predictions."""
        return len(self.encoding_.inputs_of(self.coef_.T))

    @property
    def selected_(self) -> list[Any]:
        used = np.atleast_2d(self.coef_).any(axis=0)
        terms = np.unique(self.encoding_.structure.terms[used]).tolist()
        return (
            [self.encoding_.term_names[term] for term in terms]
            if self.encoding_.named or self.encoding_.given_terms
            else terms
        )

    def _encode(self, X: Any) -> Any:
        return self.encoding_.transform(*collected(X))

    def _spec(self, methods: Sequence[Method], **fields: Any) -> FitSpec:
        """A spec of these methods, with the parameters that all estimators share."""
        options = DesignOptions(
            parameters.flag("fit_intercept", self.fit_intercept),
            parameters.flag("standardize", self.standardize),
            every_level=self._every_level,
            needs=self._needs,
        )
        return FitSpec(
            methods,
            options,
            formula=parameters.formula(self.formula),
            keep=self.keep,
            missing=parameters.option("missing", self.missing, ("error", "impute")),
            several_responses=self._several_responses,
            n_jobs=parameters.jobs(self.n_jobs),
            **fields,
        )

    def adopt(self, result: FitResult) -> None:
        """Take on the result of running `spec()`. Subclasses add what is particular to them."""
        state = self.__dict__
        for stale in [name for name in state if name[-1] == "_" and name[0] != "_"]:
            del state[stale]
        table, design = result.table, result.choice.design
        fit = Path.of(result.choice.fit, design, table, self.parameter)
        self.coef_ = coef = fit.coef[0]
        self.intercept_ = fit.intercept[0] if fit.responses else fit.models.intercept.item()
        self.df_, self.rss_ = float(fit.df[0]), float(fit.rss[0])
        self.deviations_ = design.standardizer.deviations
        self.n_samples_, self.n_features_in_ = design.n, table.encoding.n_inputs
        self.total_weight_ = design.weight
        self.response_deviations_ = design.standardizer.response_norms
        if len(table.response_names) > 1:
            self._record_rss_by_response(design, result.choice.fit)
        self.encoding_, self.response_names_ = table.encoding, table.response_names
        self.marginals_ = learn_marginals(table, design.standardizer.frequencies, coef)
        if result.choice.bands is not None:
            self.bands_ = result.choice.bands
        self.notes_ = table.notes + _note_constants(table.encoding, design)

    def _record_rss_by_response(self, design: Design, fit: DesignPath) -> None:
        residuals = design.Y - fit.coef[0] @ design.take(fit.columns).T
        self.response_rss_ = design.weight * np.vecdot(residuals, residuals)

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

    saved_attributes: ClassVar[tuple[str, ...]] = ("alpha_", "path_", "cv_")
    criteria_with_noise: ClassVar[tuple[str, ...]] = ("aic", "bic", "cp")
    """The criteria under which `noise_variance` has an effect."""

    def _tuned_spec(
        self,
        methods: Sequence[Method],
        fixed: float | Callable[[Design], float] | None,
        **fields: Any,
    ) -> FitSpec:
        at = fixed if fixed is None or callable(fixed) else lambda design: fixed
        return self._spec(methods, fixed=at, tuning=self._tuning(), **fields)

    def _tuning(self) -> Tuning:
        criterion = parameters.option("criterion", self.criterion, CRITERIA)
        rule = parameters.option("rule", self.rule, RULES)
        if rule == "1se" and criterion not in HELD_OUT:
            raise ValueError(f'rule="1se" needs a standard error, which {criterion!r} lacks.')
        noise = self.noise_variance
        if noise is not None:
            noise = parameters.number("noise_variance", noise, above_low=True)
            if criterion not in self.criteria_with_noise:
                raise ValueError(
                    f'noise_variance is for the criteria "aic", "bic" and "cp", not {criterion!r}.'
                )
        return Tuning(criterion, rule, noise, self.cv, self.random_state)

    def adopt(self, result: FitResult) -> None:
        super().adopt(result)
        table, plan, choice = result
        value = choice.path.values[choice.row]
        setattr(self, f"{self.parameter}_", (float if self.parameter == "alpha" else int)(value))
        for name, setting in choice.path.settings.items():
            setattr(self, f"{name}_", setting)
        if choice.scores is not None:
            self.path_ = Path.of(choice.path, choice.design, table, self.parameter)
            self.cv_ = choice.curve(plan.criterion)


def r_squared(
    predict: Callable[[Any], Any], encoding: Encoding, X: Any, y: Any, sample_weight: Any
) -> float:
    from sklearn.metrics import r2_score  # slow to import

    X, y, sample_weight = collected(X, y, sample_weight)
    Y, weights = read_outcomes(X, y, sample_weight, encoding)
    return r2_score(Y, predict(X), sample_weight=weights)


def _note_constants(encoding: Encoding, design: Design) -> list[str]:
    deviations = design.standardizer.deviations
    if np.count_nonzero(deviations) == len(deviations) or not design.options.fit_intercept:
        return []
    constant = np.flatnonzero(deviations == 0)
    return [f"Left out as constant: {listed([encoding.names[column] for column in constant])}."]
