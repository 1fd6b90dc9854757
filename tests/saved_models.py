"""A model of every estimator and option, and everything that a user can read from one.

Run with a release on the path, it writes that release's files for tests/storage:

    python tests/saved_models.py tests/storage/format-2
"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse
from sklearn.model_selection import KFold

import shrinkpath as sp

_rng = np.random.default_rng(0)
X = _rng.standard_normal((40, 4)) * [1, 10, 0.1, 1] + [0, 50, 0, 0]
Y = X @ [3, 0.2, 0, -1] + _rng.standard_normal(40)
SEVERAL = np.c_[Y, X[:, 0] ** 2]
WIDE = _rng.standard_normal((12, 16))
WEIGHTS = _rng.integers(1, 4, 40)
FRAME = pd.DataFrame(X, columns=["a", 'b "é"', "c", "d"]).assign(
    d=np.where(np.arange(40) % 6, X[:, 3], np.nan),
    town=["Zürich", "None", None, "Bern", "Bern"] * 8,
)
DATA = {
    "array": (X, Y),
    "weights": (X, Y, WEIGHTS),
    "groups": (X, Y, None, np.arange(40) // 2),
    "frame": (FRAME, Y),
    "polars": (pl.DataFrame(FRAME.drop(columns="town").to_dict("list")), Y),
    "several": (X, SEVERAL),
    "wide": (WIDE, Y[:12]),
    "aliased": (np.c_[X, X[:, 0] + X[:, 1], np.ones(40)], Y),
    "sparse": (sparse.csr_array(X * (X > 0)), Y),
}
GRID = {"alphas": [3, 1, 0.1, 0.01]}
CHAINS = {"n_draws": 12, "n_chains": 2}
CASES = [
    *(("InterceptOnly", data, {}) for data in ("array", "several")),
    ("InterceptOnly", "frame", {"keep": ["a"]}),
    *(("LeastSquares", data, {}) for data in DATA),
    ("LeastSquares", "array", {"fit_intercept": False, "standardize": False}),
    ("BestSubset", "frame", {"n_best": 2}),
    ("BestSubset", "array", {"k": 2, "max_k": 3, "keep": [0]}),
    ("ForwardStepwise", "frame", {"criterion": "bic"}),
    ("ForwardStepwise", "wide", {"max_k": 3, "cv": 4}),
    ("BackwardStepwise", "frame", {"criterion": "cp", "noise_variance": 1.0}),
    ("BackwardStepwise", "array", {"k": 1}),
    ("Stepwise", "frame", {}),
    ("Stepwise", "array", {"direction": "backward", "start": "full", "criterion": "gcv"}),
    ("ForwardStagewise", "frame", {"step": 0}),
    ("ForwardStagewise", "array", {"step": 0.5, "rule": "1se"}),
    ("ForwardStagewise", "array", {"n_steps": 5}),
    ("Ridge", "array", {}),
    ("Ridge", "frame", {"penalty_factor": {"a": 0, "c": np.inf}, **GRID}),
    ("Ridge", "several", {"criterion": "loo", **GRID}),
    ("Ridge", "wide", {"df": 3}),
    ("Ridge", "weights", {"bound": 2.0}),
    ("Lasso", "frame", {}),
    ("Lasso", "groups", {"cv": 4, "random_state": 3, "n_jobs": 1, **GRID}),
    ("Lasso", "sparse", {"cv": KFold(3), "positive": True, **GRID}),
    ("Lasso", "array", {"cv": list(KFold(3).split(X)), "relax": True, **GRID}),
    ("Lasso", "array", {"fraction": 0.5, "penalty_factor": np.array([1, 2, 0, 1.0])}),
    ("Lasso", "polars", {"bound": 2.0, "keep": ["c"]}),
    ("ElasticNet", "frame", {"l1_ratio": [0, 0.5], **GRID}),
    ("ElasticNet", "wide", {"alpha": 0.3, "relax": True, "gamma": 0.5}),
    ("LAR", "frame", {"lasso": True}),
    ("LAR", "array", {"n_steps": 2}),
    ("Bridge", "frame", GRID),
    ("Bridge", "array", {"alpha": 0.5, "q": 0.5}),
    ("PCR", "frame", {"keep": ["a"], "max_components": 3}),
    ("PCR", "several", {"n_components": 2}),
    ("PLS", "frame", {"criterion": "aic"}),
    ("PLS", "several", {}),
    ("PLS", "wide", {"n_components": 2}),
    ("BayesianRidge", "frame", {"keep": ["a"]}),
    ("BayesianRidge", "wide", {}),
    ("BayesianRidge", "weights", {"noise_variance": 1.0, "prior_variance": 2.0}),
    ("BayesianLasso", "frame", CHAINS),
    ("BayesianLasso", "array", {"noise_variance": 1.0, "prior_scale": 1.0, **CHAINS}),
]
NAMES = [f"{number:02}-{kind}-{data}" for number, (kind, data, _) in enumerate(CASES)]


def fitted(kind, data, parameters):
    missing = "impute" if data in ("frame", "polars") else "error"
    return getattr(sp, kind)(missing=missing, **parameters).fit(*DATA[data])


def new_rows(data):
    """Some that the model saw, and which lack nothing."""
    rows = DATA[data][0]
    return getattr(rows, "iloc", rows)[3:5]


def observe(model, rows):
    """What the documented attributes and methods give, as JSON's types."""
    readers = {name: lambda name=name: getattr(model, name) for name in _ATTRIBUTES}
    readers |= {name: lambda name=name: getattr(model, name)(rows) for name in _OF_ROWS}
    readers |= {name: lambda name=name: getattr(model, name)() for name in _CALLS}
    readers |= {f"cv_.{name}": lambda name=name: getattr(model.cv_, name) for name in _CURVE}
    readers |= {f"path_.{name}": lambda name=name: getattr(model.path_, name) for name in _PATH}
    readers["path_.predict"] = lambda: model.path_.predict(rows)
    if isinstance(model, sp.LeastSquares):  # there it is a parameter
        del readers["covariance"]
    readers["f_test"] = lambda: model.f_test([0])[:2]
    found = {}
    for name, read in readers.items():
        try:
            value = read()
        except (AttributeError, ValueError):  # not every model has it
            continue
        found[name] = json.loads(json.dumps(value, default=lambda array: array.tolist()))
    return found


