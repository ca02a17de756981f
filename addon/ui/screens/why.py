"""“Why this card?”: a panel beside the reviewer, which says nothing until the answer is shown."""

import time
from functools import partial

from anki.cards import Card
from aqt.qt import QDockWidget, Qt, QWidget, qconnect

from ... import notices
from ...controller import ProfileController
from ...karl_shared.anki_data.records import DAY_SECONDS
from ...karl_shared.api.insight import WhyRequest
from ...karl_shared.scheduling.candidates import LEARNING
from ...karl_shared.scheduling.ordering import ANKI, EARLY, OVERDUE
from ...reviewing import exams
from ..keys import Key, orders_current_deck, window_action
from ..reviewer_link import ReviewerLink
from .asking import Asker, Reply
from .page import Page

TITLE = "Why this card?"
_COMMAND = "karl-why"
_HORIZON_DAYS = 30  # Near enough to picture, whatever the policy looks at.
_WIDTH, _REVIEWER_WIDTH, _RETRY_MS = 330, 650, 2000
_REASONS = {
    "gain": "Of the cards that could come now, it is among the best uses of your time.",
    "delta": "Of the cards that could come now, it is among those that gain most from study.",
    "efficiency": "Its recall is near the level at which your study is most efficient.",
    "threshold": "Its recall is near the level that you chose.",
    OVERDUE: "It has waited a long time, and no card is left to wait for ever.",
    EARLY: "It is not due yet, but it is among the best uses of the time that you have.",
    ANKI: "Anki's own order chose it.",
}


class WhyPanel:
    def __init__(self, asker: Asker) -> None:
        self._asker, self._mw = asker, asker.mw
        action = window_action(self._mw, self.toggle)
        self.key = Key(self._mw, "why", action, asker.controller, self._holds_key)
        self.link = ReviewerLink(self._mw, _COMMAND, TITLE, self.key)
        qconnect(self.key.refreshed, self._show_link)
        self._dock: QDockWidget | None = None
        self.page: Page | None = None
        self._wanted = False
        self._turn = 0  # A reply to an earlier turn may be about a card that is now a question.

    def toggle(self) -> None:
        if self._mw.state != "review" or self._in_test():
            return
        self._wanted = not self._wanted
        if self._wanted and not self._mw.isMaximized() and not self._mw.isFullScreen():
            room = min(_REVIEWER_WIDTH + _WIDTH, self._mw.screen().availableSize().width())  # type: ignore[union-attr]
            self._mw.resize(max(self._mw.width(), room), self._mw.height())
        self._update()
        (self.page if self._wanted and self.page else self._mw.web).setFocus()

    def side_shown(self, card: Card) -> None:
        self._show_link()
        self._update()

    def screen_will_change(self, new: str, old: str) -> None:
        if new != "review":
            self.hide()

    def hide(self) -> None:
        self._turn += 1
        if self._dock and self.page:
            self.page.draw(state="question")
            self._dock.hide()

    def _holds_key(self, controller: ProfileController) -> bool:
        reviewing = self._mw.state == "review" and not controller.test_sitting
        return reviewing and orders_current_deck(self._mw, controller)

    def _show_link(self) -> None:
        offered = self._asker.controller() and not self._in_test()
        self.link.show(bool(offered) and self._answer_is_shown())

    def _answer_is_shown(self) -> bool:
        return self._mw.reviewer.state == "answer" and self._mw.state == "review"

    def _in_test(self) -> bool:
        """The panel would then show other cards of the test, and hint at each card's set."""
        return bool((controller := self._asker.controller()) and controller.test_sitting)

    def _update(self) -> None:
        if not self._wanted or self._in_test():
            self.hide()
            return
        self._turn += 1
        page = self._opened()
        page.draw(state="waiting" if self._answer_is_shown() else "question")
        self._ask(self._turn)

    def _opened(self) -> Page:
        if not (self._dock and self.page):
            self._dock = QDockWidget(TITLE, self._mw)
            self._dock.setObjectName("karlWhy")
            self._dock.setFeatures(QDockWidget.DockWidgetFeature.NoDockWidgetFeatures)
            self._dock.setTitleBarWidget(QWidget())
            self.page = Page(self._mw, self._dock, "why", lambda command: self.toggle())
            self.page.setMinimumWidth(_WIDTH)
            self._dock.setWidget(self.page)
            self._mw.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self._dock)
            self._mw.resizeDocks([self._dock], [_WIDTH], Qt.Orientation.Horizontal)
        self._dock.show()
        return self.page

    def _ask(self, turn: int) -> None:
        controller, card = self._asker.controller(), self._mw.reviewer.card
        if turn != self._turn or not (card and self._answer_is_shown()):
            return
        now, reason, exam = time.time(), _REASONS[ANKI], None
        horizon = now + _HORIZON_DAYS * DAY_SECONDS
        if controller:
            reason, planned = _reason(controller, card), controller.settings.exams
            if exam := exams.exam_of(self._mw.col, planned, card.current_deck_id()):
                horizon = exams.exam_time(self._mw.col, exam, now)
        show = partial(self._show, turn, reason=reason, exam=bool(exam))
        self._asker.ask("why", WhyRequest(now, card.id, horizon), show)

    def _show(self, turn: int, reply: Reply, **about: object) -> None:
        if turn != self._turn or not self.page:
            return
        problem = reply.problem or "KAR³L has not read this card yet."
        self.page.draw(state="answer", why=reply.found, problem=problem, **about)
        if not reply.found:
            self._mw.progress.single_shot(_RETRY_MS, partial(self._ask, turn))


def _reason(controller: ProfileController, card: Card) -> str:
    shown = controller.chooser.showing
    if card.odid:
        return notices.FILTERED.detail
    if card.queue == LEARNING:
        return "It is in a learning step, which Anki times."
    policy = shown.pick.policy if shown and shown.card.id == card.id else ANKI
    return _REASONS.get(policy, _REASONS[ANKI])
