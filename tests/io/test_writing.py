import csv
import io
import os

import polars as pl
import pytest

from shrinkpath.io.export import as_csv
from shrinkpath.io.writing import write_atomically


def test_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "model.json"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match=r"model\.json"):
        write_atomically(path, b"new")
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_replacing_keeps_links_and_permissions(tmp_path):
    path, link = tmp_path / "model.json", tmp_path / "latest.json"
    path.write_text("old")
    path.chmod(0o600)
    link.symlink_to(path)
    write_atomically(link, b"new")
    assert path.read_text() == "new"
    assert path.stat().st_mode & 0o777 == 0o600


def test_text_is_no_formula_and_numbers_stay_numbers():
    frame = pl.DataFrame({"=name": ["=1+1", "@x", "-2+3", "-2.5", "a,b", None], "n": [-1.5] * 6})
    names, numbers = zip(*csv.reader(io.StringIO(as_csv(frame))), strict=True)
    assert names == ("'=name", "'=1+1", "'@x", "'-2+3", "-2.5", "a,b", "")
    assert set(numbers[1:]) == {"-1.5"}


def test_names_that_are_alike_once_defused_keep_their_columns():
    assert as_csv(pl.DataFrame({"=a": [1], "'=a": [2]})) == "'=a,'=a\n1,2\n"


def test_a_column_that_csv_cannot_hold_is_named():
    with pytest.raises(ValueError, match="cannot hold 'tags'"):
        as_csv(pl.DataFrame({"tags": [[1, 2]]}))