_ATTRIBUTES = """
    coef_ intercept_ coef_names_ selected_ df_ rss_ notes_ n_features_in_ feature_names_in_ alpha_
    l1_ratio_ gamma_ k_ subsets_ moves_ n_moves_ n_steps_ singular_values_ shrinkage_ se_ t_
    p_values_ intercept_se_ intercept_t_ intercept_p_value_ rank_ aliased_ df_resid_ sigma_ r2_
    adj_r2_ f_ f_p_value_ log_likelihood_ aic_ bic_ n_components_ x_weights_ x_loadings_
    y_loadings_ x_mean_ x_rotations_ score_variance_ x_variance_ratio_ y_variance_ratio_ vip_
    coef_sd_ noise_variance_ prior_variance_ prior_scale_ draws_ noise_draws_ scale_draws_ ess_
    r_hat_
""".split()  # noqa: SIM905
_OF_ROWS = "predict", "predict_interval", "transform", "t_squared", "q_residuals"
_CALLS = "conf_int", "credible_interval", "covariance", "t_squared_limit", "q_limit"
_CURVE = "values", "mean", "se", "best", "one_se", "criterion"
_PATH = "parameter", "values", "coef", "intercept", "rss", "df", "names", "details", "moves"

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder = Path(sys.argv[1])
    folder.mkdir()
    lines = []
    for name, case in zip(NAMES, CASES, strict=True):
        model = fitted(*case)
        model.save(folder / f"{name}.json")
        lines.append(f'"{name}": {json.dumps(observe(model, new_rows(case[1])))}')
    (folder / "expected.txt").write_text("{\n" + ",\n".join(lines) + "\n}\n")
