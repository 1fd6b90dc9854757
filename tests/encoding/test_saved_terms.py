"""The manual's description of saved terms suffices to predict, and damage to them is refused."""

import itertools
import json
import math
import operator

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import make_interp_spline

import shrinkpath as sp
from shrinkpath.streaming.prepare import prepare

FORMULA = "y ~ f * spline(log(x), 3) + x + poly(z, 2) + I(-z / sqrt(x)^3) + w:f:C(k) + x:w"
OPERATIONS = {"/": operator.truediv, "^": operator.pow, "negative": operator.neg}
OPERATIONS |= {"log": math.log, "sqrt": math.sqrt}


def rows(seed, spread):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(np.exp(rng.normal(0, spread, (200, 4))), columns=[*"xzwy"])
    frame = frame.mask(rng.random((200, 4)) < [0.1, 0.1, 0.1, 0])
    return frame.assign(f=rng.choice([*"abc"], 200), k=rng.choice([*"12"], 200))


@pytest.fixture
def saved(tmp_path):
    table = prepare(rows(0, 0.5), formula=FORMULA, missing="impute")
    model = sp.Ridge(0.1).fit_table(table)
    model.save(tmp_path / "model.json")
    return model, json.loads((tmp_path / "model.json").read_text())


def value(of, row):
    if isinstance(of, list):
        return OPERATIONS[of[0]](*(value(operand, row) for operand in of[1:]))
    return row[of] if isinstance(of, str) else of


def names_in(of):
    if isinstance(of, list):
        return {name for operand in of[1:] for name in names_in(operand)}
    return {of} if isinstance(of, str) else set()


def columns(term, row, inputs):
    if term["kind"] == "factor":
        levels, level = inputs[term["of"]]["levels"], row[term["of"]]
        return [float(level == known) for known in levels]
    if term["kind"] == "product":
        is_factor = [part["kind"] == "factor" for part in term["of"]]
        parts = [enumerate(columns(part, row, inputs)) for part in term["of"]]
        return [
            math.prod(entry for _, entry in picks)
            for picks in itertools.product(*parts)
            if [k for k, _ in itertools.compress(picks, is_factor)] not in term["omitted"]
        ]
    if math.isnan(x := value(term["of"], row)):
        return term["fill"]
    if term["kind"] == "poly":
        steps = [
            (x - node) / scale for node, scale in zip(term["nodes"], term["scales"], strict=True)
        ]
        return [*np.cumprod([1, *steps]) @ term["mix"]]
    if term["kind"] == "spline":
        spline = make_interp_spline(term["knots"], term["values"], bc_type="natural")
        inside = min(max(x, term["knots"][0]), term["knots"][-1])
        return [*spline(inside) + (x - inside) * spline(inside, 1)]
    return [x]


def predict(document, row):
    inputs, encoded = {entry["name"]: entry for entry in document["inputs"]}, []
    is_plain = [t["kind"] == "number" and isinstance(t["of"], str) for t in document["terms"]]
    placed = [{term["of"]} for term in itertools.compress(document["terms"], is_plain)]
    for term, plain in zip(document["terms"], is_plain, strict=True):
        encoded += columns(term, row, inputs)
        for part in term["of"] if term["kind"] == "product" else [term]:
            marked = {name for name in names_in(part["of"]) if inputs[name].get("indicator")}
            if marked and (plain or marked not in placed):
                placed.append(marked)
                encoded.append(any(math.isnan(row[name]) for name in marked))
    return np.dot(encoded, [coef for _, coef in document["coefficients"]]) + document["intercept"]


def test_the_description_suffices_to_predict(saved):
    model, document = saved
    new = rows(1, 1.0)
    expected = [predict(document, row) for row in new.to_dict("records")]
    np.testing.assert_allclose(model.predict(new), expected, rtol=1e-10)


@pytest.mark.parametrize(
    ("kind", "key", "damage"),
    [
        ("number", "kind", "lambda"),
        ("number", "of", ["eval", "x"]),
        ("number", "of", "f"),
        ("number", "of", "absent"),
        ("number", "fill", None),
        ("factor", "reference", 7),
        ("spline", "knots", [0, 0, 1, 2]),
        ("spline", "fill", [1.0]),
        ("poly", "scales", [0, 0]),
        ("product", "omitted", [[-1]]),
    ],
)
def test_a_damaged_term_is_refused(kind, key, damage, saved, tmp_path):
    _, document = saved
    next(term for term in document["terms"] if term["kind"] == kind)[key] = damage
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match="damaged"):
        sp.load(tmp_path / "model.json")


def test_a_model_without_terms_has_no_further_keys(tmp_path):
    sp.Ridge(0.1, missing="impute").fit(rows(0, 0.5), "y").save(tmp_path / "model.json")
    document = json.loads((tmp_path / "model.json").read_text())
    assert not {"terms", "formula", "na_values"} & document.keys()
