"""Fixed fits, predictions, options and ways in, on shapes that nothing was tuned to."""

import importlib
from functools import partial

import numpy as np
from job import Job, standardise
from jobs_penalised import (
    RIDGE_ALPHAS,
    duality_gap,
    enet_cv,
    glmnet,
    grid,
    lars_path,
    linear_regression,
    normal_equations,
    ours,
    ridge_cv,
)

# A fixed penalty is this row of the default grid.
MIDDLE = 40


def fixed(name, package, action="fit"):
    def contestant(X, y):
        alpha = 10.0 if name == "Ridge" else grid(X, y, 0.5 if name == "ElasticNet" else 1)[MIDDLE]
        model = getattr(importlib.import_module(package), name)(alpha)
        if action == "predict":
            return partial(model.fit(X, y).predict, X)
        if package == "shrinkpath":
            return lambda: model.fit(X, y)
        return lambda: model.set_params(copy_X=False).fit(standardise(X), y)

    return contestant


def fixed_job(label, name, data, action="fit"):
    peers = {f"scikit-learn {name}": fixed(name, "sklearn.linear_model", action)}
    return Job(label, data, 2, fixed(name, "shrinkpath", action), peers)


def frame(library, X):
    module = importlib.import_module(library)
    return module.DataFrame({f"x{j}": column for j, column in enumerate(X.T)})


WAYS_IN = {
    "Fortran order": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "pandas": partial(frame, "pandas"),
    "polars": partial(frame, "polars"),
}


def our_way_in(convert):
    return lambda X, y: ours("Lasso", "path")(convert(X), y)


def their_way_in(convert):
    def contestant(X, y):
        converted = convert(X)
        return lars_path(X, y, source=lambda: np.asarray(converted))

    return contestant


def with_option(option):
    def contestant(X, y):
        import shrinkpath as sp

        weights = 1.0 + np.arange(len(y)) % 3 if option == "weights" else None
        factors = 0.5 + np.arange(X.shape[1]) % 2 if option == "penalty factors" else None
        model = sp.Lasso(alphas=grid(X, y), penalty_factor=factors, positive=option == "positive")
        return lambda: model.path(X, y, weights)

    return contestant


OPTIONS_IN_R = {
    "weights": "weights = 1 + (seq_along(y) - 1) %% 3",
    "penalty factors": "penalty.factor = 0.5 + (seq_len(ncol(X)) - 1) %% 2",
    "positive": "lower.limits = 0",
}


def five_responses(contestant):
    return lambda X, y: contestant(X, np.column_stack([np.roll(y, k) + y for k in range(5)]))


LOO = ours("Ridge", "fit", alphas=RIDGE_ALPHAS, criterion="loo")
PATH_PEERS = {"lars_path": lars_path, "glmnet": glmnet("glmnet", 1.0)}
CV_PEERS = {"cv.glmnet": glmnet("cv.glmnet", 1.0), "ElasticNetCV": enet_cv}
LEAST_SQUARES = ours("LeastSquares", "fit"), {"LinearRegression": linear_regression}
SHAPES = ["tiny", "long", "even", "huge"]

JOBS = [
    *(
        Job(
            "Lasso path, other data",
            data,
            2,
            ours("Lasso", "path"),
            PATH_PEERS,
            duality_gap,
            "gap",
            grid,
        )
        for data in [*SHAPES, "collinear", "dense", "diabetes64", "eyedata"]
    ),
    *(
        Job(
            "Lasso, 10-fold, other data",
            data,
            2,
            ours("Lasso", "fit"),
            CV_PEERS,
            duality_gap,
            "gap",
            grid,
        )
        for data in ["tiny", "long", "gasoline"]
    ),
    *(fixed_job("Lasso, fixed", "Lasso", data) for data in [*SHAPES, "mid", "broad"]),
    *(fixed_job("Elastic net, fixed", "ElasticNet", data) for data in [*SHAPES, "mid", "broad"]),
    *(fixed_job("Ridge, fixed", "Ridge", data) for data in [*SHAPES, "mid", "broad"]),
    *(fixed_job("Predict", "Lasso", data, "predict") for data in ["tiny", "long", "wide"]),
    *(
        Job("Least squares, other data", data, 2, *LEAST_SQUARES, normal_equations, "gradient")
        for data in ["tiny", "long", "even", "collinear"]
    ),
    *(
        Job(f"Lasso path, {way}", data, 2, our_way_in(make), {"lars_path": their_way_in(make)})
        for way, make in WAYS_IN.items()
        for data in ["small", "tall", "wide"]
    ),
    *(
        Job(f"Lasso path, {option}", data, 2, with_option(option), {"glmnet": code}, grid=grid)
        for option, argument in OPTIONS_IN_R.items()
        for code in [f"glmnet::glmnet(X, y, lambda = grid, {argument})"]
        for data in ["mid", "wide"]
    ),
    Job(
        "Ridge, five responses",
        "mid",
        2,
        five_responses(LOO),
        {"RidgeCV": five_responses(ridge_cv)},
    ),
]
