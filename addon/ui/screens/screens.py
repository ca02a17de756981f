"""Adds the screens to the menu, and has Anki's dialog manager open them."""

from functools import partial

import aqt
from aqt import mw
from aqt.qt import QDialog, QMenu

from .. import current
from ..keys import Key
from ..widgets import add_action
from .browsing import Browsing
from .page import WEB_FILES
from .reports import Dashboard, LookAlikes
from .why import WhyPanel


class Screens:
    def __init__(self, menu: QMenu) -> None:
        mw.addonManager.setWebExports(__name__, WEB_FILES)
        aqt.dialogs.register_dialog(Dashboard.key(), Dashboard)
        aqt.dialogs.register_dialog(LookAlikes.key(), LookAlikes)
        open_look_alikes = partial(aqt.dialogs.open, LookAlikes.key())
        self.why = WhyPanel()
        self.browsing = Browsing(open_look_alikes)
        dashboard = add_action(menu, "&Dashboard", partial(aqt.dialogs.open, Dashboard.key()))
        Key(mw, "dashboard", dashboard, _dashboard_key_is_usable)
        add_action(menu, "&Look-Alikes You Keep Failing", open_look_alikes)
        menu.addSeparator()
        for label, key, opener in (
            ("&Export a Study Log…", "karl-export", _export_dialog),
            ("&Weights from a Study…", "karl-weights", _weights_dialog),
        ):
            aqt.dialogs.register_dialog(key, partial(opener, key))
            add_action(menu, label, partial(aqt.dialogs.open, key))


def _dashboard_key_is_usable() -> bool:
    """Cards that KAR³L does not order keep every key."""
    return mw.state != "review" or current.orders_this_deck()


def _export_dialog(key: str) -> QDialog:
    from ..sharing.export_dialog import ExportDialog  # Kept out of Anki's start-up.

    return ExportDialog(key)


def _weights_dialog(key: str) -> QDialog:
    from ..sharing.weights_dialog import WeightsDialog

    return WeightsDialog(key)
