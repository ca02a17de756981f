"""Notices another add-on that chooses the reviewer's cards, so that KAR³L can step aside."""

from collections.abc import Callable
from typing import Any

_ANKIS_MODULES = ("aqt.reviewer", "anki.scheduler.v3")


class Rivals:
    """Make it before taking over the reviewer, and call `settle` after."""

    def __init__(self, selection: Callable[[], list[Any]]) -> None:
        self._selection = selection
        self._ours = selection()
        self._earlier = [each for each in self._ours if _defined_in(each) not in _ANKIS_MODULES]

    def settle(self) -> None:
        self._ours = self._selection()

    def find(self) -> str | None:
        """The rival's module, be it loaded before or after KAR³L."""
        later = [now for now in self._selection() if now not in self._ours]
        return next(map(_defined_in, self._earlier + later), None)


def _defined_in(function: Any) -> str:
    """Unlike `__module__`, this is not copied from a wrapped function."""
    return getattr(function, "__globals__", {}).get("__name__", "")
