"""Serves a profile's stored figures at once, and has them renewed in the background."""

import logging
import threading
import time
from dataclasses import replace
from functools import partial

from karl.service.insight.figures import Figures, read_figures, write_figures
from karl.service.jobs.background import Report, Tell
from karl.service.jobs.worker import Task, Worker
from karl.service.options import ModelOptions
from karl.service.profiles.folders import ProfileFolder
from karl_shared.errors import KarlError

_FRESH_SECONDS = 3600  # Recall falls even while nothing is studied.
# More reviews or cards than this get a process, as FSRS holds the interpreter while it is fitted.
# Fewer are done before a process would have loaded its libraries.
_MOST_FOR_A_THREAD = 10_000
_STOPPED = "The figures could not be worked out: see the server's log"

log = logging.getLogger(__name__)


class DashboardJob:
    """Safe to share between threads."""

    def __init__(self, folder: ProfileFolder, options: ModelOptions, worker: Worker) -> None:
        self._folder, self._options, self._worker = folder, options, worker
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._working = self._closed = False
        self._basis = ""  # Of the latest job.

    def prepare(self, size: int) -> None:
        """So that even the first dashboard of a large profile has its figures at once."""
        with self._lock:
            if size > _MOST_FOR_A_THREAD and not (self._basis or self._folder.figures.exists()):
                self._start("unasked", size, time.time())

    def figures(self, basis: str, size: int, at: float, *, refresh: bool) -> tuple[Figures, bool]:
        """Those at hand, and whether newer ones are on their way."""
        with self._lock:
            figures = read_figures(self._folder.figures)
            fresh = figures.basis == basis and abs(at - figures.at) < _FRESH_SECONDS
            if not (self._working or fresh) and (refresh or not self._basis):
                self._start(basis, size, at)
            if self._working:
                return replace(figures, failure=""), True
            if self._basis and figures.basis != self._basis:
                return replace(figures, failure=figures.failure or _STOPPED), False
            return figures, False

    def close(self) -> None:
        self._closed = True
        self.wait()  # Exiting under a thread that is inside torch would abort.

    def wait(self) -> None:
        """For work within this process. The worker's can be stopped instead."""
        if thread := self._thread:
            thread.join()

    def _start(self, basis: str, size: int, at: float) -> None:
        work = partial(_renew, self._folder, self._options, basis, at)

        def here() -> None:
            try:
                work(lambda detail: None)
            finally:
                hear(Report("finished"))

        def hear(report: Report) -> None:
            if report.kind == "stopped":
                self._worker.submit(task)
            else:
                with self._lock:
                    self._working = False

        task = Task(work, hear, lambda: not self._closed, pressing=True)
        self._working, self._basis = True, basis
        if size > _MOST_FOR_A_THREAD:
            self._worker.submit(task)
        else:
            thread = threading.Thread(target=here, daemon=True)
            thread.start()
            self._thread = thread


def _renew(folder: ProfileFolder, options: ModelOptions, basis: str, at: float, tell: Tell) -> None:
    from karl.service.insight.computing import renewed

    figures = old = replace(read_figures(folder.figures), basis="", failure="")
    try:
        for figures in renewed(old, folder, options, at):
            write_figures(folder.figures, figures)
        write_figures(folder.figures, replace(figures, basis=basis, at=at))
    except (KarlError, OSError) as error:
        log.warning("The dashboard's figures failed: %s", error)
        write_figures(folder.figures, replace(figures, failure=str(error)))
    except Exception:
        log.exception("The dashboard's figures failed")
