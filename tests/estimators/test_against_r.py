"""Least squares, ridge, LAR, lasso and elastic net against R, the book and NIST."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import assert_same_coef, folds_of, weights_of

import shrinkpath as sp

TALL = ["prostate", "diabetes", "diabetes64", "hitters", "credit"]
WIDE = ["gasoline", "eyedata", "riboflavin"]


@pytest.mark.parametrize("name", [*TALL, "meats", "ames"])
def test_least_squares(references, name):
    X, y = references.design(name)
    for kind, r in references.answers("lm")[name].items():
        intercept = kind != "no_intercept"
        weights = weights_of(y) if kind == "weighted" else None
        model = sp.LeastSquares(fit_intercept=intercept).fit(X, y, weights)
        theirs = {key: np.array(r[key], float) for key in ("estimate", "se", "t", "p")}
        first = 0 if intercept else 1
        aliased = [term for term, e in zip(r["terms"], r["estimate"], strict=True) if e is None]
        assert model.aliased_ == aliased
        assert_same_coef(model.coef_, np.nan_to_num(theirs["estimate"][1 - first :]), X, 1e-8)
        assert_allclose(np.append(model.intercept_se_, model.se_)[first:], theirs["se"], rtol=1e-8)
        assert_allclose(np.append(model.intercept_t_, model.t_)[first:], theirs["t"], 1e-8, 1e-8)
        p_values = np.append(model.intercept_p_value_, model.p_values_)[first:]
        assert_allclose(p_values, theirs["p"], rtol=1e-7)
        limits = np.array([pair or [None, None] for pair in r["conf_int_95"]], float)
        widths = theirs["se"][:, None]
        assert_allclose(model.conf_int()[first:] / widths, limits / widths, rtol=1e-8, atol=1e-8)
        assert (model.rank_ + intercept, model.df_resid_) == (r["rank"], r["df_resid"])
        for key in ("rss", "sigma", "r2", "adj_r2", "f", "aic", "bic"):
            assert getattr(model, f"{key}_") == pytest.approx(r[key], rel=1e-8)
        assert model.f_p_value_ == pytest.approx(r["f_p"], rel=1e-6, abs=1e-300)
        for interval in ("confidence", "prediction"):
            expected = np.array(r[f"first5_{interval}_95"])
            assert_allclose(model.predict(X[:5]), expected[:, 0], rtol=1e-8)
            assert_allclose(model.predict_interval(X[:5], kind=interval), expected[:, 1:], 1e-8)


def test_esl_table_3_2(references):
    book, table = references.answers("esl"), references.table("prostate.csv")
    inputs = table[book["columns"]]
    X, y = ((inputs - inputs.mean()) / inputs.std())[table["train"]], table["lpsa"][table["train"]]
    model = sp.LeastSquares().fit(X, y)
    ours = model.summary().to_frame()
    for column, key in (("coef", "estimate"), ("se", "se"), ("t", "z")):
        assert_allclose(ours[column], book["table_3_2"]["book"][key], atol=0.005)
        assert_allclose(ours[column], book["table_3_2"]["computed"][key], rtol=1e-8)
    dropped = book["f_test"]["dropped"]
    for reduced in (dropped, sp.LeastSquares().fit(X.drop(columns=dropped), y)):
        test = model.f_test(reduced)
        assert test[:2] == pytest.approx(tuple(book["f_test"]["computed"].values()), rel=1e-8)
        assert test.df == tuple(book["f_test"]["df"])


# The correct digits of the worst coefficient from R's lm.fit with tol = 1e-12.
R_DIGITS = {"norris": 12.3, "pontius": 12.0, "noint1": 14.7, "noint2": 15.4, "filip": 8.4}
R_DIGITS |= {"longley": 12.9, "wampler1": 9.3, "wampler2": 13.8, "wampler3": 9.5}
R_DIGITS |= {"wampler4": 8.1, "wampler5": 6.1}


@pytest.mark.parametrize("name", R_DIGITS)
def test_nist(shared, references, name):
    certified = json.loads((shared / "data/nist/certified.json").read_text())[name]
    table = references.table(f"nist/{certified['file']}")
    X = table.drop(columns="y").to_numpy(float)
    if certified["degree"]:
        X = X ** np.arange(1, certified["degree"] + 1)
    model = sp.LeastSquares(fit_intercept=certified["fit_intercept"]).fit(X, table["y"])
    assert model.rank_ == X.shape[1]
    tolerance = 10.0 ** (1 - R_DIGITS[name])
    assert_allclose(model.coef_, certified["coef"], rtol=tolerance)
    assert_allclose(model.intercept_, certified["intercept"] or 0, rtol=tolerance)
    if certified["f"]:
        assert_allclose(model.se_, certified["coef_se"], rtol=1e-7)


@pytest.mark.parametrize("name", [*TALL, "meats", *WIDE])
def test_ridge(references, name):
    (X, y), r = references.design(name), references.answers("ridge")[name]
    path = sp.Ridge(alphas=r["alpha"]).path(X, y)
    assert_same_coef(path.coef, r["coef"], X, 1e-8)
    assert_allclose(path.intercept, r["intercept"], rtol=1e-7)
    assert_allclose(path.df, r["df"], rtol=1e-8)
    assert_allclose(path.rss, r["rss"], rtol=1e-8)
    curve = sp.Ridge(alphas=r["alpha"], criterion="gcv").fit(X, y).cv_
    n, df = len(y), np.array(r["df"])
    # MASS leaves out a factor n, and does not count the intercept.
    assert_allclose(curve.mean, n * np.array(r["mass_gcv"]) * ((n - df) / (n - df - 1)) ** 2, 1e-6)


@pytest.mark.parametrize("name", [*TALL, *WIDE])
@pytest.mark.parametrize("kind", ["lar", "lasso"])
def test_lars(references, name, kind):
    (X, y), r = references.design(name), references.answers("lars")[name][kind]
    path = sp.LAR(lasso=kind == "lasso").path(X, y)
    steps = len(r["actions"])
    assert len(path) == steps + 1 if r["complete"] else len(path) > steps
    moves = [
        sign + column
        for action in r["actions"]
        for sign, key in (("+", "add"), ("-", "drop"))
        for column in action[key]
    ]
    assert path.moves[:steps] == moves
    assert_same_coef(path.coef[: steps + 1], r["coef"], X, 1e-7)
    assert_allclose(path.details["alpha"][:steps], r["alpha"], rtol=1e-7)
    assert_allclose(path.rss[: steps + 1], r["rss"], rtol=1e-7, atol=1e-15 * r["rss"][0])


@pytest.mark.parametrize("name", [*TALL, *WIDE])
def test_glmnet(references, name):
    X, y = references.design(name)
    cases = {k: r for k, r in references.answers("glmnet")[name].items() if "_max" not in k}
    for r in (r for kind, r in cases.items() if kind != "relaxed"):
        options = {"penalty_factor": r["penalty_factor"]}
        if r["l1_ratio"] == 0:
            model = sp.Ridge(**options)
        elif r["l1_ratio"] == 1:
            model = sp.Lasso(positive=r["positive"], **options)
        else:
            model = sp.ElasticNet(l1_ratio=r["l1_ratio"], positive=r["positive"], **options)
        weights = weights_of(y) if r["weighted"] else None
        path = model.set_params(alphas=r["alpha"]).path(X, y, weights)
        assert_same_coef(path.coef, r["coef"], X, 1e-6)
        assert_allclose(path.intercept, r["intercept"], rtol=1e-6, atol=1e-6 * y.std())
        model.set_params(alphas=None, alpha=r["alpha"][-1]).fit(X, y, weights)
        assert_same_coef(model.coef_, r["coef"][-1], X, 1e-6)
    top = sp.Lasso().path(X, y).values[0]
    assert top == pytest.approx(references.answers("glmnet")[name]["alpha_max"], rel=1e-10)


@pytest.mark.parametrize("name", ["prostate", "diabetes", "hitters", "credit", *WIDE[1:]])
def test_cv_glmnet(references, name):
    X, y = references.design(name)
    for r in references.answers("cv_glmnet")[name].values():
        weights = weights_of(y) if r["weighted"] else None
        model = sp.ElasticNet(l1_ratio=r["l1_ratio"], alphas=r["alpha"], cv=folds_of(y))
        curve = model.fit(X, y, weights).cv_
        assert_allclose(curve.mean, r["cvm"], rtol=1e-6)
        assert_allclose(curve.se, r["cvsd"], rtol=1e-6)
        assert (curve.best, curve.one_se) == pytest.approx((r["alpha_min"], r["alpha_1se"]), 1e-14)
        for rule in ("min", "1se") if "fit_min" in r else ():
            model.set_params(rule=rule).fit(X, y, weights)
            assert_same_coef(model.coef_, r[f"fit_{rule}"]["coef"], X, 1e-6)
