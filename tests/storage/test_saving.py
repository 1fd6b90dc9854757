"""A loaded model is the saved one, and a bad file says what is wrong with it."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from saved_models import CASES, NAMES, fitted, new_rows, observe
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold

import shrinkpath as sp
from shrinkpath.estimators.base import Estimator

SAVED = Path(__file__).parent / "format-2"
EXPORTS = [getattr(sp, name) for name in sp.__all__]
ESTIMATORS = [kind for kind in EXPORTS if isinstance(kind, type) and issubclass(kind, Estimator)]

rng = np.random.default_rng(0)
X = rng.standard_normal((50, 4)) * [1, 1e-7, 1e5, 1]
Y = X @ [3, 2e7, 1e-5, 0] + rng.standard_normal(50)
FRAME = pd.DataFrame(X, columns=["a", 'b "é"', "type", "d"]).assign(
    d=np.where(np.arange(50) % 6, X[:, 3], np.nan),
    town=["Zürich", "None", None, "Bern", "Bern"] * 10,
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def refuse_constant(name):
    raise AssertionError(f"{name} is not JSON")


@pytest.mark.filterwarnings("ignore:Levels not seen")
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_loaded_model_is_the_saved_one(kind, path):
    new = FRAME.assign(town=FRAME["town"].replace("Bern", "Chur"), a=FRAME["a"].shift())
    cases = [(kind(missing="impute"), FRAME, Y, new), (kind(), X, Y, X)]
    if kind().__sklearn_tags__().target_tags.multi_output:
        cases.append((kind(), X, np.c_[Y, X[:, 0] ** 2], X))
    for model, inputs, y, rows in cases:
        model.fit(inputs, y).save(path)
        loaded = sp.load(path)
        assert type(loaded) is kind
        assert loaded.get_params() == model.get_params()
        assert loaded.summary() == model.summary()
        assert_array_equal(loaded.predict(rows), model.predict(rows), strict=True)
        from_bands = Estimator.predict_interval, sp.InterceptOnly.predict_interval
        if hasattr(model, "bands_") or kind.predict_interval not in from_bands:
            assert_array_equal(loaded.predict_interval(rows), model.predict_interval(rows))
        if hasattr(model, "path_"):
            assert_array_equal(loaded.path_.predict(rows), model.path_.predict(rows))
        json.loads(path.read_bytes(), parse_constant=refuse_constant)


def test_parameters_of_any_type_are_saved(path):
    factors = pd.Series({"a": np.inf, "town": 2})
    model = sp.Lasso(cv=KFold(3), keep=pd.Index(["d"]), penalty_factor=factors, missing="impute")
    model.fit(FRAME, Y).save(path)
    loaded = sp.load(path)
    assert (loaded.keep, loaded.penalty_factor) == (["d"], {"a": np.inf, "town": 2})
    assert loaded.cv.startswith("KFold(n_splits=3")


def test_loaded_model_still_refuses_missing_values(path):
    sp.Ridge(1).fit(X, Y).save(path)
    with pytest.raises(ValueError, match="NaN"):
        sp.load(path).predict([[np.nan, 0, 0, 0]])


def test_only_fitted_estimators_of_our_own_are_saved(path):
    class Lasso(sp.Lasso):
        pass

    with pytest.raises(NotFittedError):
        sp.Lasso().save(path)
    with pytest.raises(TypeError, match="own estimators"):
        Lasso(1).fit(X, Y).save(path)
    assert not path.exists()


def test_a_series_of_penalties_is_saved_as_its_values(path):
    model = sp.Ridge(alphas=pd.Series([30, 100, 1000]), keep=pd.Series([1], index=[3])).fit(X, Y)
    model.save(path)
    refitted = sp.load(path).fit(X, Y)
    assert_array_equal(refitted.path_.values, [1000, 100, 30])
    assert_array_equal(refitted.coef_, model.coef_)


@pytest.mark.parametrize("case", CASES, ids=NAMES)
def test_all_of_a_fit_is_saved_under_names_that_are_not_python_paths(case, path):
    model = fitted(*case)
    model.save(path)
    loaded, rows = sp.load(path), new_rows(case[1])
    assert vars(loaded).keys() == model.__getstate__().keys()
    np.testing.assert_equal(observe(loaded, rows), observe(model, rows))
    assert not re.search(r"[a-z_]\.[A-Z]", path.read_text())


@pytest.fixture
def text(path):
    sp.load(SAVED / "houses-lasso.json").save(path)
    return path.read_text()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"details": {', '"details": ', "damaged"),
        ('"shrinkpath-model"', '"other"', "not a model saved by shrinkpath"),
        ('"format_version": 3', '"format_version": 4', "version 4.*Upgrade"),
        ('"format_version": 3', '"format_version": 1', "format_version is unknown"),
        ('"named":', '"shift": 1, "named":', "needs a newer shrinkpath: 'shift' is unknown"),
        ('"alpha_":', '"predict":', "'predict' is unknown"),
        ('"log_target": false,', "", "'log_target' is missing"),
        ('["street[Gravel]", 0.0],', "", "coefficients do not match its inputs"),
        ('["street[Gravel]", 0.0]', '["street[Gravel]", null]', "coefficient is not a number"),
        ('"shares": [', '"shares": [0, ', "levels of 'street'"),
        ('"estimator": "Lasso"', '"estimator": "compare"', "no estimator 'compare'"),
        ('"curve"', '"subprocess.Popen"', "not a record"),
        ('"curve"', '"models"', "damaged"),
        ('"float64"', '"object"', "cannot hold"),
    ],
)
def test_bad_file_is_refused(path, text, old, new, message):
    assert old in text
    path.write_text(text.replace(old, new))
    with pytest.raises(ValueError, match=message):
        sp.load(path)


@pytest.mark.parametrize("inserted", ["AAAA", "!", "A" * 32])
def test_a_damaged_array_is_refused(path, text, inserted):
    path.write_text(text.replace('"base64": "', f'"base64": "{inserted}', 1))
    with pytest.raises(ValueError, match="damaged"):
        sp.load(path)
