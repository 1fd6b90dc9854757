"""The remaining estimators, fixed and tuned; factors; and saving and loading."""

import tempfile
from pathlib import Path

import numpy as np
from job import Job, standardise
from jobs_analysis import lasso
from jobs_interfaces import MIDDLE
from jobs_penalised import RIDGE_ALPHAS, grid, ours

SIZE = 10


def scikit_learn(name, **parameters):
    def contestant(X, y):
        from sklearn import linear_model

        model = getattr(linear_model, name)(**parameters)
        return lambda: model.fit(standardise(X), y)

    return {f"scikit-learn {name}": contestant}


def ikpls(X, y):
    from ikpls.numpy import PLS

    return lambda: PLS(algorithm=2 if len(X) > 50 * X.shape[1] else 1, scale_Y=False).fit(
        X, y, SIZE
    )


def pca(X, y):
    """Its default solver is randomised, and so approximate, unless the data are tall."""
    from sklearn.decomposition import PCA
    from sklearn.linear_model import LinearRegression

    return lambda: LinearRegression().fit(PCA(SIZE).fit_transform(standardise(X)), y)


def our_bridge(X, y):
    return ours("Bridge", "fit", alpha=grid(X, y)[MIDDLE])(X, y)


def bridge_by_scipy(X, y):
    from scipy.optimize import minimize

    alpha = grid(X, y)[MIDDLE]

    def objective(b, Z, centred):
        residual, roots = centred - Z @ b, np.sqrt(np.abs(b))
        gradient = 1.5 * alpha * np.sign(b) * roots - residual @ Z / len(y)
        return residual @ residual / (2 * len(y)) + alpha * np.abs(b) @ roots, gradient

    start = np.zeros(X.shape[1])
    return lambda: minimize(objective, start, (standardise(X), y - y.mean()), "L-BFGS-B", True)


def stagewise_loop(X, y):
    def call():
        Z = standardise(X)
        gram, gradient, coef = Z.T @ Z / len(y), (y - y.mean()) @ Z / len(y), np.zeros(X.shape[1])
        for _ in range(1000):
            column = np.abs(gradient).argmax()
            coef[column] += gradient[column]
            gradient -= gradient[column] * gram[column]
        return coef

    return call


def with_factors(X):
    """A third of the columns become text of eight levels."""
    import pandas as pd

    frame = pd.DataFrame(X).add_prefix("x")
    return frame.assign(
        **{j: pd.qcut(frame[j], 8, list("abcdefgh")).astype(str) for j in frame.columns[::3]}
    )


def our_factors(X, y):
    return ours("Lasso", "fit")(with_factors(X), y)


def their_factors(X, y):
    import pandas as pd

    frame, model = with_factors(X), lasso(X).set_params(lassocv__n_jobs=-1)
    return lambda: model.fit(pd.get_dummies(frame, dtype=float), y)


def round_trip(fit, save, load):
    def contestant(X, y):
        model, folder = fit(X, y), tempfile.TemporaryDirectory()
        return lambda: (save(model, path := Path(folder.name, "model")), load(path))

    return contestant


def our_round_trip(X, y):
    import shrinkpath as sp

    return round_trip(sp.Lasso().fit, sp.Lasso.save, sp.load)(X, y)


def their_round_trip(X, y):
    import joblib

    return round_trip(lasso(X).fit, joblib.dump, joblib.load)(X, y)


def our_report(X, y):
    import shrinkpath as sp

    result, folder = sp.compare(X, y), tempfile.TemporaryDirectory()
    return lambda: result.report(Path(folder.name, "report.html"))


LEAPS = f'leaps::regsubsets(X, y, nvmax = {SIZE}, method = "forward", really.big = TRUE)'
# The name, our contestant, the peers and the data.
CONTESTS = [
    (
        "PLS, fixed",
        ours("PLS", "fit", n_components=SIZE),
        {"ikpls": ikpls},
        "tall mid wide gasoline",
    ),
    (
        "PCR, fixed",
        ours("PCR", "fit", n_components=SIZE),
        {"scikit-learn PCA": pca},
        "tall mid wide gasoline",
    ),
    (
        "LAR, fixed",
        ours("LAR", "fit", n_steps=SIZE),
        scikit_learn("Lars", n_nonzero_coefs=SIZE),
        "small wide",
    ),
    ("LAR, 10-fold", ours("LAR", "fit"), scikit_learn("LarsCV", cv=10, n_jobs=-1), "small mid"),
    (
        "Ridge, 10-fold",
        ours("Ridge", "fit", alphas=RIDGE_ALPHAS),
        {"cv.glmnet": "glmnet::cv.glmnet(X, y, alpha = 0)"},
        "small mid riboflavin",
    ),
    (
        "Forward stepwise, fixed",
        ours("ForwardStepwise", "fit", k=SIZE),
        {"leaps": LEAPS},
        "small mid",
    ),
    (
        "Stagewise, 1,000 steps",
        ours("ForwardStagewise", "fit", n_steps=1000),
        {"NumPy loop": stagewise_loop},
        "small",
    ),
    ("Bridge 1.5, fixed", our_bridge, {"SciPy L-BFGS": bridge_by_scipy}, "small tall riboflavin"),
    ("Lasso, 10-fold, factors", our_factors, {"get_dummies and LassoCV": their_factors}, "small"),
    ("Save and load", our_round_trip, {"joblib": their_round_trip}, "small"),
    ("Bridge 1.5, 10-fold", ours("Bridge", "fit"), {}, "small"),
    ("Bayesian lasso", ours("BayesianLasso", "fit"), {}, "small"),
    ("Report of all methods", our_report, {}, "tiny"),
]
JOBS = [
    Job(name, data, 2 if peers else 0, contestant, peers)
    for name, contestant, peers, sets in CONTESTS
    for data in sets.split()
]
