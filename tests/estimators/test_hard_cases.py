"""Inputs on which regression software often goes wrong, for every method that they concern."""

import itertools
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.random import default_rng
from numpy.testing import assert_allclose, assert_array_equal
from references import folds_of
from scipy.optimize import nnls
from sklearn.base import clone
from sklearn.model_selection import KFold
from truth import ROUTES, least_squares_fit, optimality_gap, problem, refit_errors

import shrinkpath as sp

FIXED = [
    sp.LeastSquares(),
    sp.Ridge(2.0),
    sp.Lasso(0.1),
    sp.Lasso(0.1, relax=True, cv=3),
    sp.ElasticNet(0.1),
    sp.LAR(2),
    sp.LAR(2, lasso=True),
    sp.BestSubset(2),
    sp.ForwardStepwise(2),
    sp.BackwardStepwise(2),
    sp.Stepwise(),
    sp.ForwardStagewise(5),
    sp.ForwardStagewise(2, step=0),
    sp.Bridge(0.1, q=1.5),
    sp.Bridge(0.1, q=0.5),
    sp.PCR(2),
    sp.PLS(2),
    sp.BayesianRidge(),
]
TUNED = [
    sp.Ridge(),
    sp.Lasso(),
    sp.Lasso(relax=True),
    sp.ElasticNet(),
    sp.LAR(),
    sp.BestSubset(max_k=2),
    sp.ForwardStepwise(),
    sp.BackwardStepwise(),
    sp.ForwardStagewise(),
    sp.Bridge(q=1.5),
    sp.PCR(),
    sp.PLS(),
]
SAMPLED = [sp.BayesianLasso()]
NEEDS_SAMPLE_SIZE = (sp.Stepwise, sp.BayesianRidge, sp.BayesianLasso)
SLOW_WHEN_WIDE = (sp.BestSubset, sp.Stepwise, sp.Bridge, sp.BayesianLasso)
NEEDS_TALL = (sp.BackwardStepwise,)

every_method = pytest.mark.parametrize("model", FIXED + TUNED + SAMPLED, ids=repr, indirect=True)
exact_methods = pytest.mark.parametrize("model", FIXED + TUNED, ids=repr, indirect=True)
tuned_methods = pytest.mark.parametrize("model", TUNED, ids=repr, indirect=True)
F = np.array(list(itertools.product([-1.0, 1.0], repeat=4)))


def on_routes(models):
    """Each model with each route that it can take."""
    cases = [
        (model, route)
        for model in models
        for route in ROUTES
        if route in ROUTES[:2] or not isinstance(model, NEEDS_TALL)
        if route != "screened" or not isinstance(model, SLOW_WHEN_WIDE)
    ]
    return pytest.mark.parametrize(("model", "route"), cases, ids=repr, indirect=["model"])


@pytest.fixture
def model(request):
    return clone(request.param)


def base(seed):
    rng = default_rng(seed)
    X = rng.standard_normal((60, 6))
    return rng, X, X @ [3, -2, 1.5, 0, 0, 0] + rng.standard_normal(60)


def fitted(model, X, y, weights=None):
    return model.fit(X, y, weights).predict(X)


def assert_same(actual, expected, tolerance=1e-8):
    assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def raw(estimator, *args, **options):
    return estimator(*args, standardize=False, **options)


@on_routes(FIXED + TUNED)
def test_constant_columns(model, route):
    X, y = problem(route)
    expected = fitted(model, X, y)
    padded = np.insert(X, [2, 2], [0.1, 0.0], axis=1)
    assert_same(fitted(model, padded, y), expected)
    assert not model.coef_[2:4].any()
    assert not {2, 3} & set(model.selected_)


def test_copied_columns():
    _, X, y = base(2)
    X[:, 3], X[:, 4] = X[:, 0], -X[:, 1]
    for model in (sp.LeastSquares(), sp.Lasso(0.05), sp.Lasso(), sp.LAR(), sp.LAR(3)):
        assert_same(fitted(model, X, y), fitted(model, X[:, [0, 1, 2, 5]], y))
    assert sp.LeastSquares().fit(X, y).rank_ == 4
    for model in (sp.Ridge(1.0), sp.Ridge(), sp.ElasticNet(0.05), sp.ElasticNet()):
        b = model.fit(X, y).coef_
        assert_same(b[3:5], [b[0], -b[1]])
    for model in (sp.BestSubset(), sp.ForwardStepwise(), sp.BackwardStepwise()):
        used = model.path(X, y).coef != 0
        assert not (used[:, [0, 1]] & used[:, [3, 4]]).any()


