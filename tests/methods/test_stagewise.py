import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning
from subset_truth import Problem, base, tied_factorial
from truth import ROUTES, least_squares_fit, problem, standardised

import shrinkpath as sp
from shrinkpath.methods import stagewise


def textbook(Z, y, n_steps, step=None):
    """The coefficients after each step, from the residual itself."""
    coef = np.zeros((n_steps + 1, Z.shape[1]))
    for row in range(1, n_steps + 1):
        coef[row] = coef[row - 1]
        gradient = (y - Z @ coef[row]) @ Z
        j = np.abs(gradient).argmax()
        coef[row, j] += (
            gradient[j] / (Z[:, j] @ Z[:, j]) if step is None else step * np.sign(gradient[j])
        )
    return coef


@pytest.mark.parametrize("step", [None, 0.05])
@pytest.mark.parametrize("route", ROUTES)
def test_steps_match_the_textbook(route, step):
    X, y = problem(route)
    weights = 1.0 + np.arange(len(y)) % 3
    Z, centred, scale = standardised(X, y, weights)
    expected = textbook(Z, centred, 60, step)
    path = sp.ForwardStagewise(step=step or "full").path(X, y, weights)
    assert_allclose(path.coef[:61] * scale, expected, atol=1e-10)
    assert_allclose(path.rss, weights @ (y[:, None] - path.predict(X)) ** 2, atol=1e-9)
    model = sp.ForwardStagewise(37, step=step or "full").fit(X, y, weights)
    assert_allclose(model.coef_ * scale, expected[37], atol=1e-10)


def test_steps_survive_a_small_cache_and_short_calls(monkeypatch):
    monkeypatch.setattr(stagewise, "_CACHED_ENTRIES", 0)
    monkeypatch.setattr(stagewise, "_WORK_PER_CALL", 500)
    X, y = problem("wide")
    Z, centred, scale = standardised(X, y)
    model = sp.ForwardStagewise(150).fit(X, y)
    assert_allclose(model.coef_ * scale, textbook(Z, centred, 150)[-1], atol=1e-10)


def test_full_steps_end_at_least_squares_whatever_the_units():
    X, y = problem("summaries")
    path = sp.ForwardStagewise().path(X, y)
    assert not path.cut_short
    assert_allclose(path.predict(X)[:, -1], least_squares_fit(X, y), atol=1e-8)
    raw = sp.ForwardStagewise(standardize=False).path(X, y)
    assert_allclose(raw.coef[:50], path.coef[:50], atol=1e-12)


def test_kept_columns_stay_at_their_least_squares_fit():
    X, y = base(1)
    for step in ("full", 0.1, 0):
        path = sp.ForwardStagewise(step=step, keep=[0, 4]).path(X, y)
        assert_allclose(X[:, [0, 4]].T @ (y[:, None] - path.predict(X)), 0, atol=1e-10)
        assert path.rss[-1] < path.rss[0] / 2


def test_fixed_steps_end_when_none_would_help():
    X, y = base(2)
    Z, centred, scale = standardised(X, y)
    path = sp.ForwardStagewise(step=0.01).path(X, y)
    assert (np.diff(path.rss) < 0).all()
    assert np.abs((centred - Z @ (path.coef[-1] * scale)) @ Z).max() <= 0.005
    assert sp.ForwardStagewise(10**30, step=0.01).fit(X, y).n_steps_ == path.values[-1]


def test_long_runs_keep_a_bounded_path_of_true_steps():
    X, y = base(3)
    path = sp.ForwardStagewise(step=1e-5).path(X, y)
    assert path.values[-1] > 500_000 and len(path) < 1000
    model = sp.ForwardStagewise(int(path.values[600]), step=1e-5).fit(X, y)
    assert_allclose(model.coef_, path.coef[600])


def test_a_run_that_is_ended_while_it_still_gains_warns():
    X, y = base(4)
    with pytest.warns(ConvergenceWarning, match="still falling"):
        model = sp.ForwardStagewise(step=1e-6, criterion="aic").fit(X, y)
    assert model.path_.cut_short and "short of its limit" in model.summary()


def test_small_steps_approach_the_limit():
    rng = np.random.default_rng(14)
    X = rng.standard_normal((40, 8)) @ rng.standard_normal((8, 8))
    y = X @ rng.standard_normal(8) + rng.standard_normal(40)
    limit = sp.ForwardStagewise(step=0).path(X, y).coef * X.std(axis=0)
    assert len(limit) > 9  # some column comes to rest, so this is not LAR
    travelled = np.abs(np.diff(limit, axis=0)).sum(axis=1).cumsum()
    for knot, distance in zip(limit[1:], travelled, strict=True):
        model = sp.ForwardStagewise(round(distance / 1e-5), step=1e-5).fit(X, y)
        assert_allclose(model.coef_ * X.std(axis=0), knot, atol=2e-3)


