"""Prediction intervals hold their share of new rows, where the noise is large and where small."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import shrinkpath as sp
from shrinkpath.tuning.bands import ResidualBands


def draw(n, p, rng):
    """The noise is skewed, and grows with the mean."""
    X = rng.standard_normal((n, p))
    return X, 3 * X[:, 0] + np.exp(0.4 * X[:, 0]) * rng.exponential(size=n)


def coverage(model, X, y):
    low, high = model.predict_interval(X, 0.9).T
    inside = ((low <= y) & (y <= high))[np.argsort(model.predict(X))]
    return inside.reshape(5, -1).mean(axis=1)


@pytest.mark.parametrize(
    ("model", "n", "p"),
    [
        (sp.Lasso(), 2000, 5),
        (sp.Lasso(), 400, 60),
        (sp.Ridge(criterion="loo"), 1000, 20),
        (sp.Stepwise(), 1000, 20),
    ],
    ids=str,
)
def test_a_tuned_model_covers_in_each_fifth_of_its_predictions(model, n, p):
    rng = np.random.default_rng(0)
    found = np.mean(
        [coverage(model.fit(*draw(n, p, rng)), *draw(2000, p, rng)) for _ in range(15)], 0
    )
    assert 0.87 < found.mean() < 0.93
    assert found.min() > 0.85 and found.max() < 0.95


def test_every_model_of_a_comparison_has_intervals_from_the_outer_folds():
    rng = np.random.default_rng(0)
    result = sp.compare(*draw(4000, 3, rng), ["least-squares", "stepwise", sp.Lasso(0.01)])
    for name, model in list(result.models.items())[1:]:
        assert_allclose(coverage(model, *draw(20_000, 3, rng)), 0.9, atol=0.04, err_msg=name)


def test_a_stream_has_intervals_too(monkeypatch):
    monkeypatch.setattr("shrinkpath.streaming.blocks.MOST_COLLECTED_CELLS", 0)
    rng = np.random.default_rng(0)
    X, y = draw(40_000, 3, rng)
    query = pl.DataFrame(X).with_columns(y=y).sort("y").lazy()
    result = sp.compare(query, "y", ["ridge"])
    assert result.residuals is None
    for model in (sp.Lasso().fit(query, "y"), result.best()):
        assert_allclose(coverage(model, *draw(20_000, 3, rng)), 0.9, atol=0.04)


@pytest.mark.parametrize("level", [0.5, 0.9, 0.99])
def test_few_residuals_give_any_level_on_average(level):
    """For exponential residuals, the chance of exceeding a limit is known exactly."""
    residuals = np.random.default_rng(0).exponential(size=(4000, 60))
    limits = ResidualBands.of(residuals, 0 * residuals).limits(np.zeros((1, 4000)), level)
    assert np.exp(-limits[0, :, 1]).mean() == pytest.approx((1 - level) / 2, rel=0.1, abs=0.004)


def test_several_responses_each_have_their_own():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((2000, 2))
    limits = sp.PLS().fit(X, X + rng.standard_normal((2000, 2)) * [1, 0.1]).predict_interval(X)
    assert_allclose(np.diff(limits).mean(axis=0).ravel(), [3.92, 0.392], rtol=0.08)


def test_a_model_that_held_nothing_out_says_so():
    X, y = draw(50, 2, np.random.default_rng(0))
    with pytest.raises(ValueError, match="Let it tune itself"):
        sp.Lasso(0.1).fit(X, y).predict_interval(X)
    with pytest.raises(ValueError, match="between 0 and 1"):
        sp.Lasso().fit(X, y).predict_interval(X, 95)
