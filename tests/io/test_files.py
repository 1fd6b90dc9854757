"""A file as people really save it gives the same table as a clean one, or a clear message."""

import csv
import gzip
import io
import unicodedata

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from shrinkpath.io.formats import read_sheet
from shrinkpath.io.interpret import Selection
from shrinkpath.io.sheet import ReadOptions

TRUTH = {
    "town": ["Zürich", "New York", "Zürich", "None", "New York"],
    "area": [1234.5, 980.25, None, 2100.0, 1500.75],
    "slope": [-0.125, 1.234, 2.5, -3.0, 0.5],
    "pool": [1.0, 0.0, 0.0, 1.0, 1.0],
    "price": [250000.0, 1200000.0, 99000.0, 410000.0, 5000.0],
}
ROWS = [
    ["town", "area", "slope", "pool", "price"],
    ["Zürich", "1234.5", "-0.125", "true", "250000"],
    ["New York", "980.25", "1.234", "false", "1200000"],
    ["Zürich", "", "2.5", "false", "99000"],
    ["None", "2100", "-3", "true", "410000"],
    ["New York", "1500.75", "0.5", "true", "5000"],
]


def text(rows=ROWS, separator=",", **dialect):
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator, lineterminator="\n", **dialect).writerows(rows)
    return stream.getvalue()


def numbers_as(spell):
    """ROWS with each number written by `spell`."""
    return [ROWS[0]] + [
        [spell(float(cell)) if cell[-1:].isdigit() else cell for cell in row] for row in ROWS[1:]
    ]


def german(number):
    return f"{number:,}".removesuffix(".0").translate(str.maketrans(",.", ".,"))


def workbook(**sheets):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return stream.getvalue()


def parquet():
    stream = io.BytesIO()
    pl.DataFrame(TRUTH).write_parquet(stream)
    return stream.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, decimal=None, verbatim=(), **options):
        path = tmp_path / "data [1]"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        sheet = read_sheet(path, ReadOptions(["Price"], decimal=decimal, **options))
        names = [name for name in sheet.cells.columns if name not in sheet.unnamed]
        frame, _ = Selection(names, verbatim=frozenset(verbatim), decimal=decimal).read_whole(sheet)
        return frame.to_dict(as_series=False)

    return read


CLEAN = text()
STORED = numbers_as(float)
REWRITES = {
    "clean": CLEAN,
    "semicolons": text(separator=";"),
    "tabs": text(separator="\t"),
    "bars": text(separator="|"),
    "aligned by spaces": text(separator=" ", quoting=csv.QUOTE_ALL).replace('" "', '"   "'),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "utf-16": text(separator="\t").encode("utf-16"),
    "accents apart": unicodedata.normalize("NFD", CLEAN),
    "gzip": gzip.compress(CLEAN.encode()),
    "padded": CLEAN.replace(",", " , "),
    "space before quotes": text(quoting=csv.QUOTE_ALL).replace(",", ", "),
    "title": "House price, by town\nTarget,price\n\n" + CLEAN,
    "excel hint": "sep=;\n" + text(separator=";"),
    "blank rows": CLEAN.replace("\nNone", "\n\n   \n,,,,\nNone") + ",,,,\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator below the header": text([ROWS[0]] + [[*row, ""] for row in ROWS[1:]]),
    "units row": CLEAN.replace("price\n", "price\n,m2,,,EUR\n"),
    "closing note": CLEAN + "Source: the land registry, 2024\n",
    "row names": text([ROWS[0]] + [[f"r{k}", *row] for k, row in enumerate(ROWS[1:])], "\t"),
    "xlsx with units and notes": workbook(
        data=[ROWS[0], ["", "m2", "", "", "EUR"], *STORED[1:], [], ["Made up for this test"]]
    ),
    "index": text([[number or "", *row] for number, row in enumerate(ROWS)]),
    "missing as NA": CLEAN.replace(",,", ",NA,"),
    "missing as #N/A": CLEAN.replace(",,", ",#N/A,"),
    "missing as None": CLEAN.replace(",,", ",None,"),
    "level respelt": CLEAN.replace("New York,1500", "new  york,1500"),
    "capital booleans": CLEAN.replace("true", "TRUE"),
    "exponents": text(numbers_as("{:E}".format)),
    "thousands": text(numbers_as("{:,}".format)),
    "currency": text(numbers_as("${:,}".format)),
    "percentages": text(numbers_as(lambda number: f"{100 * number:.1f}%")),
    "decimal commas": text(numbers_as(german), ";"),
    "spaced thousands": text(numbers_as(lambda x: german(x).replace(".", "\u202f")), ";"),
    "true minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "accounting": text(numbers_as(lambda number: f"({-number})" if number < 0 else number)),
    "totals": CLEAN + "Total,5815.5,,,1964000\nAverage,1453.9,,,392800\n",
    "parquet": parquet(),
    "xlsx": workbook(data=STORED),
    "xlsx of text": workbook(data=ROWS),
    "xlsx with decimal commas": workbook(data=numbers_as(german)),
    "xlsx with a margin": workbook(data=[["Sales"], [], *([None, *row] for row in STORED)]),
    "xlsx after notes": workbook(notes=[["price"], ["is in euros"]], data=STORED),
}


