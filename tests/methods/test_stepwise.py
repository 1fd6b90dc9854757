import math

import numpy as np
import pytest
from subset_truth import KINDS, Problem

import shrinkpath as sp
from shrinkpath.methods import gram_model, nested, stepwise

TALL_KINDS = [kind for kind in KINDS if kind != "wide"]


def moved(model, term):
    return [other for other in model if other != term] if term in model else [*model, term]


def full_model(problem):
    """Every term that adds something to those before it."""
    model = []
    for term in problem.terms:
        if problem.solve([*model, term])[1] > problem.solve(model)[1]:
            model.append(term)
    return model


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", KINDS)
def test_forward_makes_the_best_addition(kind, seed):
    problem, model = Problem(kind, seed), []
    path = problem.path(sp.ForwardStepwise)
    for move, rss in zip(path.moves, path.rss[1:], strict=True):
        best = min(problem.rss([*model, term]) for term in problem.terms if term not in model)
        model.append(move.removeprefix("+"))
        assert [rss, problem.rss(model)] == pytest.approx([best, best], abs=problem.tolerance)
    assert problem.solve(model)[1] == problem.solve(problem.terms)[1]
    problem.assert_least_squares(path)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", TALL_KINDS)
def test_backward_makes_the_best_deletion(kind, seed):
    problem = Problem(kind, seed)
    path, model = problem.path(sp.BackwardStepwise), full_model(problem)
    for move, rss in zip(path.moves, path.rss[-2::-1], strict=True):
        best = min(problem.rss(moved(model, term)) for term in model)
        model.remove(move.removeprefix("-"))
        assert [rss, problem.rss(model)] == pytest.approx([best, best], abs=problem.tolerance)
    assert model == []
    problem.assert_least_squares(path)


@pytest.mark.parametrize("start", ["empty", "full"])
@pytest.mark.parametrize("criterion", ["aic", "bic", "cp", "gcv"])
@pytest.mark.parametrize("kind", TALL_KINDS)
def test_both_ways_descends_the_criterion_to_a_local_minimum(kind, criterion, start):
    problem = Problem(kind, 7)
    n = np.count_nonzero(problem.weights)
    full_rss, full_rank = problem.solve(problem.terms)

    def score(terms):
        rss, rank = problem.solve(terms)
        return {
            "aic": n * math.log(rss) + 2 * rank,
            "bic": n * math.log(rss) + math.log(n) * rank,
            "cp": rss / full_rss * (n - full_rank) + 2 * rank,
            "gcv": math.log(rss / (n - rank) ** 2),
        }[criterion]

    fitted = problem.fit(sp.Stepwise, criterion=criterion, start=start)
    model = full_model(problem) if start == "full" else []
    for move in fitted.moves_:
        before, best = score(model), min(score(moved(model, term)) for term in problem.terms)
        assert (move[1:] in model) == (move[0] == "-")
        model = moved(model, move[1:])
        assert score(model) == pytest.approx(best, abs=1e-5) and best < before
    assert min(score(moved(model, term)) for term in problem.terms) > score(model) - 1e-5
    assert fitted.k_ == len(model)
    assert fitted.rss_ == pytest.approx(problem.rss(model), abs=problem.tolerance)


def test_both_ways_drops_a_term_that_later_ones_make_useless():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 3))
    X[:, 2] = X[:, 0] + X[:, 1] + 0.5 * X[:, 2]
    y = X[:, 0] + 1.2 * X[:, 1] + 0.1 * rng.standard_normal(200)
    assert sp.Stepwise(criterion="bic").fit(X, y).moves_ == ["+x2", "+x1", "+x0", "-x2"]
    assert sp.Stepwise(criterion="bic", direction="forward").fit(X, y).selected_ == [0, 1, 2]