def test_a_full_set_of_dummies():
    _, X, y = base(3)
    group = np.arange(60) % 3
    X, y = np.c_[np.eye(3)[group], X], y + 4 * group
    assert sp.LeastSquares().fit(X, y).rank_ == 8
    best = sp.BestSubset(5).fit(X, y)
    assert best.selected_[2:] == [3, 4, 5]
    assert ((y - best.predict(X)) ** 2).sum() == pytest.approx(50.045857, abs=1e-6)
    for model in (sp.LAR(99), sp.Lasso(0), sp.Ridge(0), sp.PCR(9), sp.PLS(9), sp.ElasticNet(0)):
        assert_same(fitted(model, X, y), least_squares_fit(X, y))


def test_exact_ties():
    y = F @ [2, 2, -2, 1] + F[:, 0] * F[:, 1]
    assert_same(sp.Lasso(0.5).fit(F, y).coef_, [1.5, 1.5, -1.5, 0.5])
    for model in (sp.LAR(), sp.LAR(lasso=True)):
        path = model.path(F, y)
        assert path.moves == ["+x0", "+x1", "+x2", "+x3"]
        assert_same(path.details["alpha"], [2, 2, 2, 1, 0])
    for model in (sp.LAR(), sp.ForwardStagewise(), sp.ForwardStagewise(step=0), sp.BestSubset()):
        assert_same(model.path(F, y).coef[-1], [2, 2, -2, 1])
    assert (
        sp.BestSubset(2).fit(F, y).selected_ == sp.ForwardStepwise(2).fit(F, y).selected_ == [0, 1]
    )


@on_routes(FIXED + TUNED + SAMPLED)
def test_a_constant_response(model, route):
    X, y = problem(route)
    model.fit(X, np.full(len(y), 2.5))
    assert not model.coef_.any()
    assert model.intercept_ == 2.5
    assert "2.5" in model.summary()


def test_the_smallest_shapes():
    X, y = [[1], [2], [3], [4]], [1, 3, 2, 6]
    model = sp.LeastSquares().fit(X, y)
    assert (model.coef_[0], model.intercept_) == pytest.approx((1.4, -0.5))
    assert raw(sp.Lasso, 0.5).fit(X, y).coef_[0] == pytest.approx(1)
    for model in (sp.LeastSquares(), sp.LAR(1), sp.BestSubset(1), sp.PLS(1), sp.Ridge(0)):
        assert_same(fitted(model, X[:2], y[:2]), y[:2])


@every_method
def test_one_row(model):
    try:
        model.fit([[1.0, 2.0]], [3.0])
    except ValueError as error:
        assert "1 sample" in str(error) or "n = 1" in str(error)
    else:
        assert model.predict([[5.0, 9.0]]) == [3.0]


def test_more_columns_than_rows():
    rng = default_rng(7)
    X = rng.standard_normal((15, 30))
    y = X[:, :3] @ [3, -2, 1.5] + rng.standard_normal(15)
    for model in (sp.LAR(), sp.ForwardStepwise()):
        path = model.path(X, y)
        assert np.count_nonzero(path.coef[-1]) == 14
        assert path.rss[-1] < 1e-20
    best = sp.BestSubset(3).fit(X, y)
    assert (best.selected_, best.rss_) == ([0, 1, 2], pytest.approx(8.449850, abs=1e-6))
    for model in (sp.BackwardStepwise(), sp.Lasso(criterion="cp")):
        with pytest.raises(ValueError, match=r"n = 15.*p = 30"):
            model.fit(X, y)


@on_routes(FIXED + TUNED)
def test_units_and_column_order(model, route):
    X, y = problem(route)
    expected, selected = fitted(model, X, y), model.selected_
    units = np.resize([1e-8, 1, 1e8, 1, 1e-4, 1e4], X.shape[1])
    assert_same(fitted(model, X * units, y), expected)
    assert model.selected_ == selected
    assert_same(fitted(model, X[:, ::-1], y), expected)


