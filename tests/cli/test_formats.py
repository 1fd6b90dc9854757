"""Each format gives the table that was stored in it, or a message that names the cause."""

import bz2
import datetime
import decimal
import gzip
import io
import lzma
import pickle
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import xlsxwriter

from shrinkpath.io import archives, pieces
from shrinkpath.io.formats import read_sheet
from shrinkpath.io.interpret import Selection
from shrinkpath.io.sheet import ReadOptions

X = np.arange(12.0) ** 2
LINE = pl.DataFrame({"x": X, "y": 1 + 2 * X})


def write(frame, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    frame.write_parquet(path)


def test_folders_above_the_named_one_give_no_column(fitted, mode):
    write(LINE, "y=7/x=1/g=3/rows/p.parquet")
    assert fitted(f"y=7/x=1/g=3/rows {mode}")["coefficients"] == pytest.approx({"x": 2})


def test_a_subfolder_never_replaces_a_stored_column(fitted, mode):
    write(LINE, "rows/x=1/p.parquet")
    assert fitted(f"rows {mode}")["coefficients"] == pytest.approx({"x": 2})


def test_a_linked_file_keeps_the_column_of_its_folder(fitted, mode):
    write(LINE, "elsewhere/g=z/p.parquet")
    write(LINE.with_columns(pl.col("y") + 5), "rows/g=b%20c/k=1/p.parquet")
    write(LINE.with_columns(pl.col("y") + 11), "rows/g=b%20c/k=3/p.parquet")
    Path("rows/g=a/k=0").mkdir(parents=True)
    Path("rows/g=a/k=0/p.parquet").symlink_to(Path("elsewhere/g=z/p.parquet").resolve())
    b = fitted(f"rows {mode}")["coefficients"]
    assert (b["x"], b["k"], b["g[b c]"] - b["g[a]"]) == pytest.approx((2, 3, 2))


def test_types_may_differ_among_the_files_of_a_folder(run, fitted, mode):
    write(LINE.cast(pl.Int32), "rows/a.parquet")
    write(pl.DataFrame({"y": [2.0, 4.0], "x": [0.5, 1.5]}), "rows/b.parquet")
    write(pl.DataFrame({"x": [None], "y": [3]}), "rows/c.parquet")
    found = fitted(f"rows {mode}")
    assert (found["rows"], found["coefficients"]["x"]) == pytest.approx((15, 2))
    write(LINE.cast(pl.Int32).cast({"x": pl.Date}), "rows/d.parquet")
    assert "'x' is stored as Date and" in run(f"fit rows --target y {mode}", status=1).stderr


def from_pandas(values):
    return pa.Table.from_pandas(pd.DataFrame({"c": values}))["c"]


ODD_TYPES = {
    "months": (from_pandas(pd.period_range("2020-03", periods=12, freq="M")), "2020-03-01"),
    "days": (from_pandas(pd.period_range("2020-03-05", periods=12, freq="D")), "2020-03-05"),
    "interval": (from_pandas(pd.IntervalIndex.from_tuples([(0, 1), (1, 2)] * 6)), "0 to 1"),
    "json": (pa.array([f"[{i}]" for i in range(12)], pa.json_()), "[0]"),
    "offset": (pa.array(range(12), pa.timestamp("s", "+05:30")), "1970-01-01T00:00:00"),
}


@pytest.mark.parametrize("kind", ODD_TYPES)
def test_parquet_types_that_polars_only_half_knows(run, fitted, mode, kind):
    column, first = ODD_TYPES[kind]
    pq.write_table(LINE.to_arrow().append_column("c", column), "t.parquet")
    b = fitted(f"t.parquet {mode} --save m.json")["coefficients"]
    assert b["x"] == pytest.approx(2)
    assert "c" not in b
    copied = run(f"predict m.json t.parquet --copy c {mode}").stdout
    assert copied.splitlines()[1].startswith(first)


def test_a_decimal_too_long_to_read_is_named_and_can_be_dropped(run, fitted, mode):
    column = pa.array([decimal.Decimal("1.5")] * 12, pa.decimal256(50, 2))
    pq.write_table(LINE.to_arrow().append_column("c", column), "t.parquet")
    assert "type of 'c'" in run(f"fit t.parquet --target y {mode}", status=1).stderr
    assert fitted(f"t.parquet --drop c {mode}")["coefficients"] == pytest.approx({"x": 2})


def workbook(rows):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            for place, cell in enumerate(row):
                if cell == "#REF!":
                    sheet.write_formula(number, place, "=A1", None, cell)
                else:
                    sheet.write(number, place, cell)
    return stream.getvalue()


def test_a_stray_cell_far_from_the_table_is_refused_before_it_takes_memory(run):
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["x", "y"])
        sheet.write("XFD1048576", 1)
    assert "spans 17,179,869,184 cells" in run("fit t.xlsx --target y", status=1).stderr


