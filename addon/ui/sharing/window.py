"""What the two dialogs share: Anki closes them with the profile, and their calls may take long."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

import aqt
from aqt.qt import QDialog, qconnect

from ...karl_shared.api.connection import Connection, LinkError
from ..screens.asking import UNAVAILABLE, call_server

T = TypeVar("T")


class SharingWindow(QDialog):
    silentlyClose = True

    def __init__(self, key: str, title: str) -> None:
        super().__init__(aqt.mw)
        self._key, self._closed = key, False
        self.setWindowTitle(title)
        qconnect(self.finished, self._clean_up)

    def _call(
        self, job: Callable[[Connection], T], then: Callable[[T], None], fail: Callable[[str], None]
    ) -> None:
        """Runs `job` off the UI thread. If it fails, `fail` gets the cause in plain words."""

        def deliver(result: Future[T]) -> None:
            try:
                if not self._closed:
                    then(result.result())
            except LinkError as error:
                fail(str(error))
            except OSError as error:
                fail(f"The file could not be used: {error.strerror or error}.")

        if not call_server(job, deliver):
            fail(UNAVAILABLE)

    def _clean_up(self) -> None:
        self._closed = True
        aqt.dialogs.markClosed(self._key)
        self.deleteLater()
