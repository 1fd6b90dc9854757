"""Additive models, as a user meets them."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_friedman1
from sklearn.model_selection import KFold, TimeSeriesSplit

import shrinkpath as sp
from shrinkpath.encoding.terms.base import describe_term
from shrinkpath.encoding.terms.kinds import restore_terms
from shrinkpath.estimators.additive import Additive
from shrinkpath.fitting.run import run
from shrinkpath.methods.additive import method
from shrinkpath.methods.path import NotApplicable


def shops(n=600, seed=0):
    """Two curves, a curve per level, a pair of factors and two useless inputs. Also the truth."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.uniform(-2, 2, (n, 4)), columns=["hour", "heat", "size", "idle"])
    frame["day"] = rng.choice(["work", "rest", "feast"], n)
    frame["town"] = rng.choice(["Bern", "Chur"], n)
    rest, bern = frame["day"] == "rest", frame["town"] == "Bern"
    truth = np.where(rest, np.cos(2 * frame.hour), frame.hour**2 / 2) + np.abs(frame.heat)
    truth = (truth + 1.5 * (rest ^ bern) + frame["size"]).to_numpy()
    return frame, truth + rng.normal(0, 0.3, n), truth


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def test_finds_the_curves_and_pairs_that_are_there():
    frame, y, _ = shops()
    model = Additive(pairs=True).fit(frame, y)
    new, _, truth = shops(2000, seed=1)
    assert set(model.pairs_) == {("hour", "day"), ("day", "town")}
    assert rms(model.predict(new) - truth) < 0.12
    assert rms(Additive().fit(frame, y).predict(new) - truth) > 0.7

    table = model.summary().to_frame().set_index("term")
    assert list(table.form[:4]) == ["curve", "curve", "line", "line"]
    assert table.form["hour:day"] == "pair"
    assert table.df.sum() == pytest.approx(model.df_, abs=0.05)
    assert "6 of 6 inputs" in model.summary()


def test_finds_a_pair_whose_inputs_do_nothing_alone():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 12))
    model = Additive(pairs=True).fit(X, X[:, 3] * X[:, 7] + rng.normal(0, 0.5, 400))
    assert model.pairs_ == [("x3", "x7")]


@pytest.mark.parametrize("values", [("no", "yes"), (0.0, 1.0)])
def test_a_pair_may_differ_between_the_two_values_of_a_third_input(values, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(0, 2, (3000, 3)), columns=["hour", "heat", "idle"])
    frame.insert(1, "open", rng.choice(values, len(frame)))
    frame["day"] = rng.choice(["work", "rest", "feast"], len(frame))
    shape = np.sin(3 * frame.hour) * frame.heat + frame.heat * (frame.day == "rest")
    truth = ((frame.open == values[1]) * shape).to_numpy()
    train, y = frame[:2000], truth[:2000] + rng.normal(0, 0.2, 2000)
    model = Additive(pairs=True).fit(train, y)
    assert {p for p in model.pairs_ if len(p) == 3} == {
        ("hour", "open", "heat"),
        ("open", "heat", "day"),
    }
    assert rms(model.predict(frame[2000:]) - truth[2000:]) < 0.08
    assert np.sum((y - model.predict(train)) ** 2) == pytest.approx(model.rss_)
    assert_allclose(model.deviations_, model.encoding_.transform(train).std(axis=0), atol=1e-9)
    assert list(model.importance()["input"])[-1] == "idle"
    model.save(tmp_path / "model.json")
    assert_array_equal(sp.load(tmp_path / "model.json").predict(frame), model.predict(frame))


def test_loses_little_to_ridge_where_the_truth_is_straight():
    rng = np.random.default_rng(0)
    X, coef = rng.normal(size=(5300, 15)), rng.normal(size=15)
    y = X @ coef + rng.normal(0, 2, len(X))
    models = Additive(pairs=True), sp.Ridge()
    own, ridge = (rms(m.fit(X[:300], y[:300]).predict(X[300:]) - y[300:]) for m in models)
    assert own < 1.01 * ridge


@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"keep": ["day", "size"]}])
def test_the_terms_predict_what_was_fitted(options):
    frame, y, _ = shops()
    frame.loc[::9, "hour"] = np.nan
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    model = Additive(pairs=True, missing="impute", **options).fit(frame, y, weights)
    predicted, along_path = model.predict(frame), model.path_.predict(frame)
    assert model.pairs_
    assert weights @ (y - predicted) ** 2 == pytest.approx(model.rss_, rel=1e-7)
    assert_allclose(weights @ (y[:, None] - along_path) ** 2, model.path_.rss, rtol=1e-7)
    assert_allclose(model.path(frame, y, weights).predict(frame), along_path, atol=1e-7)
    columns = model.encoding_.transform(frame)
    variances = np.cov(columns.T, aweights=weights, bias=True).diagonal()
    assert_allclose(model.deviations_, np.sqrt(variances), atol=1e-9)
    if "keep" in options:
        kept = columns[:, [model.coef_names_.index(name) for name in ("size", "day[rest]")]]
        assert_allclose(weights * (y - predicted) @ kept, 0, atol=1e-7)
    assert (model.intercept_ == 0) == ("fit_intercept" in options)


