"""Arrays, responses, weights and groups on their way into a fit."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from shrinkpath.encoding.messages import DataConversionWarning
from shrinkpath.streaming.prepare import prepare

X = np.random.default_rng(0).standard_normal((12, 3))
Y = X.sum(axis=1)


def spoilt(array, index, value, dtype=float):
    copy = np.array(array, dtype=dtype)
    copy[index] = value
    return copy


@pytest.mark.parametrize(
    "array", [X, np.asfortranarray(X), X[:, ::-1], X.astype("f4"), X > 0, abs(X).astype("u1")]
)
@pytest.mark.parametrize("missing", ["error", "impute"])
def test_numeric_arrays_are_not_copied(array, missing):
    assert prepare(array, Y, missing=missing).X is array


def test_read_only_memory_map_is_not_copied(tmp_path):
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert np.shares_memory(prepare(mapped, Y).X, mapped)


def test_wide_array_needs_no_object_per_column():
    wide = np.zeros((12, 20_000))
    tracemalloc.start()
    prepare(wide, Y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < wide.shape[1]


def test_arrays_need_neither_polars_nor_scikit_learn():
    code = (
        "import sys; from shrinkpath.streaming.prepare import prepare;"
        "prepare([[1.], [2.]], [1, 2], lenient=True).encoding.transform([[3]]);"
        "assert not {'polars', 'sklearn', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("array", [X.tolist(), X.astype(object), pd.DataFrame(X)])
def test_other_containers_give_the_same_numbers(array):
    table = prepare(array, Y.tolist())
    np.testing.assert_array_equal(table.X, X)
    assert not table.encoding.named
    assert table.encoding.names == ["x0", "x1", "x2"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((spoilt(X, (4, 2), np.nan), Y), r'Column 2 of X .*NaN.* row 4 .*missing="impute"'),
        ((spoilt(X, (5, 1), -np.inf), Y), "Column 1 of X has an infinite value in row 5"),
        ((np.ma.masked_equal(X, X[7, 0]), Y), "Column 0 of X .*NaN.* row 7"),
        ((spoilt(X, (3, 1), "abc", object), Y), "Column 1 of X has the text 'abc' in row 3"),
        ((X, spoilt(Y, 6, np.nan)), "response 'y' .*NaN.* row 6"),
        ((X, spoilt(Y, 2, "two", object)), "y has the text 'two' in row 2"),
        ((X, Y[1:]), "X has 12 rows, but y has 11"),
        ((X, None), "requires y to be passed"),
        ((X, "price"), "X is not a data frame"),
        ((X, np.c_[Y, Y]), "2 responses"),
        ((X[:0], Y[:0]), "no rows"),
        ((X[:, :0], Y), r"0 feature\(s\)"),
        ((Y, Y), "Reshape your data"),
        (([[1, 2], [3]], [1, 2]), "differ in length"),
        ((X + 1j, Y), "Complex data not supported"),
        ((X, Y, spoilt(np.ones(12), 9, -1)), "sample_weight has the negative weight -1 in row 9"),
        ((X, Y, spoilt(np.ones(12), 8, np.nan)), "sample_weight .*NaN.* row 8"),
        ((X, Y, np.zeros(12)), "every weight is zero"),
        ((X, Y, np.ones(5)), "sample_weight has 5"),
        ((X, Y, None, [1, 2]), "groups has 2"),
        ((X, Y, None, ["a"] * 11 + [None]), "groups has no value in row 11"),
    ],
)
def test_bad_input_is_refused_by_name(arguments, message):
    with pytest.raises(ValueError, match=message):
        prepare(*arguments).refuse_non_finite()


def test_first_bad_row_is_found_beyond_the_first_block():
    tall = np.zeros((600_000, 2))
    tall[590_000, 0] = tall[580_000, 1] = np.inf
    with pytest.raises(ValueError, match=r"Column 1 .* row 580000"):
        prepare(tall, tall[:, 0] > 0).refuse_non_finite()


def test_only_the_inputs_may_be_sparse():
    with pytest.raises(TypeError, match="Only X may be sparse"):
        prepare(X, sparse.csr_array(Y[:, None]))


def test_shapes_of_responses():
    with pytest.warns(DataConversionWarning):
        assert prepare(X, Y[:, None]).one_response
    table = prepare(X, np.asfortranarray(X[:, :2]), several_responses=True)
    assert not table.one_response
    assert table.Y.flags.c_contiguous
    assert table.response_names == ["y0", "y1"]


def test_missing_value_gets_the_weighted_mean_and_an_indicator():
    lacking = np.array([[1, 5], [np.nan, 6], [4, 7]])
    table = prepare(lacking, [1, 2, 3], [2, 9, 1], missing="impute")
    np.testing.assert_allclose(table.X, [[1, 0, 5], [2, 1, 6], [4, 0, 7]])
    assert table.encoding.structure.missing.tolist() == [[0, 1]]
    assert table.encoding.structure.terms.tolist() == [0, 0, 1]
    assert np.isnan(lacking[1, 0])


def test_rows_without_a_response_leave_with_their_weights_and_groups():
    weights = spoilt(np.arange(1, 13), 1, np.nan)
    table = prepare(X, spoilt(Y, [1, 4], np.nan), weights, np.arange(12), lenient=True)
    kept = [0, 2, 3, *range(5, 12)]
    assert table.kept_rows.tolist() == table.groups.tolist() == kept
    np.testing.assert_array_equal(table.X, X[kept])
    np.testing.assert_array_equal(table.weights, weights[kept])
    assert "2 rows" in table.notes[0]


def test_errors_count_rows_as_the_user_gave_them():
    with pytest.raises(ValueError, match="infinite value in row 9"):
        prepare(spoilt(X, (9, 0), np.inf), spoilt(Y, [1, 4], np.nan), lenient=True)
