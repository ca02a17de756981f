"""Serves a profile's stored figures at once, and has them renewed in the background."""

import logging
import multiprocessing
import threading
from dataclasses import replace
from multiprocessing.process import BaseProcess

from karl.service.folders import ProfileFolder
from karl.service.insight.figures import Figures, read_figures, write_figures
from karl.service.options import ModelOptions
from karl.service.upkeep import stay_in_background
from karl_shared.errors import KarlError

_FRESH_SECONDS = 3600  # Recall falls even while nothing is studied.
# More reviews or cards than this get a process, as FSRS holds the interpreter while it is fitted.
# Fewer are done before a process would have loaded its libraries.
_MOST_FOR_A_THREAD = 10_000
_STOPPED = "The figures could not be worked out: see the server's log"

log = logging.getLogger(__name__)


class Renewal:
    """Safe to share between threads."""

    def __init__(self, folder: ProfileFolder, options: ModelOptions) -> None:
        self._folder, self._options = folder, options
        self._lock = threading.Lock()
        self._job: threading.Thread | BaseProcess | None = None
        self._basis = ""  # Of the latest job.

    def figures(self, basis: str, size: int, at: float, *, refresh: bool) -> tuple[Figures, bool]:
        """Those at hand, and whether newer ones are on their way."""
        with self._lock:
            working = bool(self._job and self._job.is_alive())
            figures = read_figures(self._folder.figures)
            if working:
                return replace(figures, failure=""), True
            fresh = figures.basis == basis and abs(at - figures.at) < _FRESH_SECONDS
            if not fresh and (refresh or not self._job):
                self._start(basis, size, at)
                return replace(figures, failure=""), True
            if self._job and figures.basis != self._basis:
                return replace(figures, failure=figures.failure or _STOPPED), False
            return figures, False

    def close(self) -> None:
        with self._lock:
            if isinstance(self._job, BaseProcess):
                self._job.terminate()
            elif self._job:
                self._job.join()  # Exiting under a thread that is inside torch would abort.

    def _start(self, basis: str, size: int, at: float) -> None:
        arguments = self._folder, self._options, basis, at
        job: threading.Thread | BaseProcess
        if size <= _MOST_FOR_A_THREAD:
            job = threading.Thread(target=_renew, args=arguments, daemon=True)
        else:
            spawning = multiprocessing.get_context("spawn")
            job = spawning.Process(target=_renew_in_background, args=arguments, daemon=True)
        job.start()
        self._job, self._basis = job, basis


def _renew_in_background(
    folder: ProfileFolder, options: ModelOptions, basis: str, at: float
) -> None:
    stay_in_background()
    _renew(folder, options, basis, at)


def _renew(folder: ProfileFolder, options: ModelOptions, basis: str, at: float) -> None:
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
