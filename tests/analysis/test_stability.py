import numpy as np
import pandas as pd
import pytest
from references import folds_of
from truth import problem

import shrinkpath as sp
from shrinkpath.analysis.selection import Units, generators
from shrinkpath.design.sample import Sample
from shrinkpath.design.structure import Structure


def units_of(X, y, groups=None):
    return Units(Sample(X, y[:, None], None, Structure(np.arange(X.shape[1]))), groups)


@pytest.mark.parametrize("route", ["summaries", "qr", "screened"])
@pytest.mark.parametrize("make", [sp.Lasso, sp.ForwardStepwise])
def test_each_subsample_is_a_fresh_fit_on_its_rows_alone(make, route):
    X, y = problem(route)
    result = sp.stability(make(cv=4), X, y, n_resamples=5, random_state=7)
    for selection, rng in zip(result.selections, generators(7, 5), strict=True):
        rows = units_of(X, y).draw(len(y) // 2, rng)[0]
        fresh = make(cv=4, random_state=rng).fit(X[rows], y[rows])
        assert np.flatnonzero(selection).tolist() == fresh.selected_
    assert np.flatnonzero(result.selected).tolist() == make(cv=4).fit(X, y).selected_


def test_groups_are_drawn_whole():
    X, y = problem("summaries")
    groups = np.arange(80) % 16
    drawn, others = units_of(X, y, groups).draw(8, np.random.default_rng(0))
    assert len(drawn) == len(others) == 40
    assert not set(groups[drawn]) & set(groups[others])


def test_results_do_not_depend_on_threads():
    X, y = problem("screened")
    one, two = (sp.stability(sp.Lasso(cv=3, n_jobs=n), X, y, n_resamples=6) for n in (1, 2))
    assert (one.selections == two.selections).all()


def test_hitters_gives_nearly_as_many_models_as_subsamples(references):
    result = sp.stability(sp.Lasso(), references.table("hitters.csv"), "Salary", n_resamples=50)
    assert result.n_models == len(np.unique(result.selections, axis=0)) > 40
    assert f"50 subsamples gave {result.n_models} different models" in result.summary()
    assert "Left out 59 rows" in result.summary()
    frame = result.to_frame()
    assert frame["frequency"].is_monotonic_decreasing
    assert sorted(frame["term"]) == sorted(references.answers("designs")["hitters"]["inputs"])


def test_a_generator_of_splits_serves_every_subsample():
    X, y = problem("summaries")
    listed, generated = (
        sp.stability(sp.Lasso(cv=cv), X, y, n_resamples=4)
        for cv in (folds_of(y, 4), iter(folds_of(y, 4)))
    )
    assert (listed.selections == generated.selections).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_resamples": 0}, "n_resamples must be"),
        ({"n_resamples": 10**9}, "the limit is"),
        ({"subsample": 1}, "fewer than all"),
        ({"subsample": 0.01}, "two or more"),
        ({"subsample": 0.1}, "On a subsample of 8 rows: cv asks for 10 folds"),
        ({"y": ["x0", "x1"]}, "response|column"),
    ],
)
def test_bad_arguments_are_named(options, message):
    X, y = problem("summaries")
    frame = pd.DataFrame(X).add_prefix("x")
    with pytest.raises(ValueError, match=message):
        sp.stability(sp.Lasso(), frame, **{"y": y} | options)
