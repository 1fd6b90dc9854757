"""Reproduce the tables and figures of chapter 3 of The Elements of Statistical Learning.

    uv run python examples/esl_chapter3.py prostate.data [--figures FOLDER]

The prostate data (Stamey et al., 1989) may be the book's tab-separated file or a CSV. It needs the
eight inputs, `lpsa`, and the column `train` that marks the book's 67 training rows.
"""

import argparse
import csv
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from scipy.integrate import cumulative_trapezoid

import shrinkpath as sp

INPUTS = ["lcavol", "lweight", "age", "lbph", "svi", "lcp", "gleason", "pgg45"]
# The book's choices. It prints no lasso penalty; this one gives its coefficients.
CHOSEN = {
    "LS": sp.LeastSquares(),
    "Best subset": sp.BestSubset(k=2),
    "Ridge": sp.Ridge(df=5),
    "Lasso": sp.Lasso(alpha=0.2092),
    "PCR": sp.PCR(n_components=7),
    "PLS": sp.PLS(n_components=2),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the prostate data")
    parser.add_argument("--figures", type=Path, default=Path("esl-figures"), help="a folder")
    arguments = parser.parse_args()
    try:
        train, test = read(arguments.data)
    except (OSError, ValueError) as error:
        parser.error(str(error))

    table_3_2(train)
    table_3_3(train, test)
    table_3_4()
    figures = {
        "3.5-all-subsets": all_subsets(train),
        "3.6-stepwise-and-stagewise": stepwise_and_stagewise(),
        "3.7-cross-validation": cross_validation(train),
        "3.8-3.10-profiles": profiles(train),
        "3.9-principal-directions": principal_directions(),
        "3.11-3.12-constraint-regions": constraint_regions(),
        "table-3.4-thresholding": thresholding(),
        "3.14-3.15-lar": least_angle(),
        "3.19-lasso-stagewise-and-dantzig": near_the_lasso(train),
        "3.20-less-shrinkage": less_shrinkage(),
        "3.80-3.81-group-and-adaptive-lasso": grouped(train),
        "3.60-degrees-of-freedom": degrees_of_freedom(train),
    }
    arguments.figures.mkdir(parents=True, exist_ok=True)
    for name, figure in figures.items():
        figure.savefig(arguments.figures / f"{name}.png", dpi=110)
    print(f"\nWrote {len(figures)} figures to {arguments.figures}")


def read(path):
    """The training and test rows. As in the book, inputs are scaled over all 97 rows."""
    lines = path.read_text(encoding="utf-8-sig").strip("\n").splitlines() or [""]
    header, *rows = csv.reader(lines, delimiter="\t" if "\t" in lines[0] else ",")
    # R writes no header for its row names, so match the names from the right.
    cells = {
        name.strip(): [row[place - len(header)].strip() for row in rows if row]
        for place, name in enumerate(header)
    }
    if missing := [name for name in [*INPUTS, "lpsa", "train"] if name not in cells]:
        raise ValueError(f"{path} has no column {missing[0]!r}")
    table = pl.DataFrame({name: np.array(cells[name], float) for name in [*INPUTS, "lpsa"]})
    table = table.with_columns((pl.col(INPUTS) - pl.col(INPUTS).mean()) / pl.col(INPUTS).std())
    training = np.array([cell.upper() in ("T", "TRUE", "1") for cell in cells["train"]])
    return table.filter(training), table.filter(~training)


def show(title, header, rows):
    print(f"\n{title}\n")
    print(f"{header[0]:<12}" + "".join(f"{name:>13}" for name in header[1:]))
    for label, values in rows:
        print(f"{label:<12}" + "".join(f"{v:13.3f}" if v else " " * 13 for v in values).rstrip())


def table_3_2(train):
    model = sp.LeastSquares().fit(train, "lpsa")
    rows = [(term, figures[:3]) for term, *figures in model.summary().to_frame().iter_rows()]
    show("Table 3.2: least squares", ["Term", "Coefficient", "Std. error", "Z score"], rows)
    test = model.f_test(["age", "lcp", "gleason", "pgg45"])
    print(
        f"\nWithout age, lcp, gleason and pgg45: F = {test.statistic:.2f}, p = {test.p_value:.2f}"
    )


def table_3_3(train, test):
    models = [model.fit(train, "lpsa") for model in CHOSEN.values()]
    errors = np.array([(test["lpsa"].to_numpy() - model.predict(test)) ** 2 for model in models])
    rows = [
        ("Intercept", [model.intercept_ for model in models]),
        *zip(INPUTS, np.transpose([model.coef_ for model in models]), strict=True),
        ("Test error", errors.mean(axis=1)),
        ("Std. error", errors.std(axis=1, ddof=1) / np.sqrt(len(test))),
    ]
    show("Table 3.3: six methods", ["Term", *CHOSEN], rows)


def on_orthonormal_columns(estimates):
    """Each method's coefficients where least squares gives `estimates`, at a penalty of 1."""
    p = len(estimates)
    X = np.eye(p)
    options = {"fit_intercept": False, "standardize": False}
    models = {
        "Best subset": sp.BestSubset(k=int((np.abs(estimates) > 1).sum()), **options),
        "Ridge": sp.Ridge(alpha=1, **options),
        "Lasso": sp.Lasso(alpha=1 / p, **options),  # the book does not divide the RSS by n
    }
    return {name: model.fit(X, X @ estimates).coef_ for name, model in models.items()}


def table_3_4():
    estimates = np.array([-3.0, -1.5, -0.5, 0.75, 2.0])
    rows = on_orthonormal_columns(estimates).items()
    header = ["LS", *(f"{value:.3f}" for value in estimates)]
    show("Table 3.4: on orthonormal columns, with lambda = 1", header, rows)


def panels(rows=1, columns=1, width=4.6, height=3.8):
    figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False).ravel()


