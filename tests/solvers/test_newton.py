"""The working-set solver, from any start and on any form of design."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from solver_log import watch_solvers
from truth import ROUTES, awkward_problem, optimality_gap, problem

import shrinkpath as sp
from shrinkpath.design.dataset import Dataset
from shrinkpath.design.options import DesignOptions
from shrinkpath.design.routing import whole_design
from shrinkpath.design.sample import Sample
from shrinkpath.design.structure import Structure
from shrinkpath.methods.elastic_net import ElasticNet
from shrinkpath.penalties.elastic_net import ElasticNetPenalty
from shrinkpath.solvers.newton import newton_path
from shrinkpath.solvers.problem import Fit


def design_of(X, y, weights=None):
    sample = Sample(X, y[:, None], weights, Structure(np.arange(X.shape[1])))
    return whole_design(Dataset(sample), DesignOptions())


def user_coef(design, solution):
    models = design.standardizer.restore(solution.columns, solution.fits.coef[:, None])
    coef = np.zeros((len(models.coef), design.sample.X.shape[1]))
    coef[:, models.columns] = models.coef[:, 0]
    return coef


def test_the_lasso_needs_no_homotopy_even_with_ties(seeds):
    for seed in seeds:
        rng, X, y = awkward_problem(seed, 30)
        design, alphas = design_of(X, y), np.array([1, 0.5, 0.1, 1e-3, 1e-6])
        penalty = ElasticNetPenalty(np.ones(design.p), positive=seed % 4 == 0)
        top, coef = penalty.null_fit(design)
        start = Fit.of(top, rng.random(design.p) if seed % 2 else coef)
        coef = user_coef(design, newton_path(design, penalty, alphas, start, False))
        assert optimality_gap(X, y, coef, alphas, positive=penalty.positive) < 1e-10, seed


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("l1_ratio", [1.0, 0.5])
def test_a_fit_of_reweighted_rows_starts_from_the_last(route, l1_ratio):
    X, y = problem(route)
    rng, alphas, coef = np.random.default_rng(0), np.array([0.05]), np.zeros(X.shape[1])
    penalty = ElasticNetPenalty(np.ones(X.shape[1]), l1_ratio)
    for _ in range(3):
        weights = rng.uniform(0.1, 1, len(y))
        design = design_of(X, y, weights)
        start = Fit.of(alphas[0], coef * design.standardizer.scale)
        (coef,) = user_coef(design, newton_path(design, penalty, alphas, start, False))
        assert optimality_gap(X, y, coef, alphas, l1_ratio, weights=weights) < 1e-11


@pytest.mark.parametrize("route", ROUTES)
def test_blocks_do_not_change_the_optimum_of_a_separable_penalty(route):
    design = design_of(*problem(route))
    single, alphas = ElasticNetPenalty(np.ones(design.p), 0.7), np.array([1, 0.3, 0.03])
    start = Fit.of(*single.null_fit(design))
    expected, found = (
        newton_path(design, penalty, alphas, start, True)
        for penalty in (single, replace(single, blocks=np.arange(design.p) // 5))
    )
    assert_allclose(user_coef(design, found), user_coef(design, expected), atol=1e-10)
    assert_allclose(found.df, expected.df, rtol=1e-9)


@pytest.mark.parametrize(
    ("l1_ratio", "alphas", "solvers"),
    [
        (1.0, [1, 0.0], ("lars_homotopy",)),
        (0.5, [1, 0.1], ("active_set_newton",)),
        (0.5, [1, 0.0], ("active_set_newton", "lars_homotopy")),
    ],
)
@pytest.mark.parametrize("route", ROUTES)
def test_a_path_names_its_solvers(route, l1_ratio, alphas, solvers):
    assert (
        ElasticNet(l1_ratio).path(design_of(*problem(route)), np.array(alphas)).solvers == solvers
    )


def test_the_debug_log_names_the_solver(caplog):
    solvers = watch_solvers(caplog)
    sp.ElasticNet(0.1).fit(*problem("summaries"))
    assert solvers() == {("active_set_newton",)}
