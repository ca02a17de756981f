"""Opens the screens, and starts the study of a topic."""

import html
from collections.abc import Callable
from functools import partial

import aqt
from aqt.main import AnkiQt
from aqt.operations.deck import set_current_deck
from aqt.qt import QDialog
from aqt.utils import tooltip

from ...controller import ProfileController
from ...reviewing.topics import TopicStudy
from ...status import order_notice
from ..keys import Key, orders_current_deck
from ..menu import ToolsMenu
from .asking import Asker
from .browsing import Browsing
from .page import WEB_FILES
from .reports import Dashboard, LookAlikes
from .why import WhyPanel


class Screens:
    def __init__(
        self,
        mw: AnkiQt,
        menu: ToolsMenu,
        controller: Callable[[], ProfileController | None],
        study: Callable[[], None],
    ) -> None:
        self._mw, self._controller, self._study = mw, controller, study
        asker = Asker(mw, controller)
        mw.addonManager.setWebExports(__name__, WEB_FILES)
        aqt.dialogs.register_dialog(Dashboard.key(), partial(Dashboard, asker, self._study_topic))
        aqt.dialogs.register_dialog(LookAlikes.key(), partial(LookAlikes, asker))
        open_look_alikes = partial(aqt.dialogs.open, LookAlikes.key())
        self.why = WhyPanel(asker)
        self.browsing = Browsing(asker, open_look_alikes)
        dashboard = menu.add("&Dashboard", partial(aqt.dialogs.open, Dashboard.key()))
        Key(mw, "dashboard", dashboard, controller, self._holds_dashboard_key)
        menu.add("&Look-Alikes You Keep Failing", open_look_alikes)
        menu.addSeparator()
        for label, key, opener in (
            ("&Export a Study Log…", "karl-export", _export_dialog),
            ("&Weights from a Study…", "karl-weights", _weights_dialog),
        ):
            aqt.dialogs.register_dialog(key, partial(opener, asker, key))
            menu.add(label, partial(aqt.dialogs.open, key))

    def _holds_dashboard_key(self, controller: ProfileController) -> bool:
        """Cards that KAR³L does not order keep every key."""
        return self._mw.state != "review" or orders_current_deck(self._mw, controller)

    def _study_topic(self, topic: TopicStudy) -> None:
        def start(_: object) -> None:
            self._mw.moveToState("overview")
            if not (controller := self._controller()):
                return
            if (
                notice := order_notice(controller)
            ).reason:  # Anki's order would not keep to the topic.
                tooltip(html.escape(notice.detail), period=5000)
            else:
                controller.plans.start_topic(topic.notes)
                self._study()

        self._mw.moveToState("deckBrowser")  # A reviewer would show the new deck's first card.
        self._mw.activateWindow()
        set_current_deck(parent=self._mw, deck_id=topic.deck_id).success(start).run_in_background()


def _export_dialog(asker: Asker, key: str) -> QDialog:
    from ..sharing.export_dialog import ExportDialog  # Not at Anki's start, which must be quick.

    return ExportDialog(asker, key)


def _weights_dialog(asker: Asker, key: str) -> QDialog:
    from ..sharing.weights_dialog import WeightsDialog

    return WeightsDialog(asker, key)
