"""Tables as they are published. The expected coefficients are those of statsmodels."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import shrinkpath as sp
from shrinkpath.io import pieces
from shrinkpath.io.formats import read_sheet
from shrinkpath.io.interpret import Selection
from shrinkpath.io.sheet import ReadOptions

FILES = Path(__file__).parent / "awkward"
CLEAN = (FILES / "clean.csv").read_text()
HEADER, BODY = CLEAN.split("\n", 1)
A = [4.3865, 3.0055, 0.9647]
B = [4.7602, 3.0394, 0.1950, 0.9244]
MOSTLY_MISSING = [-0.0697, 2.9164, 1.7144, 1.3950]
NUMBERED = [4.4345, 3.0021, -0.0132, 0.9642]


@pytest.fixture(autouse=True)
def several_pieces(monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 256)
    monkeypatch.setattr(pieces.blocks, "ROWS_PER_COLUMN", 1)


def assert_fit(found, expected):
    values = [found["intercept"], *found["coefficients"].values()]
    assert values == pytest.approx(expected, abs=5.1e-5)


def saved(text):
    Path("t.csv").write_text(text, encoding="utf-8")
    return "t.csv"


def respelt(name, old, new):
    return saved((FILES / name).read_text().replace(old, new))


def advice_of(result):
    """The options that a refusal advises, as they would be pasted."""
    return " ".join(re.findall(r"give (--na-values=(?:'[^']*'|\S+))", result.stderr))


@pytest.mark.parametrize(
    ("name", "expected", "note"),
    [
        ("clean.csv", A, ""),
        ("closing-notes.csv", A, "rows 64 to 65: notes"),
        ("survey-export.csv", A, "rows 2 to 3: more headings"),
        ("units.csv", A, "in 'mg'"),
        ("currency-code.csv", A, "in 'USD'"),
        ("flags.tsv", A, "flags"),
        ("spaces-then-tab.data", A, ""),
        ("row-names.txt", A, "'column 1'"),
        ("table.csv.zip", A, ""),
        ("table.feather", A, ""),
        ("table.json", A, ""),
        ("colons.csv", B, ""),
        ("spss-null.csv", B, ""),
        ("minus-200.csv --na-values=-200", B, ""),
        ("mostly-dots.csv", MOSTLY_MISSING, ""),
    ],
)
def test_sample(fitted, mode, name, expected, note):
    found = fitted(f"'{FILES}'/{name} {mode}")
    assert_fit(found, expected)
    assert note in " ".join(found["notes"])


SPACED = BODY.replace(",", " ")
NAMED = "".join(f"{k},{row}\n" for k, row in enumerate(BODY.splitlines(), 1))
LAYOUTS = {
    "savetxt": f"# dose temp y\n{SPACED}",
    "savetxt with commas": f"# {CLEAN}",
    "comments above": f"# y is in mg\n# made in 2024\n#dose temp y\n{SPACED}",
    "comment below": f"{HEADER}\n# from the 2024 survey, by hand\n{BODY}",
    "units row": f"{HEADER}\nmg,°C,-\n{BODY}",
    "bracketed units": f"{HEADER}\n(mg),[K],(m2)\n\n{BODY}",
    "rule": f"dose temp y\n---- ---- -----\n{SPACED}\n(60 rows)\n",
    "groups above": f"Inputs,,Outcome\n{HEADER}\nHow much?,Is it 20 degrees?,y\n{BODY}",
    "short note": f"{CLEAN}Made up for this test\n",
    "long note": f"{CLEAN}\nNote: a, b, c and d, in 2024, or 2025\n* provisional\n",
    "note with a year": f"{CLEAN}Last updated:,2024,\n",
    "note of two lines": f'{CLEAN},,\n"Source: one,\nand two",,\n',
    "row names with commas": f"{HEADER}\n{NAMED}",
    "row names with tabs": f"{HEADER}\n{NAMED}".replace(",", "\t"),
    "units and decimal commas": re.sub(
        r"(?m)^([\d,]+);", r"\1 m²;", CLEAN.replace(",", ";").replace(".", ",")
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_other_layouts(fitted, mode, layout):
    found = fitted(f"{saved(LAYOUTS[layout])} {mode}")
    assert list(found["coefficients"]) == ["dose", "temp"]
    assert_fit(found, A)


@pytest.mark.parametrize(
    "cell",
    ["{}kg", "{} km/h", "{} °C", "{} sq ft", "{} m2", "{} mg/dL", "{} EUR", "R$ {}", "CHF{}"],
)
def test_other_units(fitted, cell):
    assert_fit(fitted(saved(re.sub(r"(?m)^[\d.]+", lambda m: cell.format(m[0]), CLEAN))), A)


@pytest.mark.parametrize("flag", [" e", " bep", "*", " (p)"])
def test_other_flags(fitted, flag):
    assert_fit(fitted(respelt("flags.tsv", " p\t", f"{flag}\t")), A)


@pytest.mark.parametrize("mark", ["...", ": c", ".a", "(D)", "[x]", "*", "#DIV/0!", "-1.#IND"])
def test_other_marks(fitted, mode, mark):
    assert_fit(fitted(f"{respelt('colons.csv', ':', mark)} {mode}"), B)
    assert_fit(fitted(f"{respelt('mostly-dots.csv', '..', mark)} {mode}"), MOSTLY_MISSING)


@pytest.mark.parametrize("code", ["-200", "-9999", "999", "99", "-99.9", "-9", "-1", "1e+20"])
def test_a_code_is_refused_and_the_advice_works(run, fitted, mode, code):
    file = f"{respelt('colons.csv', ':', code)} {mode}"
    refusal = run(f"fit {file} --target y", status=1)
    assert f"'dose' has {code} in" in refusal.stderr
    assert_fit(fitted(f"{file} {advice_of(refusal)}"), B)
    data = pl.read_csv("t.csv", schema_overrides={"dose": pl.Float64}).to_numpy()
    if abs(float(code)) < 1e6:
        expected = np.linalg.lstsq(np.c_[np.ones(60), data[:, :2]], data[:, 2])[0]
        assert_fit(fitted(f"{file} --na-values="), expected)


def test_a_code_in_single_precision(run, fitted, mode):
    frame = pl.read_csv(respelt("colons.csv", ":", "-99.9"))
    frame.cast({"dose": pl.Float32}).write_parquet("t.parquet")
    refusal = run(f"fit t.parquet --target y {mode}", status=1)
    assert_fit(fitted(f"t.parquet {mode} {advice_of(refusal)}"), B)


@pytest.mark.parametrize(
    "values",
    [
        [0] * 50 + list(range(500, 510)),
        [0, 1, 10, 100, 1000] * 12,
        [-1, 0, 1] * 20,
        [-1, 1] * 30,
        [-80, -20, 4, 25] * 15,
        [*range(45, 100), *[99] * 5],
    ],
)
def test_numbers_that_are_no_codes(fitted, mode, values):
    pl.read_csv(FILES / "clean.csv").with_columns(x=pl.Series(values)).write_csv("t.csv")
    assert list(fitted(f"t.csv {mode}")["coefficients"]) == ["dose", "temp", "x"]


def test_no_false_alarm_in_real_tables(shared):
    paths = sorted((shared / "data").rglob("*.csv*"))
    assert len(paths) > 20
    for path in paths:
        sheet = read_sheet(path, ReadOptions())
        frame, notes = Selection(sheet.cells.columns).read_whole(sheet)
        expected = pl.read_csv(path, null_values="NA", infer_schema_length=None)
        assert (frame.shape, sheet.notes) == (expected.shape, []), path
        assert not [note for note in notes if "one level" not in note], path
        text = [[dtype == pl.String for dtype in one.dtypes] for one in (frame, expected)]
        assert text[0] == text[1], path


@pytest.mark.parametrize("mark", ["<1.3", "ND", "below limit", '"low, or none"'])
def test_a_mark_in_most_cells_is_refused_and_the_advice_works(run, fitted, mode, mark):
    file = f"{respelt('mostly-dots.csv', '..', mark)} {mode}"
    refusal = run(f"fit {file} --target y", status=1)
    assert f"""has '{mark.strip('"')}' in row 2""" in refusal.stderr
    assert "categorical" not in refusal.stderr
    assert_fit(fitted(f"{file} {advice_of(refusal)}"), MOSTLY_MISSING)


