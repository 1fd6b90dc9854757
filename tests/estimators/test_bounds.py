"""Bounds on coefficients, against SciPy and the optimality conditions."""

import numpy as np
import polars as pl
import pytest
import streams
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import lsq_linear, nnls
from truth import ROUTES, awkward_problem, problem, refit_errors, standardised

import shrinkpath as sp


def violation(X, y, coef, bounds, l1=0.0, l2=0.0):
    """How far a proximal gradient step moves the fit, relative to the size of y."""
    Z, y, scale = standardised(X, y)
    live, b = Z.any(axis=0), coef * scale
    z = b + (y - Z @ b) @ Z - l2 * b
    step = np.clip(np.sign(z) * np.maximum(np.abs(z) - l1, 0), *(bounds * scale)) - b
    assert ((bounds[0] <= coef) & (coef <= bounds[1]))[live].all()
    return np.abs(step[live]).max(initial=0) / (np.linalg.norm(y) or 1)


def random_bounds(rng, p):
    pairs = [(-np.inf, np.inf), (0, np.inf), (-np.inf, 0), (-0.1, 0.3), (0.01, 0.2), (-2, -0.02)]
    bounds = np.array([*pairs, (0, 0)])[rng.integers(7, size=p)]
    bounds[30:] = bounds[30:].clip([-np.inf, 0], [0, np.inf])
    return bounds.T, dict(enumerate(map(tuple, bounds)))


def violations(X, y, bounds, alpha, given):
    n = len(y)
    return [
        violation(X, y, model.fit(X, y).coef_, bounds, l1, l2)
        for model, l1, l2 in [
            (sp.LeastSquares(bounds=given), 0, 0),
            (sp.Ridge(alpha * n, bounds=given), 0, alpha),
            (sp.Lasso(alpha, bounds=given), alpha, 0),
            (sp.ElasticNet(alpha, bounds=given), alpha / 2, alpha / 2),
        ]
    ]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("pair", [None, (0, np.inf), (-np.inf, 0), (-0.01, 0.02)])
def test_fits_are_optimal(route, pair):
    X, y = problem(route)
    bounds, given = random_bounds(np.random.default_rng(0), X.shape[1])
    bounds = bounds if pair is None else np.array(pair)[:, None]
    assert max(violations(X, y, bounds, 0.05, pair or given)) < 1e-9


def test_fits_are_optimal_with_ties_and_copies(seeds):
    for seed in seeds:
        rng, X, y = awkward_problem(seed, 20)
        bounds, given = random_bounds(rng, X.shape[1])
        assert max(violations(X, y, bounds, 10 ** rng.uniform(-3, 0), given)) < 1e-9, seed


def test_least_squares_agrees_with_scipy():
    X, y = problem("summaries")
    model = sp.LeastSquares(bounds=(0, None), fit_intercept=False).fit(X, y)
    assert_allclose(model.coef_, nnls(X, y)[0], atol=1e-10)
    Y = np.column_stack((y, -y))
    model = sp.LeastSquares(bounds=(-0.1, 0.2)).fit(X, Y)
    for coef, column in zip(model.coef_, Y.T, strict=True):
        truth = lsq_linear(X - X.mean(0), column - column.mean(), (-0.1, 0.2), "bvls", 1e-14)
        assert_allclose(coef, truth.x, atol=1e-10)
    assert_allclose(model.r2_, 1 - ((Y - model.predict(X)) ** 2).mean(0) / Y.var(0))


def test_bounded_least_squares_has_no_tests():
    X, y = problem("summaries")
    model = sp.LeastSquares(bounds=(0, None)).fit(X, y)
    assert np.isnan(model.p_values_).all()
    assert "do not hold" in str(model.summary())
    assert "equally well" not in str(model.summary())
    for ask in (model.conf_int, lambda: model.f_test([0]), lambda: model.predict_interval(X)):
        with pytest.raises(ValueError, match="bounds"):
            ask()


def test_positive_is_a_case():
    X, y = problem("wide")
    assert (
        sp.Lasso(bounds=(0, None)).path(X, y).coef == sp.Lasso(positive=True).path(X, y).coef
    ).all()


@pytest.mark.parametrize("make", [sp.Ridge, sp.Lasso, sp.ElasticNet])
def test_tuning_equals_refitting_and_survives_saving(make, tmp_path):
    X, y = problem("summaries")
    folds = [(np.arange(80) % 4 != k, np.arange(80) % 4 == k) for k in range(4)]
    model = make(bounds=(-0.1, 0.2), cv=folds).fit(X, y)
    errors = refit_errors(make(model.alpha_, bounds=(-0.1, 0.2)), X, y, folds)
    assert model.cv_.mean.min() == pytest.approx(errors.mean(), rel=1e-9)
    model.save(tmp_path / "model.json")
    assert "from -0.1 to 0.2" in str(sp.load(tmp_path / "model.json").summary())


def test_kept_relaxed_and_named_columns_stay_within_bounds():
    X, y = problem("summaries")
    frame = pl.DataFrame(X, list("abcdefghijkl")).with_columns(y=y, town=np.array(["p", "q"] * 40))
    bounds = {"a": (None, 0.1), "b": (-0.05, 0), "town": (0.5, 1)}
    for options in ({"keep": ["a"]}, {"relax": True, "gamma": 0}, {"penalty_factor": {"a": 0}}):
        coef = sp.Lasso(0.01, bounds=bounds, **options).fit(frame, "y").coef_
        assert_allclose(coef[:2], [0.1, -0.05])
        assert ((coef[-2:] >= 0.5) & (coef[-2:] <= 1)).all()
    assert sp.Lasso(1e3, bounds=bounds, keep=["a"]).fit(frame, "y").coef_[0] == pytest.approx(0.1)


def test_sparse_and_streamed_input():
    rng = np.random.default_rng(0)
    X = sparse.random(200, 900, density=0.05, random_state=0, format="csr")
    y = X[:, :5] @ np.arange(-2, 3) + 0.1 * rng.standard_normal(200)
    coef = sp.Lasso(0.01, bounds=(-1, 0.5)).fit(X, y).coef_
    assert violation(X.toarray(), y, coef, np.array([[-1], [0.5]]), 0.01) < 1e-10
    X, y = streams.numbers()
    frame = pl.DataFrame(X).with_columns(y=y)
    for make in (sp.LeastSquares, sp.Ridge, sp.Lasso):
        found, expected = (make(bounds=(0, 0.7)).fit(data, "y") for data in (frame.lazy(), frame))
        streams.assert_same_model(found, expected)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (sp.Lasso(bounds=(1, 0)), "low <= high"),
        (sp.Lasso(bounds=(np.nan, 0)), "low <= high"),
        (sp.Lasso(bounds={0: 3}), r"bounds\[0\]"),
        (sp.Lasso(bounds={"nope": (0, 1)}), "nope"),
        (sp.Lasso(bounds=(0, 1), positive=True), "only one"),
        (sp.Lasso(bounds=(0, 1), fraction=0.5), "only one"),
        (sp.Ridge(bounds=(0, 1), df=2), "only one"),
        (sp.LeastSquares(bounds=(0, 1), covariance="hc3"), "no standard errors"),
    ],
)
def test_bad_bounds_are_refused(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*problem("summaries"))


def test_a_column_that_is_left_out_cannot_be_bounded_away_from_zero():
    X = np.random.default_rng(0).standard_normal((30, 3))
    with pytest.raises(ValueError, match="holds 'x1' at 0"):
        sp.Lasso(0.1, bounds=(0.5, None), penalty_factor=[1, np.inf, 1]).fit(X, X[:, 0])
