"""PCR and PLS against R, the book, and the textbook algorithms."""

import copy
import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import assert_same_coef, folds_of
from truth import ROUTES, problem, refit_errors, standardised

import shrinkpath as sp

BOTH = pytest.mark.parametrize("kind", [sp.PCR, sp.PLS])
SETS = ["prostate", "diabetes", "diabetes64", "hitters", "credit", "meats", "meats_multi"]
SETS += ["gasoline", "eyedata", "riboflavin"]


def deflate(kind, Z, Y, count):
    """Weights, scores, and loadings of X and Y, by deflating the data as the textbooks do."""
    found = []
    for _ in range(count):
        weight = np.linalg.svd(Z if kind is sp.PCR else Y.T @ Z, full_matrices=False)[2][0]
        score = Z @ weight
        x_loading, y_loading = score @ Z / (score @ score), score @ Y / (score @ score)
        Z, Y = Z - np.outer(score, x_loading), Y - np.outer(score, y_loading)
        found.append((weight, score, x_loading, y_loading))
    return [np.array(part).T for part in zip(*found, strict=True)]


@BOTH
@pytest.mark.parametrize("name", SETS)
def test_against_r(references, kind, name):
    answers = references.answers(kind.__name__.lower())[name]
    X, y = references.design(name.removesuffix("_multi"))
    if "responses" in answers:
        y = references.rows("meats")[answers["responses"]].to_numpy()
    X = X.to_numpy()
    for scaling in ("scaled", "unscaled"):
        r = answers[scaling]
        rmsep = np.atleast_2d(r["cv_rmsep"])
        options = {"standardize": scaling == "scaled"}
        tuned = kind(max_components=rmsep.shape[1], cv=folds_of(y), **options).fit(X, y)
        assert_allclose(tuned.cv_.mean[1:], (rmsep**2).sum(axis=0), rtol=1e-8)
        for fit in r["fits"]:
            assert_same_coef(tuned.path_.coef[fit["n_components"]], fit["coef"], X, 1e-8)
            assert_allclose(tuned.path_.intercept[fit["n_components"]], fit["intercept"], 1e-7)
        shares = r["x_variance_ratio"]
        assert_allclose(kind(len(shares), **options).fit(X, y).x_variance_ratio_, shares, 1e-8)
        assert_allclose(tuned.path_.details["x_explained"][1:], np.cumsum(shares), 1e-8)


@BOTH
def test_esl_table_3_3(references, kind):
    book, table = references.answers("esl"), references.table("prostate.csv")
    inputs, train = table[book["columns"]], table["train"]
    X, y = (inputs - inputs.mean()) / inputs.std(), table["lpsa"]
    for key, standardize in (("standardized", True), ("centred_only", False)):
        r = book["table_3_3"][kind.__name__.lower()][key]
        model = kind(**r["tuning"], standardize=standardize).fit(X[train], y[train])
        assert_allclose(model.coef_, r["coef"], rtol=1e-8)
        assert model.intercept_ == pytest.approx(r["intercept"], rel=1e-10)
        error = np.mean((y[~train] - model.predict(X[~train])) ** 2)
        assert error == pytest.approx(r["test_error"], rel=1e-10)


