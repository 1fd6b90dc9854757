"""Awkward responses, labels and offsets, and published answers."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from family_truth import problem, worst_violation
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import shrinkpath as sp


def test_separated_classes_give_finite_penalised_fits():
    X, _ = problem("binomial", (100, 5))
    y = X[:, 0] > np.median(X[:, 0])
    model = sp.Lasso(family="binomial").fit(X, y)
    assert np.isfinite(model.path_.coef).all() and np.isfinite(model.cv_.mean).all()
    assert model.score(X, y) == 1
    assert worst_violation(X, y, sp.Lasso(family="binomial").path(X, y)) < 1e-6


def test_a_level_with_only_zero_counts():
    X, y = problem("poisson")
    level = np.array(list("abc"))[np.arange(len(y)) % 3]
    frame = pd.DataFrame({"x": X[:, 0], "level": level, "y": y * (level != "c")})
    model = sp.Ridge(family="poisson", cv=3).fit(frame, "y")
    assert np.isfinite(model.path_.coef).all()
    assert model.predict(frame)[level == "c"].mean() < 0.05 * y.mean()


@pytest.mark.parametrize("count", [1, 2])
def test_a_rare_class_keeps_its_column(count):
    X, y = problem("binomial", (80, 4))
    labels = np.where(y, "yes", "no").astype(object)
    labels[:count] = "rare"
    model = sp.Lasso(family="multinomial", alphas=[0.1, 0.01]).fit(X, labels)
    assert model.predict_proba(X).shape == (80, 3) and model.cv_.mean.max() < 3
    assert any("'rare'" in note for note in model.notes_) == (count == 1)


def test_a_constant_added_to_the_offset_moves_only_the_intercept():
    X, y = problem("poisson")
    offset = np.random.default_rng(1).normal(size=len(y))
    path, moved = (sp.Lasso(family="poisson").path(X, y, offset=offset + c) for c in (0, 30))
    assert_allclose(moved.values, path.values)
    assert_allclose(moved.coef, path.coef, atol=1e-6)
    assert_allclose(moved.intercept, path.intercept - 30, atol=1e-5)
    assert not path.coef[0].any() and path.coef[1].any()


def test_exposures():
    X, y = problem("poisson")
    years = np.random.default_rng(1).uniform(0.5, 2, len(y))
    frame = pl.DataFrame({"a": X[:, 0], "years": years, "claims": y})
    model = sp.Lasso(0.01, family="poisson").fit(frame, "claims", exposure="years")
    same = sp.Lasso(0.01, family="poisson").fit(X[:, :1], y, offset=np.log(years))
    assert model.coef_names_ == ["a"]
    assert_allclose(model.predict(frame), same.predict(X[:, :1], offset=np.log(years)))
    assert_allclose(model.predict(frame), years * model.predict(frame, exposure=1))
    with pytest.raises(ValueError, match="years"):
        model.predict(frame.drop("years"))
    with pytest.raises(ValueError, match="fitted with the offset"):
        same.predict(X[:, :1])
    with pytest.raises(ValueError, match="without an offset"):
        sp.Lasso(0.01, family="poisson").fit(X, y).predict(X, exposure=years)
    with pytest.raises(ValueError, match='family="poisson"'):
        sp.Lasso(0.01).fit(X, y, exposure=years)

    years[y == 0] = 0
    without = sp.Lasso(0.01, family="poisson").fit(X[y > 0], y[y > 0], exposure=years[y > 0])
    assert_allclose(sp.Lasso(0.01, family="poisson").fit(X, y, exposure=years).coef_, without.coef_)
    years[row := np.argmax(y > 0)] = 0
    with pytest.raises(ValueError, match=f"exposure is 0, but 'y' is .* in row {row} "):
        sp.Lasso(family="poisson").fit(X, y, exposure=years)


def test_huge_counts():
    rng = np.random.default_rng(33)
    X = rng.normal(size=(100, 1000))
    y = rng.poisson(np.exp(2 * X[:, :10].sum(axis=1)))
    assert y.max() > 1e6
    assert worst_violation(X, y, sp.Lasso(family="poisson").path(X, y)) < 1e-6
    assert np.isfinite(sp.Lasso(family="poisson", cv=3).fit(X, y).cv_.mean).all()


def test_the_scale_of_the_response():
    X, y = problem("gamma")
    plain, large = (sp.Lasso(family="gamma", cv=3).fit(X, y * c) for c in (1, 1e15))
    assert_allclose(large.coef_, plain.coef_, atol=1e-7)
    with pytest.raises(ValueError, match=r"is 0 in row 7 .*tweedie"):
        sp.Lasso(family="gamma").fit(X, y * (np.arange(len(y)) != 7))
    X, y = problem("huber")
    for factor in (1e-9, 1e9):
        plain, scaled = (sp.Lasso(family="huber", cv=3).fit(X, y * c) for c in (1, factor))
        assert_allclose(scaled.coef_ / factor, plain.coef_, atol=1e-7)
    assert_allclose(sp.Lasso(family="huber").fit(X, np.full(len(y), 3.5)).predict(X), 3.5)


def test_huber_copes_with_a_response_that_is_mostly_one_value():
    X, y = problem("huber")
    y = np.where(np.arange(len(y)) % 5, 0.0, y)
    assert worst_violation(X, y, sp.Lasso(family="huber").path(X, y)) < 1e-6


def test_labels_of_any_kind_give_one_model():
    X, y = problem("binomial")
    model = sp.Lasso(family="binomial", cv=3).fit(X, y)
    for pair in (["no", "yes"], [0, 1], [-1, 1], [1.0, 2.0], [False, True]):
        labels = np.array(pair)[y.astype(int)]
        named = pd.DataFrame(X).add_prefix("x").assign(y=labels)
        for other in (
            sp.Lasso(family="binomial", cv=3).fit(X, labels.tolist()),
            sp.Lasso(family="binomial", cv=3).fit(named, "y"),
            sp.Lasso(family="binomial", cv=3).fit(named.astype({"y": "category"}), "y"),
        ):
            assert_allclose(other.coef_, model.coef_)
            assert_array_equal(other.classes_, pair, strict=True)
        assert other.score(named, "y") == np.mean(other.predict(named) == labels)
    assert_allclose(sp.Lasso(family="binomial", cv=3).fit(X, ~y).coef_, -model.coef_, atol=1e-7)


def test_two_classes_of_the_multinomial_are_the_binomial():
    X, y = problem("binomial")
    two, one = (sp.Ridge(0, family=name).fit(X, y) for name in ("multinomial", "binomial"))
    assert_allclose(two.predict_proba(X), one.predict_proba(X), atol=1e-10)
    assert_allclose(two.decision_function(X), one.decision_function(X), atol=1e-9)


def test_south_african_heart_disease(shared):
    formula = "chd ~ sbp + tobacco + ldl + C(famhist, ref='Absent') + obesity + alcohol + age"
    model = sp.Lasso(0, family="binomial", formula=formula)
    model.fit(pl.read_csv(shared / "data/saheart.csv"))
    assert model.intercept_ == pytest.approx(-4.130, abs=5e-4)
    assert model.coef_[4] == pytest.approx(0.939, abs=5e-4)
    assert model.deviance_ == pytest.approx(483.174, abs=5e-4)


def test_vowels(shared):
    frame = pd.read_csv(shared / "data/vowel.csv")
    train, test = (frame[frame["train"] == k].drop(columns="train") for k in (1, 0))
    model = sp.Ridge(0, family="multinomial").fit(train, "vowel")
    assert 1 - model.score(train, "vowel") == pytest.approx(0.223, abs=5e-4)
    assert 1 - model.score(test, "vowel") == pytest.approx(0.513, abs=5e-4)


def test_car_claims(shared):
    formula = "claims ~ veh_value + veh_age + C(gender, ref='F') + agecat"
    model = sp.Lasso(0, family="poisson", formula=formula)
    model.fit(pl.read_csv(shared / "data/car_claims.csv.gz"), exposure="exposure")
    assert model.intercept_ == pytest.approx(-1.49650, abs=5e-6)
    assert model.deviance_ == pytest.approx(25398.127, abs=5e-4)


@pytest.mark.parametrize("model", [sp.GLM(), sp.Lasso(1e-12), sp.Ridge(1e-12)])
@pytest.mark.parametrize("family", ["gamma", "poisson", "binomial"])
def test_a_wild_start_does_not_loosen_the_fit(family, model):
    X, y = problem(family, (200, 4))
    expected = sp.GLM(family=family).fit(X, y).coef_
    offset = np.full(200, {"gamma": -30.0, "poisson": 28.0, "binomial": 800.0}[family])
    model.set_params(family=family, fit_intercept=False)
    found = model.fit(np.c_[X, np.ones(200)], y, offset=offset).coef_[:-1]
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_kept_columns_that_are_close_to_dependent(container):
    X, y = problem("binomial", (200, 6))
    close = np.c_[X[:, 0], X[:, 0] + 1e-8 * X[:, 1], X[:, 2:]]
    model = sp.Lasso(0.01, family="binomial", keep=[0, 1])
    expected = model.fit(X, y).predict_proba(X)
    found = model.fit(container(close), y).predict_proba(close)
    np.testing.assert_allclose(found, expected, atol=1e-5)
