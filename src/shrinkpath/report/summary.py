"""Results as aligned text, as HTML in notebooks, as Markdown or LaTeX, and as a frame."""

import html
import math
import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from shrinkpath.encoding.result_frames import make_frame
from shrinkpath.report.amounts import amount

Columns = Mapping[str, Any]

_WIDTH = 100
_MOST_ROWS = 60
_SMALLEST_P = 1e-300
# Besides markup, these are what Markdown's dialects read as links, mathematics or emoji.
_MARKDOWN = re.compile(r"[\\`*_{}\[\]<>|#~$&@^!]|:(?=\S)|(?<=www)\.")
_LIST_MARK = re.compile(r"^ *(\d*)((?<=\d)[.)](?= )|[-+=](?!\d))")
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    # After the \\ that ends a row, these would be its arguments.
    | {"[": "{[}", "]": "{]}", "*": "{*}"}
)


def format_cell(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else ""
    if value is None:
        return ""
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else _number(float(value) + 0.0)
    if (text := str(value)).isprintable():
        return text
    # Control characters in a name would otherwise act on the terminal.
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _number(value: float) -> str:
    if 1e4 <= abs(value) < 1e7:
        return f"{value:.0f}"
    is_awkward = 1e7 <= abs(value) < 1e18 or 1e-10 <= abs(value) < 1e-4
    return amount(value, 4) if is_awkward else f"{value:.4g}"


def format_p(value: float) -> str:
    if math.isnan(value):
        return ""
    return f"<{_SMALLEST_P:g}" if value < _SMALLEST_P else f"{value:.4g}"


def format_column(table: Columns, name: str, limit: int | None = None) -> list[str]:
    """A column "p" holds p-values if it stands among tests, and not among responses."""
    tests = name in ("p", "hc3 p") and ("se" in table or "frequency" in table)
    return list(map(format_p if tests else format_cell, table[name][:limit]))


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

    def to_markdown(self) -> str:
        """The whole summary, with a pipe table. Names are escaped, so they stay text."""
        rule = [":--" if is_textual(column) else "--:" for column in self.table.values()]
        head, *body = ([_markdown(cell) for cell in row] for row in self._all_rows())
        table = "\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *body))
        before, after = (list(map(_markdown, texts)) for texts in (self.lines, self._notes))
        return "\n\n".join([f"### {_markdown(self.heading)}", *before, table, *after]) + "\n"

    def to_latex(self) -> str:
        """A `table` with its caption and notes, which needs no package. Names are escaped."""
        sides = "".join("l" if is_textual(column) else "r" for column in self.table.values())
        head, *body = (" & ".join(map(_latex, row)) + r" \\" for row in self._all_rows())
        notes = [rf"{_latex(text)}\par" for text in (*self.lines, *self._notes)]
        lines = [
            *(r"\begin{table}", r"\centering", rf"\caption{{{_latex(self.heading)}}}"),
            *(rf"\begin{{tabular}}{{{sides}}}", r"\hline", head, r"\hline", *body, r"\hline"),
            *(r"\end{tabular}\par", r"\smallskip\footnotesize\raggedright", *notes, r"\end{table}"),
        ]
        return "\n".join(lines) + "\n"

    def _all_rows(self) -> list[Sequence[str]]:
        columns = (format_column(self.table, name) for name in self.table)
        return [list(self.table), *zip(*columns, strict=True)]

    @property
    def _notes(self) -> list[str]:
        """The footnotes, bar the one on hidden rows."""
        return self.footnotes[len(_cells(self.table)[1]) :]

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


def _markdown(text: str) -> str:
    return _LIST_MARK.sub(r"\1\\\2", _MARKDOWN.sub(r"\\\g<0>", format_cell(text).strip()))


def _latex(text: str) -> str:
    # Repeated hyphens would join into a dash.
    return re.sub("-(?=-)", "-{}", format_cell(text).translate(_LATEX))


def _cells(table: Columns) -> tuple[list[list[str]], list[str]]:
    """The rows to show, and a footnote if there are more."""
    shown = zip(*(format_column(table, name, _MOST_ROWS) for name in table), strict=True)
    hidden = max(map(len, table.values()), default=0) - _MOST_ROWS
    note = [f"{hidden:,} more rows are in summary().to_frame()."] if hidden > 0 else []
    return list(map(list, shown)), note


def _aligned(table: Columns, rows: list[list[str]]) -> str:
    lines = [[format_cell(name) for name in table], *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    sides = ["<" if is_textual(column) else ">" for column in table.values()]
    template = "  ".join(f"{{:{side}{width}}}" for side, width in zip(sides, widths, strict=True))
    return "\n".join(template.format(*line).rstrip() for line in lines)


def _paragraphs(lines: Sequence[str]) -> str:
    wrapper = textwrap.TextWrapper(_WIDTH, subsequent_indent="  ", break_on_hyphens=False)
    return "\n".join(wrapper.fill(format_cell(line)) for line in lines)