@BOTH
@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("responses", [1, 3])
def test_attributes_follow_the_textbook(kind, route, responses):
    X, y = problem(route)
    Y = np.column_stack((y, X[:, 5] + y, np.sin(X[:, 0])))[:, :responses]
    n, Z = len(y), standardised(X, y)[0] * np.sqrt(len(y))
    centred = Y - Y.mean(axis=0)
    weights, scores, x_loadings, y_loadings = deflate(kind, Z, centred, 4)
    model = kind(4).fit(X, Y)
    signs = np.sign((model.x_weights_ * weights).sum(axis=0))
    assert_allclose(model.x_weights_ * signs, weights, atol=1e-9)
    assert_allclose(model.x_loadings_ * signs, x_loadings, atol=1e-9)
    assert_allclose(model.y_loadings_ * signs, y_loadings, atol=1e-9)
    assert_allclose(model.transform(X) * signs, scores, atol=1e-8)
    assert_allclose(model.predict(X), Y.mean(axis=0) + scores @ y_loadings.T, atol=1e-8)
    assert model.rss_ == pytest.approx(((Y - model.predict(X)) ** 2).sum(), rel=1e-7)
    assert_allclose(model.score_variance_, scores.var(axis=0), rtol=1e-9)
    explained = (scores**2).sum(axis=0) * (y_loadings**2).sum(axis=0)
    assert_allclose(model.y_variance_ratio_, explained / (centred**2).sum(), atol=1e-10)
    assert_allclose(model.t_squared(X), (scores**2 / scores.var(axis=0, ddof=1)).sum(axis=1), 1e-8)
    assert_allclose(model.q_residuals(X), ((Z - scores @ x_loadings.T) ** 2).sum(axis=1), 1e-8)
    if kind is sp.PLS:
        vip = np.sqrt(X.shape[1] * weights**2 @ explained / explained.sum())
        assert_allclose(model.vip_, vip, atol=1e-8)
    else:
        assert_allclose(model.score_variance_, np.linalg.svd(Z, compute_uv=False)[:4] ** 2 / n)


@BOTH
@pytest.mark.parametrize("route", ROUTES)
def test_cross_validation_equals_refitting(kind, route):
    X, y = problem(route)
    weights, folds = 1.0 + np.arange(len(y)) % 3, folds_of(y, 4)
    curve = kind(cv=folds, keep=[1]).fit(X, y, weights).cv_
    for k in (0, 1, 5, int(curve.values[-1])):
        errors = refit_errors(kind(k, keep=[1]), X, y, folds, weights)
        mean = np.average(errors, weights=[weights[test].sum() for _, test in folds])
        assert curve.mean[k] == pytest.approx(mean, rel=1e-7)


def test_pls_ends_at_least_squares_on_orthogonal_columns():
    X = np.array(list(itertools.product([-1.0, 1.0], repeat=4)))
    y = X @ [4, 3, 2, 1] + X[:, 0] * X[:, 1]
    for count in range(1, 5):
        model = sp.PLS(count).fit(X, y)
        assert_allclose(model.coef_, [4, 3, 2, 1], rtol=1e-12)
        assert (model.n_components_, model.df_) == (1, pytest.approx(4))


@BOTH
@pytest.mark.parametrize("offset", [0, 1e6])
def test_rounding_noise_is_never_a_component(kind, offset):
    rng = np.random.default_rng(17)
    X = rng.standard_normal((30, 2)) @ rng.standard_normal((2, 6))
    y = X[:, 0] + rng.standard_normal(30)
    model = kind(5).fit(X + offset, y)
    assert model.n_components_ == 2
    assert model.rss_ == pytest.approx(32.377263, abs=1e-6)
    assert "Used 2 of the 5 components" in model.summary()
    assert kind().fit(X + offset, y).path_.values.tolist() == [0, 1, 2]
    assert (model.q_residuals(X + offset) <= model.q_limit()).all()
    assert model.q_residuals(X[:1] + offset + np.eye(1, 6)) > model.q_limit()


@BOTH
@pytest.mark.parametrize("standardize", [True, False])
def test_raw_polynomial(kind, standardize):
    X, coef = np.arange(31.0)[:, None] ** np.arange(1, 8), (-0.1) ** np.arange(1, 8)
    assert_allclose(kind(7, standardize=standardize).fit(X, 1 + X @ coef).coef_, coef, rtol=1e-6)


def test_pls_df_is_the_divergence_of_the_fit():
    X, y = problem("summaries")
    step, path = 1e-5, sp.PLS(max_components=4).path
    divergence = -1.0
    for i, nudge in enumerate(step * np.eye(len(y))):
        up, down = (path(X, y + sign * nudge).predict(X[i : i + 1])[0] for sign in (1, -1))
        divergence += (up - down) / (2 * step)
    assert_allclose(path(X, y).df, divergence, atol=1e-6)


