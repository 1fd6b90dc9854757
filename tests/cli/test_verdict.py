"""The command line gives the verdict's checks, intervals and flags."""

import io
import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import shrinkpath as sp
from shrinkpath.cli.main import app


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(command, status=0):
        result = CliRunner().invoke(app, command.split())
        assert result.exit_code == status, result.output
        return result

    return invoke


def table(result):
    return pl.read_csv(io.StringIO(result.stdout))


def houses(n=300):
    rng = np.random.default_rng(0)
    area, noise = rng.uniform(50, 200, n), rng.normal(0, 0.3, n)
    return pl.DataFrame({"id": np.arange(n), "area": area, "price": np.exp(area / 100 + noise)})


@pytest.mark.parametrize("how", ["--stream", "--no-stream"])
def test_predictions_come_with_a_mean_an_interval_and_a_flag(run, how):
    houses().write_csv("old.csv")
    pl.DataFrame({"area": [100, 1000, 210], "note": list("abc")}).write_csv("new.csv")
    run("compare old.csv --target price --log-target --method ridge --save model.json")
    result = run(f"predict model.json new.csv --interval 0.9 {how}")
    found = table(result)
    assert found.columns == ["prediction", "lower", "upper", "mean", "flag"]
    assert found["flag"].to_list() == [None, "area out of range", None]
    assert_allclose(found.row(0)[:4], np.exp([1, 1 - 0.49, 1 + 0.49, 1.045]), rtol=0.12)
    assert "Flagged 1 row" in result.stderr


def test_time_and_a_yardstick_are_options(run):
    houses().write_csv("old.csv")
    found = json.loads(
        run("compare old.csv --target price --time id --method ridge,boosting --json").stdout
    )
    assert found["validation"] == "time"
    assert {row["method"] for row in found["methods"]} == {"intercept-only", "ridge", "boosting"}
    assert found["selection_error"]["range"][0] < found["selection_error"]["error"]


def test_spectra_are_flagged_by_their_distance_from_the_components(run, references):
    meats = (
        references.table("meats.csv")
        .drop(columns=["water", "protein"])
        .sample(frac=1, random_state=0)
    )
    meats[:150].to_csv("old.csv", index=False)
    new = meats[150:].copy()
    new.iloc[0, 40:45] += 0.05
    new.to_csv("new.csv", index=False)
    run("fit old.csv --target fat --method pls --save model.json")
    found = table(run("predict model.json new.csv"))
    assert_allclose(found["q"], sp.load("model.json").q_residuals(new))
    assert "Q high" in found["flag"][0]
    assert found["flag"][1:].count() <= 4


def test_a_model_refuses_cells_in_another_unit(run):
    def write(name, unit):
        houses().with_columns(area=pl.format("{} " + unit, "area")).write_csv(name)

    write("old.csv", "kg")
    write("new.csv", "lb")
    run("fit old.csv --target price --save model.json")
    assert table(run("predict model.json old.csv")).height == 300
    assert "in 'kg', but has 'lb'" in run("predict model.json new.csv", status=1).stderr
    for model in (sp.load("model.json"), sp.Ridge().fit(pl.read_csv("old.csv"), "price")):
        with pytest.raises(ValueError, match="in 'kg', but has 'lb'"):
            model.predict(pl.read_csv("new.csv"))
