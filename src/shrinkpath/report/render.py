"""From blocks to one HTML file, which needs no network and runs no script."""

import base64
import io
import re
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import RendererSVG

import shrinkpath
from shrinkpath.io.writing import write_atomically
from shrinkpath.report import style
from shrinkpath.report.blocks import Block, Card, Figure, Folded, Grid, Section
from shrinkpath.report.summary import format_cell
from shrinkpath.runtime.progress import stage

# Text stays text, drawn by the browser in any script, and equal results give equal files.
_SVG_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "shrinkpath", "axes.titley": 1.0}
_POINTS_PER_INCH = 72
_PAD = 3


def write_page(path: Path, title: str, subtitle: str, sections: Sequence[Section]) -> None:
    count = sum(1 for section in sections for _ in _figures(section.blocks))
    with (
        stage("Plots", count) as advance,
        matplotlib.style.context(["default", _SVG_STYLE]),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")

        def draw(figure: Figure) -> dict[str, Any]:
            image = _image(figure)
            advance(1)
            return image

        environment = jinja2.Environment(
            autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        environment.filters |= {"text": format_cell, "draw": draw, "pieces": _pieces}
        environment.filters["kind"] = lambda block: type(block).__name__
        source = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
        page = environment.from_string(source).render(
            title=title, subtitle=subtitle, sections=sections, version=shrinkpath.__version__
        )
    write_atomically(path, page.encode(errors="backslashreplace"))


def _pieces(name: str) -> list[str]:
    """A long name such as "street[Pave]:area" may wrap between its parts."""
    return re.split(r"(?=[\[(])|(?<=[:_/])", format_cell(name))


def _figures(blocks: Sequence[Block]) -> Iterator[Figure]:
    for block in blocks:
        if isinstance(block, Figure):
            yield block
        elif isinstance(block, Card | Folded | Grid):
            yield from _figures(block.items if isinstance(block, Grid) else block.blocks)


def _image(figure: Figure) -> dict[str, Any]:
    """The title is left to the page, which can wrap it."""
    ax = figure.plot(style.page_axes())
    title = ax.get_title("left")
    ax.set_title("", loc="left")
    width, height = _lay_out(ax)
    buffer = io.BytesIO()
    ax.figure.figure.savefig(buffer, format="svg", dpi=200, metadata={"Date": None})
    return {
        "source": f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}",
        "title": title,
        "caption": title if figure.caption is None else figure.caption,
        "width": round(width),
        "height": round(height),
    }


def _lay_out(ax: Axes) -> tuple[float, float]:
    """Fit the labels round the axes, and give the size in points.

    This measures once, where matplotlib's layout engines measure three times. Every plot has one
    width, so that its text has a known size on a phone.
    """
    figure: Any = ax.figure
    figure.set_dpi(_POINTS_PER_INCH)
    width = figure.bbox.width
    renderer = RendererSVG(width, figure.bbox.height, io.StringIO())
    for label, room in ((ax.xaxis.label, width - 2 * _PAD), (ax.yaxis.label, ax.bbox.height)):
        text = label.get_text()
        for longest in range(len(text) - 1, 12, -3):
            if max(label.get_window_extent(renderer).size) <= room:
                break
            label.set_text(textwrap.fill(text, longest))
    below = 0.0
    if (legend := ax.get_legend()) is not None:
        legend.set_in_layout(False)
        legend.set_loc("lower center")
        legend.set_bbox_to_anchor((0.5, 0), figure.transFigure)
        below = legend.get_window_extent(renderer).height + 2 * _PAD
    inner, outer = ax.bbox.frozen(), ax.get_tightbbox(renderer, for_layout_only=True)
    assert outer is not None
    left, right = inner.x0 - outer.x0 + _PAD, outer.x1 - inner.x1 + 3 * _PAD
    below += inner.y0 - outer.y0 + _PAD
    height = below + inner.height + outer.y1 - inner.y1 + 2 * _PAD
    across = max(width - left - right, width / 5)
    figure.set_size_inches(width / _POINTS_PER_INCH, height / _POINTS_PER_INCH)
    ax.set_position((left / width, below / height, across / width, inner.height / height))
    half = ax.xaxis.label.get_window_extent(renderer).width / 2 + _PAD
    ax.xaxis.label.set_x((min(max(left + across / 2, half), width - half) - left) / across)
    return width, height
