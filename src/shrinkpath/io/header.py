"""Which rows of a file are its header, its data and the notes around them.

One rule tells them apart: data has numbers in the numeric columns, and the other rows have words.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from shrinkpath.encoding.missing import MISSING_AMONG_NUMBERS, MISSING_MARKS
from shrinkpath.encoding.na_values import na_text
from shrinkpath.encoding.names import match
from shrinkpath.io.sheet import ReadOptions

EDGE_ROWS = 100
"""How far from the top the header is looked for, and how far from the end closing notes."""

_SIGNS = r"[<>≤≥=~+\-\u2212$€£¥₹\s]*"
_DIGITS = r"[.,]?\d(?:[\d.,'\u2019]|\s(?=\d{3}\b))*(?:[eE][+-]?\d+)?"
_NUMBER = re.compile(rf"(\()?{_SIGNS}{_DIGITS}\s*[%$€£¥₹]?(?(1)\)|-?)|[+-]?inf", re.I)
_WITH_UNIT = re.compile(rf"(?:[A-Z]{{3}} )?{_SIGNS}{_DIGITS}\s?[^\s\d]{{0,8}}")
_MISSING = re.compile(MISSING_AMONG_NUMBERS)
_LETTER = re.compile(r"[^\W\d]")
_RULE = re.compile(r"[-=:+ ]{4,}")
_PROSE = re.compile(r"[#*©]|.*[^\W\d]:(\s|$)")
_HASH = re.compile(r"^#+\s*(?!of )(?=[^\s#])")
_YEARS = range(1800, 2101)
# Fewer numbers, unless evenly spaced, are in order by chance too often.
_FEWEST_ORDERED = 10

Row = Sequence[str]
"""Trimmed cells."""


class NoHeader(ValueError):
    def __init__(self) -> None:
        super().__init__(
            "No header row names the columns. Add one, or give --no-header to number them from 1."
        )


class Profile(NamedTuple):
    """What the data rows of a table look like."""

    width: int
    n_filled: int
    numeric: frozenset[int]
    share_of_numbers: float
    marks: frozenset[str]

    @classmethod
    def of(cls, rows: Sequence[Row], options: ReadOptions) -> "Profile":
        numbers = [[j for j, cell in enumerate(row) if _NUMBER.fullmatch(cell)] for row in rows]
        votes: Counter[int] = Counter()
        for row, found in zip(rows, numbers, strict=True):
            votes[len(row)] += len(found) * len(rows) + any(row)
        width = max(votes, key=votes.__getitem__, default=0)
        marks = MISSING_MARKS | set(na_text(options.na_values))
        data = [(r, found) for r, found in zip(rows, numbers, strict=True) if len(r) == width]
        data = [(row, found) for row, found in data if found] or data
        n_numbers = Counter(j for _, found in data for j in found)
        numeric = frozenset(
            j
            for j, count in n_numbers.items()
            if 2 * count >= len(data)
            or 2 * count >= sum(r[j].lower() not in marks for r, _ in data)
        )
        n_filled = max((sum(map(bool, row)) for row, _ in data), default=0)
        share = n_numbers.total() / max(sum(map(len, rows)), 1)
        return cls(width, n_filled, numeric, share, marks)

    def words(self, row: Row) -> list[int]:
        """The positions of the cells that are neither numbers nor missing."""
        return [
            j
            for j, cell in enumerate(row)
            if not _NUMBER.fullmatch(cell) and cell.lower() not in self.marks
            if _RULE.fullmatch(cell) or not _MISSING.fullmatch(cell)
        ]

    def fits(self, row: Row) -> bool:
        """As opposed to a title or a sentence."""
        return 2 * sum(map(bool, row)) > self.n_filled and len(row) <= self.width + 1


def _n_quantities(row: Row) -> int:
    return sum(bool(_NUMBER.fullmatch(cell) or _WITH_UNIT.fullmatch(cell)) for cell in row)


class Candidate(NamedTuple):
    """A row that may be the header. The greater of two is the likelier."""

    n_wanted: int
    fits: bool
    uncommented: bool
    n_words: int
    precedence: int

    @property
    def row(self) -> int:
        return abs(self.precedence)


def best_header(rows: Sequence[Row], profile: Profile, options: ReadOptions) -> Candidate | None:
    exact = set(options.wanted)

    def judge(number: int, row: Row) -> Candidate:
        names = [cell for cell in row if cell in exact or _LETTER.search(cell)]
        n_wanted = sum(position is not None for position in match(options.wanted, names))
        comment, n_words = row[0].startswith("#"), len(profile.words(row))
        # Among comments the last one names the columns; among other rows, the first.
        order = number if comment else -number
        return Candidate(n_wanted, profile.fits(row), not comment, n_words, order)

    for found in sorted((judge(k, row) for k, row in enumerate(rows) if any(row)), reverse=True):
        if (found.n_wanted or found.fits) and not _is_data(rows, found, profile, options):
            return found
    return None


def _is_data(rows: Sequence[Row], found: Candidate, profile: Profile, options: ReadOptions) -> bool:
    row, below = rows[found.row], [r for r in rows[found.row + 1 :] if len(r) == profile.width]
    numbers = {j: cell for j, cell in enumerate(row) if _NUMBER.fullmatch(cell)}
    all_named = options.from_model and found.n_wanted == len(options.wanted)
    # A row of data may well hold the names 1, 2 and 3.
    all_named = all_named and not set(options.wanted) <= set(_numbered(profile))
    if (found.n_wanted and not numbers) or all_named:
        return False
    above = rows[found.row - 1] if found.row else []
    if profile.fits(above) and any(map(_NUMBER.fullmatch, above)):
        return True
    words = profile.words(row)
    if not numbers or profile.numeric.intersection(words):
        return not words
    # Numbers can name columns, as years and wavelengths do.
    if len(row) != profile.width or not below:
        return len(row) == profile.width or not found.n_wanted
    for j in set(words).intersection(match(options.wanted, row)):
        levels = {other[j] for other in below}
        if row[j] not in levels and 2 * len(levels) <= len(below):
            return False
    recurs = all(any(other[j] == cell for other in below) for j, cell in numbers.items())
    return (
        recurs
        or not _are_labels([*numbers.values()])
        or _are_labels([below[0][j] for j in numbers])
    )


def _numbered(profile: Profile) -> list[str]:
    return [str(j + 1) for j in range(profile.width)]


def _are_labels(cells: Row) -> bool:
    try:
        values = [float(cell.replace(",", ".")) for cell in cells]
    except ValueError:
        return False
    steps = {round(later - earlier, 9) for earlier, later in pairwise(values)}
    if steps and min(steps) <= 0 <= max(steps):
        return False
    counting = values[0] in (0, 1) and steps == {1}
    even = len(steps) == 1 and len(values) > 2
    return counting or even or len(values) >= _FEWEST_ORDERED or all(v in _YEARS for v in values)


class Header(NamedTuple):
    """What the top of a file says about the rows below."""

    names: list[str]
    n_rows: int
    """The number of rows above the data."""
    profile: Profile
    notes: list[str]
    row_names: bool
    """Whether the rows begin with a cell that has no heading."""


def find_header(rows: Sequence[Row], profile: Profile, options: ReadOptions) -> Header:
    if options.is_numbered:
        names, start = _numbered(profile), 0
        note = "Numbered the columns from 1, as the model was fitted with --no-header."
        notes = [] if options.no_header else [note]
    elif (found := best_header(rows, profile, options)) is not None:
        names, start = _names(rows[found.row], profile, options.wanted), found.row + 1
        notes = [f"Took row {start} as the header."] if found.row else []
        if names == _numbered(profile):
            notes = [f"Took row {start} as the header. If it is data, give --no-header."]
    else:
        raise NoHeader
    stop = start
    for number in range(start, len(rows)):
        if _is_annotation(rows[number], rows[number + 1 :], profile):
            stop = number + 1
        elif any(rows[number]):
            break
    if stop > start:
        notes.append(f"Left out {_rows(start + 1, stop)}: more headings, with no data.")
    row_names = _has_row_names(names, rows[stop:], profile)
    return Header([""] * row_names + names, stop, profile, notes, row_names)


def _names(row: Row, profile: Profile, wanted: Sequence[str]) -> list[str]:
    """Without the # that makes the header a comment."""
    first, *others = row
    if first == "#" and len(row) > profile.width:
        return others
    return [first if first in wanted else _HASH.sub("", first), *others]