def test_least_squares_in_mixed_units():
    _, X, y = base(8)
    model = sp.LeastSquares().fit(X * [1e-8, 1, 1e8, 1, 1e-4, 1e4], y)
    assert (model.rank_, model.r2_) == (6, pytest.approx(0.918685, abs=1e-6))
    assert_same(model.t_, sp.LeastSquares().fit(X, y).t_)


@on_routes([m for m in FIXED + TUNED + SAMPLED if not isinstance(m, sp.ElasticNet)])
@pytest.mark.parametrize("factor", [1e-10, 1e10])
def test_a_tiny_or_huge_response(model, route, factor):
    X, y = problem(route)
    expected = model.fit(X, y).coef_
    if isinstance(model, sp.Lasso | sp.Bridge) and model.alpha:
        model.set_params(alpha=model.alpha * factor ** (2 - getattr(model, "q", 1)))
    scaled = model.fit(X, y * factor).coef_ / factor
    if isinstance(model, sp.BayesianLasso):  # rounding sends the chain another way
        assert np.abs((scaled - expected) * X.std(axis=0)).max() < 0.2 * y.std()
    else:
        assert_same(scaled * X.std(axis=0), expected * X.std(axis=0), 1e-7)
        assert_array_equal(scaled != 0, expected != 0)


@exact_methods
@pytest.mark.parametrize("columns", [6, 80])
def test_large_offsets(model, columns):
    rng, X, y = base(10)
    if not isinstance(model, NEEDS_TALL):
        X = np.c_[X, rng.standard_normal((60, columns - 6))]
    shifted = X + 1e9 * (np.arange(X.shape[1]) == 0)
    expected = model.fit(X, y).coef_
    assert_allclose(model.fit(shifted, y + 1e9).coef_, expected, atol=1e-6)


def test_a_raw_polynomial():
    X, c = np.arange(31.0)[:, None] ** np.arange(1, 8), (-0.1) ** np.arange(1, 8)
    y = 1 + X @ c
    full = (sp.BestSubset(7), sp.ForwardStepwise(7), sp.BackwardStepwise(7), sp.PCR(7), sp.PLS(7))
    for model in (sp.LeastSquares(), sp.LAR(99), sp.Lasso(0), sp.Ridge(0), *full):
        assert_allclose(model.fit(X, y).coef_, c, rtol=1e-6, err_msg=repr(model))
    best = sp.BestSubset(6).fit(X, y)
    assert (best.selected_, best.rss_) == ([0, 1, 3, 4, 5, 6], pytest.approx(1.08653e-4, rel=1e-5))


@every_method
def test_narrow_types(model):
    rng = default_rng(12)
    X = (rng.standard_normal((2000, 3)) * [1, 1e3, 1e-2] + [1e4, 0, 0]).astype("f4")
    y = (X.astype(float) @ [1, 1e-3, 100] - 1e4 + rng.standard_normal(2000)).astype("f4")
    levels = rng.integers(0, 256, (200, 3)).astype("u1")
    counts = levels @ [1, -2, 0] + rng.integers(0, 50, 200)
    for inputs, response in ((X, y), (levels, counts), (levels > 99, counts), (X.tolist(), y)):
        expected = fitted(model, np.array(inputs, float), response.astype(float))
        assert_same(fitted(model, inputs, response), expected, 1e-10)


def test_nearly_collinear_columns():
    rng, X, _ = base(13)
    X = rng.standard_normal((60, 1)) + 0.01 * X
    y = 100 * (X[:, 0] - X[:, 1]) + 0.1 * rng.standard_normal(60)
    expected = [98.14235, -98.02517, 0, 0.11042, 0, -0.23001]
    assert_allclose(raw(sp.Lasso, 1e-4).fit(X, y).coef_, expected, atol=1e-5)
    coef = raw(sp.ElasticNet, 1e-4).fit(X, y).coef_
    assert optimality_gap(X, y, coef, 1e-4, 0.5, standardize=False) < 1e-11
    assert_same(
        raw(sp.ForwardStagewise, step=0).path(X, y).predict(X)[:, -1], least_squares_fit(X, y)
    )


