"""`compare`, `stability` and `infer`, against the loops that one would write with scikit-learn.

Each loop has the same folds, penalties and number of fits, and spreads its outer level over all
cores.
"""

import numpy as np
from job import Job

RESAMPLES = 20


def ours(function, **options):
    def contestant(X, y):
        import shrinkpath as sp

        return lambda: getattr(sp, function)(sp.Lasso(), X, y, **options)

    return contestant


def our_comparison(X, y):
    import shrinkpath as sp

    return lambda: sp.compare(X, y, ["least-squares", "ridge", "lasso"])


def scaled(model):
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    return make_pipeline(StandardScaler(), model)


def lasso(X, cv=10):
    from sklearn.linear_model import LassoCV

    return scaled(LassoCV(cv=cv, eps=1e-4 if len(X) > X.shape[1] else 1e-2))


def select(X, y, seed):
    """What the lasso selects on half of the rows, and the other half."""
    half, rest = np.array_split(np.random.default_rng(seed).permutation(len(y)), 2)
    return np.flatnonzero(lasso(X[half]).fit(X[half], y[half])[-1].coef_), rest


def select_and_test(X, y, seed):
    from scipy.stats import t

    chosen, rest = select(X, y, seed)
    design = np.column_stack((np.ones(len(rest)), X[rest][:, chosen[: len(rest) // 2]]))
    inverse, spare = np.linalg.inv(design.T @ design), len(rest) - design.shape[1]
    coef = inverse @ (y[rest] @ design)
    noise = ((y[rest] - design @ coef) ** 2).sum() / spare
    return 2 * t.sf(np.abs(coef) / np.sqrt(noise * inverse.diagonal()), spare)


def loop(task):
    def contestant(X, y):
        from joblib import Parallel, delayed

        return lambda: Parallel(-1)(delayed(task)(X, y, seed) for seed in range(RESAMPLES))

    return {"LassoCV loop": contestant}


def nested(X, y):
    from sklearn.linear_model import LinearRegression, RidgeCV
    from sklearn.model_selection import cross_val_score

    # RidgeCV tunes by leave-one-out, which is far quicker for it than inner folds.
    models = LinearRegression(), scaled(RidgeCV(np.geomspace(1e6, 1e-2, 100))), lasso(X, cv=9)
    return lambda: [(cross_val_score(m, X, y, cv=10, n_jobs=-1), m.fit(X, y)) for m in models]


CONTESTS = {
    "compare, three methods": (our_comparison, {"cross_val_score": nested}),
    f"stability, {RESAMPLES} subsamples": (ours("stability", n_resamples=RESAMPLES), loop(select)),
    f"infer, {RESAMPLES} splits": (
        ours("infer", method="multi-split", n_splits=RESAMPLES),
        loop(select_and_test),
    ),
}
JOBS = [
    Job(name, data, 2, *contest, seconds=300)
    for name, contest in CONTESTS.items()
    for data in ("small", "mid", "riboflavin")
]
