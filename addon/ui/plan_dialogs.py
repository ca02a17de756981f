"""The dialogs for "I have N minutes" and for an exam date."""

import html
from concurrent.futures import Future
from dataclasses import astuple
from datetime import date
from functools import partial

from aqt.main import AnkiQt
from aqt.qt import (
    QDate,
    QDateEdit,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QLabel,
    QLayout,
    QPushButton,
    QSpinBox,
    Qt,
    QTimer,
    QVBoxLayout,
    qconnect,
)

from .. import notices
from ..controller import ProfileController
from ..karl_shared.api.messages import Outlook
from ..karl_shared.scheduling.candidates import fsrs_is_on
from ..karl_shared.settings import MOST_MINUTES, ExamSettings
from ..reviewing import exams
from . import plan_text
from .widgets import paragraph

_WIDTH, _POLL_MS = 420, 250
_USUAL_EXAM_DAYS, _USUAL_EXAM_MINUTES, _FURTHEST_EXAM_YEARS = 30, 20, 5
_WORKING = "Working it out…"
_Role = QDialogButtonBox.ButtonRole


class _PlanDialog(QDialog):
    """A form, a few paragraphs that follow it, and buttons."""

    def __init__(self, mw: AnkiQt, controller: ProfileController, title: str, purpose: str) -> None:
        super().__init__(mw)
        self._col, self._controller = mw.col, controller
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._page, self._form = QVBoxLayout(self), QFormLayout()
        self._page.setSpacing(14)
        self._page.setSizeConstraint(QLayout.SizeConstraint.SetFixedSize)
        self._paragraph(purpose)
        self._page.addLayout(self._form)
        self._form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.FieldsStayAtSizeHint)
        self.minutes = QSpinBox()
        self.minutes.setRange(1, MOST_MINUTES)
        self.buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        qconnect(self.buttons.accepted, self.accept)
        qconnect(self.buttons.rejected, self.reject)
        self._poll = QTimer(self)
        self._poll.setInterval(_POLL_MS)
        qconnect(self.finished, self._poll.stop)

    def _paragraph(self, text: str = "") -> QLabel:
        label = paragraph(text)
        label.setFixedWidth(_WIDTH)
        self._page.addWidget(label)
        return label

    def _button(self, text: str, role: QDialogButtonBox.ButtonRole) -> QPushButton:
        button = QPushButton(text)
        self.buttons.addButton(button, role)
        return button

    def _finish_page(self, default: QPushButton) -> None:
        if not fsrs_is_on(self._col):
            self._paragraph(plan_text.NO_EARLY_REVIEWS)
        self._page.addWidget(self.buttons)
        for button in self.findChildren(QPushButton):
            button.setAutoDefault(False)
        default.setDefault(True)
        self._poll.start()

    def _why_waiting(self, without_server: str) -> str:
        notice = notices.link_notice(self._controller.link.state)
        return f"{notice.detail} {without_server}" if notice.reason else _WORKING


class MinutesDialog(_PlanDialog):
    def __init__(self, mw: AnkiQt, controller: ProfileController, minutes: int) -> None:
        purpose = (
            "Study the cards that add most to what you know. Due cards that you still know well"
            " may wait, and cards at risk may come early."
        )
        super().__init__(mw, controller, "I Have a Few Minutes", purpose)
        self.minutes.setValue(minutes)
        self.minutes.selectAll()
        self._form.addRow("&Minutes:", self.minutes)
        self.summary = self._paragraph()
        self.start = self._button("Start", _Role.AcceptRole)
        self._finish_page(self.start)
        self._shown: object = None
        self._forecast: object = None
        self._starting = False
        controller.plans.prepare_session(True)
        qconnect(self.rejected, lambda: controller.plans.prepare_session(False))
        qconnect(self._poll.timeout, self._update)
        self._update()

    def accept(self) -> None:
        """A session that began before its ranking came would end at once on a finished deck."""
        if (
            self._controller.plans.preview(self.minutes.value())
            or self._controller.link.state.name != "ready"
        ):
            super().accept()
        else:
            self._starting = True

    def _update(self) -> None:
        minutes, link = self.minutes.value(), self._controller.link
        if self._shown == (minutes, link.state) and self._forecast is link.forecast:
            return
        self._shown, self._forecast = (minutes, link.state), link.forecast
        if self._starting:
            self.accept()
        preview = self._controller.plans.preview(minutes)
        if preview:
            self.summary.setText(plan_text.describe_preview(preview, minutes))
        else:
            self.summary.setText(self._why_waiting("Meanwhile, cards come in Anki's order."))


