"""The tests, intervals and words of GLM, against statsmodels and by identities."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from family_truth import failed_checks
from numpy.testing import assert_allclose, assert_array_equal

import shrinkpath as sp
from shrinkpath.report.words.least_squares import inference_as_json

FAMILIES = ["binomial", "multinomial", "poisson", "gamma", "tweedie", "huber", "quantile"]


def table(family, n=400, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, 3)), columns=["a", "b", "c"])
    frame["g"] = rng.choice(["u", "v", "w"], n, p=[0.5, 0.3, 0.2])
    eta = 0.6 * frame["a"] - 0.3 * frame["b"] + 0.4 * (frame["g"] == "v")
    noisy = eta + rng.logistic(size=n)
    frame["y"] = {
        "binomial": np.where(noisy > 0, "yes", "no"),
        "multinomial": np.array(["k", "l", "m"])[np.digitize(noisy, [-0.5, 0.7])],
        "poisson": rng.poisson(np.exp(eta)),
        "gamma": rng.gamma(2, np.exp(eta)),
        "tweedie": rng.gamma(rng.poisson(np.exp(eta))),
    }.get(family, noisy)
    return frame


def matrix(frame):
    return sm.add_constant(pd.get_dummies(frame.drop(columns="y"), drop_first=True).astype(float))


def column(model, name):
    return model.summary().to_frame()[name].to_numpy()


@pytest.mark.parametrize("family", ["gaussian", "poisson", "gamma", "tweedie"])
def test_equals_statsmodels_with_weights_and_an_offset(family):
    frame, log = table(family), sm.families.links.Log()
    weights, offset = 1.0 + np.arange(400) % 3, np.linspace(-1, 1, 400)
    peer = {
        "gaussian": sm.families.Gaussian(),
        "poisson": sm.families.Poisson(),
        "gamma": sm.families.Gamma(log),
        "tweedie": sm.families.Tweedie(log, 1.5),
    }[family]
    X = matrix(frame)
    peer = sm.GLM(frame["y"], X, peer, offset=offset, var_weights=weights)
    fit = peer.fit(scale="X2", use_t=True, tol=1e-13, tol_criterion="params")
    model = sp.GLM(family=family).fit(frame, "y", weights, offset=offset)
    assert_allclose(column(model, "coef"), fit.params, 1e-7)
    assert_allclose(column(model, "p"), fit.pvalues, 1e-6)
    assert_allclose(model.conf_int(0.9)[[0, 1, 2, 3, 5, 6]], fit.conf_int(0.1), 1e-6)
    assert_allclose([model.deviance_, model.dispersion_], [fit.deviance, fit.scale], 1e-8)
    assert model.f_test("g").p_value == pytest.approx(fit.f_test(np.eye(6)[4:]).pvalue, rel=1e-6)

    eta = X @ fit.params + offset
    margins = np.outer(np.sqrt(((X @ fit.cov_params()) * X).sum(axis=1)), [-1.966003, 1.966003])
    expected = peer.family.fitted(eta.to_numpy()[:, None] + margins)
    limits = model.predict_interval(frame, kind="confidence", offset=offset)
    assert_allclose(limits, expected, 1e-5, 1e-5)


def test_multinomial_tests_equal_statsmodels():
    frame, groups = table("multinomial"), np.arange(400) // 5
    peer = sm.MNLogit(frame["y"], matrix(frame))
    fit, model = peer.fit(disp=0, tol=1e-13), sp.GLM(family="multinomial").fit(frame, "y")
    assert_allclose(column(model, "p"), fit.pvalues.T.to_numpy().ravel(), 1e-6)
    assert_allclose([model.f_p_value_, model.log_likelihood_], [fit.llr_pvalue, fit.llf], 1e-6)
    assert model.se_.shape == (3, 6) and np.isnan(model.se_[0]).all()
    coef, covariance = fit.params.T.to_numpy().ravel(), fit.cov_params().to_numpy()
    at, test = [4, 5, 10, 11], model.f_test("g")
    wald = coef[at] @ np.linalg.solve(covariance[np.ix_(at, at)], coef[at])
    assert test.df == (4, np.inf) and 4 * test.statistic == pytest.approx(wald)

    sums = pd.DataFrame(peer.score_obs(coef)).groupby(groups).sum().to_numpy() @ covariance
    clustered = sp.GLM(family="multinomial").fit(frame, "y", groups=groups)
    assert_allclose(column(clustered, "se"), np.sqrt((sums**2).sum(axis=0) * 80 / 79), 1e-6)


@pytest.mark.parametrize("covariance", ["auto", "hc3"])
def test_two_classes_give_one_table_in_either_family(covariance):
    frame = table("binomial")
    two, many = (sp.GLM(family=f, covariance=covariance).fit(frame, "y") for f in FAMILIES[:2])
    assert_allclose(two.predict_proba(frame), many.predict_proba(frame), 1e-8)
    for name in ("coef", "se", "odds ratio"):
        assert_allclose(column(two, name), column(many, name), 1e-7)


@pytest.mark.parametrize("family", ["huber", "quantile"])
@pytest.mark.parametrize("clustered", [False, True])
def test_robust_errors_match_the_spread_of_the_estimates(family, clustered):
    rng, groups = np.random.default_rng(1), np.arange(600) // 4
    X, found = rng.normal(size=(600, 1))[groups if clustered else slice(None)], []
    for _ in range(150):
        noise = rng.normal(size=600)
        y = noise[groups] + rng.normal(size=600) / 2 if clustered else noise * (0.5 + abs(X[:, 0]))
        model = sp.GLM(family=family, covariance="auto" if clustered else "hc3")
        model.fit(X, y, groups=groups if clustered else None)
        found.append((model.coef_[0], model.se_[0]))
    coef, se = np.transpose(found)
    # The kernel, 0.58 standard deviations wide at 600 rows, adds its variance to that of the noise.
    smoothing = np.hypot(1, 0.58) if family == "quantile" else 1.0
    assert se.mean() == pytest.approx(smoothing * coef.std(), rel=0.15)


@pytest.mark.parametrize("family", FAMILIES)
def test_tests_come_from_the_complete_rows(family):
    frame = table(family)
    frame.loc[::5, "a"], frame.loc[::7, "g"] = np.nan, None
    model = sp.GLM(family=family, missing="impute").fit(frame, "y")
    complete = sp.GLM(family=family).fit(frame.dropna(), "y")
    assert model.n_tested_ == len(frame.dropna()) and "complete rows" in model.summary()
    for name in ("coef", "se"):
        assert_allclose(column(model, name), column(complete, name), 1e-6)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_dependent_column_is_named_and_changes_nothing(family):
    frame = table(family)
    model = sp.GLM(family=family).fit(frame.assign(d=frame["a"] - frame["b"]), "y")
    plain = sp.GLM(family=family).fit(frame, "y")
    assert model.aliased_ == ["d"]
    assert_allclose(column(model, "se"), column(plain, "se"), 1e-6)


@pytest.mark.parametrize("family", ["gaussian", *FAMILIES])
@pytest.mark.parametrize("covariance", ["auto", "hc3"])
def test_a_saved_model_keeps_its_tests(family, covariance, tmp_path):
    frame = table(family)
    model = sp.GLM(family=family, covariance=covariance).fit(frame, "y")
    model.save(tmp_path / "model.json")
    loaded = sp.load(tmp_path / "model.json")
    assert loaded.summary() == model.summary()
    assert_array_equal(loaded.predict(frame), model.predict(frame))
    assert_array_equal([loaded.aic_, loaded.deviance_], [model.aic_, model.deviance_])
    figures = json.loads(json.dumps(inference_as_json(loaded)))
    assert [row["se"] for row in figures["coefficients"]] == list(column(model, "se"))


@pytest.mark.parametrize(("family", "ratio"), [("binomial", "odds"), ("poisson", "rate")])
def test_the_table_has_ratios_references_and_whole_terms(family, ratio):
    model = sp.GLM(family=family).fit(table(family), "y")
    summary = model.summary()
    for name, of in (
        (f"{ratio} ratio", "coef"),
        ("ratio lower", "lower"),
        ("ratio upper", "upper"),
    ):
        assert_allclose(column(model, name), np.exp(column(model, of)))
    for text in (summary, summary.to_markdown(), summary.to_latex()):
        assert f"{ratio} ratio" in text and "Reference levels" in text and "All of 'g'" in text


def test_counts_of_unequal_dispersion_get_robust_errors_too():
    frame = table("poisson", 3000)
    assert "hc3 se" not in sp.GLM(family="poisson").fit(frame, "y").summary()
    frame["y"] *= np.where(frame["c"].abs() > 1.5, 5 * (np.arange(3000) % 5 == 0), 1)
    robust = sp.GLM(family="poisson", covariance="hc3").fit(frame, "y")
    assert_allclose(
        column(sp.GLM(family="poisson").fit(frame, "y"), "hc3 se"), column(robust, "se")
    )


def test_what_cannot_be_given_is_refused():
    frame = table("poisson")
    model = sp.GLM(family="poisson").fit(frame.assign(t=2.0), "y", exposure="t")
    with pytest.raises(ValueError, match='kind="confidence"'):
        model.predict_interval(frame)
    with pytest.raises(ValueError, match="'t'"):
        model.predict_interval(frame, kind="confidence")
    with pytest.raises(ValueError, match="same family"):
        model.f_test(sp.LeastSquares(formula="y ~ a").fit(frame))
    with pytest.raises(ValueError, match="cannot honour groups"):
        sp.GLM(family="poisson", covariance="hc3").fit(frame, "y", groups="g")
    with pytest.raises(ValueError, match="squared error"):
        sp.GLM(family="poisson", bounds=(0, None)).fit(frame, "y")


@pytest.mark.parametrize("family", FAMILIES)
def test_check_estimator(family):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sp.SeparationWarning)
        assert not failed_checks(sp.GLM(family=family))


@pytest.mark.parametrize(
    ("family", "theirs"),
    [
        ("gaussian", sm.families.Gaussian()),
        ("poisson", sm.families.Poisson()),
        ("gamma", sm.families.Gamma(sm.families.links.Log())),
        ("tweedie", sm.families.Tweedie(var_power=1.5)),
    ],
)
def test_the_score_gives_no_credit_for_the_offset(family, theirs):
    rng = np.random.default_rng(0)
    X, offset, weights = rng.normal(size=(600, 2)), rng.normal(2, 1, 600), rng.uniform(1, 3, 600)
    y = rng.gamma(20, theirs.link.inverse(offset + 3) / 20)
    model = sp.GLM(family=family).fit(X[:300], y[:300], offset=offset[:300])
    X, y, offset, weights = X[300:], y[300:], offset[300:], weights[300:]
    null = sm.GLM(y, np.ones(300), theirs, offset=offset, var_weights=weights).fit(tol=1e-12)
    left = theirs.deviance(y, model.predict(X, offset=offset), weights)
    score = model.score(X, y, weights, offset=offset)
    assert score == pytest.approx(1 - left / null.deviance, abs=1e-9) and score < 0.02


def test_the_score_takes_the_exposure_from_its_column_and_skips_rows_without_any():
    frame = table("poisson").assign(years=np.linspace(0, 9, 400))
    frame["y"] = np.random.default_rng(1).poisson(frame.years)
    model = sp.GLM(family="poisson").fit(frame, "y", exposure="years")
    assert model.score(frame, "y") == pytest.approx(model.r2_, abs=1e-10)
    assert -np.inf < model.score(frame.assign(y=0), "y") < 0
