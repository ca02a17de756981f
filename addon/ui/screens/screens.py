"""Opens the screens, and starts the study of a topic."""

import html
from functools import partial

import aqt
from aqt import mw
from aqt.operations.deck import set_current_deck
from aqt.qt import QDialog, QMenu
from aqt.utils import tooltip

from ...reviewing.topics import TopicStudy
from ...status import order_notice
from .. import current
from ..keys import Key
from ..reviewer import enter_reviewer
from ..widgets import add_action
from .asking import Asker
from .browsing import Browsing
from .page import WEB_FILES
from .reports import Dashboard, LookAlikes
from .why import WhyPanel


class Screens:
    def __init__(self, menu: QMenu) -> None:
        asker = Asker(mw, lambda: current.controller)
        mw.addonManager.setWebExports(__name__, WEB_FILES)
        aqt.dialogs.register_dialog(Dashboard.key(), partial(Dashboard, asker, _study_topic))
        aqt.dialogs.register_dialog(LookAlikes.key(), partial(LookAlikes, asker))
        open_look_alikes = partial(aqt.dialogs.open, LookAlikes.key())
        self.why = WhyPanel(asker)
        self.browsing = Browsing(asker, open_look_alikes)
        dashboard = add_action(menu, "&Dashboard", partial(aqt.dialogs.open, Dashboard.key()))
        Key(mw, "dashboard", dashboard, _dashboard_key_is_usable)
        add_action(menu, "&Look-Alikes You Keep Failing", open_look_alikes)
        menu.addSeparator()
        for label, key, opener in (
            ("&Export a Study Log…", "karl-export", _export_dialog),
            ("&Weights from a Study…", "karl-weights", _weights_dialog),
        ):
            aqt.dialogs.register_dialog(key, partial(opener, asker, key))
            add_action(menu, label, partial(aqt.dialogs.open, key))


def _dashboard_key_is_usable() -> bool:
    """Cards that KAR³L does not order keep every key."""
    return mw.state != "review" or current.orders_this_deck()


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


def _export_dialog(asker: Asker, key: str) -> QDialog:
    from ..sharing.export_dialog import ExportDialog  # Kept out of Anki's start-up.

    return ExportDialog(asker, key)


def _weights_dialog(asker: Asker, key: str) -> QDialog:
    from ..sharing.weights_dialog import WeightsDialog

    return WeightsDialog(asker, key)