@BOTH
@pytest.mark.parametrize(("n", "p"), [(200, 10), (40, 30), (40, 200)])
def test_limits_hold_new_rows(kind, n, p):
    rng, inside = np.random.default_rng(0), []
    for _ in range(30):
        latent = rng.standard_normal((n + 300, 3))
        X = latent @ rng.standard_normal((3, p)) + 0.5 * rng.standard_normal((n + 300, p))
        model, new = kind(3).fit(X[:n], latent[:n].sum(axis=1)), X[n:]
        t_squared, q = model.t_squared(new), model.q_residuals(new)
        inside.append([t_squared < model.t_squared_limit(), q < model.q_limit()])
    assert_allclose(np.mean(inside, axis=(0, 2)), 0.95, atol=0.04)


@BOTH
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_components": -1}, "n_components must be a whole number"),
        ({"n_components": 1.5}, "n_components must be a whole number"),
        ({"max_components": "3"}, "max_components must be a whole number"),
        ({"n_components": 4, "max_components": 2}, "above max_components"),
    ],
)
def test_bad_parameters(kind, options, message):
    with pytest.raises(ValueError, match=message):
        kind(**options).fit(*problem("summaries"))


@pytest.mark.parametrize("options", [{}, {"keep": [3]}, {"standardize": False}], ids=str)
@pytest.mark.parametrize("responses", [(), (2,)])
def test_pls_without_a_decomposition_equals_pls_with_one(options, responses, tmp_path):
    rng = np.random.default_rng(0)
    X = (rng.standard_normal((400, 120)) + rng.standard_normal((400, 1))) * rng.uniform(1, 4, 120)
    y = (X[:, :9].sum(axis=1) + rng.standard_normal((*responses, 400))).T
    weights = 1 + np.arange(400) % 3
    model = sp.PLS(3, **options).fit(X, y, weights)
    tuned = sp.PLS(max_components=3, **options).fit(X, y, weights)
    assert tuned.n_components_ == 3
    assert ("df_" in vars(model)) != model.standardize

    stored = pickle.dumps(copy.deepcopy(model))
    assert len(stored) < 8 * 120**2 / 2
    assert_allclose(pickle.loads(stored).df_, tuned.df_, rtol=1e-9)
    names = "coef_ rss_ df_ x_weights_ x_loadings_ x_variance_ratio_ y_variance_ratio_ q_moments_"
    model.fit(X[::2], y[::2]).fit(X, y, weights)
    for name in names.split():
        assert_allclose(getattr(model, name), getattr(tuned, name), rtol=1e-9, atol=1e-12)
    model.fit(X, y).set_params(n_components=60).fit(X, y)
    assert len(pickle.dumps(model)) < 8 * 120 * 60 * 4
    model.set_params(n_components=3).fit(X, y, weights).save(tmp_path / "model.json")
    assert sp.load(tmp_path / "model.json").df_ == model.df_


@pytest.mark.parametrize("options", [{}, {"keep": [3]}, {"standardize": False}], ids=str)
@pytest.mark.parametrize("first_unit", [1.0, 1e6])
def test_pcr_from_the_leading_directions_equals_pcr_from_all(options, first_unit):
    rng = np.random.default_rng(0)
    hidden = rng.standard_normal((400, 3))
    X = hidden @ rng.standard_normal((3, 120)) + rng.standard_normal((400, 120))
    X[:, 0] *= first_unit
    Y = hidden @ rng.standard_normal((3, 2)) + 0.1 * rng.standard_normal((400, 2))
    model, tuned = sp.PCR(3, **options).fit(X, Y), sp.PCR(max_components=3, **options).fit(X, Y)
    assert tuned.n_components_ == 3
    names = "coef_ rss_ df_ x_weights_ y_loadings_ x_variance_ratio_ y_variance_ratio_ q_moments_"
    for name in names.split():
        assert_allclose(getattr(model, name), getattr(tuned, name), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("shape", [(300, 90), (100, 2000)])
def test_the_curve_of_many_principal_components_is_that_of_refitting(shape):
    rng = np.random.default_rng(0)
    X, Y = rng.standard_normal(shape), rng.standard_normal((shape[0], 2))
    fold = np.arange(len(X)) % 4
    splits = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(4)]
    curve = sp.PCR(cv=splits).fit(X, Y).cv_.mean
    for k in (0, 3, 70):
        errors = [sp.PCR(k).fit(X[a], Y[a]).predict(X[b]) - Y[b] for a, b in splits]
        assert curve[k] == pytest.approx(2 * np.mean(np.square(errors)), rel=1e-9)
