"""What the report says agrees with what it shows."""

import base64
import dataclasses
import html
import re

import numpy as np
import pandas as pd
import pytest

import shrinkpath as sp
from shrinkpath.analysis.checks.check import Check


@pytest.fixture
def written(tmp_path):
    def write(source, *rows):
        source.report(tmp_path / "r.html", *rows)
        return html.unescape((tmp_path / "r.html").read_text(encoding="utf-8"))

    return write


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_curve_that_turns_among_few_rows_is_not_said_to_rise(written, rng):
    x = np.r_[rng.uniform(0, 1, 1990), np.linspace(1.5, 3, 10)]
    y = np.where(x < 1, x, 1 - 3 * (x - 1))
    page = written(sp.Additive().fit(pd.DataFrame({"x": x}), y))
    assert "where most rows lie" in page and "curves up" not in page
    assert "it goes lower, and is lowest of all near 3." in page


def test_rare_events_fail_by_group_and_not_by_row(written, rng):
    x = rng.normal(size=2000)
    frame = pd.DataFrame({"x": x, "y": rng.poisson(0.1 * np.exp(x / 2) + 0.3 * (x < -1.3))})
    model = sp.Ridge(1.0, family="poisson").fit(frame, "y")
    page = written(model, frame, "y")
    assert f"furthest off, against {frame.y[x.argsort()[:200]].mean():.2g} in fact" in page
    assert "Could be chance" in page and "Check these for mistakes" not in page


def test_figures_that_a_check_undermines_are_qualified_first(written, rng):
    x = rng.normal(size=100)
    frame = pd.DataFrame({"x": x, "y": np.maximum(x, 0)})
    result = sp.compare(frame, "y", ["least-squares"], cv=4)
    check = Check("time", [], "Rows are alike.", 4 * result.fold_errors[:, 1].mean())
    page = written(dataclasses.replace(result, checks=[check]))
    assert page.index("misses roughly 2 times as large") < page.index("Half of the predictions")
    assert f"yet {(result.residuals.predicted < 0).sum()}% of its predictions are" in page
    assert "Held out:" in page and "Folds:" not in page


def test_the_peaks_in_the_text_are_those_in_the_plot(written, rng):
    at = np.arange(100)
    shapes = np.exp(-((at - np.array([[20], [34], [75]])) ** 2) / 30)
    amounts = rng.uniform(1, 2, (60, 3))
    X = pd.DataFrame(amounts @ shapes, columns=[f"nm{k}" for k in at])
    X += rng.normal(0, 0.02, X.shape)
    page = written(sp.Ridge(100.0).fit(X, amounts @ [3, 2, -2]))
    line = re.search("strongest first:(.*)", page)[1]
    peaks, regions = re.findall(r"[,:] (nm\d+)", f":{line}"), re.findall(r"\(from nm\d+ to", line)
    image = re.search(r'base64,([^"]+)" alt="Effects on', page)[1]
    labels = re.findall(r">(nm\d+)<", base64.b64decode(image).decode())
    assert regions and peaks == labels[5:]  # after the five ticks


def test_a_typical_effect_on_the_odds_has_no_direction(written, rng):
    x = rng.normal(size=(100, 1))
    page = written(sp.Ridge(1.0, family="binomial").fit(x, x[:, 0] < rng.normal(size=100)))
    assert "<span>\N{MULTIPLICATION SIGN}/\N{DIVISION SIGN}" in page


def test_a_slight_effect_has_a_short_bar(written, rng):
    frame = pd.DataFrame({"x": rng.normal(size=100), "kind": np.tile(["a", "b"], 50)})
    page = written(sp.LeastSquares().fit(frame, frame.x + 0.01 * (frame.kind == "b")))
    assert float(re.search(r'\+0\.01</span>.*?width="([\d.]+)%', page)[1]) < 1


def test_misses_in_original_units_are_not_called_logarithms(written, rng):
    x = rng.normal(size=60)
    frame = pd.DataFrame({"x": x, "y": np.exp(x + rng.normal(size=60))})
    page = written(sp.compare(frame, "y", ["least-squares"], log_target=True, cv=3))
    section = page[page.index('id="data"') : page.index('id="methods"')]
    assert "misses are converted back" in section and "errors are those of" not in section
