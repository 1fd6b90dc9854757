"""PLS, PCR, the relaxed lasso, Bayesian ridge and simulated degrees of freedom."""

from functools import partial

import numpy as np
from job import Job, standardise
from jobs_penalised import grid, normal_equations, ours

COMPONENTS = 30
REPLICATES = 100


def ikpls_cv(X, y, algorithm, n_jobs):
    """Its cross-validation from shared cross-products, then the fit that a user is after."""
    from ikpls.fast_cross_validation.numpy import PLS as FastPLS
    from ikpls.numpy import PLS

    folds = np.arange(len(y)) % 10

    def errors(truth, predictions):
        return ((predictions - truth) ** 2).mean(axis=(1, 2))

    def call():
        search = FastPLS(algorithm=algorithm, scale_Y=False)
        found = search.cross_validate(X, y, COMPONENTS, folds, errors, n_jobs=n_jobs, verbose=0)
        best = 1 + int(np.mean(list(found.values()), axis=0).argmin())
        return PLS(algorithm=algorithm, scale_Y=False).fit(X, y, best)

    return call


def ikpls_loop(X, y):
    """A plain refit for each fold, which builds no p x p."""
    from ikpls.numpy import PLS

    model, folds = PLS(algorithm=1, scale_Y=False), np.arange(len(y)) % 10

    def errors(test):
        model.fit(X[~test], y[~test], COMPONENTS)
        return ((model.predict(X[test])[:, :, 0] - y[test]) ** 2).mean(axis=1)

    return lambda: model.fit(X, y, 1 + int(sum(errors(folds == k) for k in range(10)).argmin()))


def r_pls(function):
    return f"pls::{function}(y ~ X, ncomp = {COMPONENTS}, scale = TRUE, validation = 'CV')"


def bayesian_ridge(X, y):
    from sklearn.linear_model import BayesianRidge

    return lambda: BayesianRidge(copy_X=False).fit(standardise(X), y)


def simulated_df(alpha):
    def contestant(X, y):
        import shrinkpath as sp

        return lambda: sp.effective_df(sp.Lasso(alpha), X, y, y.std() / 2, REPLICATES)

    return contestant


def refitting_loop(alpha):
    """Our own `fit` on each response. It leaves out the predictions that the df would need."""

    def contestant(X, y):
        import shrinkpath as sp

        rng, sigma = np.random.default_rng(1), y.std() / 2
        return lambda: [sp.Lasso(alpha).fit(X, rng.normal(y, sigma)) for _ in range(REPLICATES)]

    return contestant


def residual_on_scores(X, y, model):
    """The largest correlation of a score with the residual or with another score."""
    columns = np.column_stack((model.transform(X), y - model.predict(X)))
    return np.abs(np.corrcoef(columns.T) - np.eye(columns.shape[1])).max()


def refit_gradient(X, y, model):
    """How far the gradient on the chosen columns is from gamma times the penalty."""
    Z, used = standardise(X), model.coef_ != 0
    gradient = np.abs((y - model.predict(X)) @ Z[:, used]) / len(y)
    return np.abs(gradient - model.gamma_ * model.alpha_).max() / grid(X, y)[0]


def pls_peers(data):
    # ikpls' first algorithm passes over the rows, and its second builds p x p.
    peers = {
        f"ikpls {algorithm}{label}": partial(ikpls_cv, algorithm=algorithm, n_jobs=n_jobs)
        for algorithm in {"tall": [2], "wide": [1]}.get(data, [1, 2])
        for label, n_jobs in (("", 1), (", in parallel", -1))
    }
    return {"ikpls loop": ikpls_loop} | peers | {"pls": r_pls("plsr")}


PLS = ours("PLS", "fit", max_components=COMPONENTS)
PCR = ours("PCR", "fit", max_components=COMPONENTS), {"pls": r_pls("pcr")}
RELAXED = ours("Lasso", "fit", relax=True)
RELAXED_PEERS = {"cv.glmnet": "glmnet::cv.glmnet(X, y, lambda = grid, relax = TRUE)"}
BAYESIAN = ours("BayesianRidge", "fit"), {"BayesianRidge": bayesian_ridge}

JOBS = [
    *(
        Job("PLS, 10-fold", data, goal, PLS, pls_peers(data), residual_on_scores, "correlation")
        for data, goal in {"tall": 4, "wide": 6, "gasoline": 2}.items()
    ),
    *(
        Job("PCR, 10-fold", data, goal, *PCR, residual_on_scores, "correlation")
        for data, goal in {"tall": 100, "gasoline": 5}.items()
    ),
    *(
        Job(
            "Relaxed lasso, 10-fold",
            data,
            2,
            RELAXED,
            RELAXED_PEERS,
            refit_gradient,
            "gradient",
            grid,
        )
        for data in ("small", "riboflavin")
    ),
    *(
        Job("Bayesian ridge", data, 2, *BAYESIAN, normal_equations, "gradient")
        for data in ("small", "mid", "tall", "gasoline", "riboflavin")
    ),
    *(
        Job(name, "tall", 10, simulated_df(alpha), {"shrinkpath in a loop": refitting_loop(alpha)})
        for name, alpha in (("Simulated df, lasso", 0.05), ("Simulated df, tuned lasso", None))
    ),
]
