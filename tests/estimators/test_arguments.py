"""Parameters are checked before the data is read, and none is accepted only to be ignored."""

import numpy as np
import polars as pl
import pytest
from truth import problem

import shrinkpath as sp

X, Y = problem("summaries")
GROUPS = np.arange(len(Y)) // 2


class Unreadable:
    def __getattr__(self, name):
        raise AssertionError("the data was read")


@pytest.mark.parametrize(
    "model", [sp.Lasso(-1), sp.PLS(rule="best"), sp.Ridge(formula="y ~ +"), sp.LAR(n_jobs=0)]
)
@pytest.mark.parametrize("call", [type(sp.Lasso()).fit, sp.stability, sp.infer])
def test_a_bad_parameter_is_refused_before_the_data_is_read(model, call):
    with pytest.raises(ValueError):
        call(model, Unreadable(), "y")
    with pytest.raises(ValueError):
        sp.compare(Unreadable(), "y", [model], n_jobs=model.n_jobs)


@pytest.mark.parametrize(
    "model", [sp.Stepwise(), sp.Lasso(criterion="bic"), sp.Ridge(criterion="gcv")]
)
def test_a_criterion_for_independent_rows_refuses_groups(model):
    with pytest.raises(ValueError, match='Use the criterion "cv"'):
        model.fit(X, Y, groups=GROUPS)
    assert model.set_params(criterion="cv").fit(X, Y, groups=GROUPS).cv_.criterion == "cv"


def test_a_noise_variance_that_nothing_would_use_is_refused():
    with pytest.raises(ValueError, match="noise_variance is for the criteria"):
        sp.Lasso(noise_variance=1.0).fit(X, Y)
    with pytest.raises(ValueError, match="use for 'noise_variance'"):
        sp.compare(X, Y, ["ridge"], noise_variance=1.0)
    result = sp.compare(X, Y, ["ridge", "stepwise"], noise_variance=1.0)
    assert [model.noise_variance for model in list(result.models.values())[1:]] == [None, 1.0]


def test_a_plot_refuses_what_it_has_no_use_for():
    model = sp.Lasso().fit(X, Y)
    with pytest.raises(ValueError, match="against"):
        model.plot("cv", against="df")
    with pytest.raises(ValueError, match="against"):
        model.path_.plot("rss", against="df")
    with pytest.raises(ValueError, match="sample_weight"):
        model.plot(sample_weight=np.ones(len(Y)))


def test_time_goes_with_no_other_way_of_making_folds():
    frame = pl.DataFrame(X).with_columns(y=Y, t=np.arange(len(Y)), g=GROUPS)
    with pytest.raises(ValueError, match="neither groups nor a splitter"):
        sp.compare(frame, "y", "ridge", time="t", groups="g")
