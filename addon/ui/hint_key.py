"""The hint key, and its link under the question."""

import json
from collections.abc import Callable

from anki.cards import Card
from aqt.main import AnkiQt
from aqt.qt import qconnect

from ..companion import Companion
from .keys import Key, window_action
from .reviewer_link import ReviewerLink

_ID = "karl-hint"
_NO_HINT = "No hint: the answer is too short or too long, or its field is not known"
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
        self.key = Key(mw, "hint", window_action(mw, self._reveal), companion, self._holds_key)
        self.link = ReviewerLink(mw, _ID, "Hint", self.key)
        self._on_screen = False
        qconnect(self.key.refreshed, self._update)

    def side_shown(self, card: Card) -> None:
        self._update()

    def _holds_key(self, companion: Companion) -> bool:
        return self._mw.state == "review" and companion.gives_hints and not companion.why_off

    def _update(self) -> None:
        companion, card = self._asking(), self._mw.reviewer.card
        self.link.show(bool(companion), with_key=True)
        self._draw(companion.hints.latest(card) if companion and card else "")

    def _asking(self) -> Companion | None:
        mw, companion = self._mw, self._companion()
        asking = (mw.state, mw.reviewer.state) == ("review", "question")
        return companion if asking and companion and companion.gives_hints else None

    def _reveal(self) -> None:
        if (companion := self._asking()) and (card := self._mw.reviewer.card):
            hint = companion.hints.give(card, companion.settings.answer_fields)
            self._draw(hint, otherwise=_NO_HINT)

    def _draw(self, hint: str, otherwise: str = "") -> None:
        text = f"{hint}…" if hint else otherwise
        if text or self._on_screen:
            self._mw.web.eval(_REMOVE + (_SHOW.replace("TEXT", json.dumps(text)) if text else ""))
        self._on_screen = bool(text)
