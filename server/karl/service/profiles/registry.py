"""The profiles that are in memory."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from karl.history.store import Store
from karl.history.store_file import DamagedStoreError
from karl.service.jobs.scheduler import Job, Scheduler
from karl.service.options import ModelOptions
from karl.service.profiles.folders import ProfileFolder
from karl.service.profiles.profile import Profile
from karl_shared.api.messages import Removed
from karl_shared.errors import KarlError
from karl_shared.stored_profiles import erase_profile

KEPT_PROFILES = 3


class Profiles:
    """Keeps the most recently used profiles open, and never closes one that a request is using."""

    def __init__(self, options: ModelOptions) -> None:
        self._options = options
        self._lock = threading.Condition()  # Never held over work on the disk.
        self._open: dict[ProfileFolder, Profile] = {}  # The least recently used comes first.
        self._users: Counter[ProfileFolder] = Counter()
        # A profile's gate is held while it is opened, closed or removed. Other profiles go on.
        self._gates: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._removing: set[ProfileFolder] = set()
        self.scheduler = Scheduler(self._due_jobs)

    @contextmanager
    def using(self, folder: ProfileFolder, *, for_inventory: bool = False) -> Iterator[Profile]:
        if folder in self._removing:
            raise KarlError("The profile is being removed")
        self._close_unwanted()  # A job may have found damage since the last request.
        with self._gate(folder):
            if not for_inventory:
                _refuse_if_emptied(folder)  # Or a removed profile would get a new store.
            is_new = folder not in self._open
            profile = self._open.get(folder) or Profile(folder, self._options, self.scheduler)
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
                self.scheduler.wake()
            self._close_unwanted()

    def remove(self, folder: ProfileFolder, *, cards_only: bool) -> Removed:
        """Erases a profile, once every request and job that could write to it has ended."""
        with self._gate(folder):
            self._removing.add(folder)
            try:
                with self._lock:
                    self._lock.wait_for(lambda: folder not in self._users)
                self._close(folder)
                self.scheduler.wait_until_ended(folder.id)
                return erase_profile(folder.path, cards_only=cards_only)
            finally:
                self._removing.remove(folder)

    def close(self) -> None:
        self.scheduler.close()
        for folder in list(self._open):
            self._close(folder)

    def _due_jobs(self) -> list[Job]:
        with self._lock:
            profiles = list(self._open.values())
        return [job for profile in profiles for job in profile.due_jobs()]

    def _gate(self, folder: ProfileFolder) -> threading.Lock:
        with self._lock:
            return self._gates[folder.id]

    def _unwanted(self) -> list[ProfileFolder]:
        with self._lock:
            recent = list(self._open)[-KEPT_PROFILES:]
            idle = [folder for folder in self._open if folder not in self._users]
            return [folder for folder in idle if self._open[folder].damaged or folder not in recent]

    def _close_unwanted(self) -> None:
        for folder in self._unwanted():
            with self._gate(folder):
                if folder in self._unwanted():  # Another request may have come first.
                    self._close(folder)

    def _close(self, folder: ProfileFolder) -> None:
        with self._lock:
            profile = self._open.pop(folder, None)
        if profile:
            self.scheduler.cancel(folder.id)
            profile.close()


def _refuse_if_emptied(folder: ProfileFolder) -> None:
    if Store.was_emptied(folder.store):
        raise KarlError("The store was damaged or removed, and is now empty: fetch its inventory")
