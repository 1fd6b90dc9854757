"""predict, as a user runs it."""

import io
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

FIT = "fit houses.csv --target price --save m.json"


def table(result):
    return pl.read_csv(io.StringIO(result.stdout))


def test_new_rows_in_another_layout_and_with_an_unseen_level(run, houses):
    options = "--method ridge --log-target --drop age,w --categorical kind --json"
    fit = json.loads(run(f"{FIT} {options}").stdout)
    Path("new.csv").write_text(
        "Offers\nKIND;id;town;area\n60;007;chur ;100,5\n20.0;=1+1;Genf;1.050\n90;x;Bern;NA\n"
    )
    result = run("predict m.json new.csv --copy id")

    b = fit["coefficients"]
    mean_town = np.mean([b[f"town[{town}]"] for town in houses["town"]])
    logs = [
        b["kind[60]"] + b["town[Chur]"] + 100.5 * b["area"],
        b["kind[20]"] + mean_town + 1050 * b["area"],
        b["kind[90]"] + b["town[Bern]"] + houses["area"].mean() * b["area"],
    ]
    assert_allclose(table(result)["prediction"], np.exp(fit["intercept"] + np.array(logs)))
    assert table(result)["id"].to_list() == ["007", "'=1+1", "x"]
    assert result.stderr.count("'Genf'") == 1
    assert "Filled 1 missing value in 'area'" in result.stderr


def test_intervals_are_those_of_the_textbook(run, houses):
    run(f"{FIT} --method least-squares --log-target --drop age,town,kind --weights w")
    found = table(run("predict m.json houses.csv --interval 0.9 --weights w"))

    w, y = houses["w"].to_numpy(), np.log(houses["price"].to_numpy())
    X = np.c_[np.ones(len(y)), houses["area"]]
    inverse = np.linalg.inv(X.T * w @ X)
    centre = X @ inverse @ X.T @ (w * y)
    variance = w @ (y - centre) ** 2 / (len(y) - 2) * (1 / w + np.diag(X @ inverse @ X.T))
    margin = stats.t.ppf(0.95, len(y) - 2) * np.sqrt(variance)
    assert found.columns == ["prediction", "lower", "upper", "mean", "flag"]
    assert_allclose(
        found[:, :3].to_numpy(), np.exp(np.c_[centre, centre - margin, centre + margin])
    )


def test_output_files_hold_what_is_printed(run, houses):
    run(f"{FIT} --method ridge --target age --log-target")
    printed = table(run("predict m.json houses.csv"))
    assert printed.columns[:2] == ["prediction_price", "prediction_age"]
    assert printed.columns[2:] == ["mean_price", "mean_age", "flag"]
    for name in ("p.csv", "p.tsv", "p.parquet"):
        assert not run(f"predict m.json houses.csv -o {name}").stdout
    assert pl.read_csv("p.csv").equals(printed)
    assert pl.read_csv("p.tsv", separator="\t").equals(printed)
    assert pl.read_parquet("p.parquet").equals(printed)


def test_blank_line_of_a_single_column_is_a_row(run, houses):
    run(f"{FIT} --drop age,town,kind,w")
    assert table(run("predict m.json -", stdin="area\n50\n\n70\n")).height == 3


def test_row_of_units_gets_no_prediction(run, houses):
    run(f"{FIT} --drop town,kind,w")
    units = "area,age,price\n,,EUR\n50,3,10\n60,4,12\n"
    result = run("predict m.json -", stdin=units)
    assert table(result).height == 2
    assert "Left out row 2" in result.stderr
    assert table(run("predict m.json -", stdin="area,age,id\n,,a\n50,3,b\n")).height == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("m.json few.csv", "no column 'age', 'town', 'kind', 'w'"),
        ("houses.csv m.json", "houses.csv is not a saved model"),
        ("m.json houses.csv --interval 0.9", "this model has none"),
        ("m.json houses.csv --copy nmae", "Did you mean 'name'?"),
        ("m.json houses.csv -o m.json", "would be overwritten"),
        ("m.json houses.csv -o link.csv", "would be overwritten"),
        ("m.json houses.csv -o p.xlsx", "not .xlsx"),
    ],
)
def test_bad_input_ends_with_one_message(run, houses, arguments, message):
    run(f"{FIT} --alpha 1")
    houses.select("area", "price").write_csv("few.csv")
    Path("link.csv").symlink_to("houses.csv")
    assert message in run(f"predict {arguments}", status=1).stderr
