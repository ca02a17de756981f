"""Tables and plots as one self-contained HTML page. All text in it stays text."""

import io
from base64 import b64encode
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem;
       color: #222; background: #fff }
table { border-collapse: collapse; margin-bottom: 1.5rem; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .75rem; text-align: right; border-bottom: 1px solid #ddd }
th:first-child, td:first-child { text-align: left }
img { max-width: 100% }
"""


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


class Plot(NamedTuple):
    title: str
    figure: "Figure"


def cell(value: float | None, form: str) -> str:
    """Formats a figure for a table, with a dash for one that is missing."""
    return "–" if value is None else format(value, form)


def write_report(path: Path, title: str, parts: Iterable[str | Table | Plot]) -> None:
    """Writes the parts in order. A string becomes a paragraph."""
    body = "\n".join(map(_html, parts))
    path.write_text(
        f'<!doctype html>\n<html lang="en"><meta charset="utf-8"><title>{escape(title)}</title>\n'
        f"<style>{_STYLE}</style>\n<h1>{escape(title)}</h1>\n{body}\n</html>\n",
        encoding="utf-8",
    )


def _html(part: str | Table | Plot) -> str:
    if isinstance(part, str):
        return f"<p>{escape(part)}</p>"
    title = escape(part.title)
    if isinstance(part, Plot):
        return f'<h2>{title}</h2><img alt="{title}" src="data:image/svg+xml;base64,{_svg(part)}">'
    rows = [_row("th", part.header), *(_row("td", row) for row in part.rows)]
    return f"<h2>{title}</h2><table>{''.join(rows)}</table>"


def _row(tag: str, cells: Sequence[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>\n"


def _svg(plot: Plot) -> str:
    from matplotlib import rc_context

    image = io.BytesIO()
    with rc_context({"svg.hashsalt": "karl"}):  # With no date either, runs are repeatable.
        plot.figure.savefig(image, format="svg", bbox_inches="tight", metadata={"Date": None})
    return b64encode(image.getvalue()).decode()
