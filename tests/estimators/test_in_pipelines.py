"""scikit-learn's selectors, routing and random states get the right answer from our estimators."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.model_selection import GroupKFold, cross_validate

import shrinkpath as sp

rng = np.random.default_rng(0)
X = rng.standard_normal((200, 5))
Y = 3 * X[:, 1] - 2 * X[:, 3] + 0.3 * rng.standard_normal(200)
GROUPS = np.arange(200) // 5
INCOMPLETE = np.where((np.arange(200) % 10 == 0)[:, None] & (np.arange(5) == 0), np.nan, X)


@pytest.mark.parametrize("select", [SelectFromModel, lambda m: RFE(m, n_features_to_select=2)])
def test_selectors_pick_inputs_although_a_missing_value_adds_a_column(select):
    selector = select(sp.Lasso(0.3, missing="impute")).fit(INCOMPLETE, Y)
    assert selector.get_support(indices=True).tolist() == [1, 3]


def test_a_selector_takes_a_factor_whole():
    frame = pd.DataFrame({"town": np.array(list("abc"))[np.arange(200) % 3], "u": X[:, 0]})
    frame = frame.assign(v=X[:, 1], side=np.where(X[:, 3] > 0, "left", "right"))
    selector = SelectFromModel(sp.Lasso(0.4)).fit(frame, Y)
    assert selector.get_support().tolist() == [False, False, True, True]
    assert len(selector.estimator_.coef_) == len(selector.estimator_.coef_names_) == 7


def test_a_selector_takes_an_elastic_net_that_tunes_its_mix():
    model = sp.ElasticNet(l1_ratio=[0.1, 0.5])
    assert SelectFromModel(model).fit(X, Y).get_support(indices=True).tolist() == [1, 3]
    assert clone(model).l1_ratio == [0.1, 0.5]


def test_routed_groups_reach_the_splitter_and_if_asked_the_estimator():
    def errors(model, **how):
        return cross_validate(model, X, Y, cv=GroupKFold(3), return_estimator=True, **how)

    plain = errors(sp.Lasso(), groups=GROUPS)
    with sklearn.config_context(enable_metadata_routing=True):
        routed = errors(sp.Lasso(), params={"groups": GROUPS})
        asked = errors(sp.Lasso().set_fit_request(groups=True), params={"groups": GROUPS})
    assert_array_equal(routed["test_score"], plain["test_score"])
    train = next(GroupKFold(3).split(X, Y, GROUPS))[0]
    alone = sp.Lasso().fit(X[train], Y[train], groups=GROUPS[train])
    assert_allclose(asked["estimator"][0].cv_.mean, alone.cv_.mean)


def test_a_legacy_random_state_seeds_the_folds(monkeypatch):
    def as_in_numpy_2_0(seed, make=np.random.default_rng):
        if isinstance(seed, np.random.RandomState):
            raise TypeError("SeedSequence expects int or sequence of ints")
        return make(seed)

    monkeypatch.setattr(np.random, "default_rng", as_in_numpy_2_0)
    first, again, other = (
        sp.Ridge(random_state=np.random.RandomState(seed)).fit(X, Y).cv_.mean for seed in (0, 0, 1)
    )
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)
