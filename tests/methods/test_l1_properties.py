"""Optimality conditions of LAR, the lasso and the elastic net, on problems full of ties."""

import numpy as np
import pytest
from solver_log import watch_solvers
from truth import (
    ROUTES,
    awkward_problem,
    least_squares_fit,
    optimality_gap,
    problem,
    standardised,
)

import shrinkpath as sp
from shrinkpath.methods import elastic_net
from shrinkpath.solvers import working_set


def random_options(rng, X):
    n, p = X.shape
    weights = rng.integers(0, 4, n) + (np.arange(n) == 0) if rng.random() < 0.3 else None
    factors = rng.choice([0, 0.5, 1, 1, 2], p) if rng.random() < 0.3 else np.ones(p)
    shared = {"standardize": rng.random() < 0.5, "fit_intercept": rng.random() < 0.8}
    shared["standardize"] &= shared["fit_intercept"]
    return weights, factors, shared | {"positive": rng.random() < 0.2}


def check_penalised(seed, l1_ratio, most_columns=12):
    rng, X, y = awkward_problem(seed, most_columns)
    weights, factors, options = random_options(rng, X)
    model = sp.ElasticNet(l1_ratio=l1_ratio, penalty_factor=factors, **options)
    for alphas in (None, [4, 1, 0.5, 0.25, 1e-3, 1e-7, 0]):
        path = model.set_params(alphas=alphas).path(X, y, weights)
        gap = optimality_gap(
            X, y, path.coef, path.values, l1_ratio, factors, weights=weights, **options
        )
        assert gap < 1e-9, seed


def check_lar(seed, lasso, most_columns=12):
    rng, X, y = awkward_problem(seed, most_columns)
    standardize = rng.random() < 0.5
    path = sp.LAR(lasso=lasso, standardize=standardize).path(X, y)
    Z, centred, scale = standardised(X, y, standardize=standardize)
    b, alphas = path.coef * scale, path.details["alpha"]
    gradients = np.abs((centred - b @ Z.T) @ Z)
    tolerance = 1e-9 * (np.linalg.norm(Z, axis=0).max() * np.linalg.norm(centred) or 1)
    assert np.abs(gradients.max(axis=1) - alphas).max() <= tolerance, seed
    assert (np.abs(gradients - alphas[:, None]) * (b != 0)).max() <= tolerance, seed
    assert (np.diff(alphas) <= 0).all(), seed
    assert len(path.moves) == len(path) - 1, seed
    assert np.allclose(path.predict(X)[:, -1], least_squares_fit(X, y), atol=1e-7), seed
    if lasso:
        assert optimality_gap(X, y, path.coef, alphas, standardize=standardize) < 1e-9, seed


@pytest.mark.parametrize("l1_ratio", [1.0, 0.99, 0.5, 0.0])
def test_penalised_fits_are_optimal(seeds, l1_ratio):
    for seed in seeds:
        check_penalised(seed, l1_ratio)


@pytest.mark.parametrize("lasso", [False, True])
def test_lar_keeps_correlations_tied(seeds, lasso):
    for seed in seeds:
        check_lar(seed, lasso)


def test_screening_in_tiny_batches_changes_nothing(seeds, monkeypatch):
    monkeypatch.setattr(working_set, "_MOST_UNSCREENED_COLUMNS", 0)
    monkeypatch.setattr(working_set.WorkingSet, "fewest_candidates", 4)
    monkeypatch.setattr(working_set, "_MOST_FITS_PER_BATCH", 9)
    for seed in seeds[::3]:
        check_penalised(seed, 1.0, most_columns=60)
        check_penalised(seed, 0.5, most_columns=60)
        check_lar(seed, lasso=seed % 2 == 0, most_columns=60)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("l1_ratio", [1.0, 0.999999, 0.5, 0.02])
@pytest.mark.parametrize("positive", [False, True])
def test_every_route_is_optimal(route, l1_ratio, positive):
    X, y = problem(route)
    factors = np.resize([1, 0.5, 2, 1.5], X.shape[1])
    factors[5] = 0
    model = sp.ElasticNet(l1_ratio=l1_ratio, positive=positive, penalty_factor=factors)
    path = model.path(X, y)
    assert optimality_gap(X, y, path.coef, path.values, l1_ratio, factors, positive) < 1e-11
    assert np.allclose(path.rss, ((y[:, None] - path.predict(X)) ** 2).sum(axis=0), rtol=1e-8)
    for alpha in (0.3, 1e-5, 0):
        model.set_params(alpha=alpha).fit(X, y)
        assert optimality_gap(X, y, model.coef_, alpha, l1_ratio, factors, positive) < 1e-10


@pytest.mark.parametrize("route", ROUTES)
def test_elastic_net_df_is_the_trace_of_its_hat_matrix(route):
    X, y = problem(route)
    Z = standardised(X, y)[0]
    path = sp.ElasticNet(l1_ratio=0.1).path(X, y)
    for alpha, coef, df in list(zip(path.values, path.coef, path.df, strict=True))[::9]:
        squares = np.linalg.svd(Z[:, coef != 0], compute_uv=False) ** 2
        assert df == pytest.approx((squares / (squares + 0.9 * alpha)).sum(), rel=1e-7)


@pytest.mark.parametrize("route", ROUTES)
def test_a_drifted_lasso_is_repaired(route, monkeypatch, caplog):
    X, y = problem(route)
    exact, trace = sp.Lasso().path(X, y), elastic_net.lars_homotopy

    def drifting(*args, **kwargs):
        fits = trace(*args, **kwargs)
        fits.coef[:] *= 1 + 1e-6
        fits.coef[:, fits.coef[-1].argmax()] = 0
        return fits

    monkeypatch.setattr(elastic_net, "lars_homotopy", drifting)
    solvers, repaired = watch_solvers(caplog), sp.Lasso().path(X, y)
    assert solvers() == {("lars_homotopy", "active_set_newton")}
    assert optimality_gap(X, y, repaired.coef, repaired.values) < 1e-11
    assert np.allclose(repaired.rss, exact.rss, rtol=1e-8)


@pytest.mark.parametrize("route", ROUTES)
def test_bound_and_fraction(route):
    X, y = problem(route)
    spread = X.std(axis=0)
    whole = np.abs(sp.Lasso(alpha=0).fit(X, y).coef_) @ spread
    for model, norm in (
        (sp.Lasso(bound=2.5), 2.5),
        (sp.Lasso(bound=1e9), whole),
        (sp.Lasso(fraction=0.4), 0.4 * whole),
        (sp.Lasso(fraction=0), 0),
    ):
        model.fit(X, y)
        assert np.abs(model.coef_) @ spread == pytest.approx(norm, rel=1e-7)
        assert optimality_gap(X, y, model.coef_, model.alpha_) < 1e-10