@pytest.mark.parametrize("cv", [KFold(4, shuffle=True, random_state=0), TimeSeriesSplit(3)])
def test_a_held_out_response_has_no_part_in_its_own_prediction(cv):
    """A fold's error is then a quadratic in any one of its responses, with a known curvature."""
    frame, y, _ = shops(300)
    test = list(cv.split(frame))[-1][1]
    spec = Additive(pairs=True, cv=cv).spec()

    def last_fold(shift):
        moved = y + shift * (np.arange(len(y)) == test[5])
        table = spec.read(frame, moved, None, None, spec.folding)
        return run(spec, table, table.sample()).choice.scores.folds[-1] * len(test)

    assert_allclose(last_fold(50) - 2 * last_fold(0) + last_fold(-50), 2 * 50**2, rtol=1e-9)


def test_pure_noise_is_predicted_no_better_than_by_its_mean():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(80, 300)), rng.normal(size=80)
    assert Additive(pairs=True).fit(X, y).cv_.mean.min() > 0.97 * y.var()


def test_groups_straighten_curves_that_only_tell_the_groups_apart():
    rng = np.random.default_rng(0)
    X, groups = rng.normal(size=(1060, 6)), np.repeat(np.arange(60), 20)
    y = (X[:, 0] + rng.normal(size=1060))[groups] + rng.normal(0, 0.2, len(groups))
    grouped, naive = (Additive().fit(X[groups], y, groups=g) for g in (groups, None))
    own, other = (rms(model.predict(X[60:]) - X[60:, 0]) for model in (grouped, naive))
    assert grouped.alpha_ > 10 * naive.alpha_
    assert own < 0.6 * other


def test_groups_flatten_lines_that_only_tell_the_groups_apart():
    rng = np.random.default_rng(0)
    X, groups = rng.normal(size=(1060, 40)), np.repeat(np.arange(60), 20)
    y = rng.normal(size=60)[groups] + rng.normal(0, 0.2, len(groups))
    assert Additive().fit(X[groups], y, groups=groups).predict(X[60:]).std() < 0.3


def test_as_the_curves_fade_the_lines_take_their_work_back(shared):
    """On these trending series the curves leave the slopes nothing to explain."""
    frame = pd.read_csv(shared / "data" / "macro.csv").drop(columns="date")[:193]
    assert Additive(pairs=True, alpha=1e5).fit(frame, "m1").rss_ < 0.05 * 193 * frame.m1.var()


def test_beyond_the_training_range_it_is_straight_in_every_direction():
    X, y = make_friedman1(400, 5, noise=0.5, random_state=0)
    model = Additive(pairs=True).fit(X, y)
    assert model.pairs_
    slopes = np.diff(model.predict(np.outer([2.0, 1e3, 2e3], np.ones(5)))) / [998, 1e3]
    assert_allclose(slopes, model.coef_[:5].sum())


def awkward(n=300):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 6))
    X[:, 0], X[:, 1], X[:, 5] = rng.integers(0, 2, n), rng.integers(0, 3, n), 7.0
    X[:, 2] *= rng.random(n) < 0.05
    y = X[:, 0] * np.sin(2 * X[:, 4]) + (X[:, 1] == 1) + X[:, 2] + np.cos(X[:, 3])
    X[0, 3] = 1e6
    return X, y + rng.normal(0, 0.1, n)


def test_awkward_inputs_fit_and_their_units_do_not_matter():
    X, y = awkward()
    model = Additive(pairs=True, alpha=1).fit(X, y)
    assert rms(model.predict(X) - y) < 0.13
    assert model.notes_ == ["Left out as constant: 'x5'."]
    moved = X * [3, -0.01, 1e4, 1e-3, -2, 5] + [1, 100, -7, 0, 1e3, 0]
    other = Additive(pairs=True, alpha=1).fit(moved, 1e3 * y + 1e6)
    assert_allclose((other.predict(moved) - 1e6) / 1e3, model.predict(X), atol=1e-6)
    assert rms(Additive(pairs=True).fit(X, y).predict(X) - y) < 0.5 * y.std()


def test_exact_and_constant_responses():
    X = np.random.default_rng(0).normal(size=(100, 3))
    Y = np.column_stack((X @ [1, -2, 0] + 5, np.full(100, 0.1)))
    for y in (Y, *Y.T):
        model = Additive(pairs=True).fit(X, y)
        assert_allclose(model.predict(X), y, atol=1e-5)
        assert not model.pairs_
    assert_allclose(Additive(pairs=True).fit(np.ones((100, 2)), X[:, 0]).intercept_, X[:, 0].mean())


