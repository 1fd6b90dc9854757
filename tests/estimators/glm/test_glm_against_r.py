"""GLM against R's glm, multinom, rlm, rq and sandwich. answers.R wrote the answers."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import weights_of

import shrinkpath as sp

R = json.loads(Path(__file__).with_name("answers.json").read_text())
HEART = "chd ~ sbp + tobacco + ldl + C(famhist, ref='Absent') + obesity + alcohol + age"
CARS = "veh_value + veh_age + C(gender, ref='F') + agecat"


def column(model, name):
    return model.summary().to_frame()[name].to_numpy()


@pytest.fixture(scope="module")
def cases(references):
    heart, cars = references.table("saheart.csv"), references.table("car_claims.csv.gz")
    return {
        "binomial": ("binomial", HEART, heart, {}),
        "weighted binomial": ("binomial", HEART, heart, {"sample_weight": weights_of(heart)}),
        "poisson": ("poisson", f"claims ~ {CARS}", cars, {"exposure": "exposure"}),
        "gamma": ("gamma", f"cost ~ {CARS}", cars[cars["cost"] > 0], {}),
    }


@pytest.mark.parametrize("name", ["binomial", "weighted binomial", "poisson", "gamma"])
def test_equals_glm_and_sandwich(cases, name):
    (family, formula, frame, given), answer = cases[name], R[name]
    model = sp.GLM(family=family, formula=formula).fit(frame, **given)
    for figure in ("coef", "se", "p"):
        assert_allclose(column(model, figure), answer[figure], 1e-5 if figure == "p" else 1e-6)
    figures = model.deviance_, model.null_deviance_, model.dispersion_, model.aic_
    expected = [answer[key][0] for key in ("deviance", "null", "dispersion", "aic")]
    assert_allclose(figures, expected, 1e-7)

    robust = sp.GLM(family=family, formula=formula, covariance="hc3").fit(frame, **given)
    assert_allclose(column(robust, "se"), answer["hc3"], 1e-6)
    groups = np.arange(1, len(frame) + 1) % 40
    clustered = sp.GLM(family=family, formula=formula).fit(frame, groups=groups, **given)
    assert_allclose(column(clustered, "se"), answer["clustered"], 1e-6)


@pytest.mark.parametrize(
    ("name", "fewer"),
    [
        ("binomial", HEART + " - sbp - alcohol"),
        ("poisson", "claims ~ veh_value + veh_age + agecat"),
    ],
)
def test_smaller_models_are_judged_by_deviance(cases, name, fewer):
    family, formula, frame, given = cases[name]
    full, smaller = (
        sp.GLM(family=family, formula=each).fit(frame, **given) for each in (formula, fewer)
    )
    assert full.f_test(smaller).p_value == pytest.approx(R[name]["smaller"][0], rel=1e-6)
    with pytest.raises(ValueError, match="nested"):
        smaller.f_test(full)


def test_known_answers(cases, references):
    heart = sp.GLM(family="binomial", formula=HEART).fit(cases["binomial"][2])
    assert_allclose(column(heart, "coef")[[0, 4]], [-4.130, 0.939], atol=5e-4)
    assert_allclose(column(heart, "se")[[0, 4]], [0.964, 0.225], atol=5e-4)
    assert heart.deviance_ == pytest.approx(483.174, abs=5e-4)
    assert heart.bic_ == pytest.approx(R["binomial"]["bic"][0])

    vowel = references.table("vowel.csv")
    train, test = (vowel[vowel["train"] == flag].drop(columns="train") for flag in (True, False))
    model = sp.GLM(family="multinomial").fit(train, "vowel")
    errors = [1 - model.score(rows, "vowel") for rows in (train, test)]
    assert_allclose(errors, [0.223, 0.513], atol=5e-4)


def test_equals_multinom(references):
    vowel, answer = references.table("vowel.csv"), R["multinomial"]
    model = sp.GLM(family="multinomial").fit(vowel[vowel["train"]].iloc[:, :3], "vowel")
    assert_allclose(column(model, "coef"), answer["coef"], atol=2e-5)
    assert_allclose(column(model, "se"), answer["se"], 1e-5)
    assert_allclose([model.deviance_, model.aic_], answer["deviance"] + answer["aic"], 1e-9)


@pytest.mark.parametrize(
    ("name", "family"),
    [("huber", "huber"), ("median", "quantile"), ("weighted quantile", sp.Quantile(0.8))],
)
def test_equals_rlm_and_rq(references, name, family):
    frame = references.table("prostate.csv").drop(columns="train")
    weights = weights_of(frame) if "weighted" in name else None
    model = sp.GLM(family=family).fit(frame, "lpsa", weights)
    assert_allclose(column(model, "coef"), R[name]["coef"], 1e-6)
    assert_allclose(column(model, "se"), R[name]["se"], 1e-6)


def test_median_wage_has_the_loss_of_rq(references):
    model = sp.GLM(family="quantile", formula="log(wage) ~ .")
    model.fit(references.table("cps1988.csv.gz"))
    assert model.deviance_ / 2 == pytest.approx(R["wages"]["loss"][0], rel=1e-11)


def test_stepwise_logistic_regression_equals_step(references):
    model = sp.Stepwise(family="binomial", start="full").fit(references.table("saheart.csv"), "chd")
    assert_allclose(model.path_.deviance, R["step"]["deviances"], 1e-9)
    assert_allclose([model.intercept_, *model.coef_[model.coef_ != 0]], R["step"]["coef"], 1e-7)
