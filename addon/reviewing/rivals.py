"""Notices another add-on that chooses the reviewer's cards, so that KAR³L can step aside."""

from collections.abc import Callable
from typing import Any

_ANKIS_MODULES = ("aqt.reviewer", "anki.scheduler.v3")


class Rivals:
    """Create it before KAR³L takes over the reviewer, and call `note_ours` after."""

    def __init__(self, selection: Callable[[], list[Any]]) -> None:
        self._selection = selection
        self._ours = selection()
        self._earlier = [each for each in self._ours if _defined_in(each) not in _ANKIS_MODULES]

    def note_ours(self) -> None:
        self._ours = self._selection()

    def find(self) -> str | None:
        """Returns the rival's module, whether that was loaded before or after KAR³L."""
        later = [now for now in self._selection() if now not in self._ours]
        return next(map(_defined_in, self._earlier + later), None)


def _defined_in(function: Any) -> str:
    """Returns the function's module. `__module__` may be copied from a wrapped function."""
    return getattr(function, "__globals__", {}).get("__name__", "")
