"""Connects the open profile's controller to Anki's window and hooks."""

import html
import time
from collections.abc import Callable
from functools import partial, wraps
from importlib import import_module
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from anki.cards import Card
from anki.collection import Collection, OpChanges
from anki.decks import DeckId
from anki.scheduler.v3 import CardAnswer, QueuedCards
from aqt.main import AnkiQt
from aqt.qt import QMenu, qconnect
from aqt.utils import tooltip

from .. import notices
from ..controller import ProfileController
from ..files import ProfileFiles
from ..karl_shared.home import karl_home
from ..logs import log_fault
from ..reviewing import private
from ..reviewing.rivals import Rivals
from ..status import order_notice, with_runtime_cause
from .controls import Controls
from .deck_menu import add_new_card_switch
from .hint_key import HintKey
from .hooks import on_main_thread
from .indicator import Indicator
from .menu import ToolsMenu
from .plan_buttons import PlanButtons
from .reading import read_in_turn
from .screens.asking import UNAVAILABLE
from .screens.screens import Screens
from .starter import Starter
from .widgets import after_a_breath, once_free, warn_unsaved

P = ParamSpec("P")
T = TypeVar("T")

_NO_CARD = 0
_HELD = "The cards that are left belong to your test. See Tools > KAR³L > Test Mode."


def _quiet(
    method: Callable[Concatenate["Desktop", P], T],
) -> Callable[Concatenate["Desktop", P], T | None]:
    """Logs a fault and lets Anki carry on. No card is chosen or answered meanwhile."""

    @wraps(method)
    def guarded(desktop: "Desktop", /, *args: P.args, **kwargs: P.kwargs) -> T | None:
        try:
            with private.REVIEWER_LOCK:
                return method(desktop, *args, **kwargs)
        except Exception as error:
            log_fault(f"{method.__name__} failed", error)
            desktop.show_fault()
            return None

    return guarded


