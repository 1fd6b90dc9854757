"""Subset selection by refitting every candidate, with none of the library's code."""

import itertools
import math

import numpy as np
import pandas as pd

KINDS = [
    "plain",
    "weighted",
    "kept",
    "no intercept",
    "factors",
    "nested factors",
    "dependent",
    "nearly dependent",
    "wide",
    "binary",
]


class Problem:
    """A small seeded table of one of the `KINDS`, and the RSS of any set of its terms."""

    def __init__(self, kind, seed):
        rng = np.random.default_rng([KINDS.index(kind), seed])
        n, p = {"wide": (7, 10), "binary": (12, 8)}.get(kind, (40, 9))
        X = rng.standard_normal((n, p)) @ (np.eye(p) + 0.5 * rng.standard_normal((p, p)))
        y = X @ (rng.standard_normal(p) * (rng.random(p) < 0.5)) + 2 * rng.standard_normal(n)
        if kind == "dependent":
            a, b, c, d, e = rng.permutation(p)[:5]
            X[:, a], X[:, c] = -X[:, b], X[:, d] + 2 * X[:, e]
        if kind == "nearly dependent":
            # The response needs a direction that cross-products cannot resolve.
            a, b = rng.permutation(p)[:2]
            X[:, a] = X[:, b] + 1e-7 * (y + 3 * rng.standard_normal(n))
        if kind == "binary":
            X, y = rng.integers(0, 2, (n, p)).astype(float), rng.integers(0, 4, n).astype(float)
        self.frame = pd.DataFrame(X, columns=[f"x{j}" for j in range(p)])
        if "factors" in kind:
            names = [f"x{j}" for j in rng.permutation(p)[:4]]
            codes = [rng.permutation(n) % levels for levels in (6, 4, 3, 2)]
            if kind == "nested factors":
                codes[1] = np.where(codes[0] == 0, 9, codes[1])
                codes[2] = codes[0] // 2
            for name, code in zip(names, codes, strict=True):
                self.frame[name] = [f"level{level}" for level in code]
                y = y + rng.standard_normal(10)[code]
        self.y = y
        self.weights = rng.integers(0, 4, n).astype(float) if kind == "weighted" else np.ones(n)
        self.keep = ["x2", "x5"] if kind == "kept" else []
        self.options = {"keep": self.keep or None, "fit_intercept": kind != "no intercept"}
        self.terms = [name for name in self.frame if name not in self.keep]
        self._blocks = {
            name: pd.get_dummies(self.frame[[name]]).to_numpy(float) for name in self.frame
        }
        # Rounding of the data alone moves a nearly dependent fit this far.
        self.tolerance = (1e-7 if kind == "nearly dependent" else 1e-10) * (y @ y)

    def path(self, estimator, **parameters):
        return estimator(**self.options, **parameters).path(self.frame, self.y, self.weights)

    def fit(self, estimator, **parameters):
        return estimator(**self.options, **parameters).fit(self.frame, self.y, self.weights)

    def solve(self, terms):
        """The RSS and the rank of the model with these terms."""
        ones = np.full((len(self.y), 1), float(self.options["fit_intercept"]))
        roots = np.sqrt(self.weights)
        A = np.hstack([ones, *(self._blocks[name] for name in [*self.keep, *terms])])
        coef, _, rank, _ = np.linalg.lstsq(A * roots[:, None], self.y * roots, rcond=1e-12)
        return float(self.weights @ (self.y - A @ coef) ** 2), rank

    def rss(self, terms):
        return self.solve(terms)[0]

    def every_rss(self, size):
        return sorted(self.rss(terms) for terms in itertools.combinations(self.terms, size))

    def assert_least_squares(self, path):
        """Each row's coefficients leave its RSS, which no others on its terms can beat."""
        residuals = self.y[:, None] - path.predict(self.frame)
        np.testing.assert_allclose(self.weights @ residuals**2, path.rss, 0, self.tolerance)
        for coef, rss in zip(path.coef, path.rss, strict=True):
            used = {name.split("[")[0] for name in np.array(path.names)[coef != 0]}
            assert abs(self.rss(used - set(self.keep)) - rss) <= self.tolerance


def base(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((60, 6))
    return X, X @ [3, -2, 1.5, 0, 0, 0] + rng.standard_normal(60)


def correlated(n, p, seed, rho=0.8):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    for j in range(1, p):
        X[:, j] = rho * X[:, j - 1] + math.sqrt(1 - rho**2) * X[:, j]
    return X, X @ (0.2 * rng.standard_normal(p)) + rng.standard_normal(n)


def tied_factorial():
    """Three orthogonal columns with equal effects, and a fourth."""
    X = np.array(list(itertools.product([-1.0, 1.0], repeat=4)))
    return X, X @ [2, 2, -2, 1] + X[:, 0] * X[:, 1]


def supports(path):
    return [np.flatnonzero(coef).tolist() for coef in path.coef]
