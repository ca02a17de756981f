"""Tools > KAR³L > Test Mode: one dialog that begins a test, leads to each day, and reports."""

from collections.abc import Callable
from pathlib import Path
from random import SystemRandom

from anki.collection import SearchNode
from aqt import mw
from aqt.operations import QueryOp
from aqt.qt import (
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QLineEdit,
    Qt,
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
from . import current, experiment_text
from .reviewer import enter_reviewer
from .widgets import LiveDialog, ask_where_to_save, combo_box, confirm, paragraph

_Role = QDialogButtonBox.ButtonRole
_WAITING = "Waiting for KAR³L's server."


class ExperimentDialog(LiveDialog):
    """Accepting the dialog starts the day's cards."""

    def __init__(self, controller: ProfileController, show_notice: Callable[[], None]) -> None:
        super().__init__("KAR³L Test Mode", 460, QDialogButtonBox.StandardButton.Close)
        self._controller, self._runner = controller, controller.open_test_mode()
        self.heading, self.table, self.text, self.status = (paragraph() for _ in range(4))
        self.heading.setStyleSheet("font-size: 16px; font-weight: bold")
        self.table.setTextFormat(Qt.TextFormat.RichText)
        self.source = self._source_form()
        self.abandon = self._add_button("&End Test Early…", self._ask_to_abandon, _Role.ResetRole)
        self.again = self._add_button("&New Test", self._choose_anew, _Role.ResetRole)
        self.begin = self._add_button("&Begin", self._begin, _Role.ActionRole)
        self.study = self._add_button("&Study Now", self.accept, _Role.ActionRole)
        self.save = self._add_button("&Save Report…", self._ask_where_to_save, _Role.ActionRole)
        self._lay_out(self.heading, self.table, self.text, self.source, self.status)
        qconnect(self.accepted, enter_reviewer)
        qconnect(self.rejected, show_notice)
        self._choosing = not self._runner.experiment  # Whether it offers a new test.
        self._searched: str | None = None  # The search whose cards are wanted.
        self._news = ""  # The result of the last search or attempt to save.
        self._runner.dialog_open = True
        controller.refresh()
        self._update()
        self.heading.setFocus()  # A key meant for the reviewer would press a focused button.

    def done(self, result: int) -> None:
        self._searched = None
        self._runner.dialog_open, self._runner.pool = False, ()
        self._runner.sitting = result == QDialog.DialogCode.Accepted
        if current.collection_is_open():
            self._controller.refresh()
        super().done(result)

    def save_report(self, path: Path) -> None:
        assert self._runner.experiment
        try:
            replace_file(path, self._runner.experiment.report(mw.col).to_json())
            self._news = f"Saved as {path.name}."
        except OSError as error:
            self._news = f"✗ The report could not be saved: {error.strerror}."
        self._update()

    def _source_form(self) -> QWidget:
        names = {d.name: d.name for d in mw.col.decks.all_names_and_ids(include_filtered=False)}
        self.deck = combo_box(
            {"": "All decks"} | names, mw.col.decks.current()["name"], narrow=True
        )
        self.search, source = QLineEdit(), QWidget()
        self.search.setPlaceholderText("Optional, as in the browser: tag:anatomy")
        form = QFormLayout(source)
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow("&Deck:", self.deck)
        form.addRow("Searc&h:", self.search)
        return source

    def _update(self) -> None:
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
        ranked = schedule.is_ranked_by(self._controller.test_ranking)
        if schedule.left and not (status or ranked):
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
        report = self._runner.experiment.report(mw.col)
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
        def keep(pool: list[CardRecord]) -> None:
            if search == self._searched:
                self._runner.pool = pool
                self._news = (
                    f"The sets will be drawn from the first {len(pool)} cards that qualify."
                )
                self._controller.refresh()

        def explain(error: Exception) -> None:
            if not isinstance(error, KarlError):
                log_fault("The test's cards could not be read", error)
            if search == self._searched:
                self._news = f"✗ {error if isinstance(error, KarlError) else notices.BROKEN.detail}"

        col, deck, words = mw.col, self.deck.currentData(), self.search.text().strip()
        in_deck = col.build_search_string(SearchNode(deck=deck)) if deck else ""
        search = f"{in_deck} ({words})" if words else in_deck
        if search != self._searched:
            self._searched, self._runner.pool, self._news = search, (), "Looking for cards…"
            reading = QueryOp(parent=mw, op=lambda col: read_pool(col, search), success=keep)
            reading.failure(explain).run_in_background()

    def _begin(self) -> None:
        self._update()  # The search may have been typed since the last poll.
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

        confirm(self, "End the test?", experiment_text.END_EARLY, "End Test", abandon).open()

    def _ask_where_to_save(self) -> None:
        assert self._runner.experiment
        name = f"karl-test-{self._runner.experiment.id[:8]}.json"
        ask_where_to_save(self, "Save the Report", "Reports", name, self.save_report)
