import _thread
import itertools
import signal
import tracemalloc
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from subset_truth import KINDS, Problem, correlated, supports

import shrinkpath as sp
from shrinkpath.methods.best_subset import method, search
from shrinkpath.runtime.progress import watched_by


@pytest.fixture
def tiny_tasks(monkeypatch):
    """Cut the search into tasks after every few nodes."""
    monkeypatch.setattr(search, "_FIRST_ALLOWANCE", 1)
    monkeypatch.setattr(search.Search, "_setup_work", lambda *_: 0)
    monkeypatch.setattr(search, "_LONGEST_ALLOWANCE", 1)


@pytest.fixture
def small_budget(monkeypatch):
    monkeypatch.setattr(method, "WORK_BUDGET", 2e9)


def every_rss(X, y, size):
    """Of all subsets of one size, in the order of `itertools.combinations`."""
    rows = np.linalg.qr(np.c_[X - X.mean(axis=0), y - y.mean()], mode="r")
    subsets = np.array(
        [[*subset, -1] for subset in itertools.combinations(range(X.shape[1]), size)]
    )
    return np.linalg.qr(rows[:, subsets].transpose(1, 0, 2), mode="r")[:, -1, -1] ** 2


def assert_matches_brute_force(problem):
    path = problem.path(sp.BestSubset)
    best = [problem.every_rss(size)[0] for size in range(len(path))]
    assert_allclose(path.rss, best, rtol=0, atol=problem.tolerance)
    assert path.rss[-1] == pytest.approx(problem.rss(problem.terms), abs=problem.tolerance)
    assert path.proven.all() and not path.cut_short
    problem.assert_least_squares(path)
    for size in (2, 5):
        model = problem.fit(sp.BestSubset, k=size)
        assert model.rss_ == pytest.approx(best[min(size, len(best) - 1)], abs=problem.tolerance)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", KINDS)
def test_matches_brute_force(kind, seed):
    assert_matches_brute_force(Problem(kind, seed))


@pytest.mark.parametrize("kind", KINDS)
def test_matches_brute_force_when_cut_into_tasks(kind, tiny_tasks):
    assert_matches_brute_force(Problem(kind, 3))


@pytest.mark.parametrize("kind", ["plain", "factors", "wide", "dependent"])
def test_matches_brute_force_when_searched_in_parts(kind, monkeypatch):
    monkeypatch.setattr(search, "_PART_COLUMNS", 6)
    assert_matches_brute_force(Problem(kind, 4))


