"""The verdict's figures are the held-out ones, in the response's own units."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from references import folds_of
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import shrinkpath as sp
from shrinkpath.report.amounts import amount


def prices(n=400, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"area": rng.uniform(1, 3, n), "street": rng.choice(["a", "b", "c"], n)})
    return frame.assign(price=1e7 * np.exp(frame.area + 0.5 * rng.standard_normal(n)))


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (9512.3, "9,510"),
        (8.435e8, "844,000,000"),
        (0.13534, "0.135"),
        (2.5e-7, "0.00000025"),
        (10, "10"),
        (0.9996, "1"),
    ],
)
def test_amounts_are_never_in_scientific_notation(value, text):
    assert amount(value) == text


@pytest.mark.parametrize("log_target", [False, True])
def test_the_verdict_leads_with_the_typical_miss_in_the_original_units(log_target):
    frame = prices()
    result = sp.compare(frame, "price", "least-squares", log_target=log_target)
    predicted = result.residuals.predicted[:, 0]
    misses = np.abs(frame.price - (np.exp(predicted) if log_target else predicted))
    miss, share = re.match(
        r"Half .* of price are within ([\d,]+), or (\d+)%", result.verdict()[0]
    ).groups()
    assert float(miss.replace(",", "")) == pytest.approx(misses.median(), rel=0.02)
    assert int(share) == pytest.approx(100 * (misses / frame.price).median(), abs=1)
    assert not re.search(r"\de[-+]\d", str(result))


def test_each_response_has_its_own_miss():
    frame = prices().assign(rooms=lambda f: f.area + f.index % 2)
    first, second = sp.compare(frame, ["price", "rooms"], "ridge").verdict()[:2]
    assert "of price" in first
    assert float(re.search(r"of rooms are within ([\d.]+),", second)[1]) == pytest.approx(
        0.5, abs=0.05
    )


def test_the_range_of_the_error_holds_the_truth():
    rng, inside = np.random.default_rng(0), []
    for _ in range(60):
        X = rng.standard_normal((200, 3))
        result = sp.compare(X, X[:, 0] + rng.standard_normal(200), "least-squares")
        model, (low, high) = result.best(), result.error_range
        inside.append(low < 1 + model.intercept_**2 + ((model.coef_ - [1, 0, 0]) ** 2).sum() < high)
        assert high < 2 * low
    assert np.mean(inside) >= 0.85


def test_a_model_of_the_logarithm_gives_medians_and_means(tmp_path):
    frame, new = prices(4000), prices(20_000, seed=1)
    fitted = sp.LogTarget(sp.Ridge()).fit(frame, "price")
    logged = sp.Ridge().fit(frame.assign(price=np.log(frame.price)), "price")
    assert_allclose(fitted.predict(new), np.exp(logged.predict(new)))
    assert fitted.score(new, new.price) == pytest.approx(
        1 - ((new.price - fitted.predict(new)) ** 2).mean() / new.price.var(ddof=0)
    )
    sp.compare(frame, "price", "lasso", log_target=True).best().save(tmp_path / "model.json")
    for model in (
        fitted,
        sp.load(tmp_path / "model.json"),
        sp.LogTarget(sp.Ridge(1)).fit(frame, "price"),
    ):
        assert (model.predict(new) < new.price).mean() == pytest.approx(0.5, abs=0.02)
        assert model.predict_mean(new).sum() == pytest.approx(new.price.sum(), rel=0.025)


def test_a_yardstick_is_scored_on_the_same_folds_and_never_chosen():
    frame = prices(300).assign(price=lambda f: np.sin(9 * f.area))
    inputs, folds = frame.drop(columns="price"), folds_of(frame.price, 5)
    encode = make_column_transformer((OneHotEncoder(), ["street"]), ("passthrough", ["area"]))
    pipeline = make_pipeline(encode, KNeighborsRegressor(3))
    methods = {"ours": "least-squares", "theirs": LinearRegression(), "near": pipeline}
    result = sp.compare(frame, "price", methods, cv=folds, test=frame[:50])
    errors = -cross_val_score(
        pipeline, inputs, frame.price, cv=folds, scoring="neg_mean_squared_error"
    )
    assert_allclose(result.yardsticks["near"], errors)
    assert_allclose(result.yardsticks["theirs"], result.fold_errors[:, 1])
    table = result.to_frame().set_index("method")
    assert table.index[0] == "near" != result.best_method
    assert table.test_error["theirs"] == pytest.approx(table.test_error["ours"])
    assert "less than" in next(line for line in result.verdict() if "is near" in line)


def test_a_yardstick_that_takes_no_weights_is_skipped():
    result = sp.compare(
        prices(), "price", ["ridge", KNeighborsRegressor()], sample_weight=np.arange(400)
    )
    assert result.skipped == {"kneighborsregressor": "It takes no weights."}