def test_new_error_values_of_excel_are_missing(fitted):
    old = zipfile.ZipFile(io.BytesIO(workbook([LINE.columns, ("#REF!", 3), *LINE.rows()])))
    with zipfile.ZipFile("t.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"#REF!", b"#SPILL!"))
    b = fitted("t.xlsx")["coefficients"]
    assert list(b) == ["x", "x[missing]"]
    assert b["x"] == pytest.approx(2)


@pytest.mark.parametrize("name", ["año", "Größe", "coût €", "høyde", "ação"])
def test_windows_1252(fitted, mode, name):
    Path("t.csv").write_text(LINE.rename({"x": name}).write_csv(), encoding="cp1252")
    assert fitted(f"t.csv {mode}")["coefficients"] == pytest.approx({name: 2})


@pytest.mark.parametrize("cell", ["€3 x", "±x", "charset=cp1252 ñ"])
def test_valid_utf_8_is_never_taken_for_windows_1252(fitted, cell):
    LINE.with_columns(c=pl.Series(["$1 a b", cell] * 6)).write_csv("t.csv")
    assert f"c[{cell}]" in fitted("t.csv --categorical c")["coefficients"]


def test_windows_1252_that_shows_only_in_a_late_block(fitted, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 2**10)
    towns = ["Lugo"] * 300 + ["Coruña"] * 60 + ["Lugo"] * 600
    frame = pl.concat([LINE] * 80).with_columns(town=pl.Series(towns))
    Path("t.csv").write_text(frame.write_csv(), encoding="cp1252")
    whole, streamed = fitted("t.csv"), fitted("t.csv --stream")
    assert "town[Coruña]" in streamed["coefficients"]
    assert streamed["notes"] == whole["notes"]


@pytest.mark.parametrize(
    "arguments",
    [
        "t.parquet --encoding cp1252",
        "t.parquet --decimal comma",
        "t.parquet --sheet a",
        "t.xlsx --encoding cp1252",
        "t.csv --sheet a",
        "rows --sheet a",
    ],
)
def test_an_option_that_does_not_apply_is_refused(run, arguments):
    for path in "t.parquet", "rows/t.parquet":
        write(LINE, path)
    LINE.write_csv("t.csv")
    Path("t.xlsx").write_bytes(workbook([LINE.columns, *LINE.rows()]))
    message = run(f"fit {arguments} --target y", status=1).stderr
    assert f"{arguments.split()[1]} does not apply" in message


@pytest.mark.parametrize(
    ("suffix", "first"),
    [("dta", "sepallength"), ("sav", "Sepal.Length"), ("sas7bdat", "Sepal_Length")],
)
def test_iris_as_the_statistical_packages_save_it(fitted, shared, suffix, first):
    found = fitted(str(shared / f"data/formats/iris.{suffix}"), target=first)
    b = list(found["coefficients"].values())
    # R's lm(Sepal.Length ~ ., iris)
    expected = [0.49589, 0.82924, -0.31516, -0.72356, -1.02350]
    assert [*b[:3], b[4] - b[3], b[5] - b[3]] == pytest.approx(expected, abs=1e-5)
    assert "[setosa]" in list(found["coefficients"])[3]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("labelled-num-na.sav", ["This is one", None]),
        ("labelled-str.sav", ["Male", "Female"]),
        ("tagged-na-int.dta", [1, 2, 3, 4, 5, None, None, None]),
        ("umlauts.sav", [f"the {letter} umlaut" for letter in "äüäö"]),
        ("types.dta", [float(np.float32(3.14)), 7]),
        ("datetime.sas7bdat", [datetime.datetime(2015, 2, 2, 14, 42, 12)]),
    ],
)
def test_labels_and_declared_missing_values(shared, name, expected):
    sheet = read_sheet(shared / "data/formats" / name, ReadOptions())
    frame, _ = Selection(sheet.cells.columns).read_whole(sheet)
    assert frame.to_series().to_list()[: len(expected)] == expected


