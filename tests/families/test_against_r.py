"""glmnet 5.0 at a tight threshold and glm, whose answers reference.R made; and statsmodels."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import shrinkpath as sp

ANSWERS = json.loads(Path(__file__).with_name("reference.json").read_text())


@pytest.fixture
def heart(shared):
    frame = pd.read_csv(shared / "data/saheart.csv")
    return frame[["sbp", "tobacco", "ldl", "typea", "obesity", "alcohol", "age"]], frame


def assert_same(model, expected):
    found = np.column_stack((model.intercept_, np.atleast_2d(model.coef_))).ravel()
    assert_allclose(found, expected, rtol=1e-6, atol=1e-7)
    assert ((found == 0) == np.equal(expected, 0)).all()


def test_weighted_logistic_elastic_net(heart):
    X, frame = heart
    model = sp.ElasticNet(0.02, family="binomial").fit(X, frame["chd"], 1 + np.arange(len(X)) % 3)
    assert_same(model, ANSWERS["heart"])


def test_multinomial_lasso(shared):
    frame = pd.read_csv(shared / "data/vowel.csv").query("train").drop(columns="train")
    assert_same(sp.Lasso(0.01, family="multinomial").fit(frame, "vowel"), ANSWERS["vowel"])


def test_wide_logistic_lasso(shared):
    frame = pd.read_csv(shared / "data/leukemia.csv.gz")
    model = sp.Lasso(0.03, family="binomial").fit(frame.iloc[:, :400], frame["kind"])
    assert_same(model, ANSWERS["leukemia"])


def test_poisson_lasso_with_exposure(shared):
    model = sp.Lasso(0.001, family="poisson", formula="claims ~ veh_value + veh_age + agecat")
    model.fit(pd.read_csv(shared / "data/car_claims.csv.gz"), exposure="exposure")
    assert_same(model, ANSWERS["cars"])


def test_gamma(heart):
    X, frame = heart
    assert_same(sp.Ridge(0, family="gamma").fit(X, frame["adiposity"]), ANSWERS["gamma"])


def test_huber_and_its_scale(heart):
    X, frame = heart
    model = sp.Ridge(0, family="huber").fit(X, frame["adiposity"])
    robust = sm.RLM(frame["adiposity"], sm.add_constant(X)).fit(conv="coefs", tol=1e-12)
    # Its constant for the scale has more digits than the 0.6745 of R's rlm.
    assert model.family_.scale == pytest.approx(robust.scale, rel=3e-5)
    same_scale = sp.Ridge(0, family=sp.Huber(scale=robust.scale)).fit(X, frame["adiposity"])
    assert_same(same_scale, robust.params)
