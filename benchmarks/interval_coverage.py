"""The simulations behind docs/after-selection.md.

The arguments are the number of data sets, and a word that picks studies by name.
"""

import sys
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd

import shrinkpath as sp


def correlated(rng, n, p):
    X = rng.standard_normal((n, p))
    for j in range(1, p):
        X[:, j] = 0.5 * X[:, j - 1] + 0.75**0.5 * X[:, j]
    return X


def covers(limits, truth):
    """1 or 0 for each interval, or NaN if it was withheld."""
    lower, upper = np.reshape(limits, (-1, 2)).T
    return np.where(np.isfinite(upper - lower), (lower <= truth) & (truth <= upper), np.nan)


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
    valid = covers(np.c_[table["lower"], table["upper"]], truth)
    return valid, refit_covers(X, y, chosen, target(chosen[:98]))


def double_selection(rng, estimator, decay):
    X, weights = correlated(rng, 100, 200), np.arange(1.0, 201) ** -decay
    treatment = X @ weights + rng.standard_normal(100)
    y = 0.5 * treatment + 0.5 * X @ weights + rng.standard_normal(100)
    X = np.column_stack((treatment, X))
    table = sp.infer(estimator, X, y).columns()
    naive = refit_covers(X, y, estimator.fit(X, y).selected_, 0.5)[:1]
    return covers([[table["lower"][0], table["upper"][0]]], 0.5), naive


def false_alarm(rng):
    X = correlated(rng, 100, 200)
    y = X[:, 0] - X[:, 20] + rng.standard_normal(100)
    table = sp.infer(sp.Lasso(), X, y, method="multi-split", n_splits=20).columns()
    found = {term for term, p in zip(table["term"], table["p"], strict=True) if p < 0.05}
    return [bool(found - {"x0", "x20"})], [name in found for name in ("x0", "x20")]


def population(rng, n_levels, rare=False, spread=1.0):
    """Draws rows in which x and the site confound d, which has no effect."""
    effects = spread * rng.standard_normal(n_levels)
    shares = 1 / np.arange(1, n_levels + 1) ** (1.5 * rare)

    def draw(n, new_sites=False):
        site = rng.choice(n_levels, n, p=shares / shares.sum())
        u = spread * rng.standard_normal(n) if new_sites else effects[site]
        x = rng.standard_normal(n)
        d, y = x + u + rng.standard_normal(n), 2 * x + 2 * u + rng.standard_normal(n)
        labels = [f"{'new' if new_sites else 's'}{k}" for k in site]
        return pd.DataFrame({"d": d, "x": x, "site": labels, "y": y})

    return draw, 2 * effects


def blanked(rng, frame, column, share=0.15):
    return frame.assign(**{column: frame[column].mask(rng.random(len(frame)) < share)})


def table_of(rng, trouble):
    """A frame in which d has no effect on y, and its groups."""
    if trouble.endswith("groups"):
        count = int(trouble.split()[0])
        groups = np.repeat(np.arange(count), rng.integers(2, 30, count))
        shared, own = (
            rng.standard_normal((3, count))[:, groups],
            rng.standard_normal((3, len(groups))),
        )
        d, x, noise = shared + own * [[0.3], [1], [1]]
        return pd.DataFrame({"d": d + x / 2, "x": x, "y": 2 * x + noise}), groups
    levels = {"90 levels": 90, "rare levels": 30}.get(trouble, 5)
    spread = 0.25 if "weak" in trouble else 1.0
    frame = population(rng, levels, trouble == "rare levels", spread)[0](300)
    if trouble == "unequal noise":
        frame["y"] += frame["d"].clip(0) ** 2 * rng.standard_normal(300) / 2
    if trouble.startswith("missing"):
        frame = blanked(rng, frame, "x" if "number" in trouble else "site")
    return frame, None


def effect_of_d(rng, trouble):
    frame, groups = table_of(rng, trouble)
    covariance = "hc3" if trouble == "unequal noise" else "auto"
    model = sp.LeastSquares(missing="impute", covariance=covariance).fit(frame, "y", groups=groups)
    found = [model.conf_int()[1], []]
    if groups is None and covariance == "auto":
        ridge = sp.BayesianRidge(missing="impute", keep=["d", "site"]).fit(frame, "y")
        found[1] = ridge.credible_interval()[1]
    table = sp.infer(sp.Lasso(keep=["d"], cv=5), frame, "y", groups=groups).columns()
    return [covers(limits, 0) for limits in (*found, [table["lower"][0], table["upper"][0]])]


