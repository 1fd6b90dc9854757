"""Tuning, tables, saving and scikit-learn's conventions, under other losses."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from family_truth import SMOOTH, failed_checks, problem
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss, mean_poisson_deviance
from sklearn.model_selection import StratifiedKFold

import shrinkpath as sp
from shrinkpath.streaming.prepare import prepare
from shrinkpath.tuning.folds import make_folds


def untidy(family):
    """With a factor, missing values and a column of exposures."""
    X, y = problem(family, (120, 4))
    X[::7, 0] = np.nan
    frame = pd.DataFrame(X, columns=list("abcd"))
    return frame.assign(g=np.array(list("pqr"))[np.arange(120) % 3], t=np.linspace(1, 2, 120), y=y)


@pytest.mark.parametrize("family", ["binomial", "multinomial", "poisson", "gamma", "huber"])
def test_check_estimator(family):
    assert not failed_checks(sp.Ridge(1.0, family=family))


def test_check_estimator_of_a_classifier_that_tunes_itself():
    model = sp.Lasso(family="binomial", alphas=[0.2, 0.05, 0.01], cv=3)
    assert not failed_checks(model)


@pytest.mark.parametrize("family", ["binomial", "multinomial", "poisson"])
def test_cross_validation_equals_refitting(family):
    frame, weights = untidy(family), 1.0 + np.arange(120) % 4
    folds = [(np.arange(120) % 4 != k, np.arange(120) % 4 == k) for k in range(4)]
    options = {"family": family, "missing": "impute", "keep": ["b"]}
    given = {"exposure": "t"} if family == "poisson" else {}
    model = sp.ElasticNet(alphas=[0.1, 0.01], cv=folds, **options)
    model.fit(frame, "y", weights, **given)
    for alpha, error in zip(model.cv_.values, model.cv_.mean, strict=True):
        total = 0.0
        for train, test in folds:
            fit = sp.ElasticNet(alpha, **options).fit(frame[train], "y", weights[train], **given)
            rows, w = frame[test], weights[test]
            if family == "poisson":
                total += w.sum() * mean_poisson_deviance(rows.y, fit.predict(rows), sample_weight=w)
            else:
                total += w.sum() * 2 * log_loss(rows.y, fit.predict_proba(rows), sample_weight=w)
        assert error == pytest.approx(total / weights.sum(), rel=1e-6)


def test_folds_are_stratified():
    X, y = np.arange(200.0)[:, None], np.arange(200) < 10
    dataset, splits = make_folds(prepare(X, y, family="binomial").sample(), 10, None, 0)
    assert [y[dataset.rows(split.test)].sum() for split in splits] == [1] * 10
    X, y = problem("multinomial")
    model = sp.Lasso(family="multinomial", alphas=[0.1, 0.01], cv=StratifiedKFold(3)).fit(X, y)
    assert model.alpha_ == 0.01


def test_criteria_come_from_the_deviance():
    X, y = problem("binomial")
    truth = sm.GLM(1.0 * y, sm.add_constant(X), sm.families.Binomial()).fit()
    for criterion, value in (("aic", truth.aic), ("bic", truth.bic_llf)):
        model = sp.Lasso(family="binomial", alphas=[0.1, 0], criterion=criterion).fit(X, y)
        assert model.cv_.mean[-1] == pytest.approx(value)
    assert model.null_deviance_ == pytest.approx(truth.null_deviance)


def test_squared_error_with_an_offset():
    X, y = problem("gaussian")
    offset = np.sin(np.arange(len(y)))
    model, shifted = sp.Lasso(cv=3).fit(X, y, offset=offset), sp.Lasso(cv=3).fit(X, y - offset)
    assert_allclose(model.predict(X, offset=offset), shifted.predict(X) + offset, atol=1e-6)


def test_the_intercept_alone():
    X, y = problem("multinomial")
    model = sp.InterceptOnly(family="multinomial").fit(X, y)
    assert_allclose(model.predict_proba(X)[0], np.bincount(y) / len(y))
    assert model.deviance_ == pytest.approx(model.null_deviance_)


@pytest.mark.parametrize("family", SMOOTH)
def test_a_saved_model_is_the_same(family, tmp_path):
    frame, file = untidy(family), tmp_path / "model.json"
    given = {"exposure": "t"} if family in ("poisson", "tweedie") else {}
    model = sp.Lasso(family=sp.Tweedie(1.3) if family == "tweedie" else family, cv=3)
    model.set_params(missing="impute", alphas=[0.1, 0.01]).fit(frame, "y", **given).save(file)
    loaded = sp.load(file)
    assert loaded.family_ == model.family_ and loaded.summary() == model.summary()
    assert "RSS" not in str(model.summary()) and "R-squared" not in str(model.summary())
    assert_array_equal(loaded.predict(frame), model.predict(frame), strict=True)
    assert_array_equal(loaded.path_.predict(frame), model.path_.predict(frame))
    assert "deviance" in model.path_.to_frame().columns

    document = json.loads(file.read_text())
    file.write_text(json.dumps({key: document[key] for key in document.keys() - {"family"}}))
    with pytest.raises(ValueError, match="damaged"):
        sp.load(file)


def test_intervals_for_counts_cover_new_rows():
    X, y = problem("poisson", (4000, 5))
    model = sp.Lasso(family="poisson", alphas=[0.1, 0.01], cv=3).fit(X[:2000], y[:2000])
    low, high = model.predict_interval(X[2000:], 0.9).T
    assert low.min() >= 0 and 0.85 < np.mean((low <= y[2000:]) & (y[2000:] <= high)) < 0.98


@pytest.mark.parametrize(
    ("y", "family", "classes"),
    [
        ([0, 1, 1, 0], "binomial", [0, 1]),
        (["Yes", "yes ", "No", "Yes"], "binomial", ["No", "Yes"]),
        (["a", "b", "c", None], "multinomial", ["a", "b", "c"]),
        (["1", "2.5", "3", "NA"], "gaussian", None),
        ([1, 2, 3, 3], "gaussian", None),
    ],
)
def test_the_response_can_choose_its_family(y, family, classes):
    table = prepare(pl.DataFrame({"x": [1, 5, 2, 3], "y": y}), "y", family="auto", lenient=True)
    assert table.family.name == family
    assert (None if table.classes is None else table.classes.tolist()) == classes


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({}, ["yes", "no"] * 3, 'row 0 .*family="binomial"'),
        ({"family": "poisson"}, [1, 2, -1, 3, 0, 1], 'is -1 in row 2 .*"gaussian"'),
        ({"family": "poisson"}, [0] * 6, "always 0"),
        ({"family": "binomial"}, list("aabcab"), "third class, 'c', in row 3 .*multinomial"),
        ({"family": "binomial"}, ["a"] * 6, "only one class"),
        ({"family": "binomial"}, ["a", "b", None] * 2, "missing value .* row 2"),
        ({"family": "multinomial"}, [1, 2, 3.5, 1, 2, 3], 'row 2 .*"gaussian"'),
        ({"family": "binomial", "relax": True}, [0, 1] * 3, "relax"),
        ({"family": "binomial", "fraction": 0.5}, [0, 1] * 3, "fraction"),
        ({"family": "gamma"}, range(6), "is 0 in row 0 .*tweedie"),
        ({"family": "auto"}, range(6), "family must be"),
    ],
)
def test_refusals(options, y, message):
    with pytest.raises(ValueError, match=message):
        sp.Lasso(cv=2, **options).fit(pd.DataFrame({"x": [1, 5, 2, 3, 9, 4], "y": y}), "y")


def test_a_class_that_training_lacked_counts_as_wrong():
    X, y = problem("multinomial")
    for family, known in (("binomial", y < 2), ("multinomial", y < 3)):
        model = sp.Lasso(0.01, family=family).fit(X[known], y[known])
        assert model.score(X, y) == pytest.approx(np.mean(model.predict(X) == y))
    with pytest.raises(ValueError, match="unknown class"):
        model.score(X, y + 10)


def test_a_model_with_no_column_at_all():
    model = sp.Ridge(family="multinomial", fit_intercept=False, cv=2)
    model.fit(np.zeros((12, 2)), np.arange(12) % 3)
    assert_allclose(model.predict_proba(np.ones((1, 2))), 1 / 3)
