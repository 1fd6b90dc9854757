"""Files written by commit 7d4349f open whole. Never write them again."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from saved_models import CASES, NAMES, new_rows, observe

import shrinkpath as sp

FOLDER = Path(__file__).parent / "format-2"
EXPECTED = json.loads((FOLDER / "expected.txt").read_text())


def assert_same(found, expected, where):
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_same(found[key], value, f"{where} {key}")
    elif np.asarray(expected).dtype.kind == "f":
        assert_allclose(found, expected, rtol=1e-9, atol=1e-12, err_msg=where)
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair, where)
    else:
        assert found == expected, where


@pytest.mark.parametrize(("name", "case"), list(zip(NAMES, CASES, strict=True)), ids=NAMES)
def test_a_model_of_format_2_gives_all_that_it_gave_and_saves_again(name, case, tmp_path):
    kind, data, parameters = case
    sp.load(FOLDER / f"{name}.json").save(tmp_path / "again.json")
    for path in (FOLDER / f"{name}.json", tmp_path / "again.json"):
        model = sp.load(path)
        assert type(model) is getattr(sp, kind)
        assert_same(observe(model, new_rows(data)), EXPECTED[name], name)
        for parameter in parameters.keys() - {"cv"}:
            np.testing.assert_equal(getattr(model, parameter), parameters[parameter])


def test_a_model_of_a_logarithm_predicts_in_the_original_units():
    new = pl.DataFrame({"age": [10, None], "street": ["Pave", None], "area": [100, 60]})
    logged = sp.load(FOLDER / "houses-log-target.json")
    assert_allclose(logged.predict(new), [201.3282962012495, 115.95196831919837], rtol=1e-13)
    limits = [[156.58865120237132, 258.85070559113564]]
    assert_allclose(logged.predict_interval(new[:1]), limits, rtol=1e-10)
    lasso = sp.load(FOLDER / "houses-lasso.json")
    assert_allclose(lasso.predict(new), [242.25609032220433, 120.15206327155818], rtol=1e-13)


def test_penalties_that_were_saved_as_a_mapping_open_as_their_values(tmp_path):
    document = json.loads((FOLDER / "houses-lasso.json").read_text())
    document["parameters"]["alphas"] = {"type": "dict", "items": [[0, 30.0], [1, 100.0]]}
    (tmp_path / "model.json").write_text(json.dumps(document))
    assert sp.load(tmp_path / "model.json").alphas == [30, 100]


@pytest.mark.parametrize(
    "name", ["06-LeastSquares-frame", "46-BayesianRidge-frame", "49-BayesianLasso-frame"]
)
def test_intervals_of_an_older_model_allow_for_a_missing_value(name):
    model, rows = sp.load(FOLDER / f"{name}.json"), new_rows("frame")
    widths = np.diff(model.predict_interval(rows.assign(a=np.nan)))
    assert (widths > 2 * 1.9 * abs(model.coef_[0]) * model.deviations_[0]).all()