def test_labels_make_levels_but_leave_scales_and_responses_as_numbers(run, fitted):
    group, scale = np.tile([1.0, 2, 8], 4), np.r_[np.arange(11.0) % 5, 50]
    y = 3 * (group == 2) + scale
    pyreadstat.write_sav(
        pd.DataFrame({"group": group, "scale": scale, "y": y}),
        "t.sav",
        variable_value_labels={
            "group": {1: "NA", 2: "EU", 8: "refused"},
            "scale": {0: "low", 4: "high"},
            "y": {value: f"grade {value}" for value in y.tolist()},
        },
        missing_ranges={"scale": [50]},
    )
    b = fitted("t.sav --na-values 8 --save m.json")["coefficients"]
    assert {"group[missing]", "scale[missing]"} < b.keys()
    assert (b["scale"], b["group[EU]"] - b["group[NA]"]) == pytest.approx((1, 3))
    found = pl.read_csv(run("predict m.json t.sav").stdout.encode())
    assert found["prediction"].to_numpy() == pytest.approx(y)


def zipped(method=zipfile.ZIP_DEFLATED, **members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def stored(write):
    stream = io.BytesIO()
    write(stream)
    return stream.getvalue()


CSV = LINE.write_csv().encode()
READ = {
    "JSON lines": LINE.write_ndjson().encode(),
    "JSON with a mark": b"\xef\xbb\xbf " + LINE.write_json().encode(),
    "gzipped JSON": gzip.compress(LINE.write_json().encode()),
    "gzipped Parquet": gzip.compress(stored(LINE.write_parquet)),
    "gzipped workbook": gzip.compress(workbook([LINE.columns, *LINE.rows()])),
    "Feather of pandas": stored(LINE.to_pandas().to_feather),
    "old Stata": stored(lambda file: LINE.to_pandas().to_stata(file, write_index=False)),
    "zip from a Mac": zipped(**{"d/t.csv": CSV, "__MACOSX/d/._t.csv": b"\0", "README.txt": "Hi"}),
    "zip of a workbook": zipped(t=workbook([LINE.columns, *LINE.rows()])),
}


@pytest.mark.parametrize("kind", READ)
def test_the_content_tells_the_format(run, fitted, mode, kind):
    Path("t").write_bytes(READ[kind])
    assert fitted(f"t {mode}")["coefficients"] == pytest.approx({"x": 2})
    run(f"fit - --target y --method least-squares {mode}", stdin=READ[kind])


@pytest.mark.parametrize("write", [pyreadstat.write_xport, pyreadstat.write_por])
def test_transport_files(fitted, write):
    write(LINE.to_pandas().rename(columns=str.upper), "t")
    assert fitted("t")["coefficients"] == pytest.approx({"X": 2})


@pytest.mark.parametrize("name", ["PAR1", "ORC", "BZh", "X"])
def test_a_name_is_no_signature(fitted, name):
    LINE.rename({"x": name}).write_csv("t.csv")
    assert fitted("t.csv")["coefficients"] == pytest.approx({name: 2})


REFUSED = {
    "bzip2": bz2.compress(CSV),
    "xz": lzma.compress(CSV),
    "NumPy": stored(lambda file: np.save(file, X)),
    "pickle": pickle.dumps(X),
    "R data": gzip.compress(b"X\n\0\0\0\3"),
    "HTML": LINE.to_pandas().to_html().encode(),
    "ARFF": b"% a comment\n\n@RELATION line\n",
    "Word": zipped(**{"word/document.xml": ""}),
    "one table, but this has 'a', 'b'": zipped(a=CSV, b=CSV),
    "another archive": zipped(a=zipped(b=CSV)),
    "unusual compression": zipped(zipfile.ZIP_BZIP2, a=CSV),
    "one nested object": LINE.to_pandas().to_json().encode(),
    "cannot be read as a table": LINE.write_json().encode()[:-9],
    "Feather file is damaged": stored(LINE.write_ipc)[:-9],
    "file is damaged, or": READ["old Stata"][:200],
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_is_not_read_is_named(run, cause):
    Path("t").write_bytes(REFUSED[cause])
    assert cause in run("fit t --target y", status=1).stderr


@pytest.mark.parametrize("kind", ["gzip", "zip", "workbook"])
def test_expansion_past_the_limit_is_refused_before_it_takes_memory(run, mode, monkeypatch, kind):
    monkeypatch.setattr(archives, "_ALWAYS_ALLOWED", 2**20)
    rows = b"x,y\n" + b"1,2\n" * 2**23
    name = "xl/workbook.xml" if kind == "workbook" else "t.csv"
    Path("t").write_bytes(gzip.compress(rows) if kind == "gzip" else zipped(**{name: rows}))
    run("fit absent.csv --target y", status=1)  # so that no import is counted
    tracemalloc.start()
    try:
        assert "200 times its size" in run(f"fit t --target y {mode}", status=1).stderr
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < len(rows)