def test_coefficients_that_cross_zero():
    for seed in range(100):
        rng = default_rng(seed)
        X = rng.standard_normal((40, 8)) @ rng.standard_normal((8, 8))
        y = X @ rng.standard_normal(8) + rng.standard_normal(40)
        lar, lasso = raw(sp.LAR).path(X, y), raw(sp.LAR, lasso=True).path(X, y)
        assert len(lar) == 9
        assert_same(lar.predict(X)[:, -1], least_squares_fit(X, y))
        assert_same(lasso.coef[-1], lar.coef[-1])
        if seed == 14:
            assert lar.rss[-1] == pytest.approx(34.409318, abs=1e-6)
            assert any(move[0] == "-" for move in lasso.moves)


def test_a_pair_useful_only_together():
    rng = default_rng(15)
    X = rng.standard_normal((60, 12))
    y = X[:, 1].copy()
    X[:, 1] = X[:, 0] + 0.05 * y
    X[:, 2:5] += y[:, None]
    y = y + 0.01 * rng.standard_normal(60)
    best, forward = sp.BestSubset(2).fit(X, y), sp.ForwardStepwise(2).fit(X, y)
    assert (best.selected_, best.rss_) == ([0, 1], pytest.approx(0.004010, abs=1e-6))
    assert (forward.selected_, forward.rss_) == ([2, 4], pytest.approx(20.198388, abs=1e-6))


@pytest.mark.parametrize("criterion", ["cv", "loo", "gcv", "aic", "bic", "cp"])
@pytest.mark.parametrize(
    "estimator", [sp.Lasso, sp.LAR, sp.BestSubset, sp.ForwardStepwise, sp.BackwardStepwise]
)
def test_an_exact_fit(estimator, criterion):
    _, X, _ = base(16)
    y = 1 + X @ [3, -2, 1.5, 0, 0, 0]
    model = estimator(criterion=criterion).fit(X, y)
    assert model.selected_ == [0, 1, 2]
    assert (model.path_.rss >= 0).all()
    assert not np.isnan(model.cv_.mean).any()
    assert_same(model.predict(X), y)


def test_components_run_out():
    y = F @ [4, 3, 2, 1] + F[:, 0] * F[:, 1]
    for count in (1, 2, 3, 4):
        assert_same(sp.PLS(count).fit(F, y).coef_, [4, 3, 2, 1])
    rng = default_rng(17)
    X = rng.standard_normal((30, 2)) @ rng.standard_normal((2, 6))
    y = X[:, 0] + rng.standard_normal(30)
    for model in (sp.PCR(5).fit(X, y), sp.PLS(5).fit(X, y)):
        assert (model.n_components_, model.rss_) == (2, pytest.approx(32.377263, abs=1e-6))


@pytest.mark.parametrize("route", ROUTES)
def test_the_ends_of_the_penalty_range(route):
    X, y = problem(route)
    for estimator in (sp.Ridge, sp.Lasso, sp.ElasticNet):
        assert_same(fitted(estimator(0), X, y), least_squares_fit(X, y))
    ridge = sp.Ridge(0.3 * len(y)).fit(X, y).coef_
    assert_same(sp.ElasticNet(0.3, l1_ratio=0).fit(X, y).coef_, ridge)
    assert np.isfinite(sp.ElasticNet(l1_ratio=0).path(X, y).values).all()
    for model in (sp.Lasso(), sp.ElasticNet()):
        path = model.path(X, y)
        assert not path.coef[0].any()
        assert path.coef[1].any()
        assert not model.set_params(alpha=path.values[0]).fit(X, y).coef_.any()
        assert not model.set_params(alpha=1e300).fit(X, y).coef_.any()


def test_penalty_factors_and_sign_limits():
    _, X, y = base(19)
    factors = np.array([1, 1, 1, 0, 0, 3])
    path = sp.Lasso(penalty_factor=factors).path(X, y)
    assert optimality_gap(X, y, path.coef, path.values, factors=factors) < 1e-12
    assert_same(path.predict(X)[:, 0], least_squares_fit(X[:, 3:5], y))
    for estimator in (sp.Lasso, sp.ElasticNet, sp.Ridge):
        without = fitted(estimator(0.1), X[:, 1:], y)
        assert_same(fitted(estimator(0.1, penalty_factor=[np.inf, *[1] * 5]), X, y), without)
        assert_same(fitted(estimator(penalty_factor=[0] * 6), X, y), least_squares_fit(X, y))
    expected = nnls(X - X.mean(axis=0), y - y.mean())[0]
    assert_same(sp.Lasso(0, positive=True).fit(X, y).coef_, expected)