class Desktop:
    def __init__(self, mw: AnkiQt) -> None:
        self._mw = mw
        self.indicator = Indicator(mw, lambda: self.controls.open_setup())
        self.menu = ToolsMenu(mw)
        self.controller: ProfileController | None = None
        self._study = Starter(mw, lambda: self.controller).study
        self.plan_buttons = PlanButtons(mw, lambda: self.controller, self._study)
        self.hint_key = HintKey(mw, lambda: self.controller)
        self.screens = Screens(mw, self.menu, lambda: self.controller, self._study)
        self.menu.add("&Test Mode…", self.open_test_mode)
        self.menu.addSeparator()
        self.controls = Controls(
            mw,
            self.menu,
            lambda: self.controller,
            show_notice=self._show_notice,
            close_profile=self.close_profile,
            open_profile=lambda: self.open_profile(mw.col),
        )
        self._rivals = Rivals(lambda: private.card_selection(getattr(mw, "reviewer", None)))
        self._hooked = private.take_over_reviewer(self._next_card, self._answer)
        self._rivals.settle()
        self._offered: int | None = _NO_CARD  # None where the choice was left to Anki.
        self._warned_of_rival = False
        self._answering: ProfileController | None = (
            None  # Its profile may close before the answer is in.
        )

    def show_fault(self) -> None:
        on_main_thread(self._mw, partial(self.indicator.show, notices.BROKEN))

    @_quiet
    def open_profile(self, col: Collection) -> None:
        self.close_profile()
        if not (self._hooked and private.is_supported(col)):
            self.indicator.show(notices.UNSUPPORTED)
            return
        self.controller = ProfileController(
            col,
            ProfileFiles(Path(self._mw.pm.profileFolder())),
            karl_home(),
            read=partial(read_in_turn, self._mw, col),
            on_state=lambda: once_free(self._mw, self._link_changed),
        )
        self.controller.link.start()
        self._look_for_rival(self.controller)
        self.controls.profile_opened()
        self._show_notice()

    def close_profile(self) -> None:
        if self.controller:
            self.controller.link.stop()
            self.controller.flush()
        self.controller = None

    @_quiet
    def screen_will_change(self, new: str, old: str) -> None:
        if self.controller and new != "review":
            self._offered = _NO_CARD
            self._look_for_rival(self.controller)
            self.controller.leave_reviewer()
            self._show_notice()
        elif self.controller and old != "review":
            self.controller.enter_reviewer()

    @_quiet
    def operation_done(self, changes: OpChanges, initiator: object | None) -> None:
        if self.controller and initiator is not self._mw.reviewer:
            self.controller.collection_changed(changes)

    @_quiet
    def question_shown(self, card: Card) -> None:
        """Catches an add-on that replaces some other part of the reviewer."""
        overruled = self._offered not in (None, card.id)
        if self.controller and self._look_for_rival(self.controller, overruled=overruled):
            self._show_notice()

    @_quiet
    def answer_shown(self, card: Card) -> None:
        if self.controller and (sitting := self.controller.test_sitting):
            sitting.answer_shown()

    def card_graded(self, verdict: T, reviewer: object, card: Card) -> T:
        self._answering = self.controller
        if self.controller:
            self.controller.card_graded(card.id)
        return verdict

    @_quiet
    def open_test_mode(self) -> None:
        import_module(
            ".experiment_dialog", __package__
        )  # Few use it, so Anki's start-up goes without.
        after_a_breath(self._build_test_dialog)

    @_quiet
    def _build_test_dialog(self) -> None:
        from .experiment_dialog import ExperimentDialog

        if self._mw.state == "review":
            self._mw.moveToState("overview")
        if self.controller:
            dialog = ExperimentDialog(self._mw, self.controller)
            qconnect(dialog.accepted, self._study)
            qconnect(dialog.rejected, self._show_notice)
            after_a_breath(dialog.open)
        else:
            tooltip(UNAVAILABLE, period=5000)

    @_quiet
    def day_changed(self) -> None:
        if self.controller:
            self.controller.refresh()
            self._show_notice()

    @_quiet
    def collection_replaced(self, col: Collection | None = None) -> None:
        if self.controller:
            self.controller.collection_replaced()

    @_quiet
    def extend_deck_menu(self, menu: QMenu, deck_id: int) -> None:
        if self.controller and not self.controller.config.fault:
            fixed = self.controller.settings.new_cards.fixed_decks
            add_new_card_switch(
                menu, self._mw.col, DeckId(deck_id), fixed, lambda on: self._switch(deck_id, on)
            )

    @_quiet
    def _switch(self, deck_id: int, on: bool) -> None:
        if self.controller:
            try:
                self.controller.config.set_new_cards_fixed(deck_id, not on)
            except OSError as error:
                warn_unsaved(error)

    @_quiet
    def _next_card(self) -> QueuedCards | None:
        """Other add-ons call this on Anki's worker thread, so it touches no Qt."""
        self._offered = None
        if not (controller := self.controller):
            return None
        if self._look_for_rival(controller):
            controller.chooser.restart()
            return None
        queued = controller.next_card()
        self._offered = queued.cards[0].card.id if queued.cards else _NO_CARD
        if not queued.cards:
            on_main_thread(self._mw, self._why_no_card(controller))
        on_main_thread(self._mw, self._show_notice)
        return queued

    def _why_no_card(self, controller: ProfileController) -> Callable[[], object]:
        """What tells the user. It is settled now, as the sitting ends when the reviewer is left."""
        if controller.test_sitting:
            return partial(self._mw.progress.single_shot, 0, self.open_test_mode)
        if controller.plans.session:
            return partial(tooltip, controller.plans.session.farewell(time.time()), period=5000)
        return (
            partial(tooltip, html.escape(_HELD), period=5000)
            if controller.chooser.passed_over
            else lambda: None
        )

    def _answer(
        self, col: Collection, answer: CardAnswer, native: private.NativeAnswer
    ) -> OpChanges:
        controller, self._answering = self.controller or self._answering, None
        if controller and controller.col.path == col.path:
            return controller.answer(answer, native)
        return native(answer)

    @_quiet
    def _show_notice(self) -> None:
        if self.controller and self._mw.col and self._mw.col.db:
            notice = order_notice(self.controller)
            self.indicator.show(with_runtime_cause(notice, self.controls.runtime.state))

    @_quiet
    def _link_changed(self) -> None:
        self._show_notice()
        self.controls.link_changed()

    def _look_for_rival(self, controller: ProfileController, *, overruled: bool = False) -> bool:
        module = self._rivals.find()
        if module is None and not overruled:
            controller.rival = None
            return False
        addons, folder = self._mw.addonManager, (module or "").partition(".")[0]
        name = addons.addonName(folder) if folder in addons.allAddons() else None
        controller.rival = notices.rival_notice(name)
        if not self._warned_of_rival:
            self._warned_of_rival = True
            text = html.escape(controller.rival.detail).replace(". ", ".<br>")
            on_main_thread(self._mw, partial(tooltip, text, period=10_000))
        return True