def assert_is_the_limit(X, y):
    """Only columns tied for the largest gradient move, each with its sign, to least squares."""
    path = sp.ForwardStagewise(step=0).path(X, y)
    Z, centred, scale = standardised(X, y)
    coef, alphas = path.coef * scale, path.details["alpha"]
    gradients = (centred - coef @ Z.T) @ Z
    assert_allclose(np.abs(gradients).max(axis=1), alphas, atol=1e-9)
    assert (np.diff(alphas) < 0).all()
    for row in np.flatnonzero(np.diff(path.values) == 1):
        move = coef[row + 1] - coef[row]
        moving = np.abs(move) > 1e-9
        for end in (row, row + 1):
            assert_allclose(gradients[end, moving] * np.sign(move[moving]), alphas[end], atol=1e-9)
    assert_allclose(path.predict(X)[:, -1], least_squares_fit(X, y), atol=1e-7)
    assert_allclose(path.rss, ((y[:, None] - path.predict(X)) ** 2).sum(axis=0), atol=1e-7)


@pytest.mark.parametrize("route", ["summaries", "qr", "wide"])
def test_limit_meets_its_definition(route):
    assert_is_the_limit(*problem(route))


@pytest.mark.parametrize("kind", ["binary", "dependent", "wide"])
def test_limit_with_ties_and_dependent_columns(kind):
    for seed in range(25):
        case = Problem(kind, seed)
        assert_is_the_limit(case.frame.to_numpy(), case.y)


def test_exact_ties():
    X, y = tied_factorial()
    limit = sp.ForwardStagewise(step=0).path(X, y)
    assert_allclose(limit.details["alpha"], [2, 1, 0])
    assert_allclose(limit.coef, [[0, 0, 0, 0], [1, 1, -1, 0], [2, 2, -2, 1]], atol=1e-12)
    assert_allclose(sp.ForwardStagewise().path(X, y).coef, np.tri(5, 4, -1) * [2, 2, -2, 1])
    assert_allclose(sp.ForwardStagewise(step=0.5).path(X, y).coef[-1], [2, 2, -2, 1])


@pytest.mark.parametrize("step", ["full", 0])
def test_nearly_collinear_columns_reach_least_squares(step):
    rng = np.random.default_rng(13)
    X = rng.standard_normal((60, 1)) + 0.01 * rng.standard_normal((60, 6))
    y = 100 * (X[:, 0] - X[:, 1]) + 0.1 * rng.standard_normal(60)
    model = sp.ForwardStagewise(10**9, step=step).fit(X, y)
    assert_allclose(model.predict(X), least_squares_fit(X, y), atol=1e-7)


@pytest.mark.parametrize("step", ["full", 0.05, 0])
@pytest.mark.parametrize("factor", [1e-10, 1e10])
def test_scale_of_the_response(step, factor):
    X, y = base(9)
    scaled = sp.ForwardStagewise(step=step if step == "full" else step * factor).path(X, y * factor)
    assert_allclose(scaled.coef / factor, sp.ForwardStagewise(step=step).path(X, y).coef, atol=1e-9)


@pytest.mark.parametrize("step", ["full", 0.2])
def test_looking_ahead_for_products_changes_no_step(step, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((30, 600))
    y = X[:, :4].sum(axis=1) + rng.standard_normal(30)
    with_every_product = sp.ForwardStagewise(60, step=step).fit(X, y).coef_
    monkeypatch.setattr(stagewise, "_CACHED_ENTRIES", 0)
    found = sp.ForwardStagewise(60, step=step).fit(X, y).coef_
    np.testing.assert_allclose(found, with_every_product, atol=1e-12)


def test_a_full_step_takes_the_most_correlated_column_whatever_its_scale():
    rng = np.random.default_rng(0)
    x, g = rng.standard_normal(200), np.where(np.arange(200) < 4, "rare", "usual")
    frame = pl.DataFrame({"x": x, "g": g, "y": 10 * (g == "rare") + 0.9 * x})
    assert list(sp.ForwardStagewise(1).fit(frame, "y").selected_) == ["g"]
    X = np.c_[x, 50 + rng.standard_normal(200)]
    assert sp.ForwardStagewise(1, fit_intercept=False).fit(X, x + 0.2).coef_[1] == 0
