"""Ridge and the lasso as priors (ESL 3.4.3), with the whole posterior."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special
from sklearn.utils.validation import check_is_fitted

from shrinkpath.design.sample import dense
from shrinkpath.estimators import parameters
from shrinkpath.estimators.base import Estimator
from shrinkpath.fitting.run import FitResult
from shrinkpath.fitting.spec import FitSpec
from shrinkpath.methods import bayesian_lasso, bayesian_ridge, convergence
from shrinkpath.tuning.folds import seeded

Array = NDArray[np.float64]

_BLOCK_CELLS = 2**20
_LARGEST_R_HAT = 1.05
_MOST_DRAWS, _MOST_CHAINS = 10**7, 1000


@dataclass(eq=False, repr=False, kw_only=True)
class BayesianEstimator(Estimator):
    """A linear model whose `coef_` and `intercept_` are posterior means.

    Row i has normal noise of variance ``noise_variance / weight[i]``. The intercept and kept
    columns have flat priors.

    Parameters
    ----------
    noise_variance : float, optional
        From the data if not given.

    The parameters of `Estimator` apply too.

    Attributes
    ----------
    coef_sd_ : ndarray of shape (p,)
        Posterior standard deviations.
    noise_variance_ : float
    """

    noise_variance: float | None = None

    def credible_interval(self, level: float = 0.95) -> Array:
        """Equal-tailed intervals for the intercept (row 0) and the coefficients: (1 + p, 2)."""
        return self._coef_quantiles(self._tails(level))

    def predict_interval(
        self, X: Any, level: float = 0.95, kind: str = "prediction", sample_weight: Any = 1.0
    ) -> Array:
        """Lower and upper limits for each row: (n, 2).

        Parameters
        ----------
        kind : {"prediction", "confidence"}
            For a new observation, or for its expected value.
        sample_weight : float or array-like of shape (n,)
            The precision of the new observations, on the scale of the training weights.
        """
        tails, rows = self._tails(level), self._encode(X)
        n = rows.shape[0]
        noisy = parameters.option("kind", kind, ("prediction", "confidence")) == "prediction"
        shares = noisy / parameters.precisions(sample_weight, n)
        height = max(1, _BLOCK_CELLS // self._cells_per_row())
        blocks = [slice(start, start + height) for start in range(0, max(n, 1), height)]
        return np.vstack([self._row_quantiles(dense(rows[at]), shares[at], tails) for at in blocks])

    def _coef_quantiles(self, tails: Array) -> Array:
        raise NotImplementedError

    def _row_quantiles(self, rows: Array, noise_shares: Array, tails: Array) -> Array:
        raise NotImplementedError

    def _cells_per_row(self) -> int:
        return len(self.coef_)

    def _tails(self, level: float) -> Array:
        check_is_fitted(self)
        level = parameters.number("level", level, high=1)
        return np.array([1 - level, 1 + level]) / 2

    def _given(self, name: str) -> float | None:
        value = getattr(self, name)
        return None if value is None else parameters.number(name, value, above_low=True)


@dataclass(eq=False, repr=False, kw_only=True)
class BayesianRidge(BayesianEstimator):
    """The exact posterior under the prior ``b[j] ~ N(0, prior_variance)``.

    b holds the coefficients of the standardised columns. The posterior mean is `Ridge` at ``alpha
    = noise_variance / prior_variance``. A variance that is not given maximises the marginal
    likelihood and is then taken as known.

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
    [[96.0, 310.0]]
    """

    prior_variance: float | None = None

    _needs = "products"
    title = "Bayesian ridge regression"
    saved_attributes = ("alpha_", "noise_variance_", "prior_variance_", "posterior_")

    def spec(self) -> FitSpec:
        given = self._given("noise_variance"), self._given("prior_variance")
        return self._spec([bayesian_ridge.BayesianRidge(*given)])

    def adopt(self, result: FitResult) -> None:
        super().adopt(result)
        choice = result.choice
        self.alpha_ = float(choice.path.values[0])
        self.noise_variance_ = noise = choice.path.settings["noise_variance"]
        self.prior_variance_ = prior = choice.path.settings["prior_variance"]
        self.posterior_ = bayesian_ridge.GaussianPosterior.of(
            choice.design, self.alpha_, noise, prior
        )
        if prior == 0:
            self.notes_.append("The likeliest prior variance is 0: the inputs show no signal.")
        elif noise == 0:
            self.notes_.append("The likeliest noise variance is 0: the fit is exact.")

    @property
    def coef_sd_(self) -> Array:
        return np.sqrt(self.posterior_.coef_variances())

    def covariance(self) -> Array:
        """The posterior covariance of `coef_`. Nothing else builds this (p, p) array."""
        check_is_fitted(self)
        return self.posterior_.covariance()

    def _coef_quantiles(self, tails: Array) -> Array:
        at_origin = self.posterior_.variance_at(np.zeros((1, len(self.coef_))))
        spread = np.append(np.sqrt(at_origin), self.coef_sd_)
        return _normal_quantiles(np.append(self.intercept_, self.coef_), spread, tails)

    def _row_quantiles(self, rows: Array, noise_shares: Array, tails: Array) -> Array:
        variance = self.posterior_.variance_at(rows) + self.noise_variance_ * noise_shares
        return _normal_quantiles(rows @ self.coef_ + self.intercept_, np.sqrt(variance), tails)


def _normal_quantiles(mean: Array, spread: Array, tails: Array) -> Array:
    scores = np.where(spread[:, None] > 0, special.ndtri(tails), 0.0)
    return mean[:, None] + spread[:, None] * scores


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

    def adopt(self, result: FitResult) -> None:
        super().adopt(result)
        choice = result.choice
        self.draws_, self.noise_draws_, self.scale_draws_ = (
            choice.path.per_fit[name][0] for name in ("coef", "noise", "scale")
        )
        self.noise_variance_ = self._given("noise_variance") or float(self.noise_draws_.mean())
        self.prior_scale_ = self._given("prior_scale") or float(self.scale_draws_.mean())
        self.r_hat_ = convergence.r_hat(self.draws_[..., 1:])
        scales = np.log(np.dstack((self.noise_draws_, self.scale_draws_)))
        unknown = [self.noise_variance is None, self.prior_scale is None]
        worst = np.nanmax([1.0, *self.r_hat_, *convergence.r_hat(scales)[unknown]])
        if worst > _LARGEST_R_HAT:
            self.notes_.append(f"The chains disagree (R-hat {worst:.2f}). Raise n_draws.")

    @property
    def coef_sd_(self) -> Array:
        return self._pooled[:, 1:].std(axis=0, ddof=1)

    @property
    def ess_(self) -> Array:
        return convergence.effective_size(self.draws_[..., 1:])

    def covariance(self) -> Array:
        """The posterior covariance of `coef_`. Nothing else builds this (p, p) array."""
        check_is_fitted(self)
        return np.atleast_2d(np.cov(self._pooled[:, 1:], rowvar=False))

    @property
    def _pooled(self) -> Array:
        return self.draws_.reshape(self.noise_draws_.size, -1)

    def _coef_quantiles(self, tails: Array) -> Array:
        return np.quantile(self._pooled, tails, axis=0).T

    def _row_quantiles(self, rows: Array, noise_shares: Array, tails: Array) -> Array:
        draws = self._pooled
        # Evenly spaced normal scores, in a fixed shuffle, vary less than random ones.
        ranks = np.random.default_rng(0).permutation(len(draws))
        noise = np.sqrt(self.noise_draws_.ravel()) * special.ndtri((ranks + 0.5) / len(draws))
        outcomes = rows @ draws[:, 1:].T + draws[:, 0] + np.outer(np.sqrt(noise_shares), noise)
        return np.quantile(outcomes, tails, axis=1).T

    def _cells_per_row(self) -> int:
        return max(self._pooled.shape)
