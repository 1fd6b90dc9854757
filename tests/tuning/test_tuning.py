"""Fast tuning against refitting from nothing, and the rules of choice."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import folds_of
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneOut,
    RepeatedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
)
from truth import ROUTES, problem, refit_errors, standardised

import shrinkpath as sp
from shrinkpath.design.sample import Sample
from shrinkpath.design.structure import Structure
from shrinkpath.tuning.folds import make_folds


@pytest.mark.parametrize(
    "splitter",
    [
        KFold(2),
        KFold(40),
        LeaveOneOut(),
        TimeSeriesSplit(4),
        ShuffleSplit(3, random_state=0),
        RepeatedKFold(n_splits=3, n_repeats=2, random_state=0),
    ],
    ids=repr,
)
@pytest.mark.parametrize("route", ["summaries", "qr"])
def test_any_splitter_equals_refitting(splitter, route):
    X, y = problem(route)
    weights, folds = 1.0 + np.arange(len(y)) % 4, list(splitter.split(X))
    curve = sp.Lasso(alphas=[0.5, 0.01], cv=splitter).fit(X, y, weights).cv_
    sizes = [weights[test].sum() for _, test in folds]
    for alpha, mean, se in zip(curve.values, curve.mean, curve.se, strict=True):
        errors = refit_errors(sp.Lasso(alpha=alpha), X, y, folds, weights)
        assert mean == pytest.approx(np.average(errors, weights=sizes), rel=1e-9)
        variance = np.average((errors - mean) ** 2, weights=sizes)
        assert se == pytest.approx(np.sqrt(variance / (len(folds) - 1)), rel=1e-8)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("options", [{}, {"keep": [1, 5]}, {"fit_intercept": False}], ids=str)
@pytest.mark.parametrize("estimator", [sp.Ridge, sp.Lasso])
def test_leave_one_out_equals_refitting(route, options, estimator):
    X, y = problem(route)
    weights = np.arange(len(y)) % 4 * 1.5
    folds = [pair for pair in LeaveOneOut().split(X) if weights[pair[1]] > 0]
    model = estimator(alphas=[30, 0.2], criterion="loo", standardize=False, **options)
    curve = model.fit(X, y, weights).cv_
    shares = weights[weights > 0] / weights.sum()
    for alpha, mean, se in zip(curve.values, curve.mean, curve.se, strict=True):
        errors = refit_errors(model.set_params(alphas=None, alpha=alpha), X, y, folds, weights)
        assert mean == pytest.approx(shares @ errors, rel=1e-8)
        assert se == pytest.approx(np.sqrt(shares @ (errors - mean) ** 2 / (len(folds) - 1)), 1e-7)


def test_leave_one_out_leaves_groups_out_whole():
    X, y = problem("summaries")
    curve = sp.Ridge(alphas=[3.0], criterion="loo").fit(X, y, groups=np.arange(80) % 8).cv_
    assert curve.mean[0] == pytest.approx(refit_errors(sp.Ridge(3.0), X, y, folds_of(y, 8)).mean())


def test_criteria_follow_their_formulas():
    X, y = problem("summaries")
    weights = 1.0 + np.arange(80) % 3
    path, n = sp.LAR().path(X, y, weights), 80
    rss, used = path.rss, path.df + 1
    expected = {
        "aic": n * np.log(rss / n) + 2 * used,
        "bic": n * np.log(rss / n) + np.log(n) * used,
        "cp": rss / (rss[-1] / (n - 13)) - n + 2 * used,
        "gcv": rss / weights.sum() / (1 - used / n) ** 2,
    }
    for criterion, scores in expected.items():
        model = sp.LAR(criterion=criterion).fit(X, y, weights)
        assert_allclose(model.cv_.mean, scores, rtol=1e-9)
        assert model.n_steps_ == scores.argmin()
        assert np.isnan(model.cv_.se).all()
    known = sp.LAR(criterion="cp", noise_variance=2.0).fit(X, y, weights)
    assert_allclose(known.cv_.mean, rss / 2 - n + 2 * used, rtol=1e-9)


@pytest.mark.parametrize("estimator", [sp.Lasso, sp.ElasticNet, sp.Ridge])
@pytest.mark.parametrize("criterion", ["cv", "gcv"])
def test_our_grid_extends_until_the_minimum_is_found(estimator, criterion):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((80, 10))
    y = X[:, :3] @ [3, -2, 1] + 1e-5 * rng.standard_normal(80)
    model = estimator(criterion=criterion).fit(X, y)
    assert len(model.cv_.values) == len(model.path_) > 100
    assert model.cv_.mean.min() < 2e-10
    given = estimator(alphas=model.cv_.values, criterion=criterion).fit(X, y)
    assert_allclose(given.cv_.mean, model.cv_.mean, rtol=1e-6)
    assert len(estimator(alphas=[1, 0.1], criterion=criterion).fit(X, y).cv_.values) == 2


def test_a_list_of_mixes_is_tuned_over():
    X, y = problem("wide")
    alone = {mix: sp.ElasticNet(l1_ratio=mix).fit(X, y) for mix in (0.0, 0.3, 1.0)}
    winner = min(alone.values(), key=lambda model: model.cv_.mean.min())
    model = sp.ElasticNet(l1_ratio=list(alone)).fit(X, y)
    assert (model.l1_ratio_, model.alpha_) == (winner.l1_ratio_, winner.alpha_)
    assert sp.ElasticNet(0.1, l1_ratio=list(alone)).fit(X, y).alpha_ == 0.1


@pytest.mark.parametrize("route", ROUTES)
def test_ridge_by_df_and_bound(route):
    X, y = problem(route)
    singular = np.linalg.svd(standardised(X, y)[0] * np.sqrt(len(y)), compute_uv=False)
    model = sp.Ridge(df=4.5).fit(X, y)
    assert (singular**2 / (singular**2 + model.alpha_)).sum() == pytest.approx(4.5, rel=1e-10)
    assert_allclose(model.singular_values_, singular[: min(len(y) - 1, X.shape[1])], rtol=1e-8)
    assert model.df_ == pytest.approx(model.shrinkage_.sum())
    bounded = sp.Ridge(bound=((model.coef_ * X.std(axis=0)) ** 2).sum()).fit(X, y)
    assert bounded.alpha_ == pytest.approx(model.alpha_, rel=1e-8)
    assert not sp.Ridge(df=0).fit(X, y).coef_.any()
    assert sp.Ridge(bound=1e30).fit(X, y).alpha_ == 0


def test_folds_are_shuffled_even_and_keep_groups_together():
    X, y = problem("summaries")
    sample = Sample(X, y[:, None], None, Structure(np.arange(12)))
    cells = make_folds(sample, 7, None, 0)[0].folds
    assert sorted(np.concatenate(cells)) == list(range(80))
    assert {len(cell) for cell in cells} == {11, 12}
    assert all(np.ptp(cell) > 30 for cell in cells)
    assert not np.array_equal(cells[0], make_folds(sample, 7, None, 1)[0].folds[0])
    groups = np.array([f"g{i * i % 23}" for i in range(80)])
    grouped = make_folds(sample, 4, groups, 0)[0].folds
    assert sum(len(set(groups[cell])) for cell in grouped) == len(set(groups))
    with pytest.raises(ValueError, match="20 folds, but there are only 12 groups"):
        sp.Lasso(cv=20).fit(X, y, groups=groups)
    splits = list(GroupKFold(4).split(X, y, groups))
    through = sp.Lasso(cv=GroupKFold(4)).fit(X, y, groups=groups)
    assert_allclose(through.cv_.mean, sp.Lasso(cv=splits).fit(X, y).cv_.mean)


@pytest.mark.parametrize(
    ("cv", "message"),
    [
        (1, "at least 2"),
        (2.5, "cv must be"),
        ("loo", "cv must be"),
        ([], "no split"),
        ([0, 1, 0], "no pair"),
        ([([0, 1, 2], [2, 3])], "also trains on"),
        ([([0, 1, 2], [80])], "from 0 to 79"),
        ([([], [1])], "no row"),
    ],
)
def test_bad_splits_are_refused(cv, message):
    with pytest.raises(ValueError, match=message):
        sp.Lasso(cv=cv).fit(*problem("summaries"))