def _has_row_names(names: Row, below: Sequence[Row], profile: Profile) -> bool:
    """R writes no heading for them. They are distinct, and are no measurements."""
    data = [row for row in below if len(row) == profile.width]
    if len(names) + 1 != profile.width or not names[-1] or not any(row[-1] for row in data):
        return False
    if any(len(row) == len(names) and _n_quantities(row) for row in below):
        return False
    labels = {row[0] for row in data}
    return len(labels) == len(data) and not any(re.fullmatch(r"-?\d*[.,]\d+", x) for x in labels)


def _is_annotation(row: Row, below: Sequence[Row], profile: Profile) -> bool:
    """Whether a row at the top holds units, questions or a comment."""
    words = profile.words(row)
    if profile.width < 2 or not profile.numeric or not words:
        return False
    if (
        row[0].startswith("#")
        and 0 in words
        and (0 in profile.numeric or len(row) != profile.width)
    ):
        return True
    if _n_quantities(row) or (len(row) == profile.width and profile.numeric.isdisjoint(words)):
        return False
    # A word that data rows have too is a level, or a mark such as "ND".
    data = (other for other in below if len(other) == len(row) and _n_quantities(other))
    return not any(other[j] == row[j] for other in data for j in words)


def count_closing_notes(rows: Sequence[Row], profile: Profile) -> int:
    """How many of these last rows of a file are below its table."""
    if profile.width < 2 or not profile.numeric:
        return 0
    count = 0
    for number in reversed(range(len(rows))):
        row, words = rows[number], profile.words(rows[number])
        if not any(row):
            continue
        first = next(j for j, cell in enumerate(row) if cell)
        prose = first in words and _PROSE.match(row[first])
        misplaced = first in profile.numeric.intersection(words) or len(row) != profile.width
        if _n_quantities(row) and not (prose and (misplaced or row[first].endswith(":"))):
            return count
        # A name with no values may be a row of the table, unless something sets it apart.
        if words and (prose or misplaced or (number and not any(rows[number - 1]))):
            count = len(rows) - number
    return 0


def note_closing(rows: Sequence[Row], first_row: int) -> list[str]:
    """`rows` are the closing notes, which begin at this row of the file."""
    if not rows:
        return []
    last = max(number for number, row in enumerate(rows, first_row) if any(row))
    return [f"Left out {_rows(first_row, last)}: notes below the table."]


def _rows(first: int, last: int) -> str:
    return f"row {first}" if first == last else f"rows {first} to {last}"
