"""Each kind of term against an independent construction, and encodings that hold any of them."""

import json

import numpy as np
import pandas as pd
import patsy
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from shrinkpath.encoding import encoding as encoding_module
from shrinkpath.encoding.messages import UnseenLevelWarning
from shrinkpath.encoding.terms import distinct
from shrinkpath.encoding.terms.base import Rows, describe_term
from shrinkpath.encoding.terms.kinds import restore_terms
from shrinkpath.encoding.terms.learning import learn_terms
from shrinkpath.encoding.terms.number import Number
from shrinkpath.encoding.terms.poly import Poly
from shrinkpath.encoding.terms.product import Product
from shrinkpath.encoding.terms.spline import Spline
from shrinkpath.streaming.prepare import prepare

X = np.random.default_rng(0).gamma(2.0, size=200)


def rows_of(x, weights=None, positions=None):
    return Rows(np.asarray(x, dtype=float)[:, None], {}, {"x": 0}, weights, positions)


def learnt(term, x, weights=None):
    return learn_terms([term], lambda function, _: function(rows_of(x, weights)), False)[0]


def assert_same_span(found, expected):
    found, expected = (np.c_[np.ones(len(found)), columns] for columns in (found, expected))
    assert np.linalg.matrix_rank(found) == found.shape[1] == np.linalg.matrix_rank(expected)
    assert_allclose(found @ np.linalg.lstsq(found, expected)[0], expected, atol=1e-9)


@pytest.mark.parametrize("x", [X, X.round()], ids=["distinct", "tied"])
def test_spline_spans_the_natural_splines_of_patsy(x):
    found = learnt(Spline("x", 5), x).transform(rows_of(x))
    assert_same_span(found, patsy.dmatrix("cr(x, df=6) - 1", {"x": x}))


def test_spline_goes_on_straight_with_the_slope_at_each_end():
    spline = learnt(Spline("x"), X)
    for end, outward in ((X.min(), -1), (X.max(), 1)):
        inner, edge, near, far = spline.basis(end + outward * np.array([-1e-6, 0, 1, 1000]))
        assert_allclose(near - edge, (edge - inner) * 1e6, rtol=1e-5, atol=1e-8)
        assert_allclose(far - edge, (near - edge) * 1000)


def test_poly_is_the_weighted_orthonormal_basis():
    weights = np.arange(len(X)) % 4.0
    roots = np.sqrt(weights / weights.sum())[:, None]
    q, r = np.linalg.qr(roots * np.vander(X, 5, increasing=True))
    found = learnt(Poly("x", 4), X, weights).transform(rows_of(X))
    assert_allclose(roots * found, (q * np.sign(r.diagonal()))[:, 1:], atol=1e-10)


@pytest.mark.parametrize("x", [X + 1e9, np.append(X, 1e6), np.exp(2 * X)])
def test_poly_of_high_degree_stays_orthonormal(x):
    columns = np.c_[np.ones(len(x)), learnt(Poly("x", 15), x).transform(rows_of(x))]
    assert_allclose(columns.T @ columns / len(x), np.eye(16), atol=1e-10)


@pytest.mark.parametrize("term", [Spline("x", 5), Poly("x", 5)])
def test_few_values_give_few_columns_and_rounding_makes_no_new_value(term):
    assert learnt(term, [0.3, 0.1 + 0.2, 1.0, 2.0]).width == 2
    assert np.ptp(learnt(term, [7.0, 7.0]).transform(rows_of([7.0, 7.0]))) == 0


@pytest.mark.parametrize("term", [Spline("x", 5), Poly("x", 3)])
@pytest.mark.parametrize("most", [50, 1000])
def test_blocks_learn_what_all_rows_do(term, most, monkeypatch):
    monkeypatch.setattr(distinct, "MOST_DISTINCT", most)
    x = np.where(np.arange(len(X)) % 7, X.round(2), np.nan)

    def in_blocks(count):
        def reduce(function, combine):
            first, *others = np.array_split(np.arange(len(x)), count)
            total = function(rows_of(x[first], positions=first))
            for at in others:
                total = combine(total, function(rows_of(x[at], positions=at)))
            return total

        return learn_terms([term], reduce, imputes=True)[0].transform(rows_of(x))

    assert_allclose(in_blocks(3), in_blocks(1), atol=1e-12)
    assert_allclose(in_blocks(3)[0], in_blocks(1)[~np.isnan(x)].mean(axis=0), atol=1e-12)


@pytest.fixture
def extended():
    """A frame, and its encoding with further terms."""
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"x": X, "z": rng.normal(size=200), "f": rng.choice([*"abc"], 200)})
    frame["g"] = [f"g{row % 100}" for row in range(200)]
    frame.loc[[3, 8], "x"] = np.nan
    table = prepare(frame, np.arange(200), missing="impute")
    plain = table.encoding
    _, z, f, g = plain.terms
    spline = Spline("x", knots=np.array([0.0, 1.0, 5.0]))
    further = [Number(("log", "x")), spline, Product((spline, z)), Poly("z", 2)]
    further += [Product((f, spline), omitted=np.array([[1]])), Product((f, g))]
    rows = plain.rows(*plain.read(frame))
    terms = learn_terms([*plain.terms, *further], lambda function, _: function(rows), True)
    return frame, plain.with_terms(terms)


def test_an_encoding_holds_any_terms(extended):
    frame, encoding = extended
    found = pd.DataFrame(encoding.transform(frame), columns=encoding.names)
    assert encoding.inputs == ["x", "z", "f", "g"]
    assert [name for name in found if "missing" in name] == ["x[missing]"]
    assert_allclose(found["log(x)"], np.log(frame.x).fillna(np.log(frame.x).mean()))
    assert_allclose(found["spline(x)[2]:z"], found["spline(x)[2]"] * frame.z)
    assert_allclose(found["f[c]:spline(x)[1]"], found["spline(x)[1]"] * (frame.f == "c"))
    assert "f[b]:spline(x)[1]" not in found
    assert_array_equal(found["f[a]:g[g7]"], (frame.f == "a") & (frame.g == "g7"))
    filled, flags = encoding.structure.missing.T
    assert found.columns[filled].tolist() == ["x", "log(x)", "spline(x)[1]", "spline(x)[2]"]
    assert flags.tolist() == [1] * 4
    assert_array_equal(found.iloc[3, filled], encoding.fill_values)


def test_dense_sparse_combined_and_restored_columns_agree(extended, monkeypatch):
    frame, encoding = extended
    frame.loc[5, "f"] = frame.loc[[5, 6], "g"] = "new"
    frame.loc[9, "z"] = np.nan
    coef = np.random.default_rng(2).normal(size=(len(encoding.names), 2))
    saved = json.loads(json.dumps([describe_term(term) for term in encoding.terms]))
    restored = encoding.with_terms(restore_terms(saved, encoding.term_of_input))
    with pytest.warns(UnseenLevelWarning):
        dense = encoding.transform(frame)
        assert_array_equal(restored.transform(frame), dense)
        assert_allclose(encoding.combine(frame, coef), dense @ coef, atol=1e-12)
        monkeypatch.setattr(encoding_module, "_MOST_DENSE_CELLS", 0)
        stored = encoding.transform(frame)
    assert sparse.issparse(stored)
    assert_allclose(stored.toarray(), dense, atol=1e-15)
