"""The profiles that are in memory."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from karl.history.store import Store
from karl.history.store_file import DamagedStoreError
from karl.service.jobs.scheduler import Job, Scheduler
from karl.service.options import ModelOptions
from karl.service.profiles.folders import ProfileFolder
from karl.service.profiles.profile import Profile
from karl_shared.errors import KarlError
from karl_shared.stored_profiles import Removed, erase_profile

KEPT_PROFILES = 3


class Profiles:
    """Keeps the most recently used profiles open, and never closes one that a request is using."""

    def __init__(self, options: ModelOptions) -> None:
        self._options = options
        self._lock = threading.Condition()  # Never held over work on the disk.
        self._open: dict[ProfileFolder, Profile] = {}  # The least recently used comes first.
        self._users: Counter[ProfileFolder] = Counter()
        self._reserved: set[ProfileFolder] = set()  # Each is being opened, closed or removed.
        self._removing: set[ProfileFolder] = set()
        self._scheduler = Scheduler(self._due_jobs)

    @contextmanager
    def using(self, folder: ProfileFolder, *, for_inventory: bool = False) -> Iterator[Profile]:
        if folder in self._removing:
            raise KarlError("The profile is being removed")
        self._close_unwanted()  # A job may have found damage since the last request.
        with self._reserving(folder):
            if not for_inventory:
                _refuse_if_emptied(folder)  # Or a removed profile would get a new store.
            is_new = folder not in self._open
            profile = self._open.get(folder) or Profile(folder, self._options, self._scheduler)
            with self._lock:
                self._open.pop(folder, None)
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
                self._lock.notify_all()
            if is_new:
                self._scheduler.wake()
            self._close_unwanted()

    def remove(self, folder: ProfileFolder, *, cards_only: bool) -> Removed:
        """Erases a profile, once every request and job that could write to it has ended."""
        with self._reserving(folder):
            self._removing.add(folder)
            try:
                with self._lock:
                    self._lock.wait_for(lambda: folder not in self._users)
                self._close(folder)
                self._scheduler.wait_until_ended(folder.id)
                return erase_profile(folder.path, cards_only=cards_only)
            finally:
                self._removing.remove(folder)

    def close(self) -> None:
        self._scheduler.close()
        for folder in list(self._open):
            self._close(folder)

    def _due_jobs(self) -> list[Job]:
        with self._lock:
            profiles = list(self._open.values())
        return [job for profile in profiles for job in profile.due_jobs()]

    @contextmanager
    def _reserving(self, folder: ProfileFolder) -> Iterator[None]:
        """Keeps new requests from one profile, while those for the others go on."""
        with self._lock:
            self._lock.wait_for(lambda: folder not in self._reserved)
            self._reserved.add(folder)
        try:
            yield
        finally:
            with self._lock:
                self._reserved.remove(folder)
                self._lock.notify_all()

    def _unwanted(self) -> list[ProfileFolder]:
        with self._lock:
            recent = list(self._open)[-KEPT_PROFILES:]
            idle = [folder for folder in self._open if folder not in self._users]
            return [folder for folder in idle if self._open[folder].damaged or folder not in recent]

    def _close_unwanted(self) -> None:
        for folder in self._unwanted():
            with self._reserving(folder):
                if folder in self._unwanted():  # Another request may have come first.
                    self._close(folder)

    def _close(self, folder: ProfileFolder) -> None:
        with self._lock:
            profile = self._open.pop(folder, None)
        if profile:
            self._scheduler.cancel(folder.id)
            profile.close()


def _refuse_if_emptied(folder: ProfileFolder) -> None:
    if Store.was_emptied(folder.store):
        raise KarlError("The store was damaged or removed, and is now empty: fetch its inventory")
