"""Outcomes that the server has not yet acknowledged, one JSON line each."""

import json
import math
import threading
from contextlib import suppress
from dataclasses import asdict, fields
from pathlib import Path

from ..files import owner_only, read_or_empty
from ..karl_shared.atomic import replace_file
from ..karl_shared.messages import Outcome
from ..karl_shared.ordering import ANKI, EARLY, OVERDUE
from ..karl_shared.records import AGAIN, EASY, MOST_HINT_SYLLABLES
from ..karl_shared.settings import MODEL_NAMES, POLICY_NAMES, TEST_POLICIES

_POLICIES = {*POLICY_NAMES, ANKI, EARLY, OVERDUE, *TEST_POLICIES.values()}


class Outbox:
    """Safe to share between threads. On a full disk, outcomes wait in memory until it has room."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._waiting = list(filter(None, map(_parse, read_or_empty(path).splitlines())))
        self._saved = True  # Whether the file holds just what waits.

    def add(self, outcome: Outcome) -> None:
        with self._lock:
            self._waiting.append(outcome)
            try:
                with open(self._path, "a", encoding="utf-8", opener=owner_only) as file:
                    file.write(_line(outcome))
            except OSError:
                self._saved = False
        self.flush()

    def waiting(self) -> list[Outcome]:
        with self._lock:
            return list(self._waiting)

    def acknowledge(self, count: int) -> None:
        """Drop the oldest `count`."""
        with self._lock:
            del self._waiting[:count]
            self._saved = False
        self.flush()

    def flush(self) -> None:
        with self._lock, suppress(OSError):
            if not self._saved:
                replace_file(self._path, "".join(map(_line, self._waiting)))
                self._saved = True


def _line(outcome: Outcome) -> str:
    # The break comes first, so that a line cut short by a crash cannot spoil the next.
    return "\n" + json.dumps(asdict(outcome))


def _parse(line: bytes) -> Outcome | None:
    """None for a damaged line, which the server would refuse along with all the others."""
    try:
        stored = json.loads(line)
        outcome = Outcome(**{f.name: stored[f.name] for f in fields(Outcome) if f.name in stored})
        numbers = outcome.review_id, outcome.card_id, outcome.ease, outcome.hint
        chance, score = (0.0 if n is None else n for n in (outcome.recall, outcome.score))
        sound = (
            all(type(number) is int and 0 <= number < 2**53 for number in numbers)
            and AGAIN <= outcome.ease <= EASY
            and outcome.policy in _POLICIES
            and outcome.model in MODEL_NAMES
            and outcome.hint <= MOST_HINT_SYLLABLES
            and type(chance) is type(score) is float
            and 0 <= chance <= 1
            and math.isfinite(score)
        )
    except (ValueError, TypeError, KeyError):
        return None
    return outcome if sound else None
