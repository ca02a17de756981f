"""The two buttons under a deck's overview, which stay there when the deck is finished."""

from collections.abc import Callable
from functools import partial

from aqt.main import AnkiQt
from aqt.qt import qconnect
from aqt.utils import showWarning

from .. import plans
from ..companion import Companion
from ..reviewing import exams
from .plan_dialogs import ExamDialog, MinutesDialog
from .widgets import warn_unsaved

_MINUTES, _EXAM = "karl-minutes", "karl-exam"
_KEYS = {_MINUTES: "M", _EXAM: "X"}


class PlanButtons:
    def __init__(
        self, mw: AnkiQt, companion: Callable[[], Companion | None], study: Callable[[], None]
    ) -> None:
        self._mw, self._companion, self._study = mw, companion, study
        self._minutes = 10

    def add_to_overview(
        self, handler: Callable[[str], bool], links: list[list[str]]
    ) -> Callable[[str], bool]:
        if not (companion := self._usable()):
            return handler
        exam = companion.exam
        days = exams.days_until(self._mw.col, exam) if exam else None
        links.append([_KEYS[_MINUTES], _MINUTES, f"I Have {self._minutes} Min"])
        links.append([_KEYS[_EXAM], _EXAM, plans.exam_button(days)])
        return lambda link: self._open(link) if link in _KEYS else handler(link)

    def add_shortcuts(self, state: str, shortcuts: list[tuple[str, Callable[[], object]]]) -> None:
        if state == "overview":
            shortcuts += [(key, partial(self._open, link)) for link, key in _KEYS.items()]

    def _usable(self) -> Companion | None:
        companion = None if self._mw.col.decks.current()["dyn"] else self._companion()
        return companion if companion and not companion.why_off else None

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
