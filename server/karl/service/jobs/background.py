"""The worker's process: it gives way to all else, reports to the server, and dies with it."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Literal, NamedTuple

from karl.service.logs import start_logging
from karl_shared.errors import KarlError

Tell = Callable[[str], None]  # Says in plain words how far the work has come.
Work = Callable[[Tell], None]  # It imports torch itself, which reads the thread limit as it loads.

log = logging.getLogger(__name__)


class Report(NamedTuple):
    kind: Literal["working", "finished", "failed", "stopped"]
    detail: str = ""


def run(work: Work, server: Connection) -> None:
    _stay_in_background()

    def report(news: Report) -> None:
        server.send_bytes("\n".join(news).encode(errors="replace"))

    try:
        work(lambda detail: report(Report("working", detail)))
    except (KarlError, OSError) as error:
        report(Report("failed", str(error)))
    except Exception as error:
        log.exception("Background work failed")
        report(Report("failed", f"Background work failed with {type(error).__name__}"))
    else:
        report(Report("finished"))


def _stay_in_background() -> None:
    start_logging()
    threading.Thread(target=_exit_with_server, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the server's to handle.
    for library in ("OMP", "MKL", "OPENBLAS", "NUMBA", "RAYON"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    if sys.platform == "win32":
        import ctypes

        this_process, idle_priority = ctypes.c_void_p(-1), 0x40
        ctypes.windll.kernel32.SetPriorityClass(this_process, idle_priority)
    else:
        os.nice(19)
    if sys.platform == "linux":  # A core that is merely nice counts as busy when Anki needs one.
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))


def _exit_with_server() -> None:
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(1)
