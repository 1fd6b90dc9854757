"""Problems for each family, and their optimality conditions from first principles."""

import numpy as np
import sklearn
from scipy import sparse, special
from sklearn.utils.estimator_checks import check_estimator

SMOOTH = ("binomial", "multinomial", "poisson", "gamma", "tweedie", "huber")
SHAPES = {"tall": (300, 8), "batched": (9000, 30), "wide": (40, 260), "sparse": (500, 300)}


def problem(family, shape="tall", seed=0):
    rng = np.random.default_rng(seed)
    n, p = SHAPES.get(shape, shape)
    Z = rng.normal(size=(n, p)) + 0.6 * rng.normal(size=(n, 1))
    X = Z * rng.uniform(0.1, 10, p) + rng.uniform(-20, 20, p)
    if shape == "sparse":
        Z = Z * (rng.random((n, p)) < np.where(np.arange(p) < 4, 0.4, 0.02))
        X = sparse.csr_array(Z + 50 * (np.arange(p) == 1))
    eta = Z[:, :4] @ [0.8, -0.6, 0.4, 0.3]
    responses = {
        "gaussian": eta + rng.normal(size=n),
        "binomial": 2 * eta + rng.logistic(size=n) > 0,
        "multinomial": (np.c_[Z[:, :3], eta] + rng.gumbel(size=(n, 4))).argmax(axis=1),
        "poisson": rng.poisson(np.exp(eta)),
        "gamma": rng.gamma(2, np.exp(eta)),
        "tweedie": rng.gamma(rng.poisson(np.exp(eta / 2)), 3),
        "huber": eta + rng.standard_t(2, n),
    }
    return X, responses[family]


def residuals(family, y, eta):
    """(n, outputs), for eta of that shape."""
    if family.name == "multinomial":
        return (y[:, None] == np.unique(y)) - special.softmax(eta, axis=1)
    y = y[:, None]
    if family.name == "binomial":
        return (y == np.unique(y)[1]) - special.expit(eta)
    if family.link_name == "log":
        power = {"poisson": 1, "gamma": 2}.get(family.name) or family.power
        return (y - np.exp(eta)) * np.exp((1 - power) * eta)
    delta = family.threshold * family.scale if family.name == "huber" else np.inf
    return np.clip(y - eta, -delta, delta)


def gradients(X, y, path, weights=None, offset=0.0, intercept=True):
    """Each fit's alpha, and its standardised coefficients, their gradients and the intercept's."""
    X = X.toarray() if sparse.issparse(X) else X
    shares = np.ones(len(y)) / len(y) if weights is None else weights / weights.sum()
    centred = X - shares @ X
    scale = np.sqrt(shares @ centred**2)
    scale[scale == 0] = 1.0
    for alpha, coef, constant in zip(path.values, path.coef, path.intercept, strict=True):
        coef = np.atleast_2d(coef)
        eta = X @ coef.T + constant + np.reshape(offset, (-1, 1))
        weighted = residuals(path.family, y, eta).T * shares
        gradient = weighted @ (centred if intercept else X) / scale
        yield alpha, coef * scale, gradient, intercept * weighted.sum(axis=1)


def worst_violation(X, y, path, l1_ratio=1.0, factors=1.0, unit=1.0, **how):
    """Of an elastic net's path, as a share of the penalty."""
    worst = 0.0
    for value, b, gradient, constant in gradients(X, y, path, **how):
        alpha = value / unit
        left = gradient - alpha * factors * (1 - l1_ratio) * b
        limit = alpha * factors * l1_ratio
        violation = np.where(b == 0, np.abs(left) - limit, np.abs(left - limit * np.sign(b)))
        worst = max(worst, violation.max() / alpha, np.abs(constant).max() / alpha)
    return worst


def failed_checks(model):
    """Of scikit-learn's checks of an estimator, at least 45 of which must have run."""
    results = check_estimator(model, on_skip=None, on_fail=None)
    assert sum(result["status"] == "passed" for result in results) > 45
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    if model.family == "binomial" and sklearn.__version__.startswith("1.6."):
        # That version shuffles y before making it binary, so its two fits get different classes.
        for kind in ("dense", "sparse"):
            failed.pop(f"check_sample_weight_equivalence_on_{kind}_data", None)
    return failed
