"""Splits that the user wrote count the rows without a response too."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import PredefinedSplit

import shrinkpath as sp
from shrinkpath.streaming.prepare import prepare

RNG = np.random.default_rng(0)
X = RNG.standard_normal((60, 4))
Y = np.where(np.isin(np.arange(60), [3, 20, 59]), np.nan, X[:, 0] + RNG.standard_normal(60))
KNOWN, FOLDS = ~np.isnan(Y), RNG.integers(3, size=60)


def tuned(cv):
    return sp.Lasso(cv=cv).fit_table(prepare(X, Y, lenient=True))


@pytest.mark.parametrize(
    "cv",
    [
        PredefinedSplit(FOLDS),
        list(PredefinedSplit(FOLDS).split()),
        [(fold != FOLDS, fold == FOLDS) for fold in range(3)],
    ],
)
def test_splits_hold_out_the_rows_that_they_name(cv):
    complete = PredefinedSplit(FOLDS[KNOWN])
    assert_array_equal(tuned(cv).cv_.mean, sp.Lasso(cv=complete).fit(X[KNOWN], Y[KNOWN]).cv_.mean)


def test_compare_takes_a_predefined_split():
    found = sp.compare(X, Y, ["lasso"], cv=PredefinedSplit(FOLDS))
    expected = sp.compare(X[KNOWN], Y[KNOWN], ["lasso"], cv=PredefinedSplit(FOLDS[KNOWN]))
    assert_array_equal(found.models["lasso"].cv_.mean, expected.models["lasso"].cv_.mean)


@pytest.mark.parametrize("test", [[50, 60], [-1, 50], [50.5, 51], np.arange(57) > 40])
def test_positions_that_are_no_rows_are_refused(test):
    with pytest.raises(ValueError, match="split 0 must give row positions from 0 to 59"):
        tuned([(np.arange(40), test)])


@pytest.mark.parametrize("level", [0, 1, 95])
def test_an_interval_needs_a_level_strictly_between_0_and_1(level):
    model = sp.LeastSquares().fit(X[KNOWN], Y[KNOWN])
    with pytest.raises(ValueError, match="level must be between 0 and 1"):
        model.predict_interval(X, level)
