"""A file means the same whether it is read in blocks or whole."""

import gzip
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from streams import N, assert_close, messy

import shrinkpath as sp
from shrinkpath.design.stream import StreamedSample
from shrinkpath.io import archives, pieces
from shrinkpath.streaming import blocks

FIT = "--target y --method ridge --cv 3 --json"


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 2**17)
    monkeypatch.setattr(blocks, "BLOCK_CELLS", 50_000)


@pytest.fixture(scope="module")
def frame():
    return messy().select("a", "d", "town", "w", "site", "y").with_columns(pl.col(float).round(3))


def assert_same_fit(run, first, second):
    found, expected = (json.loads(run(f"fit {line} {FIT}").stdout) for line in (first, second))
    assert list(found["coefficients"]) == list(expected["coefficients"])
    assert (found["rows"], found["notes"]) == (expected["rows"], expected["notes"])
    for key in "alpha", "intercept":
        assert_close(found[key], expected[key])
    assert_close(*(list(result["coefficients"].values()) for result in (found, expected)))
    return found


def late(frame, name, early, value):
    """With a column that changes in the last rows."""
    return frame.with_columns(pl.Series(name, [early] * (N - 40) + [value] * 40, dtype=pl.String))


def with_totals(frame):
    return f"{frame.write_csv()}{frame['a'].sum()},,Total,{frame['w'].sum()},,1e6\n"


REWRITES = {
    "semicolons": lambda f: f.write_csv(separator=";", decimal_comma=True),
    "title and blanks": lambda f: "Survey\n\n" + f.write_csv() + "\n\n",
    "blank rows and CRLF": lambda f: f.write_csv().replace("5\n", "5\n\n").replace("\n", "\r\n"),
    "line ends in cells": lambda f: f.with_columns(pl.col("site") + '\n"x"\n').write_csv(),
    "late text": lambda f: late(f, "remark", None, "damp").write_csv(),
    "late numbers": lambda f: late(f, "extra", None, "1,234.5").write_csv(),
    "late spelling": lambda f: (
        late(f, "kind", "flat", "FLAT")
        .with_columns(kind=pl.when(pl.col("a") > 1).then(pl.lit("villa")).otherwise("kind"))
        .write_csv()
    ),
    "totals": with_totals,
}


@pytest.mark.parametrize("rewrite", REWRITES)
def test_a_text_file(run, frame, rewrite):
    Path("rows.csv").write_bytes(REWRITES[rewrite](frame).encode())
    found = assert_same_fit(run, "rows.csv --stream", "rows.csv --no-stream")
    assert found["rows"] == frame["y"].is_not_nan().sum()


def test_gzip_and_parquet_with_every_role(run, frame):
    frame = frame.with_columns(pl.col("y").exp())
    Path("rows.gz").write_bytes(gzip.compress(frame.write_csv().encode(), 1))
    frame.write_parquet("rows.parquet", row_group_size=3000)
    for file in "rows.gz", "rows.parquet":
        line = f"{file} --weights w --groups site --categorical town --drop a --log-target"
        assert_same_fit(run, f"{line} --stream", line)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_folder_is_its_files_end_to_end(run, frame, suffix):
    Path("parts").mkdir()
    Path("parts/_SUCCESS").touch()
    for name, rows in {"parts/a": frame[:700], "parts/b": frame[700:], "all": frame}.items():
        getattr(rows, f"write_{suffix}")(f"{name}.{suffix}")
    assert_same_fit(run, "parts --stream", f"all.{suffix}")
    assert_same_fit(run, "parts", f"all.{suffix}")
    getattr(frame[:9].drop("w"), f"write_{suffix}")(f"parts/c.{suffix}")
    for option in "", "--stream":
        assert "columns" in run(f"fit parts {FIT} {option}", status=1).stderr


@pytest.mark.parametrize(
    ("early", "value", "message"),
    [
        ("1", "one", f"'extra' should hold numbers, but has 'one' in row {N - 38}."),
        ("1", "inf", f"'extra' has an infinite value in row {N - 38}."),
        ("1", "1,234", f"'extra' has '1,234' in row {N - 38}."),
    ],
)
def test_a_late_fault_is_named_by_its_row(run, frame, early, value, message):
    late(frame.select(pl.col("y").fill_nan(0).cast(int)), "extra", early, value).write_csv("r.csv")
    for option in "--stream", "--no-stream":
        assert message in run(f"fit r.csv {FIT} {option}", status=1).stderr


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ("5%", "5", "both percentages and plain numbers"),
        ("true", "7", "both plain numbers and truth values"),
        ("1.234", "1,5", "both decimal commas and decimal points"),
    ],
)
def test_pieces_that_disagree_are_refused(run, first, second, cause):
    Path("parts").mkdir()
    for name, cell in ("a", first), ("b", second):
        Path(f"parts/{name}.tsv").write_text("x\ty\n" + f"{cell}\t1\n" * 20)
    assert cause in run(f"fit parts {FIT} --stream", status=1).stderr


