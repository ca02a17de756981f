"""A link in the reviewer's bottom bar, with its key."""

from collections.abc import Callable

from aqt.main import AnkiQt
from aqt.qt import QKeySequence
from aqt.reviewer import ReviewerBottomBar
from aqt.webview import WebContent


class ReviewerLink:
    """It sits over the Edit button, where it moves none of Anki's own. Show one at a time."""

    def __init__(
        self, mw: AnkiQt, command: str, label: str, key: str, run: Callable[[], None]
    ) -> None:
        self._mw, self._command, self._label, self._key, self._run = mw, command, label, key, run
        self._shown = False

    def add_to_bar(self, content: WebContent, context: object) -> None:
        if isinstance(context, ReviewerBottomBar):
            self._shown = False
            content.body += f"""<a id="{self._command}" href="#" hidden
            title="Shortcut key: {self._key}" onclick="return pycmd('{self._command}')"
            style="position: fixed; top: 3px; inset-inline-start: 12px; font-size: small"
            >{self._label}</a>"""

    def clicked(
        self, handled: tuple[bool, object], message: str, context: object
    ) -> tuple[bool, object]:
        if message != self._command or not isinstance(context, ReviewerBottomBar):
            return handled
        self._run()
        return True, None

    def add_shortcut(self, state: str, shortcuts: list[tuple[str, Callable[[], object]]]) -> None:
        """Not if the user answers with that key, as Qt would then obey neither."""
        ours = QKeySequence(self._key)
        if state == "review" and all(QKeySequence(key) != ours for key, _ in shortcuts):
            shortcuts.append((self._key, self._run))

    def show(self, shown: bool) -> None:
        if shown != self._shown:
            self._shown = shown
            self._mw.bottomWeb.eval(
                f"document.querySelectorAll('#{self._command}')"
                f".forEach(e => e.hidden = {int(not shown)})"
            )
