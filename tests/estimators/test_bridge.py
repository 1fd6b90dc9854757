"""The Lq penalty against its optimality conditions and brute force."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from truth import ROUTES, least_squares_fit, problem, standardised

import shrinkpath as sp


def objective(Z, y, b, alpha, q):
    return ((y - b @ Z.T) ** 2).sum(axis=-1) / 2 + alpha * (np.abs(b) ** q).sum(axis=-1)


def assert_optimal(X, y, path, q, **options):
    Z, y, scale = standardised(X, y, **options)
    b, alphas = path.coef * scale, path.values[:, None]
    gradient = (y - b @ Z.T) @ Z
    # Near q = 1 a coefficient can be too small for floating point, and so may be its slope.
    slope = alphas * q * np.maximum(np.abs(b), 1e-290) ** (q - 1)
    violation = np.where(
        np.abs(b) > 1e-290, np.abs(gradient - slope * np.sign(b)), np.abs(gradient) - slope
    )
    assert (violation <= 1e-10 * np.linalg.norm(y) * np.linalg.norm(Z, axis=0)).all()


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("q", [1.001, 1.3, 2.5, 8])
def test_convex_fits_are_optimal(route, q):
    X, y = problem(route)
    X[:, 6], X[:, 7] = X[:, 0], 3.0
    X, weights = X[:, :600], 1.0 + np.arange(len(y)) % 3
    path = sp.Bridge(q=q).path(X, y, weights)
    assert_optimal(X, y, path, q, weights=weights)
    # Only the penalty divides an effect between copies, so its slope has to be above rounding.
    slope = path.values * (np.abs(path.coef[:, [0, 6]]).mean(axis=1) * X[:, 0].std()) ** (q - 1)
    last = int(np.append(slope > 1e-8, False).argmin()) - 1
    assert last > 50
    assert_allclose(path.coef[:last, 6], path.coef[:last, 0], atol=1e-6)
    assert path.rss[0] > 0.99 * weights @ (y - np.average(y, weights=weights)) ** 2
    alone = sp.Bridge(path.values[last], q=q).fit(X, y, weights)
    assert_allclose(alone.coef_ * X.std(axis=0), path.coef[last] * X.std(axis=0), atol=1e-7)


@pytest.mark.parametrize("name", ["meats", "gasoline", "diabetes64"])
@pytest.mark.parametrize("q", [1.01, 1.5, 4])
@pytest.mark.parametrize("options", [{}, {"standardize": False, "fit_intercept": False}])
def test_convex_fits_are_optimal_on_collinear_data(references, name, q, options):
    X, y = references.design(name)
    assert_optimal(X.to_numpy(), y, sp.Bridge(q=q, **options).path(X, y), q, **options)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("nudge", [0, 1e-9])
def test_the_lasso_and_ridge_are_special_cases(route, nudge):
    X, y = problem(route)
    for q, other in ((1, sp.Lasso(0.2)), (2, sp.Ridge(2 * len(y) * 0.2))):
        model, other = sp.Bridge(0.2, q=q + nudge).fit(X, y), other.fit(X, y)
        assert_allclose(model.coef_ * X.std(axis=0), other.coef_ * X.std(axis=0), atol=1e-7)
        assert model.df_ == pytest.approx(other.df_, abs=1e-5)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("q", [0.1, 0.5, 0.95])
def test_concave_fits_are_good_local_optima(route, q):
    X, y = problem(route)
    Z, centred, scale = standardised(X, y)
    path = sp.Bridge(q=q).path(X, y)
    assert not path.coef[0].any()
    assert path.coef[1].any()
    knots = sp.LAR(lasso=True).path(X, y).coef
    for alpha, coef in zip(path.values[::11], path.coef[::11], strict=True):
        b, lasso = coef * scale, sp.Lasso(alpha).fit(X, y).coef_
        candidates = objective(Z, centred, np.vstack((knots, lasso)) * scale, alpha, q)
        assert objective(Z, centred, b, alpha, q) <= candidates.min() * (1 + 1e-12)
        # With the others fixed, each coefficient minimises (x - target)^2 / 2 + alpha |x|^q.
        targets = b + (centred - Z @ b) @ Z
        tries = np.linspace(0, 1, 201)[:, None] * targets
        lowest = ((tries - targets) ** 2 / 2 + alpha * np.abs(tries) ** q).min(axis=0)
        assert ((b - targets) ** 2 / 2 + alpha * np.abs(b) ** q <= lowest + 1e-12).all()
        used = b != 0
        slope = alpha * q * np.abs(b[used]) ** q / b[used]
        assert_allclose((targets - b)[used], slope, atol=1e-9)
        assert_allclose(sp.Bridge(alpha, q=q).fit(X, y).coef_, coef, rtol=1e-6)


@pytest.mark.parametrize("q", [0.5, 1.5, 3])
@pytest.mark.parametrize("route", ["summaries", "wide"])
def test_df_is_the_divergence_of_the_fit(q, route):
    X, y = problem(route)
    model, step, divergence = sp.Bridge(0.1, q=q), 1e-6, -1.0
    for i, nudge in enumerate(step * np.eye(len(y))):
        up, down = (model.fit(X, y + sign * nudge).predict(X)[i] for sign in (1, -1))
        divergence += (up - down) / (2 * step)
    assert model.fit(X, y).df_ == pytest.approx(divergence, abs=1e-5)


@pytest.mark.parametrize("q", [0.5, 1.5, 3])
def test_the_ends_of_the_penalty_range(q):
    X, y = problem("summaries")
    for alpha in (0, 1e-300):
        assert_allclose(sp.Bridge(alpha, q=q).fit(X, y).predict(X), least_squares_fit(X, y))
    assert_allclose(sp.Bridge(1e300, q=q).fit(X, y).predict(X), y.mean())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"q": 0}, "q must be a number above 0"),
        ({"q": np.inf}, "q must be a number"),
        ({"q": 500}, "beyond the range of floating point"),
        ({"alpha": -1}, "alpha must be"),
        ({"alpha": 1, "alphas": [1]}, "only one"),
    ],
)
def test_bad_parameters(options, message):
    with pytest.raises(ValueError, match=message):
        sp.Bridge(**options).fit(*problem("summaries"))