def test_several_responses_share_the_penalties_whatever_their_units():
    frame, y, truth = shops()
    other = 2 * truth - y
    first, second = (
        Additive(pairs=True, alpha=1).fit(frame, np.column_stack((y, unit * other))).predict(frame)
        for unit in (1, 1e4)
    )
    assert_allclose(second / [1, 1e4], first, atol=1e-8)
    assert rms(first - truth[:, None]) < 0.12


def test_weights_are_precisions_and_a_zero_leaves_the_row_out():
    frame, y, _ = shops()
    weights = np.random.default_rng(0).integers(0, 3, len(y))
    kept, model = weights > 0, Additive(pairs=True, alpha=1)
    expected = model.fit(frame[kept], y[kept], weights[kept]).predict(frame)
    found = model.fit(frame, np.where(kept, y, 1e9), 1e3 * weights).predict(frame)
    assert_allclose(found, expected, atol=1e-8)


def test_standardize_decides_whether_units_matter_to_the_slopes():
    frame, y, _ = shops()
    frame["size"] /= 1e4
    on, off = (Additive(standardize=flag).fit(frame, y).coef_[2] / 1e4 for flag in (True, False))
    assert on > 0.5 > 0.01 > abs(off)


def test_threads_and_storage_do_not_change_the_fit():
    X, y = make_friedman1(3000, 8, noise=0.5, random_state=0)
    expected = Additive(pairs=True, n_jobs=1).fit(X, y)
    found = Additive(pairs=True, n_jobs=3).fit(X, y)
    assert_array_equal(found.coef_, expected.coef_)
    assert_array_equal(found.cv_.mean, expected.cv_.mean)
    for other in (sparse.csr_array(X), np.asfortranarray(X)):
        assert_allclose(Additive(pairs=True).fit(other, y).predict(other), expected.predict(X))
    assert_array_equal(pickle.loads(pickle.dumps(found)).predict(X), expected.predict(X))


def test_a_formula_keeps_its_terms_and_its_plain_numbers_get_curves():
    frame, y, _ = shops()
    formula = "hour + day * town + log(heat + 3)"
    model = Additive(pairs=True, formula=formula).fit(frame, y)
    given = ["hour", "day", "town", "log(heat + 3)", "day:town"]
    assert model.encoding_.term_names == [*given, "curve(hour)", "curve(hour):day"]
    assert rms(model.predict(frame) - y) ** 2 * len(y) == pytest.approx(model.rss_)


def test_a_saved_model_predicts_raw_rows(tmp_path):
    frame, y, _ = shops()
    model = Additive(pairs=True).fit(frame, y)
    model.save(tmp_path / "model.json")
    loaded = sp.load(tmp_path / "model.json")
    assert_array_equal(loaded.predict(frame), model.predict(frame))
    assert (loaded.pairs_, loaded.summary()) == (model.pairs_, model.summary())


def test_its_terms_survive_as_plain_data():
    frame, y, _ = shops()
    frame.loc[::9, "hour"] = np.nan
    encoding = Additive(pairs=True, alpha=1, missing="impute").fit(frame, y).encoding_
    saved = json.loads(json.dumps([describe_term(term) for term in encoding.terms]))
    restored = encoding.with_terms(restore_terms(saved, encoding.term_of_input))
    assert_array_equal(restored.transform(frame), encoding.transform(frame))
    saved[6]["knots"].reverse()
    with pytest.raises(ValueError, match="knots of a polyline"):
        restore_terms(saved, encoding.term_of_input)


def test_tall_data_is_sampled_and_says_so(monkeypatch):
    monkeypatch.setattr(method, "_USUAL_CELLS", 2**15)
    frame, y, truth = shops(8000)
    model = Additive(pairs=True).fit(frame, y)
    assert "sample of 2,04" in model.notes_[-1]
    assert model.n_samples_ == 8000
    assert rms(model.predict(frame) - truth) < 0.08
    assert model.cv_.mean.min() == pytest.approx(0.3**2, rel=0.1)


@pytest.mark.parametrize(
    ("shape", "reason"), [((30, 200), "30 rows are too few"), ((200, 700), "2,101 columns")]
)
def test_refuses_what_it_cannot_fit(shape, reason):
    rng = np.random.default_rng(0)
    with pytest.raises(NotApplicable, match=reason):
        Additive().fit(rng.normal(size=shape), rng.normal(size=shape[0]))


@pytest.mark.parametrize("options", [{"pairs": 3}, {"alpha": 0}])
def test_refuses_bad_parameters(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Additive(**options).spec()


@pytest.mark.parametrize(
    ("file", "response", "left_out", "boosting"),
    [("auto.csv", "mpg", ["name"], 2.85), ("credit.csv", "Balance", [], 99.7)],
)
def test_beats_boosting_on_curved_tables(shared, file, response, left_out, boosting):
    frame = pd.read_csv(shared / "data" / file).drop(columns=left_out)
    errors = [
        Additive(pairs=True).fit(frame.iloc[train], response).predict(frame.iloc[test])
        - frame[response].to_numpy()[test]
        for train, test in KFold(5, shuffle=True, random_state=0).split(frame)
    ]
    assert rms(np.concatenate(errors)) < boosting
