"""The lasso path on sparse input."""

import numpy as np
from job import Job

# The smallest penalty, as a share of the largest.
DEPTHS = {"sparse-wide": 0.05, "sparse-tall": 0.001}


def spread(X):
    return np.sqrt(X.power(2).mean(axis=0) - X.mean(axis=0) ** 2)


def grid(X, y):
    scale = spread(X)
    largest = (np.abs((y - y.mean()) @ X)[scale > 0] / scale[scale > 0]).max() / len(y)
    return largest * np.geomspace(
        1, DEPTHS["sparse-wide" if X.shape[1] > len(y) else "sparse-tall"], 100
    )


def scaled(X):
    """What a peer that does not standardise has to do first."""
    scale, X = spread(X), X.copy()
    X.data /= np.repeat(scale, np.diff(X.indptr))
    return X


def ours(X, y):
    import shrinkpath as sp

    model = sp.Lasso(alphas=grid(X, y))
    return lambda: model.path(X, y)


def adelie(X, y):
    import adelie
    from scipy import sparse

    options = {"lmda_path": grid(X, y), "early_exit": False, "progress_bar": False}
    return lambda: adelie.grpnet(
        adelie.matrix.sparse(sparse.csc_matrix(scaled(X))), adelie.glm.gaussian(y), **options
    )


def celer(X, y):
    from celer import celer_path
    from scipy import sparse

    alphas = grid(X, y)

    def call():
        Z = scaled(X)
        centring = {"X_offset": Z.mean(axis=0), "X_scale": np.ones(Z.shape[1])}
        return celer_path(sparse.csc_matrix(Z), y - y.mean(), "lasso", alphas=alphas, **centring)

    return call


def duality_gap(X, y, path):
    """The largest over the path, relative to the objective."""
    scale, n, worst = spread(X), len(y), 0.0
    for alpha, coef, intercept in zip(path.values, path.coef, path.intercept, strict=True):
        residual = y - X @ coef - intercept
        largest = (np.abs(residual @ X)[scale > 0] / scale[scale > 0]).max() / n
        shrink, squares = min(1, alpha / largest), residual @ residual / n
        primal = squares / 2 + alpha * np.abs(coef) @ scale
        dual = shrink * residual @ (y - y.mean()) / n - shrink**2 * squares / 2
        worst = max(worst, abs(1 - dual / primal))
    return worst


PEERS = {"glmnet": "glmnet::glmnet(X, y, lambda = grid)", "adelie": adelie, "celer": celer}
JOBS = [Job("Sparse lasso path", data, 2, ours, PEERS, duality_gap, "gap", grid) for data in DEPTHS]
