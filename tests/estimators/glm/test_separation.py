"""Data on which no finite fit exists."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog

import shrinkpath as sp


def separated(family, X, y, match):
    with pytest.warns(sp.SeparationWarning, match=match):
        return sp.GLM(family=family).fit(X, y)


def test_one_column_that_separates_all_rows_is_named():
    X = np.random.default_rng(29).standard_normal((60, 6))
    model = separated("binomial", X, X[:, 0] > 0, "separated by 'x0' in all 60 rows")
    assert model.separating_ == ["x0"] and model.score(X, X[:, 0] > 0) == 1
    assert np.isnan(model.p_values_).all() and np.isnan(model.tested_coef_).all()
    assert model.summary().to_frame()["coef"].is_nan().all()
    assert separated("binomial", X, X[:, 1] > X[:, 4], "x1").separating_ == ["x1", "x4"]


@pytest.mark.parametrize("family", ["binomial", "poisson", "tweedie", "multinomial"])
@pytest.mark.parametrize("level", ["rare", "common"])
def test_a_level_without_one_outcome_is_named(family, level):
    rng = np.random.default_rng(30)
    levels = rng.choice(["common", "other", "rare"], 300, p=[0.6, 0.35, 0.05])
    y = rng.integers(0, 2 if family == "binomial" else 3, 300)
    y[levels == level] = y[levels == level] % 2 if family == "multinomial" else 0
    frame = pd.DataFrame({"x": rng.normal(size=300), "g": levels, "y": y})
    model = separated(family, frame, "y", f"{np.sum(levels == level)} of 300 rows")
    assert len(model.separating_) == 1 and level in model.separating_[0]
    table = model.summary().to_frame()
    assert table["coef"].abs().max() < 3 and table["se"].max() < 3
    assert np.isnan(model.f_test("g").p_value) and model.f_test("x").p_value > 0
    if family != "multinomial":  # the other rows alone decide the slope and the dispersion
        rest = sp.GLM(family=family).fit(frame[levels != level], "y")
        assert_allclose([model.tested_coef_[0], model.se_[0]], [rest.coef_[0], rest.se_[0]], 1e-6)
        assert model.p_values_[0] == pytest.approx(rest.p_values_[0], rel=1e-6)


def count_separated(X, y, family):
    """By one linear programme on all the rows, each against every other class."""
    ones, k = np.column_stack((np.ones(len(y)), X)), y.max() + 1
    if family == "poisson":
        margins, rows, fixed = -ones[y == 0], np.flatnonzero(y == 0), ones[y > 0]
    else:
        rows, others = np.nonzero(y[:, None] != np.arange(k))
        pairs = np.eye(k)[y[rows]] - np.eye(k)[others]
        margins = (pairs[:, :, None] * ones[rows, None]).reshape(len(rows), -1)
        fixed = 0 * margins[:1]
    m, p = margins.shape
    equal = np.hstack((fixed, np.zeros((len(fixed), m)))), np.zeros(len(fixed))
    gains, limits = np.append(np.zeros(p), -np.ones(m)), [(None, None)] * p + [(0, 1)] * m
    found = linprog(gains, np.hstack((-margins, np.eye(m))), np.zeros(m), *equal, limits)
    return len(set(rows[found.x[p:] > 0.5]))


@pytest.mark.parametrize("family", ["binomial", "poisson", "multinomial"])
def test_separated_rows_are_those_of_a_linear_programme(family, seeds):
    outcomes = set()
    for seed in seeds[: len(seeds) // 4]:
        rng = np.random.default_rng(seed)
        n, p = rng.integers(15, 50), rng.integers(2, 6)
        X = rng.poisson(0.5, (n, p)) * 1.0 if seed % 2 else rng.normal(size=(n, p))
        eta = 2 * (X - X.mean(axis=0)) @ rng.normal(size=p) + rng.logistic(size=n)
        cuts = {"binomial": [0], "multinomial": [-1, 1], "poisson": [2, 4]}[family]
        y = np.digitize(eta, cuts)
        if len(set(y)) <= len(cuts):
            continue
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", sp.SeparationWarning)
            found = sp.GLM(family=family).fit(X, y).regression_.separation
        assert (found.n_rows if found else 0) == count_separated(X, y, family), seed
        outcomes.add(found is None)
    assert outcomes == {True, False}


def test_extreme_probabilities_are_no_separation(references):
    spam = references.table("spam.csv.gz")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model = sp.GLM(family="binomial").fit(spam, spam.columns[-1])
    assert model.predict_proba(spam).min() < 1e-15 and np.isfinite(model.se_).all()


def test_wide_data_is_said_to_be_separated():
    X = np.random.default_rng(0).standard_normal((20, 50))
    model = separated("binomial", X, np.arange(20) % 2, "all 20 rows")
    with pytest.raises(ValueError, match="too many for tests"):
        model.conf_int()
