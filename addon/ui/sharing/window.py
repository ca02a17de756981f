"""What the two dialogs share: Anki closes them with the profile, and their calls may take long."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import TypeVar

import aqt
from aqt.qt import QDialog, qconnect

from ...karl_shared.api.connection import Connection, LinkError
from ..screens.asking import UNAVAILABLE, Asker

T = TypeVar("T")


class SharingWindow(QDialog):
    silentlyClose = True

    def __init__(self, asker: Asker, key: str, title: str) -> None:
        super().__init__(asker.mw)
        self._asker, self._key, self._closed = asker, key, False
        self.setWindowTitle(title)
        qconnect(self.finished, self._clean_up)

    def _call(
        self,
        job: Callable[[Connection], T],
        then: Callable[[T], None],
        otherwise: Callable[[str], None],
    ) -> None:
        """Off the UI thread. `otherwise` gets the cause in plain words."""
        if not (controller := self._asker.controller()):
            otherwise(UNAVAILABLE)
            return

        def call() -> Callable[[], None]:
            try:
                with closing(controller.link.new_client()) as client:
                    return partial(then, job(client))
            except LinkError as error:
                return partial(otherwise, str(error))
            except OSError as error:
                return partial(otherwise, f"The file could not be used: {error.strerror or error}.")

        def deliver(reaction: Callable[[], None]) -> None:
            if not self._closed:
                reaction()

        self._asker.in_background(call, deliver, uses_collection=False)

    def _clean_up(self) -> None:
        self._closed = True
        aqt.dialogs.markClosed(self._key)
        self.deleteLater()
