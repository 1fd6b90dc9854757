"""Arbitrary columns and damaged models give a right result or a clear error, never a traceback."""

import csv
import json
import math
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import shrinkpath as sp
from shrinkpath.cli.main import app

SAVED = sorted((Path(__file__).parent / "storage/format-2").glob("houses-*.json"))
fuzz = settings(
    max_examples=150,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)

SPELLINGS = [
    "",
    " ",
    "NA",
    "None",
    "1",
    "1.5",
    "1,5",
    "1,234",
    "1.234,5",
    "1e3",
    "1e999",
    "-",
    "$4",
]
SPELLINGS += [
    "(3)",
    "5%",
    "TRUE",
    "a",
    "A ",
    "2024-01-02",
    "1/2/2024",
    "inf",
    "٣",
    '"',
    "=1",
    "^a$",
]
texts = st.sampled_from(SPELLINGS) | st.text(max_size=4)
cells = texts | st.none() | st.floats() | st.integers() | st.booleans() | st.dates() | st.decimals()
ROWS = 12
RESPONSE = np.arange(ROWS) ** 1.5


def columns(of):
    """Few distinct cells, as real columns have."""
    return st.lists(of, min_size=1, max_size=4).flatmap(
        lambda pool: st.lists(st.sampled_from(pool), min_size=ROWS, max_size=ROWS)
    )


def assert_fits_or_refuses(frame):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        try:
            model = sp.LeastSquares(missing="impute").fit(frame, RESPONSE)
        except ValueError as error:
            assert "'odd" in str(error)
            return
        # The training rows, read again as new ones, must leave the training error.
        assert ((RESPONSE - model.predict(frame)) ** 2).sum() == pytest.approx(
            model.rss_, 1e-6, 1e-6
        )


@fuzz
@given(columns(cells))
def test_a_pandas_column_of_anything(column):
    assert_fits_or_refuses(
        pd.DataFrame({"x": np.cos(RESPONSE), "odd": pd.Series(column, dtype=object)})
    )


@fuzz
@given(columns(texts | st.none()))
def test_a_polars_column_of_any_text(column):
    assert_fits_or_refuses(
        pl.DataFrame({"x": np.cos(RESPONSE), "odd": pl.Series(column, dtype=str)})
    )


@fuzz
@given(columns(texts), texts, st.sampled_from(",;\t"))
def test_a_file_with_any_column(tmp_path, column, name, separator):
    file = tmp_path / "table.csv"
    with file.open("w", newline="", encoding="utf-8") as text:
        rows = zip(2 * np.arange(ROWS), column, 6 * np.arange(ROWS) + 2, strict=True)
        csv.writer(text, delimiter=separator).writerows([("x", f"odd{name}", "y"), *rows])
    line = ["fit", str(file), "--target", "y", "--method", "least-squares", "--json"]
    result = CliRunner().invoke(app, line, catch_exceptions=False)
    if result.exit_code:
        assert (result.exit_code, result.stdout) == (1, "")
        assert result.stderr.startswith("Error: ")
    else:
        fit = json.loads(result.stdout)
        assert (fit["rows"], fit["coefficients"]["x"]) == (ROWS, pytest.approx(3))


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)


def places(node):
    for key in node if isinstance(node, dict) else range(min(len(node), 3)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


@settings(fuzz, max_examples=600)
@given(st.sampled_from(SAVED), st.data())
def test_a_model_damaged_anywhere(tmp_path, original, data):
    document = json.loads(original.read_text("utf-8"))
    spots = list(places(document))
    parent, key = spots[data.draw(st.integers(0, len(spots) - 1))]
    if data.draw(st.booleans()):
        del parent[key]
    else:
        parent[key] = data.draw(json_values)
    file = tmp_path / "model.json"
    file.write_text(json.dumps(document))
    try:
        loaded = sp.load(file)
    except ValueError as error:
        assert str(file) in str(error)
        return
    model = getattr(loaded, "model", loaded)
    with np.errstate(all="ignore"):  # an edited number is taken as it stands
        summary = model.summary()
    assert summary.heading.startswith(f"{model.title} of {document['responses'][0]}: ")

    # What the documented format says of a row with each first level, and 1 for each number.
    row = {item["name"]: [item.get("levels", [1.0])[0]] for item in document["inputs"]}
    encoded = [
        value
        for item in document["inputs"]
        for value in (
            np.eye(len(item["levels"]))[0]
            if "levels" in item
            else [1, 0][: 1 + bool(item["indicator"])]
        )
    ]
    expected = np.dot(encoded, [value for _, value in document["coefficients"]])
    expected += document["intercept"]
    assert math.isclose(model.predict(pl.DataFrame(row)).item(), expected.item(), rel_tol=1e-9)
