"""The two buttons under a deck's overview, which stay there when the deck is finished."""

import html
from collections.abc import Callable
from functools import partial

from aqt import mw
from aqt.qt import qconnect
from aqt.utils import showWarning

from ..reviewing import exams
from . import current, plan_text
from .keys import Key
from .plan_dialogs import ExamDialog, MinutesDialog
from .widgets import add_action

_MINUTES, _EXAM = "karl-minutes", "karl-exam"


class PlanButtons:
    def __init__(self) -> None:
        self._minutes = 10
        self._keys = {
            link: Key(mw, name, add_action(mw, "", partial(self._open, link)), _keys_are_usable)
            for link, name in ((_MINUTES, "minutes"), (_EXAM, "exam"))
        }

    def add_to_overview(
        self, handler: Callable[[str], object], links: list[list[str]]
    ) -> Callable[[str], object]:
        if not (current.controller and current.orders_this_deck()):
            return handler
        exam = current.controller.plans.exam
        days = exams.days_until(mw.col, exam) if exam else None
        labels = {_MINUTES: f"I Have {self._minutes} Min", _EXAM: plan_text.exam_button(days)}
        links += [[html.escape(key.label), link, labels[link]] for link, key in self._keys.items()]
        return lambda link: self._open(link) if link in labels else handler(link)

    def _open(self, link: str) -> None:
        if not ((controller := current.controller) and current.orders_this_deck()):
            return
        if controller.config.fault:
            showWarning(controller.config.fault.detail, textFormat="plain")
        elif link == _MINUTES:
            dialog = MinutesDialog(controller.plans, self._minutes)
            qconnect(dialog.accepted, lambda: setattr(self, "_minutes", dialog.minutes.value()))
            dialog.open()
        else:
            ExamDialog(controller.plans).open()


def _keys_are_usable() -> bool:
    return mw.state == "overview" and current.orders_this_deck()
