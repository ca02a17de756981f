"""The hint key, and its link under the question."""

import json
from collections.abc import Callable

from anki.cards import Card
from aqt.main import AnkiQt
from aqt.qt import qconnect

from ..controller import ProfileController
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
    def __init__(self, mw: AnkiQt, controller: Callable[[], ProfileController | None]) -> None:
        self._mw, self._controller = mw, controller
        self.key = Key(mw, "hint", window_action(mw, self._reveal), controller, self._holds_key)
        self.link = ReviewerLink(mw, _ID, "Hint", self.key)
        self._on_screen = False
        qconnect(self.key.refreshed, self._update)

    def side_shown(self, card: Card) -> None:
        self._update()

    def _holds_key(self, controller: ProfileController) -> bool:
        return self._mw.state == "review" and controller.gives_hints and not controller.why_off

    def _update(self) -> None:
        controller, card = self._asking(), self._mw.reviewer.card
        self.link.show(bool(controller), with_key=True)
        self._draw(controller.hints.latest(card) if controller and card else "")

    def _asking(self) -> ProfileController | None:
        mw, controller = self._mw, self._controller()
        asking = (mw.state, mw.reviewer.state) == ("review", "question")
        return controller if asking and controller and controller.gives_hints else None

    def _reveal(self) -> None:
        if (controller := self._asking()) and (card := self._mw.reviewer.card):
            hint = controller.hints.give(card, controller.settings.answer_fields)
            self._draw(hint, otherwise=_NO_HINT)

    def _draw(self, hint: str, otherwise: str = "") -> None:
        text = f"{hint}…" if hint else otherwise
        if text or self._on_screen:
            self._mw.web.eval(_REMOVE + (_SHOW.replace("TEXT", json.dumps(text)) if text else ""))
        self._on_screen = bool(text)
