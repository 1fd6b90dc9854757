"""Stepwise selection, stability and inference under other losses."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.utils.estimator_checks import check_estimator

import shrinkpath as sp

FAMILIES = ["binomial", "multinomial", "poisson", "gamma", sp.Huber(scale=1.0), sp.Quantile(0.7)]


def table(family, seed=0, n=250):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, 5)) + rng.normal(size=(n, 1)), columns=[*"abcde"])
    frame["g"] = rng.choice(["u", "v", "w"], n, p=[0.5, 0.3, 0.2])
    eta = 0.9 * frame["a"] - 0.6 * frame["c"] + 0.5 * (frame["g"] == "v")
    noisy = eta + rng.logistic(size=n)
    frame["y"] = {
        "binomial": np.where(noisy > 0, "yes", "no"),
        "multinomial": np.digitize(noisy, [-0.5, 0.7]),
        "poisson": rng.poisson(np.exp(eta)),
        "gamma": rng.gamma(2, np.exp(eta)),
    }.get(family, noisy)
    return frame


def refit(family, frame, terms, **given):
    return sp.GLM(family=family).fit(frame[[*sorted(terms), "y"]], "y", **given)


@pytest.mark.parametrize("family", FAMILIES, ids=str)
@pytest.mark.parametrize("kind", [sp.ForwardStepwise, sp.BackwardStepwise])
def test_each_move_is_the_best_of_all_refits(family, kind):
    frame = table(family)
    given = {"sample_weight": 1.0 + np.arange(250) % 3}
    given |= {} if family == "multinomial" else {"offset": np.linspace(0, 1, 250)}
    forward = kind is sp.ForwardStepwise
    held = {"e"} if forward else set("abcdeg")
    deviances = [refit(family, frame, held, **given).deviance_]
    while movable := (set("abcdg") - held if forward else held - {"e"}):
        found = {term: refit(family, frame, held ^ {term}, **given).deviance_ for term in movable}
        held ^= {min(found, key=found.get)}
        deviances.append(min(found.values()))
    path = kind(family=family, keep=["e"]).path(frame, "y", **given)
    assert_allclose(path.deviance, deviances if forward else deviances[::-1], 1e-9)

    model = kind(3, family=family, keep=["e"]).fit(frame, "y", **given)
    alone, offset = refit(family, frame, model.selected_, **given), given.get("offset")
    etas = (each.linear_predictor(frame, offset=offset) for each in (model, alone))
    assert_allclose(*etas, atol=1e-7)


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_no_move_lowers_the_criterion_of_the_last_model(family):
    frame = table(family, 1)
    held = set(sp.Stepwise(family=family, criterion="bic").fit(frame, "y").selected_)
    others = [refit(family, frame, held ^ {term}).bic_ for term in "abcdeg"]
    assert {"a", "c"} <= held and refit(family, frame, held).bic_ < min(others)


@pytest.mark.parametrize("family", ["poisson", "huber"])
def test_a_tuned_search_finds_the_terms_and_saves(family, tmp_path):
    frame = table(family).assign(copy=lambda frame: frame["a"])
    model = sp.ForwardStepwise(family=family, cv=3).fit(frame, "y")
    assert set(model.moves_[:2]) == {"+a", "+c"} and "+copy" not in model.path_.moves
    model.save(tmp_path / "model.json")
    assert sp.load(tmp_path / "model.json").summary() == model.summary()


@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
def test_a_search_of_wide_data_ends_at_separation(store):
    X = np.random.default_rng(0).standard_normal((40, 300))
    with pytest.warns(sp.SeparationWarning, match="'x7'"):
        model = sp.ForwardStepwise(5, family="binomial").fit(store(X), X[:, 7] > 0)
    assert model.selected_ == [7]


def test_check_estimator_on_a_stepwise_classifier():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sp.SeparationWarning)
        model = sp.ForwardStepwise(family="multinomial", criterion="bic")
        results = check_estimator(model, on_skip=None, on_fail=None)
    failed = [result["check_name"] for result in results if result["status"] == "failed"]
    # BIC counts rows, so a weight is not a repeated row.
    assert len(results) > 45 and all("weight_equivalence" in name for name in failed)


@pytest.mark.parametrize("family", ["binomial", "multinomial", "quantile"])
def test_stability_counts_the_familys_own_selections(family):
    frame, lasso = table(family), sp.Lasso(0.03, family=family)
    result = sp.stability(lasso, frame, "y", n_resamples=8)
    assert np.compress(result.selected, result.terms).tolist() == lasso.fit(frame, "y").selected_
    assert result.frequency[0] == 1 > result.frequency.min()


@pytest.mark.parametrize("family", ["binomial", "poisson", "quantile"])
def test_split_intervals_cover_the_true_coefficient(family):
    rows = []
    for seed in range(60):
        frame, given = table(family, seed, 400), {}
        if family == "poisson":
            frame["years"], given = np.exp(frame["a"] / 2), {"exposure": "years"}
        lasso = sp.Lasso(0.05, family=family, keep=["a", "c", "g"])
        found = sp.infer(lasso, frame, "y", method="split", **given).to_frame()
        rows.append(found.iloc[0][["coef", "se", "lower", "upper"]].to_numpy(float))
    (coef, se, lower, upper), truth = np.transpose(rows), 0.4 if given else 0.9
    assert np.mean((lower < truth) & (truth < upper)) > 0.85
    assert 0.7 < se.mean() / coef.std() < 1.6


def test_pooled_splits_find_the_terms_of_a_logistic_model():
    lasso, frame = sp.Lasso(0.02, family="binomial"), table("binomial", n=800)
    found = sp.infer(lasso, frame, "y", method="multi-split", n_splits=10).to_frame()
    assert {"a", "c"} <= set(found["term"][found["p"] < 0.05]) <= {"a", "c", "g"}


def test_what_holds_only_for_squared_error_is_refused():
    with pytest.raises(ValueError, match="one class against the rest"):
        sp.infer(sp.Lasso(family="multinomial"), table("multinomial"), "y")
    with pytest.raises(ValueError, match='method="split"'):
        sp.infer(sp.Lasso(family="poisson", keep=["a"]), table("poisson"), "y")
    with pytest.raises(ValueError, match="huber family"):
        sp.effective_df(sp.Lasso(0.1, family="huber"), np.eye(5))
    with pytest.raises(ValueError, match="takes no offset"):
        sp.stability(sp.BestSubset(1), table("gamma"), "y", offset="e")


def test_a_skewed_column_enters_although_its_score_statistic_is_small():
    rng = np.random.default_rng(0)
    y = np.arange(400) % 2
    skewed = np.exp(rng.normal(size=400) + 3 * y)
    skewed[1] = 1e6
    X = np.column_stack((y + rng.normal(size=400), skewed))
    alone = [sp.GLM(family="binomial").fit(X[:, [j]], y).deviance_ for j in (0, 1)]
    assert alone[1] < alone[0]
    assert sp.ForwardStepwise(1, family="binomial").fit(X, y).selected_ == [1]
