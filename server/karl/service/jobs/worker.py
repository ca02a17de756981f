"""Runs slow work in a process of its own, one task at a time. With no work there is no process."""

import logging
import multiprocessing
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.process import BaseProcess
from typing import NamedTuple

from karl.service.jobs import background
from karl.service.jobs.background import Report, Work

log = logging.getLogger(__name__)


class Task(NamedTuple):
    """The listener's last report is never "working", and comes after the process has gone."""

    work: Work
    listener: Callable[[Report], None]
    wanted: Callable[[], bool]  # If not when its turn comes, it is dropped with no report.
    pressing: bool = False  # Someone is waiting for it.


class Worker:
    """A task is stopped for more pressing work, so that their memory never adds up."""

    def __init__(self) -> None:
        self._change = threading.Condition()
        self._tasks: deque[Task] = deque()
        self._process: BaseProcess | None = None
        self._task: Task | None = None  # The one under way.
        self._holds = 0
        self._stopped = self._closed = False
        self._thread = threading.Thread(target=self._attend, daemon=True)
        self._thread.start()

    def submit(self, task: Task) -> None:
        with self._change:
            if task.pressing:
                self._tasks.appendleft(task)
                if not (self._task and self._task.pressing):
                    self.stop()
            else:
                self._tasks.append(task)
            self._change.notify_all()

    @contextmanager
    def held(self) -> Iterator[None]:
        """There is no process within the block."""
        with self._change:
            self._holds += 1
            self.stop()
            self._change.wait_for(lambda: not self._process)
        try:
            yield
        finally:
            with self._change:
                self._holds -= 1
                self._change.notify_all()

    def stop(self) -> None:
        """Ends the task under way, without waiting for it."""
        with self._change:
            if self._process:
                self._stopped = True
                self._process.terminate()

    def stop_if_unwanted(self) -> None:
        """Ends the task under way if it is no longer wanted, and waits until it has gone."""
        with self._change:
            if (task := self._task) and not task.wanted():
                self.stop()
                self._change.wait_for(lambda: self._task is not task)

    def close(self) -> None:
        with self._change:
            self._closed = True
            self.stop()
            self._change.notify_all()
        self._thread.join()

    def _attend(self) -> None:
        while True:
            with self._change:
                self._change.wait_for(lambda: self._closed or (self._tasks and not self._holds))
                if self._closed:
                    return
                task = self._tasks.popleft()
            ending = self._run(task) if task.wanted() else None
            if ending and not self._closed:
                if ending.kind == "failed":
                    log.warning("Background work failed: %s", ending.detail)
                try:
                    task.listener(ending)
                except Exception:
                    log.exception("The end of background work went unheeded")

    def _run(self, task: Task) -> Report:
        context = multiprocessing.get_context("spawn")  # A fork would inherit torch's threads.
        try:
            reports, theirs = context.Pipe(duplex=False)
            process = context.Process(target=background.run, args=(task.work, theirs))
            with self._change, theirs:
                if self._closed or self._holds or not task.wanted():
                    return Report("stopped")
                process.start()
                self._process, self._task, self._stopped = process, task, False
        except OSError as error:
            return Report("failed", f"Cannot start the background process: {error}")
        ending = None
        with reports, suppress(EOFError, OSError):
            while True:
                report = Report._make(reports.recv_bytes().decode().split("\n", 1))
                if report.kind == "working":
                    task.listener(report)
                else:
                    ending = report
        process.join()
        with self._change:
            self._process = self._task = None
            self._change.notify_all()
            lost = Report("failed", "The background process stopped unexpectedly")
            return ending or (Report("stopped") if self._stopped else lost)
