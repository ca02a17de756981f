"""A line in the corner of Anki's toolbar that says whose order is in use."""

import html
import json
from collections.abc import Callable

from aqt import mw
from aqt.toolbar import Toolbar

from ..notices import ABSENT, Notice

_ID = "karl-indicator"
# Two short lines fit beside the toolbar at the window's default width, where one long does not.
_STYLE = (
    "display: flex; align-items: center; height: 30px; padding-inline-end: 10px; text-align: end;"
    " color: var(--fg-subtle); font-size: 11px; line-height: 13px; white-space: nowrap;"
    " cursor: pointer"
)
_shown = ABSENT


def add_to_toolbar(items: list[str], toolbar: Toolbar, on_click: Callable[[], None]) -> None:
    toolbar.link_handlers[_ID] = on_click
    attributes = f"""id="{_ID}" style="{_STYLE}" role="button" onclick="pycmd('{_ID}')\""""
    items.append(f"<div {attributes}>{_markup(_shown)}</div>")


def show(notice: Notice) -> None:
    global _shown
    if notice != _shown:
        _shown, markup = notice, json.dumps(_markup(notice))
        mw.toolbar.web.eval(
            f"document.querySelectorAll('#{_ID}').forEach(e => e.innerHTML = {markup})"
        )


def _markup(notice: Notice) -> str:
    if notice.title:
        label = html.escape(notice.title)
    elif notice.reason:
        label = f"Anki order<br>{html.escape(notice.reason)}"
    else:
        label = '<span aria-hidden="true" style="color: var(--state-review)">●</span> KAR³L order'
    if notice.progress:
        label += (" · " if notice.reason else "<br>") + html.escape(notice.progress)
    return f'<span title="{html.escape(notice.detail)}">{label}</span>'
