"""The group and adaptive lasso, MCP, SCAD and the Dantzig selector."""

import numpy as np
import penalty_truth as truth
import polars as pl
import pytest
import streams
from numpy.testing import assert_allclose
from penalty_truth import violation
from scipy import sparse
from scipy.optimize import linprog, minimize
from sklearn import linear_model
from sklearn.model_selection import KFold
from truth import ROUTES, awkward_problem, problem, refit_errors, standardised

import shrinkpath as sp

CONCAVE = [(sp.MCP, truth.mcp), (sp.SCAD, truth.scad)]


def along(path, conditions, X, y, *settings, **options):
    return max(
        violation(conditions, X, y, coef, alpha, *settings, **options)
        for coef, alpha in zip(path.coef, path.values, strict=True)
    )


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("l1_ratio", [0, 0.4])
@pytest.mark.parametrize("standardize", [True, False])
def test_scattered_groups_are_optimal(route, l1_ratio, standardize):
    X, y = problem(route)
    labels = np.random.default_rng(0).permutation(X.shape[1]) // 4
    model = sp.GroupLasso(feature_groups=labels, l1_ratio=l1_ratio, standardize=standardize)
    path = model.path(X, y)
    assert along(path, truth.group, X, y, labels, l1_ratio, standardize=standardize) < 1e-10
    assert np.abs(path.coef[0]).max() < 1e-12 < np.abs(path.coef[1]).max()


def test_groups_are_optimal_with_ties_and_copies(seeds):
    for seed in seeds:
        rng, X, y = awkward_problem(seed, 30)
        labels, ratio = rng.integers(rng.integers(1, 9), size=X.shape[1]), rng.choice([0, 0, 0.5])
        alphas = [1, 0.3, 0.01, 1e-5, 0]
        path = sp.GroupLasso(alphas=alphas, feature_groups=labels, l1_ratio=ratio).path(X, y)
        assert along(path, truth.group, X, y, labels, ratio) < 1e-9, seed


