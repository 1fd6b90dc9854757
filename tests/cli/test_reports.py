"""`--report`, `stability` and `infer`."""

import html
import json
import shlex
import sys
from pathlib import Path

import pandas as pd
import pytest
from truth import problem

import shrinkpath as sp


@pytest.fixture(autouse=True)
def frame(tmp_path):
    X, y = problem("summaries")
    y[10] += 40
    y[2] = float("nan")
    frame = pd.DataFrame(X[:, :5]).add_prefix("x").assign(y=y)
    frame.to_csv(tmp_path / "my data.csv", index=False)
    return frame


@pytest.mark.parametrize("command", ["fit", "compare"])
def test_a_report_has_the_command_and_numbers_rows_as_the_file_does(command, run, monkeypatch):
    line = f"{command} 'my data.csv' --target y --method least-squares --report r.html --json"
    monkeypatch.setattr(sys, "argv", ["shrinkpath", *shlex.split(line)])
    result = run(line)
    assert json.loads(result.stdout)
    assert "Wrote the report to r.html" in result.stderr
    page = html.unescape(Path("r.html").read_text(encoding="utf-8"))
    assert f"shrinkpath {line}" in page
    assert page.partition("Row in file")[2].partition("<td")[2].split("<div>")[1].startswith("12<")


@pytest.mark.parametrize("command", ["fit", "compare"])
@pytest.mark.parametrize(
    ("options", "message"),
    [("--report './my data.csv'", "is an input"), ("--report m --save ./m", "both name")],
)
def test_a_report_overwrites_neither_the_data_nor_the_model(command, options, message, run):
    before = Path("my data.csv").read_bytes()
    result = run(f"{command} 'my data.csv' --target y {options}", status=1)
    assert message in result.stderr
    assert Path("my data.csv").read_bytes() == before


@pytest.mark.parametrize("command", ["fit", "compare"])
def test_a_report_tells_of_dropped_columns_and_weights(command, run, frame):
    frame.assign(w=1 + frame.index % 2).to_csv("weighted.csv", index=False)
    run(f"{command} weighted.csv --target y --method ridge --drop x3 --weights w --report r.html")
    done = Path("r.html").read_text(encoding="utf-8").partition('id="data"')[2]
    assert "Left out x3, as asked" in done and "weight of each row from w" in done


def test_a_pdf_is_refused_before_the_data_is_read(run):
    assert "name it r.html" in run("compare absent.csv --target y --report r.pdf", status=1).stderr


def test_stability_is_the_library_s(run, frame):
    result = run("stability 'my data.csv' --target y --resamples 6 --seed 4 --rule 1se")
    lasso = sp.Lasso(rule="1se", random_state=4)
    expected = sp.stability(lasso, frame, "y", n_resamples=6, random_state=4)
    assert result.stdout == f"{expected.summary()}\n"


@pytest.mark.parametrize(
    ("options", "keep", "method"),
    [
        ("", None, "split"),
        ("--keep x1", ["x1"], None),
        ("--by multi-split --splits 3", None, "multi-split"),
    ],
)
def test_infer_is_the_library_s(options, keep, method, run, frame):
    found = run(f"infer 'my data.csv' --target y --level 0.9 --json {options}").stdout
    splits = {"n_splits": 3} if method == "multi-split" else {}
    expected = sp.infer(sp.Lasso(keep=keep), frame, "y", method=method, level=0.9, **splits)
    pd.testing.assert_frame_equal(pd.DataFrame(json.loads(found)["terms"]), expected.to_frame())
    assert json.loads(found)["assumptions"] == expected.assumptions
