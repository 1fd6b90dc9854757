"""Best subset, stepwise and stagewise selection."""

import numpy as np
from job import Job, standardise
from jobs_penalised import ours


def best_subsets(X, y):
    import shrinkpath as sp

    return lambda: sp.BestSubset(max_k=X.shape[1]).path(X, y)


def leaps(method):
    options = f'nvmax = ncol(X), method = "{method}", really.big = TRUE'
    return {"leaps": f"leaps::regsubsets(X, y, {options})"}


def _gradients(X, y, result):
    path = getattr(result, "path_", result)
    Z, coef = standardise(X), path.coef * X.std(axis=0)
    return np.abs((y - y.mean() - coef @ Z.T) @ Z) / np.abs((y - y.mean()) @ Z).max(), coef


def normal_equations(X, y, result):
    """What is left of the gradient of the columns in each model, relative to its start."""
    gradients, coef = _gradients(X, y, result)
    return (gradients * (coef != 0)).max()


def wrong_knot(X, y, path):
    """How far any fit's largest gradient is from its knot, relative to the first."""
    alphas = path.details["alpha"]
    return np.abs(_gradients(X, y, path)[0].max(axis=1) - alphas / alphas[0]).max()


EXACT = normal_equations, "gradient"
STEP = (
    "frame <- data.frame(X, y); "
    "step(lm(y ~ 1, frame), reformulate(names(frame)[seq_len(ncol(X))]), trace = 0)"
)
LIMIT = ours("ForwardStagewise", "path", step=0)
LARS = 'lars::lars(X, y, type = "forward.stagewise", max.steps = 100000)'
SCALING = [f"{kind}{p}" for kind in ("ar", "corr") for p in (30, 40, 50, 60)]

JOBS = [
    Job("Best subset", "ar40", 1000, best_subsets, leaps("exhaustive"), *EXACT),
    Job("Best subset", "corr40", 500, best_subsets, leaps("exhaustive"), *EXACT, seconds=120),
    *(
        Job("Best subset alone", data, 0, best_subsets, {}, *EXACT, seconds=120)
        for data in (*SCALING, "eq60", "diabetes64")
    ),
    Job("Forward stepwise", "mid", 10, ours("ForwardStepwise", "path"), leaps("forward"), *EXACT),
    Job(
        "Backward stepwise", "mid", 20, ours("BackwardStepwise", "path"), leaps("backward"), *EXACT
    ),
    Job("Stepwise by AIC", "small", 2, ours("Stepwise", "fit"), {"step": STEP}, *EXACT),
    *(
        Job("Stagewise limit", data, 2, LIMIT, {"lars": LARS}, wrong_knot, "knot")
        for data in ("diabetes64", "mid")
    ),
]
