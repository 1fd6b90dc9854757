"""The optimality conditions of the penalties beyond the elastic net, in plain NumPy.

Each takes the coefficients and gradient of standardised columns, and gives the worst violation.
"""

import numpy as np
from truth import standardised


def violation(conditions, X, y, coef, *settings, **options):
    """Of a least-squares fit, relative to the size of y."""
    Z, y, scale = standardised(X, y, **options)
    live, b = Z.any(axis=0), coef * scale
    found = conditions(b[live], ((y - Z @ b) @ Z)[live], live, *settings)
    return found / (np.linalg.norm(y) or 1)


def group(b, gradient, live, alpha, labels, l1_ratio=0.0):
    labels, l1 = np.unique(np.asarray(labels)[live], return_inverse=True)[1], alpha * l1_ratio
    weight = alpha * (1 - l1_ratio) * np.sqrt(np.bincount(labels))[labels]
    soft = np.maximum(np.abs(gradient) - l1, 0)
    size, soft_size = (np.sqrt(np.bincount(labels, v**2))[labels] for v in (b, soft))
    moving = np.abs(gradient - l1 * np.sign(b) - weight * b / np.where(size, size, 1))
    return np.where(size == 0, soft_size - weight, np.where(b == 0, soft, moving)).max(initial=0)


def _stationary(b, gradient, slope):
    found = np.where(b == 0, np.abs(gradient) - slope, np.abs(gradient - slope * np.sign(b)))
    return found.max(initial=0)


def weighted_lasso(b, gradient, live, alpha, weights):
    return _stationary(b, gradient, alpha * weights[live])


def mcp(b, gradient, live, alpha, gamma=3.0):
    return _stationary(b, gradient, np.maximum(alpha - np.abs(b) / gamma, 0))


def scad(b, gradient, live, alpha, gamma=3.7):
    falling = np.maximum(gamma * alpha - np.abs(b), 0) / (gamma - 1)
    return _stationary(b, gradient, np.where(np.abs(b) <= alpha, alpha, falling))
