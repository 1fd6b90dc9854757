"""Every analysis takes every estimator, or says why not."""

import numpy as np
import pytest

import shrinkpath as sp

X = np.random.default_rng(0).standard_normal((60, 3))


@pytest.mark.parametrize("model", [sp.Additive(alpha=1e14), sp.AdaptiveLasso(1e-9)], ids=repr)
def test_estimators_that_go_back_to_the_rows_have_an_effective_df(model):
    found = sp.effective_df(model, X, X @ [30.0, 20.0, 10.0], n_sim=100)
    assert found.df == pytest.approx(3, abs=4 * found.se)


@pytest.mark.parametrize("analysis", [sp.stability, sp.infer])
def test_an_additive_model_has_no_selection_to_study(analysis):
    with pytest.raises(ValueError, match="selects no inputs"):
        analysis(sp.Additive(), X, X[:, 0])
