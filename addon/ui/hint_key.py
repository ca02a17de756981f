"""The hint key, and its link under the question."""

import json
from collections.abc import Callable

from anki.cards import Card
from aqt.main import AnkiQt

from ..companion import Companion
from .reviewer_link import ReviewerLink

KEY = "H"
_ID = "karl-hint"
_NO_HINT = "No hint: this answer is too short or too long"
_STYLE = (
    "position: fixed; bottom: 14px; left: 50%; transform: translateX(-50%); z-index: 999;"
    " padding: 6px 16px; font: 20px sans-serif; color: var(--fg);"
    " background: var(--canvas-elevated); border: 1px solid var(--border); border-radius: 8px"
)
_REMOVE = f"document.getElementById('{_ID}')?.remove();"
_SHOW = f"""document.body.append(Object.assign(document.createElement('div'),
    {{id: '{_ID}', dir: 'auto', role: 'status', style: '{_STYLE}', textContent: TEXT}}))"""


class HintKey:
    def __init__(self, mw: AnkiQt, companion: Callable[[], Companion | None]) -> None:
        self._mw, self._companion = mw, companion
        self.link = ReviewerLink(mw, _ID, f"Hint ({KEY})", KEY, self._reveal)
        self._on_screen = False

    def add_shortcut(self, state: str, shortcuts: list[tuple[str, Callable[[], object]]]) -> None:
        """While hints are off, the key is left to card templates."""
        if self._giving():
            self.link.add_shortcut(state, shortcuts)

    def side_shown(self, card: Card) -> None:
        companion = self._asking()
        self.link.show(bool(companion))
        self._draw(companion.hints.latest(card) if companion else "")

    def _giving(self) -> Companion | None:
        companion = self._companion()
        return companion if companion and companion.gives_hints else None

    def _asking(self) -> Companion | None:
        mw = self._mw
        return self._giving() if (mw.state, mw.reviewer.state) == ("review", "question") else None

    def _reveal(self) -> None:
        if (companion := self._asking()) and (card := self._mw.reviewer.card):
            self._draw(companion.hints.give(card), otherwise=_NO_HINT)

    def _draw(self, hint: str, otherwise: str = "") -> None:
        text = f"{hint}…" if hint else otherwise
        if text or self._on_screen:
            self._mw.web.eval(_REMOVE + (_SHOW.replace("TEXT", json.dumps(text)) if text else ""))
        self._on_screen = bool(text)
