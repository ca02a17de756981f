"""Outcomes that the server has not yet acknowledged, one JSON line each."""

import json
import threading
from dataclasses import asdict
from pathlib import Path

from ..files import replace_file
from ..karl_shared.messages import Outcome


class Outbox:
    """Safe to share between threads. If the disk fails, outcomes still wait in memory."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        lines = path.read_bytes().splitlines() if path.exists() else []
        self._waiting = list(filter(None, map(_parse, lines)))

    def add(self, outcome: Outcome) -> None:
        with self._lock:
            self._waiting.append(outcome)
            with self._path.open("a", encoding="utf-8") as file:
                file.write(_line(outcome))

    def waiting(self) -> list[Outcome]:
        with self._lock:
            return list(self._waiting)

    def acknowledge(self, count: int) -> None:
        """Drop the oldest `count`."""
        with self._lock:
            del self._waiting[:count]
            replace_file(self._path, "".join(map(_line, self._waiting)))


def _line(outcome: Outcome) -> str:
    # The break comes first, so that a line cut short by a crash cannot spoil the next.
    return "\n" + json.dumps(asdict(outcome))


def _parse(line: bytes) -> Outcome | None:
    try:
        return Outcome(**json.loads(line))
    except (ValueError, TypeError):
        return None
