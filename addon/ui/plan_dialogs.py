"""“I Have N Min” and “Exam Date”: the buttons under a deck's overview, and their dialogs."""

import html
from collections.abc import Callable
from concurrent.futures import Future
from datetime import date
from functools import partial

from anki.decks import DeckId
from aqt import mw
from aqt.qt import QDate, QDateEdit, QFormLayout, QPushButton, Qt, QWidget, qconnect
from aqt.utils import showWarning

from .. import notices
from ..karl_shared.anki_data.decks import fsrs_is_on
from ..karl_shared.api.messages import Outlook
from ..karl_shared.settings import MOST_MINUTES, ExamSettings
from ..plans import Plans
from ..reviewing import exams
from . import current, plan_text
from .keys import Key
from .reviewer import enter_reviewer
from .tasks import query
from .widgets import Button, LiveDialog, Role, add_action, paragraph, spin_box, warning_if_unsaved

_USUAL_EXAM_DAYS, _USUAL_EXAM_MINUTES, _FURTHEST_EXAM_YEARS = 30, 20, 5
_MINUTES, _EXAM = "karl-minutes", "karl-exam"


class _PlanDialog(LiveDialog):
    """A form with a number of minutes, and a few paragraphs on what they would bring."""

    def __init__(self, plans: Plans, title: str, minutes: int) -> None:
        super().__init__(title, Button.Cancel)
        self._plans, self._fields = plans, QWidget()
        self._form = QFormLayout(self._fields)
        self._form.setContentsMargins(0, 0, 0, 0)
        self._form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.FieldsStayAtSizeHint)
        self.minutes = spin_box(1, MOST_MINUTES, minutes)

    def _finish_page(self, purpose: str, default: QPushButton, *results: QWidget) -> None:
        warning = [] if fsrs_is_on(mw.col) else [paragraph(plan_text.NO_EARLY_REVIEWS)]
        self._lay_out(420, paragraph(purpose), self._fields, *results, *warning)
        default.setDefault(True)
        self._update()

    def _why_waiting(self, without_server: str) -> str:
        notice = notices.link_notice(self._plans.link.state)
        return f"{notice.detail} {without_server}" if notice.reason else "Working it out…"


class MinutesDialog(_PlanDialog):
    def __init__(self, plans: Plans, minutes: int) -> None:
        super().__init__(plans, "I Have a Few Minutes", minutes)
        self.minutes.selectAll()
        self._form.addRow("&Minutes:", self.minutes)
        self.summary = paragraph()
        self.start = self._add_button("Start", self.accept, Role.AcceptRole)
        self._shown: object = None  # The minutes and the link's state that the summary is for.
        self._rankings: object = None
        self._starting = False
        plans.prepare_session(True)
        qconnect(self.rejected, lambda: plans.prepare_session(False))
        self._finish_page(plan_text.MINUTES_PURPOSE, self.start, self.summary)

    def accept(self) -> None:
        """Waits for the ranking, without which a session in a finished deck would end at once."""
        if self._plans.preview(self.minutes.value()) or self._plans.link.state.name != "ready":
            super().accept()
            self._plans.start_session(60 * self.minutes.value())
            enter_reviewer()
        else:
            self._starting = True

    def _update(self) -> None:
        minutes, link = self.minutes.value(), self._plans.link
        if self._shown == (minutes, link.state) and self._rankings is link.rankings:
            return
        self._shown, self._rankings = (minutes, link.state), link.rankings
        if self._starting:
            self.accept()
        if preview := self._plans.preview(minutes):
            self.summary.setText(plan_text.describe_preview(preview, minutes))
        else:
            self.summary.setText(self._why_waiting("Meanwhile, cards come in Anki's order."))


class ExamDialog(_PlanDialog):
    """Edits the exam that covers the current deck, or a new one."""

    def __init__(self, plans: Plans) -> None:
        saved = plans.exam
        super().__init__(plans, "Exam Date", saved.minutes if saved else _USUAL_EXAM_MINUTES)
        self._deck_id = DeckId(saved.deck_id) if saved else mw.col.decks.get_current_id()
        today = QDate.fromString(exams.anki_date(mw.col).isoformat(), Qt.DateFormat.ISODate)
        self.date = QDateEdit(today.addDays(_USUAL_EXAM_DAYS))
        self.date.setCalendarPopup(True)
        self.date.setDisplayFormat("d MMM yyyy (ddd)")
        self.date.setMinimumWidth(self.date.sizeHint().width() + 24)  # Anki's arrow is wide.
        self.date.setCurrentSection(QDateEdit.Section.DaySection)
        self.date.setDateRange(today, today.addYears(_FURTHEST_EXAM_YEARS))
        self._form.addRow("&Exam on:", self.date)
        self._form.addRow("&Minutes a day:", self.minutes)
        self.scores, self.coverage = paragraph(), paragraph()
        self.scores.setTextFormat(Qt.TextFormat.RichText)
        self.save = self._add_button("Save", self.accept, Role.AcceptRole)
        self.study = self._add_button(
            "Save and Study", lambda: self._close_with(self.exam, enter_reviewer)
        )
        if saved:
            self.date.setDate(date.fromisoformat(saved.date))
            self.remove = self._add_button("Remove", lambda: self._close_with(None), Role.ResetRole)
        self._asked: ExamSettings | None = None
        self._coverage: exams.Coverage | None = None
        self._reply: Future[Outlook | None] = Future()
        purpose = plan_text.EXAM_PURPOSE.format(deck=mw.col.decks.name(self._deck_id))
        self._finish_page(purpose, self.save, self.scores, self.coverage)

    @property
    def exam(self) -> ExamSettings:
        day = self.date.date().toPyDate().isoformat()
        return ExamSettings(self._deck_id, day, self.minutes.value())

    def accept(self) -> None:
        self._close_with(self.exam)

    def _close_with(
        self, exam: ExamSettings | None, then: Callable[[], None] | None = None
    ) -> None:
        super().accept()
        with warning_if_unsaved():
            self._plans.set_exam(self._deck_id, exam)
            (then or mw.overview.refresh)()

    def _update(self) -> None:
        exam, failed = self.exam, self._reply.done() and not self._reply.result()
        if self._asked != exam or (failed and self._plans.link.state.name == "ready"):
            query(lambda col: exams.coverage(col, exam), self._keep_coverage)
            self._asked, self._reply = exam, self._plans.ask_outlook(exam)
        outlook = self._reply.result() if self._reply.done() else None
        if self._coverage:
            self.coverage.setText(plan_text.describe_coverage(self._coverage, outlook))
        waiting = self._why_waiting("The expected score will show once it is ready.")
        self.scores.setText(plan_text.score_table(outlook, waiting))

    def _keep_coverage(self, coverage: exams.Coverage) -> None:
        self._coverage = coverage


class PlanButtons:
    """The two buttons stay under the overview when the deck is finished."""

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
