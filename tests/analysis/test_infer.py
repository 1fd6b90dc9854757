"""Coverage and error rates by simulation. Every bound allows for about three standard errors."""

import numpy as np
import pandas as pd
import pytest

import shrinkpath as sp
from shrinkpath.analysis.infer import pool

QUICK = {"cv": 3, "n_jobs": 1}


def covered(table, truth):
    truth = truth[[int(name[1:]) for name in table["term"]]]
    return list((table["lower"] <= truth) & (truth <= table["upper"]))


def test_split_intervals_cover_where_refitting_does_not():
    """The columns are independent, so every submodel has the true coefficients as its own."""
    truth = np.r_[1.0, -0.5, 0.3, np.zeros(57)]
    valid, naive = [], []
    for seed in range(150):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((100, 60))
        y = X @ truth + rng.standard_normal(100)
        valid += covered(sp.infer(sp.Lasso(**QUICK), X, y).table, truth)
        if chosen := sp.Lasso(**QUICK).fit(X, y).selected_:
            lower, upper = sp.LeastSquares().fit(X[:, chosen], y).conf_int()[1:].T
            naive += list((lower <= truth[chosen]) & (truth[chosen] <= upper))
    assert 0.93 < np.mean(valid) < 0.97
    assert np.mean(naive) < 0.8


@pytest.mark.parametrize("trouble", ["unequal noise", "groups"])
def test_split_intervals_cover_where_classical_ones_do_not(trouble):
    truth, valid, classical = np.array([1.0, 1.0, 1.0]), [], []
    for seed in range(200):
        rng = np.random.default_rng(seed)
        groups = np.arange(240) // 6 if trouble == "groups" else None
        X, noise = rng.standard_normal((240, 3)), rng.standard_normal(240)
        if groups is None:
            noise *= np.abs(X).max(axis=1) ** 3 / 3
        else:
            X, noise = X[groups] + 0.3 * X, noise[groups] + 0.3 * noise
        y = X @ truth + noise
        valid += covered(sp.infer(sp.Lasso(1e-3), X, y, groups=groups).table, truth)
        lower, upper = sp.LeastSquares().fit(X, y).conf_int()[1:].T
        classical += list((lower <= truth) & (truth <= upper))
    assert 0.925 < np.mean(valid) < 0.98
    assert np.mean(classical) < 0.87


def test_double_selection_covers_where_single_selection_does_not():
    """The confounders predict the treatment well but y weakly, so the lasso on y misses them."""
    valid, naive = [], []
    for seed in range(150):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((120, 80))
        X[:, 0] = X[:, 1] + X[:, 2] + 0.7 * X[:, 0]
        y = 0.5 * X[:, 0] + 0.3 * (X[:, 1] + X[:, 2]) + X[:, 3] + rng.standard_normal(120)
        lasso = sp.Lasso(keep=[0], **QUICK)
        result = sp.infer(lasso, X, y)
        valid += covered(result.table, np.array([0.5]))
        refit = sp.LeastSquares().fit(X[:, lasso.fit(X, y).selected_], y)
        naive.append(refit.conf_int()[1, 0] <= 0.5 <= refit.conf_int()[1, 1])
    assert result.method == "double-selection"
    assert 0.9 < np.mean(valid) < 0.99
    assert np.mean(naive) < 0.5


def test_pooled_p_values_find_real_effects_and_seldom_any_other():
    false_alarms = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((100, 150))
        y = 2 * X[:, 0] - 2 * X[:, 1] + rng.standard_normal(100)
        table = sp.infer(sp.Lasso(0.25), X, y, method="multi-split", n_splits=10).table
        found = {term for term, p in zip(table["term"], table["p"], strict=True) if p < 0.05}
        assert found >= {"x0", "x1"}
        false_alarms += len(found) > 2
    assert false_alarms <= 2


def test_pooling_is_the_best_quantile_at_its_price():
    p_values = np.random.default_rng(0).uniform(size=(40, 6)) ** 6
    shares = np.arange(2, 41) / 40
    quantiles = np.quantile(p_values, shares - 1e-9, axis=0, method="inverted_cdf")
    expected = (quantiles / shares[:, None]).min(axis=0) * (1 + np.log(20))
    np.testing.assert_allclose(pool(p_values), np.minimum(expected, 1))


@pytest.fixture
def frame():
    rng = np.random.default_rng(3)
    colour = rng.choice(["red", "green", "blue"], 400, p=[0.2, 0.6, 0.2])
    size, noise = rng.standard_normal((2, 400))
    y = 2 * size + 3 * (colour == "red") + 0.1 * rng.standard_normal(400)
    return pd.DataFrame({"size": size, "colour": colour, "noise": noise, "y": y})


@pytest.mark.parametrize(
    "estimator", [sp.Lasso(), sp.LAR(), sp.ForwardStepwise(), sp.BestSubset(), sp.Stepwise()]
)
def test_any_selecting_estimator_serves_and_levels_are_measured_from_the_commonest(
    estimator, frame
):
    result = sp.infer(estimator, frame, "y")
    coef = result.to_frame().set_index("term")["coef"]
    np.testing.assert_allclose(coef[["size", "colour[red]", "colour[blue]"]], [2, 3, 0], atol=0.06)
    assert "measured from 'colour[green]'" in result.summary()
    assert "Assumes that rows are independent" in result.summary()
    assert not hasattr(estimator, "coef_")
    assert "p" not in estimator.fit(frame, "y").summary().table