def test_groups_agree_with_a_generic_solver():
    X, y = problem("summaries")
    Z, centred, scale = standardised(X, y)

    def objective(v):  # with a bound t on each group's norm
        return ((centred - Z @ v[:12]) ** 2).sum() / 2 + 0.3 * np.sqrt(3) * v[12:].sum()

    def room(v):
        return v[12:] - np.sqrt((v[:12].reshape(4, 3) ** 2).sum(axis=1) + 1e-14)

    cone = {"type": "ineq", "fun": room}
    found = minimize(objective, np.ones(16), constraints=cone, tol=1e-14, options={"maxiter": 999})
    coef = sp.GroupLasso(0.3, feature_groups=np.arange(12) // 3).fit(X, y).coef_
    assert_allclose(coef * scale, found.x[:12], atol=1e-4)


def test_groups_of_one_are_the_lasso_and_a_constant_changes_nothing():
    X, y = problem("summaries")
    assert_allclose(sp.GroupLasso().path(X, y).coef, sp.Lasso().path(X, y).coef)
    labels, wider = [0, 0, *range(1, 11)], np.column_stack((X, np.ones(80)))
    expected = sp.GroupLasso(0.1, feature_groups=labels).fit(X, y).coef_
    found = sp.GroupLasso(0.1, feature_groups=[*labels, 0]).fit(wider, y).coef_
    assert_allclose(found, [*expected, 0], atol=1e-12)


def test_a_group_may_be_wider_than_the_rows():
    X, y = problem("screened")
    labels = np.minimum(np.arange(3000) // 2, 20)
    assert along(sp.GroupLasso(feature_groups=labels).path(X, y), truth.group, X, y, labels) < 1e-10


def test_a_term_enters_whole_and_names_make_groups():
    X, y = problem("summaries")
    town = np.array(["p", "q", "r", "s"] * 20)
    frame = pl.DataFrame(X[:, :4], list("abcd")).with_columns(town=town, y=y + (town == "p"))
    used = sp.GroupLasso(formula="y ~ spline(a, 4) + town + b").path(frame).coef != 0
    assert set(used[:, :4].sum(axis=1)) == set(used[:, 4:8].sum(axis=1)) == {0, 4}
    by_name = sp.GroupLasso(0.5, feature_groups={"a": "x", "d": "x"}).fit(frame, "y")
    by_place = sp.GroupLasso(0.5, feature_groups=[7, 1, 2, 7, 3]).fit(frame, "y")
    assert_allclose(by_name.coef_, by_place.coef_, atol=1e-12)


def test_the_df_of_groups_is_the_divergence():
    X, y = problem("summaries")
    model = sp.GroupLasso(0.2, feature_groups=np.arange(12) // 3, l1_ratio=0.3)
    base, df = model.fit(X, y).predict(X), model.df_
    moved = [model.fit(X, y + 1e-6 * unit).predict(X) @ unit for unit in np.eye(80)]
    assert df + 1 == pytest.approx((moved - base).sum() / 1e-6, rel=1e-5)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(("make", "conditions"), CONCAVE)
@pytest.mark.parametrize("standardize", [True, False])
def test_concave_fits_are_stationary_whatever_the_grid(route, make, conditions, standardize):
    X, y = problem(route)
    options = {"standardize": standardize}
    path = make(**options).path(X, y)
    between = make(alphas=[*path.values[[60, 99]], *0.99 * path.values[::3]], **options).path(X, y)
    for fits in (path, between):
        assert along(fits, conditions, X, y, **options) < 1e-10
        for row in (len(fits) // 2, -2, -1):
            assert_allclose(
                make(fits.values[row], **options).fit(X, y).coef_, fits.coef[row], atol=1e-7
            )


@pytest.mark.parametrize(("make", "conditions"), CONCAVE)
def test_concave_fits_are_stationary_with_ties_and_copies(make, conditions, seeds):
    for seed in seeds:
        _, X, y = awkward_problem(seed, 30)
        path = make(alphas=[1, 0.3, 0.01, 1e-5, 0]).path(X, y)
        assert along(path, conditions, X, y) < 1e-9, seed


@pytest.mark.parametrize("make", [sp.MCP, sp.SCAD])
def test_a_large_gamma_gives_the_lasso(make):
    X, y = problem("wide")
    assert_allclose(make(0.1, gamma=1e9).fit(X, y).coef_, sp.Lasso(0.1).fit(X, y).coef_, atol=1e-7)


def test_orthonormal_columns_are_thresholded():
    X = np.random.default_rng(0).standard_normal((50, 20))
    X, z = np.sqrt(50) * np.linalg.qr(X - X.mean(axis=0)).Q, np.linspace(-5, 4.5, 20)
    soft = np.sign(z) * np.maximum(np.abs(z) - 1, 0)
    assert_allclose(
        sp.MCP(1).fit(X, X @ z).coef_, np.where(np.abs(z) > 3, z, 1.5 * soft), atol=1e-12
    )
    scad = np.select(
        [np.abs(z) <= 2, np.abs(z) <= 3.7], [soft, (2.7 * z - 3.7 * np.sign(z)) / 1.7], z
    )
    assert_allclose(sp.SCAD(1).fit(X, X @ z).coef_, scad, atol=1e-12)


def test_a_convex_mcp_is_the_limit_of_reweighted_lassos():
    X, y = problem("summaries")
    Z, centred, scale = standardised(X, y)
    assert np.linalg.eigvalsh(Z.T @ Z)[0] > 1 / 8
    Z, centred, b = np.sqrt(80) * Z, np.sqrt(80) * centred, np.zeros(12)
    for _ in range(60):
        weights = np.maximum(1 - np.abs(b) / (8 * 0.3), 1e-10)
        b = linear_model.Lasso(0.3, tol=1e-12).fit(Z / weights, centred).coef_ / weights
    assert_allclose(sp.MCP(0.3, gamma=8).fit(X, y).coef_ * scale, b, atol=1e-6)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("gamma", [0, 1, 2])
def test_adaptive_weights_come_from_the_first_fit(route, gamma):
    X, y = problem(route)
    Z, centred, _ = standardised(X, y)
    ridge = 0.25 * np.eye(len(y))
    wide = X.shape[1] > len(y)
    first = (
        np.linalg.solve(Z @ Z.T + ridge, centred) @ Z if wide else np.linalg.lstsq(Z, centred)[0]
    )
    path = sp.AdaptiveLasso(gamma=gamma).path(X, y)
    assert along(path, truth.weighted_lasso, X, y, np.abs(first) ** -gamma) < 1e-8


def test_adaptive_weights_find_nothing_in_noise():
    rng, ratios = np.random.default_rng(0), []
    for _ in range(5):
        X, y = rng.standard_normal((80, 300)), rng.standard_normal(80)
        ratios.append(sp.AdaptiveLasso().fit(X, y).cv_.mean.min() / y.var())
    assert np.mean(ratios) > 0.95


def check_dantzig(X, y, alphas, **options):
    Z, centred, scale = standardised(X, y, **options)
    both, target, size = np.hstack((Z.T @ Z, -Z.T @ Z)), centred @ Z, np.linalg.norm(centred) or 1
    path = sp.Dantzig(alphas=alphas, **options).path(X, y)
    for alpha, b in zip(path.values, path.coef * scale, strict=True):
        assert np.abs((centred - Z @ b) @ Z).max() <= alpha + 1e-10 * size
        limits = np.vstack((both, -both)), np.concatenate((alpha + target, alpha - target))
        assert np.abs(b).sum() == pytest.approx(
            linprog(np.ones(2 * len(b)), *limits).fun, 1e-6, 1e-9
        )


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("standardize", [True, False])
def test_dantzig_solves_its_linear_programme(route, standardize):
    X, y = problem(route)
    check_dantzig(X[:, :150], y, [100, 1, 0.2, 0.01], standardize=standardize)


def test_dantzig_with_ties_and_copies(seeds):
    for seed in seeds:
        try:
            check_dantzig(*awkward_problem(seed, 30)[1:], [0.5, 0.02, 0])
        except Exception as error:
            raise AssertionError(seed) from error


MODELS = [
    lambda p, **given: sp.GroupLasso(feature_groups=np.arange(p) // 3, **given),
    *(
        lambda p, make=make, **given: make(**given)
        for make in (sp.MCP, sp.SCAD, sp.AdaptiveLasso, sp.Dantzig)
    ),
]


@pytest.mark.parametrize("make", MODELS)
@pytest.mark.parametrize("route", ["summaries", "wide"])
def test_tuning_equals_refitting(make, route):
    X, y = problem(route)
    p, folds = X.shape[1], list(KFold(4).split(X))
    model = make(p, cv=folds).fit(X, y)
    errors = refit_errors(make(p, alpha=model.alpha_), X, y, folds)
    assert model.cv_.mean.min() == pytest.approx(errors.mean(), rel=1e-8)


@pytest.mark.parametrize("make", MODELS)
def test_sparse_and_streamed_input(make):
    X = sparse.random(200, 900, density=0.05, random_state=0, format="csr")
    y = X[:, :5] @ np.arange(-2, 3) + 0.1 * np.random.default_rng(0).standard_normal(200)
    found, expected = (make(900, alpha=0.01).fit(data, y).coef_ for data in (X, X.toarray()))
    assert expected.any()
    assert_allclose(found, expected, atol=1e-9)
    X, y = streams.numbers()
    frame = pl.DataFrame(X).with_columns(y=y)
    streams.assert_same_model(make(5).fit(frame.lazy(), "y"), make(5).fit(frame, "y"))


def test_large_sparse_input_is_never_made_dense():
    rng = np.random.default_rng(0)
    X = sparse.random_array((4000, 9000), density=0.003, format="csc", rng=rng)
    y = X[:, :30] @ rng.standard_normal(30) + 0.1 * rng.standard_normal(4000)
    mean, labels, live = X.mean(axis=0), np.arange(9000) // 3, np.diff(X.indptr) > 0
    scale = np.sqrt((X * X).mean(axis=0) - mean**2)[live]
    for model, conditions, settings in [
        (sp.GroupLasso(0.003, feature_groups=labels), truth.group, [labels]),
        (sp.MCP(0.004), truth.mcp, []),
    ]:
        gradient = ((y - model.fit(X, y).predict(X)) @ X)[live] / 4000 / scale
        assert conditions(model.coef_[live] * scale, gradient, live, model.alpha, *settings) < 1e-11


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (sp.GroupLasso(feature_groups=[0, 1]), "each of 12 inputs"),
        (sp.GroupLasso(feature_groups=3), "for each input"),
        (sp.GroupLasso(feature_groups=[[0, 1], [2]]), "for each input"),
        (sp.GroupLasso(l1_ratio=2), "l1_ratio"),
        (sp.MCP(gamma=1), "above 1"),
        (sp.SCAD(gamma=2), "above 2"),
        (sp.AdaptiveLasso(gamma=-1), "gamma"),
        (sp.Dantzig(1, alphas=[1]), "only one"),
    ],
)
def test_bad_parameters_are_refused(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*problem("summaries"))


def test_a_group_may_mix_very_long_and_very_short_columns():
    X, y = problem("summaries")
    X, labels = X * 10.0 ** (np.arange(12) % 7 - 3), np.arange(12) // 5
    path = sp.GroupLasso(feature_groups=labels, standardize=False).path(X, y)
    assert along(path, truth.group, X, y, labels, standardize=False) < 1e-11 * X.std(axis=0).max()