@on_routes([m for m in FIXED + TUNED if not isinstance(m, NEEDS_SAMPLE_SIZE)])
def test_weights_are_repeated_rows(model, route):
    X, y = problem(route)
    weights = default_rng(20).integers(0, 4, len(y))
    y[weights == 0] = 1e6
    rows = np.repeat(np.arange(len(y)), weights)

    def fit(X, y, weights, folds):
        splits = {"cv": [(folds != k, folds == k) for k in range(4)]}
        return clone(model).set_params(**splits if hasattr(model, "cv") else {}).fit(X, y, weights)

    weighted = fit(X, y, weights, np.arange(len(y)) % 4)
    others = [fit(X[rows], y[rows], None, rows % 4)]
    if not isinstance(model, sp.Ridge):
        others.append(fit(X, y, weights * 1e9, np.arange(len(y)) % 4))
    for other in others:
        assert_same(weighted.predict(X), other.predict(X))
        if hasattr(other, "cv_"):
            assert_same(weighted.cv_.values, other.cv_.values)
            assert_same(weighted.cv_.mean, other.cv_.mean, 1e-7)


def test_scaling_never_sees_held_out_rows():
    _, X, y = base(21)
    X[0, 0] = 200
    curve = sp.Lasso(alphas=[0.5, 0.1], cv=folds_of(y, 5)).fit(X, y).cv_
    assert_allclose(curve.mean, [2928.739, 4766.798], atol=1e-3)