def test_every_bad_column_is_listed_at_once(run, fitted):
    frame = pl.read_csv(FILES / "minus-200.csv").cast(pl.String)
    frame[7, "temp"], frame[30, "temp"], frame[9, "y"] = "broken", "<5", "lost"
    frame.write_csv("t.csv")
    refusal = run("fit t.csv --target y", status=1)
    for part in "'dose' has -200", "'broken' in row 9", "'lost' in row 11":
        assert part in refusal.stderr
    assert fitted(f"t.csv {advice_of(refusal)}")["rows"] == 59


def test_a_frame_has_every_bad_column_listed_too():
    frame = pl.DataFrame({"a": ["1.5", "tbd", "2"], "b": ["1", "2.5", "lost"], "y": [1, 2, 4]})
    with pytest.raises(ValueError, match=r"(?s)'a' .* 'tbd' in row 1.*'b' .* 'lost'"):
        sp.LeastSquares().fit(frame, "y")


def test_a_number_with_a_decimal_comma_is_not_split_into_two_codes(run, fitted):
    text = (FILES / "colons.csv").read_text().replace(",", ";").replace(".", ",")
    file = saved(text.replace(":", "-99,9"))
    assert "as -99.9" in run(f"fit {file} --target y --na-values=-99,9", status=1).stderr
    assert_fit(fitted(f"{file} --na-values=-99.9"), B)


