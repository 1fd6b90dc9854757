"""The parts of the additive model, each against the plain calculation that it stands for."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.stats import multivariate_normal

from shrinkpath.design.options import DesignOptions
from shrinkpath.design.sample import Sample
from shrinkpath.design.structure import Structure
from shrinkpath.methods.additive import penalised, screening
from shrinkpath.methods.additive.basis import Input, place_knots
from shrinkpath.methods.additive.expansion import Block, CrossProducts, Expansion

N, LENGTHS = 500, [130, 0, 370]
PAIRS = Block(0, 1, 3, 4), Block(2, 1, 2, 9), Block(2, 1, 2, 11, by=0)


@pytest.fixture(scope="module")
def sample():
    """Two numbers, of which the first has missing values, and a factor."""
    rng = np.random.default_rng(0)
    missing = rng.random(N) < 0.1
    X = np.column_stack(
        (
            rng.integers(0, 7, N) * ~missing,
            missing,
            rng.lognormal(size=N),
            np.eye(3)[np.arange(N) % 3],
        )
    )
    structure = Structure(np.array([0, 0, 1, 2, 2, 2]), (np.arange(3, 6),), np.array([[0, 1]]))
    return Sample(X, rng.normal(size=(N, 2)), rng.uniform(0.5, 2, N), structure)


@pytest.fixture(scope="module")
def expansion(sample):
    inputs = Input(0, (0,), 1), Input(1, (2,)), Input(2, (3, 4, 5))
    return Expansion(inputs, sample, DesignOptions())


def functions(expansion, X):
    first, second, factor = expansion.bases
    curves = [
        np.column_stack([np.interp(X[:, column], basis.knots, v) for v in basis.values.T])
        for basis, column in ((first, 0), (second, 2))
    ]
    return curves[0] * (1 - X[:, [1]]), curves[1], X[:, 3:] @ factor.values


def columns(expansion, X, pairs):
    parts = functions(expansion, X)
    products = [
        (parts[a][:, :h, None] * parts[b][:, None, :w]).reshape(N, -1)
        * (1 if by < 0 else parts[by][:, :1])
        for a, b, h, w, by in pairs
    ]
    return np.hstack((*products, *parts[:2], expansion.rows.linear))


def test_each_basis_is_orthonormal_and_centred(expansion, sample):
    shares = sample.weights / sample.weights.sum()
    for part in functions(expansion, sample.X):
        assert_allclose(shares @ part, 0, atol=1e-12)
        assert_allclose(part.T * shares @ part, np.eye(part.shape[1]), atol=1e-9)


def test_knots_span_the_values_and_survive_ties():
    x = np.append(np.zeros(950), np.linspace(1, 2, 50))
    knots = place_knots(x, 12)
    assert (knots[0], knots[-1]) == (0, 2)
    assert len(knots) >= 7
    assert_array_equal(place_knots(np.array([0.3, 0.1 + 0.2, 1.0]), 12), [0.3, 1.0])


def test_cross_products_are_those_of_the_columns_whatever_was_asked_before(expansion, sample):
    Z, folds = columns(expansion, sample.X, PAIRS), np.array([0.0, 1.0, 2.0])
    weights = sample.weights * np.repeat(folds, LENGTHS)
    fresh, used = (CrossProducts(expansion, expansion.rows, LENGTHS) for _ in range(2))
    main = fresh.main(folds)
    used.with_pairs(main, [Block(0, 1, 1, 2), PAIRS[1]], folds)
    gram = fresh.with_pairs(main, PAIRS, folds)
    assert_allclose(gram, Z.T * weights @ Z, atol=1e-9)
    assert_array_equal(used.with_pairs(main, PAIRS, folds), gram)


def test_predictions_are_the_columns_times_the_coefficients(expansion, sample):
    Z = columns(expansion, sample.X, PAIRS)[:, :-2]
    coef, rows = np.random.default_rng(0).normal(size=(3, Z.shape[1])), np.arange(5, N, 7)
    found = expansion.combine(expansion.read(sample, rows), PAIRS, coef)
    assert_allclose(found, coef @ Z[rows].T, atol=1e-10)


def test_screening_gives_the_score_statistics_of_the_best_size(expansion, sample):
    """These two inputs have a knot at each value, so that moving rows to knots changes nothing."""
    number, _, factor = functions(expansion, sample.X)
    residuals = sample.Y[:, 0] + 0.5 * factor[:, 1] * number[:, 2]
    products = CrossProducts(expansion, expansion.rows, LENGTHS)
    found = screening.screen(products, [(2, 0, -1)], [], residuals[None], np.ones(N), 99)

    Z = factor[:, :, None] * number[:, None, :4]
    variances = np.tensordot((residuals**2 + np.mean(residuals**2)) / 2, Z**2, 1)
    gain = (np.tensordot(residuals, Z, 1) ** 2 / variances - (2 + 1e-4 * N)).sum()
    assert found == {Block(2, 0, 2, 4): pytest.approx(gain)}
    for present, room in ((list(found), 99), ([], 7)):
        assert not screening.screen(
            products, [(2, 0, -1)], present, residuals[None], np.ones(N), room
        )


def test_screening_takes_one_of_two_pairs_that_stand_in_for_each_other():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N, 4))
    X[:, 3] = X[:, 2] + rng.normal(0, 0.1, N)
    y = X[:, 0] * X[:, 2] + X[:, 0] * X[:, 1] / 2 + rng.normal(0, 1, N)
    inputs = tuple(Input(j, (j,)) for j in range(4))
    sample = Sample(X, y[:, None], None, Structure(np.arange(4)))
    expansion = Expansion(inputs, sample, DesignOptions())
    products = CrossProducts(expansion, expansion.rows, [N])

    def found(*seconds):
        offered = [(0, j, -1) for j in seconds]
        return {b.second for b in screening.screen(products, offered, [], y[None], np.ones(N), 99)}

    assert (found(2), found(3)) == ({2}, {3})
    assert found(1, 2, 3) in ({1, 2}, {1, 3})


def grouped_problem():
    rng = np.random.default_rng(0)
    Z, term = rng.normal(size=(60, 120)), np.repeat(np.arange(4), 30)
    y = Z @ (rng.normal(size=120) * np.repeat([1, 0.1, 0.4, 0.02], 30)) / 4 + rng.normal(size=60)
    gram = Z.T @ Z
    problem = penalised.Problem(gram, (y @ Z)[None], np.array([y @ y]), gram.diagonal(), 60)
    prior = penalised.Prior(
        1 / np.tile(np.arange(1, 31), 4), term, np.zeros(4), np.array([0, 0, 0, 2])
    )
    return Z, y, problem, prior


def test_the_solution_is_generalised_ridge_regression():
    Z, y, problem, prior = grouped_problem()
    solution = penalised.solve(problem, prior.variance, with_df=True)
    inverse = np.linalg.inv(Z.T @ Z + np.diag(1 / prior.variance))
    assert_allclose(solution.coef[0], inverse @ Z.T @ y, atol=1e-8)
    assert_allclose(solution.df, np.diag(inverse @ Z.T @ Z), atol=1e-8)
    assert solution.rss[0] == pytest.approx(((y - Z @ solution.coef[0]) ** 2).sum())


def test_columns_without_variance_are_left_out():
    Z, y, problem, prior = grouped_problem()
    live = np.arange(120) % 7 > 1
    solution = penalised.solve(problem, prior.variance * live, with_df=True)
    Z = Z[:, live]
    inverse = np.linalg.inv(Z.T @ Z + np.diag(1 / prior.variance[live]))
    assert_allclose(solution.coef[0, live], inverse @ Z.T @ y, atol=1e-8)
    assert_allclose(solution.df[live], np.diag(inverse @ Z.T @ Z), atol=1e-8)
    assert not np.any([solution.coef[0, ~live], solution.df[~live]])
    assert penalised.solve(problem, np.zeros(120), with_df=True).rss == pytest.approx(y @ y)


def test_the_updates_maximise_the_pooled_marginal_likelihood(monkeypatch):
    Z, y, problem, prior = grouped_problem()

    def loss(point):
        level, noise = point[:4], np.exp(point[4])
        covariance = noise * (np.eye(60) + Z * prior.shape * np.exp(level)[prior.term] @ Z.T)
        return 3 * level[:3].var() / (2 * 0.5**2) - multivariate_normal.logpdf(y, cov=covariance)

    def profiled(level):
        return minimize(lambda noise: loss(np.append(level, noise)), 0.0).fun

    best = minimize(loss, np.zeros(5)).fun
    assert profiled(prior.level) > best + 3
    monkeypatch.setattr(penalised, "_SMALLEST_GAIN", 1e-9)
    monkeypatch.setattr(penalised, "_MOST_UPDATES", 500)
    assert profiled(penalised.learn(problem, prior)[0].level) == pytest.approx(best, abs=1e-3)
