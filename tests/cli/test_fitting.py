"""demo, compare and fit, as a user runs them."""

import gzip
import json
import logging
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes
from sklearn.linear_model import ElasticNet

import shrinkpath as sp
from shrinkpath.analysis.registry import METHODS
from shrinkpath.cli.console import reporting

FIT = "fit houses.csv --target price"


def test_help_loads_nothing_slow():
    code = (
        "import sys; from shrinkpath.cli.main import app\n"
        "for command in [], ['fit'], ['compare'], ['predict']:\n"
        "    app([*command, '--help'], standalone_mode=False)\n"
        "assert not {'numba', 'sklearn', 'polars', 'matplotlib'} & set(sys.modules)"
    )
    shown = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True)
    assert "Examples" in shown.stdout


def test_compiling_is_announced_once(capsys):
    with reporting():
        logging.getLogger("shrinkpath.compile").info("compiling one")
        logging.getLogger("shrinkpath.compile").info("compiling another")
    assert capsys.readouterr().err.count("Compiling") == 1


def test_demo_compares_on_the_diabetes_data(run, tmp_path):
    rows = {row["method"]: row for row in json.loads(run("demo --json").stdout)["methods"]}
    assert b"progression</h1>" in (tmp_path / "shrinkpath-demo.html").read_bytes()
    variance = load_diabetes().target.var()
    assert rows["intercept-only"]["error"] == pytest.approx(variance, rel=0.02)
    assert rows["lasso"]["error"] < 0.55 * variance


def test_fit_with_column_options_is_weighted_least_squares(run, houses):
    options = "--method LeastSquares --log-target --drop age,town --categorical KIND --weights w"
    result = json.loads(run(f"{FIT} {options} --json").stdout)
    kinds = houses["kind"].to_numpy()[:, None] == [20, 60, 90]
    root = np.sqrt(houses["w"].to_numpy())
    X, y = np.c_[houses["area"], kinds], np.log(houses["price"].to_numpy())
    expected = np.linalg.lstsq(X * root[:, None], y * root)[0]
    assert list(result["coefficients"]) == ["area", "kind[20]", "kind[60]", "kind[90]"]
    found = np.array(list(result["coefficients"].values()))
    assert_allclose(found + result["intercept"] * np.array([0, 1, 1, 1]), expected, rtol=1e-9)


def test_method_parameters_reach_the_method(run, houses):
    options = "--method elastic-net --alpha 2 --l1-ratio 0.3 --no-standardize --set positive=true"
    result = json.loads(run(f"{FIT} --drop town {options} --json").stdout)
    X = houses.select(list(result["coefficients"])).to_numpy()
    peer = ElasticNet(2, l1_ratio=0.3, positive=True, tol=1e-13).fit(X, houses["price"])
    assert_allclose(list(result["coefficients"].values()), peer.coef_, atol=1e-8)


@pytest.mark.parametrize("option", ["--keep Town", "--penalty-factor town=0"])
def test_unpenalised_column_survives_any_penalty(run, houses, option):
    assert json.loads(run(f"{FIT} --alpha 1e9 {option} --json").stdout)["selected"] == ["town"]


@pytest.mark.parametrize("method", METHODS)
def test_every_method_fits_and_says_what_was_done(run, houses, method):
    assert "Left out 'name'" in run(f"{FIT} --method {method}").stdout


def test_standard_input_may_be_gzipped(run, houses):
    piped = gzip.compress(Path("houses.csv").read_bytes())
    assert run("fit - --target price", stdin=piped).stdout == run(FIT).stdout


def test_compare_is_the_library_call(run, houses):
    labels = [f"s{i % 12}" for i in range(houses.height)]
    houses.with_columns(site=pl.Series(["S0", " s1", *labels[2:]])).write_csv("houses.csv")
    options = "--groups site --cv 4 --method ridge,lasso --save m.json --json"
    result = json.loads(run(f"compare houses.csv --target price {options}").stdout)
    expected = sp.compare(houses, "price", ["ridge", "lasso"], groups=labels, cv=4)
    assert_allclose([row["error"] for row in result["methods"]], expected.to_frame()["error"])
    assert_allclose(sp.load("m.json").predict(houses), expected.best().predict(houses))


