"""The dashboard and the list of look-alikes: two windows on the server's slow figures."""

import html
import time
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import aqt
from anki.collection import Collection
from aqt import mw
from aqt.operations.deck import set_current_deck
from aqt.qt import QDialog, Qt, qconnect
from aqt.utils import restoreGeom, saveGeom, tooltip

from ...karl_shared.api.insight import FEWEST_SCORED, DashboardRequest
from ...reviewing.topics import TopicStudy, main_deck_name, plan_topic
from ...status import order_notice
from .. import current
from ..asking import Reply, ask
from ..reviewer import enter_reviewer
from ..tasks import after_repaint, query
from ..widgets import column
from .page import Page

_FIRST_POLL_MS, _LAST_POLL_MS = 150, 2000


class _Report(QDialog):
    """A window that shows the figures at hand, and asks again until they are up to date."""

    name: str  # The name of its page in `web`.
    title: str
    default_size: tuple[int, int]

    def __init__(self) -> None:
        super().__init__(mw, Qt.WindowType.Window)
        self.setWindowTitle(self.title)
        self.setMinimumSize(420, 320)
        self.page = Page(self, self.name, self._on_command)
        column(self, self.page).setContentsMargins(0, 0, 0, 0)
        restoreGeom(self, f"karl-{self.name}", default_size=self.default_size)
        qconnect(self.finished, self._clean_up)
        self._request = 0  # Replies to an earlier request are dropped.
        self._suspended: list[int] = []
        self.page.draw(working=True)
        self.reopen()
        self.page.setFocus()
        self.winId()  # This makes the native window now, to shorten the pause at `show`.
        after_repaint(self.show)

    def reopen(self) -> None:
        self._request += 1
        self._ask(self._request, _FIRST_POLL_MS, refresh=True)

    def _ask(self, number: int, pause_ms: int, *, refresh: bool) -> None:
        def receive(reply: Reply) -> None:
            if number != self._request:
                return
            if not reply.found or reply.found["working"]:
                longer = min(pause_ms * 3 // 2, _LAST_POLL_MS)
                again = partial(self._ask, number, longer, refresh=refresh and not reply.found)
                mw.progress.single_shot(pause_ms, again)
            if reply.found:
                self._show(reply.found)
            else:
                self.page.draw(problem=reply.problem)

        if number == self._request:
            request = DashboardRequest(time.time(), refresh, self._suspended)
            ask("dashboard", request, receive)

    def _show(self, found: Any) -> None:
        raise NotImplementedError

    def _on_command(self, command: str) -> None:
        raise NotImplementedError

    def _browse(self, card_ids: Iterable[int]) -> None:
        aqt.dialogs.open("Browser", mw, search=(search_for(card_ids),))

    def _clean_up(self) -> None:
        self._request += 1
        saveGeom(self, f"karl-{self.name}")
        self.page.cleanup()
        self.deleteLater()


class LookAlikes(_Report):
    name, title, default_size = "pairs", "Look-Alikes You Keep Failing", (760, 560)

    def _show(self, found: Any) -> None:
        self.page.draw(**{part: found[part] for part in ("working", "failure", "pairs")})

    def _on_command(self, command: str) -> None:
        self._browse(map(int, command.split(",")))


class Dashboard(_Report):
    name, title, default_size = "dashboard", "KAR³L Dashboard", (940, 710)

    def __init__(self) -> None:
        self._topics: list[list[int]] = []
        self._plans: list[TopicStudy | None] = []
        self._decks: list[str] = []
        self._latest: Any = None
        super().__init__()

    def reopen(self) -> None:
        def start(suspended: Sequence[int]) -> None:
            if number == self._request:
                self._suspended, self._topics = list(suspended), []
                _Report.reopen(self)

        number = self._request
        query(lambda col: col.find_cards("is:suspended"), start)

    def _show(self, found: Any) -> None:
        def read(col: Collection) -> tuple[list[TopicStudy | None], list[str]]:
            plans = [plan_topic(col, cards) for cards in topics]
            return plans, [main_deck_name(col, cards) for cards in topics]

        def draw(plans: list[TopicStudy | None], decks: list[str]) -> None:
            if number != self._request or found is not self._latest:
                return
            self._topics, self._plans, self._decks = topics, plans, decks
            for topic, plan, deck in zip(found["topics"] or (), plans, decks, strict=False):
                topic["cards"] = len(topic.pop("card_ids"))
                topic["deck"] = deck if len(set(decks)) > 1 else ""
                topic["today"] = plan and [plan.due, plan.new, plan.held_by_limits]
            self.page.draw(**found | {"pairs": None}, fewest_scored=FEWEST_SCORED)

        number, self._latest = self._request, found
        topics = [list(map(int, topic["card_ids"])) for topic in found["topics"] or ()]
        if topics == self._topics:
            draw(self._plans, self._decks)
        else:
            query(read, lambda about: draw(*about))

    def _on_command(self, command: str) -> None:
        action, _, place = command.partition(":")
        if int(place) >= len(self._topics):  # The figures are being fetched anew.
            return
        if action == "browse":
            self._browse(self._topics[int(place)])
        elif plan := self._plans[int(place)]:
            mw.progress.single_shot(0, self.accept)  # A page cannot be closed within its own call.
            _study_topic(plan)


def _study_topic(topic: TopicStudy) -> None:
    def start(_: object) -> None:
        mw.moveToState("overview")
        if not current.controller:
            return
        notice = order_notice(current.controller)
        if notice.reason:  # Anki's order would not keep to the topic.
            tooltip(html.escape(notice.detail), period=5000)
        else:
            current.controller.plans.start_topic(topic.notes)
            enter_reviewer()

    mw.moveToState("deckBrowser")  # A reviewer would show the new deck's first card.
    mw.activateWindow()
    set_current_deck(parent=mw, deck_id=topic.deck_id).success(start).run_in_background()


def search_for(card_ids: Iterable[int]) -> str:
    return f"cid:{','.join(map(str, card_ids))}"
