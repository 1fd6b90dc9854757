"""Results as aligned text, as HTML in notebooks, and as a frame."""

import html
import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from shrinkpath.encoding.result_frames import make_frame

Columns = Mapping[str, Any]

_WIDTH = 100
_MOST_ROWS = 60


def format_cell(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else ""
    if isinstance(value, float | np.floating):
        if math.isnan(value):
            return ""
        return f"{value:.0f}" if 1e4 <= abs(float(value)) < 1e7 else f"{value:.4g}"
    if (text := str(value)).isprintable():
        return text
    # Control characters in a name would otherwise act on the terminal.
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def is_textual(column: Any) -> bool:
    return len(column) > 0 and isinstance(column[0], str)


class Summary(str):
    """The text of a result. `to_frame()` gives its table in full."""

    heading: str
    lines: list[str]
    table: Columns
    footnotes: list[str]
    library: str

    @classmethod
    def of(
        cls,
        title: str,
        lines: Sequence[str],
        table: Columns,
        footnotes: Sequence[str],
        library: str,
    ) -> Self:
        rows, hidden = _cells(table)
        footnotes = [*hidden, *footnotes]
        blocks = [format_cell(title), _paragraphs(lines), _aligned(table, rows)]
        summary = cls("\n\n".join(block for block in [*blocks, _paragraphs(footnotes)] if block))
        summary.heading, summary.lines, summary.table = title, list(lines), table
        summary.footnotes, summary.library = footnotes, library
        return summary

    def to_frame(self) -> Any:
        return make_frame(self.table, self.library)

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        def tags(tag: str, texts: Sequence[str]) -> str:
            return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

        body = "".join(f"<tr>{tags('td', row)}</tr>" for row in _cells(self.table)[0])
        table = f"<thead><tr>{tags('th', list(self.table))}</tr></thead><tbody>{body}</tbody>"
        before = tags("h4", [self.heading]) + tags("p", self.lines)
        # These classes stop notebooks from reading dollar signs in names as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore">{before}<table>{table}</table>'
            f"{tags('p', self.footnotes)}</div>"
        )


def _cells(table: Columns) -> tuple[list[list[str]], list[str]]:
    """The rows to show, and a footnote if there are more."""
    shown = zip(*(column[:_MOST_ROWS] for column in table.values()), strict=True)
    hidden = max(map(len, table.values()), default=0) - _MOST_ROWS
    note = [f"{hidden:,} more rows are in summary().to_frame()."] if hidden > 0 else []
    return [[format_cell(cell) for cell in row] for row in shown], note


def _aligned(table: Columns, rows: list[list[str]]) -> str:
    lines = [[format_cell(name) for name in table], *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    sides = ["<" if is_textual(column) else ">" for column in table.values()]
    template = "  ".join(f"{{:{side}{width}}}" for side, width in zip(sides, widths, strict=True))
    return "\n".join(template.format(*line).rstrip() for line in lines)


def _paragraphs(lines: Sequence[str]) -> str:
    wrapper = textwrap.TextWrapper(_WIDTH, subsequent_indent="  ", break_on_hyphens=False)
    return "\n".join(wrapper.fill(format_cell(line)) for line in lines)
