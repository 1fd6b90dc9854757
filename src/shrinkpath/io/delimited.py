"""CSV and other delimited text."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import polars as pl
from charset_normalizer import from_bytes

from shrinkpath.encoding.messages import counted, listed
from shrinkpath.io.header import (
    EDGE_ROWS,
    Header,
    Profile,
    Row,
    best_header,
    count_closing_notes,
    find_header,
    note_closing,
)
from shrinkpath.io.sheet import ReadOptions, Sheet, note_blank_rows, under_header

_SEPARATORS = ",;\t|"
# Of a very wide file, only a few lines at each end are looked at.
_EDGE_CHARACTERS = 200_000
_FEWEST_LINES = 5
_LONGEST_LINE = 2**24


class Layout(NamedTuple):
    """How to read the rows of a text file."""

    separator: str
    """A space stands for any run of spaces and tabs."""
    header: Header
    header_length: int
    """The number of characters above the data."""
    padded: bool
    """Whether spaces follow the separators."""

    @property
    def first_row(self) -> int:
        return self.header.n_rows + 1


def read_delimited(data: bytes, options: ReadOptions) -> Sheet:
    text, notes = decode(data, options.encoding)
    layout = find_layout(text, options)
    cells, closing = parse_rows(text[layout.header_length :], layout, layout.first_row, True)
    sheet = name_cells(cells, layout, layout.first_row, notes + closing)
    return replace(sheet, notes=sheet.notes + note_blank_rows(sheet, layout.first_row))


def decode(data: bytes, encoding: str | None) -> tuple[str, list[str]]:
    """The text with plain line ends, and a note if its encoding is a guess."""
    notes = []
    if encoding is None:
        # With no sample of the text to judge by, the first encoding that fits all bytes wins.
        found = from_bytes(
            data,
            cp_isolation=["utf_8", "utf_16", "cp1252"],
            threshold=9,
            steps=1,
            chunk_size=0,
            preemptive_behaviour=False,
        ).best()
        if found is None or "\0" in (text := str(found)):
            raise ValueError(
                "The file is in no known format, or is text with zero bytes or in another "
                "encoding. If it is text, give its --encoding."
            )
        if found.encoding == "cp1252":
            notes = ["Read the text as Windows-1252. If letters look wrong, give its --encoding."]
    else:
        try:
            text = data.decode(encoding).removeprefix("\ufeff")
        except (LookupError, UnicodeError) as error:
            raise ValueError(f"--encoding {encoding} does not fit the file: {error}") from error
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text, notes


def find_layout(text: str, options: ReadOptions) -> Layout:
    if not text or text.isspace():
        raise ValueError("The file is empty.")
    lines = _first_lines(text)
    separator = _find_separator(lines, options)
    rows, ends = _split(lines, separator)
    if not any(map(any, rows)):
        raise ValueError("The top of the file is no table, or a quote there is never closed.")
    header = find_header(rows, Profile.of(rows, options), options)
    above, data = "".join(lines[: ends[header.n_rows]]), rows[header.n_rows :]
    # An extra cell in every row may be due to a decimal comma, rather than to row names.
    unquoted = separator == "," and not any('"' in line for line in lines)
    if header.row_names and unquoted and all(r[0].isdigit() and r[-1].isdigit() for r in data if r):
        header = header._replace(names=header.names[1:])
    padded = any(f'{separator} "' in line for line in lines) or f"{separator} " in above
    return Layout(separator, header, len(above), padded)


def _find_separator(lines: list[str], options: ReadOptions) -> str:
    """The one that shows the best header or, failing that, the most numbers."""
    top = "".join(lines)
    marks = [mark for mark in _SEPARATORS if mark in top] or [","]
    if not marks[1:] and " " not in top:
        return marks[0]
    tables = {mark: _split(lines, mark)[0] for mark in [*marks, " "]}
    profiles = {mark: Profile.of(rows, options) for mark, rows in tables.items()}
    # Spaces also occur in names and units, so they count only where the others do poorly.
    spaced, others = profiles[" "], [profiles[mark] for mark in marks if profiles[mark].width > 1]
    if spaced.width > 1 and all(p.share_of_numbers < spaced.share_of_numbers for p in others):
        marks.append(" ")

    def merit(mark: str) -> tuple[float, ...]:
        profile = profiles[mark]
        found = None if options.is_numbered else best_header(tables[mark], profile, options)
        if found is None or not found.n_wanted:
            return 0, profile.width > 1, profile.share_of_numbers
        return found.n_wanted, found.fits, found.n_words, profile.share_of_numbers

    return max(marks, key=merit)


def _first_lines(text: str) -> list[str]:
    lines: list[str] = []
    start = 0
    while start < len(text) and _wants_more(lines, start):
        stop = text.find("\n", start) + 1 or len(text)
        if stop - start > _LONGEST_LINE:
            raise ValueError(f"Line {len(lines) + 1} has over {_LONGEST_LINE:,} characters.")
        lines.append(text[start:stop])
        start = stop
    return lines


def _last_lines(text: str) -> list[str]:
    """Their quotes pair up, so they neither begin nor end inside a cell."""
    lines: list[str] = []
    stop = len(text)
    while stop and _wants_more(lines, len(text) - stop):
        start = text.rfind("\n", 0, stop - 1) + 1
        lines.append(text[start:stop])
        stop = start
    quotes = sum(line.count('"') for line in lines)
    while quotes % 2:
        quotes -= lines.pop().count('"')
    return lines[::-1]


def _wants_more(lines: list[str], n_characters: int) -> bool:
    few = len(lines) < _FEWEST_LINES
    return few or (len(lines) < EDGE_ROWS + _FEWEST_LINES and n_characters < _EDGE_CHARACTERS)


def _split(lines: list[str], separator: str) -> tuple[list[Row], list[int]]:
    """The rows, and the number of lines above each and in all.

    They stop at any that cannot be read, as may happen with the wrong separator.
    """
    if separator == " ":
        lines = list(map(_single_spaced, lines))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows: list[Row] = []
    ends = [0]
    with suppress(csv.Error):
        for row in reader:
            rows.append([cell.strip() for cell in row])
            ends.append(reader.line_num)
    return rows, ends


def _single_spaced(text: str) -> str:
    return re.sub(r"(?m)^ +| +$|(?<= ) +", "", text.replace("\t", " "))


def parse_rows(
    body: str, layout: Layout, first_row: int, ends_file: bool
) -> tuple[pl.DataFrame, list[str]]:
    """The cells as text, with one column more than the header has; and notes."""
    separator, names, closing = layout.separator, layout.header.names, []
    if ends_file:
        lines = _last_lines(body)
        rows, ends = _split(lines, separator)
        if ends[-1] == len(lines) and (count := count_closing_notes(rows, layout.header.profile)):
            body, closing = body[: -sum(map(len, lines[ends[-count - 1] :]))], rows[-count:]
    if separator == " ":
        body = _single_spaced(body)
    elif layout.padded:
        body = re.sub(f'{re.escape(separator)} +"', f'{separator}"', body)
    # One spare column takes in a separator at the end of the data rows.
    placeholders = separator.join(map(str, range(len(names) + 1)))
    try:
        cells = pl.read_csv(
            f"{placeholders}\n{body}".encode(), separator=separator, infer_schema=False
        )
    except pl.exceptions.PolarsError as error:
        _refuse_ragged(body, separator, names, first_row)
        numbered = enumerate(body.split("\n"), first_row)
        where = next((f"row {n}" for n, line in numbered if line.count('"') % 2), "the file")
        raise ValueError(
            f'The quotes in {where} do not pair up. A cell that holds a " must be written in '
            'quotes, with that " doubled.'
        ) from error
    # Polars pads a short row with nulls, although its values may belong to other columns.
    if cells.to_series(len(names)).count() or cells.to_series(_width(names) - 1).has_nulls():
        _refuse_ragged(body, separator, names, first_row)
    return cells, note_closing(closing, first_row + cells.height)


def name_cells(cells: pl.DataFrame, layout: Layout, first_row: int, notes: list[str]) -> Sheet:
    names, notes = [*layout.header.names, ""], layout.header.notes + notes
    return under_header(cells, names, first_row, notes, layout.separator)


def _rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    try:
        yield from csv.reader(lines, delimiter=separator, skipinitialspace=True)
    except csv.Error as error:
        raise ValueError(f"The file is no table, or a quote is never closed: {error}.") from error


def _width(row: Row) -> int:
    """The number of cells up to the last one that is not blank."""
    return max((number for number, cell in enumerate(row, 1) if cell.strip()), default=0)


def _refuse_ragged(body: str, separator: str, names: Row, first_row: int) -> None:
    needed = _width(names)
    for number, row in enumerate(_rows(io.StringIO(body), separator), first_row):
        if len(row) == len(names) or not _width(row):
            continue
        if len(row) < needed or len(row) > len(names) + 1 or _width(row) > len(names):
            raise ValueError(
                f"Row {number} has {counted(len(row), 'cell')}, but the header has {needed}: "
                f"{listed(row, 4)}. Remove the row if it holds no data; otherwise look for a lost "
                f"or unquoted {separator!r}, or an unclosed quote."
            )
