"""Ways to run a step later, or off the main thread, so that Anki's window stays responsive."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

from anki.collection import Collection
from aqt import mw
from aqt.operations import QueryOp
from aqt.qt import QObject, QTimer
from PyQt6 import sip

from ..client.link import CollectionBusyError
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


def off_thread(
    owner: QObject, work: Callable[[], T], then: Callable[[T | Exception], None]
) -> None:
    """Runs a `QueryOp` that needs no collection. `then` is skipped once `owner` is deleted."""

    def deliver(result: T | Exception) -> None:
        if not sip.isdeleted(owner):
            then(result)

    op = QueryOp(parent=mw, op=lambda _: work(), success=deliver)
    op.failure(deliver).without_collection().run_in_background()


def read_in_turn(col: Collection, job: Callable[[Collection], T]) -> T:
    """Lets the link's thread wait for `job` to run on Anki's collection worker.

    Only the main thread may queue work there. A `QueryOp` would hold up the browser's rows.
    """
    result: Future[T] = Future()

    def unavailable() -> bool:
        return mw.col is not col or col.db is None

    def fail(error: Exception) -> None:
        result.set_exception(CollectionBusyError() if unavailable() else error)

    def work() -> None:
        try:
            if unavailable():
                raise CollectionBusyError
            result.set_result(job(col))
        except Exception as error:  # A read can fail before `mw` shows that Anki is closing it.
            mw.taskman.run_on_main(partial(fail, error))

    def queue() -> None:
        try:
            mw.taskman.run_in_background(work)
        except RuntimeError:  # Anki is exiting.
            result.set_exception(CollectionBusyError())

    mw.taskman.run_on_main(queue)
    return result.result()


def after_repaint(step: Callable[[], None]) -> None:
    """Lets Anki draw first. Building and showing a large window in one go would stall it."""
    QTimer.singleShot(5, step)


def once_free(step: Callable[[], Any]) -> None:
    """Runs the step on the main thread after any sync, during which a read would freeze Anki."""
    mw.taskman.run_on_main(lambda: mw.progress.single_shot(0, step, requires_collection=False))
