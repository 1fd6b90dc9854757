"""Simulated problems, and checks of a fit that use none of the library's code."""

import numpy as np

# One shape and conditioning for each way that a design is built.
ROUTES = ["summaries", "qr", "wide", "screened"]


def problem(route, seed=0):
    """X in mixed units with offsets, and y."""
    rng = np.random.default_rng(seed)
    n, p = {"summaries": (80, 12), "qr": (80, 12), "wide": (24, 50), "screened": (60, 3000)}[route]
    X = rng.standard_normal((n, p)) + 0.7 * rng.standard_normal((n, 1))
    if route == "qr":
        X[:, -1] = X[:, -2] + 1e-5 * X[:, -1]
    y = X[:, :4] @ [3, -2, 1.5, 1] + rng.standard_normal(n) + 7
    return X * rng.uniform(0.1, 10, p) + rng.uniform(-20, 20, p), y


def standardised(X, y, weights=None, standardize=True, fit_intercept=True):
    """Z and y such that |y - Z b|^2 is the weighted mean squared residual, and the scales."""
    shares = np.ones(len(y)) if weights is None else np.asarray(weights, float)
    shares = shares / shares.sum()
    centred = X - shares @ X
    centred[:, np.ptp(X[shares > 0], axis=0) == 0] = 0
    scale = np.sqrt(shares @ centred**2) if standardize else np.ones(X.shape[1])
    scale[scale == 0] = 1
    if fit_intercept:
        X, y = centred, y - shares @ y
    return np.sqrt(shares)[:, None] * X / scale, np.sqrt(shares) * y, scale


def optimality_gap(X, y, coef, alpha, l1_ratio=1.0, factors=1.0, positive=False, **options):
    """The worst miss of the elastic net's optimality conditions, relative to the size of y."""
    Z, y, scale = standardised(X, y, **options)
    b = np.atleast_2d(coef) * scale
    penalty = np.reshape(alpha, (-1, 1)) * factors
    gradient = (y - b @ Z.T) @ Z - penalty * (1 - l1_ratio) * b
    outside = (gradient if positive else np.abs(gradient)) - penalty * l1_ratio
    miss = np.where(b == 0, outside, np.abs(gradient - penalty * l1_ratio * np.sign(b)))
    if positive and (b < 0).any():
        return np.inf
    norms = np.linalg.norm(Z, axis=0)
    return (miss / np.where(norms > 0, norms, 1)).max() / (np.linalg.norm(y) or 1)


def least_squares_fit(X, y):
    """The fitted values."""
    Z, centred, _ = standardised(X, y)
    return y.mean() + np.sqrt(len(y)) * Z @ np.linalg.lstsq(Z, centred, rcond=1e-11)[0]


def refit_errors(model, X, y, folds, weights=None):
    """The mean squared error in each fold of `model`, refitted from nothing."""
    weights = np.ones(len(y)) if weights is None else weights
    errors = []
    for train, test in folds:
        model.fit(X[train], y[train], sample_weight=weights[train])
        errors.append(np.average((y[test] - model.predict(X[test])) ** 2, weights=weights[test]))
    return np.array(errors)


def awkward_problem(seed, most_columns=12):
    """A small design full of ties, copies and constants, often with more columns than rows."""
    rng = np.random.default_rng(seed)
    n, p = rng.integers(2, 16), rng.integers(1, most_columns + 1)
    kind = rng.integers(4)
    if kind == 3:
        X = rng.standard_normal((n, p)) @ rng.standard_normal((p, p))
    else:
        X = rng.integers(*[(0, 2), (-1, 2), (0, 4)][kind], (n, p)).astype(float)
    for _ in range(rng.integers(3)):
        target, a, b = rng.integers(p, size=3)
        X[:, target] = rng.choice([-1, 1, 2]) * X[:, a] + rng.choice([0, 0, 1, -1]) * X[:, b]
    y = X @ rng.integers(-2, 3, p) * rng.integers(2) + rng.integers(-2, 3, n) * rng.integers(3)
    return rng, X, y.astype(float)
