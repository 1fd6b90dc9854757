"""The posteriors against dense linear algebra and numerical integration."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, signal, special, stats
from truth import ROUTES, problem, standardised

import shrinkpath as sp
from shrinkpath.methods import convergence


def deviance(X, y, weights, noise, prior):
    """-2 log marginal likelihood, with the intercept integrated out."""
    scaled = X / standardised(X, y, weights)[2]
    covariance = prior * scaled @ scaled.T + np.diag(noise / weights)
    contrasts = np.linalg.svd(np.ones((1, len(y))))[2][1:]
    covariance, y = contrasts @ covariance @ contrasts.T, contrasts @ y
    return np.linalg.slogdet(covariance)[1] + y @ np.linalg.solve(covariance, y)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("options", [{}, {"keep": [1, 5]}, {"fit_intercept": False}])
def test_ridge_posterior(route, options):
    X, y = problem(route)
    X, weights = X[:, :200], 1.0 + np.arange(len(y)) % 3
    model = sp.BayesianRidge(noise_variance=2.0, prior_variance=0.5, **options).fit(X, y, weights)
    ridge = sp.Ridge(4.0, **options).fit(X, y, weights)
    assert_array_equal(model.coef_, ridge.coef_)
    assert (model.df_, model.alpha_) == (ridge.df_, 4.0)

    precision = np.append(0, standardised(X, y, weights)[2] ** 2 / 0.5)
    precision[[1 + j for j in options.get("keep", [])]] = 0
    free = slice(0 if options.get("fit_intercept", True) else 1, None)
    A, covariance = np.c_[np.ones(len(y)), X], np.zeros((len(precision),) * 2)
    covariance[free, free] = np.linalg.inv(
        (A.T * weights @ A / 2.0 + np.diag(precision))[free, free]
    )
    mean, sd = covariance @ (A.T * weights @ y) / 2.0, np.sqrt(covariance.diagonal())
    assert_allclose(model.covariance(), covariance[1:, 1:], atol=1e-9)
    assert_allclose(model.coef_sd_, sd[1:], rtol=1e-7)
    scores = stats.norm.ppf([0.05, 0.95])
    assert_allclose(model.credible_interval(0.9), mean[:, None] + np.outer(sd, scores), 1e-6, 1e-8)
    new = A[:5] + np.append(0, np.ones(X.shape[1]))
    variance = np.einsum("ij,jk,ik->i", new, covariance, new)
    for kind, weight, extra in (("confidence", 1, 0), ("prediction", 4, 2.0 / 4)):
        expected = (new @ mean)[:, None] + np.outer(np.sqrt(variance + extra), scores)
        assert_allclose(model.predict_interval(new[:, 1:], 0.9, kind, weight), expected, 1e-6)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("given", [{}, {"noise_variance": 3.0}, {"prior_variance": 0.002}])
def test_ridge_variances_maximise_the_marginal_likelihood(route, given):
    X, y = problem(route)
    weights = 1.0 + np.arange(len(y)) % 3
    model = sp.BayesianRidge(**given).fit(X, y, weights)
    found = {"noise_variance": model.noise_variance_, "prior_variance": model.prior_variance_}
    assert found == found | given

    def cost(logarithms):
        variances = dict(zip(found, np.exp(logarithms), strict=True)) | given
        return deviance(X, y, weights, *variances.values())

    best = optimize.minimize(cost, [0.0, -1.0], method="Nelder-Mead", options={"fatol": 1e-6})
    assert deviance(X, y, weights, *found.values()) <= best.fun + 1e-8
    assert model.alpha_ == pytest.approx(model.noise_variance_ / model.prior_variance_)


def test_ridge_at_the_ends_of_the_likelihood():
    X, y = problem("summaries")
    noise = y - sp.LeastSquares().fit(X, y).predict(X)
    model = sp.BayesianRidge().fit(X, noise)
    assert (model.prior_variance_, model.df_, model.selected_) == (0, 0, [])
    assert model.noise_variance_ == pytest.approx(noise.var(ddof=1))
    assert "no signal" in model.summary()
    exact = sp.BayesianRidge().fit(X, X[:, 0] - X[:, 1])
    assert_allclose(exact.coef_, np.eye(12)[0] - np.eye(12)[1], atol=1e-10)
    assert exact.noise_variance_ < 1e-20


def integrate(X, y, noise, scale):
    """The posterior of two coefficients on a grid: its axis, and their joint probabilities."""
    n, axis = len(y), np.linspace(-4, 4, 161)
    Z, centred, _ = standardised(X, y)
    b = np.stack(np.meshgrid(axis, axis, indexing="ij"), axis=-1)
    rss, size = n * ((centred - b @ Z.T) ** 2).sum(axis=-1), np.abs(b).sum(axis=-1)
    density = np.zeros_like(rss)
    for variance in [noise] if noise else np.geomspace(0.1, 20, 30):
        for width in [scale] if scale else np.geomspace(0.03, 30, 30):
            signal_to_noise = 2 * width**2 * 2 / variance
            prior = signal_to_noise / (1 + signal_to_noise) ** 2
            likelihood = variance ** (-(n - 1) / 2) * np.exp(-rss / (2 * variance))
            density += prior * likelihood * np.exp(-size / width) / width**2
    return axis, density / density.sum()


@pytest.mark.parametrize(("noise", "scale"), [(1.5, 0.4), (1.5, None), (None, 0.4), (None, None)])
def test_sampler_matches_numerical_integration(noise, scale):
    rng = np.random.default_rng(3)
    X = rng.standard_normal((15, 2)) + rng.standard_normal((15, 1))
    y = 2 + X @ [1.2, -0.2] + rng.standard_normal(15)
    axis, density = integrate(X, y, noise, scale)
    model = sp.BayesianLasso(noise_variance=noise, prior_scale=scale, n_draws=20_000).fit(X, y)
    for j, marginal in enumerate((density.sum(axis=1), density.sum(axis=0))):
        mean, units = marginal @ axis, X[:, j].std()
        sd = np.sqrt(marginal @ (axis - mean) ** 2)
        assert model.coef_[j] * units == pytest.approx(mean, abs=4 * sd / np.sqrt(model.ess_[j]))
        assert model.coef_sd_[j] * units == pytest.approx(sd, rel=0.02)
        limits = np.interp([0.05, 0.95], marginal.cumsum() - marginal / 2, axis)
        assert_allclose(model.credible_interval(0.9)[1 + j] * units, limits, atol=0.05 * sd)
    assert (model.r_hat_ < 1.002).all()
    if noise:
        grid = np.stack(np.meshgrid(axis, axis, indexing="ij"), axis=-1)
        fits = y.mean() + grid @ ((X[0] - X.mean(axis=0)) / X.std(axis=0))
        for limit, share in zip(model.predict_interval(X[:1])[0], (0.025, 0.975), strict=True):
            below = special.ndtr((limit - fits) / np.sqrt(noise * (1 + 1 / 15)))
            assert (density * below).sum() == pytest.approx(share, abs=0.002)


@pytest.mark.parametrize("noise", [0.5, None])
def test_wide_sampler_matches_importance_sampling(noise):
    rng = np.random.default_rng(4)
    X, y = rng.standard_normal((4, 6)), np.array([2.0, -1.0, 0.5, 0.0])
    Z, centred, scale = standardised(X, y)
    b = rng.laplace(0, 0.4, (400_000, 6))
    rss = 4 * ((centred - b @ Z.T) ** 2).sum(axis=1)
    variance = noise or 2 * 0.4**2 * 6 * (1 / rng.random(len(b)) - 1)
    weights = variance**-1.5 * np.exp(-rss / (2 * variance))
    mean = np.average(b, axis=0, weights=weights)
    sd = np.sqrt(np.average((b - mean) ** 2, axis=0, weights=weights))
    model = sp.BayesianLasso(noise_variance=noise, prior_scale=0.4, n_draws=10_000).fit(X, y)
    assert_allclose(model.coef_ * scale, mean, atol=0.02)
    assert_allclose(model.coef_sd_ * scale, sd, rtol=0.04)


def test_a_flat_laplace_prior_gives_least_squares():
    X, y = problem("summaries")
    weights, options = 1.0 + np.arange(len(y)) % 3, {"noise_variance": 2.0, "keep": [0, 3]}
    model = sp.BayesianLasso(prior_scale=1e6, **options).fit(X, y, weights)
    exact = sp.BayesianRidge(prior_variance=1e12, **options).fit(X, y, weights)
    assert_allclose(model.coef_, exact.coef_, atol=1e-5)
    assert model.df_ == pytest.approx(12, abs=0.3)
    widths = np.diff(exact.credible_interval())
    assert_allclose(model.credible_interval() / widths, exact.credible_interval() / widths, 0, 0.05)
    spread = np.outer(exact.coef_sd_, exact.coef_sd_)
    assert_allclose(model.covariance() / spread, exact.covariance() / spread, atol=0.08)


def test_the_seed_alone_decides_the_draws():
    X, y = problem("wide")
    first, again, other = (
        sp.BayesianLasso(n_draws=200, random_state=seed, n_jobs=jobs).fit(X, y).draws_
        for seed, jobs in ((1, 1), (1, 2), (2, 1))
    )
    assert_array_equal(first, again)
    assert (first != other).all()


def test_short_chains_are_reported():
    X, y = problem("wide")
    assert "chains disagree" in sp.BayesianLasso(n_draws=10).fit(X, y).summary()
    assert "chains disagree" not in sp.BayesianLasso().fit(X, y).summary()


def test_diagnostics_of_known_chains():
    noise = np.random.default_rng(0).standard_normal((4, 20_000, 3))
    noise[..., 1] = signal.lfilter([1], [1, -0.8], noise[..., 1])
    noise[..., 2] = 0.1
    sizes = convergence.effective_size(noise)
    assert_allclose(sizes, [80_000, 80_000 * 0.2 / 1.8, np.nan], rtol=0.1)
    noise[:2, :, 0] += 2
    assert_allclose(convergence.r_hat(noise), [np.sqrt(1 + 8 / 7), 1, np.nan], rtol=0.01)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (sp.BayesianRidge(noise_variance=0), "noise_variance must be a number above 0"),
        (sp.BayesianRidge(prior_variance=-1), "prior_variance must be"),
        (sp.BayesianLasso(prior_scale=np.nan), "prior_scale must be"),
        (sp.BayesianLasso(n_draws=3), "n_draws must be"),
        (sp.BayesianLasso(n_chains=0), "n_chains must be"),
        (sp.BayesianLasso(random_state="seed"), "random_state"),
    ],
)
def test_bad_parameters(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*problem("summaries"))


@pytest.mark.parametrize("shape", [(25, 4), (10, 14)])
@pytest.mark.parametrize("given", [{}, {"noise_variance": 1.5}, {"prior_variance": 0.2}])
def test_ridge_intervals_integrate_over_the_unknown_variances(shape, given):
    rng = np.random.default_rng(5)
    X = rng.standard_normal(shape)
    (n, p), y = shape, 0.4 * X[:, 0] + rng.standard_normal(len(X))
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    noises = [given["noise_variance"]] if "noise_variance" in given else np.geomspace(1e-5, 1e3, 70)
    priors = [given["prior_variance"]] if "prior_variance" in given else np.geomspace(1e-8, 1e2, 70)
    weights, means, covariances = [], [], []
    for noise in noises:
        for prior in priors:
            odds = p * prior / noise
            cost = deviance(X, y, np.ones(n), noise, prior)
            weights.append(np.exp(-cost / 2) * odds / (1 + odds) ** 2)
            covariance = np.linalg.inv(Z.T @ Z / noise + np.eye(p) / prior)
            means.append(covariance @ Z.T @ y / noise / X.std(axis=0))
            covariances.append(covariance / np.outer(X.std(axis=0), X.std(axis=0)))
    weights, means = np.divide(weights, sum(weights)), np.array(means)
    covariance = np.tensordot(weights, covariances, 1) + np.cov(means.T, aweights=weights, ddof=0)

    model = sp.BayesianRidge(**given).fit(X, y)
    assert_allclose(model.covariance(), covariance, atol=1e-3 * covariance.max())
    assert_allclose(model.coef_sd_**2, covariance.diagonal(), rtol=1e-3)
    spreads = np.sqrt(np.einsum("kjj->kj", covariances))
    for limits, share in zip(model.credible_interval(0.9)[1:].T, (0.05, 0.95), strict=True):
        assert_allclose(weights @ special.ndtr((limits - means) / spreads), share, atol=2e-4)


def test_ridge_intervals_cover_small_slopes():
    covered = []
    for seed in range(150):
        rng = np.random.default_rng(seed)
        X, slopes = rng.standard_normal((30, 10)), rng.normal(0, 0.03**0.5, 10)
        model = sp.BayesianRidge().fit(X, X @ slopes + rng.standard_normal(30))
        lower, upper = model.credible_interval()[1:].T
        assert (lower < upper).all()
        covered += list((lower <= slopes) & (slopes <= upper))
    assert 0.92 < np.mean(covered) < 0.98
