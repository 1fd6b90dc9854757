"""pandas labels, and tables that come as something less than a frame."""

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import shrinkpath as sp
from shrinkpath.encoding.arguments import columns_of, per_column
from shrinkpath.encoding.table import read_outcomes
from shrinkpath.streaming.prepare import prepare


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((40, 3)), columns=["dose", "temp", "w"])
    frame["town"] = rng.choice(["Bern", "Chur"], 40)
    return frame.assign(y=3 * frame.dose - frame.temp)


@pytest.mark.parametrize("argument", ["y", "sample_weight", "groups"])
def test_labels_in_another_order_are_refused_with_advice_that_works(argument, data):
    X, given = data[["dose", "temp"]], {"y": data.y, "sample_weight": data.w, "groups": data.town}
    moved = given[argument].sort_values()
    with pytest.raises(ValueError, match=rf"X and {argument} .* {argument}\.loc\[X\.index\]"):
        sp.Ridge(1e-9).fit(X, **given | {argument: moved})
    aligned = sp.Ridge(1e-9).fit(X, **given | {argument: moved.loc[X.index]})
    assert_allclose(aligned.coef_, [3, -1], rtol=1e-6)
    prepare(X, **given | {argument: moved.values})


def test_any_two_arguments_are_compared(data):
    with pytest.raises(ValueError, match="y and sample_weight have the same index labels"):
        prepare(data[["dose"]].to_numpy(), data.y, data.w[::-1])
    with pytest.raises(ValueError, match="X and y have the same index labels"):
        read_outcomes(data, data.y[::-1])
    by_town = data.set_index(["town", data.index // 2])
    with pytest.raises(ValueError, match="X and y have the same index labels"):
        prepare(by_town[["dose"]], by_town.y.sort_index())


def test_other_labels_are_paired_by_position(data):
    some = data[data.dose > 0.3]
    model = sp.LeastSquares().fit(some[["dose", "temp"]], some.y.reset_index(drop=True))
    assert_allclose(model.coef_, [3, -1])


def test_a_series_is_one_input(data):
    expected = sp.LeastSquares().fit(data[["dose"]], data.y).predict(data)
    named = [data.dose, pl.Series("dose", data.dose.to_numpy())]
    for series in (*named, data.dose.rename(None), pl.Series(data.dose.to_numpy())):
        assert_allclose(sp.LeastSquares().fit(series, data.y).predict(series), expected)
    model = sp.LeastSquares().fit(data.dose, data.y)
    assert model.coef_names_ == ["dose"]
    assert_allclose(model.predict(data.iloc[3]), expected[[3]])
    with pytest.raises(ValueError, match="no column 'dose'"):
        model.predict(data.temp)


def test_new_rows_as_a_series_a_dict_or_records(data):
    data["flag"] = data.w > 0.5
    data.loc[1, "temp"] = data.loc[2, "town"] = None
    model = sp.Ridge(0.1, missing="impute").fit(data, "y")
    expected = model.predict(data)
    for rows in (data.to_dict("records"), data.to_dict("list"), dict(data.items())):
        assert_allclose(model.predict(rows), expected)
    for k in range(3):
        for row in (data.iloc[k], data.iloc[k].to_dict()):
            assert_allclose(model.predict(row), expected[[k]])
    fixed = model.predict(data.assign(town="Bern"))
    assert_allclose(model.predict(data.to_dict("list") | {"town": "Bern"}), fixed)
    with pytest.raises(ValueError, match="differ in length"):
        model.predict(data.to_dict("list") | {"town": ["Bern"]})


def test_whole_numbers_name_columns(data):
    numbered = data.set_axis([2019, 2020, 7, 8, 9], axis=1)
    table = prepare(numbered, 9, 7, 8, categorical=2020)
    assert (table.encoding.inputs, list(table.encoding.factors)) == (["2019", "2020"], [1])
    assert (table.Y[:, 0] == data.y).all() and (table.weights == data.w).all()
    assert (table.groups == data.town).all()
    assert (
        columns_of(table.encoding, 2019).tolist() == columns_of(table.encoding, 0).tolist() == [0]
    )
    assert per_column(table.encoding, pd.Series({2020: 3, 2019: 2}))[:2].tolist() == [2, 3]
    assert prepare(numbered, [9, 7], several_responses=True).response_names == ["9", "7"]
    with pytest.raises(ValueError, match="label of one column and the position of another"):
        columns_of(prepare(data.set_axis(range(5), axis=1), 0).encoding, 1)


class Labelled:
    """Like an xarray.DataArray, it has Dask's methods whether or not its values are lazy."""

    def __init__(self, data):
        self.data, self.shape, self.ndim = data, data.shape, data.ndim

    def __dask_graph__(self):
        return self.data.__dask_graph__() if isinstance(self.data, da.Array) else None

    def __array__(self, dtype=None, copy=None):
        return np.asarray(self.data)


def test_an_array_that_only_could_be_lazy(data):
    X, y = Labelled(data[["dose", "temp"]].to_numpy()), Labelled(data.y.to_numpy())
    assert_allclose(sp.LeastSquares().fit(X, y).predict(X), data.y)