@pytest.mark.parametrize("target", ["y", "4", "1", "16.89", "M"])
@pytest.mark.parametrize("first", ["", "M,", "Made-up data\n"])
def test_a_data_row_is_never_the_header(run, mode, target, first):
    text = (FILES / "no-header.csv").read_text()
    file = saved(re.sub(r"(?m)^(?=.)", first, text) if first == "M," else first + text)
    assert "No header" in run(f"fit {file} --target {target} {mode}", status=1).stderr


@pytest.mark.parametrize("separator", [",", "  ", "\t", ";"])
def test_numbered_columns(run, fitted, mode, separator):
    file = respelt("no-header.csv", ",", separator)
    assert_fit(fitted(f"{file} --no-header --save m.json {mode}", target="4"), NUMBERED)
    rows = np.loadtxt(FILES / "no-header.csv", delimiter=",")
    for option in "", "--no-header":
        found = pl.read_csv(run(f"predict m.json {file} {mode} {option}").stdout.encode())
        expected = NUMBERED[0] + rows[:, :3] @ NUMBERED[1:]
        assert found["prediction"].to_numpy() == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("rows", ["1,2,3\n", "1,2,3\n1.5,1,9\n", "3,2,1\n1.5,7,9\n"])
def test_new_rows_that_spell_the_numbers_of_the_columns_are_data(run, fitted, rows):
    fitted(f"'{FILES}/no-header.csv' --no-header --save m.json", target="4")
    assert run("predict m.json -", stdin=rows).stdout.count("\n") == 1 + rows.count("\n")


def test_a_model_without_a_header_says_where_its_inputs_have_to_be(run, fitted):
    fitted(f"'{FILES}/no-header.csv' --no-header --save m.json", target="1")
    assert "same places" in run("predict m.json -", status=1, stdin="2.5,1,9\n").stderr


def test_a_model_without_a_header_reads_the_names_of_a_typed_file(run, fitted):
    fitted(f"'{FILES}/no-header.csv' --no-header --save m.json", target="4")
    pl.DataFrame({"3": [9.0], "2": [1.0], "1": [2.5]}).write_parquet("new.parquet")
    expected = run("predict m.json -", stdin="2.5,1,9\n").stdout
    assert run("predict m.json new.parquet").stdout == expected


def test_labels_that_count_from_0_are_not_taken_for_numbered_columns(run):
    frame = pd.read_csv(FILES / "no-header.csv", header=None)
    sp.LeastSquares().fit(frame, 0).save("m.json")
    assert "No header" in run(f"predict m.json '{FILES}/no-header.csv'", status=1).stderr


@pytest.mark.parametrize("names", [["0", "1", "2"], ["2000", "2010", "2015"]])
def test_a_header_of_numbers(run, fitted, names):
    assert_fit(fitted(f"{saved(','.join(names) + chr(10) + BODY)} --save m.json", names[2]), A)
    new = f"{names[1]},{names[0]}\n10.5,2.5\n"
    assert run("predict m.json -", stdin=new).stdout.count("\n") == 2


def test_a_model_remembers_its_codes(run, fitted, mode):
    def predictions(file, status=0):
        return run(f"predict m.json {file} {mode}", status).stdout

    fitted(f"'{FILES}/minus-200.csv' --na-values=-200,lost --save m.json")
    expected = predictions(f"'{FILES}/colons.csv'")
    assert predictions(f"'{FILES}/minus-200.csv'") == expected
    assert predictions(respelt("colons.csv", ":", "lost")) == expected
    assert not predictions(respelt("colons.csv", ":", "-9999"), status=1)
    assert predictions("t.csv --na-values=-9999") == expected
    fitted(f"'{FILES}/minus-200.csv' --na-values= --save m.json")
    assert predictions(f"'{FILES}/minus-200.csv'").count("\n") == 61


@pytest.mark.parametrize(
    "name", ["closing-notes.csv", "survey-export.csv", "units.csv", "row-names.txt", "table.json"]
)
def test_new_rows_are_read_in_the_same_way(run, fitted, mode, name):
    fitted(f"'{FILES}/clean.csv' --save m.json")
    found, expected = (
        pl.read_csv(run(f"predict m.json '{FILES}'/{file} {mode}").stdout.encode()).to_numpy()
        for file in (name, "clean.csv")
    )
    assert found.ravel().tolist() == pytest.approx(expected.ravel().tolist())
