"""What a comparison reports beside its table."""

import numpy as np
import pandas as pd
import pytest
from references import folds_of
from truth import problem

import shrinkpath as sp
from shrinkpath.analysis.comparison import paired_differences


def test_pure_noise_with_more_columns_than_rows_gives_no_real_gain():
    methods = ["least-squares", "forward-stepwise", "ridge", "lasso", "lar", "pcr", "pls"]
    wins, ratios = 0, []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        result = sp.compare(rng.standard_normal((40, 80)), rng.standard_normal(40), methods)
        wins += result.best_method != "intercept-only"
        ratios.append(result.selection_error[0] / result.fold_errors[:, 0].mean())
    assert wins <= 3
    assert np.mean(ratios) >= 1


def test_the_verdict_says_what_the_simplest_tied_method_may_cost(references):
    data = references.table("gasoline.csv")
    result = sp.compare(data, "octane", ["ridge", sp.ForwardStepwise(k=3)])
    baseline, ridge, simple = result.fold_errors.mean(axis=0)
    assert result.best_method == "forward-stepwise"
    assert f"{1 - simple / baseline:.1%} below" in result.verdict()[2]
    assert f"{simple / ridge - 1:.0%} above that of ridge" in result.verdict()[2]


def test_coefficients_and_test_errors_are_those_of_esl_table_3_3(references):
    data = references.table("prostate.csv")
    train, data = data["train"], data.drop(columns="train")
    inputs = data.drop(columns="lpsa")
    data = ((inputs - inputs.mean()) / inputs.std()).assign(lpsa=data["lpsa"])
    methods = {"LS": sp.LeastSquares(), "Best Subset": sp.BestSubset(k=2)}
    result = sp.compare(data[train], "lpsa", methods, test=data[~train])
    coef = result.coefficients().set_index("term").round(3)
    assert coef["LS"].tolist()[:5] == [2.465, 0.680, 0.263, -0.141, 0.210]
    assert coef["Best Subset"].tolist() == [2.477, 0.740, 0.316, 0, 0, 0, 0, 0, 0]
    scores = result.to_frame().set_index("method")[["test_error", "test_se"]].round(3)
    assert scores.loc["LS"].tolist() == [0.521, 0.179]
    assert scores.loc["Best Subset"].tolist() == [0.492, 0.143]


def test_test_rows_are_weighted_and_counted_but_decide_nothing():
    X, y = problem("summaries")
    held, weights = y[60:].copy(), 1.0 + np.arange(20) % 3
    held[0] = np.nan
    result = sp.compare(X[:60], y[:60], ["lasso"], test=(X[60:], held, weights))
    alone = sp.compare(X[:60], y[:60], ["lasso"])
    np.testing.assert_array_equal(result.fold_errors, alone.fold_errors)
    squares = (held - alone.models["lasso"].predict(X[60:]))[1:] ** 2
    assert result.test.error[1] == pytest.approx(np.average(squares, weights=weights[1:]))
    assert "on 19 separate rows" in result.summary()
    assert "Left out 1 more" in result.summary()


@pytest.mark.parametrize(
    ("test", "message"),
    [
        (np.ones((4, 12)), "must be a pair"),
        ((np.ones((4, 12)),), r"must be \(X, y\)"),
        ((np.ones((4, 3)), np.ones(4)), "test: X has 3 features"),
        ((np.ones((4, 12)), np.ones((4, 2))), "test: y has 2 columns"),
        ((np.ones((4, 12)), np.full(4, np.nan)), "test: No row has"),
    ],
)
def test_a_bad_test_set_is_named(test, message):
    with pytest.raises(ValueError, match=message):
        sp.compare(*problem("summaries"), ["ridge"], test=test)


def test_residuals_come_from_fits_that_did_not_see_the_row():
    X, y = problem("summaries")
    y[3] = np.nan
    result = sp.compare(X, y, ["least-squares"], cv=folds_of(y, 5))
    expected, design = np.empty(80), np.c_[np.ones(80), X]
    for train, test in folds_of(y, 5):
        train = train[train != 3]
        expected[test] = design[test] @ np.linalg.lstsq(design[train], y[train])[0]
    residuals = result.residuals
    assert residuals.rows.tolist() == [row for row in range(80) if row != 3]
    np.testing.assert_allclose(residuals.predicted[:, 0], expected[residuals.rows])


def test_the_recorded_call_gives_the_same_result_and_holds_no_data():
    X, y = problem("summaries")
    X, y = pd.DataFrame(X).add_prefix("it's "), y.tolist()
    methods = ["ridge", sp.Lasso(penalty_factor={"it's 1": np.inf})]
    first = sp.compare(X, y, methods, cv=4, random_state=3, rule="1se", keep=["it's 2"])
    names = {"sp": sp, "X": X, "y": y}
    exec(first.call, names)
    np.testing.assert_array_equal(names["result"].fold_errors, first.fold_errors)
    assert first.call.startswith("result = sp.compare(X, y, ")


def test_coefficients_of_several_responses_are_stacked():
    X, y = problem("summaries")
    result = sp.compare(X, np.c_[y, -y], {"term": "least-squares"})
    frame = result.coefficients(standardized=True)
    assert frame.columns == ["response", "term_", "intercept-only", "term"]
    slopes = np.linalg.lstsq((X - X.mean(axis=0)) / X.std(axis=0), y - y.mean())[0]
    np.testing.assert_allclose(frame["term"], np.r_[slopes, -slopes])


def test_a_search_that_ran_out_of_budget_is_pointed_out(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 30))
    y = X.sum(axis=1)
    assert "work budget" not in str(sp.compare(X[:, :5], y, ["best-subset"]))
    monkeypatch.setattr("shrinkpath.methods.best_subset.method.WORK_BUDGET", 1.0)
    assert "best-subset reached its work budget at k = 1" in str(sp.compare(X, y, ["best-subset"]))


def test_an_estimator_is_labelled_as_its_method_is_named():
    X = np.random.default_rng(0).standard_normal((40, 3))
    result = sp.compare(X, X[:, 0], [sp.Lasso(relax=True), sp.Lasso(), sp.Lasso(0.1)])
    assert list(result.models)[1:] == ["relaxed-lasso", "lasso", "lasso-2"]


def test_a_method_that_fails_in_one_fold_does_not_tie():
    steady = np.linspace(0.8, 1.2, 10)
    erratic, close = steady + 50 * (np.arange(10) == 3), steady + np.resize([0.1, -0.08], 10)
    errors = np.column_stack((5 * steady, steady, erratic, close))
    assert paired_differences(errors, np.ones(10))[2].tolist() == [False, True, False, True]


@pytest.mark.parametrize("keep", ["i", ["i"]])
def test_one_estimator_may_keep_a_column_that_counts_the_rows(keep):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"i": range(80), "j": range(1, 81), "x": rng.normal(size=80)})
    frame["y"] = frame.i + rng.normal(size=80)
    model = sp.compare(frame, "y", [sp.Ridge(keep=keep), "lasso"]).models["ridge"]
    assert model.coef_names_ == ["i", "x"] and model.coef_[0] == pytest.approx(1, abs=0.02)
