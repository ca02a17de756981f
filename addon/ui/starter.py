"""Enters the reviewer once a plan is ranked and Anki has drawn the screen before it."""

from collections.abc import Callable

from aqt.main import AnkiQt

from ..controller import ProfileController
from ..reviewing import private

_WAIT_MS, _MOST_WAITS = 50, 60


class Starter:
    def __init__(self, mw: AnkiQt, controller: Callable[[], ProfileController | None]) -> None:
        self._mw, self._controller = mw, controller

    def study(self) -> None:
        """It gives up if the user goes elsewhere meanwhile."""
        mw, controller, screen = self._mw, self._controller(), self._mw.state

        def look(waits: int, was_drawing: bool) -> None:
            if mw.state != screen or not controller or controller is not self._controller():
                return
            # Without a ranking, a finished deck would have no card.
            unranked = controller.link.state.name == "ready" and not controller.link.forecast
            # A page reports in just after it has loaded, so it gets one more turn.
            drawing = private.is_drawing(mw)
            if waits and (unranked or drawing or was_drawing):
                mw.progress.single_shot(_WAIT_MS, lambda: look(waits - 1, drawing))
            else:
                mw.col.startTimebox()
                mw.moveToState("review")

        look(_MOST_WAITS, was_drawing=False)
