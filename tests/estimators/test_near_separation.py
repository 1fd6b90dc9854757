"""Huge coefficients must not widen what the line search takes for rounding."""

import numpy as np
import pytest

import shrinkpath as sp


@pytest.mark.filterwarnings("ignore::shrinkpath.SeparationWarning")
def test_nearly_separated_classes_fit_at_least_as_well_as_with_a_penalty(references):
    table = references.table("vowel.csv")[:330]
    X, y = table[[f"x.{j}" for j in (1, 2, 3, 5, 6, 8, 9)]], table["vowel"]
    model = sp.GLM(family="multinomial").fit(X, y)
    assert np.isfinite(model.coef_).all()
    assert model.deviance_ <= sp.Ridge(1e-3, family="multinomial").fit(X, y).deviance_


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_stepwise_starts_from_nothing_without_an_intercept(family):
    X = np.random.default_rng(0).standard_normal((100, 3))
    y = (X[:, 1] + X[::-1, 0] > 0) * 1.0
    assert sp.ForwardStepwise(1, family=family, fit_intercept=False).fit(X, y).selected_ == [1]
