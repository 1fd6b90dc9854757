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


def bridge_descent(Z, y, alpha, start):
    from scipy.optimize import minimize

    def objective(b):
        residual, roots = y - Z @ b, np.sqrt(np.abs(b))
        gradient = 1.5 * alpha * np.sign(b) * roots - residual @ Z / len(y)
        return residual @ residual / (2 * len(y)) + alpha * np.abs(b) @ roots, gradient

    return minimize(objective, start, method="L-BFGS-B", jac=True).x


def bridge_by_scipy(X, y):
    alpha, start = grid(X, y)[MIDDLE], np.zeros(X.shape[1])
    return lambda: bridge_descent(standardise(X), y - y.mean(), alpha, start)


def our_tuned_bridge(X, y):
    return ours("Bridge", "fit", alphas=grid(X, y))(X, y)


def tuned_bridge_by_scipy(X, y):
    from joblib import Parallel, delayed

    alphas, folds = grid(X, y), np.arange(len(y)) % 10

    def errors(test):
        rows, mean, fits = X[~test], y[~test].mean(), [np.zeros(X.shape[1])]
        Z, centred = standardise(rows), y[~test] - mean
        for alpha in alphas:
            fits.append(bridge_descent(Z, centred, alpha, fits[-1]))
        held_out = (X[test] - rows.mean(axis=0)) / rows.std(axis=0)
        return ((y[test] - mean - fits[1:] @ held_out.T) ** 2).sum(axis=1)

    def call():
        best = sum(Parallel(-1)(delayed(errors)(folds == k) for k in range(10))).argmin()
        return bridge_descent(standardise(X), y - y.mean(), alphas[best], np.zeros(X.shape[1]))

    return call


def gibbs_loop(X, y):
    """Park and Casella's sampler: as many chains and draws as ours, but no warm-up."""
    from joblib import Parallel, delayed
    from scipy.linalg import lapack

    def chain(seed):
        Z, centred, rng, (n, p) = standardise(X), y - y.mean(), np.random.default_rng(seed), X.shape
        gram, pull, total = Z.T @ Z, centred @ Z, centred @ centred
        precision, noise, penalty, draws = np.ones(p), y.var(), 1.0, []
        for _ in range(1000):
            R = lapack.dpotrf(gram + np.diag(precision))[0]
            half = lapack.dtrtrs(R, pull, trans=1)[0]
            noise = (total - half @ half) / rng.chisquare(n - 1)
            draws.append(lapack.dtrtrs(R, rng.normal(half, np.sqrt(noise)))[0])
            precision = rng.wald(np.sqrt(penalty * noise) / np.abs(draws[-1]), penalty)
            penalty = rng.gamma(p + 1, 1 / (1 + (1 / precision).sum() / 2))
        return draws

    return lambda: np.mean(Parallel(-1)(map(delayed(chain), range(4))), axis=(0, 1))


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
        "small mid riboflavin",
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
    ("Bridge 1.5, 10-fold", our_tuned_bridge, {"SciPy L-BFGS": tuned_bridge_by_scipy}, "small"),
    ("Bayesian lasso", ours("BayesianLasso", "fit"), {"NumPy loop": gibbs_loop}, "small"),
    ("Report of all methods", our_report, {}, "tiny"),
]
JOBS = [
    Job(name, data, 2 if peers else 0, contestant, peers)
    for name, contestant, peers, sets in CONTESTS
    for data in sets.split()
]
