"""Classes and counts, from a file to predictions."""

import io
import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import shrinkpath as sp


@pytest.fixture
def frame(run):
    rng = np.random.default_rng(0)
    x, years = rng.standard_normal(200), rng.uniform(0.5, 2, 200)
    sick = x + rng.logistic(size=200) > 0
    frame = pl.DataFrame({"x": x, "z": x[::-1], "years": years, "mark": sick.astype(int)})
    frame = frame.with_columns(n=rng.poisson(years * np.exp(x)), sick=np.where(sick, "Yes", "=no"))
    frame.write_csv("d.csv")
    return frame


def table(result):
    return pl.read_csv(io.StringIO(result.stdout), infer_schema=False)


@pytest.mark.parametrize(("target", "classes"), [("sick", ["=no", "Yes"]), ("mark", ["0", "1"])])
def test_two_values_give_a_classifier(run, frame, target, classes):
    run(f"compare d.csv --formula '{target} ~ x + z' --method ridge --cv 3 --save m.json")
    found = table(run("predict m.json d.csv"))
    assert found.columns == ["prediction", *(f"probability_{label}" for label in classes), "flag"]
    model = sp.Ridge(family="binomial", cv=3).fit(frame["x", "z"], frame[target])
    assert_allclose(found[:, 2].cast(float), model.predict_proba(frame)[:, 1])
    assert set(found["prediction"]) == {label.replace("=", "'=") for label in classes}


def test_spellings_of_a_class_are_one(run, frame):
    odd = pl.when(pl.int_range(200) % 7 == 0).then(pl.col("sick").str.to_uppercase() + " ")
    frame.with_columns(sick=odd.otherwise("sick")).write_csv("odd.csv")
    line = "--target sick --drop mark,n --alpha 0.01 --json"
    odd, clean = (json.loads(run(f"fit {name} {line}").stdout) for name in ("odd.csv", "d.csv"))
    assert odd["coefficients"] == clean["coefficients"]


def test_counts_with_an_exposure(run, frame):
    run("fit d.csv --target n --drop mark,sick --family poisson --exposure years --save m.json")
    model = sp.Lasso(family="poisson").fit(frame.drop("mark", "sick"), "n", exposure="years")
    found = table(run("predict m.json d.csv --interval 0.8")).drop("flag").cast(pl.Float64)
    assert_allclose(found, np.c_[model.predict(frame), model.predict_interval(frame, 0.8)])
    frame.drop("years").write_csv("new.csv")
    assert "'years'" in run("predict m.json new.csv", status=1).stderr


def test_a_method_of_squared_error_alone_takes_two_numbers_as_numbers(run, frame):
    line = "fit d.csv --target mark --drop sick --json"
    for options in ("--method pls", "--family gaussian"):
        assert json.loads(run(f"{line} {options}").stdout)["family"] == "gaussian"
    assert json.loads(run(line).stdout)["classes"] == [0, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target n --family poisson --method pls", "are for the methods"),
        ("--target n --family poison", "family must be one of"),
        ("--target n --family poisson:2", "only tweedie, huber and quantile"),
        ("--target n --family tweedie:3", "between 1 and 2"),
        ("--target x --family poisson", "in row"),
        ("--target n --exposure years", "An exposure multiplies"),
        ("--target sick --family gaussian", "should hold numbers"),
    ],
)
def test_what_cannot_be_honoured_is_refused(run, frame, options, message):
    assert message in run(f"fit d.csv {options}", status=1).stderr


def test_a_stray_word_does_not_turn_numbers_into_classes(run, frame):
    stray = pl.when(pl.int_range(200) == 5).then(pl.lit("tbd")).otherwise(pl.col("n").cast(str))
    frame.with_columns(n=stray).write_csv("d.csv")
    assert "'tbd'" in run("fit d.csv --target n", status=1).stderr


def test_glm_prints_its_tests_and_ratios_as_json(run, frame):
    found = json.loads(run("fit d.csv --formula 'sick ~ x + z' --method glm --json").stdout)
    model = sp.GLM(family="binomial").fit(frame["x", "z"], frame["sick"])
    rows = found["tests"]["coefficients"][1:]
    assert_allclose([row["se"] for row in rows], model.se_)
    assert_allclose([row["odds ratio"] for row in rows], np.exp(model.coef_))


def test_bounds_are_an_option(run, frame):
    line = "fit d.csv --formula 'n ~ x + z' --method least-squares --json --bounds x=:0.1"
    assert json.loads(run(line).stdout)["coefficients"]["x"] == pytest.approx(0.1)