@on_routes([m for m in TUNED if not getattr(m, "relax", False)])
def test_cross_validation_equals_refitting(model, route):
    X, y = problem(route)
    X[0, 0] += 200 * X[:, 0].std()
    folds = folds_of(y, 5)
    curve = model.set_params(cv=folds).fit(X, y).cv_
    for row in (1, len(curve.values) // 2):
        value = curve.values[row]
        model.set_params(**{model.path_.parameter: value if value % 1 else int(value)})
        errors = refit_errors(clone(model), X, y, folds)
        assert curve.mean[row] == pytest.approx(
            np.average(errors, weights=[len(test) for _, test in folds]), rel=1e-7
        )


@tuned_methods
@pytest.mark.parametrize("criterion", ["cv", "loo"])
def test_degenerate_only_inside_a_fold(model, criterion):
    _, X, y = base(22)
    X[:, 5] = np.arange(60) == 7
    for response in (y, X[:, 5]):
        assert np.isfinite(model.set_params(criterion=criterion).fit(X, response).cv_.mean).all()


def test_leave_one_out_at_leverage_one():
    _, X, y = base(22)
    X[:, 5] = np.arange(60) == 7
    curve = raw(sp.Ridge, alphas=[1e-12], criterion="loo").fit(X, y).cv_
    assert curve.mean[0] == pytest.approx(1.002276, abs=1e-6)


@tuned_methods
def test_splitters_and_rules(model):
    _, X, y = base(23)
    splitter = KFold(5, shuffle=True, random_state=1)
    expected = model.set_params(cv=splitter).fit(X, y).cv_.mean
    for cv in (splitter.split(X), list(splitter.split(X))):
        assert_array_equal(model.set_params(cv=cv).fit(X, y).cv_.mean, expected)
    lowest = model.df_
    assert model.set_params(rule="1se").fit(X, y).df_ <= lowest


def test_the_order_of_a_grid_is_immaterial():
    _, X, y = base(23)
    grid = [0.01, 1, 0.3, 0.1, 0.03]
    first, second = (sp.Lasso(alphas=g, rule="1se").fit(X, y) for g in (grid, sorted(grid)))
    assert first.alpha_ == second.alpha_ >= first.cv_.best
    assert sp.BackwardStepwise().fit(X[:, :3], y).selected_ == [0, 1, 2]


@every_method
def test_odd_layouts_and_untouched_inputs(model, tmp_path):
    _, X, y = base(24)
    weights = 1.0 + np.arange(60) % 2
    expected = fitted(model, X, y, weights)
    np.save(tmp_path / "X.npy", X)
    mapped, strided = np.load(tmp_path / "X.npy", mmap_mode="r"), np.repeat(X, 2, axis=1)[:, ::2]
    for inputs in (mapped, np.asfortranarray(X), strided, X):
        for array in (inputs, y, weights):
            array.flags.writeable = False
        assert_same(fitted(model, inputs, y, weights), expected, 1e-12)
    assert_array_equal(np.c_[X, y], np.c_[base(24)[1:]])


@on_routes(FIXED + TUNED + SAMPLED)
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_cell_is_named(model, route, bad):
    X, y = problem(route)
    X[[9, 20], 4] = bad
    with pytest.raises(ValueError, match=r"(?i)column 4.*row 9"):
        model.fit(X, y)


@every_method
def test_other_invalid_data(model):
    _, X, y = base(26)
    for arguments, message in (
        ((X, y[1:]), "59"),
        ((X[:0], y[:0]), "no rows"),
        ((X, np.where(np.arange(60) == 5, np.nan, y)), "row 5"),
        ((X, y, -np.ones(60)), "sample_weight"),
        ((X, y, np.zeros(60)), "sample_weight"),
        ((np.where(np.eye(60, 6) > 0, "text", X), y), "text"),
    ):
        with pytest.raises(ValueError, match=message):
            model.fit(*arguments)


@pytest.mark.parametrize(
    ("invalid", "message"),
    [
        (sp.Lasso(-1), "alpha"),
        (sp.Ridge(np.nan), "alpha"),
        (sp.Ridge(alphas=[1, -1]), "alphas"),
        (sp.Ridge(alphas=range(10**9)), "limit"),
        (sp.Ridge(df=7), "df"),
        (sp.Ridge(1, df=2), "only one"),
        (sp.Lasso(fraction=2), "fraction"),
        (sp.ElasticNet(l1_ratio=1.5), "l1_ratio"),
        (sp.ElasticNet(l1_ratio=[]), "l1_ratio"),
        (sp.LAR(1.5), "n_steps"),
        (sp.BestSubset(7), "k"),
        (sp.Lasso(cv=61), "61 folds"),
        (sp.Lasso(criterion="aicc"), "criterion"),
        (sp.Lasso(criterion="aic", rule="1se"), "standard error"),
        (sp.Lasso(keep=[6]), "keep"),
        (sp.Lasso(n_jobs=0), "n_jobs"),
        (sp.Lasso(standardize="no"), "standardize"),
        (sp.Lasso(random_state="seed"), "random_state"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_parameters(invalid, message):
    with pytest.raises(ValueError, match=message):
        invalid.fit(*base(26)[1:])


@every_method
def test_units_and_names(model):
    _, X, y = base(27)
    frame = pd.DataFrame(X + 5, columns=list("abcdef"))
    expected = fitted(model, frame, y)
    assert_same((X + 5) @ model.coef_ + model.intercept_, expected)
    assert_same(model.predict(frame.iloc[:, ::-1]), expected)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(frame), expected)
    with pytest.raises(ValueError, match="'c'"):
        model.predict(frame.drop(columns="c"))


def peak_memory(model, X, y):
    model.fit(X[:40, :5], y[:40])  # compiling is not part of the fit
    tracemalloc.start()
    try:
        model.fit(X, y)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("model", [*TUNED, sp.Ridge(criterion="loo")], ids=repr, indirect=True)
def test_tall_data_is_never_copied(model):
    rng = default_rng(28)
    X = rng.standard_normal((200_000, 20))
    y = X[:, 0] + rng.standard_normal(len(X))
    assert peak_memory(model.set_params(n_jobs=2), X, y) < X.nbytes / 2


@pytest.mark.parametrize(
    "model",
    [m for m in FIXED if not isinstance(m, (*NEEDS_TALL, sp.BestSubset))],
    ids=repr,
    indirect=True,
)
def test_wide_data_never_builds_p_by_p(model):
    rng = default_rng(28)
    X = rng.standard_normal((50, 20_000))
    y = 3 * X[:, 0] + rng.standard_normal(50)
    assert peak_memory(model.set_params(n_jobs=2), X, y) < 5 * X.nbytes
