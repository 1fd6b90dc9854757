"""Inner folds stop soon after their minimum, and choose what they would have chosen."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import shrinkpath as sp
from shrinkpath.analysis.lineup import line_up
from shrinkpath.design.dataset import Dataset
from shrinkpath.design.routing import whole_design
from shrinkpath.fitting.run import working_on
from shrinkpath.methods.stepwise import Forward
from shrinkpath.streaming.prepare import prepare
from shrinkpath.tuning import reach

METHODS = ["forward-stepwise", "lasso", "relaxed-lasso", "lar", "forward-stagewise"]
METHODS += ["elastic-net", "ridge", "pcr", "backward-stepwise"]


def problem(n_true):
    rng = np.random.default_rng(n_true)
    X = rng.standard_normal((300, 120))
    return X, X[:, :n_true].sum(axis=1) + 2 * rng.standard_normal(300)


@pytest.mark.parametrize("n_true", [0, 4, 40])
def test_the_errors_are_those_of_whole_paths(n_true, monkeypatch):
    staged = sp.compare(*problem(n_true), METHODS, cv=4)
    monkeypatch.setattr(reach, "is_long", lambda path: False)
    whole = sp.compare(*problem(n_true), METHODS, cv=4)
    assert_allclose(staged.fold_errors, whole.fold_errors, rtol=1e-9)
    for name in METHODS:
        assert_allclose(staged.models[name].cv_.mean, whole.models[name].cv_.mean, rtol=1e-9)


def test_a_first_look_that_is_too_short_is_carried_on(monkeypatch):
    expected = sp.compare(*problem(40), METHODS, cv=4).fold_errors
    monkeypatch.setattr(reach, "first_stop", lambda *arguments: 3)
    found = sp.compare(*problem(40), ["lasso"], cv=4).fold_errors
    assert_allclose(found[:, 1], expected[:, 1 + METHODS.index("lasso")], rtol=1e-9)


def test_only_the_folds_of_all_the_rows_go_to_the_end(monkeypatch):
    sizes = []

    def fold_paths(self, design, values):
        sizes.append(values[-1])
        return self.paths(design, values)

    monkeypatch.setattr(Forward, "fold_paths", fold_paths)
    sp.compare(*problem(4), ["forward-stepwise"], cv=4)
    assert sorted(sizes)[-4:] == [120] * 4
    assert sorted(sizes)[-5] < 40


def test_only_all_the_rows_and_their_folds_are_fitted_to_the_end(monkeypatch):
    lengths, path = [], Forward.path

    def recorded(*arguments):
        found = path(*arguments)
        lengths.append(len(found.df))
        return found

    monkeypatch.setattr(Forward, "path", recorded)
    sp.compare(*problem(4), ["forward-stepwise"], cv=4)
    assert lengths.count(121) == 1 + 4


@pytest.mark.parametrize("stop", [3, 100, 115])
def test_paths_that_end_before_the_first_look_does(stop, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((125, 400))
    y = X[:, :5].sum(axis=1) + rng.standard_normal(125)
    methods = ["forward-stepwise", "lar", "pcr", sp.Stepwise(criterion="cv")]
    monkeypatch.setattr(reach, "first_stop", lambda *arguments: stop)
    staged = sp.compare(X, y, methods, cv=4)
    monkeypatch.setattr(reach, "is_long", lambda path: False)
    assert_allclose(staged.fold_errors, sp.compare(X, y, methods, cv=4).fold_errors, rtol=1e-9)


@pytest.mark.parametrize("kind", ["gaussian", "binomial", "several"])
def test_every_method_foresees_its_own_values(kind):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60, 6))
    y = X[:, 0] + rng.standard_normal(60)
    y = {"gaussian": y, "binomial": y > 0, "several": np.c_[X[:, 5] / 100 + y / 1e3, y]}[kind]
    table = prepare(X, y, None, None, several_responses=True, family="auto")
    specs, _ = line_up("all").specs(table)
    foreseen = []
    for spec in specs.values():
        if kind == "several" and not spec.several_responses:
            continue
        plan = spec.plan(table)
        with working_on(table, 1) as sample:
            design = whole_design(Dataset(sample), plan.options)
            for method in plan.methods:
                if (first := method.first_values(design, 4)) is not None:
                    foreseen.append((first, method.paths(design)[0].values[:4]))
    assert len(foreseen) >= 3
    for first, values in foreseen:
        assert_allclose(first[: len(values)], values, rtol=1e-9)  # a path may end early