def test_what_cannot_be_streamed_is_read_whole_if_it_fits(run, frame, monkeypatch):
    monkeypatch.setattr(pieces, "MOST_COLLECTED_BYTES", 0)
    frame.write_csv("plain.csv")
    Path("wide.csv").write_text(frame.write_csv(), encoding="utf-16")
    assert "UTF-8" in run(f"fit wide.csv {FIT} --stream", status=1).stderr
    assert_same_fit(run, "wide.csv", "plain.csv")
    monkeypatch.setattr(archives, "MEMORY_PER_BYTE", 1e12)
    assert "blocks failed" in run(f"fit wide.csv {FIT}", status=1).stderr
    assert "need the rows" in run(f"fit plain.csv {FIT} --criterion loo", status=1).stderr
    run(f"fit plain.csv {FIT}")


def test_a_report_says_why_it_has_no_residuals(run, frame):
    frame.write_parquet("rows.parquet")
    run("compare rows.parquet --target y --method least-squares --stream --report r.html")
    assert "read in blocks" in Path("r.html").read_text(encoding="utf-8")


def test_predictions(run, frame):
    frame.filter(pl.col("town") != "Chur").write_csv("train.csv")
    frame.write_csv("new.csv")
    run("fit train.csv --target y --method least-squares --save m.json")
    line = "predict m.json new.csv --copy site --interval 0.9"
    whole, streamed = run(line), run(f"{line} --stream")
    assert streamed.stderr == whole.stderr
    assert f"({(frame['town'] == 'Chur').sum():,} rows)" in streamed.stderr
    run(f"{line} --stream -o out.parquet")
    expected = pl.read_csv(whole.stdout.encode())
    for found in pl.read_csv(streamed.stdout.encode()), pl.read_parquet("out.parquet"):
        assert found["site"].equals(frame["site"])
        assert_close(*(each.drop("site", "flag").to_numpy() for each in (found, expected)))

    frame.with_columns(a=np.r_[np.zeros(N - 1), np.inf]).write_csv("new.csv")
    before = Path("out.parquet").read_bytes()
    for output in "", "-o out.parquet":
        failed = run(f"{line} --stream {output}", status=1)
        assert f"row {N + 1}" in failed.stderr
        assert not failed.stdout
    assert Path("out.parquet").read_bytes() == before


@pytest.mark.parametrize("option", ["--stream", "--no-stream"])
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_names_that_polars_takes_for_patterns(run, houses, option, suffix):
    money = pl.format("${}", pl.col("area"))
    frame = houses.select("town", "age", "w", y="price", area=money, site=pl.col("name"))
    getattr(frame, f"write_{suffix}")(f"plain.{suffix}")
    frame.columns = ["^t.*$", "*", "^w$", "y", "^a|b$", "^s$"]
    getattr(frame, f"write_{suffix}")(f"odd.{suffix}")
    run(f"fit plain.{suffix} {FIT} --weights w --groups site --save plain.json")
    run(f"fit odd.{suffix} {FIT} --weights ^w$ --groups ^s$ --save odd.json {option}")
    found = run(f"predict odd.json odd.{suffix} --copy ^t.*$ {option}").stdout.encode()
    expected = run(f"predict plain.json plain.{suffix}").stdout.encode()
    assert_close(pl.read_csv(found)["prediction"], pl.read_csv(expected)["prediction"])


@pytest.mark.parametrize(
    ("file", "options"),
    [
        ("rows.csv", "--target kind"),
        ("rows.parquet", "--target grade --drop kind"),
        ("rows.parquet", "--target count --family poisson --exposure years"),
    ],
)
def test_other_losses_are_fitted_in_blocks(run, frame, file, options):
    rng, y = np.random.default_rng(0), frame["y"].fill_nan(0).to_numpy()
    kind, grade = (
        np.where(y > 0, "yes", "no"),
        np.array(["low", "mid", "top"])[np.digitize(y, [-1, 1])],
    )
    for labels in kind, grade:  # the first blocks spell them otherwise
        labels[:9000] = np.char.upper(labels[:9000])
    columns = {"kind": kind, "grade": grade, "count": rng.poisson(1 + (y > 0))}
    rows = frame.select("a", "d", "town").with_columns(years=rng.uniform(1, 2, N), **columns)
    rows = rows.drop("grade") if "csv" in file else rows
    getattr(rows, f"write_{file[5:]}")(file)
    line = f"fit {file} {options} --method lasso --alpha 0.01 --report r.html --save m.json"
    models = []
    for how in "--stream", "--no-stream":
        run(f"{line} {how}")
        models.append(sp.load("m.json"))
    found, expected = models
    assert (found.family_, found.n_samples_) == (expected.family_, expected.n_samples_)
    np.testing.assert_array_equal(*(getattr(model, "classes_", 0) for model in models))
    np.testing.assert_allclose(found.coef_, expected.coef_, atol=1e-6)


def test_other_losses_take_many_passes_only_for_want_of_memory(run, frame, monkeypatch):
    monkeypatch.setattr(pieces, "MOST_COLLECTED_BYTES", 0)
    frame.select("a", y=pl.col("y") > 0).write_csv("r.csv")
    line = "fit r.csv --target y --cv 3 --set alphas=[0.1,0.01] --method lasso"
    with monkeypatch.context() as patch:
        patch.delattr(StreamedSample, "reduce_folds")
        run(line)
    monkeypatch.setattr(archives, "MEMORY_PER_BYTE", 1e12)
    assert "binomial" in run(line).stdout
    for line in "fit r.csv --method stepwise", "compare r.csv":
        assert "needs the rows" in run(f"{line} --target y", status=1).stderr
