"""The profiles that are in memory."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from karl.history.store import Store
from karl.history.store_file import DamagedStoreError
from karl.service.folders import ProfileFolder
from karl.service.options import ModelOptions
from karl.service.profile import Profile
from karl.service.worker import Worker
from karl_shared.errors import KarlError

KEPT_PROFILES = 3


class Profiles:
    """Keeps the most recently used, and never closes one under a request."""

    def __init__(self, options: ModelOptions) -> None:
        self._options = options
        self._workers = Worker(), Worker()
        self._lock = threading.Lock()
        self._open: dict[ProfileFolder, Profile] = {}  # The least recently used first.
        self._users: Counter[ProfileFolder] = Counter()

    @contextmanager
    def using(self, folder: ProfileFolder, *, for_inventory: bool = False) -> Iterator[Profile]:
        with self._lock:
            self._close_unwanted()  # Indexing may have found damage since the last request.
            profile = self._open.pop(folder, None) or Profile(folder, self._options, *self._workers)
            self._open[folder] = profile
            self._users += Counter([folder])
        try:
            if not for_inventory and Store.was_emptied(folder.store):
                raise KarlError("The store was damaged and is now empty: fetch its inventory")
            yield profile
        except DamagedStoreError:
            profile.damaged = True
            raise
        finally:
            with self._lock:
                self._users -= Counter([folder])
                self._close_unwanted()

    def close(self) -> None:
        for worker in self._workers:
            worker.close()
        with self._lock:
            while self._open:
                self._open.popitem()[1].close()

    def _close_unwanted(self) -> None:
        recent = list(self._open)[-KEPT_PROFILES:]
        for folder, profile in list(self._open.items()):
            if (profile.damaged or folder not in recent) and folder not in self._users:
                self._open.pop(folder).close()
