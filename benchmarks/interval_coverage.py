"""The simulations behind docs/after-selection.md. The argument is the number of data sets."""

import sys

import numpy as np

import shrinkpath as sp


def correlated(rng, n, p):
    X = rng.standard_normal((n, p))
    for j in range(1, p):
        X[:, j] = 0.5 * X[:, j - 1] + 0.75**0.5 * X[:, j]
    return X


def refit_covers(X, y, chosen, truth):
    chosen = chosen[: len(y) - 2]
    if not chosen:
        return []
    lower, upper = sp.LeastSquares().fit(X[:, chosen], y).conf_int()[1:].T
    return list((lower <= truth) & (truth <= upper))


def split(rng, estimator):
    """The target is the best linear predictor from the selected columns."""
    X, coef = correlated(rng, 100, 200), np.zeros(200)
    coef[[0, 20, 40]] = 1.0, -0.5, 0.3
    y = X @ coef + rng.standard_normal(100)

    def target(chosen):
        covariance = 0.5 ** np.abs(np.array(chosen)[:, None] - np.arange(200))
        return np.linalg.solve(covariance[:, chosen], covariance @ coef) if chosen else np.empty(0)

    table = sp.infer(estimator, X, y).columns()
    truth, chosen = target([int(name[1:]) for name in table["term"]]), estimator.fit(X, y).selected_
    valid = (table["lower"] <= truth) & (truth <= table["upper"])
    return list(valid), refit_covers(X, y, chosen, target(chosen[:98]))


def double_selection(rng, estimator, decay):
    X, weights = correlated(rng, 100, 200), np.arange(1.0, 201) ** -decay
    treatment = X @ weights + rng.standard_normal(100)
    y = 0.5 * treatment + 0.5 * X @ weights + rng.standard_normal(100)
    X = np.column_stack((treatment, X))
    table = sp.infer(estimator, X, y).columns()
    naive = refit_covers(X, y, estimator.fit(X, y).selected_, 0.5)[:1]
    return [table["lower"][0] <= 0.5 <= table["upper"][0]], naive


def false_alarm(rng):
    X = correlated(rng, 100, 200)
    y = X[:, 0] - X[:, 20] + rng.standard_normal(100)
    table = sp.infer(sp.Lasso(), X, y, method="multi-split", n_splits=20).columns()
    found = {term for term, p in zip(table["term"], table["p"], strict=True) if p < 0.05}
    return [bool(found - {"x0", "x20"})], [name in found for name in ("x0", "x20")]


COVERAGE = ("infer covers", "refitting covers")
STUDIES = {
    "split, lasso": (lambda rng: split(rng, sp.Lasso()), COVERAGE, 1),
    "split, forward stepwise": (lambda rng: split(rng, sp.ForwardStepwise()), COVERAGE, 1),
    "double selection, weights 1/j^2": (
        lambda rng: double_selection(rng, sp.Lasso(keep=[0]), 2),
        COVERAGE,
        1,
    ),
    "double selection, weights 1/j": (
        lambda rng: double_selection(rng, sp.Lasso(keep=[0]), 1),
        COVERAGE,
        1,
    ),
    "multi-split": (false_alarm, ("any false alarm", "real effects found"), 10),
}

if __name__ == "__main__":
    repeats = int(sys.argv[1]) if len(sys.argv) > 1 else 400
    for name, (study, labels, cost) in STUDIES.items():
        runs = [study(np.random.default_rng(seed)) for seed in range(repeats // cost)]
        shares = [np.concatenate(side).mean() for side in zip(*runs, strict=True)]
        figures = (f"{label} {share:.1%}" for label, share in zip(labels, shares, strict=True))
        print(f"{name} ({len(runs)} data sets): {', '.join(figures)}", flush=True)
