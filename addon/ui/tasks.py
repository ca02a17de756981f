"""Ways to run a step later, or off the main thread, so that Anki's window stays responsive."""

from collections.abc import Callable
from typing import Any, TypeVar

from anki.collection import Collection
from aqt import mw
from aqt.operations import QueryOp
from aqt.qt import QTimer

from .hooks import guarded

T = TypeVar("T")


def query(read: Callable[[Collection], T], success: Callable[[T], object]) -> None:
    """Runs a `QueryOp` whose faults are logged, and whose result is dropped with its collection."""

    @guarded
    def deliver(result: T | Exception) -> None:
        if mw.col is col and col.db:
            if isinstance(result, Exception):
                raise result
            success(result)

    col = mw.col
    QueryOp(parent=mw, op=read, success=deliver).failure(deliver).run_in_background()


def after_repaint(step: Callable[[], None]) -> None:
    """Lets Anki draw first. Building and showing a large window in one go would stall it."""
    QTimer.singleShot(5, step)


def once_free(step: Callable[[], Any]) -> None:
    """Runs the step on the main thread after any sync, during which a read would freeze Anki."""
    mw.taskman.run_on_main(lambda: mw.progress.single_shot(0, step, requires_collection=False))
