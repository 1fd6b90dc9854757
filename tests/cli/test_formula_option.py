"""--formula decides which columns of a file are read."""

import json

import numpy as np
import polars as pl
import pytest

FIT = "fit t.csv --method least-squares --json"


@pytest.fixture
def rows(houses, tmp_path):
    """With a title, and a column that would be refused if it were read."""
    odd = pl.Series(["1.5"] * 59 + ["tbd"])
    frame = houses.select("area", "kind", "price", odd=odd)
    (tmp_path / "t.csv").write_text("Houses by price\n" + frame.write_csv())
    return frame


@pytest.mark.parametrize(
    "options",
    [
        "--formula 'price ~ log(Area) + C(kind)'",
        "--formula '~ log(area) + kind' --target price --categorical kind --keep 'log(area)'",
        "--formula 'price ~ log(area) + C(kind) + . - area - odd'",
    ],
)
def test_only_the_columns_of_the_formula_are_read(run, rows, mode, options):
    found = json.loads(run(f"{FIT} {options} {mode} --save m.json").stdout)
    area, kind, price = (rows[name].to_numpy() for name in ("area", "kind", "price"))
    X = np.c_[np.log(area), kind == 20, kind == 60, kind == 90]
    expected = np.linalg.lstsq(X, price)[0]
    assert found["coefficients"]["log(area)"] == pytest.approx(expected[0])
    predicted = pl.read_csv(run(f"predict m.json t.csv {mode}").stdout.encode())
    assert predicted["prediction"].to_numpy() == pytest.approx(X @ expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--formula '~ area'", "Name the response once"),
        ("--formula 'price ~ area' --target price", "Name the response once"),
        ("--formula 'price ~ aera'", "Did you mean 'area'?"),
        ("--formula 'price ~ area' --drop area", "both --formula and --drop"),
        ("--formula 'price ~ area' --categorical kind", "does not use 'kind'"),
        ("--formula 'price ~ .'", "'odd' should hold numbers"),
    ],
)
def test_options_that_contradict_the_formula(run, rows, options, message):
    assert message in run(f"{FIT} {options}", status=1).stderr


def test_a_response_is_required(run, rows):
    assert "--target" in run(FIT, status=2).stderr
