"""How the link's thread reads the collection."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import TypeVar

from anki.collection import Collection
from aqt import mw

from ..client.link import CollectionBusyError

T = TypeVar("T")


def read_in_turn(col: Collection, job: Callable[[Collection], T]) -> T:
    """Runs `job` on Anki's collection worker. Only the main thread may queue work there."""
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
