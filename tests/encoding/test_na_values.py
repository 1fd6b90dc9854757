"""The user's own codes for a missing value act as NaN or null would."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from streams import messy

from shrinkpath.encoding.table import read_outcomes
from shrinkpath.streaming import blocks
from shrinkpath.streaming.prepare import prepare
from shrinkpath.tuning.fold_assignment import Folding

CODES = [-999, "Refused", -9.9]
CODED = {
    "count": [1, -999, 3, 5, 2],
    "single": np.float32([-9.9, 1, 2, 4, 3]),
    "spelt": ["1.5", "refused ", "-999.0", "2.5", "3"],
    "town": ["Bern", "REFUSED", "Chur", "Bern", "Chur"],
    "grade": [1.0, 2.0, -999.0, 1.0, 2.0],
    "y": [1.0, 2.0, 4.0, 3.0, -999.0],
}
BLANK = {
    "count": [1, None, 3, 5, 2],
    "single": np.float32([np.nan, 1, 2, 4, 3]),
    "spelt": ["1.5", None, None, "2.5", "3"],
    "town": ["Bern", None, "Chur", "Bern", "Chur"],
    "grade": [1.0, 2.0, None, 1.0, 2.0],
    "y": [1.0, 2.0, 4.0, 3.0, None],
}


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_codes_in_each_kind_of_column(frame):
    options = {"lenient": True, "categorical": "grade"}
    found = prepare(frame(CODED), "y", na_values=CODES, **options)
    expected = prepare(frame(BLANK), "y", **options)
    assert found.encoding.na_values == ("-999", "Refused", "-9.9")
    assert (found.encoding.names, found.notes) == (expected.encoding.names, expected.notes)
    assert_array_equal(found.X, expected.X)
    assert_array_equal(found.encoding.transform(frame(CODED))[:4], expected.X)
    assert np.isnan(read_outcomes(frame(CODED), "y", None, found.encoding)[0][4, 0])


def test_codes_in_arrays_which_stay_as_they_are():
    X, y = np.array([[1, 5], [-999, 6], [4, 7], [0, 0]]), [1, 2, 3, "refused"]
    table = prepare(X, y, na_values=CODES, lenient=True)
    assert_array_equal(table.X, [[1, 0, 5], [2.5, 1, 6], [4, 0, 7]])
    assert X[1, 0] == -999
    with pytest.raises(ValueError, match=r"Column 0 of X has a missing value .* row 1"):
        prepare(X, np.arange(4), na_values=-999).refuse_non_finite()
    with pytest.raises(ValueError, match="Column 0 of X has a missing value"):
        prepare(X[2:], [1, 2], na_values=-999).encoding.combine(X, np.ones(2))
    with pytest.raises(ValueError, match="sparse matrix cannot hold missing"):
        prepare(sparse.csr_array(X), np.arange(4), na_values=-999)
    with pytest.raises(ValueError, match="takes text or numbers"):
        prepare(X, y, na_values={"a": 1})


def test_codes_in_a_stream(monkeypatch):
    monkeypatch.setattr(blocks, "MOST_COLLECTED_CELLS", 0)
    monkeypatch.setattr(blocks, "BLOCK_CELLS", 19_000)
    blank = messy().select("a", "d", "town", y="c")
    coded = blank.fill_nan(-999).with_columns(pl.col("town").replace("NA", "refused"))
    found = prepare(coded.lazy(), "y", na_values=CODES, lenient=True, folding=Folding())
    expected = prepare(blank, "y", lenient=True)
    assert found.encoding.names == expected.encoding.names
    assert_allclose(found.stream.folds[0].mean[:-1], expected.X.mean(axis=0))
