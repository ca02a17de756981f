"""A line in the corner of Anki's toolbar that says whose order is in use."""

import html
import json

from aqt.main import AnkiQt
from aqt.toolbar import Toolbar

from ..notices import ABSENT, Notice

_ID = "karl-indicator"
_STYLE = (
    "color: var(--fg-subtle); font-size: 11px; line-height: 30px; padding: 0 10px;"
    " white-space: nowrap; cursor: default"
)


class Indicator:
    def __init__(self, mw: AnkiQt) -> None:
        self._mw = mw
        self._notice = ABSENT

    def add_to_toolbar(self, items: list[str], toolbar: Toolbar) -> None:
        items.append(f'<div id="{_ID}" style="{_STYLE}">{_markup(self._notice)}</div>')

    def show(self, notice: Notice) -> None:
        if notice != self._notice:
            self._notice = notice
            content = json.dumps(_markup(notice))
            self._mw.toolbar.web.eval(
                f"document.querySelectorAll('#{_ID}').forEach(e => e.innerHTML = {content})"
            )


def _markup(notice: Notice) -> str:
    dot = "○" if notice.reason else '<span style="color: var(--state-review)">●</span>'
    title, label = html.escape(notice.detail), html.escape(notice.label)
    return f'<span title="{title}"><span aria-hidden="true">{dot}</span> {label}</span>'
