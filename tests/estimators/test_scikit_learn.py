"""Every estimator as a citizen of scikit-learn."""

import numpy as np
import pytest
import sklearn
from joblib import parallel_config
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from truth import problem, refit_errors

import shrinkpath as sp
from shrinkpath.estimators.base import Estimator

PUBLIC = [getattr(sp, name) for name in sp.__all__]
ESTIMATORS = [item for item in PUBLIC if isinstance(item, type) and issubclass(item, Estimator)]
NEEDS_SAMPLE_SIZE = "weights are precisions wherever the fit depends on a sample size"
EXCUSED = {
    sp.BackwardStepwise: "the check has more columns than rows",
    sp.Additive: NEEDS_SAMPLE_SIZE,
    sp.Stepwise: NEEDS_SAMPLE_SIZE,
    sp.BayesianRidge: NEEDS_SAMPLE_SIZE,
    sp.BayesianLasso: NEEDS_SAMPLE_SIZE,
}


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_check_estimator(estimator):
    checks = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    excused = dict.fromkeys(checks, EXCUSED[estimator]) if estimator in EXCUSED else {}
    results = check_estimator(
        estimator(), expected_failed_checks=excused, on_skip=None, on_fail=None
    )
    failures = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert not failures
    assert sum(result["status"] == "passed" for result in results) > 45


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_searches_and_scores_in_parallel(backend):
    X, y = problem("summaries")
    folds, alphas = list(KFold(4).split(X)), [2.0, 0.05, 0.5]
    pipeline = make_pipeline(StandardScaler(), sp.Lasso())
    options = {"cv": folds, "scoring": "neg_mean_squared_error", "n_jobs": 2}
    with parallel_config(backend):
        search = GridSearchCV(pipeline, {"lasso__alpha": alphas}, **options).fit(X, y)
        scores = [cross_val_score(make(), X, y, **options) for make in ESTIMATORS]
    own = sp.Lasso(alphas=alphas, cv=folds).fit(X, y)
    assert search.best_params_ == {"lasso__alpha": own.alpha_}
    assert -search.best_score_ == pytest.approx(own.cv_.mean.min())
    assert_allclose(
        -np.array(scores), [refit_errors(make(), X, y, folds) for make in ESTIMATORS], 1e-6
    )


def test_groups_and_weights_are_routed():
    X, y = problem("summaries")
    groups, weights = np.arange(80) // 5, 1.0 + np.arange(80) % 3
    with sklearn.config_context(enable_metadata_routing=True):
        model = sp.Lasso(cv=GroupKFold(4)).set_fit_request(groups=True, sample_weight=True)
        make_pipeline(model).fit(X, y, groups=groups, sample_weight=weights)
    assert_allclose(model.cv_.mean, sp.Lasso(cv=GroupKFold(4)).fit(X, y, weights, groups).cv_.mean)