def all_subsets(train):
    figure, (ax,) = panels(width=6)
    subsets = sp.BestSubset(max_k=8, n_best=70).fit(train, "lpsa").subsets_
    ax.plot(*zip(*((s["k"], s["rss"]) for s in subsets), strict=True), ".", color="grey")
    ax.plot(*zip(*((s["k"], s["rss"]) for s in subsets if s["rank"] == 1), strict=True), "o-")
    ax.set(xlabel="Subset size k", ylabel="Residual sum of squares", ylim=0)
    return figure


def stepwise_and_stagewise(repeats=50):
    """300 rows of 31 columns with correlation 0.85, of which ten matter."""
    rng, sizes = np.random.default_rng(0), np.arange(32)
    methods = {
        "Best subset": sp.BestSubset(max_k=31),
        "Forward stepwise": sp.ForwardStepwise(),
        "Backward stepwise": sp.BackwardStepwise(),
        "Forward stagewise": sp.ForwardStagewise(),
    }
    errors = np.zeros((len(methods), len(sizes)))
    for _ in range(repeats):
        X = np.sqrt(0.15) * rng.standard_normal((300, 31))
        X += np.sqrt(0.85) * rng.standard_normal((300, 1))
        truth = np.append(rng.normal(0, np.sqrt(0.4), 10), np.zeros(21))
        y = X @ truth + rng.normal(0, 2.5, 300)
        for row, method in zip(errors, methods.values(), strict=True):
            coef = method.path(X, y).coef
            # Stagewise takes many steps at each size: use its last.
            last = np.searchsorted(np.count_nonzero(coef, axis=1), sizes, side="right") - 1
            row += ((coef[last] - truth) ** 2).sum(axis=1) / repeats
    figure, (ax,) = panels(width=6)
    for name, row, marker in zip(methods, errors, "os^d", strict=True):
        ax.plot(sizes, row, marker=marker, markersize=3, label=name)
    ax.set(xlabel="Subset size k", ylabel="Mean squared error of the coefficients")
    ax.legend()
    return figure


def cross_validation(train):
    figure, axes = panels(2, 3)
    for ax, method in zip(axes, [sp.BestSubset, sp.Ridge, sp.Lasso, sp.PCR, sp.PLS], strict=False):
        method(rule="1se").fit(train, "lpsa").plot("cv", ax=ax)
    axes[-1].remove()
    return figure


def profiles(train):
    figure, (left, right) = panels(1, 2, width=5.5, height=4.5)
    sp.Ridge().path(train, "lpsa").plot(against="df", ax=left).set_title("Ridge", loc="left")
    sp.LAR(lasso=True).path(train, "lpsa").plot(against="fraction", ax=right).set_title(
        "Lasso", loc="left"
    )
    return figure


def correlated_pair(n=200):
    X = np.random.default_rng(1).multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], n)
    return (X - X.mean(axis=0)) / X.std(axis=0)


def principal_directions():
    X = correlated_pair()
    model = sp.PCR(n_components=2).fit(X, X[:, 0])
    figure, (ax,) = panels(height=4.6)
    ax.plot(*X.T, ".", color="grey")
    labels = ["Largest component: ridge shrinks it least", "Smallest component: shrunk most"]
    for way, variance, label in zip(model.x_weights_.T, model.score_variance_, labels, strict=True):
        ax.plot(*np.outer(way, [-2.5, 2.5]) * np.sqrt(variance), linewidth=2, label=label)
    ax.set(xlabel="X1", ylabel="X2", aspect="equal")
    ax.legend(loc="upper left", fontsize="small")
    return figure


