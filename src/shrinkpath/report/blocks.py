"""What a page is made of. A plain string is a paragraph, and every text is shown as it is."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from matplotlib.axes import Axes

from shrinkpath.report import style
from shrinkpath.report.amounts import amount
from shrinkpath.report.summary import format_cell, is_textual

Plot = Callable[[Axes | None], Axes]

MOST_ROWS = 2000
"""Of one table. A browser slows to a crawl beyond that."""
_MOST_COLUMNS = 6  # as many as fit on paper


class Styled(NamedTuple):
    """A paragraph whose style is "lead", "note", "finding" or "code"."""

    style: str
    text: str


class Heading(NamedTuple):
    text: str


class Tile(NamedTuple):
    figure: str
    meaning: str


class Tiles(NamedTuple):
    tiles: Sequence[Tile]


class Figure(NamedTuple):
    plot: Plot
    caption: str | None = None
    """By default the plot's title."""


class Card(NamedTuple):
    """Blocks that stay together."""

    blocks: Sequence["Block"]
    anchor: str = ""


class Grid(NamedTuple):
    """Side by side, where there is room."""

    items: Sequence[Card | Figure]


class Folded(NamedTuple):
    summary: str
    blocks: Sequence["Block"]


class Link(NamedTuple):
    text: str
    anchor: str


class Bar(NamedTuple):
    """A number, drawn too. The bar's ends and the zero line are shares of the cell's width."""

    text: str
    start: float
    end: float
    zero: float


class Table(NamedTuple):
    head: list[str]
    aligns: list[str]
    rows: list[tuple[Any, ...]]
    remarks: Sequence[str]
    """A line under each row."""
    marks_first: bool


Block: TypeAlias = str | Styled | Heading | Tiles | Figure | Card | Grid | Folded | Table


class Section(NamedTuple):
    anchor: str
    heading: str
    blocks: Sequence[Block]


def note(text: str) -> Styled:
    return Styled("note", text)


def bars(values: Any, texts: Sequence[str], span: float = 0.0) -> list[Bar]:
    """The cell's width stands for the values' range, or for `span` if that is more."""
    low, high = min(np.min(values), 0), max(np.max(values), 0)
    zero, *places = ((np.append(0, values) - low) / (max(high - low, span) or 1.0)).tolist()
    return [Bar(t, min(zero, at), max(zero, at), zero) for t, at in zip(texts, places, strict=True)]


def table(
    columns: Mapping[str, Any],
    shown: int = MOST_ROWS,
    *,
    remarks: Sequence[str] = (),
    marks_first: bool = False,
    rest: str = "",
) -> list[Block]:
    """Rows after `shown` are folded away. Too many columns go on in another table.

    `rest` is the call that gives any rows beyond `MOST_ROWS`.
    """
    head, length = list(columns), len(next(iter(columns.values()), ()))
    cells = [_cells(column[:MOST_ROWS]) for column in columns.values()]
    aligns = [_align(column) for column in columns.values()] if length else []
    count = math.ceil((len(head) - 1) / (_MOST_COLUMNS - 1))
    groups = [[0, *group] for group in np.array_split(range(1, len(head)), max(count, 1))]

    def tables(at: slice) -> list[Block]:
        return [
            Table(
                [head[k] for k in group],
                [aligns[k] for k in group],
                list(zip(*(cells[k][at] for k in group), strict=True)),
                remarks[at],
                marks_first and not at.start,
            )
            for group in groups
        ]

    beyond = [note(f"{rest} gives all {length:,} rows.")] if length > MOST_ROWS else []
    if length <= shown + 3 or shown >= MOST_ROWS:
        return [*tables(slice(None)), *beyond] if length else []
    others = Folded(f"The other {length - shown:,}", [*tables(slice(shown, None)), *beyond])
    return [*tables(slice(shown)), others]


def _align(column: Any) -> str:
    if isinstance(column[0], Bar):
        return "bar"
    is_text = isinstance(column[0], Link) or is_textual(column)
    return "name" if is_text and not isinstance(column[0], Number) else "number"


class Number(str):
    """A number that is already in words."""


def _cells(column: Any) -> list[Any]:
    """Numbers of like size share their decimals, so that the points line up."""
    if not all(isinstance(value, float) for value in column):
        return [value if isinstance(value, Bar | Link) else format_cell(value) for value in column]
    sizes = [abs(value) for value in column if value and math.isfinite(value)]
    if not sizes or not 1e-4 <= max(sizes) < 101 * min(sizes):
        return [_alone(value) for value in column]
    decimals = max(2 - math.floor(math.log10(min(sizes))), 0)
    while decimals and all(math.isclose(round(size, decimals - 1), size) for size in sizes):
        decimals -= 1
    return ["" if math.isnan(value) else f"{value:z,.{decimals}f}" for value in column]


def _alone(value: float) -> str:
    if math.isnan(value):
        return ""
    is_extreme = abs(value) < 1e-7 or abs(value) >= 1e15
    return style.number(value) if is_extreme else amount(value, max(3, len(f"{abs(value):.0f}")))