def test_a_kept_factor_gets_an_interval_for_each_other_level(frame):
    table = sp.infer(sp.Lasso(keep=["colour"]), frame, "y").table
    assert table["term"] == ["colour[blue]", "colour[red]"]
    np.testing.assert_allclose(table["coef"], [0, 3], atol=0.05)


def test_a_kept_column_that_the_others_determine_gets_no_interval(frame):
    frame.insert(0, "total", frame["size"] + frame["noise"])
    result = sp.infer(sp.Lasso(keep=["total"]), frame, "y")
    assert np.isnan(result.table["lower"]).all()
    assert "No interval for 'total'" in result.summary()


@pytest.mark.parametrize("method", ["split", "multi-split", "double-selection"])
def test_rows_without_weight_and_the_number_of_threads_change_nothing(method, frame):
    options = {"method": method} | ({"n_splits": 4} if method == "multi-split" else {})
    plain = sp.infer(sp.Lasso(keep=["size"], n_jobs=1), frame, "y", **options).to_frame()
    padded = pd.concat([frame, frame[:50].assign(y=1e6)])
    weights = np.r_[np.full(400, 1e3), np.zeros(50)]
    weighted = sp.infer(sp.Lasso(keep=["size"]), padded, "y", sample_weight=weights, **options)
    pd.testing.assert_frame_equal(weighted.to_frame(), plain, rtol=1e-7)


def test_a_selection_too_large_for_the_rows_is_cut_to_its_strongest_terms():
    X = np.random.default_rng(4).standard_normal((60, 100))
    result = sp.infer(sp.Ridge(), X, 5 * X[:, 7] + X[:, 8])
    assert len(result.model_terms) == 15
    assert "x7" in result.model_terms
    assert "Left out 85 weaker ones" in result.summary()


@pytest.mark.parametrize("method", ["split", "multi-split"])
def test_an_empty_selection_gives_an_empty_table(method, frame):
    assert len(sp.infer(sp.Lasso(1e9), frame, "y", method=method).to_frame()) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "naive"}, "method must be one of"),
        ({"method": "double-selection"}, "name them in keep"),
        ({"level": 95}, "level must be"),
        ({"level": 1}, "level must be"),
        ({"n_splits": 0}, "n_splits must be"),
        ({"n_splits": 5}, 'splits is for "multi-split"'),
        ({"groups": "colour"}, "8 or more independent groups, not 3"),
        ({"estimator": "lasso"}, "must be a shrinkpath estimator"),
    ],
)
def test_bad_arguments_are_named(options, message, frame):
    with pytest.raises(ValueError, match=message):
        sp.infer(**{"estimator": sp.Lasso(), "X": frame, "y": "y"} | options)


def by_site(seed, n_sites, n=300):
    """The site confounds d, which has no effect."""
    rng = np.random.default_rng(seed)
    site = rng.integers(n_sites, size=n)
    u = rng.standard_normal(n_sites)[site]
    d, y = u + rng.standard_normal(n), 2 * u + rng.standard_normal(n)
    return pd.DataFrame({"d": d, "u": u, "site": [f"s{k}" for k in site], "y": y})


@pytest.mark.parametrize("trouble", ["many levels", "missing numbers", "missing categories"])
@pytest.mark.parametrize("method", ["double-selection", "multi-split"])
def test_a_confounder_is_adjusted_for_in_full(trouble, method):
    alarms = 0
    for seed in range(20):
        frame = by_site(seed, 90 if trouble == "many levels" else 8)
        confounder = "u" if trouble == "missing numbers" else "site"
        if trouble != "many levels":
            frame[confounder] = frame[confounder].mask(np.arange(300) % 3 == 0)
        options = {"method": method} | ({"n_splits": 3} if method == "multi-split" else {})
        lasso = sp.Lasso(keep=["d"], **QUICK)
        result = sp.infer(lasso, frame[["d", confounder, "y"]], "y", **options)
        p = result.table["p"][result.table["term"].index("d")]
        alarms += not p > 0.05
    assert alarms <= 3
    assert ("rows that lack none" in result.summary()) == (trouble != "many levels")


def test_a_confounder_that_there_is_no_room_for_is_named_and_leaves_no_interval():
    frame = by_site(0, 8).drop(columns="site")
    frame["u"] = frame["u"].where(np.arange(300) < 6)
    frame.loc[:5, "y"] = 50 * frame["u"]
    result = sp.infer(sp.Ridge(1.0, keep=["d"]), frame, "y")
    assert np.isnan(result.table["lower"]).all()
    assert "too few rows to adjust for 'u'" in result.summary()


def test_double_selection_needs_no_more_groups_than_the_estimator_does():
    frame = by_site(0, 8).drop(columns="site")
    result = sp.infer(sp.Lasso(keep=["d"], **QUICK), frame, "y", groups=np.arange(300) // 30)
    assert result.table["lower"][0] < 0 < result.table["upper"][0]
