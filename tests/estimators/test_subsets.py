"""The subset and stagewise estimators: R's answers, hard inputs, tuning and parameters."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import assert_same_coef, folds_of, weights_of
from subset_truth import Problem, base, supports, tied_factorial
from truth import refit_errors

import shrinkpath as sp

SEARCHES = {"exhaustive": sp.BestSubset, "forward": sp.ForwardStepwise}
SEARCHES["backward"] = sp.BackwardStepwise
SIZED = list(SEARCHES.values())
STAGEWISE = [partial(sp.ForwardStagewise, step=step) for step in ("full", 0.05, 0)]
ALL = [*SIZED, sp.Stepwise, *STAGEWISE]
TALL = ["prostate", "diabetes", "hitters", "credit", "diabetes64"]
WIDE = ["gasoline", "eyedata", "riboflavin"]


def assert_same_subsets(path, expected, n_kept=0):
    for subset in expected:
        row = subset["size"] - n_kept
        assert set(np.array(path.names)[path.coef[row] != 0]) == set(subset["columns"])
        assert path.rss[row] == pytest.approx(subset["rss"], rel=1e-8)


@pytest.mark.parametrize("name", TALL + WIDE)
def test_subsets_match_leaps(references, name):
    X, y = references.design(name)
    answers = references.answers("subsets")[name]
    for r in filter(None, (answers, answers.get("forced"))):
        keep = r.get("force_in", [])
        for search in SEARCHES.keys() & r.keys():
            assert_same_subsets(SEARCHES[search](keep=keep).path(X, y), r[search], len(keep))


def test_best_subsets_of_64_columns_match_leaps(references):
    expected = references.answers("subsets_diabetes64")["diabetes64"]["exhaustive"]
    path = sp.BestSubset(max_k=len(expected)).path(*references.design("diabetes64"))
    assert len(path) == len(expected) + 1
    assert_same_subsets(path, expected)


@pytest.mark.parametrize("name", ["credit", "hitters", "ames"])
def test_stepwise_matches_step(references, name):
    answers, table = references.answers("step")[name], references.rows(name)
    X, y = table[answers["candidates"]], table[references.answers("designs")[name]["response"]]
    for r in answers["runs"]:
        start = "empty" if r["start"] == "null" else "full"
        model = sp.Stepwise(criterion=r["criterion"], direction=r["direction"], start=start)
        model.fit(X, y)
        signs = {"add": "+", "drop": "-"}
        assert model.moves_ == [signs[step["action"]] + step["term"] for step in r["steps"][1:]]
        assert set(model.selected_) == set(r["selected"])
        assert_allclose(model.path_.rss, [step["rss"] for step in r["steps"]], rtol=1e-8)
        assert_allclose(model.cv_.mean, [step["value"] for step in r["steps"]], rtol=1e-8)


@pytest.mark.parametrize("name", TALL + WIDE)
def test_stagewise_limit_matches_lars(references, name):
    X, y = references.design(name)
    r = references.answers("lars")[name]["forward.stagewise"]
    # R has some steps of length zero, which take a column in and put it out again.
    real = np.flatnonzero([set(step["add"]) != set(step["drop"]) for step in r["actions"]])
    path, steps = sp.ForwardStagewise(step=0).path(X, y), len(real)
    assert (len(path) == steps + 1) == r["complete"]
    assert_same_coef(path.coef[1:steps], np.array(r["coef"])[real[1:]], X, 1e-7)
    assert_same_coef(path.coef[steps], r["coef"][-1], X, 1e-7)
    assert_allclose(path.details["alpha"][:steps], np.array(r["alpha"])[real], rtol=1e-7)
    assert_allclose(path.rss[:steps], np.array(r["rss"])[real], rtol=1e-7)
    moving = set()
    for step, move in zip(real, np.diff(path.coef, axis=0), strict=False):
        moving = (moving | set(r["actions"][step]["add"])) - set(r["actions"][step]["drop"])
        assert set(X.columns[move != 0]) == moving


@pytest.mark.parametrize("estimator", SIZED)
def test_full_set_of_dummies(estimator):
    X, y = base(3)
    group = np.arange(60) % 3
    path = estimator().path(np.c_[np.eye(3)[group], X], y + 4 * group)
    assert len(path) == 9
    assert path.rss[5] == pytest.approx(50.045857, abs=1e-6)
    assert supports(path)[5][2:] == [3, 4, 5]


@pytest.mark.parametrize("estimator", SIZED)
def test_copies_and_constants(estimator):
    X, y = base(2)
    X[:, 3], X[:, 4], X[:, 5] = X[:, 0], -X[:, 1], 0.1
    model = estimator(k=5).fit(X, y)
    assert (model.selected_, model.k_) == ([0, 1, 2], 3)
    assert "k = 5 was asked for" in model.summary()


@pytest.mark.parametrize("estimator", SIZED)
def test_ties_favour_the_earliest_terms(estimator):
    path = estimator().path(*tied_factorial())
    assert supports(path) == [[], [0], [0, 1], [0, 1, 2], [0, 1, 2, 3]]
    assert_allclose(path.coef[-1], [2, 2, -2, 1])


def test_more_columns_than_rows():
    rng = np.random.default_rng(7)
    X = rng.standard_normal((15, 30))
    y = X[:, :3] @ [3, -2, 1.5] + rng.standard_normal(15)
    forward = sp.ForwardStepwise().path(X, y)
    assert len(forward) == 15 and forward.rss[-1] < 1e-20
    best = sp.BestSubset(k=3).fit(X, y)
    assert best.selected_ == [0, 1, 2] and best.rss_ == pytest.approx(8.449850, abs=1e-6)
    for model in (sp.BackwardStepwise(), sp.Stepwise(start="full"), sp.Stepwise(criterion="cp")):
        with pytest.raises(ValueError, match=r"n = 15 .* p = 30"):
            model.fit(X, y)
    result = sp.compare(X, y, ["backward-stepwise", "forward-stepwise"], cv=5)
    assert list(result.skipped) == ["backward-stepwise"]
    assert "n = 15" in result.skipped["backward-stepwise"]


@pytest.mark.parametrize("estimator", [sp.BestSubset, sp.BackwardStepwise])
def test_raw_polynomial(estimator):
    X, coef = np.arange(31.0)[:, None] ** np.arange(1, 8), (-0.1) ** np.arange(1, 8)
    path = estimator().path(X, 1 + X @ coef)
    assert supports(path)[6] == [0, 1, 3, 4, 5, 6]
    assert path.rss[6] == pytest.approx(1.08653e-4, rel=1e-5)
    assert_allclose(path.coef[7], coef, rtol=1e-6)


def test_a_pair_useful_only_together():
    rng = np.random.default_rng(15)
    X = rng.standard_normal((60, 12))
    y = X[:, 1].copy()
    X[:, 1] = X[:, 0] + 0.05 * y
    X[:, 2:5] += y[:, None]
    y += 0.01 * rng.standard_normal(60)
    best, forward = sp.BestSubset(k=2).fit(X, y), sp.ForwardStepwise(k=2).fit(X, y)
    assert (best.selected_, forward.selected_) == ([0, 1], [2, 4])
    assert_allclose([best.rss_, forward.rss_], [0.004010, 20.198388], atol=1e-6)


@pytest.mark.parametrize("criterion", ["cv", "loo", "gcv", "aic", "bic", "cp"])
@pytest.mark.parametrize("estimator", [*SIZED, sp.Stepwise, STAGEWISE[2]])
def test_exact_fit(estimator, criterion):
    X = base(16)[0]
    model = estimator(criterion=criterion).fit(X, 1 + X @ [3, -2, 1.5, 0, 0, 0])
    assert model.selected_ == [0, 1, 2]
    assert (model.path_.rss >= 0).all() and not np.isnan(model.cv_.mean).any()


@pytest.mark.parametrize("estimator", ALL)
def test_nothing_to_explain_or_to_explain_it_with(estimator):
    X, y = base(5)
    model = estimator().fit(X, np.full(60, 2.5))
    assert not model.coef_.any() and model.intercept_ == 2.5
    assert estimator().fit(np.ones((60, 2)), y).intercept_ == pytest.approx(y.mean())
    assert estimator(keep=range(6)).fit(X, y).rss_ == pytest.approx(
        sp.LeastSquares().fit(X, y).rss_
    )


@pytest.mark.parametrize("estimator", [*SIZED, sp.Stepwise])
def test_units_change_no_selection(estimator):
    X, y = base(8)
    units = np.array([1e-8, 1, 1e8, 1, 1e-4, 1e4])
    rescaled = estimator(standardize=False).path(X * units, y * 1e-10)
    assert_allclose(rescaled.coef * units * 1e10, estimator().path(X, y).coef, rtol=1e-8)


@pytest.mark.parametrize("estimator", [*SIZED, *STAGEWISE])
def test_cross_validation_repeats_the_selection(estimator):
    problem = Problem("plain", 1)
    X, y = problem.frame.to_numpy(), problem.y
    folds, weights = folds_of(y, 5), weights_of(y)
    curve = estimator(cv=folds, keep=[3]).fit(X, y, weights).cv_
    shares = [weights[test].sum() for _, test in folds]
    for count in (0, 1, 4, 7):
        errors = refit_errors(estimator(count, keep=[3]), X, y, folds, weights)
        assert curve.mean[count] == pytest.approx(np.average(errors, weights=shares))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (sp.BestSubset(k=7), "k is 7, but the number of terms to choose from is 6"),
        (sp.BackwardStepwise(k=6, keep=[0]), "choose from is 5"),
        (sp.ForwardStepwise(k=3, max_k=2), "above max_k"),
        (sp.ForwardStepwise(k=-1), "k must be a whole number"),
        (sp.BestSubset(max_k=2.5), "max_k must be a whole number"),
        (sp.BestSubset(prove="no"), "prove must be"),
        (sp.BestSubset(n_best=0), "n_best must be"),
        (sp.BestSubset(n_best=10**9), "the limit is"),
        (sp.Stepwise(direction="up"), "direction must be"),
        (sp.Stepwise(direction="forward", start="full"), "start, for direction='forward'"),
        (sp.Stepwise(start="full", criterion="cv", rule="1se"), "needs start"),
        (sp.ForwardStagewise(step=-1), "step"),
        (sp.ForwardStagewise(step="half"), "step"),
    ],
)
def test_bad_parameters(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*base(26))


@pytest.mark.parametrize("estimator", [partial(sp.BestSubset, n_best=3), *ALL[1:]])
def test_saved_model_tells_the_same_story(estimator, tmp_path):
    from shrinkpath.storage.model_file import save

    model = Problem("factors", 2).fit(estimator)
    save(model, tmp_path / "model.json")
    assert sp.load(tmp_path / "model.json").summary() == model.summary()


def test_subsets_of_a_formula_on_an_array_are_named_as_the_selection_is():
    X = np.random.default_rng(0).normal(size=(60, 3))
    model = sp.BestSubset(k=1, formula="~ x0 + x1 * x2").fit(X, X[:, 1] * X[:, 2])
    assert model.subsets_[-1]["terms"] == model.selected_ == ["x1:x2"]
