"""Every method on small designs full of ties, copies and constants."""

import itertools

import numpy as np
import pytest
from truth import awkward_problem, least_squares_fit, standardised

import shrinkpath as sp


def rss(Z, y, columns):
    chosen = Z[:, list(columns)]
    return ((y - chosen @ np.linalg.lstsq(chosen, y, rcond=1e-11)[0]) ** 2).sum() * len(y)


def test_best_subset_equals_brute_force(seeds):
    for seed in seeds:
        _, X, y = awkward_problem(seed, most_columns=7)
        Z, centred, _ = standardised(X, y)
        path = sp.BestSubset().path(X, y)
        subsets = (itertools.combinations(range(X.shape[1]), k) for k in range(len(path)))
        best = [min(rss(Z, centred, subset) for subset in size) for size in subsets]
        assert np.allclose(path.rss, best, rtol=1e-8, atol=1e-9), seed
        assert np.isclose(best[-1], rss(Z, centred, range(X.shape[1])), atol=1e-9), seed


def test_forward_stepwise_takes_the_best_step(seeds):
    for seed in seeds:
        _, X, y = awkward_problem(seed, most_columns=7)
        Z, centred, _ = standardised(X, y)
        path = sp.ForwardStepwise().path(X, y)
        entered = [int(move[2:]) for move in path.moves]
        for k in range(len(entered)):
            best = min(rss(Z, centred, {*entered[:k], j}) for j in range(X.shape[1]))
            assert np.isclose(path.rss[k + 1], best, rtol=1e-8, atol=1e-9), seed


@pytest.mark.parametrize(
    "model",
    [
        sp.LeastSquares(),
        sp.Ridge(alphas=[1, 0]),
        sp.Lasso(alphas=[0.5, 0], relax=True),
        sp.ForwardStepwise(),
        sp.ForwardStagewise(step=0),
        sp.PCR(),
        sp.PLS(),
    ],
    ids=repr,
)
def test_paths_report_their_rss_and_end_at_least_squares(seeds, model):
    for seed in seeds:
        _, X, y = awkward_problem(seed)
        path = model.path(X, y)
        fitted = path.predict(X)
        assert np.allclose(fitted[:, -1], least_squares_fit(X, y), atol=1e-7), seed
        assert np.allclose(path.rss, ((y[:, None] - fitted) ** 2).sum(axis=0), atol=1e-7), seed


@pytest.mark.parametrize(
    "model",
    [sp.Ridge(0.7), sp.ElasticNet(0.1), sp.Bridge(0.1, q=1.5), sp.PLS(2), sp.LeastSquares()],
    ids=repr,
)
def test_unique_fits_ignore_order_units_offsets_and_how_rows_repeat(seeds, model):
    for seed in seeds:
        rng, X, y = awkward_problem(seed)
        n, p = X.shape
        weights = rng.integers(1, 4, n)
        expected = model.fit(X, y, weights).predict(X)
        moved = (X * 10.0 ** rng.integers(-3, 4, p) * rng.choice([-1, 1], p))[:, rng.permutation(p)]
        moved += rng.integers(-9, 10, p) * np.abs(moved).max(axis=0)
        rows = rng.permutation(np.repeat(np.arange(n), weights))
        assert np.allclose(model.fit(moved[rows], y[rows]).predict(moved), expected, atol=1e-7), (
            seed
        )


def test_every_method_tunes_itself(seeds):
    models = [sp.BestSubset(), sp.Stepwise(), sp.ForwardStagewise(), sp.Bridge(q=0.5), sp.PLS()]
    models += [sp.Ridge(), sp.Lasso(relax=True), sp.ElasticNet(), sp.LAR(), sp.PCR()]
    for seed in seeds:
        rng, X, y = awkward_problem(seed)
        criterion = rng.choice(["cv", "loo", "gcv", "aic", "bic"])
        model = models[seed % len(models)].set_params(cv=2, criterion=str(criterion)).fit(X, y)
        assert not np.isnan(model.cv_.mean).any(), seed
        assert np.isclose(model.rss_, ((y - model.predict(X)) ** 2).sum(), atol=1e-7), seed
