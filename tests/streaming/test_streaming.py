"""Memory maps and lazy frames give what the same rows give in memory."""

import tracemalloc

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from streams import N, assert_close, assert_same_comparison, assert_same_model, messy, numbers

import shrinkpath as sp
from shrinkpath.analysis.registry import METHODS
from shrinkpath.encoding.messages import UnseenLevelWarning
from shrinkpath.streaming import blocks
from shrinkpath.streaming.prepare import prepare
from shrinkpath.tuning.fold_assignment import Folding

FEW = ["least-squares", "lasso", "forward-stepwise"]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "MOST_COLLECTED_CELLS", 0)
    monkeypatch.setattr(blocks, "BLOCK_CELLS", 19_000)


@pytest.fixture
def passes(monkeypatch):
    """Gains an item for each whole pass over a stream."""
    made, reduce = [], blocks._Local.reduce
    monkeypatch.setattr(blocks._Local, "reduce", lambda *args: (reduce(*args), made.append(1))[0])
    return made


def mapped(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


@pytest.mark.parametrize("method", METHODS)
def test_every_method_takes_one_pass(method, tmp_path, passes):
    X, y = numbers()
    assert_same_model(METHODS[method]().fit(mapped(X, tmp_path), y), METHODS[method]().fit(X, y))
    assert len(passes) == 1 + method.startswith("additive")  # it goes back for a sample of rows


def test_compare_takes_one_pass_over_plain_numbers(passes):
    X, y = numbers()
    frame = pl.DataFrame(X).with_columns(y=y)
    assert_same_comparison(sp.compare(frame.lazy(), "y", FEW), sp.compare(frame, "y", FEW))
    assert len(passes) == 1


@pytest.mark.parametrize(("cells", "groups"), [(19_000, None), (70_001, None), (40_000, "site")])
def test_text_missing_values_weights_and_groups_at_any_block_size(cells, groups, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_CELLS", cells)
    frame, options = messy(), {"sample_weight": "w", "groups": groups, "cv": 4, "random_state": 3}
    found = sp.compare(frame.lazy(), "y", FEW, **options)
    assert_same_comparison(found, sp.compare(frame, "y", FEW, **options))
    assert {"town[Zug]", "d[missing]", "code[2]", "spelt"} <= set(found.best().coef_names_)


def test_least_squares_matches_numpy_with_weights_and_two_responses(tmp_path):
    X, y = numbers()
    X, Y, weights = X.astype(np.float32), np.c_[y, y**2], np.arange(N) % 3 / 2
    model = sp.LeastSquares().fit(mapped(X, tmp_path), Y, weights)
    roots, centred = np.sqrt(weights)[:, None], X.astype(float) - [0, 0, 0, 1000, 0]
    expected = np.linalg.lstsq(np.c_[np.ones(N), centred] * roots, Y * roots)[0]
    assert_close(model.coef_.T, expected[1:])
    assert_close(model.aic_, sp.LeastSquares().fit(X, Y, weights).aic_)


@pytest.mark.parametrize("model", [sp.LeastSquares(), sp.Ridge(), sp.Lasso()], ids=repr)
def test_ill_conditioned_columns_take_the_qr_route(model, tmp_path, passes):
    X, y = numbers(noise=1e-9 if isinstance(model, sp.LeastSquares) else 1e-4)
    assert_same_model(model.fit(mapped(X, tmp_path), y), type(model)().fit(X, y))
    assert len(passes) > 1


def test_a_path_and_its_predictions(tmp_path):
    X, y = numbers()
    found, expected = sp.LAR().path(mapped(X, tmp_path), y), sp.LAR().path(X, y)
    assert_close(found.coef, expected.coef)
    assert_close(found.predict(mapped(X, tmp_path)), X @ found.coef.T + found.intercept)


def test_a_factor_with_hundreds_of_levels_and_a_column_of_names(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_CELLS", 60_000)
    X, y = numbers()
    rows = pl.int_range(N)
    frame = pl.DataFrame(X[:, :2]).with_columns(y=y, shop="s" + (rows // 70).cast(pl.String))
    named = frame.with_columns(name="n" + rows.cast(pl.String)).lazy()
    found, expected = (sp.compare(data, "y", ["least-squares"], cv=3) for data in (named, frame))
    assert_close(found.fold_errors, expected.fold_errors)
    assert "Left out 'name': it has over 1,000 levels." in found.notes


def test_few_rows_with_a_response_are_gathered():
    frame = messy().with_columns(y=pl.when(pl.int_range(N) % 100 == 1).then("y")).drop("spelt")
    found, expected = (sp.compare(data, "y", FEW[:2], cv=3) for data in (frame.lazy(), frame))
    assert_close(found.fold_errors, expected.fold_errors)
    assert (found.residuals.rows == expected.residuals.rows).all()


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("b", np.nan, "'b' has a missing value"),
        ("b", np.inf, "'b' has an infinite value"),
        ("y", np.nan, "response 'y' has a missing"),
        ("w", -1.0, "'w' has the negative weight"),
        ("spelt", "oops", "'spelt' should hold numbers, but has 'oops'"),
        ("code", "oops", "'code' should hold numbers, but has 'oops'"),
    ],
)
def test_a_bad_cell_in_the_last_block_is_named(column, value, message):
    frame = messy().select("a", "b", "spelt", "code", "w", y="c")
    frame[N - 2, column] = value
    with pytest.raises(ValueError, match=f"{message}.* row {N - 2} "):
        sp.Ridge().fit(frame.lazy(), "y", "w")


def test_arguments_of_another_length_or_range_are_refused(tmp_path):
    X, y = numbers()
    with pytest.raises(ValueError, match=f"X has {N} rows, but y has {N + 1}"):
        sp.Ridge().fit(mapped(X, tmp_path), np.append(y, 0.0))
    with pytest.raises(ValueError, match="'x0' are too large"):
        sp.Ridge().fit(mapped(X * 1e200, tmp_path), y)


def test_what_needs_rows_gets_them_or_is_skipped():
    X, y = numbers()
    frame = pl.DataFrame(X).with_columns(y=y)
    assert_same_model(*(sp.Ridge(criterion="loo").fit(data, "y") for data in (frame.lazy(), frame)))
    result = sp.compare(frame.lazy(), "y", [sp.Ridge(criterion="loo"), "lasso"])
    assert "need the rows" in result.skipped["ridge"]


def test_predictions_report_unseen_levels_once():
    frame = messy().select("a", "town", y="c")
    model = sp.Ridge(alpha=1.0).fit(frame.filter(town="Bern").vstack(frame[-3:]), "y")
    with pytest.warns(UnseenLevelWarning) as caught:
        found = model.predict(frame.lazy())
    assert len(caught) == 1
    assert f"({frame.height - model.n_samples_:,} rows)" in str(caught[0].message)
    with pytest.warns(UnseenLevelWarning):
        assert_close(found, model.predict(frame))


def test_memory_does_not_grow_with_the_rows(tmp_path):
    def peak(n):
        X, y = numbers(n)
        X = mapped(X, tmp_path)
        tracemalloc.start()
        try:
            sp.Ridge(missing="impute").fit(X, y)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(2 * N)  # loads the kernels
    assert peak(20 * N) < 1.2 * peak(2 * N)


FORMULA = "y ~ spline(d) * town + poly(a, 3) + log(row) + b:c + C(code, ref=2)"


@pytest.mark.parametrize("library", ["polars", "dask"])
def test_a_formula_gives_what_it_gives_in_memory(library):
    frame = messy()
    lazy = frame.lazy() if library == "polars" else dd.from_pandas(frame.to_pandas(), 3)
    options = {"formula": FORMULA, "lenient": True, "folding": Folding(4)}
    found, expected = (prepare(data, None, "w", **options) for data in (lazy, frame))
    assert found.stream is not None
    found, expected = (sp.Ridge(cv=4).fit_table(table) for table in (found, expected))
    assert_same_model(found, expected)
    assert_close(np.asarray(found.predict(lazy)), expected.predict(frame))


def test_a_formula_names_the_row_of_a_stream():
    formula = f"y ~ log({N + 5} - row)"
    with pytest.raises(ValueError, match=f"is 0 in row {N - 2} "):
        prepare(messy().lazy(), formula=formula, lenient=True, folding=Folding())


@pytest.mark.parametrize("lazy", [False, True])
def test_many_levels_and_a_missing_value_stay_sparse(lazy, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_CELLS", 200_000)
    x = np.append(np.nan, np.arange(99_999.0))
    frame = pl.DataFrame({"x": x, "shop": np.arange(100_000) % 43_000, "y": 1.0})
    options = {"categorical": "shop", "missing": "impute", "folding": Folding(10)}
    tracemalloc.start()
    try:
        table = prepare(frame.lazy() if lazy else frame, "y", **options)
        with pytest.warns(UnseenLevelWarning):
            unseen = table.encoding.combine(frame.with_columns(shop=-1), np.ones(43_002))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (table.X.shape, table.X.nnz) == ((100_000, 43_002), 200_000)
    assert_close(unseen[1:], x[1:] + 1)
    assert peak < 60e6


@pytest.mark.parametrize("early", [None, 0.0, np.nan])
def test_finding_the_family_takes_no_reading_of_its_own_unless_the_first_block_is_unclear(
    early, monkeypatch
):
    X, y = numbers()
    y[:4000] = y[:4000] if early is None else early
    frame, begun, reduce = pl.DataFrame(X).with_columns(y=y), [], blocks._Local.reduce
    monkeypatch.setattr(blocks._Local, "reduce", lambda *args: (begun.append(1), reduce(*args))[1])
    assert_same_comparison(*(sp.compare(rows, "y", "ridge") for rows in (frame.lazy(), frame)))
    assert len(begun) == (1 if early is None else 3)


@pytest.mark.parametrize("values", [[0, 1], ["a", "b"], ["a", "b", "c"], [0, 1, 2], [7]])
def test_a_sorted_response_suggests_the_family_that_it_does_in_memory(values):
    y = np.array(values)[np.arange(N) * len(values) // N]
    frame = pl.DataFrame(numbers()[0]).with_columns(y=y)
    how = {"family": "auto", "folding": Folding(3), "rereads": lambda: True}
    expected = prepare(frame, "y", **how)
    for rows in frame.lazy(), dd.from_pandas(frame.to_pandas(), 5):
        found = prepare(rows, "y", **how)
        assert found.stream is not None and found.family == expected.family
        np.testing.assert_array_equal(found.classes, expected.classes)


def with_copies(n_copies, n_columns=24):
    """Few enough rows for each column that a copy would matter. The response has ties."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((N - n_copies, n_columns))
    frame = pl.DataFrame(X).with_columns(y=np.round(X[:, 0] + rng.standard_normal(len(X)), 1))
    return pl.concat((frame, frame[:n_copies]))


VARIANTS = {
    "plain": lambda frame: frame,
    "row counter": lambda frame: frame.with_row_index("row"),
    "text and missing values": lambda frame: frame.with_columns(
        kind=(pl.col("column_1") > 0).cast(pl.String) + "x",
        column_2=pl.when(pl.col("column_2") < 2).then("column_2"),
        y=pl.when(pl.col("column_3") < 2).then("y"),
    ),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_copies_are_held_out_together_as_in_memory(variant, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_CELLS", 150_000)
    frame = VARIANTS[variant](with_copies(3000))
    found, expected = (sp.compare(rows, "y", "ridge", cv=4) for rows in (frame.lazy(), frame))
    assert_same_comparison(found, expected)
    assert found.validation == "groups" and found.checks[0].kind == "duplicates"
    assert found.checks[0] == expected.checks[0]


def test_copies_are_held_out_together_in_rows_of_no_fixed_order():
    frame = with_copies(N // 2)
    rows = frame.lazy().map_batches(lambda rows: rows.sample(fraction=1, shuffle=True))
    assert_same_model(sp.Ridge().fit(rows, "y"), sp.Ridge().fit(frame, "y"))


def test_ruling_out_copies_takes_no_pass(passes):
    frame = with_copies(0)
    assert_same_model(sp.Ridge().fit(frame.lazy(), "y"), sp.Ridge().fit(frame, "y"))
    assert len(passes) == 1
