"""Best subset past its proof."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from references import folds_of
from subset_truth import KINDS, Problem, base, correlated, supports

import shrinkpath as sp
from shrinkpath.methods.best_subset import method, swaps

# The RSS of least squares on the columns that abess 0.4.11 selects, at support_size 1 to 20.
ABESS = {
    "eyedata": [
        1.051074, 0.9099931, 0.8408166, 0.8319262, 0.7430429, 0.7142195, 0.6894816, 0.6858685,
        0.680218, 0.6801753, 0.668838, 0.6520064, 0.6519708, 0.6482723, 0.6460448, 0.6240859,
        0.6237701, 0.612656, 0.6119206, 0.6070184,
    ],
    "riboflavin": [
        34.30069, 22.11143, 15.52485, 13.50203, 12.8925, 11.08109, 6.668496, 7.991568, 5.379529,
        7.298161, 9.780104, 7.395425, 9.94166, 11.02803, 10.27659, 9.93144, 9.630948, 9.61829,
        9.588497, 9.576741,
    ],
    "tall": [
        754.7654, 627.8719, 527.8341, 438.1624, 406.8113, 386.2105, 390.4581, 369.2449, 350.9294,
        339.332, 329.4028, 294.1085, 282.6841, 277.3171, 269.6148, 262.0231, 256.1533, 255.5834,
        243.8377, 233.3522,
    ],
    "wide": [
        993.9859, 876.6741, 760.9631, 657.5094, 603.3064, 520.3173, 444.5269, 417.2527, 385.2917,
        337.0337, 299.9728, 277.1805, 257.1242, 242.2166, 216.3937, 198.2587, 179.6942, 200.1942,
        197.5806, 203.2084,
    ],
}  # fmt: skip
SHAPES = {"tall": (200, 80), "wide": (100, 300)}


@pytest.fixture
def share_of_a_fold(monkeypatch):
    monkeypatch.setattr(method, "WORK_BUDGET", method.WORK_BUDGET / 11)


def rss_of(X, y, columns):
    A = np.c_[np.ones(len(y)), X[:, columns]]
    return np.sum((y - A @ np.linalg.lstsq(A, y)[0]) ** 2)


@pytest.mark.parametrize("name", ABESS)
def test_no_worse_than_forward_selection_or_abess(name, references, share_of_a_fold):
    X, y = correlated(*SHAPES[name], seed=4) if name in SHAPES else references.design(name)
    path, forward = sp.BestSubset().path(X, y), sp.ForwardStepwise().path(X, y)
    assert (path.rss <= forward.rss[: len(path)] * (1 + 1e-10)).all()
    assert (path.rss[1:21] <= np.array(ABESS[name]) * (1 + 1e-6)).all()
    assert path.rss[20] <= {"eyedata": 0.259, "riboflavin": 0.695}.get(name, np.inf)
    assert (np.diff(path.rss) < 0).all() and not path.proven[20]
    assert [len(support) for support in supports(path)] == list(range(len(path)))
    X, y = np.asarray(X), np.asarray(y)
    assert_allclose(path.rss, [rss_of(X, y, support) for support in supports(path)], rtol=1e-9)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", KINDS)
def test_finds_the_optimum_of_small_problems(kind, seed):
    problem = Problem(kind, seed)
    path, proof = problem.path(sp.BestSubset, prove=False), problem.path(sp.BestSubset)
    assert_allclose(path.rss[: len(proof)], proof.rss, rtol=0, atol=problem.tolerance)
    assert path.proven.tolist() == [size < 2 for size in range(len(path))]
    assert not path.cut_short
    problem.assert_least_squares(path)
    model = problem.fit(sp.BestSubset, k=4, prove=False)
    assert model.rss_ == pytest.approx(problem.every_rss(4)[0], abs=problem.tolerance)


def test_no_single_swap_gains_even_without_restarts(monkeypatch):
    monkeypatch.setattr(swaps.SwapSearch, "_restart", lambda *_: None)
    X, y = correlated(40, 60, seed=0)
    path = sp.BestSubset(max_k=7, prove=False).path(X, y)
    for support, rss in zip(supports(path)[2:], path.rss[2:], strict=True):
        for leaving in support:
            rest = [j for j in support if j != leaving]
            assert min(rss_of(X, y, [*rest, j]) for j in range(60)) > rss * (1 - 1e-9)


def test_factors_move_whole_and_runners_up_are_not_called_best():
    problem = Problem("factors", 3)
    model = problem.fit(sp.BestSubset, k=4, n_best=3, prove=False)
    assert [(s["rank"], s["proven"]) for s in model.subsets_] == [(i, False) for i in (1, 2, 3)]
    assert len({tuple(s["terms"]) for s in model.subsets_}) == 3
    rss = [s["rss"] for s in model.subsets_]
    assert_allclose(sorted(problem.rss(s["terms"]) for s in model.subsets_), rss)
    summary = " ".join(model.summary().split())
    assert "not proven best" in summary and "Number 2 of those found" in summary


def test_every_fold_makes_the_same_search(monkeypatch):
    X, y = correlated(60, 150, seed=1)
    folds = folds_of(y, 3)
    monkeypatch.setattr(method, "WORK_BUDGET", 2e9)
    model = sp.BestSubset(cv=folds).fit(X, y)
    assert len(model.path_) == 21 and model.path_.cut_short
    assert "Sizes above 20 were not considered" in " ".join(model.summary().split())
    monkeypatch.setattr(method, "WORK_BUDGET", 2e9 / 4)
    squares = [
        (sp.BestSubset().path(X[train], y[train]).predict(X[test]) - y[test, None]) ** 2
        for train, test in folds
    ]
    assert_allclose(model.cv_.mean, np.vstack(squares).mean(axis=0))


@pytest.mark.parametrize("width", [8, 1100])
def test_a_size_beyond_the_rank(width):
    X, y = base(1)
    model = sp.BestSubset(k=5, prove=False).fit(X[:, np.arange(width) % 3], y)
    assert model.selected_ == [0, 1, 2] and "k = 5 was asked for" in model.summary()


def test_nothing_left_to_explain():
    X = base(2)[0]
    assert sp.BestSubset(prove=False).fit(X, 1 + X[:, 1] - X[:, 4]).selected_ == [1, 4]
    assert not sp.BestSubset(prove=False).fit(X, np.ones(60)).coef_.any()


def test_a_finished_proof_needs_no_swaps(monkeypatch):
    monkeypatch.setattr(method, "SwapSearch", None)
    assert sp.compare(*base(3), ["best-subset"]).models["best-subset"].path_.proven.all()


@pytest.mark.parametrize("kind", ["rss", "subsets", "criteria"])
@pytest.mark.parametrize("prove", [True, False])
def test_plots_shade_what_is_not_proven(kind, prove):
    ax = Figure().subplots()
    sp.BestSubset(prove=prove, criterion="bic").fit(*base(4)).plot(kind, ax=ax)
    shaded = [p.get_x() for p in ax.patches if p.get_label() == "Not proven best"]
    assert shaded == ([] if prove else [1.5])


def test_proofs_are_saved_and_older_models_are_proven(tmp_path, request):
    model = sp.BestSubset(prove=False, criterion="bic").fit(*base(5))
    model.save(tmp_path / "model.json")
    loaded = sp.load(tmp_path / "model.json")
    assert loaded.path_.proven.tolist() == [True] * 2 + [False] * 5
    assert loaded.subsets_ == model.subsets_ and loaded.summary() == model.summary()
    old = sp.load(request.config.rootpath / "tests/storage/format-2/13-BestSubset-frame.json")
    assert old.prove and old.path_.proven.tolist() == [True] * len(old.path_)
    assert not hasattr(sp.ForwardStepwise().path(*base(5)), "proven")