def test_both_ways_on_wide_data_keeps_a_residual_degree_of_freedom():
    problem = Problem("wide", 0)
    model = problem.fit(sp.Stepwise)
    assert 0 < model.df_ <= len(problem.y) - 2
    assert model.rss_ == pytest.approx(problem.rss(model.selected_), abs=problem.tolerance)


@pytest.mark.parametrize("estimator", [sp.ForwardStepwise, sp.BackwardStepwise])
@pytest.mark.parametrize("kind", ["plain", "kept", "binary"])
def test_gram_and_orthogonal_updates_agree_even_on_ties(kind, estimator, monkeypatch):
    monkeypatch.setattr(nested, "_WORK_PER_CALL", 200)
    problems = [Problem(kind, seed) for seed in range(10)]
    by_gram = [problem.path(estimator) for problem in problems]
    monkeypatch.setattr(nested, "applies", lambda design: False)
    for problem, path in zip(problems, by_gram, strict=True):
        orthogonal = problem.path(estimator)
        assert path.moves == orthogonal.moves
        np.testing.assert_allclose(path.coef, orthogonal.coef, atol=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_a_search_by_the_gram_matrix_agrees_with_reflections(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((90, 8)) @ rng.standard_normal((8, 50))
    X += 0.5 * rng.standard_normal(X.shape)
    y = X[:, :20] @ rng.standard_normal(20) + rng.standard_normal(90)
    models = sp.Stepwise(keep=[7] * (seed % 2)), sp.BestSubset(max_k=8, prove=False)
    expected = [model.path(X, y) for model in models]
    monkeypatch.setattr(gram_model, "_FEWEST_COLUMNS", 0)
    assert any(move.startswith("-") for move in expected[0].moves)
    for model, path in zip(models, expected, strict=True):
        found = model.path(X, y)
        np.testing.assert_allclose(found.coef, path.coef, atol=1e-9)
        np.testing.assert_allclose(found.rss, path.rss, rtol=1e-10)


def test_moves_end_at_the_fitted_size():
    problem = Problem("factors", 0)
    forward, backward = (problem.fit(e, k=3) for e in (sp.ForwardStepwise, sp.BackwardStepwise))
    assert {move[1:] for move in forward.moves_} == set(forward.selected_)
    assert {move[1:] for move in backward.moves_} == set(problem.terms) - set(backward.selected_)
    assert backward.moves_ == problem.path(sp.BackwardStepwise).moves[:6]


def test_forward_selection_across_several_blocks_of_columns():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((25, 1300)), rng.standard_normal(25)
    path = sp.ForwardStepwise(max_k=12).path(X, y)
    rest = np.c_[X, y] - np.c_[X, y].mean(axis=0)
    free = np.ones(1300, dtype=bool)
    for move in path.moves:
        gains = (rest[:, -1] @ rest[:, :-1][:, free]) ** 2 / (rest[:, :-1][:, free] ** 2).sum(0)
        best = np.flatnonzero(free)[gains.argmax()]
        assert move == f"+x{best}"
        direction, free[best] = rest[:, best] / np.linalg.norm(rest[:, best]), False
        rest -= np.outer(direction, direction @ rest)
    assert path.rss[12] == pytest.approx(rest[:, -1] @ rest[:, -1])


@pytest.mark.parametrize("criterion", ["aic", "gcv"])
@pytest.mark.parametrize("kind", [*KINDS, "very wide"])
def test_screening_additions_changes_no_move(kind, criterion, monkeypatch):
    if kind == "very wide":  # it ends in an exact fit, where weak and strong columns tie
        rng = np.random.default_rng(1)
        X, y = rng.standard_normal((60, 3000)), rng.standard_normal(60)
    else:
        problem = Problem(kind, 0)
        X, y = problem.frame, problem.y
    moves = []
    for always_scored in (0, 10**9):
        monkeypatch.setattr(stepwise, "_ALWAYS_SCORED", always_scored)
        moves.append(sp.Stepwise(criterion=criterion).path(X, y).moves)
    assert moves[0] == moves[1]
