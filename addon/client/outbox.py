"""Outcomes that the server has not yet acknowledged, one JSON line each.

They are appended to one file, which is read only when a server is there to take them. It is first
renamed, so that nothing more is written to a file that will be deleted once it has been sent.
"""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from itertools import islice
from pathlib import Path

from ..files import owner_only
from ..karl_shared.api.messages import Outcome
from ..karl_shared.typed_json import from_json_value

_BATCH_SIZE = 5000
# All outboxes share it, as a profile may be reopened while its last outbox is still being sent.
_lock = threading.Lock()


class Outbox:
    """Safe to share between threads. On a full disk, outcomes wait in memory until it has room."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._unsaved: list[Outcome] = []

    def add(self, outcome: Outcome) -> None:
        with _lock:
            self._unsaved.append(outcome)
        self.flush()

    def flush(self) -> None:
        with _lock, suppress(OSError):
            if self._unsaved:
                with open(self._path, "a", encoding="utf-8", opener=owner_only) as file:
                    file.write("".join(map(_line, self._unsaved)))
                self._unsaved = []

    def batches(self) -> Iterator[list[Outcome]]:
        """Yields all that waits, oldest first. Asking for more means that the server has a batch.

        After an interruption some are yielded again, which the server takes as harmless.
        """
        path = self._path
        with _lock, suppress(OSError):
            unsaved = list(self._unsaved)
            if path.is_file():
                path.rename(path.with_stem(f"{path.stem}-{time.time_ns()}"))
        for sealed in sorted(path.parent.glob(f"{path.stem}-*{path.suffix}")):
            with suppress(OSError):  # A file that cannot be read now is kept for the next time.
                with sealed.open("rb") as file:
                    outcomes = filter(None, map(_parse, file))
                    while batch := list(islice(outcomes, _BATCH_SIZE)):
                        yield batch
                sealed.unlink()
        if unsaved:
            yield unsaved
            with _lock:
                sent = set(unsaved)
                self._unsaved = [outcome for outcome in self._unsaved if outcome not in sent]


def _line(outcome: Outcome) -> str:
    # The break comes first, so that a line cut short by a crash cannot spoil the next.
    return "\n" + json.dumps(asdict(outcome))


def _parse(line: bytes) -> Outcome | None:
    """None for a damaged line, which the server would refuse along with all the others."""
    try:
        return from_json_value(Outcome, json.loads(line), strict=False)
    except ValueError:
        return None
