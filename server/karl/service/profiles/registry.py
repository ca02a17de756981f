"""The profiles that are in memory."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from karl.history.store import Store
from karl.history.store_file import DamagedStoreError
from karl.service.jobs.worker import Worker
from karl.service.options import ModelOptions
from karl.service.profiles.folders import ProfileFolder
from karl.service.profiles.profile import Profile, wait_for_indexing
from karl_shared.errors import KarlError
from karl_shared.stored_profiles import Removed, erase_profile

KEPT_PROFILES = 3


class Profiles:
    """Keeps the most recently used, and never closes one under a request."""

    def __init__(self, options: ModelOptions) -> None:
        self._options = options
        self._workers = Worker(), Worker()
        self._lock = threading.Condition()
        self._open: dict[ProfileFolder, Profile] = {}  # The least recently used first.
        self._users: Counter[ProfileFolder] = Counter()
        self._removing: set[ProfileFolder] = set()

    @contextmanager
    def using(self, folder: ProfileFolder, *, for_inventory: bool = False) -> Iterator[Profile]:
        with self._lock:
            if folder in self._removing:
                raise KarlError("The profile is being removed")
            self._close_unwanted()  # Indexing may have found damage since the last request.
            if not for_inventory:
                _refuse_if_emptied(folder)  # Or a removed profile would get a new store.
            profile = self._open.pop(folder, None) or Profile(folder, self._options, *self._workers)
            self._open[folder] = profile
            self._users += Counter([folder])
        try:
            if not for_inventory:
                _refuse_if_emptied(folder)  # Opening it may have found damage.
            yield profile
        except DamagedStoreError:
            profile.damaged = True
            raise
        finally:
            with self._lock:
                self._users -= Counter([folder])
                self._close_unwanted()
                self._lock.notify_all()

    def remove(self, folder: ProfileFolder, *, cards_only: bool) -> Removed:
        """First waits out every request, thread and process that could write to its folder."""
        with self._lock:
            self._lock.wait_for(lambda: folder not in self._removing)
            self._removing.add(folder)
            self._lock.wait_for(lambda: folder not in self._users)
            profile = self._open.pop(folder, None)
        try:
            if profile:
                profile.close()
            for worker in self._workers:
                worker.stop_if_unwanted()
            wait_for_indexing(folder)
            return erase_profile(folder.path, cards_only=cards_only)
        finally:
            with self._lock:
                self._removing.remove(folder)
                self._lock.notify_all()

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


def _refuse_if_emptied(folder: ProfileFolder) -> None:
    if Store.was_emptied(folder.store):
        raise KarlError("The store was damaged or removed, and is now empty: fetch its inventory")
