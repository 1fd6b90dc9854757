"""Each format gives the table that was stored in it, or a message that names the cause."""

import decimal
import io
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from shrinkpath.io import pieces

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
