"""The promised error is the one that new rows give, or the verdict says why it may not be."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import shrinkpath as sp
from shrinkpath.analysis.checks import ridge
from shrinkpath.tuning.choice import choose

QUICK = ["least-squares", "ridge", "lasso"]


def found(result, kind):
    (check,) = (check for check in result.checks if check.kind == kind)
    return check


def error_on(model, frame, name):
    return float(np.mean((model.predict(frame) - frame[name].to_numpy()) ** 2))


def series(n=200, seed=0):
    """The noise wanders, and so do the inputs."""
    rng = np.random.default_rng(seed)
    walks = rng.standard_normal((n, 6)).cumsum(axis=0)
    frame = pd.DataFrame(walks[:, :5], columns=list("abcde")).assign(
        y=2 * walks[:, 0] + walks[:, 5]
    )
    return frame.assign(day=pd.date_range("2020-01-01", periods=n, freq="5D"))


def test_quarterly_series_are_judged_forward_in_time(references):
    macro = references.table("macro.csv")
    result = sp.compare(macro[:163], "realcons")
    assert (result.validation, found(result, "time").columns) == ("time", ["date"])
    assert result.selection_error[0] > 4 * found(result, "time").error


def test_forward_folds_promise_about_what_the_next_rows_give(references):
    """Any one forecast may meet a turn in the economy, so this takes a dozen."""
    macro, ratios = references.table("macro.csv"), []
    for name in ("realcons", "realgdp", "realinv", "unemp"):
        for n in (100, 130, 163):
            result = sp.compare(macro[:n], name, QUICK, time="date")
            actual = error_on(result.best(), macro[n : n + n // 4], name)
            ratios.append(np.sqrt(actual / result.selection_error[0]))
    assert 0.6 < np.exp(np.log(ratios).mean()) < 1.6


@pytest.mark.parametrize("form", [None, "%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%b %d, %Y %I:%M %p"])
def test_dates_order_the_rows_however_they_are_written_or_sorted(form):
    frame = series()
    expected = sp.compare(frame, "y", "ridge", time="day")
    frame = frame.assign(day=frame.day.dt.strftime(form) if form else frame.day)
    result = sp.compare(frame[::-1], "y", "ridge", time="day")
    assert result.validation == "time"
    assert result.models["ridge"].coef_names_ == list("abcde")
    assert_allclose(result.fold_errors, expected.fold_errors, rtol=1e-6)


def test_each_fold_in_time_is_predicted_from_earlier_rows_alone():
    frame = (
        series().drop(columns="day").assign(t=np.arange(200) // 2).sample(frac=1, random_state=0)
    )
    result = sp.compare(frame, "y", "least-squares", time="t")
    by_hand = [
        error_on(
            sp.LeastSquares().fit(frame[frame.t < t - 10], "y"),
            frame[frame.t.between(t, t + 4)],
            "y",
        )
        for t in range(50, 100, 5)
    ]
    assert_allclose(result.fold_errors[:, 1], by_hand)


@pytest.mark.parametrize(
    ("days", "message"),
    [
        (["01/02/2020", "03/01/2020", "02/03/2020", "01/01/2020"] * 50, "day may come before"),
        (["2020-01-01", None] * 100, "'day' has no date or time in row 1"),
        (["2020-01-01", "2021-01-01"] * 100, "four or more different"),
    ],
)
def test_a_time_that_gives_no_order_is_refused(days, message):
    with pytest.raises(ValueError, match=message):
        sp.compare(series().assign(day=days), "y", "ridge", time="day")


def test_dependence_in_row_order_gets_the_error_of_whole_blocks():
    frame = series().drop(columns="day")
    result = sp.compare(frame, "y", "least-squares")
    blocks = np.arange(200) // 20
    by_hand = [
        error_on(sp.LeastSquares().fit(frame[blocks != k], "y"), frame[blocks == k], "y")
        for k in range(10)
    ]
    assert result.validation == "shuffled"
    assert found(result, "time").error == pytest.approx(np.mean(by_hand))


def test_a_model_that_leans_on_each_person_gives_the_error_for_new_people(references):
    panel = references.table("panel.csv.gz")
    result = sp.compare(panel[:1050], "log_wage", QUICK)
    check, actual = found(result, "groups"), None
    with pytest.warns(UserWarning, match="not seen"):
        actual = error_on(result.best(), panel[1050:], "log_wage")
    assert check.columns == ["id"]
    assert actual > 3 * result.selection_error[0]
    assert check.error == pytest.approx(actual, rel=0.4)
    assert "for a known 'id'" in "\n".join(result.verdict())


def test_a_table_stacked_twice_keeps_its_error(references):
    eyes = references.table("eyedata.csv")
    once, twice = (
        sp.compare(rows, "trim32", ["ridge", "lasso"]) for rows in (eyes, pd.concat([eyes] * 2))
    )
    assert "120 rows of 240" in found(twice, "duplicates").message
    assert twice.selection_error[0] == pytest.approx(once.selection_error[0], rel=0.3)


@pytest.mark.parametrize("log_target", [False, True])
def test_parts_of_the_response_are_named_first(references, log_target):
    bikes = references.table("bikeshare.csv.gz")
    result = sp.compare(bikes, "bikers", QUICK, log_target=log_target)
    without = sp.compare(
        bikes.drop(columns=["casual", "registered"]), "bikers", "ridge", log_target=log_target
    )
    assert result.checks[0].columns == ["casual", "registered"]
    assert result.checks[0].error == pytest.approx(without.selection_error[0], rel=1e-6)
    assert result.verdict()[0].startswith("'casual', 'registered' nearly reproduce")
    assert not re.search(r"\de[-+]\d", str(result))


def test_the_response_among_the_inputs_is_a_leak():
    frame = (
        series().drop(columns="day").sample(frac=1, random_state=0).assign(twice=lambda f: 2 * f.y)
    )
    assert found(sp.compare(frame, frame.y, QUICK), "leak").columns == ["y", "twice"]


def test_a_row_counter_is_left_out_unless_it_is_asked_for(references):
    ames = references.table("ames.csv")[["Order", "Gr Liv Area", "Year Built", "SalePrice"]]

    def inputs(**how):
        return sp.compare(ames, "SalePrice", "ridge", **how).best().feature_names_in_.tolist()

    assert inputs() == ["Gr Liv Area", "Year Built"]
    assert inputs(keep=["Order"]) == inputs(time="Order") == ["Order", *inputs()]


def test_a_few_wild_rows_are_named(references):
    credit = references.table("credit.csv")
    wild = np.arange(400) % 20 == 0
    result = sp.compare(
        credit.assign(Balance=credit.Balance * np.where(wild, 10, 1)), "Balance", QUICK
    )
    rows = re.search(r"rows? ([\d, ]+) \(counting from 0\)", found(result, "outliers").message)[1]
    assert wild[[int(row) for row in rows.split(", ")]].all()
    assert rows in " ".join(str(result).split())


def test_postal_codes_are_to_be_a_category():
    rng = np.random.default_rng(0)
    place, area = rng.integers(25, size=500), rng.standard_normal(500)
    zips, effects = (
        rng.choice(np.arange(33_000, 50_000), 25, replace=False),
        rng.standard_normal(25),
    )
    frame = pl.DataFrame(
        {
            "zip": zips[place],
            "area": area,
            "y": area + effects[place] + 0.3 * rng.standard_normal(500),
        }
    )
    result = sp.compare(frame, "y", QUICK)
    followed = sp.compare(frame, "y", QUICK, categorical=["zip"])
    assert found(result, "code").error == pytest.approx(followed.selection_error[0], rel=0.25)
    assert "category" in found(result, "code").message
    assert "date" not in str(result)


@pytest.mark.parametrize("seed", range(25))
def test_a_clean_table_raises_no_alarm(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(60, 400)
    X = rng.standard_normal((n, 5))
    frame = (
        pd.DataFrame(X)
        .add_prefix("x")
        .assign(
            y=np.round(X @ rng.standard_normal(5) + rng.standard_normal(n), 1),
            day=pd.date_range("2020-01-01", periods=n),
            shop=[f"s{shop}" for shop in rng.integers(16, size=n)],
        )
    )
    result = sp.compare(frame, "y", ["ridge"])
    assert (result.validation, result.checks) == ("shuffled", [])


@pytest.mark.parametrize("cv", [1, 0, -5])
def test_folds_in_time_are_at_least_two(cv):
    frame = series().assign(step=np.arange(200.0))
    with pytest.raises(ValueError, match="at least 2"):
        sp.compare(frame, "y", ["ridge"], time="step", cv=cv)


def test_the_checks_of_other_losses_share_one_ridge(monkeypatch):
    rng, tuned = np.random.default_rng(0), []
    X = rng.standard_normal((300, 3))
    y = np.exp(1.2 * X[:, 0] + 0.2 * rng.standard_normal(300))
    monkeypatch.setattr(ridge, "choose", lambda *given: tuned.append(1) or choose(*given))
    result = sp.compare(X, y, ["ridge"], cv=5)
    assert {"response", "outliers"} <= {check.kind for check in result.checks}
    assert len(tuned) == 1
