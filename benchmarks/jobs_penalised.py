"""Least squares, ridge, LAR, the lasso and the elastic net."""

from functools import partial

import numpy as np
from job import Job, standardise

RIDGE_ALPHAS = np.geomspace(1e6, 1e-2, 100)


def grid(X, y, l1_ratio=1.0):
    """The 100 penalties that shrinkpath picks. Peers are given them for free."""
    largest = np.abs((y - y.mean()) @ standardise(X)).max() / len(y) / l1_ratio
    return largest * np.geomspace(1, 1e-4 if len(X) > X.shape[1] else 1e-2, 100)


def ours(name, action, **parameters):
    def contestant(X, y):
        import shrinkpath as sp

        return lambda: getattr(getattr(sp, name)(**parameters), action)(X, y)

    return contestant


def lars_path(X, y, method="lasso", source=None):
    """`source` gives X from the container that the job starts with."""
    from sklearn.linear_model import lars_path

    tall = len(X) > X.shape[1]
    smallest = grid(X, y)[-1] if method == "lasso" else 0.0
    steps = 500 + 4 * min(X.shape) if method == "lasso" else min(len(X) - 1, X.shape[1])
    options = {"method": method, "alpha_min": smallest, "max_iter": steps}

    def call():
        Z = standardise(source() if source else X)
        # Without a Gram matrix it is ten times faster on its own copy, which is in Fortran order.
        how = {"Gram": Z.T @ Z} if tall else {"copy_X": not Z.flags.f_contiguous}
        return lars_path(Z, (y - y.mean()).astype(Z.dtype), **how, **options)

    return call


def enet_path(X, y, l1_ratio=1.0):
    from sklearn.linear_model import enet_path

    options = {"alphas": grid(X, y, l1_ratio), "l1_ratio": l1_ratio, "copy_X": False}
    return lambda: enet_path(standardise(X), y - y.mean(), **options)


def enet_cv(X, y, l1_ratio=1.0):
    from sklearn.linear_model import ElasticNetCV

    model = ElasticNetCV(alphas=grid(X, y, l1_ratio), l1_ratio=l1_ratio, cv=10, n_jobs=-1)
    return lambda: model.fit(standardise(X), y)


def adelie(X, y):
    import adelie

    options = {"lmda_path": grid(X, y), "early_exit": False, "progress_bar": False}
    return lambda: adelie.grpnet(
        np.asfortranarray(standardise(X)), adelie.glm.gaussian(y), **options
    )


def ridge_cv(X, y):
    from sklearn.linear_model import RidgeCV

    return lambda: RidgeCV(RIDGE_ALPHAS).fit(standardise(X), y)


def linear_regression(X, y):
    from sklearn.linear_model import LinearRegression

    return lambda: LinearRegression().fit(X, y)


def duality_gap(X, y, result, l1_ratio=1.0):
    """The largest over the path, relative to the objective."""
    path = getattr(result, "path_", result)
    Z, y, n = standardise(X), y - y.mean(), len(y)
    b, l1, l2 = path.coef * X.std(axis=0), path.values * l1_ratio, path.values * (1 - l1_ratio)
    residuals = y - b @ Z.T
    # The ridge term is the squared error of added rows, which makes this a lasso.
    squares = (residuals**2).sum(axis=1) / n + l2 * (b**2).sum(axis=1)
    shrink = np.minimum(1, l1 / np.abs(residuals @ Z / n - l2[:, None] * b).max(axis=1))
    primal = squares / 2 + l1 * np.abs(b).sum(axis=1)
    dual = shrink * (residuals @ y) / n - shrink**2 * squares / 2
    return np.abs(1 - dual / primal).max()


def unequal_correlation(X, y, path):
    """How far any active column's correlation is from the largest, relative to the first."""
    Z, b = standardise(X), path.coef * X.std(axis=0)
    correlations = np.abs((y - y.mean() - b @ Z.T) @ Z)
    largest = correlations.max(axis=1, keepdims=True)
    return ((largest - correlations) * (b != 0)).max() / largest[0, 0]


def normal_equations(X, y, model):
    """What is left of the gradient, relative to its start."""
    Z = standardise(X)
    gradient = (y - model.predict(X)) @ Z - getattr(model, "alpha_", 0) * model.coef_ * X.std(
        axis=0
    )
    return np.abs(gradient).max() / np.abs((y - y.mean()) @ Z).max()


def glmnet(function, l1_ratio):
    """The same problem in glmnet's convention, where y is scaled too."""
    return (
        f"m <- {l1_ratio} + {1 - l1_ratio} * sqrt(mean((y - mean(y))^2)); "
        f"glmnet::{function}(X, y, lambda = grid * m, alpha = {l1_ratio} / m)"
    )


def penalised(name, action, l1_ratio, goals):
    """A job for each data set, with the likeliest winner among the peers first."""
    estimator = (
        ours("Lasso", action) if l1_ratio == 1 else ours("ElasticNet", action, l1_ratio=l1_ratio)
    )
    if action == "fit":
        peers = {"cv.glmnet": glmnet("cv.glmnet", l1_ratio)}
        peers["ElasticNetCV"] = partial(enet_cv, l1_ratio=l1_ratio)
    else:
        peers = {"lars_path": lars_path, "adelie": adelie} if l1_ratio == 1 else {}
        peers["glmnet"] = glmnet("glmnet", l1_ratio)
        peers["enet_path"] = partial(enet_path, l1_ratio=l1_ratio)
    gap, penalties = partial(duality_gap, l1_ratio=l1_ratio), partial(grid, l1_ratio=l1_ratio)
    return [
        Job(name, data, goal, estimator, peers, gap, "gap", penalties)
        for data, goal in goals.items()
    ]


PATH_GOALS = {"small": 5, "tall": 2, "square": 4, "wide": 4, "widecorr": 4, "bigwide": 2}
PATH_GOALS |= {"riboflavin": 3, "gasoline": 2}
CV_GOALS = {"small": 10, "tall": 15, "square": 15, "wide": 10, "widecorr": 10, "bigwide": 5}
CV_GOALS |= {"riboflavin": 5}
NET_GOALS = dict.fromkeys(["small", "tall", "wide", "riboflavin"], 2)
RIDGE = ours("Ridge", "fit", alphas=RIDGE_ALPHAS, criterion="loo"), {"RidgeCV": ridge_cv}
LAR = ours("LAR", "path"), {"lars_path": partial(lars_path, method="lar")}
LEAST_SQUARES = ours("LeastSquares", "fit"), {"LinearRegression": linear_regression}

JOBS = [
    *penalised("Lasso path", "path", 1.0, PATH_GOALS),
    *penalised("Lasso, 10-fold", "fit", 1.0, CV_GOALS),
    *(Job("LAR path", data, 3, *LAR, unequal_correlation, "spread") for data in ("mid", "wide")),
    *(
        Job("Ridge, leave-one-out", data, goal, *RIDGE, normal_equations, "gradient")
        for data, goal in {"tall": 30, "mid": 30, "wide": 2}.items()
    ),
    Job("Least squares", "tall", 5, *LEAST_SQUARES, normal_equations, "gradient"),
    *(
        job
        for mix in (0.05, 0.5, 0.95)
        for job in penalised(f"Elastic net {mix} path", "path", mix, NET_GOALS)
    ),
    *penalised("Elastic net 0.5, 10-fold", "fit", 0.5, NET_GOALS),
]