def test_names_are_shown_as_text(run, houses):
    houses.rename({"area": "[red]a[/b]", "age": "\x1b[2Jage"}).write_csv("houses.csv")
    shown = run(f"{FIT} --method ridge").stdout
    assert "[red]a[/b]" in shown
    assert r"\x1b[2Jage" in shown


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit absent.csv --target price", "absent.csv: No such file"),
        ("fit houses.csv --target prize", "Did you mean 'price'?"),
        ("fit houses.csv --target town --method pls", "'town' should hold numbers"),
        (f"{FIT} --drop aera", "--drop: there is no column 'aera'. Did you mean 'area'?"),
        (f"{FIT} --drop price", "both --target and --drop"),
        (f"{FIT} --keep name", "nearly unique"),
        (f"{FIT} --target age", "2 responses"),
        (f"{FIT} --method laso", "Did you mean lasso?"),
        (f"{FIT} --method least-squares --alpha 1", "--alpha is no parameter of least-squares"),
        (f"{FIT} --alpha -1", "alpha must be"),
        (f"{FIT} --alphas 1,x", "--alphas: 'x' is not a number"),
        (f"{FIT} --cv 61", "61"),
        (f"{FIT} --sheet one", "--sheet does not apply"),
        (f"{FIT} --save ./houses.csv", "would be overwritten"),
        (f"{FIT} --save absent/m.json", "no folder absent"),
    ],
)
def test_bad_input_ends_with_one_message(run, houses, line, message):
    before = Path("houses.csv").read_bytes()
    result = run(line, status=1)
    assert message in result.stderr
    assert not result.stdout
    assert Path("houses.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("last", "message"),
    [("tbd,4", "'tbd' in row 7"), ("inf,4", "infinite value in row 7"), ("4,0", "is 0 in row 7")],
)
def test_errors_give_the_row_of_the_file(run, last, message):
    Path("f.csv").write_text(f"Sales\nx,y\n1,2\n\n2,NA\n3,5\n{last}\n")
    assert message in run("fit f.csv --target y --log-target", status=1).stderr


@pytest.mark.parametrize("criterion", ["aic", "bic"])
@pytest.mark.parametrize(("name", "target"), [("credit", "Balance"), ("hitters", "Salary")])
def test_raw_file_with_factors_matches_step(run, shared, references, name, target, criterion):
    wanted = {"criterion": criterion, "direction": "both", "start": "null"}
    (r,) = [r for r in references.answers("step")[name]["runs"] if wanted.items() <= r.items()]
    options = f"--target {target} --method stepwise --criterion {criterion} --save m.json"
    run(f"fit '{shared}/data/{name}.csv' {options}")
    expected = references.design(name)[0][r["columns"]] @ r["coef"] + r["intercept"]
    assert_allclose(sp.load("m.json").predict(references.rows(name)), expected, rtol=1e-8)


def test_the_saved_model_is_called_what_the_verdict_calls_it(run, houses):
    result = run("compare houses.csv --target price --method relaxed-lasso --cv 3 --save m.json")
    assert "Use relaxed-lasso" in result.stdout
    assert "Saved the relaxed-lasso model" in result.stderr


def test_json_has_the_importance_of_each_column_in_pls(run, houses):
    line = "fit houses.csv --target price,w --drop name --method pls --n-components 2 --json"
    model = sp.PLS(n_components=2).fit(houses.drop("name"), ["price", "w"])
    expected = dict(zip(model.coef_names_, model.vip_, strict=True))
    assert json.loads(run(line).stdout)["vip"] == pytest.approx(expected)


def test_text_that_cannot_be_streamed_is_refused_with_the_cause(run, houses):
    Path("d.csv").write_text(houses.write_csv(), "utf-16")
    assert "zero bytes, as UTF-16" in run("fit d.csv --target price --stream", status=1).stderr


def test_a_formula_is_a_parameter_of_the_saved_model_however_it_is_given(run, houses):
    for option in ("--formula ", "--set formula="):
        run(f"{FIT} --method least-squares {option}'~ log(area)' --save m.json")
        model = sp.load("m.json")
        assert model.coef_names_ == ["log(area)"]
        assert model.fit(houses, "price").coef_names_ == ["log(area)"]


@pytest.mark.parametrize(
    "options",
    [
        "--alpha 1 --set alpha=2",
        "--cv 3 --set cv=4",
        "--family gamma --set family=poisson",
        "--keep area --set keep=age",
        "--formula '~ area' --set formula='~ age'",
        "--set missing=error",
    ],
)
def test_no_setting_is_silently_overruled(run, houses, options):
    assert "--set" in run(f"{FIT} {options}", status=1).stderr


def test_json_has_the_blend_that_tuning_chose(run, houses):
    result = json.loads(run(f"{FIT} --relax --cv 3 --json --save m.json").stdout)
    assert result["gamma"] == sp.load("m.json").gamma_
