"""The manual's examples run, and the output that it shows is real."""

import re
import runpy
import sys
from pathlib import Path

import pytest
from matplotlib import pyplot

import shrinkpath as sp

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.M)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.stem
)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    script = tmp_path / "example.py"
    script.write_text("\n".join(blocks(page, "python")), "utf-8")
    runpy.run_path(str(script))
    pyplot.close("all")
    if page.name == "README.md":
        # Boosting's own figures change with scikit-learn's version.
        printed, shown = (
            [line.split() for line in text.splitlines() if "boosting" not in line]
            for text in (capsys.readouterr().out, blocks(page, "text")[0])
        )
        assert printed == shown


def test_the_api_page_has_every_public_name():
    listed = re.findall(r"^::: .*\.(\w+)$", (ROOT / "docs/api.md").read_text(), re.M)
    assert set(sp.__all__) <= set(listed)


def test_the_book_example(references, tmp_path, monkeypatch, capsys):
    """From the layout of the book's own file: tabs, row numbers, and T or F."""
    table = references.table("prostate.csv")
    table = table.assign(train=table["train"].map({True: "T", False: "F"}))
    table.to_csv(tmp_path / "prostate.data", sep="\t")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["esl_chapter3.py", "prostate.data"])
    runpy.run_path(str(ROOT / "examples/esl_chapter3.py"), run_name="__main__")
    output = capsys.readouterr().out
    assert blocks(ROOT / "docs/book.md", "text")[0] in output
    assert len(list((tmp_path / "esl-figures").iterdir())) == 12

    columns = references.answers("esl")["table_3_3"]
    for label, key in (("Intercept", "intercept"), ("Test error", "test_error")):
        printed = re.search(rf"^{label}(.*)", output, re.M)[1].split()
        assert printed == [f"{column['standardized'][key]:.3f}" for column in columns.values()]
