"""Logistic, Poisson and multinomial lasso paths."""

from functools import partial

import numpy as np
from job import Job, standardise
from jobs_penalised import ours


def marks(y, family):
    """(n, outputs): y as the gradient takes it."""
    return 1.0 * (y[:, None] == np.unique(y)) if family == "multinomial" else y[:, None]


def grid(X, y, family):
    """The 100 penalties that shrinkpath picks. Peers are given them for free."""
    Y = marks(y, family)
    largest = np.abs((Y - Y.mean(axis=0)).T @ standardise(X)).max() / len(y)
    return largest * np.geomspace(1, 1e-4 if len(X) > X.shape[1] else 1e-2, 100)


def adelie(X, y, family):
    import adelie

    options = {"lmda_path": grid(X, y, family), "early_exit": False, "progress_bar": False}
    loss = getattr(adelie.glm, family)
    return lambda: adelie.grpnet(np.asfortranarray(standardise(X)), loss(y), **options)


def kkt_violation(X, y, result, family):
    """The largest over the path, as a share of the penalty."""
    path, Z, Y = getattr(result, "path_", result), standardise(X), marks(y, family)
    means, worst = path.predict(X).reshape(len(y), len(path), -1), 0.0
    for row, (alpha, coef) in enumerate(zip(path.values, path.coef, strict=True)):
        gradient, signs = (Y - means[:, row]).T @ Z / (len(y) * alpha), np.sign(coef)
        worst = max(worst, np.where(signs, np.abs(gradient - signs), np.abs(gradient) - 1).max())
    return worst


def lasso(name, action, family, goals):
    function = "cv.glmnet" if action == "fit" else "glmnet"
    peers = {function: f'glmnet::{function}(X, y, family = "{family}", lambda = grid)'}
    if action == "path" and family != "multinomial":
        peers["adelie"] = partial(adelie, family=family)
    how = ours("Lasso", action, family=family), peers, partial(kkt_violation, family=family)
    return [
        Job(name, data, goal, *how, "KKT", partial(grid, family=family))
        for data, goal in goals.items()
    ]


LOGISTIC_GOALS = {"spam": 2, "tall-binomial": 4, "mid-binomial": 3, "wide-binomial": 4}
CV_GOALS = {"spam": 15, "mid-binomial": 5, "wide-binomial": 6}
POISSON_GOALS = {"car_claims": 3, "tall-poisson": 3, "wide-poisson": 4}

JOBS = [
    *lasso("Logistic lasso path", "path", "binomial", LOGISTIC_GOALS | {"leukemia": 2}),
    *lasso("Logistic lasso, 10-fold", "fit", "binomial", CV_GOALS),
    *lasso("Poisson lasso path", "path", "poisson", POISSON_GOALS),
    *lasso("Poisson lasso, 10-fold", "fit", "poisson", {"car_claims": 8}),
    *lasso("Multinomial lasso path", "path", "multinomial", {"vowel": 2, "wide-multinomial": 3}),
]
