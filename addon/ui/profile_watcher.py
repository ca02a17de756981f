"""Watches Anki's base folder for deleted profiles, since Anki has no hook for that."""

from pathlib import Path

from aqt import mw
from aqt.qt import QFileSystemWatcher, QTimer, qconnect

from ..deleted_profiles import AnkiBase, deleted_profiles, remove_cards
from ..karl_shared.home import karl_home
from ..logs import log_fault
from .tasks import off_thread

_SETTLE_MS, _RETRY_MS = 200, 60_000


class ProfileWatcher(QFileSystemWatcher):
    def __init__(self) -> None:
        super().__init__([mw.pm.base], mw)
        self._timer = QTimer(self)
        self._timer.setSingleShot(True)
        self._removing = False
        qconnect(self._timer.timeout, self._check)
        qconnect(self.directoryChanged, lambda path: self.check_soon())
        self.check_soon()

    def check_soon(self) -> None:
        self._timer.start(_SETTLE_MS)

    def _check(self) -> None:
        if self._removing:
            self.check_soon()
            return
        pm, home = mw.pm, karl_home()
        try:
            base = AnkiBase(Path(pm.base), pm.profiles(), pm.meta["id"], pm.meta["created"])
            deleted = deleted_profiles(home, base)
        except Exception as error:  # Anki would show it in a dialog.
            log_fault("Looking for deleted profiles failed", error)
            return
        if deleted:
            self._removing = True
            off_thread(self, lambda: remove_cards(home, deleted), self._removed)

    def _removed(self, all_removed: bool | Exception) -> None:
        self._removing = False
        if isinstance(all_removed, Exception):
            log_fault("Removing a deleted profile's cards failed", all_removed)
        elif not (all_removed or self._timer.isActive()):
            self._timer.start(_RETRY_MS)
