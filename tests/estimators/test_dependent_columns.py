"""Least squares when columns depend on each other, or stand in for the intercept."""

import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import shrinkpath as sp
from shrinkpath.estimators.least_squares import UndeterminedWarning


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    dose, temp, age = rng.standard_normal((3, 80)) * [[1], [5], [1]] + [[3], [20], [0]]
    y = 3 * dose - temp + rng.standard_normal(80)
    return pd.DataFrame({"dose": dose, "temp": temp, "total": dose + temp, "age": age, "y": y})


@pytest.mark.parametrize("order", [["dose", "temp", "total"], ["total", "temp", "dose"]])
def test_a_row_that_breaks_a_dependence_gets_a_warning_and_no_finite_interval(order, frame):
    model = sp.LeastSquares().fit(frame[order], frame["y"])
    new = pd.DataFrame({"dose": [1, 1e6], "temp": [10, 10], "total": [25, 1e6 + 10]})
    with pytest.warns(UndeterminedWarning, match="for 1 row"):
        model.predict(new)
    with pytest.warns(UndeterminedWarning, match="for 1 row"):
        limits = model.predict_interval(new)
    assert limits[0].tolist() == [-np.inf, np.inf]
    plain = sp.LeastSquares().fit(frame[["dose", "temp"]], frame["y"])
    assert_allclose(limits[1], plain.predict_interval(new)[1])
    with warnings.catch_warnings(action="error"):
        assert_allclose(model.predict(frame), plain.predict(frame))


def test_so_does_a_row_that_moves_a_constant_column(frame):
    model = sp.LeastSquares().fit(frame[["dose"]].assign(batch=0.1), frame["y"])
    with pytest.warns(UndeterminedWarning):
        limits = model.predict_interval(pd.DataFrame({"dose": [3, 3], "batch": [0.1, 0.2]}))
    assert np.isfinite(limits[:, 0]).tolist() == [True, False]


@pytest.mark.parametrize("covariance", ["classical", "hc3"])
def test_f_tests_count_only_what_the_other_columns_cannot_replace(covariance, frame):
    model = sp.LeastSquares(covariance=covariance).fit(frame, "y")
    with pytest.warns(UndeterminedWarning, match="stand in for it"):
        assert np.isnan(model.f_test(["dose"]).p_value)
    plain = sp.LeastSquares(covariance=covariance).fit(frame[["total", "dose", "age"]], frame["y"])
    test = model.f_test(["dose", "temp"])
    assert test.df[0] == 1
    assert test.statistic == pytest.approx(plain.t_[1] ** 2)
    assert model.f_test(["age"]).statistic == pytest.approx(plain.t_[2] ** 2)
    assert "figures for 'dose', 'temp' include" in " ".join(model.summary().split())


def test_more_columns_than_rows_leave_tests_if_the_rank_does():
    rng = np.random.default_rng(0)
    subject, visit = np.arange(40) // 2, np.arange(40) % 2
    frame = pd.DataFrame(rng.standard_normal((20, 22))[subject]).add_prefix("b")
    frame = frame.assign(subject=[f"s{k}" for k in subject], visit=visit)
    y = rng.standard_normal(20)[subject] + visit + rng.standard_normal(40)
    model = sp.LeastSquares().fit(frame, y)
    theirs = sm.OLS(y, np.c_[np.eye(20)[subject], visit]).fit()
    assert (model.rank_, model.df_resid_, len(model.aliased_)) == (20, 19, 22)
    assert_allclose(model.conf_int()[-1], theirs.conf_int()[-1])
    assert_allclose([model.f_, model.coef_[-1]], [theirs.fvalue, theirs.params[-1]])
    assert_allclose(model.predict_interval(frame), theirs.get_prediction().conf_int(obs=True))
    assert "exactly" not in model.summary()


@pytest.mark.parametrize("covariance", ["classical", "hc3"])
@pytest.mark.parametrize("constant", ["ones", "levels"])
def test_r_squared_and_f_are_centred_if_the_columns_span_a_constant(constant, covariance, frame):
    X, y = frame[["age"]], frame["y"] + 100
    X = X.assign(kind=list("ab") * 40) if constant == "levels" else X
    usual = sp.LeastSquares(covariance=covariance).fit(X, y)
    spanning = X.assign(one=1.0) if constant == "ones" else X
    model = sp.LeastSquares(covariance=covariance, fit_intercept=False).fit(spanning, y)
    for name in ("r2_", "adj_r2_", "f_"):
        assert getattr(model, name) == pytest.approx(getattr(usual, name))
    assert "uncentred" not in model.summary()


def test_r_squared_is_labelled_uncentred_otherwise(frame):
    model = sp.LeastSquares(fit_intercept=False).fit(frame[["temp"]], frame["y"])
    assert model.r2_ == pytest.approx(sm.OLS(frame["y"], frame["temp"]).fit().rsquared)
    assert "uncentred R-squared" in " ".join(model.summary().split())
