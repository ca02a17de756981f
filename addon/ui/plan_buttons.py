"""The two buttons under a deck's overview, which stay there when the deck is finished."""

import html
from collections.abc import Callable
from functools import partial

from aqt.main import AnkiQt
from aqt.qt import qconnect
from aqt.utils import showWarning

from ..controller import ProfileController
from ..reviewing import exams
from . import plan_text
from .keys import Key, orders_current_deck, window_action
from .plan_dialogs import ExamDialog, MinutesDialog
from .widgets import warn_unsaved

_MINUTES, _EXAM = "karl-minutes", "karl-exam"


class PlanButtons:
    def __init__(
        self,
        mw: AnkiQt,
        controller: Callable[[], ProfileController | None],
        study: Callable[[], None],
    ) -> None:
        self._mw, self._controller, self._study = mw, controller, study
        self._minutes = 10
        self._keys = {
            link: Key(
                mw, name, window_action(mw, partial(self._open, link)), controller, self._holds_keys
            )
            for link, name in ((_MINUTES, "minutes"), (_EXAM, "exam"))
        }

    def add_to_overview(
        self, handler: Callable[[str], bool], links: list[list[str]]
    ) -> Callable[[str], bool]:
        if not (controller := self._usable()):
            return handler
        exam = controller.plans.exam
        days = exams.days_until(self._mw.col, exam) if exam else None
        labels = {_MINUTES: f"I Have {self._minutes} Min", _EXAM: plan_text.exam_button(days)}
        links += [[html.escape(key.label), link, labels[link]] for link, key in self._keys.items()]
        return lambda link: self._open(link) if link in labels else handler(link)

    def _holds_keys(self, controller: ProfileController) -> bool:
        return self._mw.state == "overview" and orders_current_deck(self._mw, controller)

    def _usable(self) -> ProfileController | None:
        controller = self._controller()
        return controller if controller and orders_current_deck(self._mw, controller) else None

    def _open(self, link: str) -> bool:
        if not (controller := self._usable()):
            return False
        if controller.config.fault:
            showWarning(controller.config.fault.detail, textFormat="plain")
        elif link == _MINUTES:
            self._ask_minutes(controller)
        else:
            self._ask_exam(controller)
        return False

    def _ask_minutes(self, controller: ProfileController) -> None:
        def start() -> None:
            self._minutes = dialog.minutes.value()
            controller.plans.start_session(60 * self._minutes)
            self._study()

        dialog = MinutesDialog(self._mw, controller, self._minutes)
        qconnect(dialog.accepted, start)
        dialog.open()

    def _ask_exam(self, controller: ProfileController) -> None:
        def save() -> None:
            try:
                controller.plans.set_exam(deck_id, None if dialog.removed else dialog.exam)
            except OSError as error:
                warn_unsaved(error)
                return
            if dialog.studies_now:
                self._study()
            else:
                self._mw.overview.refresh()

        current = controller.plans.exam
        deck_id = current.deck_id if current else self._mw.col.decks.get_current_id()
        dialog = ExamDialog(self._mw, controller, deck_id, current)
        qconnect(dialog.accepted, save)
        dialog.open()
