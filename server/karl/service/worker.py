"""Runs upkeep in a process of its own, one profile at a time. With no work there is no process."""

import logging
import multiprocessing
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.process import BaseProcess

from karl.service import upkeep
from karl.service.folders import ProfileFolder
from karl.service.options import ModelOptions
from karl.service.upkeep import Report

Listener = Callable[[Report], None]

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, options: ModelOptions) -> None:
        self._options = options
        self._queue = ThreadPoolExecutor(max_workers=1)
        self._lock = threading.Lock()
        self._process: BaseProcess | None = None
        self._closed = False

    def submit(self, folder: ProfileFolder, listener: Listener, wanted: Callable[[], bool]) -> None:
        """The listener's last report is "finished" or "failed", after the process has gone.

        Work that is no longer wanted when its turn comes is dropped, with no report.
        """
        with self._lock:
            if not self._closed:
                self._queue.submit(lambda: self._attend(folder, listener) if wanted() else None)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._process:
                self._process.terminate()
        self._queue.shutdown(cancel_futures=True)

    def _attend(self, folder: ProfileFolder, listener: Listener) -> None:
        try:
            ending = self._run(folder, listener)
        except OSError as error:
            ending = Report("failed", f"Cannot start the background process: {error}")
        if self._closed:
            return
        if ending.kind == "failed":
            log.warning("Background work failed: %s", ending.detail)
        listener(ending)

    def _run(self, folder: ProfileFolder, listener: Listener) -> Report:
        context = multiprocessing.get_context("spawn")  # A fork would inherit torch's threads.
        reports, theirs = context.Pipe(duplex=False)
        process = context.Process(target=upkeep.run, args=(folder, self._options, theirs))
        ending = Report("failed", "The background process stopped unexpectedly")
        with self._lock, theirs:
            if self._closed:
                return ending
            process.start()
            self._process = process
        with reports, suppress(EOFError):
            while True:
                report = Report._make(reports.recv_bytes().decode().split("\n", 1))
                if report.kind in ("finished", "failed"):
                    ending = report
                else:
                    listener(report)
        process.join()
        return ending