def rare_level_effects(rng):
    draw, effects = population(rng, 30, rare=True)
    frame, found = draw(300), []
    model = sp.LeastSquares().fit(frame, "y")
    sites = np.array([int(name[6:-1]) for name in model.coef_names_[2:]])
    truth = effects[sites] - effects[sites[model.coef_[2:] == 0][0]]
    for covariance in ("classical", "hc3"):
        limits = model.set_params(covariance=covariance).fit(frame, "y").conf_int()[3:]
        found.append(covers(limits, truth)[model.coef_[2:] != 0])
    ridge = sp.BayesianRidge().fit(frame.drop(columns="d"), "y")
    return [*found, covers(ridge.credible_interval()[2:], effects[sites])]


def shrunken_confounder(rng):
    """The prior takes the sites' effects to be unrelated to d, which here they are not."""
    ridge = sp.BayesianRidge(keep=["d"]).fit(table_of(rng, "90 levels")[0], "y")
    return [covers(ridge.credible_interval()[1], 0)]


def small_slopes(rng):
    X, slopes = rng.standard_normal((30, 10)), rng.normal(0, 0.03**0.5, 10)
    y = X @ slopes + rng.standard_normal(30)
    return (
        covers(sp.LeastSquares().fit(X, y).conf_int()[1:], slopes),
        covers(sp.BayesianRidge().fit(X, y).credible_interval()[1:], slopes),
    )


def new_rows(rng, lacking, n_levels=10):
    draw = population(rng, n_levels, rare=True)[0]
    train, new = draw(300), draw(20, new_sites=lacking == "an unseen level")
    if lacking != "a number, never missing before":
        train = blanked(rng, train, "site" if lacking == "a category" else "x")
    if lacking.startswith(("a number", "a category")):
        new = blanked(rng, new, "site" if lacking == "a category" else "x", 1)
    models = sp.LeastSquares(missing="impute"), sp.BayesianRidge(missing="impute")
    return [covers(model.fit(train, "y").predict_interval(new), new["y"]) for model in models]


MODELS, COVERAGE = ("LeastSquares", "BayesianRidge", "infer"), ("infer", "refitting")
TROUBLES = (
    *("5 levels", "90 levels", "rare levels", "missing numbers", "missing categories"),
    *("missing categories, weak", "unequal noise", "10 groups", "50 groups"),
)
LACKING = "nothing", "a number", "a number, never missing before", "a category", "an unseen level"
STUDIES = {
    **{f"effect, {t}": (partial(effect_of_d, trouble=t), MODELS, 1) for t in TROUBLES},
    "effects of rare levels": (rare_level_effects, ("classical", "hc3", "BayesianRidge"), 1),
    "90 levels, shrunken": (shrunken_confounder, MODELS[1:], 2),
    "small slopes": (small_slopes, MODELS, 1),
    **{f"new rows that lack {x}": (partial(new_rows, lacking=x), MODELS, 2) for x in LACKING},
    **{
        f"new rows with an unseen level, after {count}": (
            partial(new_rows, lacking="an unseen level", n_levels=count),
            MODELS,
            2,
        )
        for count in (4, 90)
    },
    "split, lasso": (partial(split, estimator=sp.Lasso()), COVERAGE, 2),
    "split, forward stepwise": (partial(split, estimator=sp.ForwardStepwise()), COVERAGE, 2),
    **{
        f"double selection, weights 1/j^{decay}": (
            partial(double_selection, estimator=sp.Lasso(keep=[0]), decay=decay),
            COVERAGE,
            2,
        )
        for decay in (2, 1)
    },
    "multi-split": (false_alarm, ("any false alarm", "real effects found"), 20),
}


def describe(label, outcomes):
    withheld = np.isnan(outcomes).mean()
    return f"{label} {np.nanmean(outcomes):.1%}" + f" ({withheld:.1%} withheld)" * bool(withheld)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Levels not seen")
    repeats, word = int(sys.argv[1]) if sys.argv[1:] else 400, "".join(sys.argv[2:3])
    for name, (study, labels, cost) in STUDIES.items():
        if word in name:
            start = time.process_time()
            runs = [study(np.random.default_rng(seed)) for seed in range(repeats // cost)]
            sides = [np.concatenate(side).astype(float) for side in zip(*runs, strict=True)]
            figures = [describe(*pair) for pair in zip(labels, sides, strict=False) if len(pair[1])]
            spent = f"{len(runs)} data sets, {time.process_time() - start:.0f} s"
            print(f"{name} ({spent}): {', '.join(figures)}", flush=True)
