"""Data frames: what each column is taken for, and how new rows are encoded."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import shrinkpath as sp
from shrinkpath.encoding.arguments import columns_of, per_column
from shrinkpath.encoding.messages import UnseenLevelWarning
from shrinkpath.streaming.prepare import prepare

HOUSES = {
    "area": [50.0, None, 80.0, 110.0],
    "street": ["Pave", "None", None, "Pave"],
    "pool": [True, False, False, True],
    "w": [1, 1, 2, 4],
    "price": [1.0, 2.0, 3.0, 4.0],
}
AREA = (50 + 2 * 80 + 4 * 110) / 7
N = 30


@pytest.fixture(params=[pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
def frame(request):
    return request.param


@pytest.fixture
def encoding(frame):
    return prepare(frame(HOUSES), "price", "w", missing="impute").encoding


def beside_numbers(frame, cells, **options):
    rng = np.random.default_rng(0)
    columns = {"x": rng.random(len(cells)), "c": cells, "y": rng.random(len(cells))}
    return prepare(frame(columns), "y", **options)


def test_frame_is_encoded(frame):
    table = prepare(frame(HOUSES), "price", "w", missing="impute")
    assert table.encoding.names == [
        *("area", "area[missing]", "street[None]", "street[Pave]", "street[missing]", "pool")
    ]
    expected = [
        [50, 0, 0, 1, 0, 1],
        [AREA, 1, 1, 0, 0, 0],
        [80, 0, 0, 0, 1, 0],
        [110, 0, 0, 1, 0, 1],
    ]
    np.testing.assert_allclose(table.X, expected)
    assert table.encoding.structure.terms.tolist() == [0, 0, 1, 1, 1, 2]
    assert [columns.tolist() for columns in table.encoding.structure.factors] == [[2, 3, 4]]
    assert table.encoding.library == frame.__module__.split(".")[0]
    assert any("1 missing value in 'area'" in note for note in table.notes)


def test_missing_value_is_refused_by_default(frame):
    with pytest.raises(ValueError, match=r"'area' .* row 1 .*impute"):
        prepare(frame(HOUSES), "price")


def test_wide_frame_with_the_response_in_the_middle(frame):
    values = np.random.default_rng(1).random((3, 9))
    table = prepare(frame({f"g{j}": values[:, j] for j in range(9)}), "g4")
    np.testing.assert_array_equal(table.X, np.delete(values, 4, axis=1))
    np.testing.assert_array_equal(table.Y[:, 0], values[:, 4])


def test_pandas_extension_types():
    data = pd.DataFrame(
        {
            "count": pd.array([1, None, 5], dtype="Int64"),
            "flag": pd.array([True, False, None], dtype="boolean"),
            "boxed": pd.Series([1, 2.5, 3], dtype=object),
            "grade": pd.Categorical([2, 1, 2], categories=[1, 2, 3]),
        }
    )
    table = prepare(data, [1, 2, 3], missing="impute")
    expected = [[1, 0, 1, 0, 1, 0, 1], [3, 1, 0, 0, 2.5, 1, 0], [5, 0, 0.5, 1, 3, 0, 1]]
    np.testing.assert_array_equal(table.X, expected)


def test_names_are_found_loosely_or_suggested(frame):
    assert prepare(frame(HOUSES), " PRICE", lenient=True).response_names == ["price"]
    with pytest.raises(ValueError, match=r"no column 'prize'. Did you mean 'price'"):
        prepare(frame(HOUSES), "prize")
    with pytest.raises(ValueError, match="both y and sample_weight"):
        prepare(frame(HOUSES), "price", "price")


def test_several_responses_and_groups_leave_the_inputs(frame):
    table = prepare(
        frame(HOUSES), ["price", "w"], groups="pool", lenient=True, several_responses=True
    )
    assert table.encoding.inputs == ["area", "street"]
    assert table.Y[:, 1].tolist() == HOUSES["w"]
    assert table.groups.tolist() == HOUSES["pool"]


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        ([datetime.datetime(2020, 1, 1 + i % 3) for i in range(N)], "dates"),
        ([f"{1 + i % 3}/01/2020" for i in range(N)], "dates"),
        ([f"{1 + i % 3} Jan 2020" for i in range(N)], "dates"),
        ([f"2020-01-0{1 + i % 3}T10:00:00Z" for i in range(N)], "dates"),
        ([f"house {i}" for i in range(N)], "nearly unique"),
    ],
)
def test_useless_columns_are_refused_or_listed(frame, cells, reason):
    with pytest.raises(ValueError, match=f"'c' .*{reason}"):
        beside_numbers(frame, cells)
    table = beside_numbers(frame, cells, lenient=True)
    assert table.encoding.inputs == ["x"]
    assert reason in table.notes[0]
    assert len(beside_numbers(frame, cells, categorical=["c"]).encoding.factors) == 1


def test_column_without_values_is_left_out(frame):
    assert beside_numbers(frame, [np.nan] * N, lenient=True).encoding.inputs == ["x"]


def test_row_counter_is_left_out_with_a_note(frame):
    table = beside_numbers(frame, list(range(1, N + 1)), lenient=True)
    assert table.encoding.inputs == ["x"]
    assert table.notes == ["Left out 'c': it counts the rows."]


def test_dates_saved_as_numbers_stay_but_are_pointed_out(frame):
    table = beside_numbers(frame, [43831 + 7 * day for day in range(N)], lenient=True)
    assert table.encoding.inputs == ["x", "c"]
    assert "'c' looks like dates" in table.notes[0]


def test_stray_text_never_makes_a_category(frame):
    with pytest.raises(ValueError, match=r"'c' should hold numbers, but has 'tbd' in row 2"):
        beside_numbers(frame, ["1.5", "2", "tbd", "2", "1.5"], lenient=True)


def test_text_that_spells_numbers(frame):
    with_missing = beside_numbers(frame, ["1", "NA", "3", "1", "3"], lenient=True)
    assert with_missing.X[:, 1].tolist() == [1, 2, 3, 1, 3]
    on_purpose = beside_numbers(frame, ["1", "3", "3", "1", "3"])
    assert on_purpose.encoding.names == ["x", "c[1]", "c[3]"]


def test_levels_of_a_frame_are_taken_as_spelt(frame):
    table = beside_numbers(frame, ["AA", "Aa", "aa"] * 2)
    assert table.encoding.names == ["x", "c[AA]", "c[Aa]", "c[aa]"]
    np.testing.assert_array_equal(
        table.encoding.transform(frame({"x": [0], "c": ["Aa"]})), [[0, 0, 1, 0]]
    )


def test_new_rows_are_aligned_by_name(frame, encoding):
    new = {
        "other": ["?", "!"],
        "Pool": [None, True],
        "street": ["pave ", "NA"],
        "area": [None, 9.0],
    }
    expected = [[AREA, 1, 0, 1, 0, 5 / 8], [9, 0, 0, 0, 1, 1]]
    np.testing.assert_allclose(encoding.transform(frame(new)), expected)


def test_unseen_level_gets_the_weighted_frequencies_and_one_warning(frame, encoding):
    new = frame({"area": [1.0, 1.0], "street": ["Dirt", "Sand"], "pool": [True, True]})
    with pytest.warns(UnseenLevelWarning, match=r"'Dirt', 'Sand' in 'street' \(2 rows\)") as caught:
        encoded = encoding.transform(new)
    assert len(caught) == 1
    np.testing.assert_allclose(encoded[:, 2:5], [[1 / 8, 5 / 8, 2 / 8]] * 2)


def test_the_warning_about_a_level_points_at_the_callers_line(frame):
    rows = frame({"street": ["Pave", "Pave", "Gravel", "Gravel"], "y": [1.0, 2.0, 4.0, 5.0]})
    model = sp.LeastSquares().fit(rows, "y")
    for predict in (model.predict, sp.LogTarget(model).predict, model.encoding_.transform):
        with pytest.warns(UnseenLevelWarning) as caught:
            predict(frame({"street": ["Dirt"]}))
        assert caught[0].filename == __file__


def test_numeric_levels_match_however_they_are_stored(frame):
    encoding = beside_numbers(frame, [20.0, 60.0, 20.0], categorical="c").encoding
    assert encoding.names == ["x", "c[20]", "c[60]"]
    for stored in (60, 60.0, "060"):
        assert encoding.transform(frame({"x": [0], "c": [stored]})).tolist() == [[0, 0, 1]]


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ({"street": ["Pave"]}, "no column 'area', 'pool'"),
        ({"area": ["big"], "street": ["Pave"], "pool": [True]}, "'area' .* 'big' in row 0"),
        ({"area": [np.inf], "street": ["Pave"], "pool": [True]}, "'area' has an infinite"),
    ],
)
def test_bad_new_rows_are_refused(frame, encoding, new, message):
    with pytest.raises(ValueError, match=message):
        encoding.transform(frame(new))


def test_default_labels_of_pandas_are_followed_when_columns_move():
    data = pd.DataFrame([[1.0, 2.0], [3.0, 5.0]])
    np.testing.assert_array_equal(prepare(data, [1, 2]).encoding.transform(data[[1, 0]]), data)


def test_names_may_come_as_a_pandas_index():
    data = pd.DataFrame(HOUSES)
    options = {"categorical": data.columns[:3], "several_responses": True}
    assert len(prepare(data, data.columns[3:], **options).encoding.factors) == 3


@pytest.mark.parametrize("name", ["*", ""])
def test_names_are_not_patterns(frame, name):
    table = prepare(
        frame({name: ["a", "b", "a"], "n": ["1", "NA", "2.5"]}), [1, 2, 3], lenient=True
    )
    assert table.encoding.names == [f"{name}[a]", f"{name}[b]", "n", "n[missing]"]


def test_one_column_never_stands_in_for_two(frame):
    encoding = prepare(frame({"t": [1, 2], "T": [3, 5]}), [1, 2]).encoding
    with pytest.raises(ValueError, match="no column 'T'"):
        encoding.transform(frame({"t": [1]}))


def test_keep_and_penalty_factor_by_name(encoding):
    assert columns_of(encoding, ["pool", "street"]).tolist() == [2, 3, 4, 5]
    assert columns_of(encoding, 0).tolist() == [0, 1]
    assert per_column(encoding, {"street[Pave]": 0, "street": 2}).tolist() == [1, 1, 2, 0, 2, 1]
    assert per_column(encoding, pd.Series({"pool": 3})).tolist() == [1, 1, 1, 1, 1, 3]
    assert per_column(encoding, [0, 2, np.inf]).tolist() == [0, 0, 2, 2, 2, np.inf]


@pytest.mark.parametrize(
    ("resolve", "value", "message"),
    [
        (columns_of, ["stret"], "keep: .* Did you mean 'street'"),
        (columns_of, [3], "no position 3"),
        (columns_of, [True, False, True], "names or positions"),
        (per_column, [1, 2], "each of 3 inputs"),
        (per_column, {"pool": -1}, "-1.0 for 'pool'"),
        (per_column, [1, np.nan, 1], "nan for 'street"),
    ],
)
def test_bad_column_arguments(encoding, resolve, value, message):
    with pytest.raises(ValueError, match=message):
        resolve(encoding, value)


@pytest.mark.parametrize("rows", [{"x": [1e3]}, {"x": 1e3}, [{"x": 1e3}], pd.Series({"x": 1e3})])
def test_far_values_are_pointed_out_in_any_kind_of_table(rows):
    model = sp.LeastSquares().fit(pl.DataFrame({"x": [0.0, 1, 2, 3]}), [0.0, 1, 3, 2])
    with pytest.warns(sp.ExtrapolationWarning, match="'x' in row 0"):
        model.predict(rows)