def constraint_regions():
    """Each fit lies where a contour of the RSS first touches the region sum |b|^q <= t."""
    X, best = correlated_pair() * [1, -1], np.array([1.2, 2.0])
    y = X @ best
    grid = np.stack(np.meshgrid(np.linspace(-1.6, 2.6, 400), np.linspace(-1.6, 3.5, 400)), axis=-1)

    def error(coef):
        return np.einsum("...i,ij,...j->...", coef - best, X.T @ X, coef - best)

    figure, axes = panels(1, 4, width=3, height=3.9)
    for ax, (q, alpha) in zip(axes, {4: 0.05, 2: 0.15, 1: 0.35, 0.5: 0.5}.items(), strict=True):
        coef = sp.Bridge(alpha, q=q).fit(X, y).coef_
        size, axis = (np.abs(grid) ** q).sum(axis=-1), grid.transpose(2, 0, 1)
        ax.contourf(*axis, size, [0, (np.abs(coef) ** q).sum()], colors="lightblue")
        ax.contour(*axis, error(grid), error(coef) * np.array([0.1, 0.4, 1]), colors="firebrick")
        ax.plot(*coef, "ko")
        ax.plot(*best, "k+")
        ax.set(title=f"q = {q}", xlabel="b1", ylabel="b2", aspect="equal")
    return figure


def thresholding():
    estimates = np.linspace(-3, 3, 40)
    figure, axes = panels(1, 3, width=3.4, height=3.4)
    for ax, (name, coef) in zip(axes, on_orthonormal_columns(estimates).items(), strict=True):
        ax.plot(estimates, estimates, ":", color="grey")
        ax.plot(estimates, coef, ".")
        ax.set(title=name, xlabel="Least-squares coefficient", ylabel="Coefficient")
    return figure


def least_angle():
    """Six simulated columns, on which one coefficient crosses zero."""
    rng = np.random.default_rng(8)
    X = rng.standard_normal((100, 6)) + rng.standard_normal((100, 2)) @ rng.standard_normal((2, 6))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    y = X @ rng.standard_normal(6) + rng.standard_normal(100)
    path = sp.LAR().path(X, y)
    length = np.append(0, np.abs(np.diff(path.coef, axis=0)).sum(axis=1).cumsum())
    between = np.linspace(0, length[-1], 400)
    gradients = X.T @ (y[:, None] - path.predict(X)) / len(y)

    figure, (left, middle, right) = panels(1, 3)
    for name, gradient in zip(path.names, gradients, strict=True):
        left.plot(between, np.abs(np.interp(between, length, gradient)), label=name)
    left.set(title="LAR ties the correlations", xlabel="L1 arc length", ylabel="|x'r| / n")
    left.legend(fontsize="small")
    path.plot(against="fraction", ax=middle).set_title("LAR", loc="left")
    sp.LAR(lasso=True).path(X, y).plot(against="fraction", ax=right).set_title("Lasso", loc="left")
    return figure


def near_the_lasso(train):
    models = {
        "Lasso": sp.Lasso(),
        "Stagewise": sp.ForwardStagewise(step=0),
        "Dantzig": sp.Dantzig(),
    }
    figure, axes = panels(1, 3)
    for ax, (name, model) in zip(axes, models.items(), strict=True):
        model.path(train, "lpsa").plot(against="fraction", ax=ax).set_title(name, loc="left")
    return figure


def less_shrinkage(p=200):
    """On orthonormal columns a penalty's slope is what it takes off the least-squares estimate."""
    X, estimates = np.sqrt(p) * np.eye(p), np.linspace(-5, 5, p)
    options = {"alpha": 1, "fit_intercept": False, "standardize": False}
    figure, (left, right) = panels(1, 2)
    right.plot(estimates, estimates, ":", color="grey")
    for model in (sp.Lasso(**options), sp.SCAD(gamma=4, **options), sp.MCP(**options)):
        coef = model.fit(X, X @ estimates).coef_
        penalty = cumulative_trapezoid(estimates - coef, coef, initial=0)
        left.plot(coef, penalty - penalty.min(), label=model.title)
        right.plot(estimates, coef)
    left.set(title="Penalties", xlabel="Coefficient", ylabel="Penalty")
    right.set(title="Their fits", xlabel="Least-squares coefficient", ylabel="Coefficient")
    left.legend()
    return figure


def grouped(train):
    groups = {"lweight": "size", "lbph": "size", "svi": "spread", "lcp": "spread"}
    groups |= {"gleason": "grade", "pgg45": "grade"}
    models = [sp.GroupLasso(feature_groups=groups), sp.AdaptiveLasso()]
    figure, axes = panels(1, 2, width=5.5, height=4.5)
    for ax, model in zip(axes, models, strict=True):
        model.path(train, "lpsa").plot(against="fraction", ax=ax).set_title(model.title, loc="left")
    return figure


def degrees_of_freedom(train):
    """By simulating pure noise at the training rows: the search of best subset is not free."""
    X, sizes = train.select(INPUTS), np.arange(1, 9)
    figure, (ax,) = panels(width=6)
    ax.plot(sizes, sizes, ":", color="grey")
    methods = {"Best subset": sp.BestSubset, "LAR": sp.LAR, "Ridge": lambda k: sp.Ridge(df=k)}
    for name, method in methods.items():
        found = [sp.effective_df(method(int(k)), X, n_sim=1000) for k in sizes]
        ax.errorbar(sizes, [f.df for f in found], [f.se for f in found], marker=".", label=name)
    ax.set(xlabel="Size, steps or nominal df", ylabel="Simulated degrees of freedom")
    ax.legend()
    return figure


if __name__ == "__main__":
    main()
