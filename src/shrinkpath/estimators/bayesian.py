"""Ridge and the lasso as priors (ESL 3.4.3), with the whole posterior."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from shrinkpath.design.base import Design
from shrinkpath.design.routing import whole_design
from shrinkpath.design.stream import unsplit
from shrinkpath.encoding.table import Table
from shrinkpath.estimators import parameters
from shrinkpath.estimators.base import Estimator
from shrinkpath.estimators.missingness import Missingness
from shrinkpath.estimators.new_rows import NewRows
from shrinkpath.fitting.run import FitResult
from shrinkpath.fitting.spec import FitSpec
from shrinkpath.methods import bayesian_lasso, bayesian_ridge, convergence
from shrinkpath.methods.complete_rows import complete_sample
from shrinkpath.methods.path import DesignPath
from shrinkpath.methods.posterior import GaussianPosterior, Posterior, SampledPosterior
from shrinkpath.tuning.folds import seeded

Array = NDArray[np.float64]

_LARGEST_R_HAT = 1.05
_MOST_DRAWS, _MOST_CHAINS = 10**7, 1000
_NO_GROUPS = (
    "The posterior takes the rows to be independent, so it cannot honour groups. Use LeastSquares "
    "for clustered intervals, or Ridge or Lasso to tune by groups."
)


@dataclass(eq=False, repr=False, kw_only=True)
class BayesianEstimator(Estimator):
    """A linear model whose `coef_` and `intercept_` are posterior means.

    Row i has normal noise of variance ``noise_variance / weight[i]``. The intercept and kept
    columns have flat priors. If values were missing, the intervals, `coef_sd_` and `covariance`
    come from the posterior given the complete rows, and are NaN for the indicators.

    Parameters
    ----------
    noise_variance : float, optional
        From the data if not given.

    The parameters of `Estimator` apply too.

    Attributes
    ----------
    coef_sd_ : ndarray of shape (p,)
        Posterior standard deviations.
    n_tested_ : int
        The number of rows behind them.
    noise_variance_ : float
    """

    noise_variance: float | None = None

    saved_attributes: ClassVar[tuple[str, ...]] = ("complete_", "missingness_", "grouped_")

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """As `Estimator.fit`, but `groups` is refused."""
        if groups is not None:
            raise ValueError(_NO_GROUPS)
        return super().fit(X, y, sample_weight)

    def fit_table(self, table: Table, spec: FitSpec | None = None) -> Self:
        if table.has_groups:
            raise ValueError(_NO_GROUPS)
        return super().fit_table(table, spec)

    def adopt(self, result: FitResult) -> None:
        """`compare` may have had groups for its folds. The model then predicts, and no more."""
        super().adopt(result)
        table, plan, choice = result
        design, mean = choice.design, np.append(self.intercept_, self.coef_)
        self._adopt_posterior(design, choice.path, mean)
        self.grouped_ = table.has_groups
        self.complete_: Posterior | None = None
        found = None if self.grouped_ else Missingness.of(table.encoding, design, mean[None])
        self.missingness_ = found
        if found is not None and design.n_fixed + 1 < found.n_complete < design.n:
            cells = len(mean) * design.Y.shape[1]
            design.budget.require(12 * cells, "A second fit, on the complete rows,")
            sample = complete_sample(design.sample, found.flags, design.sample.structure)
            design = whole_design(unsplit(sample), design.options)
            path = plan.methods[0].path(design)
            columns, coef, intercept = path.models(design)
            mean = np.zeros(len(mean))
            mean[0], mean[1 + columns] = intercept[0, 0], coef[0, 0]
            self.complete_ = self._posterior_of(design, path, mean)

    def _adopt_posterior(self, design: Design, path: DesignPath, mean: Array) -> None:
        raise NotImplementedError

    def _posterior_of(self, design: Design, path: DesignPath, mean: Array) -> Posterior:
        raise NotImplementedError

    @property
    def _posterior(self) -> Posterior:
        """Given all the rows."""
        raise NotImplementedError

    @property
    def n_tested_(self) -> int:
        return self.missingness_.n_complete if self.missingness_ else self.n_samples_

    def why_untested(self) -> str | None:
        """Why there are no credible intervals, if there are none."""
        check_is_fitted(self)
        if self.grouped_:
            return _NO_GROUPS
        if self.complete_ is None and self.n_tested_ < self.n_samples_:
            return (
                "Credible intervals need rows without missing values, and there are too few: "
                f"{self.n_tested_:,}. Leave out the inputs that lack the most."
            )
        return None

    @property
    def tested_(self) -> Posterior:
        """The posterior that the credible intervals come from."""
        if (reason := self.why_untested()) is not None:
            raise ValueError(reason)
        return self.complete_ or self._posterior

    @property
    def _blanks(self) -> Array:
        """For each column: NaN if the complete rows say nothing of it, and otherwise 0."""
        blanks = np.zeros(len(self.coef_))
        if self.missingness_ is not None:
            blanks[self.missingness_.flags] = np.nan
        return blanks

    @property
    def coef_sd_(self) -> Array:
        if self.why_untested() is not None:
            return np.full(len(self.coef_), np.nan)
        return self.tested_.coef_sd + self._blanks

    def covariance(self) -> Array:
        """The posterior covariance of the coefficients. Nothing else builds this (p, p) array."""
        return self.tested_.covariance() + self._blanks + self._blanks[:, None]

    def credible_interval(self, level: float = 0.95) -> Array:
        """Equal-tailed intervals for the intercept (row 0) and the coefficients: (1 + p, 2)."""
        limits = self.tested_.coef_quantiles(_tails(level))
        return limits + np.append(0.0, self._blanks)[:, None]

    def predict_interval(
        self, X: Any, level: float = 0.95, kind: str = "prediction", sample_weight: Any = None
    ) -> Array:
        """Lower and upper limits for each row: (n, 2). They allow for what a row lacks.

        Parameters
        ----------
        kind : {"prediction", "confidence"}
            For a new observation, or for its expected value.
        sample_weight : float or array-like of shape (n,), optional
            The precision of the new observations, on the scale of the training weights. The
            default is 1.
        """
        check_is_fitted(self)
        if self._has_bands_for(kind, sample_weight):
            return super().predict_interval(X, level)
        if self.grouped_:
            raise ValueError(_NO_GROUPS)
        tails = _tails(level)
        rows = NewRows.read(self.encoding_, self.missingness_, X, kind, sample_weight)
        lacking, shares = rows.lacking, rows.noise_shares[:, 0]
        filled = self._posterior
        complete = self.tested_ if kind == "confidence" else filled
        limits = np.empty((len(lacking), 2))
        for at, block in rows.blocks(filled.cells_per_row):
            for posterior, some in ((filled, lacking[at]), (complete, ~lacking[at])):
                limits[at][some] = posterior.row_quantiles(block[some], shares[at][some], tails)
        if not lacking.any():
            return limits
        spread = self.coef_[None], filled.coef_sd, self.deviations_
        return rows.widened(limits[:, None], level, *spread)[:, 0]

    def _given(self, name: str) -> float | None:
        value = getattr(self, name)
        return None if value is None else parameters.number(name, value, above_low=True)


def _tails(level: float) -> Array:
    level = parameters.level(level)
    return np.array([1 - level, 1 + level]) / 2


@dataclass(eq=False, repr=False, kw_only=True)
class BayesianRidge(BayesianEstimator):
    """The exact posterior under the prior ``b[j] ~ N(0, prior_variance)``.

    b holds the coefficients of the standardised columns. The posterior mean is `Ridge` at ``alpha
    = noise_variance / prior_variance``. For `coef_`, a variance that is not given maximises the
    marginal likelihood. The intervals, `coef_sd_` and `covariance` integrate over it.

    Parameters
    ----------
    prior_variance : float, optional

    The parameters and attributes of `BayesianEstimator` apply too.

    Attributes
    ----------
    prior_variance_, alpha_ : float

    Examples
    --------
    >>> import shrinkpath as sp
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> sp.BayesianRidge().fit(X, y).predict_interval(X[:1]).round().tolist()
    [[95.0, 310.0]]
    """

    prior_variance: float | None = None

    _needs = "products"
    title = "Bayesian ridge regression"
    saved_attributes = ("alpha_", "noise_variance_", "prior_variance_", "posterior_")

    def spec(self) -> FitSpec:
        given = self._given("noise_variance"), self._given("prior_variance")
        return self._spec([bayesian_ridge.BayesianRidge(*given)])

    def _adopt_posterior(self, design: Design, path: DesignPath, mean: Array) -> None:
        self.alpha_ = float(path.values[0])
        self.noise_variance_ = noise = path.settings["noise_variance"]
        self.prior_variance_ = prior = path.settings["prior_variance"]
        self.posterior_ = self._posterior_of(design, path, mean)
        if prior == 0:
            self.notes_.append("The likeliest prior variance is 0: the inputs show no signal.")
        elif noise == 0:
            self.notes_.append("The likeliest noise variance is 0: the fit is exact.")

    def _posterior_of(self, design: Design, path: DesignPath, mean: Array) -> Posterior:
        given = self._given("noise_variance"), self._given("prior_variance")
        return GaussianPosterior.of(design, path, mean, bayesian_ridge.Evidence.of(design, *given))

    @property
    def _posterior(self) -> Posterior:
        return self.posterior_


@dataclass(eq=False, repr=False, kw_only=True)
class BayesianLasso(BayesianEstimator):
    """The posterior under the prior density ``exp(-abs(b[j]) / prior_scale)``, by Gibbs sampling.

    b holds the coefficients of the standardised columns. The posterior mode is `Lasso` at ``alpha
    = noise_variance / (n * prior_scale)``; the mean, which `coef_` holds, has no zeros. What is
    not given is sampled too: the share of the variance of y that the columns are expected to
    explain is uniform, and if neither is given the logarithm of the noise variance is flat.

    Parameters
    ----------
    prior_scale : float, optional
    n_draws : int, default 1000
        In each chain, after a warm-up. Very wide chains are thinned for storage.
    n_chains : int, default 4
    random_state : int, default 0

    The parameters and attributes of `BayesianEstimator` apply too.

    Attributes
    ----------
    noise_variance_, prior_scale_ : float
        Posterior means.
    draws_ : ndarray of shape (chains, draws, 1 + p)
        Of the intercept, and then the coefficients.
    noise_draws_, scale_draws_ : ndarray of shape (chains, draws)
    ess_, r_hat_ : ndarray of shape (p,)
        Each coefficient's effective sample size and split R-hat, which is near 1 once the chains
        agree. NaN for a column that was left out.

    Examples
    --------
    >>> import shrinkpath as sp
    >>> from sklearn.datasets import load_diabetes
    >>> model = sp.BayesianLasso().fit(load_diabetes(as_frame=True).frame, "target")
    >>> low, high = model.credible_interval(0.99)[1:].T
    >>> [name for name, clear in zip(model.coef_names_, low * high > 0) if clear]
    ['sex', 'bmi', 'bp', 's5']
    """

    prior_scale: float | None = None
    n_draws: int = 1000
    n_chains: int = 4
    random_state: Any = 0

    title = "Bayesian lasso"
    saved_attributes = (
        *("noise_variance_", "prior_scale_", "r_hat_"),
        *("draws_", "noise_draws_", "scale_draws_"),
    )

    def spec(self) -> FitSpec:
        method = bayesian_lasso.BayesianLasso(
            self._given("noise_variance"),
            self._given("prior_scale"),
            parameters.count("n_draws", self.n_draws, low=10, high=_MOST_DRAWS),
            parameters.count("n_chains", self.n_chains, low=1, high=_MOST_CHAINS),
            int(seeded(self.random_state).integers(2**63)),
        )
        return self._spec([method])

    def _adopt_posterior(self, design: Design, path: DesignPath, mean: Array) -> None:
        self.draws_, self.noise_draws_, self.scale_draws_ = (
            path.per_fit[name][0] for name in ("coef", "noise", "scale")
        )
        self.noise_variance_ = self._given("noise_variance") or float(self.noise_draws_.mean())
        self.prior_scale_ = self._given("prior_scale") or float(self.scale_draws_.mean())
        self.r_hat_ = convergence.r_hat(self.draws_[..., 1:])
        scales = np.log(np.dstack((self.noise_draws_, self.scale_draws_)))
        unknown = [self.noise_variance is None, self.prior_scale is None]
        worst = np.nanmax([1.0, *self.r_hat_, *convergence.r_hat(scales)[unknown]])
        if worst > _LARGEST_R_HAT:
            self.notes_.append(f"The chains disagree (R-hat {worst:.2f}). Raise n_draws.")

    def _posterior_of(self, design: Design, path: DesignPath, mean: Array) -> Posterior:
        return SampledPosterior(mean, path.per_fit["coef"][0], path.per_fit["noise"][0])

    @property
    def _posterior(self) -> Posterior:
        mean = np.append(self.intercept_, self.coef_)
        return SampledPosterior(mean, self.draws_, self.noise_draws_)

    @property
    def ess_(self) -> Array:
        return convergence.effective_size(self.draws_[..., 1:])
