"""The hint key, and its link under the question."""

import json

from anki.cards import Card
from aqt import mw
from aqt.qt import qconnect

from ..controller import ProfileController
from . import current
from .keys import Key, ReviewerLink
from .widgets import add_action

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
    def __init__(self) -> None:
        self.key = Key(mw, "hint", add_action(mw, "", self._reveal), _key_is_usable)
        self.link = ReviewerLink(_ID, "Hint", self.key)
        self._on_screen = False
        qconnect(self.key.refreshed, self.update)

    def update(self, _: Card | None = None) -> None:
        controller, card = _offering_hint(), mw.reviewer.card
        self.link.show(bool(controller), with_key=True)
        self._draw(controller.hints.latest(card) if controller and card else "")

    def _reveal(self) -> None:
        if (controller := _offering_hint()) and (card := mw.reviewer.card):
            hint = controller.hints.give(card, controller.settings.answer_fields)
            self._draw(hint, otherwise=_NO_HINT)

    def _draw(self, hint: str, otherwise: str = "") -> None:
        text = f"{hint}…" if hint else otherwise
        if text or self._on_screen:
            mw.web.eval(_REMOVE + (_SHOW.replace("TEXT", json.dumps(text)) if text else ""))
        self._on_screen = bool(text)


def _key_is_usable() -> bool:
    controller = current.controller if mw.state == "review" else None
    return bool(controller and controller.gives_hints and not controller.why_off)


def _offering_hint() -> ProfileController | None:
    """Returns the controller if it gives hints and a question is on screen."""
    controller, asking = current.controller, (mw.state, mw.reviewer.state) == ("review", "question")
    return controller if asking and controller and controller.gives_hints else None
