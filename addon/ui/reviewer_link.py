"""A link in the reviewer's bottom bar, which does what a key does."""

import json

from aqt.main import AnkiQt
from aqt.reviewer import ReviewerBottomBar
from aqt.webview import WebContent

from .keys import Key


class ReviewerLink:
    """It sits over the Edit button, where it moves none of Anki's own. Show one at a time."""

    def __init__(self, mw: AnkiQt, command: str, label: str, key: Key) -> None:
        self._mw, self._command, self._label, self._key = mw, command, label, key
        self._drawn: dict[str, object] = {}

    def add_to_bar(self, content: WebContent, context: object) -> None:
        if isinstance(context, ReviewerBottomBar):
            self._drawn = {}
            content.body += f"""<a id="{self._command}" href="#" hidden
            onclick="return pycmd('{self._command}')"
            style="position: fixed; top: 3px; inset-inline-start: 12px; font-size: small"></a>"""

    def clicked(
        self, handled: tuple[bool, object], message: str, context: object
    ) -> tuple[bool, object]:
        if message != self._command or not isinstance(context, ReviewerBottomBar):
            return handled
        self._key.action.trigger()
        return True, None

    def show(self, shown: bool, *, with_key: bool = False) -> None:
        """The tooltip names the key. So can the label, unless answer buttons need the room."""
        key = self._key.label
        look: dict[str, object] = {
            "hidden": not shown,
            "textContent": f"{self._label} ({key})" if key and with_key else self._label,
            "title": key and f"Shortcut key: {key}",
        }
        if look != self._drawn and self._mw.state == "review":
            self._drawn = look
            self._mw.bottomWeb.eval(
                f"document.querySelectorAll('#{self._command}')"
                f".forEach(link => Object.assign(link, {json.dumps(look)}))"
            )
