"""The open profile's controller, which the windows share as Anki's own share `aqt.mw`."""

from aqt import mw

from ..client.link import LinkState
from ..controller import ProfileController

controller: ProfileController | None = None  # None without a profile, or in an unsupported Anki.


def close_profile() -> None:
    global controller
    if controller:
        controller.link.stop()
        controller.flush()
    controller = None


def collection_is_open() -> bool:
    """A full sync or an import closes the collection while its profile stays open."""
    return bool(mw.col and mw.col.db)


def link_state() -> LinkState:
    return controller.link.state if controller else LinkState("absent")


def orders_this_deck() -> bool:
    return bool(controller and not (mw.col.decks.current()["dyn"] or controller.why_off))


def in_test_mode() -> bool:
    return bool(controller and controller.test_sitting)
