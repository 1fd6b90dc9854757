"""Each loss against its own derivatives, and against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm

from shrinkpath.families.huber import Huber, weighted_median
from shrinkpath.families.lookup import as_family
from shrinkpath.families.quantile import Quantile
from shrinkpath.families.tweedie import Tweedie

RNG = np.random.default_rng(0)
ETA, COUNTS = RNG.normal(size=(1, 40)), RNG.poisson(1.5, (1, 40)).astype(float)
CASES = {
    "gaussian": (COUNTS, sm.families.Gaussian()),
    "binomial": (1.0 * (COUNTS > 1), sm.families.Binomial()),
    "poisson": (COUNTS, sm.families.Poisson()),
    "gamma": (COUNTS + 0.5, sm.families.Gamma(sm.families.links.Log())),
    "tweedie": (COUNTS, sm.families.Tweedie(var_power=1.5)),
}


@pytest.mark.parametrize("name", CASES)
def test_deviance_and_weights_equal_statsmodels(name):
    family, (y, theirs) = as_family(name), CASES[name]
    mean = family.inverse_link(ETA)
    np.testing.assert_allclose(family.link(mean), ETA)
    np.testing.assert_allclose(family.deviance(y, ETA).sum(), theirs.deviance(y[0], mean[0]))
    np.testing.assert_allclose(family.fisher_weights(ETA)[0], theirs.weights(mean[0]))


@pytest.mark.parametrize("name", [*CASES, "huber", "multinomial"])
def test_residual_and_curvature_are_derivatives(name):
    family = Huber(scale=1.0) if name == "huber" else as_family(name)
    y, eta = CASES.get(name, [COUNTS])[0], ETA
    if name == "multinomial":
        y, eta = np.eye(3)[np.arange(40) % 3].T, np.vstack((ETA, -ETA, ETA**2))
    step = 1e-6 * np.eye(len(y))[:, :1]
    rise = (family.deviance(y, eta + step) - family.deviance(y, eta - step)).sum(axis=0)
    np.testing.assert_allclose(family.residual(y, eta)[0], -rise / 4e-6, atol=1e-7)
    fall = family.residual(y, eta - step) - family.residual(y, eta + step)
    far = 1e-4 * (name == "huber")  # its far rows are given a little curvature
    np.testing.assert_allclose(family.curvature(y, eta)[0], fall[0] / 2e-6, atol=1e-7 + far)


@pytest.mark.parametrize("name", CASES)
def test_wild_predictors_have_a_finite_loss(name):
    eta = np.resize([-1e6, 1e6], (1, 40))
    assert np.isfinite(as_family(name).deviance(CASES[name][0], eta)).all()


def test_quantile_loss_is_least_at_the_quantile():
    y = np.arange(1.0, 12.0)
    assert y[Quantile(0.8).deviance(y, y[:, None]).sum(axis=1).argmin()] == 9


def test_whole_weights_give_the_median_of_repeated_values():
    for weights in ([1, 2, 3], [1, 1, 3], [4, 1, 1]):
        values = np.array([5.0, 1.0, 3.0])
        assert weighted_median(values, np.divide(weights, 7)) == np.median(values.repeat(weights))


def test_an_unsuited_response_names_a_family_that_suits():
    row, advice = as_family("gamma").unsuited(np.array([1.0, 0.0]))
    assert row == 1 and "tweedie" in advice
    assert as_family("poisson").unsuited(np.array([0.0, 2.0, -1.0])).row == 2


@pytest.mark.parametrize(
    "make", [lambda: as_family("logit"), lambda: Tweedie(2), lambda: Quantile(1), lambda: Huber(0)]
)
def test_bad_parameters_are_refused(make):
    with pytest.raises(ValueError, match="must be"):
        make()


def test_compiled_exponentials_and_logarithms_keep_every_digit():
    eta = np.concatenate((np.linspace(-700, 340, 5001), np.geomspace(1e-18, 1, 99)))
    poisson, binomial, zeros = as_family("poisson"), as_family("binomial"), np.zeros(len(eta))
    np.testing.assert_allclose(poisson.curvature(zeros, eta), np.exp(eta), rtol=1e-15)
    np.testing.assert_allclose(binomial.deviance(zeros, eta), 2 * np.logaddexp(0, eta), rtol=1e-15)
    y = np.geomspace(1e-200, 1e200, 999)
    truth = 2 * (y * (np.log(y) + 720) - y)
    np.testing.assert_allclose(poisson.deviance(y, np.full(999, -720.0)), truth, rtol=1e-15)


@pytest.mark.parametrize("name", CASES)
def test_a_missing_predictor_has_no_loss(name):
    assert np.isnan(as_family(name).deviance(CASES[name][0], np.nan * ETA)).all()