@pytest.mark.parametrize("rho", [0.0, 0.6, 0.97])
@pytest.mark.parametrize("n", [20, 200])
def test_bounds_lose_no_leader_of_a_deep_search(n, rho):
    X, y = correlated(n, 15, seed=n, rho=rho)
    rss = sp.BestSubset(n_best=4).path(X, y).details["subset_rss"]
    for size in range(1, 15):
        assert_allclose(rss[size], np.sort(every_rss(X, y, size))[:4], rtol=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_bounds_lose_no_leader_among_factors_with_like_effects(seed):
    """Columns that are orthogonal and equally useful make the joint bound as tight as it gets."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.standard_normal((2000, 4))).add_prefix("x")
    for j in range(6):
        frame[f"f{j}"] = rng.choice(list("abcd"), 2000, p=[0.91, 0.03, 0.03, 0.03])
    blocks = [pd.get_dummies(frame[[name]], drop_first=True).to_numpy(float) for name in frame]
    terms = np.repeat(np.arange(10), [block.shape[1] for block in blocks])
    X = np.hstack(blocks) - np.hstack(blocks).mean(axis=0)
    y = np.linalg.qr(X)[0] @ rng.uniform(9, 11, len(terms)) + rng.standard_normal(2000)
    rows = np.linalg.qr(np.c_[X, y - y.mean()], mode="r")
    leaders = sp.BestSubset(n_best=3).path(frame, y).details["subset_rss"]
    for size in range(1, 10):
        chosen = (
            np.append(np.isin(terms, c), True) for c in itertools.combinations(range(10), size)
        )
        rss = sorted(np.linalg.qr(rows[:, columns], mode="r")[-1, -1] ** 2 for columns in chosen)
        assert_allclose(leaders[size], rss[:3], rtol=1e-10)


@pytest.mark.parametrize("seed", range(4))
def test_rounding_in_cross_products_loses_no_leader(seed):
    """The signal lies in differences whose squares are barely above rounding."""
    rng = np.random.default_rng(seed)
    common, differences = rng.standard_normal((2, 50, 6))
    X = np.c_[common, common + 4e-8 * differences]
    y = differences.sum(axis=1) + rng.standard_normal(50)
    leaders = sp.BestSubset(n_best=5).path(X, y).details["subset_rss"]
    for size in range(1, 12):
        assert_allclose(leaders[size], np.sort(every_rss(X, y, size))[:5], rtol=1e-6)


def test_ill_conditioned_spectra(references):
    table = references.table("meats.csv")
    X, y = table.iloc[:, 30:44].to_numpy(), table["fat"].to_numpy()
    best = [every_rss(X, y, size).min() for size in range(1, 15)]
    assert_allclose(sp.BestSubset().path(X, y).rss[1:], best, rtol=1e-8)


@pytest.mark.parametrize("kind", ["plain", "weighted", "kept", "factors"])
def test_runners_up(kind, tiny_tasks):
    problem = Problem(kind, 5)
    subsets = problem.fit(sp.BestSubset, n_best=12, criterion="bic").subsets_
    for size in range(len(problem.terms) + 1):
        found = [subset for subset in subsets if subset["k"] == size]
        assert [subset["rank"] for subset in found] == list(range(1, len(found) + 1))
        assert_allclose([subset["rss"] for subset in found], problem.every_rss(size)[:12])
        assert_allclose([problem.rss(s["terms"]) for s in found], [s["rss"] for s in found])


@pytest.mark.parametrize("seed", range(8))
def test_earliest_of_tied_subsets_wins(seed):
    problem = Problem("binary", seed)
    subsets = problem.path(sp.BestSubset).details["subsets"][:, 0]
    for size in range(1, len(subsets)):
        candidates = list(itertools.combinations(range(8), size))
        rss = np.array([problem.rss([f"x{j}" for j in subset]) for subset in candidates])
        assert tuple(subsets[size, :size]) == candidates[np.argmax(rss < rss.min() + 1e-9)]
        if rss.min() < problem.rss(problem.terms) + 1e-9:
            break


def test_threads_change_nothing(small_budget):
    X, y = correlated(150, 70, seed=1)
    one, many = (sp.BestSubset(n_best=2, n_jobs=jobs).path(X, y) for jobs in (1, 5))
    assert not one.proven.all()
    assert_array_equal(one.coef, many.coef)
    assert_array_equal(one.proven, many.proven)
    assert_array_equal(one.details["subsets"], many.details["subsets"])
    one, many = (sp.BestSubset(n_jobs=jobs).fit(X, y) for jobs in (1, 5))
    assert_array_equal(one.cv_.mean, many.cv_.mean)


def test_path_goes_past_its_proof_and_says_so(small_budget):
    X, y = correlated(200, 80, seed=2)
    model = sp.BestSubset().fit(X, y)
    path, last = model.path_, model.path_.proven.sum() - 1
    assert len(path) == len(model.cv_.mean) == 81 and not path.cut_short
    assert 2 <= last < model.k_ and path.proven[: last + 1].all()
    assert [subset["proven"] for subset in model.subsets_] == path.proven.tolist()
    summary = " ".join(model.summary().split())
    assert f"Sizes up to {last} are proven" in summary and "subset is not proven" in summary
    unlimited = sp.BestSubset(max_k=last).fit(X, y)
    assert supports(path)[: last + 1] == supports(unlimited.path_)
    assert unlimited.path_.proven.all() and "proven" not in unlimited.summary()


@pytest.mark.parametrize("criterion", ["cv", "bic"])
def test_all_fits_of_a_comparison_share_one_budget(criterion, small_budget, monkeypatch):
    budgets, prove = [], method._prove_within
    monkeypatch.setattr(method, "_prove_within", lambda *a: budgets.append(a[2]) or prove(*a))
    sp.compare(*correlated(60, 5, seed=3), ["best-subset"], criterion=criterion)
    assert sum(budgets) == pytest.approx(method.WORK_BUDGET)


def test_a_given_size_ignores_the_budget(monkeypatch):
    monkeypatch.setattr(method, "WORK_BUDGET", 0)
    X, y = correlated(50, 12, seed=4)
    assert len(sp.BestSubset().path(X, y)) == 2
    assert len(sp.BestSubset(max_k=9, prove=False).path(X, y)) == 10
    assert sp.BestSubset(k=6).fit(X, y).rss_ == pytest.approx(every_rss(X, y, 6).min())


def test_endless_search_reports_progress_and_can_be_interrupted(request):
    # A shell starts background jobs with Ctrl-C ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    tasks = itertools.count()

    def press_ctrl_c(work):
        if next(tasks) == 20:
            _thread.interrupt_main()

    with watched_by(lambda *_: nullcontext(press_ctrl_c)), pytest.raises(KeyboardInterrupt):
        sp.BestSubset(k=40).fit(*correlated(300, 200, seed=5))


def test_exact_fit_does_not_enumerate_its_supersets():
    X = np.random.default_rng(6).standard_normal((100, 60))
    path = sp.BestSubset().path(X, X[:, [3, 30, 57]] @ [1, 2, 3])
    assert len(path) == 61 and supports(path)[3] == [3, 30, 57]


@pytest.mark.parametrize("dependence", ["every dummy", "copies", "rounded copy"])
def test_dependent_columns_do_not_blunt_the_bounds(dependence, small_budget):
    X, y = correlated(300, 28, seed=7, rho=0.3)
    months = np.eye(12)[np.arange(300) % 12]
    extra = {"every dummy": months[:, 0], "copies": X[:, :2], "rounded copy": X[:, 2].astype("f4")}
    X = np.c_[extra[dependence], months[:, 1:], X]
    path = sp.BestSubset().path(X, y + months @ np.arange(12) / 8)
    assert path.proven.all() and path.df[-1] == np.linalg.matrix_rank(X - X.mean(axis=0))


def test_wide_data_forms_no_p_by_p_matrix():
    rng = np.random.default_rng(8)
    X = rng.standard_normal((20, 5000))
    X[:, 4900] = X[:, 17] + 0.05 * X[:, 4900]
    sp.BestSubset(k=1).fit(X[:, :5], X[:, 6])  # loading the kernels is not the search's memory
    tracemalloc.start()
    model = sp.BestSubset(k=2, n_jobs=1).fit(X, X[:, 4900] - X[:, 17])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.selected_ == [17, 4900]
    assert peak < 8 * 5000**2 / 4


@pytest.mark.parametrize("size", [{"k": 0}, {"max_k": 0}])
def test_the_empty_model_of_data_that_is_searched_in_parts(size):
    X, y = correlated(20, 1100, seed=9)
    model = sp.BestSubset(**size).fit(X, y)
    assert not model.coef_.any() and model.intercept_ == pytest.approx(y.mean())