class ExamDialog(_PlanDialog):
    """Once accepted, `exam` is the plan, unless it was `removed`."""

    def __init__(
        self, mw: AnkiQt, controller: ProfileController, deck_id: int, current: ExamSettings | None
    ) -> None:
        name = mw.col.decks.name(deck_id)  # type: ignore[arg-type]
        purpose = (
            f"Until the exam, Study Now spends your daily minutes on the cards of “{name}” that"
            " most raise your recall on that day. The plan then ends by itself."
        )
        super().__init__(mw, controller, "Exam Date", purpose)
        self._deck_id, self.removed, self.studies_now = deck_id, False, False
        today = _qdate(exams.anki_date(self._col))
        self.date = QDateEdit(today.addDays(_USUAL_EXAM_DAYS))
        self.date.setCalendarPopup(True)
        self.date.setDisplayFormat("d MMM yyyy (ddd)")
        self.date.setMinimumWidth(self.date.sizeHint().width() + 24)  # Anki's arrow is wide.
        self.date.setCurrentSection(QDateEdit.Section.DaySection)
        self.date.setDateRange(today, today.addYears(_FURTHEST_EXAM_YEARS))
        self.minutes.setValue(current.minutes if current else _USUAL_EXAM_MINUTES)
        self._form.addRow("&Exam on:", self.date)
        self._form.addRow("&Minutes a day:", self.minutes)
        self.scores, self.coverage = self._paragraph(), self._paragraph()
        self.scores.setTextFormat(Qt.TextFormat.RichText)
        self.save = self._button("Save", _Role.AcceptRole)
        self.study = self._button("Save and Study", _Role.ActionRole)
        qconnect(self.buttons.clicked, self._clicked)
        self.remove = None
        if current:
            self.date.setDate(_qdate(date.fromisoformat(current.date)))
            self.remove = self._button("Remove", _Role.ResetRole)
        self._finish_page(self.save)
        self._mw, self._coverage = mw, Future[exams.Coverage]()
        self._asked: ExamSettings | None = None
        self._reply: Future[Outlook | None] = Future()
        qconnect(self._poll.timeout, self._update)
        self._update()

    @property
    def exam(self) -> ExamSettings:
        day = self.date.date().toPyDate().isoformat()
        return ExamSettings(self._deck_id, day, self.minutes.value())

    def _clicked(self, button: QPushButton) -> None:
        self.studies_now, self.removed = button is self.study, button is self.remove
        if self.removed or self.studies_now:
            self.accept()

    def _update(self) -> None:
        failed = self._reply.done() and not self._reply.result()
        if self._asked != self.exam or (failed and self._controller.link.state.name == "ready"):
            count = partial(exams.coverage, self._col, self.exam)
            self._coverage = self._mw.taskman.run_in_background(count, lambda _: None)
            self._asked, self._reply = self.exam, self._controller.plans.ask_outlook(self.exam)
        outlook = self._reply.result() if self._reply.done() else None
        if self._coverage.done():
            self.coverage.setText(plan_text.describe_coverage(self._coverage.result(), outlook))
        waiting = self._why_waiting("The expected score will show once it is ready.")
        self.scores.setText(_score_table(outlook, waiting))


def _score_table(outlook: Outlook | None, waiting: str) -> str:
    scores = [f"{score:.0%}" for score in astuple(outlook)[:3]] if outlook else ["–"] * 3
    names = (
        "With this plan",
        "Without it: Anki's due cards, within the same time",
        "With no more study",
    )
    rows = "".join(
        f"<tr><td align=right width=44><b>{score}</b></td><td>&nbsp;&nbsp;{name}</td></tr>"
        for score, name in zip(scores, names, strict=True)
    )
    note = (
        "An estimate, in which a card that you never saw counts as wrong." if outlook else waiting
    )
    return f"<b>Expected score</b><table>{rows}</table><br>{html.escape(note)}"


def _qdate(day: date) -> QDate:
    return QDate(day.year, day.month, day.day)
