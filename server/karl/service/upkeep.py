"""What the background process does for a profile: the full embedding tier, then fine-tuning."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from contextlib import closing
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Literal, NamedTuple

from karl.service.folders import ProfileFolder
from karl.service.logs import start_logging
from karl.service.options import ModelOptions
from karl_shared.errors import KarlError

if TYPE_CHECKING:
    from karl.history.store import Store

_FEWEST_NEW_REVIEWS, _MOST_NEW_REVIEWS = 200, 2000

log = logging.getLogger(__name__)


class Report(NamedTuple):
    kind: Literal["working", "embedded", "finished", "failed"]
    detail: str = ""


def training_is_due(store: "Store") -> bool:
    """Once the revlog has grown by a tenth since the last try, within limits."""
    reviews, trained_on = store.review_counts()
    needed = min(max(trained_on // 10, _FEWEST_NEW_REVIEWS), _MOST_NEW_REVIEWS)
    return abs(reviews - trained_on) >= needed


def run(folder: ProfileFolder, options: ModelOptions, server: Connection) -> None:
    """The entry point of the process."""
    stay_in_background()
    # These read the thread limits as they load.
    from karl.history.store import Store
    from karl.service import indexing

    def report(news: Report) -> None:
        server.send_bytes("\n".join(news).encode(errors="replace"))

    def progress(done: int, total: int) -> None:
        report(Report("working", f"Reading cards closely: {done:,} of {total:,}"))

    try:
        if indexing.fill_full_tier(folder, options, progress):
            report(Report("embedded"))
        with closing(Store(folder.store)) as store:
            due = training_is_due(store)
        if due:
            report(Report("working", "Learning from your reviews"))
            indexing.train_profile(folder, options, time.time())
    except (KarlError, OSError) as error:
        report(Report("failed", str(error)))
    except Exception as error:
        log.exception("Background work failed")
        report(Report("failed", f"Background work failed with {type(error).__name__}"))
    else:
        report(Report("finished"))


def stay_in_background() -> None:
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


def _exit_with_server() -> None:
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(1)
