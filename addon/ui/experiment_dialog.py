"""Tools > KAR³L > Test Mode: one dialog that begins a test, leads to each day, and reports."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from random import SystemRandom

from anki.collection import SearchNode
from aqt.main import AnkiQt
from aqt.qt import (
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QFormLayout,
    QLayout,
    QLineEdit,
    QMessageBox,
    QPushButton,
    Qt,
    QTimer,
    QVBoxLayout,
    QWidget,
    qconnect,
)

from .. import notices
from ..controller import ProfileController
from ..karl_shared.anki_data.records import CardRecord
from ..karl_shared.atomic import replace_file
from ..karl_shared.errors import KarlError
from ..logs import log_fault
from ..test_mode.matching import read_pool
from ..test_mode.schedule import Schedule
from . import experiment_text
from .widgets import paragraph

_WIDTH, _POLL_MS = 460, 250
_WAITING = "Waiting for KAR³L's server."


class ExperimentDialog(QDialog):
    """Accepted when the participant wants the day's cards."""

    def __init__(self, mw: AnkiQt, controller: ProfileController) -> None:
        super().__init__(mw)
        self._mw, self._controller, self._runner = mw, controller, controller.open_test_mode()
        self.setWindowTitle("KAR³L Test Mode")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.heading, self.table, self.text, self.status = (paragraph() for _ in range(4))
        self.heading.setStyleSheet("font-size: 16px; font-weight: bold")
        self.table.setTextFormat(Qt.TextFormat.RichText)
        self.deck, self.search = QComboBox(), QLineEdit()
        self.source = self._source_form()
        self._buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        self.abandon = self._button("&End Test Early…", self._ask_to_abandon, aside=True)
        self.again = self._button("&New Test", self._choose_anew, aside=True)
        self.begin = self._button("&Begin", self._begin)
        self.study = self._button("&Study Now", self.accept)
        self.save = self._button("&Save Report…", self._ask_where_to_save)
        page = QVBoxLayout(self)
        page.setSpacing(14)
        page.setSizeConstraint(QLayout.SizeConstraint.SetFixedSize)
        for part in (self.heading, self.table, self.text, self.source, self.status, self._buttons):
            part.setFixedWidth(_WIDTH)
            page.addWidget(part)
        for button in self.findChildren(QPushButton):
            button.setAutoDefault(False)

        self._choosing = not self._runner.experiment
        self._searched: str | None = None
        self._news = ""  # Of the last search or attempt to save.
        self._poll = QTimer(self)
        qconnect(self._poll.timeout, self._update)
        qconnect(self._buttons.rejected, self.reject)
        self._runner.dialog_open = True
        controller.refresh()
        self._poll.start(_POLL_MS)
        self._update()
        self.heading.setFocus()  # On no button, which a key meant for the reviewer would press.

    def done(self, result: int) -> None:
        self._poll.stop()
        self._runner.dialog_open, self._runner.pool = False, ()
        self._runner.sitting = result == QDialog.DialogCode.Accepted
        if self._is_live():
            self._controller.refresh()
        super().done(result)

    def save_report(self, path: str) -> None:
        assert self._runner.experiment
        try:
            replace_file(Path(path), self._runner.experiment.report(self._mw.col).to_json())
            self._news = f"Saved as {Path(path).name}."
        except OSError as error:
            self._news = f"✗ The report could not be saved: {error.strerror}."
        self._update()

    def _source_form(self) -> QWidget:
        col, source = self._mw.col, QWidget()
        self.deck.addItem("All decks", "")
        for deck in col.decks.all_names_and_ids(include_filtered=False):
            self.deck.addItem(deck.name, deck.name)
        self.deck.setCurrentIndex(max(0, self.deck.findData(col.decks.current()["name"])))
        self.deck.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.search.setPlaceholderText("Optional, as in the browser: tag:anatomy")
        form = QFormLayout(source)
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow("&Deck:", self.deck)
        form.addRow("Searc&h:", self.search)
        return source

    def _button(self, text: str, run: Callable[[], None], *, aside: bool = False) -> QPushButton:
        button, roles = QPushButton(text), QDialogButtonBox.ButtonRole
        self._buttons.addButton(button, roles.ResetRole if aside else roles.ActionRole)
        qconnect(button.clicked, lambda: run())
        return button

    def _is_live(self) -> bool:
        return bool(self._mw.col and self._mw.col.db)

    def _update(self) -> None:
        if not self._is_live() or self._mw.progress.busy():  # As in a sync.
            return
        if schedule := self._runner.schedule():
            self._show_day(schedule)
        elif self._choosing:
            self._show_choice()
        else:
            self._show_report()

    def _show(self, heading: str, text: str, status: str, *parts: QWidget) -> None:
        for label, words in ((self.heading, heading), (self.text, text), (self.status, status)):
            label.setText(words)
            label.setVisible(bool(words))
        buttons = self.abandon, self.again, self.begin, self.study, self.save
        for part in (self.table, self.source, *buttons):
            part.setVisible(part in parts)
        for button in (self.begin, self.study):
            button.setDefault(button in parts)

    def _show_day(self, schedule: Schedule) -> None:
        status = self._obstacle(schedule)
        if (
            schedule.left
            and not status
            and not schedule.is_ranked_by(self._controller.test_ranking)
        ):
            status = self._waiting()
        parts = [self.abandon, self.study] if schedule.left else [self.abandon]
        self._show(
            experiment_text.heading(schedule),
            experiment_text.describe_day(schedule),
            status,
            *parts,
        )
        self.study.setEnabled(not status)

    def _show_choice(self) -> None:
        runner = self._runner
        self._read_pool()
        ready = runner.can_begin(self._controller.test_ranking)
        status = self._obstacle(None)
        self.begin.setEnabled(ready and not status)
        if not status and runner.pool and not ready:
            status = self._waiting()
        text = f"{runner.fault or ''}\n\n{experiment_text.INTRODUCTION}".strip()
        self._show("A six-day test", text, status or self._news, self.source, self.begin)

    def _show_report(self) -> None:
        assert self._runner.experiment
        report = self._runner.experiment.report(self._mw.col)
        self.table.setText(experiment_text.report_table(report))
        heading = "Your results" if report.finished else "The test was ended early"
        parts = self.table, self.again, self.save
        self._show(heading, experiment_text.describe_report(report), self._news, *parts)

    def _obstacle(self, schedule: Schedule | None) -> str:
        controller = self._controller
        if notice := controller.config.fault or controller.rival:
            return f"✗ {notice.detail}"
        obstacle = self._runner.obstacle(controller.settings.model, schedule)
        return f"✗ {obstacle}" if obstacle else ""

    def _waiting(self) -> str:
        state = self._controller.link.state
        if state.name != "ready":
            return f"{_WAITING} {notices.link_notice(state).detail}"
        if self._controller.link.forecast:  # It was of no use, so ask again.
            self._controller.refresh()
        return f"{_WAITING} {state.detail}".strip()

    def _read_pool(self) -> None:
        def hear(reply: Future[list[CardRecord]]) -> None:
            with suppress(RuntimeError):  # The dialog is gone.
                if self._poll.isActive() and search == self._searched:
                    self._take_pool(reply)

        col, deck, words = self._mw.col, self.deck.currentData(), self.search.text().strip()
        in_deck = col.build_search_string(SearchNode(deck=deck)) if deck else ""
        search = f"{in_deck} ({words})" if words else in_deck
        if search != self._searched:
            self._searched, self._runner.pool, self._news = search, (), "Looking for cards…"
            self._mw.taskman.run_in_background(lambda: read_pool(col, search), hear)

    def _take_pool(self, reply: Future[list[CardRecord]]) -> None:
        try:
            self._runner.pool = pool = reply.result()
            self._news = f"The sets will be drawn from the first {len(pool)} cards that qualify."
            self._controller.refresh()
        except KarlError as error:
            self._news = f"✗ {error}"
        except Exception as error:
            log_fault("The test's cards could not be read", error)
            self._news = f"✗ {notices.BROKEN.detail}"

    def _begin(self) -> None:
        self._update()  # The search may have been typed since the last look.
        if self.begin.isEnabled() and (ranked := self._controller.test_ranking):
            try:
                self._runner.begin(ranked, self._controller.settings.model, SystemRandom())
                self._controller.refresh()
                self._choosing, self._news = False, ""
            except OSError as error:
                self._news = f"✗ The test could not be saved: {error.strerror}."
            self._update()

    def _choose_anew(self) -> None:
        self._choosing, self._searched = True, None
        self._update()

    def _ask_to_abandon(self) -> None:
        def abandon() -> None:
            self._runner.end(finished=False)
            self._controller.refresh()
            self._update()

        box = QMessageBox(
            QMessageBox.Icon.Question, "End the Test", experiment_text.END_EARLY, parent=self
        )
        end = box.addButton("End Test", QMessageBox.ButtonRole.DestructiveRole)
        box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
        assert end
        qconnect(end.clicked, lambda: abandon())
        box.open()

    def _ask_where_to_save(self) -> None:
        assert self._runner.experiment
        chooser = QFileDialog(self, "Save the Report", str(Path.home()), "Reports (*.json)")
        chooser.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        chooser.setDefaultSuffix("json")
        chooser.selectFile(f"karl-test-{self._runner.experiment.id[:8]}.json")
        qconnect(chooser.fileSelected, self.save_report)
        chooser.open()
