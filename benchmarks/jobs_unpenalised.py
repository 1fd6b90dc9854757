"""Poisson and median regression without a penalty. Ours includes the standard errors."""

import datasets
import numpy as np
from job import Job, standardise
from scipy.linalg import qr

datasets.SIMULATED["deep"] = datasets.Shape(500_000, 50)
datasets.REAL["cps1988"] = "cps1988.csv.gz", "wage"


def independent(X):
    """The columns that are left when each factor loses a level. The peers need full rank."""
    triangle, order = qr(standardise(X), mode="r", pivoting=True)
    sizes = np.abs(triangle.diagonal())
    return np.sort(order[sizes > 1e-8 * sizes[0]])


def on_independent(contestant):
    return lambda X, y: contestant(X.take(independent(X), axis=1), y)


def glm(family):
    def contestant(X, y):
        import shrinkpath as sp

        return lambda: sp.GLM(family=family).fit(X, y)

    return on_independent(contestant)


def glum(X, y):
    from glum import GeneralizedLinearRegressor

    return lambda: GeneralizedLinearRegressor(family="poisson", alpha=0).fit(X, y)


def newton_cholesky(X, y):
    from sklearn.linear_model import PoissonRegressor

    return lambda: PoissonRegressor(alpha=0, solver="newton-cholesky").fit(X, y)


def gradient(X, y, model):
    """The largest, for standardised columns."""
    residuals = y - model.predict(X[:, independent(X)])
    return np.abs(residuals @ standardise(X)).max() / len(y)


def multiplier_excess(X, y, model):
    """By how much the multipliers of the rows that are fitted exactly fail to balance the rest."""
    from scipy.optimize import lsq_linear

    X = X[:, independent(X)]
    residuals, A = y - model.predict(X), np.column_stack((np.ones(len(y)), standardise(X)))
    exact = np.abs(residuals) < 1e-9 * y.std()
    others = np.sign(residuals[~exact]) @ A[~exact]
    return np.abs(lsq_linear(A[exact].T, -others, (-1, 1), "bvls").fun).max() / len(y)


def poisson(data, goal):
    peers = {"glum": on_independent(glum), "newton-cholesky": on_independent(newton_cholesky)}
    return Job("Poisson, unpenalised", data, goal, glm("poisson"), peers, gradient, "gradient")


def median(data, goal, methods):
    code = 'quantreg::rq.fit(cbind(1, X[, grid]), y, method = "{}")'
    peers = {f"quantreg {method}": code.format(method) for method in methods}
    how = glm("quantile"), peers, multiplier_excess, "KKT", lambda X, y: 1 + independent(X)
    return Job("Median regression", data, goal, *how)


JOBS = [
    poisson("car_claims", 3),
    poisson("deep-poisson", 4),
    median("cps1988", 2, ["pfn", "fn"]),
    median("tall", 10, ["fn", "pfn"]),
]
