"""How the link's thread reads the collection."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import TypeVar

from anki.collection import Collection
from aqt.main import AnkiQt

from ..client.link import CollectionBusyError

T = TypeVar("T")


def read_in_turn(mw: AnkiQt, col: Collection, job: Callable[[Collection], T]) -> T:
    """On Anki's collection worker, by way of the main thread, which alone may queue work."""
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
        except Exception as error:  # A closing fails reads before the main thread has noted it.
            mw.taskman.run_on_main(partial(fail, error))

    def queue() -> None:
        try:
            mw.taskman.run_in_background(work)
        except RuntimeError:  # Anki is exiting.
            result.set_exception(CollectionBusyError())

    mw.taskman.run_on_main(queue)
    return result.result()
