"""Questions to the server, asked off Anki's UI thread and answered on it."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing
from typing import Any, NamedTuple

import orjson
from aqt.main import AnkiQt

from ... import notices
from ...client.link import LinkState, explain
from ...controller import ProfileController
from ...logs import log_fault

UNAVAILABLE = "KAR³L is not running in this profile. The corner of the toolbar says why."


class Reply(NamedTuple):
    found: Any = None  # A reply from `api.insight_replies`, as JSON values for a web page.
    problem: str = ""  # Why the server could not be asked, or is not ready.


class Asker:
    def __init__(self, mw: AnkiQt, controller: Callable[[], ProfileController | None]) -> None:
        self.mw, self.controller = mw, controller

    def ask(self, route: str, request: object, then: Callable[[Reply], None]) -> None:
        """`then` is not called if the profile has been closed meanwhile."""
        if not (controller := self.controller()):
            self.mw.progress.single_shot(0, lambda: then(Reply(problem=UNAVAILABLE)))
            return

        def call() -> Reply:
            try:
                with closing(controller.link.new_client()) as client:
                    answer = client.call(route, request)
                state = LinkState(answer.status.state, answer.status.detail)
                found = answer.found and orjson.loads(orjson.dumps(answer.found))
            except Exception as error:
                state, found = explain(error), None
            return Reply(found, "" if state.name == "ready" else notices.link_notice(state).detail)

        self.in_background(call, then, uses_collection=False)

    def in_background(
        self, job: Callable[[], Any], then: Callable[[Any], None], *, uses_collection: bool = True
    ) -> None:
        """A fault, as from a reply that makes no sense, is logged and raises no dialog."""
        col = self.mw.col

        def deliver(future: Future[Any]) -> None:
            if self.mw.col is col and col.db:
                try:
                    then(future.result())
                except Exception as error:
                    log_fault("A screen could not be filled", error)

        self.mw.taskman.run_in_background(job, deliver, uses_collection=uses_collection)