@pytest.mark.parametrize("rewrite", REWRITES)
def test_rewrite_reads_like_the_clean_file(read, rewrite):
    assert read(REWRITES[rewrite]) == TRUTH


FAULTS = {
    "stray text": (CLEAN.replace("2100", "about 2100"), "'area' .* 'about 2100'"),
    "mixed units": (
        "price,w\n" + "".join(f"1,{i} kg\n" for i in range(20)) + "1,5 g\n",
        "'w' should hold numbers in 'kg', but has '5 g' in row 22. Write all its cells in one unit",
    ),
    "mixed currencies": ("price,n\n$1,1\n$2,1\n€3,1\n", "'€3'"),
    "one unit": (CLEAN.replace("2100", "2100 ft"), "'area' .* '2100 ft'"),
    "some percentages": ("price,rate\n1,5%\n2,6\n", "in '%', but has '6'"),
    "cut last row": (CLEAN + "Bern,12", "Row 7 has 2 cells"),
    "decimal comma unquoted": ("n,price\n1,2,5\n2,7,25\n", "Row 2 has 3 cells"),
    "comma or thousands": ('price,n\n"1,234",1\n"2,500",2\n', "1234 with --decimal point"),
    "point or thousands": ("price;n\n1.234;1\n2.500;2\n", "1234 with --decimal comma"),
    "one slip": ('price,n\n1.234,0.5\n2.345,1\n"1,5",2\n', "--decimal"),
    "short row": (CLEAN.replace("2100,", ""), "Row 5 has 4 cells"),
    "long row": (CLEAN.replace("2100", "2,100"), "Row 5 has 6 cells"),
    "much longer row": (CLEAN.replace("1200000", "1,200,000"), "Row 3 has 7 cells"),
    "unclosed quote": (CLEAN.replace("None", '"None'), "quote"),
    "inch mark": (CLEAN.replace("None", '5" pipe'), "quotes in row 5"),
    "repeated name": (CLEAN.replace("slope", "area"), "'area' more than once"),
    "no rows": (text(ROWS[:1]), "no rows"),
    "empty": ("", "empty"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-9], "gzip file is damaged"),
    "cut parquet": (parquet()[:-9], "Parquet file is damaged"),
    "cut xlsx": (workbook(data=ROWS)[:200], "workbook is damaged"),
    "two sheets": (workbook(a=ROWS, b=ROWS), "'a', 'b' all fit. Choose one with --sheet"),
    "not text": (np.random.default_rng(0).bytes(2000), "no known format"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_fault_is_named(read, fault):
    content, message = FAULTS[fault]
    with pytest.raises(ValueError, match=message):
        read(content)


def test_options_settle_what_is_ambiguous(read):
    assert read("price;n\n1.234;1\n", decimal=",")["price"] == [1234]
    assert read("price;n\n1.234;1\n", decimal=".")["price"] == [1.234]
    assert read(workbook(a=ROWS[:2], b=ROWS), sheet="B") == TRUTH
    assert read(CLEAN.encode("mac-roman"), encoding="mac-roman") == TRUTH
    assert read("price,g\n1,x\n2,X\n3,y\n", verbatim=["g"])["g"] == ["x", "X", "y"]


def test_other_columns_settle_the_decimal_mark(read):
    assert read("price;n\n1.234;0,5\n")["price"] == [1234]
    assert read('price,n\n"1,234",0.5\n')["price"] == [1234]


def test_late_fraction_is_not_rounded(read):
    assert read("price\n" + "1\n" * 60_000 + "1.6\n")["price"][-1] == 1.6


@pytest.mark.parametrize("last", [2.0, "NA", "2"])
def test_workbook_numbers_keep_every_digit(read, last):
    values = [1e-12, 1 / 3, 1.23456789e-7]
    rows = [["price", "n"], *([value, 1] for value in [*values, last])]
    assert read(workbook(data=rows))["price"][:3] == values


@pytest.mark.parametrize("decimal", [None, ","])
def test_the_point_of_a_stored_number_is_no_thousands_mark(read, decimal):
    rows = [["price", "n"], [1.234, "0,5"], ["NA", "1,5"], [2.345, "2,5"]]
    assert read(workbook(data=rows), decimal=decimal)["price"] == [1.234, None, 2.345]


@pytest.mark.parametrize(
    "header",
    ["id,1990,2000,price", "0,1,2,price", "# of rooms,100m,Na,price", "#,400,402,price"],
)
def test_headers_that_look_a_little_like_data(read, header):
    assert list(read(f"{header}\n1,2.5,3,4\n2,1.5,0,7\n")) == header.split(",")


@pytest.mark.parametrize(
    "levels",
    [
        ["36 months", "60 months", "12 months"],
        ["*", "**", "***"],
        ["<18", "18-65", ">65"],
        ["SKU 1", "SKU 2", "SKU 3"],
        ["1st", "2nd", "3rd"],
        ["2020Q1", "2020Q2", "2020Q3"],
    ],
)
def test_levels_that_look_a_little_like_numbers(read, levels):
    rows = [["price", "g"], *([k, level] for k, level in enumerate(levels * 3))]
    assert read(text(rows))["g"] == levels * 3


@pytest.mark.parametrize("name", ["*", "cost $"])
def test_names_are_not_patterns(read, name):
    assert read(f"price,{name}\n1,a\n2,b\n")[name] == ["a", "b"]
    assert read(f"price;{name}\n1;1,5\n2;NA\n")[name] == [1.5, None]


@pytest.mark.parametrize("name", ["Alien: Covenant", "#3"])
def test_a_last_row_with_a_number_in_its_place_is_no_note(read, name):
    assert read(f"film,a,b,c,price\nA,1,2,3,4\nB,2,3,4,5\n{name},,,,6\n")["price"] == [4, 5, 6]


def test_a_file_of_a_few_bytes(read):
    assert read("7\n", no_header=True) == {"1": [7]}


def test_header_may_hold_a_line_break(read):
    assert read('"area\n(m2)",price\n1,2\n') == {"area (m2)": [1], "price": [2]}


def test_levels_that_differ_in_case_alone_are_kept_apart(read):
    assert read("price,gene\n1,AA\n2,Aa\n3,aa\n")["gene"] == ["AA", "Aa", "aa"]


def test_last_row_is_data_unless_it_sums_up_the_others(read):
    rows = [["firm", "staff", "price"], *(["Esso", i, 2 * i] for i in range(1, 10))]
    assert len(read(text([*rows, ["Total", 7, 3]]))["price"]) == 10
    assert len(read(text([*rows, ["Esso", 45, 3]]))["price"]) == 10
    assert len(read(text([*rows, ["", 45, 90]]))["price"]) == 9
