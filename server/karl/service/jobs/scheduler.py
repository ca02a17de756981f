"""Which of a profile's chores is done next, and by which worker."""

import time
from collections.abc import Callable, Sequence

from karl.service.jobs.background import Report
from karl.service.jobs.tasks import Job, fetch_bert
from karl.service.jobs.worker import Task, Worker

_RETRY_SECONDS = 600


class JobScheduler:
    """One chore at a time. Not safe to share between threads."""

    def __init__(
        self, worker: Worker, fetcher: Worker, clock: Callable[[], float] = time.monotonic
    ) -> None:
        """`fetcher` is never held, since a download that is stopped starts again from nothing."""
        self._worker, self._fetcher, self._clock = worker, fetcher, clock
        self._latest: Job | None = None
        self._resting_until = 0.0
        self._report = Report("finished")

    @property
    def news(self) -> str:
        """Of the chore under way, or why the last one failed."""
        return self._report.detail

    @property
    def is_free(self) -> bool:
        return self._report.kind != "working" and self._clock() >= self._resting_until

    def start(self, due: Sequence[Job], task_of: Callable[[Job], Task]) -> None:
        """The first, unless that has just failed: it must not hold up the others."""
        failed = self._report.kind == "failed" and due[0] is self._latest
        self._latest = chore = due[-1 if failed else 0]
        self._report = Report("working", "Starting background work")
        (self._fetcher if chore is fetch_bert else self._worker).submit(task_of(chore))

    def hear(self, report: Report) -> None:
        self._report = report
        if report.kind == "failed":
            self._resting_until = self._clock() + _RETRY_SECONDS

    def model_changed(self) -> None:
        """What the last model needed is no longer wanted, and its failure no longer counts."""
        self._resting_until = 0.0
        if self._latest is fetch_bert and self._report.kind == "working":
            self._fetcher.stop()
        elif self._report.kind == "failed":
            self._report = Report("stopped")
