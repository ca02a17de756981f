"""The two buttons under a deck's overview, which stay there when the deck is finished."""

import html
from collections.abc import Callable
from functools import partial

from aqt.main import AnkiQt
from aqt.qt import qconnect
from aqt.utils import showWarning

from .. import plans
from ..companion import Companion
from ..reviewing import exams
from .keys import Key, orders_current_deck, window_action
from .plan_dialogs import ExamDialog, MinutesDialog
from .widgets import warn_unsaved

_MINUTES, _EXAM = "karl-minutes", "karl-exam"


class PlanButtons:
    def __init__(
        self, mw: AnkiQt, companion: Callable[[], Companion | None], study: Callable[[], None]
    ) -> None:
        self._mw, self._companion, self._study = mw, companion, study
        self._minutes = 10
        self._keys = {
            link: Key(
                mw, name, window_action(mw, partial(self._open, link)), companion, self._holds_keys
            )
            for link, name in ((_MINUTES, "minutes"), (_EXAM, "exam"))
        }

    def add_to_overview(
        self, handler: Callable[[str], bool], links: list[list[str]]
    ) -> Callable[[str], bool]:
        if not (companion := self._usable()):
            return handler
        exam = companion.exam
        days = exams.days_until(self._mw.col, exam) if exam else None
        labels = {_MINUTES: f"I Have {self._minutes} Min", _EXAM: plans.exam_button(days)}
        links += [[html.escape(key.label), link, labels[link]] for link, key in self._keys.items()]
        return lambda link: self._open(link) if link in labels else handler(link)

    def _holds_keys(self, companion: Companion) -> bool:
        return self._mw.state == "overview" and orders_current_deck(self._mw, companion)

    def _usable(self) -> Companion | None:
        companion = self._companion()
        return companion if companion and orders_current_deck(self._mw, companion) else None

    def _open(self, link: str) -> bool:
        if not (companion := self._usable()):
            return False
        if companion.settings_fault:
            showWarning(companion.settings_fault.detail, textFormat="plain")
        elif link == _MINUTES:
            self._ask_minutes(companion)
        else:
            self._ask_exam(companion)
        return False

    def _ask_minutes(self, companion: Companion) -> None:
        def start() -> None:
            self._minutes = dialog.minutes.value()
            companion.start_session(60 * self._minutes)
            self._study()

        dialog = MinutesDialog(self._mw, companion, self._minutes)
        qconnect(dialog.accepted, start)
        dialog.open()

    def _ask_exam(self, companion: Companion) -> None:
        def save() -> None:
            try:
                companion.set_exam(deck_id, None if dialog.removed else dialog.exam)
            except OSError as error:
                warn_unsaved(error)
                return
            if dialog.studies_now:
                self._study()
            else:
                self._mw.overview.refresh()

        current = companion.exam
        deck_id = current.deck_id if current else self._mw.col.decks.get_current_id()
        dialog = ExamDialog(self._mw, companion, deck_id, current)
        qconnect(dialog.accepted, save)
        dialog.open()
